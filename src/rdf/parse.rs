//! RDF documents to quads, by Oxigraph's parsers, with the checks that make them safe on any input.

mod blank_nodes;
mod collect;
mod framing;
mod html;
mod json_ld;
mod mislabelled;
mod position;
mod salvage;
mod simple;
mod syntax;
mod token;
mod turtle;
mod validity;
mod xml;

use std::io::{Chain, Cursor, Read};

use oxigraph::io::{RdfFormat, RdfParser, RdfSyntaxError};

use self::collect::Collector;
pub use self::html::{Markup, WebPage, as_iri};
pub use self::json_ld::{ContextLoader, RemoteContext};
use self::position::Position;
pub use self::salvage::Rejected;
pub use self::syntax::Syntax;
pub use self::token::check_nesting;
pub use self::validity::Admission;
use super::{Quad, Term, unpacked_name};
use crate::capped::{read_error, read_rest};
use crate::{Error, Result, memory};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Deepest nesting in JSON-LD and RDF/XML, whose parsers do work for every open level. Turtle's does not.
const MAX_DEPTH: usize = 256;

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
    let by_extension = unpacked_name(file_name).unwrap_or(file_name).rsplit_once('.').and_then(|(_, extension)| {
        RdfFormat::from_extension(extension).or(extension.eq_ignore_ascii_case("owl").then_some(RdfFormat::RdfXml))
    });
    if essence.eq_ignore_ascii_case("text/plain") { by_extension.or(labelled) } else { labelled.or(by_extension) }
}

/// Whether a media type's `version` parameter announces a log of RDF Messages.
pub fn announces_log(media_type: &str) -> bool {
    parameter(media_type, "version").is_some_and(|label| is_log_label(label.as_bytes()))
}

/// The `charset` of a media type of XML or HTML. That of `text/plain` is often only a server's default.
pub fn xml_charset(media_type: &str) -> Option<&str> {
    parameter(media_type, "charset").filter(|_| Syntax::of(media_type, "").is_some_and(Syntax::has_charset))
}

/// A parameter of a media type.
pub(crate) fn parameter<'a>(media_type: &'a str, wanted: &str) -> Option<&'a str> {
    let mut parameters = media_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case(wanted))?;
    Some(value.trim().trim_matches('"'))
}

fn is_log_label(label: &[u8]) -> bool {
    matches!(label, b"1.2-messages" | b"1.2-basic-messages" | b"1.1-messages")
}

/// [`Reading::document`] for the usual settings. A JSON-LD context must be inline.
pub fn parse_document(
    input: impl Read,
    format: RdfFormat,
    base: Option<&str>,
    graph: &Term,
    allow_named_graphs: bool,
) -> Result<Vec<Quad>> {
    Reading { base, allow_named_graphs, ..Reading::new(format, graph) }.document(input)
}

/// How to read a document or a log.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// The syntax.
    pub format: Syntax,
    /// What relative IRIs are resolved against.
    pub base: Option<&'a str>,
    /// What the default graph becomes.
    pub graph: &'a Term,
    /// Whether the input may name other graphs.
    pub allow_named_graphs: bool,
    /// Whether the input is known to be a log. If not, it may say so itself.
    pub is_log: bool,
    /// The encoding of RDF/XML or a web page, if its media type gives one. Every other syntax is in UTF-8.
    pub charset: Option<&'a str>,
    /// The source of the JSON-LD contexts that are named by URL.
    pub contexts: Option<&'a ContextLoader>,
}

impl<'a> Reading<'a> {
    /// For a document that has no base, may name graphs, and has its JSON-LD contexts inline.
    pub fn new(format: impl Into<Syntax>, graph: &'a Term) -> Self {
        let format = format.into();
        Self { format, base: None, graph, allow_named_graphs: true, is_log: false, charset: None, contexts: None }
    }

