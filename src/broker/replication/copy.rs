//! Bringing a node's quads, metadata and feeds to what the log says.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use foldhash::HashMap;

use super::command::take_answer;
use super::log::Own;
use super::{Node, malformed};
use crate::broker::commit::{self, Copied, CopiedModels, ItemChange, Job, MetadataEntry, Published};
use crate::broker::definitions::{Kind, NamedSubscriptions};
use crate::broker::feeds::{MARKS, Mark, Sum};
use crate::broker::models::{FIRST_COMMIT, is_of_models};
use crate::broker::subscriptions::{Subscriptions, deleted, suspended};
use crate::journal::encoding::Input;
use crate::journal::{Position, read_records};
use crate::metrics::METRICS;
use crate::rdf::Quad;
use crate::store::Snapshot;
use crate::work::{self, Size};
use crate::{Error, Result, json};

/// The commits in a batch's records, which must follow `last`.
fn logged(records: &[u8], last: &mut Position) -> Option<Vec<Copied>> {
    let commit = |(position, [removed, added]): (Position, [Vec<Quad>; 2])| {
        (std::mem::replace(last, position).number + 1 == position.number).then_some(())?;
        Some(Copied::Logged { position, removed, added })
    };
    read_records(records)?.into_iter().map(commit).collect()
}

fn changes_in(item: &[u8]) -> Option<Vec<ItemChange<'_>>> {
    let input = &mut Input(item);
    std::iter::from_fn(|| (!input.is_empty()).then(|| ItemChange::take(input))).collect()
}

/// Moves `last` past commits that were made in this process.
fn pass(own: &[Copied], last: &mut Position) {
    for copied in own {
        if let Copied::Own(commits, _) = copied {
            let time = commits.iter().fold(last.time, |latest, commit| latest.max(commit.time));
            *last = Position { number: last.number + commits.len() as u64, time };
        }
    }
}

fn only_in(snapshot: &Snapshot, other: &Snapshot) -> Result<Vec<Quad>> {
    let mut quads = Vec::with_capacity(snapshot.len().saturating_sub(other.len()));
    snapshot.scan([None; 4], &mut |quad| {
        quads.extend((!other.contains(quad)).then(|| quad.into()));
        Ok(())
    })?;
    Ok(quads)
}

/// The large entries of feeds that have come ahead of their batch, each with the length that it has once it is whole.
#[derive(Default)]
pub(super) struct EarlyEntries(VecDeque<(usize, Vec<u8>)>);

impl EarlyEntries {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn add(&mut self, message: &[u8]) -> Option<()> {
        let (length, piece) = message.split_first_chunk()?;
        if self.0.back().is_none_or(|(length, entry)| entry.len() == *length) {
            let (length, mut entry) = (u64::from_le_bytes(*length).try_into().ok()?, Vec::new());
            entry.try_reserve_exact(length).ok()?;
            self.0.push_back((length, entry));
        }
        self.0.back_mut().map(|(_, entry)| entry.extend_from_slice(piece))
    }

    fn take(&mut self) -> Option<Vec<u8>> {
        self.0.pop_front().filter(|(length, entry)| entry.len() == *length).map(|(_, entry)| entry)
    }
}

pub(super) struct Copier<'a> {
    pub local: &'a Subscriptions,
    pub node: &'a Node,
}

