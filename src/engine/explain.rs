//! A plan as text, for people.

use std::hash::{Hash, Hasher};

use super::expression::Expression;
use super::operators::Op;
use super::plan::{ExpressionId, Plan};
use super::row::Operand;
use super::scalar::{Arithmetic, Comparison};
use super::slots::Slot;

const MOST_LINES: usize = 200;
const DEEPEST_EXPRESSION: usize = 12;

/// What the query called each slot. It does not count when plans are compared.
#[derive(Default)]
pub(super) struct Labels(pub(super) Vec<(Slot, String)>);

impl PartialEq for Labels {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Labels {}

impl Hash for Labels {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl Plan {
    /// One operator a line, each indented below the one that takes its rows.
    pub fn explain(&self) -> String {
        let mut lines = Vec::new();
        let mut pending = vec![(self.root, 0)];
        while let Some((id, depth)) = pending.pop() {
            if lines.len() == MOST_LINES {
                lines.push("...".into());
                break;
            }
            let operator = self[id].operator();
            lines.push(format!("{}{}", "  ".repeat(depth), operator.describe(self)));
            let staged = if let Op::Read(read) = &self[id].op { Some(&self.stages[read.stage].input) } else { None };
            let patterns = operator.patterns();
            pending
                .extend(operator.inputs().iter().chain(staged).chain(patterns).rev().map(|&below| (below, depth + 1)));
        }
        lines.join("\n")
    }

    pub(super) fn show(&self, operand: &Operand) -> String {
        match operand {
            Operand::Constant(term) => term.to_string(),
            Operand::Slot(slot) => match self.labels.0.iter().find(|(labelled, _)| labelled == slot) {
                Some((_, label)) => label.clone(),
                None => format!("?_{slot}"),
            },
        }
    }

    pub(super) fn show_all<'a>(&self, operands: impl Iterator<Item = &'a Operand>) -> String {
        operands.map(|operand| self.show(operand)).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn show_slots(&self, slots: impl IntoIterator<Item = Slot>) -> String {
        self.show_all(slots.into_iter().map(Operand::Slot).collect::<Vec<_>>().iter())
    }

    pub(super) fn show_expression(&self, id: ExpressionId) -> String {
        self.show_nested(id, DEEPEST_EXPRESSION)
    }

    fn show_nested(&self, id: ExpressionId, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "...".into() };
        let operands: Vec<_> = self[id].operands().iter().map(|&operand| self.show_nested(operand, depth)).collect();
        let infix = |operator: &str| format!("({})", operands.join(&format!(" {operator} ")));
        let call = |name: &str| format!("{name}({})", operands.join(", "));
        match &self[id] {
            Expression::Operand(operand) => self.show(operand),
            Expression::Bound(slot) => format!("BOUND({})", self.show_slots([*slot])),
            Expression::Or(_) => infix("||"),
            Expression::And(_) => infix("&&"),
            Expression::Not(_) => call("!"),
            Expression::Compare(Comparison::Equal, ..) => infix("="),
            Expression::Compare(Comparison::Less, ..) => infix("<"),
            Expression::Compare(Comparison::LessOrEqual, ..) => infix("<="),
            Expression::Compare(Comparison::Greater, ..) => infix(">"),
            Expression::Compare(Comparison::GreaterOrEqual, ..) => infix(">="),
            Expression::Compare(Comparison::SameTerm, ..) => call("sameTerm"),
            Expression::In(..) => call("IN"),
            Expression::Calculate(Arithmetic::Add, ..) => infix("+"),
            Expression::Calculate(Arithmetic::Subtract, ..) => infix("-"),
            Expression::Calculate(Arithmetic::Multiply, ..) => infix("*"),
            Expression::Calculate(Arithmetic::Divide, ..) => infix("/"),
            Expression::Negate(_) => call("-"),
            Expression::Plus(_) => call("+"),
            Expression::If(_) => call("IF"),
            Expression::Coalesce(_) => call("COALESCE"),
            Expression::Call(function, _) => call(&function.name()),
            Expression::Predict(place, _) => call(&format!("model {:?} ", self.calls[*place].model)),
            Expression::Text(text) => call(if text.scored_among.is_some() { "tw:score" } else { "tw:matches" }),
            Expression::Exists(_) => "EXISTS".into(),
            Expression::Now => call("NOW"),
            Expression::Random(random) => call(&format!("random{:?}", random.kind)),
        }
    }
}
