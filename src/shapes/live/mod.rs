//! Shapes that take part in every commit. Their report is a hidden graph, which changes in the commit of its cause.
//!
//! So the report is durable and replicated like any data, and a view of that graph follows it.

mod graph_name;
mod guard;
mod refusal;
mod stored;

use std::sync::Arc;

pub(crate) use self::graph_name::{on_all_graphs, report_graph, reported_graphs};
pub(crate) use self::stored::StoredReport;
use super::changes::Weighted;
use super::report::Triples;
use super::vocabulary::{RESULT, sh};
use super::{Shapes, Validator, Violation};
use crate::budget::Budget;
use crate::engine::{Check, Edit, Evaluation, Owner, Stated, Successor, Transition, Trigger, paused_because};
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, GraphSet, Rights, Snapshot};
use crate::weights::net;

/// A bulk change to one part in this many of the store is validated from scratch.
const LARGE_SHARE: usize = 8;

#[derive(Clone)]
pub(crate) struct Live {
    pub name: String,
    pub owner: Owner,
    pub shapes: Arc<Shapes>,
    /// The graphs that they check.
    pub data: GraphSet,
    /// Those that their owner may write.
    pub writable: GraphSet,
    /// That of the report. There is none if the shapes read the clock, since it could not be kept current.
    pub graph: Option<Term>,
    pub refuses: bool,
}

fn in_graph(triples: Triples, graph: &Term) -> Vec<Quad> {
    triples.into_iter().map(|[subject, predicate, object]| Quad([subject, predicate, object, graph.clone()])).collect()
}

/// Removes a report. Its graph also names a pause of its shapes.
fn clear(graph: &Term, edit: &mut Edit<'_>) -> Flow {
    edit.unpause(graph)?;
    edit.change(StoredReport { snapshot: &edit.new.snapshot, graph }.quads(edit.budget)?, Vec::new())
}

/// Shapes that keep no report for now. It retains its last results, so that no follower takes those for mended, and loses
/// its verdict.
pub(crate) struct Paused {
    pub graph: Term,
    /// The same shapes without a report, if they still refuse. Otherwise whoever can make them fail could switch them off.
    pub guard: Option<Live>,
}

impl Trigger for Paused {
    fn start(&self, _: Option<&dyn Trigger>, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let verdicts = [true, false].map(|verdict| [self.graph.clone(), sh("conforms"), Term::boolean(verdict)]);
        edit.change(in_graph(verdicts.into(), &self.graph), Vec::new()).map(|()| None)
    }

    fn stop(&self, edit: &mut Edit<'_>) -> Flow {
        clear(&self.graph, edit)
    }

    fn check(&self, check: &Check<'_>) -> Flow {
        self.guard.as_ref().map_or(Ok(()), |guard| guard.check(check))
    }
}

impl Live {
    fn changes(&self, Transition { old, new, delta }: Transition<'_>, budget: &Budget) -> Result<Weighted, Halt> {
        budget.steps(delta.len())?;
        if !self.may_read(delta) {
            return Ok(Vec::new());
        }
        let report = self.graph.as_ref().map(|graph| StoredReport { snapshot: &old.snapshot, graph });
        self.shapes.changes([old, new], delta.changes(), report, budget)
    }

    fn may_read(&self, delta: &Delta) -> bool {
        match delta.len() < Snapshot::BULK {
            true => delta.changes().iter().any(|change| self.shapes.may_read(&change.quad.0[1])),
            false => delta.predicates().iter().any(|predicate| self.shapes.may_read(predicate)),
        }
    }

    /// Rules can carry a change into their graphs from one that their owner may not write.
    fn is_guest(&self, stated: &Stated<'_>) -> bool {
        !stated.is_refusable_by(&self.data, &self.writable)
    }

    fn paused(&self, graph: &Term) -> Paused {
        Paused { graph: graph.clone(), guard: self.refuses.then(|| Self { graph: None, ..self.clone() }) }
    }

