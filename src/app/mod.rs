//! Puts a broker, its protocols and its background tasks together behind its listeners.

mod backup;
mod channels;
mod definitions;
mod guard;
mod home;
pub(crate) mod kinds;
mod listen;
mod metrics;
mod oauth;
mod openapi;
mod options;
mod profiles;
mod routes;
mod status;
mod streams;
mod upgrade;

use std::net::SocketAddr;
use std::ops::Deref;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use url::Url;

pub(crate) use self::backup::LEFT_OUT;
use self::definitions::{owners, sources};
use self::guard::Guard;
pub use self::options::Options;
use crate::auth::{Auth, Certificate, Gate, Identity, Quota};
use crate::broker::{Broker, CREDENTIALS};
use crate::formats::channel;
use crate::http::{self, Tasks};
use crate::training::Trainings;
use crate::{Error, Result};

/// How long a stop waits for requests in progress, and then for subscribers to take their last notifications.
const REQUEST_GRACE: Duration = Duration::from_secs(5);
const SOCKET_GRACE: Duration = Duration::from_secs(3);

/// Connections from an address that is at its limit, which may still say who they are, or hear why they are refused.
const OVERFLOW: usize = 64;

/// Bound listeners. Connections wait until [`Server::serve`] is called.
pub struct Server {
    listeners: Vec<TcpListener>,
    addresses: Vec<SocketAddr>,
    /// The port for orchestrators, and its description.
    runner: Option<(TcpListener, String)>,
    base: Url,
    guard: Guard,
    gate: Gate,
    certificate: Option<Arc<Certificate>>,
    options: Options,
    has_joined: bool,
}

/// A running server.
struct App {
    http: http::Context,
    options: Options,
    guard: Guard,
    overflow: Arc<Quota>,
    tls: Option<TlsAcceptor>,
    /// The caller of routes that hold no data.
    nobody: Identity,
    owners: owners::Owners,
    intakes: sources::Intakes,
    trainings: Arc<Trainings>,
    channels: channel::Context,
    /// What `/rdfc.ttl` serves.
    runner: Option<String>,
    /// Why the broker no longer takes updates.
    failure: OnceLock<Error>,
    sockets: Tasks,
    /// Cancelled when the time for a clean stop is over.
    abandon: CancellationToken,
}

impl Deref for App {
    type Target = http::Context;

    fn deref(&self) -> &Self::Target {
        &self.http
    }
}

impl Server {
    /// Checks the options and binds the listeners. Needs a tokio runtime.
    pub fn bind(options: Options) -> Result<Self> {
        let exposed = options.listen.iter().chain(&options.rdfc_listen).find(|address| !address.ip().is_loopback());
        if let (Some(exposed), None, false) = (exposed, &options.auth, options.no_auth) {
            return Err(Error::Forbidden(format!(
                "listening on {exposed} would let anyone on the network read and change the data; \
                 add --secure or --auth to ask for credentials, or --no-auth if that is what you want"
            )));
        }
        if exposed.is_some() && options.auth.is_some() && options.tls.is_none() && options.trusted_proxies.is_empty() {
            tracing::warn!("credentials will cross the network unencrypted; use --secure, or a proxy that ends TLS");
        }
        let (listeners, addresses): (Vec<_>, Vec<_>) =
            options.listen.iter().map(|address| listen::bind(address, "--listen")).collect::<Result<_>>()?;
        let base = base_url(&options, &addresses)?;
        let guard = Guard::new(&options, &addresses, &base)?;
        let certificate = options.tls.as_ref().map(|tls| Certificate::open(tls, base.host_str())).transpose()?;
        let gate = Gate::new(options.auth.clone().map(Auth::open).transpose()?, &options.client_limits);
        let runner = channels::bind(&options, &base)?;
        Ok(Self { listeners, addresses, runner, base, guard, gate, certificate, options, has_joined: false })
    }

    /// The address of each listener, with the port that it really has.
    pub fn addresses(&self) -> &[SocketAddr] {
        &self.addresses
    }

