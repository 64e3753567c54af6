//! The algebra, bottom up: <https://www.w3.org/TR/sparql11-query/#sparqlAlgebraEval>.

use indexmap::IndexSet;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::{Expression, GraphPattern, OrderExpression};
use spargebra::term::{GroundTerm, NamedNodePattern, TermPattern, TriplePattern};

use super::aggregate::{SORT_KEY, sort_key_name};
use super::solution::{Minter, Solution, components, minted, triple_term};
use super::{Context, Judged, MOST_ROWS, TooLarge, order, projection};
use crate::rows::MINTED_VARIABLE;

/// A position of a pattern, after substitution.
enum Slot {
    Constant(Term),
    Free(String),
    Triple(Vec<Slot>),
}

impl Slot {
    fn constant(&self) -> Option<&Term> {
        if let Self::Constant(term) = self { Some(term) } else { None }
    }
}

/// The solution that makes each slot its term.
fn unify(slots: &[Slot], terms: &[Term]) -> Option<Solution> {
    if slots.iter().zip(terms).any(|(slot, term)| slot.constant().is_some_and(|constant| constant != term)) {
        return None;
    }
    slots.iter().zip(terms).try_fold(Solution::default(), |solution, (slot, term)| match slot {
        Slot::Constant(_) => Some(solution),
        Slot::Free(name) => solution.with(name, term),
        Slot::Triple(slots) if let Term::Triple(triple) = term => solution.merge(&unify(slots, &components(triple))?),
        Slot::Triple(_) => None,
    })
}

