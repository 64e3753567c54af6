//! Listening sockets, and a task for each connection.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};

use super::{App, routes};
use crate::{Error, Result};

/// Room for every subscriber to reconnect at once after a restart.
const BACKLOG: u32 = 4096;

/// Accepting fails when descriptors run out, and would fail again at once.
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(super) fn bind(address: &SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bind = || -> io::Result<_> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let another program take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(*address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    bind().map_err(|error| Error::Invalid(format!("cannot listen on {address}: {error}; --listen sets the address")))
}

pub(super) async fn accept(listener: TcpListener, app: Arc<App>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                // This fails only on a connection that is closed already.
                _ = stream.set_nodelay(true);
                app.requests.tracker.spawn(serve(stream, Arc::clone(&app)));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, app: Arc<App>) {
    let service = service_fn(|request| routes::respond(&app, request).map(Ok::<_, Infallible>));
    let mut connection = pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades());
    // Polling a token takes its lock, so each connection has its own.
    let finish = app.requests.finish.child_token();
    let served = match finish.run_until_cancelled(connection.as_mut()).await {
        Some(served) => Some(served),
        None => {
            connection.as_mut().graceful_shutdown();
            app.abandon.run_until_cancelled(connection).await
        }
    };
    if let Some(Err(error)) = served {
        tracing::debug!(%error, "an HTTP connection broke");
    }
}
