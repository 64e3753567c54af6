//! Lines of N-Quads. Oxigraph's writer formats each character by itself, so it gets only the terms that need escapes.

use std::io::Write;

use oxigraph::model::vocab::xsd;
use oxigraph::model::{GraphNameRef, QuadRef, TermRef};

pub(super) fn write_line(out: &mut Vec<u8>, quad: QuadRef<'_>) {
    let graph = match quad.graph_name {
        GraphNameRef::NamedNode(iri) => Some(iri.into()),
        GraphNameRef::BlankNode(node) => Some(node.into()),
        GraphNameRef::DefaultGraph => None,
    };
    for term in [quad.subject.into(), quad.predicate.into(), quad.object].into_iter().chain(graph) {
        write_term(out, term);
        out.push(b' ');
    }
    out.extend_from_slice(b".\n");
}

fn write_term(out: &mut Vec<u8>, term: TermRef<'_>) {
    let mut write = |parts: &[&str]| parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
    match term {
        TermRef::NamedNode(iri) => write(&["<", iri.as_str(), ">"]),
        TermRef::Literal(literal) if literal.direction().is_none() && !may_need_escapes(literal.value()) => {
            write(&["\"", literal.value(), "\""]);
            match literal.language() {
                Some(language) => write(&["@", language]),
                None if literal.datatype() == xsd::STRING => {}
                None => write(&["^^<", literal.datatype().as_str(), ">"]),
            }
        }
        // Writing to a vector cannot fail.
        _ => _ = write!(out, "{term}"),
    }
}

/// Without an early exit the scan is vectorised. U+FFFE and U+FFFF begin with 0xEF.
fn may_need_escapes(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte < b' ') | matches!(byte, b'"' | b'\\' | 0x7F | 0xEF))
}

#[cfg(test)]
mod tests {
    use oxigraph::model::{BaseDirection, BlankNode, GraphName, Literal, NamedNode, Quad, Term, Triple};

    use super::*;

    #[test]
    fn each_line_is_the_one_that_oxigraph_writes() {
        let (iri, node) = (NamedNode::new_unchecked("urn:é"), BlankNode::new_unchecked("b"));
        let texts =
            ('\0'..'\u{100}').chain(['\u{FFFD}', '\u{FFFE}', '\u{FFFF}', '\u{10000}']).map(|it| format!("a{it}"));
        let literals = texts.flat_map(|text| {
            [
                Literal::new_simple_literal(&text),
                Literal::new_typed_literal(&text, xsd::INTEGER),
                Literal::new_language_tagged_literal_unchecked(&text, "en"),
                Literal::new_directional_language_tagged_literal_unchecked(&text, "ar", BaseDirection::Rtl),
            ]
        });
        let triple = Triple::new(node.clone(), iri.clone(), Literal::from(1));
        for object in literals.map(Term::from).chain([iri.clone().into(), node.clone().into(), triple.into()]) {
            for graph in [GraphName::DefaultGraph, iri.clone().into(), node.clone().into()] {
                let (quad, mut line) = (Quad::new(node.clone(), iri.clone(), object.clone(), graph), Vec::new());
                write_line(&mut line, quad.as_ref());
                assert_eq!(String::from_utf8(line).unwrap(), format!("{quad} .\n"));
            }
        }
    }
}
