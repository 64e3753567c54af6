//! Single terms to bytes. No term spans lines, so not even a reader that splits at lines can take a literal for a
//! delimiter of messages.

use std::io::Write as _;
use std::time::{Duration, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode_byte, utf8_percent_encode};

use super::vocabulary::{Name, xsd};
use crate::rdf::{Kind, Term};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// A subject, predicate or object.
#[derive(Clone, Copy)]
pub(crate) enum Node<'a> {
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
    /// A term of the data whose blank nodes stay blank. They have labels that the broker has chosen.
    Labelled(&'a Term),
}

pub(crate) struct Terms {
    is_terse: bool,
    genid: String,
}

impl Terms {
    /// `base` is the broker's public URL.
    pub(crate) fn new(is_terse: bool, base: &str) -> Self {
        Self { is_terse, genid: format!("{base}.well-known/genid/") }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>, node: Node<'_>) {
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
            Node::Data(term) => self.data(out, term, false),
            Node::Labelled(term) => self.data(out, term, true),
        }
    }

    fn datatype(&self, out: &mut Vec<u8>, datatype: Name) {
        out.extend_from_slice(b"^^");
        self.write(out, Node::Name(datatype));
    }

    fn data(&self, out: &mut Vec<u8>, term: &Term, is_labelled: bool) {
        if let Some(components) = term.components() {
            put(out, &["<<( "]);
            for component in &components {
                self.data(out, component, is_labelled);
                put(out, &[" "]);
            }
            return put(out, &[")>>"]);
        }
        let term = term.spelling();
        match term.kind() {
            Kind::Iri | Kind::DefaultGraph | Kind::Triple => write_iri(out, term.text()),
            Kind::Blank if is_labelled => put(out, &["_:", term.text()]),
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
pub(crate) fn put(out: &mut Vec<u8>, pieces: &[&str]) {
    for piece in pieces {
        out.extend_from_slice(piece.as_bytes());
    }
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
