//! One connection's inbox, with the credentials behind each subscription. Rows flow only while those hold.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::Failure;
use crate::auth::{Auth, Denial, Gate, Identity, Permit, Scope, readable, require};
use crate::broker::{Broker, Caller, Epoch, Event, Feed, Inbox, Join, Request, SubscribeOptions, Subscription};
use crate::{Error, Result};

/// Sleeping follows a clock that does not count a suspension or an adjustment, so the wall clock is looked at this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

const NARROWED: Denial = Denial::Token("the client may no longer read all that it could; subscribe again");

/// What a reader has had already.
#[derive(Default)]
pub(crate) struct Position {
    pub(crate) after: Option<u64>,
    pub(crate) epoch: Option<Epoch>,
}

struct Entry {
    subscription: Arc<Subscription>,
    identity: Identity,
    joined: Option<Box<Joined>>,
    _place: Permit,
}

/// The subscription whose feed an entry reads.
struct Joined {
    id: String,
    feed: Arc<Feed>,
    /// Why the entry has been ended, which its reader is still to be told.
    refusal: Option<Denial>,
}

/// When the entries are reviewed, apart from changes of the list of clients.
#[derive(Clone, Copy, Default)]
struct Schedule {
    /// No subscription's token expires before this.
    expiry: Option<u64>,
    /// Whether it matters who a subscription is shared with.
    has_joins: bool,
}

/// Dropping it ends its subscriptions.
pub(crate) struct Roster {
    pub(crate) inbox: Inbox,
    broker: Broker,
    gate: Arc<Gate>,
    entries: Mutex<HashMap<String, Entry>>,
    schedule: watch::Sender<Schedule>,
}

impl Roster {
    pub(crate) fn new(broker: &Broker, gate: &Arc<Gate>) -> Self {
        let (inbox, broker, gate) = (broker.inbox(), broker.clone(), Arc::clone(gate));
        Self { inbox, broker, gate, entries: Mutex::default(), schedule: watch::Sender::default() }
    }

    pub(crate) async fn subscribe(
        &self,
        identity: Identity,
        place: Permit,
        request: Request,
        options: SubscribeOptions,
    ) -> Result<()> {
        let subscription = self.broker.subscribe_with(identity.caller(), request, options, &self.inbox).await?;
        self.add(Entry { subscription, identity, joined: None, _place: place });
        Ok(())
    }

    /// Joins a subscription's feed as `id`. Its events begin with [`Inbox::start`].
    pub(crate) async fn join(
        &self,
        (identity, place): (Identity, Permit),
        followed: &Arc<Subscription>,
        (position, min_interval): (Position, Option<Duration>),
        (id, alias): (&str, Option<String>),
    ) -> Result<Join, Failure> {
        let feed = self.broker.feed(followed).await?;
        let cursor = feed.cursor(position.after, position.epoch).paced(min_interval);
        let joined = Joined { id: followed.id().into(), feed, refusal: None };
        joined.check(&self.broker, self.reviewed(&identity)?.caller())?;
        let (subscription, join) = self.inbox.join(followed, cursor, id, alias)?;
        self.add(Entry { subscription, identity, joined: Some(joined.into()), _place: place });
        Ok(join)
    }

    /// The identity is reviewed, since it may have lost its rights while the subscription was being made.
    fn add(&self, mut entry: Entry) {
        let (mut entries, identity) = (self.entries.lock(), self.reviewed(&entry.identity));
        if !entry.subscription.has_ended() && entry.go_on_as(identity, &self.broker) {
            self.expect(&entry.identity, entry.joined.is_some());
            entries.insert(entry.subscription.id().into(), entry);
        }
    }

    pub(crate) fn unsubscribe(&self, id: &str) -> Result<()> {
        self.entries.lock().remove(id);
        self.broker.unsubscribe(&self.inbox, id)
    }

    /// Takes out of the inbox's events what their reader may not have. It is needed before every delivery from a feed,
    /// since one PUT can close a subscription and give it another query.
    pub(crate) fn screen(&self, events: &mut Vec<Event>) {
        events.retain_mut(|event| match event {
            Event::Notification { epoch: None, .. } | Event::Failed { .. } => true,
            Event::Notification { subscription, .. } => self.admit(subscription).is_some(),
            Event::Paused { subscription, error } => {
                let Some((caller, followed)) = self.admit(subscription) else { return false };
                // The cause may quote the query, which a public subscription does not show.
                if !followed.is_managed_by(&caller) && !followed.is_granted_to(&caller) {
                    *error = Subscription::paused();
                }
                true
            }
        });
    }

    /// The reader of a join and what it has joined, if it may go on.
    fn admit(&self, member: &Subscription) -> Option<(Caller, Arc<Subscription>)> {
        let mut entries = self.entries.lock();
        let entry = entries.get_mut(member.id())?;
        entry.go_on_as(self.reviewed(&entry.identity), &self.broker);
        let joined = entry.joined.as_ref().filter(|joined| joined.refusal.is_none())?;
        Some((entry.identity.caller().clone(), joined.subscription(&self.broker).ok()?))
    }

    /// Forgets a subscription that has failed, and says what its reader is told. A join stops with the broker in silence.
    pub(crate) fn close(&self, subscription: &Subscription, error: Error) -> Option<Failure> {
        let entry = self.entries.lock().remove(subscription.id());
        let Some(Entry { joined: Some(joined), identity, .. }) = entry else { return Some(error.into()) };
        if matches!(error, Error::Stopping) {
            return None;
        }
        let refusal = joined.check(&self.broker, identity.caller()).err();
        Some(joined.refusal.or(refusal).map_or_else(|| error.into(), Failure::from))
    }

