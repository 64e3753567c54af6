//! A notification on the wire: a head of its subscription's own, then a tail that all who get the change share.

use std::io::Write as _;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Failure;
use super::results::{JsonRows, write_string};
use crate::Result;
use crate::broker::{Change, Epoch, Subscription};
use crate::memory::{Class, Reservation};
use crate::work::{self, Size};

const SPUID_PREFIX: &str = "sepa://subscription/";

pub(crate) const ORDERED_IS_BOOLEAN: &str = "\"ordered\" must be true or false";
pub(crate) const FEED_HAS_NO_ORDER: &str = "a feed has no order; for \"ordered\", subscribe to the query itself";

/// About what a term's JSON takes besides its name, text, datatype and language.
const AROUND_A_TERM: usize = 48;

/// The name by which SEPA's messages know a subscription.
pub(crate) fn spuid(id: &str) -> String {
    [SPUID_PREFIX, id].concat()
}

/// The ID of the subscription that `spuid` names.
pub(crate) fn id_of(spuid: &str) -> &str {
    spuid.strip_prefix(SPUID_PREFIX).unwrap_or(spuid)
}

/// What tells a client whose message it is.
#[derive(Clone, Copy)]
pub(crate) struct Heading<'a> {
    pub(crate) id: &'a str,
    pub(crate) alias: Option<&'a str>,
    /// For one that is read from a feed.
    pub(crate) epoch: Option<Epoch>,
}

impl<'a> Heading<'a> {
    pub(crate) fn of(subscription: &'a Subscription) -> Self {
        Self { id: subscription.id(), alias: subscription.alias(), epoch: None }
    }

    /// Appends the start of a notification.
    pub(crate) fn write(self, out: &mut Vec<u8>, sequence: u64, reset: bool, change: &Change) {
        let mut number = itoa::Buffer::new();
        out.extend_from_slice(br#"{"notification":{"spuid":""#);
        out.extend_from_slice(SPUID_PREFIX.as_bytes());
        out.extend_from_slice(self.id.as_bytes());
        out.push(b'"');
        if let Some(alias) = self.alias {
            out.extend_from_slice(br#","alias":"#);
            write_string(out, alias);
        }
        if let Some(epoch) = self.epoch {
            _ = write!(out, r#","epoch":"{epoch}""#);
        }
        out.extend_from_slice(br#","sequence":"#);
        out.extend_from_slice(number.format(sequence).as_bytes());
        if reset {
            out.extend_from_slice(br#","reset":true"#);
        } else if change.commits > 1 {
            out.extend_from_slice(br#","merged":"#);
            out.extend_from_slice(number.format(change.commits).as_bytes());
        }
    }

    /// The last message of a subscription that has ended.
    pub(crate) fn failed(self, cause: &Failure) -> Value {
        let mut message = cause.to_value(self.alias);
        message["spuid"] = spuid(self.id).into();
        message
    }

    /// Not an error object itself, since clients take one of those for the end.
    pub(crate) fn paused(self, cause: &Failure) -> Value {
        json!({ "paused": self.failed(cause) })
    }

    /// Confirms a join. `sequence` is the feed's latest.
    pub(crate) fn subscribed(self, sequence: Option<u64>) -> Value {
        let Self { id, alias, epoch } = self;
        json!({ "subscribed": { "spuid": spuid(id), "alias": alias, "epoch": epoch, "sequence": sequence } })
    }
}

/// An encoded change, which counts as a backlog until its last reader has taken it.
struct Reserved {
    json: Vec<u8>,
    _room: Reservation,
}

impl AsRef<[u8]> for Reserved {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

/// The rest of every notification of this change. A large one is encoded off the reactor, and needs room. It keeps that
/// unless it `is_in_feed`, where it stays whether or not anyone is behind.
pub(crate) async fn tail(change: &Arc<Change>, is_in_feed: bool) -> Result<Bytes> {
    if let Some(json) = change.json.get() {
        return Ok(json.clone());
    }
    if Size::bytes(change.bytes).is_brief() {
        work::give_way(Size::bytes(change.bytes)).await;
        return Ok(change.json.get_or_init(|| encoded(change, 0).into()).clone());
    }
    let change = Arc::clone(change);
    work::spawn(move || encoded_if_room(&change, is_in_feed)).await
}

fn encoded_if_room(change: &Change, is_in_feed: bool) -> Result<Bytes> {
    // The subscribers of one change take turns, so that only the first reserves room for it.
    static TURNS: [Mutex<()>; 61] = [const { Mutex::new(()) }; _];
    let _turn = TURNS[std::ptr::from_ref(change).addr() % TURNS.len()].lock();
    if let Some(json) = change.json.get() {
        return Ok(json.clone());
    }
    let cells = change.weighted().flat_map(|(row, _)| change.variables.iter().zip(row.iter()));
    let texts = cells.filter_map(|(name, term)| {
        term.as_ref().map(|term| name.len() + term.spelled_len() + 3 * term.triple_terms().count() * AROUND_A_TERM)
    });
    // Stalled readers can fill the room for backlogs, and those that read must not depend on it.
    let (size, mut room) = (texts.map(|bytes| bytes + AROUND_A_TERM).sum(), Reservation::urgent(Class::Requests));
    room.cover(size)?;
    let (json, mut kept) = (encoded(change, size), Reservation::of(Class::Backlogs));
    drop(room);
    kept.force(if is_in_feed { 0 } else { json.capacity() });
    Ok(change.json.get_or_init(|| Bytes::from_owner(Reserved { json, _room: kept })).clone())
}

/// Both sides are always there in full, because clients index into them without looking.
fn encoded(change: &Change, expected: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(expected + 768);
    for (member, rows) in [(r#","addedResults":"#, &change.added), (r#","removedResults":"#, &change.removed)] {
        out.extend_from_slice(member.as_bytes());
        let mut results = JsonRows::start(&mut out, &change.variables);
        for row in rows {
            results.row(&mut out, row);
        }
        results.finish(&mut out);
    }
    if let Some(indexes) = &change.indexes {
        for (member, indexes) in [(r#","addedAt":"#, &indexes.added), (r#","removedAt":"#, &indexes.removed)] {
            out.extend_from_slice(member.as_bytes());
            // Writing to a vector cannot fail.
            _ = serde_json::to_writer(&mut out, indexes);
        }
    }
    out.extend_from_slice(b"}}");
    out
}
