//! The rows of another store's SPARQL results, in JSON or XML.
//!
//! Oxigraph's parsers cannot serve here. They refuse labels such as Virtuoso's `nodeID://b1` and CDATA, trim the spaces
//! around a literal in XML, and take XML that breaks off for whole.

use std::io::{BufReader, Read};

use foldhash::HashMap;
use json_event_parser::{JsonEvent, ReaderJsonParser};
use oxigraph::model::{BaseDirection, Literal, NamedNode};
use quick_xml::events::{BytesStart, Event};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::rdf::{DEEPEST_TRIPLE_TERM, Term, triple_term_too_deep};
use crate::{Error, Result};

/// The variables that a row binds, with their values. Blank nodes are fresh.
pub(crate) type Bindings = [(String, Term)];

type Receive<'a> = &'a mut dyn FnMut(&Bindings) -> Result<()>;

/// Fails unless a reply is a success. One that has only what a query had found when its time ran out, as Virtuoso's
/// "anytime" results do, is none.
pub(crate) fn check_finished(status: StatusCode, headers: &HeaderMap) -> Result<()> {
    if status == StatusCode::PARTIAL_CONTENT || headers.get("x-sql-state").is_some_and(|state| state == "S1TAT") {
        return Err(Error::Remote("it sent only a partial result; ask it for less, or raise its time limit".into()));
    }
    if status.is_success() { Ok(()) } else { Err(Error::Remote(format!("it answered {status}"))) }
}

/// Whether the endpoint stopped at its limit on rows. It says so even if there were no more.
pub(super) fn is_capped(headers: &HeaderMap) -> bool {
    headers.contains_key("x-sparql-maxrows")
}

fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Remote(format!("its reply does not parse: {cause}"))
}

/// The parts of a term, which both formats name alike.
#[derive(Default)]
struct Parts {
    kind: String,
    value: Option<String>,
    datatype: Option<String>,
    language: Option<String>,
    direction: Option<String>,
    components: [Option<Term>; 3],
}

/// What both formats call the components of a triple term.
const COMPONENTS: [&str; 3] = ["subject", "predicate", "object"];

struct Rows<'a> {
    receive: Receive<'a>,
    /// Whether the list of rows has begun. An error object or a boolean has none.
    has_list: bool,
    row: Vec<(String, Term)>,
    variable: String,
    parts: Parts,
    /// The triple terms that are open around `parts`, each with the place of the component being read.
    enclosing: Vec<(Parts, usize)>,
    blank_nodes: HashMap<String, Term>,
}

impl<'a> Rows<'a> {
    fn new(receive: Receive<'a>) -> Self {
        let (row, variable, parts) = (Vec::new(), String::new(), Parts::default());
        Self { receive, has_list: false, row, variable, parts, enclosing: Vec::new(), blank_nodes: HashMap::default() }
    }

    fn begin_component(&mut self, name: &str) -> Result<()> {
        let place = COMPONENTS.iter().position(|known| *known == name);
        let place = place.ok_or_else(|| malformed(format_args!("a triple term has a \"{name}\"")))?;
        if self.enclosing.len() == DEEPEST_TRIPLE_TERM {
            return Err(malformed(triple_term_too_deep()));
        }
        self.enclosing.push((std::mem::take(&mut self.parts), place));
        Ok(())
    }

    /// Ends the innermost open term.
    fn end_term(&mut self) -> Result<()> {
        let parts = std::mem::take(&mut self.parts);
        let term = self.term(parts)?;
        match self.enclosing.pop() {
            Some((triple, place)) => {
                self.parts = triple;
                self.parts.components[place] = Some(term);
            }
            None => self.row.push((std::mem::take(&mut self.variable), term)),
        }
        Ok(())
    }

    fn term(&mut self, Parts { kind, value, datatype, language, direction, components }: Parts) -> Result<Term> {
        if let ("triple", [Some(subject), Some(predicate), Some(object)]) = (kind.as_str(), &components) {
            let term = Term::checked_triple([subject, predicate, object])?;
            return term.ok_or_else(|| malformed(format_args!("a triple term of ?{} is not RDF 1.2", self.variable)));
        }
        let value = value.ok_or_else(|| malformed(format_args!("a term of ?{} has no value", self.variable)))?;
        let iri = |iri: &str| NamedNode::new(iri).map_err(|error| malformed(format_args!("<{iri}>: {error}")));
        Ok(match (kind.as_str(), language.filter(|tag| !tag.is_empty()), datatype) {
            ("uri", ..) => Term::from(&iri(&value)?),
            ("bnode", ..) => self.blank_nodes.entry(value).or_insert_with(Term::fresh_blank).clone(),
            ("literal" | "typed-literal", Some(tag), _) => {
                let literal = match direction.as_deref() {
                    None => Literal::new_language_tagged_literal(value, tag),
                    Some("ltr") => Literal::new_directional_language_tagged_literal(value, tag, BaseDirection::Ltr),
                    Some("rtl") => Literal::new_directional_language_tagged_literal(value, tag, BaseDirection::Rtl),
                    Some(other) => return Err(malformed(format_args!("\"{other}\" is not a base direction"))),
                };
                Term::from(&literal.map_err(malformed)?)
            }
            ("literal" | "typed-literal", _, Some(name)) => Term::from(&Literal::new_typed_literal(value, iri(&name)?)),
            ("literal", ..) => Term::from(&Literal::new_simple_literal(value)),
            _ => return Err(malformed(format_args!("\"{kind}\" is not a kind of term, or is incomplete"))),
        })
    }

