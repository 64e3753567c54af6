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
//! assert_eq!(change.added[0][0].as_ref().map(|term| term.text()), Some("180"));
//! # broker.stop().await }
//! ```

mod caller;
mod change;
mod config;
mod draft;
mod errand;
mod history;
mod inbox;
mod poll;
mod prepared;
mod query;
mod release;
mod request;
mod services;
mod shape;
mod subscription;
mod threads;
mod update;
mod views;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use dashmap::DashMap;
use tokio::sync::{Semaphore, mpsc, oneshot};

pub use self::caller::Caller;
pub use self::change::Change;
pub use self::config::Config;
pub use self::inbox::{Event, Inbox};
use self::prepared::{Preparable, Prepared};
pub use self::query::Query;
use self::release::{Outlet, Public};
pub use self::request::Request;
use self::subscription::Source;
pub use self::subscription::{Status, Subscription};
use self::update::{Operation, Update};
pub use self::update::{Target, Write, Written};
use self::writer::{Job, Postbox, Writer};
pub use crate::engine::Form;
use crate::engine::{Compiled, Holes, Moment, Options, Purpose};
use crate::journal::{Journal, Position, Recovered};
use crate::store::{Dataset, Snapshot};
use crate::{Error, Result};

/// A cheap handle to a running broker.
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

struct Shared {
    config: Arc<Config>,
    jobs: mpsc::UnboundedSender<Job>,
    /// One permit for each update that may wait.
    queue: Semaphore,
    public: Arc<Public>,
    subscriptions: DashMap<Arc<str>, Arc<Subscription>>,
    queries: Prepared<Compiled>,
    updates: Prepared<Vec<Operation>>,
    folds: Arc<AtomicU64>,
    secret: u128,
    is_new: bool,
}

/// Microseconds since 1970, and never less than `floor`.
fn clock(floor: i64) -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    floor.max(elapsed.as_micros() as i64)
}

fn recover(folder: Option<&Path>) -> Result<(Option<Journal>, Position, Snapshot)> {
    let mut snapshot = Snapshot::empty()?;
    let Some(folder) = folder else { return Ok((None, Position::default(), snapshot)) };
    let mut quads = foldhash::HashSet::default();
    let (journal, position) = Journal::open(folder, &mut |Recovered::Quad(quad, added)| {
        if added {
            quads.insert(quad)
        } else {
            quads.remove(&quad)
        };
    })?;
    snapshot.edit(Vec::new(), quads.into_iter().collect())?;
    Ok((Some(journal), position, snapshot))
}

impl Broker {
    /// Recovers the data folder, if there is one, and starts the writer on the current tokio runtime.
    pub async fn start(config: Config) -> Result<Self> {
        let folder = config.data.clone();
        let (journal, position, snapshot) = threads::run(folder.is_none(), move || recover(folder.as_deref())).await?;
        let (config, folds) = (Arc::new(config), Arc::default());
        let public = Arc::new(Public::new(Moment { snapshot: snapshot.clone(), time: position.time }));
        let (jobs, queue) = mpsc::unbounded_channel();
        let writer =
            Writer::new(Arc::clone(&config), Postbox(jobs.downgrade()), snapshot, position, Arc::clone(&folds));
        let running = tokio::spawn(writer.run(queue, Outlet::new(Arc::clone(&public), journal)?));
        let failure = public.failure.clone();
        tokio::spawn(async move {
            if running.await.is_err_and(|error| error.is_panic()) {
                failure.send_replace(Some(Error::Internal("the writer panicked".into())));
            }
        });
        Ok(Self(Arc::new(Shared {
            queue: Semaphore::new(config.limits.queue.min(Semaphore::MAX_PERMITS)),
            config,
            jobs,
            public,
            subscriptions: DashMap::new(),
            queries: Prepared::new(),
            updates: Prepared::new(),
            folds,
            secret: uuid::Uuid::new_v4().as_u128(),
            is_new: position.number == 0,
        })))
    }

    /// Whether the store had never had a commit when the broker started.
    pub fn is_new(&self) -> bool {
        self.0.is_new
    }

    /// The settings that it was started with.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Finishes what is queued, syncs, and frees the data folder. Queries still work afterwards.
    pub async fn stop(&self) -> Result<()> {
        let _stopped_already = self.ask(Job::Stop).await;
        self.check_health()
    }

    /// Resolves if the writer stops for good, as it does after a failed sync.
    pub async fn failed(&self) -> Error {
        let mut failure = self.0.public.failure.subscribe();
        failure.wait_for(Option::is_some).await.ok().and_then(|error| error.clone()).unwrap_or(Error::Stopping)
    }

    fn check_health(&self) -> Result<()> {
        self.0.public.failure.borrow().clone().map_or(Ok(()), Err)
    }

    /// Resolves once no view is catching up, and all notifications so far are in their inboxes.
    pub async fn settled(&self) {
        let _stopped = self.ask(Job::Settle).await;
    }

    /// How often the recent changes have been folded into a new base.
    pub fn folds(&self) -> u64 {
        self.0.folds.load(Relaxed)
    }

