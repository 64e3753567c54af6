//! Shapes that refer to themselves, which the standard leaves open.
//!
//! Here a node conforms unless a finite chain of reasons says that it does not: the greatest fixpoint. That exists, and is
//! the same in any order of evaluation, because cycles through a negation are refused.

use foldhash::HashMap;
use itertools::Itertools;

use super::{Shape, ShapeId, Validator};
use crate::flow::Halt;
use crate::rdf::{Id, Term};
use crate::work::deeper;
use crate::{Error, Result};

type Question = (ShapeId, Id);
pub(super) type Trust<'a> = &'a dyn Fn(ShapeId, Id) -> Result<bool, Halt>;

#[derive(Default)]
pub(super) struct Fixpoints {
    settled: HashMap<Question, bool>,
    /// Each is for a cycle that the one before it uses, and that cannot lead back to that.
    open: Vec<Search>,
}

struct Search {
    cycle: usize,
    /// The questions that have not failed so far, each with those whose answer relies on that.
    assumed: HashMap<Question, Vec<Question>>,
    pending: Vec<Question>,
    current: Question,
}

impl Validator<'_> {
    pub(crate) fn conforms(&self, shape: ShapeId, node: Id) -> Result<bool, Halt> {
        let Some(cycle) = self.shapes.shapes[shape].links.cycle else { return self.has_no_results(shape, node) };
        if self.trusted.map_or(Ok(false), |is_trusted| is_trusted(shape, node))? {
            return Ok(true);
        }
        let question = (shape, node);
        {
            let Fixpoints { settled, open } = &mut *self.fixpoints.borrow_mut();
            if let Some(&answer) = settled.get(&question) {
                return Ok(answer);
            }
            if let Some(Search { assumed, pending, current, .. }) = open.last_mut().filter(|it| it.cycle == cycle) {
                pending.extend((!assumed.contains_key(&question)).then_some(question));
                assumed.entry(question).or_default().push(*current);
                return self.graph.budget.hold(&[]).map(|()| true);
            }
            let assumed = HashMap::from_iter([(question, Vec::new())]);
            open.push(Search { cycle, assumed, pending: vec![question], current: question });
        }
        while let Some((shape, node)) = self.next_question() {
            if !self.has_no_results(shape, node)? {
                let Fixpoints { settled, open } = &mut *self.fixpoints.borrow_mut();
                settled.insert((shape, node), false);
                if let Some(Search { assumed, pending, .. }) = open.last_mut() {
                    pending.extend(assumed.remove(&(shape, node)).into_iter().flatten());
                }
            }
        }
        let Fixpoints { settled, open } = &mut *self.fixpoints.borrow_mut();
        settled.extend(open.pop().into_iter().flat_map(|search| search.assumed.into_keys()).map(|it| (it, true)));
        Ok(settled.get(&question) == Some(&true))
    }

    fn next_question(&self) -> Option<Question> {
        let mut fixpoints = self.fixpoints.borrow_mut();
        let Search { assumed, pending, current, .. } = fixpoints.open.last_mut()?;
        *current = std::iter::from_fn(|| pending.pop()).find(|question| assumed.contains_key(question))?;
        Some(*current)
    }
}

/// Fills in how the shapes use each other, and refuses the cycles that have no meaning.
pub(super) fn link(shapes: &mut [Shape], show: impl Fn(&Term) -> String) -> Result<()> {
    let properties: Vec<Vec<_>> = shapes.iter().map(|it| it.properties.iter().map(|id| id.0).collect()).collect();
    let tests: Vec<Vec<_>> =
        shapes.iter().map(|shape| shape.constraints.iter().flat_map(|it| it.test.shapes()).collect()).collect();
    let uses =
        properties.iter().zip(&tests).map(|(own, tests)| own.iter().copied().chain(tests.iter().map(|it| it.0.0)));
    let uses: Vec<Vec<_>> = uses.map(Iterator::collect).collect();
    let (nestings, cycles) = (components(&properties), components(&uses));
    for place in 0..shapes.len() {
        let refuse = |components: &[usize], fault: &str| {
            let members = components.iter().positions(|&it| it == components[place]).map(|it| &shapes[it]);
            let names = members.map(|it| show(&it.name)).sorted().take(10).join(", ");
            Err(Error::Invalid(format!("the cycle of the shapes {names} {fault}")))
        };
        if properties[place].iter().any(|&other| nestings[other] == nestings[place]) {
            return refuse(
                &nestings,
                "uses only sh:property, so its report would have no end; use sh:node for one step",
            );
        }
        if tests[place].iter().any(|&(other, is_negated)| is_negated && cycles[other.0] == cycles[place]) {
            let negations = "sh:not, sh:xone, sh:qualifiedMaxCount or disjoint qualified shapes";
            return refuse(&cycles, &format!("passes through a negation ({negations}), so it has no one meaning"));
        }
        shapes[place].links.cycle = Some(cycles[place]).filter(|&own| uses[place].iter().any(|&it| cycles[it] == own));
        properties[place].iter().for_each(|&other| shapes[other].links.parents.push(ShapeId(place)));
        tests[place]
            .iter()
            .map(|it| it.0)
            .unique()
            .for_each(|other| shapes[other.0].links.testers.push(ShapeId(place)));
    }
    let mut tested: Vec<_> = shapes.iter().positions(|it| it.links.is_root || !it.links.testers.is_empty()).collect();
    while let Some(place) = tested.pop() {
        if !std::mem::replace(&mut shapes[place].links.is_tested, true) {
            tested.extend(&properties[place]);
        }
    }
    Ok(())
}

/// For each vertex, a number that it shares with just those that it reaches and is reached from (Kosaraju's algorithm).
fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    fn finish(vertex: usize, edges: &[Vec<usize>], is_seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut is_seen[vertex], true) {
            edges[vertex].iter().for_each(|&next| deeper(|| finish(next, edges, is_seen, finished)));
            finished.push(vertex);
        }
    }
    let (mut reversed, mut is_seen, mut order) = (vec![Vec::new(); edges.len()], vec![false; edges.len()], Vec::new());
    for (vertex, others) in edges.iter().enumerate() {
        others.iter().for_each(|&other| reversed[other].push(vertex));
        finish(vertex, edges, &mut is_seen, &mut order);
    }
    let (mut components, mut members) = (vec![0; edges.len()], Vec::new());
    is_seen.fill(false);
    for &vertex in order.iter().rev() {
        finish(vertex, &reversed, &mut is_seen, &mut members);
        members.drain(..).for_each(|member| components[member] = vertex);
    }
    components
}
