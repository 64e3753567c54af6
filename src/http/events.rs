//! Notifications as Server-Sent Events: <https://html.spec.whatwg.org/multipage/server-sent-events.html>.

use std::io::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;

use super::media::EVENT_STREAM;
use super::parameters::Parameters;
use super::reply::{self, Outcome};
use super::{Call, Context};
use crate::alarm::when_woken;
use crate::auth::{Identity, Principal, readable};
use crate::broker::{Change, Event, Request, SubscribeOptions};
use crate::formats::notification::{FEED_HAS_NO_ORDER, ORDERED_IS_BOOLEAN};
use crate::formats::{Failure, Heading, Position, Roster, tail};
use crate::{Error, Result, duration};

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
const NGINX_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

/// Clients ignore a comment, and proxies take it as a sign of life.
const KEEP_ALIVE: Bytes = Bytes::from_static(b":\n\n");

const END: &[u8] = b"\n\n";

/// Events that are ready together leave in chunks of about this size.
const CHUNK: usize = 64 << 10;

/// An `EventSource` cannot set a header, so its token may be in the URL: <https://www.rfc-editor.org/rfc/rfc6750#section-2.3>.
pub(crate) async fn identify(app: &Context, head: &Parts, from: IpAddr) -> Result<Identity, Failure> {
    let in_url = Parameters::of_url(&head.uri)?.take("access_token")?.map(|token| format!("Bearer {token}"));
    let in_header = head.headers.get(header::AUTHORIZATION).map(HeaderValue::as_bytes);
    Ok(app.gate.identify(in_header.or(in_url.as_deref().map(str::as_bytes)), from).await?)
}

/// A subscription's feed, from where the client left off.
pub(crate) async fn feed(call: Call<'_>, id: &str) -> Outcome {
    let Call { app, head, from, .. } = call;
    if ordered(head)? {
        return Err(Failure::invalid(FEED_HAS_NO_ORDER));
    }
    let identity = reader(call).await;
    let subscription = readable(&app.broker, identity.caller(), id)?;
    let principal = Principal::of(identity.caller(), from);
    call.peer.permit.move_to(&app.gate.connections, principal.clone())?;
    let place = app.gate.subscriptions.take(principal)?;
    let roster = Roster::new(&app.broker, &app.gate);
    let join =
        roster.join((identity, place), &subscription, (position(head)?, min_interval(head)?), (id, None)).await?;
    roster.inbox.start(join);
    Ok(respond(app, roster))
}

/// A subscription that lasts as long as its request.
pub(crate) async fn live_query(call: Call<'_>, request: Request) -> Outcome {
    let Call { app, identity, caller, from, .. } = call;
    let place = app.gate.subscriptions.take(Principal::of(caller, from))?;
    let roster = Roster::new(&app.broker, &app.gate);
    let options =
        SubscribeOptions { alias: None, min_interval: min_interval(call.head)?, ordered: ordered(call.head)? };
    roster.subscribe(identity.clone(), place, request, options).await?;
    Ok(respond(app, roster))
}

fn min_interval(head: &Parts) -> Result<Option<Duration>> {
    Parameters::of_url(&head.uri)?.take("minInterval")?.map(|text| duration::parse("minInterval", &text)).transpose()
}

fn ordered(head: &Parts) -> Result<bool> {
    let given = Parameters::of_url(&head.uri)?.take("ordered")?;
    given.map_or(Ok(false), |text| text.parse().map_err(|_| Error::Invalid(ORDERED_IS_BOOLEAN.into())))
}

/// What is public is served to nobody in particular. But a stream should go on for a reader who could have opened it
/// even if it were not, so that one is known by its credentials.
async fn reader(call: Call<'_>) -> Identity {
    let is_welcome = call.caller.owner().is_none() && !call.is_foreign;
    let shown = if is_welcome { identify(call.app, call.head, call.from).await.ok() } else { None };
    shown.unwrap_or_else(|| call.identity.clone())
}

/// A browser that reconnects repeats its first URL, so the header outranks that.
fn position(head: &Parts) -> Result<Position> {
    let parse = |id: &str| {
        let (epoch, sequence) = id.rsplit_once('-').map_or((None, id), |(epoch, sequence)| (Some(epoch), sequence));
        Some(Position { after: Some(sequence.parse().ok()?), epoch: epoch.map(Into::into) })
    };
    if let Some(id) = head.headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty()) {
        // One that is not ours is outside the feed, like any other. An error would make a browser give up.
        return Ok(id.to_str().ok().and_then(parse).unwrap_or_default());
    }
    let mut parameters = Parameters::of_url(&head.uri)?;
    let Some(after) = parameters.take("after")? else { return Ok(Position::default()) };
    let malformed = || Error::Invalid(format!("\"after\" must be a sequence or an event's id, not \"{after}\""));
    let position = parse(&after).filter(|_| !after.starts_with('-')).ok_or_else(malformed)?;
    Ok(Position { epoch: position.epoch.or(parameters.take("epoch")?.map(Into::into)), ..position })
}

