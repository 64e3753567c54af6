//! The one writer. It orders updates, subscriptions and the clock, and hands each group of commits on to the log.
//!
//! It is a task, not a thread, so a small update crosses no thread on its way in. The updates and plans of one turn share
//! one budget. An update that finds the budget spent waits for a turn of its own, and one that needs more than a whole turn
//! moves to the background. Nothing runs here without a bound.

mod attempt;
mod compactor;
mod copies;
mod priority;
mod series;

use std::collections::VecDeque;
use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot};

use self::attempt::Attempt;
use self::compactor::Compactor;
pub(crate) use self::copies::{Copied, CopiedModels};
use self::priority::Priority;
use super::backup::{Backup, BackupRequest};
use super::batch::{Commit, Group, Reply};
use super::idempotency::IdempotencyRecords;
use super::log::GroupSender;
use super::published::Published;
use super::transaction::Transaction;
use super::triggers::Triggers;
use super::update::{Update, Written};
use crate::broker::change::Notification;
use crate::broker::clock::{between, clock};
use crate::broker::config::Config;
use crate::broker::feeds::StagedTail;
use crate::broker::models::FIRST_COMMIT;
use crate::broker::views::{NewSubscribers, Registration, Returned, Subscriber, Turn, Views};
use crate::engine::{Models, Moment, Work};
use crate::flow::Halt;
use crate::journal::Position;
use crate::memory::{Class, Reservation};
use crate::store::{Compacted, Snapshot, Store};
use crate::work::{self, Size};
use crate::{Error, Result};

const MOST_IN_A_GROUP: usize = 256;
/// After this long at work, the writer sends on what it has and lets the thread's other tasks run.
const LONGEST_STRETCH: Duration = Duration::from_millis(5);
/// The system clock may jump, so a sleep towards a time of day is cut into pieces.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

#[expect(clippy::large_enum_variant, reason = "an update is the usual job, and a box would cost it an allocation")]
pub(crate) enum Job {
    Update(Update, Reply),
    Attempted(Box<Attempt>),
    /// Commits that another writer has made. The reply comes once readers and subscribers have them.
    Copy(Vec<Copied>, Option<CopiedModels>, oneshot::Sender<()>),
    /// An answer for the log that belongs to no commit.
    Answer(Vec<u8>),
    Subscribe(NewSubscribers),
    Unsubscribe(Vec<Arc<dyn Subscriber>>),
    Notify(Arc<dyn Subscriber>, Notification),
    /// Subscribers whose timers are due.
    Remind(Vec<Arc<dyn Subscriber>>),
    Returned(Returned),
    /// The reply comes once its batch is out.
    StagedTail(StagedTail, Option<oneshot::Sender<()>>),
    /// Likewise.
    Piece(Vec<u8>, oneshot::Sender<()>),
    /// With the flag that could cancel it, which tells whose it is.
    Compacted(Result<Compacted>, Arc<AtomicBool>),
    /// Sends on a group even if it is empty, so that the log and the store look whether they have upkeep to do.
    Wake,
    Backup(oneshot::Sender<Result<Backup>>),
    Settle(oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

/// The way back to the writer. It does not keep the writer alive.
#[derive(Clone)]
pub(crate) struct JobSender(pub(super) mpsc::WeakUnboundedSender<Job>);

impl JobSender {
    pub(crate) fn send(&self, job: Job) {
        if let Some(jobs) = self.0.upgrade() {
            drop(jobs.send(job));
        }
    }

    fn wake_after(&self, wait: Duration) {
        let job_sender = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(wait).await;
            job_sender.send(Job::Wake);
        });
    }
}

