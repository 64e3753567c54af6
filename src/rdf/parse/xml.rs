//! RDF/XML: <https://www.w3.org/TR/rdf-syntax-grammar/>.
//!
//! Oxigraph's parser knows the grammar of RDF, but only a part of XML. So roxmltree reads the document first, and
//! Oxigraph is given the same elements as plain XML, without entities, comments or CDATA.

mod encoding;
mod limits;
mod plain;

use std::cell::Cell;
use std::io::{self, Read};

use oxigraph::io::{RdfFormat, RdfParseError, RdfParser};
use oxigraph::model::{Literal, Term};
use roxmltree::{Document, Node, ParsingOptions};

pub(super) use self::encoding::to_utf8;
use self::plain::{NO_LANGUAGE, Plain};
use super::collect::Collector;
use super::position::{Position, Tracked};
use super::{describe, syntax_error};
use crate::capped::read_error;
use crate::memory::Reservation;
use crate::{Error, Result};

const OWL: &str = "http://www.w3.org/2002/07/owl#";

pub(super) fn parse(text: &str, parser: RdfParser, base: Option<&str>, collector: &mut Collector) -> Result<()> {
    // XML allows nothing before its declaration, but a template often leaves a line there.
    let text_from_markup = text.trim_ascii_start();
    let start = Position::default().after(&text.as_bytes()[..text.len() - text_from_markup.len()]);
    let source = Source { text: text_from_markup, start };
    let plain = source.as_plain_xml(base)?;
    let reached = Cell::new(Position::default());
    for quad in parser.for_reader(Tracked { input: TagByTag(&plain.text), reached: &reached }) {
        let mut quad = quad.map_err(|error| match error {
            RdfParseError::Io(error) => read_error(error),
            RdfParseError::Syntax(error) => {
                describe(&error, RdfFormat::RdfXml, source.place(plain.origin(reached.get().offset)))
            }
        })?;
        let mut object = &mut quad.object;
        while let Term::Triple(triple) = object {
            object = &mut triple.object;
        }
        if let Term::Literal(literal) = object
            && literal.language() == Some(NO_LANGUAGE)
        {
            *literal = Literal::new_simple_literal(literal.value());
        }
        collector.add(quad, text.len())?;
    }
    Ok(())
}

/// The document from its first markup on.
struct Source<'a> {
    text: &'a str,
    start: Position,
}

impl Source<'_> {
    fn place(&self, offset: usize) -> Position {
        self.start.after(self.text.as_bytes().get(..offset).unwrap_or(self.text.as_bytes()))
    }

    fn invalid(&self, element: Node<'_, '_>, cause: &str) -> Error {
        syntax_error(RdfFormat::RdfXml, "at", self.place(element.range().start), cause)
    }

    fn as_plain_xml(&self, base: Option<&str>) -> Result<Plain> {
        let mut room = Reservation::default();
        room.cover(limits::check(self.text)?)?;
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let document = Document::parse_with_options(self.text, options).map_err(|error| self.malformed(&error))?;
        drop(room);
        let root = document.root_element();
        match other_vocabulary(root) {
            Some(cause) => Err(self.invalid(root, cause)),
            None => Plain::of(self, root, base),
        }
    }

    fn malformed(&self, error: &roxmltree::Error) -> Error {
        use roxmltree::Error::{NoRootNode, UnclosedRootNode, UnexpectedEndOfStream, UnknownEntityReference};
        let at = error.pos();
        let (line, column) = (u64::from(at.row) - 1, u64::from(at.col) - 1);
        let place = match error {
            NoRootNode | UnclosedRootNode | UnexpectedEndOfStream => self.place(self.text.len()),
            _ if line == 0 => Position { column: self.start.column + column, ..self.start },
            _ => Position { line: self.start.line + line, column, ..self.start },
        };
        let cause = match error {
            NoRootNode if self.text.is_empty() => "the document is empty; one without statements has rdf:RDF".into(),
            UnknownEntityReference(name, _) => {
                format!("the document itself gives no text for the entity &{name}; and other files are not read")
            }
            _ => error.to_string().replace(&format!(" at {at}"), ""),
        };
        syntax_error(RdfFormat::RdfXml, "at", place, &cause)
    }
}

/// RDF/XML may have any root element, so other XML could pass for it and give meaningless statements.
fn other_vocabulary(root: Node<'_, '_>) -> Option<&'static str> {
    // In RDF/XML the children of an ontology are properties, whose names in OWL begin in lower case.
    let is_axiom = |child: Node<'_, '_>| {
        child.tag_name().namespace() == Some(OWL) && child.tag_name().name().starts_with(char::is_uppercase)
    };
    match (root.tag_name().namespace().unwrap_or_default(), root.tag_name().name()) {
        (OWL, "Ontology") if root.has_attribute("ontologyIRI") || root.children().any(is_axiom) => {
            Some("this is OWL/XML, which is not RDF; save the ontology as RDF/XML or Turtle, as Protégé and ROBOT can")
        }
        ("" | "http://www.w3.org/1999/xhtml", "html") => Some("this is a web page, not RDF"),
        ("http://www.w3.org/2005/sparql-results#", _) => Some("this is the result of a SELECT or ASK query, not RDF"),
        ("http://www.w3.org/2004/03/trix/trix-1/", _) => Some("this is TriX; convert it to TriG or N-Quads"),
        _ => None,
    }
}

/// Yields no more than a tag at a time, so that the place reached is that of the tag being parsed.
struct TagByTag<'a>(&'a [u8]);

impl Read for TagByTag<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fitting = &self.0[..self.0.len().min(buffer.len())];
        let count = memchr::memchr(b'>', fitting).map_or(fitting.len(), |end| end + 1);
        self.0.read(&mut buffer[..count])
    }
}

#[cfg(test)]
mod tests;
