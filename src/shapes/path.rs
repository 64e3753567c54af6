//! Property paths as automata with one state for each predicate in them (Glushkov's construction).
//!
//! A walk can start in any state and go either way. So a changed triple leads straight to the starts and the ends of the
//! paths that use it.

use foldhash::HashSet;
use smallvec::SmallVec;
use spargebra::algebra::PropertyPathExpression as Expression;

use super::deeper;
use super::graph::{BACKWARD, FORWARD, Graph};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Term};
use crate::{Error, Result};

/// An automaton may have the square of this in transitions.
pub(super) const MOST_STEPS: usize = 512;

pub(super) type Nodes = SmallVec<[Id; 4]>;

/// The path of a property shape.
pub(super) struct Path {
    pub expression: Expression,
    pub automaton: Automaton,
    /// The path as RDF, for reports.
    pub node: Term,
    pub triples: Vec<[Term; 3]>,
}

pub(super) struct Step {
    /// `None` is any. It stands for a negated set of SPARQL, where too many matches do no harm.
    pub predicate: Option<Term>,
    pub direction: usize,
    /// The steps that may come after it, and before it.
    neighbours: [Vec<usize>; 2],
    /// Whether it may come first, and last.
    is_outermost: [bool; 2],
}

#[derive(Default)]
pub(super) struct Automaton {
    pub steps: Vec<Step>,
    whole: Part,
}

#[derive(Default)]
struct Part {
    /// The steps that may come first, and last.
    outermost: [Vec<usize>; 2],
    may_be_empty: bool,
}

impl Automaton {
    pub(super) fn new(path: &Expression) -> Result<Self> {
        let mut automaton = Self::default();
        automaton.whole = automaton.add(path, FORWARD)?;
        for (end, steps) in automaton.whole.outermost.iter().enumerate() {
            steps.iter().for_each(|&step| automaton.steps[step].is_outermost[end] = true);
        }
        Ok(automaton)
    }

    fn add(&mut self, path: &Expression, direction: usize) -> Result<Part> {
        deeper(|| {
            Ok(match path {
                Expression::NamedNode(predicate) => self.add_step(Some(predicate.into()), direction)?,
                Expression::NegatedPropertySet(_) => self.add_step(None, direction)?,
                Expression::Reverse(inner) => self.add(inner, 1 - direction)?,
                Expression::Sequence(left, right) => {
                    let [left, right] = if direction == FORWARD { [left, right] } else { [right, left] };
                    let (left, right) = (self.add(left, direction)?, self.add(right, direction)?);
                    self.link(&left, &right);
                    let outermost = [(&left, &right, FORWARD), (&right, &left, BACKWARD)].map(|(near, far, end)| {
                        let beyond = far.outermost[end].iter().filter(|_| near.may_be_empty);
                        near.outermost[end].iter().chain(beyond).copied().collect()
                    });
                    Part { outermost, may_be_empty: left.may_be_empty && right.may_be_empty }
                }
                Expression::Alternative(left, right) => {
                    let (left, right) = (self.add(left, direction)?, self.add(right, direction)?);
                    let outermost = [0, 1].map(|end| [&left.outermost[end][..], &right.outermost[end]].concat());
                    Part { outermost, may_be_empty: left.may_be_empty || right.may_be_empty }
                }
                Expression::ZeroOrOne(inner) => Part { may_be_empty: true, ..self.add(inner, direction)? },
                Expression::ZeroOrMore(inner) | Expression::OneOrMore(inner) => {
                    let part = self.add(inner, direction)?;
                    self.link(&part, &part);
                    Part { may_be_empty: part.may_be_empty || matches!(path, Expression::ZeroOrMore(_)), ..part }
                }
            })
        })
    }

    fn add_step(&mut self, predicate: Option<Term>, direction: usize) -> Result<Part> {
        if self.steps.len() == MOST_STEPS {
            return Err(Error::TooLarge(format!("a path has more than {MOST_STEPS} parts")));
        }
        self.steps.push(Step { predicate, direction, neighbours: Default::default(), is_outermost: [false; 2] });
        Ok(Part { outermost: [(); 2].map(|()| vec![self.steps.len() - 1]), may_be_empty: false })
    }

