//! Connections that each send their next update as soon as the last is acknowledged.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use futures_util::stream::{FuturesUnordered, TryStreamExt};

use crate::Result;
use crate::client::Http;
use crate::server::Server;

/// A timed run goes on for this many updates, so that a slow peer's rate rests on more than one or two.
pub const FEWEST_UPDATES: usize = 20;

#[derive(Clone, Copy)]
pub enum Length {
    Time(Duration),
    Updates(usize),
}

pub struct Run {
    pub updates: usize,
    pub notifications: usize,
    /// The processor time of the server and of the load generator, up to the last acknowledgement.
    pub cpu: Option<[Duration; 2]>,
    started: Instant,
    ended: Instant,
}

impl Run {
    pub fn rate(&self) -> f64 {
        self.updates as f64 / (self.ended - self.started).as_secs_f64()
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
        let (end, fewest) = (Instant::now() + time / 5, self.connections.len());
        self.send_while(|sent| sent < fewest || Instant::now() < end, next).await.map(drop)
    }

    /// Sends the updates that `next` writes.
    pub async fn run(&mut self, length: Length, next: impl FnMut(&mut Vec<u8>) -> Result) -> Result<Run> {
        let (cpu_before, started) = (self.server.cpu_times(), Instant::now());
        let goes_on = |sent| match length {
            Length::Time(time) => sent < FEWEST_UPDATES || started.elapsed() < time,
            Length::Updates(count) => sent < count,
        };
        let updates = self.send_while(goes_on, next).await?;
        let ended = Instant::now();
        let cpu = cpu_before.zip(self.server.cpu_times()).map(|(before, after)| [0, 1].map(|i| after[i] - before[i]));
        Ok(Run { updates, notifications: 0, cpu, started, ended })
    }

    async fn send_while(
        &mut self,
        goes_on: impl Fn(usize) -> bool,
        next: impl FnMut(&mut Vec<u8>) -> Result,
    ) -> Result<usize> {
        let (sent, next) = (Cell::new(0), RefCell::new(next));
        let write = async |http: &mut Http| -> Result {
            let mut update = Vec::new();
            while goes_on(sent.get()) {
                sent.set(sent.get() + 1);
                update.clear();
                next.borrow_mut()(&mut update)?;
                http.update(&update).await?;
            }
            Ok(())
        };
        self.connections.iter_mut().map(write).collect::<FuturesUnordered<_>>().try_collect::<()>().await?;
        Ok(sent.get())
    }
}
