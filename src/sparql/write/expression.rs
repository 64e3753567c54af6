//! Expressions, with the brackets that the grammar needs and no others, so that a long chain does not become a deep one.

use spargebra::algebra::{AggregateExpression, AggregateFunction, Expression as E, Function};
use spargebra::term::{Literal, Variable};

use super::Writer;

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Unary,
    Primary,
}

impl Precedence {
    fn of(expression: &E) -> Self {
        match expression {
            E::Or(..) => Self::Or,
            E::And(..) => Self::And,
            E::Equal(..) | E::Greater(..) | E::GreaterOrEqual(..) | E::Less(..) | E::LessOrEqual(..) | E::In(..) => {
                Self::Comparison
            }
            E::Not(operand) if matches!(**operand, E::Equal(..) | E::In(..)) => Self::Comparison,
            E::Add(..) | E::Subtract(..) => Self::Sum,
            E::Multiply(..) | E::Divide(..) => Self::Product,
            E::Not(_) | E::UnaryPlus(_) | E::UnaryMinus(_) => Self::Unary,
            _ => Self::Primary,
        }
    }
}

impl<'a> Writer<'a> {
    pub(super) fn bracketed(&mut self, expression: &'a E) -> &mut Self {
        self.put("(").expression(expression).put(")")
    }

    pub(super) fn alias(&mut self, expression: &'a E, variable: &Variable) -> &mut Self {
        self.put("(").expression(expression).put("AS").put(variable).put(")")
    }

    fn expression(&mut self, expression: &'a E) -> &mut Self {
        use Precedence::{And, Comparison, Or, Primary, Product, Sum, Unary};
        match expression {
            E::NamedNode(iri) => self.put(iri),
            E::Literal(literal) => self.put(literal),
            E::Variable(variable) => match self.aggregates.get(variable) {
                Some(&aggregate) => self.aggregate(aggregate),
                None => self.put(variable),
            },
            E::Or(left, right) => self.operand(left, Or).put("||").operand(right, And),
            E::And(left, right) => self.operand(left, And).put("&&").operand(right, Comparison),
            E::Equal(left, right) => self.comparison(left, "=", right),
            E::Greater(left, right) => self.comparison(left, ">", right),
            E::GreaterOrEqual(left, right) => self.comparison(left, ">=", right),
            E::Less(left, right) => self.comparison(left, "<", right),
            E::LessOrEqual(left, right) => self.comparison(left, "<=", right),
            E::In(needle, list) => self.operand(needle, Sum).call("IN ", list),
            E::Add(left, right) => self.operand(left, Sum).put("+").operand(right, Product),
            E::Subtract(left, right) => self.operand(left, Sum).put("-").operand(right, Product),
            E::Multiply(left, right) => self.operand(left, Product).put("*").operand(right, Unary),
            E::Divide(left, right) => self.operand(left, Product).put("/").operand(right, Unary),
            E::UnaryPlus(operand) => self.put("+").operand(operand, Primary),
            E::UnaryMinus(operand) => self.put("-").operand(operand, Primary),
            E::Not(operand) => match &**operand {
                E::Equal(left, right) => self.comparison(left, "!=", right),
                E::In(needle, list) => self.operand(needle, Sum).call("NOT IN ", list),
                E::Exists(_) => self.put("NOT").expression(operand),
                _ => self.put("!").operand(operand, Primary),
            },
            E::Exists(pattern) => self.put("EXISTS").group(pattern),
            E::Bound(variable) => self.put(format_args!("BOUND({variable})")),
            E::SameTerm(left, right) => self.call("sameTerm", [&**left, right]),
            E::If(condition, then, otherwise) => self.call("IF", [&**condition, then, otherwise]),
            E::Coalesce(list) => self.call("COALESCE", list),
            E::FunctionCall(function, arguments) => {
                self.needs_base |= *function == Function::Iri;
                self.call(function, arguments)
            }
        }
    }

    fn operand(&mut self, operand: &'a E, loosest: Precedence) -> &mut Self {
        if Precedence::of(operand) < loosest { self.bracketed(operand) } else { self.expression(operand) }
    }

    fn comparison(&mut self, left: &'a E, operator: &str, right: &'a E) -> &mut Self {
        self.operand(left, Precedence::Sum).put(operator).operand(right, Precedence::Sum)
    }

    fn call(&mut self, name: impl std::fmt::Display, arguments: impl IntoIterator<Item = &'a E>) -> &mut Self {
        self.put(format_args!("{name}(")).arguments(arguments)
    }

    fn arguments(&mut self, arguments: impl IntoIterator<Item = &'a E>) -> &mut Self {
        for (index, argument) in arguments.into_iter().enumerate() {
            self.put_all((index > 0).then_some(",")).expression(argument);
        }
        self.put(")")
    }

    fn aggregate(&mut self, aggregate: &'a AggregateExpression) -> &mut Self {
        match aggregate {
            AggregateExpression::CountSolutions { distinct } => {
                self.put("COUNT(").put_all(distinct.then_some("DISTINCT")).put("* )")
            }
            AggregateExpression::FunctionCall {
                name: AggregateFunction::Custom(_),
                expr: E::FunctionCall(name, all),
                distinct,
            } => self.put(format_args!("{name}(")).put_all(distinct.then_some("DISTINCT")).arguments(all),
            AggregateExpression::FunctionCall { name, expr, distinct } => {
                self.put(format_args!("{name}(")).put_all(distinct.then_some("DISTINCT")).expression(expr);
                if let AggregateFunction::GroupConcat { separator: Some(separator) } = name {
                    self.put("; SEPARATOR =").put(Literal::new_simple_literal(separator));
                }
                self.put(")")
            }
        }
    }
}
