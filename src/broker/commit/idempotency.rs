//! Idempotency keys. The commit of an update that has one also stores a record, as metadata, and a retry gets that instead.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::hash::Hash;

use bytes::Bytes;
use foldhash::HashMap;
use ring::digest::{SHA256, digest};
use siphasher::sip128::{Hasher128, SipHasher13};

use super::metadata::{Entries, MetadataEntry, MetadataStore};
use super::update::{Target, Write, Written};
use crate::broker::caller::Caller;
use crate::broker::clock::clock;
use crate::journal::encoding::{Input, put_number};
use crate::rdf::{Kind, Term, Text};
use crate::sparql::Request;
use crate::{Error, Result};

const PREFIX: &str = "receipt/";
/// In microseconds.
const LIFETIME: i64 = 24 * 3600 * 1_000_000;
const BETWEEN_SWEEPS: i64 = 60 * 1_000_000;
/// A sweep is spread over as many updates as it needs.
const MOST_SWEPT: usize = 256;

/// Digests of a client's name, of its key, and of what it asked for with that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct IdempotencyKey {
    client: u128,
    key: u128,
    content: u128,
}

fn name_digest(name: &[u8]) -> u128 {
    u128::from_le_bytes(digest(&SHA256, name).as_ref().first_chunk().copied().unwrap_or_default())
}

/// Only a client's own requests are compared, so it alone would suffer from a collision that it made.
fn digest_of(words: impl IntoIterator<Item = impl AsRef<str>>) -> u128 {
    let mut hasher = SipHasher13::new();
    words.into_iter().for_each(|word| word.as_ref().hash(&mut hasher));
    hasher.finish128().as_u128()
}

/// A document's blank nodes are new each time that it is read.
fn words(term: &Term) -> [Text; 3] {
    match term.kind() {
        Kind::Blank => ["_:"; 3].map(Text::from),
        Kind::Triple => {
            let unlabelled = term.clone().map(&mut |it| if it.kind() == Kind::Blank { Term::blank("b") } else { it });
            [unlabelled.text(), "<<".into(), Text::default()]
        }
        _ => [term.text(), term.datatype().unwrap_or_default(), term.language().unwrap_or_default()],
    }
}

impl IdempotencyKey {
    pub(crate) fn new(caller: &Caller, key: &[u8], content: u128) -> Self {
        Self { client: name_digest(caller.owner().map_or(&[], |it| it.as_bytes())), key: name_digest(key), content }
    }

    /// The base is left out, as it follows the address of the node that was asked.
    pub(crate) fn of_update(caller: &Caller, key: &[u8], request: &Request) -> Self {
        let graphs = [&request.default_graphs, &request.named_graphs];
        let dataset = graphs.into_iter().flat_map(|graphs| graphs.iter().map(Term::text).chain([Text::default()]));
        Self::new(caller, key, digest_of(dataset.chain([request.text.as_str().into()])))
    }

    pub(crate) fn of_records(caller: &Caller, key: &[u8], source: &str, values: &[Term]) -> Self {
        Self::new(caller, key, digest_of(["records", source]) ^ digest_of(values.iter().flat_map(words)))
    }

    pub(crate) fn of_write(caller: &Caller, key: &[u8], write: &Write) -> Self {
        fn sum<'a>(rows: impl Iterator<Item = &'a [Term]>) -> u128 {
            rows.map(|row| digest_of(row.iter().flat_map(words))).fold(0, u128::wrapping_add)
        }
        let (action, quads) = match write {
            Write::Insert(quads) => (digest_of(["insert", ""]), quads),
            Write::Delete(quads) => (digest_of(["delete", ""]), quads),
            Write::Replace(Target::Dataset, quads) => (digest_of(["replace all", ""]), quads),
            Write::Replace(Target::Graph(graph), quads) => (digest_of(["replace", &graph.text()]), quads),
            Write::Forget(subjects) => return Self::new(caller, key, sum(subjects.iter().map(|it| &it[..]))),
        };
        Self::new(caller, key, action ^ sum(quads.iter().map(|quad| &quad.0[..])))
    }

    pub(crate) fn put(self, out: &mut Vec<u8>) {
        out.extend([self.client, self.key, self.content].into_iter().flat_map(u128::to_le_bytes));
    }

    pub(crate) fn take(input: &mut Input<'_>) -> Option<Self> {
        let mut next = || input.array().map(u128::from_le_bytes);
        Some(Self { client: next()?, key: next()?, content: next()? })
    }
}

