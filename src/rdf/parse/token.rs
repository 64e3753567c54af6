//! Where the tokens of Turtle and its relatives begin and end. It agrees with the parser on all text that the parser takes.

use std::cell::LazyCell;

use memchr::{memchr, memchr2};

use crate::rdf::{DEEPEST_TRIPLE_TERM, triple_term_too_deep};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    /// White space or a comment.
    Gap,
    Iri,
    String,
    /// A keyword, a prefixed name or a blank node's label.
    Word,
    /// What starts with `@`: a directive or a language tag.
    Tag,
    Dot,
    Open,
    Close,
    /// `<<`, which also begins `<<(`.
    OpenTriple,
    /// `>>`, which also ends `)>>`.
    CloseTriple,
    /// N3's `<=` or `<-`.
    Arrow,
    Other,
}

/// The first token and its length. Where that depends on what follows, the offset from which to `resume` with more text.
pub(super) fn first(text: &[u8], resume: usize, is_n3: bool) -> Result<(Token, usize), usize> {
    let at = |index: usize| text.get(index).copied().ok_or(0_usize);
    let until = |ends: fn(u8) -> bool| {
        let from = resume.max(1);
        text[from..].iter().position(|&byte| ends(byte)).map(|length| from + length).ok_or(text.len())
    };
    let found = |length: Option<usize>| length.map(|length| resume + length).ok_or(text.len());
    Ok(match at(0)? {
        b' ' | b'\t' | b'\r' | b'\n' => (Token::Gap, 1),
        b'#' => (Token::Gap, found(memchr2(b'\n', b'\r', &text[resume..]))?),
        b'<' if at(1)? == b'<' => (Token::OpenTriple, 2),
        b'>' if at(1)? == b'>' => (Token::CloseTriple, 2),
        b'{' if at(1)? == b'|' => (Token::Other, 2),
        b'|' if at(1)? == b'}' => (Token::Other, 2),
        b'<' if is_n3 && matches!(at(1)?, b'=' | b'-') && (at(2)?.is_ascii_whitespace() || at(2)? == b'{') => {
            (Token::Arrow, 2)
        }
        b'<' => (Token::Iri, found(memchr(b'>', &text[resume..]))? + 1),
        quote @ (b'"' | b'\'') => {
            let quotes = if at(1)? == quote && at(2)? == quote { 3 } else { 1 };
            (Token::String, string(text, quotes, resume)?)
        }
        b'@' => (Token::Tag, until(|byte| !byte.is_ascii_alphanumeric() && byte != b'-')?),
        b'?' => (Token::Other, until(|byte| !is_in_word(byte) || byte == b'.')?),
        b'.' if !at(1)?.is_ascii_digit() => (Token::Dot, 1),
        b'.' | b'+' | b'-' | b'0'..=b'9' => (Token::Other, number(text, resume)?),
        b'{' => (Token::Open, 1),
        b'}' => (Token::Close, 1),
        byte if is_in_word(byte) => (Token::Word, word(text, resume)?),
        _ => (Token::Other, 1),
    })
}

/// How many triples are open. The parser has no limit on that, and dropping the term that it makes recurses.
#[derive(Default)]
pub(super) struct Nesting(usize);

impl Nesting {
    pub(super) fn take(&mut self, token: Token) -> crate::Result<()> {
        self.0 =
            (self.0 + usize::from(token == Token::OpenTriple)).saturating_sub(usize::from(token == Token::CloseTriple));
        if self.0 > DEEPEST_TRIPLE_TERM { Err(triple_term_too_deep()) } else { Ok(()) }
    }
}

/// Fails if a parser must not be given this statement, because its triples are nested too deeply.
pub fn check_nesting(mut statement: &[u8]) -> crate::Result<()> {
    let mut nesting = Nesting::default();
    while let Ok((token, length)) = first(statement, 0, false) {
        nesting.take(token)?;
        statement = &statement[length..];
    }
    Ok(())
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii() || matches!(byte, b':' | b'_' | b'-' | b'.' | b'%')
}

fn string(text: &[u8], quotes: usize, resume: usize) -> Result<usize, usize> {
    let mut index = resume.max(quotes);
    loop {
        index += memchr2(text[0], b'\\', &text[index..]).ok_or(text.len())?;
        let wanted = if text[index] == b'\\' { 2 } else { quotes };
        match text.get(index..index + wanted).ok_or(index)? {
            [b'\\', _] => index += 2,
            closing if closing == &text[..quotes] => return Ok(index + quotes),
            _ => index += 1,
        }
    }
}

fn number(text: &[u8], resume: usize) -> Result<usize, usize> {
    let mut index = resume.max(1);
    loop {
        match *text.get(index..index + 2).ok_or(index)? {
            [b'0'..=b'9' | b'e' | b'E' | b'+' | b'-', _] | [b'.', b'0'..=b'9' | b'e' | b'E'] => index += 1,
            _ => return Ok(index),
        }
    }
}

/// A word does not end with a dot, and the part after its first colon does not begin with one.
fn word(text: &[u8], resume: usize) -> Result<usize, usize> {
    let (mut index, first_colon) = (resume, LazyCell::new(|| memchr(b':', text)));
    loop {
        match *text.get(index).ok_or(index)? {
            b'\\' if index + 1 == text.len() => return Err(index),
            b'\\' => index += 2,
            b'.' if text[..index].ends_with(b":") && *first_colon == Some(index - 1) => return Ok(index),
            byte if is_in_word(byte) => index += 1,
            _ => break,
        }
    }
    while text[..index].ends_with(b".") && !text[..index].ends_with(b"\\.") {
        index -= 1;
    }
    Ok(index)
}
