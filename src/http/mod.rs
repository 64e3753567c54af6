//! The broker on the network: the SPARQL 1.1 Protocol, the Graph Store Protocol, and SEPA's WebSocket.
//!
//! ```
//! use triplewire::broker::{Broker, Config};
//! use triplewire::http::{Options, Server};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Server::bind(Options { listen: vec!["127.0.0.1:0".parse()?], ..Options::default() })?;
//! println!("Listening on {}", server.addresses()[0]);
//! let broker = Broker::start(Config::default()).await?;
//! # let stop = async {};
//! server.serve(broker, stop).await?;
//! # Ok(()) }
//! ```

mod body;
mod description;
mod encode;
mod graph_store;
mod guard;
mod listen;
mod media;
mod parameters;
mod reply;
mod results;
mod routes;
mod sparql;
mod status;
mod upgrade;

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use self::guard::Guard;
use crate::broker::Broker;
use crate::{Error, Result};

/// How long a stop waits for requests in progress, and then for subscribers to take their last notifications.
const REQUEST_GRACE: Duration = Duration::from_secs(5);
const SOCKET_GRACE: Duration = Duration::from_secs(3);

/// Where a [`Server`] listens, and to whom.
#[derive(Debug, Clone)]
pub struct Options {
    /// Every listener serves every route. Port 0 picks a free one.
    pub listen: Vec<SocketAddr>,
    /// The base of the IRIs that the broker mints. By default, the first listener.
    pub public_url: Option<Url>,
    /// Origins whose pages may use the broker, or `*`.
    pub allow_origins: Vec<String>,
    /// Further names, as `host` or `host:port`, by which clients may address the broker, or `*`.
    pub allow_hosts: Vec<String>,
    /// Whether to serve callers without credentials even beyond loopback.
    pub no_auth: bool,
    /// Bytes in one WebSocket message from a client.
    pub max_frame: usize,
    /// The time between WebSocket pings, which keep proxies from closing a quiet socket.
    pub ping_interval: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: [8000, 9000].map(|port| (Ipv4Addr::LOCALHOST, port).into()).into(),
            public_url: None,
            allow_origins: Vec::new(),
            allow_hosts: Vec::new(),
            no_auth: false,
            max_frame: 16 << 20,
            ping_interval: Duration::from_secs(25),
        }
    }
}

/// Bound listeners. Connections wait until [`Server::serve`] is called.
pub struct Server {
    listeners: Vec<TcpListener>,
    addresses: Vec<SocketAddr>,
    base: Url,
    guard: Guard,
    options: Options,
}

/// What every request can see.
struct App {
    broker: Broker,
    options: Options,
    guard: Guard,
    /// The public URL, ending in a slash. Relative IRIs in requests are resolved against it.
    base: String,
    /// Why the broker no longer takes updates.
    failure: OnceLock<Error>,
    requests: Tasks,
    sockets: Tasks,
    /// Cancelled when the time for a clean stop is over.
    abandon: CancellationToken,
}

/// Tasks that are asked to finish together.
#[derive(Default)]
struct Tasks {
    tracker: TaskTracker,
    finish: CancellationToken,
}

impl Server {
    /// Checks the options and binds the listeners. Needs a tokio runtime.
    pub fn bind(options: Options) -> Result<Self> {
        if let Some(exposed) = options.listen.iter().find(|address| !address.ip().is_loopback() && !options.no_auth) {
            return Err(Error::Forbidden(format!(
                "listening on {exposed} would let anyone on the network read and change the data; \
                 add --no-auth if that is what you want"
            )));
        }
        let (listeners, addresses): (Vec<_>, Vec<_>) =
            options.listen.iter().map(listen::bind).collect::<Result<_>>()?;
        let base = base_url(options.public_url.as_ref(), &addresses)?;
        let guard = Guard::new(&options, &addresses, &base)?;
        Ok(Self { listeners, addresses, base, guard, options })
    }

    /// The address of each listener, with the port that it really has.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Serves `broker` until `stop` resolves. Then answers the requests in progress, stops the broker, sends the last
    /// notifications and closes every socket.
    pub async fn serve(self, broker: Broker, stop: impl Future<Output = ()>) -> Result<()> {
        let app = Arc::new(App {
            broker,
            options: self.options,
            guard: self.guard,
            base: self.base.into(),
            failure: OnceLock::new(),
            requests: Tasks::default(),
            sockets: Tasks::default(),
            abandon: CancellationToken::new(),
        });
        let _abandon_on_return = app.abandon.clone().drop_guard();
        let mut accepting: JoinSet<()> =
            self.listeners.into_iter().map(|listener| listen::accept(listener, Arc::clone(&app))).collect();

        let mut stop = pin!(stop);
        tokio::select! {
            () = &mut stop => {}
            error = app.broker.failed() => {
                tracing::error!(%error, "the broker takes no more updates until it is restarted; reads go on");
                _ = app.failure.set(error);
                stop.await;
            }
        }

        accepting.shutdown().await;
        _ = tokio::time::timeout(REQUEST_GRACE, app.requests.finish()).await;
        let stopped = app.broker.stop().await;
        _ = tokio::time::timeout(SOCKET_GRACE, async { tokio::join!(app.sockets.finish(), app.requests.finish()) })
            .await;
        stopped
    }
}

impl App {
    /// The public URL of a path of this server.
    fn url_of(&self, path: &str) -> String {
        [&self.base, path.strip_prefix('/').unwrap_or(path)].concat()
    }

    fn max_body(&self) -> usize {
        self.broker.config().limits.body
    }
}

impl Tasks {
    async fn finish(&self) {
        self.finish.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

fn base_url(public_url: Option<&Url>, addresses: &[SocketAddr]) -> Result<Url> {
    let text = match (public_url, addresses.first()) {
        (_, None) => return Err(Error::Invalid("there is no address to listen on".into())),
        (Some(url), _) => url.as_str().trim_end_matches('/').to_owned(),
        (None, Some(first)) if first.ip().is_unspecified() => format!("http://localhost:{}", first.port()),
        (None, Some(first)) => format!("http://{first}"),
    };
    Url::parse(&format!("{text}/"))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none())
        .filter(|url| oxiri::Iri::parse(url.as_str()).is_ok())
        .ok_or_else(|| {
            Error::Invalid(format!("--public-url takes an HTTP or HTTPS URL without a query, not \"{text}\""))
        })
}

/// Runs `work` where it may block, off the reactor.
async fn blocking<T: Send + 'static, E: From<Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}
