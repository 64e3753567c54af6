//! Records, and the items that records and checkpoints consist of.
//!
//! A record is a type, a position and a list of tagged items. New kinds of either take a new tag.

use std::cell::RefCell;

use bytes::Bytes;

use super::block::{BlockDecoder, BlockEncoder};
use super::encoding::{Input, TermDecoder, TermEncoder, put_bytes, put_number};
use crate::rdf::{Id, Quad, QuadRef, Term};
use crate::store::Delta;
use crate::{Error, Result, memory};

const DATA_RECORD: u8 = 1;

pub(super) const END_OF_RECORD: u8 = 0;
const ADDED_QUAD: u8 = 1;
const REMOVED_QUAD: u8 = 2;
const OTHER: u8 = 3;
pub(super) const BLOCK: u8 = 4;

/// What a cleared batch may keep, so that one bulk load does not pin its buffer for ever.
const KEPT_CAPACITY: usize = 1 << 20;

/// A commit's place in the journal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Position {
    /// Commits count from 1, without gaps.
    pub number: u64,
    /// Microseconds since 1970.
    pub time: i64,
}

impl Position {
    pub(super) fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.number);
        out.extend_from_slice(&self.time.to_le_bytes());
    }

    pub(super) fn take(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { number: input.number()?, time: i64::from_le_bytes(input.array()?) })
    }
}

/// What recovery hands back: the checkpoint's content first, then each record's in order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Recovered {
    /// A quad, and whether it was added rather than removed.
    Quad(Quad, bool),
    /// Added quads, without the cost of holding their terms. Those live until the next [`Self::Terms`] is dropped.
    Added(Vec<[Id; 4]>),
    /// It follows the last [`Self::Added`] of a record or a checkpoint.
    Terms(Vec<Term>),
    /// Bytes that the journal keeps without reading them.
    Item(Vec<u8>),
}

/// Encoded records that will share one sync.
#[derive(Default)]
pub struct Batch {
    /// What comes before `bytes`. A large commit is never copied.
    earlier: Vec<Bytes>,
    bytes: Vec<u8>,
    encoder: TermEncoder,
    /// The first record's number and the last one's position.
    span: Option<(u64, Position)>,
    has_gap: bool,
}

impl Batch {
    /// Adds a commit: each quad, and whether it was added rather than removed. There may be none.
    pub fn push_data<'a>(&mut self, at: Position, changes: impl Iterator<Item = (&'a Quad, bool)>) {
        self.push(at, |batch| {
            for (quad, added) in changes {
                batch.bytes.push(if added { ADDED_QUAD } else { REMOVED_QUAD });
                batch.encoder.put(&mut batch.bytes, quad.terms());
            }
        });
    }

    /// The items of a large commit, for [`Self::push_encoded`]. They are the same at any position.
    pub fn encode(delta: &Delta) -> Result<Vec<Bytes>> {
        let (mut items, mut blocks) = (Vec::new(), BlockEncoder::default());
        delta.each(&mut |quad, added| {
            if let Some(item) = blocks.push(quad, added)? {
                // Deleting is the way out of a shortage.
                if delta.added() > delta.len() / 2 {
                    memory::claim(item.len())?;
                }
                items.push(item.into());
            }
            Ok(())
        })?;
        while let Some(item) = blocks.drain()? {
            items.push(item.into());
        }
        Ok(items)
    }

    /// Adds a commit that has been encoded already.
    pub fn push_encoded(&mut self, at: Position, items: &[Bytes]) {
        self.push(at, |batch| {
            batch.earlier.push(std::mem::take(&mut batch.bytes).into());
            batch.earlier.extend_from_slice(items);
        });
    }

    /// Adds a record that holds these bytes.
    pub fn push_item(&mut self, at: Position, item: &[u8]) {
        self.push(at, |batch| put_item(&mut batch.bytes, item));
    }

    fn push(&mut self, at: Position, put_items: impl FnOnce(&mut Self)) {
        self.has_gap |= self.span.is_some_and(|(_, previous)| previous.number + 1 != at.number);
        self.span = Some((self.span.map_or(at.number, |(first, _)| first), at));
        self.bytes.push(DATA_RECORD);
        at.put(&mut self.bytes);
        put_items(self);
        self.bytes.push(END_OF_RECORD);
        self.encoder.forget();
    }

    /// Removes every record.
    pub fn clear(&mut self) {
        self.earlier.clear();
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_CAPACITY);
        self.span = None;
        self.has_gap = false;
    }

    /// Its bytes.
    pub(crate) fn parts(&self) -> Vec<&[u8]> {
        self.earlier.iter().map(|part| &part[..]).chain([&self.bytes[..]]).collect()
    }

    /// The last record's position. Refuses numbers that recovery would take for lost records.
    pub(super) fn last_after(&self, previous: Position) -> Result<Option<Position>> {
        match self.span {
            Some((first, last)) if self.has_gap || first != previous.number + 1 => Err(Error::Storage(format!(
                "records {first} to {} do not follow record {} without a gap",
                last.number, previous.number
            ))),
            span => Ok(span.map(|(_, last)| last)),
        }
    }
}

