//! The quads: a persistent memtable over sorted runs that never change, the first of which is also in Oxigraph.

mod base;
mod columns;
mod compaction;
mod dataset;
mod delta;
mod directory;
mod edges;
mod hidden;
mod index;
mod levels;
mod marks;
mod matches;
mod memtable;
mod nodes;
mod oxigraph;
mod probe;
mod relabel;
mod rights;
mod run;
mod snapshot;
mod sorted;
#[cfg(test)]
mod tests;
mod text;
mod triple_terms;

pub use compaction::{Compacted, Policy, Store};
pub use dataset::{Dataset, INFERRED, STATED, Scope};
pub use delta::{Delta, QuadChange};
pub use edges::Edges;
pub use hidden::{hidden_graph, inferred_graph, is_hidden};
pub use matches::{Matches, Probes};
pub use probe::{Edge, Probe};
pub use relabel::relabel;
pub use rights::{GraphSet, Rights};
pub use snapshot::Snapshot;
pub use sorted::{Sorted, Sorter};

use crate::flow::Flow;
use crate::rdf::QuadRef;

/// Receives the quads of a scan.
pub type Visit<'a> = &'a mut dyn FnMut(QuadRef<'_>) -> Flow;
