//! Evaluating a plan once: a query, the WHERE of an update, or one poll of a view.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

use super::context::{Context, Moment, Side, Stages};
use super::federation::{Federation, Remote};
use super::operators::Op;
use super::plan::{ExpressionId, NodeId, Plan};
use super::row::{Row, project, restrict};
use super::scalar::Zone;
use super::stages::{Stage, StageKind, parallel};
use super::table::Table;
use super::text::Ranking;
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

/// What one evaluation works with.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    /// The data, the models and the clock.
    pub moment: &'a Moment,
    /// The zone of timestamps without one.
    pub zone: Zone,
    /// The time and memory that it may use.
    pub budget: &'a Budget,
    /// The way to SERVICE endpoints.
    pub remote: &'a dyn Remote,
}

/// The tables that an evaluation has computed so far.
pub(super) struct Memo<'a> {
    pub(super) federation: &'a Federation<'a>,
    /// By stage and seed.
    stages: RefCell<HashMap<(usize, Tuple), Rc<Table>>>,
    /// For each stage, the steps after which it is asked again whether its table pays.
    reviews: RefCell<HashMap<usize, u64>>,
    has_service: OnceCell<bool>,
    /// For the text of each `tw:score`, and each search, what the scores so far have found out.
    pub(super) rankings: RefCell<HashMap<(ExpressionId, Term), Ranking>>,
}

impl Memo<'_> {
    /// A table with at least those rows of a stage that are compatible with `row`. `None` if the stage only keeps its
    /// input, and a table of that would not pay yet.
    pub(super) fn stage(&self, context: &Context<'_>, index: usize, row: &Row) -> Result<Option<Rc<Table>>, Halt> {
        let stage = &context.plan.stages[index];
        let mut key = (index, seed(context, stage, row)?);
        if let Some(table) = self.stages.borrow().get(&key) {
            return Ok(Some(Rc::clone(table)));
        }
        if stage.kind == StageKind::Keep && !self.pays_to_keep(context, index, &mut key.1)? {
            return Ok(None);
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
        Ok(Some(table))
    }

    /// A table is built once the evaluation has spent as much as that takes. So rows that are read once are never held,
    /// and those that are probed again and again cost little more than if they had been held from the start.
    fn pays_to_keep(&self, context: &Context<'_>, index: usize, seed: &mut Row) -> Result<bool, Halt> {
        let (plan, Stage { input, narrowing, .. }) = (context.plan, &context.plan.stages[index]);
        let input = *input;
        // Each run of a plan with SERVICE must ask for the same rows, whatever was spent before it.
        if *self.has_service.get_or_init(|| plan.nodes.iter().any(|node| matches!(node.op, Op::Service(_)))) {
            return Ok(true);
        }
        // An estimate of a whole pattern may walk the memtable, which is too much for each of many cheap probes.
        let is_whole = narrowing.is_empty() && plan[input].computed.is_empty();
        if is_whole && !self.is_review_due(index, context.budget.spent()) {
            return Ok(false);
        }
        let spent = usize::try_from(context.budget.spent()).unwrap_or(usize::MAX);
        let rows = Context { outer: None, ..*context }.estimate(input, seed, spent.max(2))?;
        let mut chain = std::iter::successors(Some(&plan[input]), |node| match node.operator().inputs() {
            [only] => Some(&plan[*only]),
            _ => None,
        });
        let is_one_probe = rows <= 1 && chain.any(|node| matches!(node.op, Op::Scan(_)));
        Ok(rows < spent && !is_one_probe)
    }

    /// True again each time that the evaluation has doubled its steps.
    fn is_review_due(&self, index: usize, spent: u64) -> bool {
        let mut reviews = self.reviews.borrow_mut();
        let review = reviews.entry(index).or_insert(0);
        let is_due = spent >= *review;
        if is_due {
            *review = 2 * spent;
        }
        is_due
    }

    pub(super) fn estimate(&self, context: &Context<'_>, index: usize, row: &Row, cap: usize) -> Result<usize, Halt> {
        let stage = &context.plan.stages[index];
        let mut key = (index, seed(context, stage, row)?);
        if let Some(table) = self.stages.borrow().get(&key) {
            return table.estimate(row, cap);
        }
        // Without its table, a stage that is probed on a computed value looks large, and a join would never choose it.
        if stage.kind == StageKind::Keep
            && context.plan[stage.input].computed.iter().any(|slot| row[slot].is_some())
            && self.is_review_due(index, context.budget.spent())
            && let Some(table) = self.stage(context, index, row)?
        {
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
        self.run_for_key(plan, arguments, &[], receive)
    }

    /// As [`Self::run`], for only the rows that agree with `key`. That may bind the columns that every row has.
    pub fn run_for_key(
        &self,
        plan: &Plan,
        arguments: &[Term],
        key: &Row,
        receive: &mut dyn FnMut(&Row) -> Flow,
    ) -> Flow {
        let mut values = Vec::with_capacity(plan.columns.len());
        self.within(plan, arguments, std::iter::once(plan.root), |context, seed| {
            plan.columns.iter().zip(key).for_each(|(&slot, term)| seed[slot] = term.as_ref().map(Term::lend));
            let emit = &mut |row: &mut Row| {
                values.clear();
                values.extend(plan.columns.iter().map(|&slot| row[slot].as_ref().map(Term::lend)));
                receive(&values)
            };
            // A prediction costs far more than handing its row to another thread.
            if key.is_empty() && !plan.calls.is_empty() {
                return parallel::stream(context, plan.root, &plan.columns.iter().copied().collect(), seed, emit);
            }
            context.stream(plan.root, seed, emit)
        })
    }

    /// Calls `evaluate` with the context for a plan, and a row that binds its parameters. It may stream `roots`.
    pub(super) fn within(
        &self,
        plan: &Plan,
        arguments: &[Term],
        roots: impl Iterator<Item = NodeId> + Clone,
        evaluate: impl FnOnce(&Context<'_>, &mut Row) -> Flow,
    ) -> Flow {
        plan.check_models(&self.moment.models)?;
        let federation = Federation::new(self.remote, plan);
        plan.on_deep_stack(|| {
            federation.prefetch(self.budget, || {
                self.with_memo(plan, arguments, &federation, |context, seed| {
                    roots.clone().try_for_each(|root| context.stream(root, seed, &mut |_| Ok(())))
                })
            })?;
            self.with_memo(plan, arguments, &federation, evaluate)
        })
    }

    pub(super) fn with_memo(
        &self,
        plan: &Plan,
        arguments: &[Term],
        federation: &Federation<'_>,
        evaluate: impl FnOnce(&Context<'_>, &mut Row) -> Flow,
    ) -> Flow {
        let memo = Memo {
            federation,
            stages: RefCell::default(),
            reviews: RefCell::default(),
            has_service: OnceCell::new(),
            rankings: RefCell::default(),
        };
        let Self { moment, zone, budget, .. } = *self;
        let stages = Stages::OnDemand(&memo);
        let context =
            Context { plan, moment, side: Side::New, zone, budget, stages, parameters: None, outer: None, part: None };
        evaluate(&context, &mut plan.row_with(arguments))
    }
}
