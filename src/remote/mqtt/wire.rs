//! Packets over a socket that is kept alive. Every wait here may be cancelled without losing a byte.

use std::num::NonZeroU16;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use bytes::{Buf, BytesMut};
use rmqtt_codec::error::DecodeError;
use rmqtt_codec::{MqttCodec, v3, v5};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep};
use tokio_util::codec::{Decoder, Encoder};

use super::Published;
use super::packets::{Incoming, KEEP_ALIVE, Outgoing};
use super::{Message, Server, Version};
use crate::{Error, Result, memory};

const READ_SIZE: usize = 64 << 10;
const CLOSE_TIME: Duration = Duration::from_secs(1);

/// The packet type of PUBLISH, and the bits of its first byte that hold the QoS.
const PUBLISH: u8 = 3;
const PUBLISH_ACK: u8 = 0x40;
const TOO_LARGE: u8 = 0x95;
const QOS_BITS: u8 = 0b110;

pub(super) struct Wire {
    server: Server,
    version: Version,
    codec: MqttCodec,
    reader: Box<dyn AsyncRead + Send + Sync + Unpin>,
    writer: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    input: BytesMut,
    /// How many more bytes belong to a message that was too long to keep.
    to_skip: usize,
    output: BytesMut,
    is_flushed: bool,
    ping_interval: Duration,
    next_ping: Pin<Box<Sleep>>,
    /// How many pings have been due since the broker last sent something.
    unanswered_pings: u8,
}

impl Wire {
    pub(super) async fn open(server: &Server, version: Version, largest_packet: usize) -> Result<Self> {
        let failed = |error: io::Error| server.failure(error);
        let host = server.host.to_string().replace(['[', ']'], "");
        let socket = TcpStream::connect((host.as_str(), server.port)).await.map_err(failed)?;
        socket.set_nodelay(true).map_err(failed)?;
        let (reader, writer): (Box<dyn AsyncRead + Send + Sync + Unpin>, Box<dyn AsyncWrite + Send + Sync + Unpin>);
        if server.is_tls {
            let name = ServerName::try_from(host).map_err(|error| server.failure(error))?;
            let connector = tokio_rustls::TlsConnector::from(Arc::new(server.tls()?));
            let halves = tokio::io::split(connector.connect(name, socket).await.map_err(failed)?);
            (reader, writer) = (Box::new(halves.0), Box::new(halves.1));
        } else {
            let halves = socket.into_split();
            (reader, writer) = (Box::new(halves.0), Box::new(halves.1));
        }
        // The broker is not told of the limit, since it would then drop longer messages and tell nobody.
        let limit = u32::try_from(largest_packet).unwrap_or(u32::MAX);
        let ping_interval = Duration::from_secs(KEEP_ALIVE.into()) / 2;
        Ok(Self {
            server: server.clone(),
            version,
            codec: match version {
                Version::V3 => MqttCodec::V3(v3::Codec::new(limit)),
                Version::V5 => MqttCodec::V5(v5::Codec::new(limit, 0)),
            },
            reader,
            writer,
            input: BytesMut::new(),
            to_skip: 0,
            output: BytesMut::new(),
            is_flushed: true,
            ping_interval,
            next_ping: Box::pin(tokio::time::sleep(ping_interval)),
            unanswered_pings: 0,
        })
    }

    /// Takes on the limits that the broker has stated.
    pub(super) fn agree(&mut self, keep_alive: Option<u16>, largest_packet: Option<u32>) {
        if let Some(seconds @ 1..KEEP_ALIVE) = keep_alive {
            self.ping_interval = Duration::from_secs(seconds.into()) / 2;
            self.next_ping.as_mut().reset(Instant::now() + self.ping_interval);
        }
        if let (Some(size), MqttCodec::V5(codec)) = (largest_packet, &mut self.codec) {
            codec.set_max_outbound_size(size);
        }
    }

    /// The packet goes out during the next wait. On an error nothing does.
    pub(super) fn send(&mut self, packet: Outgoing<'_>) -> Result<()> {
        let before = self.output.len();
        self.is_flushed = false;
        self.codec.encode(packet.in_version(self.version), &mut self.output).map_err(|error| {
            self.output.truncate(before);
            Error::Remote(format!("<{}> cannot be sent this packet: {error}", self.server))
        })
    }

