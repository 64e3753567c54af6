//! What is wrong with a request, and where.

use super::lexer::{Kind, Lexer};
use crate::Error;

const LONGEST_QUOTE: usize = 40;

/// An error whose place is still a byte offset, so that it can be traced back through edits.
#[derive(Debug, Clone)]
pub(super) struct Fault {
    pub offset: usize,
    /// Empty when all that is known is that the token does not belong there.
    cause: Box<str>,
    reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Reason {
    Syntax,
    PastLimit,
    NoRoom,
}

impl Fault {
    pub fn new(offset: usize, cause: impl Into<Box<str>>) -> Self {
        Self { offset, cause: cause.into(), reason: Reason::Syntax }
    }

    pub fn unexpected(offset: usize) -> Self {
        Self::new(offset, "")
    }

    pub fn past_limit(offset: usize, cause: String) -> Self {
        Self { reason: Reason::PastLimit, ..Self::new(offset, cause) }
    }

    pub fn no_room(shortage: &Error) -> Self {
        Self { reason: Reason::NoRoom, ..Self::new(0, shortage.to_string()) }
    }

    /// Gives the line and column in `text`, and quotes what is there.
    pub fn into_error(self, text: &str) -> Error {
        if self.reason == Reason::NoRoom {
            return Error::Full(self.cause.into());
        }
        let (before, after) = text.split_at(text.floor_char_boundary(self.offset));
        let before = before.trim_start_matches('\u{FEFF}');
        let line = 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count();
        let column = 1 + before.chars().rev().take_while(|c| !matches!(c, '\n' | '\r')).count();
        let found = Lexer::new(after)
            .find(|token| token.kind != Kind::Comment)
            .map_or_else(|| "end of text".to_owned(), |token| quote(token.text(after)));
        let message = match &*self.cause {
            "" => format!("line {line}, column {column}: unexpected {found}"),
            cause => format!("line {line}, column {column}, at {found}: {cause}"),
        };
        if self.reason == Reason::PastLimit { Error::TooLarge(message) } else { Error::Syntax(message) }
    }
}

/// The beginning of `text`, on one line and with invisible characters spelled out.
fn quote(text: &str) -> String {
    let mut shown = String::new();
    let mut chars = text.chars();
    for c in chars.by_ref().take(LONGEST_QUOTE) {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    let rest = if chars.next().is_some() { "…" } else { "" };
    format!("`{shown}{rest}`")
}
