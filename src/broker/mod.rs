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

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio_util::sync::DropGuard;

pub(crate) use self::bag::by_spelling;
pub use self::caller::Caller;
pub use self::change::{Change, Rows};
pub use self::cluster::ClusterSettings;
use self::commit::{Answer, IdempotencyKey, Pending};
pub(crate) use self::commit::{
    Backup, Committing, MetadataEntry, MetadataStore, Parameter, RecordUpdate, Records, Series, Update, Writer,
};
pub use self::commit::{Target, Write, Written};
pub use self::config::Config;
use self::definitions::Action;
pub(crate) use self::definitions::{
    AnyKind, Assignment, Catalog, Description, DryRun, Kind, Lease, Mode, NamedShapes, NamedSubscriptions, Registry,
    Revision, Rules, ShapesDefinition, Started, Task, TaskStatus, check_name,
};
pub use self::definitions::{Defined, Precondition};
pub use self::feeds::{
    Cursor, Delivery, Entry, Epoch, Epochs, Feed, Key, Outline, Page, PageInfo, Retention, SnapshotInfo, Version,
};
pub(crate) use self::leader::CREDENTIALS;
use self::leader::{Command, Standalone, Topology};
pub use self::leader::{Membership, Role};
pub(crate) use self::models::{StoredModel, Submission, Training};
use self::prepared::PlanCache;
pub use self::query::Query;
use self::subscriptions::Subscriptions;
pub use self::subscriptions::{Alert, Event, Inbox, Status, Subscription, SubscriptionDefinition};
pub(crate) use self::subscriptions::{Join, SubscribeOptions};
pub use crate::engine::Form;
use crate::engine::{Compiled, Options, Placeholders, Purpose};
use crate::journal::NodeFolder;
use crate::metrics::Report;
use crate::rdf::Term;
use crate::rules::Step;
pub use crate::sparql::Request;
use crate::store::{Dataset, Delta, STATED};
use crate::work::{self, Size};
use crate::{Error, Result, json};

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

/// Changes, which the leader carries out.
impl Broker {
    /// Runs a SPARQL update as one commit, and resolves once that is durable.
    pub async fn update(&self, caller: &Caller, request: Request) -> Result<Written> {
        self.update_once(caller, request, None).await
    }

    /// As [`Self::update`]. If the caller has succeeded with this key before, it is only told again what that did.
    pub async fn update_once(&self, caller: &Caller, request: Request, key: Option<&[u8]>) -> Result<Written> {
        self.submit_update(caller, request, key, None).await?.await
    }

    /// As [`Self::update_once`], but resolves once the update has its place in line, behind those of its series so far.
    pub(crate) async fn submit_update(
        &self,
        caller: &Caller,
        request: Request,
        key: Option<&[u8]>,
        series: Option<Series>,
    ) -> Result<Committing> {
        let key = key.map(|key| IdempotencyKey::of_update(caller, key, &request));
        let Some(answer) = key.and_then(|key| key.answer(self.metadata())) else {
            return self.submit(caller, Command::Update(request, key, series)).await.map(Committing);
        };
        let (reply, pending) = tokio::sync::oneshot::channel();
        _ = reply.send(answer.map(Answer::Written));
        Ok(Committing(pending))
    }

    /// Whether half of the queue is taken. A series should then have one update in it, and leave the rest to others.
    pub(crate) fn is_queue_half_full(&self) -> bool {
        self.writer().waiting_updates() >= self.config().limits.queue / 2
    }

    /// Commits a change given as quads, and resolves once that is durable.
    pub async fn write(&self, caller: &Caller, write: Write) -> Result<Written> {
        self.write_once(caller, write, None).await
    }

    /// As [`Self::write`], with a key as for [`Self::update_once`].
    pub async fn write_once(&self, caller: &Caller, write: Write, key: Option<&[u8]>) -> Result<Written> {
        let size = Size::items(write.size());
        let key = key.map(|key| work::run_in_place(size, || IdempotencyKey::of_write(caller, key, &write)));
        self.commit(caller, Command::Write(vec![write], Vec::new(), key)).await
    }

    /// Runs the update for each record, as one commit with the rights of `owner`. A key is that of the client who posts
    /// to the source of that name.
    pub(crate) async fn apply_records(
        &self,
        owner: &Caller,
        update: Arc<RecordUpdate>,
        records: Records,
        key: Option<(&Caller, &[u8], &str)>,
    ) -> Result<Written> {
        let digest = |(poster, key, source)| IdempotencyKey::of_records(poster, key, source, &records.values);
        let key = key.map(|key| work::run_in_place(Size::items(records.values.len()), || digest(key)));
        match key.and_then(|key| key.answer(self.metadata())) {
            Some(answer) => answer,
            None => self.commit(owner, Command::Records(update, records, key)).await,
        }
    }

    /// What [`Self::apply_records`] would change now.
    pub(crate) async fn try_records(
        &self,
        owner: &Caller,
        update: &Arc<RecordUpdate>,
        records: Records,
    ) -> Result<Delta> {
        self.writer().try_out(update.prepare(records, owner, &self.writer().config).await?).await
    }

