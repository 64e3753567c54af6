//! The calls to one orchestrator. It opened the connection, but on it the runner is the gRPC client.

use std::sync::Arc;
use std::time::Duration;

use axum::http::Uri;
use axum::http::uri::PathAndQuery;
use bytes::Bytes;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use prost::Message;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use tonic::body::Body;
use tonic::{Status, Streaming};
use tonic_prost::ProstCodec;

use super::protocol::{
    self, Chunk, Envelope, FromRunner, LogEntry, Report, StreamChunk, StreamControl, StreamId, Text, ToRunner,
};
use crate::{Error, Result};

/// A longer message is streamed, in chunks of this size. One above 4 MiB would end the whole call.
const CHUNK: usize = 1 << 20;

/// The largest gRPC message that is accepted. The text of the pipeline comes as one.
const LARGEST: usize = 16 << 20;

/// Messages that may wait for the connection, in each call.
const WAITING: usize = 64;

/// Dropping every clone half-closes the calls, which tells the orchestrator that the runner is done.
#[derive(Clone)]
pub(super) struct Link {
    client: Client,
    runner: Arc<str>,
    reports: mpsc::Sender<FromRunner>,
    log: mpsc::Sender<LogEntry>,
}

/// What the orchestrator says. Dropping it ends the connection.
pub(super) struct Orders {
    stream: Streaming<ToRunner>,
    _tasks: [AbortOnDropHandle<()>; 2],
}

#[derive(Clone)]
struct Client(SendRequest<Body>);

fn broken(status: Status) -> Error {
    Error::Remote(format!("the call to the orchestrator failed: {}", status.message()))
}

fn gone<T>(_: T) -> Error {
    Error::Remote("the orchestrator has gone".into())
}

/// The orchestrator answers a call only once it has the first message.
fn starting_with<T>(first: T) -> (mpsc::Sender<T>, mpsc::Receiver<T>) {
    let (sender, receiver) = mpsc::channel(WAITING);
    _ = sender.try_send(first);
    (sender, receiver)
}

impl Client {
    async fn call<Out, In>(self, path: &'static str, mut requests: mpsc::Receiver<Out>) -> Result<Streaming<In>>
    where
        Out: Message + 'static,
        In: Message + Default + 'static,
    {
        let Self(mut http) = self;
        let service = tower::service_fn(move |request| http.send_request(request));
        let mut grpc = tonic::client::Grpc::with_origin(service, Uri::from_static("http://orchestrator"))
            .max_decoding_message_size(LARGEST);
        let requests = tonic::Request::new(futures_util::stream::poll_fn(move |task| requests.poll_recv(task)));
        let response = grpc.streaming(requests, PathAndQuery::from_static(path), ProstCodec::<Out, In>::new()).await;
        response.map(tonic::Response::into_inner).map_err(broken)
    }
}

impl Link {
    /// Identifies as `runner`. A peer that leaves a ping unanswered for `patience` counts as gone.
    pub(super) async fn open(
        connection: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        runner: &str,
        ping_interval: Duration,
        patience: Duration,
    ) -> Result<(Self, Orders)> {
        let mut builder = Builder::new(TokioExecutor::new());
        builder.timer(TokioTimer::new()).keep_alive_interval(ping_interval).keep_alive_timeout(patience);
        let (http, connection) = builder.handshake(TokioIo::new(connection)).await.map_err(gone)?;
        let connection = AbortOnDropHandle::new(tokio::spawn(async { _ = connection.await }));
        let client = Client(http);
        let (reports, waiting) =
            starting_with(FromRunner { inner: Some(Report::Identify(Text { text: runner.into() })) });
        let stream = client.clone().call(protocol::CONNECT, waiting).await?;
        let (log, entries) = mpsc::channel(WAITING);
        let logging = client.clone().call::<_, ()>(protocol::LOG, entries);
        let logging = AbortOnDropHandle::new(tokio::spawn(async {
            if let Ok(mut replies) = logging.await {
                while let Ok(Some(())) = replies.message().await {}
            }
        }));
        Ok((Self { client, runner: runner.into(), reports, log }, Orders { stream, _tasks: [connection, logging] }))
    }

    pub(super) async fn report(&self, report: Report) -> Result<()> {
        self.reports.send(FromRunner { inner: Some(report) }).await.map_err(gone)
    }

    /// `level` is `info`, `warn` or `error`.
    pub(super) async fn log(&self, level: &str, processor: &str, text: String) {
        let entities = vec![processor.into(), self.runner.to_string()];
        _ = self.log.send(LogEntry { level: level.into(), text, entities }).await;
    }

    /// Sends one message of a channel. What it returns must be kept until the message is acknowledged.
    pub(super) async fn send(&self, envelope: Envelope) -> Result<Option<Streaming<StreamControl>>> {
        if envelope.data.len() <= CHUNK {
            return self.report(Report::Message(envelope)).await.map(|()| None);
        }
        let Envelope { number, channel, mut data } = envelope;
        let id = StreamId { number, channel, runner: self.runner.to_string() };
        let (chunks, waiting) = starting_with(StreamChunk { id: Some(id), data: None });
        let mut controls = self.client.clone().call(protocol::SEND_STREAM, waiting).await?;
        loop {
            controls.message().await.map_err(broken)?.ok_or(()).map_err(gone)?;
            if data.is_empty() {
                return Ok(Some(controls));
            }
            let chunk = Chunk { data: data.split_to(CHUNK.min(data.len())) };
            chunks.send(StreamChunk { id: None, data: Some(chunk) }).await.map_err(gone)?;
        }
    }

    /// The data of a streamed message. One of more than `limit` bytes is read to its end, but not kept.
    pub(super) async fn fetch(&self, number: u32, limit: usize) -> Result<Option<Bytes>> {
        let (controls, waiting) = starting_with(StreamControl { message: Some(number), chunk: None });
        let mut chunks = self.client.clone().call(protocol::RECEIVE_STREAM, waiting).await?;
        let (mut whole, mut count) = (Some(Vec::new()), 0_u32);
        while let Some(Chunk { data }) = chunks.message().await.map_err(broken)? {
            crate::memory::check()?;
            whole.take_if(|whole| whole.len() + data.len() > limit);
            if let Some(whole) = &mut whole {
                whole.extend_from_slice(&data);
            }
            // The orchestrator may have ended the call with this chunk.
            _ = controls.send(StreamControl { message: None, chunk: Some(count) }).await;
            count = count.wrapping_add(1);
        }
        Ok(whole.map(Bytes::from))
    }
}

impl Orders {
    /// `None` once the orchestrator has ended the call. Cancelling it loses nothing.
    pub(super) async fn next(&mut self) -> Result<Option<ToRunner>> {
        self.stream.message().await.map_err(broken)
    }
}
