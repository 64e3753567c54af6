//! Which slots of each node's rows something above it reads.

use crate::engine::operators::Op;
use crate::engine::plan::Plan;
use crate::engine::slots::Slots;

impl Plan {
    pub(super) fn find_live_slots(&mut self) {
        let mut live: Vec<Option<Slots>> = vec![None; self.nodes.len()];
        let need =
            |live: &mut [Option<Slots>], node: usize, slots: &Slots| *live[node].get_or_insert_default() |= slots;
        need(&mut live, self.root.0, &self.columns.iter().copied().collect());
        self.stages.iter().for_each(|stage| need(&mut live, stage.input.0, &stage.reads));
        // Parents come after their children.
        for id in (0..self.nodes.len()).rev() {
            let Some(mut needed) = live[id].take() else { continue };
            self.nodes[id].live = &needed & &self.nodes[id].possible;
            let node = &self.nodes[id];
            let operator = node.operator();
            needed |= &node.hidden;
            if let Op::Unpack(unpack) = &node.op {
                needed |= &unpack.term.component_slots().chain([unpack.term.slot]).collect();
            }
            operator.formula().into_iter().for_each(|formula| needed |= &formula.mentioned);
            if !matches!(node.op, Op::Union(_)) {
                let mut seen = Slots::default();
                for input in operator.inputs().iter().map(|&input| &self[input]) {
                    needed |= &(&seen & &input.mentioned);
                    seen |= &input.mentioned;
                }
            }
            operator.inputs().iter().chain(operator.patterns()).for_each(|below| need(&mut live, below.0, &needed));
        }
    }
}