fn entry_key(client: u128, key: u128) -> String {
    format!("{PREFIX}{client:032x}{key:032x}")
}

impl Written {
    pub(crate) fn put(self, out: &mut Vec<u8>) {
        let numbers = [self.commit, self.added as u64, self.removed as u64, self.existed.into()];
        numbers.into_iter().for_each(|number| put_number(out, number));
    }

    pub(crate) fn take(input: &mut Input<'_>) -> Option<Self> {
        Some(Self {
            commit: input.number()?,
            added: input.size()?,
            removed: input.size()?,
            existed: input.number()? != 0,
        })
    }
}

#[derive(Clone, Copy)]
struct IdempotencyRecord {
    content: u128,
    time: i64,
    written: Written,
}

impl IdempotencyRecord {
    fn encode(self) -> Bytes {
        let mut bytes = [&self.content.to_le_bytes()[..], &self.time.to_le_bytes()].concat();
        self.written.put(&mut bytes);
        bytes.into_boxed_slice().into()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let input = &mut Input(bytes);
        let (content, time) = (u128::from_le_bytes(input.array()?), i64::from_le_bytes(input.array()?));
        Some(Self { content, time, written: Written::take(input)? })
    }

    fn answer(self, request: IdempotencyKey, now: i64) -> Option<Result<Written>> {
        let reused = || Error::KeyReused("the Idempotency-Key has been used for another request".into());
        (now - self.time < LIFETIME)
            .then(|| if self.content == request.content { Ok(self.written) } else { Err(reused()) })
    }
}

impl IdempotencyKey {
    /// The answer that a durable record gives. It spares a retry its work, and the need for its sources to be still there.
    pub(crate) fn answer(self, metadata: &MetadataStore) -> Option<Result<Written>> {
        IdempotencyRecord::decode(&metadata.get(&entry_key(self.client, self.key))?)?.answer(self, clock(0))
    }
}

/// The writer's records, which include those that are not synced yet.
#[derive(Default)]
pub(crate) struct IdempotencyRecords {
    /// By client and key.
    all: HashMap<(u128, u128), IdempotencyRecord>,
    /// Each client's keys with their times, oldest first.
    keys: BTreeMap<u128, VecDeque<(i64, u128)>>,
    /// Clients by how many keys they have. When there is no room, the last one loses its oldest.
    ranking: BTreeSet<(usize, u128)>,
    next_sweep: i64,
}

impl IdempotencyRecords {
    pub(crate) fn from_metadata(entries: &Entries) -> Self {
        let decode = |(name, value): (&String, &Bytes)| {
            let (client, key) = name.strip_prefix(PREFIX)?.split_at_checked(32)?;
            let [client, key] = [client, key].map(|hex| u128::from_str_radix(hex, 16).ok());
            Some((client?, key?, IdempotencyRecord::decode(value)?))
        };
        let mut found: Vec<_> = entries.iter().filter_map(decode).collect();
        found.sort_unstable_by_key(|(.., record)| record.time);
        let mut records = Self::default();
        found.into_iter().for_each(|(client, key, record)| records.insert(client, key, record));
        records
    }

    /// What a retry is told. `None` if this is no retry.
    pub(crate) fn answer(&self, request: IdempotencyKey, now: i64) -> Option<Result<Written>> {
        self.all.get(&(request.client, request.key))?.answer(request, now)
    }

    /// Keeps a record, and no more than `most` in all. `entries` gets the changes.
    pub(crate) fn issue(
        &mut self,
        request: IdempotencyKey,
        written: Written,
        time: i64,
        most: usize,
        entries: &mut Vec<MetadataEntry>,
    ) {
        self.sweep(time, entries);
        while self.all.len() >= most
            && let Some(&(_, client)) = self.ranking.last()
        {
            self.drop_oldest(client, entries);
        }
        let record = IdempotencyRecord { content: request.content, time, written };
        self.insert(request.client, request.key, record);
        entries.push((entry_key(request.client, request.key), Some(record.encode())));
    }