    /// Puts the subscriptions of the identity's owner under its credentials, and says how many it keeps.
    pub(crate) fn renew(&self, identity: &Identity) -> usize {
        let Some(auth) = &self.gate.auth else { return 0 };
        let mut renewed = 0;
        self.entries.lock().retain(|_, entry| {
            if entry.identity.caller().owner() != identity.caller().owner() {
                return true;
            }
            // A token of fewer rights does not narrow the subscription, so even its owner needs them all.
            let joined = entry.joined.as_ref().map(|joined| readable(&self.broker, identity.caller(), &joined.id));
            let is_kept = entry.go_on_as(joined.transpose().and_then(|_| auth.review(identity)), &self.broker);
            renewed += usize::from(is_kept);
            is_kept
        });
        self.expect(identity, false);
        renewed
    }

    /// Reviews every subscription whenever a token expires, or the list of clients or the sharing changes.
    pub(crate) async fn enforce(&self) -> Infallible {
        let (mut sharing, mut schedule) = (self.gate.sharing.subscribe(), self.schedule.subscribe());
        let mut clients = self.gate.auth.as_ref().map(Auth::changes);
        // Rights may have been lost before this began to watch for that.
        self.review();
        loop {
            let Schedule { expiry, has_joins } = *schedule.borrow_and_update();
            tokio::select! {
                Some(_) = OptionFuture::from(clients.as_mut().map(watch::Receiver::changed)) => self.review(),
                _ = sharing.changed(), if has_joins => self.review(),
                () = sleep_until(expiry) => self.review(),
                _ = schedule.changed() => {}
            }
        }
    }

    fn review(&self) {
        let mut entries = self.entries.lock();
        // A socket's subscriptions mostly have one token between them.
        let mut last: Option<(Identity, Result<Identity, Denial>)> = None;
        entries.retain(|_, entry| {
            last.take_if(|(reviewed, _)| !reviewed.has_proof_of(&entry.identity));
            let (_, outcome) = last.get_or_insert_with(|| (entry.identity.clone(), self.reviewed(&entry.identity)));
            entry.go_on_as(outcome.clone(), &self.broker)
        });
        let running = entries.values().filter(|entry| entry.joined.as_ref().is_none_or(|it| it.refusal.is_none()));
        let expiry = running.filter_map(|entry| entry.identity.subscriptions_end()).min();
        self.schedule.send_modify(|schedule| schedule.expiry = expiry);
    }

    fn reviewed(&self, identity: &Identity) -> Result<Identity, Denial> {
        self.gate.auth.as_ref().map_or_else(|| Ok(identity.clone()), |auth| auth.review(identity))
    }

    fn expect(&self, identity: &Identity, is_join: bool) {
        self.schedule.send_if_modified(|Schedule { expiry, has_joins }| {
            let next = (expiry.iter().copied().chain(identity.subscriptions_end()).min(), *has_joins || is_join);
            (std::mem::replace(expiry, next.0), std::mem::replace(has_joins, next.1)) != next
        });
    }
}

impl Entry {
    /// Ends the subscription unless the identity may have its rows. Returns whether the entry is still needed.
    fn go_on_as(&mut self, identity: Result<Identity, Denial>, broker: &Broker) -> bool {
        let checked = identity.and_then(|identity| match &self.joined {
            Some(joined) => joined.check(broker, identity.caller()).map(|()| identity),
            // Rows are computed under the rights of the subscribe, so they may flow only to someone who has all of those.
            None => identity.caller().reads_all_of(self.subscription.caller()).then_some(identity).ok_or(NARROWED),
        });
        match checked {
            Ok(identity) => self.identity = identity,
            Err(denial) => {
                if self.joined.as_ref().is_none_or(|joined| joined.refusal.is_none()) {
                    self.subscription.fail(Error::Unauthorized(denial.to_string()));
                }
                let Some(joined) = &mut self.joined else { return false };
                joined.refusal.get_or_insert(denial);
            }
        }
        true
    }
}

impl Joined {
    /// The subscription that fills the feed now, and not a later one of the same name.
    fn subscription(&self, broker: &Broker) -> Result<Arc<Subscription>> {
        let found = broker.subscription(&Caller::trusted(), &self.id).ok().filter(|it| !it.has_replaced(&self.feed));
        found.ok_or_else(|| Error::NotFound("the subscription has ended, or has been deleted or replaced".into()))
    }

    fn check(&self, broker: &Broker, caller: &Caller) -> Result<(), Denial> {
        may_go_on_reading(broker, caller, &*self.subscription(broker)?)
    }
}

/// Fails unless a reader of the subscription's feed may have more of it.
pub(crate) fn may_go_on_reading(broker: &Broker, caller: &Caller, followed: &Subscription) -> Result<(), Denial> {
    // A named subscription narrows along with its owner, who so gets the removals and need not join again.
    let narrows = followed.epoch().is_some() && caller.owner().is_some() && caller.owner() == followed.caller().owner();
    if narrows { require(caller, Scope::Read) } else { readable(broker, caller, followed.id()).map(drop) }
}

async fn sleep_until(seconds_since_1970: Option<u64>) {
    let Some(seconds) = seconds_since_1970 else { return std::future::pending().await };
    let left = Duration::from_secs(seconds).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    tokio::time::sleep(left.min(LONGEST_SLEEP)).await;
}
