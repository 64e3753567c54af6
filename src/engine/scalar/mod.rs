//! Values, operators, functions, order and aggregates: <https://www.w3.org/TR/sparql11-query/#expressions>.
//!
//! Nothing here knows of rows or plans. Throughout, `None` is SPARQL's evaluation error, and `Err` fails the
//! request: see [`Outcome`].

mod aggregate;
mod argument;
mod arithmetic;
mod bucket;
mod cast;
mod compare;
mod custom;
mod delegate;
mod deviation;
mod function;
#[cfg_attr(not(feature = "geosparql"), path = "geo/left_out.rs")]
mod geo;
mod interval;
mod number;
mod order;
mod outcome;
mod pattern;
mod percentile;
mod point;
mod rdf_12;
mod strings;
mod sum;
#[cfg(test)]
mod tests;
mod time;
mod value;
mod xpath;
mod zone;

pub use aggregate::{Accumulator, Aggregate};
pub use arithmetic::{Arithmetic, calculate, negate, unary_plus};
pub use compare::{Comparison, compare, compare_ids};
pub use custom::Custom;
pub use function::Function;
pub use interval::Interval;
pub use order::{OrderKeys, SortKey};
pub(crate) use outcome::or_error;
pub use outcome::{Outcome, past_limit, unsupported};
pub(super) use point::{Places, Point, Scale, equality_keys};
pub use value::Value;
pub(super) use xpath::{APPLY, IMPLICIT_TIMEZONE};
pub use zone::Zone;

use crate::rdf::xsd::NAMESPACE as XSD;

/// The most bytes in a computed string.
pub(super) fn longest_string() -> usize {
    (crate::memory::limit() / 64).min(256 << 20)
}

/// Fails the request if a computed string of this many bytes is past the limit.
fn allow_string(bytes: usize) -> crate::flow::Flow {
    match longest_string() {
        limit if bytes <= limit => Ok(()),
        limit => Err(past_limit(format!(
            "a computed string is longer than {limit} bytes; the limit is 1/80 of --max-memory, and at most 256 MiB"
        ))),
    }
}
