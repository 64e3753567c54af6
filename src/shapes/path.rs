//! Property paths as automata with one state for each predicate in them (Glushkov's construction).
//!
//! A walk can start in any state and go either way. So a changed triple leads straight to the starts and the ends of the
//! paths that use it.

use foldhash::HashSet;
use smallvec::SmallVec;
use spargebra::algebra::PropertyPathExpression as Expression;

use super::graph::{BACKWARD, FORWARD, Graph};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Term};
use crate::work::deeper;
use crate::{Error, Result};

/// An automaton may have the square of this in transitions.
pub(super) const MOST_STEPS: usize = 512;

pub(super) type Nodes = SmallVec<[Id; 4]>;

pub(super) fn push_to(nodes: &mut Nodes) -> impl FnMut(Id) -> Flow {
    |node| {
        nodes.push(node);
        Ok(())
    }
}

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
            None => self.walk(graph, (from, None), direction, usize::MAX, visit),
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
            false => self.walk(graph, (reached, Some(step)), direction, usize::MAX, visit),
        }
    }

    /// As [`Self::each`], but it stops after this many triples. Returns whether it has come to the end.
    pub(super) fn each_within(
        &self,
        graph: &Graph<'_>,
        (from, direction): (Id, usize),
        mut triples: usize,
        visit: &mut impl FnMut(Id) -> Flow,
    ) -> Result<bool, Halt> {
        let flow = match self.only_step() {
            Some(_) => self.each(graph, from, direction, &mut |node| take_one(&mut triples).and_then(|()| visit(node))),
            None => self.walk(graph, (from, None), direction, triples, visit),
        };
        Ok(!stopped(flow)?)
    }

    fn walk(
        &self,
        graph: &Graph<'_>,
        start: State,
        direction: usize,
        triples: usize,
        visit: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let (seen, visited) = (HashSet::default(), HashSet::default());
        let mut walk = Walk { automaton: self, graph, direction, triples, seen, visited, pending: vec![start], visit };
        while let Some(state) = walk.pending.pop() {
            walk.reach(state, 0)?;
        }
        Ok(())
    }

    /// Whether the path leads from one node to the other. It looks from both in turn, so the cheaper way sets the cost.
    pub(super) fn joins(&self, graph: &Graph<'_>, ends: [Id; 2]) -> Result<bool, Halt> {
        if let Some((predicate, direction)) = self.only_step() {
            return graph.has([Some(ends[direction]), Some(predicate), Some(ends[1 - direction])]);
        }
        let (mut direction, mut triples) = (BACKWARD, 16_usize);
        loop {
            let mut is_found = false;
            let is_complete = self.each_within(graph, (ends[direction], direction), triples, &mut |node| {
                is_found = node == ends[1 - direction];
                if is_found { Err(Halt::Enough) } else { Ok(()) }
            })?;
            if is_found || is_complete {
                return Ok(is_found);
            }
            (direction, triples) = (1 - direction, triples.saturating_mul(2));
        }
    }
}

/// A node, and the step that has led to it.
type State = (Id, Option<usize>);

struct Walk<'a> {
    automaton: &'a Automaton,
    graph: &'a Graph<'a>,
    direction: usize,
    /// How many more it may take.
    triples: usize,
    seen: HashSet<State>,
    visited: HashSet<Id>,
    pending: Vec<State>,
    visit: &'a mut dyn FnMut(Id) -> Flow,
}

fn take_one(left: &mut usize) -> Flow {
    left.checked_sub(1).map(|fewer| *left = fewer).ok_or(Halt::Enough)
}

impl Walk<'_> {
    /// It goes on from each neighbour at once, so that it comes to a first end without listing all neighbours of a hub.
    fn reach(&mut self, state @ (node, step): State, depth: usize) -> Flow {
        const DEEPEST: usize = 8;
        if depth == DEEPEST {
            self.pending.push(state);
            return Ok(());
        }
        if !self.seen.insert(state) {
            return Ok(());
        }
        let (Automaton { steps, whole }, graph, direction) = (self.automaton, self.graph, self.direction);
        if step.map_or(whole.may_be_empty, |step| steps[step].is_outermost[1 - direction]) && self.visited.insert(node)
        {
            (self.visit)(node)?;
        }
        for &next in step.map_or(&whole.outermost[direction], |step| &steps[step].neighbours[direction]) {
            graph.step(
                node,
                steps[next].predicate.as_ref().map(Term::id),
                steps[next].direction ^ direction,
                &mut |node| take_one(&mut self.triples).and_then(|()| self.reach((node, Some(next)), depth + 1)),
            )?;
        }
        Ok(())
    }
}
