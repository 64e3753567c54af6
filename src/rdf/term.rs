//! One RDF term: <https://www.w3.org/TR/rdf12-concepts/#section-rdf-graph>.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU64;

use oxigraph::model::vocab::xsd;
use oxigraph::model::{BlankNode, GraphNameRef, Literal, NamedNode, TermRef};
use spargebra::term::GroundTerm;

use super::id::{self, Class, Id};
use super::inline::{self, Inline, Place};
use super::text::{Buffer, language_of};
use super::{Spelling, Text, Xsd, dictionary};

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
    /// A literal with a language tag, and perhaps a base direction.
    LangString,
    /// A literal of any other datatype.
    Typed(Xsd),
    /// A triple term.
    Triple,
}

impl Kind {
    /// The same for all typed literals.
    pub(super) fn number(self) -> u8 {
        match self {
            Self::DefaultGraph => 0,
            Self::Blank => 1,
            Self::Iri => 2,
            Self::String => 3,
            Self::LangString => 4,
            Self::Typed(_) => 5,
            Self::Triple => 6,
        }
    }
}

/// An RDF term in 64 bits. A literal keeps its lexical form and datatype as written.
///
/// Equality is RDF term equality. The constructors do not validate: their callers have parsed the text already.
pub struct Term(NonZeroU64);

impl Term {
    /// The name of the default graph.
    pub fn default_graph() -> &'static Self {
        static DEFAULT: Term = Term::with_id(id::DEFAULT_GRAPH);
        &DEFAULT
    }

    /// An absolute IRI.
    pub fn iri(iri: &str) -> Self {
        Self::unordered(Kind::Iri, "", iri)
    }

    /// The blank node with this label.
    pub fn blank(label: &str) -> Self {
        Self::unordered(Kind::Blank, "", label)
    }

    /// A blank node that no data has used before.
    pub fn fresh_blank() -> Self {
        Self::blank(BlankNode::default().as_str())
    }

    /// A simple literal.
    pub fn string(text: &str) -> Self {
        Self::unordered(Kind::String, "", text)
    }

    /// A literal with a language tag, which must be in lower case. A base direction follows it, as in `ar--rtl`.
    pub fn lang_string(text: &str, language: &str) -> Self {
        Self::unordered(Kind::LangString, language, text)
    }

    /// A literal with a datatype IRI.
    pub fn typed(text: &str, datatype: &str) -> Self {
        if datatype == xsd::STRING.as_str() {
            return Self::string(text);
        }
        let space = Xsd::of(datatype);
        match inline::place(text, space, datatype) {
            Place::Inline(id) => Self::with_id(id),
            Place::Entry(id) => Self::interned(id, Kind::Typed(space), datatype, text),
        }
    }

    /// An `xsd:boolean`.
    pub fn boolean(value: bool) -> Self {
        Self::with_id(inline::boolean(value))
    }

    /// An `xsd:integer`.
    pub fn integer(value: i128) -> Self {
        let inline = value.try_into().ok().and_then(|value| Class::Integer.pack(value, 0));
        inline.map_or_else(|| Self::typed(&value.to_string(), xsd::INTEGER.as_str()), Self::with_id)
    }

    /// An `xsd:double` in its shortest plain form, if that is inline.
    pub(crate) fn inline_double(value: f64) -> Option<Self> {
        inline::double(value).map(Self::with_id)
    }

    /// An `xsd:dateTime` in its canonical form, if that is inline. The arguments are those of [`Inline::DateTime`].
    pub(crate) fn inline_date_time(micros: i64, zone: Option<i16>) -> Option<Self> {
        inline::date_time(micros, zone).map(Self::with_id)
    }

    fn unordered(kind: Kind, annotation: &str, text: &str) -> Self {
        Self::interned(id::unordered(kind), kind, annotation, text)
    }

    fn interned(id: Id, kind: Kind, annotation: &str, text: &str) -> Self {
        Self::with_id(id::with_entry(id, dictionary::intern(kind.number(), annotation, text)))
    }

    #[inline]
    pub(super) const fn with_id(id: Id) -> Self {
        Self(if let Some(id) = NonZeroU64::new(id) { id } else { NonZeroU64::MIN })
    }

    /// The term with this id, without counting as a holder. Something else must hold it for as long as this is in use.
    ///
    /// A clone of it is a holder again.
    #[inline]
    pub(crate) fn lent(id: Id) -> Self {
        Self::with_id(id | (id >> 1) & id::LENT)
    }

    /// As [`Self::lent`], while this one lives.
    #[inline]
    pub(crate) fn lend(&self) -> Self {
        Self::lent(self.0.get())
    }

    /// Counts one more holder of the id's term, until [`Self::release`].
    #[inline]
    pub(crate) fn hold(id: Id) {
        id::entry(id).into_iter().for_each(dictionary::hold);
    }

    #[inline]
    pub(crate) fn release(id: Id) {
        id::entry(id).into_iter().for_each(dictionary::release);
    }

    /// What sort of term this is.
    #[inline]
    pub fn kind(&self) -> Kind {
        inline::kind(self.id())
    }

    /// The value, if it lies in the id.
    #[inline]
    pub(crate) fn inline(&self) -> Option<Inline> {
        inline::value(self.id())
    }

    /// The IRI, the blank node's label, or the literal's lexical form. For a triple term it is N-Triples syntax.
    #[inline]
    pub fn text(&self) -> Text {
        if self.is_triple() {
            return self.to_oxigraph_triple().map(Text::of_triple).unwrap_or_default();
        }
        id::entry(self.id()).map_or_else(
            || {
                let mut buffer = Buffer::new();
                inline::write(self.id(), &mut buffer);
                buffer.as_str().into()
            },
            dictionary::text,
        )
    }

    /// The bytes of the text if it is longer than a line or so, and otherwise 0. It is quicker than reading the text.
    /// A triple term always counts as long.
    #[inline]
    pub(crate) fn long_len(&self) -> usize {
        if self.is_triple() { self.triple_bytes() } else { id::entry(self.id()).map_or(0, dictionary::long_len) }
    }

    /// About the bytes of its text with any language tag or datatype. It is quicker than reading those.
    pub(crate) fn spelled_len(&self) -> usize {
        /// A datatype of XML Schema, and a number or a time.
        const INLINE: usize = 64;
        match id::entry(self.id()) {
            _ if self.is_triple() => self.text().len(),
            entry => entry.map_or(INLINE, |entry| dictionary::lengths(entry).iter().sum()),
        }
    }

    /// Whether this is an IRI or a blank node, and so may be a subject.
    #[inline]
    pub fn is_node(&self) -> bool {
        matches!(self.kind(), Kind::Iri | Kind::Blank)
    }

    /// Whether this is a literal.
    pub fn is_literal(&self) -> bool {
        matches!(self.kind(), Kind::String | Kind::LangString | Kind::Typed(_))
    }

    /// Whether this names the default graph.
    #[inline]
    pub fn is_default_graph(&self) -> bool {
        self.id() == id::DEFAULT_GRAPH
    }

    /// A literal's language tag, with its base direction if it has one. See [`split_direction`](super::split_direction).
    pub fn language(&self) -> Option<Text> {
        (self.kind() == Kind::LangString).then(|| self.text().annotation().into())
    }

    /// A literal's datatype IRI.
    pub fn datatype(&self) -> Option<Text> {
        self.spelling().datatype().map(Text::from)
    }

    /// The text, language tag and datatype at once.
    #[inline]
    pub fn spelling(&self) -> Spelling {
        Spelling { id: self.id(), text: self.text() }
    }

    /// Its place in the dictionary, unless it is inline. Live terms have different places, which lie close together.
    #[inline]
    pub(crate) fn entry(&self) -> Option<u32> {
        id::entry(self.id())
    }

    /// A number that no other live term has, and that is never 0 or `u64::MAX`.
    #[inline]
    pub fn id(&self) -> Id {
        self.0.get() & !((self.0.get() >> 1) & id::LENT)
    }
}

