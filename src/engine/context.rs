//! What an operator works in: one state of the data to fetch from, or the two states around a commit.

use std::sync::Arc;

use super::models::Models;
use super::once::Memo;
use super::operators::Op;
use super::parameters::Parameters;
use super::part::Part;
use super::plan::{NodeId, Plan};
use super::row::{Changes, Emit, Row, bind, without};
use super::scalar::Zone;
use super::slots::{Slot, Slots};
use super::stages::StageState;
use crate::budget::Budget;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::Term;
use crate::store::{QuadChange, Snapshot};

/// The data, the models and the clock at one commit.
#[derive(Clone, Default)]
pub struct Moment {
    /// The quads.
    pub snapshot: Snapshot,
    /// NOW(), in microseconds since 1970.
    pub time: i64,
    /// What `tw:predict` calls.
    pub models: Models,
}

/// Before or after the commit being pushed. Outside a commit the two are the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Old,
    New,
}

/// Where the rows of stages come from.
#[derive(Clone, Copy)]
pub(super) enum Stages<'a> {
    /// A view keeps them current.
    Kept(&'a [StageState]),
    /// A one-off evaluation computes them when they are asked for.
    OnDemand(&'a Memo<'a>),
}

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) plan: &'a Plan,
    pub(super) moment: &'a Moment,
    pub(super) side: Side,
    pub(super) zone: Zone,
    pub(super) budget: &'a Budget,
    pub(super) stages: Stages<'a>,
    /// The values that an unbound parameter stands for. `None` where all are bound from the start.
    pub(super) parameters: Option<&'a Parameters>,
    /// Inside EXISTS, the row being tested. Its bindings act as constants, so nothing hides them.
    pub(super) outer: Option<&'a Row>,
    /// Set while an input is evaluated in parts.
    pub(super) part: Option<&'a Part>,
}

impl Context<'_> {
    /// Emits `row` merged with each of the node's rows that is compatible with it.
    #[inline]
    pub(super) fn fetch(&self, id: NodeId, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.budget.step()?;
        let node = &self.plan[id];
        if node.hidden.iter().all(|slot| row[slot].is_none()) {
            return node.operator().fetch(self, node, row, emit);
        }
        without(row, self.loose(&node.hidden), |row, set_aside| {
            let set_aside = || set_aside.iter().map(|(slot, term)| (*slot, term));
            node.operator().fetch(self, node, row, &mut |row| bind(row, set_aside(), &mut *emit))
        })
    }

    /// A fetch that happens only once, from a seed that binds nothing but parameters and columns of the node.
    /// The rows of a stage then need no table, and a LIMIT stops the work below it.
    pub(super) fn stream(&self, id: NodeId, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let node = &self.plan[id];
        match (&node.op, self.stages) {
            (Op::Read(read), Stages::OnDemand(_)) if node.possible.iter().all(|slot| seed[slot].is_none()) => {
                self.plan.stages[read.stage].run(self, seed, emit)
            }
            _ => self.fetch(id, seed, emit),
        }
    }

    /// A fetch of the rows that come from a part of one of the node's scans.
    pub(super) fn fetch_part(&self, id: NodeId, part: Part, row: &mut Row, emit: Emit<'_>) -> Flow {
        Context { part: Some(&part), ..*self }.fetch(id, row, emit)
    }

    /// Whether a fetch would emit anything.
    pub(super) fn any(&self, id: NodeId, row: &mut Row) -> Result<bool, Halt> {
        let before = self.unanswered();
        stopped(self.fetch(id, row, &mut |_| if self.unanswered() == before { Err(Halt::Enough) } else { Ok(()) }))
    }

    /// How often a SERVICE has lacked its answer, which happens only in a dry run. A search during which this grows may
    /// have found rows that are not there, so it does not stop early. Each run would else note the bindings of one row.
    #[inline]
    pub(super) fn unanswered(&self) -> usize {
        match self.stages {
            Stages::Kept(_) => 0,
            Stages::OnDemand(memo) => memo.federation.unanswered.get(),
        }
    }

    /// EXISTS: whether the node has a row once the bindings of `row` are put in place of its variables.
    pub(super) fn exists(&self, id: NodeId, row: &Row) -> Result<bool, Halt> {
        let mut copy: smallvec::SmallVec<[_; 16]> = row.iter().map(|it| it.as_ref().map(Term::lend)).collect();
        Context { outer: Some(row), ..*self }.any(id, &mut copy)
    }

    /// About how many rows a fetch would emit, at a cost that `cap` bounds.
    pub(super) fn estimate(&self, id: NodeId, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        self.budget.step()?;
        let node = &self.plan[id];
        if node.hidden.is_empty() {
            return node.operator().estimate(self, row, cap);
        }
        without(row, self.loose(&node.hidden), |row, _| node.operator().estimate(self, row, cap))
    }

    pub(super) fn is_fixed(&self, slot: Slot) -> bool {
        self.outer.is_some_and(|outer| outer[slot].is_some())
    }

    fn loose(&self, slots: &Slots) -> impl Iterator<Item = Slot> {
        slots.iter().filter(|&slot| !self.is_fixed(slot))
    }

    /// Calls `then` once for each way to bind those of the parameters that `row` leaves unbound.
    pub(super) fn with_parameters(&self, needed: &Slots, row: &mut Row, then: Emit<'_>) -> Flow {
        match (self.parameters, needed.iter().find(|&slot| row[slot].is_none())) {
            (Some(parameters), Some(slot)) => parameters.each(row, slot, None, &mut |row| {
                self.budget.step()?;
                self.with_parameters(needed, row, then)
            }),
            _ => then(row),
        }
    }
}

/// One commit, as the operators of a view see it.
#[derive(Clone, Copy)]
pub(super) struct Commit<'a> {
    pub(super) old: Context<'a>,
    pub(super) new: Context<'a>,
    /// At least those changed quads that can affect the plan.
    pub(super) quads: &'a [Arc<QuadChange>],
}

impl<'a> Commit<'a> {
    /// The commit as a stage with these parameter values sees it.
    pub(super) fn with_parameters(&self, parameters: &'a Parameters) -> Self {
        let [old, new] = [self.old, self.new].map(|side| Context { parameters: Some(parameters), ..side });
        Self { old, new, quads: self.quads }
    }

    pub(super) fn plan(&self) -> &Plan {
        self.new.plan
    }

    /// The graph in which a client sees the change.
    pub(super) fn graph_of(&self, change: &'a QuadChange) -> &'a Term {
        if change.added { self.new.moment } else { self.old.moment }.snapshot.shown_as(change.quad.graph())
    }

    pub(super) fn budget(&self) -> &Budget {
        self.new.budget
    }

    /// How the commit changes the node's rows.
    pub(super) fn push(&self, id: NodeId) -> Result<Changes, Halt> {
        self.budget().step()?;
        let node = &self.plan()[id];
        let mut changes = Changes::default();
        node.operator().push(self, node, &mut changes)?;
        Ok(changes.net())
    }

    /// Adds keys to `keys` so that, for any row over `outer` that is compatible with none of them, the commit does not
    /// change what [`Context::exists`] sees of the node.
    pub(super) fn touched(&self, id: NodeId, outer: &Slots, keys: &mut Changes) -> Flow {
        let node = &self.plan()[id];
        if node.sensitive.intersects(outer) {
            return node.operator().touched(self, node, outer, keys);
        }
        keys.0.append(&mut self.push(id)?.0);
        Ok(())
    }
}
