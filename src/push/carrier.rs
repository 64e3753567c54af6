//! The way of one message to a reader that listens: a POST, a text frame, or an MQTT message.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderValue, StatusCode, header};
use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{SinkExt, StreamExt};
use reqwest::{Client, RequestBuilder, Response, Upgraded};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message as Frame, Utf8Bytes};
use url::Url;

use super::composer::Message;
use super::target::{Address, Target};
use super::webhook::{self, Secret};
use crate::broker::{Lease, Subscription};
use crate::net::root_cause;
use crate::remote::mqtt::{self, Published, check_topic};
use crate::remote::{Credentials, Outbound, redirection, retry_after};
use crate::{Error, Result};

/// For one attempt, with its connection.
const PATIENCE: Duration = Duration::from_secs(30);

/// A reader has nothing to say, so little of what it does say is read.
const LONGEST_REPLY: usize = 1 << 20;

/// The answers that blame a message's content. Others, such as 401 and 404, would be the same for any message.
const REJECTIONS: [StatusCode; 3] =
    [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

/// Why the reader does not have a message. The cause is [`Error::Gone`] if it wants no more.
pub(super) struct Failure {
    pub cause: Error,
    pub retry_after: Option<Duration>,
    /// Whether the message itself is at fault, so that it would be rejected again.
    pub is_final: bool,
}

impl From<Error> for Failure {
    fn from(cause: Error) -> Self {
        Self { cause, retry_after: None, is_final: false }
    }
}

fn failure(error: impl std::error::Error) -> Error {
    Error::Remote(root_cause(&error))
}

pub(super) fn reader_gone() -> Error {
    Error::Gone("the reader answered 410 Gone, so nothing more is sent until the subscription is PUT again".into())
}

pub(super) struct Carrier {
    source: Arc<Subscription>,
    lease: Lease,
    way: Box<Way>,
}

/// A connection is kept from one message to the next, unless it has failed.
#[expect(clippy::large_enum_variant, reason = "a push has one, in a box")]
enum Way {
    Post(Destination),
    Socket(Destination, Option<WebSocketStream<Upgraded>>),
    Mqtt(Publisher, Option<mqtt::Connection>),
}

struct Publisher {
    outbound: Outbound,
    server: mqtt::Server,
    is_retained: bool,
}

struct Destination {
    outbound: Outbound,
    url: Url,
    credentials: Credentials,
    secret: Option<Secret>,
    media_type: &'static str,
    subscription: String,
}

impl Carrier {
    pub(super) fn new(outbound: Outbound, target: &Target, source: Arc<Subscription>, lease: Lease) -> Result<Self> {
        let destination = |url: Url| {
            let credentials = Credentials { origin: url.origin(), headers: target.headers()? };
            let (subscription, media_type) = (source.id().into(), target.encoding()?.format.media_type());
            let (outbound, secret) = (outbound.clone(), target.secret()?);
            Ok::<_, Error>(Destination { outbound, url, credentials, secret, media_type, subscription })
        };
        let way = match target.address()? {
            Address::Http(url) => Way::Post(destination(url)?),
            Address::Socket(url) => Way::Socket(destination(url)?, None),
            Address::Mqtt(server, _) => Way::Mqtt(Publisher { outbound, server, is_retained: target.retain }, None),
        };
        Ok(Self { source, lease, way: way.into() })
    }

    /// Waits until no other node can be sending. Call it before each [`Self::deliver`].
    pub(super) async fn ready(&mut self) {
        self.lease.held().await;
    }

    /// Succeeds only if the reader has the message.
    pub(super) async fn deliver(&mut self, message: &Message) -> Result<(), Failure> {
        // An owner who may no longer read gets nothing more, not even what was waiting.
        if let Some(cause @ Error::Forbidden(_)) = self.source.paused_because() {
            return Err(cause.into());
        }
        let attempt = async {
            match &mut *self.way {
                Way::Post(to) => to.post(message).await,
                Way::Socket(to, socket) => to.write(socket, message).await,
                Way::Mqtt(to, connection) => to.publish(connection, message).await,
            }
        };
        let late =
            |_| Error::Remote(format!("the reader did not answer within {}", humantime::format_duration(PATIENCE)));
        tokio::time::timeout(PATIENCE, attempt).await.map_err(late)?
    }

    /// Answers the reader's pings between messages, and notices if it leaves.
    pub(super) async fn idle(&mut self) -> std::convert::Infallible {
        match &mut *self.way {
            Way::Post(_) => {}
            Way::Socket(_, kept) => {
                while let Some(socket) = kept
                    && let Some(Ok(_)) = socket.next().await
                {}
                *kept = None;
            }
            Way::Mqtt(_, kept) => {
                OptionFuture::from(kept.as_mut().map(mqtt::Connection::idle)).await;
                *kept = None;
            }
        }
        std::future::pending().await
    }
}

impl Publisher {
    async fn publish(&self, kept: &mut Option<mqtt::Connection>, message: &Message) -> Result<(), Failure> {
        let rejection = |cause| Failure { cause, retry_after: None, is_final: true };
        let topic = message.topic.as_deref().unwrap_or_default();
        check_topic(topic).map_err(rejection)?;
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => {
                // Every broker takes an ID of 23 letters and digits.
                let client_id = format!("triplewire{:013x}", fastrand::u64(..1 << 52));
                let session = mqtt::Session { client_id, is_persistent: false, largest_packet: LONGEST_REPLY };
                self.outbound.connect_mqtt(&self.server, &session).await?
            }
        };
        let outcome = connection.publish(topic, message.body.clone(), self.is_retained).await?;
        *kept = Some(connection);
        match outcome {
            Published::Accepted => Ok(()),
            Published::Rejected(cause) => Err(rejection(Error::Remote(cause))),
        }
    }
}

