//! When the store is compacted. A compaction that fails, or finds no room, is tried again after a wait that doubles.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Job, WriterTask};
use crate::Result;
use crate::memory::{Class, Reservation};
use crate::store::Compacted;
use crate::work::{self, CancelOnDrop};

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Compactor {
    /// Set after a failure: when to try again, and the wait before that.
    retry: Option<(Instant, Duration)>,
    cancel: CancelOnDrop,
}

impl WriterTask {
    pub(super) fn compact_if_due(&mut self) {
        let Some((compactor, bytes)) = self.compactor.as_ref().zip(self.store.compaction_due()) else { return };
        if compactor.retry.is_some_and(|(due, _)| Instant::now() < due) {
            return;
        }
        let (cancel, job_sender) = (compactor.cancel.flag(), self.job_sender.clone());
        let Some(compact) = self.store.begin_compaction() else { return };
        let mut room = Reservation::urgent(Class::Store);
        let own = Arc::clone(&cancel);
        let started = work::low_priority_thread("compaction", move || {
            job_sender.send(Job::Compacted(room.hold(bytes).and_then(|()| work::contain(|| compact(&own))), own));
        });
        if let Err(error) = started {
            self.compacted(Err(error), &cancel);
        }
    }

    /// The store may have been replaced since, together with its compactor. The outcome is then for other quads.
    pub(super) fn compacted(&mut self, outcome: Result<Compacted>, cancel: &Arc<AtomicBool>) {
        let Some(compactor) = self.compactor.as_mut().filter(|it| Arc::ptr_eq(&it.cancel.flag(), cancel)) else {
            return work::free(work::Size::UNKNOWN, outcome);
        };
        match &outcome {
            Ok(compacted) => {
                compactor.retry = None;
                self.published.compactions.fetch_add(compacted.has_base().into(), Relaxed);
            }
            Err(error) => {
                tracing::error!(%error, "a compaction failed and will be tried again; the data is safe");
                let wait = compactor.retry.map_or(FIRST_WAIT, |(_, wait)| LONGEST_WAIT.min(wait * 2));
                compactor.retry = Some((Instant::now() + wait, wait));
                self.job_sender.wake_after(wait);
            }
        }
        self.store.finish_compaction(outcome.unwrap_or_default());
        self.is_unpublished = true;
    }
}

#[cfg(test)]
mod tests {
    use super::super::JobSender;
    use super::*;
    use crate::Error;
    use crate::broker::caller::Caller;
    use crate::broker::commit::{InitialState, Published, Reply, Update, Write};
    use crate::broker::config::Config;
    use crate::rdf::{Quad, Term};

    #[tokio::test]
    async fn a_compaction_that_fails_is_tried_again() {
        let config = Arc::new(Config { compact_after: 4, ..Config::default() });
        let (published, (jobs, mut queue)) =
            (Published::new(InitialState::empty(None)).unwrap().into(), tokio::sync::mpsc::unbounded_channel());
        let mut writer = WriterTask::new(config, JobSender(jobs.downgrade()), &published, 0);
        let quad = |n| {
            Quad([
                Term::iri(&format!("urn:s{n}")),
                Term::iri("urn:p"),
                Term::iri("urn:o"),
                Term::default_graph().clone(),
            ])
        };
        let insert =
            Update::from_writes(Caller::trusted(), vec![Write::Insert((0..10).map(quad).collect())], Vec::new());
        writer.update(insert, Reply::Logged([0, 0]));

        writer.compact_if_due();
        let Some(Job::Compacted(outcome @ Ok(_), cancel)) = queue.recv().await else { panic!("no compaction") };
        writer.compacted(outcome, &Arc::default());
        assert_eq!(published.compactions.load(Relaxed), 0, "it took the outcome of another store's compaction");
        writer.compacted(Err(Error::Full("no room".into())), &cancel);
        writer.compact_if_due();
        assert!(matches!(queue.recv().await, Some(Job::Wake)), "it waits first");
        assert_eq!(published.compactions.load(Relaxed), 0);

        writer.compact_if_due();
        writer.handle(queue.recv().await.unwrap());
        assert_eq!(published.compactions.load(Relaxed), 1);
        assert!(writer.store.compaction_due().is_none());
    }
}
