//! Keeps web pages away from a broker that needs no credentials, unless the operator lets them in.
//!
//! A page on another site betrays itself by `Origin`. One whose own name has been pointed at this machine (DNS
//! rebinding) betrays itself by `Host`.

use std::net::{IpAddr, SocketAddr};

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::Options;
use crate::remote::HostPattern;
use crate::{Error, Result};

const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
pub(super) const SEC_FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
const SEC_FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
const EXPOSED: HeaderValue =
    HeaderValue::from_static("etag, location, quads-added, quads-removed, retry-after, x-total-count");

pub(super) struct Guard {
    /// `None` allows any.
    hosts: Option<Vec<HostPattern>>,
    /// Those allowed and the broker's own, as browsers spell them. `None` allows any.
    origins: Option<Vec<String>>,
    /// The port of a `Host` that has none.
    usual_port: u16,
    beyond_loopback: bool,
    allows_other_origins: bool,
}

impl Guard {
    pub(super) fn new(options: &Options, addresses: &[SocketAddr], public_url: &Url) -> Result<Self> {
        let mut origins = vec![public_url.origin().ascii_serialization()];
        let scheme = options.scheme();
        for address in addresses {
            origins.push(origin_of(&format!("{scheme}://localhost:{}", address.port()))?);
            origins.extend(origin_of(&format!("{scheme}://{address}")).ok());
        }
        for allowed in options.allow_origins.iter().filter(|allowed| *allowed != "*") {
            origins.push(origin_of(allowed)?);
        }
        let named_hosts = options.allow_hosts.iter().map(String::as_str).filter(|allowed| *allowed != "*");
        let hosts = named_hosts.chain(["localhost"]).chain(public_url.host_str());
        let hosts = hosts.map(|host| HostPattern::parse(host, "--allow-host")).collect::<Result<_>>()?;
        let is_limited = |allowed: &[String]| allowed.iter().all(|allowed| allowed != "*");
        Ok(Self {
            hosts: is_limited(&options.allow_hosts).then_some(hosts),
            origins: is_limited(&options.allow_origins).then_some(origins),
            usual_port: if public_url.scheme() == "https" { 443 } else { 80 },
            beyond_loopback: addresses.iter().any(|address| !address.ip().is_loopback()),
            allows_other_origins: !options.allow_origins.is_empty(),
        })
    }

    /// Refuses a foreign request, and returns the origin of one that has any. What `is_public` is open to every origin.
    pub(super) fn admit<'a>(&self, headers: &'a HeaderMap, is_public: bool) -> Result<Option<&'a HeaderValue>> {
        let host = headers.get(header::HOST).map(text);
        if let Some(host) = host.filter(|host| !self.is_own_host(host)) {
            return Err(Error::Forbidden(format!(
                "the broker is not known by the name \"{host}\"; start it with --allow-host for that name"
            )));
        }
        let origin = headers.get(header::ORIGIN);
        match origin.map(text) {
            _ if is_public => Ok(origin),
            Some(origin) if !self.is_allowed_origin(origin, host) => Err(Error::Forbidden(format!(
                "pages from \"{origin}\" may not use the broker; start it with --allow-origin for that origin"
            ))),
            None if self.origins.is_some() && is_embedded_by_another_site(headers) => Err(Error::Forbidden(
                "another site may not embed the broker's replies; fetch them from an origin named by --allow-origin"
                    .into(),
            )),
            _ => Ok(origin),
        }
    }

    /// Lets the page at an admitted `origin` read a response.
    pub(super) fn share(&self, origin: Option<&HeaderValue>, headers: &mut HeaderMap) {
        if let Some(origin) = origin {
            headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
            headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, EXPOSED);
        }
        if origin.is_some() || self.allows_other_origins {
            headers.append(header::VARY, HeaderValue::from_static("origin"));
        }
    }

    fn is_own_host(&self, authority: &str) -> bool {
        let Some(hosts) = &self.hosts else { return true };
        let Some((host, port)) = HostPattern::split(authority) else { return false };
        // An address cannot be rebound, and behind address translation the broker cannot know its own.
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        address.is_ok_and(|address| address.is_loopback() || self.beyond_loopback)
            || hosts.iter().any(|allowed| allowed.matches(host, port.unwrap_or(self.usual_port)))
    }

    /// Clients other than browsers send the address that they connect to, some without a scheme.
    fn is_allowed_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let authority = origin.split_once("://").map_or(origin, |(_, authority)| authority);
        host.is_some_and(|host| host.eq_ignore_ascii_case(authority))
            || self.origins.as_ref().is_none_or(|origins| origins.iter().any(|allowed| allowed == origin))
    }
}

/// Lets any page read a response. It is the same for all origins, so a cache keeps one copy.
pub(super) fn share_with_all(headers: &mut HeaderMap) {
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, HeaderValue::from_static("*"));
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, EXPOSED);
}

/// Answers OPTIONS, which a browser sends before a request that a plain form could not make.
pub(super) fn preflight(request: &HeaderMap, methods: &'static str) -> Response {
    let mut response = (StatusCode::NO_CONTENT, [(header::ALLOW, methods)]).into_response();
    if request.contains_key(header::ACCESS_CONTROL_REQUEST_METHOD) {
        let headers = response.headers_mut();
        headers.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static(methods));
        headers.insert(header::ACCESS_CONTROL_MAX_AGE, HeaderValue::from_static("7200"));
        if let Some(requested) = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
            headers.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, requested.clone());
        }
    }
    response
}

/// An image or script tag sends no `Origin`. It could change nothing, but it could run queries and time them.
fn is_embedded_by_another_site(headers: &HeaderMap) -> bool {
    headers.get(SEC_FETCH_SITE).is_some_and(|site| site == "cross-site" || site == "same-site")
        && headers.get(SEC_FETCH_MODE).is_some_and(|mode| mode != "navigate")
}

fn text(value: &HeaderValue) -> &str {
    value.to_str().unwrap_or("(not ASCII)")
}

fn origin_of(text: &str) -> Result<String> {
    let url =
        Url::parse(text).ok().filter(|url| url.has_host() && matches!(url.path(), "" | "/") && !text.contains('*'));
    match url {
        Some(url) => Ok(format!("{}://{}", url.scheme(), url.authority())),
        None if text == "null" => Ok(text.into()),
        None => {
            Err(Error::Invalid(format!("--allow-origin takes an origin such as https://example.org, not \"{text}\"")))
        }
    }
}
