//! The simple statements that most of a dump consists of, read several times as fast as the parser reads them.
//!
//! It copies no token, and checks and interns a name only when it has not met that lately. It gives no errors: it stops
//! before the first statement that it is not sure of, and leaves that to the parser.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use memchr::{memchr, memchr2, memchr3};
use oxigraph::io::RdfFormat;
use oxigraph::model::Literal;
use oxigraph::model::vocab::xsd;
use oxiri::Iri;

use super::collect::Collector;
use super::validity::{is_plain_iri, needs_a_language};
use crate::Result;
use crate::rdf::{Quad, Term};

const REMEMBERED_NAMES: usize = 8192;
const LONGEST_NAME: usize = 512;

/// What has been declared before some statements.
#[derive(PartialEq)]
pub(super) struct Prologue {
    pub(super) format: RdfFormat,
    pub(super) base: Option<Iri<String>>,
    pub(super) prefixes: HashMap<String, String>,
}

/// An IRI, a prefixed name, a blank node's label or a language tag.
#[derive(Default, Clone)]
struct Name {
    token: String,
    /// What the token stands for.
    text: String,
    term: Option<Term>,
}

/// Names that were met lately, all under one prologue and in one message. Each has one place, by its hash.
pub(super) struct Names(Vec<Name>, RandomState);

impl Default for Names {
    fn default() -> Self {
        Self(vec![Name::default(); REMEMBERED_NAMES], RandomState::default())
    }
}

impl Names {
    fn get(&mut self, token: &str, prologue: &Prologue) -> Option<&mut Name> {
        let name = &mut self.0[self.1.hash_one(token) as usize % REMEMBERED_NAMES];
        if name.token != token {
            name.term = None;
            name.token.clear();
            name.text.clear();
            if token.len() > LONGEST_NAME
                || prologue.resolve(token, &mut name.text).is_none()
                || name.text.len() > LONGEST_NAME
            {
                name.text = String::new();
                return None;
            }
            name.token.push_str(token);
        }
        Some(name)
    }
}

impl Prologue {
    fn resolve(&self, token: &str, text: &mut String) -> Option<()> {
        if let Some(iri) = token.strip_prefix('<') {
            match &self.base {
                Some(base) if !is_plain_iri(iri) => return base.resolve_into(iri, text).ok(),
                None if !is_plain_iri(iri) => _ = Iri::parse(iri).ok()?,
                _ => {}
            }
            text.push_str(iri);
        } else if let Some(tag) = token.strip_prefix('@') {
            tag.split('-').all(|part| !part.is_empty()).then_some(())?;
            text.push_str(Literal::new_language_tagged_literal("", tag).ok()?.language()?);
        } else {
            let (prefix, local) = token.split_once(':').filter(|(_, local)| !local.starts_with('-'))?;
            local.bytes().all(|byte| byte != b':').then_some(())?;
            match prefix {
                "_" => (!local.is_empty()).then_some(())?,
                _ => text.push_str(self.prefixes.get(prefix)?),
            }
            text.push_str(local);
        }
        Some(())
    }
}

/// Adds the simple statements at the start of `text`, which ends with a line. Returns how many bytes they take.
pub(super) fn read(text: &[u8], prologue: &Prologue, names: &mut Names, collector: &mut Collector) -> Result<usize> {
    let Ok(text) = str::from_utf8(text) else { return Ok(0) };
    let is_turtle = prologue.format == RdfFormat::Turtle;
    let quads = Vec::with_capacity(text.len() / 64);
    let mut scan =
        Scan { rest: text, is_turtle, prologue, names, collector, quads, expanded: 0, unescaped: String::new() };
    let (rest, count, expanded) = loop {
        scan.skip_gaps();
        let before = (scan.rest.len(), scan.quads.len(), scan.expanded);
        if if is_turtle { scan.triples() } else { scan.line() }.is_none() {
            break before;
        }
    };
    let mut quads = scan.quads;
    quads.truncate(count);
    collector.append(quads, expanded, text.len()).map(|()| text.len() - rest)
}

