//! The sending half of a socket. Messages are queued, and leave together at the next flush.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::Either;
use futures_util::{FutureExt, Sink, SinkExt};
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::broker::Inbox;
use crate::memory::{self, Class, LITTLE, Reservation};
use crate::work::{self, Size};

/// A socket's write buffer never shrinks, so a long message passes through it in fragments of this size.
pub(super) const FRAGMENT: usize = 32 << 10;

/// Buffers for thousands of sockets. The read buffer is zeroed whenever its socket wakes, so it is small.
pub(super) fn config(max_frame: usize) -> WebSocketConfig {
    WebSocketConfig::default()
        .read_buffer_size(2048)
        .write_buffer_size(FRAGMENT)
        // Above any message that echoes a request, and a bound on the pongs owed to a client that never reads.
        .max_write_buffer_size(max_frame.saturating_mul(4).saturating_add(1 << 20))
        .max_frame_size(Some(max_frame))
        .max_message_size(Some(max_frame))
}

/// A client that takes nothing for this long has stalled.
pub(super) const STALL: Duration = Duration::from_secs(2);

pub(super) struct Frames<'a, S> {
    sink: S,
    inbox: &'a Inbox,
    /// Whether a large notification is among those that are being sent.
    pub(super) sends_large: bool,
}

impl<'a, S: Sink<Message, Error = Error> + Unpin> Frames<'a, S> {
    pub(super) fn new(sink: S, inbox: &'a Inbox) -> Self {
        Self { sink, inbox, sends_large: false }
    }

    pub(super) async fn text(&mut self, text: String) -> Result<(), Error> {
        self.write(text.len(), Some(Message::text(text))).await
    }

    /// Queues one text message, which is `head` followed by `tail`.
    pub(super) async fn joined(&mut self, mut head: Vec<u8>, mut tail: Bytes) -> Result<(), Error> {
        self.sends_large |= tail.len() > LITTLE;
        head.extend_from_slice(&next_fragment(&mut tail));
        let (mut fragment, mut kind) = (Bytes::from(head), Data::Text);
        loop {
            let frame = Frame::message(fragment, OpCode::Data(kind), tail.is_empty());
            self.write(FRAGMENT, Some(Message::Frame(frame))).await?;
            if tail.is_empty() {
                return Ok(());
            }
            work::give_way(Size::bytes(FRAGMENT)).await;
            (fragment, kind) = (next_fragment(&mut tail), Data::Continue);
        }
    }

    pub(super) async fn ping(&mut self) -> Result<(), Error> {
        self.write(0, Some(Message::Ping(Bytes::new()))).await
    }

    pub(super) async fn close(&mut self, code: CloseCode, reason: &'static str) -> Result<(), Error> {
        self.sink.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await
    }

    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        self.sends_large = false;
        self.write(0, None).await
    }

    /// Queues a message of this many bytes, or else flushes. While that waits for the client, the message and the full write
    /// buffer count as a backlog. Only closing frees the large notifications of a client that has stalled.
    async fn write(&mut self, bytes: usize, message: Option<Message>) -> Result<(), Error> {
        let Self { sink, inbox, sends_large } = self;
        let mut write = match message {
            Some(message) => Either::Left(sink.feed(message)),
            None => Either::Right(sink.flush()),
        };
        if let Poll::Ready(outcome) = poll_fn(|task| Poll::Ready(write.poll_unpin(task))).await {
            return outcome;
        }
        let mut room = Reservation::of(Class::Backlogs);
        room.force(2 * FRAGMENT + bytes);
        loop {
            // Boxed, so that other sockets do not hold the room for a timer.
            if let Ok(outcome) = Box::pin(tokio::time::timeout(STALL, &mut write)).await {
                return outcome;
            }
            if (*sends_large || inbox.has_large_change()) && memory::is_overdrawn() {
                return Err(std::io::Error::other("its client has stalled, and the broker is short of memory").into());
            }
        }
    }
}

/// Cuts between characters, for the clients that decode each fragment by itself.
fn next_fragment(text: &mut Bytes) -> Bytes {
    match text.iter().skip(FRAGMENT).position(|byte| byte & 0xC0 != 0x80) {
        Some(continuation_bytes) => text.split_to(FRAGMENT + continuation_bytes),
        None => std::mem::take(text),
    }
}
