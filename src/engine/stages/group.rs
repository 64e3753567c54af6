//! GROUP BY and aggregates: <https://www.w3.org/TR/sparql11-query/#aggregateAlgebra>.

use foldhash::HashMap;
use itertools::Itertools;

use super::frontier::Ends;
use super::held::{Holds, Parts};
use super::seek::{self, Seek};
use super::slice::order_keys;
use super::{Output, Stage, parallel};
use crate::engine::context::Context;
use crate::engine::plan::{NodeId, Order, Plan};
use crate::engine::row::{Changes, Emit, IndexMap, IndexSet, Row, bind, project, spread};
use crate::engine::scalar::{Accumulator, Aggregate, Value, Zone};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

/// The stage's columns are the keys, then one for each aggregation.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Group {
    pub keys: Vec<Slot>,
    pub aggregations: Vec<Aggregation>,
    /// The order in which GROUP_CONCAT takes the rows.
    pub order: Vec<Order>,
    /// An input row that binds this is no solution. It makes its group exist, as one without GROUP BY always does.
    pub marker: Option<Slot>,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Aggregation {
    pub aggregate: Aggregate,
    pub distinct: bool,
    pub argument: Argument,
}

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) enum Argument {
    Value(Slot),
    /// `*`, with the variables that tell solutions apart under DISTINCT.
    Solution(Vec<Slot>),
}

enum Tally {
    Values(Slot, Accumulator),
    Solutions(i64),
    DistinctSolutions(HashMap<Tuple, i64>),
}

struct Totals {
    rows: i64,
    tallies: Vec<Tally>,
}

/// A group of a view, with the row that it shows.
pub(super) struct Shown {
    totals: Totals,
    row: Option<Tuple>,
}

/// One partition's groups, by their keys.
pub(super) type Groups = Parts<Tuple, Shown>;

impl Holds for Shown {
    fn held(&self) -> usize {
        if self.totals.rows > 0 || self.row.is_some() { 1 + self.totals.held() } else { 0 }
    }
}

impl Group {
    fn totals(&self, retractable: bool) -> Totals {
        let tally = |aggregation: &Aggregation| match aggregation.argument {
            Argument::Value(slot) => {
                Tally::Values(slot, Accumulator::new(&aggregation.aggregate, aggregation.distinct, retractable))
            }
            Argument::Solution(_) if aggregation.distinct => Tally::DistinctSolutions(HashMap::default()),
            Argument::Solution(_) => Tally::Solutions(0),
        };
        Totals { rows: 0, tallies: self.aggregations.iter().map(tally).collect() }
    }

    fn add(&self, totals: &mut Totals, row: &Row, weight: i64, zone: Zone) {
        totals.rows += weight;
        if self.marker.is_some_and(|marker| row[marker].is_some()) {
            return;
        }
        for (tally, aggregation) in totals.tallies.iter_mut().zip(&self.aggregations) {
            match (tally, &aggregation.argument) {
                (Tally::Values(slot, accumulator), _) => {
                    accumulator.add_at(|| order_keys(&self.order, row, zone), row[*slot].as_ref(), weight, zone);
                }
                (Tally::Solutions(count), _) => *count += weight,
                (Tally::DistinctSolutions(seen), Argument::Solution(variables)) => {
                    let solution = project(row, variables);
                    let copies = seen.remove(&solution).unwrap_or(0) + weight;
                    seen.extend((copies > 0).then_some((solution, copies)));
                }
                (Tally::DistinctSolutions(_), Argument::Value(_)) => {}
            }
        }
    }