fn put_item(out: &mut Vec<u8>, item: &[u8]) {
    out.push(OTHER);
    put_bytes(out, item);
}

/// The items of a checkpoint or a backup, on their way into frames.
#[derive(Default)]
pub(super) struct Items {
    pub(super) pending: Vec<u8>,
    blocks: BlockEncoder,
}

impl Items {
    pub(super) fn push(&mut self, quad: QuadRef<'_>) -> Result<()> {
        self.blocks.push(quad, true).map(|block| block.iter().for_each(|block| self.pending.extend_from_slice(block)))
    }

    pub(super) fn push_item(&mut self, item: &[u8]) -> Result<()> {
        self.end_quads().map(|()| put_item(&mut self.pending, item))
    }

    /// Afterwards all quads so far are pending, or have been.
    pub(super) fn end_quads(&mut self) -> Result<()> {
        while let Some(block) = self.blocks.drain()? {
            self.pending.extend_from_slice(&block);
        }
        Ok(())
    }
}

/// The commits in a batch's bytes, each with the quads that it removed and added. `None` if the bytes are anything else.
pub(crate) fn read_records(bytes: &[u8]) -> Option<Vec<(Position, [Vec<Quad>; 2])>> {
    let (mut input, mut records, mut has_items) = (Input(bytes), Vec::new(), false);
    let sides = RefCell::<[Vec<Quad>; 2]>::default();
    let mut sink = |found| match found {
        Recovered::Quad(quad, added) => sides.borrow_mut()[usize::from(added)].push(quad),
        Recovered::Added(quads) => {
            sides.borrow_mut()[1].extend(quads.into_iter().map(|ids| Quad::from(ids.map(Term::lent).each_ref())));
        }
        Recovered::Terms(_) => {}
        Recovered::Item(_) => has_items = true,
    };
    let mut replay = Replay::new(&mut sink);
    while !input.is_empty() {
        records.push((replay.record(&mut input)?, sides.take()));
    }
    drop(replay);
    (!has_items).then_some(records)
}

/// Decodes payloads for the caller of recovery. Each method gives `None` if the bytes are malformed.
pub(super) struct Replay<'a> {
    decoder: TermDecoder,
    blocks: BlockDecoder,
    sink: &'a mut dyn FnMut(Recovered),
}

impl<'a> Replay<'a> {
    pub(super) fn new(sink: &'a mut dyn FnMut(Recovered)) -> Self {
        Self { decoder: TermDecoder::default(), blocks: BlockDecoder::new(None), sink }
    }

    pub(super) fn record(&mut self, input: &mut Input<'_>) -> Option<Position> {
        input.byte().filter(|&record_type| record_type == DATA_RECORD)?;
        let position = Position::take(input)?;
        loop {
            match input.byte()? {
                END_OF_RECORD => return self.end().map(|()| position),
                tag => self.item(tag, input)?,
            }
        }
    }

    /// One frame of a checkpoint. It may repeat terms of the frames before it, and [`Self::end`] must follow the last.
    pub(super) fn items(&mut self, mut input: Input<'_>) -> Option<()> {
        while let Some(tag) = input.byte() {
            self.item(tag, &mut input)?;
        }
        Some(())
    }

    /// Ends a record or a checkpoint.
    pub(super) fn end(&mut self) -> Option<()> {
        self.decode(None)?;
        self.decoder.forget();
        let terms = self.blocks.end();
        if !terms.is_empty() {
            (self.sink)(Recovered::Terms(terms));
        }
        Some(())
    }

    fn item(&mut self, tag: u8, input: &mut Input<'_>) -> Option<()> {
        let item = match tag {
            ADDED_QUAD | REMOVED_QUAD => Recovered::Quad(Quad(self.decoder.take_array(input)?), tag == ADDED_QUAD),
            OTHER => Recovered::Item(input.bytes()?.to_vec()),
            BLOCK => return self.decode(Some(input.bytes()?)),
            _ => return None,
        };
        self.decode(None).map(|()| (self.sink)(item))
    }

    /// Begins on a block, or finishes all that have been begun.
    fn decode(&mut self, block: Option<&[u8]>) -> Option<()> {
        let mut quads = Vec::new();
        let mut pass_on = |quads: &mut Vec<_>, removed: Option<Quad>| {
            if !quads.is_empty() {
                (self.sink)(Recovered::Added(std::mem::take(quads)));
            }
            removed.into_iter().for_each(|quad| (self.sink)(Recovered::Quad(quad, false)));
        };
        let sink = &mut |quad: QuadRef<'_>, added: bool| {
            if added {
                quads.push(quad.map(Term::id))
            } else {
                pass_on(&mut quads, Some(quad.into()))
            }
            Ok(())
        };
        let decoded = match block {
            Some(block) => self.blocks.push(block.into(), sink),
            None => self.blocks.drain(sink),
        };
        decoded.ok().map(|()| pass_on(&mut quads, None))
    }
}
