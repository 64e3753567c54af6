//! The rules of RDFS and OWL 2 RL that are the same whatever the data.

use std::sync::{Arc, LazyLock};

use itertools::Itertools;

use super::definition::Ruleset;
use super::rule::Origin;
use crate::sparql::ParseOptions;

pub(super) const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
pub(super) const RDFS: &str = "http://www.w3.org/2000/01/rdf-schema#";
pub(super) const OWL: &str = "http://www.w3.org/2002/07/owl#";
pub(super) const SH: &str = "http://www.w3.org/ns/shacl#";
pub(super) const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

/// The prefixes that the rulesets and SHACL's rules need not declare.
pub(super) static WELL_KNOWN: LazyLock<ParseOptions> = LazyLock::new(|| {
    let prefixes = [("rdf", RDF), ("rdfs", RDFS), ("owl", OWL), ("sh", SH), ("xsd", XSD)];
    ParseOptions { base: None, prefixes: Arc::from(prefixes.map(|(name, iri)| (name.into(), iri.into()))) }
});

/// What the rule for superclasses would give only from its own results. That is news to a target which lacks the premise.
pub(super) const OWN_CLASS: &str =
    "CONSTRUCT { ?x a ?c } WHERE { ?c rdfs:subClassOf ?d . ?d rdfs:subClassOf ?c . ?x a ?c FILTER(!sameTerm(?c, ?d)) }";

/// The name, origin and CONSTRUCT query of each.
pub(super) fn rules(ruleset: Ruleset) -> impl Iterator<Item = (&'static str, Origin, &'static str)> {
    let text = match ruleset {
        Ruleset::Rdfs => include_str!("rdfs.rq"),
        Ruleset::OwlRl => include_str!("owl-rl.rq"),
        Ruleset::Shacl => "",
    };
    text.lines().tuple_windows().filter(|(_, line)| line.starts_with("CONSTRUCT")).map(|(name, query)| {
        let name = name.trim_start_matches("# ");
        let origin = match name {
            "rdfs9" | "cax-sco" => Origin::Superclass,
            "rdfs5" | "rdfs11" => Origin::Schema,
            _ if name.starts_with("scm-") => Origin::Schema,
            _ => Origin::Instance,
        };
        (name, origin, query)
    })
}