    /// Takes up the clients and the signing key of the broker's cluster, if it has one. [`Self::serve`] does so otherwise.
    pub async fn join(&mut self, broker: &Broker) -> Result<()> {
        if std::mem::replace(&mut self.has_joined, true) {
            return Ok(());
        }
        match &mut self.gate.auth {
            Some(auth) => auth.join(broker).await,
            None if self.options.no_auth || broker.metadata().with_prefix(CREDENTIALS).is_empty() => Ok(()),
            None => Err(Error::Forbidden(
                "the cluster has been run with --auth, and this node would let anyone read and change its data; \
                 add --secure or --auth, or --no-auth if that is what you want"
                    .into(),
            )),
        }
    }

    /// Serves `broker` until `stop` resolves. Then answers the requests in progress, stops the broker, sends the last
    /// notifications and closes every socket.
    pub async fn serve(mut self, broker: Broker, stop: impl Future<Output = ()>) -> Result<()> {
        self.join(&broker).await?;
        let tls = self.certificate.as_ref().map(Certificate::server_config).transpose()?;
        #[cfg_attr(not(feature = "grpc"), expect(unused_variables))]
        let (gate, requests, (port, runner)) = (Arc::new(self.gate), Tasks::default(), self.runner.unzip());
        let channels = channel::Context {
            broker: broker.clone(),
            gate: Arc::clone(&gate),
            base: self.base.to_string(),
            stopping: requests.finish.child_token(),
            tasks: requests.tracker.clone(),
        };
        let app = Arc::new(App {
            http: http::Context {
                broker,
                gate,
                base: self.base.into(),
                ping_interval: self.options.ping_interval,
                requests,
            },
            options: self.options,
            guard: self.guard,
            overflow: Quota::new(OVERFLOW, "connections that are being refused"),
            tls: tls.map(|config| Arc::new(config).into()),
            nobody: Identity::nobody(),
            owners: owners::Owners::default(),
            intakes: sources::Intakes::default(),
            trainings: Arc::default(),
            channels,
            runner,
            failure: OnceLock::new(),
            sockets: Tasks::default(),
            abandon: CancellationToken::new(),
        });
        let _abandon_on_return = app.abandon.clone().drop_guard();
        let following = owners::follow(Arc::clone(&app));
        owners::adopt(&app).await?;
        kinds::supervise(&app.broker, Some(app.base.clone()), Arc::clone(&app.trainings)).await?;
        let mut accepting: JoinSet<()> =
            self.listeners.into_iter().map(|listener| listen::accept(listener, Arc::clone(&app))).collect();
        accepting.spawn(keep_current(Arc::clone(&app.gate), self.certificate));
        accepting.spawn(following);
        #[cfg(feature = "grpc")]
        if let Some(port) = port {
            accepting.spawn(channels::accept(port, Arc::clone(&app)));
        }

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
        _ = tokio::join!(tokio::time::timeout(REQUEST_GRACE, app.requests.finish()), app.broker.stop_tasks());
        let stopped = app.broker.stop().await;
        _ = tokio::time::timeout(SOCKET_GRACE, async { tokio::join!(app.sockets.finish(), app.requests.finish()) })
            .await;
        stopped
    }
}

async fn keep_current(gate: Arc<Gate>, certificate: Option<Arc<Certificate>>) {
    let clients = OptionFuture::from(gate.auth.as_ref().map(Auth::keep_current));
    tokio::join!(clients, OptionFuture::from(certificate.as_deref().map(Certificate::keep_current)));
}

fn base_url(options: &Options, addresses: &[SocketAddr]) -> Result<Url> {
    let scheme = options.scheme();
    let text = match (&options.public_url, addresses.first()) {
        (_, None) => return Err(Error::Invalid("there is no address to listen on".into())),
        (Some(url), _) => url.as_str().trim_end_matches('/').to_owned(),
        (None, Some(first)) if first.ip().is_unspecified() => format!("{scheme}://localhost:{}", first.port()),
        (None, Some(first)) => format!("{scheme}://{first}"),
    };
    Url::parse(&format!("{text}/"))
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none())
        .filter(|url| oxiri::Iri::parse(url.as_str()).is_ok())
        .ok_or_else(|| {
            Error::Invalid(format!("--public-url takes an HTTP or HTTPS URL without a query, not \"{text}\""))
        })
}
