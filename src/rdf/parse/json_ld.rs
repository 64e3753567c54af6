//! JSON-LD: <https://www.w3.org/TR/json-ld11/>.
//!
//! The standard has a processor drop what is not RDF, such as a key that the context does not define. Oxigraph's parser
//! lets those statements through in its lenient mode, so that they can be refused here.

mod contexts;
mod ignored;
mod limits;
mod places;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oxigraph::io::{JsonLdProfileSet, RdfFormat, RdfParseError, RdfParser};

use self::contexts::Loading;
pub use self::contexts::{ContextLoader, RemoteContext};
use self::ignored::Allowances;
use super::collect::Collector;
use super::position::{Position, Tracked};
use super::validity::{self, Part};
use super::{describe, syntax_error};
use crate::capped::read_error;
use crate::memory::Reservation;
use crate::{Error, Result};

pub(super) const JSON_LD: RdfFormat = RdfFormat::JsonLd { profile: JsonLdProfileSet::empty() };

/// The parser recurses, as far as [`limits`] lets it. Only the pages that it touches are allocated.
const STACK: usize = 128 << 20;

/// What the parser holds for each value in an object, until it has seen that object's end.
const VALUE_BYTES: usize = 600;

pub(super) fn parse(
    document: &[u8],
    parser: RdfParser,
    loader: Option<ContextLoader>,
    collector: &mut Collector,
) -> Result<()> {
    let cost = limits::check(document)?;
    let mut room = Reservation::default();
    room.cover(cost.values * VALUE_BYTES)?;
    let (loading, reached) = (Loading::new(loader, cost, Allowances::of(document)), Cell::new(Position::default()));
    let mut has_statements = false;
    stacker::grow(STACK, || {
        let quads = parser.lenient().for_reader(Tracked { input: document, reached: &reached });
        let mut quads = quads.with_document_loader(loading.callback());
        // The parser panics at some invalid nestings, such as a list as the value of a graph container.
        let misnested = |_| syntax_error(JSON_LD, "at or before", reached.get(), "a @list or @set is out of place");
        while let Some(quad) = catch_unwind(AssertUnwindSafe(|| quads.next())).map_err(misnested)? {
            let quad = quad.map_err(|error| match (error, loading.failure()) {
                (_, Some((url, Error::Syntax(cause)))) => invalid(document, places::of_context(document, &url), &cause),
                (_, Some((_, failure))) => failure,
                (RdfParseError::Io(error), None) => read_error(error),
                (RdfParseError::Syntax(error), None) => describe(&error, JSON_LD, reached.get()),
            })?;
            let quad = validity::checked(quad).map_err(|flaw| {
                // Activity Streams and others give unknown keys the vocabulary "_:".
                let cause = match flaw.part {
                    Part::Predicate if !flaw.text.contains(':') || flaw.text.starts_with("_:") => format!(
                        "the key {:?} is not defined, so its value would be lost; \
                         define it or \"@vocab\" in the \"@context\", or define it as null to leave it out",
                        validity::shortened(flaw.text.trim_start_matches("_:"))
                    ),
                    _ => flaw.to_string(),
                };
                invalid(document, places::of_flaw(document, &flaw), &cause)
            })?;
            has_statements = true;
            collector.add(quad, reached.get().offset)?;
        }
        Ok::<_, Error>(())
    })?;
    let stray = ignored::first(document, has_statements, &loading.allowances());
    stray.map_or(Ok(()), |(offset, cause)| Err(invalid(document, offset, &cause)))
}

fn invalid(document: &[u8], offset: usize, cause: &str) -> Error {
    syntax_error(JSON_LD, "at", Position::default().after(&document[..offset]), cause)
}

#[cfg(test)]
mod tests;
