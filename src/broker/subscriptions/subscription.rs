//! One subscriber's interest in one query.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use spargebra::Query;

use super::alert::Alert;
use super::inbox::Queue;
use super::named::{REPORTS, SubscriptionDefinition, SubscriptionRecord};
use super::ordered::Ordered;
use crate::broker::caller::Caller;
use crate::broker::change::Notification;
use crate::broker::clock::{between, clock};
use crate::broker::config::Config;
use crate::broker::feeds::{Author, Epoch, Feed};
use crate::broker::views::{Cost, Subscriber};
use crate::engine::{Compiled, Form, Options, Placeholders, Purpose, compile_query};
use crate::rdf::Term;
use crate::shapes::reported_graphs;
use crate::sparql::Request;
use crate::{Error, Result};

/// A subscription. One without a name ends when it is cancelled, when its inbox is dropped, or when its view fails.
pub struct Subscription {
    pub(super) id: Arc<str>,
    pub(super) alias: Option<String>,
    pub(super) source: Source,
    pub(super) variables: Arc<[String]>,
    pub(super) polled_because: Option<&'static str>,
    /// Why the last poll failed, until one succeeds.
    pub(super) poll_failure: Mutex<Option<Box<str>>>,
    pub(super) form: Form,
    pub(super) sink: Sink,
    /// Set if its notifications are paced on their way to its inbox.
    pub(super) paced: std::sync::OnceLock<tokio::sync::mpsc::UnboundedSender<Notification>>,
    /// Set if its notifications say where their rows are.
    pub(super) ordered: std::sync::OnceLock<Box<Mutex<Ordered>>>,
    /// Set for one that has a name.
    pub(super) record: Mutex<Option<Arc<SubscriptionRecord>>>,
    /// For one without a name, a twin that fills its feed, once that has been asked for.
    pub(super) recorder: Mutex<Option<Arc<Self>>>,
    /// How many notifications it has had.
    pub(super) sent: AtomicU64,
    /// How long after its commit the last of them was taken, in microseconds.
    pub(super) lag: AtomicI64,
    pub(super) ended: AtomicBool,
    pub(super) cost: Mutex<Arc<Cost>>,
}

/// Where a subscription's notifications go.
pub(super) enum Sink {
    Queue(Arc<Queue>),
    Feed(Author),
}

/// All that it takes to plan a subscription's query again.
#[derive(Clone)]
pub(super) struct Source {
    pub request: Request,
    pub alert: Option<Box<Alert>>,
    pub caller: Caller,
    pub config: Arc<Config>,
    /// The broker's secret, which with the text determines RAND, UUID and BNODE.
    pub secret: u128,
}

impl Source {
    pub(super) fn compile(&self, purpose: Purpose) -> Result<Compiled> {
        self.compile_by(purpose, compile_query)
    }

    pub(super) fn compile_by<T>(&self, purpose: Purpose, compile: fn(&Query, &Options<'_>) -> Result<T>) -> Result<T> {
        let hash =
            siphasher::sip128::SipHasher13::new_with_key(&self.secret.to_le_bytes()).hash(self.request.text.as_bytes());
        let seed = Term::blank(&format!("s{:x}", hash.as_u128()));
        let (query, dataset) = self.request.parse_query(&self.request.text, &self.caller, &self.config)?;
        let query = match &self.alert {
            Some(alert) => alert.view_of(query, self)?,
            None => query,
        };
        let (user, placeholders) = (self.caller.model_user(), &Placeholders::default());
        compile(&query, &Options { purpose, dataset, user, seed: Some(seed), placeholders })
    }
}

impl Subscriber for Subscription {
    fn variables(&self) -> &Arc<[String]> {
        &self.variables
    }

    fn author(&self) -> Option<&Author> {
        if let Sink::Feed(author) = &self.sink { Some(author) } else { None }
    }

    fn is_gone(&self) -> bool {
        self.has_ended() || self.author().is_some_and(|author| !author.is_current())
    }

    fn set_cost(&self, cost: &Arc<Cost>) {
        self.cost.lock().clone_from(cost);
    }

    fn notify(self: Arc<Self>, notification: &Notification) {
        if let Some(paced) = self.paced.get() {
            _ = paced.send(notification.clone());
        } else if let Sink::Queue(queue) = &self.sink {
            queue.push(&self, notification);
        }
    }
}

/// How a subscription is kept current, and at what cost.
#[derive(Debug, Clone)]
pub struct Status {
    /// Why its query is evaluated again and again. `None` if it is kept current incrementally.
    pub reevaluated_because: Option<String>,
    /// The pause between those evaluations.
    pub poll_interval: Option<Duration>,
    /// The rows held for all the views that share its plan, and for its own feed.
    pub rows_held: usize,
    /// The time spent on those views.
    pub time_spent: Duration,
    /// How many distinct views share its plan.
    pub views_sharing_plan: usize,
}

impl Subscription {
    /// Without `compiled`, its query no longer compiles, and it will have no notifications.
    pub(super) fn new(
        id: Arc<str>,
        alias: Option<String>,
        source: Source,
        compiled: Option<&Compiled>,
        sink: Sink,
    ) -> Arc<Self> {
        let (form, polled_because) = compiled.map_or((Form::Select, None), |it| (it.form, it.polled_because));
        let variables = compiled.map(|it| Arc::clone(&it.variables)).unwrap_or_default();
        Arc::new(Self {
            id,
            alias,
            source,
            variables,
            polled_because,
            poll_failure: None.into(),
            form,
            sink,
            paced: Default::default(),
            ordered: Default::default(),
            record: None.into(),
            recorder: None.into(),
            sent: 0.into(),
            lag: 0.into(),
            ended: false.into(),
            cost: Mutex::default(),
        })
    }

