//! FILTER, with EXISTS and NOT EXISTS.

use super::{BLOCKED, Operator, Signature, Threshold, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row};
use crate::flow::{Flow, Halt};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Filter {
    pub input: NodeId,
    pub condition: Formula,
    /// Set where the condition compares a value of the row with a parameter.
    pub threshold: Option<Threshold>,
}

impl Filter {
    pub(super) fn test(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&self.condition.parameters, row, &mut |row| {
            if context.holds(self.condition.root, row)? { emit(row) } else { Ok(()) }
        })
    }
}

impl Operator for Filter {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn formula(&self) -> Option<&Formula> {
        Some(&self.condition)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        Signature::examining(&plan[self.input], &self.condition.mentioned)
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("filter {}", plan.show_expression(self.condition.root))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.input, row, &mut |row| match &self.threshold {
            Some(threshold) => threshold.test(self, context, row, emit),
            None => self.test(context, row, emit),
        })
    }

    /// Among large inputs, one that is filtered should go first.
    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        let rows = context.estimate(self.input, row, cap)?;
        Ok(if rows == BLOCKED { rows } else { (rows / 4).max(rows.min(cap)) })
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        if let Some(threshold) = &self.threshold {
            return threshold.push(self, commit, node, changes);
        }
        let test: recheck::Map<'_> = &|context, row, emit| self.test(context, row, emit);
        recheck::map_changes(commit, self.input, test, changes)?;
        let keys = recheck::exists_keys(commit, &self.condition, &commit.plan()[self.input])?;
        recheck::map_affected(commit, node, self.input, keys, test, changes)
    }
}