pub(super) struct WriterTask {
    config: Arc<Config>,
    job_sender: JobSender,
    store: Store,
    models: Models,
    /// The store's part of the pool of memory.
    room: Reservation,
    /// `None` while its snapshots are those of another writer in this process, which compacts them.
    compactor: Option<Compactor>,
    published: Arc<Published>,
    position: Position,
    triggers: Triggers,
    views: Views,
    turn: Turn,
    /// Updates that wait for a turn of their own.
    deferred: VecDeque<(Update, Reply)>,
    waiting: series::Waiting,
    priority: Option<Priority>,
    group: Group,
    /// Whether the store has changed since the last group.
    is_unpublished: bool,
    settling: Vec<oneshot::Sender<()>>,
    stoppers: Vec<oneshot::Sender<()>>,
    records: IdempotencyRecords,
}

impl WriterTask {
    pub(super) fn new(config: Arc<Config>, job_sender: JobSender, published: &Arc<Published>, number: u64) -> Self {
        let (Moment { snapshot, time, models }, way_back) = (published.moment.lock().clone(), job_sender.clone());
        let mut room = Reservation::of(Class::Store);
        room.force(snapshot.bytes(config.limits.oxigraph_memory));
        Self {
            views: Views::new(Arc::clone(&config), move |plan| way_back.send(Job::Returned(plan))),
            turn: Turn::new(config.inline_steps),
            store: Store::new(snapshot, config.store_policy()),
            models,
            config,
            job_sender,
            room,
            compactor: Some(Compactor::default()),
            published: Arc::clone(published),
            position: Position { number, time },
            triggers: Triggers::default(),
            deferred: VecDeque::new(),
            waiting: series::Waiting::default(),
            priority: None,
            group: Group::default(),
            is_unpublished: false,
            settling: Vec::new(),
            stoppers: Vec::new(),
            records: IdempotencyRecords::from_metadata(&published.metadata.all()),
        }
    }

