//! The members of a page or a snapshot of the feed, whole or in parts.

use std::ops::Range;
use std::sync::Arc;

use super::document::{Content, Link};
use crate::Result;
use crate::broker::{Entry, Feed};
use crate::formats::ldes::address::{Batch, Place, Split, View};
use crate::formats::ldes::blocks::{Block, children};
use crate::formats::ldes::member::Member;

pub(super) struct Stored {
    pub entries: Vec<Arc<Entry>>,
    batch: Batch,
    members: usize,
    is_sealed: bool,
    has_entities: bool,
}

impl Stored {
    pub(super) fn read(feed: &Feed, batch: Batch, has_entities: bool) -> Result<Self> {
        let (entries, is_sealed) = match batch {
            Batch::Page(number) => feed.page(number).map(|page| (page.entries, page.sealed || page.info.full))?,
            Batch::Snapshot(sequence) => (vec![feed.snapshot(sequence)?], true),
        };
        let members = if has_entities { entries.iter().map(|entry| entry.versions.len()).sum() } else { entries.len() };
        Ok(Self { entries, batch, members, is_sealed, has_entities })
    }

    pub(super) fn members(&self, range: Range<usize>) -> Vec<Member> {
        if !self.has_entities {
            let entries = self.entries.iter().take(range.end).skip(range.start);
            return entries
                .map(|entry| Member::notification(entry, matches!(self.batch, Batch::Snapshot(_))))
                .collect();
        }
        let (mut members, mut before) = (Vec::new(), 0);
        for entry in &self.entries {
            let within = range.start.saturating_sub(before)..range.end.saturating_sub(before);
            members.extend(within.map_while(|index| Member::version(entry, index)));
            before += entry.versions.len();
        }
        members
    }

    pub(super) fn whole(&self) -> Content {
        Content { members: self.members(0..self.members), is_immutable: self.is_sealed, ..Content::default() }
    }

    /// Only the first entry is split, so its parts are final even before its page is sealed.
    pub(super) fn parts(&self, split: Split, block: Block, view: View) -> Option<Content> {
        let count = split.parts(self.divisible());
        (block.level <= Block::holding(count).level && block.span().start < count).then(|| match block.level {
            0 => Content { members: self.members(self.range(split, block)), is_immutable: true, ..Content::default() },
            _ => {
                let links = children(block, 0..count).map(|child| self.link(split, child)).collect();
                Content { links, is_immutable: view == View::Tree, ..Content::default() }
            }
        })
    }

    fn link(&self, split: Split, block: Block) -> Link {
        let key = |position: usize| Some(self.entries.first()?.versions.get(position)?.key);
        let (place, range) = (Place::Parts(split, block), self.range(split, block));
        Link { place, first: key(range.start), last: key(range.end.saturating_sub(1)), is_immutable: block.level == 0 }
    }

    fn divisible(&self) -> usize {
        self.entries.first().map_or(0, |entry| entry.versions.len())
    }

    /// The positions of the members in these parts.
    fn range(&self, split: Split, block: Block) -> Range<usize> {
        let position = |part: u64| part.saturating_mul(split.size.get() as u64).min(self.divisible() as u64) as usize;
        position(block.span().start)..position(block.span().end)
    }
}

impl Split {
    pub(super) fn parts(self, members: usize) -> u64 {
        members.div_ceil(self.size.get()) as u64
    }
}
