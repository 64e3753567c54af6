//! Grouping and solution modifiers: <https://www.w3.org/TR/sparql11-query/#solutionModifiers>.

use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression as Algebra, GraphPattern, OrderExpression,
};
use spargebra::term::Variable;

use super::nearest::{Extreme, extremes};
use super::partial::Factored;
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::Expression;
use crate::engine::operators::Union;
use crate::engine::plan::{NodeId, Order};
use crate::engine::row::{IndexSet, Operand};
use crate::engine::scalar::{Aggregate, Custom, Value};
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::{Aggregation, Argument, Group, Slice, StageKind};

/// A compiled SELECT.
pub(super) struct Selection<'q> {
    pub node: NodeId,
    pub variables: &'q [Variable],
    /// The order that the rows should have but `node` does not give them.
    pub order: Vec<Order>,
}

#[derive(Default)]
struct Modifiers<'q> {
    slice: Option<(usize, usize)>,
    distinct: bool,
    projection: Option<&'q [Variable]>,
    order: &'q [OrderExpression],
}

fn peel(mut pattern: &GraphPattern) -> (Modifiers<'_>, &GraphPattern) {
    let mut modifiers = Modifiers::default();
    if let GraphPattern::Slice { inner, start, length } = pattern {
        (modifiers.slice, pattern) = (Some((*start, length.unwrap_or(usize::MAX))), inner);
    }
    // REDUCED may keep every duplicate, which costs nothing.
    if let GraphPattern::Distinct { inner } | GraphPattern::Reduced { inner } = pattern {
        (modifiers.distinct, pattern) = (matches!(pattern, GraphPattern::Distinct { .. }), inner);
    }
    if let GraphPattern::Project { inner, variables } = pattern {
        (modifiers.projection, pattern) = (Some(variables.as_slice()), inner);
    }
    if let GraphPattern::OrderBy { inner, expression } = pattern {
        (modifiers.order, pattern) = (expression, inner);
    }
    (modifiers, pattern)
}

pub(super) fn has_order(select: &GraphPattern) -> bool {
    !peel(select).0.order.is_empty()
}