    fn end_row(&mut self) -> Result<()> {
        (self.receive)(&self.row)?;
        self.row.clear();
        Ok(())
    }

    fn end(self) -> Result<()> {
        if self.has_list { Ok(()) } else { Err(Error::Remote("its reply has no list of rows".into())) }
    }
}

/// Reads <https://www.w3.org/TR/sparql12-results-json/> to its last byte.
pub(crate) fn read_json_rows(input: impl Read, receive: Receive<'_>) -> Result<()> {
    const LIST: usize = 3;
    const ROW: usize = 4;
    const TERM: usize = 5;
    const COMPONENT: usize = 6;
    let (mut parser, mut rows) = (ReaderJsonParser::new(input), Rows::new(receive));
    // The latest key in each open object or array, from the outermost.
    let mut keys: Vec<String> = Vec::new();
    loop {
        let is_in_list = keys.len() >= LIST - 1 && keys[0] == "results" && keys[1] == "bindings";
        // A component lies two levels below its triple term, and reads as if it did not.
        let depth = is_in_list.then(|| keys.len() - 2 * rows.enclosing.len());
        match (parser.parse_next().map_err(malformed)?, depth) {
            (JsonEvent::Eof, _) => return rows.end(),
            (JsonEvent::StartObject, Some(COMPONENT))
                if let [.., member, name] = &keys[..]
                    && member == "value" =>
            {
                rows.begin_component(name)?;
                keys.push(String::new());
            }
            (event @ (JsonEvent::StartObject | JsonEvent::StartArray), depth) => {
                rows.has_list |= event == JsonEvent::StartArray && depth == Some(LIST - 1);
                keys.push(String::new());
            }
            (JsonEvent::EndObject | JsonEvent::EndArray, depth) => {
                keys.pop();
                match depth {
                    Some(TERM) => rows.end_term()?,
                    Some(ROW) => rows.end_row()?,
                    _ => {}
                }
            }
            (JsonEvent::ObjectKey(key), Some(ROW)) => rows.variable = key.into(),
            (JsonEvent::ObjectKey(key), _) => {
                keys.pop();
                keys.push(key.into());
            }
            (JsonEvent::String(text), Some(TERM)) => match keys[keys.len() - 1].as_str() {
                "type" => rows.parts.kind = text.into(),
                "value" => rows.parts.value = Some(text.into()),
                "datatype" => rows.parts.datatype = Some(text.into()),
                "xml:lang" => rows.parts.language = Some(text.into()),
                "its:dir" => rows.parts.direction = Some(text.into()),
                _ => {}
            },
            (_, Some(LIST | ROW)) => return Err(malformed("a row or a term is not an object")),
            _ => {}
        }
    }
}

/// Reads <https://www.w3.org/TR/rdf-sparql-XMLres/> to its last byte.
pub(super) fn read_xml_rows(input: impl Read, receive: Receive<'_>) -> Result<()> {
    const TERM: usize = 5;
    let (mut parser, mut rows) = (quick_xml::Reader::from_reader(BufReader::new(input)), Rows::new(receive));
    parser.config_mut().expand_empty_elements = true;
    let (mut buffer, mut depth) = (Vec::new(), 0);
    loop {
        buffer.clear();
        let text = match parser.read_event_into(&mut buffer).map_err(malformed)? {
            Event::Eof if depth > 0 => return Err(malformed("it breaks off")),
            Event::Eof => return rows.end(),
            Event::Start(element) => {
                depth += 1;
                match (depth, element.local_name().as_ref()) {
                    (2, b"results") => rows.has_list = true,
                    (4, b"binding") => rows.variable = attribute(&element, "name")?.unwrap_or_default(),
                    (TERM.., name) if (depth - TERM) % 2 == 1 && rows.parts.kind == "triple" => {
                        rows.begin_component(&String::from_utf8_lossy(name))?;
                    }
                    (_, kind) if depth == TERM + 2 * rows.enclosing.len() => {
                        let (datatype, language) = (attribute(&element, "datatype")?, attribute(&element, "xml:lang")?);
                        let kind = String::from_utf8_lossy(kind).into();
                        let (value, direction) = (Some(String::new()), attribute(&element, "its:dir")?);
                        rows.parts = Parts { kind, value, datatype, language, direction, ..Parts::default() };
                    }
                    (1, b"sparql") | (2, b"head" | b"boolean") | (3, b"variable" | b"link" | b"result") => {}
                    (_, name) => return Err(malformed(format_args!("it has a <{}>", String::from_utf8_lossy(name)))),
                }
                continue;
            }
            Event::End(element) => {
                match (depth, element.local_name().as_ref()) {
                    _ if depth == TERM + 2 * rows.enclosing.len() => rows.end_term()?,
                    _ if depth + 1 == TERM + 2 * rows.enclosing.len() && depth > TERM => {
                        return Err(malformed("a component of a triple term is empty"));
                    }
                    (3, b"result") => rows.end_row()?,
                    _ => {}
                }
                depth -= 1;
                continue;
            }
            Event::Text(text) => text.unescape().map_err(malformed)?,
            Event::CData(text) => text.decode().map_err(malformed)?,
            _ => continue,
        };
        match &mut rows.parts.value {
            Some(value) => value.push_str(&text),
            // Some servers end the document after a failure, and append the error.
            None if depth == 0 && !text.trim().is_empty() => return Err(malformed("it has text outside its root")),
            None => {}
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Result<Option<String>> {
    let found = element.try_get_attribute(name).map_err(malformed)?;
    found.map(|found| found.unescape_value().map(Into::into).map_err(malformed)).transpose()
}
