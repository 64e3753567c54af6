//! One message of the log.

use bytes::Bytes;

use crate::journal::VERSION;
use crate::journal::encoding::Input;
use crate::{Error, Result};

/// Names one leader's term. It is random.
pub(crate) type Term = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Begins a term, and voids the pieces of an unfinished batch or entry.
    Claim = 1,
    /// Renews the lease, as every message does.
    Renewal,
    /// A piece of a batch, with more to come.
    Piece,
    /// The last piece of a batch, which commits it.
    Batch,
    /// Says where a checkpoint is.
    Checkpoint,
    /// Ends the lease early.
    Resignation,
    /// The length of a feed's large entry, and a piece of it. The next empty entry in a batch stands for that one.
    Entry,
}

const KINDS: [Kind; 7] =
    [Kind::Claim, Kind::Renewal, Kind::Piece, Kind::Batch, Kind::Checkpoint, Kind::Resignation, Kind::Entry];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Message {
    pub kind: Kind,
    pub term: Term,
    /// The log takes turns between two subjects, and is trimmed by emptying one. This is the one in use.
    pub side: bool,
    pub body: Bytes,
}

impl Message {
    pub(super) fn encode(&self) -> Bytes {
        [&[VERSION, self.kind as u8, self.side.into()][..], &self.term.to_le_bytes(), &self.body].concat().into()
    }

    pub(super) fn decode(bytes: &Bytes) -> Result<Self> {
        let decode = || {
            let mut input = Input(bytes);
            let [_, kind, side] = input.array().filter(|[version, _, _]| (1..=VERSION).contains(version))?;
            let (kind, term) = (KINDS.into_iter().find(|it| *it as u8 == kind)?, Term::from_le_bytes(input.array()?));
            Some(Self { kind, term, side: side != 0, body: bytes.slice_ref(input.0) })
        };
        decode().ok_or_else(|| Error::Storage("the log holds a message from a newer Triplewire, or from none".into()))
    }
}
