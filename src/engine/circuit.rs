//! One plan, kept current for all the views that share it.

use std::sync::Arc;

use super::context::{Commit, Context, Moment, Side, Stages};
use super::parameters::{Arguments, Parameters};
use super::plan::Plan;
use super::row::{Changes, project};
use super::scalar::Zone;
use super::stages::{StageState, distribute, sort};
use crate::budget::{Budget, row_bytes};
use crate::flow::{Flow, Halt};
use crate::memory::{Class, Reservation};
use crate::rdf::{Term, Tuple};
use crate::store::QuadChange;
use crate::work::{self, Size};

/// How many bytes of rows are copied in the time of one step.
const BYTES_A_STEP: usize = 256;
/// About what it takes to keep any plan current: its circuit, its routes and its places in tables.
const BYTES_BESIDE_A_PLAN: usize = 8192;

/// The state of the views of one plan.
///
/// It is a function of the plan, the views' arguments and the moment, so a circuit that is built afresh equals one that
/// has been pushed there.
pub struct Circuit {
    plan: Arc<Plan>,
    plan_bytes: usize,
    zone: Zone,
    views: Parameters,
    stages: Vec<StageState>,
    intact: bool,
    room: Reservation,
}

impl Drop for Circuit {
    fn drop(&mut self) {
        work::free(Size::items(self.rows_held()), (std::mem::take(&mut self.stages), std::mem::take(&mut self.room)));
    }
}

fn bytes_of(stages: &[StageState]) -> usize {
    stages.iter().map(StageState::bytes_held).sum()
}

fn context<'a>(
    plan: &'a Plan,
    zone: Zone,
    moment: &'a Moment,
    budget: &'a Budget,
    kept: &'a [StageState],
) -> Context<'a> {
    Context {
        plan,
        moment,
        side: Side::New,
        zone,
        budget,
        stages: Stages::Kept(kept),
        parameters: None,
        outer: None,
        part: None,
    }
}

impl Circuit {
    /// A circuit without views.
    pub fn new(plan: Arc<Plan>, zone: Zone) -> Self {
        let stages = plan.stages.iter().map(|stage| StageState::new(stage, zone)).collect();
        Self {
            views: Parameters::new(plan.parameters.clone(), zone),
            plan_bytes: plan.bytes() + BYTES_BESIDE_A_PLAN,
            plan,
            zone,
            stages,
            intact: true,
            room: Reservation::of(Class::Views),
        }
    }

