//! Where only the nearest match of an inequality counts, the join becomes an as-of join.
//!
//! That is so under EXISTS, for an OPTIONAL whose matches a FILTER drops, and below MIN, MAX or a LIMIT of one.

use spargebra::algebra::{AggregateExpression, AggregateFunction, Expression as Algebra};
use spargebra::term::Variable;

use super::filter::Conjunct;
use super::topology::MOST_EXAMINED;
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Extend, Nearest, Op};
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::row::Operand;
use crate::engine::scalar::Comparison;
use crate::engine::slots::{Slot, Slots};

/// A conjunct that holds wherever a value of the right side is past an anchor of the left, and never short of it.
#[derive(Clone, Copy)]
pub(super) struct Inequality {
    conjunct: ExpressionId,
    value: ExpressionId,
    anchor: ExpressionId,
    below: bool,
}

/// Of rows that agree on `others`, only those with the greatest or least value of a variable count, however many they are.
pub(super) struct Extreme<'q> {
    pub variable: &'q Variable,
    pub greatest: bool,
    pub others: Vec<&'q Variable>,
}

/// The ways in which a grouping looks only at extremes.
pub(super) fn extremes<'q>(keys: &'q [Variable], all: &'q [(Variable, AggregateExpression)]) -> Vec<Extreme<'q>> {
    use AggregateFunction::{Avg, Count, Max, Min, Sample, Sum};
    let ignoring_copies = all.iter().map(|(_, aggregate)| match aggregate {
        AggregateExpression::FunctionCall { name, expr: Algebra::Variable(variable), distinct } => {
            matches!((name, distinct), (Min | Max | Sample, _) | (Count | Sum | Avg, true)).then_some((name, variable))
        }
        _ => None,
    });
    let all = ignoring_copies.collect::<Option<Vec<_>>>().filter(|all| all.len() + keys.len() <= MOST_EXAMINED);
    let all = all.unwrap_or_default();
    let extreme = |&own: &(&AggregateFunction, &'q Variable)| Extreme {
        variable: own.1,
        greatest: *own.0 == Max,
        others: all.iter().filter(|&&other| other != own).map(|&(_, variable)| variable).chain(keys).collect(),
    };
    all.iter().filter(|(name, _)| matches!(name, Min | Max)).map(extreme).collect()
}

fn is_below(comparison: Comparison) -> Option<bool> {
    match comparison {
        Comparison::Less | Comparison::LessOrEqual => Some(true),
        Comparison::Greater | Comparison::GreaterOrEqual => Some(false),
        Comparison::Equal | Comparison::SameTerm => None,
    }
}

impl<'q> Compiler<'q> {
    /// An inequality among the conjuncts by which the two sides can have an as-of join. With `wanted`, it bounds that
    /// variable from above or from below.
    pub(super) fn inequality_among(
        &self,
        sides: [NodeId; 2],
        conjuncts: &[Conjunct],
        wanted: Option<(Slot, bool)>,
    ) -> Option<Inequality> {
        let can_be_kept = self.outer.is_empty() && self.is_self_contained(sides[1], &self.outer);
        if !can_be_kept || !conjuncts.iter().all(|conjunct| self.is_plain(&conjunct.formula)) {
            return None;
        }
        let all = conjuncts.iter().filter_map(|conjunct| self.inequality(sides, conjunct.formula.root));
        let fitting =
            all.filter(|it| wanted.is_none_or(|wanted| Some(wanted) == self.slot_of(it.value).zip(Some(it.below))));
        // In `?u > ?t && ?u < ?t + ?d`, the first is the anchor and the second a limit.
        fitting.min_by_key(|it| self.slot_of(it.anchor).is_none())
    }

    fn slot_of(&self, id: ExpressionId) -> Option<Slot> {
        if let Expression::Operand(Operand::Slot(slot)) = self.plan[id] { Some(slot) } else { None }
    }

    /// A comparison of the two sides, as the right side's value, how that compares, and the left side's.
    fn oriented(
        &self,
        [left, right]: [NodeId; 2],
        id: ExpressionId,
    ) -> Option<(ExpressionId, Comparison, ExpressionId)> {
        let Expression::Compare(comparison, first, second) = self.plan[id] else { return None };
        [(first, comparison, second), (second, comparison.mirrored(), first)].into_iter().find(|&(value, _, anchor)| {
            self.belongs_to([right, left], &self.formula_at(value))
                && self.belongs_to([left, right], &self.formula_at(anchor))
        })
    }

