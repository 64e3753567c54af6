//! FILTER: each conjunct becomes a join where it can, and otherwise goes as near the data as its variables allow.

use spargebra::algebra::Expression as Algebra;

use super::expression::{comparison, conjuncts, constant};
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Extend, Filter, Minus, Op, Optional, Threshold, Values};
use crate::engine::plan::NodeId;
use crate::engine::rank::Rank;
use crate::engine::row::{IndexSet, Operand};
use crate::engine::scalar::{Comparison, Zone};
use crate::engine::slots::Slot;
use crate::rdf::{Kind, Term};

/// Each of so many conjuncts is placed on its own. Any further ones make one filter, so the plan stays shallow.
const MOST_PLACED: usize = 256;

struct Conjunct {
    formula: Formula,
    threshold: Option<Threshold>,
}

/// Whether only this very term is `=` to it.
fn equals_only_itself(term: &Term) -> bool {
    matches!(term.kind(), Kind::Iri | Kind::String | Kind::LangString)
}

impl<'q> Compiler<'q> {
    pub(super) fn filter(&mut self, input: NodeId, condition: &'q Algebra) -> Result<NodeId> {
        let (input, rest) = self.join_equalities(input, condition);
        let rest = self.conjuncts(&rest, &[input])?;
        self.place(input, rest)
    }

    /// Moves into the right side of an OPTIONAL what needs nothing from the left. Returns that side and what remains.
    pub(super) fn optional_condition(
        &mut self,
        left: NodeId,
        right: NodeId,
        condition: &'q Algebra,
    ) -> Result<(NodeId, Option<Formula>)> {
        let (right, rest) = self.join_equalities(right, condition);
        let rest = self.conjuncts(&rest, &[left, right])?;
        let from_left = &self.plan[left].possible - &self.plan[right].certain;
        let (shared, own): (Vec<_>, _) =
            rest.into_iter().partition(|it| it.formula.random || it.formula.mentioned.intersects(&from_left));
        let remaining = (!shared.is_empty()).then(|| {
            let root = self.put(Expression::And(shared.iter().map(|conjunct| conjunct.formula.root).collect()));
            let identity = self.visible_in(&(&self.plan[left].possible | &self.plan[right].possible));
            self.identified_by(self.formula_at(root), identity)
        });
        if remaining.as_ref().is_some_and(|formula| formula.reads_clock) {
            self.polled_because = Some("a condition in OPTIONAL compares NOW() with a value from outside the OPTIONAL");
        }
        Ok((self.place(right, own)?, remaining))
    }

    /// Turns conjuncts that pin a variable to terms into joins, and returns the others.
    fn join_equalities(&mut self, mut input: NodeId, condition: &'q Algebra) -> (NodeId, Vec<&'q Algebra>) {
        let mut rest = conjuncts(condition);
        let mut joins = 0;
        rest.retain(|conjunct| {
            let joined = (joins < MOST_PLACED).then(|| self.as_join(input, conjunct)).flatten();
            joined.map(|joined| (input, joins) = (joined, joins + 1)).is_none()
        });
        (input, rest)
    }

    fn as_join(&mut self, input: NodeId, conjunct: &'q Algebra) -> Option<NodeId> {
        if let Algebra::In(needle, all) = conjunct {
            let terms: Option<IndexSet<_>> = all.iter().map(|it| constant(it).filter(equals_only_itself)).collect();
            let rows = terms?.into_iter().map(|term| [Some(term)].into()).collect();
            let slot = self.certain_variable(input, needle)?;
            let values = self.add(Values::new(vec![slot], rows));
            return Some(self.join([input, values]));
        }
        let (comparison, left, right) = comparison(conjunct)?;
        let by_term = comparison == Comparison::SameTerm;
        if !by_term && comparison != Comparison::Equal {
            return None;
        }
        let (target, source) = match (self.certain_variable(input, left), self.certain_variable(input, right)) {
            (Some(left), Some(right)) if by_term || self.is_subject(input, left) || self.is_subject(input, right) => {
                (left, Operand::Slot(right))
            }
            (Some(slot), None) | (None, Some(slot)) => {
                let term =
                    constant(left).or_else(|| constant(right)).filter(|term| by_term || equals_only_itself(term))?;
                (slot, self.lift(term))
            }
            _ => return None,
        };
        Some(self.with_alias(input, target, source))
    }

    fn certain_variable(&mut self, input: NodeId, expression: &'q Algebra) -> Option<Slot> {
        let Algebra::Variable(variable) = expression else { return None };
        let slot = self.variable(variable);
        (self.plan[input].certain.contains(slot) && !self.clock_variables.contains_key(&slot)).then_some(slot)
    }

    /// Whether the slot is plainly never a literal, so that `=` on it compares terms.
    fn is_subject(&self, input: NodeId, slot: Slot) -> bool {
        let Op::Join(join) = &self.plan[input].op else { return false };
        join.inputs.iter().any(|&id| matches!(&self.plan[id].op, Op::Scan(scan) if scan.triple[0].slot() == Some(slot)))
    }

