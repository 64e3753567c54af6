//! Evaluating a plan once: a query, the WHERE of an update, or one poll of a view.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::budget::Budget;
use super::context::{Context, Moment, Side, Stages};
use super::plan::Plan;
use super::row::{Row, project, restrict};
use super::scalar::Zone;
use super::stages::{Stage, StageKind};
use super::table::Table;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

/// The variables and rows that a SERVICE endpoint sent.
pub type Reply = Arc<(Vec<String>, Vec<Tuple>)>;

/// Reaches SERVICE endpoints for the engine, which does no I/O itself.
pub trait Remote {
    /// Runs a SELECT query at an endpoint.
    fn select(&self, endpoint: &str, query: &str) -> Result<Reply, Halt>;
}

/// What one evaluation works with.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    /// The data and the clock.
    pub moment: &'a Moment,
    /// The zone of timestamps without one.
    pub zone: Zone,
    /// The time and memory that it may use.
    pub budget: &'a Budget,
    /// The way to SERVICE endpoints.
    pub remote: &'a dyn Remote,
}

type Tables<K> = HashMap<K, Rc<Table>>;

/// The tables that an evaluation has computed so far.
pub(super) struct Memo<'a> {
    pub(super) remote: &'a dyn Remote,
    /// For each SERVICE node, by its address: the replies by endpoint and query.
    pub(super) replies: RefCell<HashMap<usize, Tables<(Term, String)>>>,
    /// By stage and seed.
    stages: RefCell<Tables<(usize, Tuple)>>,
}

impl Memo<'_> {
    /// A table with at least those rows of a stage that are compatible with `row`.
    pub(super) fn stage(&self, context: &Context<'_>, index: usize, row: &Row) -> Result<Rc<Table>, Halt> {
        let stage = &context.plan.stages[index];
        let key = (index, seed(context, stage, row)?);
        if let Some(table) = self.stages.borrow().get(&key) {
            return Ok(Rc::clone(table));
        }
        let columns: Vec<_> = stage.table_columns().collect();
        let mut table = Table::new(columns.clone(), stage.certain.clone(), false);
        (0..3).try_for_each(|_| context.budget.hold(&key.1))?;
        stage.run(context, &mut key.1.clone(), &mut |row| {
            let tuple = project(row, &columns);
            context.budget.hold(&tuple)?;
            table.add(tuple, 1);
            Ok(())
        })?;
        table.settle();
        let table = Rc::new(table);
        self.stages.borrow_mut().insert(key, Rc::clone(&table));
        Ok(table)
    }

    pub(super) fn estimate(&self, context: &Context<'_>, index: usize, row: &Row, cap: usize) -> Result<usize, Halt> {
        let stage = &context.plan.stages[index];
        let mut key = (index, seed(context, stage, row)?);
        if let Some(table) = self.stages.borrow().get(&key) {
            return table.estimate(row, cap);
        }
        let context = &Context { outer: None, ..*context };
        match &stage.kind {
            StageKind::Closure(closure) => closure.estimate(stage, context, &mut key.1, cap),
            StageKind::Group(group) if group.keys.iter().all(|&slot| row[slot].is_some()) => Ok(1),
            StageKind::Slice(slice) if slice.within.is_empty() => {
                Ok(context.estimate(stage.input, &mut key.1, cap)?.min(slice.limit))
            }
            _ => context.estimate(stage.input, &mut key.1, cap),
        }
    }
}

fn seed(context: &Context<'_>, stage: &Stage, row: &Row) -> Result<Tuple, Halt> {
    let mut seed = restrict(row, &(&stage.narrowing | &context.plan.parameters));
    if let StageKind::Closure(closure) = &stage.kind {
        closure.choose_end(stage, &Context { outer: None, ..*context }, &mut seed)?;
    }
    Ok(seed)
}

impl Evaluation<'_> {
    /// Passes on each row of the plan's result, in order, as values of its columns.
    pub fn run(&self, plan: &Plan, arguments: &[Term], receive: &mut dyn FnMut(&Row) -> Flow) -> Flow {
        let mut values = Vec::with_capacity(plan.columns.len());
        self.within(plan, arguments, |context, seed| {
            context.stream(plan.root, seed, &mut |row| {
                values.clear();
                values.extend(plan.columns.iter().map(|&slot| row[slot].clone()));
                receive(&values)
            })
        })
    }

    /// Calls `evaluate` with the context for a plan, and a row that binds its parameters.
    pub(super) fn within(
        &self,
        plan: &Plan,
        arguments: &[Term],
        evaluate: impl FnOnce(&Context<'_>, &mut Row) -> Flow,
    ) -> Flow {
        let memo = Memo { remote: self.remote, replies: RefCell::default(), stages: RefCell::default() };
        let Self { moment, zone, budget, .. } = *self;
        let stages = Stages::OnDemand(&memo);
        let context = Context { plan, moment, side: Side::New, zone, budget, stages, parameters: None, outer: None };
        plan.on_deep_stack(|| evaluate(&context, &mut plan.row_with(arguments)))
    }
}