    /// Brings the report up to date. Given the caller's rights it refuses at once, and so never builds the report of a large
    /// load that is all wrong.
    fn follow(&self, graph: &Term, rights: Option<&Rights>, edit: &mut Edit<'_>) -> Flow {
        let delta = edit.delta();
        if delta.len() >= Snapshot::BULK.max(edit.new.snapshot.len() / LARGE_SHARE) && self.may_read(delta) {
            let results = Validator::new(&self.shapes, &edit.new, edit.budget).results()?;
            if let Some(rights) = rights {
                let report = StoredReport { snapshot: &edit.old.snapshot, graph };
                let counts = net(results.iter().map(|result| (result, 1)).collect()).into_iter();
                self.refuse_any(
                    counts.map(|(it, count)| (it, count - report.copies(&self.shapes, it) as i64)),
                    rights,
                )?;
            }
            return self.replace(graph, &results, edit);
        }
        let changes = self.changes(Transition { old: edit.old, new: &edit.new, delta }, edit.budget)?;
        if !changes.is_empty() {
            rights
                .map_or(Ok(()), |rights| self.refuse_any(changes.iter().map(|(it, weight)| (it, *weight)), rights))?;
            self.amend(graph, changes, edit)?;
        }
        Ok(())
    }

    /// Makes these all the results of the report.
    fn replace(&self, graph: &Term, results: &[Violation], edit: &mut Edit<'_>) -> Flow {
        let old = StoredReport { snapshot: &edit.new.snapshot, graph }.quads(edit.budget)?;
        edit.change(old, in_graph(self.shapes.report(graph, results, edit.budget)?, graph))
    }

    fn amend(&self, graph: &Term, changes: Weighted, edit: &mut Edit<'_>) -> Flow {
        let (report, mut sides) = (StoredReport { snapshot: &edit.new.snapshot, graph }, [Vec::new(), Vec::new()]);
        for (result, weight) in changes {
            let before = report.copies(&self.shapes, &result);
            let after = before.saturating_add_signed(weight as isize);
            for copy in before.min(after)..before.max(after) {
                let node = self.shapes.node(&result, copy);
                let mut triples =
                    if weight > 0 { self.shapes.triples(&result, copy) } else { report.triples(&node)? };
                triples.push([graph.clone(), RESULT.clone(), node]);
                super::report::hold(&triples, edit.budget)?;
                sides[usize::from(weight > 0)].append(&mut triples);
            }
        }
        let conforms = report.triples_of_results() + sides[1].len() == sides[0].len();
        for (side, verdict) in sides.iter_mut().zip([!conforms, conforms]) {
            side.push([graph.clone(), sh("conforms"), Term::boolean(verdict)]);
        }
        let [removed, added] = sides.map(|triples| in_graph(triples, graph));
        edit.change(removed, added)
    }
}

impl Trigger for Live {
    fn start(&self, previous: Option<&dyn Trigger>, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        previous.map_or(Ok(()), |previous| previous.stop(edit))?;
        if let Some(graph) = &self.graph {
            self.replace(graph, &Validator::new(&self.shapes, &edit.new, edit.budget).results()?, edit)?;
        }
        Ok(None)
    }

    fn stop(&self, edit: &mut Edit<'_>) -> Flow {
        self.graph.as_ref().map_or(Ok(()), |graph| clear(graph, edit))
    }

    fn resume(&self, Evaluation { moment, .. }: &Evaluation<'_>) -> Result<Successor, Halt> {
        let graph = self.graph.as_ref().filter(|graph| paused_because(&moment.snapshot, graph).is_some());
        Ok(graph.map(|graph| Arc::new(self.paused(graph)) as _))
    }

    fn maintain(&self, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let Some(graph) = &self.graph else { return Ok(None) };
        if !self.is_guest(edit.stated) {
            return self.follow(graph, edit.refusable.filter(|_| self.refuses), edit).map(|()| None);
        }
        let (budget, allowance, before) = (edit.budget, &edit.stated.allowance, edit.budget.spent());
        let most = allowance.of(&self.owner, budget);
        let outcome = edit.with_guests(|edit| budget.at_most(most, || self.follow(graph, None, edit)));
        allowance.charge(&self.owner, budget.spent() - before);
        let Err(cause) = outcome? else { return Ok(None) };
        let paused = self.paused(graph);
        edit.pause(graph, &self.owner, &cause)?;
        paused.start(None, edit).map(|_| Some(Arc::new(paused) as _))
    }

    fn check(&self, check: &Check<'_>) -> Flow {
        match &self.graph {
            _ if !self.refuses || self.is_guest(check.stated) => Ok(()),
            Some(graph) => self.check_report(graph, check),
            None => self.check_at_this_time(check),
        }
    }
}
