//! The rows of a stage, as a leaf of the operators above it.

use std::ops::Deref;
use std::rc::Rc;

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context, Stages};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Row, spread};
use crate::engine::table::Table;
use crate::flow::{Flow, Halt};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Read {
    pub stage: usize,
}

/// A stage's table, which a view keeps or an evaluation has computed.
pub(super) enum Handle<'a> {
    Kept(&'a Table),
    Computed(Rc<Table>),
}

impl Deref for Handle<'_> {
    type Target = Table;
    fn deref(&self) -> &Table {
        match self {
            Self::Kept(table) => table,
            Self::Computed(table) => table,
        }
    }
}

impl Read {
    /// The table, if this is a view.
    pub(super) fn kept<'a>(&self, context: &Context<'a>) -> Option<&'a Table> {
        if let Stages::Kept(stages) = context.stages { Some(&stages[self.stage].table) } else { None }
    }

    /// A table with at least the rows that are compatible with `row`, unless [`Self::fetch_afresh`] is cheaper.
    pub(super) fn table<'a>(&self, context: &Context<'a>, row: &Row) -> Result<Option<Handle<'a>>, Halt> {
        Ok(match context.stages {
            Stages::Kept(stages) => Some(Handle::Kept(&stages[self.stage].table)),
            Stages::OnDemand(memo) => memo.stage(context, self.stage, row)?.map(Handle::Computed),
        })
    }

    /// Fetches from the input of a stage that only keeps it. No such input minds what an EXISTS has fixed.
    pub(super) fn fetch_afresh(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(context.plan.stages[self.stage].input, row, emit)
    }
}

impl Operator for Read {
    fn signature(&self, plan: &Plan) -> Signature {
        let stage = &plan.stages[self.stage];
        let possible = stage.table_columns().collect();
        Signature { certain: stage.certain.clone(), possible, ..Signature::default() }
    }

    fn describe(&self, plan: &Plan) -> String {
        plan.stages[self.stage].describe(plan)
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        match self.table(context, row)? {
            Some(table) => table.fetch(context.side, context.budget, row, emit),
            None => self.fetch_afresh(context, row, emit),
        }
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        match context.stages {
            Stages::Kept(stages) => stages[self.stage].table.estimate(row, cap),
            Stages::OnDemand(memo) => memo.estimate(context, self.stage, row, cap),
        }
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        let Some(table) = self.kept(&commit.new) else { return Ok(()) };
        table.changes().try_for_each(|(tuple, weight)| {
            commit.budget().step()?;
            let mut row = commit.plan().empty_row();
            spread(table.slots(), tuple).for_each(|(slot, term)| row[slot] = Some(term.clone()));
            changes.add(commit.budget(), row, weight)
        })
    }
}
