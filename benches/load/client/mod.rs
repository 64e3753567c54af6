//! Lean clients of the SPARQL protocol and of SEPA's WebSocket messages.

mod http;
mod rows;
mod subscribers;

use std::net::SocketAddr;
use std::time::Duration;

pub use http::Http;
pub use rows::{JsonTerm, Row, TRIPLE_VARIABLES, boolean_term, fresh_rows};
pub use subscribers::{Change, Check, Subscribers};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// How long a server may stay silent when it owes an answer.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long a subscriber may lack a change that has been acknowledged.
pub const CATCH_UP: Duration = Duration::from_secs(10);

trait Transport: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

/// How to reach a server.
pub struct Endpoint {
    pub address: SocketAddr,
    /// A bearer token to send with every request and subscription.
    pub token: Option<String>,
    pub tls: Option<TlsConnector>,
}

impl Endpoint {
    /// Every connection is made here, and both clients take any kind of stream.
    async fn connect(&self) -> crate::Result<Box<dyn Transport>> {
        let stream = TcpStream::connect(self.address).await?;
        stream.set_nodelay(true)?;
        Ok(match &self.tls {
            Some(tls) => Box::new(tls.connect(self.address.ip().into(), stream).await?),
            None => Box::new(stream),
        })
    }

    fn authorization(&self) -> Option<String> {
        self.token.as_ref().map(|token| format!("Bearer {token}"))
    }
}
