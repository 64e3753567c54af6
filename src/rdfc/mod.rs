//! The broker as an end of RDF-Connect's channels: <https://rdf-connect.github.io/>.
//!
//! Today's generation reaches it as a runner, in [`pipeline`]. The first generation's readers listen, so [`push`] goes
//! to them, and its writers come to [`socket`].

mod bookmark;
mod follower;
mod format;
mod ingest;
pub(crate) mod pipeline;
pub(crate) mod push;
pub(crate) mod socket;

use std::sync::Arc;

use serde::de::{DeserializeOwned, IntoDeserializer};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::ingest::Ingest;
use crate::auth::Gate;
use crate::broker::Broker;
use crate::{Error, Result};

/// What every channel works with.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) broker: Broker,
    pub(crate) gate: Arc<Gate>,
    /// The public URL, ending in a slash.
    pub(crate) base: String,
    /// Cancelled before the broker stops, which then waits for `tasks`. So cursors can still be stored.
    pub(crate) stopping: CancellationToken,
    pub(crate) tasks: TaskTracker,
}

/// Runs short work here, and other work off the reactor.
async fn run<T: Send + 'static>(is_short: bool, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    if is_short {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}

/// The variant that `word` names. The error lists them all.
fn choice<T: DeserializeOwned>(setting: &str, word: &str) -> Result<T> {
    T::deserialize(word.into_deserializer())
        .map_err(|error: serde::de::value::Error| Error::Invalid(format!("the {setting} is an {error}")))
}
