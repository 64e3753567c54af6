//! Telling each scan of the comparisons above it that its objects have to pass, so that it seeks to them.

use super::{Compiler, Purpose};
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Bound, Nearest, Op, Optional};
use crate::engine::plan::{NodeId, Plan};
use crate::engine::row::Operand;
use crate::engine::scalar::Comparison;
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::StageKind;

/// No more nodes are looked at below one filter, so that a plan with many of both is still made in linear time.
const MOST_VISITED: usize = 64;

impl Plan {
    /// Scans that have the slot as their object, such that leaving out some of a scan's rows leaves out just the rows of
    /// `input` with those objects, and changes nothing else.
    pub(in crate::engine) fn scans_of_object(&self, input: NodeId, slot: Slot) -> Vec<NodeId> {
        self.scans_below(input, slot, false)
    }

    /// `into_tables` also finds those in stages that only keep their input.
    fn scans_below(&self, input: NodeId, slot: Slot, into_tables: bool) -> Vec<NodeId> {
        let (mut scans, mut pending) = (Vec::new(), vec![input]);
        for _ in 0..MOST_VISITED {
            let Some(id) = pending.pop() else { break };
            let node = &self[id];
            match &node.op {
                _ if node.uses != 1 || !node.certain.contains(slot) => {}
                Op::Scan(scan) if scan.triple[2] == Operand::Slot(slot) => scans.push(id),
                Op::Join(join) => pending.extend(join.inputs.iter().filter(|&&it| self[it].certain.contains(slot))),
                Op::Read(read) if into_tables && self.stages[read.stage].kind == StageKind::Keep => {
                    pending.push(self.stages[read.stage].input)
                }
                Op::Filter(_) | Op::Extend(_) | Op::Key(_) | Op::Optional(_) | Op::Minus(_) => {
                    pending.push(node.operator().inputs()[0])
                }
                _ => {}
            }
        }
        scans
    }

    fn count_uses(&mut self, roots: &[NodeId]) {
        let mut pending: Vec<_> = roots.iter().copied().chain(self.stages.iter().map(|stage| stage.input)).collect();
        pending.extend(self.stages.iter().filter_map(|stage| stage.formula()).flat_map(|it| &it.patterns));
        while let Some(id) = pending.pop() {
            self.nodes[id.0].uses += 1;
            if self[id].uses == 1 {
                pending.extend(self[id].operator().inputs().iter().chain(self[id].operator().patterns()));
            }
        }
    }
}

impl Compiler<'_> {
    /// The last step of a compilation. `roots` are the nodes that are evaluated.
    pub(super) fn find_bounds(&mut self, roots: &[NodeId]) {
        self.plan.count_uses(roots);
        let mut found = Vec::new();
        for node in self.plan.nodes.iter().filter(|node| node.uses > 0) {
            let (input, condition) = match &node.op {
                Op::Filter(filter) => (filter.input, &filter.condition),
                Op::Optional(Optional { inputs: [_, right], condition: Some(condition) })
                | Op::Nearest(Nearest { inputs: [_, right], condition, .. })
                    if self.purpose != Purpose::View =>
                {
                    (*right, condition)
                }
                _ => continue,
            };
            for conjunct in self.conjuncts_at(condition.root).iter().take(MOST_VISITED) {
                found.extend(self.bounds(input, &node.certain, &conjunct.formula));
            }
        }
        for stage in &self.plan.stages {
            // Only a first result fetches such a scan, and a time that has fallen behind the window never comes back.
            if let StageKind::Window(window) = &stage.kind
                && matches!(self.plan[stage.input].op, Op::Scan(_))
                && let (None, [crossing]) = (window.target, &window.crossings[..])
                && crossing.forwards
                && crossing.offsets.is_empty()
            {
                let is_behind = |(_, it): &(_, Bound)| {
                    it.limit == crossing.moving
                        && matches!(it.comparison, Comparison::Greater | Comparison::GreaterOrEqual)
                };
                found.extend(
                    self.bounds(stage.input, &self.plan[stage.input].certain, &window.formula)
                        .into_iter()
                        .filter(is_behind),
                );
            }
        }
        for (id, bound) in found {
            if let Op::Scan(scan) = &mut self.plan.nodes[id.0].op {
                scan.bounds.push(bound);
            }
        }
    }

    /// `known` are the slots that each row binds when the condition is tested.
    fn bounds(&self, input: NodeId, known: &Slots, condition: &Formula) -> Vec<(NodeId, Bound)> {
        let Expression::Compare(comparison, left, right) = self.plan[condition.root] else { return Vec::new() };
        let mut bounds = Vec::new();
        for (value, comparison, limit) in [(left, comparison, right), (right, comparison.mirrored(), left)] {
            let (&Expression::Operand(Operand::Slot(slot)), reads) = (&self.plan[value], self.formula_at(limit)) else {
                continue;
            };
            if !reads.random && reads.patterns.is_empty() && !reads.mentioned.contains(slot) {
                let outer = &reads.mentioned - known;
                let bound = Bound { comparison, limit, needs: &reads.mentioned | &reads.parameters, outer };
                // An evaluation reads such a stage's input, with the limit known, until a table of all its rows pays.
                let into_tables = self.purpose != Purpose::View;
                bounds.extend(
                    self.plan.scans_below(input, slot, into_tables).into_iter().map(|scan| (scan, bound.clone())),
                );
            }
        }
        bounds
    }
}
