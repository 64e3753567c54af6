//! A client of the user's MQTT broker, at QoS 1: <https://docs.oasis-open.org/mqtt/mqtt/v5.0/mqtt-v5.0.html>.
//!
//! A [`Connection`] has no task and no queue of its own. It reads only while its owner asks for a message, so an owner
//! that is behind holds the broker back. After an error it is of no more use, and the owner makes another.

mod packets;
mod server;
#[cfg(test)]
mod tests;
mod wire;

use std::num::NonZeroU16;
use std::time::Duration;

use bytes::Bytes;

use self::packets::{Incoming, Outgoing};
pub(crate) use self::server::{Login, Server, Version, check_filter, check_topic, escape_level, overlap};
use self::wire::Wire;
use super::Outbound;
use crate::{Error, Result};

/// How long a broker may take to accept a connection, or to acknowledge a message.
const ANSWER_TIME: Duration = Duration::from_secs(30);

/// Who connects.
pub(crate) struct Session {
    /// A broker ends the older of two connections that have the same one.
    pub client_id: String,
    /// Whether the broker keeps the subscriptions, and their messages, while the client is away.
    pub is_persistent: bool,
    /// The most bytes of a packet that are held in memory.
    pub largest_packet: usize,
}

/// What a subscription delivered.
pub(crate) struct Message {
    pub topic: String,
    /// `None` if the message was longer than [`Session::largest_packet`].
    pub payload: Option<Bytes>,
    /// What acknowledges it. A message at QoS 0 has none.
    pub id: Option<NonZeroU16>,
    /// Whether it is a retained message of MQTT 3.1.1, which is sent even for a filter that the session already had.
    pub comes_with_every_subscribe: bool,
}

/// What a subscriber is told.
pub(crate) enum Event {
    /// The broker has accepted the filters of [`Connection::subscribe`].
    Subscribed,
    Message(Message),
}

/// The broker's answer to a message.
#[derive(Debug, PartialEq)]
pub(crate) enum Published {
    Accepted,
    /// The message itself is at fault, so it would be refused again. The connection is still of use.
    Rejected(String),
}

pub(crate) struct Connection {
    wire: Wire,
    has_session: bool,
    last_id: NonZeroU16,
}

impl Outbound {
    /// Fails unless the broker may be reached. The host and port that are checked are those that are connected to.
    pub(crate) fn check_mqtt(&self, server: &Server) -> Result<()> {
        self.permit(&server.to_string(), &server.host.to_string(), server.port)
    }

    /// Without a version in the login, it tries MQTT 5 and then 3.1.1.
    pub(crate) async fn connect_mqtt(&self, server: &Server, session: &Session) -> Result<Connection> {
        self.check_mqtt(server)?;
        let connecting = async {
            let first = server.login.version.unwrap_or(Version::V5);
            match Connection::open(server, session, first).await? {
                Err(_) if server.login.version.is_none() => Connection::open(server, session, Version::V3).await?,
                opened => opened,
            }
        };
        tokio::time::timeout(ANSWER_TIME, connecting).await.unwrap_or_else(|_| Err(server.failure(silence())))
    }
}

impl Connection {
    /// The inner error is one that another version of the protocol might not meet.
    async fn open(server: &Server, session: &Session, version: Version) -> Result<Result<Self>> {
        let mut wire = Wire::open(server, version, session.largest_packet).await?;
        wire.send(Outgoing::Connect(session, &server.login))?;
        Ok(match wire.receive().await {
            Ok(Incoming::Connected { has_session, keep_alive, largest_packet }) => {
                wire.agree(keep_alive, largest_packet);
                Ok(Self { wire, has_session, last_id: NonZeroU16::MIN })
            }
            Ok(Incoming::Refused(reason)) => return Err(server.failure(reason)),
            Ok(_) => Err(server.failure(format_args!("it does not speak MQTT {version}"))),
            Err(error) => Err(error),
        })
    }

    /// Whether the broker still had the session, and so has its subscriptions.
    pub(crate) fn has_session(&self) -> bool {
        self.has_session
    }

    fn next_id(&mut self) -> NonZeroU16 {
        self.last_id = self.last_id.checked_add(1).unwrap_or(NonZeroU16::MIN);
        self.last_id
    }

    /// Sends a message, and waits until the broker has taken it over. The topic must pass [`check_topic`].
    pub(crate) async fn publish(&mut self, topic: &str, payload: Bytes, is_retained: bool) -> Result<Published> {
        let id = self.next_id();
        if let Err(error) = self.wire.send(Outgoing::Publish { id, topic, payload, is_retained }) {
            return Ok(Published::Rejected(error.to_string()));
        }
        let acknowledged = async {
            loop {
                match self.next_packet().await? {
                    Incoming::Published(of, outcome) if of == id => return Ok(outcome),
                    _ => {}
                }
            }
        };
        tokio::time::timeout(ANSWER_TIME, acknowledged).await.unwrap_or_else(|_| Err(self.wire.failure(silence())))
    }

    /// Keeps a publisher's connection alive until it fails. It may be cancelled at any time.
    pub(crate) async fn idle(&mut self) -> Error {
        loop {
            if let Err(error) = self.next_packet().await {
                return error;
            }
        }
    }

    /// Asks to give up the filters `old`, and for those that are `new`. [`Self::receive`] gives the answer.
    pub(crate) fn subscribe(&mut self, old: &[String], new: &[String]) -> Result<()> {
        if !old.is_empty() {
            let id = self.next_id();
            self.wire.send(Outgoing::Unsubscribe(id, old))?;
        }
        let id = self.next_id();
        self.wire.send(Outgoing::Subscribe(id, new))
    }

    /// It may be cancelled at any time, and loses nothing.
    pub(crate) async fn receive(&mut self) -> Result<Event> {
        loop {
            match self.next_packet().await? {
                Incoming::Message(message) => return Ok(Event::Message(message)),
                Incoming::Subscribed => return Ok(Event::Subscribed),
                _ => {}
            }
        }
    }

    /// Messages must be acknowledged in the order in which they came. This is sent during the next wait.
    pub(crate) fn acknowledge(&mut self, id: NonZeroU16) -> Result<()> {
        self.wire.send(Outgoing::Acknowledge(id))
    }

    /// Keeps a subscriber's connection alive, but takes no messages, until it fails. It may be cancelled at any time.
    pub(crate) async fn hold_back(&mut self) -> Error {
        self.wire.hold_back().await
    }

    /// Sends what is still to be sent, and takes leave.
    pub(crate) async fn close(self) {
        self.wire.close().await;
    }

    async fn next_packet(&mut self) -> Result<Incoming> {
        match self.wire.receive().await? {
            Incoming::Refused(reason) => Err(self.wire.failure(reason)),
            packet => Ok(packet),
        }
    }
}

fn silence() -> String {
    format!("it did not answer within {} s", ANSWER_TIME.as_secs())
}