    /// Runs until told to stop, or until the last handle is gone.
    pub(super) async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>, mut groups_out: GroupSender) {
        let mut jobs = Vec::new();
        loop {
            self.flush(&mut groups_out);
            if self.deferred.is_empty() && !self.views.has_registrations() {
                let received = queue.recv_many(&mut jobs, MOST_IN_A_GROUP);
                let received = match self.views.due() {
                    None => Ok(received.await),
                    Some(due) => {
                        tokio::time::timeout(between(clock(self.position.time), due).min(LONGEST_SLEEP), received).await
                    }
                };
                if received == Ok(0) {
                    break;
                }
            }
            // The other connections that are ready go first, so that their updates join this group.
            tokio::task::yield_now().await;
            jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(MOST_IN_A_GROUP));
            self.turn = Turn::new(self.config.inline_steps);
            let mut stretch = Instant::now();
            for job in jobs.drain(..) {
                self.handle(job);
                if stretch.elapsed() > LONGEST_STRETCH {
                    self.flush(&mut groups_out);
                    tokio::task::yield_now().await;
                    stretch = Instant::now();
                }
            }
            if !self.stoppers.is_empty() {
                self.end_priority();
                queue.close();
            }
            self.finish_turn(&mut groups_out);
        }
        let stoppers = std::mem::take(&mut self.stoppers);
        drop(self);
        groups_out.close().await;
        stoppers.into_iter().for_each(|stopper| _ = stopper.send(()));
    }

    fn handle(&mut self, job: Job) {
        match job {
            Job::Update(update, reply) => self.admit(update, reply),
            Job::Attempted(attempt) => self.attempted(attempt),
            Job::Copy(commits, models, done) => self.copy(commits, models, done),
            Job::Answer(mut answer) => self.group.answers.append(&mut answer),
            Job::Subscribe(new_subscribers) => self.views.enqueue([Registration::Subscribe(new_subscribers)]),
            Job::Unsubscribe(subscribers) => self.views.enqueue(subscribers.into_iter().map(Registration::Unsubscribe)),
            Job::Notify(subscriber, notification) => {
                self.group.notifications.push((Arc::new([subscriber].into_iter().collect()), notification));
            }
            Job::Remind(due) => {
                self.tick();
                due.into_iter().for_each(|it| self.views.remind(it, self.position.time, &mut self.group.notifications));
            }
            Job::Returned(plan) => self.views.take_back(plan, &mut self.turn, &mut self.group.notifications),
            Job::StagedTail(prepared, done) => {
                self.group.prepared.push(prepared);
                self.group.waiters.extend(done);
            }
            Job::Piece(piece, done) => {
                self.group.piece = piece;
                self.group.waiters.push(done);
            }
            Job::Compacted(outcome, cancel) => self.compacted(outcome, &cancel),
            Job::Wake => {
                self.is_unpublished = true;
                if self.priority.as_ref().is_some_and(|priority| priority.until <= Instant::now()) {
                    self.end_priority();
                }
            }
            Job::Backup(reply) => self.group.backups.push(BackupRequest(self.position.number, reply)),
            Job::Settle(waiter) => self.settling.push(waiter),
            Job::Stop(stopper) => self.stoppers.push(stopper),
        }
    }

    /// Deferred updates and registrations get a budget each, once what has been done so far is on its way.
    fn finish_turn(&mut self, groups_out: &mut GroupSender) {
        if !self.deferred.is_empty() {
            self.flush(groups_out);
            self.turn = Turn::new(self.config.inline_steps);
            let stretch = Instant::now();
            while let Some((update, reply)) = self.deferred.pop_front() {
                if let Some(does_not_fit) = self.try_update(update, reply) {
                    self.deferred.push_front(does_not_fit);
                }
                if self.turn.is_spent() || stretch.elapsed() > LONGEST_STRETCH {
                    break;
                }
            }
        }
        let has_registrations = self.views.has_registrations();
        if has_registrations || self.views.due().is_some_and(|due| due <= clock(self.position.time)) {
            self.tick();
        }
        if has_registrations {
            self.flush(groups_out);
            self.views.register(&self.moment(self.position.time), &mut self.group.notifications);
        }
    }

    fn moment(&self, time: i64) -> Moment {
        Moment { snapshot: self.store.snapshot().clone(), time, models: self.models.clone() }
    }

    fn update(&mut self, update: Update, reply: Reply) {
        let does_not_fit = self.try_update(update, reply);
        self.deferred.extend(does_not_fit);
    }

    /// Gives the update back if it needs more than is left of the turn, which is then spent.
    fn try_update(&mut self, update: Update, reply: Reply) -> Option<(Update, Reply)> {
        let (time, config) = (clock(self.position.time), &self.config);
        // Plain updates of a size that fits one turn keep their order, which a log of messages relies on.
        let has_whole_turn = update.is_plain() || self.turn.is_fresh();
        let budget = match update.is_plain() {
            true => config.budget(Work::Update).briefly(config.inline_steps, Duration::MAX),
            false => config.brief_budget(Work::Update, self.turn.allowance()),
        };
        match Transaction::with_triggers(&update, self.moment(time), &self.triggers, config, &budget) {
            Err(Halt::Detach) => {
                self.turn.charge(self.turn.allowance());
                if !has_whole_turn {
                    return Some((update, reply));
                }
                self.begin_attempt(update, reply);
            }
            transaction => {
                self.turn.charge(budget.spent());
                match (&mut self.priority, &transaction) {
                    (Some(priority), Ok(it)) if priority.holds_back(&update, it.result().1) => {
                        priority.hold(Job::Update(update, reply))
                    }
                    _ => self.conclude(&update, reply, transaction.map_err(Into::into), time),
                }
            }
        }
        None
    }

    fn conclude(&mut self, update: &Update, reply: Reply, transaction: Result<Transaction>, time: i64) {
        if let Some(series) = update.series {
            self.continue_series(series, matches!(transaction, Err(Error::Cancelled)));
        }
        if let Some(answer) = update.key.and_then(|key| self.records.answer(key, time)) {
            return self.group.replies.push((reply, answer));
        }
        let transaction = transaction.and_then(|it| self.make_room(it.result().0).map(|()| it));
        let written = transaction.map(|Transaction { mut snapshot, mut delta, derived, encoded, .. }| {
            self.group.metadata.extend_from_slice(&update.metadata);
            let existed = update.names.iter().all(|graph| self.store.snapshot().has_graph(graph));
            let (added, changed) = (delta.added(), delta.len());
            if let Some(derived) = derived {
                let stated = (replace(&mut snapshot, derived.snapshot), replace(&mut delta, derived.delta));
                self.triggers = derived.triggers;
                work::free(Size::items(changed), stated);
            }
            if update.models.is_some() {
                self.group.metadata.push((FIRST_COMMIT.into(), Some((self.position.number + 1).to_string().into())));
            }
            if !delta.is_empty() {
                self.commit(snapshot, Commit { time, delta: Arc::new(delta), encoded }, update.models.clone());
            } else if let Some(models) = &update.models {
                self.change_models(models.clone());
            }
            Written { commit: self.position.number, added, removed: changed - added, existed }
        });
        if let (Some(key), Ok(written)) = (update.key, &written) {
            self.records.issue(key, *written, time, self.config.limits.keys, &mut self.group.metadata);
        }
        self.group.replies.push((reply, written));
    }

    /// Refuses a store that is more than the process could compact, or than the pool has. Replacing values always has room.
    fn make_room(&mut self, next: &Snapshot) -> Result<()> {
        const NOTICEABLE: usize = 1000;
        let (limits, current) = (&self.config.limits, self.store.snapshot());
        let (bytes, limit) = (next.bytes(limits.oxigraph_memory), limits.working_memory());
        if next.len() <= current.len() && bytes < current.bytes(limits.oxigraph_memory) + NOTICEABLE {
            _ = self.room.resize(bytes);
            return Ok(());
        }
        if bytes + next.compaction_bytes() > limit {
            return Err(Error::Full(format!("the store would need more than {limit} bytes of memory (--max-memory)")));
        }
        self.room.resize(bytes)
    }

    fn commit(&mut self, snapshot: Snapshot, commit: Commit, models: Option<Models>) {
        let snapshot = self.store.commit(snapshot, &commit.delta);
        let old = Moment { snapshot, time: self.position.time, models: self.models.clone() };
        if let Some(models) = models {
            self.models = models;
        }
        self.position = Position { number: self.position.number + 1, time: commit.time };
        self.views.advance(
            [&old, &self.moment(commit.time)],
            &commit.delta,
            &mut self.turn,
            &mut self.group.notifications,
        );
        self.group.commits.push(commit);
        self.is_unpublished = true;
    }

    /// Moves the clock without changing a quad.
    fn tick(&mut self) {
        self.advance_from(&self.moment(self.position.time));
    }

    fn change_models(&mut self, models: Models) {
        let old = self.moment(self.position.time);
        (self.models, self.is_unpublished) = (models, true);
        self.advance_from(&old);
    }

    /// Brings the views from a moment with the same quads to the present.
    fn advance_from(&mut self, old: &Moment) {
        let new = self.moment(clock(self.position.time));
        self.position.time = new.time;
        let turn = &mut Turn::new(self.config.inline_steps);
        self.views.advance([old, &new], &Arc::default(), turn, &mut self.group.notifications);
    }

    fn flush(&mut self, groups_out: &mut GroupSender) {
        if std::mem::take(&mut self.is_unpublished) {
            self.group.moment = Some(self.moment(self.position.time));
        }
        if self.views.is_settled() && self.deferred.is_empty() && self.priority.is_none() {
            self.group.waiters.append(&mut self.settling);
        }
        if !self.group.is_empty() {
            groups_out.send(std::mem::take(&mut self.group));
        }
        self.compact_if_due();
    }
}
