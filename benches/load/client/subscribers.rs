//! Subscriptions over WebSockets or Server-Sent Events. Each notification must reach the right socket, in sequence,
//! and pass a [`Check`].

use std::cell::{Ref, RefCell, RefMut};
use std::rc::Rc;
use std::time::Instant;

use foldhash::HashMap;
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::rows::Results;
use super::{CATCH_UP, Endpoint, Http, PATIENCE, WebSocket};
use crate::{Result, ensure};

/// Subscriptions that may wait for their first result at once.
const PIPELINE: usize = 100;

pub struct Change<R> {
    /// The index of the subscription's request.
    pub subscription: usize,
    pub sequence: u64,
    /// How many commits it is the net change of.
    pub commits: usize,
    pub added: Vec<R>,
    pub removed: Vec<R>,
}

/// What a scenario knows about the notifications that it should get.
pub trait Check: 'static {
    type Row<'a>: Deserialize<'a>;

    fn apply(&mut self, change: Change<Self::Row<'_>>) -> Result;
}

#[derive(Deserialize)]
struct Envelope<'a, R> {
    #[serde(borrow)]
    notification: Notification<'a, R>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Notification<'a, R> {
    spuid: &'a str,
    alias: Option<&'a str>,
    sequence: u64,
    merged: Option<usize>,
    added_results: Results<R>,
    removed_results: Results<R>,
}

struct Shared<C> {
    check: RefCell<C>,
    progress: RefCell<Progress>,
    changed: Notify,
}

#[derive(Default)]
struct Progress {
    notifications: usize,
    latest: Option<Instant>,
    failure: Option<String>,
}

/// Dropping it closes the sockets.
pub struct Subscribers<C> {
    shared: Rc<Shared<C>>,
    readers: JoinSet<()>,
}

impl<C: Check> Subscribers<C> {
    /// Sends each as a `subscribe`, and returns once each has its first result.
    pub async fn start(endpoint: &Endpoint, requests: &[Value], sockets: u16, check: C) -> Result<Self> {
        let shared =
            Rc::new(Shared { check: RefCell::new(check), progress: RefCell::default(), changed: Notify::new() });
        let mut subscribers = Self { shared, readers: JoinSet::new() };
        let sockets = if endpoint.uses_events { requests.len() } else { sockets.into() };
        for first in 0..requests.len().min(sockets) {
            let mut socket = Socket::connect(endpoint, Rc::clone(&subscribers.shared)).await?;
            let share: Vec<usize> = (first..requests.len()).step_by(sockets).collect();
            for indexes in share.chunks(PIPELINE) {
                let subscribed = timeout(PATIENCE, socket.subscribe(endpoint, requests, indexes)).await;
                subscribed.map_err(|_| "a first result did not arrive")??;
            }
            subscribers.readers.spawn_local(socket.read_until_failure());
        }
        Ok(subscribers)
    }

    pub fn check(&self) -> Ref<'_, C> {
        self.shared.check.borrow()
    }

    pub fn check_mut(&self) -> RefMut<'_, C> {
        self.shared.check.borrow_mut()
    }

    /// How many notifications have followed the first results.
    pub fn notifications(&self) -> usize {
        self.shared.progress.borrow().notifications
    }

    /// When the latest of them arrived.
    pub fn latest(&self) -> Option<Instant> {
        self.shared.progress.borrow().latest
    }

    /// Fails if any notification so far was wrong, or a socket has closed.
    pub fn all_right(&self) -> Result {
        self.shared.progress.borrow().failure.clone().map_or(Ok(()), |failure| Err(failure.into()))
    }

    pub async fn until(&self, done: impl Fn(&C) -> bool) -> Result {
        loop {
            self.all_right()?;
            if done(&self.check()) {
                return Ok(());
            }
            timeout(CATCH_UP, self.shared.changed.notified()).await.map_err(|_| "a notification did not arrive")?;
        }
    }
}

enum Stream {
    WebSocket(Box<WebSocket>),
    Events(Http),
}

