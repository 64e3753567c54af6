//! What takes part in every commit, between the stated changes and the views: rules, and then shapes.
//!
//! A trigger never changes. What it derives is in hidden graphs of the snapshot, and any other state is in the successor
//! that it returns. So a refused commit leaves no trace, and the log, backups and followers need not know of triggers.

use std::any::Any;
use std::borrow::Cow;
use std::sync::Arc;

use super::context::Moment;
use super::guests::Stated;
use super::models::Models;
use super::once::Evaluation;
use super::scalar::Zone;
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::rdf::Quad;
use crate::store::{Delta, Rights};
use crate::work::Size;

/// What takes a trigger's place from this commit on. `None` if it stays as it is.
pub type Successor = Option<Arc<dyn Trigger>>;

/// Each method charges its budget. On the writer that may end it with [`Halt::Detach`], and it is called again elsewhere.
pub trait Trigger: Any + Send + Sync {
    /// Comes into force on `edit.new`, in place of the trigger that had its key.
    fn start(&self, _previous: Option<&dyn Trigger>, _edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        Ok(None)
    }

    /// Takes up its work after a restart, or on a new leader. What it derives is in the snapshot already.
    fn resume(&self, _evaluation: &Evaluation<'_>) -> Result<Successor, Halt> {
        Ok(None)
    }

    /// Removes all that it has derived.
    fn stop(&self, _edit: &mut Edit<'_>) -> Flow {
        Ok(())
    }

    /// Brings what it derives up to date, which it was in `edit.old`.
    fn maintain(&self, _edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        Ok(None)
    }

    /// Whether a model that it calls differs between the two. It is then maintained even if no quad has changed.
    fn predicts_otherwise(&self, _old: &Models, _new: &Models) -> bool {
        false
    }

    /// Refuses the commit by failing. It is asked once every trigger has derived, but not in the commit that starts it.
    fn check(&self, _check: &Check<'_>) -> Flow {
        Ok(())
    }
}

/// A change of the data, to which each trigger adds its own.
pub struct Edit<'a> {
    /// A state in which every trigger was up to date.
    pub old: &'a Moment,
    /// That state after the stated changes, and those of triggers so far.
    pub new: Moment,
    /// The zone of timestamps without one.
    pub zone: Zone,
    /// What all triggers together may use.
    pub budget: &'a Budget,
    /// The caller's rights, if the edit is a whole commit that will be checked. A trigger may then refuse it at once.
    pub refusable: Option<&'a Rights>,
    /// The commit that the edit is for.
    pub stated: &'a Stated<'a>,
    /// Whether a trigger has been paused in it.
    pub has_paused: bool,
    delta: Cow<'a, Delta>,
}

impl<'a> Edit<'a> {
    /// `delta` leads from `old` to `new`.
    pub fn new(
        old: &'a Moment,
        new: Moment,
        delta: &'a Delta,
        stated: &'a Stated<'a>,
        zone: Zone,
        budget: &'a Budget,
    ) -> Self {
        Self { old, new, zone, budget, refusable: None, stated, has_paused: false, delta: Cow::Borrowed(delta) }
    }

    /// What leads from `old` to `new`.
    pub fn delta(&self) -> &Delta {
        &self.delta
    }

    /// Removes some quads of hidden graphs, and then inserts others.
    pub fn change(&mut self, remove: Vec<Quad>, insert: Vec<Quad>) -> Flow {
        self.budget.steps((remove.len() + insert.len()) * Size::STEPS_AN_ITEM)?;
        let delta = self.new.snapshot.edit(remove, insert);
        self.note(delta);
        Ok(())
    }

    /// Takes note of a change that has been made to `new`.
    pub fn note(&mut self, delta: Delta) {
        if !delta.is_empty() {
            self.delta = Cow::Owned(if self.delta.is_empty() { delta } else { Delta::net([&*self.delta, &delta]) });
        }
    }

    /// The new state, and what leads to it.
    pub fn finish(self) -> (Moment, Delta) {
        (self.new, self.delta.into_owned())
    }
}

/// Two states, and what leads from the one to the other.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    /// The earlier state.
    pub old: &'a Moment,
    /// The later state.
    pub new: &'a Moment,
    /// Their difference.
    pub delta: &'a Delta,
}

/// A commit that is about to be made.
pub struct Check<'a> {
    /// The state that it is made on.
    pub before: &'a Moment,
    /// The state that it makes, with all that triggers derive.
    pub after: &'a Moment,
    /// Only what these affect is still to be checked. At first there is one, from `before` to `after`. When an attempt
    /// catches up there are two, which lead to those states from the ones of the check before.
    pub transitions: &'a [Transition<'a>],
    /// What the caller itself changes.
    pub stated: &'a Stated<'a>,
    /// The caller's.
    pub rights: &'a Rights,
    /// The zone of timestamps without one.
    pub zone: Zone,
    /// What all triggers together may use.
    pub budget: &'a Budget,
}
