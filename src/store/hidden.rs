//! Graphs that the broker keeps for itself. They are stored, logged and backed up like any other, but no prefix of a
//! [`GraphSet`](super::GraphSet) covers one, so no client reads or writes it by name.
//!
//! The triples that rules infer for a graph are in a hidden graph beside it. The two share no triple, so a
//! [`Dataset`](super::Dataset) reads them as one, and updates and exports only ever meet what was stated.

use crate::rdf::{Kind, Term};

pub(super) const HIDDEN: &str = "urn:x-triplewire-hidden:";
const INFERRED: &str = "inferred:";

/// The hidden graph of this name, which must be allowed in an IRI.
pub fn hidden_graph(name: &str) -> Term {
    Term::iri(&[HIDDEN, name].concat())
}

/// Whether this names a hidden graph.
pub fn is_hidden(graph: &Term) -> bool {
    graph.kind() == Kind::Iri && graph.text().starts_with(HIDDEN)
}

/// The hidden graph with the inferred triples of the default graph, or of one that an IRI names.
pub fn inferred_graph(visible: &Term) -> Term {
    hidden_graph(&[INFERRED, &visible.text()].concat())
}

/// The inverse of [`inferred_graph`].
pub(super) fn visible_graph(inferred: &Term) -> Option<Term> {
    let text = (inferred.kind() == Kind::Iri).then(|| inferred.text())?;
    let name = text.strip_prefix(HIDDEN)?.strip_prefix(INFERRED)?;
    Some(if name.is_empty() { Term::default_graph().clone() } else { Term::iri(name) })
}
