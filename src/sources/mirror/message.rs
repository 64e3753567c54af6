//! Looking things up in one message, across all of its graphs.

use crate::formats::ldes::vocabulary::{Name, rdf};
use crate::rdf::{Kind, Quad, Term};

const LONGEST_PATH: usize = 16;
const LONGEST_LIST: usize = 256;

/// Predicates to follow, one after the other.
pub(super) type Path = Vec<Term>;

/// Invariant: the quads are sorted by subject, and distinct.
pub(super) struct Message(Vec<Quad>);

impl Message {
    pub(super) fn new(mut quads: Vec<Quad>) -> Self {
        quads.sort_unstable_by_key(|quad| quad.terms().map(Term::id));
        quads.dedup();
        Self(quads)
    }

    pub(super) fn quads(&self) -> &[Quad] {
        &self.0
    }

    pub(super) fn about(&self, subject: &Term) -> &[Quad] {
        let rest = &self.0[self.0.partition_point(|quad| quad.0[0].id() < subject.id())..];
        &rest[..rest.partition_point(|quad| quad.0[0] == *subject)]
    }

    /// The subject and the object of each quad with this predicate.
    pub(super) fn pairs<'a>(&'a self, predicate: &str) -> impl Iterator<Item = (&'a Term, &'a Term)> + use<'a> {
        let predicate = Term::iri(predicate);
        self.0.iter().filter(move |quad| quad.0[1] == predicate).map(|quad| (&quad.0[0], &quad.0[2]))
    }

    pub(super) fn objects<'a>(&'a self, subject: &Term, predicate: &str) -> impl Iterator<Item = &'a Term> + use<'a> {
        let predicate = Term::iri(predicate);
        self.about(subject).iter().filter(move |quad| quad.0[1] == predicate).map(|quad| &quad.0[2])
    }

    pub(super) fn value(&self, subject: &Term, predicate: Name) -> Option<&Term> {
        self.objects(subject, predicate.iri).next()
    }

    pub(super) fn is_true(&self, subject: &Term, predicate: Name) -> bool {
        self.value(subject, predicate).is_some_and(|value| matches!(&*value.text(), "true" | "1"))
    }

    pub(super) fn instances<'a>(&'a self, class: &str) -> impl Iterator<Item = &'a Term> + use<'a> {
        let class = Term::iri(class);
        self.pairs(rdf::TYPE.iri).filter(move |(_, found)| **found == class).map(|(subject, _)| subject)
    }

    pub(super) fn is_a(&self, subject: &Term, class: Name) -> bool {
        self.objects(subject, rdf::TYPE.iri).any(|found| found.text() == class.iri)
    }

    /// The distinct ends of a path.
    pub(super) fn follow<'a>(&'a self, start: &'a Term, path: &'a Path) -> Vec<&'a Term> {
        path.iter().fold(vec![start], |reached, predicate| {
            distinct(reached.into_iter().flat_map(|node| self.objects(node, &predicate.text())))
        })
    }

    /// The items of an RDF list. One that loops ends too.
    pub(super) fn list<'a>(&'a self, head: &'a Term) -> impl Iterator<Item = &'a Term> {
        let cells = std::iter::successors(Some(head), |cell| self.objects(cell, rdf::REST.iri).next());
        cells.map_while(|cell| self.objects(cell, rdf::FIRST.iri).next()).take(LONGEST_LIST)
    }

    /// The SHACL path that `node` stands for, if it is a predicate or a list of them.
    pub(super) fn path(&self, node: &Term) -> Option<Path> {
        let (is_iri, steps) = (|term: &Term| term.kind() == Kind::Iri, self.list(node));
        let path: Path =
            if is_iri(node) { vec![node.clone()] } else { steps.take(LONGEST_PATH + 1).cloned().collect() };
        ((1..=LONGEST_PATH).contains(&path.len()) && path.iter().all(is_iri)).then_some(path)
    }
}

pub(super) fn distinct<'a>(terms: impl Iterator<Item = &'a Term>) -> Vec<&'a Term> {
    let mut terms: Vec<_> = terms.collect();
    terms.sort_unstable_by_key(|term| term.id());
    terms.dedup();
    terms
}

/// The one term that there must be.
pub(super) fn only<'a>(terms: impl IntoIterator<Item = &'a Term>, what: &str) -> Result<&'a Term, String> {
    match distinct(terms.into_iter())[..] {
        [term] => Ok(term),
        ref several => Err(format!("there must be exactly one {what}, but there are {}", several.len())),
    }
}