    fn link(&mut self, earlier: &Part, later: &Part) {
        let (last, first) = (&earlier.outermost[BACKWARD], &later.outermost[FORWARD]);
        for (direction, steps, others) in [(FORWARD, last, first), (BACKWARD, first, last)] {
            for &step in steps {
                let neighbours = &mut self.steps[step].neighbours[direction];
                neighbours.extend(others);
                neighbours.sort_unstable();
                neighbours.dedup();
            }
        }
    }

    /// Whether it joins each node to itself.
    pub(super) fn may_be_empty(&self) -> bool {
        self.whole.may_be_empty
    }

    /// The predicate and the direction of a path that is just one of them.
    pub(super) fn only_step(&self) -> Option<(Id, usize)> {
        match &self.steps[..] {
            [step] if step.neighbours[FORWARD].is_empty() && !self.may_be_empty() => {
                Some((step.predicate.as_ref()?.id(), step.direction))
            }
            _ => None,
        }
    }

    /// Visits each node that the whole path leads to, once.
    #[inline]
    pub(super) fn each(
        &self,
        graph: &Graph<'_>,
        from: Id,
        direction: usize,
        visit: &mut impl FnMut(Id) -> Flow,
    ) -> Flow {
        match self.only_step() {
            Some((predicate, own)) => graph.step(from, Some(predicate), own ^ direction, visit),
            None => self.walk(graph, (from, None), direction, visit),
        }
    }

    /// Visits the ends, or the starts, of the paths that take a triple with this subject and object at that step.
    pub(super) fn beyond(
        &self,
        graph: &Graph<'_>,
        (step, ends): (usize, [Id; 2]),
        direction: usize,
        visit: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let reached = ends[1 - (self.steps[step].direction ^ direction)];
        match self.steps[step].neighbours[direction].is_empty() {
            true => visit(reached),
            false => self.walk(graph, (reached, Some(step)), direction, visit),
        }
    }

    /// A state is a node, and the step that has led to it.
    fn walk(
        &self,
        graph: &Graph<'_>,
        start: (Id, Option<usize>),
        direction: usize,
        visit: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let (mut seen, mut visited, mut pending) = (HashSet::default(), HashSet::default(), Vec::new());
        let mut reach = |(node, step): (Id, Option<usize>), pending: &mut Vec<_>| {
            let is_end = step.map_or(self.may_be_empty(), |step| self.steps[step].is_outermost[1 - direction]);
            pending.extend(seen.insert((node, step)).then_some((node, step)));
            if is_end && visited.insert(node) { visit(node) } else { Ok(()) }
        };
        reach(start, &mut pending)?;
        while let Some((node, step)) = pending.pop() {
            for &next in step.map_or(&self.whole.outermost[direction], |step| &self.steps[step].neighbours[direction]) {
                let Step { predicate, direction: own, .. } = &self.steps[next];
                let predicate = predicate.as_ref().map(Term::id);
                graph.step(node, predicate, own ^ direction, &mut |node| reach((node, Some(next)), &mut pending))?;
            }
        }
        Ok(())
    }

    /// Whether the path leads from one node to the other. It looks from both in turn, so the cheaper way sets the cost.
    pub(super) fn joins(&self, graph: &Graph<'_>, ends: [Id; 2]) -> Result<bool, Halt> {
        if let Some((predicate, direction)) = self.only_step() {
            return graph.has([Some(ends[direction]), Some(predicate), Some(ends[1 - direction])]);
        }
        let (mut direction, mut most) = (BACKWARD, 16_usize);
        loop {
            let (mut is_found, mut visited) = (false, 0);
            let was_cut = stopped(self.each(graph, ends[direction], direction, &mut |node| {
                (is_found, visited) = (node == ends[1 - direction], visited + 1);
                if is_found || visited == most { Err(Halt::Enough) } else { Ok(()) }
            }))?;
            if is_found || !was_cut {
                return Ok(is_found);
            }
            (direction, most) = (1 - direction, most.saturating_mul(2));
        }
    }
}
