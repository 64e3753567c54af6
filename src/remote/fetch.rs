//! A GET whose every answer is the caller's to judge, and that ends when its future is dropped.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, StatusCode};
use url::{Origin, Url};

use super::{
    MAX_REDIRECTS, Outbound, USER_AGENT, client_failure, failure, install_tls_provider, redirection, root_cause,
};
use crate::capped::too_large;
use crate::{Error, Result};

/// How long a server may take to connect or to send its next bytes, and how long for a whole answer.
const STALL_TIME: Duration = Duration::from_secs(30);
const ANSWER_TIME: Duration = Duration::from_secs(900);

/// Headers that only one origin may see.
#[derive(Clone)]
pub struct Credentials {
    /// The scheme, host and port.
    pub origin: Origin,
    /// The headers.
    pub headers: HeaderMap,
}

/// A whole answer.
pub struct Fetched {
    /// Where it came from, after redirects, without a fragment.
    pub url: Url,
    /// Its status.
    pub status: StatusCode,
    headers: HeaderMap,
    /// Its body as sent, if the status is a success.
    pub body: Vec<u8>,
}

impl Fetched {
    /// A header, if it is text.
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Outbound {
    /// Follows redirects to allowed hosts, and reads at most `limit` bytes.
    pub async fn get(&self, url: &Url, headers: HeaderMap, credentials: &Credentials, limit: usize) -> Result<Fetched> {
        let failed = |error: reqwest::Error| failure(url.as_str(), root_cause(&error));
        let mut next = self.permitted(url.as_str())?;
        let client = self.async_client.get_or_init(new_client).as_ref().map_err(Error::clone)?;
        for _ in 0..=MAX_REDIRECTS {
            next.set_fragment(None);
            let mut request = client.get(next.clone()).headers(headers.clone());
            if next.origin() == credentials.origin {
                request = request.headers(credentials.headers.clone());
            }
            let mut response = request.send().await.map_err(failed)?;
            if let Some(target) = redirection(&next, response.status(), response.headers()) {
                next = self.permitted(target.as_str())?;
                continue;
            }
            let (status, mut body) = (response.status(), Vec::new());
            while status.is_success()
                && let Some(chunk) = response.chunk().await.map_err(failed)?
            {
                if body.len() + chunk.len() > limit {
                    return Err(too_large(limit));
                }
                body.extend_from_slice(&chunk);
            }
            return Ok(Fetched { url: next, status, headers: std::mem::take(response.headers_mut()), body });
        }
        Err(failure(url.as_str(), format_args!("it redirected more than {MAX_REDIRECTS} times")))
    }
}

fn new_client() -> Result<Client> {
    install_tls_provider();
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).user_agent(USER_AGENT);
    builder.connect_timeout(STALL_TIME).read_timeout(STALL_TIME).timeout(ANSWER_TIME).build().map_err(client_failure)
}
