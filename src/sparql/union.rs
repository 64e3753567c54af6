//! Two SELECT queries as one, so that a commit changes both results in one step.

use spargebra::Query;
use spargebra::algebra::{Expression, GraphPattern};
use spargebra::term::{Literal, Variable};

use super::{Parsed, pattern_of};

/// The columns of a SELECT, and `None` for any other form.
pub(crate) fn selected(query: &Query) -> Option<&[Variable]> {
    let Query::Select { pattern, .. } = query else { return None };
    let mut pattern = pattern;
    while let GraphPattern::Slice { inner, .. } | GraphPattern::Distinct { inner } | GraphPattern::Reduced { inner } =
        pattern
    {
        pattern = inner;
    }
    if let GraphPattern::Project { variables, .. } = pattern { Some(variables) } else { None }
}

/// The rows of `first`, and those of `second` cut down to `columns`. One more column, the last, is bound only in those.
pub(crate) fn marked_union(
    mut first: Parsed<Query>,
    mut second: Parsed<Query>,
    columns: Vec<Variable>,
) -> Parsed<Query> {
    let mut variables = selected(&first).unwrap_or_default().to_vec();
    let mut name = String::from("until");
    while variables.iter().any(|variable| variable.as_str() == name) {
        name.push('_');
    }
    let mark = Variable::new_unchecked(name);
    variables.push(mark.clone());
    let [left, inner] = [&mut first, &mut second].map(|query| Box::new(std::mem::take(pattern_of(&mut query.tree))));
    let inner = Box::new(GraphPattern::Project { inner, variables: columns });
    let right = GraphPattern::Extend { inner, variable: mark, expression: Expression::Literal(Literal::from(true)) };
    let inner = Box::new(GraphPattern::Union { left, right: Box::new(right) });
    *pattern_of(&mut first.tree) = GraphPattern::Project { inner, variables };
    first.stack = first.stack.max(second.stack);
    first
}
