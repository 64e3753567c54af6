//! Grouping and set functions: <https://www.w3.org/TR/sparql11-query/#aggregateAlgebra>.
//!
//! SUM and AVG fail on an unbound value and the others skip it. SAMPLE is the minimum. GROUP_CONCAT follows the
//! order of a subquery, and is ascending where that leaves a choice.

use indexmap::{IndexMap, IndexSet};
use oxigraph::model::{Literal, Term, Variable};
use spargebra::algebra::{AggregateExpression, AggregateFunction, Function, GraphPattern, OrderExpression};
use sparopt::algebra::Expression as Scalar;

use super::expression::{call, operate};
use super::order::{Key, by_conditions};
use super::solution::Solution;
use super::{Context, Judged};
use crate::case::TW;

/// The solutions of the followed subquery bind its sort keys, and then its columns, under names that start with this.
pub const SORT_KEY: &str = "_:sort key ";

/// More than the generator writes conditions and columns.
const MOST_SORT_KEYS: usize = 16;

pub fn sort_key_name(place: usize) -> String {
    format!("{SORT_KEY}{place}")
}

/// The ORDER BY of the first subquery with one, among those whose solutions the pattern extends.
fn order_within(pattern: &GraphPattern) -> Option<&GraphPattern> {
    use GraphPattern as P;
    fn own_order(select: &P) -> Option<&P> {
        match select {
            P::Slice { inner, .. } | P::Distinct { inner } => own_order(inner),
            P::Project { inner, .. } => matches!(**inner, P::OrderBy { .. }).then_some(inner),
            _ => None,
        }
    }
    own_order(pattern).or_else(|| match pattern {
        P::Join { left, right } | P::LeftJoin { left, right, .. } => order_within(left).or_else(|| order_within(right)),
        P::Minus { left, .. } => order_within(left),
        P::Filter { inner, .. } | P::Extend { inner, .. } | P::Graph { inner, .. } | P::Project { inner, .. } => {
            order_within(inner)
        }
        _ => None,
    })
}

fn integer(number: usize) -> Option<Term> {
    Some(Literal::from(number as i64).into())
}

impl Context<'_> {
    pub fn group(
        self,
        inner: &GraphPattern,
        keys: &[Variable],
        aggregates: &[(Variable, AggregateExpression)],
    ) -> Judged<Vec<Solution>> {
        let mut groups: IndexMap<Solution, Vec<Solution>> = IndexMap::new();
        if keys.is_empty() {
            groups.insert(Solution::default(), Vec::new());
        }
        let followed = order_within(inner);
        let order = if let Some(GraphPattern::OrderBy { expression, .. }) = followed { &expression[..] } else { &[] };
        for solution in (Context { followed, ..self }).evaluate(inner)? {
            groups.entry(solution.project(keys)).or_default().push(solution);
        }
        let mut solutions = Vec::new();
        for (mut solution, members) in groups {
            for (variable, aggregate) in aggregates {
                if let Some(value) = self.aggregate(aggregate, &members, order)? {
                    solution = solution.with(variable.as_str(), &value).unwrap();
                }
            }
            solutions.push(solution);
        }
        Ok(solutions)
    }

    fn aggregate(
        self,
        aggregate: &AggregateExpression,
        members: &[Solution],
        order: &[OrderExpression],
    ) -> Judged<Option<Term>> {
        Ok(match aggregate {
            AggregateExpression::CountSolutions { distinct: false } => integer(members.len()),
            AggregateExpression::CountSolutions { distinct: true } => {
                let visible = members.iter().map(|member| member.keep(|name| !name.starts_with("_:")));
                integer(visible.collect::<IndexSet<_>>().len())
            }
            AggregateExpression::FunctionCall { name, expr, distinct } => {
                let places = if matches!(name, AggregateFunction::GroupConcat { .. }) && !order.is_empty() {
                    MOST_SORT_KEYS
                } else {
                    0
                };
                let mut keyed = Vec::new();
                for member in members {
                    let keys: Vec<_> = (0..places).map(|place| Key::new(member.get(&sort_key_name(place)))).collect();
                    let value = self.value(expr, member)?;
                    keyed.push((keys, Key::new(value.as_ref()), value));
                }
                keyed.sort_by(|left, right| by_conditions(order, &left.0, &right.0).then(left.1.cmp(&right.1)));
                let mut values: Vec<_> = keyed.into_iter().map(|(.., value)| value).collect();
                if *distinct || name.to_string().contains("-DISTINCT") {
                    values = IndexSet::<_>::from_iter(values).into_iter().collect();
                }
                set_function(name, &values)
            }
        })
    }
}

fn set_function(function: &AggregateFunction, sorted: &[Option<Term>]) -> Option<Term> {
    let sum = || sorted.iter().cloned().fold(integer(0), |sum, value| operate(Scalar::Add, sum, value));
    let mut bound = sorted.iter().flatten().cloned();
    match function {
        AggregateFunction::Count => integer(bound.count()),
        AggregateFunction::Sum => sum(),
        AggregateFunction::Avg if sorted.is_empty() => integer(0),
        AggregateFunction::Avg => operate(Scalar::Divide, sum(), integer(sorted.len())),
        AggregateFunction::Min | AggregateFunction::Sample => bound.next(),
        AggregateFunction::Max => bound.next_back(),
        AggregateFunction::GroupConcat { separator } => {
            let text = |term| match call(&Function::Str, vec![term])? {
                Term::Literal(text) => Some(text.value().to_owned()),
                _ => None,
            };
            let parts = bound.map(text).collect::<Option<Vec<_>>>()?;
            Some(Literal::from(parts.join(separator.as_deref().unwrap_or(" "))).into())
        }
        AggregateFunction::Custom(_) if sum().is_none() => None,
        AggregateFunction::Custom(name) => match name.as_str().strip_prefix(TW)?.split_once('-')?.0 {
            "median" => quantile(sorted, 2),
            "percentile" => quantile(sorted, 4),
            _ => deviation(sorted),
        },
    }
}

/// The number that is one of so many parts of the way through the sorted ones.
fn quantile(sorted: &[Option<Term>], parts: usize) -> Option<Term> {
    let last = sorted.len().checked_sub(1)?;
    let (lower, upper) = (sorted[last / parts].clone(), sorted[last.div_ceil(parts)].clone());
    if last % parts == 0 {
        return operate(Scalar::Multiply, lower, integer(1));
    }
    let fraction = operate(Scalar::Divide, integer(last % parts), integer(parts));
    let step = operate(Scalar::Multiply, operate(Scalar::Subtract, upper, lower.clone()), fraction);
    operate(Scalar::Add, lower, step)
}

fn deviation(numbers: &[Option<Term>]) -> Option<Term> {
    let double =
        |term: &Term| if let Term::Literal(literal) = term { literal.value().parse::<f64>().ok() } else { None };
    let numbers: Vec<_> = numbers.iter().flatten().filter_map(double).collect();
    let squares: f64 = numbers.iter().flat_map(|x| numbers.iter().map(move |y| (x - y).powi(2))).sum();
    let pairs = 2 * numbers.len() * numbers.len().saturating_sub(1);
    (pairs > 0).then(|| Literal::from((squares / pairs as f64).sqrt()).into())
}
