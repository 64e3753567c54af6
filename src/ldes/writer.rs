//! Statements to bytes, in the four text syntaxes that RDF Messages has: <https://w3c-cg.github.io/rsp/spec/messages>.
//!
//! Only RDF 1.1 syntax is written, apart from a log's version line and delimiters. No term spans lines, so not even a
//! reader that splits at lines can take a literal for a delimiter.

use std::io::Write as _;
use std::time::{Duration, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode_byte, utf8_percent_encode};

use super::vocabulary::{DELIMITER, MESSAGES_VERSION, Name, rdf, xsd};
use crate::rdf::{Kind, Term};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A text syntax of RDF.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Syntax {
    TriG,
    Turtle,
    NQuads,
    NTriples,
}

impl Syntax {
    fn is_terse(self) -> bool {
        matches!(self, Self::TriG | Self::Turtle)
    }
}

/// A subject, predicate or object.
#[derive(Clone, Copy)]
pub(super) enum Node<'a> {
    Name(Name),
    Iri(&'a str),
    Text(&'a str),
    Typed(&'a str, Name),
    Integer(i64),
    True,
    /// Microseconds since 1970.
    Time(i64),
    /// Milliseconds since 1970.
    Stamp(i64),
    /// A term of the data. A blank node becomes an IRI that is the same in every member.
    Data(&'a Term),
    /// The n-th blank node in the data of the member with that stamp.
    Blank(i64, usize),
}

/// Writes one subject at a time, with a tree of blank nodes below it.
pub(super) struct Writer {
    pub out: Vec<u8>,
    pub syntax: Syntax,
    terms: Terms,
    /// For the line-based syntaxes: the subject, the open blank nodes below it, and the graph's name.
    subject: Vec<u8>,
    open: Vec<u64>,
    graph: Vec<u8>,
    /// A plain document is one scope, so no label is used twice.
    blanks: u64,
    has_property: bool,
}

impl Writer {
    /// `base` is the broker's public URL.
    pub(super) fn new(syntax: Syntax, base: &str) -> Self {
        Self {
            out: Vec::new(),
            syntax,
            terms: Terms { is_terse: syntax.is_terse(), genid: format!("{base}.well-known/genid/") },
            subject: Vec::new(),
            open: Vec::new(),
            graph: Vec::new(),
            blanks: 0,
            has_property: false,
        }
    }

    pub(super) fn announce_messages(&mut self) {
        _ = writeln!(self.out, "VERSION \"{MESSAGES_VERSION}\"");
    }

    pub(super) fn end_message(&mut self) {
        put(&mut self.out, &[DELIMITER, "\n"]);
    }

    pub(super) fn prefixes(&mut self, prefixes: &[(&str, &str)]) {
        for (prefix, namespace) in prefixes.iter().filter(|_| self.syntax.is_terse()) {
            put(&mut self.out, &["PREFIX ", prefix, ": <", namespace, ">\n"]);
        }
    }

    /// At least one property must follow, and then [`Self::end`].
    pub(super) fn subject(&mut self, subject: Node<'_>) -> &mut Self {
        self.subject.clear();
        self.terms.write(if self.syntax.is_terse() { &mut self.out } else { &mut self.subject }, subject);
        self.has_property = false;
        self
    }

    pub(super) fn end(&mut self) {
        if self.syntax.is_terse() {
            self.out.extend_from_slice(b" .\n");
        }
    }

    pub(super) fn class(&mut self, class: Name) -> &mut Self {
        self.property(rdf::TYPE, Node::Name(class))
    }

    pub(super) fn property(&mut self, predicate: Name, object: Node<'_>) -> &mut Self {
        self.pair(Node::Name(predicate), object)
    }

    pub(super) fn pair(&mut self, predicate: Node<'_>, object: Node<'_>) -> &mut Self {
        self.predicate(predicate);
        self.terms.write(&mut self.out, object);
        self.end_line();
        self
    }

    /// Makes a new blank node the object of `predicate`, and the subject until [`Self::close`].
    pub(super) fn open(&mut self, predicate: Name) -> &mut Self {
        self.predicate(Node::Name(predicate));
        self.blanks += 1;
        if self.syntax.is_terse() {
            self.out.push(b'[');
        } else {
            write_label(&mut self.out, self.blanks);
        }
        self.end_line();
        self.open.push(self.blanks);
        self.has_property = false;
        self
    }

    pub(super) fn close(&mut self) -> &mut Self {
        self.open.pop();
        self.has_property = true;
        if self.syntax.is_terse() {
            self.out.extend_from_slice(b" ]");
        }
        self
    }

    /// What `body` writes goes into the graph `name`, if the syntax has graphs.
    pub(super) fn in_graph(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        match self.syntax {
            Syntax::TriG => put(&mut self.out, &["<", name, "> {\n"]),
            Syntax::NQuads => put(&mut self.graph, &[" <", name, ">"]),
            Syntax::Turtle | Syntax::NTriples => {}
        }
        body(self);
        self.graph.clear();
        if self.syntax == Syntax::TriG {
            self.out.extend_from_slice(b"}\n");
        }
    }

    fn predicate(&mut self, predicate: Node<'_>) {
        if self.syntax.is_terse() {
            self.out.extend_from_slice(match (std::mem::replace(&mut self.has_property, true), self.open.len()) {
                (false, _) => b" ",
                (true, 0) => b" ;\n  ",
                (true, 1) => b" ;\n    ",
                (true, _) => b" ; ",
            });
        } else {
            match self.open.last() {
                Some(&blank) => write_label(&mut self.out, blank),
                None => self.out.extend_from_slice(&self.subject),
            }
            self.out.push(b' ');
        }
        match predicate {
            Node::Name(rdf::TYPE) if self.syntax.is_terse() => self.out.push(b'a'),
            _ => self.terms.write(&mut self.out, predicate),
        }
        self.out.push(b' ');
    }

    fn end_line(&mut self) {
        if !self.syntax.is_terse() {
            self.out.extend_from_slice(&self.graph);
            self.out.extend_from_slice(b" .\n");
        }
    }
}

struct Terms {
    is_terse: bool,
    genid: String,
}

impl Terms {
    fn write(&self, out: &mut Vec<u8>, node: Node<'_>) {
        match node {
            Node::Name(name) if self.is_terse => put(out, &[name.short]),
            Node::Name(name) => put(out, &["<", name.iri, ">"]),
            Node::Iri(iri) => write_iri(out, iri),
            Node::Text(text) => write_string(out, text),
            Node::Typed(text, datatype) => {
                write_string(out, text);
                self.datatype(out, datatype);
            }
            Node::Integer(value) if self.is_terse => put(out, &[itoa::Buffer::new().format(value)]),
            Node::Integer(value) => self.write(out, Node::Typed(itoa::Buffer::new().format(value), xsd::INTEGER)),
            Node::True if self.is_terse => put(out, &["true"]),
            Node::True => self.write(out, Node::Typed("true", xsd::BOOLEAN)),
            Node::Time(micros) => {
                let time = UNIX_EPOCH + Duration::from_micros(micros.max(0) as u64);
                _ = write!(out, "\"{}\"", humantime::format_rfc3339_micros(time));
                self.datatype(out, xsd::DATE_TIME);
            }
            Node::Stamp(millis) => {
                let time = UNIX_EPOCH + Duration::from_millis(millis.max(0) as u64);
                _ = write!(out, "\"{}\"", humantime::format_rfc3339_millis(time));
                self.datatype(out, xsd::DATE_TIME);
            }
            Node::Data(term) => self.data(out, term),
            Node::Blank(stamp, index) => {
                put(out, &["_:m", itoa::Buffer::new().format(stamp), "b", itoa::Buffer::new().format(index)]);
            }
        }
    }

    fn datatype(&self, out: &mut Vec<u8>, datatype: Name) {
        out.extend_from_slice(b"^^");
        self.write(out, Node::Name(datatype));
    }

    fn data(&self, out: &mut Vec<u8>, term: &Term) {
        match term.kind() {
            Kind::Iri | Kind::DefaultGraph => write_iri(out, term.text()),
            Kind::Blank => _ = write!(out, "<{}{}>", self.genid, utf8_percent_encode(term.text(), RESERVED)),
            Kind::String => write_string(out, term.text()),
            Kind::LangString => {
                write_string(out, term.text());
                put(out, &["@", term.language().unwrap_or_default()]);
            }
            Kind::Typed(_) => {
                write_string(out, term.text());
                out.extend_from_slice(b"^^");
                let (datatype, (prefix, namespace)) = (term.datatype().unwrap_or_default(), xsd::PREFIX);
                match datatype.strip_prefix(namespace) {
                    Some(local) if self.is_terse && local.bytes().all(|byte| byte.is_ascii_alphabetic()) => {
                        put(out, &[prefix, ":", local]);
                    }
                    _ => write_iri(out, datatype),
                }
            }
        }
    }
}

#[inline]
fn put(out: &mut Vec<u8>, pieces: &[&str]) {
    for piece in pieces {
        out.extend_from_slice(piece.as_bytes());
    }
}

fn write_label(out: &mut Vec<u8>, number: u64) {
    put(out, &["_:b", itoa::Buffer::new().format(number)]);
}

/// Without an early exit the scan is vectorised, and nearly all text passes it.
#[inline]
fn has_any(text: &str, is_special: impl Fn(u8) -> bool) -> bool {
    text.bytes().fold(false, |found, byte| found | is_special(byte))
}

/// No valid IRI holds a byte that would end it early, but the page's structure does not rest on that.
fn write_iri(out: &mut Vec<u8>, iri: &str) {
    let is_special = |byte: u8| (byte <= b' ') | (byte == b'<') | (byte == b'>') | (byte == b'"') | (byte == b'\\');
    out.push(b'<');
    if has_any(iri, is_special) {
        for byte in iri.bytes() {
            if is_special(byte) { put(out, &[percent_encode_byte(byte)]) } else { out.push(byte) }
        }
    } else {
        out.extend_from_slice(iri.as_bytes());
    }
    out.push(b'>');
}

fn write_string(out: &mut Vec<u8>, text: &str) {
    out.push(b'"');
    if has_any(text, |byte| !(b' '..=b'~').contains(&byte) | (byte == b'"') | (byte == b'\\')) {
        for character in text.chars() {
            match character {
                '"' => put(out, &["\\\""]),
                '\\' => put(out, &["\\\\"]),
                '\n' => put(out, &["\\n"]),
                '\r' => put(out, &["\\r"]),
                // Some readers end a line at these too.
                '\0'..='\u{1f}' | '\u{7f}' | '\u{85}' | '\u{2028}' | '\u{2029}' => {
                    _ = write!(out, "\\u{:04X}", u32::from(character));
                }
                _ => put(out, &[character.encode_utf8(&mut [0; 4])]),
            }
        }
    } else {
        out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
}
