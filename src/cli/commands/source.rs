//! The operation that a command runs: SPARQL, a file, or an id of the profile with its bindings.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::connection::{Connection, Context, read_text};
use super::stop::{Outcome, Stop};
use crate::broker::Request;
use crate::jsap::{Kind, from_pairs};

#[derive(clap::Args)]
pub(super) struct Source {
    /// SPARQL, a file of it, - for standard input, or the id of an operation in --jsap
    #[arg(value_name = "SPARQL|FILE|ID", value_hint = clap::ValueHint::FilePath)]
    operation: Option<String>,
    /// A file of SPARQL
    #[arg(long, short, conflicts_with = "operation")]
    file: Option<PathBuf>,
    /// The value of a forced binding. A name that is repeated gives several rows
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = binding)]
    bind: Vec<(String, String)>,
    /// A JSON file of values, or - for standard input: an object, or an array of objects for several rows
    #[arg(long, value_name = "FILE", conflicts_with = "bind")]
    bindings: Option<PathBuf>,
}

impl Source {
    /// The request, and a connection to where it goes.
    pub(super) fn open(&self, kind: Kind, context: &Context) -> Outcome<(Request, Connection)> {
        let (request, id) = self.request(kind, context)?;
        Ok((request, context.connect(id.map(|id| (kind, id)))?))
    }

    /// The request, and its id if it is one of the profile's.
    pub(super) fn request(&self, kind: Kind, context: &Context) -> Outcome<(Request, Option<&str>)> {
        let text = match (self.operation.as_deref(), &self.file, &context.profile) {
            (Some(id), _, Some(profile)) if profile.ids(kind).any(|it| it == id) || !is_text_or_file(id) => {
                let (operation, values) = (profile.operation(kind, id).map_err(Stop::usage)?, self.values()?);
                return Ok((operation.fill(&values).map_err(|error| Stop::usage(error).about(id))?, Some(id)));
            }
            _ if !self.bind.is_empty() || self.bindings.is_some() => {
                return Err(Stop::usage("bindings need --jsap, and the id of one of its operations"));
            }
            (Some(text), ..) if is_text(text) && !Path::new(text).exists() => {
                text.trim_start_matches('\u{feff}').into()
            }
            (Some(path), ..) => read_text(path.as_ref())?,
            (None, Some(path), _) => read_text(path)?,
            (None, None, _) => {
                return Err(Stop::usage(format_args!(
                    "give the {kind}: SPARQL, a file, - for standard input, or an id"
                )));
            }
        };
        let text = context.namespaces.prologue(&text).map_err(Stop::usage)? + &text;
        Ok((Request { text, ..Request::default() }, None))
    }

    fn values(&self) -> Outcome<Value> {
        if let Some(path) = &self.bindings {
            return serde_json::from_str(&read_text(path)?).map_err(|error| Stop::file(path, error));
        }
        Ok(from_pairs(self.bind.iter().map(|(name, value)| (name.as_str(), value.as_str()))))
    }
}

/// No SPARQL is one bare word.
fn is_text(argument: &str) -> bool {
    argument.contains(|c: char| c.is_whitespace() || "{<".contains(c))
}

fn is_text_or_file(argument: &str) -> bool {
    is_text(argument) || argument == "-" || Path::new(argument).exists()
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim_start_matches(['?', '$']).into(), value.into()))
}
