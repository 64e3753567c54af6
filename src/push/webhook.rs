//! The headers that identify and sign a POST, as Standard Webhooks has them: <https://www.standardwebhooks.com>.

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::{digest, hmac};

use super::composer::Message;

pub(super) const ID: &str = "webhook-id";
pub(super) const TIMESTAMP: &str = "webhook-timestamp";
pub(super) const SIGNATURE: &str = "webhook-signature";

/// The key that a sender and a reader share.
pub(super) struct Secret(hmac::Key);

impl Secret {
    /// Takes 24 to 64 bytes in base64. As in the readers' libraries, the prefix `whsec_` is optional.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let key = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(text)).ok()?;
        (24..=64).contains(&key.len()).then(|| Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }

    fn sign(&self, id: &str, timestamp: u64, body: &[u8]) -> String {
        let mut signature = hmac::Context::with_key(&self.0);
        signature.update(format!("{id}.{timestamp}.").as_bytes());
        signature.update(body);
        format!("v1,{}", BASE64_STANDARD.encode(signature.sign()))
    }
}

/// The headers of one attempt. The ID is the same at every attempt, on every node and after a restart.
pub(super) fn headers(subscription: &str, message: &Message, secret: Option<&Secret>) -> Vec<(&'static str, String)> {
    // A digest keeps the full stops of a name out of the ID, where they would make the signed text ambiguous.
    let identity = format!("{subscription} {} {} {}", message.epoch, message.sequence, message.part);
    let identity = digest::digest(&digest::SHA256, identity.as_bytes());
    let id = format!("msg_{}", BASE64_URL_SAFE_NO_PAD.encode(&identity.as_ref()[..18]));
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let signature = secret.map(|secret| (SIGNATURE, secret.sign(&id, timestamp, &message.body)));
    [(ID, id), (TIMESTAMP, timestamp.to_string())].into_iter().chain(signature).collect()
}
