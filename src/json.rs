//! The JSON that the broker stores or passes between its nodes, and room for that of clients.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::memory::{LITTLE, Reservation};
use crate::{Error, Result};

pub(crate) fn encode(value: &impl Serialize) -> Result<Bytes> {
    serde_json::to_vec(value).map(Bytes::from).map_err(|error| Error::Internal(error.to_string()))
}

/// `what` names it in the error, which quotes none of it, since it may hold secrets.
pub(crate) fn decode<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::Storage(format!("{what} is malformed at byte {}", error.column())))
}

/// What a value may take once it is parsed.
pub(crate) const BYTES_A_VALUE: usize = 256;

/// Room to parse a client's JSON. Every value but the first follows a comma or an opening bracket.
pub(crate) fn room_for(json: &[u8], bytes_a_value: usize) -> Result<Reservation> {
    let mut room = Reservation::default();
    // The quick count includes those in strings, of which SPARQL has many.
    if memchr::memchr3_iter(b',', b'[', b'{', json).nth(LITTLE / bytes_a_value).is_some() {
        let (mut values, mut is_in_string, mut bytes) = (0, false, json.iter());
        while let Some(byte) = bytes.next() {
            match byte {
                b'"' => is_in_string = !is_in_string,
                b'\\' => _ = bytes.next(),
                b',' | b'[' | b'{' => values += usize::from(!is_in_string),
                _ => {}
            }
        }
        room.cover(values * bytes_a_value)?;
    }
    Ok(room)
}

/// A text that changes whenever the value does. Without the key, it says nothing about the value.
pub(crate) fn tag(key: u64, value: &impl Serialize) -> String {
    format!("{:016x}", siphasher::sip::SipHasher13::new_with_keys(key, 0).hash(&encode(value).unwrap_or_default()))
}
