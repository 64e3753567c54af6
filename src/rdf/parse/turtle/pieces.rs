//! A long message of Turtle, N-Triples or N-Quads, read on all cores as it arrives.
//!
//! The input is cut after lines that end with a dot, and each piece is read as a document of its own. That is a guess: the
//! dot may be in a string, and an earlier piece may declare a prefix. So a piece's quads count only if the reader, which
//! takes the pieces in order, is between two statements and has the prologue that was guessed. Otherwise, and after any
//! error, the reader parses the piece itself. The outcome is therefore that of parsing all in order.

use std::io::Read;
use std::sync::Arc;

use memchr::memrchr_iter;
use oxiri::Iri;

use super::{Parser, Reader};
use crate::Result;
use crate::capped::read_error;
use crate::rdf::BulkInterning;
use crate::rdf::parse::collect::Collector;
use crate::rdf::parse::simple::{self, Names, Prologue};
use crate::workers::Workers;

pub(super) const PIECE: usize = if cfg!(test) { 4 << 10 } else { 256 << 10 };
/// A longer prologue would cost each piece more than its statements do.
const LONGEST_PROLOGUE: usize = 64 << 10;

struct Piece {
    text: Vec<u8>,
    /// The prologue, and the quads under it.
    guess: Option<(Arc<Prologue>, Collector)>,
}

/// What a thread keeps from piece to piece.
#[derive(Default)]
struct Known {
    names: Names,
    /// The one that the names hold under.
    prologue: Option<Arc<Prologue>>,
    _interning: BulkInterning,
}

fn read_piece(known: &mut Known, mut piece: Piece) -> Piece {
    piece.guess = piece.guess.and_then(|(prologue, mut collector)| {
        if known.prologue.replace(Arc::clone(&prologue)).is_some_and(|last| !Arc::ptr_eq(&last, &prologue)) {
            known.names = Names::default();
        }
        let rest = &piece.text[simple::read(&piece.text, &prologue, &mut known.names, &mut collector).ok()?..];
        if !rest.is_empty() {
            let mut reader = Reader::after(rest, &prologue).ok()?;
            let has_declared = |reader: &Reader<_>| reader.declarations > 0;
            reader.read(0, has_declared, &mut |quad, read| collector.add(quad, read)).ok()?;
            (reader.has_ended && !has_declared(&reader) && !reader.is_log()).then_some(())?;
        }
        Some((prologue, collector))
    });
    piece
}

/// The length of the text up to its last line that ends with a dot.
fn cut(text: &[u8]) -> Option<usize> {
    memrchr_iter(b'\n', text).find(|&end| matches!(text[..end], [.., b'.'] | [.., b'.', b'\r'])).map(|end| end + 1)
}

impl<R: Read> Reader<R> {
    /// Returns whether the message has ended. Either way, what it has read ahead is back in `unread`.
    pub(super) fn read_in_pieces(&mut self, began: usize, collector: &mut Collector) -> Result<bool> {
        let mut workers = Workers::new("parse", read_piece);
        let mut rest = Vec::from(std::mem::take(&mut self.unread));
        let (mut prologue, mut has_input, mut has_ended) = (self.prologue(), true, false);
        while !has_ended {
            let piece = if has_input {
                let mut text = std::mem::take(&mut rest);
                text.reserve_exact(PIECE);
                has_input = self.input.by_ref().take(PIECE as u64).read_to_end(&mut text).map_err(read_error)? == PIECE;
                let end = cut(&text);
                rest = text.split_off(end.unwrap_or(text.len()));
                workers.exchange(Piece { text, guess: end.and(prologue.clone()).map(|it| (it, collector.fork())) })?
            } else {
                let Some(piece) = workers.receive()? else { break };
                Some(piece)
            };
            match piece {
                Some(Piece { text, guess: Some((guessed, quads)) })
                    if self.is_between_lines() && prologue.as_ref().is_some_and(|it| Arc::ptr_eq(it, &guessed)) =>
                {
                    self.skip(&text);
                    collector.join(quads, self.reached.offset)?;
                }
                Some(Piece { text, .. }) => {
                    let declarations = self.declarations;
                    self.unread = text.into();
                    has_ended =
                        self.read(began, |it| it.unread.is_empty(), &mut |quad, read| collector.add(quad, read))?;
                    if self.declarations > declarations {
                        let new = self.prologue();
                        prologue = if new == prologue { prologue } else { new };
                    }
                }
                None => {}
            }
        }
        while let Some(piece) = workers.receive()? {
            self.unread.extend(piece.text);
        }
        self.unread.extend(rest);
        Ok(has_ended)
    }

    /// `None` if it is too long.
    fn prologue(&self) -> Option<Arc<Prologue>> {
        let mut prologue = Prologue { format: self.format, base: None, prefixes: Default::default() };
        if let Parser::Turtle(parser) = &self.parser {
            let mut room = LONGEST_PROLOGUE.checked_sub(self.parser.base_length())?;
            prologue.base = parser.base_iri().map(|base| Iri::parse_unchecked(base.into()));
            for (name, iri) in parser.prefixes() {
                room = room.checked_sub(name.len() + iri.len())?;
                prologue.prefixes.insert(name.into(), iri.into());
            }
        }
        Some(prologue.into())
    }

    fn is_between_lines(&self) -> bool {
        self.start == self.end && self.reached.column == 0 && self.framing.is_between_statements()
    }

    fn skip(&mut self, text: &[u8]) {
        let after = self.reached.after(text);
        self.skipped_lines += after.line - self.reached.line;
        self.reached = after;
        self.framing.skip(text.len());
    }
}
