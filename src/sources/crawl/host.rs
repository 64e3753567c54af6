//! Requests to one host: one at a time, with pauses, and as its robots.txt allows: <https://www.rfc-editor.org/rfc/rfc9309>.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, HeaderMap, HeaderName, HeaderValue, USER_AGENT};
use reqwest::{Response, StatusCode};
use texting_robots::Robot;
use tokio::time::{Instant, sleep_until};
use url::{Origin, Url};

use super::Crawl;
use super::frontier::host_of;
use crate::memory::{self, Reservation};
use crate::net::root_cause;
use crate::remote::{Backoff, redirection, retry_after};
use crate::schedule::{now, timestamp};
use crate::{Error, Result, work};

/// The name that robots.txt and `meta` elements address.
pub(super) const ROBOT: &str = "triplewire";

const TYPES: &str = "text/html, application/xhtml+xml, text/turtle;q=0.9, application/ld+json;q=0.9, \
                     application/n-triples;q=0.9, application/rdf+xml;q=0.8, */*;q=0.1";

const ANSWER_TIME: Duration = Duration::from_secs(60);
/// For a longer `Retry-After`, the host's pages are left to a later run.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_CRAWL_DELAY: f32 = 600.0;
const ATTEMPTS: usize = 3;
/// After this many requests in a row that are not answered, or are put off at each attempt, the run asks the host no more.
const MOST_SILENCES: usize = 5;

/// The standard asks that this much of a robots.txt is read, after this many redirects.
const ROBOTS_BYTES: usize = 500 << 10;
const ROBOTS_REDIRECTS: usize = 5;
/// The parser compiles each rule that has a wildcard.
const WILDCARD_BYTES: usize = 64 << 10;
const MOST_WILDCARD_RULES: usize = 2048;