    pub(crate) fn own_feed(&self) -> Option<&Arc<Feed>> {
        self.author().map(|author| &author.feed)
    }

    pub(crate) fn record(&self) -> Option<Arc<SubscriptionRecord>> {
        self.record.lock().clone()
    }

    /// The query and settings of one that has a name.
    pub fn definition(&self) -> Option<SubscriptionDefinition> {
        self.record().map(|record| record.definition.clone())
    }

    /// For one that has a name, a text that changes whenever its definition does.
    pub fn tag(&self) -> Option<String> {
        self.record().map(|record| record.tag())
    }

    /// What its rows stand for.
    pub fn form(&self) -> Form {
        self.form
    }

    /// Why one that has a name gets no notifications now.
    pub fn paused_because(&self) -> Option<Error> {
        self.own_feed()?.paused_because()
    }

    /// Why its last poll failed, while it is still being tried again.
    pub fn poll_failure(&self) -> Option<String> {
        self.poll_failure.lock().as_deref().map(String::from)
    }

    /// What anyone may be told of a pause.
    pub fn paused() -> Error {
        Error::Conflict("the subscription is paused; its status says why".into())
    }

    pub(crate) fn foreign() -> Error {
        Error::Forbidden("the subscription belongs to another client".into())
    }

    /// Ends it with `error`. Its inbox yields what was waiting already, then the failure, and nothing more of it.
    pub fn fail(self: &Arc<Self>, error: Error) {
        Arc::clone(self).notify(&Notification::Failed(error));
    }

    /// The time from the commit of its latest change until its connection took that, or its feed showed it. If changes
    /// have been waiting for the connection for longer, their wait. `None` until there has been one or the other.
    pub fn lag(&self) -> Option<Duration> {
        let micros = match &self.sink {
            Sink::Feed(author) => author.feed.lag(),
            Sink::Queue(queue) => {
                let latest = (self.sent.load(Relaxed) > 1).then(|| self.lag.load(Relaxed));
                latest.max(queue.waiting_since().map(|time| clock(time) - time))
            }
        };
        micros.map(|micros| between(0, micros))
    }

    /// Whether the caller is its owner or an admin.
    pub fn is_managed_by(&self, caller: &Caller) -> bool {
        caller.oversees(self.caller())
    }

    /// Whether anyone may read it.
    pub fn is_public(&self) -> bool {
        self.record().is_some_and(|record| record.definition.public)
    }

    /// Whether its owner has opened it to the caller, who then sees its rows whatever its own rights.
    pub fn is_shared_with(&self, caller: &Caller) -> bool {
        self.is_public() || self.is_granted_to(caller) || self.is_report_for(caller)
    }

    /// A report is open to whoever may read what it is about.
    fn is_report_for(&self, caller: &Caller) -> bool {
        let graph = self.source.request.default_graphs.first().filter(|_| self.id.starts_with(REPORTS));
        graph.and_then(reported_graphs).is_some_and(|data| caller.rights().read.covers(&data))
    }

    /// Whether its grants name the caller.
    pub fn is_granted_to(&self, caller: &Caller) -> bool {
        let (Some(record), Some(name)) = (self.record(), caller.grantee()) else { return false };
        record.definition.grant.iter().any(|granted| **granted == **name)
    }

    pub(crate) fn is_open_to(&self, caller: &Caller) -> bool {
        self.is_managed_by(caller) || self.is_shared_with(caller)
    }

    /// Its name, or else a UUID.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the subscriber calls it.
    pub fn alias(&self) -> Option<&str> {
        self.alias.as_deref()
    }

    /// Who subscribed, with the rights that its rows are computed under.
    pub fn caller(&self) -> &Caller {
        &self.source.caller
    }

    /// The query.
    pub fn text(&self) -> &str {
        &self.source.request.text
    }

    /// The query with its dataset.
    pub fn request(&self) -> &Request {
        &self.source.request
    }

    /// The sequence number of its last notification.
    pub fn sequence(&self) -> Option<u64> {
        self.own_feed().map_or_else(|| self.sent.load(Relaxed).checked_sub(1), |feed| feed.sequence())
    }

    /// For one that has a name, its feed's [`Feed::epoch`].
    pub fn epoch(&self) -> Option<Epoch> {
        self.own_feed().map(|feed| feed.epoch())
    }

    /// Whether it has a name, and that name's feed is another by now.
    pub fn has_replaced(&self, feed: &Feed) -> bool {
        self.own_feed().is_some_and(|own| own.id != feed.id)
    }

    /// Whether the two are one subscription, perhaps under different queries.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.own_feed().map(|feed| feed.id) == other.own_feed().map(|feed| feed.id)
    }

    /// Its operators, one a line. This plans the query again, since a shared plan has neither its names nor its constants.
    pub fn explain(&self) -> String {
        self.source.compile(Purpose::View).map_or_else(|error| error.to_string(), |it| it.plan.explain())
    }

    /// How it is kept current.
    pub fn status(&self) -> Status {
        let cost = Arc::clone(&self.cost.lock());
        Status {
            reevaluated_because: self.polled_because.map(Into::into),
            poll_interval: self.polled_because.map(|_| self.source.config.poll_interval),
            rows_held: cost.rows_held.load(Relaxed) + self.own_feed().map_or(0, |feed| feed.rows_held()),
            time_spent: Duration::from_nanos(cost.nanos.load(Relaxed)),
            views_sharing_plan: cost.views.load(Relaxed),
        }
    }

    /// Whether it has been cancelled, or its failure has been taken from its inbox.
    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }
}
