//! The packets that this client uses, in the same terms for both versions of the protocol.

use std::num::NonZeroU16;

use bytes::Bytes;
use rmqtt_codec::types::{Publish, QoS};
use rmqtt_codec::{MqttPacket, v3, v5};

use super::{Login, Message, Published, Session, Version};

/// In seconds, the longest that the client stays silent.
pub(super) const KEEP_ALIVE: u16 = 30;

/// In seconds, how long an MQTT 5 broker keeps a persistent session whose client is away: 30 days.
const SESSION_EXPIRY: u32 = 30 * 86_400;

/// How many messages an MQTT 5 broker may send before the first is acknowledged. They share a sync of the disk.
const RECEIVE_MAXIMUM: Option<NonZeroU16> = NonZeroU16::new(8192);

pub(super) enum Outgoing<'a> {
    Connect(&'a Session, &'a Login),
    Publish { id: NonZeroU16, topic: &'a str, payload: Bytes, is_retained: bool },
    Acknowledge(NonZeroU16),
    Subscribe(NonZeroU16, &'a [String]),
    Unsubscribe(NonZeroU16, &'a [String]),
    Ping,
    Disconnect,
}

pub(super) enum Incoming {
    Connected {
        has_session: bool,
        keep_alive: Option<u16>,
        largest_packet: Option<u32>,
    },
    /// Why the broker will not go on.
    Refused(String),
    Published(NonZeroU16, Published),
    Subscribed,
    Message(Message),
    Other,
}

impl Outgoing<'_> {
    pub(super) fn in_version(self, version: Version) -> MqttPacket {
        match version {
            Version::V3 => MqttPacket::V3(self.v3()),
            Version::V5 => MqttPacket::V5(self.v5()),
        }
    }

    fn v3(self) -> v3::Packet {
        match self {
            Self::Connect(session, login) => v3::Packet::Connect(Box::new(v3::Connect {
                clean_session: !session.is_persistent,
                keep_alive: KEEP_ALIVE,
                client_id: session.client_id.as_str().into(),
                username: login.username.clone().map(Into::into),
                password: login.password.clone().map(Into::into),
                ..v3::Connect::default()
            })),
            Self::Publish { id, topic, payload, is_retained } => {
                v3::Packet::Publish(publish(id, topic, payload, is_retained))
            }
            Self::Acknowledge(packet_id) => v3::Packet::PublishAck { packet_id },
            Self::Subscribe(packet_id, filters) => {
                v3::Packet::Subscribe { packet_id, topic_filters: each_with(filters, QoS::AtLeastOnce) }
            }
            Self::Unsubscribe(packet_id, filters) => {
                v3::Packet::Unsubscribe { packet_id, topic_filters: filters.iter().cloned().map(Into::into).collect() }
            }
            Self::Ping => v3::Packet::PingRequest,
            Self::Disconnect => v3::Packet::Disconnect,
        }
    }

    fn v5(self) -> v5::Packet {
        match self {
            Self::Connect(session, login) => v5::Packet::Connect(Box::new(v5::Connect {
                clean_start: !session.is_persistent,
                session_expiry_interval_secs: if session.is_persistent { SESSION_EXPIRY } else { 0 },
                receive_max: RECEIVE_MAXIMUM,
                keep_alive: KEEP_ALIVE,
                client_id: session.client_id.as_str().into(),
                username: login.username.clone().map(Into::into),
                password: login.password.clone().map(Into::into),
                ..v5::Connect::default()
            })),
            Self::Publish { id, topic, payload, is_retained } => {
                v5::Packet::Publish(publish(id, topic, payload, is_retained))
            }
            Self::Acknowledge(packet_id) => v5::Packet::PublishAck(v5::PublishAck { packet_id, ..Default::default() }),
            Self::Subscribe(packet_id, filters) => {
                // A retained message is then not delivered again for a filter that the session already has.
                let retain_handling = v5::RetainHandling::AtSubscribeNew;
                let options = v5::SubscriptionOptions { qos: QoS::AtLeastOnce, retain_handling, ..Default::default() };
                let topic_filters = each_with(filters, options);
                v5::Packet::Subscribe(v5::Subscribe { packet_id, id: None, user_properties: Vec::new(), topic_filters })
            }
            Self::Unsubscribe(packet_id, filters) => v5::Packet::Unsubscribe(v5::Unsubscribe {
                packet_id,
                user_properties: Vec::new(),
                topic_filters: filters.iter().cloned().map(Into::into).collect(),
            }),
            Self::Ping => v5::Packet::PingRequest,
            Self::Disconnect => v5::Packet::Disconnect(v5::Disconnect::default()),
        }
    }
}

fn each_with<F: From<String>, O: Copy>(filters: &[String], options: O) -> Vec<(F, O)> {
    filters.iter().map(|filter| (filter.clone().into(), options)).collect()
}

fn publish(id: NonZeroU16, topic: &str, payload: Bytes, retain: bool) -> Box<Publish> {
    let (qos, packet_id) = (QoS::AtLeastOnce, Some(id));
    Box::new(Publish { dup: false, retain, qos, topic: topic.into(), packet_id, payload, properties: None })
}

impl From<MqttPacket> for Incoming {
    fn from(packet: MqttPacket) -> Self {
        let is_v3 = matches!(packet, MqttPacket::V3(_));
        match packet {
            MqttPacket::V3(v3::Packet::Publish(it)) | MqttPacket::V5(v5::Packet::Publish(it)) => {
                Self::Message(Message {
                    topic: it.topic.to_string(),
                    payload: Some(it.payload),
                    id: it.packet_id,
                    comes_with_every_subscribe: is_v3 && it.retain && !it.dup,
                })
            }
            MqttPacket::V3(packet) => Self::from_v3(packet),
            MqttPacket::V5(packet) => Self::from_v5(packet),
            MqttPacket::Version(_) => Self::Other,
        }
    }
}

impl Incoming {
    fn from_v3(packet: v3::Packet) -> Self {
        use v3::ConnectAckReason::{BadUserNameOrPassword, ConnectionAccepted, NotAuthorized};
        match packet {
            v3::Packet::ConnectAck(answer) => match answer.return_code {
                ConnectionAccepted => {
                    Self::Connected { has_session: answer.session_present, keep_alive: None, largest_packet: None }
                }
                BadUserNameOrPassword | NotAuthorized => Self::wrong_login(),
                reason => Self::refusal("the connection", reason),
            },
            v3::Packet::PublishAck { packet_id } => Self::Published(packet_id, Published::Accepted),
            v3::Packet::SubscribeAck { status, .. } if status.contains(&v3::SubscribeReturnCode::Failure) => {
                Self::Refused("it refused the subscription".into())
            }
            v3::Packet::SubscribeAck { .. } => Self::Subscribed,
            _ => Self::Other,
        }
    }

    fn from_v5(packet: v5::Packet) -> Self {
        use v5::{ConnectAckReason as Connect, PublishAckReason as Publish};
        match packet {
            v5::Packet::ConnectAck(answer) => match answer.reason_code {
                Connect::Success => Self::Connected {
                    has_session: answer.session_present,
                    keep_alive: answer.server_keepalive_sec,
                    largest_packet: answer.max_packet_size,
                },
                Connect::UnsupportedProtocolVersion => Self::Other,
                Connect::BadUserNameOrPassword | Connect::NotAuthorized => Self::wrong_login(),
                reason => Self::refusal("the connection", reason),
            },
            v5::Packet::PublishAck(answer) => match answer.reason_code {
                Publish::Success | Publish::NoMatchingSubscribers => {
                    Self::Published(answer.packet_id, Published::Accepted)
                }
                reason @ (Publish::TopicNameInvalid | Publish::PayloadFormatInvalid) => {
                    let cause = format!("the MQTT broker refused the message ({reason:?})");
                    Self::Published(answer.packet_id, Published::Rejected(cause))
                }
                reason => Self::refusal("a message", reason),
            },
            // The codes from 128 on are failures.
            v5::Packet::SubscribeAck(answer) => match answer.status.into_iter().find(|it| u8::from(*it) >= 128) {
                Some(reason) => Self::refusal("the subscription", reason),
                None => Self::Subscribed,
            },
            v5::Packet::Disconnect(notice) => Self::Refused(format!("it disconnected ({:?})", notice.reason_code)),
            _ => Self::Other,
        }
    }

    fn wrong_login() -> Self {
        Self::Refused("it refused the login; check \"username\" and \"password\"".into())
    }

    fn refusal(what: &str, reason: impl std::fmt::Debug) -> Self {
        Self::Refused(format!("it refused {what} ({reason:?})"))
    }
}
