//! Requests whose every answer is the caller's to judge, and that end when their future is dropped.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use url::{Origin, Url};

use super::{
    MAX_REDIRECTS, Outbound, USER_AGENT, client_failure, failure, install_tls_provider, redirection, root_cause,
};
use crate::capped::too_large;
use crate::{Error, Result, memory};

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

impl Credentials {
    fn headers_for(&self, url: &Url) -> HeaderMap {
        if url.origin() == self.origin { self.headers.clone() } else { HeaderMap::new() }
    }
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

    /// How long the server asks to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        super::retry_after(&self.headers)
    }
}

impl Outbound {
    /// Follows redirects to allowed hosts, and reads at most `limit` bytes.
    pub(crate) async fn get(
        &self,
        url: &Url,
        headers: HeaderMap,
        credentials: &Credentials,
        limit: usize,
    ) -> Result<Fetched> {
        let (end, mut response) =
            self.follow(url, credentials, |client, url| client.get(url).headers(headers.clone())).await?;
        let (status, mut body) = (response.status(), Vec::new());
        while status.is_success()
            && let Some(chunk) = response.chunk().await.map_err(|error| failure(url.as_str(), root_cause(&error)))?
        {
            if body.len() + chunk.len() > limit {
                return Err(too_large(limit));
            }
            memory::append(&mut body, &chunk)?;
        }
        Ok(Fetched { url: end, status, headers: std::mem::take(response.headers_mut()), body })
    }

    /// The head of the answer to one request, also if that is a redirect. `time` covers the body too.
    pub(crate) async fn get_once(
        &self,
        url: &Url,
        headers: HeaderMap,
        credentials: &Credentials,
        time: Duration,
    ) -> Result<Response> {
        let request = self.async_client()?.get(self.permitted(url.as_str())?).headers(headers).timeout(time);
        request
            .headers(credentials.headers_for(url))
            .send()
            .await
            .map_err(|error| failure(url.as_str(), root_cause(&error)))
    }

    fn async_client(&self) -> Result<&Client> {
        self.async_client.get_or_init(new_client).as_ref().map_err(Error::clone)
    }

    /// Repeats a safe request at each redirect to an allowed host. Returns the last URL, and the head of its answer.
    ///
    /// A POST is never repeated: the success of another address, such as a login page, says nothing about its effect.
    pub(crate) async fn follow(
        &self,
        url: &Url,
        credentials: &Credentials,
        request: impl Fn(&Client, Url) -> RequestBuilder,
    ) -> Result<(Url, Response)> {
        let failed = |error: reqwest::Error| failure(url.as_str(), root_cause(&error));
        let (mut next, client) = (self.permitted(url.as_str())?, self.async_client()?);
        for _ in 0..=MAX_REDIRECTS {
            next.set_fragment(None);
            let request =
                request(client, next.clone()).headers(credentials.headers_for(&next)).build().map_err(failed)?;
            let is_safe = request.method().is_safe();
            let response = client.execute(request).await.map_err(failed)?;
            match redirection(&next, response.status(), response.headers()) {
                Some(target) if is_safe => next = self.permitted(target.as_str())?,
                _ => return Ok((next, response)),
            }
        }
        Err(failure(url.as_str(), format_args!("it redirected more than {MAX_REDIRECTS} times")))
    }
}

fn new_client() -> Result<Client> {
    install_tls_provider();
    let builder = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).user_agent(USER_AGENT);
    builder.connect_timeout(STALL_TIME).read_timeout(STALL_TIME).timeout(ANSWER_TIME).build().map_err(client_failure)
}
