//! The records of JSON and NDJSON. A value is read from its own text, so a number keeps every digit.

use std::borrow::{Borrow, Cow};
use std::cell::OnceCell;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use serde_json_path::{JsonPath, PathElement};

use super::Binder;
use super::field::Cell;
use super::number::Mark;
use crate::json::{BYTES_A_VALUE, room_for};
use crate::{Error, Result};

/// A path's cost multiplies with each of its unions, filters and descents.
const LONGEST_PATH: usize = 256;
const MOST_BRANCHES: usize = 6;

/// What a value may take as the item of an array of records.
const BYTES_AN_ITEM: usize = 32;

/// A JSONPath: <https://www.rfc-editor.org/rfc/rfc9535>.
pub(super) enum Path {
    /// One that only names members.
    Members(Vec<String>),
    /// With whether it has a union, a filter or a descent, whose cost the size of a document does not tell.
    Query(JsonPath, bool),
}

impl Path {
    pub(super) fn member(name: &str) -> Self {
        Self::Members(vec![name.into()])
    }

    pub(super) fn new(text: &str) -> Result<Self> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
        let mut parts = text.split('.');
        if parts.next() == Some("$") && parts.clone().all(is_name) {
            return Ok(Self::Members(parts.map(String::from).collect()));
        }
        if text.len() > LONGEST_PATH
            || text.matches([',', '?', '(']).count() > MOST_BRANCHES
            || text.matches("..").count() > 1
        {
            return Err(Error::Invalid(format!(
                "a JSONPath may have {LONGEST_PATH} bytes, one \"..\", and {MOST_BRANCHES} commas, filters and brackets ("
            )));
        }
        let malformed = |error| Error::Invalid(format!("\"{text}\" is not a JSONPath such as $.meta.ts: {error}"));
        let query = JsonPath::parse(text).map_err(malformed)?;
        // Each value that such a filter tests could cost a pass over the whole document.
        if outside_quotes(text).skip(1).any(|it| it == '$') {
            return Err(Error::Invalid(
                "a filter in a JSONPath may only look at its own value, @, and not at $".into(),
            ));
        }
        Ok(Self::Query(query, outside_quotes(text).any(|it| it == ',' || it == '?') || text.contains("..")))
    }

    pub(super) fn branches(&self) -> bool {
        matches!(self, Self::Query(_, true))
    }
}

fn outside_quotes(path: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut is_escaped) = (None, false);
    path.chars().filter(move |&it| {
        match quote {
            Some(_) if is_escaped || it == '\\' => is_escaped = !is_escaped,
            Some(open) => quote = Some(open).filter(|_| it != open),
            None => quote = Some(it).filter(|it| matches!(it, '"' | '\'')),
        }
        quote.is_none()
    })
}

#[derive(Deserialize, PartialEq, Eq, Hash)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Borrow<str> for Name<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// The text of a valid JSON value, which is taken apart only as far as it is asked for.
#[derive(Deserialize)]
#[serde(from = "&'a RawValue", bound = "'de: 'a")]
struct Node<'a> {
    text: &'a str,
    members: OnceCell<HashMap<Name<'a>, Node<'a>>>,
    items: OnceCell<Vec<Node<'a>>>,
    /// What the library's queries run on. They only say where their matches are.
    value: OnceCell<Option<Box<Value>>>,
}

impl<'a> From<&'a RawValue> for Node<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self { text: raw.get(), members: OnceCell::new(), items: OnceCell::new(), value: OnceCell::new() }
    }
}

impl<'a> Node<'a> {
    fn member(&self, name: &str) -> Option<&Self> {
        self.members.get_or_init(|| serde_json::from_str(self.text).unwrap_or_default()).get(name)
    }

    fn item(&self, index: usize) -> Option<&Self> {
        self.items.get_or_init(|| serde_json::from_str(self.text).unwrap_or_default()).get(index)
    }

    fn below(&self, names: &[String]) -> Option<&Self> {
        names.iter().try_fold(self, |node, name| node.member(name))
    }

