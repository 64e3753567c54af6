//! What must hold of a JSON document before Oxigraph's JSON-LD parser, which recurses, sees it.

use std::collections::HashSet;

use json_event_parser::{JsonEvent, SliceJsonParser};

use super::position::Position;
use super::{MAX_DEPTH, nested_too_deeply};
use crate::{Error, Result};

/// A term that is defined by way of another costs the parser a level of recursion.
const MAX_TERMS_IN_DEFINITIONS: usize = 1000;

/// Refuses a document that is not JSON, is nested too deeply, or may define a very long chain of terms.
pub(super) fn check(document: &[u8]) -> Result<()> {
    let mut parser = SliceJsonParser::new(document);
    let mut depth = 0_usize;
    let mut context: Option<Context> = None;
    loop {
        let event = parser.parse_next().map_err(|error| {
            let start = error.location().start;
            let place = Position { offset: 0, line: start.line, column: start.column };
            Error::Syntax(format!("invalid JSON-LD at {place}: {}", error.message()))
        })?;
        match (event, &mut context) {
            (JsonEvent::Eof, _) => return Ok(()),
            (JsonEvent::StartObject | JsonEvent::StartArray, _) => depth += 1,
            (JsonEvent::EndObject | JsonEvent::EndArray, _) => depth = depth.saturating_sub(1),
            (JsonEvent::ObjectKey(key), None) if key == "@context" => {
                context = Some(Context { depth, defined: HashSet::new(), used: HashSet::new() });
                continue;
            }
            (JsonEvent::ObjectKey(key), Some(context)) => {
                context.use_prefix_of(&key);
                context.defined.insert(key.into_owned());
            }
            (JsonEvent::String(value), Some(context)) => {
                context.use_prefix_of(&value);
                context.used.insert(value.into_owned());
            }
            _ => {}
        }
        if depth > MAX_DEPTH {
            return Err(nested_too_deeply());
        }
        if let Some(ended) = context.take_if(|context| depth <= context.depth)
            && ended.defined.intersection(&ended.used).count() > MAX_TERMS_IN_DEFINITIONS
        {
            return Err(Error::TooLarge(format!(
                "a JSON-LD context uses more than {MAX_TERMS_IN_DEFINITIONS} of its own terms to define others"
            )));
        }
    }
}

/// The value of one `@context` key. No chain of definitions is longer than the terms both defined and used in it.
struct Context {
    depth: usize,
    defined: HashSet<String>,
    used: HashSet<String>,
}

impl Context {
    fn use_prefix_of(&mut self, name: &str) {
        self.used.extend(name.split_once(':').map(|(prefix, _)| prefix.to_owned()));
    }
}
