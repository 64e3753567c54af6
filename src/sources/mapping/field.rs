//! A field, and the way from a record's values to the RDF term that it declares.

use std::borrow::Cow;

use jiff::tz::TimeZone;
use oxigraph::model::Literal;
use oxigraph::model::vocab::{rdf, xsd};
use oxiri::Iri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::input::{Input, Inputs};
use super::number::{self, Marks, NumberFormat};
use super::time::TimeFormat;
use crate::broker::{Parameter, Records};
use crate::rdf::Term;
use crate::rdf::Xsd;
use crate::rdf::datatype::{XSD, admits};
use crate::sources::definition::{FieldDefinition, time_zone};
use crate::sparql::namespaces::Namespaces;
use crate::{Error, Result};

/// All but the unreserved characters, as for `ENCODE_FOR_URI`.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const MOST_PLACEHOLDERS: usize = 100;
const LONGEST_IRI: usize = 64 << 10;

/// XML Schema's datatypes that RDF has, and SPARQL has no operators for.
const TEXT_TYPES: [&str; 10] = [
    "string",
    "normalizedString",
    "token",
    "language",
    "Name",
    "NCName",
    "NMTOKEN",
    "anyURI",
    "hexBinary",
    "base64Binary",
];

/// One value of a record, as it was written.
#[derive(Clone)]
pub(super) enum Cell<'a> {
    Absent,
    Text(Cow<'a, str>),
    Number(&'a str),
    Boolean(&'a str),
    /// A JSON object or array.
    Structure(&'a str),
}

pub(super) struct Field {
    pub name: String,
    is_optional: bool,
    shape: Shape,
}

enum Shape {
    Iri(Vec<Piece>),
    /// With the place of its input.
    Literal(usize, Type),
}

enum Piece {
    Text(String),
    Value { input: usize, is_encoded: bool },
}

enum Type {
    /// A string, or a number or a boolean if that is what the JSON holds.
    AsWritten,
    Tagged(String),
    Number(NumberFormat),
    Time(TimeFormat),
    Other(String),
}

fn invalid(cause: impl Into<String>) -> Error {
    Error::Invalid(cause.into())
}

impl Field {
    /// `zone` is that of the source.
    pub(super) fn new(
        name: &str,
        definition: &FieldDefinition,
        inputs: &mut Inputs<'_>,
        namespaces: &Namespaces,
        zone: Option<&TimeZone>,
    ) -> Result<Self> {
        let FieldDefinition { iri, datatype, language, format, timezone, optional, .. } = definition;
        let (is_optional, is_typed) =
            (*optional == Some(true), datatype.is_some() || format.is_some() || timezone.is_some());
        let shape = match iri {
            Some(_) if is_typed || language.is_some() => {
                return Err(invalid("an \"iri\" has no \"datatype\", \"language\", \"format\" or \"timezone\""));
            }
            Some(template) => Shape::Iri(pieces(template, namespaces, |name| inputs.add(name, !is_optional, false))?),
            None if is_typed && language.is_some() => {
                return Err(invalid("text with a \"language\" has no \"datatype\", \"format\" or \"timezone\""));
            }
            None => {
                let kind = Type::new(definition, namespaces, zone)?;
                let is_number = matches!(&kind, Type::Number(format) if format.leaves_mark_open());
                Shape::Literal(inputs.add(name, !is_optional, is_number)?, kind)
            }
        };
        Ok(Self { name: name.into(), is_optional, shape })
    }

    /// How many values of a record it reads.
    pub(super) fn values(&self) -> usize {
        match &self.shape {
            Shape::Iri(pieces) => pieces.iter().filter(|piece| matches!(piece, Piece::Value { .. })).count(),
            Shape::Literal(..) => 1,
        }
    }

    pub(super) fn parameter(&self) -> Parameter {
        Parameter {
            name: self.name.clone(),
            is_iri: matches!(self.shape, Shape::Iri(_)),
            is_optional: self.is_optional,
        }
    }

    /// The error says what is wrong with the value.
    pub(super) fn term<'c>(
        &self,
        cell: &impl Fn(usize) -> Result<Cell<'c>, String>,
        inputs: &[Input],
        marks: &Marks<'_>,
        buffer: &mut String,
    ) -> Result<Term, String> {
        let absent = |input: usize| match self.is_optional {
            true => Ok(Records::absent()),
            false => Err(format!("\"{}\" has no value, and the field is not \"optional\"", inputs[input].name)),
        };
        buffer.clear();
        match &self.shape {
            Shape::Literal(input, kind) => kind.term(&cell(*input)?, marks, buffer)?.map_or_else(|| absent(*input), Ok),
            Shape::Iri(pieces) => {
                for piece in pieces {
                    match *piece {
                        Piece::Text(ref text) => buffer.push_str(text),
                        Piece::Value { input, is_encoded } => match cell(input)?.scalar()?.map(str::trim) {
                            None | Some("") => return absent(input),
                            Some(value) if is_encoded => buffer.extend(utf8_percent_encode(value, ENCODED)),
                            Some(value) => buffer.push_str(value),
                        },
                    }
                    if buffer.len() > LONGEST_IRI {
                        return Err(format!(
                            "\"{buffer:.200}\" is longer than the {LONGEST_IRI} bytes that an IRI may have"
                        ));
                    }
                }
                let iri = Iri::parse(buffer.as_str());
                iri.map(|iri| Term::iri(iri.as_str()))
                    .map_err(|error| format!("\"{buffer:.200}\" is not an absolute IRI: {error}"))
            }
        }
    }
}

impl Cell<'_> {
    fn scalar(&self) -> Result<Option<&str>, String> {
        match self {
            Self::Absent => Ok(None),
            Self::Text(text) => Ok(Some(text)),
            Self::Number(text) | Self::Boolean(text) => Ok(Some(text)),
            Self::Structure(_) => Err("the value is an object or an array; give the path of a part in \"from\"".into()),
        }
    }
}

/// A template that is one `{name}` and nothing else takes a whole IRI from the record.
fn pieces(template: &str, namespaces: &Namespaces, mut add: impl FnMut(&str) -> Result<usize>) -> Result<Vec<Piece>> {
    if template.matches('{').count() > MOST_PLACEHOLDERS {
        return Err(invalid(format!("an \"iri\" may have {MOST_PLACEHOLDERS} placeholders")));
    }
    let (start, mut rest) = template.split_at(template.find('{').unwrap_or(template.len()));
    let mut sample = namespaces.expand(start).unwrap_or_else(|_| start.into());
    let mut pieces = vec![Piece::Text(sample.clone())];
    while let Some(opened) = rest.strip_prefix('{') {
        let unclosed = || invalid("each { of \"iri\" needs a name and a }, as in \"urn:device:{dev}\"");
        let (name, after) = opened.split_once('}').filter(|(name, _)| !name.is_empty()).ok_or_else(unclosed)?;
        let is_whole = template.len() == name.len() + 2;
        pieces.push(Piece::Value { input: add(name)?, is_encoded: !is_whole });
        let text;
        (text, rest) = after.split_at(after.find('{').unwrap_or(after.len()));
        pieces.push(Piece::Text(text.into()));
        sample.extend([if is_whole { "urn:example:1" } else { "1" }, text]);
    }
    let error = |error| invalid(format!("\"{template:.200}\" does not make an absolute IRI: {error}"));
    Iri::parse(sample).map(|_| pieces).map_err(error)
}

impl Type {
    fn new(definition: &FieldDefinition, namespaces: &Namespaces, zone: Option<&TimeZone>) -> Result<Self> {
        let FieldDefinition { datatype, language, format, timezone, .. } = definition;
        if let Some(language) = language {
            let not_a_tag = |_| invalid(format!("\"{language:.100}\" is not a language tag"));
            Literal::new_language_tagged_literal("", language).map_err(not_a_tag)?;
            return Ok(Self::Tagged(language.to_ascii_lowercase()));
        }
        let (format, implied) =
            (format.as_deref(), |datatype: oxigraph::model::NamedNodeRef<'_>| datatype.as_str().into());
        let datatype: String = match datatype {
            Some(datatype) => namespaces.expand(datatype)?,
            None if format.is_some_and(|format| format.starts_with("decimal")) => implied(xsd::DECIMAL),
            None if format.is_some() || timezone.is_some() => implied(xsd::DATE_TIME),
            None => return Ok(Self::AsWritten),
        };
        if let Some(name) =
            datatype.strip_prefix(XSD).filter(|it| Xsd::of(&datatype) == Xsd::Other && !TEXT_TYPES.contains(it))
        {
            return Err(invalid(format!(
                "XML Schema has no datatype \"{name:.100}\"; mind the case, as in xsd:dateTime"
            )));
        }
        let zone = timezone.as_deref().map(time_zone).transpose()?.or_else(|| zone.cloned());
        if let Some(format) = TimeFormat::new(&datatype, format, zone)? {
            return Ok(Self::Time(format));
        }
        match NumberFormat::new(&datatype, format)? {
            _ if timezone.is_some() => Err(invalid("\"timezone\" is for the datatypes xsd:dateTime and xsd:date")),
            Some(format) => Ok(Self::Number(format)),
            None if format.is_some() => Err(invalid("\"format\" is for numbers, xsd:dateTime and xsd:date")),
            None if datatype == rdf::LANG_STRING.as_str() => {
                Err(invalid("give a \"language\" in place of this datatype"))
            }
            None => Ok(Self::Other(datatype)),
        }
    }

    /// `None` if the cell has no value.
    fn term(&self, cell: &Cell<'_>, marks: &Marks<'_>, buffer: &mut String) -> Result<Option<Term>, String> {
        if let (Self::Other(datatype), Cell::Structure(json)) = (self, cell)
            && !datatype.starts_with(XSD)
        {
            return Ok(Some(Term::typed(json, datatype)));
        }
        let Some(text) = cell.scalar()? else { return Ok(None) };
        Ok(Some(match (self, cell) {
            (Self::AsWritten, Cell::Number(_)) => number::of_json(text)?,
            (Self::AsWritten, Cell::Boolean(_)) => Term::boolean(text == "true"),
            (Self::AsWritten, _) => Term::string(text),
            (Self::Tagged(language), _) => Term::lang_string(text, language),
            (Self::Other(datatype), _) if datatype == xsd::STRING.as_str() => Term::string(text),
            _ if text.trim().is_empty() => return Ok(None),
            (Self::Number(format), _) => format.term(text.trim(), matches!(cell, Cell::Number(_)), marks)?,
            (Self::Time(format), _) => format.term(text.trim(), buffer)?,
            (Self::Other(datatype), _) if datatype == xsd::BOOLEAN.as_str() => {
                checked(&text.trim().to_ascii_lowercase(), datatype)?
            }
            (Self::Other(datatype), _) => checked(text.trim(), datatype)?,
        }))
    }
}

/// The literal, if the text is a value of the datatype.
pub(super) fn checked(text: &str, datatype: &str) -> Result<Term, String> {
    let term = Term::typed(text, datatype);
    // A term that holds its value in its id has been parsed already.
    if term.inline().is_some() || admits(datatype, text) {
        return Ok(term);
    }
    Err(format!("\"{text:.200}\" is not a value of {}", datatype.replace(XSD, "xsd:")))
}
