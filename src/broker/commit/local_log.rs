//! The commit log in a data folder: a journal, its checkpoints, and the files of feeds.
//!
//! A file of trimmed pages can go once no durable image of its feed refers to it. A new image in the journal sees to that,
//! so freeing a feed's disk rewrites the quads only where they are smaller than what it frees.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::InitialState;
use super::batch::Batch;
use super::item::{Recovered, put_feed, put_piece};
use super::log::{CommitLog, LargeEntries};
use super::published::Published;
use super::writer::{Job, JobSender};
use crate::broker::feeds::{FILE_BYTES, Feed, Feeds, StagedEntry, Storage};
use crate::engine::Moment;
use crate::journal::{self, Archive, Checkpoint, Journal, Position};
use crate::work::{self, CancelOnDrop};
use crate::{Error, Result};

const BETWEEN_SWEEPS: Duration = Duration::from_secs(3);
/// The most rows and pages of images that go into the journal at once, while updates wait.
const MOST_IN_IMAGES: usize = 32_768;
/// More than fills a page. So a page has at most one entry in pieces, and its number tells whose they are.
const PIECE_BYTES: usize = 2 << 20;

pub(crate) struct LocalLog {
    journal: Journal,
    records: journal::Batch,
    storage: Arc<Storage>,
    /// A checkpoint, or a step in freeing files. There is one at a time.
    background: Option<JoinHandle<()>>,
    cancel: CancelOnDrop,
    /// Feeds whose pages are being filed, so that their images are small.
    filing: Vec<Arc<Feed>>,
    swept: Option<Instant>,
    /// The size of the files that only a checkpoint can free, as their feeds' images are too large.
    stale_bytes: u64,
    /// Whether the journal has pieces of an entry that is yet to come. A checkpoint would lose them.
    has_loose_pieces: bool,
}

impl LocalLog {
    /// Creates or recovers the folder. This blocks.
    pub(crate) fn open(folder: &Path) -> Result<(Self, InitialState)> {
        let mut recovered = Recovered::default();
        let (journal, Position { number, time }) = Journal::open(folder, &mut |found| recovered.add(found))?;
        let Recovered { quads, metadata, feeds, is_malformed: false, .. } = recovered else {
            return Err(Error::Storage(format!(
                "the journal in {} has a malformed feed or metadata entry",
                folder.display()
            )));
        };
        let (snapshot, storage) = (quads.finish(), Storage::new(Archive::open(folder)?));
        let feeds = Feeds::new(Some(Arc::clone(&storage)), feeds);
        let log = Self {
            journal,
            records: journal::Batch::default(),
            storage,
            background: None,
            cancel: CancelOnDrop::default(),
            filing: Vec::new(),
            swept: None,
            stale_bytes: 0,
            has_loose_pieces: false,
        };
        let moment = Moment { snapshot, time, ..Moment::default() };
        Ok((log, InitialState { moment, number, metadata, feeds, compactions: Arc::default() }))
    }

    /// Appends the records so far, which end at `last`, and the item.
    fn sync(&mut self, last: Position, item: &[u8]) -> Result<()> {
        if !item.is_empty() {
            self.records.push_item(Position { number: last.number + 1, time: last.time }, item);
        }
        let appended = self.journal.append(&self.records);
        self.records.clear();
        appended.inspect_err(|error| tracing::error!(%error, "the journal failed; updates are refused until a restart"))
    }

    fn in_background(&mut self, job: impl FnOnce() -> Result<()> + Send + 'static) {
        self.background = work::low_priority_thread("checkpoint", || job().unwrap_or_else(warn)).map_err(warn).ok();
    }

    fn begin_checkpoint(&mut self, published: &Arc<Published>) -> Result<()> {
        let (mut checkpoint, storage) = (self.journal.begin_checkpoint()?, Arc::clone(&self.storage));
        let garbage = storage.garbage.swap(0, Relaxed);
        storage.needs_sweep.store(false, Relaxed);
        (self.filing, self.stale_bytes) = (Vec::new(), 0);
        let (snapshot, items) = (published.moment().snapshot, published.items());
        let (published, cancel, failed) = (Arc::clone(published), self.cancel.flag(), Arc::clone(&storage));
        let write = move || {
            snapshot.scan([None; 4], &mut |quad| {
                if cancel.load(Relaxed) { Err(Error::Cancelled.into()) } else { Ok(checkpoint.push(quad)?) }
            })?;
            let mut pins = Vec::new();
            items.write(&mut checkpoint, Checkpoint::push_item, |image, _| {
                image.file(&storage.archive)?;
                image.feed.pin_also(&image.files());
                pins.push((Arc::clone(&image.feed), image.files()));
                Ok(())
            })?;
            storage.archive.sync()?;
            checkpoint.finish()?;
            pins.into_iter().for_each(|(feed, files)| feed.pin(files));
            published.feeds.sweep()
        };
        self.in_background(move || write().inspect_err(|_| failed.discard(garbage)));
        Ok(())
    }

