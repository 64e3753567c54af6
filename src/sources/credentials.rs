//! The `token` and `headers` with which a mirror or a source fetches.

use std::collections::BTreeMap;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::remote::Credentials;
use crate::{Error, Result};

/// The headers that a fetch or its connection sets.
const RESERVED_HEADERS: [&str; 8] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept",
    "accept-encoding",
    "if-none-match",
    "range",
];

/// They go only to the origin of `url`.
pub(super) fn credentials(url: &Url, token: Option<&str>, given: &BTreeMap<String, String>) -> Result<Credentials> {
    let bearer = token.map(|token| (AUTHORIZATION.to_string(), format!("Bearer {token}")));
    let mut headers = HeaderMap::new();
    for (name, value) in given.clone().into_iter().chain(bearer) {
        let invalid = |cause| Error::Invalid(format!("the header \"{name}\" {cause}"));
        let key = HeaderName::try_from(&name).ok().filter(|key| !RESERVED_HEADERS.contains(&key.as_str()));
        let mut value = HeaderValue::try_from(value).map_err(|_| invalid("has a value that HTTP cannot carry"))?;
        value.set_sensitive(true);
        let earlier = headers.try_insert(key.ok_or_else(|| invalid("cannot be set"))?, value);
        if earlier.map_err(|_| invalid("is one too many"))?.is_some() {
            return Err(invalid("is given twice, or beside a token"));
        }
    }
    Ok(Credentials { origin: url.origin(), headers })
}
