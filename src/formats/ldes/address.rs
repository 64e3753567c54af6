//! The URLs of a stream. All but the root's carry an epoch of the feed, so none is ever reused.

use std::fmt;
use std::num::NonZeroUsize;
use std::str::FromStr;

use super::blocks::Block;
use crate::broker::{Epoch, Epochs};

/// The version of LDES that a feed is shown in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum View {
    /// The draft of 2.0, whose pages are logs of RDF Messages.
    Messages,
    /// 1.0, whose pages are plain RDF with TREE's links.
    Tree,
}

impl View {
    /// The last segment of the root's URL.
    pub(crate) fn segment(self) -> &'static str {
        match self {
            Self::Messages => "ldes",
            Self::Tree => "ldes1",
        }
    }
}

/// Members that the feed keeps together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Batch {
    /// By its number.
    Page(u64),
    /// By the last sequence that it includes.
    Snapshot(u64),
}

/// A batch in parts of `size` members. The size is in their URLs, so they outlast a change of the feed's page size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Split {
    pub batch: Batch,
    pub size: NonZeroUsize,
}

/// What tells apart the members of an epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum MemberId {
    Notification(u64),
    Snapshot(u64),
    Version { sequence: u64, stamp: i64 },
}

/// A resource below a root and an epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Batch(Batch),
    /// One part of a batch with too many members, or an index of its parts.
    Parts(Split, Block),
    Index(Block),
    /// An index of 1.0, which has all pages of its block and never changes.
    Volume(Block),
    Member(MemberId),
}

impl Place {
    pub(crate) fn parse(path: &str) -> Option<Self> {
        let segments: Vec<_> = path.splitn(8, '/').collect();
        let block = |level, place| Some(Block { level: number(level)?, number: number(place)? });
        let place = match segments[..] {
            ["index", level, place] => Self::Index(block(level, place).filter(|block| block.level > 0)?),
            ["volume", level, place] => Self::Volume(block(level, place).filter(|block| block.level > 0)?),
            ["member", sequence] => Self::Member(MemberId::Notification(number(sequence)?)),
            ["member", sequence, "snapshot"] => Self::Member(MemberId::Snapshot(number(sequence)?)),
            ["member", sequence, stamp] => {
                Self::Member(MemberId::Version { sequence: number(sequence)?, stamp: number(stamp)? })
            }
            [kind @ ("page" | "snapshot"), which, ref rest @ ..] => {
                let batch = if kind == "page" { Batch::Page(number(which)?) } else { Batch::Snapshot(number(which)?) };
                match *rest {
                    [] => Self::Batch(batch),
                    ["by", size, part] => Self::Parts(Split { batch, size: number(size)? }, block("0", part)?),
                    ["by", size, "index", level, place] => {
                        Self::Parts(Split { batch, size: number(size)? }, block(level, place)?)
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        // A page describes itself by its URL, so it has only one.
        (place.to_string() == path).then_some(place)
    }

    /// The epoch in its URL, which is the one that decided its content.
    pub(crate) fn epoch(self, epochs: &Epochs) -> Epoch {
        match self {
            Self::Batch(Batch::Page(number)) => epochs.of_page(number),
            Self::Parts(Split { batch: Batch::Page(number), .. }, _) => epochs.of_entries(number),
            Self::Batch(Batch::Snapshot(sequence))
            | Self::Parts(Split { batch: Batch::Snapshot(sequence), .. }, _)
            | Self::Member(
                MemberId::Notification(sequence) | MemberId::Snapshot(sequence) | MemberId::Version { sequence, .. },
            ) => epochs.of_sequence(sequence),
            Self::Volume(block) => epochs.of_page(block.span().end - 1),
            // An index is never immutable.
            Self::Index(_) => epochs.first(),
        }
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Batch(Batch::Page(number)) => write!(out, "page/{number}"),
            Self::Batch(Batch::Snapshot(sequence)) => write!(out, "snapshot/{sequence}"),
            Self::Parts(Split { batch, size }, block) => match block.level {
                0 => write!(out, "{}/by/{size}/{}", Self::Batch(batch), block.number),
                _ => write!(out, "{}/by/{size}/{}", Self::Batch(batch), Self::Index(block)),
            },
            Self::Index(Block { level, number }) => write!(out, "index/{level}/{number}"),
            Self::Volume(Block { level, number }) => write!(out, "volume/{level}/{number}"),
            Self::Member(MemberId::Notification(sequence)) => write!(out, "member/{sequence}"),
            Self::Member(MemberId::Snapshot(sequence)) => write!(out, "member/{sequence}/snapshot"),
            Self::Member(MemberId::Version { sequence, stamp }) => write!(out, "member/{sequence}/{stamp}"),
        }
    }
}

/// The IRIs of one view of one feed.
#[derive(Hash)]
pub(crate) struct Addresses {
    pub subscription: String,
    pub root: String,
    pub stream: String,
    /// The 2.0 root, which the IRIs of both views start with.
    pub family: String,
}

impl Addresses {
    pub(crate) fn new(base: &str, id: &str, view: View) -> Self {
        let subscription = format!("{base}subscriptions/{id}");
        let root = format!("{subscription}/{}", view.segment());
        let family = format!("{subscription}/{}", View::Messages.segment());
        Self { stream: format!("{root}#stream"), subscription, root, family }
    }

    /// A member has the same IRI in both views.
    pub(crate) fn of(&self, epoch: impl fmt::Display, place: Place) -> String {
        use fmt::Write as _;
        let root = if let Place::Member(_) = place { &self.family } else { &self.root };
        let mut iri = String::with_capacity(root.len() + 64);
        _ = write!(iri, "{root}/{epoch}/{place}");
        iri
    }
}
