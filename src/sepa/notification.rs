//! A notification on the wire: a head of its subscription's own, then a tail that all who get the change share.

use std::sync::Arc;

use bytes::Bytes;

use super::results::{JsonRows, write_string};
use crate::broker::{Change, Subscription};
use crate::{Error, Result};

const SPUID_PREFIX: &str = "sepa://subscription/";

/// A change with more rows is encoded off the reactor.
const ROWS_ENCODED_IN_PLACE: usize = 1024;

/// The name by which SEPA's messages know a subscription.
pub(crate) fn spuid(id: &str) -> String {
    [SPUID_PREFIX, id].concat()
}

/// The ID of the subscription that `spuid` names.
pub(super) fn id_of(spuid: &str) -> &str {
    spuid.strip_prefix(SPUID_PREFIX).unwrap_or(spuid)
}

/// The start of a notification, in a vector with room for `spare` more bytes.
pub(super) fn head(subscription: &Subscription, sequence: u64, change: &Change, spare: usize) -> Vec<u8> {
    let mut number = itoa::Buffer::new();
    let mut out = Vec::with_capacity(160 + spare);
    out.extend_from_slice(br#"{"notification":{"spuid":""#);
    out.extend_from_slice(SPUID_PREFIX.as_bytes());
    out.extend_from_slice(subscription.id().as_bytes());
    out.push(b'"');
    if let Some(alias) = subscription.alias() {
        out.extend_from_slice(br#","alias":"#);
        write_string(&mut out, alias);
    }
    out.extend_from_slice(br#","sequence":"#);
    out.extend_from_slice(number.format(sequence).as_bytes());
    if change.commits > 1 {
        out.extend_from_slice(br#","merged":"#);
        out.extend_from_slice(number.format(change.commits).as_bytes());
    }
    out
}

/// The rest of every notification of this change.
pub(super) async fn tail(change: &Arc<Change>) -> Result<Bytes> {
    if change.json.get().is_some() || change.added.len() + change.removed.len() <= ROWS_ENCODED_IN_PLACE {
        return Ok(encoded(change));
    }
    let change = Arc::clone(change);
    tokio::task::spawn_blocking(move || encoded(&change)).await.map_err(|error| Error::Internal(error.to_string()))
}

/// Both sides are always there in full, because clients index into them without looking.
fn encoded(change: &Change) -> Bytes {
    let encode = || {
        let mut out = Vec::with_capacity(768);
        for (member, rows) in [(r#","addedResults":"#, &change.added), (r#","removedResults":"#, &change.removed)] {
            out.extend_from_slice(member.as_bytes());
            let mut results = JsonRows::start(&mut out, &change.variables);
            for row in rows {
                results.row(&mut out, row);
            }
            results.finish(&mut out);
        }
        out.extend_from_slice(b"}}");
        Bytes::from(out)
    };
    change.json.get_or_init(encode).clone()
}
