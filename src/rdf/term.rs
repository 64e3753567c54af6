//! One RDF term: <https://www.w3.org/TR/rdf11-concepts/#section-rdf-graph>.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use oxigraph::model::vocab::{rdf, xsd};
use oxigraph::model::{BlankNode, BlankNodeRef, GraphNameRef, Literal, LiteralRef, NamedNode, NamedNodeRef, TermRef};
use spargebra::term::GroundTerm;

use super::interner::{self, Entry};

/// What sort of term a [`Term`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The name of the default graph. It only ever stands in a quad's graph position.
    DefaultGraph,
    /// A blank node.
    Blank,
    /// An IRI.
    Iri,
    /// A simple literal, which is the same as an `xsd:string`.
    String,
    /// A literal with a language tag.
    LangString,
    /// A literal of any other datatype.
    Typed(Xsd),
}

/// The value space of a datatype. Derived types count as their primitive, such as `xsd:int` as `Integer`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are XML Schema's names")]
pub enum Xsd {
    Boolean,
    Integer,
    Decimal,
    Float,
    Double,
    DateTime,
    Date,
    Time,
    GYearMonth,
    GYear,
    GMonthDay,
    GDay,
    GMonth,
    Duration,
    YearMonthDuration,
    DayTimeDuration,
    /// A datatype without operators in SPARQL.
    Other,
}

impl Xsd {
    fn of(datatype: &str) -> Self {
        match datatype.strip_prefix("http://www.w3.org/2001/XMLSchema#").unwrap_or_default() {
            "boolean" => Self::Boolean,
            "integer" | "long" | "int" | "short" | "byte" | "unsignedLong" | "unsignedInt" | "unsignedShort"
            | "unsignedByte" | "positiveInteger" | "negativeInteger" | "nonPositiveInteger" | "nonNegativeInteger" => {
                Self::Integer
            }
            "decimal" => Self::Decimal,
            "float" => Self::Float,
            "double" => Self::Double,
            "dateTime" | "dateTimeStamp" => Self::DateTime,
            "date" => Self::Date,
            "time" => Self::Time,
            "gYearMonth" => Self::GYearMonth,
            "gYear" => Self::GYear,
            "gMonthDay" => Self::GMonthDay,
            "gDay" => Self::GDay,
            "gMonth" => Self::GMonth,
            "duration" => Self::Duration,
            "yearMonthDuration" => Self::YearMonthDuration,
            "dayTimeDuration" => Self::DayTimeDuration,
            _ => Self::Other,
        }
    }
}

/// A cheap handle to an RDF term. A literal keeps its lexical form and datatype as written.
///
/// Equality is RDF term equality. The constructors do not validate: their callers have parsed the text already.
#[derive(Clone)]
pub struct Term(Arc<Entry>);

