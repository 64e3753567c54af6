//! Aggregating one factor of a product before the others multiply its rows.
//!
//! In "for each feature, the average price of the products without it", the offers of each product are summed once. The
//! pairs of a feature and a product then add up those sums, and no price is read or cast for each feature.

use spargebra::algebra::{AggregateExpression, AggregateFunction};
use spargebra::term::Variable;

use super::Compiler;
use super::filter::Conjunct;
use crate::Result;
use crate::engine::expression::Expression;
use crate::engine::operators::Op;
use crate::engine::plan::NodeId;
use crate::engine::scalar::Aggregate;
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::{Aggregation, Argument};

/// A join and its conditions, split at the factor that the aggregates read.
pub(super) struct Factored {
    pub measured: NodeId,
    pub own: Vec<Conjunct>,
    pub rest: Rest,
}

/// What the partial aggregates are joined with.
pub(super) struct Rest {
    node: NodeId,
    conjuncts: Vec<Conjunct>,
    /// The variables of the measured factor that anything but the aggregates reads.
    keys: Slots,
}

impl<'q> Compiler<'q> {
    /// The input of a grouping as two factors, if it is a product and all aggregates can be taken in two steps.
    pub(super) fn factored(
        &mut self,
        input: NodeId,
        conjuncts: &[Conjunct],
        keys: &'q [Variable],
        aggregates: &'q [(Variable, AggregateExpression)],
    ) -> Result<Option<Factored>> {
        use AggregateFunction::{Avg, Count, Max, Min, Sum};
        let is_product = |inputs: &Vec<NodeId>| {
            inputs.first().is_some_and(|&first| self.ways(inputs, &self.plan[first].possible).contains(&None))
        };
        let Some(inputs) = self.join_inputs(input).filter(is_product) else { return Ok(None) };
        let mut arguments = Vec::new();
        for (_, aggregate) in aggregates {
            match aggregate {
                AggregateExpression::CountSolutions { distinct: false } => {}
                AggregateExpression::FunctionCall { name: Avg | Count | Max | Min | Sum, expr, distinct: false } => {
                    arguments.push(self.formula(expr, &[input])?);
                }
                _ => return Ok(None),
            }
        }
        let read = arguments.iter().fold(Slots::default(), |read, argument| &read | &argument.mentioned);
        let ways = self.ways(&inputs, &read);
        let parts = [true, false].map(|is_reached| {
            inputs
                .iter()
                .zip(&ways)
                .filter(|(_, way)| way.is_some() == is_reached)
                .map(|(&id, _)| id)
                .collect::<Vec<_>>()
        });
        let multiplies = parts[1].iter().any(|&id| !matches!(self.plan[id].op, Op::Alias(_)));
        if !multiplies
            || !parts.iter().all(|part| self.stand_alone(part))
            || conjuncts.iter().any(|it| it.formula.random)
        {
            return Ok(None);
        }
        let [measured, node] = parts.map(|part| self.rejoin(part));
        let keys: Slots = keys.iter().map(|key| self.variable(key)).collect();
        let others = &self.plan[node].possible;
        let (own, conjuncts): (Vec<_>, Vec<_>) =
            conjuncts.iter().cloned().partition(|it| self.determines(measured, others, &it.formula));
        let needed = conjuncts.iter().fold(&keys | others, |needed, it| &needed | &it.formula.mentioned);
        let keys = &needed & &self.plan[measured].possible;
        // A comparison between the factors is better served by a seek, or by a join on its values.
        let is_compared = conjuncts.iter().any(|it| {
            matches!(self.plan[it.formula.root], Expression::Compare(..)) && it.formula.mentioned.intersects(&keys)
        });
        let pays = !is_compared && !keys.is_empty() && keys != self.plan[measured].possible;
        let is_sound = arguments.iter().all(|it| self.is_plain(it) && self.determines(measured, others, it));
        Ok((pays && is_sound).then_some(Factored { measured, own, rest: Rest { node, conjuncts, keys } }))
    }

    /// The product of the measured factor's partial aggregates and the rest, and the aggregations that complete them.
    pub(super) fn aggregate_partly(
        &mut self,
        measured: NodeId,
        rest: Rest,
        aggregations: Vec<(Slot, Aggregation)>,
    ) -> Result<(NodeId, Vec<(Slot, Aggregation)>)> {
        let (mut first, mut second) = (Vec::new(), Vec::new());
        for (target, aggregation) in aggregations {
            let (partial, whole) = match aggregation.aggregate {
                Aggregate::Count => (Aggregate::Count, Aggregate::Sum),
                Aggregate::Sum => (Aggregate::PartialSum, Aggregate::SumOfPartials),
                Aggregate::Avg => (Aggregate::PartialSum, Aggregate::AvgOfPartials),
                ref extreme => (extreme.clone(), extreme.clone()),
            };
            let slot = self.fresh_slot();
            first.push((slot, Aggregation { aggregate: partial, ..aggregation }));
            second.push((target, Aggregation { aggregate: whole, distinct: false, argument: Argument::Value(slot) }));
        }
        let partials = self.aggregate(measured, rest.keys.iter().collect(), first, Vec::new());
        let product = self.join([partials, rest.node]);
        Ok((self.place(product, rest.conjuncts)?, second))
    }
}