/// What a site lets robots do. Without a robots.txt that is everything.
#[derive(Default)]
pub(super) struct Rules(Option<Robot>, #[expect(dead_code, reason = "it is held until the rules go")] Reservation);

impl Rules {
    fn parse(mut text: &[u8]) -> Result<Self> {
        if text.len() > ROBOTS_BYTES {
            text = &text[..memchr::memrchr(b'\n', &text[..ROBOTS_BYTES]).unwrap_or(0)];
        }
        let wildcards =
            text.split(|byte| b"\r\n\0".contains(byte)).filter(|it| it.contains(&b'*') || it.contains(&b'$'));
        let (wildcards, mut room) = (wildcards.count(), Reservation::default());
        if wildcards > MOST_WILDCARD_RULES {
            return Err(Error::TooLarge(format!("it has more than {MOST_WILDCARD_RULES} rules with wildcards")));
        }
        room.hold(wildcards * WILDCARD_BYTES + 16 * text.len())?;
        Robot::new(ROBOT, text).map(|robot| Self(Some(robot), room)).map_err(|error| Error::Remote(error.to_string()))
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        self.0.as_ref().is_none_or(|robot| robot.allowed(url.as_str()))
    }

    pub(super) fn sitemaps(&self) -> &[String] {
        self.0.as_ref().map_or(&[], |robot| &robot.sitemaps)
    }

    fn delay(&self) -> Duration {
        let seconds = self.0.as_ref().and_then(|robot| robot.delay).unwrap_or_default();
        Duration::try_from_secs_f32(seconds.min(LONGEST_CRAWL_DELAY)).unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Host {
    /// When its last answer ended.
    answered: Option<Instant>,
    crawl_delay: Duration,
    silences: usize,
    /// Each scheme and port has its own robots.txt.
    rules: HashMap<Origin, Result<Arc<Rules>>>,
}

/// An answer. Only a success of a kind that was wanted has a body, which stops just past the limit.
pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
}

impl Answer {
    pub(super) fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub(super) struct Request<'a> {
    pub url: &'a Url,
    pub headers: HeaderMap,
    pub limit: usize,
    /// Whether the body of an answer with this head is worth reading.
    pub wants: &'a (dyn Fn(&Answer) -> bool + Sync),
}

impl Host {
    /// Those of the URL's site. If they cannot be had, nothing of the site may be fetched.
    pub(super) async fn rules(&mut self, crawl: &Crawl, url: &Url) -> Result<Arc<Rules>> {
        if let Some(known) = self.rules.get(&url.origin()) {
            return known.clone();
        }
        let rules = self.fetch_rules(crawl, url).await;
        let rules =
            rules.map(Arc::new).map_err(|error| Error::Remote(format!("its robots.txt cannot be read: {error}")));
        self.crawl_delay = rules.iter().map(|it| it.delay()).fold(self.crawl_delay, Duration::max);
        self.rules.entry(url.origin()).or_insert(rules).clone()
    }

    async fn fetch_rules(&mut self, crawl: &Crawl, site: &Url) -> Result<Rules> {
        let mut url = site.join("/robots.txt").map_err(|error| Error::Invalid(error.to_string()))?;
        for _ in 0..=ROBOTS_REDIRECTS {
            let plain = [(ACCEPT, "text/plain, */*;q=0.1"), (ACCEPT_ENCODING, "identity")];
            let headers = plain.map(|(name, value)| (name, HeaderValue::from_static(value))).into_iter().collect();
            let answer = self.get(crawl, Request { url: &url, headers, limit: ROBOTS_BYTES, wants: &|_| true }).await?;
            match (redirection(&url, answer.status, &answer.headers), answer.body) {
                (Some(next), _) => url = next,
                (None, Some(text)) => return work::spawn(move || Rules::parse(&text)).await,
                (None, None) if is_transient(answer.status) => return Err(refusal(answer.status)),
                (None, None) => break,
            }
        }
        Ok(Rules::default())
    }

    /// Makes a request when it is the host's turn, and again if the host asks for that. It follows no redirect.
    pub(super) async fn get(&mut self, crawl: &Crawl, mut request: Request<'_>) -> Result<Answer> {
        request.headers.insert(USER_AGENT, crawl.user_agent.clone());
        request.headers.entry(ACCEPT).or_insert(HeaderValue::from_static(TYPES));
        request.headers.entry(ACCEPT_ENCODING).or_insert(HeaderValue::from_static("gzip"));
        let (mut backoff, mut attempts) = (Backoff::new(Duration::from_secs(1), LONGEST_WAIT), 0);
        loop {
            self.wait(crawl, request.url).await?;
            let answer = exchange(crawl, &request).await;
            (self.answered, attempts) = (Some(Instant::now()), attempts + 1);
            let answer = answer.inspect_err(|error| self.silences += usize::from(matches!(error, Error::Remote(_))))?;
            let asked = retry_after(&answer.headers).filter(|_| is_transient(answer.status));
            if asked.is_none() && answer.status != StatusCode::TOO_MANY_REQUESTS {
                self.silences = 0;
                return Ok(answer);
            }
            crawl.pause(host_of(request.url), now() + 1 + backoff.after_failure(asked).as_millis() as i64);
            if attempts == ATTEMPTS {
                self.silences += 1;
                return Ok(answer);
            }
        }
    }

    async fn wait(&self, crawl: &Crawl, url: &Url) -> Result<()> {
        if self.silences >= MOST_SILENCES {
            return Err(Error::Remote(format!("its host has failed to answer {MOST_SILENCES} times in a row")));
        }
        let until = crawl.paused_until(host_of(url));
        let pause = Duration::from_millis(u64::try_from(until - now()).unwrap_or(0));
        if pause > LONGEST_WAIT + Duration::from_millis(1) {
            return Err(Error::Remote(format!("its host has asked to be left alone until {}", timestamp(until))));
        }
        let turn = self.answered.map(|answered| answered + self.crawl_delay.max(crawl.plan.delay));
        let turn = turn.into_iter().fold(Instant::now() + pause, Instant::max);
        if turn > Instant::now() {
            sleep_until(turn).await;
        }
        crawl.source.assignment.lease.clone().held().await;
        Ok(())
    }
}

/// Whether the same request may well get another answer later.
pub(super) fn is_transient(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

pub(super) fn refusal(status: StatusCode) -> Error {
    let cause = format!("the server answered {status}");
    if is_transient(status) { Error::Remote(cause) } else { Error::Invalid(cause) }
}

async fn exchange(crawl: &Crawl, request: &Request<'_>) -> Result<Answer> {
    let (outbound, headers) = (&crawl.config().outbound, request.headers.clone());
    let mut response: Response = outbound.get_once(request.url, headers, &crawl.credentials, ANSWER_TIME).await?;
    let mut answer = Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body: None };
    if answer.status == StatusCode::OK && (request.wants)(&answer) {
        let (body, broken) =
            (answer.body.insert(Vec::new()), |error| format!("the answer broke off: {}", root_cause(&error)));
        while body.len() <= request.limit
            && let Some(chunk) = response.chunk().await.map_err(|error| Error::Remote(broken(error)))?
        {
            memory::append(body, &chunk)?;
        }
    }
    Ok(answer)
}
