//! Rows to bytes, in any result or RDF format.

use std::io::{self, BufWriter, Write};

use oxigraph::io::{RdfFormat, RdfSerializer, WriterQuadSerializer};
use oxigraph::model::Variable;
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer, WriterSolutionsSerializer};
use smallvec::SmallVec;

use super::media::Format;
use super::n_quads;
use super::rdf_xml::RdfXml;
use crate::broker::Form;
use crate::formats::JsonRows;
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

pub(super) struct Encoder<'a, W: Write> {
    variables: &'a [String],
    format: Format,
    state: State<'a, W>,
}

enum State<'a, W: Write> {
    Json { rows: JsonRows<'a>, pending: Vec<u8>, out: W },
    Solutions(WriterSolutionsSerializer<Buffered<W>>),
    Boolean { format: QueryResultsFormat, answer: bool, out: W },
    NQuads { line: Vec<u8>, out: W },
    Rdf(Box<WriterQuadSerializer<Buffered<W>>>),
    RdfXml(RdfXml<Buffered<W>>),
}

/// The writers send a character at a time.
type Buffered<W> = BufWriter<Output<W>>;

impl<'a, W: Write> Encoder<'a, W> {
    pub(super) fn new(format: Format, form: Form, variables: &'a [String], out: W) -> Result<Self> {
        let is_xml = matches!(format, Format::Rdf(RdfFormat::RdfXml) | Format::Results(QueryResultsFormat::Xml));
        let buffered = |inner| BufWriter::new(Output { inner, is_xml });
        let state = match format {
            Format::Rdf(RdfFormat::RdfXml) => State::RdfXml(RdfXml::start(buffered(out)).map_err(write_error)?),
            Format::Rdf(RdfFormat::NQuads | RdfFormat::NTriples) => {
                State::NQuads { line: Vec::with_capacity(256), out }
            }
            Format::Rdf(format) => State::Rdf(Box::new(RdfSerializer::from_format(format).for_writer(buffered(out)))),
            Format::Results(format) if form == Form::Ask => State::Boolean { format, answer: false, out },
            Format::Results(QueryResultsFormat::Json) => {
                let mut pending = Vec::with_capacity(512);
                State::Json { rows: JsonRows::start(&mut pending, variables), pending, out }
            }
            Format::Results(format) => {
                let variables = variables.iter().map(Variable::new_unchecked).collect();
                let serializer = QueryResultsSerializer::from_format(format);
                State::Solutions(
                    serializer.serialize_solutions_to_writer(buffered(out), variables).map_err(write_error)?,
                )
            }
        };
        Ok(Self { variables, format, state })
    }

    pub(super) fn row(&mut self, row: &[Option<Term>]) -> Result<()> {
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
                let spellings: SmallVec<[_; 8]> = row.iter().map(|term| term.as_ref().map(spell)).collect();
                serializer.serialize(self.variables.iter().zip(&spellings).filter_map(|(name, term)| {
                    Some((oxigraph::model::VariableRef::new_unchecked(name), term.as_ref()?.as_oxigraph()))
                }))
            }
            State::Boolean { answer, .. } => {
                *answer = matches!(row, [Some(term)] if term.text() == "true");
                Ok(())
            }
            State::NQuads { line, out } => with_quad(row, |quad| {
                if matches!(self.format, Format::Rdf(RdfFormat::NTriples)) && !quad.graph_name.is_default_graph() {
                    return Err(io::Error::other("N-Triples has no named graphs; ask for TriG or N-Quads"));
                }
                line.clear();
                n_quads::write_line(line, quad);
                out.write_all(line)
            })?,
            State::Rdf(serializer) => with_quad(row, |quad| serializer.serialize_quad(quad))?,
            State::RdfXml(writer) => with_quad(row, |quad| writer.triple(quad))?,
        }
        .map_err(write_error)
    }

    pub(super) fn finish(self) -> Result<W> {
        let unbuffered = |out: Buffered<W>| Ok(out.into_inner()?.inner);
        match self.state {
            State::Json { rows, mut pending, mut out } => {
                rows.finish(&mut pending);
                out.write_all(&pending).map(|()| out)
            }
            State::Solutions(serializer) => serializer.finish().and_then(unbuffered),
            State::Boolean { format, answer, out } => {
                QueryResultsSerializer::from_format(format).serialize_boolean_to_writer(out, answer)
            }
            State::NQuads { out, .. } => Ok(out),
            State::Rdf(serializer) => serializer.finish().and_then(unbuffered),
            State::RdfXml(writer) => writer.finish().and_then(unbuffered),
        }
        .map_err(write_error)
    }
}

/// XML 1.0 has no way to write most control characters: <https://www.w3.org/TR/xml/#charsets>.
fn require_xml_characters(bytes: &[u8]) -> io::Result<()> {
    // Without an early exit the scan is vectorised. The two barred characters that are not ASCII begin with 0xEF.
    let is_suspect = |byte: u8| (byte < b' ') & (byte != b'\n') & (byte != b'\t') | (byte == 0xEF);
    if !bytes.iter().fold(false, |found, &byte| found | is_suspect(byte)) {
        return Ok(());
    }
    let is_barred = |c: &char| matches!(c, '\0'..'\t' | '\u{B}' | '\u{C}' | '\u{E}'..' ' | '\u{FFFE}' | '\u{FFFF}');
    String::from_utf8_lossy(bytes).chars().find(is_barred).map_or(Ok(()), |barred| {
        let cause =
            format!("XML cannot hold the character U+{:04X} of a literal; ask for JSON or Turtle", barred as u32);
        Err(io::Error::other(cause))
    })
}

/// The XML writers pass on any character. They also leave carriage returns bare, which a reader would take for line feeds.
struct Output<W> {
    inner: W,
    is_xml: bool,
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.is_xml {
            return self.inner.write(bytes);
        }
        let line = &bytes[..memchr::memchr(b'\r', bytes).unwrap_or(bytes.len())];
        if line.is_empty() && !bytes.is_empty() {
            return self.inner.write_all(b"&#13;").map(|()| 1);
        }
        require_xml_characters(line)?;
        self.inner.write_all(line).map(|()| line.len())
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
