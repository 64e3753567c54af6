//! The values of a request, as one row or several.

use serde_json::{Map, Value};

use crate::{Error, Result};

const MOST_ROWS: usize = 10_000;

pub(super) enum Rows<'a> {
    /// An object of single values, or nothing.
    One(&'a Value),
    /// An array of such objects.
    Objects(&'a [Value]),
    /// An object with arrays of one length among its values. Its other values go into every row.
    Columns(&'a Value, usize),
}

impl<'a> Rows<'a> {
    pub(super) fn of(bindings: &'a Value) -> Result<Self> {
        let rows = match bindings {
            Value::Null => Self::One(bindings),
            Value::Array(rows) if rows.iter().all(Value::is_object) => Self::Objects(rows),
            Value::Object(values) => match common_length(values)? {
                Some(length) => Self::Columns(bindings, length),
                None => Self::One(bindings),
            },
            _ => return Err(Error::Invalid("the bindings must be a JSON object, or an array of objects".into())),
        };
        match rows.count() {
            0 => Err(Error::Invalid("the bindings have no rows".into())),
            1..=MOST_ROWS => Ok(rows),
            _ => Err(Error::TooLarge(format!("the bindings have more than {MOST_ROWS} rows"))),
        }
    }

    pub(super) fn count(&self) -> usize {
        match self {
            Self::One(_) => 1,
            Self::Objects(rows) => rows.len(),
            Self::Columns(_, length) => *length,
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        let objects = match *self {
            Self::One(object) | Self::Columns(object, _) => std::slice::from_ref(object),
            Self::Objects(rows) => rows,
        };
        objects.iter().filter_map(Value::as_object).flat_map(Map::keys)
    }

    pub(super) fn get(&self, row: usize, name: &str) -> Option<&'a Value> {
        match *self {
            Self::One(object) => object.get(name),
            Self::Objects(rows) => rows.get(row)?.get(name),
            Self::Columns(object, _) => {
                object.get(name).and_then(|it| if it.is_array() { it.get(row) } else { Some(it) })
            }
        }
    }
}

/// The values of flags or of a URL's parameters, where a name that is repeated gives several rows.
pub(crate) fn from_pairs<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    let mut values = Map::new();
    for (name, value) in pairs {
        match values.entry(name).or_insert(Value::Null) {
            first @ Value::Null => *first = value.into(),
            Value::Array(several) => several.push(value.into()),
            single => *single = vec![single.take(), value.into()].into(),
        }
    }
    values.into()
}

fn common_length(values: &Map<String, Value>) -> Result<Option<usize>> {
    let mut lengths = values.iter().filter_map(|(name, value)| Some((name, value.as_array()?.len())));
    let Some((first, length)) = lengths.next() else { return Ok(None) };
    match lengths.find(|(_, other)| *other != length) {
        None => Ok(Some(length)),
        Some((name, other)) => {
            Err(Error::Invalid(format!("the binding \"{first}\" has {length} values, but \"{name}\" has {other}")))
        }
    }
}
