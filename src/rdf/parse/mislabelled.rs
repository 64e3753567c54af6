//! What a document that does not parse seems to be instead. This only adds to an error; it never picks a parser.

use oxigraph::io::RdfFormat;

use crate::Error;
use crate::rdf::packed::Packing;

/// How much of a document's start is looked at.
pub(super) const OPENING: usize = 2048;

/// Adds the likely cause to a syntax error in the document that starts with `opening`.
pub(super) fn explain(error: Error, opening: &[u8], format: RdfFormat) -> Error {
    match (error, likely_cause(&opening[..opening.len().min(OPENING)], format)) {
        (Error::Syntax(message), Some(cause)) => Error::Syntax(format!("{message}; {cause}")),
        (error, _) => error,
    }
}

fn likely_cause(opening: &[u8], format: RdfFormat) -> Option<String> {
    if Packing::of(opening).is_some() {
        return Some("the document is compressed: send it in a form, or as gzip with Content-Encoding".into());
    }
    if matches!(opening, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [0, 1..=255, ..] | [1..=255, 0, ..]) {
        let remedy = if format == RdfFormat::RdfXml { "needs a byte order mark" } else { "must be saved as UTF-8" };
        return Some(format!("the document seems to be in UTF-16, and {remedy}"));
    }
    let text = String::from_utf8_lossy(opening).to_ascii_lowercase();
    let line = text.lines().map(str::trim_start).find(|line| !line.is_empty() && !line.starts_with('#'))?;
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
    let is_json_ld = matches!(format, RdfFormat::JsonLd { .. });
    let seems = if starts(&["prefix(", "ontology(", "prefix: ", "ontology: "]) {
        return Some("this is OWL's functional or Manchester syntax; save the ontology as RDF/XML or Turtle".into());
    } else if starts(&["<!doctype html", "<html"]) {
        return Some(
            "the document is a web page: to read its data, name it .html, or give its format as text/html".into(),
        );
    } else if starts(&["<?xml", "<rdf:rdf ", "<!doctype"]) || line.trim_end() == "<rdf:rdf" {
        Some(RdfFormat::RdfXml).filter(|&seems| seems != format)?
    } else if starts(&["@prefix", "@base", "prefix ", "base "])
        && matches!(format, RdfFormat::NTriples | RdfFormat::NQuads)
        || starts(&["@prefix", "@base", "prefix ", "base ", "<http", "<urn:", "_:"])
            && (is_json_ld || format == RdfFormat::RdfXml)
    {
        RdfFormat::Turtle
    } else if starts(&["{", "["]) && text.contains("\"@") && !is_json_ld {
        RdfFormat::from_extension("jsonld")?
    } else {
        return None;
    };
    let (name, extension, media_type) = (seems.name(), seems.file_extension(), seems.media_type());
    Some(format!("the document seems to be {name}: name it .{extension}, or give its format as {media_type}"))
}
