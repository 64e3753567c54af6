//! What a client presents, before anything is known about it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::Denial;
use super::registry::LONGEST_NAME;

const LONGEST: usize = 32 << 10;

/// The credentials of one request. There is no `Debug`, so they cannot slip into a log.
pub enum Credentials<'a> {
    /// A token.
    Bearer(&'a str),
    /// A client's id and secret, from a Basic header or a form.
    Secret {
        /// The id.
        name: String,
        /// The secret.
        secret: Vec<u8>,
    },
}

impl<'a> Credentials<'a> {
    /// Reads an `Authorization` header, or a message's `authorization`. SEPA's Python client sends a token bare.
    pub fn parse(authorization: &'a [u8]) -> Result<Self, Denial> {
        let text = str::from_utf8(authorization).ok().filter(|text| text.len() <= LONGEST);
        let text = text.ok_or(Denial::Malformed("the credentials are not text of at most 32 KiB"))?.trim_ascii();
        let (scheme, value) = text.split_once(' ').unwrap_or(("bearer", text));
        if scheme.eq_ignore_ascii_case("bearer") {
            Ok(Self::Bearer(value.trim_ascii()))
        } else if scheme.eq_ignore_ascii_case("basic") {
            Self::basic(value.trim_ascii())
        } else {
            Err(Denial::Scheme)
        }
    }

    fn basic(encoded: &str) -> Result<Self, Denial> {
        let unreadable = |_| Denial::Malformed("the Basic credentials are not in base64");
        let mut pair = STANDARD_PAD_INDIFFERENT.decode(encoded).map_err(unreadable)?;
        let colon = memchr::memchr(b':', &pair).ok_or(Denial::NoColon)?;
        let name = percent_encoding::percent_decode(&pair[..colon]).decode_utf8().map_err(|_| Denial::Secret)?;
        let name = Some(name.into_owned()).filter(|name| name.len() <= LONGEST_NAME).ok_or(Denial::Secret)?;
        pair.drain(..=colon);
        Ok(Self::Secret { name, secret: pair })
    }
}
