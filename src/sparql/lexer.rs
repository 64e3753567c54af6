//! SPARQL's terminals, by longest match: <https://www.w3.org/TR/sparql12-query/#terminals>.
//!
//! The lexer never fails, allocates nothing and takes linear time. Everything but white space and
//! a leading byte order mark lies in exactly one token.
//!
//! ```
//! use triplewire::sparql::lexer::Lexer;
//!
//! let text = "?a<-1.5 # small";
//! let tokens: Vec<_> = Lexer::new(text).map(|token| token.text(text)).collect();
//! assert_eq!(tokens, ["?a", "<", "-1.5", "# small"]);
//! ```

use memchr::memchr2;

pub use super::keyword::Keyword;
pub use super::token::{Bracket, Kind, Token};

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// The bytes at which an IRI ends, well or badly.
const ENDS_IRI: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = matches!(byte as u8, 0..=b' ' | b'<' | b'>' | b'"' | b'{' | b'}' | b'|' | b'^' | b'`');
        byte += 1;
    }
    table
};

/// An iterator over the tokens of SPARQL text. Clone it to look ahead.
#[derive(Debug, Clone)]
pub struct Lexer<'a> {
    text: &'a str,
    position: usize,
    /// No prefix starts before here, so that `a.a.a.…` is searched for a colon only once.
    no_prefix_before: usize,
}

