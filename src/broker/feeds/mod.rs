//! Feeds: the numbered logs of subscriptions' notifications.

mod copy;
mod cursor;
mod entities;
mod entry;
mod epoch;
mod feed;
mod image;
mod mark;
mod pace;
mod pages;
mod result;
mod rewind;
mod staging;
mod tail;
mod trim;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use foldhash::{HashMap, HashSet};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

pub(crate) use self::copy::Sum;
pub use self::cursor::{Cursor, Delivery};
pub use self::entry::{Entry, Key, Version};
pub use self::epoch::{Epoch, Epochs};
pub(crate) use self::feed::{Author, Settings};
pub use self::feed::{Feed, Page, Retention};
pub(crate) use self::image::{FILE_BYTES, Image, Recovering};
pub(crate) use self::mark::{MARKS, Mark};
pub(crate) use self::pace::{Deliveries, Pace};
pub use self::pages::{Outline, PageInfo, SnapshotInfo};
pub(crate) use self::staging::{StagedEntry, StagedTail, Staging};
use crate::Result;
use crate::journal::Archive;

/// Resolves once a broker has all that has been published anywhere before the call.
pub(crate) type Barrier = Box<dyn Fn() -> BoxFuture<'static, ()> + Send + Sync>;

/// What the durable feeds of one broker have in common.
pub(crate) struct Storage {
    pub archive: Archive,
    /// Set where a reader may have had notifications that this broker has yet to get.
    pub barrier: OnceLock<Barrier>,
    /// Whether files may be left that no feed reads.
    pub needs_sweep: AtomicBool,
    /// Bytes of dropped pages that only a checkpoint can free.
    pub garbage: AtomicU64,
}

impl Storage {
    pub(crate) fn new(archive: Archive) -> Arc<Self> {
        Arc::new(Self { archive, barrier: OnceLock::new(), needs_sweep: false.into(), garbage: 0.into() })
    }

    /// Whether the garbage, and `more`, is worth rewriting quads of this size for. Any is, in a small store.
    pub(crate) fn is_worth_a_checkpoint(&self, more: u64, quad_bytes: impl FnOnce() -> usize) -> bool {
        const SMALL: u64 = 1 << 20;
        let garbage = self.garbage.load(Relaxed);
        garbage > 0 && quad_bytes() as u64 <= SMALL.max(garbage + more)
    }

    /// Counts more garbage.
    pub(crate) fn discard(&self, bytes: u64) {
        self.garbage.fetch_add(bytes.max(1), Relaxed);
        self.needs_sweep.store(true, Relaxed);
    }
}

/// The feeds of one broker.
pub(crate) struct Feeds {
    by_id: Mutex<HashMap<u64, Arc<Feed>>>,
    /// Without it, even those of named subscriptions are kept in memory only.
    pub storage: Option<Arc<Storage>>,
}

impl Feeds {
    /// All that were recovered are here from the start, so that no checkpoint can miss one.
    pub(crate) fn new(storage: Option<Arc<Storage>>, recovered: HashMap<u64, Recovering>) -> Self {
        let feeds = recovered.into_iter().map(|(id, feed)| (id, feed.finish(id, storage.clone()))).collect();
        Self { by_id: Mutex::new(feeds), storage }
    }

    pub(crate) fn new_id() -> u64 {
        uuid::Uuid::new_v4().as_u64_pair().1
    }

    pub(crate) fn get(&self, id: u64) -> Option<Arc<Feed>> {
        self.by_id.lock().get(&id).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Feed>> {
        self.by_id.lock().values().cloned().collect()
    }

    /// The feed of a named subscription. One that is not here may have had entries in a history that is lost, so it forks.
    pub(crate) fn named(&self, id: u64) -> Arc<Feed> {
        Arc::clone(
            self.by_id.lock().entry(id).or_insert_with(|| Recovering::default().finish(id, self.storage.clone())),
        )
    }

    /// A feed in memory, for a subscription without a name.
    pub(crate) fn unnamed(&self, first_sequence: u64) -> Arc<Feed> {
        let feed = Feed::new(Self::new_id(), false, None, Default::default());
        feed.state.lock().tail.first_sequence = first_sequence;
        self.by_id.lock().insert(feed.id, Arc::clone(&feed));
        feed
    }

    /// Ends a feed for good, and tells its readers why.
    pub(crate) fn remove(&self, feed: &Feed, cause: crate::Error) {
        feed.end(cause);
        self.by_id.lock().remove(&feed.id);
        if let Some(storage) = &feed.storage {
            storage.discard(feed.state.lock().synced.unfiled_bytes());
        }
    }

    /// The named ones, between two batches.
    pub(crate) fn images(&self) -> Vec<Image> {
        self.all().iter().filter(|feed| feed.is_named).map(Feed::image).collect()
    }

    /// Removes the files that no feed reads, and that a recovery would not need either.
    pub(crate) fn sweep(&self) -> Result<()> {
        let Some(storage) = &self.storage else { return Ok(()) };
        let needed: HashSet<_> = self.all().iter().flat_map(|feed| feed.needed_files()).collect();
        storage.archive.sweep(|file| needed.contains(&file))
    }
}
