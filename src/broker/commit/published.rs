//! What everyone but the writer can see: the state after the last durable commit.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::InitialState;
use super::item::Items;
use super::metadata::MetadataStore;
use crate::broker::clock::clock;
use crate::broker::feeds::{Feed, Feeds, Mark};
use crate::broker::models::models_in;
use crate::broker::timing::prefix_of;
use crate::engine::{Models, Moment};
use crate::{Error, Result};

pub(crate) struct Published {
    pub(super) moment: Mutex<Moment>,
    pub metadata: MetadataStore,
    pub feeds: Feeds,
    /// Set for good when the log fails.
    pub failure: watch::Sender<Option<Error>>,
    pub compactions: Arc<AtomicU64>,
}

impl Published {
    pub(super) fn new(InitialState { moment, metadata, feeds, compactions, .. }: InitialState) -> Result<Self> {
        let moment = Moment { models: models_in(&metadata, &moment.models), ..moment };
        let (metadata, failure) = (MetadataStore::new(metadata), watch::Sender::new(None));
        let published = Self { moment: moment.into(), metadata, feeds, failure, compactions };
        published.feeds.all().iter().try_for_each(|feed| published.recall_epochs(feed))?;
        for feed in published.feeds.all() {
            feed.recall_timing(published.metadata.with_prefix(&prefix_of(feed.id)));
        }
        Ok(published)
    }

    /// The last durable commit, with the time of now.
    pub(crate) fn moment(&self) -> Moment {
        let moment = self.moment.lock().clone();
        Moment { time: clock(moment.time), ..moment }
    }

    pub(crate) fn models(&self) -> Models {
        self.moment.lock().models.clone()
    }

    pub(crate) fn recall_epochs(&self, feed: &Feed) -> Result<()> {
        if let Some(mark) = self.metadata.read(&Mark::epochs_key(feed.id))? {
            feed.apply_mark(mark);
        }
        Ok(())
    }

    /// Only between two batches.
    pub(super) fn items(&self) -> Items {
        Items { metadata: self.metadata.all(), feeds: self.feeds.images() }
    }

    pub(crate) fn check_health(&self) -> Result<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }

    /// Resolves if no more commits can be made.
    pub(crate) async fn failed(&self) -> Error {
        let mut failure = self.failure.subscribe();
        failure.wait_for(Option::is_some).await.ok().and_then(|error| error.clone()).unwrap_or(Error::Stopping)
    }
}
