//! What a feed's timing keeps in the metadata store. Which alerts fire is not here, since the feed itself says that.

use bytes::Bytes;
use foldhash::HashMap;

use crate::journal::encoding::{Input, TermDecoder, TermEncoder, put_number};
use crate::rdf::{Term, Tuple};

/// The keys of the entries begin with this, and go on with the feed's id.
pub(crate) const TIMING: &str = "timing/";

const TIMERS: &str = "timer/";
const HELD_ROWS: &str = "held/";

/// A batch stores all the entries of a notification, so there is a bound. A timer past it begins anew after a restart.
const MOST_ENTRIES: usize = 50_000;

/// About what an entry takes, here and in the store.
const ENTRY_BYTES: usize = 200;

pub(crate) fn prefix_of(feed: u64) -> String {
    format!("{TIMING}{feed:016x}/")
}

/// How the keys of a feed's timers begin.
pub(crate) fn timers_of(feed: u64) -> String {
    prefix_of(feed) + TIMERS
}

/// The id of the feed that a key is about.
pub(crate) fn feed_of(key: &str) -> Option<u64> {
    u64::from_str_radix(key.strip_prefix(TIMING)?.split_once('/')?.0, 16).ok()
}

#[derive(Clone, Copy)]
pub(super) enum Name<'a> {
    Basis,
    /// With the encoded terms of a key.
    Timer(&'a [u8]),
    /// With those of a row.
    HeldRow(&'a [u8]),
}

/// One feed's entries, as they will be once `changes` are stored.
pub(super) struct Saved {
    prefix: String,
    entries: HashMap<String, Bytes>,
    changes: Vec<(String, Option<Bytes>)>,
}

/// No row holds the default graph's name, so that stands for an unbound variable.
fn encode(row: &[Option<Term>]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(128);
    put_number(&mut bytes, row.len() as u64);
    TermEncoder::default().put(&mut bytes, row.iter().map(|term| term.as_ref().unwrap_or(Term::default_graph())));
    bytes
}

impl Saved {
    pub(super) fn new(feed: u64, entries: Vec<(String, Bytes)>) -> Self {
        Self { prefix: prefix_of(feed), entries: entries.into_iter().collect(), changes: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.len() * ENTRY_BYTES
    }

    fn key(&self, name: Name<'_>) -> String {
        let (kind, terms) = match name {
            Name::Basis => return format!("{}basis", self.prefix),
            Name::Timer(terms) => (TIMERS, terms),
            Name::HeldRow(terms) => (HELD_ROWS, terms),
        };
        let digest = uuid::Uuid::from_u128(siphasher::sip128::SipHasher13::new().hash(terms).as_u128());
        [&self.prefix, kind, digest.simple().encode_lower(&mut uuid::Uuid::encode_buffer())].concat()
    }

    pub(super) fn get(&self, name: Name<'_>) -> Option<&[u8]> {
        self.entries.get(&self.key(name)).map(|value| &value[..])
    }

    pub(super) fn set(&mut self, name: Name<'_>, value: Option<Bytes>) {
        let key = self.key(name);
        let was_there = self.entries.remove(&key).is_some();
        let value = value.filter(|_| self.len() <= MOST_ENTRIES);
        self.entries.extend(value.clone().map(|value| (key.clone(), value)));
        if was_there || value.is_some() {
            self.changes.push((key, value));
        }
    }

    /// Removes all entries, and returns them.
    pub(super) fn clear(&mut self) -> Self {
        self.changes.extend(self.entries.keys().map(|key| (key.clone(), None)));
        Self { prefix: self.prefix.clone(), entries: std::mem::take(&mut self.entries), changes: Vec::new() }
    }

    /// For an entry that is not the feed's own.
    pub(super) fn add_change(&mut self, entry: Option<(String, Option<Bytes>)>) {
        self.changes.extend(entry);
    }

    pub(super) fn take_changes(&mut self) -> Vec<(String, Option<Bytes>)> {
        std::mem::take(&mut self.changes)
    }

    /// When a key's timer started, on the clock of [`super::Uptime`].
    pub(super) fn timer(&self, key: &[Option<Term>]) -> Option<i64> {
        self.get(Name::Timer(&encode(key)))?.try_into().ok().map(i64::from_le_bytes)
    }

    pub(super) fn set_timer(&mut self, key: &[Option<Term>], since: Option<i64>) {
        self.set(Name::Timer(&encode(key)), since.map(|since| Bytes::copy_from_slice(&since.to_le_bytes())));
    }

    /// Each with 1 if it waits to enter the feed, and -1 if it waits to leave.
    pub(super) fn held_rows(&self) -> impl Iterator<Item = (Tuple, i64)> {
        let held = self.entries.iter().filter(|(key, _)| key[self.prefix.len()..].starts_with(HELD_ROWS));
        held.filter_map(|(_, value)| {
            let input = &mut Input(value);
            let (enters, width) = (input.byte()? == 1, input.size()?);
            let terms = TermDecoder::default().take(input, width)?.into_iter();
            Some((
                terms.map(|term| Some(term).filter(|it| !it.is_default_graph())).collect(),
                if enters { 1 } else { -1 },
            ))
        })
    }

    pub(super) fn set_held_row(&mut self, row: &[Option<Term>], weight: i64) {
        let terms = encode(row);
        self.set(Name::HeldRow(&terms), (weight != 0).then(|| [&[u8::from(weight > 0)], &terms[..]].concat().into()));
    }
}
