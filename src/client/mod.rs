//! A client of a running broker.
//!
//! ```no_run
//! use futures_util::TryStreamExt;
//! use triplewire::client::Client;
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new("http://localhost:8000")?;
//! let mut oven = client.subscribe("SELECT ?t { <urn:oven> <urn:temp> ?t }").await?;
//! client.update("INSERT DATA { <urn:oven> <urn:temp> 180 }").await?;
//! while let Some(change) = oven.try_next().await? {
//!     for row in &change.added {
//!         println!("{}", row["t"]);
//!     }
//! }
//! # Ok(()) }
//! ```

mod answer;
mod endpoints;
mod error;
mod follow;
mod login;
mod socket;

use std::sync::Arc;
use std::time::Duration;

pub use oxigraph::model::Term;
pub use oxigraph::sparql::results::QuerySolution as Row;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Method, RequestBuilder, Response};
use url::Url;

pub(crate) use self::answer::ROWS_TYPE;
pub use self::answer::{Answer, Notification};
pub use self::endpoints::Endpoints;
pub use self::error::ClientError;
pub use self::follow::Event;
pub use self::login::Credentials;
use self::login::Login;
pub use self::socket::{Notifications, Topic};
use crate::net::{install_tls_provider, is_loopback, root_cause};
use crate::sparql::Request;

type Result<T, E = ClientError> = std::result::Result<T, E>;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const QUERY_DATASET: [&str; 2] = ["default-graph-uri", "named-graph-uri"];
const UPDATE_DATASET: [&str; 2] = ["using-graph-uri", "using-named-graph-uri"];

/// How a [`Client`] proves who it is, and whom it believes.
#[derive(Clone, Default)]
pub struct Options {
    /// What it logs in with.
    pub credentials: Option<Credentials>,
    /// Where an id and a secret are exchanged for tokens. Without it they go to the broker itself.
    pub token_url: Option<Url>,
    /// The `scope` to ask for there, which Entra needs.
    pub token_scope: Option<String>,
    /// The `audience` to ask for there, which Auth0 needs.
    pub token_audience: Option<String>,
    /// Certificates in PEM to trust in place of the system's.
    pub certificates: Option<Vec<u8>>,
}

/// A cheap handle, whose clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoints: Arc<Endpoints>,
    login: Arc<Login>,
}

impl Client {
    /// A client without credentials of the broker at `url`. Nothing is sent yet.
    pub fn new(url: &str) -> Result<Self> {
        Self::with(url.parse()?, Options::default())
    }

    /// A client of the broker at these addresses.
    pub fn with(endpoints: Endpoints, options: Options) -> Result<Self> {
        let unusable =
            |error: reqwest::Error| ClientError::Settings(format!("cannot set up TLS: {}", root_cause(&error)));
        let urls = || [&endpoints.query, &endpoints.update, &endpoints.subscribe].into_iter().chain(&options.token_url);
        install_tls_provider();
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("triplewire/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIME);
        if is_loopback(&endpoints.query) {
            http = http.no_proxy();
        }
        if let Some(pem) = &options.certificates {
            let certificates = Certificate::from_pem_bundle(pem).map_err(unusable)?;
            if certificates.is_empty() {
                return Err(ClientError::Settings("the certificates to trust are not in PEM".into()));
            }
            http = http.tls_certs_only(certificates);
        } else if urls().all(|url| matches!(url.scheme(), "http" | "ws")) {
            // Reading the system's certificates takes longer than a request, and fails where there are none.
            http = http.tls_certs_only([]);
        }
        let login = Login::new(options).into();
        Ok(Self { http: http.build().map_err(unusable)?, endpoints: endpoints.into(), login })
    }

    /// Asks a query. CONSTRUCT and DESCRIBE give rows of `subject`, `predicate` and `object`.
    pub async fn query(&self, query: impl Into<Request>) -> Result<Answer> {
        Answer::parse(&self.query_as(query.into(), ROWS_TYPE).await?.bytes().await?)
    }

    /// Runs an update, and returns once it is committed. It is never sent twice.
    pub async fn update(&self, update: impl Into<Request>) -> Result<()> {
        let request = self.post(&self.endpoints.update, "application/sparql-update", update.into(), UPDATE_DATASET);
        self.send(request).await?.bytes().await?;
        Ok(())
    }

    /// The reply to a query in the given media type, with its body yet to be read.
    pub(crate) async fn query_as(&self, query: Request, accept: &str) -> Result<Response> {
        let request = self.post(&self.endpoints.query, "application/sparql-query", query, QUERY_DATASET);
        self.send(request.header(ACCEPT, accept)).await
    }

    /// As [`Self::query_as`], in a form. Every store takes that, and some take nothing else.
    pub(crate) async fn query_in_form(&self, query: &str, accept: &str) -> Result<Response> {
        self.send(self.http.post(self.endpoints.query.clone()).form(&[("query", query)]).header(ACCEPT, accept)).await
    }

    /// A request for another of the broker's routes.
    pub(crate) fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.endpoints.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self.http.request(method, url)
    }

    /// Sends a request with the client's credentials. A refusal becomes an error.
    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let outcome = error::accepted(self.login.sign(&self.http, request).await?.send().await?).await;
        outcome.inspect_err(|error| self.login.note(error))
    }

    fn post(&self, url: &Url, media_type: &str, request: Request, [default, named]: [&str; 2]) -> RequestBuilder {
        let defaults = request.default_graphs.iter().map(|graph| (default, graph.text()));
        let dataset: Vec<_> = defaults.chain(request.named_graphs.iter().map(|graph| (named, graph.text()))).collect();
        self.http.post(url.clone()).query(&dataset).header(CONTENT_TYPE, media_type).body(text_of(&request))
    }
}

/// The protocol has no place for a base IRI but the text.
fn text_of(request: &Request) -> String {
    match &request.base {
        Some(base) => format!("BASE <{base}> {}", request.text.trim_start_matches('\u{feff}')),
        None => request.text.clone(),
    }
}