/// Each method gives `None` for what is not simple. A term comes with the length of its text.
struct Scan<'a> {
    rest: &'a str,
    is_turtle: bool,
    prologue: &'a Prologue,
    names: &'a mut Names,
    collector: &'a Collector,
    quads: Vec<Quad>,
    expanded: usize,
    unescaped: String,
}

impl<'a> Scan<'a> {
    fn line(&mut self) -> Option<()> {
        let (subject, predicate, object) = (self.node()?, self.predicate()?, self.object()?);
        let graph = match self.peek()? {
            b'.' => (self.collector.graph.clone(), 0),
            _ if self.prologue.format == RdfFormat::NQuads && self.collector.allow_named_graphs => self.node()?,
            _ => return None,
        };
        (self.punctuation()? == b'.' && matches!(self.peek()?, b'\n' | b'\r' | b'#')).then_some(())?;
        self.expanded += subject.1 + predicate.1 + object.1 + graph.1;
        self.quads.push(Quad([subject.0, predicate.0, object.0, graph.0]));
        Some(())
    }

    fn triples(&mut self) -> Option<()> {
        let (subject, mut predicate) = (self.node()?, self.predicate()?);
        loop {
            let (object, length) = self.object()?;
            self.expanded += subject.1 + predicate.1 + length;
            self.quads.push(Quad([subject.0.clone(), predicate.0.clone(), object, self.collector.graph.clone()]));
            match self.punctuation()? {
                b',' => {}
                b';' if self.peek()? == b'.' => return self.punctuation().map(drop),
                b';' => predicate = self.predicate()?,
                _ => return Some(()),
            }
        }
    }

    fn punctuation(&mut self) -> Option<u8> {
        let mark = self.peek().filter(|_| is_punctuation(self.rest.as_bytes()))?;
        self.take(1);
        Some(mark)
    }

    fn predicate(&mut self) -> Option<(Term, usize)> {
        match self.peek()? {
            b'_' => None,
            b'a' if self.is_turtle && self.rest.as_bytes().get(1)?.is_ascii_whitespace() => {
                self.take(1);
                self.term("<http://www.w3.org/1999/02/22-rdf-syntax-ns#type")
            }
            _ => self.node(),
        }
    }

    fn node(&mut self) -> Option<(Term, usize)> {
        let token = self.name()?;
        self.term(token)
    }