    /// A circuit that lists these views but is not intact: it has yet to be built.
    pub fn unbuilt<'a>(plan: Arc<Plan>, zone: Zone, views: impl Iterator<Item = &'a Arguments>) -> Self {
        let mut circuit = Self::new(plan, zone);
        circuit.intact = false;
        for view in views {
            circuit.views.acquire(view);
        }
        circuit
    }

    /// Builds the state of every view afresh. On error nothing changes.
    pub fn rebuild(&mut self, moment: &Moment, budget: &Budget) -> Flow {
        self.built_at(moment, budget).map(|fresh| *self = fresh)
    }

    fn built_at(&self, moment: &Moment, budget: &Budget) -> Result<Self, Halt> {
        let mut fresh = Self::new(Arc::clone(&self.plan), self.zone);
        self.views.tuples().try_for_each(|view| budget.step().and_then(|()| fresh.add(view, moment, budget)))?;
        Ok(fresh)
    }

    /// As [`Self::push`], but at a cost that follows the data and not the change: it builds the state afresh, and compares
    /// the results. On error nothing changes.
    pub fn jump(&mut self, [old, new]: [&Moment; 2], budget: &Budget) -> Result<Vec<(Arguments, Changes)>, Halt> {
        let (fresh, mut changed) = (self.built_at(new, budget)?, Vec::new());
        for view in self.views.tuples() {
            let before = self.rows(view, old, budget)?.into_iter().map(|row| (row, -1));
            let changes =
                Changes(before.chain(fresh.rows(view, new, budget)?.into_iter().map(|row| (row, 1))).collect()).net();
            changed.extend((!changes.0.is_empty()).then(|| (Arc::clone(view), changes)));
        }
        *self = fresh;
        Ok(changed)
    }

    /// The arguments of each view.
    pub fn views(&self) -> impl ExactSizeIterator<Item = &Arguments> {
        self.views.tuples()
    }

    /// Whether the view has been added.
    pub fn has_view(&self, arguments: &[Term]) -> bool {
        self.views.contains(arguments)
    }

    /// False after a push that failed half-way. Such a circuit must be rebuilt.
    pub fn is_intact(&self) -> bool {
        self.intact
    }

    /// When the clock next changes a row, in microseconds since 1970.
    pub fn due(&self) -> Option<i64> {
        self.stages.iter().filter_map(StageState::due).min()
    }

    /// The rows held for all views.
    pub fn rows_held(&self) -> usize {
        self.stages.iter().map(StageState::rows_held).sum()
    }

    /// The rows that are held for this view and no other.
    pub fn rows_only_of(&self, arguments: &[Term]) -> usize {
        let view = self.plan.row_with(arguments);
        self.stages.iter().map(|stage| stage.rows_only_of(&view)).sum()
    }

    fn bytes_held(&self) -> usize {
        self.plan_bytes + bytes_of(&self.stages)
    }

    /// Adds a view, unless it is there already. On error nothing changes.
    pub fn add(&mut self, arguments: &Arguments, moment: &Moment, budget: &Budget) -> Flow {
        if self.views.contains(arguments) {
            return Ok(());
        }
        self.plan.check_models(&moment.models)?;
        let (plan, view) = (&*self.plan, self.plan.row_with(arguments));
        self.intact = false;
        let added = plan.on_deep_stack(|| {
            for (index, stage) in plan.stages.iter().enumerate() {
                let (earlier, rest) = self.stages.split_at_mut(index);
                if let Err(halt) = rest[0].acquire(stage, &context(plan, self.zone, moment, budget, earlier), &view) {
                    self.stages[..=index].iter_mut().for_each(|stage| stage.release(&view));
                    return Err(halt);
                }
            }
            self.views.acquire(arguments);
            Ok(())
        });
        self.intact = true;
        added?;
        Ok(self.room.resize(self.bytes_held()).inspect_err(|_| self.remove(arguments))?)
    }

    /// Removes a view, and whatever only it needed.
    pub fn remove(&mut self, arguments: &[Term]) {
        if self.views.release(arguments) && self.intact {
            let view = self.plan.row_with(arguments);
            self.stages.iter_mut().for_each(|stage| stage.release(&view));
            self.room.force(self.bytes_held());
        }
    }

    /// Takes over the views of a circuit of the same plan at the same moment.
    pub fn absorb(&mut self, mut other: Self) {
        for arguments in other.views.tuples() {
            if !self.views.contains(arguments) {
                self.views.acquire(arguments);
                let view = self.plan.row_with(arguments);
                self.stages.iter_mut().zip(&mut other.stages).for_each(|(own, theirs)| own.adopt(theirs, &view));
            }
        }
        self.room.force(self.bytes_held());
    }

    /// The whole result of a view that has been added.
    pub fn rows(&self, arguments: &[Term], moment: &Moment, budget: &Budget) -> Result<Vec<Tuple>, Halt> {
        let plan = &*self.plan;
        let context = context(plan, self.zone, moment, budget, &self.stages);
        let rows = plan.on_deep_stack(|| {
            Changes::collect(budget, |emit| context.fetch(plan.root, &mut plan.row_with(arguments), emit))
        })?;
        Ok(match plan.order.as_slice() {
            [] => rows.0.iter().map(|(row, _)| project(row, &plan.columns)).collect(),
            order => sort(&rows.0, order, &plan.columns, self.zone),
        })
    }

    /// Moves from one moment to a later one, and returns the net change of each view that changed.
    ///
    /// `quads` are at least those of the changed quads that the router sends to this plan.
    pub fn push(
        &mut self,
        [old, new]: [&Moment; 2],
        quads: &[Arc<QuadChange>],
        budget: &Budget,
    ) -> Result<Vec<(Arguments, Changes)>, Halt> {
        // Another version of a model may change any row.
        if self.plan.predicts_otherwise(&old.models, &new.models) {
            return self.jump([old, new], budget);
        }
        let (plan, zone) = (&*self.plan, self.zone);
        fn commit<'a>(new: Context<'a>, old: &'a Moment, quads: &'a [Arc<QuadChange>]) -> Commit<'a> {
            Commit { old: Context { moment: old, side: Side::Old, ..new }, new, quads }
        }
        plan.on_deep_stack(|| {
            for (index, stage) in plan.stages.iter().enumerate() {
                let (earlier, rest) = self.stages.split_at_mut(index);
                let commit = commit(context(plan, zone, new, budget, earlier), old, quads);
                for (arguments, rows) in rest[0].prepare(stage, &commit)? {
                    self.intact = false;
                    rest[0].apply(stage, [&commit.old, &commit.new], &arguments, rows)?;
                }
                rest[0].table.seal();
            }
            let commit =
                commit(context(plan, zone, new, budget, &self.stages), old, quads).with_parameters(&self.views);
            let changes = commit.push(plan.root)?;
            let changes = distribute(&commit.new, &self.views, changes, |row| project(row, &plan.columns))?;
            // Here the copies of a row are only a number, which joins multiply. A notification spells each one out.
            let rows = changes.values().flat_map(|changes| &changes.0);
            let bytes = rows.map(|(row, weight)| row_bytes(row).saturating_mul(weight.unsigned_abs() as usize));
            let bytes = bytes.fold(0, usize::saturating_add);
            budget.allow(bytes)?;
            budget.steps(bytes / BYTES_A_STEP)?;
            self.room.resize(self.plan_bytes + bytes_of(&self.stages))?;
            self.stages.iter_mut().for_each(|stage| stage.table.settle());
            self.intact = true;
            Ok(changes.into_iter().filter(|(_, changes)| !changes.0.is_empty()).collect())
        })
    }
}
