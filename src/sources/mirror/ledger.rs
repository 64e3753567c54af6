//! What a mirror of LDES 1.0 has read, in entries of the metadata store that change with its commits.
//!
//! Such a stream promises no order between its pages, so no bookmark can stand for what is known. The ledger has each
//! member that was taken, the key of each entity's latest version, and each page's links. IRIs are kept as keyed hashes.

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use siphasher::sip128::SipHasher13;
use url::Url;

use super::key::Key;
use crate::broker::{MetadataEntry, Writer};
use crate::memory::{Class, Reservation};
use crate::rdf::Term;
use crate::{Result, json};

/// One entry has this many members, so a commit rewrites little.
const MEMBERS_AN_ENTRY: usize = 128;
/// About what a member takes in the set and in its entry.
const MEMBER_BYTES: usize = 56;

/// What is remembered of a page whose members have all been taken.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Node {
    pub links: Vec<String>,
    pub is_immutable: bool,
}

pub(super) struct Ledger {
    writer: Writer,
    prefix: String,
    hasher: SipHasher13,
    members: HashSet<u128>,
    /// The bytes of the members that do not fill an entry yet.
    newest: Vec<u8>,
    /// The entries that the next commit changes.
    changes: HashMap<String, Option<Bytes>>,
    room: Reservation,
}

fn prefix_of(name: &str) -> String {
    format!("mirror-ledger/{name}/")
}

/// The changes that remove a mirror's ledger.
pub(super) fn removal(name: &str, writer: &Writer) -> Vec<MetadataEntry> {
    writer.published.metadata.keys_where(&prefix_of(name), |_| true).into_iter().map(|key| (key, None)).collect()
}

impl Ledger {
    /// The ledger as it is stored, or with `is_new` an empty one that replaces it.
    pub(super) fn open(name: &str, writer: &Writer, hasher: SipHasher13, is_new: bool) -> Self {
        let (prefix, mut members, mut newest) = (prefix_of(name), HashSet::default(), Vec::new());
        let stored =
            if is_new { Vec::new() } else { writer.published.metadata.with_prefix(&format!("{prefix}members/")) };
        for (_, entry) in stored {
            let (hashes, _) = entry.as_chunks();
            members.extend(hashes.iter().copied().map(u128::from_le_bytes));
            if hashes.len() < MEMBERS_AN_ENTRY {
                newest = entry.to_vec();
            }
        }
        let changes = if is_new { removal(name, writer).into_iter().collect() } else { HashMap::default() };
        Self { writer: writer.clone(), prefix, hasher, members, newest, changes, room: Reservation::of(Class::Store) }
    }

    fn hash(&self, iri: &str) -> u128 {
        self.hasher.hash(iri.as_bytes()).as_u128()
    }

    fn key(&self, kind: &str, iri: &str) -> String {
        format!("{}{kind}/{:032x}", self.prefix, self.hash(iri))
    }

    fn read<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let value = self.changes.get(key).cloned().unwrap_or_else(|| self.writer.published.metadata.get(key));
        value.map(|value| json::decode(key, &value)).transpose()
    }

    pub(super) fn has_member(&self, member: &Term) -> bool {
        self.members.contains(&self.hash(&member.text()))
    }

    /// Fails if the broker has no room for this many more members.
    pub(super) fn make_room(&mut self, members: usize) -> Result<()> {
        self.room.resize((self.members.len() + members) * MEMBER_BYTES)
    }

    /// The member must be new.
    pub(super) fn add_member(&mut self, member: &Term) {
        let (hash, key) =
            (self.hash(&member.text()), format!("{}members/{}", self.prefix, self.members.len() / MEMBERS_AN_ENTRY));
        self.members.insert(hash);
        self.newest.extend(hash.to_le_bytes());
        self.changes.insert(key, Some(Bytes::copy_from_slice(&self.newest)));
        if self.members.len().is_multiple_of(MEMBERS_AN_ENTRY) {
            self.newest.clear();
        }
    }

    /// The key of the entity's latest version, even if that deleted it.
    pub(super) fn version(&self, entity: &Term) -> Result<Option<Key>> {
        self.read(&self.key("entity", &entity.text()))
    }

    pub(super) fn set_version(&mut self, entity: &Term, key: &Key) -> Result<()> {
        self.changes.insert(self.key("entity", &entity.text()), Some(json::encode(key)?));
        Ok(())
    }

    pub(super) fn node(&self, url: &Url) -> Result<Option<Node>> {
        self.read(&self.key("page", url.as_str()))
    }

    pub(super) fn set_node(&mut self, url: &Url, node: &Node) -> Result<()> {
        if self.node(url)?.as_ref() != Some(node) {
            self.changes.insert(self.key("page", url.as_str()), Some(json::encode(node)?));
        }
        Ok(())
    }

    /// Forgets the pages that are no longer linked.
    pub(super) fn keep_nodes<'a>(&mut self, linked: impl Iterator<Item = &'a Url>) {
        let kept: HashSet<_> = linked.map(|url| self.key("page", url.as_str())).collect();
        let others =
            self.writer.published.metadata.keys_where(&format!("{}page/", self.prefix), |key| !kept.contains(key));
        self.changes.extend(others.into_iter().map(|key| (key, None)));
    }

    /// The changes since the last call. Unless they are committed, the ledger must be opened anew.
    pub(super) fn take_changes(&mut self) -> Vec<MetadataEntry> {
        self.changes.drain().collect()
    }
}
