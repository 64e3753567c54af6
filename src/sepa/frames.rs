//! The sending half of a socket. Messages are queued, and leave together at the next flush.

use bytes::Bytes;
use futures_util::{Sink, SinkExt};
use tokio_tungstenite::tungstenite::protocol::frame::Frame;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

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

pub(super) struct Frames<S>(pub(super) S);

impl<S: Sink<Message, Error = Error> + Unpin> Frames<S> {
    pub(super) async fn text(&mut self, text: String) -> Result<(), Error> {
        self.0.feed(Message::text(text)).await
    }

    /// Queues one text message, which is `head` followed by `tail`.
    pub(super) async fn joined(&mut self, mut head: Vec<u8>, mut tail: Bytes) -> Result<(), Error> {
        head.extend_from_slice(&next_fragment(&mut tail));
        self.0.feed(Message::Frame(Frame::message(head, OpCode::Data(Data::Text), tail.is_empty()))).await?;
        while !tail.is_empty() {
            let fragment = next_fragment(&mut tail);
            self.0
                .feed(Message::Frame(Frame::message(fragment, OpCode::Data(Data::Continue), tail.is_empty())))
                .await?;
        }
        Ok(())
    }

    pub(super) async fn ping(&mut self) -> Result<(), Error> {
        self.0.feed(Message::Ping(Bytes::new())).await
    }

    pub(super) async fn close(&mut self, code: CloseCode, reason: &'static str) -> Result<(), Error> {
        self.0.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await
    }

    pub(super) async fn flush(&mut self) -> Result<(), Error> {
        self.0.flush().await
    }
}

/// Cuts between characters, for the clients that decode each fragment by itself.
fn next_fragment(text: &mut Bytes) -> Bytes {
    match text.iter().skip(FRAGMENT).position(|byte| byte & 0xC0 != 0x80) {
        Some(continuation_bytes) => text.split_to(FRAGMENT + continuation_bytes),
        None => std::mem::take(text),
    }
}