    /// An IRI's token lacks its closing bracket.
    fn name(&mut self) -> Option<&'a str> {
        match self.peek()? {
            b'<' => Some(self.take(memchr(b'>', self.rest.as_bytes())? + 1)).map(|iri| &iri[..iri.len() - 1]),
            b'_' => self.word(0),
            b'a'..=b'z' | b'A'..=b'Z' | b':' if self.is_turtle => self.word(0),
            _ => None,
        }
    }

    fn term(&mut self, token: &str) -> Option<(Term, usize)> {
        let Name { text, term, .. } = self.names.get(token, self.prologue)?;
        let new = || if token.starts_with('_') { self.collector.blank_nodes.node(text) } else { Term::iri(text) };
        Some((term.get_or_insert_with(new).clone(), text.len()))
    }

    fn object(&mut self) -> Option<(Term, usize)> {
        match self.peek()? {
            b'"' => self.literal(),
            b'0'..=b'9' | b'+' | b'-' if self.is_turtle => self.number(),
            b't' | b'f' if self.is_turtle => {
                let word = self.word(0)?;
                word.parse().map_or_else(|_| self.term(word), |value| Some((Term::boolean(value), word.len())))
            }
            _ => self.node(),
        }
    }

    fn number(&mut self) -> Option<(Term, usize)> {
        let bytes = self.rest.as_bytes();
        let digits = |from: usize| {
            let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then_some(from + count)
        };
        let signed = |from: usize| digits(from + usize::from(matches!(bytes.get(from)?, b'+' | b'-')));
        let (mut end, mut datatype) = (signed(0)?, xsd::INTEGER);
        if let Some(fraction) = digits(end + 1).filter(|_| bytes[end] == b'.') {
            (end, datatype) = (fraction, xsd::DECIMAL);
        }
        if let b'e' | b'E' = bytes.get(end)? {
            (end, datatype) = (signed(end + 1)?, xsd::DOUBLE);
        }
        Some((Term::typed(self.whole_token(end)?, datatype.as_str()), end + datatype.as_str().len()))
    }

    fn literal(&mut self) -> Option<(Term, usize)> {
        let raw = self.string()?;
        let annotation = match self.rest.as_bytes() {
            [b'@', ..] => Some(self.word(1)?),
            [b'^', b'^', ..] => {
                self.take(2);
                Some(self.name().filter(|name| !name.starts_with('_'))?)
            }
            _ => None,
        };
        let text = if self.unescaped.is_empty() { raw } else { &self.unescaped };
        let Some(token) = annotation else { return Some((Term::string(text), text.len())) };
        let annotation = &self.names.get(token, self.prologue)?.text;
        let term = match token.starts_with('@') {
            true => Term::lang_string(text, annotation),
            false if needs_a_language(annotation) => return None,
            false => Term::typed(text, annotation),
        };
        Some((term, text.len() + annotation.len()))
    }

    /// Returns what follows the string's last escape. If it has any, all of its text is in `unescaped`.
    fn string(&mut self) -> Option<&'a str> {
        self.unescaped.clear();
        self.take(1);
        loop {
            let part = self.take(memchr3(b'"', b'\\', b'\n', self.rest.as_bytes())?);
            memchr(b'\r', part.as_bytes()).is_none().then_some(())?;
            let (character, length) = match *self.rest.as_bytes() {
                [b'"', ..] => {
                    self.take(1);
                    if !self.unescaped.is_empty() {
                        self.unescaped.push_str(part);
                    }
                    return Some(part);
                }
                [b'\\', b'n', ..] => ('\n', 2),
                [b'\\', b'r', ..] => ('\r', 2),
                [b'\\', b't', ..] => ('\t', 2),
                [b'\\', same @ (b'"' | b'\\'), ..] => (same.into(), 2),
                [b'\\', b'u', first, ..] if first != b'+' => {
                    (char::from_u32(u32::from_str_radix(self.rest.get(2..6)?, 16).ok()?)?, 6)
                }
                _ => return None,
            };
            self.take(length);
            self.unescaped.push_str(part);
            self.unescaped.push(character);
        }
    }

    /// A token of ASCII letters and the like, past its first `skipped` bytes.
    fn word(&mut self, skipped: usize) -> Option<&'a str> {
        let ends = |byte: u8| !(byte.is_ascii_alphanumeric() || matches!(byte, b':' | b'_' | b'-'));
        self.whole_token(skipped + self.rest.bytes().skip(skipped).position(ends)?)
    }

    /// Takes a token of this length, if it plainly ends there.
    fn whole_token(&mut self, length: usize) -> Option<&'a str> {
        let after = &self.rest.as_bytes()[length..];
        (is_space(*after.first()?) || is_punctuation(after)).then(|| self.take(length))
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// The first byte of the next token. Only Turtle's statements go on over several lines.
    fn peek(&mut self) -> Option<u8> {
        if self.is_turtle {
            self.skip_gaps();
        } else {
            self.take(self.rest.bytes().position(|byte| byte != b' ' && byte != b'\t')?);
        }
        self.rest.bytes().next()
    }

    fn skip_gaps(&mut self) {
        loop {
            self.take(self.rest.bytes().take_while(|&byte| is_space(byte)).count());
            if !self.rest.starts_with('#') {
                return;
            }
            self.take(memchr2(b'\n', b'\r', self.rest.as_bytes()).unwrap_or(self.rest.len()));
        }
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// A dot may also be part of a name or a number, unless a space follows it.
fn is_punctuation(text: &[u8]) -> bool {
    matches!(*text, [b',' | b';', ..]) || matches!(*text, [b'.', next, ..] if is_space(next))
}
