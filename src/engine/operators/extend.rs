//! BIND, and expressions in SELECT, GROUP BY and ORDER BY.

use super::{Operator, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row, bind};
use crate::engine::slots::Slot;
use crate::flow::Flow;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Extend {
    pub input: NodeId,
    pub target: Slot,
    pub value: Formula,
}

impl Extend {
    fn extend(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&self.value.parameters, row, &mut |row| {
            let value = context.term(self.value.root, row)?;
            bind(row, value.as_ref().map(|value| (self.target, value)), &mut *emit)
        })
    }
}

impl Operator for Extend {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn formula(&self) -> Option<&Formula> {
        Some(&self.value)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let mut signature = Signature::examining(&plan[self.input], &self.value.mentioned);
        for set in [&mut signature.possible, &mut signature.computed, &mut signature.hidden] {
            set.insert(self.target);
        }
        signature
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("bind {} = {}", plan.show_slots([self.target]), plan.show_expression(self.value.root))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.input, row, &mut |row| self.extend(context, row, emit))
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        let extend: recheck::Map<'_> = &|context, row, emit| self.extend(context, row, emit);
        recheck::map_changes(commit, self.input, extend, changes)?;
        let keys = recheck::exists_keys(commit, &self.value, &commit.plan()[self.input])?;
        recheck::map_affected(commit, node, self.input, keys, extend, changes)
    }
}
