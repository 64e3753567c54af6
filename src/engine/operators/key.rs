//! The keys of a value, by which one side of an equality finds the rows of the other that may equal it.

use super::{Operator, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row, bind};
use crate::engine::scalar::{Value, equality_keys};
use crate::engine::slots::Slot;
use crate::flow::Flow;

/// Invariant: `value` has no EXISTS.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Key {
    pub input: NodeId,
    pub value: Formula,
    /// The slots of the two keys, which the other side binds too. The first is always bound.
    pub targets: [Slot; 2],
    /// It is the key of an error, so that the errors of one side do not meet those of the other.
    pub is_left: bool,
}

impl Key {
    fn extend(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&self.value.parameters, row, &mut |row| {
            let (first, second) = match context.value(self.value.root, row)? {
                Some(value) => equality_keys(value, context.zone),
                None => (Value::Boolean(self.is_left).into_term(), None),
            };
            bind(row, self.targets.into_iter().zip(std::iter::once(&first).chain(&second)), &mut *emit)
        })
    }
}

impl Operator for Key {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn formula(&self) -> Option<&Formula> {
        Some(&self.value)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let mut signature = Signature::examining(&plan[self.input], &self.value.mentioned);
        signature.certain.insert(self.targets[0]);
        for set in [&mut signature.possible, &mut signature.computed] {
            *set |= &self.targets.into_iter().collect();
        }
        signature
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("key {} of {}", plan.show_slots(self.targets), plan.show_expression(self.value.root))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.input, row, &mut |row| self.extend(context, row, emit))
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        recheck::map_changes(commit, self.input, &|context, row, emit| self.extend(context, row, emit), changes)
    }
}
