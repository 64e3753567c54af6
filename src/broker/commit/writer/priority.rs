//! The last resort of a short update that cannot keep up with others: those that change its predicates wait for it.

use std::time::{Duration, Instant};

use super::{Job, JobSender, WriterTask};
use crate::broker::commit::update::Update;
use crate::broker::commit::validation::Footprint;
use crate::store::Delta;

/// After this, the others go on whether it has committed or not.
pub(super) const LONGEST_PRIORITY: Duration = Duration::from_secs(2);

pub(super) struct Priority {
    footprint: Footprint,
    pub until: Instant,
    held: Vec<Job>,
    /// Updates that are given as quads keep their order, which a log of messages relies on.
    holds_quads: bool,
}

impl Priority {
    pub(super) fn new(footprint: Footprint, job_sender: &JobSender) -> Self {
        let until = Instant::now() + LONGEST_PRIORITY;
        job_sender.wake_after(LONGEST_PRIORITY);
        Self { footprint, until, held: Vec::new(), holds_quads: false }
    }

    pub(super) fn holds_back(&self, update: &Update, delta: &Delta) -> bool {
        self.holds_quads && update.request.is_none() || delta.weighted().any(|(quad, _)| self.footprint.has(quad))
    }

    pub(super) fn hold(&mut self, job: Job) {
        self.holds_quads |= matches!(&job, Job::Update(update, _) if update.request.is_none());
        self.held.push(job);
    }
}

impl WriterTask {
    pub(super) fn end_priority(&mut self) {
        for job in self.priority.take().into_iter().flat_map(|priority| priority.held) {
            match job {
                // It has been admitted, and the rest of its series waits for it.
                Job::Update(update, reply) => self.update(update, reply),
                job => self.handle(job),
            }
        }
    }
}
