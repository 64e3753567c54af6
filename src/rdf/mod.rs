//! RDF terms and quads, interned so that comparing two of them compares two pointers.

pub(crate) mod graph_names;
mod interner;
mod parse;
mod quad;
mod term;

pub use parse::{Messages, Reading, announces_log, format_of, parse_document};
pub use quad::{Pattern, Quad, QuadRef, Tuple};
pub use term::{Kind, Term, Xsd};
