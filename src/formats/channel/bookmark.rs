//! A reader's durable place in a named subscription's feed.
//!
//! It is stored a moment after each acknowledgement and never before, so a crash can repeat notifications but not skip any.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::broker::{Broker, Caller, Epoch};
use crate::{Error, Result, json};

/// Between two stores, so that a fast reader costs few syncs.
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    pub epoch: Epoch,
    pub sequence: u64,
    /// If not, the reader is still owed its first message: the whole result at `sequence`.
    pub is_acknowledged: bool,
    /// Whether the reader has said that it wants no more messages.
    #[serde(default)]
    pub is_reader_gone: bool,
    /// What it has of the notification that it gets next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

/// The first rows of a notification.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub epoch: Epoch,
    pub sequence: u64,
    pub is_reset: bool,
    pub rows: usize,
}

impl Place {
    pub(crate) fn read(broker: &Broker, key: &str) -> Result<Option<Self>> {
        broker.metadata().read(key)
    }

    /// With `None`, the key is forgotten.
    pub(crate) async fn store(broker: &Broker, key: &str, place: Option<&Self>) -> Result<()> {
        let entry = (key.into(), place.map(json::encode).transpose()?);
        broker.write_all(&Caller::trusted(), Vec::new(), vec![entry]).await
    }
}

pub(crate) struct Bookmark {
    acknowledged: watch::Sender<Place>,
    storing: JoinHandle<()>,
}

impl Bookmark {
    pub(crate) fn new(broker: Broker, key: String, place: Place) -> Self {
        let (acknowledged, mut latest) = watch::channel(place);
        let storing = tokio::spawn(async move {
            while latest.changed().await.is_ok() {
                let place = latest.borrow_and_update().clone();
                match Place::store(&broker, &key, Some(&place)).await {
                    Ok(()) => {}
                    Err(Error::Busy(_)) => latest.mark_changed(),
                    // Unless the reader has gone, which must not wait for a cluster to come back.
                    Err(Error::Unavailable(_) | Error::OutcomeUnknown(_)) if latest.has_changed().is_ok() => {
                        latest.mark_changed();
                    }
                    Err(error) => tracing::warn!(%error, "a cursor could not be stored; notifications may repeat"),
                }
                tokio::time::sleep(PAUSE).await;
            }
        });
        Self { acknowledged, storing }
    }

    pub(crate) fn advance(&self, epoch: Epoch, sequence: u64) {
        self.acknowledged.send_replace(Place {
            epoch,
            sequence,
            is_acknowledged: true,
            is_reader_gone: false,
            part: None,
        });
    }

    pub(crate) fn advance_within(&self, part: Option<Part>) {
        self.acknowledged.send_modify(|place| place.part = part);
    }

    /// Waits until the last place is stored.
    pub(crate) async fn close(self) {
        drop(self.acknowledged);
        _ = self.storing.await;
    }
}