    pub(super) fn apply(&self, state: &mut Groups, context: &Context<'_>, rows: Changes, output: Output<'_>) -> Flow {
        let new = || Shown { totals: self.totals(true), row: None };
        let mut changed = IndexSet::default();
        for (row, weight) in rows.0 {
            let key = project(&row, &self.keys);
            state.edit(&key, new, |group| self.add(&mut group.totals, &row, weight, context.zone));
            changed.insert(key);
        }
        for key in changed {
            state.edit(&key, new, |Shown { totals, row: shown }| -> Flow {
                let row = (totals.rows > 0).then(|| totals.row(&key)).transpose()?;
                context.budget.steps(row.iter().flatten().flatten().map(|term| term.long_len() / 64).sum())?;
                if row != *shown {
                    std::mem::replace(shown, row.clone()).into_iter().for_each(|old| output(old, -1));
                    row.into_iter().for_each(|new| output(new, 1));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn run(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let mut groups = IndexMap::<Tuple, Totals>::default();
        let mut key = Vec::with_capacity(self.keys.len());
        let mut last = 0;
        self.read(stage, context, seed, &mut |row, weight| {
            // Rows of one group often come in a run.
            let same = |key: &Row| self.keys.iter().zip(key).all(|(&slot, value)| row[slot] == *value);
            if !groups.get_index(last).is_some_and(|(key, _)| same(key)) {
                key.clear();
                key.extend(self.keys.iter().map(|&slot| row[slot].as_ref().map(Term::lend)));
                last = match groups.get_index_of(key.as_slice()) {
                    Some(place) => place,
                    None => {
                        (0..=self.aggregations.len()).try_for_each(|_| context.budget.hold(&key))?;
                        groups.insert_full(key.as_slice().into(), self.totals(false)).0
                    }
                };
            }
            let totals = &mut groups[last];
            let before = totals.held();
            self.add(totals, row, weight, context.zone);
            (before..totals.held()).try_for_each(|_| context.budget.hold(row))
        })?;
        groups.into_iter().try_for_each(|(key, totals)| {
            context.budget.step()?;
            bind(seed, spread(&stage.columns, &totals.row(&key)?), &mut *emit)
        })
    }

    /// Passes on weighted rows that give the same groups as the rows of the input.
    fn read(
        &self,
        stage: &Stage,
        context: &Context<'_>,
        seed: &mut Row,
        add: &mut dyn FnMut(&mut Row, i64) -> Flow,
    ) -> Flow {
        let (input, marked) = self.inputs(stage, context.plan);
        marked.into_iter().try_for_each(|marked| context.fetch(marked, seed, &mut |row| add(row, 1)))?;
        if let Some(counts) = seek::counts(context, input, &stage.reads, seed)? {
            return counts.each(seed, add);
        }
        let mut seeks = Vec::new();
        let is_one_group = self.keys.iter().all(|&slot| seed[slot].is_some());
        for Order { slot, descending } in self.extremes().filter(|_| is_one_group).unwrap_or_default() {
            seeks.extend(Seek::new(context, input, slot, seed)?.map(|seek| (seek, descending)));
        }
        if seeks.len() < self.aggregations.len().max(1) {
            return parallel::stream(context, input, &stage.reads, seed, &mut |row| add(row, 1));
        }
        seeks
            .iter()
            .try_for_each(|(seek, descending)| seek.first(context, 1, *descending, seed, &mut |row| add(row, 1)))
    }

    /// The node of the solutions, and that of the rows with the marker.
    pub(super) fn inputs(&self, stage: &Stage, plan: &Plan) -> (NodeId, Option<NodeId>) {
        match (self.marker, plan[stage.input].operator().inputs()) {
            (Some(_), &[solutions, marked]) => (solutions, Some(marked)),
            _ => (stage.input, None),
        }
    }

    /// If all aggregations are MIN or MAX, the order in which the first row decides each.
    fn extremes(&self) -> Option<Vec<Order>> {
        let order = |aggregation: &Aggregation| match (&aggregation.aggregate, &aggregation.argument) {
            (Aggregate::Min, &Argument::Value(slot)) => Some(Order { slot, descending: false }),
            (Aggregate::Max, &Argument::Value(slot)) => Some(Order { slot, descending: true }),
            _ => None,
        };
        self.aggregations.iter().map(order).collect()
    }

    /// If there is one group, and only the ends of one slot's order matter to it.
    pub(super) fn ends(&self, stage: &Stage, plan: &Plan) -> Option<Ends> {
        let extremes = self.extremes().filter(|_| self.keys.is_empty())?;
        let slot = extremes.iter().map(|order| order.slot).all_equal_value().ok()?;
        let wanted = [false, true].map(|descending| usize::from(extremes.contains(&Order { slot, descending })));
        Some(Ends { input: self.inputs(stage, plan).0, slot, wanted })
    }
}

impl Totals {
    fn held(&self) -> usize {
        let held = |tally: &Tally| match tally {
            Tally::Values(_, accumulator) => accumulator.held(),
            Tally::Solutions(_) => 0,
            Tally::DistinctSolutions(seen) => seen.len(),
        };
        self.tallies.iter().map(held).sum()
    }

    fn row(&self, key: &Row) -> Result<Tuple, Halt> {
        let integer = |count: i128| -> Option<Term> { Some(Value::Integer(count).into_term()) };
        let mut row = Vec::with_capacity(key.len() + self.tallies.len());
        row.extend_from_slice(key);
        for tally in &self.tallies {
            row.push(match tally {
                Tally::Values(_, accumulator) => accumulator.value()?,
                Tally::Solutions(count) => integer((*count).into()),
                Tally::DistinctSolutions(seen) => integer(seen.len() as i128),
            });
        }
        Ok(row.into())
    }
}
