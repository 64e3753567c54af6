//! The parts of patterns and of expressions, one level at a time.

use spargebra::algebra::{AggregateExpression, Expression, GraphPattern, OrderExpression};

/// Lists the operands of an expression, whether it is borrowed mutably or not.
macro_rules! operands {
    ($expression:expr, $($borrow:tt)+) => {{
        use Expression::*;
        match $expression {
            Or(a, b) | And(a, b) | Equal(a, b) | SameTerm(a, b) | Greater(a, b) | GreaterOrEqual(a, b) | Less(a, b)
            | LessOrEqual(a, b) | Add(a, b) | Subtract(a, b) | Multiply(a, b) | Divide(a, b) => {
                vec![$($borrow)+ **a, $($borrow)+ **b]
            }
            UnaryPlus(a) | UnaryMinus(a) | Not(a) => vec![$($borrow)+ **a],
            In(a, list) => list.into_iter().chain([$($borrow)+ **a]).collect(),
            If(a, b, c) => vec![$($borrow)+ **a, $($borrow)+ **b, $($borrow)+ **c],
            Coalesce(list) | FunctionCall(_, list) => list.into_iter().collect(),
            NamedNode(_) | Literal(_) | Variable(_) | Bound(_) | Exists(_) => Vec::new(),
        }
    }};
}

/// The pattern of an EXISTS is none.
pub fn operands(expression: &Expression) -> Vec<&Expression> {
    operands!(expression, &)
}

/// As [`operands`], for changing them.
pub fn operands_mut(expression: &mut Expression) -> Vec<&mut Expression> {
    operands!(expression, &mut)
}

/// The patterns and the expressions directly below a pattern.
pub fn parts(pattern: &mut GraphPattern) -> (Vec<&mut GraphPattern>, Vec<&mut Expression>) {
    use GraphPattern::*;
    match pattern {
        Bgp { .. } | Path { .. } | Values { .. } => (Vec::new(), Vec::new()),
        Join { left, right } | Lateral { left, right } | Union { left, right } | Minus { left, right } => {
            (vec![left, right], Vec::new())
        }
        LeftJoin { left, right, expression } => (vec![left, right], expression.iter_mut().collect()),
        Filter { inner, expr: expression } | Extend { inner, expression, .. } => (vec![inner], vec![expression]),
        OrderBy { inner, expression } => (
            vec![inner],
            expression.iter_mut().map(|(OrderExpression::Asc(it) | OrderExpression::Desc(it))| it).collect(),
        ),
        Group { inner, aggregates, .. } => {
            let arguments = aggregates.iter_mut().filter_map(|(_, aggregate)| match aggregate {
                AggregateExpression::FunctionCall { expr, .. } => Some(expr),
                AggregateExpression::CountSolutions { .. } => None,
            });
            (vec![inner], arguments.collect())
        }
        Graph { inner, .. }
        | Project { inner, .. }
        | Distinct { inner }
        | Reduced { inner }
        | Slice { inner, .. }
        | Service { inner, .. } => (vec![inner], Vec::new()),
    }
}