    pub(super) async fn receive(&mut self) -> Result<Incoming> {
        loop {
            if let Some(packet) = self.decode()? {
                return Ok(packet);
            }
            self.exchange(true).await?;
        }
    }

    pub(super) async fn hold_back(&mut self) -> Error {
        loop {
            if let Err(error) = self.exchange(false).await {
                return error;
            }
        }
    }

    pub(super) async fn close(mut self) {
        _ = self.send(Outgoing::Disconnect);
        let leaving = async {
            flush(&mut self.writer, &mut self.output).await?;
            // Closing with unread input would reset the connection, and the broker could miss the last acknowledgements.
            tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await
        };
        _ = tokio::time::timeout(CLOSE_TIME, leaving).await;
    }

    pub(super) fn failure(&self, cause: impl fmt::Display) -> Error {
        self.server.failure(cause)
    }

    fn decode(&mut self) -> Result<Option<Incoming>> {
        let skipped = self.to_skip.min(self.input.len());
        self.input.advance(skipped);
        self.to_skip -= skipped;
        // Mosquitto answers a message past its limit with a reason that the standard, and so the codec, does not have here.
        if let [PUBLISH_ACK, 3, high, low, TOO_LARGE, ..] | [PUBLISH_ACK, 4, high, low, TOO_LARGE, 0, ..] =
            self.input[..]
        {
            self.input.advance(2 + usize::from(self.input[1]));
            let outcome = Published::Rejected("the message is too large for the MQTT broker".into());
            return Ok(NonZeroU16::new(u16::from_be_bytes([high, low])).map(|id| Incoming::Published(id, outcome)));
        }
        match self.codec.decode(&mut self.input) {
            Ok(packet) => Ok(packet.map(|(packet, _)| packet.into())),
            Err(DecodeError::MaxSizeExceeded { size, .. }) if self.input[0] >> 4 == PUBLISH => {
                Ok(self.skip_message(size as usize).map(Incoming::Message))
            }
            Err(error) => Err(self.failure(format_args!("what it sent is not MQTT {}: {error}", self.version))),
        }
    }

    /// Reads only the topic and the ID of the message that starts the input, once they have arrived. Unless it is
    /// acknowledged, the broker would send it again for ever.
    fn skip_message(&mut self, remaining_length: usize) -> Option<Message> {
        let header_length = 2 + self.input[1..].iter().position(|byte| byte & 0x80 == 0)?;
        let mut rest = &self.input[header_length..];
        let topic_length = rest.try_get_u16().ok()?;
        let (topic, mut rest) = rest.split_at_checked(topic_length.into())?;
        let id = if self.input[0] & QOS_BITS == 0 { None } else { NonZeroU16::new(rest.try_get_u16().ok()?) };
        self.to_skip = header_length + remaining_length;
        Some(Message {
            topic: String::from_utf8_lossy(topic).into_owned(),
            payload: None,
            id,
            comes_with_every_subscribe: false,
        })
    }

    /// Waits until something has been written or read, or a ping is due.
    async fn exchange(&mut self, is_reading: bool) -> Result<()> {
        if is_reading && self.input.capacity() - self.input.len() < READ_SIZE / 16 {
            self.input.reserve(READ_SIZE);
        }
        tokio::select! {
            biased;
            flushed = flush(&mut self.writer, &mut self.output), if !self.is_flushed => {
                self.is_flushed = true;
                flushed.map_err(|error| self.failure(error))
            }
            () = &mut self.next_ping => {
                self.next_ping.as_mut().reset(Instant::now() + self.ping_interval);
                self.unanswered_pings += u8::from(is_reading);
                if self.unanswered_pings > 2 {
                    return Err(self.failure("it has stopped answering"));
                }
                self.send(Outgoing::Ping)
            }
            read = self.reader.read_buf(&mut self.input), if is_reading => match read {
                Ok(0) => Err(self.failure("it closed the connection")),
                Ok(count) => {
                    self.unanswered_pings = 0;
                    memory::claim_growth(self.input.len() - count, self.input.len())
                }
                Err(error) => Err(self.failure(error)),
            },
        }
    }
}

async fn flush(writer: &mut (impl AsyncWrite + Unpin), output: &mut BytesMut) -> io::Result<()> {
    writer.write_all_buf(output).await?;
    writer.flush().await
}
