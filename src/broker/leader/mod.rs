//! The leader carries out every change. A single broker is its own; in a cluster it is the node that holds the lease.

mod standalone;
mod timers;
pub(crate) mod upkeep;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

pub(crate) use self::standalone::Standalone;
use super::caller::Caller;
use super::commit::{
    Answer, Backup, IdempotencyKey, MetadataEntry, Operation, Pending, RecordUpdate, Records, Series, Update, Write,
    Writer,
};
use super::definitions::{Action, Catalog, Lease, Registry};
use super::feeds::Feed;
use super::prepared::PlanCache;
use super::subscriptions::Subscriptions;
use crate::sparql::Request;
use crate::{Result, json, work};

/// The keys of the metadata that holds a cluster's clients and signing key begin with this.
pub(crate) const CREDENTIALS: &str = "auth/";

/// A change that a broker asks its leader for.
#[derive(Clone)]
pub(crate) enum Command {
    Update(Request, Option<IdempotencyKey>, Option<Series>),
    Write(Vec<Write>, Vec<MetadataEntry>, Option<IdempotencyKey>),
    Records(Arc<RecordUpdate>, Records, Option<IdempotencyKey>),
    /// Changes an entry if it has this value, and says whether it had.
    Swap(MetadataEntry, Option<Bytes>),
    /// With the noun of the kind.
    Definition(String, Action),
}

/// A node's part in its cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It holds the lease.
    #[serde(rename = "writer")]
    Leader,
    /// It forwards changes.
    Follower,
}

/// How a node stands in its cluster.
#[derive(Debug, Clone, Copy, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Membership {
    /// Its part.
    pub role: Role,
    /// The last message of the log that it has applied.
    pub sequence: u64,
    /// False while the log stands still, as it does without a quorum.
    pub takes_updates: bool,
}

/// How a broker stands to its leader. `local` is the writer that publishes what this broker shows.
pub(crate) trait Topology: Send + Sync {
    /// Resolves once the command has its place in line. The answer comes once its effect is durable, and shows here.
    fn submit<'a>(&'a self, local: &'a Writer, caller: Caller, command: Command) -> BoxFuture<'a, Result<Pending>>;

    /// The leader, if that is in this process now.
    fn leader(&self) -> Option<Arc<Leader>>;

    fn membership(&self) -> Option<Membership>;

    /// Whether the store had never had a commit when the broker started.
    fn is_new(&self) -> bool;

    /// It has every update that has been answered.
    fn backup<'a>(&'a self, local: &'a Writer) -> BoxFuture<'a, Result<Backup>>;

    /// Trims a durable feed of this broker. This blocks.
    fn trim(&self, feed: &Feed) -> Result<()>;

    /// Gives up its part, before the local writer stops.
    fn leave(&self) -> BoxFuture<'_, ()>;
}

/// What a command comes to before the writer has its say.
#[expect(clippy::large_enum_variant, reason = "it is taken apart at once")]
pub(crate) enum Decision {
    Commit(Update),
    Answer(Answer),
}

pub(crate) struct Leader {
    pub catalog: Arc<Catalog>,
    updates: Arc<PlanCache<Vec<Operation>>>,
}

impl Leader {
    /// Puts the stored definitions in force, and starts the leader's upkeep. Singleton tasks are left to the caller.
    pub(crate) async fn start(
        subscriptions: Arc<Subscriptions>,
        registry: Arc<Registry>,
        lease: Lease,
    ) -> Result<Arc<Self>> {
        let catalog = Catalog::new(subscriptions, registry, lease);
        catalog.resume().await?;
        tokio::spawn(timers::run(Arc::downgrade(&catalog.subscriptions)));
        tokio::spawn(upkeep::look_after_definitions(Arc::downgrade(&catalog)));
        Ok(Arc::new(Self { catalog, updates: Arc::new(PlanCache::new()) }))
    }

    /// Applies the owners' rights of now, and then starts the singleton tasks.
    pub(crate) async fn supervise(&self) -> Result<()> {
        let reauthorized = self.catalog.reauthorize().await;
        self.catalog.supervisor.start_all().await.and(reauthorized)
    }

    /// Where a command needs no wait, this has none, so such commands keep their order.
    pub(crate) async fn decide(&self, caller: Caller, command: Command) -> Result<Decision> {
        let Writer { config, published, .. } = self.catalog.writer();
        let json = match command {
            Command::Update(_, Some(key), _) if let Some(answer) = key.answer(&published.metadata) => {
                return answer.map(|written| Decision::Answer(Answer::Written(written)));
            }
            Command::Update(request, key, series) => {
                let (operations, request) = self.updates.plan(request, &caller, config).await?;
                let (update, config) = (
                    Update { key, series, request: Some(request), ..Update::new(caller, operations) },
                    Arc::clone(config),
                );
                return if update.loads() { work::spawn(move || update.fetch(&config)).await } else { Ok(update) }
                    .map(Decision::Commit);
            }
            Command::Write(writes, metadata, key) => {
                return Ok(Decision::Commit(Update { key, ..Update::from_writes(caller, writes, metadata) }));
            }
            Command::Records(update, records, key) => {
                return Ok(Decision::Commit(Update {
                    key,
                    ..Box::pin(update.prepare(records, &caller, config)).await?
                }));
            }
            Command::Swap(entry, old) => json::encode(&Box::pin(self.swap(entry, old)).await?),
            Command::Definition(noun, action) => {
                json::encode(&Box::pin(self.catalog.perform(caller, &noun, action)).await?)
            }
        };
        json.map(|json| Decision::Answer(Answer::Json(json)))
    }

    async fn swap(&self, entry: MetadataEntry, old: Option<Bytes>) -> Result<bool> {
        let (_alone, writer) = (self.catalog.changing.lock().await, self.catalog.writer());
        let is_as_expected = writer.published.metadata.get(&entry.0) == old;
        if is_as_expected {
            writer.write(Vec::new(), vec![entry]).await?;
        }
        Ok(is_as_expected)
    }
}
