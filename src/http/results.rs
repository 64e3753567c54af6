//! Runs a query into a response.
//!
//! A short query runs on the reactor, into one buffer. Any other runs on a thread of its own, which the client's pace
//! holds back. A failure before the first chunk has its proper status; a later one breaks the connection, so that a part
//! of a result never passes for the whole.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::Response;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::Call;
use super::encode::Encoder;
use super::media::{Format, Offer};
use super::reply::{self, Outcome};
use crate::auth::Permit;
use crate::broker::Query;
use crate::work::{self, CancelOnDrop};
use crate::{Error, Result, time_slices};

const CHUNK: usize = 64 << 10;
const CHUNKS_IN_FLIGHT: usize = 4;

pub(crate) async fn respond(call: Call<'_>, query: Query, offer: Offer) -> Outcome {
    let body = match run_briefly(&query, offer.format)? {
        Some(whole) => whole.into(),
        None => run_on_thread(query, offer.format, call.long_request()?).await?,
    };
    Ok(negotiated(offer, body))
}

pub(super) fn negotiated(offer: Offer, body: Body) -> Response {
    let mut response = reply::with_type(offer.content_type, body);
    response.headers_mut().insert(header::VARY, HeaderValue::from_static("accept"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

fn run_briefly(query: &Query, format: Format) -> Result<Option<Vec<u8>>> {
    let mut encoder = Encoder::new(format, query.form(), query.variables(), Vec::with_capacity(1024))?;
    query.run_briefly(&mut |row| encoder.row(row)).transpose()?.map(|()| encoder.finish()).transpose()
}

async fn run_on_thread(query: Query, format: Format, permit: Permit) -> Result<Body> {
    let (sender, receiver) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let mut running = Running { receiver, cancel: CancelOnDrop::default() };
    let cancel = running.cancel.flag();
    drop(work::spawn(move || {
        let last = produce(&query, format, cancel, &sender).map(Piece::Last);
        // The snapshot is let go before the wait for the client.
        drop(query);
        if sender.capacity() > 0 {
            // Nor may the client's next request find this one still counted.
            drop(permit);
        }
        send(&sender, last)
    }));
    let first = match running.next().await? {
        Piece::Last(whole) => return Ok(whole.into()),
        Piece::More(first) => first,
    };
    let rest = stream::try_unfold(Some(running), async |running| {
        let Some(mut running) = running else { return Ok::<_, Error>(None) };
        Ok(Some(match running.next().await.inspect_err(|error| tracing::warn!(%error, "a result was broken off"))? {
            Piece::More(chunk) => (chunk, Some(running)),
            Piece::Last(chunk) => (chunk, None),
        }))
    });
    Ok(Body::from_stream(stream::iter([Ok(first)]).chain(rest)))
}

enum Piece {
    More(Vec<u8>),
    Last(Vec<u8>),
}

/// The receiving end of a query. It is dropped when the client goes away, which stops the query.
struct Running {
    receiver: mpsc::Receiver<Result<Piece>>,
    cancel: CancelOnDrop,
}

impl Running {
    async fn next(&mut self) -> Result<Piece> {
        self.receiver.recv().await.unwrap_or_else(|| Err(Error::Internal("the query ended without a result".into())))
    }
}

/// Sends every full chunk, and returns the last.
fn produce(
    query: &Query,
    format: Format,
    cancel: Arc<AtomicBool>,
    sender: &mpsc::Sender<Result<Piece>>,
) -> Result<Vec<u8>> {
    let blocked = Cell::default();
    let chunks = Chunks { chunk: Vec::new(), sender, blocked: &blocked };
    let mut encoder = Encoder::new(format, query.form(), query.variables(), chunks)?;
    query.run(cancel, &mut |row| encoder.row(row).map(|()| blocked.take()))?;
    Ok(encoder.finish()?.chunk)
}

/// The wait ends with the connection, which a client that stops reading loses.
fn send(sender: &mpsc::Sender<Result<Piece>>, piece: Result<Piece>) -> Result<()> {
    if sender.capacity() == 0 {
        time_slices::end();
    }
    sender.blocking_send(piece).map_err(|_| Error::Cancelled)
}

struct Chunks<'a> {
    chunk: Vec<u8>,
    sender: &'a mpsc::Sender<Result<Piece>>,
    /// Time spent waiting for the client, which does not count against the query.
    blocked: &'a Cell<Duration>,
}

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.chunk.len() + bytes.len() > CHUNK && !self.chunk.is_empty() {
            let full = std::mem::replace(&mut self.chunk, Vec::with_capacity(CHUNK));
            let started = Instant::now();
            send(self.sender, Ok(Piece::More(full))).map_err(io::Error::other)?;
            self.blocked.set(self.blocked.get() + started.elapsed());
        }
        self.chunk.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
