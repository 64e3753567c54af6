//! The SPARQL 1.1 Protocol, the Graph Store Protocol and Server-Sent Events, and what every handler of a request needs.

pub(crate) mod body;
mod description;
mod encode;
pub(crate) mod events;
pub(crate) mod graph_store;
pub(crate) mod media;
mod messages;
mod n_quads;
pub(crate) mod once;
pub(crate) mod parameters;
pub(crate) mod peer;
mod rdf_xml;
pub(crate) mod reply;
pub(crate) mod results;
pub(crate) mod sparql;
mod statements;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::peer::Peer;
use crate::Error;
use crate::auth::{Gate, Identity, Permit, Principal};
use crate::broker::{Broker, Caller};

/// What every request can see.
pub(crate) struct Context {
    pub(crate) broker: Broker,
    pub(crate) gate: Arc<Gate>,
    /// The public URL, ending in a slash. Relative IRIs in requests are resolved against it.
    pub(crate) base: String,
    pub(crate) ping_interval: Duration,
    pub(crate) requests: Tasks,
}

impl Context {
    /// The public URL of a path of this server.
    pub(crate) fn url_of(&self, path: &str) -> String {
        [&self.base, path.strip_prefix('/').unwrap_or(path)].concat()
    }

    pub(crate) fn max_body(&self) -> usize {
        self.broker.config().limits.body
    }
}

/// A request that has passed the guard, without its body.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) app: &'a Context,
    pub(crate) identity: &'a Identity,
    /// That of `identity`.
    pub(crate) caller: &'a Caller,
    pub(crate) head: &'a Parts,
    pub(crate) peer: &'a Peer,
    /// The client's address, also behind a trusted proxy.
    pub(crate) from: IpAddr,
    /// Whether the guard let it in only because its route is public.
    pub(crate) is_foreign: bool,
}

impl Call<'_> {
    /// To be held for as long as the request has a thread of its own.
    pub(crate) fn long_request(self) -> Result<Permit, Error> {
        self.app.gate.long_requests.take(Principal::of(self.caller, self.from))
    }
}

/// Tasks that are asked to finish together.
#[derive(Default)]
pub(crate) struct Tasks {
    pub(crate) tracker: TaskTracker,
    pub(crate) finish: CancellationToken,
}

impl Tasks {
    pub(crate) async fn finish(&self) {
        self.finish.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}
