//! Places in a document, for the errors whose parser gives none.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Read};

use oxigraph::io::TextPosition;

/// Counted from 0 and shown from 1. Columns are characters.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub(super) offset: usize,
    pub(super) line: u64,
    pub(super) column: u64,
}

impl Position {
    /// The place that follows `text`, which starts here.
    pub(super) fn after(self, text: &[u8]) -> Self {
        let characters = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte & 0xC0 != 0x80).count() as u64;
        Self {
            offset: self.offset + text.len(),
            line: self.line + memchr::memchr_iter(b'\n', text).count() as u64,
            column: match memchr::memrchr(b'\n', text) {
                Some(newline) => characters(&text[newline + 1..]),
                None => self.column + characters(text),
            },
        }
    }
}

impl From<TextPosition> for Position {
    fn from(position: TextPosition) -> Self {
        Self { offset: position.offset as usize, line: position.line, column: position.column }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line + 1, self.column + 1)
    }
}

/// The most that a parser is given at once.
const PIECE: usize = 16 << 10;

/// A reader that tells how far it has been read, and stops when its parser has no more room.
pub(super) struct Tracked<'a, R> {
    pub(super) input: R,
    pub(super) reached: &'a Cell<Position>,
}

impl<R: Read> Read for Tracked<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = buffer.len().min(PIECE);
        let count = self.input.read(&mut buffer[..most])?;
        super::claim_for_parser(self.reached.get().offset, count).map_err(io::Error::other)?;
        self.reached.set(self.reached.get().after(&buffer[..count]));
        Ok(count)
    }
}
