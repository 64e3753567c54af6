//! JSON SPARQL Application Profiles: an application's queries and updates by id, with parameters called forced bindings.
//!
//! ```
//! use serde_json::json;
//! use triplewire::jsap::{Kind, Profile};
//!
//! let profile = Profile::from_json(json!({ "updates": { "SAY": {
//!     "sparql": "INSERT DATA { <urn:ada> <urn:says> ?text }",
//!     "forcedBindings": { "text": { "type": "literal", "language": "en" } },
//! } } }))?;
//! let request = profile.operation(Kind::Update, "SAY")?.fill(&json!({ "text": "\"} ; DROP ALL" }))?;
//! assert!(request.text.contains(r#""\"} ; DROP ALL"@en"#));
//! # Ok::<(), triplewire::Error>(())
//! ```

mod address;
mod binding;
mod dataset;
mod files;
mod layout;
mod operation;
#[cfg(feature = "server")]
mod profiles;
mod publish;
mod rows;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

pub use self::operation::Operation;
#[cfg(feature = "server")]
pub use self::profiles::Profiles;
#[cfg(feature = "server")]
pub(crate) use self::rows::from_pairs;
pub use crate::sparql::Kind;
pub use crate::sparql::namespaces::Namespaces;
pub use crate::sparql::template::LONGEST_REQUEST;
use crate::{Error, Result};

impl Kind {
    const ALL: [Self; 2] = [Self::Query, Self::Update];

    /// The member of a profile that lists operations of this kind.
    fn member(self) -> &'static str {
        match self {
            Self::Query => "queries",
            Self::Update => "updates",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Query { "query" } else { "update" })
    }
}

/// An application profile. A fault in one operation leaves the others usable.
pub struct Profile {
    /// In the current layout, with its includes merged in.
    document: Value,
    namespaces: Arc<Namespaces>,
    /// What is published of its `extended`.
    shared: Value,
    /// By [`Kind`], and then by id.
    operations: [IndexMap<String, Result<Operation>>; 2],
}

impl Profile {
    /// Reads a file of any layout, and the files that it includes.
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(files::read(path)?).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
    }

    /// As [`Profile::read`], but a fragment without namespaces gets those of a profile beside it that includes it, which
    /// is then returned too.
    pub fn read_in_context(path: &Path) -> Result<(Self, Option<PathBuf>)> {
        let alone = Self::read(path)?;
        let includer = alone.document["namespaces"].is_null().then(|| files::includer(path)).flatten();
        let Some((includer, mut whole)) = includer else { return Ok((alone, None)) };
        let mut document = alone.document;
        document["namespaces"] = whole["namespaces"].take();
        Ok((Self::new(document)?, Some(includer)))
    }

    /// Takes a document of any layout that includes no other.
    pub fn from_json(document: Value) -> Result<Self> {
        let document = layout::current(document)?;
        if files::INCLUDES.iter().any(|member| !list(&document[member]).is_empty()) {
            return Err(Error::Invalid("only a profile that is read from a file can include others".into()));
        }
        Self::new(document)
    }

    fn new(document: Value) -> Result<Self> {
        let namespaces = Arc::new(namespaces_of(&document)?);
        let [queries, updates] = Kind::ALL.map(|kind| -> Result<IndexMap<_, _>> {
            let entries = members(&document, kind.member())?;
            let operation = |entry| Operation::new(kind, entry, &document, &namespaces);
            Ok(entries.map(|(id, entry)| (id.clone(), operation(entry))).collect())
        });
        Ok(Self {
            operations: [queries?, updates?],
            shared: publish::shared_extended(&document)?,
            document,
            namespaces,
        })
    }

    /// The profile's prefixes.
    pub fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    /// The ids of one kind, in the order of the file.
    pub fn ids(&self, kind: Kind) -> impl Iterator<Item = &str> {
        self.operations[kind as usize].keys().map(String::as_str)
    }

    /// The operation with this id.
    pub fn operation(&self, kind: Kind, id: &str) -> Result<&Operation> {
        match self.operations[kind as usize].get(id) {
            Some(Ok(operation)) => Ok(operation),
            Some(Err(error)) => Err(Error::Invalid(format!("the {kind} {id} cannot be used: {error}"))),
            None => Err(Error::NotFound(format!(
                "the profile has no {kind} \"{id}\"; its {} are: {}",
                kind.member(),
                listed(self.ids(kind))
            ))),
        }
    }

    /// Each operation that does not parse once it is filled. `predeclared` are the prefixes that the broker supplies.
    #[cfg(feature = "server")]
    pub fn faults(&self, predeclared: &[(String, String)]) -> Vec<(Kind, &str, Error)> {
        let mut faults = Vec::new();
        for kind in Kind::ALL {
            for (id, operation) in &self.operations[kind as usize] {
                let checked = operation.as_ref().map_err(Error::clone).and_then(|it| it.check(predeclared));
                faults.extend(checked.err().map(|error| (kind, id.as_str(), error)));
            }
        }
        faults
    }
}

/// The members of an object that may be absent.
fn members<'a>(parent: &'a Value, name: &str) -> Result<impl Iterator<Item = (&'a String, &'a Value)> + use<'a>> {
    match &parent[name] {
        object @ (Value::Null | Value::Object(_)) => Ok(object.as_object().into_iter().flat_map(Map::iter)),
        _ => Err(Error::Invalid(format!("\"{name}\" must be a JSON object"))),
    }
}

fn namespaces_of(document: &Value) -> Result<Namespaces> {
    let pairs = members(document, "namespaces")?.map(|(name, iri)| match iri.as_str() {
        Some(iri) => Ok((name.clone(), iri.into())),
        None => Err(Error::Invalid(format!("the namespace \"{name}\" is not a string"))),
    });
    pairs.collect::<Result<Vec<_>>>().map(Namespaces::with_usual)
}

/// What may be written as an array, as its one item, or not at all.
fn list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

/// A string that is not empty. Files leave `""` where a value is yet to come.
fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty()).unwrap_or_else(|| "(none)".into())
}