impl From<TermRef<'_>> for Term {
    fn from(term: TermRef<'_>) -> Self {
        match term {
            TermRef::NamedNode(iri) => Self::iri(iri.as_str()),
            TermRef::BlankNode(blank) => Self::blank(blank.as_str()),
            TermRef::Literal(literal) => match language_of(literal) {
                Some(language) => Self::lang_string(literal.value(), &language),
                None => Self::typed(literal.value(), literal.datatype().as_str()),
            },
            TermRef::Triple(triple) => {
                let subject = TermRef::from(triple.subject.as_ref());
                Self::triple([subject.into(), (&triple.predicate).into(), triple.object.as_ref().into()])
            }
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
            GroundTerm::Triple(triple) => {
                Self::triple([(&triple.subject).into(), (&triple.predicate).into(), (&triple.object).into()])
            }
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

impl Clone for Term {
    #[inline]
    fn clone(&self) -> Self {
        Self::hold(self.id());
        Self::with_id(self.id())
    }
}

impl Drop for Term {
    #[inline]
    fn drop(&mut self) {
        if self.0.get() & id::LENT == 0 {
            Self::release(self.0.get());
        }
    }
}

impl PartialEq for Term {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Term {}

impl Hash for Term {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.id());
    }
}

/// N-Triples syntax, and `DEFAULT` for the default graph.
impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_default_graph() {
            formatter.write_str("DEFAULT")
        } else {
            self.spelling().as_oxigraph().fmt(formatter)
        }
    }
}

impl fmt::Debug for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
