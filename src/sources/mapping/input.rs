//! Where in a record a value is: a column or member by its name, a JSONPath, or the message's topic.

use std::collections::BTreeMap;

use super::json::Path;
use crate::Result;
use crate::sources::definition::FieldDefinition;

pub(super) const TOPIC: &str = "topic";

pub(super) struct Input {
    /// As the definition has it.
    pub name: String,
    pub path: Path,
    /// Whether the path starts at the whole document, as one with `$$` does, and not at the record.
    pub is_from_document: bool,
    /// Whether a field that is not optional needs it.
    pub is_required: bool,
    /// Whether a field reads it as a number, and leaves the decimal mark open.
    pub is_number: bool,
    /// For `topic` and `topic[LEVEL]`, that level.
    topic_level: Option<Option<usize>>,
}

impl Input {
    /// The outer `None` if it is not a part of the topic.
    pub(super) fn in_topic<'a>(&self, topic: &'a str) -> Option<Option<&'a str>> {
        Some(self.topic_level?.map_or(Some(topic), |level| topic.split('/').nth(level)))
    }

    /// The name of its column in CSV. That of `$.meta.ts` is `meta.ts`.
    pub(super) fn column(&self) -> &str {
        self.name.strip_prefix("$.").or(self.name.strip_prefix("$$.")).unwrap_or(&self.name)
    }
}

/// The inputs of a source's fields, each once.
pub(super) struct Inputs<'a> {
    fields: &'a BTreeMap<String, FieldDefinition>,
    list: Vec<Input>,
}

impl<'a> Inputs<'a> {
    pub(super) fn new(fields: &'a BTreeMap<String, FieldDefinition>) -> Self {
        Self { fields, list: Vec::new() }
    }

    /// The place of the input with this name. The name of a field that has a `from` stands for that.
    pub(super) fn add(&mut self, name: &str, is_required: bool, is_number: bool) -> Result<usize> {
        let name = self.fields.get(name).and_then(|field| field.from.as_deref()).unwrap_or(name);
        let place = self.list.iter().position(|input| input.name == name).unwrap_or(self.list.len());
        if place == self.list.len() {
            let is_from_document = name.starts_with("$$");
            let path = match &name[usize::from(is_from_document)..] {
                path if path == "$" || path.starts_with("$.") || path.starts_with("$[") => Path::new(path)?,
                _ => Path::member(name),
            };
            let topic_level = name.strip_prefix(TOPIC).and_then(|rest| match rest {
                "" => Some(None),
                _ => rest.strip_prefix('[')?.strip_suffix(']')?.parse().ok().map(Some),
            });
            self.list.push(Input { name: name.into(), path, is_from_document, is_required, is_number, topic_level });
        }
        self.list[place].is_required |= is_required;
        self.list[place].is_number |= is_number;
        Ok(place)
    }

    pub(super) fn into_list(self) -> Vec<Input> {
        self.list
    }
}
