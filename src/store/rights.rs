//! Sets of graphs, and the graphs that a caller may read and write.

use serde::{Deserialize, Deserializer, Serialize};

use super::hidden::HIDDEN;
use crate::rdf::{Kind, Term, graph_names};

/// Graphs given by name or by a prefix of their IRI.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct GraphSet {
    /// Sorted by id. The default graph is in the set only by being here.
    #[serde(serialize_with = "graph_names::serialize", deserialize_with = "sorted_names")]
    names: Vec<Term>,
    /// Sorted. The empty prefix covers every named graph, blank ones too. No prefix covers a hidden graph.
    prefixes: Vec<String>,
}

fn sorted_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Term>, D::Error> {
    Ok(GraphSet::new(graph_names::deserialize(deserializer)?, []).names)
}

impl GraphSet {
    /// The graphs with these names, and those whose IRI starts with one of the prefixes.
    pub fn new(names: impl IntoIterator<Item = Term>, prefixes: impl IntoIterator<Item = String>) -> Self {
        let mut set = Self { names: names.into_iter().collect(), prefixes: prefixes.into_iter().collect() };
        set.names.sort_unstable_by_key(Term::id);
        set.names.dedup();
        set.prefixes.sort_unstable();
        set.prefixes.dedup();
        set
    }

    /// The default graph and every named one.
    pub fn all() -> Self {
        Self::new([Term::default_graph().clone()], [String::new()])
    }

    /// Whether the set has this graph.
    pub fn contains(&self, graph: &Term) -> bool {
        let covers = |prefix: &String| match graph.kind() {
            Kind::Iri => Some(graph.text()).is_some_and(|iri| iri.starts_with(prefix) && !iri.starts_with(HIDDEN)),
            kind => kind == Kind::Blank && prefix.is_empty(),
        };
        self.names.binary_search_by_key(&graph.id(), Term::id).is_ok() || self.prefixes.iter().any(covers)
    }

    /// Whether the set has the default graph and every named one.
    pub fn is_all(&self) -> bool {
        self.prefixes.first().is_some_and(String::is_empty) && self.contains(Term::default_graph())
    }

    /// Whether the set has no graph.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.prefixes.is_empty()
    }

    /// Whether the set has every graph that `other` could have.
    pub fn covers(&self, other: &Self) -> bool {
        self.covers_named(other) && (self.contains(Term::default_graph()) || !other.contains(Term::default_graph()))
    }

    /// As [`Self::covers`], apart from the default graph.
    pub(super) fn covers_named(&self, other: &Self) -> bool {
        other.names.iter().all(|name| name.is_default_graph() || self.contains(name))
            && other.prefixes.iter().all(|theirs| self.prefixes.iter().any(|ours| theirs.starts_with(ours)))
    }

    /// All of the set's graphs, unless it has prefixes.
    pub fn listed(&self) -> Option<&[Term]> {
        self.prefixes.is_empty().then_some(&self.names)
    }

    /// This set and the graphs with these names.
    pub fn with(&self, names: impl IntoIterator<Item = Term>) -> Self {
        Self::new(self.names.iter().cloned().chain(names), self.prefixes.iter().cloned())
    }

    /// Those of `graphs` that are in this set.
    pub fn among(&self, graphs: &[Term]) -> Self {
        Self::new(graphs.iter().filter(|graph| self.contains(graph)).cloned(), [])
    }
}

/// What a caller may see and change.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rights {
    /// To the caller, no other graph exists.
    pub read: GraphSet,
    /// A request that would change another graph is refused whole.
    pub write: GraphSet,
}

impl Rights {
    /// The right to read and write everything.
    pub fn all() -> Self {
        Self { read: GraphSet::all(), write: GraphSet::all() }
    }
}
