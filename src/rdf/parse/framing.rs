//! The scan that runs ahead of the parser of a Turtle-like syntax.
//!
//! It finds the directives of RDF Messages (<https://w3c-cg.github.io/rsp/spec/messages>), which the parser does not
//! know, and overwrites them with spaces, so that places in errors stay right. It also bounds the work of expanding
//! names, which the parser does even where no quad comes of it.

use oxigraph::io::RdfFormat;

use super::token::{self, Nesting, Token};
use super::{allowed_expansion, expands_too_far, is_log_label};
use crate::Error;

/// Bytes in the longest token.
pub(super) const MAX_TOKEN: usize = 16 << 20;

/// Why a scan stopped.
pub(super) enum Stop {
    /// The text has no further whole token.
    Hungry,
    /// A message has ended.
    Delimiter,
    /// A base or a prefix has been declared, by an IRI of this length. [`Framing::lengthen`] must follow.
    Declared(usize),
    /// The next token is out of place.
    Misplaced(&'static str),
    Refused(Error),
}

/// Where the scan is in the grammar. The flags say whether the directive ends with a dot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    BetweenStatements,
    InStatement,
    BeforeNamespace(bool),
    BeforeLabel(bool),
    BeforeVersionDot,
    BeforeDelimiterDot,
}

pub(super) struct Framing {
    format: RdfFormat,
    state: State,
    open_braces: usize,
    nesting: Nesting,
    pub is_log: bool,
    /// How far the token that is not whole yet has been searched.
    resume: usize,
    scanned: usize,
    /// No base or prefix so far is longer.
    longest: usize,
    expanded: usize,
    last_iri: usize,
}

impl Framing {
    pub(super) fn new(format: RdfFormat, is_log: bool) -> Self {
        let (state, nesting) = (State::BetweenStatements, Nesting::default());
        Self {
            format,
            state,
            open_braces: 0,
            nesting,
            is_log,
            resume: 0,
            scanned: 0,
            longest: 0,
            expanded: 0,
            last_iri: 0,
        }
    }

    pub(super) fn lengthen(&mut self, namespace: usize) {
        self.longest = self.longest.max(namespace);
    }

    pub(super) fn is_between_statements(&self) -> bool {
        self.state == State::BetweenStatements
    }

    /// Counts whole statements that have been scanned elsewhere.
    pub(super) fn skip(&mut self, length: usize) {
        self.scanned += length;
    }

    /// Whether a directive that the parser never sees is still incomplete.
    pub(super) fn is_in_directive(&self) -> bool {
        matches!(self.state, State::BeforeLabel(_) | State::BeforeVersionDot | State::BeforeDelimiterDot)
    }

    /// Returns how much of `text` the parser may have now. The next call's text starts after that.
    pub(super) fn scan(&mut self, text: &mut [u8]) -> (usize, Stop) {
        let mut done = 0;
        loop {
            let found = token::first(&text[done..], std::mem::take(&mut self.resume), self.format == RdfFormat::N3);
            if found.map_or(text.len() - done, |(_, length)| length) > MAX_TOKEN {
                let cause = format!("one term or comment of the document is longer than {MAX_TOKEN} bytes");
                return (done, Stop::Refused(Error::TooLarge(cause)));
            }
            let (token, length) = match found {
                Ok(found) => found,
                Err(resume) => {
                    self.resume = resume;
                    return (done, Stop::Hungry);
                }
            };
            self.scanned += length;
            let stop = if token == Token::Gap { None } else { self.take(token, &mut text[done..done + length]) };
            match stop {
                None => done += length,
                Some(stop @ (Stop::Misplaced(_) | Stop::Refused(_))) => return (done, stop),
                Some(stop) => return (done + length, stop),
            }
        }
    }

