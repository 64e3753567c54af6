//! The terms that SHACL gives a meaning.

use std::sync::LazyLock;

use oxigraph::model::vocab::{rdf, rdfs};

use crate::rdf::Term;

pub(super) const SH: &str = "http://www.w3.org/ns/shacl#";

pub(super) static TYPE: LazyLock<Term> = LazyLock::new(|| Term::iri(rdf::TYPE.as_str()));
pub(super) static SUBCLASS_OF: LazyLock<Term> = LazyLock::new(|| Term::iri(rdfs::SUB_CLASS_OF.as_str()));
pub(super) static FIRST: LazyLock<Term> = LazyLock::new(|| Term::iri(rdf::FIRST.as_str()));
pub(super) static REST: LazyLock<Term> = LazyLock::new(|| Term::iri(rdf::REST.as_str()));
pub(super) static NIL: LazyLock<Term> = LazyLock::new(|| Term::iri(rdf::NIL.as_str()));
pub(super) static FOCUS_NODE: LazyLock<Term> = LazyLock::new(|| sh("focusNode"));
pub(super) static RESULT: LazyLock<Term> = LazyLock::new(|| sh("result"));

pub(super) fn sh(name: &str) -> Term {
    Term::iri(&[SH, name].concat())
}

pub(super) fn owl(name: &str) -> Term {
    Term::iri(&["http://www.w3.org/2002/07/owl#", name].concat())
}