struct Socket<C> {
    stream: Stream,
    ledger: Ledger<C>,
}

/// What one socket should get next.
struct Ledger<C> {
    /// The subscriptions that have no first result yet.
    awaited: Vec<usize>,
    /// By `spuid`: the subscription and its last sequence.
    live: HashMap<String, (usize, u64)>,
    shared: Rc<Shared<C>>,
}

impl<C: Check> Socket<C> {
    async fn connect(endpoint: &Endpoint, shared: Rc<Shared<C>>) -> Result<Self> {
        let stream = if endpoint.uses_events {
            Stream::Events(Http::connect(endpoint).await?)
        } else {
            Stream::WebSocket(Box::new(endpoint.websocket().await?))
        };
        Ok(Self { stream, ledger: Ledger { awaited: Vec::new(), live: HashMap::default(), shared } })
    }

    async fn subscribe(&mut self, endpoint: &Endpoint, requests: &[Value], indexes: &[usize]) -> Result {
        match &mut self.stream {
            Stream::Events(http) => {
                http.open_events(requests[indexes[0]]["sparql"].as_str().ok_or("no query")?).await?
            }
            Stream::WebSocket(stream) => {
                for &index in indexes {
                    let mut request = requests[index].clone();
                    request["alias"] = index.to_string().into();
                    if let Some(authorization) = endpoint.authorization() {
                        request["authorization"] = authorization.into();
                    }
                    stream.feed(Message::text(json!({ "subscribe": request }).to_string())).await?;
                }
                stream.flush().await?;
            }
        }
        self.ledger.awaited.extend(indexes);
        while !self.ledger.awaited.is_empty() {
            self.read().await?;
        }
        Ok(())
    }

    async fn read_until_failure(mut self) {
        loop {
            let outcome = self.read().await;
            self.ledger.shared.changed.notify_one();
            if let Err(error) = outcome {
                self.ledger.shared.progress.borrow_mut().failure.get_or_insert(error.to_string());
                // The socket stays open, so that no error that follows from closing it hides this one.
                return std::future::pending().await;
            }
        }
    }

    async fn read(&mut self) -> Result {
        let mut apply = |text: &str| Ok(self.ledger.apply(text).map_err(|error| format!("{error}, in {text:.900}"))?);
        match &mut self.stream {
            Stream::Events(http) => http.next_event(apply).await,
            Stream::WebSocket(stream) => match stream.next().await.ok_or("the server closed a WebSocket")?? {
                Message::Text(text) => apply(&text),
                _ => Ok(()),
            },
        }
    }
}

impl<C: Check> Ledger<C> {
    fn apply(&mut self, text: &str) -> Result {
        let Envelope::<C::Row<'_>> { notification } = serde_json::from_str(text)?;
        let Notification { spuid, alias, sequence, merged, added_results, removed_results } = notification;
        let subscription = if let Some((subscription, last)) = self.live.get_mut(spuid) {
            ensure!(sequence == *last + 1, "sequence {sequence} follows {last}");
            *last = sequence;
            let mut progress = self.shared.progress.borrow_mut();
            progress.notifications += 1;
            progress.latest = Some(Instant::now());
            *subscription
        } else {
            let subscription: usize = match (alias, &self.awaited[..]) {
                (Some(alias), _) => alias.parse()?,
                (None, &[only]) => only,
                (None, _) => return Err("an unknown spuid without an alias".into()),
            };
            let place = self.awaited.iter().position(|&awaited| awaited == subscription).filter(|_| sequence == 0);
            self.awaited.swap_remove(place.ok_or("not a first result that this socket awaits")?);
            self.live.insert(spuid.into(), (subscription, 0));
            subscription
        };
        let (added, removed) = (added_results.results.bindings, removed_results.results.bindings);
        let change = Change { subscription, sequence, commits: merged.unwrap_or(1), added, removed };
        self.shared.check.borrow_mut().apply(change)
    }
}
