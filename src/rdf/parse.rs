//! RDF documents to quads, by Oxigraph's parsers, with the checks that make them safe on any input.

mod collect;
mod framing;
mod json_ld;
mod position;
mod token;
mod turtle;
mod xml;

use std::cell::Cell;
use std::io::{Chain, Cursor, Read};

use oxigraph::io::{RdfFormat, RdfParseError, RdfParser, RdfSyntaxError};

use self::collect::Collector;
use self::position::{Position, Tracked};
use super::{Quad, Term};
use crate::capped::{read_error, read_rest};
use crate::memory::{self, Reservation};
use crate::{Error, Result};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Deepest nesting in JSON-LD and RDF/XML, whose parsers do work for every open level. Turtle's does not.
const MAX_DEPTH: usize = 256;

/// The JSON-LD parser recurses, as far as [`json_ld::check`] lets it. Only the pages that it touches are allocated.
const JSON_LD_STACK: usize = 128 << 20;

/// What the JSON-LD parser holds for each value in an object, until it has seen that object's end.
const JSON_VALUE_BYTES: usize = 600;

/// Claims what a parser may hold of the `fresh` bytes that follow `earlier` ones. A short document is never refused.
fn claim_for_parser(earlier: usize, fresh: usize) -> Result<()> {
    const HELD_A_BYTE: usize = 64;
    if earlier > memory::LITTLE / 8 { memory::claim(fresh * HELD_A_BYTE) } else { Ok(()) }
}

/// How many bytes prefixes and entities may make of `read` bytes of input.
fn allowed_expansion(read: usize) -> usize {
    read.saturating_mul(256).saturating_add(32 << 20)
}

/// The format of a document with this media type and this file name, either of which may be empty.
///
/// File servers and browsers label what they do not know as text or as bytes, and then the extension says more.
pub fn format_of(media_type: &str, file_name: &str) -> Option<RdfFormat> {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    let labelled = RdfFormat::from_media_type(essence);
    let by_extension = file_name.rsplit_once('.').and_then(|(_, extension)| {
        RdfFormat::from_extension(extension).or(extension.eq_ignore_ascii_case("owl").then_some(RdfFormat::RdfXml))
    });
    if essence.eq_ignore_ascii_case("text/plain") { by_extension.or(labelled) } else { labelled.or(by_extension) }
}

/// Whether a media type's `version` parameter announces a log of RDF Messages.
pub fn announces_log(media_type: &str) -> bool {
    let mut parameters = media_type.split(';').filter_map(|parameter| parameter.split_once('='));
    parameters.any(|(name, label)| {
        name.trim().eq_ignore_ascii_case("version") && is_log_label(label.trim().trim_matches('"').as_bytes())
    })
}

fn is_log_label(label: &[u8]) -> bool {
    matches!(label, b"1.2-messages" | b"1.2-basic-messages" | b"1.1-messages")
}

/// Parses one document. Its blank nodes are fresh, and its default graph becomes `graph`.
///
/// A JSON-LD context is never fetched.
pub fn parse_document(
    input: impl Read,
    format: RdfFormat,
    base: Option<&str>,
    graph: &Term,
    allow_named_graphs: bool,
) -> Result<Vec<Quad>> {
    let mut messages = Messages::new(input, Reading { format, base, graph, allow_named_graphs, is_log: false })?;
    let quads = messages.next().transpose()?.unwrap_or_default();
    match messages.next().transpose()? {
        None => Ok(quads),
        Some(_) => Err(Error::Invalid(
            "the document is a log of several RDF Messages, which only the body of a request to /store may be".into(),
        )),
    }
}

/// How to read a document or a log.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// The syntax.
    pub format: RdfFormat,
    /// What relative IRIs are resolved against.
    pub base: Option<&'a str>,
    /// What the default graph becomes.
    pub graph: &'a Term,
    /// Whether the input may name other graphs.
    pub allow_named_graphs: bool,
    /// Whether the input is known to be a log. If not, it may say so itself.
    pub is_log: bool,
}

/// The messages of a log, each as soon as it has arrived, and each with fresh blank nodes. An ordinary document is one
/// message. Nothing follows an error.
pub struct Messages<R> {
    source: Source<R>,
    collector: Collector,
    has_ended: bool,
}

enum Source<R> {
    Streamed(Box<turtle::Reader<Chain<Cursor<Vec<u8>>, R>>>),
    Whole(Vec<u8>, RdfParser),
}

