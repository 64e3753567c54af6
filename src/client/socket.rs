//! One subscription on a WebSocket of its own.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::Upgraded;
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};

use super::endpoints::over_http;
use super::{Client, ClientError, Notification, Result, text_of};
use crate::rdf::Term;
use crate::sparql::Request;

/// After this long without a message the broker is pinged, and after as long again it counts as gone.
const SILENCE: Duration = Duration::from_secs(45);

/// The notifications of one subscription, which ends when this is dropped. An error is the last item.
pub type Notifications = BoxStream<'static, Result<Notification>>;

/// What to subscribe to.
#[derive(Debug, Clone)]
pub enum Topic {
    /// A query, for as long as the connection lasts.
    Query(Request),
    /// A named subscription.
    Named {
        /// Its name.
        name: String,
        /// The last sequence number that the caller has seen.
        after: Option<u64>,
        /// The epoch that it belonged to.
        epoch: Option<String>,
    },
}

impl From<&str> for Topic {
    fn from(query: &str) -> Self {
        Self::Query(query.into())
    }
}

impl From<Request> for Topic {
    fn from(query: Request) -> Self {
        Self::Query(query)
    }
}

impl Topic {
    /// What follows `subscribe` in a message.
    pub(crate) fn to_json(&self) -> Value {
        let iris = |graphs: &[Term]| graphs.iter().map(|graph| String::from(graph.text())).collect::<Value>();
        match self {
            Self::Query(query) => json!({
                "sparql": text_of(query),
                "default-graph-uri": iris(&query.default_graphs),
                "named-graph-uri": iris(&query.named_graphs),
            }),
            Self::Named { name, after, epoch } => json!({ "name": name, "after": after, "epoch": epoch }),
        }
    }
}

impl Client {
    /// Subscribes. For a query it returns once the first result is in, so that no later update can be missed.
    pub async fn subscribe(&self, topic: impl Into<Topic>) -> Result<Notifications> {
        let topic = topic.into();
        let opening = timeout(SILENCE, self.open()).await;
        let mut socket = opening.map_err(|_| broken("the handshake was not answered"))??;
        socket.0.send(Message::text(json!({ "subscribe": topic.to_json() }).to_string())).await.map_err(broken)?;
        // One who resumes may have missed nothing.
        let resumes = matches!(topic, Topic::Named { after: Some(_), .. });
        let first = if resumes { None } else { Some(Ok(socket.next().await?)) };
        let rest = stream::try_unfold(socket, |mut socket| async move {
            let notification = socket.next().await?;
            Ok(Some((notification, socket)))
        });
        Ok(stream::iter(first).chain(rest).boxed())
    }

    /// The handshake goes through the HTTP client, and so has its TLS settings and credentials.
    async fn open(&self) -> Result<Socket> {
        let request = self.http.get(over_http(self.endpoints.subscribe.clone()));
        let request = request.header(CONNECTION, "Upgrade").header(UPGRADE, "websocket");
        let request = request.header(SEC_WEBSOCKET_VERSION, "13").header(SEC_WEBSOCKET_KEY, generate_key());
        let upgraded = self.send(request).await?.upgrade().await;
        let upgraded = upgraded.map_err(|_| ClientError::reply("the server did not open a WebSocket"))?;
        // A result is one message, however large.
        let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        Ok(Socket(WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await))
    }
}

struct Socket(WebSocketStream<Upgraded>);

impl Socket {
    async fn next(&mut self) -> Result<Notification> {
        let mut has_pinged = false;
        loop {
            match timeout(SILENCE, self.0.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => match Notification::parse(&text)? {
                    Some(notification) => return Ok(notification),
                    None => has_pinged = false,
                },
                Ok(Some(Ok(Message::Close(_))) | None) => return Err(broken("the broker closed it")),
                Ok(Some(Ok(_))) => has_pinged = false,
                Ok(Some(Err(error))) => return Err(broken(error)),
                Err(_) if has_pinged => return Err(broken("the broker has gone silent")),
                Err(_) => {
                    self.0.send(Message::Ping(Default::default())).await.map_err(broken)?;
                    has_pinged = true;
                }
            }
        }
    }
}

fn broken(cause: impl std::fmt::Display) -> ClientError {
    ClientError::Connection(format!("the connection broke: {cause}"))
}
