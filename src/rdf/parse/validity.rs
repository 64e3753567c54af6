//! The checks that a parser leaves out in its lenient mode, for the callers that need to know which statement is invalid,
//! and for terms that arrive without a parser.

use std::fmt;

use oxigraph::model::{GraphName, Literal, NamedNode, NamedNodeRef, NamedOrBlankNode, Quad, Term};

use super::blank_nodes::BlankNodes;
use super::framing::MAX_TOKEN;
use crate::Error;
use crate::rdf::{Kind, split_direction};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Predicate,
    OtherIri,
    Language,
}

/// The first IRI or language tag of a statement that is not one.
pub(super) struct Flaw {
    pub(super) part: Part,
    pub(super) text: String,
    cause: String,
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wanted = if self.part == Part::Language { "language tag" } else { "IRI" };
        write!(formatter, "{:?} is not a valid {wanted}: {}", shortened(&self.text), self.cause)
    }
}

/// As much of a text as a message needs.
pub(super) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(300)]
}

fn flaw(part: Part, text: &str, cause: &dyn fmt::Display) -> Flaw {
    Flaw { part, text: text.into(), cause: cause.to_string() }
}

/// Whether an IRI has the most common form, which is valid and is the same against any base. This is quicker than parsing it.
pub(super) fn is_plain_iri(iri: &str) -> bool {
    let Some(rest) = iri.strip_prefix("http://").or_else(|| iri.strip_prefix("https://")) else { return false };
    let (mut others, mut hashes) = (0_u32, 0_u32);
    for (&before, &byte) in iri.as_bytes()[iri.len() - rest.len() - 1..].iter().zip(rest.as_bytes()) {
        let is_plain = (byte | 0x20).is_ascii_lowercase() | matches!(byte, b'-'..=b'9') | (byte == b'_');
        others += u32::from(!is_plain | (before == b'/') & (byte == b'.'));
        hashes += u32::from(byte == b'#');
    }
    others == hashes && hashes <= 1
}

pub(super) fn needs_a_language(datatype: &str) -> bool {
    datatype
        .strip_prefix("http://www.w3.org/1999/02/22-rdf-syntax-ns#")
        .is_some_and(|name| matches!(name, "langString" | "dirLangString"))
}

fn check(part: Part, iri: &str) -> Result<(), Flaw> {
    if is_plain_iri(iri) { Ok(()) } else { NamedNodeRef::new(iri).map(drop).map_err(|error| flaw(part, iri, &error)) }
}

fn check_datatype(iri: &str) -> Result<(), Flaw> {
    match needs_a_language(iri) {
        true => Err(flaw(Part::OtherIri, iri, &"as a datatype, it needs a language tag")),
        false => check(Part::OtherIri, iri),
    }
}

/// Takes the terms of one document that a client has parsed.
#[derive(Clone, Copy, Default)]
pub struct Admission(BlankNodes);

impl Admission {
    /// The term as a parser would give it: valid, with its language tag in lower case, or a fresh blank node.
    pub fn admit(&self, term: crate::rdf::Term) -> Result<crate::rdf::Term, Error> {
        if term.entry().is_none() {
            return Ok(term);
        }
        if let Some([subject, predicate, object]) = term.components() {
            return Ok(crate::rdf::Term::triple([self.admit(subject)?, self.admit(predicate)?, self.admit(object)?]));
        }
        let spelling = term.spelling();
        let (text, annotation) = (spelling.text(), spelling.annotation());
        if text.len().max(annotation.len()) > MAX_TOKEN {
            return Err(Error::TooLarge(format!("one term of the document is longer than {MAX_TOKEN} bytes")));
        }
        let admitted = match term.kind() {
            Kind::DefaultGraph | Kind::String | Kind::Triple => Ok(term),
            Kind::Blank => Ok(self.0.node(text)),
            Kind::Iri => check(Part::OtherIri, text).map(|()| term),
            Kind::Typed(_) => check_datatype(annotation).map(|()| term),
            Kind::LangString => match Literal::new_language_tagged_literal("", split_direction(annotation).0) {
                Ok(_) if !annotation.bytes().any(|byte| byte.is_ascii_uppercase()) => Ok(term),
                Ok(_) => Ok(crate::rdf::Term::lang_string(text, &annotation.to_ascii_lowercase())),
                Err(error) => Err(flaw(Part::Language, annotation, &error)),
            },
        };
        admitted.map_err(|flaw| Error::Invalid(flaw.to_string()))
    }
}

/// The statement, with its language tag in lower case.
pub(super) fn checked(mut quad: Quad) -> Result<Quad, Flaw> {
    check_triple(&quad.subject, &quad.predicate, &mut quad.object)?;
    if let GraphName::NamedNode(iri) = &quad.graph_name {
        check(Part::OtherIri, iri.as_str())?;
    }
    Ok(quad)
}

fn check_triple(subject: &NamedOrBlankNode, predicate: &NamedNode, object: &mut Term) -> Result<(), Flaw> {
    check(Part::Predicate, predicate.as_str())?;
    if let NamedOrBlankNode::NamedNode(iri) = subject {
        check(Part::OtherIri, iri.as_str())?;
    }
    match object {
        Term::NamedNode(iri) => check(Part::OtherIri, iri.as_str()),
        Term::BlankNode(_) => Ok(()),
        Term::Literal(literal) => match literal.language() {
            Some(tag) => {
                let tagged = match literal.direction() {
                    Some(direction) => {
                        Literal::new_directional_language_tagged_literal(literal.value(), tag, direction)
                    }
                    None => Literal::new_language_tagged_literal(literal.value(), tag),
                };
                *literal = tagged.map_err(|error| flaw(Part::Language, tag, &error))?;
                Ok(())
            }
            None => check_datatype(literal.datatype().as_str()),
        },
        Term::Triple(triple) => check_triple(&triple.subject, &triple.predicate, &mut triple.object),
    }
}
