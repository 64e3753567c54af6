//! A file of definitions in JSON or TOML: sections by kind, then names, then the members of a PUT.

use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::{Map, Value};

use super::{KINDS, Kind, SHAPES};
use crate::broker::check_name;
use crate::cli::commands::connection::read_text;
use crate::cli::commands::stop::{Outcome, Stop};
use crate::cli::layers::parse_toml;

/// The definitions of one kind, by name.
pub(super) type Section = (&'static Kind, IndexMap<String, Map<String, Value>>);

/// The sections that the file has, in the order of [`KINDS`]. Shapes may be in a Turtle `file` beside it.
pub(super) fn read(path: &Path) -> Outcome<Vec<Section>> {
    // A query of several lines must be the same one, however git has checked the file out.
    let text = read_text(path)?.replace("\r\n", "\n");
    let is_json = text.trim_start().starts_with('{') || path.extension().is_some_and(|it| it == "json");
    let Table(mut sections): Table<Table<Table<Value, MEMBERS>, NAMES>, SECTIONS> = if is_json {
        serde_json::from_str(&text).map_err(|error| Stop::file(path, error))?
    } else {
        parse_toml(&text).map_err(|error| Stop::file(path, error))?
    };
    if sections.is_empty() {
        return Err(Stop::file(path, format_args!("it is empty; {}", known_sections())));
    }
    let section = |kind: &'static Kind| {
        let Table(definitions) = sections.swap_remove(&kind.plural())?;
        Some((kind, definitions.into_iter().map(|(name, members)| (name, members.0.into_iter().collect())).collect()))
    };
    let mut sections: Vec<Section> = KINDS.iter().filter_map(section).collect();
    let shapes = sections.iter_mut().filter(|(kind, _)| *kind == SHAPES).flat_map(|(_, all)| all.values_mut());
    for members in shapes.filter(|members| !members.contains_key("shapes")) {
        if let Some(Value::String(file)) = members.shift_remove("file") {
            let turtle = read_text(&path.parent().unwrap_or(path).join(file))?;
            members.insert("shapes".into(), turtle.replace("\r\n", "\n").into());
        }
    }
    Ok(sections)
}

fn known_sections() -> String {
    format!("the sections are {}", KINDS.iter().map(Kind::plural).collect::<Vec<_>>().join(", "))
}

const SECTIONS: usize = 0;
const NAMES: usize = 1;
const MEMBERS: usize = 2;

/// One level of the file. Its keys are checked while they are parsed, so that an error has their line.
struct Table<T, const LEVEL: usize>(IndexMap<String, T>);

impl<'de, T: Deserialize<'de>, const LEVEL: usize> Deserialize<'de> for Table<T, LEVEL> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(IndexMap::new()))
    }
}

impl<'de, T: Deserialize<'de>, const LEVEL: usize> Visitor<'de> for Table<T, LEVEL> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["sections by kind", "definitions by name", "the members of a definition"][LEVEL])
    }

    /// The usual error would repeat the text, which may be a secret.
    fn visit_str<E: Error>(self, _: &str) -> Result<Self, E> {
        Err(E::invalid_type(serde::de::Unexpected::Other("string"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(Key::<LEVEL>(key)) = map.next_key()? {
            if self.0.contains_key(&key) {
                return Err(A::Error::custom(format_args!("\"{key}\" is given twice")));
            }
            self.0.insert(key, map.next_value()?);
        }
        Ok(self)
    }
}

#[derive(serde::Deserialize)]
#[serde(try_from = "String")]
struct Key<const LEVEL: usize>(String);

impl<const LEVEL: usize> TryFrom<String> for Key<LEVEL> {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        match LEVEL {
            SECTIONS if KINDS.iter().all(|kind| kind.plural() != key) => {
                Err(format!("the section \"{key}\" is unknown; {}", known_sections()))
            }
            NAMES if let Err(rule) = check_name(&key) => Err(format!("\"{key}\" is no name; {rule}")),
            _ => Ok(Self(key)),
        }
    }
}
