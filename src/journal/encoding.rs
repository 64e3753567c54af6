//! Numbers, text and terms as bytes.
//!
//! Invariant: encoder and decoder number the terms that they have met in the same order and forget them at the same
//! place, so a repeated term is written as its number.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::rdf::{DEEPEST_TRIPLE_TERM, Kind, Term};

/// Bounds the memory of both sides, however large the record.
const REMEMBERED_TERMS: usize = 1 << 18;

const TAG_BITS: u32 = 3;
const REPEAT: u64 = 0;
const DEFAULT_GRAPH: u64 = 1;
const IRI: u64 = 2;
const BLANK: u64 = 3;
const STRING: u64 = 4;
const LANG_STRING: u64 = 5;
const TYPED: u64 = 6;
const COMMONLY_TYPED: u64 = 7;
/// The whole head of a triple term, whose components follow. The default graph has no text, so its head is never this.
const TRIPLE_TERM: u64 = 1 << TAG_BITS | DEFAULT_GRAPH;

/// Written as their index, so the order is part of the format.
const COMMON_DATATYPES: [&str; 10] = [
    "http://www.w3.org/2001/XMLSchema#integer",
    "http://www.w3.org/2001/XMLSchema#decimal",
    "http://www.w3.org/2001/XMLSchema#double",
    "http://www.w3.org/2001/XMLSchema#dateTime",
    "http://www.w3.org/2001/XMLSchema#boolean",
    "http://www.w3.org/2001/XMLSchema#float",
    "http://www.w3.org/2001/XMLSchema#int",
    "http://www.w3.org/2001/XMLSchema#long",
    "http://www.w3.org/2001/XMLSchema#date",
    "http://www.opengis.net/ont/geosparql#wktLiteral",
];

/// Writes unsigned LEB128.
pub fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// Writes a length, and then the bytes.
pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_number(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_bytes(out, text.as_bytes());
}

/// Writes a count, and then each item.
pub fn put_list<T>(out: &mut Vec<u8>, items: impl ExactSizeIterator<Item = T>, mut put: impl FnMut(&mut Vec<u8>, T)) {
    put_number(out, items.len() as u64);
    items.for_each(|item| put(out, item));
}

pub fn take_list<'a, T, C: FromIterator<T>>(
    input: &mut Input<'a>,
    mut take: impl FnMut(&mut Input<'a>) -> Option<T>,
) -> Option<C> {
    (0..input.number()?).map(|_| take(input)).collect()
}

/// Bytes being decoded. Each method gives `None` if they are malformed.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    pub fn size(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    fn text_of(&mut self, length: usize) -> Option<&'a str> {
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.size()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }
}

#[derive(Default)]
pub struct TermEncoder {
    numbers: HashMap<Term, u32>,
}

impl TermEncoder {
    /// Writes terms that are read together, such as a quad or a row.
    pub fn put<'a>(&mut self, out: &mut Vec<u8>, terms: impl IntoIterator<Item = &'a Term>) {
        if self.numbers.len() >= REMEMBERED_TERMS {
            self.numbers.clear();
        }
        for term in terms {
            if let Some(&number) = self.numbers.get(term) {
                put_number(out, u64::from(number) << TAG_BITS | REPEAT);
            } else {
                self.numbers.insert(term.clone(), self.numbers.len() as u32);
                put_term(out, term);
            }
        }
    }

    pub fn forget(&mut self) {
        self.numbers.clear();
        // Clearing costs the table's capacity, which small records must not inherit from a large one.
        self.numbers.shrink_to(64);
    }
}

pub(super) fn put_term(out: &mut Vec<u8>, term: &Term) {
    if let Some(components) = term.components() {
        put_number(out, TRIPLE_TERM);
        return components.iter().for_each(|component| put_term(out, component));
    }
    let term = term.spelling();
    let mut start = |tag: u64| {
        put_number(out, (term.text().len() as u64) << TAG_BITS | tag);
        out.extend_from_slice(term.text().as_bytes());
    };
    match term.kind() {
        Kind::DefaultGraph | Kind::Triple => start(DEFAULT_GRAPH),
        Kind::Iri => start(IRI),
        Kind::Blank => start(BLANK),
        Kind::String => start(STRING),
        Kind::LangString => {
            start(LANG_STRING);
            put_text(out, term.language().unwrap_or_default());
        }
        Kind::Typed(_) => {
            let datatype = term.annotation();
            if let Some(index) = COMMON_DATATYPES.iter().position(|common| *common == datatype) {
                start(COMMONLY_TYPED);
                put_number(out, index as u64);
            } else {
                start(TYPED);
                put_text(out, datatype);
            }
        }
    }
}

#[derive(Default)]
pub struct TermDecoder {
    terms: Vec<Term>,
}

impl TermDecoder {
    pub fn take(&mut self, input: &mut Input<'_>, count: usize) -> Option<SmallVec<[Term; 4]>> {
        if self.terms.len() >= REMEMBERED_TERMS {
            self.terms.clear();
        }
        (0..count).map(|_| self.term(input)).collect()
    }

    pub fn take_array<const N: usize>(&mut self, input: &mut Input<'_>) -> Option<[Term; N]> {
        let mut terms = self.take(input, N)?.into_iter();
        Some(std::array::from_fn(|_| terms.next().unwrap_or_else(|| Term::default_graph().clone())))
    }

    pub fn forget(&mut self) {
        self.terms.clear();
    }

    fn term(&mut self, input: &mut Input<'_>) -> Option<Term> {
        let head = input.number()?;
        if head % (1 << TAG_BITS) == REPEAT {
            return self.terms.get(usize::try_from(head >> TAG_BITS).ok()?).cloned();
        }
        let term = term_after(head, input, 0)?;
        self.terms.push(term.clone());
        Some(term)
    }
}

/// A term that is written in full.
pub(super) fn take_term(input: &mut Input<'_>) -> Option<Term> {
    term_after(input.number()?, input, 0)
}

/// The rest of such a term, inside `depth` triple terms.
fn term_after(head: u64, input: &mut Input<'_>, depth: usize) -> Option<Term> {
    if head == TRIPLE_TERM {
        let mut component = || term_after(input.number().filter(|_| depth < DEEPEST_TRIPLE_TERM)?, input, depth + 1);
        return Term::checked_triple([&component()?, &component()?, &component()?]).ok()?;
    }
    let text = input.text_of(usize::try_from(head >> TAG_BITS).ok()?)?;
    Some(match head % (1 << TAG_BITS) {
        DEFAULT_GRAPH => Term::default_graph().clone(),
        IRI => Term::iri(text),
        BLANK => Term::blank(text),
        STRING => Term::string(text),
        LANG_STRING => Term::lang_string(text, input.text()?),
        TYPED => Term::typed(text, input.text()?),
        COMMONLY_TYPED => Term::typed(text, COMMON_DATATYPES.get(input.size()?)?),
        _ => return None,
    })
}
