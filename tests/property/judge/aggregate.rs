//! Grouping and set functions: <https://www.w3.org/TR/sparql11-query/#aggregateAlgebra>.
//!
//! SUM and AVG fail on an unbound value and the others skip it. SAMPLE is the minimum. GROUP_CONCAT is ascending.

use indexmap::{IndexMap, IndexSet};
use oxigraph::model::{Literal, Term, Variable};
use spargebra::algebra::{AggregateExpression, AggregateFunction, Function, GraphPattern};
use sparopt::algebra::Expression as Scalar;

use super::expression::{call, operate};
use super::order::Key;
use super::solution::Solution;
use super::{Context, Judged};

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
        for solution in self.evaluate(inner)? {
            groups.entry(solution.project(keys)).or_default().push(solution);
        }
        let mut solutions = Vec::new();
        for (mut solution, members) in groups {
            for (variable, aggregate) in aggregates {
                if let Some(value) = self.aggregate(aggregate, &members)? {
                    solution = solution.with(variable.as_str(), &value).unwrap();
                }
            }
            solutions.push(solution);
        }
        Ok(solutions)
    }

    fn aggregate(self, aggregate: &AggregateExpression, members: &[Solution]) -> Judged<Option<Term>> {
        Ok(match aggregate {
            AggregateExpression::CountSolutions { distinct: false } => integer(members.len()),
            AggregateExpression::CountSolutions { distinct: true } => {
                let visible = members.iter().map(|member| member.keep(|name| !name.starts_with("_:")));
                integer(visible.collect::<IndexSet<_>>().len())
            }
            AggregateExpression::FunctionCall { name, expr, distinct } => {
                let mut values = members.iter().map(|member| self.value(expr, member)).collect::<Judged<Vec<_>>>()?;
                values.sort_by_cached_key(|value| Key::new(value.as_ref()));
                if *distinct {
                    values.dedup();
                }
                set_function(name, &values)
            }
        })
    }
}

fn set_function(function: &AggregateFunction, ascending: &[Option<Term>]) -> Option<Term> {
    let sum = || ascending.iter().cloned().fold(integer(0), |sum, value| operate(Scalar::Add, sum, value));
    let mut bound = ascending.iter().flatten().cloned();
    match function {
        AggregateFunction::Count => integer(bound.count()),
        AggregateFunction::Sum => sum(),
        AggregateFunction::Avg if ascending.is_empty() => integer(0),
        AggregateFunction::Avg => operate(Scalar::Divide, sum(), integer(ascending.len())),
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
        AggregateFunction::Custom(name) => panic!("the generator does not write {name}"),
    }
}
