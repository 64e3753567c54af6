//! Tokens for the plain tags and text that most of a page consists of. html5ever's tokenizer reads a tag one character at
//! a time, which would take as long as all the rest of an extraction.
//!
//! Invariant: a token from here is one that the tokenizer would give in its data state, and leaves it in that state.
//! Whatever needs more is left to it: references, comments, upper case, raw text, and every error.

use html5ever::tendril::StrTendril;
use html5ever::tokenizer::{Tag, TagKind, Token};
use html5ever::{Attribute, LocalName, QualName, ns};

const MOST_ATTRIBUTES: usize = 32;
const RECENT_NAMES: usize = 128;

/// The elements whose content the tokenizer may read in another state.
fn has_raw_text(name: &str) -> bool {
    matches!(
        name,
        "iframe"
            | "noembed"
            | "noframes"
            | "noscript"
            | "plaintext"
            | "script"
            | "style"
            | "textarea"
            | "title"
            | "xmp"
    )
}

/// Whether the tokenizer would replace it, in a text or a value.
fn is_replaced(byte: u8) -> bool {
    matches!(byte, b'&' | b'\r' | b'\0')
}

struct Cursor<'a> {
    piece: &'a StrTendril,
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.at += usize::from(is_next);
        is_next
    }

    /// `goes_on` must say the same of all bytes beyond ASCII.
    fn take(&mut self, goes_on: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.text[self.at..];
        let length = rest.bytes().position(|byte| !goes_on(byte)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    /// The characters before a delimiter, or before one that would be replaced. They share the piece's buffer.
    fn characters(&mut self, is_delimiter: impl Fn(u8) -> bool) -> StrTendril {
        let (start, length) = (self.at, self.take(|byte| !is_delimiter(byte) && !is_replaced(byte)).len());
        self.piece.subtendril(start as u32, length as u32)
    }

    fn name(&mut self) -> Option<&'a str> {
        self.peek().filter(u8::is_ascii_lowercase)?;
        Some(self.take(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b':')))
    }

    fn value(&mut self) -> Option<StrTendril> {
        let Some(quote) = [b'"', b'\''].into_iter().find(|&quote| self.eat(quote)) else {
            return Some(self.characters(|byte| byte == b'>' || byte.is_ascii_whitespace()))
                .filter(|it| !it.is_empty());
        };
        Some(self.characters(|byte| byte == quote)).filter(|_| self.eat(quote))
    }
}

pub(super) struct PlainTokens {
    /// A page has few names, and comparing one is quicker than interning it.
    recent: [Option<LocalName>; RECENT_NAMES],
}

impl PlainTokens {
    pub(super) fn new() -> Self {
        Self { recent: [const { None }; RECENT_NAMES] }
    }

    /// The token that starts at `at`, and its end, if it is plain and lies within the piece.
    pub(super) fn next(&mut self, piece: &StrTendril, at: usize) -> Option<(Token, usize)> {
        let mut cursor = Cursor { piece, text: piece, at };
        let token = if cursor.eat(b'<') {
            Token::TagToken(self.tag(&mut cursor)?)
        } else {
            cursor.at += usize::from(piece[at..].starts_with("\r\n"));
            Token::CharacterTokens(Some(cursor.characters(|byte| byte == b'<')).filter(|it| !it.is_empty())?)
        };
        Some((token, cursor.at))
    }

    fn tag(&mut self, cursor: &mut Cursor<'_>) -> Option<Tag> {
        let kind = if cursor.eat(b'/') { TagKind::EndTag } else { TagKind::StartTag };
        let (name, mut attrs) = (self.intern(cursor.name().filter(|name| !has_raw_text(name))?), Vec::new());
        while kind == TagKind::StartTag
            && !cursor.take(|byte| byte.is_ascii_whitespace()).is_empty()
            && let Some(name) = cursor.name()
        {
            let name = QualName::new(None, ns!(), self.intern(name));
            if attrs.len() == MOST_ATTRIBUTES || attrs.iter().any(|it: &Attribute| it.name.local == name.local) {
                return None;
            }
            attrs.push(Attribute { name, value: if cursor.eat(b'=') { cursor.value()? } else { StrTendril::new() } });
        }
        let self_closing = cursor.eat(b'/');
        cursor.eat(b'>').then_some(Tag { kind, name, self_closing, attrs, had_duplicate_attributes: false })
    }

    fn intern(&mut self, name: &str) -> LocalName {
        let hash = name.bytes().fold(0_usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let recent = &mut self.recent[hash % RECENT_NAMES];
        recent.take_if(|recent| **recent != *name);
        recent.get_or_insert_with(|| name.into()).clone()
    }
}
