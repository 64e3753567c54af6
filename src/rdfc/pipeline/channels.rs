//! The ends of a pipeline's channels that are here, and the way from the orchestrator's messages to them.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::link::Link;
use super::protocol::{Ack, Envelope, Report, Text};
use crate::{Error, Result};

/// Room for waiting messages, in KiB. One that is larger than all of it waits alone.
#[derive(Clone)]
pub(super) struct Room(Arc<Semaphore>, u32);

impl Room {
    pub(super) fn new(bytes: usize) -> Self {
        let size = (bytes >> 10).clamp(1, 1 << 22);
        Self(Arc::new(Semaphore::new(size)), size as u32)
    }

    pub(super) async fn take(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        let size = (bytes >> 10).min(self.1 as usize - 1) as u32 + 1;
        Arc::clone(&self.0).acquire_many_owned(size).await.ok()
    }
}

/// A message for a processor here.
pub(super) struct Arrival {
    pub number: u32,
    /// `None` if it is streamed.
    pub data: Option<Bytes>,
    _room: Option<OwnedSemaphorePermit>,
}

/// A channel closes by losing its entry.
pub(super) struct Channels {
    inputs: HashMap<String, mpsc::UnboundedSender<Arrival>>,
    outputs: HashMap<String, mpsc::Sender<Ack>>,
    room: Room,
}

pub(super) struct Input {
    link: Link,
    channel: String,
    pub arrivals: mpsc::UnboundedReceiver<Arrival>,
}

/// Has at most one message under way.
pub(super) struct Output {
    link: Link,
    channel: String,
    sent: u32,
    acks: mpsc::Receiver<Ack>,
}

impl Channels {
    pub(super) fn new(backlog: usize) -> Self {
        Self { inputs: HashMap::default(), outputs: HashMap::default(), room: Room::new(backlog) }
    }

    pub(super) fn input(&mut self, link: &Link, channel: &str) -> Input {
        let (sender, arrivals) = mpsc::unbounded_channel();
        self.inputs.insert(channel.into(), sender);
        Input { link: link.clone(), channel: channel.into(), arrivals }
    }

    pub(super) fn output(&mut self, link: &Link, channel: &str) -> Output {
        let (sender, acks) = mpsc::channel(1);
        self.outputs.insert(channel.into(), sender);
        Output { link: link.clone(), channel: channel.into(), sent: 0, acks }
    }

    /// Waits only if writers send more than the backlog without waiting for their acknowledgements.
    pub(super) async fn arrive(&self, Envelope { number, channel, data }: Envelope, is_streamed: bool) {
        if let Some(input) = self.inputs.get(&channel) {
            let _room = self.room.take(data.len()).await;
            _ = input.send(Arrival { number, data: (!is_streamed).then_some(data), _room });
        }
    }

    pub(super) fn acknowledge(&self, ack: Ack) {
        if let Some(output) = self.outputs.get(&ack.channel) {
            _ = output.try_send(ack);
        }
    }

    pub(super) fn close(&mut self, channel: &str) {
        self.inputs.remove(channel);
        self.outputs.remove(channel);
    }

    pub(super) fn close_all(&mut self) {
        self.inputs.clear();
        self.outputs.clear();
    }
}

async fn close(link: &Link, channel: String) {
    _ = link.report(Report::Close(Text { text: channel })).await;
}

impl Input {
    pub(super) async fn acknowledge(&self, number: u32) -> Result<()> {
        self.link.report(Report::Processed(Ack { number, channel: self.channel.clone(), error: None })).await
    }

    /// Drops what waits, at once, since the session may need its room. What it returns asks the writer to stop, unless
    /// that has.
    pub(super) fn close(self) -> impl Future<Output = ()> {
        let Self { link, channel, arrivals } = self;
        let is_open = !arrivals.is_closed();
        async move {
            if is_open {
                close(&link, channel).await;
            }
        }
    }
}

impl Output {
    /// Resolves once the reader has acknowledged. Fails with [`Error::Cancelled`] if it closes the channel instead.
    pub(super) async fn send(&mut self, data: Bytes, patience: Duration) -> Result<()> {
        self.sent = self.sent.wrapping_add(1);
        let Self { link, channel, sent: number, acks } = self;
        let sending = async {
            let _call = link.send(Envelope { number: *number, channel: channel.clone(), data }).await?;
            std::future::pending().await
        };
        let ack = tokio::select! {
            biased;
            ack = acks.recv() => ack.ok_or(Error::Cancelled)?,
            failure = sending => return failure,
            () = tokio::time::sleep(patience) => {
                let time = humantime::format_duration(patience);
                let cause = format!("the reader of <{channel}> did not acknowledge within {time} (tw:ackTimeout)");
                return Err(Error::Remote(cause));
            }
        };
        ack.error.map_or(Ok(()), |cause| Err(Error::Remote(format!("the reader of <{channel}> failed: {cause}"))))
    }

    /// Resolves once the reader has closed the channel.
    pub(super) async fn closed(&mut self) {
        while self.acks.recv().await.is_some() {}
    }

    /// A close is never answered with a close.
    pub(super) async fn close(self) {
        if !self.acks.is_closed() {
            close(&self.link, self.channel).await;
        }
    }
}