    fn query(&self, query: &JsonPath) -> Result<Vec<&Self>, String> {
        let value = self.value.get_or_init(|| serde_json::from_str(self.text).ok());
        let value =
            value.as_ref().ok_or("the JSON is nested too deeply for a JSONPath, or has a value out of range")?;
        let matches = query.query_located(value);
        let found = matches.locations().filter_map(|location| {
            location.iter().try_fold(self, |node, step| match step {
                PathElement::Name(name) => node.member(name),
                PathElement::Index(index) => node.item(*index),
            })
        });
        Ok(found.collect())
    }

    fn cell(&self, path: &Path) -> Result<Cell<'a>, String> {
        let node = match path {
            Path::Members(names) => self.below(names),
            Path::Query(query, _) => match self.query(query)?[..] {
                [_, _, ..] => return Err("its path matches several values; \"records\" makes a record of each".into()),
                ref found => found.first().copied(),
            },
        };
        let text = node.map_or("null", |node| node.text);
        Ok(match text.as_bytes()[0] {
            b'n' => Cell::Absent,
            b't' | b'f' => Cell::Boolean(text),
            b'{' | b'[' => Cell::Structure(text),
            b'"' => {
                Cell::Text(serde_json::from_str::<Name<'a>>(text).map_err(|_| "the string is not valid Unicode")?.0)
            }
            _ => Cell::Number(text),
        })
    }
}

fn malformed(error: serde_json::Error) -> Error {
    Error::Syntax(format!("the JSON is malformed: {error}"))
}

pub(super) fn read(text: &str, binder: &mut Binder<'_, '_>) -> Result<()> {
    let (mut row, lines) = (0, || text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()));
    // No one value has an object right after another. So this is NDJSON, where a malformed line spoils no other.
    if !(text.contains("}\n{") || text.contains("}\r\n{")) || !lines().all(|(line, _)| line.starts_with('{')) {
        return read_values(text, binder, &mut row);
    }
    for (line, number) in lines() {
        match read_values(line, binder, &mut row) {
            Err(Error::Syntax(cause)) => {
                row += 1;
                binder.refuse(line, format!("row {row}: {}", cause.replace("line 1 ", &format!("line {number} "))))?;
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

fn read_values(text: &str, binder: &mut Binder<'_, '_>, row: &mut usize) -> Result<()> {
    let mapping = binder.mapping;
    let is_queried = mapping.paths().any(|it| matches!(it, Path::Query(..)));
    for raw in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let document = Node::from(raw.map_err(malformed)?);
        let is_plain_array = !is_queried && mapping.records.is_none() && document.text.starts_with('[');
        let _room = room_for(document.text.as_bytes(), if is_plain_array { BYTES_AN_ITEM } else { BYTES_A_VALUE })?;
        let of_document = Vec::from_iter(mapping.inputs.iter().map(|_| OnceCell::new()));
        let mut bind = |record: &Node<'_>| {
            *row += 1;
            let _room = is_plain_array.then(|| room_for(record.text.as_bytes(), BYTES_A_VALUE)).transpose()?;
            let cell = |place: usize| match &mapping.inputs[place] {
                input if input.is_from_document => {
                    of_document[place].get_or_init(|| document.cell(&input.path)).clone()
                }
                input => record.cell(&input.path),
            };
            // A string such as "1.234" is a number as XSD writes it.
            binder.bind(format_args!("row {row}"), record.text, &|it| (it == Mark::Point).then_some(it), cell)
        };
        let (found, is_query) = match &mapping.records {
            None => (vec![&document], false),
            Some(Path::Members(names)) => {
                let lacks =
                    || Error::Invalid(format!("the document has no \"{}\", which \"records\" names", names.join(".")));
                (vec![document.below(names).ok_or_else(lacks)?], false)
            }
            Some(Path::Query(query, _)) => (document.query(query).map_err(Error::Invalid)?, true),
        };
        for node in found {
            // An array of plain values that a query has matched is one record, whose fields are its items.
            match node.text.strip_prefix('[').map(str::trim_start) {
                Some(first) if !is_query || first.starts_with(['{', '[', ']']) => {
                    let items: Vec<&RawValue> = serde_json::from_str(node.text).map_err(malformed)?;
                    items.into_iter().try_for_each(|item| bind(&item.into()))?;
                }
                _ => bind(node)?,
            }
        }
    }
    Ok(())
}
