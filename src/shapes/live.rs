//! Shapes that take part in every commit. Their report is a hidden graph, which changes in the commit of its cause.
//!
//! So the report is durable and replicated like any data, a view of that graph follows it, and a violation is new if the
//! graph has it after a commit but not before.

use std::sync::Arc;

use foldhash::HashSet;

use super::refusal::{self, MOST_SHOWN};
use super::report::{Triples, belongs_to, is_severe};
use super::vocabulary::{RESULT, sh};
use super::{Shapes, Validator, Violation};
use crate::Error;
use crate::engine::{Check, Edit, Successor, Transition, Trigger};
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, GraphSet, Snapshot};
use crate::work::Size;

/// The triples of a report that has no results.
const EMPTY_REPORT: usize = 2;
/// A bulk change to one part in this many of the store is validated from scratch.
const LARGE_SHARE: usize = 8;

pub(crate) struct Live {
    pub name: String,
    pub shapes: Arc<Shapes>,
    /// The graphs that they check.
    pub data: GraphSet,
    /// It also names the report itself. There is none if the shapes read the clock, since it could not be kept current.
    pub graph: Option<Term>,
    pub refuses: bool,
}

/// How many results the report in this graph has.
pub(crate) fn count_results(snapshot: &Snapshot, graph: &Term) -> usize {
    let count =
        |add: &mut dyn FnMut() -> Flow| snapshot.scan([Some(graph), Some(&RESULT), None, Some(graph)], &mut |_| add());
    crate::flow::count_up_to(usize::MAX, count).unwrap_or_default()
}

fn in_graph([subject, predicate, object]: [Term; 3], graph: &Term) -> Quad {
    Quad([subject, predicate, object, graph.clone()])
}

fn has_result(snapshot: &Snapshot, graph: &Term, node: &Term) -> bool {
    snapshot.contains([graph, &RESULT, node, graph])
}

/// The stored triples of a result and of its path.
fn stored(snapshot: &Snapshot, graph: &Term, node: &Term) -> Result<Triples, Halt> {
    let (mut triples, mut pending) = (Vec::new(), vec![node.clone()]);
    let mut seen = HashSet::default();
    while let Some(subject) = pending.pop() {
        snapshot.scan([Some(&subject), None, None, Some(graph)], &mut |[subject, predicate, object, _]| {
            pending.extend((belongs_to(object, node) && seen.insert(object.id())).then(|| object.clone()));
            triples.push([subject, predicate, object].map(Term::clone));
            Ok(())
        })?;
    }
    Ok(triples)
}

impl Live {
    /// The graph's quads are replaced by those of a validation from scratch.
    fn renew(&self, graph: &Term, edit: &mut Edit<'_>) -> Flow {
        let results = Validator::new(&self.shapes, &edit.new, edit.budget).results()?;
        let report = self.shapes.report(graph, &results, edit.budget)?;
        edit.change(contents(graph, edit)?, report.into_iter().map(|triple| in_graph(triple, graph)).collect())
    }

    fn changes(
        &self,
        Transition { old, new, delta }: Transition<'_>,
        budget: &crate::budget::Budget,
    ) -> Result<Vec<(Violation, i64)>, Halt> {
        budget.steps(delta.len())?;
        if self.may_read(delta) { self.shapes.changes([old, new], delta.changes(), budget) } else { Ok(Vec::new()) }
    }

    fn may_read(&self, delta: &Delta) -> bool {
        match delta.len() < Snapshot::BULK {
            true => delta.changes().iter().any(|change| self.shapes.may_read(&change.quad.0[1])),
            false => delta.predicates().iter().any(|predicate| self.shapes.may_read(predicate)),
        }
    }