/// Streams the roster's one subscription until it ends, its client goes away, or the server begins to stop.
fn respond(app: &Context, roster: Roster) -> Response {
    let (sender, receiver) = mpsc::channel(1);
    let (events, stopping) = (Events { chunk: Vec::new(), sender: sender.clone() }, app.requests.finish.child_token());
    app.requests.tracker.spawn(async move {
        tokio::select! {
            biased;
            never = when_woken(roster.enforce()) => match never {},
            _ = events.relay(&roster) => {}
            () = sender.closed() => {}
            () = stopping.cancelled() => {}
        }
    });
    let quiet = app.ping_interval;
    let chunks = stream::unfold(receiver, move |mut receiver| async move {
        let pieces = tokio::time::timeout(quiet, receiver.recv()).await.unwrap_or_else(|_| Some(vec![KEEP_ALIVE]))?;
        Some((stream::iter(pieces), receiver))
    });
    // Some proxies and browsers hold the head back until the body has begun.
    let body = Body::from_stream(stream::iter([KEEP_ALIVE]).chain(chunks.flatten()).map(Ok::<_, Error>));
    let mut response = reply::with_type(EVENT_STREAM, body);
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform"));
    response.headers_mut().insert(NGINX_BUFFERING, HeaderValue::from_static("no"));
    response
}

/// The writing end of a stream. Its JSON has no line breaks, so each event has one line of data.
struct Events {
    chunk: Vec<u8>,
    sender: mpsc::Sender<Vec<Bytes>>,
}

impl Events {
    /// Every first notification is marked as a reset, since a browser reconnects without telling its page to start over.
    async fn relay(mut self, roster: &Roster) -> Result<()> {
        let mut events = Vec::new();
        loop {
            roster.inbox.recv(&mut events).await;
            roster.screen(&mut events);
            for event in events.drain(..) {
                match event {
                    Event::Notification { subscription, sequence, epoch, reset, change, .. } => {
                        if let Some(epoch) = epoch {
                            // Writing to a vector cannot fail.
                            _ = writeln!(self.chunk, "id: {epoch}-{sequence}");
                        }
                        let heading = Heading { epoch, ..Heading::of(&subscription) };
                        self.notification(heading, sequence, reset, &change).await?;
                    }
                    Event::Paused { subscription, error } => {
                        self.report("paused", &Heading::of(&subscription).paused(&error.into())).await?;
                    }
                    Event::Failed { subscription, error } => {
                        let Some(cause) = roster.close(&subscription, error) else { return self.flush().await };
                        return self.report("failure", &Heading::of(&subscription).failed(&cause)).await;
                    }
                }
            }
            self.flush().await?;
        }
    }

    async fn notification(
        &mut self,
        heading: Heading<'_>,
        sequence: u64,
        reset: bool,
        change: &Arc<Change>,
    ) -> Result<()> {
        let tail = match tail(change, heading.epoch.is_some() && !reset).await {
            Ok(tail) => tail,
            Err(error) => {
                // With the id of this event, which the reader must not take for one that it has had.
                self.chunk.clear();
                return self.report("failure", &heading.failed(&error.clone().into())).await.and(Err(error));
            }
        };
        self.chunk.extend_from_slice(b"data: ");
        heading.write(&mut self.chunk, sequence, reset, change);
        if self.chunk.len() + tail.len() > CHUNK {
            return self.send([tail, Bytes::from_static(END)]).await;
        }
        self.chunk.extend_from_slice(&tail);
        self.chunk.extend_from_slice(END);
        Ok(())
    }

    async fn report(&mut self, kind: &str, data: &Value) -> Result<()> {
        _ = write!(self.chunk, "event: {kind}\ndata: {data}\n\n");
        self.flush().await
    }

    async fn flush(&mut self) -> Result<()> {
        if self.chunk.is_empty() { Ok(()) } else { self.send([]).await }
    }

    /// Sends the chunk and the `rest` of its last event together, so that no comment can come between them.
    async fn send(&mut self, rest: impl IntoIterator<Item = Bytes>) -> Result<()> {
        let pieces = [std::mem::take(&mut self.chunk).into()].into_iter().chain(rest).collect();
        self.sender.send(pieces).await.map_err(|_| Error::Cancelled)
    }
}
