//! Rows to bytes, in any result or RDF format.

use std::io::{self, Write};

use oxigraph::io::{RdfFormat, RdfSerializer, WriterQuadSerializer};
use oxigraph::model::Variable;
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer, WriterSolutionsSerializer};

use super::media::Format;
use super::rdf_xml::RdfXml;
use crate::broker::Form;
use crate::formats::JsonRows;
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

pub(super) struct Encoder<'a, W: Write> {
    variables: &'a [String],
    format: Format,
    is_xml: bool,
    state: State<'a, W>,
}

enum State<'a, W: Write> {
    Json { rows: JsonRows<'a>, pending: Vec<u8>, out: Output<W> },
    Solutions(WriterSolutionsSerializer<Output<W>>),
    Boolean { format: QueryResultsFormat, answer: bool, out: Output<W> },
    Rdf(Box<WriterQuadSerializer<Output<W>>>),
    RdfXml(RdfXml<Output<W>>),
}

impl<'a, W: Write> Encoder<'a, W> {
    pub(super) fn new(format: Format, form: Form, variables: &'a [String], out: W) -> Result<Self> {
        let is_xml = matches!(format, Format::Rdf(RdfFormat::RdfXml) | Format::Results(QueryResultsFormat::Xml));
        let out = Output { inner: out, is_xml };
        let state = match format {
            Format::Rdf(RdfFormat::RdfXml) => State::RdfXml(RdfXml::start(out).map_err(write_error)?),
            Format::Rdf(format) => State::Rdf(Box::new(RdfSerializer::from_format(format).for_writer(out))),
            Format::Results(format) if form == Form::Ask => State::Boolean { format, answer: false, out },
            Format::Results(QueryResultsFormat::Json) => {
                let mut pending = Vec::with_capacity(512);
                State::Json { rows: JsonRows::start(&mut pending, variables), pending, out }
            }
            Format::Results(format) => {
                let variables = variables.iter().map(Variable::new_unchecked).collect();
                let serializer = QueryResultsSerializer::from_format(format);
                State::Solutions(serializer.serialize_solutions_to_writer(out, variables).map_err(write_error)?)
            }
        };
        Ok(Self { variables, format, is_xml, state })
    }

    pub(super) fn row(&mut self, row: &[Option<Term>]) -> Result<()> {
        if self.is_xml {
            row.iter().flatten().try_for_each(require_xml_characters).map_err(write_error)?;
        }
        if let Format::Rdf(format @ (RdfFormat::JsonLd { .. } | RdfFormat::N3)) = self.format
            && row.iter().flatten().any(Term::is_triple)
        {
            let name = if format == RdfFormat::N3 { "N3" } else { "JSON-LD" };
            return Err(write_error(io::Error::other(format!(
                "{name} has no triple terms; ask for Turtle, TriG or N-Quads"
            ))));
        }
        match &mut self.state {
            State::Json { rows, pending, out } => {
                rows.row(pending, row);
                out.write_all(pending).map(|()| pending.clear())
            }
            State::Solutions(serializer) => {
                // Oxigraph would leave out a triple term's brackets in CSV, and put quotes in the middle of its cell.
                let is_csv = matches!(self.format, Format::Results(QueryResultsFormat::Csv));
                let spell = |term: &Term| match term.is_triple() && is_csv {
                    true => Term::string(&term.text()).spelling(),
                    false => term.spelling(),
                };
                let spellings: Vec<_> = row.iter().map(|term| term.as_ref().map(spell)).collect();
                serializer.serialize(self.variables.iter().zip(&spellings).filter_map(|(name, term)| {
                    Some((oxigraph::model::VariableRef::new_unchecked(name), term.as_ref()?.as_oxigraph()))
                }))
            }
            State::Boolean { answer, .. } => {
                *answer = matches!(row, [Some(term)] if term.text() == "true");
                Ok(())
            }
            State::Rdf(serializer) => with_quad(row, |quad| serializer.serialize_quad(quad))?,
            State::RdfXml(writer) => with_quad(row, |quad| writer.triple(quad))?,
        }
        .map_err(write_error)
    }

    pub(super) fn finish(self) -> Result<W> {
        match self.state {
            State::Json { rows, mut pending, mut out } => {
                rows.finish(&mut pending);
                out.write_all(&pending).map(|()| out)
            }
            State::Solutions(serializer) => serializer.finish(),
            State::Boolean { format, answer, out } => {
                QueryResultsSerializer::from_format(format).serialize_boolean_to_writer(out, answer)
            }
            State::Rdf(serializer) => serializer.finish(),
            State::RdfXml(writer) => writer.finish(),
        }
        .map(|out| out.inner)
        .map_err(write_error)
    }
}

/// XML 1.0 has no way to write most control characters: <https://www.w3.org/TR/xml/#charsets>.
fn require_xml_characters(term: &Term) -> io::Result<()> {
    if let Some(components) = term.components() {
        return components.iter().try_for_each(require_xml_characters);
    }
    let is_barred = |c: &char| matches!(c, '\0'..'\t' | '\u{B}' | '\u{C}' | '\u{E}'..' ' | '\u{FFFE}' | '\u{FFFF}');
    term.text().chars().find(is_barred).map_or(Ok(()), |barred| {
        let cause =
            format!("XML cannot hold the character U+{:04X} of a literal; ask for JSON or Turtle", barred as u32);
        Err(io::Error::other(cause))
    })
}

/// The XML writers leave a literal's carriage returns bare, and a reader would take those for line feeds.
struct Output<W> {
    inner: W,
    is_xml: bool,
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.is_xml.then(|| memchr::memchr(b'\r', bytes)).flatten() {
            Some(0) => self.inner.write_all(b"&#13;").map(|()| 1),
            Some(end) => self.inner.write(&bytes[..end]),
            None => self.inner.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

fn with_quad<T>(row: &[Option<Term>], write: impl FnOnce(oxigraph::model::QuadRef<'_>) -> T) -> Result<T> {
    let graph = row.get(3).and_then(Option::as_ref).unwrap_or(Term::default_graph());
    match row {
        [Some(subject), Some(predicate), Some(object), ..] => {
            Quad::to_oxigraph(&[subject, predicate, object, graph].map(Term::spelling)).map(write)
        }
        _ => None,
    }
    .ok_or_else(|| Error::Internal(format!("the row {row:?} is not an RDF statement")))
}

/// The output passes its own errors through. Any other is a term that the format cannot hold.
fn write_error(error: io::Error) -> Error {
    error
        .downcast()
        .unwrap_or_else(|error| Error::Invalid(format!("the result does not fit the format asked for: {error}")))
}
