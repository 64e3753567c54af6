//! A list of graph names in JSON, for `#[serde(with)]`: each as its IRI, and the default graph as the empty string.

use serde::{Deserialize, Deserializer, Serializer};

use super::Term;

pub fn serialize<S: Serializer>(names: &[Term], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(names.iter().map(Term::text))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Term>, D::Error> {
    let name = |iri: &String| if iri.is_empty() { Term::default_graph().clone() } else { Term::iri(iri) };
    Ok(Vec::<String>::deserialize(deserializer)?.iter().map(name).collect())
}
