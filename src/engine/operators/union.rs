//! UNION of any number of inputs.

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row};
use crate::engine::slots::Slots;
use crate::flow::{Flow, Halt};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Union {
    pub inputs: Vec<NodeId>,
}

impl Operator for Union {
    fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let mut signature = Signature::default();
        for (place, input) in self.inputs.iter().map(|&input| &plan[input]).enumerate() {
            signature.certain = if place == 0 { input.certain.clone() } else { &signature.certain & &input.certain };
            signature.possible |= &input.possible;
            signature.computed |= &input.computed;
        }
        signature
    }

    fn describe(&self, _: &Plan) -> String {
        "union".into()
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.inputs.iter().try_for_each(|&input| context.fetch(input, row, emit))
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        self.inputs.iter().try_fold(0, |sum: usize, &input| Ok(sum.saturating_add(context.estimate(input, row, cap)?)))
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        for &input in &self.inputs {
            changes.0.append(&mut commit.push(input)?.0);
        }
        Ok(())
    }

    fn touched(&self, commit: &Commit<'_>, _: &Node, outer: &Slots, keys: &mut Changes) -> Flow {
        self.inputs.iter().try_for_each(|&input| commit.touched(input, outer, keys))
    }
}