    fn take(&mut self, token: Token, text: &mut [u8]) -> Option<Stop> {
        if let Some(refusal) = self.charge(token, text) {
            return Some(refusal);
        }
        let (is_hidden, mut stop) = (self.is_in_directive(), None);
        let after = |dotted, rest| if dotted { rest } else { State::BetweenStatements };
        self.state = match (self.state, token) {
            (State::BeforeNamespace(_), Token::Word) => self.state,
            (State::BeforeNamespace(dotted), Token::Iri) => {
                stop = Some(Stop::Declared(text.len()));
                after(dotted, State::InStatement)
            }
            (State::BeforeLabel(_), Token::String) if text.starts_with(&[text[0]; 3]) => {
                return Some(Stop::Misplaced("the version must be a label in quotes that are not tripled"));
            }
            (State::BeforeLabel(dotted), Token::String) => {
                self.is_log |= is_log_label(&text[1..text.len() - 1]);
                after(dotted, State::BeforeVersionDot)
            }
            (State::BeforeVersionDot, Token::Dot) => State::BetweenStatements,
            (State::BeforeDelimiterDot, Token::Dot) => {
                stop = Some(Stop::Delimiter);
                State::BetweenStatements
            }
            (State::BeforeLabel(_), _) => return Some(Stop::Misplaced("the version must be a label in quotes")),
            _ if is_hidden => return Some(Stop::Misplaced("a dot must end this directive")),
            (_, Token::Word | Token::Tag) => return self.keyword(text),
            (_, Token::Open) => {
                self.open_braces += 1;
                State::InStatement
            }
            (_, Token::Dot | Token::Close) => {
                self.open_braces = self.open_braces.saturating_sub(usize::from(token == Token::Close));
                if self.open_braces == 0 { State::BetweenStatements } else { State::InStatement }
            }
            _ => State::InStatement,
        };
        if is_hidden {
            text.fill(b' ');
        }
        stop
    }

    fn keyword(&mut self, text: &mut [u8]) -> Option<Stop> {
        let is_between = std::mem::replace(&mut self.state, State::InStatement) == State::BetweenStatements;
        let dotted = text[0] == b'@';
        let is = |name: &[u8]| if dotted { &text[1..] == name } else { text.eq_ignore_ascii_case(name) };
        if is(b"base") || is(b"prefix") {
            self.state = State::BeforeNamespace(dotted);
            return None;
        }
        let is_delimiter = is(b"message");
        // After a string, `@message` is a language tag.
        let may_be_directive = match self.format {
            RdfFormat::Turtle | RdfFormat::TriG => is_between || !dotted,
            format => format != RdfFormat::N3 && !dotted,
        };
        if !(may_be_directive && (is_delimiter || is(b"version"))) {
            return None;
        }
        if !is_between {
            return Some(Stop::Misplaced("MESSAGE and VERSION may stand only between statements, outside of any { }"));
        }
        if is_delimiter && !self.is_log {
            return Some(Stop::Misplaced(
                "a delimiter needs the line VERSION \"1.2-messages\" before it, or version=1.2-messages in the media type",
            ));
        }
        text.fill(b' ');
        self.state = match (is_delimiter, dotted) {
            (true, true) => State::BeforeDelimiterDot,
            (true, false) => State::BetweenStatements,
            (false, _) => State::BeforeLabel(dotted),
        };
        (is_delimiter && !dotted).then_some(Stop::Delimiter)
    }

    fn charge(&mut self, token: Token, text: &[u8]) -> Option<Stop> {
        // The N3 parser takes an arrow for the start of an IRI until the next `>` shows that it is none.
        let cost = match token {
            Token::Iri if self.format == RdfFormat::N3 && may_hide_an_arrow(text) => {
                return Some(Stop::Misplaced("a space must follow <= and <-"));
            }
            Token::Iri => {
                self.last_iri = self.scanned;
                self.longest
            }
            Token::Word => self.longest,
            Token::OpenTriple | Token::CloseTriple => return self.nesting.take(token).err().map(Stop::Refused),
            Token::Arrow => self.scanned - self.last_iri,
            _ => return None,
        };
        self.expanded = self.expanded.saturating_add(cost);
        (self.expanded > allowed_expansion(self.scanned)).then(|| Stop::Refused(expands_too_far()))
    }
}

fn may_hide_an_arrow(iri: &[u8]) -> bool {
    matches!(iri[1], b'=' | b'-') && iri[1..].iter().any(|byte| b"\"'#< \t\r\n".contains(byte))
}
