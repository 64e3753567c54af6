//! A one-off query, bound to the commit that it reads.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::change::Change;
use super::config::Config;
use super::services::{Replies, Services};
use crate::Result;
use crate::engine::Form;
use crate::engine::{Budget, Compiled, Evaluation, Moment, Remote, Work};
use crate::flow::{Flow, Halt};
use crate::rdf::Term;
use crate::work::{self, contain};

/// Takes one row of a result.
type Receive<'a, T> = &'a mut dyn FnMut(&[Option<Term>]) -> T;

/// A planned query and a snapshot. Later updates do not show in it.
pub struct Query {
    pub(super) compiled: Compiled,
    pub(super) moment: Moment,
    pub(super) config: Arc<Config>,
    /// Set if its rows are known already. They are then those that this adds.
    pub(super) known: Option<Arc<Change>>,
}

impl Query {
    /// What the rows stand for.
    pub fn form(&self) -> Form {
        self.compiled.form
    }

    /// The names of the columns.
    pub fn variables(&self) -> &[String] {
        &self.compiled.variables
    }

    /// Runs within about a millisecond, so it may be called on the reactor.
    ///
    /// `None` means that the query needs longer, or another server: discard the rows so far and call [`Self::run`].
    pub fn run_briefly(&self, receive: Receive<'_, Result<()>>) -> Option<Result<()>> {
        // The first tries of a crowd of long queries would add up, so only a small query fits then.
        let steps = self.config.inline_steps / if work::is_crowded() { 64 } else { 8 };
        match self.evaluate(&self.config.brief_budget(Work::Query, steps), &mut |row| Ok(receive(row)?)) {
            Err(Halt::Detach) => None,
            outcome => Some(outcome.map_err(Into::into)),
        }
    }

    /// Blocks until the last row, or until soon after `cancel` is set.
    ///
    /// `receive` returns how long it waited for its reader, which does not count against the time limit.
    pub fn run(&self, cancel: Arc<AtomicBool>, receive: Receive<'_, Result<Duration>>) -> Result<()> {
        let budget = self.config.budget(Work::Query).cancelled_by(cancel);
        Ok(self.evaluate(&budget, &mut |row| {
            let waited = receive(row)?;
            if !waited.is_zero() {
                budget.excuse(waited);
            }
            Ok(())
        })?)
    }

    pub(super) fn evaluate(&self, budget: &Budget, receive: Receive<'_, Flow>) -> Flow {
        let remote = &Services { config: &self.config, replies: &Replies::default(), may_wait: !budget.is_brief() };
        self.evaluate_with(remote, budget, receive)
    }

    pub(super) fn evaluate_with(&self, remote: &dyn Remote, budget: &Budget, receive: Receive<'_, Flow>) -> Flow {
        if let Some(known) = &self.known {
            return known.added.iter().try_for_each(|row| budget.step().and_then(|()| receive(row)));
        }
        let evaluation = Evaluation { moment: &self.moment, zone: self.config.zone, budget, remote };
        contain(|| evaluation.run(&self.compiled.plan, &self.compiled.arguments, receive))
    }
}
