//! From a JSON or CSV document to the terms that each of its records gives an update.

mod csv;
mod field;
mod input;
mod json;
mod number;
#[cfg(test)]
mod tests;
mod time;

use std::fmt::Display;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

use self::field::{Cell, Field};
use self::input::{Input, Inputs, TOPIC};
use self::json::Path;
use self::number::Marks;
use super::definition::{FieldDefinition, SourceDefinition, about};
use crate::broker::{Caller, Config, RecordUpdate, Records};
use crate::rdf::parse::parameter;
use crate::sparql::free_variables::uses;
use crate::sparql::namespaces::Namespaces;
use crate::work::Size;
use crate::{Error, Result, memory};

/// About what a term takes in the dictionary, beside its text.
const BYTES_A_TERM: usize = 64;

pub(crate) struct Mapping {
    pub update: Arc<RecordUpdate>,
    /// In the order of the update's parameters.
    fields: Vec<Field>,
    inputs: Vec<Input>,
    records: Option<Path>,
    columns: Option<Vec<String>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Document<'a> {
    pub bytes: &'a [u8],
    /// Unless it names JSON or CSV, the content decides.
    pub media_type: &'a str,
    pub topic: Option<&'a str>,
}

/// Is given the text of a bad record, and what is wrong with it. Its error ends the reading.
pub(crate) type Reject<'a> = &'a mut dyn FnMut(&str, Error) -> Result<()>;

impl Mapping {
    /// `None` if the source has no update.
    pub(crate) fn new(definition: &SourceDefinition, config: &Config) -> Result<Option<Self>> {
        let Some(text) = &definition.update else { return Ok(None) };
        if text.trim().is_empty() {
            return Err(Error::Invalid("\"update\" is empty".into()));
        }
        if let Some(name) = definition.fields.keys().find(|name| name.starts_with(['?', '$'])) {
            return Err(Error::Invalid(format!("in \"fields\", write \"{name:.100}\" without its first character")));
        }
        let usual = Namespaces::with_usual(config.prefixes.iter().cloned());
        let prologue = usual.prologue(text)?;
        let (namespaces, zone) = (usual.extended_by(text).unwrap_or(usual), definition.zone()?);
        let (mut inputs, mut fields, unlisted) =
            (Inputs::new(&definition.fields), Vec::new(), FieldDefinition::default());
        for (name, uses) in uses(text) {
            let listed = definition.fields.get(name);
            if listed.is_some() || !uses.is_bound || name == TOPIC && definition.mqtt.is_some() {
                let field = Field::new(name, listed.unwrap_or(&unlisted), &mut inputs, &namespaces, zone.as_ref());
                fields.push(field.map_err(about(&format!("fields.{name}")))?);
            }
        }
        let records = definition.records.as_deref().map(Path::new).transpose().map_err(about("records"))?;
        let update = RecordUpdate::new(
            prologue + text.trim_start_matches('\u{feff}'),
            fields.iter().map(Field::parameter).collect(),
        );
        let (inputs, columns) = (inputs.into_list(), definition.columns.clone());
        Ok(Some(Self { update: update.into(), fields, inputs, records, columns }))
    }

    pub(super) fn has_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    pub(super) fn field_names(&self) -> String {
        self.fields.iter().map(|field| format!("?{}", field.name)).collect::<Vec<_>>().join(" ")
    }

    /// Fails if the update could not work for any record, with the rights of this owner.
    pub(crate) fn check(&self, owner: &Caller, config: &Config) -> Result<()> {
        self.update.check(owner, config).map_err(|error| match about("update")(error) {
            Error::Syntax(cause) => Error::Syntax(format!(
                "{cause}. Its fields are [{}]; a variable that a pattern binds is one only if \"fields\" lists it",
                self.field_names()
            )),
            other => other,
        })
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.inputs.iter().map(|input| &input.path).chain(&self.records)
    }

    /// How long [`Self::read`] takes.
    pub(crate) fn size_of(&self, document: Document<'_>) -> Size {
        if self.paths().any(Path::branches) {
            return Size::UNKNOWN;
        }
        Size::text(document.bytes.len().saturating_mul(1 + self.fields.iter().map(Field::values).sum::<usize>() / 16))
    }

    pub(crate) fn read(&self, document: Document<'_>, reject: Reject<'_>) -> Result<Records> {
        let label = parameter(document.media_type, "charset");
        let unknown = |label| Error::Invalid(format!("the charset \"{label:.100}\" is unknown; send UTF-8"));
        let encoding = label.map_or(Ok(UTF_8), |it| Encoding::for_label(it.as_bytes()).ok_or_else(|| unknown(it)))?;
        let (text, encoding, is_malformed) = encoding.decode(document.bytes);
        if is_malformed {
            let line =
                1 + text.chars().take_while(|&it| it != char::REPLACEMENT_CHARACTER).filter(|&it| it == '\n').count();
            let name = encoding.name();
            return Err(Error::Invalid(format!("line {line} is not {name}; save it as UTF-8, or give its charset")));
        }
        let mut binder = Binder::new(self, document.topic, reject);
        if self.is_json(document.media_type, &text) {
            json::read(&text, &mut binder)
        } else {
            csv::read(&text, &mut binder)
        }?;
        Ok(binder.records)
    }

    fn is_json(&self, media_type: &str, text: &str) -> bool {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_one_value = || self.columns.is_none() && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        !essence.ends_with("csv")
            && !essence.ends_with("tab-separated-values")
            && (essence.contains("json") || text.trim_start().starts_with(['{', '[']) || is_one_value())
    }
}

/// Collects the terms of a document's records.
struct Binder<'a, 'r> {
    mapping: &'a Mapping,
    topic: Option<&'a str>,
    records: Records,
    reject: Reject<'r>,
    buffer: String,
    /// About what the records take so far.
    bytes: usize,
}

impl<'a, 'r> Binder<'a, 'r> {
    fn new(mapping: &'a Mapping, topic: Option<&'a str>, reject: Reject<'r>) -> Self {
        Self { mapping, topic, records: Records::default(), reject, buffer: String::new(), bytes: 0 }
    }

    /// Adds a record, given its `text` and the cell of each input. `place` names it in an error.
    fn bind<'c>(
        &mut self,
        place: impl Display,
        text: &str,
        marks: &Marks<'_>,
        cell: impl Fn(usize) -> Result<Cell<'c>, String>,
    ) -> Result<()> {
        let (Mapping { fields, inputs, .. }, topic, start) = (self.mapping, self.topic, self.records.values.len());
        let cell = |input: usize| match topic.and_then(|topic| inputs[input].in_topic(topic)) {
            Some(part) => Ok(part.map_or(Cell::Absent, |part| Cell::Text(part.into()))),
            None => cell(input),
        };
        memory::make_room(&mut self.records.values, fields.len())?;
        let mut bytes = text.len();
        for field in fields {
            match field.term(&cell, inputs, marks, &mut self.buffer) {
                Ok(term) => {
                    bytes += BYTES_A_TERM + term.long_len();
                    self.records.values.push(term);
                }
                Err(cause) => {
                    self.records.values.truncate(start);
                    return self.refuse(text, format!("{place}, field \"{}\": {cause}", field.name));
                }
            }
        }
        self.records.count += 1;
        self.bytes += bytes;
        memory::claim_growth(self.bytes - bytes, self.bytes)
    }

    fn refuse(&mut self, text: &str, cause: String) -> Result<()> {
        (self.reject)(text, Error::Invalid(cause))
    }
}
