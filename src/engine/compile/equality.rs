//! An equality between the rows of two patterns is a join.
//!
//! `=` compares values, so each side binds the keys of its value and the two join on those. The condition is still tested.

use super::Compiler;
use super::filter::Conjunct;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Key, Op};
use crate::engine::plan::NodeId;
use crate::engine::row::Operand;
use crate::engine::scalar::Comparison;
use crate::engine::slots::{Slot, Slots};

/// Further equalities in one condition are only tested.
const MOST_KEYS: usize = 8;

impl Compiler<'_> {
    /// The two sides of an equality, and whether it compares terms.
    pub(super) fn equated(&self, condition: &Expression) -> Option<([Formula; 2], bool)> {
        let &Expression::Compare(comparison @ (Comparison::Equal | Comparison::SameTerm), left, right) = condition
        else {
            return None;
        };
        Some(([left, right].map(|side| self.formula_at(side)), comparison == Comparison::SameTerm))
    }

    /// The variable that the formula is, if each row of the node binds it.
    pub(super) fn certain_slot(&self, node: NodeId, formula: &Formula) -> Option<Slot> {
        let Expression::Operand(Operand::Slot(slot)) = self.plan[formula.root] else { return None };
        self.plan[node].certain.contains(slot).then_some(slot)
    }

    fn equalities(&self, conjuncts: &[Conjunct]) -> Vec<([Formula; 2], bool)> {
        let all = conjuncts.iter().filter_map(|conjunct| self.equated(&self.plan[conjunct.formula.root]));
        all.filter(|(sides, _)| sides.iter().all(|side| !side.mentioned.is_empty())).take(MOST_KEYS).collect()
    }

    fn keyed(&mut self, inputs: [NodeId; 2], [left, right]: [Formula; 2]) -> [NodeId; 2] {
        let targets = [self.fresh_slot(), self.fresh_slot()];
        [(inputs[0], left, true), (inputs[1], right, false)]
            .map(|(input, value, is_left)| self.add(Key { input, value, targets, is_left }))
    }

    /// If the node is a join, the same with its inputs joined by the equalities among the conjuncts too.
    pub(super) fn join_by_values(&mut self, id: NodeId, conjuncts: &[Conjunct]) -> NodeId {
        let equalities = self.equalities(conjuncts);
        let Some(mut inputs) = self.join_inputs(id).filter(|_| !equalities.is_empty()) else { return id };
        let mut is_changed = false;
        for (values, _) in equalities {
            if let [Some(first), Some(second)] = values.each_ref().map(|value| self.source_of(value, &inputs))
                && first != second
                && !self.describe_one_thing(&inputs, values.each_ref())
            {
                [inputs[first], inputs[second]] = self.keyed([inputs[first], inputs[second]], values);
                is_changed = true;
            }
        }
        if is_changed { self.join(inputs) } else { id }
    }

    /// The place of an input of a join whose rows give the formula its value.
    fn source_of(&self, value: &Formula, inputs: &[NodeId]) -> Option<usize> {
        (0..inputs.len()).filter(|_| self.is_plain(value)).find(|&place| {
            let (input, mut others) = (inputs[place], Slots::default());
            if matches!(self.plan[input].op, Op::Alias(_)) || !value.mentioned.intersects(&self.plan[input].possible) {
                return false;
            }
            inputs.iter().filter(|&&other| other != input).for_each(|&other| others |= &self.plan[other].possible);
            self.determines(input, &others, value) && self.is_self_contained(input, &self.outer)
        })
    }

    /// The two sides of an OPTIONAL or an EXISTS, changed so that they share a slot for each equality between them.
    pub(super) fn link_by_values(&mut self, [left, right]: [NodeId; 2], conjuncts: &[Conjunct]) -> [NodeId; 2] {
        let mut sides = [left, right];
        for (mut values, by_term) in self.equalities(conjuncts) {
            if !self.belongs_to([left, right], &values[0]) {
                values.reverse();
            }
            if !self.belongs_to([left, right], &values[0]) || !self.belongs_to([right, left], &values[1]) {
                continue;
            }
            if let Some((own, other)) = self.certain_slot(left, &values[0]).zip(self.certain_slot(right, &values[1]))
                && (by_term || self.is_subject(left, own) || self.is_subject(right, other))
            {
                sides[1] = self.with_alias(sides[1], own, Operand::Slot(other));
            } else if !self.describe_one_thing(&[left, right], values.each_ref())
                && [left, right].iter().all(|&side| self.is_self_contained(side, &self.outer))
            {
                sides = self.keyed(sides, values);
            }
        }
        sides
    }
}
