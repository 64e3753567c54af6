//! A query compiled to operators.
//!
//! Nodes and expressions sit in flat lists and refer to earlier entries by place. So plans of any depth compare, hash and
//! drop without recursion, and two queries that differ only in names and lifted constants give equal plans.

use std::ops::Index;

use super::explain::Labels;
use super::expression::Expression;
use super::models::Call;
use super::operators::{Op, Operator};
use super::row::Row;
use super::slots::{Slot, Slots};
use super::stages::Stage;
use crate::rdf::{Term, Tuple};
use crate::store::Dataset;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NodeId(pub(super) usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ExpressionId(pub(super) usize);

/// An operator, with what is known of its slots. Parameters are in no set but `parameters`.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) op: Op,
    /// Bound in every row.
    pub(super) certain: Slots,
    /// Bound in some rows.
    pub(super) possible: Slots,
    /// Read or bound anywhere in or below this node.
    pub(super) mentioned: Slots,
    /// Those that the operator looks at though its input may not bind them. A binding from outside would change their
    /// meaning, so it is set aside during a fetch and checked against the results.
    pub(super) hidden: Slots,
    /// Hidden in or below this node.
    pub(super) sensitive: Slots,
    /// Bound by an expression, so that knowing them does not narrow a fetch.
    pub(super) computed: Slots,
    /// The parameters used in or below this node.
    pub(super) parameters: Slots,
    /// Those that something above reads. Set for views only.
    pub(super) live: Slots,
    /// How many nodes, stages and results read its rows.
    pub(super) uses: usize,
}

impl Node {
    pub(super) fn operator(&self) -> &dyn Operator {
        self.op.operator()
    }
}

/// One ORDER BY condition.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Order {
    pub(super) slot: Slot,
    pub(super) descending: bool,
}

/// The operators that answer a query over a dataset.
#[derive(PartialEq, Eq, Hash)]
pub struct Plan {
    pub(super) nodes: Vec<Node>,
    pub(super) expressions: Vec<Expression>,
    /// Each reads only the store and earlier stages.
    pub(super) stages: Vec<Stage>,
    pub(super) root: NodeId,
    pub(super) columns: Vec<Slot>,
    /// The order of a view's first result. Elsewhere a stage does the sorting.
    pub(super) order: Vec<Order>,
    pub(super) parameters: Slots,
    pub(super) width: usize,
    /// The most operators, of patterns and expressions, that an evaluation is inside at once.
    pub(super) depth: usize,
    pub(super) dataset: Dataset,
    /// Its uses of models.
    pub(super) calls: Vec<Call>,
    pub(super) labels: Labels,
}

impl Plan {
    /// At least the memory of the regular expressions that it keeps alive.
    pub(crate) fn pattern_bytes(&self) -> usize {
        let bytes = |it: &Expression| if let Expression::Call(function, _) = it { function.pattern_bytes() } else { 0 };
        self.expressions.iter().map(bytes).sum()
    }

    /// About the memory that it takes besides.
    pub(crate) fn bytes(&self) -> usize {
        // A node's sets of slots take about a byte for each slot. Lists have room to spare, and point to others.
        let operators = size_of_val(self.nodes.as_slice()) + size_of_val(self.stages.as_slice());
        2 * operators + self.nodes.len() * self.width + self.expressions.iter().map(Expression::bytes).sum::<usize>()
    }

    /// The constants in its expressions, if any of those reads the clock.
    pub(crate) fn constants_beside_clock(&self) -> Option<impl Iterator<Item = &Term>> {
        let constants = self.expressions.iter().filter_map(|expression| match expression {
            Expression::Operand(super::row::Operand::Constant(term)) => Some(term),
            _ => None,
        });
        self.expressions.contains(&Expression::Now).then_some(constants)
    }

    pub(super) fn empty_row(&self) -> Tuple {
        vec![None; self.width].into()
    }

    /// A row that binds the parameters and nothing else.
    pub(super) fn row_with(&self, arguments: &[Term]) -> Tuple {
        let mut row = self.empty_row();
        self.parameters.iter().zip(arguments).for_each(|(slot, value)| row[slot] = Some(value.clone()));
        row
    }

    /// A row that binds the parameters as `row` does, and nothing else.
    pub(super) fn parameters_of(&self, row: &Row) -> Tuple {
        super::row::restrict(row, &self.parameters)
    }

    /// Runs an evaluation on a stack that is deep enough for it.
    pub(super) fn on_deep_stack<T>(&self, evaluate: impl FnOnce() -> T) -> T {
        const KIB: usize = 1024;
        let needed = (256 + 8 * (self.depth + self.width)) * KIB;
        stacker::maybe_grow(needed, 2 * needed, evaluate)
    }
}

impl Index<NodeId> for Plan {
    type Output = Node;
    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Index<ExpressionId> for Plan {
    type Output = Expression;
    #[inline]
    fn index(&self, id: ExpressionId) -> &Expression {
        &self.expressions[id.0]
    }
}
