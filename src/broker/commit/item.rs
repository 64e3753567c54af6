//! Metadata and feeds as the items of the log and of checkpoints. `docs/storage.md` has the format.

use bytes::Bytes;
use foldhash::HashMap;

use super::metadata::{Entries, MetadataEntry, set};
use super::replayed::Replayed;
use crate::Result;
use crate::broker::feeds::{Image, Recovering, StagedEntry};
use crate::journal;
use crate::journal::encoding::{Input, put_bytes, put_number, put_text};

const METADATA: u8 = 1;
const NO_METADATA: u8 = 2;
const ENTRY: u8 = 3;
const FEED: u8 = 4;
const PIECE: u8 = 5;

pub(super) fn put_metadata(out: &mut Vec<u8>, key: &str, value: Option<&Bytes>) {
    out.push(if value.is_some() { METADATA } else { NO_METADATA });
    put_text(out, key);
    if let Some(value) = value {
        put_bytes(out, value);
    }
}

pub(super) fn put_entry(out: &mut Vec<u8>, feed: u64, entry: &StagedEntry) {
    out.push(ENTRY);
    [feed, entry.page, entry.members as u64].into_iter().for_each(|number| put_number(out, number));
    put_bytes(out, if entry.is_stored_ahead { &[] } else { &entry.bytes });
}

pub(super) fn put_piece(out: &mut Vec<u8>, [feed, page]: [u64; 2], offset: usize, piece: &[u8]) {
    out.push(PIECE);
    [feed, page, offset as u64].into_iter().for_each(|number| put_number(out, number));
    put_bytes(out, piece);
}

pub(super) fn put_feed(out: &mut Vec<u8>, image: &mut Image) -> Result<()> {
    out.push(FEED);
    put_number(out, image.feed.id);
    image.put(out)
}

/// Metadata and feeds between two batches.
pub(super) struct Items {
    pub metadata: Entries,
    pub feeds: Vec<Image>,
}

impl Items {
    /// Each feed's item is made just after `prepare` has put its pages in their place.
    pub(super) fn write<S>(
        self,
        sink: &mut S,
        push_item: fn(&mut S, &[u8]) -> Result<()>,
        mut prepare: impl FnMut(&mut Image, &mut S) -> Result<()>,
    ) -> Result<()> {
        let mut item = Vec::new();
        self.metadata.iter().for_each(|(key, value)| put_metadata(&mut item, key, Some(value)));
        push_item(sink, &item)?;
        for mut image in self.feeds {
            prepare(&mut image, sink)?;
            item = Vec::new();
            put_feed(&mut item, &mut image)?;
            push_item(sink, &item)?;
        }
        Ok(())
    }
}

/// One of the changes that an item consists of.
pub(crate) enum ItemChange<'a> {
    Metadata(MetadataEntry),
    Entry { feed: u64, page: u64, members: usize, bytes: &'a [u8] },
    Feed(u64, Box<Recovering>),
    Piece { feed: u64, page: u64, offset: usize, bytes: &'a [u8] },
}

impl<'a> ItemChange<'a> {
    /// `None` if it is malformed.
    pub(crate) fn take(input: &mut Input<'a>) -> Option<Self> {
        Some(match input.byte()? {
            METADATA => Self::Metadata((input.text()?.into(), Some(Bytes::copy_from_slice(input.bytes()?)))),
            NO_METADATA => Self::Metadata((input.text()?.into(), None)),
            ENTRY => Self::Entry {
                feed: input.number()?,
                page: input.number()?,
                members: input.size()?,
                bytes: input.bytes()?,
            },
            FEED => Self::Feed(input.number()?, Recovering::from_image(input)?.into()),
            PIECE => Self::Piece {
                feed: input.number()?,
                page: input.number()?,
                offset: input.size()?,
                bytes: input.bytes()?,
            },
            _ => return None,
        })
    }
}

/// What a checkpoint and the records after it add up to.
#[derive(Default)]
pub(crate) struct Recovered {
    pub quads: Replayed,
    pub metadata: Entries,
    pub feeds: HashMap<u64, Recovering>,
    pub is_malformed: bool,
    /// The bytes of entries that are yet to come, by feed and page.
    pieces: HashMap<[u64; 2], Vec<u8>>,
}

impl Recovered {
    pub(crate) fn add(&mut self, found: journal::Recovered) {
        match found {
            journal::Recovered::Quad(quad, added) => self.quads.add(quad, added),
            journal::Recovered::Added(quads) => self.quads.add_many(&quads),
            journal::Recovered::Terms(terms) => self.quads.hold(terms),
            journal::Recovered::Item(item) => self.is_malformed |= self.replay(&mut Input(&item)).is_none(),
        }
    }

    fn replay(&mut self, item: &mut Input<'_>) -> Option<()> {
        while !item.is_empty() {
            match ItemChange::take(item)? {
                ItemChange::Metadata(entry) => set(&mut self.metadata, entry),
                ItemChange::Entry { feed, page, members, bytes } => {
                    let pieces = self.pieces.remove(&[feed, page]).filter(|_| bytes.is_empty());
                    self.feeds.entry(feed).or_default().add(page, members, pieces.as_deref().unwrap_or(bytes))?
                }
                ItemChange::Piece { feed, page, offset, bytes } => {
                    let pieces = self.pieces.entry([feed, page]).or_default();
                    // A crash may have left the pieces of an entry that never came.
                    (offset == 0 || offset == pieces.len()).then(|| pieces.truncate(offset))?;
                    pieces.extend_from_slice(bytes);
                }
                ItemChange::Feed(id, feed) => drop(self.feeds.insert(id, *feed)),
            }
        }
        Some(())
    }
}
