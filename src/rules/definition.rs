//! The body of `PUT /rules/NAME`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rdf::Term;
use crate::store::{GraphSet, INFERRED, STATED, is_hidden};
use crate::{Error, Result};

/// The most CONSTRUCT queries in one definition.
const MOST_RULES: usize = 1000;
/// In `from` and `into`, this names the default graph.
const DEFAULT: &str = "default";
/// In `from`, this stands for every graph that the owner may read.
const ALL: &str = "*";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ruleset {
    Rdfs,
    OwlRl,
    /// The rules that the data itself has, as values of `sh:rule`.
    Shacl,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct RulesDefinition {
    pub ruleset: Vec<Ruleset>,
    /// CONSTRUCT queries.
    pub rules: Vec<String>,
    /// Without any, the default graph.
    pub from: Vec<String>,
    pub into: Option<String>,
}

impl RulesDefinition {
    pub(crate) fn from_json(text: &str) -> Result<Self> {
        let members: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
            Error::Invalid(format!("rules are a JSON object, such as {{\"ruleset\":\"rdfs\"}}: {error}"))
        })?;
        let mut definition = Self::default();
        for (name, value) in members {
            match (name.as_str(), value) {
                ("ruleset", value) => definition.ruleset = one_or_many(&name, value)?,
                ("rules", value) => definition.rules = one_or_many(&name, value)?,
                ("from", value) => definition.from = one_or_many(&name, value)?,
                ("into", value) => definition.into = typed(&name, value)?,
                _ => {
                    let known = "the members are ruleset, rules, from and into";
                    return Err(Error::Invalid(format!("the member \"{name:.200}\" is unknown; {known}")));
                }
            }
        }
        definition.ruleset.sort_unstable();
        definition.ruleset.dedup();
        definition.check().map(|()| definition)
    }

    fn check(&self) -> Result<()> {
        if self.ruleset.is_empty() && self.rules.is_empty() {
            let cause = "give a \"ruleset\" (rdfs, owl-rl or shacl), or \"rules\" as CONSTRUCT queries";
            return Err(Error::Invalid(cause.into()));
        }
        if self.rules.len() > MOST_RULES {
            return Err(Error::TooLarge(format!("a definition has at most {MOST_RULES} rules")));
        }
        let graphs = self.named().map(|name| ("from", name)).chain(self.into.iter().map(|name| ("into", name)));
        for (member, name) in graphs.filter(|(_, name)| *name != DEFAULT) {
            if [STATED, INFERRED].contains(&name.as_str()) {
                return Err(Error::Invalid(format!("in \"{member}\", <{name}> names no graph")));
            }
            if oxiri::Iri::parse(name.as_str()).is_err() || is_hidden(&graph(name)) {
                let cause =
                    format!("in \"{member}\", \"{name:.200}\" is neither a graph's absolute IRI nor \"{DEFAULT}\"");
                return Err(Error::Invalid(cause));
            }
        }
        Ok(())
    }

    fn named(&self) -> impl Iterator<Item = &String> {
        self.from.iter().filter(|name| *name != ALL)
    }

    /// The graphs that it names in `from`, or else the default graph.
    pub(crate) fn sources(&self) -> Vec<Term> {
        if self.from.is_empty() { vec![graph(DEFAULT)] } else { self.named().map(|name| graph(name)).collect() }
    }

    /// The graphs that it reads for an owner who may read these.
    pub(crate) fn sources_within(&self, readable: &GraphSet, is_default_a_union: bool) -> GraphSet {
        let reads_all = self.from.iter().any(|name| name == ALL) || is_default_a_union && self.from.is_empty();
        if reads_all { readable.clone() } else { readable.among(&self.sources()) }
    }

    /// The graph in which its inferences show.
    pub(crate) fn target(&self) -> Term {
        graph(self.into.as_deref().unwrap_or(DEFAULT))
    }
}

fn graph(name: &str) -> Term {
    if name == DEFAULT { Term::default_graph().clone() } else { Term::iri(name) }
}

fn typed<T: serde::de::DeserializeOwned>(member: &str, value: Value) -> Result<T> {
    serde_json::from_value(value)
        .map_err(|error| Error::Invalid(format!("in \"{member}\", {:.300}", error.to_string())))
}

fn one_or_many<T: serde::de::DeserializeOwned>(member: &str, value: Value) -> Result<Vec<T>> {
    match value {
        Value::Null => Ok(Vec::new()),
        Value::Array(_) => typed(member, value),
        one => typed(member, one).map(|one| vec![one]),
    }
}
