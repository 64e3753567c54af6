//! The addresses of a broker.

use std::str::FromStr;

use url::Url;

use super::ClientError;

/// A URL for each kind of request. Parse one from the broker's own URL, or get one from a profile.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoints {
    /// For queries.
    pub query: Url,
    /// For updates.
    pub update: Url,
    /// For the WebSocket.
    pub subscribe: Url,
    /// What the other routes, such as `store`, are under.
    pub base: Url,
}

impl Endpoints {
    /// The usual routes, around a query endpoint.
    pub fn beside(query: Url) -> Self {
        let mut base = query.clone();
        let folder = query.path().rsplit_once('/').map_or("", |(folder, _)| folder);
        base.set_path(&format!("{}/", folder.strip_suffix("/secure").unwrap_or(folder)));
        base.set_query(None);
        Self { query, ..Self::under(base) }
    }

    fn under(base: Url) -> Self {
        let route = |name| base.join(name).unwrap_or_else(|_| base.clone());
        Self { query: route("query"), update: route("update"), subscribe: route("subscribe"), base }
    }
}

/// Takes the broker's URL, or that of one of its SPARQL routes.
impl FromStr for Endpoints {
    type Err = ClientError;

    fn from_str(text: &str) -> Result<Self, ClientError> {
        let unfit = || ClientError::Settings("the broker's URL must be like http://localhost:8000".into());
        let url = Url::parse(text).ok().map(over_http);
        let mut url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(unfit)?;
        let path = url.path().trim_end_matches('/').to_owned();
        url.set_path(&path);
        if ["/query", "/update", "/sparql", "/subscribe"].iter().any(|route| path.ends_with(route)) {
            return Ok(Self::under(Self::beside(url).base));
        }
        url.set_path(&format!("{path}/"));
        Ok(Self::under(url))
    }
}

/// The URL to which a WebSocket's handshake goes.
pub(super) fn over_http(mut url: Url) -> Url {
    match url.scheme() {
        "ws" => _ = url.set_scheme("http"),
        "wss" => _ = url.set_scheme("https"),
        _ => {}
    }
    url
}
