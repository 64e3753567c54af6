//! The messages of the gRPC service `rdfc.Runner`, with the field numbers of `@rdfc/proto` 0.1.3.

use bytes::Bytes;
use prost::{Message, Oneof};

pub const CONNECT: &str = "/rdfc.Runner/connect";
pub const SEND_STREAM: &str = "/rdfc.Runner/sendStreamMessage";
pub const RECEIVE_STREAM: &str = "/rdfc.Runner/receiveStreamMessage";
pub const LOG: &str = "/rdfc.Runner/logStream";

#[derive(Clone, Message)]
pub struct FromRunner {
    #[prost(oneof = "Report", tags = "1, 2, 3, 4, 5")]
    pub inner: Option<Report>,
}

#[derive(Clone, Oneof)]
pub enum Report {
    #[prost(message, tag = "1")]
    Initialized(Initialized),
    #[prost(message, tag = "2")]
    Close(Text),
    #[prost(message, tag = "3")]
    Identify(Text),
    #[prost(message, tag = "4")]
    Message(Envelope),
    #[prost(message, tag = "5")]
    Processed(Ack),
}

/// Field 6, the text of the whole pipeline, is of no use here and is skipped.
#[derive(Clone, Message)]
pub struct ToRunner {
    #[prost(oneof = "Order", tags = "1, 2, 3, 4, 5, 7")]
    pub inner: Option<Order>,
}

#[derive(Clone, Oneof)]
pub enum Order {
    #[prost(message, tag = "1")]
    Processor(Processor),
    #[prost(message, tag = "2")]
    Start(()),
    #[prost(message, tag = "3")]
    Message(Envelope),
    #[prost(message, tag = "4")]
    Close(Text),
    /// Its data has to be fetched.
    #[prost(message, tag = "5")]
    StreamMessage(Envelope),
    #[prost(message, tag = "7")]
    Processed(Ack),
}

/// Any message that is one string: a runner's or a channel's IRI, or the cause of an error.
#[derive(Clone, Message)]
pub struct Text {
    #[prost(string, tag = "1")]
    pub text: String,
}

#[derive(Clone, Message)]
pub struct Processor {
    #[prost(string, tag = "1")]
    pub uri: String,
    #[prost(string, tag = "3")]
    pub arguments: String,
}

#[derive(Clone, Message)]
pub struct Initialized {
    #[prost(string, tag = "1")]
    pub uri: String,
    #[prost(message, optional, tag = "2")]
    pub error: Option<Text>,
}

/// The number is the sender's own on the way to the orchestrator, and the orchestrator's on the way from it.
#[derive(Clone, Message)]
pub struct Envelope {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(string, tag = "2")]
    pub channel: String,
    #[prost(bytes = "bytes", tag = "3")]
    pub data: Bytes,
}

#[derive(Clone, Message)]
pub struct Ack {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(string, tag = "2")]
    pub channel: String,
    #[prost(string, optional, tag = "3")]
    pub error: Option<String>,
}

/// Has exactly one of its fields.
#[derive(Clone, Message)]
pub struct StreamChunk {
    #[prost(message, optional, tag = "1")]
    pub id: Option<StreamId>,
    #[prost(message, optional, tag = "2")]
    pub data: Option<Chunk>,
}

#[derive(Clone, Message)]
pub struct StreamId {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(string, tag = "2")]
    pub channel: String,
    #[prost(string, tag = "3")]
    pub runner: String,
}

#[derive(Clone, Message)]
pub struct Chunk {
    #[prost(bytes = "bytes", tag = "1")]
    pub data: Bytes,
}

/// Has exactly one of its fields: the message that is wanted, or the chunk that has arrived.
#[derive(Clone, Message)]
pub struct StreamControl {
    #[prost(uint32, optional, tag = "1")]
    pub message: Option<u32>,
    #[prost(uint32, optional, tag = "2")]
    pub chunk: Option<u32>,
}

#[derive(Clone, Message)]
pub struct LogEntry {
    #[prost(string, tag = "1")]
    pub level: String,
    #[prost(string, tag = "2")]
    pub text: String,
    #[prost(string, repeated, tag = "3")]
    pub entities: Vec<String>,
}
