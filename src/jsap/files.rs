//! A profile's file and those that it includes, merged into one document. As in SEPA, an included file wins.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Kind, layout, list};
use crate::{Error, Result};

/// The older form merges two operations with one id; the newer replaces one by the other.
pub(super) const INCLUDES: [&str; 2] = ["#include", "include"];

const LARGEST_FILE: u64 = 64 << 20;

/// Counts repeats, since files that each include the next one twice have no cycle and yet no end in sight.
const MOST_FILES: usize = 256;

pub(super) fn read(path: &Path) -> Result<Value> {
    Reader::default().read(path)
}

/// The first profile in the same folder that includes this file, and its document.
pub(super) fn includer(path: &Path) -> Option<(PathBuf, Value)> {
    let path = path.canonicalize().ok()?;
    let neighbours = path.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path());
    let is_profile =
        |file: &PathBuf| file.is_file() && file.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsap"));
    let mut neighbours: Vec<_> = neighbours.filter(is_profile).collect();
    neighbours.sort();
    neighbours.into_iter().find_map(|neighbour| {
        let mut reader = Reader::default();
        let document = reader.read(&neighbour).ok()?;
        reader.seen.get(1..)?.contains(&path).then_some((neighbour, document))
    })
}

#[derive(Default)]
struct Reader {
    /// The files whose includes are being read.
    open: Vec<PathBuf>,
    seen: Vec<PathBuf>,
}

impl Reader {
    fn read(&mut self, path: &Path) -> Result<Value> {
        self.read_with_includes(path).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
    }

    fn read_with_includes(&mut self, path: &Path) -> Result<Value> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if self.open.contains(&identity) {
            return Err(Error::Invalid("the includes form a cycle".into()));
        }
        self.seen.push(identity.clone());
        if self.seen.len() > MOST_FILES {
            return Err(Error::TooLarge(format!("a profile may be made of at most {MOST_FILES} files")));
        }
        let mut document = layout::current(parse(path)?)?;
        self.open.push(identity);
        for (member, references) in INCLUDES.map(|member| (member, document[member].take())) {
            for reference in list(&references) {
                let included = self.read(&locate(reference, path)?)?;
                if member == "include" {
                    forget_redefined(&mut document, &included);
                }
                merge(&mut document, included);
            }
        }
        self.open.pop();
        Ok(document)
    }
}

fn parse(path: &Path) -> Result<Value> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(LARGEST_FILE + 1)));
    let text = text.map_err(|error| Error::Invalid(error.to_string()))?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(Error::TooLarge(format!("the file is larger than {LARGEST_FILE} bytes")));
    }
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Syntax(format!("invalid JSON: {error}")))
}

/// Beside the including file, also for `file:///name`; failing that, from the root or the working directory.
fn locate(reference: &Value, including: &Path) -> Result<PathBuf> {
    let text = reference.as_str().ok_or_else(|| Error::Invalid(format!("the include {reference} is not a string")))?;
    let (nearby, elsewhere) = match text.strip_prefix("file://") {
        Some(path) => {
            let path = percent_decode_str(path).decode_utf8_lossy();
            (PathBuf::from(path.trim_start_matches('/')), PathBuf::from(&*path))
        }
        None if text.contains("://") => {
            return Err(Error::Invalid(format!("the include {text} is not fetched; save it, and include the file")));
        }
        None => (text.into(), text.into()),
    };
    let nearby = including.parent().unwrap_or(including).join(nearby);
    Ok(if nearby.exists() || !elsewhere.exists() { nearby } else { elsewhere })
}

fn forget_redefined(document: &mut Value, included: &Value) {
    for member in Kind::ALL.map(Kind::member) {
        if let Some(entries) = document.get_mut(member).and_then(Value::as_object_mut) {
            entries.retain(|id, _| included[member].get(id).is_none());
        }
    }
}

/// Objects are merged member by member and arrays are united. Anything else is replaced.
pub(super) fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (_, Value::Null) => {}
        (Value::Object(into), Value::Object(from)) => {
            for (name, value) in from {
                merge(into.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(into), Value::Array(mut from)) => {
            from.retain(|item| !into.contains(item));
            into.append(&mut from);
        }
        (into, from) => *into = from,
    }
}
