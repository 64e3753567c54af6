//! The rows of a stage, as a leaf of the operators above it.

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context, Stages};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Row, spread};
use crate::flow::{Flow, Halt};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Read {
    pub stage: usize,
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
        match context.stages {
            Stages::Kept(stages) => stages[self.stage].table.fetch(context.side, context.budget, row, emit),
            Stages::OnDemand(memo) => {
                memo.stage(context, self.stage, row)?.fetch(context.side, context.budget, row, emit)
            }
        }
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        match context.stages {
            Stages::Kept(stages) => stages[self.stage].table.estimate(row, cap),
            Stages::OnDemand(memo) => memo.estimate(context, self.stage, row, cap),
        }
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        let Stages::Kept(stages) = commit.new.stages else { return Ok(()) };
        let table = &stages[self.stage].table;
        table.changes().try_for_each(|(tuple, weight)| {
            commit.budget().step()?;
            let mut row = commit.plan().empty_row();
            spread(table.slots(), tuple).for_each(|(slot, term)| row[slot] = Some(term.clone()));
            changes.add(commit.budget(), row, weight)
        })
    }
}
