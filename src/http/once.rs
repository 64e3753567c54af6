//! The `Idempotency-Key` header: <https://datatracker.ietf.org/doc/draft-ietf-httpapi-idempotency-key-header/>.

use axum::http::{HeaderMap, HeaderName};

use crate::limits::LONGEST_KEY;
use crate::{Error, Result};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

/// The draft puts a key in quotes, and most clients do not. Both spellings are one key.
pub(crate) fn key(headers: &HeaderMap) -> Result<Option<&[u8]>> {
    let mut values = headers.get_all(IDEMPOTENCY_KEY).into_iter().map(|value| value.as_bytes());
    let Some(value) = values.next() else { return Ok(None) };
    let key = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value);
    if key.is_empty() || key.len() > LONGEST_KEY || values.next().is_some() {
        return Err(Error::Invalid(format!("a request may have one Idempotency-Key, of 1 to {LONGEST_KEY} bytes")));
    }
    Ok(Some(key))
}
