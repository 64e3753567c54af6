//! SPARQL JSON, for query replies and notifications alike: <https://www.w3.org/TR/sparql12-results-json/>.

use crate::rdf::{Kind, Term, split_direction};

/// Writes one results object, a row at a time. The output may be taken away between calls.
pub(crate) struct JsonRows<'a> {
    variables: &'a [String],
    is_empty: bool,
}

impl<'a> JsonRows<'a> {
    pub(crate) fn start(out: &mut Vec<u8>, variables: &'a [String]) -> Self {
        out.extend_from_slice(br#"{"head":{"vars":["#);
        for (index, variable) in variables.iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write_string(out, variable);
        }
        out.extend_from_slice(br#"]},"results":{"bindings":["#);
        Self { variables, is_empty: true }
    }

    pub(crate) fn row(&mut self, out: &mut Vec<u8>, row: &[Option<Term>]) {
        if !std::mem::take(&mut self.is_empty) {
            out.push(b',');
        }
        out.push(b'{');
        let bound = self.variables.iter().zip(row).filter_map(|(variable, term)| Some((variable, term.as_ref()?)));
        for (index, (variable, term)) in bound.enumerate() {
            if index > 0 {
                out.push(b',');
            }
            write_string(out, variable);
            write_term(out, term);
        }
        out.push(b'}');
    }

    pub(crate) fn finish(self, out: &mut Vec<u8>) {
        out.extend_from_slice(b"]}}");
    }
}

fn write_term(out: &mut Vec<u8>, term: &Term) {
    let kind = term.kind();
    match kind {
        Kind::Triple => return write_triple_term(out, term),
        Kind::Iri | Kind::DefaultGraph => out.extend_from_slice(br#":{"type":"uri","value":"#),
        Kind::Blank => out.extend_from_slice(br#":{"type":"bnode","value":"#),
        Kind::String | Kind::LangString | Kind::Typed(_) => out.extend_from_slice(br#":{"type":"literal","value":"#),
    }
    // The text and the datatype of an inline term need no escapes.
    let write = if term.inline().is_some() { write_plain } else { write_string };
    let term = term.spelling();
    write(out, term.text());
    if let Some((language, direction)) = term.language().map(split_direction) {
        out.extend_from_slice(br#","xml:lang":"#);
        write_string(out, language);
        if let Some(direction) = direction {
            out.extend_from_slice(br#","its:dir":"#);
            write_string(out, direction);
        }
    } else if let (Kind::Typed(_), Some(datatype)) = (kind, term.datatype()) {
        out.extend_from_slice(br#","datatype":"#);
        write(out, datatype);
    }
    out.push(b'}');
}

fn write_triple_term(out: &mut Vec<u8>, term: &Term) {
    let members = [r#":{"type":"triple","value":{"subject""#, r#","predicate""#, r#","object""#];
    for (member, component) in members.into_iter().zip(term.components().iter().flatten()) {
        out.extend_from_slice(member.as_bytes());
        write_term(out, component);
    }
    out.extend_from_slice(b"}}");
}

pub(crate) fn write_string(out: &mut Vec<u8>, text: &str) {
    // Without an early exit the scan is vectorised, and nearly all text passes it.
    let needs_escapes =
        text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\'));
    if needs_escapes {
        // Writing a string to a vector cannot fail.
        _ = serde_json::to_writer(out, text);
    } else {
        write_plain(out, text);
    }
}

fn write_plain(out: &mut Vec<u8>, text: &str) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
