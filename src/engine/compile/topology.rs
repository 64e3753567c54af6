//! How the parts of a pattern hang together, which decides where a table pays and where one may stand.

use std::collections::VecDeque;

use super::Compiler;
use crate::engine::expression::Formula;
use crate::engine::operators::{Join, Op, Scan};
use crate::engine::plan::NodeId;
use crate::engine::row::Operand;
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::{Stage, StageKind};

/// No question here looks at more nodes, so that planning a long chain takes linear time.
pub(super) const MOST_EXAMINED: usize = 128;

/// For an input of a join, how many joins away it is, and the place of the input that it is reached from.
pub(super) type Way = Option<(usize, usize)>;

impl Compiler<'_> {
    /// The inputs of a join that is small enough to be rearranged.
    pub(super) fn join_inputs(&self, id: NodeId) -> Option<Vec<NodeId>> {
        let Op::Join(join) = &self.plan[id].op else { return None };
        (join.inputs.len() <= MOST_EXAMINED).then(|| join.inputs.clone())
    }

    /// The join of some inputs of another. Unlike [`Self::join`] it adds no stage, so it may go unused.
    pub(super) fn rejoin(&mut self, inputs: Vec<NodeId>) -> NodeId {
        if let [only] = inputs[..] { only } else { self.add(Join { inputs }) }
    }

    /// Triple patterns that each row of these nodes has matched.
    pub(super) fn scans_in(&self, nodes: &[NodeId]) -> Vec<&Scan> {
        let (mut scans, mut pending) = (Vec::new(), nodes.to_vec());
        for _ in 0..MOST_EXAMINED {
            let Some(id) = pending.pop() else { break };
            match &self.plan[id].op {
                Op::Scan(scan) => scans.push(scan),
                Op::Join(join) => pending.extend(join.inputs.iter().take(MOST_EXAMINED)),
                Op::Union(_) => {}
                op => pending.extend(op.operator().inputs().first()),
            }
        }
        scans
    }

    /// Whether the slot is plainly never a literal, so that `=` on it compares terms.
    pub(super) fn is_subject(&self, input: NodeId, slot: Slot) -> bool {
        self.scans_in(&[input]).iter().any(|scan| scan.triple[0].slot() == Some(slot))
    }

    /// Whether one value is a property of a thing from which the patterns lead to the other. Few rows then pair up.
    pub(super) fn describe_one_thing(&self, nodes: &[NodeId], values: [&Formula; 2]) -> bool {
        let scans = self.scans_in(nodes);
        let leading_to = |slots: &Slots| -> Vec<_> {
            scans.iter().filter(|scan| scan.triple[2].slot().is_some_and(|slot| slots.contains(slot))).collect()
        };
        let with_subjects =
            |slots: &Slots| slots | &leading_to(slots).iter().filter_map(|scan| scan.triple[0].slot()).collect();
        let [first, second] = values.map(|value| leading_to(&value.mentioned));
        // Two values of one predicate show that it has many.
        if first.iter().any(|scan| second.iter().any(|other| scan.triple[1] == other.triple[1])) {
            return false;
        }
        [[0, 1], [1, 0]].into_iter().any(|[near, far]| {
            let sources = std::iter::successors(Some(values[far].mentioned.clone()), |slots| {
                Some(with_subjects(slots)).filter(|more| more != slots)
            });
            sources.last().is_some_and(|sources| sources.intersects(&with_subjects(&values[near].mentioned)))
        })
    }

    /// Whether the node's rows can be computed ahead, and then probed by a row that binds `outer`, also under EXISTS.
    pub(super) fn is_self_contained(&self, id: NodeId, outer: &Slots) -> bool {
        let mut pending = vec![id];
        for _ in 0..MOST_EXAMINED {
            let Some(node) = pending.pop().map(|id| &self.plan[id]) else {
                return !self.plan[id].sensitive.intersects(outer);
            };
            match &node.op {
                Op::Service(_) => return false,
                // Under EXISTS these two treat an outer variable as a constant.
                Op::Minus(_) | Op::Nodes(_) if node.mentioned.intersects(outer) => return false,
                op => pending.extend(op.operator().inputs().iter().take(MOST_EXAMINED)),
            }
        }
        false
    }

    /// Whether these inputs of a join can be fetched without its others. An alias needs one of its sides bound.
    pub(super) fn stand_alone(&self, inputs: &[NodeId]) -> bool {
        let binds = |slot: Slot| {
            let mut nodes = inputs.iter().map(|&input| &self.plan[input]);
            nodes.any(|node| !matches!(node.op, Op::Alias(_)) && node.certain.contains(slot))
        };
        inputs.iter().all(|&input| match &self.plan[input].op {
            Op::Alias(alias) => {
                self.plan.is_constant(&alias.source) || binds(alias.target) || alias.source.slot().is_some_and(binds)
            }
            _ => self.is_self_contained(input, &Slots::default()),
        })
    }

    /// Whether a row of `own` gives the formula its value, whatever binds the slots in `others` beside it.
    pub(super) fn determines(&self, own: NodeId, others: &Slots, formula: &Formula) -> bool {
        (&formula.mentioned & &(others | &self.outer)).is_subset(&self.plan[own].certain)
    }

    /// Whether the value is a plain function of the rows of `own`, and needs something that `other` lacks.
    pub(super) fn belongs_to(&self, [own, other]: [NodeId; 2], value: &Formula) -> bool {
        self.is_plain(value)
            && self.determines(own, &self.plan[other].possible, value)
            && value.mentioned.intersects(&(&self.plan[own].possible - &self.plan[other].certain))
    }

    /// The shortest way to each input of a join, from those that bind one of the slots.
    pub(super) fn ways(&self, inputs: &[NodeId], from: &Slots) -> Vec<Way> {
        // A graph's variable is in all its patterns, and says nothing of which belong together.
        let graphs: Slots =
            self.scans_in(inputs).iter().filter_map(|it| it.graph.as_ref().and_then(Operand::slot)).collect();
        let links: Vec<_> = inputs.iter().map(|&input| &self.plan[input].possible - &graphs).collect();
        let mut ways = vec![None; inputs.len()];
        let mut pending: VecDeque<_> = (0..inputs.len()).filter(|&place| links[place].intersects(from)).collect();
        pending.iter().for_each(|&place| ways[place] = Some((0, place)));
        while let Some(place) = pending.pop_front() {
            for next in 0..inputs.len() {
                if ways[next].is_none() && links[next].intersects(&links[place]) {
                    ways[next] = ways[place].map(|(distance, _)| (distance + 1, place));
                    pending.push_back(next);
                }
            }
        }
        ways
    }

    /// As [`Self::kept`], where an evaluation builds one table of all the rows, and not one for each probe.
    pub(super) fn kept_whole(&mut self, id: NodeId) -> NodeId {
        let stage = self.stage(id, StageKind::Keep, self.plan[id].possible.iter().collect());
        self.read(Stage { narrowing: Slots::default(), ..stage })
    }

    /// A node that reads the rows of this one from a table.
    pub(super) fn kept(&mut self, id: NodeId) -> NodeId {
        match &self.plan[id] {
            node if matches!(node.op, Op::Read(_)) => id,
            node => self.read(self.stage(id, StageKind::Keep, node.possible.iter().collect())),
        }
    }
}
