//! The part of the broker's HTTP and WebSocket protocol that the load generator uses, on the broker's own stack.

use std::fmt::Display;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::{Message, Utf8Bytes, WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures_util::{SinkExt, stream};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::Result;

pub const DONE: &str = r#"{"response":{"body":"done","isJson":false}}"#;
const UPDATED: &str = r#"{"updated":{"alias":null}}"#;

pub trait Service: Send + Sync + 'static {
    fn load(&self, turtle: &str) -> Result;
    fn update(&self, sparql: &str) -> Result;
    fn query(&self, sparql: &str) -> Result<Vec<u8>>;
    fn subscribe(&self, sparql: &str, feed: Feed) -> Result;
}

/// Numbers and sends notifications, each encoded once for all its sockets.
pub struct Feed {
    spuid: String,
    /// As JSON.
    alias: String,
    sequence: u64,
    sockets: Vec<UnboundedSender<Utf8Bytes>>,
}

impl Feed {
    /// Takes the contents of three JSON arrays.
    pub fn notify(&mut self, variables: &str, added: impl Display, removed: impl Display) -> Result {
        let Self { spuid, alias, sequence, sockets } = self;
        let text = Utf8Bytes::from(format!(
            "{{\"notification\":{{\"spuid\":\"{spuid}\",\"alias\":{alias},\"sequence\":{sequence},\
             \"addedResults\":{{\"head\":{{\"vars\":[{variables}]}},\"results\":{{\"bindings\":[{added}]}}}},\
             \"removedResults\":{{\"head\":{{\"vars\":[{variables}]}},\"results\":{{\"bindings\":[{removed}]}}}}}}}}"
        ));
        *sequence += 1;
        Ok(sockets.iter().try_for_each(|socket| socket.send(text.clone()))?)
    }

    /// Sends `other` its first result, and from then on the very frames of this feed, which must have had no change.
    pub fn share_with(&mut self, mut other: Self, variables: &str, rows: &str) -> Result {
        other.spuid.clone_from(&self.spuid);
        other.notify(variables, rows, "")?;
        self.sockets.append(&mut other.sockets);
        Ok(())
    }
}

pub async fn serve<S: Service>(service: S) -> Result {
    let update = async |service: State<Arc<S>>, body: String| reply(service.update(&body).map(|()| DONE));
    let routes =
        routes().route("/update", post(update).layer(DefaultBodyLimit::disable())).with_state(Arc::new(service));
    Ok(axum::serve(listen().await?.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await?)
}

/// All but the route for updates.
pub fn routes<S: Service>() -> Router<Arc<S>> {
    Router::new()
        .route("/store", post(async |service: State<Arc<S>>, body: String| reply(service.load(&body))))
        .route("/query", post(async |service: State<Arc<S>>, body: String| reply(service.query(&body))))
        .route("/subscribe", get(upgrade::<S>))
        .layer(DefaultBodyLimit::disable())
}

pub async fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(listener)
}

pub fn reply<T>(outcome: Result<T>) -> std::result::Result<T, (StatusCode, String)> {
    outcome.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
}

async fn upgrade<S: Service>(State(service): State<Arc<S>>, request: WebSocketUpgrade) -> axum::response::Response {
    request.read_buffer_size(4096).on_upgrade(async move |mut socket| {
        if let Err(error) = converse(&*service, &mut socket).await {
            socket.send(Message::text(json!({ "error": error.to_string() }).to_string())).await.ok();
        }
    })
}

async fn converse(service: &impl Service, socket: &mut WebSocket) -> Result {
    let (sender, mut outbox) = mpsc::unbounded_channel();
    let mut ready = Vec::new();
    loop {
        tokio::select! {
            _ = outbox.recv_many(&mut ready, usize::MAX) => {
                socket.send_all(&mut stream::iter(ready.drain(..).map(|text| Ok(Message::Text(text))))).await?;
            }
            message = socket.recv() => {
                let Some(Ok(Message::Text(text))) = message else { return Ok(()) };
                let message = serde_json::from_str::<Value>(&text)?;
                if let Some(sparql) = message["update"]["sparql"].as_str() {
                    service.update(sparql)?;
                    sender.send(Utf8Bytes::from_static(UPDATED))?;
                    continue;
                }
                let request = &message["subscribe"];
                let spuid = format!("sepa://subscription/{}", uuid::Uuid::new_v4());
                let feed = Feed { spuid, alias: request["alias"].to_string(), sequence: 0, sockets: vec![sender.clone()] };
                service.subscribe(request["sparql"].as_str().ok_or("no sparql member")?, feed)?;
            }
        }
    }
}
