//! RDF files on disk, whose names say what they hold.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use oxigraph::io::RdfFormat;
use url::Url;

use crate::rdf::{ContextLoader, Quad, Reading, Syntax, Term, Unpacker, format_of};
use crate::{Error, Result};

/// The statements of the files, each with the file's own URL as their base.
pub(super) fn read_all(files: &[PathBuf], contexts: &ContextLoader) -> Result<Vec<Quad>> {
    let mut quads = Vec::new();
    for file in files {
        quads
            .append(&mut read(file, contexts).map_err(|error| Error::Invalid(format!("{}: {error}", file.display())))?);
    }
    Ok(quads)
}

fn read(path: &Path, contexts: &ContextLoader) -> Result<Vec<Quad>> {
    let (file, name, base) = (File::open(path).map_err(unreadable)?, path.to_string_lossy(), base(path));
    let mut quads = Vec::new();
    Unpacker::new(usize::MAX).unpack(file, &name, &mut |input, member| {
        let read = syntax(member.unwrap_or(&name)).and_then(|format| {
            let usual = Reading::new(format, Term::default_graph());
            Reading { base: base.as_deref(), contexts: Some(contexts), ..usual }.document(input)
        });
        read.map(|mut more| quads.append(&mut more)).map_err(|error| match member {
            Some(member) => Error::Invalid(format!("{member}: {error}")),
            None => error,
        })
    })?;
    Ok(quads)
}

pub(super) fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

pub(super) fn format(name: &str) -> Result<RdfFormat> {
    let endings = "the name must end in .ttl, .nt, .trig, .nq, .jsonld, .rdf, .owl or .n3, which gives the format";
    format_of("", name).ok_or_else(|| Error::Invalid(endings.into()))
}

/// As [`format()`], where a web page will do too.
pub(super) fn syntax(name: &str) -> Result<Syntax> {
    Syntax::of("", name).map_or_else(|| format(name).map(Syntax::Rdf), Ok)
}

/// A format as a flag names it: by its extension, its media type or its name.
pub(super) fn format_named(text: &str) -> Result<RdfFormat, &'static str> {
    let by_name = || format_of(&format!("application/{}", text.to_ascii_lowercase()), "");
    format_of(text, &format!(".{text}")).or_else(by_name).ok_or("expected ttl, nt, trig, nq, jsonld, rdf or n3")
}

/// As [`format_named`], for what is read.
pub(super) fn syntax_named(text: &str) -> Result<Syntax, &'static str> {
    let page = || Syntax::of(text, &format!(".{text}")).ok_or("expected ttl, nt, trig, nq, jsonld, rdf, n3 or html");
    format_named(text).map(Syntax::Rdf).or_else(|_| page())
}

/// The value of `--jsonld-context`. A URL is more likely to hold an equals sign than a file's name is.
pub(super) fn context_copy(text: &str) -> Result<(Url, PathBuf), &'static str> {
    let copy = text.rsplit_once('=').and_then(|(url, file)| Some((Url::parse(url).ok()?, file.into())));
    copy.ok_or("expected URL=FILE, such as https://schema.org=schema.jsonld")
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