impl Term {
    /// The name of the default graph.
    pub fn default_graph() -> &'static Self {
        static DEFAULT: LazyLock<Term> = LazyLock::new(|| Term(interner::intern(Kind::DefaultGraph, "", None)));
        &DEFAULT
    }

    /// An absolute IRI.
    pub fn iri(iri: &str) -> Self {
        Self(interner::intern(Kind::Iri, iri, None))
    }

    /// The blank node with this label.
    pub fn blank(label: &str) -> Self {
        Self(interner::intern(Kind::Blank, label, None))
    }

    /// A blank node that no data has used before.
    pub fn fresh_blank() -> Self {
        Self::blank(BlankNode::default().as_str())
    }

    /// A simple literal.
    pub fn string(text: &str) -> Self {
        Self(interner::intern(Kind::String, text, None))
    }

    /// A literal with a language tag, which must be in lower case.
    pub fn lang_string(text: &str, language: &str) -> Self {
        Self(interner::intern(Kind::LangString, text, Some(&Self::string(language))))
    }

    /// A literal with a datatype IRI.
    pub fn typed(text: &str, datatype: &str) -> Self {
        static COMMON: LazyLock<[(Term, Xsd); 5]> = LazyLock::new(|| {
            let common = [xsd::INTEGER, xsd::DECIMAL, xsd::DOUBLE, xsd::DATE_TIME, xsd::BOOLEAN];
            common.map(|datatype| (Term::iri(datatype.as_str()), Xsd::of(datatype.as_str())))
        });
        let typed = |datatype: &Self, space: Xsd| Self(interner::intern(Kind::Typed(space), text, Some(datatype)));
        match COMMON.iter().find(|(common, _)| common.text() == datatype) {
            Some((common, space)) => typed(common, *space),
            None if datatype == xsd::STRING.as_str() => Self::string(text),
            None => typed(&Self::iri(datatype), Xsd::of(datatype)),
        }
    }

    /// What sort of term this is.
    #[inline]
    pub fn kind(&self) -> Kind {
        self.0.kind
    }

    /// The IRI, the blank node's label, or the literal's lexical form.
    #[inline]
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Whether this is a literal.
    pub fn is_literal(&self) -> bool {
        matches!(self.kind(), Kind::String | Kind::LangString | Kind::Typed(_))
    }

    /// Whether this names the default graph.
    pub fn is_default_graph(&self) -> bool {
        self.kind() == Kind::DefaultGraph
    }

    /// A literal's language tag.
    pub fn language(&self) -> Option<&str> {
        (self.kind() == Kind::LangString).then(|| self.annotation())
    }

    /// A literal's datatype IRI.
    pub fn datatype(&self) -> Option<&str> {
        match self.kind() {
            Kind::String => Some(xsd::STRING.as_str()),
            Kind::LangString => Some(rdf::LANG_STRING.as_str()),
            Kind::Typed(_) => Some(self.annotation()),
            Kind::DefaultGraph | Kind::Blank | Kind::Iri => None,
        }
    }

    /// All that tells this term from any other, in a form that does not depend on the process.
    pub fn spelling(&self) -> (u8, &str, &str) {
        let sort = match self.kind() {
            Kind::DefaultGraph => 0,
            Kind::Blank => 1,
            Kind::Iri => 2,
            Kind::String => 3,
            Kind::LangString => 4,
            Kind::Typed(_) => 5,
        };
        (sort, self.text(), self.annotation())
    }

    fn annotation(&self) -> &str {
        self.0.annotation.as_ref().map_or("", Self::text)
    }

    /// A number that no other live term has, and that is never 0 or `usize::MAX`.
    #[inline]
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// This term in Oxigraph's model. The default graph has no such form and reads as the empty IRI.
    pub fn as_oxigraph(&self) -> TermRef<'_> {
        let text = self.text();
        match self.kind() {
            Kind::Iri | Kind::DefaultGraph => NamedNodeRef::new_unchecked(text).into(),
            Kind::Blank => BlankNodeRef::new_unchecked(text).into(),
            Kind::String => LiteralRef::new_simple_literal(text).into(),
            Kind::LangString => LiteralRef::new_language_tagged_literal_unchecked(text, self.annotation()).into(),
            Kind::Typed(_) => {
                LiteralRef::new_typed_literal(text, NamedNodeRef::new_unchecked(self.annotation())).into()
            }
        }
    }

    /// This term as a graph name in Oxigraph's model, unless it is a literal.
    pub fn as_graph_name(&self) -> Option<GraphNameRef<'_>> {
        match self.as_oxigraph() {
            _ if self.is_default_graph() => Some(GraphNameRef::DefaultGraph),
            TermRef::NamedNode(iri) => Some(iri.into()),
            TermRef::BlankNode(blank) => Some(blank.into()),
            TermRef::Literal(_) => None,
        }
    }
}

impl From<TermRef<'_>> for Term {
    fn from(term: TermRef<'_>) -> Self {
        match term {
            TermRef::NamedNode(iri) => Self::iri(iri.as_str()),
            TermRef::BlankNode(blank) => Self::blank(blank.as_str()),
            TermRef::Literal(literal) => match literal.language() {
                Some(language) => Self::lang_string(literal.value(), language),
                None => Self::typed(literal.value(), literal.datatype().as_str()),
            },
        }
    }
}

impl From<&Literal> for Term {
    fn from(literal: &Literal) -> Self {
        TermRef::from(literal).into()
    }
}

impl From<&NamedNode> for Term {
    fn from(iri: &NamedNode) -> Self {
        Self::iri(iri.as_str())
    }
}

impl From<&GroundTerm> for Term {
    fn from(term: &GroundTerm) -> Self {
        match term {
            GroundTerm::NamedNode(iri) => iri.into(),
            GroundTerm::Literal(literal) => literal.into(),
        }
    }
}

impl From<GraphNameRef<'_>> for Term {
    fn from(graph: GraphNameRef<'_>) -> Self {
        match graph {
            GraphNameRef::NamedNode(iri) => Self::iri(iri.as_str()),
            GraphNameRef::BlankNode(blank) => Self::blank(blank.as_str()),
            GraphNameRef::DefaultGraph => Self::default_graph().clone(),
        }
    }
}

impl Drop for Term {
    #[inline]
    fn drop(&mut self) {
        interner::release(&self.0);
    }
}

impl PartialEq for Term {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Term {}

impl Hash for Term {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.id());
    }
}

/// N-Triples syntax, and `DEFAULT` for the default graph.
impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_default_graph() { formatter.write_str("DEFAULT") } else { self.as_oxigraph().fmt(formatter) }
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
