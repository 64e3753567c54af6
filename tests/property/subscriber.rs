//! What one subscriber holds, and the promises that each notification to it must keep.

use std::collections::VecDeque;
use std::sync::Arc;

use spargebra::Query;
use triplewire::broker::{Change, Subscription};
use triplewire::rdf::Term;

use crate::campaign::{Failure, Verdict, ensure};
use crate::case::Step;
use crate::rows::{KnownBlanks, MINTED_VARIABLE, Row, cell, difference, show};

pub struct Subscriber {
    pub step: Step,
    pub query: Query,
    pub subscription: Arc<Subscription>,
    next_sequence: u64,
    state: Vec<Row>,
    /// The judge's answer that `state` was last found equal to.
    matched: Vec<Row>,
    /// The judge's answers at the commits since then, oldest first. Each notification uses up at least one.
    awaited: VecDeque<Vec<Row>>,
}

/// A row of the broker's as text. A random value is written as a blank node, so that it may be renamed.
pub fn row_of(variables: &[String], terms: &[Option<Term>]) -> Row {
    let mut row: Row = terms.iter().map(|term| cell(term.as_ref())).collect();
    if let Some(column) = variables.iter().position(|name| name == MINTED_VARIABLE)
        && terms[column].is_some()
    {
        row[column].insert_str(0, "_:");
    }
    row
}

impl Subscriber {
    pub fn new(step: Step, query: Query, subscription: Arc<Subscription>) -> Self {
        let (state, matched, awaited) = Default::default();
        Self { step, query, subscription, next_sequence: 0, state, matched, awaited }
    }

    pub fn await_answer(&mut self, answer: Vec<Row>) {
        self.awaited.push_back(answer);
    }

    pub fn receive(&mut self, sequence: u64, change: &Change, known: &KnownBlanks) -> Verdict {
        let [added, removed] = [&change.added, &change.removed]
            .map(|tuples| tuples.iter().map(|tuple| row_of(&change.variables, tuple)).collect::<Vec<_>>());
        let shown = || format!("notification {sequence} adds {} and removes {}", show(&added), show(&removed));
        ensure(sequence == self.next_sequence, "sequences have no gaps", shown)?;
        ensure(sequence == 0 || added.len() + removed.len() > 0, "no notification is empty", shown)?;
        ensure(!added.iter().any(|row| removed.contains(row)), "no row is both added and removed", shown)?;
        ensure(difference(&removed, &self.state).is_empty(), "only rows that are held are removed", shown)?;
        ensure(!self.awaited.is_empty(), "a commit notifies at most once", shown)?;
        self.next_sequence += 1;
        self.state = [difference(&self.state, &removed), added.clone()].concat();

        let Some(commit) = self.awaited.iter().position(|answer| known.same(&self.state, answer)) else {
            let answers: Vec<_> = self.awaited.iter().map(|answer| show(answer)).collect();
            let detail = format!("{}\ngot {}\nexpected {}", shown(), show(&self.state), answers.join(" or "));
            return Err(Failure::of("a notification leads to the answer at a commit")(detail));
        };
        // The judge mints the same value for a row for as long as the row stays, and the broker may remove no more.
        let stable = self.awaited.len() > 1 || removed.len() <= difference(&self.matched, &self.awaited[0]).len();
        self.matched = self.awaited.drain(..=commit).next_back().unwrap();
        ensure(stable, "minted values stay with their row", shown)
    }

    /// Called once the broker has sent everything.
    pub fn settle(&mut self, known: &KnownBlanks) -> Verdict {
        ensure(self.next_sequence > 0, "the first result arrives", || "")?;
        if let Some(last) = self.awaited.drain(..).next_back() {
            known.compare(&self.state, &last).map_err(Failure::of("every change is notified"))?;
            self.matched = last;
        }
        let reason = self.subscription.status().reevaluated_because;
        ensure(reason.is_none(), "every view is incremental", || format!("{reason:?}"))
    }
}
