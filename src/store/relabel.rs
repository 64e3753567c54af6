//! Gives a republished document's blank nodes the names that they have in the store, so that only real changes differ.
//!
//! Any one-to-one renaming leaves the document's meaning alone, provided that no name is in use outside the quads that
//! it replaces. So hashes and guesses in here decide only how small the difference is, never whether it is right.

mod content;
mod exact;
mod graph;
mod nearest;
#[cfg(test)]
mod tests;

use foldhash::HashSet;

use self::graph::Graph;
use super::Snapshot;
use crate::budget::Budget;
use crate::flow::Halt;
use crate::memory::Reservation;
use crate::rdf::{Quad, QuadRef, Term};

/// About what the work takes for each place in a quad that has a blank node.
const BYTES_A_MENTION: usize = 200;

/// Renames blank nodes of `document` after their counterparts in `replaced`, which is all that some of the snapshot's
/// graphs hold. Returns the stored nodes that the document now uses.
pub fn relabel(
    document: &mut [Quad],
    replaced: &[Quad],
    snapshot: &Snapshot,
    budget: &Budget,
) -> Result<HashSet<Term>, Halt> {
    if blank_nodes(document).next().is_none() || blank_nodes(replaced).next().is_none() {
        return Ok(HashSet::default());
    }
    let mut room = Reservation::default();
    room.cover(blank_nodes(document).chain(blank_nodes(replaced)).count() * BYTES_A_MENTION)?;
    let stored: HashSet<Term> = blank_nodes(replaced).collect();
    let mut fixed = used_elsewhere(&stored, replaced, snapshot, budget)?;
    fixed.extend(blank_nodes(document).filter(|node| stored.contains(node)));

    let mut graph = Graph::new(replaced, document, &fixed, budget)?;
    exact::pair_equal_components(&mut graph, budget)?;
    nearest::pair_the_rest(&mut graph, budget)?;

    let names = graph.into_names();
    for term in document.iter_mut().flat_map(|quad| &mut quad.0).filter(|term| term.has_blank_node()) {
        *term = term.clone().map(&mut |term| names.get(&term).cloned().unwrap_or(term));
    }
    Ok(names.into_values().collect())
}

fn blank_nodes(quads: &[Quad]) -> impl Iterator<Item = Term> {
    quads.iter().flat_map(|quad| &quad.0).filter(|term| term.has_blank_node()).flat_map(Term::blank_nodes)
}

/// Those of `nodes` that other graphs use too. It reads those graphs or looks each node up, whichever is less work.
fn used_elsewhere(
    nodes: &HashSet<Term>,
    replaced: &[Quad],
    snapshot: &Snapshot,
    budget: &Budget,
) -> Result<HashSet<Term>, Halt> {
    let inside: HashSet<&Term> = replaced.iter().map(Quad::graph).collect();
    let mut used = HashSet::default();
    let mut note = |quad: QuadRef<'_>| {
        if !inside.contains(quad[3]) && !super::is_hidden(quad[3]) {
            used.extend(quad.into_iter().flat_map(Term::blank_nodes).filter(|term| nodes.contains(term)));
        }
        budget.step()
    };
    if snapshot.len() <= replaced.len().saturating_mul(3) {
        for graph in snapshot.graphs().filter(|graph| !inside.contains(graph) && !super::is_hidden(graph)) {
            snapshot.scan([None, None, None, Some(graph)], &mut note)?;
        }
    } else {
        for node in nodes {
            budget.steps(2)?;
            snapshot.scan([Some(node), None, None, None], &mut note)?;
            snapshot.scan_mentions(node, None, &mut note)?;
        }
        used.extend(nodes.iter().filter(|node| snapshot.has_graph(node) && !inside.contains(*node)).cloned());
    }
    Ok(used)
}
