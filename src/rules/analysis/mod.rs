//! From the WHERE of a rule to its atoms and its uses.
//!
//! Invariant: if a change of one triple adds or removes a solution, then the triple matches a use, the use's context holds
//! in the snapshot that has the triple, and the solution agrees with that match on the rule's columns. A variable keeps its
//! number only where SPARQL makes it the same one. Numbering it afresh is always safe, and only makes a key wider.

mod part;
mod paths;

use std::sync::Arc;

use foldhash::HashMap;
use spargebra::algebra::{AggregateExpression, Expression, Function, GraphPattern, OrderExpression};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern, Variable};

use self::part::{Open, Part};
use super::atom::{Argument, Atom, Pattern};
use super::rewrite::has_graph;
use super::rule::{Polarity, Use};
use crate::sparql::certain_variables;
use crate::sparql::walk::operands;
use crate::store::{GraphSet, STATED};
use crate::work::deeper;
use crate::{Error, Result};

/// Each use keeps the other patterns as its context.
const MOST_USES: usize = 256;

pub(super) struct Analysis<'a> {
    /// By name, and whether that is a blank node's.
    numbers: HashMap<(String, bool), usize>,
    from: Option<&'a GraphSet>,
    pub width: usize,
    /// Whether the atoms have exactly the pattern's solutions.
    pub is_exact: bool,
}

impl<'a> Analysis<'a> {
    /// The columns are the first variables.
    pub(super) fn new(columns: &[Variable], from: &'a GraphSet) -> Self {
        let numbers = columns.iter().enumerate().map(|(number, it)| ((it.as_str().into(), false), number)).collect();
        Self { numbers, from: Some(from), width: columns.len(), is_exact: true }
    }

    /// The uses of a conjunction, and the number of variables with theirs.
    pub(super) fn uses_of(atoms: &[Atom], width: usize) -> (Vec<Use>, usize) {
        let mut analysis = Self { numbers: HashMap::default(), from: None, width, is_exact: true };
        let part = |atom: &Atom| match atom {
            Atom::Triple(pattern) => Part::of_triple(pattern.clone()),
            Atom::Reach(ends, links) => analysis.reach(ends.clone(), Arc::clone(links)),
            other => Part::of_atom(other.clone()),
        };
        let whole = atoms.iter().map(part).fold(Part::default(), Part::join);
        (whole.uses.into_iter().map(Open::close_exactly).collect(), analysis.width)
    }

    /// The atoms and the uses of a whole WHERE.
    pub(super) fn of(
        &mut self,
        pattern: &GraphPattern,
        is_key: &[bool],
        needs_plan: bool,
    ) -> Result<(Vec<Atom>, Vec<Use>)> {
        let Part { atoms, mut uses } = self.visit(pattern)?;
        uses.retain(Open::is_needed);
        self.is_exact &= !needs_plan && uses.iter().all(|open| open.ends.is_none());
        let close = |open: Open| if self.is_exact { open.close_exactly() } else { open.close(is_key) };
        Ok((atoms, uses.into_iter().map(close).collect()))
    }

    fn fresh(&mut self) -> Argument {
        self.width += 1;
        Argument::Variable(self.width - 1)
    }

    fn named(&mut self, name: &str, is_blank: bool) -> Argument {
        let number = *self.numbers.entry((name.into(), is_blank)).or_insert(self.width);
        self.width = self.width.max(number + 1);
        Argument::Variable(number)
    }

    fn argument(&mut self, term: &TermPattern) -> Argument {
        match term {
            TermPattern::NamedNode(iri) => Argument::Constant(iri.into()),
            TermPattern::Literal(literal) => Argument::Constant(literal.into()),
            TermPattern::Variable(variable) => self.named(variable.as_str(), false),
            TermPattern::BlankNode(blank) => self.named(blank.as_str(), true),
            TermPattern::Triple(_) => {
                self.is_exact = false;
                self.fresh()
            }
        }
    }

    pub(super) fn pattern_of(&mut self, triple: &TriplePattern) -> Pattern {
        [&triple.subject, &triple.predicate.clone().into(), &triple.object].map(|term| self.argument(term))
    }

