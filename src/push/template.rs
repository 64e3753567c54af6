//! Texts in which `{{variable}}` and `{{change}}` are filled in. A value is never read as a template or as syntax.

use serde_json::Value;

use crate::memory::Reservation;
use crate::rdf::{Term, Text};
use crate::{Error, Result};

pub(super) const CHANGE: &str = "change";

/// The memory for one message, while it is made.
#[derive(Default)]
pub(super) struct Room {
    bytes: usize,
    reservation: Reservation,
}

/// One row that entered or left a result.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub variables: &'a [String],
    pub terms: &'a [Option<Term>],
    pub is_added: bool,
}

impl<'a> Row<'a> {
    pub(super) fn change(self) -> &'static str {
        if self.is_added { "added" } else { "removed" }
    }

    /// Each bound variable, with its IRI, label or lexical form.
    pub(super) fn values(self) -> impl Iterator<Item = (&'a str, Text)> {
        self.variables.iter().zip(self.terms).filter_map(|(name, term)| Some((&**name, term.as_ref()?.text())))
    }

    /// An unbound variable gives no text.
    fn value(self, name: &str) -> String {
        if name == CHANGE {
            return self.change().into();
        }
        self.values().find(|&(bound, _)| bound == name).map(|(_, text)| String::from(&*text)).unwrap_or_default()
    }
}

/// The text in pieces, each with the name in the placeholder that follows it, if one does.
fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let placeholder = text.find("{{").and_then(|start| {
            let end = start + text[start..].find("}}")?;
            // In `{{{name}}}` the outer braces are text.
            Some((text[..end].rfind("{{")?, end))
        });
        let Some((start, end)) = placeholder else { return Some((text, None)) };
        rest = Some(&text[end + 2..]);
        Some((&text[..start], Some(text[start + 2..end].trim())))
    })
}

/// The names in a text's placeholders.
pub(super) fn names(text: &str) -> impl Iterator<Item = &str> {
    pieces(text).filter_map(|(_, name)| name)
}

/// Those in all strings of a JSON value. The names of members are no templates.
pub(super) fn names_in_json(template: &Value) -> Vec<&str> {
    match template {
        Value::String(text) => names(text).collect(),
        Value::Array(items) => items.iter().flat_map(names_in_json).collect(),
        Value::Object(members) => members.values().flat_map(names_in_json).collect(),
        _ => Vec::new(),
    }
}

/// `room` grows by what its message will take.
pub(super) fn fill(template: &str, row: Row<'_>, escape: fn(String) -> String, room: &mut Room) -> Result<String> {
    /// A value is in a string, and then in the JSON of that, which doubles as it grows.
    const COPIES: usize = 3;
    /// JSON may write a control character in six bytes.
    const ESCAPE: usize = 6;
    let mut filled = String::new();
    for (text, name) in pieces(template) {
        let value = name.map(|name| escape(row.value(name))).unwrap_or_default();
        let bytes = COPIES * (value.len() + ESCAPE * value.bytes().filter(u8::is_ascii_control).count());
        room.bytes += bytes;
        room.reservation.cover(room.bytes)?;
        filled.extend([text, &value]);
    }
    Ok(filled)
}

pub(super) fn fill_json(template: &Value, row: Row<'_>, room: &mut Room) -> Result<Value> {
    match template {
        Value::String(text) => fill(text, row, |value| value, room).map(Value::from),
        Value::Array(items) => items.iter().map(|item| fill_json(item, row, room)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, value)| Ok::<_, Error>((name.clone(), fill_json(value, row, room)?))).collect()
        }
        other => Ok(other.clone()),
    }
}
