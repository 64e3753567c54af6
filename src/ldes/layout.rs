//! Which links and members each page has.
//!
//! The 2.0 root links to the snapshot, to indexes of whole blocks of pages, and to the newest pages: a few of each
//! level. A client's bookmark prunes that tree to one path. An index loses the pages that are trimmed.
//!
//! The 1.0 root is that view's only mutable page, and holds the growing page's members itself. Today's clients have no
//! bookmark. They fetch every mutable page that they know at once, and stop at a 410. With a second mutable page they
//! could see the two from different moments, which reorders members, and could never resume once it was trimmed. So its
//! indexes are immutable volumes. Once a volume's first page is trimmed, the root links to the rest of it instead.

use std::ops::Range;

use super::Stream;
use super::batch::Stored;
use super::document::{Content, Link};
use super::policy::Policy;
use crate::broker::{Outline, PageInfo, SnapshotInfo};
use crate::formats::ldes::address::{Batch, MemberId, Place, Split, View};
use crate::formats::ldes::blocks::{Block, children, cover};
use crate::formats::ldes::member::Member;
use crate::{Error, Result};

/// How often a root is laid out again because the feed was trimmed meanwhile.
const ATTEMPTS: usize = 8;

impl Stream {
    pub(super) fn content(&self, place: Option<Place>) -> Result<Content> {
        let content = match place {
            None => return self.root(),
            Some(Place::Batch(batch)) => Some(self.read(batch)?.whole()),
            Some(Place::Parts(split, block)) => self.read(split.batch)?.parts(split, block, self.view),
            Some(Place::Volume(block)) if self.view == View::Tree => self.volume(block)?,
            Some(Place::Index(block)) if self.view == View::Messages => self.index(block)?,
            Some(Place::Member(id)) if self.view == View::Messages => {
                self.member(id)?.map(|one| Content { members: vec![one], is_immutable: true, ..Content::default() })
            }
            Some(_) => None,
        };
        content.ok_or_else(|| self.not_found())
    }

    fn read(&self, batch: Batch) -> Result<Stored> {
        Stored::read(&self.feed, batch, self.has_entities)
    }

    fn root(&self) -> Result<Content> {
        for _ in 0..ATTEMPTS {
            let outline = self.feed.outline();
            let content = match self.view {
                View::Messages => Ok(self.root_of_indexes(&outline)),
                View::Tree => self.root_of_volumes(&outline),
            };
            if !matches!(content, Err(Error::Gone(_))) {
                let policy = Policy::of(self.trimming, &outline, self.view, self.has_entities);
                return Ok(Content { policy, ..content? });
            }
        }
        Err(Error::Busy("the feed is being trimmed faster than it can be read; ask again".into()))
    }

    fn root_of_indexes(&self, outline: &Outline) -> Content {
        let snapshot = outline.snapshot.filter(|snapshot| snapshot.members > 0).map(|it| self.snapshot_link(it));
        let blocks = cover(numbers(outline), false).filter_map(|block| self.block_link(outline, block));
        Content { links: snapshot.into_iter().chain(blocks).collect(), ..Content::default() }
    }

    fn root_of_volumes(&self, outline: &Outline) -> Result<Content> {
        let snapshot = outline.snapshot.filter(|snapshot| snapshot.members > 0).map(|it| self.snapshot_link(it));
        let mut root = Content { links: Vec::from_iter(snapshot), ..Content::default() };
        for block in cover(numbers(outline), true) {
            match self.volume_link(outline, block)? {
                Some(link) if link.is_immutable => root.links.push(link),
                Some(_) => {
                    root.members =
                        self.read(Batch::Page(block.number))?.members(0..self.page(outline, block.number)?.members)
                }
                None => {}
            }
        }
        Ok(root)
    }

    fn volume(&self, block: Block) -> Result<Option<Content>> {
        let outline = self.feed.outline();
        if block.span().end >= numbers(&outline).end && !outline.pages.is_empty() {
            return Ok(None);
        }
        let links = children(block, block.span()).filter_map(|child| self.volume_link(&outline, child).transpose());
        Ok(Some(Content { links: links.collect::<Result<_>>()?, is_immutable: true, ..Content::default() }))
    }

    /// `None` for a page without members.
    fn volume_link(&self, outline: &Outline, block: Block) -> Result<Option<Link>> {
        let first = self.page(outline, block.span().start)?;
        if block.level == 0 {
            return Ok((first.members > 0).then(|| self.page_link(outline, &first)));
        }
        let last = Some(self.page(outline, block.span().end - 1)?.last);
        Ok(Some(Link { place: Place::Volume(block), first: Some(first.first), last, is_immutable: true }))
    }

