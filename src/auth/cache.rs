//! Credentials that have been checked, so that a signature or a hash is paid for once.

use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use dashmap::DashMap;
use siphasher::sip128::{Hasher128, SipHasher13};

use super::identity::{Identity, Proof};

/// Past this many, all tokens are dropped, and those in use are checked again.
const MOST_ENTRIES: usize = 200_000;

/// A keyed digest of credentials. The cache holds no secret, and the time that a lookup takes says nothing about one.
pub(super) type Digest = u128;

pub(super) struct Cache {
    key: [u8; 16],
    /// Part of every digest, so that a check which began under an issuer's old keys is filed where nobody looks.
    epoch: AtomicU64,
    entries: DashMap<Digest, Identity, foldhash::fast::RandomState>,
}

impl Cache {
    pub(super) fn new() -> Self {
        Self { key: uuid::Uuid::new_v4().into_bytes(), epoch: 0.into(), entries: DashMap::default() }
    }

    pub(super) fn of_token(&self, token: &str) -> Digest {
        self.digest((0_u8, self.epoch.load(SeqCst), token))
    }

    pub(super) fn of_secret(&self, name: &str, secret: &[u8]) -> Digest {
        self.digest((1_u8, name, secret))
    }

    fn digest(&self, credentials: impl Hash) -> Digest {
        let mut hasher = SipHasher13::new_with_key(&self.key);
        credentials.hash(&mut hasher);
        hasher.finish128().as_u128()
    }

    pub(super) fn get(&self, digest: Digest) -> Option<Identity> {
        self.entries.get(&digest).map(|identity| identity.clone())
    }

    pub(super) fn insert(&self, digest: Digest, identity: Identity) {
        if self.entries.len() >= MOST_ENTRIES {
            self.entries.retain(|_, identity| matches!(*identity.proof, Proof::Secret { .. }));
            if self.entries.len() >= MOST_ENTRIES / 2 {
                self.entries.clear();
            }
        }
        self.entries.insert(digest, identity);
    }

    pub(super) fn forget_tokens(&self) {
        self.epoch.fetch_add(1, SeqCst);
    }

    pub(super) fn forget_the_expired(&self) {
        self.entries.retain(|_, identity| !identity.has_expired());
    }
}