    /// The conjunct may break ties, as `?u > ?t || ?u = ?t && ?p > ?o` does.
    fn inequality(&self, sides: [NodeId; 2], conjunct: ExpressionId) -> Option<Inequality> {
        let cases = if let Expression::Or(all) = &self.plan[conjunct] { all.clone() } else { vec![conjunct] };
        let found = cases.iter().find_map(|&case| {
            let (value, comparison, anchor) = self.oriented(sides, case)?;
            Some(Inequality { conjunct, value, anchor, below: is_below(comparison)? })
        })?;
        let agrees = |(value, comparison, anchor): (ExpressionId, Comparison, ExpressionId)| {
            (&self.plan[value], &self.plan[anchor]) == (&self.plan[found.value], &self.plan[found.anchor])
                && is_below(comparison) != Some(!found.below)
        };
        let is_bounded = |&case: &ExpressionId| {
            self.conjuncts_at(case).iter().filter_map(|it| self.oriented(sides, it.formula.root)).any(agrees)
        };
        cases.iter().all(is_bounded).then_some(found)
    }

    /// The variable of the right side that the conjunct requires to be another term than something on the left.
    fn unequal(&self, [left, right]: [NodeId; 2], conjunct: &Formula) -> Option<Slot> {
        let Expression::Not(equality) = self.plan[conjunct.root] else { return None };
        let (value, comparison, _) = self.oriented([left, right], equality)?;
        let slot = self.certain_slot(right, &self.formula_at(value))?;
        let by_term = comparison == Comparison::Equal && self.is_subject(right, slot);
        (by_term || comparison == Comparison::SameTerm).then_some(slot)
    }

    pub(super) fn nearest(
        &mut self,
        sides: [NodeId; 2],
        conjuncts: &[Conjunct],
        inequality: Inequality,
        mark: Option<Slot>,
    ) -> NodeId {
        let [mut left, mut right] = sides;
        let (mut limits, mut unequal, mut read) = (Vec::new(), None, self.plan[left].possible.clone());
        for formula in conjuncts.iter().map(|it| &it.formula).filter(|it| it.root != inequality.conjunct) {
            if let Some((value, comparison, limit)) = self.oriented(sides, formula.root)
                && self.plan[value] == self.plan[inequality.value]
                && is_below(comparison) == Some(!inequality.below)
            {
                limits.push(limit);
            } else if let Some(slot) = self.unequal(sides, formula).filter(|_| unequal.is_none()) {
                unequal = Some(slot);
            } else {
                read |= &formula.mentioned;
            }
        }
        let alike = &read & &self.plan[right].possible;
        let [anchor, value] = [(&mut left, inequality.anchor), (&mut right, inequality.value)].map(|(side, value)| {
            self.slot_of(value).unwrap_or_else(|| {
                let target = self.fresh_slot();
                *side = self.add(Extend { input: *side, target, value: self.formula_at(value) });
                target
            })
        });
        let inputs = [if self.purpose == Purpose::View { self.kept(left) } else { left }, self.kept(right)];
        let (condition, below) = (self.all_of(conjuncts), inequality.below);
        self.add(Nearest { inputs, condition, anchor, value, below, limits, alike, unequal, mark })
    }

    /// The node as an as-of join, if it is an OPTIONAL that can be one.
    fn optional_as_nearest(&mut self, id: NodeId, wanted: Option<(Slot, bool)>, mark: Option<Slot>) -> Option<NodeId> {
        let Op::Optional(optional) = &self.plan[id].op else { return None };
        let (sides, conjuncts) = (optional.inputs, self.conjuncts_at(optional.condition.as_ref()?.root));
        let inequality = self.inequality_among(sides, &conjuncts, wanted)?;
        Some(self.nearest(sides, &conjuncts, inequality, mark))
    }

    /// The node, or one that differs only in rows for which `!BOUND` among the conjuncts fails.
    pub(super) fn without_matches(&mut self, id: NodeId, conjuncts: &[Conjunct]) -> NodeId {
        let Op::Optional(optional) = &self.plan[id].op else { return id };
        let [left, right] = optional.inputs.map(|input| &self.plan[input]);
        let witness = conjuncts.iter().find_map(|conjunct| {
            let Expression::Not(test) = self.plan[conjunct.formula.root] else { return None };
            let Expression::Bound(slot) = self.plan[test] else { return None };
            (right.certain.contains(slot) && !left.possible.contains(slot)).then_some(slot)
        });
        witness.and_then(|mark| self.optional_as_nearest(id, None, Some(mark))).unwrap_or(id)
    }

