//! Numbers, text and quads as bytes.
//!
//! Invariant: encoder and decoder number the terms that they have met in the same order and forget them at the same
//! quad, so a repeated term is written as its number.

use foldhash::HashMap;

use crate::rdf::{Kind, Quad, QuadRef, Term};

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
pub(super) fn put_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put_number(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

/// Bytes being decoded. Each method gives `None` if they are malformed.
pub(super) struct Input<'a>(pub(super) &'a [u8]);

impl<'a> Input<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub(super) fn number(&mut self) -> Option<u64> {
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

    fn size(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    fn text_of(&mut self, length: usize) -> Option<&'a str> {
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    fn text(&mut self) -> Option<&'a str> {
        let length = self.size()?;
        self.text_of(length)
    }
}

#[derive(Default)]
pub(super) struct QuadEncoder {
    numbers: HashMap<Term, u32>,
}

impl QuadEncoder {
    pub(super) fn put(&mut self, out: &mut Vec<u8>, quad: QuadRef<'_>) {
        if self.numbers.len() >= REMEMBERED_TERMS {
            self.numbers.clear();
        }
        for term in quad {
            if let Some(&number) = self.numbers.get(term) {
                put_number(out, u64::from(number) << TAG_BITS | REPEAT);
            } else {
                self.numbers.insert(term.clone(), self.numbers.len() as u32);
                put_term(out, term);
            }
        }
    }

    pub(super) fn forget(&mut self) {
        self.numbers.clear();
        // Clearing costs the table's capacity, which small records must not inherit from a large one.
        self.numbers.shrink_to(64);
    }
}

fn put_term(out: &mut Vec<u8>, term: &Term) {
    let mut start = |tag: u64| {
        put_number(out, (term.text().len() as u64) << TAG_BITS | tag);
        out.extend_from_slice(term.text().as_bytes());
    };
    match term.kind() {
        Kind::DefaultGraph => start(DEFAULT_GRAPH),
        Kind::Iri => start(IRI),
        Kind::Blank => start(BLANK),
        Kind::String => start(STRING),
        Kind::LangString => {
            start(LANG_STRING);
            put_text(out, term.language().unwrap_or_default());
        }
        Kind::Typed(_) => {
            let datatype = term.datatype().unwrap_or_default();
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
pub(super) struct QuadDecoder {
    terms: Vec<Term>,
}

impl QuadDecoder {
    pub(super) fn take(&mut self, input: &mut Input<'_>) -> Option<Quad> {
        if self.terms.len() >= REMEMBERED_TERMS {
            self.terms.clear();
        }
        Some(Quad([self.term(input)?, self.term(input)?, self.term(input)?, self.term(input)?]))
    }

    pub(super) fn forget(&mut self) {
        self.terms.clear();
    }

    fn term(&mut self, input: &mut Input<'_>) -> Option<Term> {
        let head = input.number()?;
        let (tag, size) = (head % (1 << TAG_BITS), usize::try_from(head >> TAG_BITS).ok()?);
        if tag == REPEAT {
            return self.terms.get(size).cloned();
        }
        let text = input.text_of(size)?;
        let term = match tag {
            DEFAULT_GRAPH => Term::default_graph().clone(),
            IRI => Term::iri(text),
            BLANK => Term::blank(text),
            STRING => Term::string(text),
            LANG_STRING => Term::lang_string(text, input.text()?),
            TYPED => Term::typed(text, input.text()?),
            _ => Term::typed(text, COMMON_DATATYPES.get(input.size()?)?),
        };
        self.terms.push(term.clone());
        Some(term)
    }
}
