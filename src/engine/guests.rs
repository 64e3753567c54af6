//! Triggers in commits that their owners may not refuse.
//!
//! A client that could not have made a commit must not be able to block it. Its trigger is a **guest** in that commit, gets
//! only a share of the time, and is paused if it fails. A pause is a quad of a hidden graph, so it is part of the commit.

use std::cell::OnceCell;
use std::time::Instant;

use foldhash::HashSet;

use super::trigger::Edit;
use crate::Error;
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, GraphSet, Snapshot, hidden_graph};

/// Guests get one part in this many of an update's time, and these steps for each quad that it changes.
const SHARE: u32 = 10;
const STEPS_A_QUAD: u64 = 1000;

/// What a commit changes before any trigger has run.
pub struct Stated<'a> {
    delta: &'a Delta,
    changes_models: bool,
    graphs: OnceCell<HashSet<Term>>,
}

impl<'a> Stated<'a> {
    /// For a commit of these quads, and perhaps of a model.
    pub fn new(delta: &'a Delta, changes_models: bool) -> Self {
        Self { delta, changes_models, graphs: OnceCell::new() }
    }

    /// Whether the owner of a trigger that `reads` some graphs may refuse the commit. It must be able to write those of
    /// them that change. If none does, the commit reaches it through other triggers, and it must be able to write all.
    pub fn is_refusable_by(&self, reads: &GraphSet, writes: &GraphSet) -> bool {
        if writes.is_all() || self.changes_models {
            return writes.is_all();
        }
        let is_direct = self.graphs().iter().any(|graph| reads.contains(graph));
        self.graphs().iter().all(|graph| writes.contains(graph) || is_direct && !reads.contains(graph))
    }

    fn graphs(&self) -> &HashSet<Term> {
        self.graphs.get_or_init(|| {
            let mut graphs = HashSet::default();
            _ = self.delta.each(&mut |[.., graph], _| {
                if !graphs.contains(graph) {
                    graphs.insert(graph.clone());
                }
                Ok(())
            });
            graphs
        })
    }

    /// The steps that guests may take.
    pub fn allowance(&self, budget: &Budget) -> u64 {
        budget.share(SHARE).saturating_add(self.delta.len() as u64 * STEPS_A_QUAD)
    }
}

/// What a status says of the trigger of this name, if a commit has paused it.
pub fn paused_because(snapshot: &Snapshot, name: &Term) -> Option<String> {
    let cause = pauses(snapshot, name).pop()?.0[2].text().to_string();
    Some(format!("it failed in a commit that its owner may not refuse, and is paused until its next PUT: {cause}"))
}

/// This names the hidden graph, and is the predicate of its quads.
fn paused() -> Term {
    hidden_graph("paused")
}

fn pauses(snapshot: &Snapshot, name: &Term) -> Vec<Quad> {
    let (paused, mut quads) = (paused(), Vec::new());
    _ = snapshot.scan([Some(name), Some(&paused), None, Some(&paused)], &mut |quad| {
        quads.push(quad.into());
        Ok(())
    });
    quads
}

impl Edit<'_> {
    /// Runs work in which guests take part. If that fails, the commit gets its time and memory back, and the inner result
    /// has the error. The work must then have left the edit as it was.
    pub fn with_guests<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<crate::Result<T>, Halt> {
        let (budget, begun) = (self.budget, Instant::now());
        match budget.releasing(|| work(self)) {
            Err(Halt::Failed(error)) if *error != Error::Cancelled => {
                budget.excuse(begun.elapsed());
                Ok(Err(*error))
            }
            outcome => outcome.map(Ok),
        }
    }

    /// Records that the trigger of this name, which is an IRI, is paused.
    pub fn pause(&mut self, name: &Term, cause: &Error) -> Flow {
        self.has_paused = true;
        self.change(Vec::new(), vec![Quad([name.clone(), paused(), Term::string(&cause.to_string()), paused()])])
    }

    /// Removes any such record.
    pub fn unpause(&mut self, name: &Term) -> Flow {
        self.change(pauses(&self.new.snapshot, name), Vec::new())
    }
}
