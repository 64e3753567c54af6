//! Definitions: things that are named, durable and owned. One life cycle serves every [`Kind`] of them.
//!
//! A definition is a record in the metadata store, so it is in backups and in a cluster's log like any commit. The leader
//! changes one at a time, puts each in force before it answers, and supervises the [`Task`] that a record may ask for.

mod kind;
mod name;
mod rules;
mod shapes;
mod subscription;
mod supervisor;

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub(crate) use self::kind::{AnyKind, Kind, Revision};
pub(crate) use self::name::check_name;
pub use self::name::{Defined, Precondition};
pub(crate) use self::rules::{Rules, why};
use self::shapes::ReadShapes;
pub(crate) use self::shapes::{Mode, NamedShapes, ShapesDefinition};
pub(crate) use self::subscription::{NamedSubscriptions, stored_secret};
use self::supervisor::Supervisor;
pub(crate) use self::supervisor::{Assignment, Lease, Started, Task, TaskStatus};
use super::caller::Caller;
use super::commit::Writer;
use super::subscriptions::Subscriptions;
use crate::{Error, Result, work};

/// Gives an owner the rights that it has now, or none if it has been removed.
pub(crate) type Owners = Arc<dyn Fn(&Caller) -> Option<Caller> + Send + Sync>;

/// What a broker knows of definitions, whichever node leads.
#[derive(Default)]
pub(crate) struct Registry {
    pub kinds: Vec<&'static dyn AnyKind>,
    /// `None` until the broker is told, and no task starts before that.
    pub tasks: Mutex<Option<Vec<Arc<dyn Task>>>>,
    /// Without it, owners keep the rights that they last had.
    pub owners: RwLock<Option<Owners>>,
    /// Cancelled once the program has no handle to the broker left.
    pub released: CancellationToken,
    pub shapes: ReadShapes,
}

impl Registry {
    /// An owner with its rights of now, unless it has been removed.
    pub(crate) fn current(&self, owner: &Caller) -> Option<Caller> {
        self.owners.read().clone().map_or_else(|| Some(owner.clone()), |owners| owners(owner))
    }
}

/// What a caller asks about the definitions of one kind.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Action {
    /// Gives [`Defined`].
    Put(String, Value, Precondition),
    Delete(String, Precondition),
    /// Gives the [`DryRun`] of a PUT, or without a definition that of a DELETE.
    DryRun(String, Option<Value>, Precondition),
    /// Gives, by name, the tag and the task's status of one, or of all that the caller may manage.
    Describe(Option<String>),
    /// Gives the report of [`TaskStatus::run`].
    Run(String),
}

/// What a PUT or a DELETE would do.
#[derive(Serialize, Deserialize)]
pub(crate) struct DryRun<D> {
    /// That of the definition that the name has now.
    pub tag: Option<String>,
    pub is_unchanged: bool,
    /// Whether the name has another owner than the caller.
    pub is_foreign: bool,
    pub discards: Option<String>,
    /// The old and the new one, with their secrets, if there are both.
    pub definitions: Option<(D, D)>,
}

/// What [`Action::Describe`] gives for each name.
#[derive(Serialize, Deserialize)]
pub(crate) struct Description {
    pub tag: String,
    pub owner: Option<String>,
    /// `null` without a task.
    pub status: Value,
}

/// The definitions of a broker, while it is the leader.
pub(crate) struct Catalog {
    pub subscriptions: Arc<Subscriptions>,
    pub registry: Arc<Registry>,
    pub supervisor: Supervisor,
    /// Held while a record is changed and put in force.
    pub changing: tokio::sync::Mutex<()>,
}

impl Catalog {
    pub(crate) fn new(subscriptions: Arc<Subscriptions>, registry: Arc<Registry>, lease: Lease) -> Arc<Self> {
        let supervisor = Supervisor::new(subscriptions.writer.clone(), Arc::clone(&registry), lease);
        Arc::new(Self { subscriptions, registry, supervisor, changing: tokio::sync::Mutex::new(()) })
    }

    pub(crate) fn writer(&self) -> &Writer {
        &self.subscriptions.writer
    }

    pub(crate) fn record<K: Kind>(&self, name: &str) -> Result<Option<K::Record>> {
        self.writer().published.metadata.read(&K::key(name))
    }

    /// With their names.
    pub(crate) fn records<K: Kind>(&self) -> Result<Vec<(String, K::Record)>> {
        let (prefix, metadata) = (K::key(""), &self.writer().published.metadata);
        let decode =
            |(key, json): (String, bytes::Bytes)| Ok((key[prefix.len()..].into(), crate::json::decode(&key, &json)?));
        metadata.with_prefix(&prefix).into_iter().map(decode).collect()
    }

    /// Puts in force what is stored, and drops the feeds that a crash has left without a definition.
    pub(crate) async fn resume(&self) -> Result<()> {
        for kind in &self.registry.kinds {
            kind.resume(self).await?;
        }
        let feeds = &self.writer().published.feeds;
        let named: foldhash::HashSet<_> =
            self.subscriptions.all().iter().filter_map(|it| Some(it.own_feed()?.id)).collect();
        feeds
            .all()
            .iter()
            .filter(|feed| !named.contains(&feed.id))
            .for_each(|feed| feeds.remove(feed, Error::Stopping));
        Ok(())
    }

    /// It runs to its end even if the caller goes away.
    pub(crate) async fn perform(self: &Arc<Self>, caller: Caller, noun: &str, action: Action) -> Result<Value> {
        let unknown = || Error::NotFound(format!("the leader has no definitions of the kind {noun}"));
        let (kind, catalog) =
            (*self.registry.kinds.iter().find(|kind| kind.noun() == noun).ok_or_else(unknown)?, Arc::clone(self));
        // The commit of a definition is made with all rights, so shapes that refuse it would tell the caller everything.
        let may_read_all = caller.reads_all_of(&Caller::trusted());
        let performing = work::to_the_end(async move { kind.perform(&catalog, caller, action).await });
        performing.await.map_err(|error| error.with_data_if(may_read_all))
    }

    /// Gives each definition the rights that its owner has now.
    pub(crate) async fn reauthorize(self: &Arc<Self>) -> Result<()> {
        let catalog = Arc::clone(self);
        let reauthorizing = work::to_the_end(async move {
            let _alone = catalog.changing.lock().await;
            // Under the lock, so that older rights never replace newer ones.
            let Some(owners) = catalog.registry.owners.read().clone() else { return Ok(()) };
            for kind in &catalog.registry.kinds {
                kind.reauthorize(&catalog, &owners).await?;
            }
            Ok(())
        });
        reauthorizing.await
    }
}
