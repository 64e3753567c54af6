//! The replies that a socket owes, in the order of their requests. Their number and size bound what is in flight.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};

use crate::auth::Permit;
use crate::broker::{Committing, Join};
use crate::formats::Failure;

/// The most replies that a socket may owe before its further requests wait.
pub(super) const MOST_OWED: u32 = 1024;
/// A request counts once for each of these that it has, since the broker holds its text, and a reply may echo that.
const BYTES_A_PLACE: usize = 1024;

/// What a request leaves for the writing half to do.
pub(super) enum Reply {
    /// A subscribe's first notification is its reply.
    None,
    Text(String),
    /// The join is started only once its confirmation, if it has one, has been sent.
    Joined(Option<String>, Join),
    /// With a place among its client's long requests, if it is one.
    Committing(Committing, Option<Permit>),
    Failed(Failure),
}

pub(super) struct Owed<'a> {
    pub(super) reply: Reply,
    pub(super) alias: Option<String>,
    pub(super) _places: Option<SemaphorePermit<'a>>,
}

/// The places for a socket's requests. Each holds its own until its reply is taken.
pub(super) struct Window(Semaphore);

impl Window {
    pub(super) fn new() -> Self {
        Self(Semaphore::new(MOST_OWED as usize))
    }

    /// Waits for the places of a request of this many bytes.
    pub(super) async fn enter(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let places = u32::try_from(bytes.div_ceil(BYTES_A_PLACE)).unwrap_or(MOST_OWED);
        self.0.acquire_many(places.clamp(1, MOST_OWED)).await.ok()
    }

    /// Waits until all requests so far are answered.
    pub(super) async fn drained(&self) {
        _ = self.0.acquire_many(MOST_OWED).await;
    }
}

pub(super) struct Replies<'a> {
    queue: mpsc::UnboundedReceiver<Owed<'a>>,
    first: Option<Owed<'a>>,
}

impl<'a> Replies<'a> {
    pub(super) fn new() -> (mpsc::UnboundedSender<Owed<'a>>, Self) {
        let (sender, queue) = mpsc::unbounded_channel();
        (sender, Self { queue, first: None })
    }

    /// The next reply, which is never still committing. `None` once the sender is gone and nothing is owed.
    pub(super) fn poll_next(&mut self, task: &mut Context<'_>) -> Poll<Option<Owed<'a>>> {
        if self.first.is_none() {
            self.first = ready!(self.queue.poll_recv(task));
        }
        if let Some(Owed { reply, alias, .. }) = &mut self.first
            && let Reply::Committing(committing, _long_request) = reply
        {
            *reply = match ready!(Pin::new(committing).poll(task)) {
                Ok(_) => Reply::Text(serde_json::to_string(&Updated::Updated { alias }).unwrap_or_default()),
                Err(error) => Reply::Failed(error.into()),
            };
        }
        Poll::Ready(self.first.take())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Updated<'a> {
    Updated { alias: &'a Option<String> },
}