impl Copier<'_> {
    fn published(&self) -> &Published {
        &self.local.writer.published
    }

    /// The data first, then metadata and feeds, then the answers, so that whoever hears of a commit can read it.
    ///
    /// A batch that this node wrote comes with its `own` commits.
    pub(super) async fn batch(&self, batch: &[u8], own: Option<Own>, early: &mut EarlyEntries) -> Result<()> {
        let (input, mut last) = (&mut Input(batch), self.node.copied.lock().await);
        let (records, item) = input.bytes().zip(input.bytes()).ok_or_else(|| malformed("a batch"))?;
        let (own, sums) = own.map(|Own { commits, sums }| (commits, sums)).unzip();
        let commits = match own {
            Some(own) => Some(own).inspect(|own| pass(own, &mut last)),
            None => work::run_in_place(Size::bytes(records.len()), || logged(records, &mut last)),
        };
        let item = changes_in(item).ok_or_else(|| malformed("an item"))?;
        let entries = item.iter().filter_map(|change| match change {
            ItemChange::Metadata(entry) if is_of_models(&entry.0) => Some(entry.clone()),
            _ => None,
        });
        let models = self.models(&Vec::from_iter(entries)).await?;
        self.commits(commits.ok_or_else(|| malformed("a record"))?, models, *last).await?;
        self.item(item, early, sums.unwrap_or_default()).await?;
        drop(last);
        let mut answers = Vec::new();
        while !input.is_empty() {
            let ([node, number], answer) = take_answer(input).ok_or_else(|| malformed("an answer"))?;
            answers.extend((node == self.node.id).then_some((number, answer)));
        }
        self.node.outbox.answer(answers);
        Ok(())
    }

    async fn commits(&self, commits: Vec<Copied>, models: Option<CopiedModels>, last: Position) -> Result<()> {
        self.node.is_new.store(last.number == 0, Relaxed);
        if commits.is_empty() && models.is_none() {
            return Ok(());
        }
        let copied = self.local.writer.ask(|done| Job::Copy(commits, models, done)).await;
        copied.map_err(|_| Error::Storage("the log does not fit this node's data".into()))
    }

    async fn item(&self, item: Vec<ItemChange<'_>>, early: &mut EarlyEntries, sums: HashMap<u64, Sum>) -> Result<()> {
        for change in item {
            match change {
                ItemChange::Metadata(entry) => {
                    entry.1.iter().try_for_each(|mark| self.mark(&entry.0, mark))?;
                    self.metadata(entry).await?;
                }
                // One that was deleted in this batch may have had a last entry.
                ItemChange::Entry { feed, page, members, bytes } => {
                    let bytes = if bytes.is_empty() { early.take() } else { Some(bytes.to_vec()) };
                    let Some(feed) = self.published().feeds.get(feed) else { continue };
                    let copied = bytes.and_then(|bytes| feed.copy_entry(page, members, bytes, sums.get(&feed.id)));
                    copied.ok_or_else(|| malformed("an entry of a feed"))?;
                    METRICS.notifications.inc();
                }
                ItemChange::Feed(..) | ItemChange::Piece { .. } => return Err(malformed("an item")),
            }
        }
        Ok(())
    }

    /// The models that these changes of the metadata lead to, unless they concern none.
    async fn models(&self, changes: &[MetadataEntry]) -> Result<Option<CopiedModels>> {
        let Some(models) = self.local.writer.models_after(changes).await? else { return Ok(None) };
        let first_commit = changes.iter().rfind(|(key, _)| key == FIRST_COMMIT);
        let first_commit = first_commit.and_then(|(_, number)| serde_json::from_slice(number.as_ref()?).ok());
        Ok(Some(CopiedModels { models, first_commit: first_commit.unwrap_or(0) }))
    }

    /// A named subscription has no view here. Its feed is filled from the log.
    async fn metadata(&self, (key, value): MetadataEntry) -> Result<()> {
        self.published().metadata.set((key.clone(), value.clone()));
        match (key.strip_prefix(&NamedSubscriptions::key("")), value) {
            (Some(name), Some(record)) => {
                drop(Box::pin(self.local.install(name, json::decode(&key, &record)?, false)).await)
            }
            (Some(name), None) => self.local.end(self.local.get(name), &deleted()),
            (None, _) => {}
        }
        self.published().metadata.announce(&key);
        Ok(())
    }

    /// Does nothing for an entry that is no mark.
    fn mark(&self, key: &str, mark: &Bytes) -> Result<()> {
        let Some(feed) = Mark::feed_of(key).and_then(|id| self.published().feeds.get(id)) else { return Ok(()) };
        let mark = serde_json::from_slice(mark).map_err(|_| malformed("a feed's mark"))?;
        // Its owner has lost the right to read, and its view may have reported once more before it was stopped.
        let is_suspended = feed.paused_because() == Some(suspended());
        if matches!(mark, Mark::Trim(_) | Mark::Epochs(_)) || !is_suspended {
            feed.apply_mark(mark);
        }
        Ok(())
    }

    /// Jumps to a checkpoint. Subscribers without a name get the difference as one commit.
    pub(super) async fn whole(&self, found: commit::Recovered, position: Position) -> Result<()> {
        let (commit::Recovered { quads, metadata, mut feeds, .. }, published) = (found, self.published());
        let mut last = self.node.copied.lock().await;
        // The metadata comes first, as it may take from a reader the right to what has happened since.
        let before = published.metadata.all();
        let gone = before.keys().filter(|key| !metadata.contains_key(*key)).map(|key| (key.clone(), None));
        let changed = metadata.iter().filter(|(key, value)| before.get(*key) != Some(value));
        let changes = gone.chain(changed.map(|(key, value)| (key.clone(), Some(value.clone()))));
        let changes: Vec<_> = changes.collect();
        for entry in &changes {
            self.metadata(entry.clone()).await?;
        }
        let models = self.models(&changes).await?.map(|change| CopiedModels { first_commit: 0, ..change });

        let [removed, added] = work::run_in_place(Size::UNKNOWN, || {
            let (old, new) = (published.moment().snapshot, quads.finish());
            Ok::<_, Error>([only_in(&old, &new)?, only_in(&new, &old)?])
        })?;
        *last = position;
        self.commits(vec![Copied::Logged { position, removed, added }], models, position).await?;
        for (feed, state) in published.feeds.all().iter().filter_map(|feed| Some((feed, feeds.remove(&feed.id)?))) {
            published.recall_epochs(feed)?;
            work::run_in_place(Size::UNKNOWN, || feed.copy_whole(state));
        }
        published.metadata.with_prefix(MARKS).iter().try_for_each(|(key, mark)| self.mark(key, mark))
    }
}