    /// Visits a part in which only these variables are those of the pattern around it.
    fn sharing<'v, T>(
        &mut self,
        shared: impl IntoIterator<Item = &'v Variable>,
        visit: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let number = |it: &Variable| Some(((it.as_str().into(), false), self.named(it.as_str(), false).variable()?));
        let numbers = shared.into_iter().filter_map(number).collect();
        let outer = std::mem::replace(&mut self.numbers, numbers);
        let outcome = visit(self);
        self.numbers = outer;
        outcome
    }

    fn visit(&mut self, pattern: &GraphPattern) -> Result<Part> {
        let part = deeper(|| self.visit_here(pattern))?;
        limited(part)
    }

    fn visit_here(&mut self, pattern: &GraphPattern) -> Result<Part> {
        use GraphPattern as P;
        self.is_exact &= matches!(
            pattern,
            P::Bgp { .. } | P::Path { .. } | P::Join { .. } | P::Filter { .. } | P::Project { .. } | P::Distinct { .. }
        );
        Ok(match pattern {
            P::Bgp { patterns } => patterns
                .iter()
                .try_fold(Part::default(), |part, it| limited(part.join(Part::of_triple(self.pattern_of(it)))))?,
            P::Path { subject, path, object } => {
                let ends = [subject, object].map(|end| self.argument(end));
                self.path(path, ends)?
            }
            P::Join { left, right } => self.visit(left)?.join(self.visit(right)?),
            P::Union { left, right } => self.visit(left)?.or(self.visit(right)?),
            P::LeftJoin { left, right, expression } => {
                let optional = self.sharing(certain_variables(left), |this| this.visit(right))?;
                self.beside(left, expression, Polarity::Either)?.join(optional.nested(Polarity::Either))
            }
            P::Minus { left, right } => {
                let removed = self.sharing(certain_variables(left), |this| this.visit(right))?;
                self.visit(left)?.join(removed.nested(Polarity::Removes))
            }
            P::Filter { expr, inner } => {
                match differing(expr).filter(|it| certain_variables(inner).is_superset(&it.iter().copied().collect())) {
                    Some(ends) => self
                        .visit(inner)?
                        .join(Part::of_atom(Atom::Differ(ends.map(|it| self.named(it.as_str(), false))))),
                    None => self.beside(inner, [expr], Polarity::Adds)?,
                }
            }
            P::Extend { inner, expression, .. } => self.beside(inner, [expression], Polarity::Either)?,
            P::OrderBy { inner, expression } => {
                let keys = expression.iter().map(|(OrderExpression::Asc(key) | OrderExpression::Desc(key))| key);
                self.beside(inner, keys, Polarity::Either)?
            }
            P::Group { inner, variables, aggregates } => {
                let arguments = aggregates.iter().filter_map(|(_, aggregate)| match aggregate {
                    AggregateExpression::FunctionCall { expr, .. } => Some(expr),
                    AggregateExpression::CountSolutions { .. } => None,
                });
                self.sharing(variables, |this| this.beside(inner, arguments, Polarity::Either))?
                    .nested(Polarity::Either)
            }
            P::Slice { inner, .. } => self.sharing([], |this| this.visit(inner))?.nested(Polarity::Either),
            P::Project { inner, variables } => self.sharing(variables, |this| this.visit(inner))?,
            P::Distinct { inner } | P::Reduced { inner } => self.visit(inner)?,
            P::Graph { name, inner } => self.graph(name, inner)?,
            P::Values { .. } => Part::default(),
            P::Service { .. } => return Err(refusal("SERVICE, whose answers change without a commit")),
            P::Lateral { .. } => return Err(refusal("LATERAL")),
        })
    }

    fn graph(&mut self, name: &NamedNodePattern, inner: &GraphPattern) -> Result<Part> {
        let mut part = self.visit(inner)?;
        part.uses.retain(Open::is_needed);
        part.uses.iter_mut().for_each(|open| open.ends = None);
        match name {
            NamedNodePattern::NamedNode(iri) if iri.as_str() == STATED => {
                // A GRAPH inside it has its own triples.
                let is_innermost = !has_graph(inner);
                part.uses.iter_mut().for_each(|open| open.done.only_stated |= is_innermost);
            }
            NamedNodePattern::NamedNode(iri) if self.from.is_some_and(|from| !from.contains(&iri.into())) => {
                return Err(Error::Invalid(format!("it reads the graph {iri}, which is not in \"from\"")));
            }
            // Any triple at all may be the one by which the graph exists.
            _ if !part.atoms.iter().any(|atom| matches!(atom, Atom::Triple(_))) || has_graph(inner) => {
                part.uses.push(Open::new([(); 3].map(|()| self.fresh())));
            }
            _ => {}
        }
        Ok(part)
    }

    /// A pattern, and expressions that are evaluated for its solutions.
    fn beside<'e>(
        &mut self,
        inner: &GraphPattern,
        expressions: impl IntoIterator<Item = &'e Expression>,
        polarity: Polarity,
    ) -> Result<Part> {
        self.is_exact = false;
        let mut part = self.visit(inner)?;
        let mut pending: Vec<_> = expressions.into_iter().map(|expression| (expression, polarity)).collect();
        while let Some((expression, polarity)) = pending.pop() {
            let below = match (expression, polarity) {
                (Expression::FunctionCall(Function::Now, _), _) => {
                    return Err(refusal("NOW(), which changes without a commit; a subscription or a schedule can"));
                }
                (Expression::Exists(pattern), _) => {
                    let tested = self.sharing(certain_variables(inner), |this| this.visit(pattern))?;
                    part = limited(part.join(tested.nested(polarity)))?;
                    continue;
                }
                (Expression::And(..) | Expression::Or(..), _) => polarity,
                (Expression::Not(_), Polarity::Adds) => Polarity::Removes,
                _ => Polarity::Either,
            };
            pending.extend(operands(expression).into_iter().map(|operand| (operand, below)));
        }
        Ok(part)
    }
}

/// The variables of `!sameTerm(?a, ?b)`.
fn differing(expression: &Expression) -> Option<[&Variable; 2]> {
    let Expression::Not(negated) = expression else { return None };
    let Expression::SameTerm(first, second) = &**negated else { return None };
    match (&**first, &**second) {
        (Expression::Variable(first), Expression::Variable(second)) => Some([first, second]),
        _ => None,
    }
}

fn limited(part: Part) -> Result<Part> {
    match part.uses.len().max(part.atoms.len()) {
        ..=MOST_USES => Ok(part),
        _ => Err(Error::TooLarge(format!("a rule has at most {MOST_USES} triple patterns"))),
    }
}

fn refusal(what: &str) -> Error {
    Error::Invalid(format!("a rule cannot use {what}"))
}