    fn conjuncts(&mut self, all: &[&'q Algebra], inputs: &[NodeId]) -> Result<Vec<Conjunct>> {
        let (placed, further) = all.split_at(all.len().min(MOST_PLACED));
        let mut conjuncts = placed.iter().map(|it| self.conjunct(it, inputs)).collect::<Result<Vec<_>>>()?;
        if !further.is_empty() {
            conjuncts.push(Conjunct { formula: self.conjunction(further, inputs)?, threshold: None });
        }
        Ok(conjuncts)
    }

    fn conjunct(&mut self, conjunct: &'q Algebra, inputs: &[NodeId]) -> Result<Conjunct> {
        let ranked = |side: &Algebra| constant(side).filter(|term| Rank::of_term(term, Zone::default()).is_some());
        let threshold =
            comparison(conjunct).filter(|_| self.purpose == Purpose::View).and_then(|(comparison, left, right)| {
                let on_the_right = ranked(right).map(|limit| (comparison, left, limit));
                on_the_right.or_else(|| Some((comparison.mirrored(), right, ranked(left)?)))
            });
        let Some((comparison, value, limit)) = threshold else {
            return Ok(Conjunct { formula: self.formula(conjunct, inputs)?, threshold: None });
        };
        let value = self.formula(value, inputs)?;
        let plain = value.patterns.is_empty() && !value.random && !value.reads_clock;
        let limit = if plain { self.lift(limit) } else { Operand::Constant(limit) };
        let threshold =
            limit.slot().map(|parameter| Threshold { value: value.root, comparison, parameter, other_end: None });
        let limit = self.put(Expression::Operand(limit));
        let root = self.put(Expression::Compare(comparison, value.root, limit));
        Ok(Conjunct { formula: self.formula_at(root), threshold })
    }

    fn place(&mut self, id: NodeId, conjuncts: Vec<Conjunct>) -> Result<NodeId> {
        if conjuncts.is_empty() {
            return Ok(id);
        }
        let (node, inputs) = (&self.plan[id], self.plan[id].operator().inputs());
        let takers = match node.op {
            Op::Join(_) => inputs,
            Op::Optional(_) | Op::Minus(_) | Op::Extend(_) => &inputs[..1],
            _ => &[],
        };
        let mut below: Vec<Vec<Conjunct>> = takers.iter().map(|_| Vec::new()).collect();
        let mut here = Vec::new();
        for conjunct in conjuncts {
            let formula = &conjunct.formula;
            // Inside a join, a threshold would be tried for views that the join's own constants rule out.
            let movable = formula.patterns.is_empty()
                && !formula.random
                && (formula.parameters.is_empty() || !matches!(node.op, Op::Join(_)));
            let needed = &formula.mentioned & &node.possible;
            let takes = |&input: &NodeId| {
                !matches!(self.plan[input].op, Op::Alias(_)) && needed.is_subset(&self.plan[input].certain)
            };
            match takers.iter().position(takes).filter(|_| movable && !needed.is_empty()) {
                Some(place) => below[place].push(conjunct),
                None => here.push(conjunct),
            }
        }
        let mut id =
            if below.iter().all(Vec::is_empty) { id } else { self.nested(|this| this.place_below(id, below))? };
        // Cheap tests first. Thresholds last, so that nothing above them reads their values.
        here.sort_by_key(|it| (it.threshold.is_some(), !it.formula.patterns.is_empty(), it.formula.reads_clock));
        self.pair_bounds(&mut here);
        for Conjunct { formula, threshold } in here {
            let condition;
            (id, condition) = self.drawing_on(id, formula);
            if condition.reads_clock
                && self.purpose == Purpose::View
                && let Some(window) = self.window(id, None, &condition)
            {
                id = window;
                continue;
            }
            let input =
                if condition.patterns.is_empty() { id } else { self.probed_by_changes(id, &condition.mentioned) };
            id = self.add(Filter { input, condition, threshold });
        }
        Ok(id)
    }

    /// Tells the first threshold of a later one that bounds the same variable from the other side.
    fn pair_bounds(&self, conjuncts: &mut [Conjunct]) {
        let mut thresholds = conjuncts.iter_mut().filter_map(|conjunct| conjunct.threshold.as_mut());
        let Some(first) = thresholds.next() else { return };
        let opposes = |other: &&mut Threshold| {
            self.plan[other.value] == self.plan[first.value]
                && first.is_lower_bound().is_some_and(|lower| other.is_lower_bound() == Some(!lower))
        };
        first.other_end = thresholds.find(opposes).map(|other| other.parameter);
    }

    /// A copy of the node whose first inputs are filtered.
    fn place_below(&mut self, id: NodeId, below: Vec<Vec<Conjunct>>) -> Result<NodeId> {
        let mut inputs = self.plan[id].operator().inputs().to_vec();
        for (input, conjuncts) in inputs.iter_mut().zip(below) {
            *input = self.place(*input, conjuncts)?;
        }
        let op: Op = match (&self.plan[id].op, inputs.as_slice()) {
            (Op::Optional(optional), &[left, right]) => {
                Optional { inputs: [left, right], condition: optional.condition.clone() }.into()
            }
            (Op::Minus(minus), &[left, right]) => {
                Minus { inputs: [left, right], variables: minus.variables.clone() }.into()
            }
            (Op::Extend(extend), &[input]) => {
                Extend { input, target: extend.target, value: extend.value.clone() }.into()
            }
            _ => return Ok(self.join(inputs)),
        };
        Ok(self.add(op))
    }
}