impl<'q> Compiler<'q> {
    /// `shown` is whether someone sees the rows in the order that they come.
    pub(super) fn select(&mut self, pattern: &'q GraphPattern, shown: bool) -> Result<Selection<'q>> {
        self.selection(pattern, shown, false)
    }

    /// As [`Self::select`], but every row keeps the keys that it is ordered by, and `order` always lists them.
    pub(super) fn select_with_keys(&mut self, pattern: &'q GraphPattern) -> Result<Selection<'q>> {
        self.selection(pattern, true, true)
    }

    fn selection(&mut self, pattern: &'q GraphPattern, shown: bool, keeps_keys: bool) -> Result<Selection<'q>> {
        let (modifiers, inner) = peel(pattern);
        let Modifiers { slice, distinct, projection, .. } = modifiers;
        let followed = self.is_followed(pattern);
        let sorts = slice.is_some() || (self.purpose != Purpose::View && !followed && !modifiers.order.is_empty());
        let variables = projection.unwrap_or_default();
        let projected: Vec<_> = variables.iter().map(|it| ((it.as_str(), false), self.variable(it))).collect();
        // Projection is only renaming: the other variables inside get slots that nothing outside can name.
        let enclosing = projection.map(|_| std::mem::replace(&mut self.scope, projected.iter().copied().collect()));
        // A stage sees no row from outside.
        let outer =
            (sorts || distinct).then(|| (std::mem::take(&mut self.outer), std::mem::take(&mut self.outer_certain)));
        let (mut node, mut order) =
            self.ordered(inner, if sorts || shown || followed { modifiers.order } else { &[] }, slice == Some((0, 1)))?;
        let mut columns: IndexSet<Slot> = match enclosing {
            Some(_) => projected.iter().map(|&(_, slot)| slot).collect(),
            None => self.plan[node].possible.iter().collect(),
        };
        enclosing.into_iter().for_each(|scope| self.scope = scope);
        outer.into_iter().for_each(|outer| (self.outer, self.outer_certain) = outer);
        columns.extend(self.graph_variable());

        let solution: Vec<_> = columns.iter().copied().collect();
        columns.extend(order.iter().map(|key| key.slot));
        if distinct && (sorts || followed || keeps_keys) && columns.len() > solution.len() {
            // A solution ranks where its first copy does.
            node = self.slice(node, solution, &order, (0, 1), &columns);
        } else if distinct {
            order.retain(|_| columns.len() == solution.len());
            node = self.read(self.stage(node, StageKind::Distinct, solution));
        }
        if sorts {
            let graph = self.graph_variable().into_iter().collect();
            node = self.slice(node, graph, &order, slice.unwrap_or((0, usize::MAX)), &columns);
        }
        if followed {
            // Ties go by the selected columns, as they do when the subquery is asked alone.
            order.extend(projected.iter().map(|&(_, slot)| Order { slot, descending: false }));
            node = self.carry_order(node, std::mem::take(&mut order))?;
        } else if sorts && !keeps_keys {
            order.clear();
        }
        Ok(Selection { node, variables, order })
    }

    fn ordered(
        &mut self,
        pattern: &'q GraphPattern,
        order: &'q [OrderExpression],
        only_first: bool,
    ) -> Result<(NodeId, Vec<Order>)> {
        let extreme = order.first().filter(|_| only_first).and_then(|key| match key {
            OrderExpression::Asc(Algebra::Variable(variable)) => Some((variable, false)),
            OrderExpression::Desc(Algebra::Variable(variable)) => Some((variable, true)),
            _ => None,
        });
        let extreme = extreme.map(|(variable, greatest)| Extreme { variable, greatest, others: Vec::new() });
        let (input, conjuncts) = self.unplaced(pattern)?;
        let mut node = self.place_for(input, conjuncts, extreme.as_slice())?;
        let mut keys = Vec::new();
        for key in order {
            let (OrderExpression::Asc(value) | OrderExpression::Desc(value)) = key;
            keys.push(Order {
                slot: self.column(&mut node, value)?,
                descending: matches!(key, OrderExpression::Desc(_)),
            });
        }
        Ok((node, keys))
    }

    /// A slot that has the expression's value in each row of `node`.
    fn column(&mut self, node: &mut NodeId, value: &'q Algebra) -> Result<Slot> {
        if let Algebra::Variable(variable) = value {
            return Ok(self.variable(variable));
        }
        let slot = self.fresh_slot();
        self.unnamed.insert(slot);
        *node = self.extend(*node, slot, value)?;
        Ok(slot)
    }

    fn slice(
        &mut self,
        input: NodeId,
        within: Vec<Slot>,
        order: &[Order],
        (offset, limit): (usize, usize),
        columns: &IndexSet<Slot>,
    ) -> NodeId {
        let partitions: Slots = within.iter().copied().collect();
        let slice = Slice { within, order: order.to_vec(), offset, limit, any_rows: self.purpose == Purpose::Once };
        let mut stage = self.stage(input, StageKind::Slice(slice), columns.iter().copied().collect());
        stage.narrowing = &stage.narrowing & &partitions;
        self.read(stage)
    }

    pub(super) fn group(
        &mut self,
        inner: &'q GraphPattern,
        keys: &'q [Variable],
        aggregates: &'q [(Variable, AggregateExpression)],
    ) -> Result<NodeId> {
        let outer = (std::mem::take(&mut self.outer), std::mem::take(&mut self.outer_certain));
        let (input, conjuncts, order) = self.input_of_group(inner, aggregates)?;
        let (mut input, rest) = match self.factored(input, &conjuncts, keys, aggregates)? {
            Some(Factored { measured, own, rest }) => (self.place(measured, own)?, Some(rest)),
            None => (self.place_for(input, conjuncts, &extremes(keys, aggregates))?, None),
        };
        let solution = &self.visible_in(&self.plan[input].possible) - &self.unnamed;
        let mut aggregations = Vec::new();
        for (variable, expression) in aggregates {
            let (aggregate, distinct, argument) = match expression {
                AggregateExpression::CountSolutions { distinct } => {
                    (Aggregate::Count, *distinct, Argument::Solution(solution.iter().filter(|_| *distinct).collect()))
                }
                AggregateExpression::FunctionCall { name, expr, distinct } => {
                    let (aggregate, value) = aggregate(name, expr)?;
                    (aggregate, *distinct, Argument::Value(self.column(&mut input, value)?))
                }
            };
            aggregations.push((self.variable(variable), Aggregation { aggregate, distinct, argument }));
        }
        if let Some(rest) = rest {
            (input, aggregations) = self.aggregate_partly(input, rest, aggregations)?;
        }
        (self.outer, self.outer_certain) = outer;
        let named: Vec<_> = keys.iter().map(|key| self.variable(key)).collect();
        let keys: Vec<_> = named.iter().map(|slot| self.rebound.remove(slot).unwrap_or(*slot)).collect();
        let groups = self.aggregate(input, keys.iter().copied().collect(), aggregations, order);
        let renamed = named.into_iter().zip(keys).filter(|(name, key)| name != key);
        Ok(renamed.fold(groups, |node, (name, key)| self.bind(node, name, Expression::Operand(Operand::Slot(key)))))
    }

    /// Groups by `keys`, and binds each aggregation's value to the slot beside it.
    pub(super) fn aggregate(
        &mut self,
        mut input: NodeId,
        mut keys: IndexSet<Slot>,
        all: Vec<(Slot, Aggregation)>,
        order: Vec<Order>,
    ) -> NodeId {
        let marker = keys.is_empty().then(|| self.fresh_slot());
        if let Some(marker) = marker {
            let nothing = self.join([]);
            let marked = self.with_alias(nothing, marker, Operand::Constant(Value::Boolean(true).into_term()));
            let inputs = vec![input, self.in_each_graph(marked)];
            input = self.add(Union { inputs });
        }
        keys.extend(self.graph_variable());
        let keys: Vec<_> = keys.into_iter().collect();
        let counts: Slots =
            all.iter().filter(|(_, it)| it.aggregate == Aggregate::Count).map(|&(slot, _)| slot).collect();
        let (targets, aggregations): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let arguments = aggregations.iter().flat_map(|aggregation| match &aggregation.argument {
            Argument::Value(slot) => std::slice::from_ref(slot),
            Argument::Solution(slots) => slots,
        });
        let reads =
            keys.iter().chain(&marker).chain(arguments).chain(order.iter().map(|key| &key.slot)).copied().collect();
        let columns = keys.iter().copied().chain(targets).collect();
        let mut stage = self.stage(input, StageKind::Group(Group { keys, aggregations, order, marker }), columns);
        stage.reads = reads;
        stage.certain |= &counts;
        self.read(stage)
    }
}

/// An aggregate, and the expression whose values it takes.
fn aggregate<'q>(name: &AggregateFunction, argument: &'q Algebra) -> Result<(Aggregate, &'q Algebra)> {
    let aggregate = match name {
        AggregateFunction::Count => Aggregate::Count,
        AggregateFunction::Sum => Aggregate::Sum,
        AggregateFunction::Avg => Aggregate::Avg,
        AggregateFunction::Min => Aggregate::Min,
        AggregateFunction::Max => Aggregate::Max,
        AggregateFunction::Sample => Aggregate::Sample,
        AggregateFunction::GroupConcat { separator } => {
            Aggregate::GroupConcat { separator: separator.as_deref().unwrap_or(" ").into() }
        }
        AggregateFunction::Custom(iri) => {
            let arguments = if let Algebra::FunctionCall(_, arguments) = argument { arguments.as_slice() } else { &[] };
            let constants: Vec<_> = arguments.iter().map(super::expression::constant).collect();
            let custom = Custom::compile(iri.as_str(), &constants)?;
            return Ok((Aggregate::Custom(custom), arguments.first().unwrap_or(argument)));
        }
    };
    Ok((aggregate, argument))
}
