//! A hash of a page's statements, which tells whether a client has edited its graph since.
//!
//! It is the same in any order and in any process. Blank nodes all count alike, since the store renames them.

use std::hash::{Hash, Hasher};

use siphasher::sip::SipHasher13;

use crate::Result;
use crate::rdf::{Quad, QuadRef, Term};
use crate::store::Snapshot;

fn add(digest: u64, [subject, predicate, object, _]: QuadRef<'_>) -> u64 {
    let mut hasher = SipHasher13::new();
    for term in [subject, predicate, object] {
        (!term.has_blank_node()).then(|| term.spelling()).as_ref().map(|it| it.parts()).hash(&mut hasher);
    }
    digest.wrapping_add(hasher.finish())
}

/// No quad may be there twice.
pub(super) fn of(quads: &[Quad]) -> u64 {
    quads.iter().map(Quad::terms).fold(0, add)
}

pub(super) fn of_stored(snapshot: &Snapshot, graph: &Term) -> Result<u64> {
    let mut digest = 0;
    snapshot.scan([None, None, None, Some(graph)], &mut |quad| {
        digest = add(digest, quad);
        Ok(())
    })?;
    Ok(digest)
}