impl Context<'_> {
    pub fn evaluate(self, pattern: &GraphPattern) -> Judged<Vec<Solution>> {
        let solutions = match pattern {
            GraphPattern::Bgp { patterns } => patterns
                .iter()
                .try_fold(vec![Solution::default()], |left, triple| self.join(&left, &self.triple(triple)))?,
            GraphPattern::Path { subject, path, object } => {
                let ends = [self.slot(subject), self.slot(object)];
                let pairs = self.path(ends[0].constant(), path, ends[1].constant())?;
                pairs.iter().filter_map(|pair| unify(&ends, pair)).collect()
            }
            GraphPattern::Join { left, right } => self.join(&self.evaluate(left)?, &self.evaluate(right)?)?,
            GraphPattern::LeftJoin { left, right, expression } => self.left_join(left, right, expression.as_ref())?,
            GraphPattern::Filter { expr, inner } => self.filter(self.evaluate(inner)?, expr)?,
            GraphPattern::Union { left, right } => [self.evaluate(left)?, self.evaluate(right)?].concat(),
            GraphPattern::Graph { name, inner } => self.in_graph(name, inner)?,
            GraphPattern::Extend { inner, variable, expression } => self.extend(inner, variable, expression)?,
            GraphPattern::Minus { left, right } => self.minus(left, right)?,
            GraphPattern::Values { variables, bindings } => {
                self.agreeing(bindings.iter().filter_map(|row| values_row(variables, row)).collect())
            }
            GraphPattern::Project { inner, variables } if is_grouped(inner) => {
                self.on_its_own(|context| context.project(inner, variables))?
            }
            GraphPattern::Project { inner, variables } => {
                Context { substituted: &self.substituted.project(variables), ..self }.project(inner, variables)?
            }
            GraphPattern::Distinct { inner } => {
                let (mut solutions, mut seen) = (self.evaluate(inner)?, IndexSet::new());
                solutions.retain(|solution| seen.insert(solution.keep(|name| !name.starts_with(SORT_KEY))));
                solutions
            }
            GraphPattern::Slice { inner, start, length } => self.on_its_own(|context| {
                Ok(context.evaluate(inner)?.into_iter().skip(*start).take(length.unwrap_or(usize::MAX)).collect())
            })?,
            GraphPattern::Group { inner, variables, aggregates } => self.group(inner, variables, aggregates)?,
            _ => panic!("the generator does not write {pattern}"),
        };
        self.spend(solutions.len() + 1)?;
        if solutions.len() > MOST_ROWS { Err(TooLarge) } else { Ok(solutions) }
    }

    fn slot(self, pattern: &TermPattern) -> Slot {
        match pattern {
            TermPattern::NamedNode(iri) => Slot::Constant(iri.clone().into()),
            TermPattern::Literal(literal) => Slot::Constant(literal.clone().into()),
            TermPattern::BlankNode(blank) => Slot::Free(blank.to_string()),
            TermPattern::Variable(variable) => match self.substituted.get(variable.as_str()) {
                Some(term) => Slot::Constant(term.clone()),
                None => Slot::Free(variable.as_str().to_owned()),
            },
            TermPattern::Triple(triple) => match self.slots(triple) {
                [Slot::Constant(subject), Slot::Constant(predicate), Slot::Constant(object)]
                    if let Some(term) = triple_term([&subject, &predicate, &object].map(Term::clone)) =>
                {
                    Slot::Constant(term)
                }
                slots => Slot::Triple(slots.into()),
            },
        }
    }

    fn slots(self, pattern: &TriplePattern) -> [Slot; 3] {
        [&pattern.subject, &pattern.predicate.clone().into(), &pattern.object].map(|term| self.slot(term))
    }

    fn triple(self, pattern: &TriplePattern) -> Vec<Solution> {
        let slots = self.slots(pattern);
        self.graph.iter().filter_map(|triple| unify(&slots, triple)).collect()
    }

    fn join(self, left: &[Solution], right: &[Solution]) -> Judged<Vec<Solution>> {
        self.spend(left.len() * right.len())?;
        Ok(left.iter().flat_map(|left| right.iter().filter_map(|right| left.merge(right))).collect())
    }

    fn left_join(
        self,
        left: &GraphPattern,
        right: &GraphPattern,
        condition: Option<&Expression>,
    ) -> Judged<Vec<Solution>> {
        let right = self.evaluate(right)?;
        let mut solutions = Vec::new();
        for left in self.evaluate(left)? {
            let mut matches = self.join(std::slice::from_ref(&left), &right)?;
            if let Some(condition) = condition {
                matches = self.filter(matches, condition)?;
            }
            solutions.extend(if matches.is_empty() { vec![left] } else { matches });
        }
        Ok(solutions)
    }

    /// A substituted variable on the right counts as shared. Read to the letter, SPARQL 1.1 would remove nothing.
    fn minus(self, left: &GraphPattern, right: &GraphPattern) -> Judged<Vec<Solution>> {
        let correlated = projection(right).into_iter().any(|name| self.substituted.get(name).is_some());
        let (mut left, right) = (self.evaluate(left)?, self.evaluate(right)?);
        left.retain(|kept| !right.iter().any(|other| (correlated || kept.overlaps(other)) && kept.compatible(other)));
        Ok(left)
    }

    fn filter(self, solutions: Vec<Solution>, condition: &Expression) -> Judged<Vec<Solution>> {
        let mut kept = Vec::new();
        for solution in solutions {
            if self.truth(condition, &solution)? == Some(true) {
                kept.push(solution);
            }
        }
        Ok(kept)
    }

    fn in_graph(self, name: &NamedNodePattern, inner: &GraphPattern) -> Judged<Vec<Solution>> {
        let slot = [self.slot(&name.clone().into())];
        let mut solutions = Vec::new();
        for (name, graph) in &self.dataset.named {
            if let Some(naming) = unify(&slot, std::slice::from_ref(name)) {
                solutions.extend(self.join(&Context { graph, ..self }.evaluate(inner)?, &[naming])?);
            }
        }
        Ok(solutions)
    }

    fn extend(self, inner: &GraphPattern, variable: &Variable, expression: &Expression) -> Judged<Vec<Solution>> {
        let mut minter = Minter::default();
        let mut solutions = Vec::new();
        for solution in self.evaluate(inner)? {
            let value = match variable.as_str() {
                MINTED_VARIABLE if matches!(expression, Expression::FunctionCall(_, list) if list.is_empty()) => {
                    Some(minted(minter.next(&solution)))
                }
                _ => self.value(expression, &solution)?,
            };
            solutions.extend(match value {
                Some(value) => solution.with(variable.as_str(), &value),
                None => Some(solution),
            });
        }
        Ok(self.agreeing(solutions))
    }

    /// Sorts by the ORDER BY keys and then by the projected columns, which settles what a LIMIT keeps.
    fn project(self, inner: &GraphPattern, variables: &[Variable]) -> Judged<Vec<Solution>> {
        let is_followed = self.followed.is_some_and(|followed| std::ptr::eq(followed, inner));
        let (inner, conditions) = match inner {
            GraphPattern::OrderBy { inner, expression } => (&**inner, expression.as_slice()),
            _ => (inner, [].as_slice()),
        };
        let mut keyed = Vec::new();
        for solution in self.evaluate(inner)? {
            let mut values = Vec::new();
            for condition in conditions {
                let (OrderExpression::Asc(key) | OrderExpression::Desc(key)) = condition;
                values.push(self.value(key, &solution)?);
            }
            values.extend(variables.iter().map(|name| solution.get(name.as_str()).cloned()));
            let mut keys: Vec<_> = values.iter().map(|value| order::Key::new(value.as_ref())).collect();
            let columns = keys.split_off(conditions.len());
            let mut projected =
                solution.project(variables).merge(&solution.keep(|name| name.starts_with(SORT_KEY))).unwrap();
            for (place, value) in values.iter().enumerate().filter(|_| is_followed) {
                projected = value.iter().fold(projected, |row, value| row.with(&sort_key_name(place), value).unwrap());
            }
            keyed.push((keys, columns, projected));
        }
        keyed.sort_by(|left, right| order::by_conditions(conditions, &left.0, &right.0).then(left.1.cmp(&right.1)));
        Ok(keyed.into_iter().map(|(.., solution)| solution).collect())
    }

    /// Evaluates without substitution, and joins with the substituted values afterwards.
    fn on_its_own(self, evaluate: impl FnOnce(Context<'_>) -> Judged<Vec<Solution>>) -> Judged<Vec<Solution>> {
        Ok(self.agreeing(evaluate(Context { substituted: &Solution::default(), ..self })?))
    }

    /// Where a constant cannot stand for a variable, as in VALUES or BIND, the variable must agree with it.
    fn agreeing(self, mut solutions: Vec<Solution>) -> Vec<Solution> {
        solutions.retain(|solution| solution.compatible(self.substituted));
        solutions.iter().map(|solution| solution.keep(|name| self.substituted.get(name).is_none())).collect()
    }
}

fn values_row(variables: &[Variable], row: &[Option<GroundTerm>]) -> Option<Solution> {
    variables.iter().zip(row).try_fold(Solution::default(), |solution, (variable, term)| match term {
        Some(term) => solution.with(variable.as_str(), &term.clone().into()),
        None => Some(solution),
    })
}

/// Whether the pattern under a projection belongs to a SELECT with aggregates.
fn is_grouped(pattern: &GraphPattern) -> bool {
    match pattern {
        GraphPattern::Group { .. } => true,
        GraphPattern::OrderBy { inner, .. }
        | GraphPattern::Extend { inner, .. }
        | GraphPattern::Filter { inner, .. }
        | GraphPattern::Join { left: inner, .. } => is_grouped(inner),
        _ => false,
    }
}
