//! Client secrets, which are kept only as salted hashes.

use std::num::NonZeroU32;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use serde::{Deserialize, Serialize};

/// A secret that a person chose may be guessable, so each guess must be costly. A generated one needs no stretching.
const ROUNDS_IF_CHOSEN: NonZeroU32 = NonZeroU32::MIN.saturating_add(600_000 - 1);

/// PBKDF2-HMAC-SHA256 of a secret.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashed {
    rounds: NonZeroU32,
    /// New with every secret, so it also tells one secret from the next.
    pub(super) salt: String,
    hash: String,
}

impl Hashed {
    /// The hash of `chosen`, or else of a new random secret, and that secret.
    pub fn new(chosen: Option<String>) -> (Self, String) {
        let rounds = if chosen.is_some() { ROUNDS_IF_CHOSEN } else { NonZeroU32::MIN };
        let (secret, salt) = (chosen.unwrap_or_else(|| random() + &random()), random());
        let mut hash = [0; 32];
        pbkdf2::derive(PBKDF2_HMAC_SHA256, rounds, salt.as_bytes(), secret.as_bytes(), &mut hash);
        (Self { rounds, salt, hash: URL_SAFE_NO_PAD.encode(hash) }, secret)
    }

    /// Whether checking it takes long enough to hold up other requests.
    pub(super) fn is_slow(&self) -> bool {
        self.rounds > NonZeroU32::MIN
    }

    /// OAuth's clients percent-encode a secret before they put it in a Basic header, and all others do not.
    pub(super) fn matches(&self, secret: &[u8]) -> bool {
        let Ok(hash) = URL_SAFE_NO_PAD.decode(&self.hash) else { return false };
        let is = |secret: &[u8]| {
            pbkdf2::verify(PBKDF2_HMAC_SHA256, self.rounds, self.salt.as_bytes(), secret, &hash).is_ok()
        };
        let spaced: Vec<u8> = secret.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        let decoded: Vec<u8> = percent_encoding::percent_decode(&spaced).collect();
        is(secret) || decoded != secret && is(&decoded)
    }
}

/// 122 bits from the operating system, in hexadecimal.
pub(super) fn random() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
