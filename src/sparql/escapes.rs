//! Backslash escapes: <https://www.w3.org/TR/sparql11-query/#codepointEscape>.
//!
//! Inside a string or an IRI, `\u0022` is a character of the value and never ends it.

use memchr::memchr;

use super::edits::Edits;
use super::fault::Fault;
use super::lexer::{Kind, Lexer, Token};

/// The bytes in `\uD83D\uDE00`.
const PAIR_LENGTH: usize = 12;

/// The character that `text` starts by escaping, and the length of the escape.
fn code_point(text: &str) -> Option<(char, usize)> {
    let hex = |text: &str, mark: &str, digits: usize| {
        let mut digits = text.strip_prefix(mark)?.get(..digits)?.chars();
        digits.try_fold(0, |value, digit| Some(value << 4 | digit.to_digit(16)?))
    };
    if let Some(value) = hex(text, "\\U", 8) {
        return Some((char::from_u32(value)?, 10));
    }
    let first = hex(text, "\\u", 4)?;
    if let Some(c) = char::from_u32(first) {
        return Some((c, 6));
    }
    let pair = [first, hex(&text[6..], "\\u", 4)?].map(|unit| unit as u16);
    Some((char::decode_utf16(pair).next()?.ok()?, PAIR_LENGTH))
}

fn bad_escape(token: Token) -> Fault {
    let allowed = if token.kind == Kind::String { r#"\t \b \n \r \f \" \' \\ "# } else { "" };
    let cause =
        format!(r"bad escape; a backslash here must begin one of {allowed}\uXXXX \UXXXXXXXX, for a whole character");
    Fault::new(token.start, cause)
}

/// Checks the escapes of a string or an IRI, and joins surrogate pairs, which spargebra refuses.
pub(super) fn mend(text: &str, token: Token, edits: &mut Edits) -> Result<(), Fault> {
    let bytes = &text.as_bytes()[..token.end];
    let mut at = token.start;
    while let Some(found) = memchr(b'\\', &bytes[at..]) {
        at += found;
        if token.kind == Kind::String && bytes.get(at + 1).is_some_and(|b| br#"tbnrf"'\"#.contains(b)) {
            at += 2;
            continue;
        }
        let (c, length) = code_point(&text[at..token.end]).ok_or_else(|| bad_escape(token))?;
        if length == PAIR_LENGTH {
            edits.replace(at..at + length, c.to_string());
        }
        at += length;
    }
    Ok(())
}

/// What an IRI token holds between its brackets.
pub(super) fn unescape_iri(text: &str, token: Token) -> Result<String, Fault> {
    let mut rest = &text[token.start + 1..token.end - 1];
    let mut iri = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        let (c, length) = code_point(&rest[at..]).ok_or_else(|| bad_escape(token))?;
        iri.push_str(&rest[..at]);
        iri.push(c);
        rest = &rest[at + length..];
    }
    iri.push_str(rest);
    Ok(iri)
}

/// Decodes the escapes that lie outside strings, IRIs and comments, as in `ex:caf\u00E9`.
pub(super) fn outside_tokens(text: &str) -> Edits {
    let mut edits = Edits::default();
    if memchr(b'\\', text.as_bytes()).is_none() {
        return edits;
    }
    let mut decoded = 0;
    for token in Lexer::new(text) {
        if token.kind == Kind::Unknown
            && token.start >= decoded
            && let Some((c, length)) = code_point(&text[token.start..])
        {
            decoded = token.start + length;
            edits.replace(token.start..decoded, c.to_string());
        }
    }
    edits
}
