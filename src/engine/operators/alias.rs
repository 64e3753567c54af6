//! A variable that is the same term as a constant, a parameter or another variable.
//!
//! It binds whichever side is unbound, so `BIND(<a> AS ?s)` and `FILTER(?s = <a>)` narrow a scan like `<a>` in a pattern.

use super::{BLOCKED, Operator, Signature};
use crate::Error;
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row, bind, unify};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt};

/// Invariant: if `source` is a variable, this is in a join with a node that binds it.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Alias {
    pub target: Slot,
    pub source: Operand,
}

impl Operator for Alias {
    fn signature(&self, _: &Plan) -> Signature {
        Signature::binding(self.source.slot().into_iter().chain([self.target]).collect())
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("alias {} = {}", plan.show_slots([self.target]), plan.show(&self.source))
    }

    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        if let Some(value) = row[self.target].clone() {
            return unify(row, std::iter::once((&self.source, &value)), emit);
        }
        context.with_parameters(&node.parameters, row, &mut |row| match self.source.value(row).cloned() {
            Some(value) => bind(row, [(self.target, &value)], &mut *emit),
            None => Err(Error::Internal("an alias ran before either side was bound".into()).into()),
        })
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, _: usize) -> Result<usize, Halt> {
        Ok(
            match (
                self.source.slot().filter(|&slot| row[slot].is_none() && row[self.target].is_none()),
                context.parameters,
            ) {
                (None, _) => 1,
                (Some(slot), Some(parameters)) if context.plan.parameters.contains(slot) => parameters.count(row, slot),
                (Some(_), _) => BLOCKED,
            },
        )
    }

    fn push(&self, _: &Commit<'_>, _: &Node, _: &mut Changes) -> Flow {
        Ok(())
    }
}
