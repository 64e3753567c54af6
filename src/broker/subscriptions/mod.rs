//! Who listens, and their queues.

mod alert;
mod inbox;
mod join;
mod measure;
mod named;
mod ordered;
mod paced;
mod poll;
mod subscription;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use dashmap::DashMap;

pub use self::alert::Alert;
pub use self::inbox::{Event, Inbox};
pub(crate) use self::join::Join;
pub use self::named::SubscriptionDefinition;
pub(crate) use self::named::{REPORTS, SubscriptionRecord, deleted, suspended};
use self::ordered::Ordered;
use self::subscription::{Sink, Source};
pub use self::subscription::{Status, Subscription};
use super::caller::Caller;
use super::clock::clock;
use super::commit::{Job, Writer};
use super::feeds::Feed;
use super::query::Query;
use super::timing::{Schedule, UPTIME, Uptime, timers_of};
use super::views::{NewSubscribers, Subscriber};
use crate::engine::{Compiled, Form, Purpose, compile_ordered};
use crate::sparql::Request;
use crate::{Error, Result, work};

/// How a connection wants the notifications of its own subscription.
#[derive(Default)]
pub(crate) struct SubscribeOptions {
    pub alias: Option<String>,
    /// At most one notification in this time, which is the net change.
    pub min_interval: Option<std::time::Duration>,
    /// Whether they say where each row is in the query's ORDER BY, if it has one.
    pub ordered: bool,
}

/// The subscriptions whose views one writer keeps current.
pub(crate) struct Subscriptions {
    pub writer: Writer,
    /// With a query's text, it determines RAND, UUID and BNODE.
    pub secret: u128,
    pub schedule: Arc<Schedule>,
    by_id: DashMap<Arc<str>, Arc<Subscription>>,
}

impl Subscriptions {
    pub(crate) fn new(writer: Writer, secret: u128) -> Arc<Self> {
        let schedule = Schedule::new(Uptime::new(writer.published.metadata.get(UPTIME).as_deref(), clock(0))).into();
        Arc::new(Self { writer, secret, schedule, by_id: DashMap::new() })
    }

    pub(crate) fn get(&self, id: &str) -> Option<Arc<Subscription>> {
        self.by_id.get(id).map(|found| Arc::clone(&found))
    }

    pub(crate) fn all(&self) -> Vec<Arc<Subscription>> {
        self.by_id.iter().map(|found| Arc::clone(&found)).collect()
    }

    /// The subscription, if the caller may look at it.
    pub(crate) fn find(&self, caller: &Caller, id: &str) -> Result<Arc<Subscription>> {
        match self.get(id) {
            Some(found) if found.is_open_to(caller) => Ok(found),
            Some(_) => Err(Subscription::foreign()),
            None => Err(Error::NotFound("there is no such subscription".into())),
        }
    }

    pub(crate) async fn subscribe(
        &self,
        caller: &Caller,
        request: Request,
        SubscribeOptions { alias, min_interval, ordered }: SubscribeOptions,
        inbox: &Inbox,
    ) -> Result<Arc<Subscription>> {
        self.writer.published.check_health()?;
        let source = self.source(caller, request);
        let ((compiled, order), source) =
            work::try_inline(source.request.size(), source, move |source| match ordered {
                true => source.compile_by(Purpose::View, compile_ordered),
                false => Ok((source.compile(Purpose::View)?, None)),
            })
            .await?;
        compiled.plan.check_models(&self.writer.published.models())?;
        inbox.make_room(source.request.text.len())?;
        let (id, sink) = (uuid::Uuid::new_v4().to_string().into(), Sink::Queue(Arc::clone(&inbox.queue)));
        let subscription = Subscription::new(id, alias, source, Some(&compiled), sink);
        if let Some(order) = order {
            _ = subscription
                .ordered
                .set(Box::new(Ordered::new(order, &compiled.variables, &self.writer.config).into()));
        }
        if let Some(interval) = min_interval {
            paced::pace(&subscription, interval);
        }
        inbox.add(&subscription, None);
        self.by_id.insert(Arc::clone(&subscription.id), Arc::clone(&subscription));
        self.start_view(&subscription, compiled).await?;
        Ok(subscription)
    }

    /// A subscription's result at the last durable commit.
    pub(crate) fn results(&self, subscription: &Subscription) -> Result<Query> {
        if subscription.paused_because().is_some() {
            return Err(Subscription::paused());
        }
        if subscription.source.alert.is_some() {
            return Err(Error::Invalid("the alerts that fire are no query's result; ask for the rows".into()));
        }
        Ok(self.bind(subscription.source.compile(Purpose::Poll)?))
    }

    /// Which alerts fire depends on the past, so only the feed knows.
    pub(crate) async fn rows(&self, subscription: &Subscription) -> Result<Query> {
        let feed = subscription.own_feed().filter(|_| subscription.source.alert.is_some());
        if subscription.paused_because().is_some() {
            return Err(Subscription::paused());
        }
        let Some(feed) = feed else {
            return Ok(self.bind(plan_for(Purpose::Poll, subscription.source.clone()).await?.0));
        };
        let whole = feed.cursor(None, None).next().await?.pop().ok_or_else(ended)?.change;
        let compiled =
            Compiled { variables: Arc::clone(&whole.variables), ..plan(subscription.source.clone()).await?.0 };
        Ok(Query { known: Some(whole), ..self.bind(compiled) })
    }