impl<'a> Lexer<'a> {
    /// Starts at the beginning of `text`.
    pub fn new(text: &'a str) -> Self {
        let position = if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 };
        Self { text, position, no_prefix_before: 0 }
    }

    /// The next token that is not a comment.
    pub fn next_significant(&mut self) -> Option<Token> {
        self.find(|token| token.kind != Kind::Comment)
    }

    /// Zero past the end, which no terminal continues with.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    fn char(&self, at: usize) -> char {
        match self.byte(at) {
            byte @ ..0x80 => char::from(byte),
            _ => self.text[at..].chars().next().unwrap_or_default(),
        }
    }

    fn skip_bytes(&self, from: usize, accept: impl Fn(u8) -> bool) -> usize {
        let rest = &self.text.as_bytes()[from..];
        from + rest.iter().position(|&byte| !accept(byte)).unwrap_or(rest.len())
    }

    fn skip_digits(&self, from: usize) -> usize {
        self.skip_bytes(from, |byte| byte.is_ascii_digit())
    }

    fn skip_chars(&self, mut at: usize, accept: impl Fn(char) -> bool) -> usize {
        while accept(self.char(at)) {
            at += self.char(at).len_utf8();
        }
        at
    }

    /// The end of a name that may hold dots, but not end in one.
    fn skip_dotted_name(&self, from: usize) -> usize {
        let end = self.skip_chars(from, |c| c == '.' || continues_name(c));
        from + self.text[from..end].trim_end_matches('.').len()
    }

    fn skip_local_name(&self, from: usize) -> usize {
        let (mut at, mut end) = (from, from);
        loop {
            let c = self.char(at);
            at += match c {
                '.' if at > from => {
                    at += 1;
                    continue;
                }
                _ if c == ':' || begins_label(c) || (at > from && continues_name(c)) => c.len_utf8(),
                '%' if (1..=2).all(|i| self.byte(at + i).is_ascii_hexdigit()) => 3,
                '\\' if b"_~.-!$&'()*+,;=/?#@%".contains(&self.byte(at + 1)) => 2,
                _ => return end,
            };
            end = at;
        }
    }

    fn skip_exponent(&self, at: usize) -> Option<usize> {
        if !matches!(self.byte(at), b'e' | b'E') {
            return None;
        }
        let digits = at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-'));
        Some(self.skip_digits(digits)).filter(|&end| end > digits)
    }

    fn number(&self, start: usize) -> Option<(Kind, usize)> {
        let digits = start + usize::from(matches!(self.byte(start), b'+' | b'-'));
        let point = self.skip_digits(digits);
        let end = if self.byte(point) == b'.' { self.skip_digits(point + 1) } else { point };
        let (has_whole, has_fraction) = (point > digits, end > point + 1);
        match self.skip_exponent(end) {
            Some(end) if has_whole || has_fraction => Some((Kind::Double, end)),
            _ if has_fraction => Some((Kind::Decimal, end)),
            _ => has_whole.then_some((Kind::Integer, point)),
        }
    }

    fn iri(&self, start: usize) -> Option<(Kind, usize)> {
        let end = self.skip_bytes(start + 1, |byte| !ENDS_IRI[usize::from(byte)]);
        (self.byte(end) == b'>').then_some((Kind::Iri, end + 1))
    }

    fn string(&self, start: usize, quote: u8) -> (Kind, usize) {
        let is_triple = |at: usize| (0..3).all(|i| self.byte(at + i) == quote);
        let long = is_triple(start);
        let mut at = start + if long { 3 } else { 1 };
        loop {
            at = self.skip_bytes(at, |byte| byte != quote && !matches!(byte, b'\\' | b'\n' | b'\r'));
            match self.byte(at) {
                0 => return (Kind::UnclosedString, at),
                b'\\' => at += 1 + usize::from([quote, b'\\'].contains(&self.byte(at + 1))),
                b'\n' | b'\r' if !long => return (Kind::UnclosedString, at),
                _ if !long => return (Kind::String, at + 1),
                _ if is_triple(at) => return (Kind::String, at + 3),
                _ => at += 1,
            }
        }
    }

    fn language_tag(&self, start: usize) -> (Kind, usize) {
        let mut end = self.skip_bytes(start + 1, |byte| byte.is_ascii_alphabetic());
        while self.byte(end) == b'-' && self.byte(end + 1).is_ascii_alphanumeric() {
            end = self.skip_bytes(end + 1, |byte| byte.is_ascii_alphanumeric());
        }
        if self.text[end..].starts_with("--") && self.byte(end + 2).is_ascii_alphabetic() {
            end = self.skip_bytes(end + 2, |byte| byte.is_ascii_alphabetic());
        }
        (Kind::LanguageTag, end)
    }

    /// What starts with `<<`. An IRI at the second `<` is one, unless it only runs up to a `>>`, as in `<<?s?p?o>>`.
    fn double_angle(&self, start: usize) -> (Kind, usize) {
        match self.iri(start + 1) {
            Some((_, end)) if self.byte(end) != b'>' => (Kind::Symbol(b'<'), start + 1),
            _ if self.byte(start + 2) == b'(' => (Kind::Open(Bracket::TripleTerm), start + 3),
            _ => (Kind::Open(Bracket::Reified), start + 2),
        }
    }

    fn word(&mut self, start: usize) -> (Kind, usize) {
        if start >= self.no_prefix_before {
            let end = self.skip_dotted_name(start);
            if self.byte(end) == b':' {
                return (Kind::PrefixedName, self.skip_local_name(end + 1));
            }
            self.no_prefix_before = end;
        }
        let keyword =
            |end: usize| Keyword::parse(&self.text.as_bytes()[start..end]).map(|word| (Kind::Keyword(word), end));
        // A number may touch a keyword, as in `LIMIT5`, or be part of one, as in `MD5`.
        let letters = self.skip_chars(start, |c| c == '_' || begins_prefix(c));
        keyword(letters)
            .or_else(|| keyword(self.skip_digits(letters)))
            .unwrap_or_else(|| (Kind::Unknown, self.skip_chars(letters, begins_label)))
    }

    fn token(&mut self, start: usize) -> (Kind, usize) {
        let first = self.byte(start);
        let symbol = (Kind::Symbol(first), start + 1);
        match (first, self.byte(start + 1)) {
            (b'<', b'=') => self.iri(start).unwrap_or((Kind::Operator, start + 2)),
            (b'<', b'<') => self.double_angle(start),
            (b')', b'>') if self.byte(start + 2) == b'>' => (Kind::Close(Bracket::TripleTerm), start + 3),
            (b'>', b'>') => (Kind::Close(Bracket::Reified), start + 2),
            (b'{', b'|') => (Kind::Open(Bracket::Annotation), start + 2),
            (b'|', b'}') => (Kind::Close(Bracket::Annotation), start + 2),
            (b'<', _) => self.iri(start).unwrap_or(symbol),
            (b'?' | b'$', _) if begins_label(self.char(start + 1)) => {
                (Kind::Variable, self.skip_chars(start + 1, |c| c != '-' && continues_name(c)))
            }
            (b'"' | b'\'', _) => self.string(start, first),
            (b'0'..=b'9' | b'.' | b'+' | b'-', _) => self.number(start).unwrap_or(symbol),
            (b':', _) => (Kind::PrefixedName, self.skip_local_name(start + 1)),
            (b'_', b':') if begins_label(self.char(start + 2)) => (Kind::BlankNode, self.skip_dotted_name(start + 2)),
            (b'@', b'a'..=b'z' | b'A'..=b'Z') => self.language_tag(start),
            (b'#', _) => {
                let rest = &self.text.as_bytes()[start..];
                (Kind::Comment, start + memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()))
            }
            (b'^', b'^') => (Kind::DatatypeMark, start + 2),
            (b'|', b'|') | (b'&', b'&') | (b'!' | b'>', b'=') => (Kind::Operator, start + 2),
            (b'{' | b'}' | b'(' | b')' | b'[' | b']' | b',' | b';', _) => symbol,
            (b'*' | b'/' | b'!' | b'?' | b'^' | b'|' | b'=' | b'>' | b'~', _) => symbol,
            _ if begins_prefix(self.char(start)) => self.word(start),
            _ => (Kind::Unknown, start + self.char(start).len_utf8()),
        }
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let start = self.skip_bytes(self.position, |byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.position = start;
        if start == self.text.len() {
            return None;
        }
        let (kind, end) = self.token(start);
        self.position = end;
        Some(Token { kind, start, end })
    }
}

/// `PN_CHARS_BASE`.
fn begins_prefix(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_alphabetic();
    }
    matches!(u32::from(c),
        0xC0..=0xD6 | 0xD8..=0xF6 | 0xF8..=0x2FF | 0x370..=0x37D | 0x37F..=0x1FFF | 0x200C..=0x200D
        | 0x2070..=0x218F | 0x2C00..=0x2FEF | 0x3001..=0xD7FF | 0xF900..=0xFDCF | 0xFDF0..=0xFFFD
        | 0x1_0000..=0xE_FFFF)
}

/// `PN_CHARS_U` or a digit.
fn begins_label(c: char) -> bool {
    begins_prefix(c) || c == '_' || c.is_ascii_digit()
}

/// `PN_CHARS`.
fn continues_name(c: char) -> bool {
    begins_label(c) || matches!(c, '-' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}'..='\u{2040}')
}
