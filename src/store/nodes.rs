//! For patterns whose predicate is a variable: the predicates that each node occurs with, in one place of their edges.

use std::ops::Range;

use foldhash::HashMap;

use super::index::PredicateIndex;
use crate::rdf::Term;

/// The predicates' indexes keep the nodes, and so their ids, alive.
pub(super) struct NodeIndex {
    /// Lists of predicates' numbers. Most nodes are alike, so each distinct list is here once.
    lists: Vec<u32>,
    nodes: HashMap<usize, Range<u32>>,
}

impl NodeIndex {
    pub(super) fn new(predicates: &[&PredicateIndex], place: usize) -> Self {
        let mut pairs: Vec<(usize, u32)> = Vec::new();
        for (index, number) in predicates.iter().zip(0..) {
            pairs.extend(index.distinct(place).map(|node| (node.id(), number)));
        }
        pairs.sort_unstable();
        let by_node = || pairs.chunk_by(|first, second| first.0 == second.0);
        let (mut lists, mut known, mut list) = (Vec::new(), HashMap::<Vec<u32>, Range<u32>>::default(), Vec::new());
        let mut nodes = HashMap::with_capacity_and_hasher(by_node().count(), Default::default());
        for run in by_node() {
            list.clear();
            list.extend(run.iter().map(|&(_, number)| number));
            let range = known.get(&list).cloned().unwrap_or_else(|| {
                let range = lists.len() as u32..(lists.len() + list.len()) as u32;
                lists.extend_from_slice(&list);
                known.insert(list.clone(), range.clone());
                range
            });
            nodes.insert(run[0].0, range);
        }
        Self { lists, nodes }
    }

    pub(super) fn predicates_of(&self, node: &Term) -> &[u32] {
        self.nodes.get(&node.id()).map_or(&[], |list| &self.lists[list.start as usize..list.end as usize])
    }
}
