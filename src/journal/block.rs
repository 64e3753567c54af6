//! Many quads as blocks: the form of a large commit, a checkpoint, a backup, and an upload by `triplewire load`.
//!
//! A block spells out the terms that are new in it, and then has a row of numbers for each quad. Spelling terms out and
//! interning them is most of the work and needs no other block, so it is done on all cores. Only numbering is done in order.
//!
//! A term of the dictionary keeps its number for all later blocks. Other values are often met just once, and have a
//! number only in their block. Which terms are which is the writer's choice, and means nothing to the reader.

use std::mem::take;

use foldhash::HashMap;

use super::encoding::{Input, put_bytes, put_list, put_number, put_term, take_list, take_term};
use super::record::BLOCK;
use crate::rdf::{Admission, BulkInterning, Id, QuadRef, Term};
use crate::workers::Workers;
use crate::{Error, Result, memory};

/// A block ends at this many quads, or at this many bytes of long terms.
const MOST_QUADS: usize = 8192;
const MOST_TEXT: usize = 256 << 10;

/// The two lists of terms.
const LASTING: usize = 0;
const LOCAL: usize = 1;

/// A row starts with a byte that has a digit in base 3 for each column: 0 for the same term again, or 1 plus a list.
const DIGITS: [u8; 4] = [1, 3, 9, 27];
const REMOVED: u8 = 128;

/// Entries of the dictionary whose numbers lie together.
const PAGE: usize = 256;

/// A block whose terms are yet to be spelled out. Each has the column in which it was first met.
#[derive(Default)]
struct Draft {
    lists: [Vec<(usize, Term)>; 2],
    rows: Vec<u8>,
    quads: usize,
    text: usize,
    local_numbers: HashMap<Id, u32>,
    last_ids: [Id; 4],
    last_numbers: [[u32; 4]; 2],
}

/// Makes items of quads.
pub(crate) struct BlockEncoder {
    draft: Draft,
    /// By entry of the dictionary, a lasting term's number plus 1.
    numbers: Vec<Option<Box<[u32; PAGE]>>>,
    /// The lasting terms, so that no other takes the entry of one.
    held: Vec<Term>,
    workers: Workers<Vec<u8>, Draft, Vec<u8>>,
}

impl Default for BlockEncoder {
    fn default() -> Self {
        Self { draft: Draft::default(), numbers: Vec::new(), held: Vec::new(), workers: Workers::new("encode", spell) }
    }
}

impl BlockEncoder {
    /// Adds a quad that was added or removed. Returns the next item, if it is time for one.
    pub(crate) fn push(&mut self, quad: QuadRef<'_>, added: bool) -> Result<Option<Vec<u8>>> {
        let start = self.draft.rows.len();
        self.draft.rows.push(if added { 0 } else { REMOVED });
        for (column, term) in quad.into_iter().enumerate() {
            if std::mem::replace(&mut self.draft.last_ids[column], term.id()) != term.id() {
                let (list, number) = self.number(column, term);
                let last = std::mem::replace(&mut self.draft.last_numbers[list][column], number);
                let step = i64::from(number) - i64::from(last);
                self.draft.rows[start] += DIGITS[column] * (list as u8 + 1);
                put_number(&mut self.draft.rows, ((step << 1) ^ (step >> 63)).cast_unsigned());
            }
        }
        self.draft.quads += 1;
        if self.draft.quads < MOST_QUADS && self.draft.text < MOST_TEXT {
            return Ok(None);
        }
        self.workers.exchange(take(&mut self.draft))
    }

    /// The next of the items that remain. After `None`, all quads so far are in items.
    pub(crate) fn drain(&mut self) -> Result<Option<Vec<u8>>> {
        let oldest = if self.draft.quads > 0 { self.workers.exchange(take(&mut self.draft))? } else { None };
        if oldest.is_some() { Ok(oldest) } else { self.workers.receive() }
    }

    #[inline]
    fn number(&mut self, column: usize, term: &Term) -> (usize, u32) {
        let Draft { lists, local_numbers, text, .. } = &mut self.draft;
        let Some(entry) = term.entry().map(|entry| entry as usize) else {
            let new = || {
                lists[LOCAL].push((column, term.clone()));
                lists[LOCAL].len() as u32 - 1
            };
            return (LOCAL, *local_numbers.entry(term.id()).or_insert_with(new));
        };
        if self.numbers.len() <= entry / PAGE {
            self.numbers.resize(entry / PAGE + 1, None);
        }
        let number = &mut self.numbers[entry / PAGE].get_or_insert_with(|| Box::new([0; PAGE]))[entry % PAGE];
        if *number == 0 {
            *text += term.long_len();
            lists[LASTING].push((column, term.clone()));
            self.held.push(term.clone());
            *number = self.held.len() as u32;
        }
        (LASTING, *number - 1)
    }
}