    fn insert(&mut self, client: u128, key: u128, record: IdempotencyRecord) {
        self.all.insert((client, key), record);
        let keys = self.keys.entry(client).or_default();
        self.ranking.remove(&(keys.len(), client));
        keys.push_back((record.time, key));
        self.ranking.insert((keys.len(), client));
    }

    fn sweep(&mut self, now: i64, entries: &mut Vec<MetadataEntry>) {
        if now < self.next_sweep {
            return;
        }
        let expired = self.keys.iter().flat_map(|(&client, keys)| {
            keys.iter().take_while(move |(time, _)| now - time >= LIFETIME).map(move |_| client)
        });
        let expired: Vec<_> = expired.take(MOST_SWEPT).collect();
        if expired.len() < MOST_SWEPT {
            self.next_sweep = now + BETWEEN_SWEEPS;
        }
        expired.into_iter().for_each(|client| self.drop_oldest(client, entries));
    }

    fn drop_oldest(&mut self, client: u128, entries: &mut Vec<MetadataEntry>) {
        let Some(keys) = self.keys.get_mut(&client) else { return };
        self.ranking.remove(&(keys.len(), client));
        // A key that was used again after its time is listed twice.
        if let Some((time, key)) = keys.pop_front()
            && self.all.get(&(client, key)).is_some_and(|record| record.time == time)
        {
            self.all.remove(&(client, key));
            entries.push((entry_key(client, key), None));
        }
        match keys.len() {
            0 => drop(self.keys.remove(&client)),
            left => drop(self.ranking.insert((left, client))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WRITTEN: Written = Written { commit: 7, added: 2, removed: 1, existed: true };

    fn key_of(client: u128, key: u128) -> IdempotencyKey {
        IdempotencyKey { client, key, content: 0 }
    }

    /// What the entries add up to must be what the writer has.
    fn assert_kept(
        records: &IdempotencyRecords,
        entries: &[MetadataEntry],
        now: i64,
        kept: &[IdempotencyKey],
        lost: &[IdempotencyKey],
    ) {
        let mut stored = Entries::default();
        entries.iter().cloned().for_each(|entry| super::super::metadata::set(&mut stored, entry));
        assert_eq!(stored.len(), kept.len());
        for records in [records, &IdempotencyRecords::from_metadata(&stored)] {
            kept.iter().for_each(|&request| assert_eq!(records.answer(request, now), Some(Ok(WRITTEN))));
            lost.iter().for_each(|&request| assert_eq!(records.answer(request, now), None));
        }
    }

    #[test]
    fn a_flood_of_keys_displaces_only_its_own() {
        let (mut records, mut entries) = (IdempotencyRecords::default(), Vec::new());
        records.issue(key_of(1, 0), WRITTEN, 0, 3, &mut entries);
        (1..=9).for_each(|key| records.issue(key_of(2, key), WRITTEN, key as i64, 3, &mut entries));
        assert_kept(&records, &entries, 10, &[key_of(1, 0), key_of(2, 8), key_of(2, 9)], &[key_of(2, 7), key_of(2, 0)]);
    }

    #[test]
    fn a_key_is_free_again_after_its_lifetime() {
        let (mut records, mut entries) = (IdempotencyRecords::default(), Vec::new());
        records.issue(key_of(1, 1), WRITTEN, 0, 9, &mut entries);
        records.issue(key_of(1, 2), WRITTEN, 0, 9, &mut entries);
        records.issue(key_of(2, 1), WRITTEN, LIFETIME - 1, 9, &mut entries);
        assert_eq!(records.answer(key_of(1, 1), LIFETIME - 1), Some(Ok(WRITTEN)));
        assert_eq!(records.answer(key_of(1, 1), LIFETIME), None);
        records.issue(key_of(1, 1), WRITTEN, LIFETIME, 9, &mut entries);
        let later = LIFETIME + BETWEEN_SWEEPS;
        records.issue(key_of(2, 2), WRITTEN, later, 9, &mut entries);
        assert_kept(&records, &entries, later, &[key_of(1, 1), key_of(2, 1), key_of(2, 2)], &[key_of(1, 2)]);
    }
}
