//! Carries out the messages of one socket, each with the rights of its own credentials.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

use super::replies::Reply;
use super::request::{Command, Joining, Source};
use super::{Session, profiles};
use crate::Error;
use crate::auth::{Identity, Principal, Scope, readable, require};
use crate::broker::{Event, Request, Series, SubscribeOptions};
use crate::formats::{Failure, Heading, Roster, notification};
use crate::limits::LONG_TEXT;
use crate::sparql::Kind;

/// The subscriptions of one socket. Dropping it ends them.
pub(super) struct Subscriber<'a> {
    session: &'a Session,
    pub(super) roster: Roster,
    /// Those of the last `authorize`, or else of the handshake.
    standing_credentials: Mutex<Option<Vec<u8>>>,
    inbox_emptied: Notify,
    updates: Series,
}

impl<'a> Subscriber<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self {
            session,
            roster: Roster::new(&session.broker, &session.gate),
            standing_credentials: session.authorization.clone().into(),
            inbox_emptied: Notify::new(),
            updates: Series::new(),
        }
    }

    /// Waits for events. None are left if the client may have none of them.
    pub(super) async fn recv(&self, events: &mut Vec<Event>) {
        self.roster.inbox.recv(events).await;
        self.inbox_emptied.notify_one();
        self.roster.screen(events);
    }

    pub(super) async fn carry_out(
        &self,
        command: Command,
        alias: &Option<String>,
        authorization: Option<String>,
    ) -> Result<Reply, Failure> {
        let authorization = authorization.map(String::into_bytes);
        match command {
            Command::Subscribe(source, options) => {
                let options = SubscribeOptions { alias: alias.clone(), ..options };
                Box::pin(self.subscribe(source, options, authorization)).await
            }
            Command::Join(joining, interval) => {
                Box::pin(self.join(joining, interval, alias.clone(), authorization)).await
            }
            Command::Update(source, key) => self.update(source, key, authorization).await,
            // Only the socket that made a subscription can end it, so this needs no credentials.
            Command::Unsubscribe { spuid } => {
                self.roster.unsubscribe(notification::id_of(&spuid))?;
                Ok(Reply::Text(json!({ "unsubscribed": { "spuid": spuid } }).to_string()))
            }
            Command::Authorize => {
                let identity = self.identify(authorization.as_deref()).await?;
                let renewed = self.roster.renew(&identity);
                *self.standing_credentials.lock() = authorization;
                Ok(Reply::Text(json!({ "authorized": { "subscriptions": renewed } }).to_string()))
            }
        }
    }

    async fn subscribe(
        &self,
        source: Source,
        options: SubscribeOptions,
        authorization: Option<Vec<u8>>,
    ) -> Result<Reply, Failure> {
        let Session { gate, from, .. } = self.session;
        // First results cannot be merged, so a client that does not read gets no more of them until it does.
        while self.roster.inbox.is_behind() {
            // The inbox also empties without an event, when all that it held has been unsubscribed from.
            _ = tokio::time::timeout(Duration::from_secs(1), self.inbox_emptied.notified()).await;
        }
        let identity = self.sender(authorization).await?;
        let caller = identity.caller();
        require(caller, Scope::Read)?;
        let place = gate.subscriptions.take(Principal::of(caller, *from))?;
        self.roster.subscribe(identity, place, self.request(source, Kind::Query).await?, options).await?;
        Ok(Reply::None)
    }

    async fn join(
        &self,
        Joining { name, position, confirm }: Joining,
        min_interval: Option<Duration>,
        alias: Option<String>,
        authorization: Option<Vec<u8>>,
    ) -> Result<Reply, Failure> {
        let Session { broker, gate, from, .. } = self.session;
        let identity = self.sender(authorization).await?;
        let subscription = readable(broker, identity.caller(), &name)?;
        if subscription.epoch().is_none() {
            return Err(Error::Invalid("only a named subscription can be joined".into()).into());
        }
        let place = gate.subscriptions.take(Principal::of(identity.caller(), *from))?;
        // Each join has a `spuid` of its own, whose last segment is still the subscription's ID.
        let id = format!("{}/{name}", uuid::Uuid::new_v4());
        let join =
            self.roster.join((identity, place), &subscription, (position, min_interval), (&id, alias.clone())).await?;
        let heading = Heading { id: &id, alias: alias.as_deref(), epoch: subscription.epoch() };
        let reply = confirm.then(|| heading.subscribed(subscription.sequence()).to_string());
        Ok(Reply::Joined(reply, join))
    }

    /// Who is behind a message, by its own credentials or else by the socket's.
    async fn sender(&self, authorization: Option<Vec<u8>>) -> Result<Identity, Failure> {
        let authorization = authorization.or_else(|| self.standing_credentials.lock().clone());
        self.identify(authorization.as_deref()).await
    }

    async fn update(
        &self,
        source: Source,
        key: Option<String>,
        authorization: Option<Vec<u8>>,
    ) -> Result<Reply, Failure> {
        let Session { broker, gate, from, .. } = self.session;
        let identity = self.sender(authorization).await?;
        let caller = identity.caller();
        require(caller, Scope::Write)?;
        let request = self.request(source, Kind::Update).await?;
        let is_long = request.text.len() > LONG_TEXT;
        let permit = is_long.then(|| gate.long_requests.take(Principal::of(caller, *from))).transpose()?;
        let key = key.as_ref().map(String::as_bytes);
        Ok(Reply::Committing(broker.submit_update(caller, request, key, Some(self.updates)).await?, permit))
    }

    async fn request(&self, source: Source, kind: Kind) -> Result<Request, Error> {
        let request = match source {
            Source::Sparql(request) => request,
            Source::Profile(body) => profiles::fill(self.session, kind, body).await?,
        };
        Ok(Request { base: Some(self.session.base.clone()), ..request })
    }

    async fn identify(&self, authorization: Option<&[u8]>) -> Result<Identity, Failure> {
        let Session { gate, from, permit, .. } = self.session;
        let identity = gate.identify(authorization, *from).await?;
        permit.move_to(&gate.connections, Principal::of(identity.caller(), *from))?;
        Ok(identity)
    }
}