/// Each term's bytes are written without the start and the end that they share with the last in the same column.
fn spell(block: &mut Vec<u8>, draft: Draft) -> Vec<u8> {
    block.clear();
    for list in &draft.lists {
        let (mut lasts, mut bytes) = (<[Vec<u8>; 4]>::default(), Vec::new());
        put_list(block, list.iter(), |out, (column, term)| {
            bytes.clear();
            put_term(&mut bytes, term);
            let last = &mut lasts[*column];
            let start = shared(bytes.iter().zip(&*last));
            let end = shared(bytes[start..].iter().rev().zip(last.iter().rev()));
            let middle = &bytes[start..bytes.len() - end];
            put_number(out, (middle.len() * 4 + column) as u64);
            out.extend([start as u8, end as u8]);
            out.extend_from_slice(middle);
            std::mem::swap(last, &mut bytes);
        });
    }
    block.extend_from_slice(&draft.rows);
    let mut item = Vec::with_capacity(block.len() + 11);
    item.push(BLOCK);
    put_bytes(&mut item, block);
    item
}

fn shared<'a>(pairs: impl Iterator<Item = (&'a u8, &'a u8)>) -> usize {
    pairs.take(u8::MAX.into()).take_while(|(left, right)| left == right).count()
}

/// A block whose terms are interned.
struct Interned {
    lists: [Vec<Term>; 2],
    rows: Vec<u8>,
}

pub(super) fn malformed() -> Error {
    Error::Invalid("a block of quads is malformed".into())
}

/// A block's bytes, and the checks for one that comes from a client.
type Encoded = (Vec<u8>, Option<Admission>);

fn intern(_: &mut BulkInterning, (block, admission): Encoded) -> Result<Interned> {
    let bytes = &mut Vec::new();
    let (input, mut refusal, mut taken) = (&mut Input(&block), None, 0);
    let mut list = || {
        let mut lasts = <[Vec<u8>; 4]>::default();
        take_list(input, |input| {
            let (head, [start, end]) = (input.size()?, input.array()?.map(usize::from));
            let last = &mut lasts[head % 4];
            bytes.clear();
            bytes.extend_from_slice(last.get(..start)?);
            bytes.extend_from_slice(input.0.split_off(..head / 4)?);
            bytes.extend_from_slice(&last[last.len().checked_sub(end)?..]);
            std::mem::swap(last, bytes);
            let term = take_term(&mut Input(last))?;
            let Some(admission) = &admission else { return Some(term) };
            let before = taken;
            taken += last.len() + 32;
            memory::claim_growth(before, taken)
                .and_then(|()| admission.admit(term))
                .map_err(|it| refusal = Some(it))
                .ok()
        })
    };
    let lists = list().and_then(|lasting| Some([lasting, list()?]));
    Ok(Interned { lists: lists.ok_or_else(|| refusal.unwrap_or_else(malformed))?, rows: input.0.into() })
}

/// Takes each quad, and whether it was added rather than removed.
pub(super) trait Sink: FnMut(QuadRef<'_>, bool) -> Result<()> {}

impl<F: FnMut(QuadRef<'_>, bool) -> Result<()>> Sink for F {}

/// Gives the quads of blocks, in their order.
pub(super) struct BlockDecoder {
    lasting: Vec<Term>,
    /// The local terms so far that are in the dictionary.
    held: Vec<Term>,
    admission: Option<Admission>,
    workers: Workers<BulkInterning, Encoded, Result<Interned>>,
}

impl BlockDecoder {
    pub(super) fn new(admission: Option<Admission>) -> Self {
        Self { lasting: Vec::new(), held: Vec::new(), admission, workers: Workers::new("decode", intern) }
    }

    /// The block's quads may come only in a later call.
    pub(super) fn push(&mut self, block: Vec<u8>, sink: &mut impl Sink) -> Result<()> {
        self.workers.exchange((block, self.admission))?.map_or(Ok(()), |block| self.resolve(block?, sink))
    }

    /// Gives the quads that remain.
    pub(super) fn drain(&mut self, sink: &mut impl Sink) -> Result<()> {
        while let Some(block) = self.workers.receive()? {
            self.resolve(block?, sink)?;
        }
        Ok(())
    }

    /// The next block is the first of its record. Returns what has kept the terms of all quads so far alive.
    pub(super) fn end(&mut self) -> Vec<Term> {
        self.lasting.append(&mut self.held);
        take(&mut self.lasting)
    }

    fn resolve(&mut self, Interned { lists: [mut new, local], rows }: Interned, sink: &mut impl Sink) -> Result<()> {
        self.lasting.append(&mut new);
        self.held.extend(local.iter().filter(|term| term.entry().is_some()).cloned());
        let (input, lists) = (&mut Input(&rows), [&self.lasting, &local]);
        let (mut terms, mut numbers) = ([None; 4], [[0_usize; 4]; 2]);
        while let Some(head) = input.byte() {
            let mut row = || {
                let mut digits = Some(head & !REMOVED).filter(|&digits| digits < 81)?;
                for column in 0..4 {
                    if let Some(list) = usize::from(digits % 3).checked_sub(1) {
                        let (step, number) = (input.size()?, &mut numbers[list][column]);
                        *number = number.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
                        terms[column] = Some(lists[list].get(*number)?);
                    }
                    digits /= 3;
                }
                Some([terms[0]?, terms[1]?, terms[2]?, terms[3]?])
            };
            sink(row().ok_or_else(malformed)?, head & REMOVED == 0)?;
        }
        Ok(())
    }
}
