//! Quads, patterns over them, and rows of terms.

use oxigraph::model::{self, NamedNodeRef, NamedOrBlankNodeRef, TermRef};

use super::{Kind, Spelling, Term};

/// Subject, predicate, object and graph, borrowed.
pub type QuadRef<'a> = [&'a Term; 4];

/// Subject, predicate, object and graph. `None` matches any term, and any graph including the default one.
pub type Pattern<'a> = [Option<&'a Term>; 4];

/// One row of a result. `None` is an unbound variable.
pub type Tuple = Box<[Option<Term>]>;

/// Subject, predicate, object and graph.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Quad(pub [Term; 4]);

impl Quad {
    /// A quad with these terms, if RDF allows each in its position.
    pub fn checked(terms: QuadRef<'_>) -> Option<Self> {
        let [subject, predicate, object, graph] = terms;
        let valid = subject.is_node()
            && predicate.kind() == Kind::Iri
            && !object.is_default_graph()
            && (graph.is_node() || graph.is_default_graph());
        valid.then(|| terms.into())
    }

    /// The four terms, borrowed.
    #[inline]
    pub fn terms(&self) -> QuadRef<'_> {
        self.0.each_ref()
    }

    /// The graph that holds the triple.
    pub fn graph(&self) -> &Term {
        &self.0[3]
    }

    /// Whether `terms` has every term that `pattern` names.
    #[inline]
    pub fn matches(terms: QuadRef<'_>, pattern: Pattern<'_>) -> bool {
        terms.into_iter().zip(pattern).all(|(term, wanted)| wanted.is_none_or(|wanted| wanted == term))
    }

    /// These terms in Oxigraph's model, unless the subject or the graph is no node.
    pub fn to_oxigraph(terms: &[Spelling; 4]) -> Option<model::QuadRef<'_>> {
        let [subject, predicate, object, graph] = terms;
        let subject: NamedOrBlankNodeRef<'_> = match subject.as_oxigraph() {
            TermRef::NamedNode(iri) => iri.into(),
            TermRef::BlankNode(blank) => blank.into(),
            TermRef::Literal(_) | TermRef::Triple(_) => return None,
        };
        let predicate = NamedNodeRef::new_unchecked(predicate.text());
        Some(model::QuadRef::new(subject, predicate, object.as_oxigraph(), graph.as_graph_name()?))
    }
}

impl From<QuadRef<'_>> for Quad {
    fn from(terms: QuadRef<'_>) -> Self {
        Self(terms.map(Term::clone))
    }
}

impl From<model::QuadRef<'_>> for Quad {
    fn from(quad: model::QuadRef<'_>) -> Self {
        let subject = TermRef::from(quad.subject);
        Self([subject.into(), Term::iri(quad.predicate.as_str()), quad.object.into(), quad.graph_name.into()])
    }
}
