//! The way out for LOAD, SERVICE, mirrors, sources and pushes, to the hosts that the operator allows and no others.

mod allowed;
mod contexts;
mod fetch;
mod load;
pub(crate) mod mqtt;
mod results;
mod retry;
mod service;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION};
use url::Url;

pub(crate) use self::allowed::HostPattern;
pub(crate) use self::fetch::{Credentials, Fetched};
pub(crate) use self::load::RDF_TYPES;
pub(crate) use self::results::{Bindings, check_finished, read_json_rows};
pub(crate) use self::retry::{Backoff, retry_after};
use crate::net::{install_tls_provider, root_cause};
use crate::{Error, Result};

const MAX_REDIRECTS: usize = 10;
const USER_AGENT: &str = concat!("triplewire/", env!("CARGO_PKG_VERSION"));

/// The broker's way out. The default allows nothing. Its calls that are not async belong off the reactor.
#[derive(Clone, Default)]
pub struct Outbound {
    allowed: Arc<[HostPattern]>,
    contexts: Arc<contexts::Contexts>,
    client: Arc<OnceLock<Result<Client>>>,
    async_client: Arc<OnceLock<Result<reqwest::Client>>>,
    pauses: Arc<service::Pauses>,
}

impl Outbound {
    /// Allows each `host`, on any port, or `host:port`.
    pub fn new(allowed: &[String]) -> Result<Self> {
        let allowed = allowed.iter().map(|host| HostPattern::parse(host, "--allow-outbound")).collect::<Result<_>>()?;
        Ok(Self { allowed, ..Self::default() })
    }

    /// Fails unless `iri` may be fetched.
    pub fn check(&self, iri: &str) -> Result<()> {
        self.permitted(iri).map(drop)
    }

    fn permitted(&self, iri: &str) -> Result<Url> {
        let url = Url::parse(iri).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::Forbidden(format!("<{iri}> is not an HTTP or HTTPS address, so --allow-outbound cannot allow it"))
        })?;
        self.permit(iri, url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())?;
        Ok(url)
    }

    fn permit(&self, iri: &str, host: &str, port: u16) -> Result<()> {
        if self.allowed.iter().any(|allowed| allowed.matches(host, port)) {
            return Ok(());
        }
        Err(Error::Forbidden(format!("the broker may not reach <{iri}>; start it with --allow-outbound {host}:{port}")))
    }

    /// As [`Self::reach`], but fails unless the answer is a whole document. The address may be that of a CONSTRUCT query.
    fn send(&self, iri: &str, time: Duration, request: impl Fn(&Client, Url) -> RequestBuilder) -> Result<Response> {
        let response = self.reach(iri, time, request)?;
        check_finished(response.status(), response.headers()).map_err(|error| failure(iri, error))?;
        if results::is_capped(response.headers()) {
            return Err(failure(iri, "it cut its reply off (X-SPARQL-MaxRows); ask it for less, or raise that limit"));
        }
        Ok(response)
    }

    /// Follows redirects here, so that each is checked and a POST keeps its body. `time` covers them all, and the body.
    fn reach(&self, iri: &str, time: Duration, request: impl Fn(&Client, Url) -> RequestBuilder) -> Result<Response> {
        crate::time_slices::end();
        let mut url = self.permitted(iri)?;
        let client = self.client.get_or_init(new_client).as_ref().map_err(Error::clone)?;
        let started = Instant::now();
        for _ in 0..=MAX_REDIRECTS {
            let response = request(client, url.clone())
                .timeout(time.saturating_sub(started.elapsed()))
                .send()
                .map_err(|error| failure(iri, root_cause(&error)))?;
            match redirection(&url, response.status(), response.headers()) {
                Some(next) => url = self.permitted(next.as_str())?,
                None => return Ok(response),
            }
        }
        Err(failure(iri, format_args!("it redirected more than {MAX_REDIRECTS} times")))
    }
}

fn new_client() -> Result<Client> {
    install_tls_provider();
    Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(USER_AGENT)
        .build()
        .map_err(client_failure)
}

fn client_failure(error: reqwest::Error) -> Error {
    Error::Remote(format!("the HTTP client could not start: {}", root_cause(&error)))
}

/// Where the answer to a request for `url` points, if it is a redirect.
pub(crate) fn redirection(url: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    url.join(headers.get(LOCATION).filter(|_| status.is_redirection())?.to_str().ok()?).ok()
}

fn media_type(response: &Response) -> &str {
    response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn failure(iri: &str, cause: impl std::fmt::Display) -> Error {
    Error::Remote(format!("the request to <{iri}> failed: {cause}"))
}