impl<R: Read> Messages<R> {
    /// Reads the start of the input, or all of it for JSON-LD and RDF/XML.
    pub fn new(mut input: R, Reading { format, base, graph, allow_named_graphs, is_log }: Reading<'_>) -> Result<Self> {
        let bad_base =
            |error| Error::Invalid(format!("the base <{}> is not an absolute IRI: {error}", base.unwrap_or_default()));
        let mut head = Vec::new();
        input.by_ref().take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut head).map_err(read_error)?;
        if head == BYTE_ORDER_MARK {
            head.clear();
        }
        let source = if let RdfFormat::JsonLd { .. } | RdfFormat::RdfXml = format {
            read_rest(input, &mut head)?;
            let parser = base.into_iter().try_fold(RdfParser::from_format(format), RdfParser::with_base_iri);
            Source::Whole(head, parser.map_err(bad_base)?)
        } else {
            let reader = turtle::Reader::new(Cursor::new(head).chain(input), format, base, is_log);
            Source::Streamed(Box::new(reader.map_err(bad_base)?))
        };
        Ok(Self { source, collector: Collector::new(graph, allow_named_graphs), has_ended: false })
    }

    /// Whether the input has been announced as a log so far.
    pub fn is_log(&self) -> bool {
        matches!(&self.source, Source::Streamed(reader) if reader.is_log())
    }
}

impl<R: Read> Iterator for Messages<R> {
    type Item = Result<Vec<Quad>>;

    fn next(&mut self) -> Option<Self::Item> {
        if std::mem::replace(&mut self.has_ended, true) {
            return None;
        }
        match &mut self.source {
            Source::Whole(text, parser) => Some(parse_whole(text, parser.clone(), &mut self.collector)),
            Source::Streamed(reader) => {
                let message = reader.message(&mut self.collector);
                self.has_ended = reader.has_ended || message.is_err();
                // A delimiter ends a message, so the last one begins none.
                let is_nothing = reader.has_ended && reader.is_log() && message.as_ref().is_ok_and(Vec::is_empty);
                (!is_nothing).then_some(message)
            }
        }
    }
}

fn parse_whole(text: &mut Vec<u8>, parser: RdfParser, collector: &mut Collector) -> Result<Vec<Quad>> {
    if parser.format() == RdfFormat::RdfXml {
        xml::normalize_line_ends(text);
        xml::check(text)?;
        return collect(xml::TagByTag(text), parser, collector);
    }
    let mut room = Reservation::default();
    room.cover(json_ld::check(text)? * JSON_VALUE_BYTES)?;
    stacker::grow(JSON_LD_STACK, || collect(text.as_slice(), parser, collector))
}

fn collect(input: impl Read, parser: RdfParser, collector: &mut Collector) -> Result<Vec<Quad>> {
    let (format, reached) = (parser.format(), Cell::new(Position::default()));
    for quad in parser.for_reader(Tracked { input, reached: &reached }) {
        let quad = quad.map_err(|error| match error {
            RdfParseError::Io(error) => read_error(error),
            RdfParseError::Syntax(error) => describe(&error, format, reached.get()),
        })?;
        collector.add(quad, reached.get().offset)?;
    }
    Ok(collector.take())
}

fn describe(error: &RdfSyntaxError, format: RdfFormat, reached: Position) -> Error {
    let message = error.to_string();
    // The parsers that know the place put it first, in words of their own.
    let cause = message.strip_prefix("Parser error ").and_then(|rest| rest.split_once(": "));
    let cause = cause.map_or(message.as_str(), |(_, cause)| cause);
    match error.location() {
        Some(range) => syntax_error(format, "at", range.start.into(), cause),
        None => syntax_error(format, "at or before", reached, cause),
    }
}

fn syntax_error(format: RdfFormat, how_near: &str, place: Position, cause: &str) -> Error {
    Error::Syntax(format!("invalid {} {how_near} {place}: {cause}", format.name()))
}

fn expands_too_far() -> Error {
    Error::TooLarge("the document's prefixes or entities expand it to over 256 times its size".into())
}

fn nested_too_deeply() -> Error {
    Error::TooLarge(format!("the document is nested more than {MAX_DEPTH} levels deep"))
}

#[cfg(test)]
mod log_tests;
#[cfg(test)]
mod tests;
