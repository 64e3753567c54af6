//! From the WHERE of a rule to its atoms and its uses.
//!
//! Invariant: if a change of one triple adds or removes a solution, then the triple matches a use, the use's context holds
//! in the snapshot that has the triple, and the solution agrees with that match on the rule's columns. A variable keeps its
//! number only where SPARQL makes it the same one. Numbering it afresh is always safe, and only makes a key wider.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use spargebra::algebra::{
    AggregateExpression, Expression, Function, GraphPattern, OrderExpression, PropertyPathExpression as Path,
};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern, Variable};

use super::atom::{Argument, Atom, Link, Pattern};
use super::deeper;
use super::rewrite::{has_graph, operands};
use super::rule::{Polarity, Use};
use crate::rdf::Term;
use crate::sparql::certain_variables;
use crate::store::{GraphSet, STATED};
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

/// What is known of a part of the pattern.
#[derive(Default)]
struct Part {
    /// Each of its solutions matches all of these.
    atoms: Vec<Atom>,
    uses: Vec<Open>,
}

/// A use whose surroundings are not all known yet.
struct Open {
    done: Use,
    /// The atoms around it, since the last place that hid variables.
    around: Vec<Atom>,
    /// For a path of length zero, which asks whether its ends are in the graph at all. Any triple of theirs answers that.
    ends: Option<[Argument; 2]>,
}

impl Open {
    fn new(pattern: Pattern) -> Self {
        let done =
            Use { pattern, polarity: Polarity::Adds, only_stated: false, context: Vec::new(), tests: Vec::new() };
        Self { done, around: Vec::new(), ends: None }
    }

    fn is_needed(&self) -> bool {
        let has = |atom: &Atom, ends: &[Argument; 2]| matches!(atom, Atom::Triple([subject, _, object]) if ends.contains(subject) || ends.contains(object));
        self.ends.as_ref().is_none_or(|ends| !self.around.iter().chain(&self.done.context).any(|atom| has(atom, ends)))
    }

    /// Its context gets as much as it takes to reach a key. The rest, as far as it is connected, is only tested.
    fn close(self, is_key: &[bool]) -> Use {
        let Self { mut done, mut around, .. } = self;
        let mut known: HashSet<_> = done.pattern.iter().filter_map(Argument::variable).collect();
        let mut inner = std::mem::take(&mut done.context);
        while take_connected(&mut inner, &mut known, &mut done.context) {}
        around.append(&mut inner);
        while !known.iter().any(|&variable| is_key.get(variable) == Some(&true))
            && take_connected(&mut around, &mut known, &mut done.context)
        {}
        around.append(&mut done.tests);
        while take_connected(&mut around, &mut known, &mut done.tests) {}
        done
    }

    fn close_exactly(self) -> Use {
        let Self { mut done, around, .. } = self;
        done.context.extend(around.into_iter().chain(std::mem::take(&mut done.tests)));
        done
    }
}

/// Moves the atoms that share a variable with those known, and says whether there were any.
fn take_connected(atoms: &mut Vec<Atom>, known: &mut HashSet<usize>, taken: &mut Vec<Atom>) -> bool {
    let first = taken.len();
    taken.extend(atoms.extract_if(.., |atom| atom.variables().any(|variable| known.contains(&variable))));
    known.extend(taken[first..].iter().flat_map(Atom::variables));
    taken.len() > first
}

impl Part {
    fn of_triple(pattern: Pattern) -> Self {
        Self { atoms: vec![Atom::Triple(pattern.clone())], uses: vec![Open::new(pattern)] }
    }

    fn of_atom(atom: Atom) -> Self {
        Self { atoms: vec![atom], uses: Vec::new() }
    }

    fn join(mut self, mut other: Self) -> Self {
        self.uses.iter_mut().for_each(|open| open.around.extend_from_slice(&other.atoms));
        other.uses.iter_mut().for_each(|open| open.around.extend_from_slice(&self.atoms));
        self.atoms.append(&mut other.atoms);
        self.uses.append(&mut other.uses);
        self
    }

    fn or(mut self, mut other: Self) -> Self {
        self.uses.append(&mut other.uses);
        Self { atoms: Vec::new(), ..self }
    }

    /// As a part that the solutions around it need not match, and whose triples have this effect on them.
    fn nested(mut self, polarity: Polarity) -> Self {
        for Open { done, around, .. } in &mut self.uses {
            done.context.append(around);
            done.polarity = match (polarity, done.polarity) {
                (Polarity::Adds, other) | (other, Polarity::Adds) => other,
                _ => Polarity::Either,
            };
        }
        Self { atoms: Vec::new(), ..self }
    }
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

