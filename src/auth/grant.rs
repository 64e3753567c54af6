//! What an operator lets someone do: scopes, each narrowed to some graphs.

use std::collections::BTreeSet;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::rdf::Term;
use crate::store::{GraphSet, Rights};

/// A kind of request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Query, subscribe and export
    Read,
    /// Update and upload
    Write,
    /// Read, write, and look at everyone's subscriptions
    Admin,
    /// Nothing but post records to the sources that have it in their grant
    Records,
}

impl Scope {
    /// Every scope.
    pub const ALL: [Self; 4] = [Self::Read, Self::Write, Self::Admin, Self::Records];

    /// As OAuth and the command line spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
            Self::Records => "records",
        }
    }

    /// Whether it is one of `scopes`, or follows from one.
    pub fn is_within(self, scopes: &BTreeSet<Self>) -> bool {
        scopes.contains(&self) || scopes.contains(&Self::Admin)
    }
}

/// Some graphs: an IRI, the start of an IRI followed by `*`, `default` for the default graph, or `*` for all.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Graphs(String);

impl FromStr for Graphs {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_valid = match text.strip_suffix('*') {
            Some(prefix) => prefix.is_empty() || prefix.contains(':') && !prefix.contains(['*', ' ', '<', '>']),
            None => text == "default" || !text.contains('*') && oxiri::Iri::parse(text).is_ok(),
        };
        let expected = "an absolute IRI, the start of one followed by *, `default` or *";
        is_valid.then(|| Self(text.into())).ok_or_else(|| format!("expected {expected}, not \"{text}\""))
    }
}

impl TryFrom<String> for Graphs {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Graphs {
    /// The default graph and every named one.
    pub fn all() -> Self {
        Self("*".into())
    }

    fn name(&self) -> Option<Term> {
        match self.0.as_str() {
            "*" | "default" => Some(Term::default_graph().clone()),
            iri => (!iri.ends_with('*')).then(|| Term::iri(iri)),
        }
    }

    fn union(all: &[&Self]) -> GraphSet {
        let prefixes = all.iter().filter_map(|graphs| graphs.0.strip_suffix('*').map(str::to_owned));
        GraphSet::new(all.iter().filter_map(|graphs| graphs.name()), prefixes)
    }
}

/// Scopes, and the graphs that reading and writing are limited to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// What may be done at all.
    pub scopes: BTreeSet<Scope>,
    /// What may be read, given the scope.
    pub read_graphs: Vec<Graphs>,
    /// What may be written, given the scope.
    pub write_graphs: Vec<Graphs>,
}

/// The rights of someone who holds all of `grants`, with a token for the scopes `wanted`, and whether that is an admin.
pub(super) fn rights(grants: &[&Grant], wanted: Option<&BTreeSet<Scope>>, public: &[Graphs]) -> (Rights, bool) {
    let with = |scope: Scope| {
        let is_wanted = wanted.is_none_or(|wanted| scope.is_within(wanted));
        grants.iter().filter(move |grant| is_wanted && scope.is_within(&grant.scopes))
    };
    let read: Vec<_> = with(Scope::Read).flat_map(|grant| &grant.read_graphs).chain(public).collect();
    let write: Vec<_> = with(Scope::Write).flat_map(|grant| &grant.write_graphs).collect();
    (Rights { read: Graphs::union(&read), write: Graphs::union(&write) }, with(Scope::Admin).next().is_some())
}
