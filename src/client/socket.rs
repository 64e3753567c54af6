//! A subscription, or a run of updates, on a WebSocket of its own.

use std::time::Duration;

use futures_util::stream::{self, BoxStream};
use futures_util::{SinkExt, StreamExt};
use reqwest::Upgraded;
use reqwest::header::{CONNECTION, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Message, Utf8Bytes};

use super::endpoints::over_http;
use super::{Client, ClientError, Notification, QUERY_DATASET, Result, UPDATE_DATASET, text_of};
use crate::rdf::Term;
use crate::sparql::Request;

/// After this long without a message the broker is pinged, and after as long again it counts as gone.
const SILENCE: Duration = Duration::from_secs(45);

/// The replies to this many updates fit the connection's buffers, so none has to be read while they are sent.
const UPDATES_AT_ONCE: usize = 256;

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
        match self {
            Self::Query(query) => members(query, QUERY_DATASET),
            Self::Named { name, after, epoch } => json!({ "name": name, "after": after, "epoch": epoch }),
        }
    }
}

fn members(request: &Request, [default, named]: [&str; 2]) -> Value {
    let iris = |graphs: &[Term]| graphs.iter().map(|graph| String::from(graph.text())).collect::<Value>();
    json!({ "sparql": text_of(request), default: iris(&request.default_graphs), named: iris(&request.named_graphs) })
}

impl Client {
    /// Runs updates in order, each as a commit of its own, with many in flight. It gives the outcome of each. One that is
    /// refused does not stop the rest. If the connection breaks, all that are not answered have that error.
    pub async fn update_all(&self, updates: impl IntoIterator<Item = impl Into<Request>>) -> Vec<Result<()>> {
        let (updates, mut outcomes) = (updates.into_iter().map(Into::into).collect::<Vec<Request>>(), Vec::new());
        let sending = async {
            let mut socket = self.open().await?;
            for some in updates.chunks(UPDATES_AT_ONCE) {
                for update in some {
                    let message = json!({ "update": members(update, UPDATE_DATASET) });
                    socket.0.feed(Message::text(message.to_string())).await.map_err(broken)?;
                }
                socket.0.flush().await.map_err(broken)?;
                for _ in some {
                    let reply = socket.text().await?;
                    outcomes.push(Notification::parse(&reply).map(drop).inspect_err(|error| self.login.note(error)));
                }
            }
            Ok(())
        };
        let ending = sending.await;
        outcomes.resize(updates.len(), ending);
        outcomes
    }

    /// Subscribes. For a query it returns once the first result is in, so that no later update can be missed.
    pub async fn subscribe(&self, topic: impl Into<Topic>) -> Result<Notifications> {
        let topic = topic.into();
        let mut socket = self.open().await?;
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
        let answer =
            timeout(SILENCE, self.send(request)).await.map_err(|_| broken("the handshake was not answered"))?;
        let upgraded = answer?.upgrade().await;
        let upgraded = upgraded.map_err(|_| ClientError::reply("the server did not open a WebSocket"))?;
        // A result is one message, however large.
        let config = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
        Ok(Socket(WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await))
    }
}

struct Socket(WebSocketStream<Upgraded>);

impl Socket {
    async fn next(&mut self) -> Result<Notification> {
        loop {
            if let Some(notification) = Notification::parse(&self.text().await?)? {
                return Ok(notification);
            }
        }
    }

    async fn text(&mut self) -> Result<Utf8Bytes> {
        let mut has_pinged = false;
        loop {
            match timeout(SILENCE, self.0.next()).await {
                Ok(Some(Ok(Message::Text(text)))) => return Ok(text),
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
