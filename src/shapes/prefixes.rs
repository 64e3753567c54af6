//! The prefixes of the documents that shapes and data come from.

use itertools::Itertools;
use oxttl::TriGParser;

use super::vocabulary::SH;
use crate::sparql::namespaces::Namespaces;

/// Each name in a message is compared with all of them.
const MOST_PREFIXES: usize = 1024;

/// The usual prefixes, and those that these documents declare as far as they are Turtle or TriG. A later document outranks
/// an earlier one. They must have been parsed within limits before.
pub(crate) fn declared_prefixes<'a>(documents: impl IntoIterator<Item = &'a str>, base: &str) -> Namespaces {
    let of_document = |text: &str| {
        let parser = TriGParser::new().with_base_iri(base).unwrap_or_default().lenient();
        let mut quads = parser.for_slice(text.trim_start_matches('\u{feff}'));
        while let Some(Ok(_)) = quads.next() {}
        quads.prefixes().map(|(name, iri)| (name.to_owned(), iri.to_owned())).sorted().take(MOST_PREFIXES)
    };
    Namespaces::with_usual([("sh".into(), SH.into())].into_iter().chain(documents.into_iter().flat_map(of_document)))
}
