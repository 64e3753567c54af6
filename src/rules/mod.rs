//! Inference: RDFS, OWL 2 RL, SHACL's rules and CONSTRUCT queries, kept exact in every commit. It does no I/O.
//!
//! All definitions make one program, so each sees what the others infer in the graphs that it reads. What is inferred is a
//! function of what is stated, and is maintained from two snapshots and their delta, with no counts or other state.

mod analysis;
mod atom;
mod batch;
mod conclusions;
mod condition;
mod definition;
mod facts;
mod given;
mod meter;
mod ontology;
mod program;
mod read;
mod reasoner;
mod rewrite;
mod rule;
mod scope;
mod sets;
mod solver;
mod strata;
mod trigger;
mod why;

use std::sync::Arc;

use serde_json::json;

pub(crate) use self::definition::RulesDefinition;
pub(crate) use self::meter::Meter;
pub(crate) use self::program::Program;
use self::scope::Scope;
pub(crate) use self::trigger::Inference;
pub(crate) use self::why::Step;
use crate::engine::scalar::Zone;
use crate::engine::{ModelUser, paused_because};
use crate::limits::Limits;
use crate::rdf::Term;
use crate::sparql::ParseOptions;
use crate::store::{GraphSet, Snapshot, hidden_graph};

/// One definition, with all that its rules are compiled with.
pub(crate) struct RuleSet {
    name: String,
    /// Differs for definitions under which one rule may give other triples.
    identity: String,
    definition: RulesDefinition,
    scope: Arc<Scope>,
    settings: Settings,
}

/// What the broker and the owner add to a definition.
pub(crate) struct Settings {
    pub options: ParseOptions,
    pub user: ModelUser,
    /// The graphs that the owner may write.
    pub writable: GraphSet,
    pub limits: Limits,
    pub zone: Zone,
}

impl RuleSet {
    /// `from` are the graphs that it reads, within its owner's rights.
    pub(crate) fn new(name: String, definition: RulesDefinition, from: &GraphSet, settings: Settings) -> Self {
        let identity =
            format!("{name} {} {:?} {:?} {:?}", json!(from), definition.into, settings.user, settings.options);
        Self {
            name,
            identity,
            scope: Arc::new(Scope::new(settings.user.owner.clone(), from, definition.target())),
            definition,
            settings,
        }
    }

    /// Why a commit has paused the definition of this name.
    pub(crate) fn paused_because(snapshot: &Snapshot, name: &str) -> Option<String> {
        paused_because(snapshot, &Self::iri(name))
    }

    /// What the record of a pause calls a definition.
    fn iri(name: &str) -> Term {
        hidden_graph(&format!("rules:{name}"))
    }

    /// If so, a thing has each of its classes as a type, and no rule needs to walk the hierarchy.
    fn infers_superclasses(&self) -> bool {
        self.definition.ruleset.iter().any(|ruleset| *ruleset != definition::Ruleset::Shacl)
    }
}