    /// As [`Self::place`], but the node may lack rows that one of the extremes shows not to count.
    pub(super) fn place_for(
        &mut self,
        input: NodeId,
        conjuncts: Vec<Conjunct>,
        extremes: &[Extreme<'q>],
    ) -> Result<NodeId> {
        let mut wanted = Vec::new();
        for Extreme { variable, greatest, others } in extremes {
            let others: Slots = others.iter().map(|other| self.variable(other)).collect();
            // Each graph has an extreme of its own.
            let others = &others | &self.graph_variable().into_iter().collect();
            wanted.push(((self.variable(variable), *greatest), others));
        }
        for (wanted, others) in &wanted {
            if let Some(node) = self.join_as_nearest(input, &conjuncts, *wanted, others)? {
                return Ok(node);
            }
        }
        let node = self.place(input, conjuncts)?;
        let pruned = wanted.into_iter().find_map(|(wanted, others)| {
            let Op::Optional(optional) = &self.plan[node].op else { return None };
            self.is_left(optional.inputs, &others).then(|| self.optional_as_nearest(node, Some(wanted), None))?
        });
        Ok(pruned.unwrap_or(node))
    }

    /// Whether the left side alone decides the values of these slots.
    fn is_left(&self, [left, right]: [NodeId; 2], slots: &Slots) -> bool {
        (slots & &self.plan[right].possible).is_subset(&self.plan[left].certain)
    }

    fn join_as_nearest(
        &mut self,
        id: NodeId,
        conjuncts: &[Conjunct],
        wanted: (Slot, bool),
        others: &Slots,
    ) -> Result<Option<NodeId>> {
        let Some(inputs) = self.join_inputs(id).filter(|_| !conjuncts.iter().any(|it| it.formula.random)) else {
            return Ok(None);
        };
        let value: Slots = [wanted.0].into_iter().collect();
        let bounds =
            conjuncts.iter().map(|it| &it.formula.mentioned).filter(|read| value.is_subset(read) && **read != value);
        for anchors in bounds.take(4).map(|read| read - &value) {
            let Some(sides @ [left, right]) = self.split(&inputs, [&anchors, &value], others) else { continue };
            let mut parts: [Vec<Conjunct>; 3] = Default::default();
            for conjunct in conjuncts {
                let is_of = |own, other: NodeId| self.determines(own, &self.plan[other].possible, &conjunct.formula);
                let part = if is_of(left, right) { 0 } else { 2 - usize::from(is_of(right, left)) };
                parts[part].push(conjunct.clone());
            }
            let [on_left, on_right, between] = parts;
            let Some(inequality) = self.inequality_among(sides, &between, Some(wanted)) else { continue };
            let sides = [self.place(left, on_left)?, self.place(right, on_right)?];
            let sides = self.link_by_values(sides, &between);
            let nearest = self.nearest(sides, &between, inequality, None);
            return Ok(Some(self.filter_by(nearest, Expression::Bound(wanted.0))));
        }
        Ok(None)
    }

    /// The inputs of a join as two sides. Each goes with the anchors or the value, whichever is nearer, except that the left
    /// side takes what it needs to bind `others`.
    fn split(&mut self, inputs: &[NodeId], ends: [&Slots; 2], others: &Slots) -> Option<[NodeId; 2]> {
        let [from_anchors, from_value] = ends.map(|end| self.ways(inputs, end));
        let is_nearer_value = |&place: &usize| {
            from_value[place].is_some_and(|(own, _)| from_anchors[place].is_none_or(|(other, _)| own <= other))
        };
        let (mut right, mut left): (Vec<_>, Vec<_>) = (0..inputs.len()).partition(is_nearer_value);
        let missing = left.iter().fold(others.clone(), |missing, &place| &missing - &self.plan[inputs[place]].certain);
        left.extend(right.extract_if(.., |place| self.plan[inputs[*place]].possible.intersects(&missing)));
        let sides = [left, right].map(|places| places.into_iter().map(|place| inputs[place]).collect::<Vec<_>>());
        let sides = sides.iter().all(|side| self.stand_alone(side)).then(|| sides.map(|side| self.rejoin(side)))?;
        (self.is_left(sides, others) && !self.plan[sides[0]].possible.intersects(ends[1])).then_some(sides)
    }
}