    /// Makes one commit of the changes and the entries. With neither, it resolves once this broker shows all that any has.
    pub(crate) async fn write_all(
        &self,
        caller: &Caller,
        writes: Vec<Write>,
        entries: Vec<MetadataEntry>,
    ) -> Result<()> {
        self.commit(caller, Command::Write(writes, entries, None)).await.map(drop)
    }

    /// Whether the caller may insert these quads, and the writer does that at once, before any update queued later.
    pub(crate) fn inserts_in_turn(&self, caller: &Caller, quads: &[crate::rdf::Quad]) -> bool {
        (quads.len() * Size::STEPS_AN_ITEM) as u64 <= self.config().inline_steps
            && !commit::has_triggers(self.metadata())
            && quads.iter().all(|quad| caller.rights().write.contains(quad.graph()))
    }

    pub(crate) fn metadata(&self) -> &MetadataStore {
        &self.writer().published.metadata
    }

    /// Changes an entry if it is still `old`, and says whether it was. Every change to that entry must come this way.
    pub(crate) async fn swap_metadata(&self, key: String, old: Option<Bytes>, new: Option<Bytes>) -> Result<bool> {
        self.ask(&Caller::trusted(), Command::Swap((key, new), old)).await
    }

    async fn submit(&self, caller: &Caller, command: Command) -> Result<Pending> {
        self.0.topology.submit(self.writer(), caller.clone(), command).await
    }

    async fn commit(&self, caller: &Caller, command: Command) -> Result<Written> {
        Committing(self.submit(caller, command).await?).await
    }

    async fn ask<T: DeserializeOwned>(&self, caller: &Caller, command: Command) -> Result<T> {
        match self.submit(caller, command).await?.await.unwrap_or(Err(Error::Stopping))? {
            Answer::Json(json) => json::decode("the leader's answer", &json),
            Answer::Written(_) => Err(Error::Internal("the leader has answered another question".into())),
        }
    }
}

/// Definitions.
impl Broker {
    /// Makes or changes one, and resolves once it is durable and in force.
    pub(crate) async fn put<K: Kind>(
        &self,
        caller: &Caller,
        name: &str,
        definition: K::Definition,
        precondition: Precondition,
    ) -> Result<Defined> {
        let definition = serde_json::to_value(definition).map_err(|error| Error::Internal(error.to_string()))?;
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Put(name.into(), definition, precondition))).await
    }

    pub(crate) async fn delete<K: Kind>(&self, caller: &Caller, name: &str, precondition: Precondition) -> Result<()> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Delete(name.into(), precondition))).await
    }

    /// One, or all that the caller may manage, by name.
    pub(crate) async fn describe<K: Kind>(
        &self,
        caller: &Caller,
        name: Option<&str>,
    ) -> Result<BTreeMap<String, Description>> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Describe(name.map(Into::into)))).await
    }

    /// What a PUT would do, or without a definition a DELETE.
    pub(crate) async fn dry_run<K: Kind>(
        &self,
        caller: &Caller,
        name: &str,
        definition: Option<K::Definition>,
        precondition: Precondition,
    ) -> Result<DryRun<K::Definition>> {
        let action = Action::DryRun(name.into(), definition.map(|it| serde_json::json!(it)), precondition);
        self.ask(caller, Command::Definition(K::NOUN.into(), action)).await
    }

    /// Has a definition's task do its work now, and gives its report.
    pub(crate) async fn run<K: Kind>(&self, caller: &Caller, name: &str) -> Result<serde_json::Value> {
        self.ask(caller, Command::Definition(K::NOUN.into(), Action::Run(name.into()))).await
    }

    /// An owner with its rights of now, unless it has been removed.
    pub(crate) fn current(&self, owner: &Caller) -> Option<Caller> {
        self.0.registry.current(owner)
    }

    /// Deletes a named subscription and its feed.
    pub async fn undefine(&self, caller: &Caller, name: &str, precondition: Precondition) -> Result<()> {
        self.delete::<NamedSubscriptions>(caller, name, precondition).await
    }

    /// From now on `current` gives each owner of a definition its rights, or none if it is gone. Call it again whenever those
    /// change. Rows that a named subscription may no longer read are removed by an ordinary notification.
    pub async fn reauthorize(&self, current: impl Fn(&Caller) -> Option<Caller> + Send + Sync + 'static) -> Result<()> {
        *self.0.registry.owners.write() = Some(Arc::new(current));
        match self.0.topology.leader() {
            Some(leader) => leader.catalog.reauthorize().await,
            None => Ok(()),
        }
    }

    /// Runs these singleton tasks whenever this broker leads, in place of any that it had.
    pub(crate) async fn supervise(&self, tasks: Vec<Arc<dyn Task>>) -> Result<()> {
        *self.0.registry.tasks.lock() = Some(tasks);
        match self.0.topology.leader() {
            Some(leader) => leader.supervise().await,
            None => Ok(()),
        }
    }

    /// Lets the singleton tasks finish what they have begun, and ends them.
    pub(crate) async fn stop_tasks(&self) {
        self.0.registry.tasks.lock().take();
        if let Some(leader) = self.0.topology.leader() {
            leader.catalog.supervisor.stop().await;
        }
    }

    /// Those of one kind that run in this process, by name.
    pub(crate) fn tasks<K: Kind>(&self) -> Vec<(String, Arc<dyn TaskStatus>)> {
        self.0.topology.leader().map(|leader| leader.catalog.supervisor.statuses::<K>()).unwrap_or_default()
    }
}

