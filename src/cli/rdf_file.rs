//! RDF files on disk, whose names say what they hold.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use oxigraph::io::RdfFormat;
use url::Url;

use crate::rdf::{Quad, Term, format_of, parse_document};
use crate::{Error, Result};

/// The statements of a file, with the file's own URL as their base.
pub(super) fn read(path: &Path) -> Result<Vec<Quad>> {
    let file = File::open(path).map_err(unreadable)?;
    parse_document(decompressed(path, file), format(path)?, base(path).as_deref(), Term::default_graph(), true)
}

pub(super) fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

pub(super) fn decompressed<'a>(path: &Path, input: impl Read + 'a) -> Box<dyn Read + 'a> {
    if is_gzip(path) { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) }
}

pub(super) fn format(path: &Path) -> Result<RdfFormat> {
    let name = if is_gzip(path) { path.file_stem() } else { path.file_name() };
    format_of("", &name.unwrap_or_default().to_string_lossy()).ok_or_else(|| {
        Error::Invalid(
            "the name must end in .ttl, .nt, .trig, .nq, .jsonld, .rdf, .owl or .n3, which gives the format".into(),
        )
    })
}

/// A format as a flag names it: by its extension, its media type or its name.
pub(super) fn format_named(text: &str) -> Result<RdfFormat, &'static str> {
    let by_name = || format_of(&format!("application/{}", text.to_ascii_lowercase()), "");
    format_of(text, &format!(".{text}")).or_else(by_name).ok_or("expected ttl, nt, trig, nq, jsonld, rdf or n3")
}

pub(super) fn base(path: &Path) -> Option<String> {
    let url = Url::from_file_path(path.canonicalize().ok()?).ok()?;
    // A URL may hold these characters, and an IRI may not.
    let escapes = [("[", "%5B"), ("]", "%5D"), ("|", "%7C"), ("^", "%5E")];
    Some(escapes.iter().fold(String::from(url), |iri, (from, to)| iri.replace(from, to)))
}

pub(super) fn unreadable(error: io::Error) -> Error {
    Error::Invalid(error.to_string())
}
