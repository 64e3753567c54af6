//! Connections that each send their next request as soon as the last is answered, or at a fixed rate; and sockets
//! that have many in flight.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use futures_util::stream::{FuturesUnordered, TryStreamExt};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use crate::client::Http;
use crate::server::Server;
use crate::{Result, ensure};

/// A timed run goes on for this many updates, so that a slow peer's rate rests on more than one or two.
const FEWEST_UPDATES: usize = 20;
pub const PACED_WRITERS: usize = 8;
/// A socket has one or two times this many updates in flight.
const BURST: usize = 512;

#[derive(Clone, Copy)]
pub enum Length {
    Time(Duration),
    Updates(usize),
    /// At least this time, and at least this many.
    Both(Duration, usize),
}

pub struct Run {
    pub updates: usize,
    pub notifications: usize,
    /// The processor time of the server and of the load generator, up to the last acknowledgement.
    cpu: Option<[Duration; 2]>,
    started: Instant,
    ended: Instant,
}

impl Run {
    pub fn rate(&self) -> f64 {
        self.updates as f64 / (self.ended - self.started).as_secs_f64()
    }

    /// A remark on the processor time for each of `count` things.
    pub fn cpu_each(&self, count: usize) -> String {
        let micros = self.cpu.map(|cpu| cpu.map(|time| time.as_secs_f64() * 1e6 / count as f64));
        micros.map_or(String::new(), |[server, own]| format!("; CPU µs each: server {server:.1}, generator {own:.1}"))
    }

    /// Counts the time until the last notification, so that a backlog does not pass for speed.
    pub fn extend_to(&mut self, latest: Option<Instant>) {
        self.ended = self.ended.max(latest.unwrap_or(self.ended));
    }
}

pub struct Writers<'a> {
    server: &'a Server,
    connections: Vec<Http>,
}

impl<'a> Writers<'a> {
    pub async fn connect(server: &'a Server, count: u16) -> Result<Self> {
        let connections = try_join_all((0..count).map(|_| Http::connect(&server.endpoint))).await?;
        Ok(Self { server, connections })
    }

    /// Sends an unmeasured update on each connection, and more for a fifth of `time`.
    pub async fn warm_up(&mut self, time: Duration, next: impl FnMut(&mut Vec<u8>) -> Result) -> Result {
        self.run(Length::Both(time / 5, self.connections.len()), next).await.map(drop)
    }

    /// Sends the updates that `next` writes.
    pub async fn run(&mut self, length: Length, next: impl FnMut(&mut Vec<u8>) -> Result) -> Result<Run> {
        let next = RefCell::new(next);
        let send = async |http: &mut Http, update: &mut Vec<u8>, _| {
            next.borrow_mut()(update)?;
            http.update(update).await
        };
        self.run_with(length, send).await
    }

    /// Makes any requests. `send` gets a connection, an empty buffer, and the number of the request.
    pub async fn run_with(
        &mut self,
        length: Length,
        send: impl AsyncFn(&mut Http, &mut Vec<u8>, usize) -> Result,
    ) -> Result<Run> {
        let (time, fewest) = match length {
            Length::Time(time) => (time, FEWEST_UPDATES),
            Length::Updates(count) => (Duration::ZERO, count),
            Length::Both(time, count) => (time, count),
        };
        let (sent, cpu_before, started) = (Cell::new(0), self.server.process.cpu_times(), Instant::now());
        let keep_sending = async |http: &mut Http| -> Result {
            let mut buffer = Vec::new();
            while sent.get() < fewest || started.elapsed() < time {
                buffer.clear();
                send(http, &mut buffer, sent.replace(sent.get() + 1)).await?;
            }
            Ok(())
        };
        self.connections.iter_mut().map(keep_sending).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
        let (ended, cpu) = (Instant::now(), self.server.process.cpu_since(cpu_before));
        Ok(Run { updates: sent.get(), notifications: 0, cpu, started, ended })
    }
}

/// Sends the updates that `next` writes for this long, on a few WebSockets.
pub async fn on_sockets(server: &Server, time: Duration, next: impl Fn(&mut Vec<u8>) -> Result) -> Result<Run> {
    const SOCKETS: usize = 4;
    let sockets = try_join_all((0..SOCKETS).map(|_| server.endpoint.websocket())).await?;
    let (next, cpu_before, started) = (&next, server.process.cpu_times(), Instant::now());
    let counts = try_join_all(sockets.into_iter().map(|mut socket| async move {
        let (mut sent, mut answered, mut update) = (0, 0, Vec::new());
        while sent == 0 || answered < sent {
            while sent - answered <= BURST && (sent == 0 || started.elapsed() < time) {
                for _ in 0..BURST {
                    update.clear();
                    next(&mut update)?;
                    let sparql = serde_json::to_string(str::from_utf8(&update)?)?;
                    socket.feed(Message::text(format!(r#"{{"update":{{"sparql":{sparql}}}}}"#))).await?;
                }
                socket.flush().await?;
                sent += BURST;
            }
            if let Message::Text(reply) = socket.next().await.ok_or("the server closed a WebSocket")?? {
                ensure!(reply.starts_with(r#"{"updated""#), "{reply}");
                answered += 1;
            }
        }
        Result::Ok(sent)
    }));
    let updates = counts.await?.into_iter().sum();
    Ok(Run { updates, notifications: 0, cpu: server.process.cpu_since(cpu_before), started, ended: Instant::now() })
}

/// Calls `send` `rate` times a second, with a connection and its number, until `work` is done. Also returns the rate
/// that was reached. A writer that is held up catches up afterwards.
pub async fn paced_during<T>(
    server: &Server,
    rate: u32,
    send: impl AsyncFn(&mut Http, usize) -> Result,
    work: impl Future<Output = Result<T>>,
) -> Result<(T, f64)> {
    let mut writers = Writers::connect(server, PACED_WRITERS as u16).await?;
    let (sent, done, started) = (Cell::new(0), CancellationToken::new(), tokio::time::Instant::now());
    let gap = Duration::from_secs(1) / rate;
    let keep_sending = async |(writer, http): (usize, &mut Http)| -> Result {
        let mut ticks = tokio::time::interval_at(started + gap * writer as u32, gap * PACED_WRITERS as u32);
        while !done.is_cancelled() && done.run_until_cancelled(ticks.tick()).await.is_some() {
            send(http, writer).await?;
            sent.set(sent.get() + 1);
        }
        Ok(())
    };
    let work = async {
        let _ends_the_writers = done.drop_guard_ref();
        work.await
    };
    let (_, result) =
        tokio::try_join!(try_join_all(writers.connections.iter_mut().enumerate().map(keep_sending)), work)?;
    Ok((result, f64::from(sent.get()) / started.elapsed().as_secs_f64()))
}
