//! The limits on a plan: its size, and how deeply its evaluation recurses, which sets the size of the stack.
//!
//! An operator passes on each row from inside its inputs, so their depths add up. Only those of a UNION do not.

use super::Compiler;
use crate::engine::expression::Expression;
use crate::engine::operators::Op;
use crate::engine::plan::ExpressionId;
use crate::{Error, Result};

/// Bounds operators times variables, which is the size of a plan's sets of slots. An operator has about eight, so a
/// cell takes about a byte.
const MOST_CELLS: usize = 1 << 29;
const DEEPEST: usize = 50_000;

#[derive(Default)]
pub(super) struct Depths {
    /// One for each node of the plan, and one for each expression.
    nodes: Vec<usize>,
    expressions: Vec<usize>,
    /// How much deeper expressions have become since they were measured.
    added: usize,
    /// The depth of the compiler's own recursion.
    pub compiling: usize,
}

impl Compiler<'_> {
    /// Notes the depth of the node that is about to be added.
    pub(super) fn measure_node(&mut self, op: &Op) {
        let Depths { nodes, expressions, .. } = &mut self.depths;
        let inputs = op.operator().inputs().iter().map(|input| nodes[input.0]);
        let below = match op {
            Op::Union(_) => inputs.max().unwrap_or(0),
            Op::Read(read) => nodes[self.plan.stages[read.stage].input.0],
            _ => inputs.fold(0, usize::saturating_add),
        };
        let window = if let Op::Read(read) = op { self.plan.stages[read.stage].formula() } else { None };
        let own = op.operator().formula().or(window).map_or(0, |formula| expressions[formula.root.0]);
        let depth = below.saturating_add(own).saturating_add(1);
        nodes.push(depth);
        self.plan.depth = self.plan.depth.max(depth.saturating_add(self.depths.added));
    }

    /// Notes the depth of the expression that is about to be added.
    pub(super) fn measure_expression(&mut self, expression: &Expression) {
        self.depths.expressions.push(self.depth_of(expression));
    }

    /// Puts another test in the place of an EXISTS.
    pub(super) fn replace_expression(&mut self, id: ExpressionId, expression: Expression) {
        // The expressions around it have been measured, so the whole plan takes the difference.
        self.depths.added += self.depth_of(&expression).saturating_sub(self.depths.expressions[id.0]);
        self.plan.expressions[id.0] = expression;
    }

    fn depth_of(&self, expression: &Expression) -> usize {
        let Depths { nodes, expressions, .. } = &self.depths;
        let below = match expression {
            Expression::Exists(pattern) => nodes[pattern.0],
            _ => expression.operands().iter().map(|operand| expressions[operand.0]).max().unwrap_or(0),
        };
        below.saturating_add(1)
    }

    /// Checks the limits, and reserves the plan's memory.
    ///
    /// Every loop that adds a node for each of a request's items calls this, itself or through [`Self::nested`].
    pub(super) fn check_size(&mut self) -> Result<()> {
        let nodes = self.plan.nodes.as_slice();
        // Each call of a random function has a set of slots too.
        let cells = (nodes.len() + self.random_calls).saturating_mul(self.plan.width);
        if cells > MOST_CELLS {
            return Err(Error::TooLarge(
                "the request has too many operators and variables to plan; the limit on their product is 2^29".into(),
            ));
        }
        let bytes = cells + size_of_val(nodes) + self.expression_bytes;
        self.room.hold(bytes)?;
        if self.plan.depth.max(self.depths.compiling) <= DEEPEST {
            return Ok(());
        }
        Err(Error::TooLarge(format!(
            "the request chains more than the limit of {DEEPEST} operators; put long lists in VALUES or IN"
        )))
    }
}
