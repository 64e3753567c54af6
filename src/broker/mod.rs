//! The broker: the one API that every protocol calls.
//!
//! ```
//! use triplewire::broker::{Broker, Caller, Config, Event};
//!
//! # #[tokio::main] async fn main() -> triplewire::Result<()> {
//! let (broker, caller) = (Broker::start(Config::default()).await?, Caller::trusted());
//! let inbox = broker.inbox();
//! broker.subscribe(&caller, "SELECT ?t { <urn:oven> <urn:temp> ?t }".into(), None, &inbox).await?;
//! broker.update(&caller, "INSERT DATA { <urn:oven> <urn:temp> 180 }".into()).await?;
//!
//! let mut events = Vec::new();
//! inbox.recv(&mut events).await;
//! let Some(Event::Notification { sequence: 1, change, .. }) = events.last() else { unreachable!() };
//! assert_eq!(change.added[0][0].as_ref().map(|term| term.text()).as_deref(), Some("180"));
//! # broker.stop().await }
//! ```

mod api;
mod bag;
mod caller;
mod change;
mod clock;
mod cluster;
mod commit;
mod config;
mod definitions;
mod feeds;
mod leader;
mod models;
mod prepared;
mod query;
#[cfg_attr(not(feature = "nats"), path = "replication/left_out.rs")]
mod replication;
mod request;
mod services;
mod subscriptions;
mod timing;
mod views;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use tokio_util::sync::DropGuard;

pub(crate) use self::bag::by_spelling;
pub use self::caller::Caller;
pub use self::change::{Change, Rows};
pub use self::cluster::ClusterSettings;
pub(crate) use self::commit::{
    Backup, Committing, MetadataEntry, MetadataStore, Parameter, RecordUpdate, Records, Series, Update, Writer,
};
pub use self::commit::{Target, Write, Written};
pub use self::config::Config;
pub(crate) use self::definitions::{
    AnyKind, Assignment, Catalog, Description, DryRun, Kind, Lease, Mode, NamedShapes, NamedSubscriptions, Registry,
    Revision, Rules, ShapesDefinition, Started, Task, TaskStatus, check_name,
};
pub use self::definitions::{Defined, Precondition};
pub use self::feeds::{
    Cursor, Delivery, Entry, Epoch, Epochs, Feed, Key, Outline, Page, PageInfo, Retention, SnapshotInfo, Version,
};
pub(crate) use self::leader::CREDENTIALS;
pub use self::leader::{Membership, Role};
use self::leader::{Standalone, Topology};
pub(crate) use self::models::{StoredModel, Submission, Training};
use self::prepared::PlanCache;
pub use self::query::Query;
use self::subscriptions::Subscriptions;
pub use self::subscriptions::{Alert, Event, Inbox, Status, Subscription, SubscriptionDefinition};
pub(crate) use self::subscriptions::{Join, SubscribeOptions};
use crate::engine::Compiled;
pub use crate::engine::Form;
use crate::journal::NodeFolder;
use crate::metrics::Report;
pub use crate::sparql::Request;
use crate::{Error, Result};

/// A cheap handle to a running broker, which ends with the last one.
#[derive(Clone)]
pub struct Broker(
    Arc<Shared>,
    /// Ends the singleton tasks, whose own handles have none.
    #[expect(dead_code, reason = "it is there to be dropped")]
    Option<Arc<DropGuard>>,
);

struct Shared {
    /// What this broker shows, and who listens to it here.
    local: Arc<Subscriptions>,
    topology: Arc<dyn Topology>,
    registry: Arc<Registry>,
    queries: Arc<PlanCache<Compiled>>,
}

/// For a singleton task, which must not keep its broker alive.
pub(crate) struct WeakBroker(Weak<Shared>);

impl WeakBroker {
    pub(crate) fn upgrade(&self) -> Result<Broker> {
        self.0.upgrade().map(|shared| Broker(shared, None)).ok_or(Error::Stopping)
    }
}

impl Broker {
    /// Recovers the data folder, or catches up with the cluster. No singleton task runs until [`Self::supervise`].
    pub(crate) async fn open(config: Config, kinds: &[&'static dyn AnyKind]) -> Result<Self> {
        let (config, registry) = (Arc::new(config), Arc::new(Registry { kinds: kinds.into(), ..Registry::default() }));
        let (local, topology): (_, Arc<dyn Topology>) = match &config.cluster {
            Some(settings) => {
                let (local, node) = replication::join(Arc::clone(&config), settings, Arc::clone(&registry)).await?;
                (local, node)
            }
            None => {
                config.data.as_deref().into_iter().try_for_each(NodeFolder::check_absent)?;
                let (local, standalone) = Standalone::open(config, Arc::clone(&registry)).await?;
                (local, Arc::new(standalone))
            }
        };
        leader::upkeep::start(&local, &topology);
        let guard = registry.released.clone().drop_guard().into();
        Ok(Self(Arc::new(Shared { local, topology, registry, queries: Arc::new(PlanCache::new()) }), Some(guard)))
    }

    pub(crate) fn downgrade(&self) -> WeakBroker {
        WeakBroker(Arc::downgrade(&self.0))
    }

    fn writer(&self) -> &Writer {
        &self.0.local.writer
    }

    /// Whether the store had never had a commit when the broker started.
    pub fn is_new(&self) -> bool {
        self.0.topology.is_new()
    }

    /// The settings that it was started with.
    pub fn config(&self) -> &Config {
        &self.writer().config
    }

    /// How it stands in its cluster, if it is in one.
    pub fn membership(&self) -> Option<Membership> {
        self.0.topology.membership()
    }

    /// What tells its data folder or its cluster from any other.
    pub(crate) fn identity(&self) -> &str {
        self.writer().published.feeds.storage.as_ref().map_or("", |storage| storage.archive.identity())
    }

    /// Finishes what is queued, syncs, and frees the data folder. Queries still work afterwards.
    pub async fn stop(&self) -> Result<()> {
        self.stop_tasks().await;
        self.0.topology.leave().await;
        self.writer().stop().await;
        self.writer().published.check_health()
    }

    /// Resolves if the broker can make no more commits, as after a failed sync.
    pub async fn failed(&self) -> Error {
        self.writer().published.failed().await
    }

    /// Resolves once no view is catching up, and all notifications so far are in their inboxes and feeds.
    pub async fn settled(&self) {
        self.writer().settled().await;
    }

    /// How often the store has been compacted.
    pub fn compactions(&self) -> u64 {
        self.writer().published.compactions.load(Relaxed)
    }

    /// Fixes the content of a backup, which has every update that has been answered.
    pub(crate) async fn backup(&self) -> Result<Backup> {
        self.0.topology.backup(self.writer()).await
    }

    /// Adds its present state to a report. This is not for the reactor.
    pub(crate) fn measure(&self, report: &mut Report) {
        let membership = self.membership();
        let is_healthy = self.writer().published.check_health().is_ok() && membership.is_none_or(|it| it.takes_updates);
        report.level("healthy", "1 while the broker takes updates", u8::from(is_healthy).into());
        self.0.local.measure(report);
        if let Some(Membership { role, sequence, .. }) = membership {
            report.level("cluster_writer", "1 on the leader", u8::from(role == Role::Leader).into());
            report.level("cluster_sequence", "The last message of the log that the node has applied", sequence as f64);
        }
    }
}
