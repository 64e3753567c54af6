//! The commit log in NATS. A batch there is its records, its item, and the answers to the commands behind it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::command::put_answer;
use super::nats::{Appender, Halt};
use crate::broker::commit::{Answer, Batch, Commit, CommitLog, Copied, JobSender, LargeEntries, Reply};
use crate::broker::feeds::{StagedEntry, Sum};
use crate::journal::encoding::{put_bytes, put_number};
use crate::journal::{self, Position};
use crate::metrics::METRICS;
use crate::{Error, Result};

/// A feed's entry of more bytes than this is stored ahead of its batch.
const LARGE_ENTRY: usize = 256 << 10;

/// What the leader's node takes over from its private writer with a batch, so that it holds that only once.
pub(super) struct Own {
    pub commits: Vec<Copied>,
    /// By feed.
    pub sums: foldhash::HashMap<u64, Sum>,
}

/// The end of the log, for one term.
pub(super) struct NatsLog {
    pub appender: Arc<Appender>,
    /// That of the last record.
    pub position: Position,
    pub records: journal::Batch,
    /// For this node to apply once it has read the batch from the log.
    pub own: mpsc::Sender<Own>,
    pub ended: CancellationToken,
}

impl NatsLog {
    fn encode(&mut self, batch: &mut Batch) -> Vec<u8> {
        self.position = batch.encode_commits(&mut self.records, self.position);
        // The nodes show the entries, and have to be told when a feed starts or pauses.
        let marks = batch.feeds.staged.iter_mut().filter_map(|(feed, staged)| {
            staged.entry = None;
            Some(staged.mark()?.entry(feed.id))
        });
        marks.collect::<Vec<_>>().into_iter().for_each(|mark| batch.add_metadata(mark));
        let records = self.records.parts();
        let length: usize = records.iter().map(|part| part.len()).sum();
        let mut bytes = Vec::with_capacity(length + batch.item.len() + 1024);
        put_number(&mut bytes, length as u64);
        records.into_iter().for_each(|part| bytes.extend_from_slice(part));
        put_bytes(&mut bytes, &batch.item);
        self.records.clear();
        for group in &batch.groups {
            bytes.extend_from_slice(&group.answers);
            for (reply, outcome) in &group.replies {
                if let Reply::Logged(ticket) = reply {
                    put_answer(&mut bytes, *ticket, &outcome.clone().map(Answer::Written));
                }
            }
        }
        bytes
    }

    fn wait(&self, step: impl Future<Output = Result<(), Halt>>) -> Result<()> {
        let outcome = Handle::current().block_on(self.ended.run_until_cancelled(step));
        outcome.unwrap_or(Err(Halt::Fenced)).map_err(|halt| Error::Unavailable(halt.to_string()))
    }
}

impl CommitLog for NatsLog {
    fn append(&mut self, batch: &mut Batch) -> Result<()> {
        let grown = batch.feeds.staged.iter().filter(|(_, staged)| staged.entry.is_some());
        let sums = grown.map(|(feed, _)| (feed.id, feed.sum())).collect();
        let bytes = self.encode(batch);
        let commits = batch.groups.iter_mut().filter_map(|group| {
            let commits = group.commits.drain(..).map(|commit| Commit { encoded: None, ..commit });
            Some(Copied::Own(commits.collect(), group.moment.clone()?.snapshot))
        });
        let (own, size) = (Own { commits: commits.collect(), sums }, bytes.len() as u64);
        // They are counted as they are copied.
        batch.statistics = Default::default();
        self.wait(async {
            self.own.send(own).await.map_err(|_| Halt::Fenced)?;
            let started = Instant::now();
            self.appender.append_batch(bytes.into()).await?;
            METRICS.sync.observe(started.elapsed());
            METRICS.journal_bytes.inc_by(size);
            Ok(())
        })
    }

    fn for_large_entries(&self) -> Box<dyn LargeEntries> {
        Box::new(EntrySender(Arc::clone(&self.appender)))
    }

    fn close(&mut self) {
        if self.wait(self.appender.resign()).is_ok() {
            tracing::info!("this node has handed on the lease");
        }
    }
}

struct EntrySender(Arc<Appender>);

impl LargeEntries for EntrySender {
    fn limit(&self) -> usize {
        LARGE_ENTRY
    }

    fn store<'a>(&'a self, _: u64, entry: &'a mut StagedEntry, _: &'a JobSender) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            // The nodes take the entry from the log, so nobody here needs its bytes any more.
            let bytes = std::mem::take(&mut entry.bytes);
            if self.0.append_entry(&bytes).await.is_ok() {
                METRICS.journal_bytes.inc_by(bytes.len() as u64);
            }
        })
    }
}