/// Reading and listening, which every broker serves itself.
impl Broker {
    /// A queue for the events of one connection's subscriptions.
    pub fn inbox(&self) -> Inbox {
        Inbox::new(Arc::clone(&self.0.local))
    }

    /// Subscribes to a query. Its whole result, as sequence 0, or else its failure, arrives in the inbox.
    pub async fn subscribe(
        &self,
        caller: &Caller,
        request: Request,
        alias: Option<String>,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.subscribe_with(caller, request, SubscribeOptions { alias, ..SubscribeOptions::default() }, inbox).await
    }

    /// As [`Self::subscribe`], with notifications that may be paced or ordered.
    pub(crate) async fn subscribe_with(
        &self,
        caller: &Caller,
        request: Request,
        options: SubscribeOptions,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.0.local.subscribe(caller, request, options, inbox).await
    }

    /// Ends one of an inbox's subscriptions. The inbox yields nothing of it afterwards.
    pub fn unsubscribe(&self, inbox: &Inbox, id: &str) -> Result<()> {
        inbox.cancel(id)
    }

    /// The subscriptions that the caller may look at.
    pub fn subscriptions(&self, caller: &Caller) -> Vec<Arc<Subscription>> {
        self.0.local.all().into_iter().filter(|subscription| subscription.is_open_to(caller)).collect()
    }

    /// One of [`Self::subscriptions`].
    pub fn subscription(&self, caller: &Caller, id: &str) -> Result<Arc<Subscription>> {
        self.0.local.find(caller, id)
    }

    /// The result of a subscription's query at the last durable commit. It fails for one that has an [`Alert`].
    pub fn results(&self, subscription: &Subscription) -> Result<Query> {
        self.0.local.results(subscription)
    }

    /// The alerts that fire, for a subscription that has an [`Alert`], and otherwise [`Self::results`].
    pub async fn rows(&self, subscription: &Subscription) -> Result<Query> {
        self.0.local.rows(subscription).await
    }

    /// For a subscription that has an [`Alert`], how many fire, and how many keys wait to fire or to clear.
    pub(crate) fn count_alerts(&self, subscription: &Subscription) -> Option<[usize; 2]> {
        self.0.local.count_alerts(subscription)
    }

    /// A subscription's feed. That of one without a name begins with the first call, and is kept in memory.
    pub async fn feed(&self, subscription: &Arc<Subscription>) -> Result<Arc<Feed>> {
        self.0.local.feed(subscription).await
    }

    /// Plans a query against the last durable commit.
    pub async fn query(&self, caller: &Caller, request: Request) -> Result<Query> {
        let query = self.plan(caller, request).await?;
        query.compiled.plan.check_models(&query.moment.models).map(|()| query)
    }

    /// As [`Self::query`], but a model that it may not call is a fault only once it runs.
    pub(crate) async fn plan(&self, caller: &Caller, request: Request) -> Result<Query> {
        Ok(self.0.local.bind(self.0.queries.plan(request, caller, &self.writer().config).await?.0))
    }

    /// One derivation of a triple of a graph, or of the default graph. It has no steps if the triple does not hold.
    pub(crate) async fn why(&self, caller: &Caller, triple: [Term; 3], graph: Option<Term>) -> Result<Vec<Step>> {
        definitions::why(self.writer(), caller, triple, graph).await
    }

    /// The report of the shapes of this name, at the last durable commit.
    pub(crate) async fn report(&self, caller: &Caller, name: &str) -> Result<Query> {
        NamedShapes::report((self.metadata(), &self.0.registry), caller, name, |it| self.query(caller, it)).await
    }

    /// The triples of one graph as they were stated, or the quads of all that the caller may read.
    pub fn export(&self, caller: &Caller, target: Target) -> Result<Query> {
        let readable = &caller.rights().read;
        let graph = if let Target::Graph(graph) = &target { Some(graph.clone()) } else { None };
        let from: Vec<_> = graph.into_iter().chain([Term::iri(STATED)]).collect();
        let options = Options {
            purpose: Purpose::Once,
            seed: None,
            user: caller.model_user(),
            dataset: Dataset::new(readable, false, Some(&from), None),
            placeholders: &Placeholders::default(),
        };
        let query = self.0.local.bind(crate::engine::export(&options, target == Target::Dataset));
        match &target {
            Target::Graph(graph)
                if !(graph.is_default_graph()
                    || readable.contains(graph) && query.moment.snapshot.has_graph(graph)) =>
            {
                Err(Error::NotFound(format!("there is no graph {graph}")))
            }
            _ => Ok(query),
        }
    }
}
