//! The synced entries of a feed, in pages.
//!
//! Invariant: the snapshot, followed by the pages, has every notification's effect once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;

use super::tail::PAGE_BYTES;
use super::{Entry, Key};
use crate::journal::Location;

/// What is known of a page without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PageInfo {
    /// Pages count from 0, without gaps.
    pub number: u64,
    /// The key of its first entry.
    pub first: Key,
    /// The sequence and time of its last entry, with the stamp of its last member.
    pub last: Key,
    /// How many members it has.
    pub members: usize,
    /// Whether it is so large that no entry can join it, whatever the settings.
    pub full: bool,
}

/// What is known of a snapshot without reading it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SnapshotInfo {
    /// That of the last member that was trimmed.
    pub key: Key,
    /// How many members it has.
    pub members: usize,
}

/// A feed's table of contents at one moment. A clone is cheap.
#[derive(Debug, Clone, Default)]
pub struct Outline {
    /// Once the feed has been trimmed, what stands before the pages.
    pub snapshot: Option<SnapshotInfo>,
    /// All but the last are sealed. There may be none after trimming.
    pub pages: imbl::Vector<PageInfo>,
}

/// Encoded entries. They are in memory until a checkpoint files them.
#[derive(Clone)]
pub(super) enum Blob {
    Held(Bytes),
    Filed(Location),
}

impl Blob {
    pub(super) fn file(&self) -> Option<u64> {
        if let Self::Filed(location) = self { Some(location.file) } else { None }
    }

    pub(super) fn unfiled_len(&self) -> u64 {
        if self.file().is_some() { 0 } else { self.len() }
    }

    pub(super) fn len(&self) -> u64 {
        match self {
            Self::Held(bytes) => bytes.len() as u64,
            Self::Filed(location) => location.len,
        }
    }
}

/// What one trim took out of the outline. It still answers for a while, to readers who saw the link.
pub(super) struct Unlinked {
    pub snapshot: Option<(SnapshotInfo, Blob)>,
    /// Each with whether it was sealed.
    pub pages: Vec<(PageInfo, Blob, bool)>,
    pub until: Instant,
}

/// The bytes of the last page. A clone is cheap, and the page is copied only if it grows while one is in use.
#[derive(Clone, Default)]
pub(super) struct OpenPage(pub Arc<Vec<u8>>);

impl AsRef<[u8]> for OpenPage {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[derive(Default)]
pub(super) struct Pages {
    pub outline: Outline,
    pub snapshot: Option<Blob>,
    /// One for each page but the last.
    pub sealed: VecDeque<Blob>,
    pub open: OpenPage,
    /// The size of all pages.
    pub bytes: u64,
    /// The last entries, decoded, while cursors follow the feed.
    pub recent: VecDeque<Arc<Entry>>,
    pub unlinked: VecDeque<Unlinked>,
}

impl Pages {
    /// The sequence of the last synced entry.
    pub(super) fn sequence(&self) -> Option<u64> {
        self.outline
            .pages
            .back()
            .map(|page| page.last)
            .or(self.outline.snapshot.map(|it| it.key))
            .map(|key| key.sequence)
    }

    /// A page is sealed in the step that begins the next.
    pub(super) fn add(&mut self, number: u64, key: Key, members: usize, bytes: Vec<u8>) {
        self.bytes += bytes.len() as u64;
        match self.outline.pages.back_mut() {
            Some(page) if page.number == number => {
                Arc::make_mut(&mut self.open.0).extend_from_slice(&bytes);
                (page.last, page.members) = (key.of_last(members), page.members + members);
                page.full = self.open.0.len() >= PAGE_BYTES;
            }
            last => {
                let (is_first, full) = (last.is_none(), bytes.len() >= PAGE_BYTES);
                let mut before = std::mem::replace(&mut self.open, OpenPage(bytes.into()));
                if let Some(bytes) = Arc::get_mut(&mut before.0) {
                    bytes.shrink_to_fit();
                }
                self.sealed.extend((!is_first).then(|| Blob::Held(Bytes::from_owner(before))));
                self.outline.pages.push_back(PageInfo {
                    number,
                    first: key,
                    last: key.of_last(members),
                    members,
                    full,
                });
            }
        }
    }

    /// The end of the last page, without a copy.
    pub(super) fn last_bytes(&self, length: usize) -> Bytes {
        Bytes::from_owner(OpenPage(Arc::clone(&self.open.0))).slice(self.open.0.len() - length..)
    }

    /// The size of the pages that are in no file of their own.
    pub(super) fn unfiled_bytes(&self) -> u64 {
        self.sealed.iter().chain(&self.snapshot).map(Blob::unfiled_len).sum::<u64>() + self.open.0.len() as u64
    }

    /// The page at this place in the outline, and whether it is sealed.
    pub(super) fn page_at(&self, place: usize) -> Option<(PageInfo, Blob, bool)> {
        let (info, sealed) = (*self.outline.pages.get(place)?, self.sealed.get(place).cloned());
        Some((
            info,
            sealed.clone().unwrap_or_else(|| Blob::Held(Bytes::from_owner(self.open.clone()))),
            sealed.is_some(),
        ))
    }

    pub(super) fn place_of(&self, number: u64) -> Option<usize> {
        number.checked_sub(self.outline.pages.front()?.number)?.try_into().ok()
    }

    pub(super) fn page(&self, number: u64) -> Option<(PageInfo, Blob, bool)> {
        let mut unlinked = self.unlinked.iter().flat_map(|trim| &trim.pages);
        self.place_of(number)
            .and_then(|place| self.page_at(place))
            .or_else(|| unlinked.find(|it| it.0.number == number).cloned())
    }

    pub(super) fn current_snapshot(&self) -> Option<(SnapshotInfo, Blob)> {
        self.outline.snapshot.zip(self.snapshot.clone())
    }

    /// The numbers of the archive's files that it reads from.
    pub(super) fn files(&self) -> impl Iterator<Item = u64> {
        let unlinked = self.unlinked.iter().flat_map(|trim| {
            trim.pages.iter().map(|(_, blob, _)| blob).chain(trim.snapshot.iter().map(|(_, blob)| blob))
        });
        self.sealed.iter().chain(&self.snapshot).chain(unlinked).filter_map(Blob::file)
    }
}