    /// How many alerts fire, and how many keys wait to fire or to clear. This is not for the reactor.
    pub(crate) fn count_alerts(&self, subscription: &Subscription) -> Option<[usize; 2]> {
        let feed = subscription.own_feed().filter(|_| subscription.source.alert.is_some())?;
        Some([feed.rows_held(), self.writer.published.metadata.keys_where(&timers_of(feed.id), |_| true).len()])
    }

    pub(crate) fn bind(&self, compiled: Compiled) -> Query {
        Query { compiled, moment: self.writer.published.moment(), config: Arc::clone(&self.writer.config), known: None }
    }

    /// That of one without a name begins with the first call, and is kept in memory.
    pub(crate) async fn feed(&self, subscription: &Arc<Subscription>) -> Result<Arc<Feed>> {
        if let Some(feed) = subscription.own_feed() {
            return Ok(Arc::clone(feed));
        }
        if subscription.recorder.lock().is_none() {
            let (compiled, source) = plan(subscription.source.clone()).await?;
            let feed = self.writer.published.feeds.unnamed(subscription.sequence().unwrap_or(0));
            feed.configure(SubscriptionDefinition::default().settings(&self.writer.config));
            let sink = Sink::Feed(feed.new_author(compiled.form == Form::Graph, None));
            let recorder = Subscription::new(Arc::clone(&subscription.id), None, source, Some(&compiled), sink);
            let is_first =
                Arc::ptr_eq(subscription.recorder.lock().get_or_insert_with(|| Arc::clone(&recorder)), &recorder);
            if is_first && !subscription.has_ended() {
                self.start_view(&recorder, compiled).await?;
            } else {
                self.end([recorder], &ended());
            }
        }
        let feed = subscription.recorder.lock().as_ref().and_then(|it| it.own_feed().cloned()).ok_or_else(ended)?;
        feed.started().await;
        Ok(feed)
    }

    fn source(&self, caller: &Caller, request: Request) -> Source {
        Source {
            request,
            alert: None,
            caller: caller.clone(),
            config: Arc::clone(&self.writer.config),
            secret: self.secret,
        }
    }

    fn named_source(&self, caller: &Caller, definition: &SubscriptionDefinition) -> Source {
        Source { alert: definition.alert.clone().map(Box::new), ..self.source(caller, definition.request.clone()) }
    }

    /// Fails unless the query can be subscribed to.
    pub(crate) async fn form_of(
        &self,
        caller: &Caller,
        definition: &SubscriptionDefinition,
        is_dry_run: bool,
    ) -> Result<Form> {
        let source = self.named_source(caller, definition);
        Ok(if is_dry_run { plan(source).await } else { self.plan_checked(source).await }?.0.form)
    }

    /// The view would find a model missing too, but only after the request has been answered.
    async fn plan_checked(&self, source: Source) -> Result<(Compiled, Source)> {
        let planned = plan(source).await?;
        planned.0.plan.check_models(&self.writer.published.models()).map(|()| planned)
    }

    pub(crate) async fn start_view(&self, subscription: &Arc<Subscription>, compiled: Compiled) -> Result<()> {
        let subscription = Arc::clone(subscription);
        if compiled.polled_because.is_some() {
            tokio::spawn(poll::poll(
                subscription,
                compiled,
                Arc::clone(&self.writer.published),
                self.writer.job_sender(),
            ));
            return Ok(());
        }
        let (unseen, seen) = tokio::sync::oneshot::channel();
        self.writer.send(Job::Subscribe(NewSubscribers::new(subscription, compiled, unseen)))?;
        // Waiting for the writer keeps one client's flood of subscriptions from queueing up before those of others.
        _ = seen.await;
        Ok(())
    }

    fn stop_views(&self, subscriptions: Vec<Arc<Subscription>>) {
        subscriptions.iter().for_each(|subscription| subscription.ended.store(true, Relaxed));
        _ = self.writer.send(Job::Unsubscribe(subscriptions.into_iter().map(|it| it as Arc<dyn Subscriber>).collect()));
    }

    /// Ends subscriptions for good, and tells the readers of their feeds why.
    pub(crate) fn end(&self, subscriptions: impl IntoIterator<Item = Arc<Subscription>>, cause: &Error) {
        let mut ending = Vec::new();
        for subscription in subscriptions {
            // First, so that no recorder is started after the look for one.
            subscription.ended.store(true, Relaxed);
            self.by_id.remove_if(&subscription.id, |_, listed| Arc::ptr_eq(listed, &subscription));
            ending.extend(subscription.recorder.lock().clone());
            ending.push(subscription);
        }
        for feed in ending.iter().filter_map(|subscription| subscription.own_feed()) {
            self.writer.published.feeds.remove(feed, cause.clone());
        }
        self.stop_views(ending);
    }
}

async fn plan(source: Source) -> Result<(Compiled, Source)> {
    plan_for(Purpose::View, source).await
}

async fn plan_for(purpose: Purpose, source: Source) -> Result<(Compiled, Source)> {
    let until = source.alert.as_ref().and_then(|alert| alert.until.as_ref()).map_or(0, String::len);
    let size = work::Size::text(source.request.text.len() + until);
    work::try_inline(size, source, move |source| source.compile(purpose)).await
}

fn ended() -> Error {
    Error::NotFound("the subscription has ended".into())
}