    fn path(&mut self, path: &Path, [first, last]: [Argument; 2]) -> Result<Part> {
        let part = deeper(|| -> Result<Part> {
            self.is_exact &= !matches!(path, Path::Alternative(..) | Path::NegatedPropertySet(_) | Path::ZeroOrOne(_));
            Ok(match path {
                Path::NamedNode(iri) => Part::of_triple([first, Argument::Constant(iri.into()), last]),
                Path::NegatedPropertySet(_) => Part::of_triple([first, self.fresh(), last]),
                Path::Reverse(inner) => self.path(inner, [last, first])?,
                Path::Sequence(left, right) => {
                    let middle = self.fresh();
                    self.path(left, [first, middle.clone()])?.join(self.path(right, [middle, last])?)
                }
                Path::Alternative(left, right) => {
                    self.path(left, [first.clone(), last.clone()])?.or(self.path(right, [first, last])?)
                }
                Path::ZeroOrOne(inner) => self.path(inner, [first.clone(), last.clone()])?.or(self.zero([first, last])),
                Path::OneOrMore(inner) if matches!(**inner, Path::NamedNode(_)) => {
                    let (middle, links) = (self.fresh(), self.links(inner));
                    self.path(inner, [first, middle.clone()])?.join(self.reach([middle, last], links))
                }
                Path::ZeroOrMore(inner) | Path::OneOrMore(inner) => {
                    self.is_exact &= matches!(path, Path::ZeroOrMore(_));
                    let links = self.links(inner);
                    let mut part = self.reach([first.clone(), last.clone()], links);
                    if may_be_empty(path) {
                        part.uses.append(&mut self.zero([first, last]).uses);
                    }
                    part
                }
            })
        })?;
        limited(part)
    }

    /// The edges that a path is made of.
    fn links(&mut self, path: &Path) -> Arc<[Link]> {
        let (mut links, mut pending) = (Vec::new(), vec![(path, true)]);
        while let Some((path, is_forward)) = pending.pop() {
            self.is_exact &= matches!(path, Path::NamedNode(_) | Path::Reverse(_) | Path::Alternative(..));
            match path {
                Path::NamedNode(iri) => links.push(Link { predicate: Some(Term::from(iri)), is_forward }),
                Path::NegatedPropertySet(_) => links.push(Link { predicate: None, is_forward }),
                Path::Reverse(inner) => pending.push((inner, !is_forward)),
                Path::Sequence(left, right) | Path::Alternative(left, right) => {
                    pending.extend([(&**left, is_forward), (&**right, is_forward)]);
                }
                Path::ZeroOrMore(inner) | Path::OneOrMore(inner) | Path::ZeroOrOne(inner) => {
                    pending.push((inner, is_forward))
                }
            }
        }
        links.into()
    }

    /// An edge matters if the one end reaches it, and it reaches the other. A key needs only one of those ends.
    fn reach(&mut self, [first, last]: [Argument; 2], links: Arc<[Link]>) -> Part {
        let mut part = Part::of_atom(Atom::Reach([first.clone(), last.clone()], Arc::clone(&links)));
        for Link { predicate, is_forward } in links.iter() {
            let (near, far) = (self.fresh(), self.fresh());
            let predicate = predicate.clone().map_or_else(|| self.fresh(), Argument::Constant);
            let mut pattern = [near.clone(), predicate, far.clone()];
            let mut sides =
                [[first.clone(), near], [far, last.clone()]].map(|ends| Atom::Reach(ends, Arc::clone(&links)));
            if !is_forward {
                pattern.reverse();
            }
            if first.constant().is_some() {
                sides.reverse();
            }
            let (mut open, [listed, tested]) = (Open::new(pattern), sides);
            (open.done.context, open.done.tests) = (vec![listed], vec![tested]);
            part.uses.push(open);
        }
        part
    }

    fn zero(&mut self, ends: [Argument; 2]) -> Part {
        let mut part = Part::default();
        for place in [0, 2].into_iter().filter(|_| ends.iter().all(|end| end.variable().is_some())) {
            let mut pattern = [(); 3].map(|()| self.fresh());
            pattern[place] = ends[0].clone();
            part.uses.push(Open { ends: Some(ends.clone()), ..Open::new(pattern) });
        }
        part
    }
}

fn may_be_empty(path: &Path) -> bool {
    deeper(|| match path {
        Path::ZeroOrMore(_) | Path::ZeroOrOne(_) => true,
        Path::Reverse(inner) | Path::OneOrMore(inner) => may_be_empty(inner),
        Path::Alternative(left, right) => may_be_empty(left) || may_be_empty(right),
        Path::Sequence(left, right) => may_be_empty(left) && may_be_empty(right),
        Path::NamedNode(_) | Path::NegatedPropertySet(_) => false,
    })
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
