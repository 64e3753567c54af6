//! GROUP_CONCAT in the order of a subquery. SPARQL leaves the order open, but users of other stores rely on this.
//!
//! No rows are sorted. Each carries its sort keys to the group in slots that have no name, so a view works the same way.

use spargebra::algebra::{AggregateExpression, AggregateFunction, GraphPattern};
use spargebra::term::Variable;

use super::Compiler;
use super::filter::Conjunct;
use crate::Result;
use crate::engine::expression::Expression;
use crate::engine::plan::{NodeId, Order};
use crate::engine::row::Operand;

/// The first subquery with ORDER BY that the pattern's rows extend.
fn ordered_subquery(pattern: &GraphPattern) -> Option<&GraphPattern> {
    use GraphPattern as P;
    let mut pending = vec![pattern];
    while let Some(pattern) = pending.pop() {
        match pattern {
            _ if super::modifiers::has_order(pattern) => return Some(pattern),
            P::Join { left, right } | P::LeftJoin { left, right, .. } => pending.extend([&**right, left]),
            P::Minus { left: inner, .. }
            | P::Filter { inner, .. }
            | P::Extend { inner, .. }
            | P::Graph { inner, .. }
            | P::Project { inner, .. } => pending.push(inner),
            _ => {}
        }
    }
    None
}

impl<'q> Compiler<'q> {
    /// The rows to be grouped, conditions that they have yet to pass, and the order in which any GROUP_CONCAT among the aggregates takes them.
    pub(super) fn input_of_group(
        &mut self,
        pattern: &'q GraphPattern,
        aggregates: &[(Variable, AggregateExpression)],
    ) -> Result<(NodeId, Vec<Conjunct>, Vec<Order>)> {
        let concatenates = aggregates.iter().any(|(_, aggregate)| {
            matches!(aggregate, AggregateExpression::FunctionCall { name: AggregateFunction::GroupConcat { .. }, .. })
        });
        let Some(subquery) = concatenates.then(|| ordered_subquery(pattern)).flatten() else {
            return self.unplaced(pattern).map(|(node, conjuncts)| (node, conjuncts, Vec::new()));
        };
        self.followed.push((subquery, Vec::new()));
        let node = self.pattern(pattern)?;
        Ok((node, Vec::new(), self.followed.pop().map(|(_, order)| order).unwrap_or_default()))
    }

    pub(super) fn is_followed(&self, subquery: &GraphPattern) -> bool {
        self.followed.last().is_some_and(|&(followed, _)| std::ptr::eq(followed, subquery))
    }

    /// Copies the subquery's keys, since a pattern outside it may bind a variable that it leaves unbound.
    pub(super) fn carry_order(&mut self, mut node: NodeId, mut order: Vec<Order>) -> Result<NodeId> {
        for key in &mut order {
            if self.clock_variables.contains_key(&key.slot) {
                self.polled_because = Some(super::clock::AS_A_VALUE);
            }
            self.check_size()?;
            let copy = self.fresh_slot();
            self.unnamed.insert(copy);
            node = self.bind(node, copy, Expression::Operand(Operand::Slot(std::mem::replace(&mut key.slot, copy))));
        }
        if let Some((_, carried)) = self.followed.last_mut() {
            *carried = order;
        }
        Ok(node)
    }
}
