//! FILTER: a condition as its conjuncts, of which those that pin a variable to terms become joins.

use spargebra::algebra::{Expression as Algebra, GraphPattern};

use super::clock::FROM_OUTSIDE;
use super::expression::{comparison, conjuncts, constant};
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Threshold, Values};
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::rank::Rank;
use crate::engine::row::{IndexSet, Operand};
use crate::engine::scalar::{Comparison, Zone};
use crate::engine::slots::Slot;
use crate::rdf::{Kind, Term};

/// Each of so many conjuncts is placed on its own. Any further ones make one filter, so the plan stays shallow.
const MOST_PLACED: usize = 256;

#[derive(Clone)]
pub(super) struct Conjunct {
    pub formula: Formula,
    pub threshold: Option<Threshold>,
}

impl Conjunct {
    pub(super) fn is_screen(&self) -> bool {
        self.threshold.as_ref().is_some_and(|threshold| threshold.is_screen)
    }
}

/// Whether only this very term is `=` to it.
fn equals_only_itself(term: &Term) -> bool {
    matches!(term.kind(), Kind::Iri | Kind::String | Kind::LangString)
}

impl<'q> Compiler<'q> {
    /// A pattern, and apart from it the conjuncts of its FILTER, which are yet to be placed.
    pub(super) fn unplaced(&mut self, pattern: &'q GraphPattern) -> Result<(NodeId, Vec<Conjunct>)> {
        let GraphPattern::Filter { expr, inner } = pattern else { return Ok((self.pattern(pattern)?, Vec::new())) };
        let input = self.pattern(inner)?;
        self.condition(input, expr, None)
    }

    /// The input with the conjuncts that have become joins, and the others. Those also see the rows of `beside`.
    fn condition(
        &mut self,
        input: NodeId,
        condition: &'q Algebra,
        beside: Option<NodeId>,
    ) -> Result<(NodeId, Vec<Conjunct>)> {
        let (input, rest) = self.join_equalities(input, condition);
        let inputs: Vec<_> = beside.into_iter().chain([input]).collect();
        Ok((input, self.conjuncts(&rest, &inputs)?))
    }

    /// The two sides of an OPTIONAL with as much of its condition as they can take, and what remains of that.
    pub(super) fn optional_condition(
        &mut self,
        left: NodeId,
        right: NodeId,
        condition: &'q Algebra,
    ) -> Result<([NodeId; 2], Option<Formula>)> {
        let (right, conjuncts) = self.condition(right, condition, Some(left))?;
        let (between, own) = self.between_and_own([left, right], conjuncts);
        let sides = [left, self.place(right, own)?];
        if between.is_empty() {
            return Ok((sides, None));
        }
        if between.iter().any(|it| self.is_timed(&it.formula)) {
            if self.outer.is_empty() && !between.iter().any(|it| it.formula.random) {
                return Ok((self.over_outer_values(sides, between)?, None));
            }
            self.polled_because = Some(FROM_OUTSIDE);
        }
        let identity = self.visible_in(&(&self.plan[left].possible | &self.plan[right].possible));
        let remaining = self.all_of(&between);
        Ok((self.link_by_values(sides, &between), Some(self.identified_by(remaining, identity))))
    }

    /// The conjuncts that need a row of each side, and those that the right side can test alone.
    pub(super) fn between_and_own(
        &self,
        [left, right]: [NodeId; 2],
        conjuncts: Vec<Conjunct>,
    ) -> (Vec<Conjunct>, Vec<Conjunct>) {
        let from_left = &self.plan[left].possible - &self.plan[right].certain;
        conjuncts.into_iter().partition(|it| it.formula.random || it.formula.mentioned.intersects(&from_left))
    }

    pub(super) fn all_of(&mut self, conjuncts: &[Conjunct]) -> Formula {
        let root = self.put(Expression::And(conjuncts.iter().map(|conjunct| conjunct.formula.root).collect()));
        self.formula_at(root)
    }

    /// Undoes [`Self::all_of`].
    pub(super) fn conjuncts_at(&self, root: ExpressionId) -> Vec<Conjunct> {
        let roots = if let Expression::And(all) = &self.plan[root] { all } else { std::slice::from_ref(&root) };
        roots.iter().map(|&root| Conjunct { formula: self.formula_at(root), threshold: None }).collect()
    }

    /// Whether the formula's value follows from a row alone, for as long as the plan runs.
    pub(super) fn is_plain(&self, formula: &Formula) -> bool {
        formula.patterns.is_empty() && !formula.random && !self.is_timed(formula)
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
        let limit = if self.is_plain(&value) { self.lift(limit) } else { Operand::Constant(limit) };
        let threshold = limit.slot().map(|parameter| Threshold {
            value: value.root,
            comparison,
            parameter,
            other_end: None,
            is_screen: false,
        });
        let limit = self.put(Expression::Operand(limit));
        let root = self.put(Expression::Compare(comparison, value.root, limit));
        Ok(Conjunct { formula: self.formula_at(root), threshold })
    }
}