    async fn ask<T>(&self, job: impl FnOnce(oneshot::Sender<T>) -> Job) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.0.jobs.send(job(reply)).map_err(|_| Error::Stopping)?;
        answer.await.map_err(|_| Error::Stopping)
    }

    /// Runs a SPARQL update as one commit, and resolves once that is synced.
    pub async fn update(&self, caller: &Caller, request: Request) -> Result<Written> {
        let operations = self.prepare(|shared| &shared.updates, caller, request).await?;
        let mut update = Update::new(caller.clone(), operations);
        if update.loads() {
            let config = Arc::clone(&self.0.config);
            update = threads::run(false, move || update.fetch(&config)).await?;
        }
        self.submit(update).await
    }

    /// Commits a change given as quads, and resolves once that is synced.
    pub async fn write(&self, caller: &Caller, write: Write) -> Result<Written> {
        self.submit(Update::from_write(caller.clone(), write)).await
    }

    async fn submit(&self, update: Update) -> Result<Written> {
        self.check_health()?;
        let full = |_| Error::Busy(format!("{} updates are waiting already (--max-queue)", self.0.config.limits.queue));
        let _place = self.0.queue.try_acquire().map_err(full)?;
        self.ask(|reply| Job::Update(update, reply)).await?
    }

    /// Plans a query against the last synced commit.
    pub async fn query(&self, caller: &Caller, request: Request) -> Result<Query> {
        Ok(self.bind(self.prepare(|shared| &shared.queries, caller, request).await?))
    }

    async fn prepare<T>(&self, kind: fn(&Shared) -> &Prepared<T>, caller: &Caller, request: Request) -> Result<T>
    where
        T: Preparable + Send + 'static,
    {
        let (shared, caller) = (Arc::clone(&self.0), caller.clone());
        threads::run(request.is_short(), move || kind(&shared).get(&request, &caller, &shared.config)).await
    }

    fn bind(&self, compiled: Compiled) -> Query {
        Query { compiled, moment: self.0.public.moment(), config: Arc::clone(&self.0.config) }
    }

    /// The triples of one graph as they are stored, or the quads of all that the caller may read.
    pub fn export(&self, caller: &Caller, target: Target) -> Result<Query> {
        let readable = &caller.rights().read;
        let graph = if let Target::Graph(graph) = &target { Some(std::slice::from_ref(graph)) } else { None };
        let options = Options {
            purpose: Purpose::Once,
            seed: None,
            dataset: Dataset::new(readable, false, graph, None),
            holes: &Holes::default(),
        };
        let query = self.bind(crate::engine::export(&options, target == Target::Dataset));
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

    /// A queue for the events of one connection's subscriptions.
    pub fn inbox(&self) -> Inbox {
        Inbox::new(self.clone())
    }

    /// Subscribes to a query. Its whole result, as sequence 0, or else its failure, arrives in the inbox.
    pub async fn subscribe(
        &self,
        caller: &Caller,
        request: Request,
        alias: Option<String>,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.check_health()?;
        let short = request.is_short();
        let source =
            Source { request, caller: caller.clone(), config: Arc::clone(&self.0.config), secret: self.0.secret };
        let (compiled, source) = threads::run(short, move || Ok((source.compile(Purpose::View)?, source))).await?;
        let subscription = Arc::new(Subscription {
            id: uuid::Uuid::new_v4().to_string().into(),
            alias,
            source,
            variables: Arc::clone(&compiled.variables),
            polled_because: compiled.polled_because,
            mailbox: Arc::clone(&inbox.mailbox),
            sent: 0.into(),
            ended: false.into(),
            cost: Default::default(),
        });
        inbox.subscriptions.lock().insert(Arc::clone(&subscription.id), Arc::clone(&subscription));
        self.0.subscriptions.insert(Arc::clone(&subscription.id), Arc::clone(&subscription));
        if compiled.polled_because.is_some() {
            tokio::spawn(poll::poll(Arc::clone(&subscription), compiled, Arc::clone(&self.0.public)));
        } else {
            // Waiting for the writer keeps one client's flood of subscriptions from queueing up before the updates.
            self.ask(|taken| Job::Subscribe(Arc::clone(&subscription), compiled, taken)).await?;
        }
        Ok(subscription)
    }

    /// Ends one of an inbox's subscriptions. The inbox yields nothing of it afterwards.
    pub fn unsubscribe(&self, inbox: &Inbox, id: &str) -> Result<()> {
        inbox.cancel(id)
    }

    fn end(&self, subscription: Arc<Subscription>) {
        subscription.ended.store(true, Relaxed);
        self.0.subscriptions.remove(&subscription.id);
        drop(self.0.jobs.send(Job::Unsubscribe(subscription)));
    }

    /// The subscriptions that the caller may look at.
    pub fn subscriptions(&self, caller: &Caller) -> Vec<Arc<Subscription>> {
        self.0.subscriptions.iter().filter(|it| caller.oversees(it.caller())).map(|it| Arc::clone(&it)).collect()
    }

    /// One of [`Self::subscriptions`].
    pub fn subscription(&self, caller: &Caller, id: &str) -> Result<Arc<Subscription>> {
        match self.0.subscriptions.get(id) {
            Some(found) if caller.oversees(found.caller()) => Ok(Arc::clone(&found)),
            Some(_) => Err(Error::Forbidden("the subscription belongs to another client".into())),
            None => Err(Error::NotFound("there is no such subscription".into())),
        }
    }

    /// A subscription's result at the last synced commit.
    pub fn results(&self, subscription: &Subscription) -> Result<Query> {
        Ok(self.bind(subscription.source.compile(Purpose::Poll)?))
    }
}
