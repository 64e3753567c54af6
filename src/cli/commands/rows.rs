//! Rows for people, for programs and for spreadsheets.

use std::borrow::Cow;
use std::io::{self, Write};

use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Triple};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::screen::{Screen, escaped};
use crate::client::Term;
use crate::jsap::Namespaces;
use crate::rdf::language_of;

/// A longer cell is shown whole, but the rest of its column is not padded to match.
const WIDEST_COLUMN: usize = 72;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    /// Columns for reading
    Table,
    /// A JSON object on each line
    #[value(aliases = ["json", "ndjson"])]
    Jsonl,
    /// Values without their types, safe to open in a spreadsheet
    Csv,
}

#[derive(clap::Args)]
pub(super) struct Choice {
    /// How to print [default: table on a terminal, and else jsonl]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
}

impl Choice {
    pub(super) fn on(&self, screen: &Screen) -> Format {
        self.format.unwrap_or(if screen.is_terminal { Format::Table } else { Format::Jsonl })
    }
}

/// A row as SPARQL JSON has it.
pub(super) fn to_json(variables: &[String], row: &[Option<Term>]) -> Value {
    variables.iter().zip(row).filter_map(|(name, value)| Some((name.as_str(), term_json(value.as_ref()?)))).collect()
}

fn term_json(term: &Term) -> Value {
    match term {
        Term::NamedNode(iri) => json!({ "type": "uri", "value": iri.as_str() }),
        Term::BlankNode(node) => json!({ "type": "bnode", "value": node.as_str() }),
        Term::Literal(literal) => match (literal.value(), literal.language(), literal.datatype()) {
            (value, Some(language), _) if let Some(direction) = literal.direction() => {
                json!({ "type": "literal", "value": value, "xml:lang": language, "its:dir": direction.to_string() })
            }
            (value, Some(language), _) => json!({ "type": "literal", "value": value, "xml:lang": language }),
            (value, None, datatype) if datatype == xsd::STRING => json!({ "type": "literal", "value": value }),
            (value, None, datatype) => json!({ "type": "literal", "value": value, "datatype": datatype.as_str() }),
        },
        Term::Triple(triple) => {
            let [subject, predicate, object] = components(triple).map(|component| term_json(&component));
            json!({ "type": "triple", "value": { "subject": subject, "predicate": predicate, "object": object } })
        }
    }
}

fn components(triple: &Triple) -> [Term; 3] {
    [triple.subject.clone().into(), triple.predicate.clone().into(), triple.object.clone()]
}

/// JSON's own escapes leave some control characters as they are, and a pipe often ends on a terminal.
pub(super) fn write_json(out: &mut impl Write, value: &Value) -> io::Result<()> {
    writeln!(out, "{}", escaped(&value.to_string()))
}

/// Lines of cells, as a table or as CSV. A table's columns widen as its lines come.
pub(super) struct Grid<'a> {
    is_csv: bool,
    namespaces: &'a Namespaces,
    /// Until it is written.
    heading: Option<Vec<String>>,
    widths: Vec<usize>,
}

impl<'a> Grid<'a> {
    pub(super) fn new(format: Format, heading: Vec<String>, namespaces: &'a Namespaces) -> Self {
        Self { is_csv: format == Format::Csv, namespaces, widths: vec![0; heading.len()], heading: Some(heading) }
    }

    pub(super) fn cells(&self, row: &[Option<Term>]) -> Vec<String> {
        row.iter().map(|term| term.as_ref().map(|term| self.cell(term)).unwrap_or_default()).collect()
    }

    pub(super) fn text(&self, text: &str) -> String {
        if self.is_csv { inert(text) } else { escaped(text) }.into_owned()
    }

    fn cell(&self, term: &Term) -> String {
        match term {
            Term::Literal(literal) if is_plain_number(literal) => literal.value().into(),
            Term::Literal(literal) => match language_of(literal.as_ref()).filter(|_| !self.is_csv) {
                Some(language) => format!("{}@{language}", self.text(literal.value())),
                None => self.text(literal.value()),
            },
            Term::NamedNode(iri) if self.is_csv => iri.as_str().into(),
            Term::NamedNode(iri) => {
                let names =
                    self.namespaces.iter().filter_map(|(name, it)| Some((name, iri.as_str().strip_prefix(it)?)));
                let shortest = names.min_by_key(|(_, local)| local.len());
                self.text(&shortest.map_or_else(|| iri.to_string(), |(name, local)| format!("{name}:{local}")))
            }
            Term::BlankNode(node) => node.to_string(),
            Term::Triple(_) if self.is_csv => term.to_string(),
            Term::Triple(triple) => {
                // Without its quotes, a literal could not be told from the terms before it.
                let cell = |component: Term| match &component {
                    Term::Literal(literal) if !is_plain_number(literal) => self.text(&literal.to_string()),
                    _ => self.cell(&component),
                };
                format!("<<( {} )>>", components(triple).map(cell).join(" "))
            }
        }
    }

    /// Writes these lines, after the heading if they are the first.
    pub(super) fn write(&mut self, out: &mut impl Write, lines: &[Vec<String>]) -> io::Result<()> {
        let heading = self.heading.take();
        if self.is_csv {
            let line = |cells: &Vec<String>| cells.iter().map(|cell| quoted(cell)).collect::<Vec<_>>().join(",");
            // A reader would skip an empty line, and so lose a row.
            let or_blank = |line: String| if line.is_empty() { "\"\"".into() } else { line };
            return heading.iter().chain(lines).try_for_each(|cells| writeln!(out, "{}", or_blank(line(cells))));
        }
        for cells in heading.iter().chain(lines) {
            for (width, cell) in self.widths.iter_mut().zip(cells) {
                *width = cell.width().min(WIDEST_COLUMN).max(*width);
            }
        }
        let rule = heading.as_ref().map(|_| self.widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>());
        for cells in heading.iter().chain(&rule).chain(lines) {
            let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width()));
            writeln!(out, "{}", cells.iter().zip(&self.widths).map(pad).collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

fn is_plain_number(literal: &Literal) -> bool {
    literal.datatype() != xsd::STRING
        && literal.language().is_none()
        && literal.value().parse().is_ok_and(f64::is_finite)
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Semicolons and tabs are quoted too, since some spreadsheets split at them.
fn quoted(cell: &str) -> Cow<'_, str> {
    if cell.contains([',', '"', '\n', '\r', ';', '\t']) {
        format!("\"{}\"", cell.replace('"', "\"\"")).into()
    } else {
        cell.into()
    }
}
