//! RDF terms and quads. A term is a 64-bit id, which holds its value or names an entry of the dictionary.

pub(crate) mod datatype;
mod dictionary;
pub(crate) mod graph_names;
pub(crate) mod id;
pub(crate) mod inline;
#[cfg(feature = "server")]
mod packed;
#[cfg(feature = "server")]
pub(crate) mod parse;
mod quad;
mod term;
mod text;
mod triple_term;
pub(crate) mod xsd;

#[cfg(feature = "server")]
pub(crate) use dictionary::BulkInterning;
pub use id::Id;
#[cfg(feature = "server")]
pub(crate) use packed::{Unpacker, unpacked_name};
#[cfg(feature = "server")]
pub(crate) use parse::{
    Admission, ContextLoader, Markup, Messages, Reading, Rejected, RemoteContext, Syntax, WebPage, announces_log,
    as_iri, check_nesting, format_of, parse_document, xml_charset,
};
pub use quad::{Pattern, Quad, QuadRef, Tuple};
pub use term::{Kind, Term};
pub use text::{Spelling, Text, split_direction};
#[cfg(feature = "server")]
pub(crate) use text::{language_datatype, language_of};
pub use triple_term::DEEPEST_TRIPLE_TERM;
#[cfg(feature = "server")]
pub(crate) use triple_term::{annotated_subject, triple_term_too_deep};
pub use xsd::Xsd;