impl Destination {
    /// The protocol has no acknowledgement, but a reader answers a ping only after it has read what came before.
    async fn write(&self, kept: &mut Option<WebSocketStream<Upgraded>>, message: &Message) -> Result<(), Failure> {
        let mut socket = match kept.take() {
            Some(socket) => socket,
            None => self.connect(&message.epoch).await?,
        };
        let mark = Bytes::from(format!("{} {}", message.sequence, message.part));
        socket.feed(Frame::Text(Utf8Bytes::try_from(message.body.clone()).map_err(failure)?)).await.map_err(failure)?;
        socket.send(Frame::Ping(mark.clone())).await.map_err(failure)?;
        while let Some(frame) = socket.next().await {
            if matches!(frame.map_err(failure)?, Frame::Pong(answer) if answer == mark) {
                *kept = Some(socket);
                return Ok(());
            }
        }
        Err(Error::Remote("the reader closed the connection".into()).into())
    }

    async fn post(&self, message: &Message) -> Result<(), Failure> {
        let headers = webhook::headers(&self.subscription, message, self.secret.as_ref());
        let request = |client: &Client, url| {
            let request = client.post(url).header(header::CONTENT_TYPE, self.media_type);
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
            request.header("triplewire-sequence", message.sequence).body(message.body.clone())
        };
        let mut response = self.send(&message.epoch, request, StatusCode::is_success).await?;
        // A connection is used again only once its reply has been read.
        if response.content_length().is_some_and(|length| length <= LONGEST_REPLY as u64) {
            while let Ok(Some(_)) = response.chunk().await {}
        }
        Ok(())
    }

    async fn connect(&self, epoch: &str) -> Result<WebSocketStream<Upgraded>, Failure> {
        let key = generate_key();
        let request = |client: &Client, url| {
            let request = client.get(url).header(header::CONNECTION, "Upgrade").header(header::UPGRADE, "websocket");
            request.header(header::SEC_WEBSOCKET_VERSION, "13").header(header::SEC_WEBSOCKET_KEY, &key)
        };
        let response = self.send(epoch, request, |status| *status == StatusCode::SWITCHING_PROTOCOLS).await;
        // A handshake has no message to blame.
        let response = response.map_err(|failure| Failure { is_final: false, ..failure })?;
        let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT).map(HeaderValue::as_bytes);
        if accept != Some(derive_accept_key(key.as_bytes()).as_bytes()) {
            return Err(Error::Remote("the reader's answer is not a WebSocket handshake".into()).into());
        }
        let limit = Some(LONGEST_REPLY);
        let config = WebSocketConfig::default().read_buffer_size(2048).max_frame_size(limit).max_message_size(limit);
        let connection = response.upgrade().await.map_err(failure)?;
        Ok(WebSocketStream::from_raw_socket(connection, Role::Client, Some(config)).await)
    }

    async fn send(
        &self,
        epoch: &str,
        request: impl Fn(&Client, Url) -> RequestBuilder,
        is_wanted: fn(&StatusCode) -> bool,
    ) -> Result<Response, Failure> {
        let labelled = |client: &Client, url| {
            request(client, url).header("triplewire-subscription", &self.subscription).header("triplewire-epoch", epoch)
        };
        let (url, response) = self.outbound.follow(&self.url, &self.credentials, labelled).await?;
        let status = response.status();
        if is_wanted(&status) {
            return Ok(response);
        }
        let cause = match redirection(&url, status, response.headers()) {
            Some(target) => Error::Remote(format!(
                "the reader answered {status}, and a push follows no redirect; if the reader has moved to <{target}>, \
                 make that the URL"
            )),
            None if status == StatusCode::GONE => reader_gone(),
            None => Error::Remote(format!("the reader answered {status}")),
        };
        Err(Failure { cause, retry_after: retry_after(response.headers()), is_final: REJECTIONS.contains(&status) })
    }
}