    /// A page that has just been trimmed is still known, so a volume answers for as long as its pages do.
    fn page(&self, outline: &Outline, number: u64) -> Result<PageInfo> {
        let kept = number.checked_sub(numbers(outline).start).and_then(|place| outline.pages.get(place as usize));
        kept.map_or_else(|| self.feed.page(number).map(|page| page.info), |info| Ok(*info))
    }

    fn index(&self, block: Block) -> Result<Option<Content>> {
        let outline = self.feed.outline();
        let kept = numbers(&outline);
        if block.span().end <= kept.start || kept.is_empty() {
            return Err(self.gone());
        }
        let links = children(block, kept.clone()).filter_map(|child| self.block_link(&outline, child));
        Ok((block.span().end < kept.end).then(|| Content { links: links.collect(), ..Content::default() }))
    }

    fn block_link(&self, outline: &Outline, block: Block) -> Option<Link> {
        let page = |number: u64| outline.pages.get(number.saturating_sub(numbers(outline).start) as usize);
        let (first, last) = (page(block.span().start)?, page(block.span().end - 1)?);
        Some(match block.level {
            0 => self.page_link(outline, first),
            _ => Link {
                place: Place::Index(block),
                first: Some(first.first),
                last: Some(last.last),
                is_immutable: false,
            },
        })
    }

    /// A page of several commits was filled under the page size of its day, and stays as it is.
    fn page_link(&self, outline: &Outline, page: &PageInfo) -> Link {
        let (batch, is_sealed) = (Batch::Page(page.number), page.full || page.number + 1 != numbers(outline).end);
        let parts = self.parts_index(batch, page.members).filter(|_| page.first.sequence == page.last.sequence);
        Link {
            place: parts.unwrap_or(Place::Batch(batch)),
            first: Some(page.first),
            last: is_sealed.then_some(page.last),
            is_immutable: if parts.is_some() { self.view == View::Tree } else { is_sealed },
        }
    }

    fn snapshot_link(&self, SnapshotInfo { key, members, .. }: SnapshotInfo) -> Link {
        let batch = Batch::Snapshot(key.sequence);
        let parts = self.parts_index(batch, members);
        let first = (!self.has_entities).then_some(key);
        let is_immutable = parts.is_none() || self.view == View::Tree;
        Link { place: parts.unwrap_or(Place::Batch(batch)), first, last: Some(key), is_immutable }
    }

    /// `None` if the members fit one page.
    fn parts_index(&self, batch: Batch, members: usize) -> Option<Place> {
        let split = Split { batch, size: self.page_size };
        (members > split.size.get()).then(|| Place::Parts(split, Block::holding(split.parts(members))))
    }

    fn member(&self, id: MemberId) -> Result<Option<Member>> {
        let outline = self.feed.outline();
        let (MemberId::Notification(sequence) | MemberId::Snapshot(sequence) | MemberId::Version { sequence, .. }) = id;
        let trimmed = outline.snapshot.map(|snapshot| snapshot.key.sequence).filter(|&last| sequence <= last);
        let batch = match (id, trimmed) {
            (MemberId::Snapshot(_), _) => Batch::Snapshot(sequence),
            (MemberId::Notification(_), Some(_)) => return Err(self.gone()),
            (MemberId::Version { .. }, Some(last)) => Batch::Snapshot(last),
            (_, None) => {
                let after = outline.pages.binary_search_by(|page| page.first.sequence.cmp(&sequence));
                let index = after.ok().or_else(|| after.err()?.checked_sub(1));
                let Some(page) = index.and_then(|index| outline.pages.get(index)) else { return Ok(None) };
                Batch::Page(page.number)
            }
        };
        let found = self.read(batch)?.entries.iter().find_map(|entry| match id {
            MemberId::Version { stamp, .. } => {
                Member::version(entry, entry.versions.binary_search_by_key(&stamp, |one| one.key.stamp).ok()?)
            }
            _ if self.has_entities || entry.key.sequence != sequence => None,
            _ => Some(Member::notification(entry, matches!(batch, Batch::Snapshot(_)))),
        });
        match found.filter(|member| member.id == id) {
            None if trimmed.is_some() => Err(self.gone()),
            found => Ok(found),
        }
    }
}

fn numbers(outline: &Outline) -> Range<u64> {
    outline.pages.front().map_or(0..0, |first| first.number..first.number + outline.pages.len() as u64)
}