    fn begin_filing(&mut self, published: &Published) {
        self.filing = published.feeds.all().into_iter().filter(|feed| feed.stale_files() > 0).collect();
        let (images, storage) = (self.filing.iter().map(Feed::image).collect::<Vec<_>>(), Arc::clone(&self.storage));
        if !images.is_empty() {
            self.in_background(move || images.into_iter().try_for_each(|mut image| image.file(&storage.archive)));
        }
    }

    fn log_images_and_sweep(&mut self, published: &Arc<Published>) -> Result<()> {
        let (mut item, mut room, mut pins) = (Vec::new(), MOST_IN_IMAGES, Vec::new());
        self.storage.needs_sweep.store(false, Relaxed);
        (self.swept, self.stale_bytes) = (Some(Instant::now()), 0);
        for mut image in std::mem::take(&mut self.filing).iter().map(Feed::image) {
            if let Some(left) = room.checked_sub(image.items()) {
                room = left;
                put_feed(&mut item, &mut image)?;
                pins.push((Arc::clone(&image.feed), image.files()));
            } else if image.items() <= MOST_IN_IMAGES {
                self.storage.needs_sweep.store(true, Relaxed);
            } else {
                self.stale_bytes += (image.feed.stale_files() * FILE_BYTES) as u64;
            }
        }
        if !item.is_empty() {
            self.storage.archive.sync()?;
            self.sync(self.journal.position(), &item)?;
        }
        pins.into_iter().for_each(|(feed, files)| feed.pin(files));
        let published = Arc::clone(published);
        self.in_background(move || published.feeds.sweep());
        Ok(())
    }
}

impl CommitLog for LocalLog {
    fn append(&mut self, batch: &mut Batch) -> Result<()> {
        let last = batch.encode_commits(&mut self.records, self.journal.position());
        let mut entries = batch.feeds.staged.iter().filter_map(|(_, staged)| staged.entry.as_ref());
        self.has_loose_pieces &= !entries.any(|entry| entry.is_stored_ahead);
        self.has_loose_pieces |= batch.groups.iter().any(|group| !group.piece.is_empty());
        self.sync(last, &batch.item)
    }

    fn for_large_entries(&self) -> Box<dyn LargeEntries> {
        Box::new(PieceSender)
    }

    fn maintain(&mut self, published: &Arc<Published>) -> Result<()> {
        if self.has_loose_pieces || self.background.as_ref().is_some_and(|thread| !thread.is_finished()) {
            return Ok(());
        }
        let is_worth_it =
            self.storage.is_worth_a_checkpoint(self.stale_bytes, || published.moment().snapshot.encoded_bytes());
        if self.journal.wants_checkpoint(is_worth_it) {
            self.begin_checkpoint(published).unwrap_or_else(warn);
        } else if is_worth_it {
            // It keeps the broker looking, until the journal has rested.
            self.storage.needs_sweep.store(true, Relaxed);
        } else if !self.filing.is_empty() {
            self.log_images_and_sweep(published)?;
        } else if self.storage.needs_sweep.load(Relaxed) && self.swept.is_none_or(|at| at.elapsed() > BETWEEN_SWEEPS) {
            self.begin_filing(published);
            if self.filing.is_empty() {
                self.log_images_and_sweep(published)?;
            }
        }
        Ok(())
    }
}

/// Gives each piece a batch of its own, which it shares with the commits of that moment.
struct PieceSender;

impl LargeEntries for PieceSender {
    fn limit(&self) -> usize {
        PIECE_BYTES
    }

    fn store<'a>(&'a self, feed: u64, entry: &'a mut StagedEntry, writer: &'a JobSender) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            for (place, piece) in entry.bytes.chunks(PIECE_BYTES).enumerate() {
                let (mut item, (done, is_logged)) = (Vec::new(), oneshot::channel());
                put_piece(&mut item, [feed, entry.page], place * PIECE_BYTES, piece);
                writer.send(Job::Piece(item, done));
                _ = is_logged.await;
            }
        })
    }
}

impl Drop for LocalLog {
    fn drop(&mut self) {
        self.cancel = CancelOnDrop::default();
        drop(self.background.take().map(JoinHandle::join));
    }
}

fn warn(error: Error) {
    if error != Error::Cancelled {
        tracing::warn!(%error, "a checkpoint failed, or freeing files; the journal keeps everything until that succeeds");
    }
}
