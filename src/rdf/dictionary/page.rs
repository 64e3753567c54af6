//! The characters of consecutive entries.
//!
//! A term is kept as its annotation and then its text. It shares its start with one of the page's anchors, which are earlier
//! terms in full, so a namespace or a datatype is here once.

use std::sync::Arc;

use foldhash::HashMap;

use crate::rdf::text::{Buffer, Characters};
use crate::rdf::{Term, Text};

/// Entries in a page.
pub(super) const PAGE: usize = 1024;
const MOST_ANCHORS: usize = 32;
/// A term that shares all but this many bytes looks no further. One that has twice as many left becomes an anchor.
const SMALL_REST: usize = 8;
/// A page is packed again once it has this much garbage, and more garbage than text.
const LEAST_GARBAGE: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    pub(super) sort: u8,
    pub(super) annotation: &'a str,
    pub(super) text: &'a str,
}

pub(super) fn is_long(key: Key<'_>) -> bool {
    key.annotation.len() + key.text.len() > Buffer::new().capacity()
}

/// A short term. The sort is 0 where there is none.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Where its rest starts in [`Page::rests`], in three bytes.
    start: [u8; 3],
    rest: u8,
    anchor: u8,
    shared: u8,
    annotation: u8,
    sort: u8,
}

#[derive(Default)]
pub(super) struct Page {
    records: Vec<Record>,
    rests: String,
    anchors: Vec<Box<str>>,
    /// By place: the sort, the annotation's length and the characters.
    long: HashMap<u16, (u8, usize, Arc<str>)>,
    /// By place: the components of a triple term, which has no characters.
    triples: HashMap<u16, [Term; 3]>,
    garbage: usize,
    len: usize,
}

impl Page {
    #[inline]
    fn short(&self, place: usize) -> Option<(Record, [&str; 2])> {
        let record = *self.records.get(place).filter(|record| record.sort != 0)?;
        let start = u32::from_le_bytes([record.start[0], record.start[1], record.start[2], 0]) as usize;
        let shared = self.anchors.get(usize::from(record.anchor)).map_or("", |anchor| &anchor[..record.shared.into()]);
        Some((record, [shared, &self.rests[start..start + usize::from(record.rest)]]))
    }

    #[inline]
    pub(super) fn text(&self, place: usize) -> Text {
        match (self.short(place), || self.long.get(&(place as u16))) {
            (Some((record, [shared, rest])), _) => {
                let mut whole = String::with_capacity(shared.len() + rest.len());
                whole.push_str(shared);
                whole.push_str(rest);
                Text { characters: Characters::Short(whole.into()), start: record.annotation.into() }
            }
            (None, long) => long().map_or_else(Text::default, |(_, start, text)| Text {
                characters: Characters::Long(Arc::clone(text)),
                start: *start as u32,
            }),
        }
    }

    /// The sort, the annotation's length, and the characters in two parts.
    #[inline]
    pub(super) fn parts(&self, place: usize) -> Option<(u8, usize, [&str; 2])> {
        match self.short(place) {
            Some((record, parts)) => Some((record.sort, record.annotation.into(), parts)),
            None => self.long.get(&(place as u16)).map(|(sort, start, text)| (*sort, *start, [&**text, ""])),
        }
    }

    pub(super) fn has(&self, place: usize, key: Key<'_>) -> bool {
        self.parts(place).is_some_and(|(sort, annotation, parts)| {
            (sort, annotation) == (key.sort, key.annotation.len())
                && are_same(parts.map(str::as_bytes), [key.annotation, key.text].map(str::as_bytes))
        })
    }

    pub(super) fn components(&self, place: usize) -> Option<&[Term; 3]> {
        self.triples.get(&(place as u16))
    }

    pub(super) fn insert_triple(&mut self, place: usize, components: [Term; 3]) {
        self.len += 1;
        self.triples.insert(place as u16, components);
    }

    pub(super) fn insert(&mut self, place: usize, key: Key<'_>) {
        self.len += 1;
        if is_long(key) {
            let whole =
                if key.annotation.is_empty() { key.text.into() } else { [key.annotation, key.text].concat().into() };
            self.long.insert(place as u16, (key.sort, key.annotation.len(), whole));
            return;
        }
        let mut whole = Buffer::new();
        whole.push_str(key.annotation);
        whole.push_str(key.text);
        let (anchor, shared) = self.anchor_for(&whole);
        let [start @ .., _] = (self.rests.len() as u32).to_le_bytes();
        self.rests.push_str(&whole[shared..]);
        if self.records.len() <= place {
            self.records.resize(PAGE, Record::default());
        }
        let [rest, anchor, shared, annotation] =
            [whole.len() - shared, anchor, shared, key.annotation.len()].map(|number| number as u8);
        self.records[place] = Record { start, rest, anchor, shared, annotation, sort: key.sort };
        if place == PAGE - 1 {
            self.rests.shrink_to_fit();
        }
    }

    /// The anchor's place, and how many bytes the term shares with it.
    fn anchor_for(&mut self, whole: &str) -> (usize, usize) {
        let mut best = (0, 0);
        for (place, anchor) in self.anchors.iter().enumerate().rev() {
            if whole.len() - best.1 <= SMALL_REST {
                break;
            }
            // Only an anchor that has the next byte too can be better.
            if anchor.as_bytes().get(best.1) == whole.as_bytes().get(best.1) {
                let shared = whole.floor_char_boundary(common_start(anchor.as_bytes(), whole.as_bytes()));
                best = if shared > best.1 { (place, shared) } else { best };
            }
        }
        // Prose shares little with other prose.
        if whole.len() - best.1 > 2 * SMALL_REST && self.anchors.len() < MOST_ANCHORS && whole.contains(':') {
            self.anchors.push(whole.into());
            return (self.anchors.len() - 1, whole.len());
        }
        best
    }

    /// Returns the components of a triple term, which must be dropped outside the dictionary's locks.
    pub(super) fn remove(&mut self, place: usize) -> Option<[Term; 3]> {
        let components = self.triples.remove(&(place as u16));
        self.len -= 1;
        if self.len == 0 {
            *self = Self::default();
        } else if components.is_none() && self.long.remove(&(place as u16)).is_none() {
            self.garbage += usize::from(std::mem::take(&mut self.records[place]).rest);
            if self.garbage > LEAST_GARBAGE.max(self.rests.len() / 2) {
                self.pack();
            }
        }
        components
    }

    /// Drops the garbage, and chooses the anchors anew.
    fn pack(&mut self) {
        let (long, triples) = (std::mem::take(&mut self.long), std::mem::take(&mut self.triples));
        let old = std::mem::replace(self, Self { len: long.len() + triples.len(), long, triples, ..Self::default() });
        for (place, record) in old.records.iter().enumerate().filter(|(_, record)| record.sort != 0) {
            let text = old.text(place);
            self.insert(place, Key { sort: record.sort, annotation: text.annotation(), text: &text });
        }
    }
}

/// Whether two texts, each in two parts, are the same.
fn are_same(left: [&[u8]; 2], right: [&[u8]; 2]) -> bool {
    let ([start, rest], [longer, end]) = if left[0].len() <= right[0].len() { (left, right) } else { (right, left) };
    longer.strip_prefix(start).and_then(|middle| rest.strip_prefix(middle)) == Some(end)
}

fn common_start(left: &[u8], right: &[u8]) -> usize {
    let words = left.as_chunks::<8>().0.iter().zip(right.as_chunks::<8>().0).take_while(|(left, right)| left == right);
    let equal = words.count() * 8;
    equal + left[equal..].iter().zip(&right[equal..]).take_while(|(left, right)| left == right).count()
}
