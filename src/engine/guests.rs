//! Triggers in commits that their owners may not refuse.
//!
//! A client that could not have made a commit must not be able to block it. Its trigger is a **guest** in that commit, gets
//! only a share of the time, and is paused if it fails. A pause is a quad of a hidden graph, so it is part of the commit.

use std::cell::OnceCell;
use std::time::Instant;

use foldhash::HashSet;

use super::allowance::{Allowance, Debts, Owner};
use super::trigger::Edit;
use crate::Error;
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, GraphSet, Snapshot, hidden_graph};

/// What a commit changes besides its quads.
#[derive(Clone, Copy)]
pub enum Besides<'a> {
    /// The rules that infer into these graphs, if any.
    RulesOf(&'a [Term]),
    /// A model or a client's rights, which may matter to any graph.
    Anything,
}

/// What a commit changes before any trigger has run.
pub struct Stated<'a> {
    delta: &'a Delta,
    besides: Besides<'a>,
    graphs: OnceCell<HashSet<Term>>,
    /// What its guests may take.
    pub allowance: Allowance<'a>,
}

impl<'a> Stated<'a> {
    /// For a commit of these quads.
    pub fn new(delta: &'a Delta, besides: Besides<'a>, debts: &'a Debts) -> Self {
        Self { delta, besides, graphs: OnceCell::new(), allowance: Allowance::new(debts, delta.len()) }
    }

    /// Whether the owner of a trigger that `reads` some graphs may refuse the commit. It must be able to write those of
    /// them that change. If none does, the commit reaches it through other triggers, and it must be able to write all.
    pub fn is_refusable_by(&self, reads: &GraphSet, writes: &GraphSet) -> bool {
        let (Besides::RulesOf(targets), false) = (self.besides, writes.is_all()) else { return writes.is_all() };
        let mut changed = self.graphs().iter().chain(targets);
        let is_direct = changed.clone().any(|graph| reads.contains(graph));
        changed.all(|graph| writes.contains(graph) || is_direct && !reads.contains(graph))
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
    pub fn pause(&mut self, name: &Term, owner: &Owner, cause: &Error) -> Flow {
        self.stated.allowance.charge_failure(owner, self.budget);
        self.has_paused = true;
        self.change(Vec::new(), vec![Quad([name.clone(), paused(), Term::string(&cause.to_string()), paused()])])
    }

    /// Removes any such record.
    pub fn unpause(&mut self, name: &Term) -> Flow {
        self.change(pauses(&self.new.snapshot, name), Vec::new())
    }
}
