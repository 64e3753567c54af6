//! For patterns whose predicate is a variable: the predicates that each node occurs with, in one place of their edges.

use std::ops::Range;

use foldhash::HashMap;

use super::index::Index;
use crate::rdf::Id;

/// It stays right for a run that only loses quads, since it may name predicates that a node does not have.
pub(super) struct NodeIndex {
    /// Lists of predicates. Most nodes are alike, so each distinct list is here once.
    lists: Vec<Id>,
    nodes: HashMap<Id, Range<u32>>,
}

impl NodeIndex {
    pub(super) fn new<'a>(indexes: impl Iterator<Item = &'a Index>, place: usize) -> Self {
        let mut pairs: Vec<(Id, Id)> =
            indexes.flat_map(|index| index.distinct(place).map(|node| (node, index.predicate().id()))).collect();
        pairs.sort_unstable();
        let by_node = || pairs.chunk_by(|first, second| first.0 == second.0);
        let (mut lists, mut known, mut list) = (Vec::new(), HashMap::<Vec<Id>, Range<u32>>::default(), Vec::new());
        let mut nodes = HashMap::with_capacity_and_hasher(by_node().count(), Default::default());
        for run in by_node() {
            list.clear();
            list.extend(run.iter().map(|&(_, predicate)| predicate));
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

    pub(super) fn predicates_of(&self, node: Id) -> &[Id] {
        self.nodes.get(&node).map_or(&[], |list| &self.lists[list.start as usize..list.end as usize])
    }
}