    /// Equal results are numbered from zero, so a search for the first free number counts them.
    fn copies(&self, snapshot: &Snapshot, graph: &Term, result: &Violation) -> usize {
        let is_taken = |copy| has_result(snapshot, graph, &self.shapes.node(result, copy));
        let (mut low, mut high) = (0, 0);
        while is_taken(high) {
            (low, high) = (high + 1, 2 * high + 1);
        }
        while low < high {
            let middle = usize::midpoint(low, high);
            (low, high) = if is_taken(middle) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// The violations that the report has after the commit and not before: how many, and the first few.
    fn new_in_report(&self, graph: &Term, check: &Check<'_>) -> Result<(usize, Vec<Triples>), Halt> {
        let (before, after, mut nodes) = (&check.before.snapshot, &check.after.snapshot, HashSet::default());
        for transition in check.transitions {
            transition.delta.each(&mut |[_, predicate, node, own], _| {
                if own == graph
                    && *predicate == *RESULT
                    && has_result(after, graph, node)
                    && !has_result(before, graph, node)
                {
                    nodes.insert(node.clone());
                }
                Ok(())
            })?;
        }
        let (mut count, mut first) = (0, Vec::new());
        for node in nodes {
            let triples = stored(after, graph, &node)?;
            check.budget.steps(triples.len())?;
            if is_severe(&triples) {
                count += 1;
                first.extend((first.len() < MOST_SHOWN).then_some(triples));
            }
        }
        Ok((count, first))
    }

    /// As [`Self::new_in_report`], without a report. Both sides are judged at the time of the commit.
    fn new_at_this_time(&self, check: &Check<'_>) -> Result<(usize, Vec<Triples>), Halt> {
        let Some((own, earlier)) = check.transitions.split_last() else { return Ok((0, Vec::new())) };
        for &since in earlier {
            if self
                .changes(since, check.budget)?
                .iter()
                .any(|(result, weight)| *weight < 0 && self.shapes.is_severe(result))
            {
                let cause = "another update has just mended a violation, which this one might bring back";
                return Err(Error::Busy(cause.into()).into());
            }
        }
        let mut added = self.changes(*own, check.budget)?;
        added.retain(|(result, weight)| *weight > 0 && self.shapes.is_severe(result));
        Ok((added.len(), added.iter().take(MOST_SHOWN).map(|(result, _)| self.shapes.triples(result, 0)).collect()))
    }
}

fn contents(graph: &Term, edit: &Edit<'_>) -> Result<Vec<Quad>, Halt> {
    let mut quads = Vec::new();
    if edit.new.snapshot.has_graph(graph) {
        edit.new.snapshot.scan([None, None, None, Some(graph)], &mut |quad| {
            quads.push(quad.into());
            edit.budget.step()
        })?;
    }
    Ok(quads)
}

impl Trigger for Live {
    fn start(&self, previous: Option<&dyn Trigger>, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let previous = previous.and_then(|it| (it as &dyn std::any::Any).downcast_ref::<Self>());
        previous.filter(|it| it.graph != self.graph).map_or(Ok(()), |it| it.stop(edit))?;
        self.graph.as_ref().map_or(Ok(()), |graph| self.renew(graph, edit)).map(|()| None)
    }

    fn stop(&self, edit: &mut Edit<'_>) -> Flow {
        self.graph.as_ref().map_or(Ok(()), |graph| edit.change(contents(graph, edit)?, Vec::new()))
    }

    fn maintain(&self, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let (Some(graph), delta) = (&self.graph, edit.delta()) else { return Ok(None) };
        if delta.len() >= Snapshot::BULK.max(edit.new.snapshot.len() / LARGE_SHARE) && self.may_read(delta) {
            return self.renew(graph, edit).map(|()| None);
        }
        let changes = self.changes(Transition { old: edit.old, new: &edit.new, delta }, edit.budget)?;
        if changes.is_empty() {
            return Ok(None);
        }
        let (snapshot, mut removed, mut added) = (&edit.new.snapshot, Vec::new(), Vec::new());
        for (result, weight) in changes {
            let before = self.copies(snapshot, graph, &result);
            let after = before.saturating_add_signed(weight as isize);
            for copy in before.min(after)..before.max(after) {
                let (node, side) =
                    (self.shapes.node(&result, copy), if weight > 0 { &mut added } else { &mut removed });
                let triples =
                    if weight > 0 { self.shapes.triples(&result, copy) } else { stored(snapshot, graph, &node)? };
                for triple in triples.into_iter().chain([[graph.clone(), RESULT.clone(), node]]) {
                    edit.budget
                        .steps(Size::STEPS_AN_ITEM)
                        .and_then(|()| edit.budget.hold(&[Some(triple[2].lend())]))?;
                    side.push(in_graph(triple, graph));
                }
            }
        }
        let conforms = snapshot.len_of(graph.id()) + added.len() == removed.len() + EMPTY_REPORT;
        let verdict = |conforms| in_graph([graph.clone(), sh("conforms"), Term::boolean(conforms)], graph);
        removed.push(verdict(!conforms));
        added.push(verdict(conforms));
        edit.change(removed, added).map(|()| None)
    }

    fn check(&self, check: &Check<'_>) -> Flow {
        let (count, first) = match &self.graph {
            _ if !self.refuses => return Ok(()),
            Some(graph) if check.after.snapshot.len_of(graph.id()) <= EMPTY_REPORT => return Ok(()),
            Some(graph) => self.new_in_report(graph, check)?,
            None => self.new_at_this_time(check)?,
        };
        if count == 0 {
            return Ok(());
        }
        let refusal = refusal::of(&self.name, &self.shapes, count, first);
        Err(refusal.with_data_if(check.rights.read.covers(&self.data)).into())
    }
}
