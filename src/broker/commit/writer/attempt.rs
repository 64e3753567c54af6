//! An update that is too much for the writer. It is made in the background while others go ahead, and then validated
//! against them, also in the background, until what is left of that fits a turn.
//!
//! After a conflict it is made again with each WHERE as a temporary view, which follows the commits instead. If it cannot
//! keep up even so, it is made once more with [`Priority`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::priority::{LONGEST_PRIORITY, Priority};
use super::{Job, WriterTask};
use crate::broker::clock::clock;
use crate::broker::commit::batch::Reply;
use crate::broker::commit::transaction::{STEPS_A_QUAD, Transaction};
use crate::broker::commit::triggers::Triggers;
use crate::broker::commit::update::Update;
use crate::broker::commit::validation::Footprint;
use crate::broker::config::Config;
use crate::broker::views::{Events, HistoryPin, changed_quads, net_delta};
use crate::engine::{Budget, Models, Moment, Work};
use crate::flow::{Flow, Halt};
use crate::journal::Batch;
use crate::work::{self, CancelOnDrop, Size};
use crate::{Error, Result};

/// A WHERE that has a SERVICE, and so cannot be a view, may conflict again and again.
const MOST_TRANSACTIONS: u8 = 6;
/// With more changed quads than this since it began, beginning again is quicker than validating.
const MOST_VALIDATED: usize = 32_768;

/// Besides a few times what it took to make, this is how long a transaction tries to catch up before it asks for priority.
const PATIENCE: Duration = Duration::from_millis(250);

/// Back from the background, with the place in the history that it has reached.
pub(crate) struct Attempt {
    progress: Progress,
    outcome: Result<()>,
    reply: Reply,
    pin: HistoryPin,
}

struct Progress {
    update: Update,
    transaction: Option<Transaction>,
    /// Those that are in force in the state that it has reached.
    triggers: Triggers,
    /// Those of its last time in the background.
    models: Models,
    /// How many it has begun, when the last one was made, and the least time that making one took.
    begun: u8,
    made: Instant,
    making: Duration,
    has_conflicted: bool,
    /// What its last validation took for each changed quad.
    steps_a_quad: Option<u64>,
    /// Set once it has fallen behind, if it is quick enough to be given priority.
    wants_priority: Option<Footprint>,
    has_priority: bool,
}

fn keeps_changing() -> Error {
    Error::Busy("other updates keep changing what this one reads, faster than it can follow".into())
}

impl Progress {
    /// `events` lead to `now`.
    fn advance(&mut self, events: &Events, now: Moment, config: &Config, budget: &Budget) -> Flow {
        if self.transaction.is_some() && self.made.elapsed() > config.limits.update_time {
            return Err(keeps_changing().into());
        }
        match self.validate(events, config, budget) {
            // The update itself was within its limits.
            Err(Halt::Failed(error)) if matches!(*error, Error::OverBudget(_)) => {
                self.ask_for_priority();
                return self.wants_priority.as_ref().map(drop).ok_or_else(|| keeps_changing().into());
            }
            validated => validated?,
        }
        self.catch_up(changed_quads(events, u64::MAX), config, budget)?;
        match &mut self.transaction {
            // Or its commit would make that compaction useless.
            Some(transaction) if transaction.result().0.predates_compaction_of(&now.snapshot) => {
                transaction.rebase(now.snapshot);
            }
            Some(_) => {}
            None => self.begin(now, config, budget)?,
        }
        let is_large = |it: &&mut Transaction| it.encoded.is_none() && !Size::items(it.result().1.len()).is_brief();
        if let Some(transaction) = self.transaction.as_mut().filter(is_large) {
            let (_, delta) = transaction.result();
            delta.predicates();
            transaction.encoded = config.has_log().then(|| Batch::encode(delta)).transpose()?;
        }
        if self.begun >= MOST_TRANSACTIONS / 2 || self.made.elapsed() > self.making * 4 + PATIENCE {
            self.ask_for_priority();
        }
        Ok(())
    }

    fn begin(&mut self, now: Moment, config: &Config, budget: &Budget) -> Flow {
        if self.begun >= MOST_TRANSACTIONS + u8::from(self.has_priority) {
            return Err(keeps_changing().into());
        }
        if self.has_conflicted && !self.has_priority {
            self.update.compile_as_views(config)?;
        }
        let begun = Instant::now();
        self.transaction = Some(Transaction::with_triggers(&self.update, now, &self.triggers, config, budget)?);
        (self.begun, self.made, self.steps_a_quad) = (self.begun + 1, Instant::now(), None);
        self.making = self.making.min(begun.elapsed());
        Ok(())
    }

    /// Lets the triggers follow a validation against this many changed quads, and counts their work as part of it.
    fn catch_up(&mut self, quads: u64, config: &Config, budget: &Budget) -> Flow {
        let before = budget.spent();
        self.transaction.as_mut().map_or(Ok(()), |it| it.catch_up(&self.update, config, budget))?;
        self.steps_a_quad = self.steps_a_quad.map(|steps| steps + (budget.spent() - before) / quads.max(1));
        Ok(())
    }

    /// Half of the time is a margin, since making it again may take longer.
    fn ask_for_priority(&mut self) {
        if self.making <= LONGEST_PRIORITY / 2 && !self.has_priority {
            self.wants_priority.get_or_insert_with(|| Footprint::of(&self.update));
        }
    }

