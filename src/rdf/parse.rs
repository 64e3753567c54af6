//! RDF documents to quads, by Oxigraph's parsers, with the checks that make them safe on any input.

mod json_ld;
mod position;
mod xml;

use std::cell::Cell;
use std::io::Read;

use oxigraph::io::{RdfFormat, RdfParseError, RdfParser};
use oxigraph::model;

use self::position::{Position, Tracked};
use super::{Quad, Term};
use crate::capped::read_error;
use crate::{Error, Result};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Deepest nesting in JSON-LD and RDF/XML, whose parsers do work for every open level. Turtle's does not.
const MAX_DEPTH: usize = 256;

/// The JSON-LD parser recurses, as far as [`json_ld::check`] lets it. Only the pages that it touches are allocated.
const JSON_LD_STACK: usize = 128 << 20;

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

/// Parses one document. Its blank nodes are fresh, and its default graph becomes `graph`.
///
/// A JSON-LD context is never fetched.
pub fn parse_document(
    mut input: impl Read,
    format: RdfFormat,
    base: Option<&str>,
    graph: &Term,
    allow_named_graphs: bool,
) -> Result<Vec<Quad>> {
    let mut parser = RdfParser::from_format(format).rename_blank_nodes();
    if let Some(base) = base {
        parser = parser
            .with_base_iri(base)
            .map_err(|error| Error::Invalid(format!("the base <{base}> is not an absolute IRI: {error}")))?;
    }
    let document = Document { parser, graph, allow_named_graphs };

    let mut head = Vec::new();
    input.by_ref().take(BYTE_ORDER_MARK.len() as u64).read_to_end(&mut head).map_err(read_error)?;
    if head == BYTE_ORDER_MARK {
        head.clear();
    }
    match format {
        RdfFormat::JsonLd { .. } => {
            input.read_to_end(&mut head).map_err(read_error)?;
            json_ld::check(&head)?;
            stacker::grow(JSON_LD_STACK, || document.parse(head.as_slice()))
        }
        RdfFormat::RdfXml => {
            input.read_to_end(&mut head).map_err(read_error)?;
            xml::normalize_line_ends(&mut head);
            xml::check(&head)?;
            document.parse(xml::TagByTag(&head))
        }
        _ => document.parse(head.chain(input)),
    }
}

struct Document<'a> {
    parser: RdfParser,
    graph: &'a Term,
    allow_named_graphs: bool,
}

impl Document<'_> {
    fn parse(self, input: impl Read) -> Result<Vec<Quad>> {
        let format = self.parser.format();
        let reached = Cell::new(Position::default());
        let mut quads: Vec<Quad> = Vec::new();
        let mut expanded = 0_usize;
        for quad in self.parser.for_reader(Tracked { input, reached: &reached }) {
            let quad = quad.map_err(|error| describe(error, format, reached.get()))?;
            if !self.allow_named_graphs && !quad.graph_name.is_default_graph() {
                return Err(Error::Invalid(format!(
                    "the document names the graph {}, but only triples are allowed where the target is one graph",
                    quad.graph_name
                )));
            }
            let quad = intern(&quad, self.graph, quads.last());
            expanded +=
                quad.0.iter().map(|term| term.text().len() + term.datatype().map_or(0, str::len)).sum::<usize>();
            if expanded > allowed_expansion(reached.get().offset) {
                return Err(expands_too_far());
            }
            quads.push(quad);
        }
        Ok(quads)
    }
}

/// Neighbouring statements mostly share their subject, which then needs no look-up.
fn intern(quad: &model::Quad, default_graph: &Term, previous: Option<&Quad>) -> Quad {
    let term = |index: usize, term: model::TermRef<'_>| match previous {
        Some(Quad(terms)) if terms[index].as_oxigraph() == term => terms[index].clone(),
        _ => term.into(),
    };
    let graph =
        if quad.graph_name.is_default_graph() { default_graph.clone() } else { quad.graph_name.as_ref().into() };
    Quad([
        term(0, quad.subject.as_ref().into()),
        term(1, quad.predicate.as_ref().into()),
        term(2, quad.object.as_ref()),
        graph,
    ])
}

fn describe(error: RdfParseError, format: RdfFormat, reached: Position) -> Error {
    let error = match error {
        RdfParseError::Io(error) => return read_error(error),
        RdfParseError::Syntax(error) => error,
    };
    let message = error.to_string();
    let place = match error.location() {
        Some(range) => format!("at {}", Position::from(range.start)),
        None => format!("at or before {reached}"),
    };
    // The parsers that know the place put it first, in words of their own.
    let cause = message.strip_prefix("Parser error ").and_then(|rest| rest.split_once(": "));
    Error::Syntax(format!("invalid {} {place}: {}", format.name(), cause.map_or(message.as_str(), |(_, cause)| cause)))
}

fn expands_too_far() -> Error {
    Error::TooLarge("the document's prefixes or entities expand it to over 256 times its size".into())
}

fn nested_too_deeply() -> Error {
    Error::TooLarge(format!("the document is nested more than {MAX_DEPTH} levels deep"))
}

#[cfg(test)]
mod tests;