    /// Parses one document, whole or not at all. Its blank nodes are fresh.
    pub fn document(self, input: impl Read) -> Result<Vec<Quad>> {
        let mut messages = Messages::new(input, self)?;
        let quads = messages.next().transpose()?.unwrap_or_default();
        match messages.next().transpose()? {
            None => Ok(quads),
            Some(_) => Err(Error::Invalid(
                "the document is a log of several RDF Messages, which only the body of a request to /store may be"
                    .into(),
            )),
        }
    }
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
    /// JSON-LD, RDF/XML or a web page, which has been parsed already.
    Whole,
}

impl<R: Read> Messages<R> {
    /// Reads the start of the input, or parses all of it for JSON-LD, RDF/XML and a web page.
    pub fn new(mut input: R, reading: Reading<'_>) -> Result<Self> {
        let Reading { format, base, graph, allow_named_graphs, is_log, .. } = reading;
        let (mut head, mut collector) = (Vec::new(), Collector::new(graph, allow_named_graphs));
        let Syntax::Rdf(format) = format else {
            read_rest(input, &mut head)?;
            collector.append(WebPage::parse(&head, reading)?.statements(&Markup::ALL)?, 0, head.len())?;
            return Ok(Self { source: Source::Whole, collector, has_ended: false });
        };
        let source = if let RdfFormat::JsonLd { .. } | RdfFormat::RdfXml = format {
            read_rest(input, &mut head)?;
            parse_whole(&head, format, reading, &mut collector)?;
            Source::Whole
        } else {
            input.by_ref().take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut head).map_err(read_error)?;
            if head == BYTE_ORDER_MARK {
                head.clear();
            }
            let reader = turtle::Reader::new(Cursor::new(head).chain(input), format, base, is_log);
            Source::Streamed(Box::new(reader.map_err(|error| bad_base(base, &error))?))
        };
        Ok(Self { source, collector, has_ended: false })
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
            Source::Whole => Some(Ok(self.collector.take())),
            Source::Streamed(reader) => {
                let message = reader.message(&mut self.collector).map_err(|error| reader.explain(error));
                self.has_ended = reader.has_ended || message.is_err();
                // A delimiter ends a message, so the last one begins none.
                let is_nothing = reader.has_ended && reader.is_log() && message.as_ref().is_ok_and(Vec::is_empty);
                (!is_nothing).then_some(message)
            }
        }
    }
}

fn parse_whole(document: &[u8], format: RdfFormat, reading: Reading<'_>, collector: &mut Collector) -> Result<()> {
    let Reading { base, charset, contexts, .. } = reading;
    let parser = base.into_iter().try_fold(RdfParser::from_format(format), RdfParser::with_base_iri);
    let parser = parser.map_err(|error| bad_base(base, &error))?;
    let unmarked = document.strip_prefix(BYTE_ORDER_MARK).unwrap_or(document);
    let explain = |text, error| mislabelled::explain(error, text, format);
    if format != RdfFormat::RdfXml {
        return json_ld::parse(unmarked, parser, contexts.cloned(), collector)
            .map_err(|error| explain(unmarked, error));
    }
    let text = xml::to_utf8(document, charset).map_err(|error| explain(unmarked, error))?;
    xml::parse(&text, parser, base, collector).map_err(|error| mislabelled::explain(error, text.as_bytes(), format))
}

fn describe(error: &RdfSyntaxError, format: RdfFormat, reached: Position) -> Error {
    match error.location() {
        Some(range) => syntax_error(format, "at", range.start.into(), &cause_of(error)),
        None => syntax_error(format, "at or before", reached, &cause_of(error)),
    }
}

/// The parsers that know the place put it first, in words of their own.
fn cause_of(error: &RdfSyntaxError) -> String {
    let message = error.to_string();
    let cause = message.strip_prefix("Parser error ").and_then(|rest| rest.split_once(": "));
    cause.map_or(message.as_str(), |(_, cause)| cause).to_owned()
}

fn bad_base(base: Option<&str>, error: &oxiri::IriParseError) -> Error {
    Error::Invalid(format!("the base <{}> is not an absolute IRI: {error}", base.unwrap_or_default()))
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
mod piece_tests;
#[cfg(test)]
mod tests;