    /// Afterwards the transaction is current, or there is none.
    fn validate(&mut self, events: &Events, config: &Config, budget: &Budget) -> Flow {
        let Some(mut transaction) = self.transaction.take() else { return Ok(()) };
        let (since, before) = (net_delta(events), budget.spent());
        let is_worth_it = since.len() <= MOST_VALIDATED || self.begun >= MOST_TRANSACTIONS / 2;
        let is_valid = if is_worth_it { transaction.validate(&self.update, &since, config, budget) } else { Ok(false) };
        if let Ok(true) = is_valid {
            let steps_a_quad = (budget.spent() - before).checked_div(since.len() as u64);
            (self.transaction, self.steps_a_quad) = (Some(transaction), steps_a_quad.or(self.steps_a_quad));
        } else {
            self.has_conflicted |= is_worth_it;
            work::free(Size::UNKNOWN, transaction);
        }
        is_valid.map(drop)
    }
}

impl WriterTask {
    pub(super) fn begin_attempt(&mut self, update: Update, reply: Reply) {
        let progress = Progress {
            update,
            transaction: None,
            triggers: self.triggers.clone(),
            models: self.models.clone(),
            begun: 0,
            made: Instant::now(),
            making: LONGEST_PRIORITY,
            has_conflicted: false,
            steps_a_quad: None,
            wants_priority: None,
            has_priority: false,
        };
        self.continue_attempt(progress, reply, Events::new());
    }

    /// One that is over its limits, or whose client has left, holds up nobody.
    fn continue_attempt(&mut self, mut progress: Progress, mut reply: Reply, events: Events) {
        if std::mem::replace(&mut progress.triggers, self.triggers.clone()).generation != self.triggers.generation {
            work::free(Size::UNKNOWN, progress.transaction.take());
            progress.begun = 0;
        }
        if progress
            .update
            .predicts_otherwise(&std::mem::replace(&mut progress.models, self.models.clone()), &self.models)
        {
            work::free(Size::UNKNOWN, progress.transaction.take());
        }
        let (now, pin) = (self.moment(clock(self.position.time)), self.views.history.pin());
        let (config, job_sender, cancel) = (Arc::clone(&self.config), self.job_sender.clone(), CancelOnDrop::default());
        let budget = config.budget(Work::Update).cancelled_by(cancel.flag());
        let working = work::spawn(move || {
            let outcome = work::contain(|| progress.advance(&events, now, &config, &budget));
            Ok::<_, Error>((progress, outcome.map_err(Error::from)))
        });
        tokio::spawn(async move {
            let mut working = std::pin::pin!(working);
            let done = tokio::select! {
                done = &mut working => done,
                () = reply.closed() => {
                    drop(cancel);
                    working.await
                }
            };
            if let Ok((progress, outcome)) = done {
                job_sender.send(Job::Attempted(Box::new(Attempt { progress, outcome, reply, pin })));
            }
        });
    }

    /// It is made afresh if it gets priority, since nothing that matters to it changes from then on.
    fn retry(&mut self, mut progress: Progress, reply: Reply, events: Events) {
        if let Some(footprint) = progress.wants_priority.take_if(|_| self.priority.is_none()) {
            self.priority = Some(Priority::new(footprint, &self.job_sender));
            progress.has_priority = true;
            work::free(Size::UNKNOWN, progress.transaction.take());
        }
        self.continue_attempt(progress, reply, events);
    }

    pub(super) fn attempted(&mut self, attempt: Box<Attempt>) {
        if let Some(priority) = self.priority.as_mut().filter(|_| !attempt.progress.has_priority) {
            return priority.hold(Job::Attempted(attempt));
        }
        let Attempt { mut progress, outcome, reply, pin } = *attempt;
        let (events, time) = (self.views.history.since(&pin), clock(self.position.time));
        self.views.history.release(pin);
        let (allowance, current) = (self.turn.allowance(), self.store.snapshot());
        let is_stale = |it: &Transaction| {
            let (snapshot, delta) = it.result();
            !Size::items(delta.len()).is_brief() && snapshot.predates_compaction_of(current)
                || progress.triggers.generation != self.triggers.generation
                || progress.update.predicts_otherwise(&progress.models, &self.models)
        };
        let quads = changed_quads(&events, allowance);
        let is_unchanged = quads <= allowance && events.iter().all(|event| event.delta.is_empty());
        if outcome.is_ok() && progress.transaction.as_ref().is_none_or(is_stale) {
            return self.retry(progress, reply, events);
        }
        if outcome.is_ok() && !is_unchanged {
            // Twice the estimate has to fit, since a validation that is broken off costs the transaction.
            let steps = progress.steps_a_quad.map(|steps| quads.saturating_mul(steps.max(STEPS_A_QUAD as u64)));
            if steps.is_none_or(|steps| steps > allowance / 2) {
                return self.retry(progress, reply, events);
            }
            let budget = self.config.brief_budget(Work::Update, self.config.inline_steps);
            // An error that is no conflict comes again in the background.
            _ = progress.validate(&events, &self.config, &budget);
            let caught_up = progress.catch_up(quads, &self.config, &budget);
            self.turn.charge(budget.spent());
            if caught_up.is_err() {
                return self.retry(progress, reply, Events::new());
            }
        }
        let Some(mut transaction) = outcome.map(|()| progress.transaction.take()).transpose() else {
            return self.retry(progress, reply, Events::new());
        };
        let layers = transaction.as_mut().ok().map(|transaction| {
            transaction.move_onto(self.store.snapshot());
            std::mem::take(&mut transaction.layers)
        });
        self.conclude(&progress.update, reply, transaction, time);
        if progress.has_priority {
            self.end_priority();
        }
        work::free(Size::UNKNOWN, (progress, layers));
    }
}
