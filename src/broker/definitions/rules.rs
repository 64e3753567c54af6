//! Rules as a kind of definition. All records together are one trigger, since each sees what the others infer.

use std::cell::LazyCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Catalog, Kind, Owners, Revision};
use crate::broker::caller::Caller;
use crate::broker::commit::{Replacement, Writer};
use crate::broker::config::Config;
use crate::engine::{Moment, Work};
use crate::rdf::Term;
use crate::rules::{Inference, Meter, Program, RuleSet, RulesDefinition, Settings, Step};
use crate::sparql::ParseOptions;
use crate::store::{Dataset, GraphSet, Snapshot};
use crate::work::{self, CancelOnDrop, Size};
use crate::{Error, Result, json};

/// Every commit passes the rules of all of them.
const MOST_DEFINITIONS: usize = 64;
/// It comes before that of any shapes.
const TRIGGER: &str = "rules";
const NO_OWNER: &str = "its owner has been removed, or may no longer read and write its graph";
const NO_SOURCES: &str = "with --union-default-graph, rules need \"from\", since whoever may read what they infer learns \
    of the graphs that they read; name those, or give \"*\" for all that the owner may read";

pub(crate) struct Rules;

/// What is inferred depends on the record and the data alone, whatever flags a later start of the broker has.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredRules {
    definition: RulesDefinition,
    owner: Caller,
    /// Whether the default graph was the union of all graphs, and the broker's prefixes.
    is_default_a_union: bool,
    prefixes: Arc<[(String, String)]>,
    /// Why it infers nothing. That lasts until its owner's rights change, or until the next PUT.
    paused: Option<String>,
    /// What grants call the owner.
    grantee: Option<Arc<str>>,
}

impl StoredRules {
    fn from(&self) -> GraphSet {
        self.definition.sources_within(&self.owner.rights().read, self.is_default_a_union)
    }

    fn rule_set(&self, name: &str, config: &Config) -> RuleSet {
        let settings = Settings {
            options: ParseOptions { base: None, prefixes: Arc::clone(&self.prefixes) },
            user: self.owner.clone().granted_as(self.grantee.as_deref().map(Into::into)).model_user(),
            writable: self.owner.rights().write.clone(),
            limits: config.limits.clone(),
            zone: config.zone,
        };
        RuleSet::new(name.into(), self.definition.clone(), &self.from(), settings)
    }

    fn status(&self, name: &str, caller: &Caller, program: &Result<Program>, moment: &Moment) -> Value {
        let summary = program.as_ref().map(|program| program.summary(name, &moment.snapshot, &moment.models));
        let (state, error) = match (Rules::paused_because(&moment.snapshot, name, self), &summary) {
            (Some(cause), _) => ("paused", Some(cause)),
            (None, Ok(summary)) => (if summary.error.is_some() { "failed" } else { "active" }, summary.error.clone()),
            (None, Err(error)) => ("failed", Some(error.to_string())),
        };
        let mut status = json!({ "name": name, "state": state, "error": error });
        for (member, value) in json!(self.definition).as_object().into_iter().flatten() {
            status[member] = value.clone();
        }
        // These tell of the data.
        if let Some(summary) = summary.ok().filter(|_| caller.reads_all_of(&self.owner)) {
            let skipped = summary.skipped.iter().map(|[rule, reason]| json!({ "rule": rule, "reason": reason }));
            status["inForce"] = summary.rules.into();
            status["inferred"] = summary.inferred.into();
            status["skipped"] = skipped.collect();
            status["negateOnlyStated"] = summary.unstratified.into();
        }
        status
    }
}

fn may_use_target(owner: &Caller, definition: &RulesDefinition) -> Result<()> {
    owner.may_write(&definition.target())?;
    may_read(owner, &definition.target())
}

fn may_read(caller: &Caller, graph: &Term) -> Result<()> {
    let name = if graph.is_default_graph() { "the default graph".into() } else { format!("the graph {graph}") };
    let refusal = || Error::Forbidden(format!("the rules would read {name}, which this client may not"));
    caller.rights().read.contains(graph).then_some(()).ok_or_else(refusal)
}

/// Those that are in force, or would be if one name had another record or none.
fn rule_sets(writer: &Writer, change: Option<(&str, Option<&StoredRules>)>) -> Result<Arc<[RuleSet]>> {
    let (prefix, mut records) = (Rules::key(""), std::collections::BTreeMap::new());
    for (key, record) in writer.published.metadata.with_prefix(&prefix) {
        records.insert(key[prefix.len()..].to_owned(), json::decode::<StoredRules>(&key, &record)?);
    }
    match change {
        Some((name, Some(record))) => drop(records.insert(name.into(), record.clone())),
        Some((name, None)) => drop(records.remove(name)),
        None => {}
    }
    Ok(records
        .iter()
        .filter(|(_, it)| it.paused.is_none())
        .map(|(name, it)| it.rule_set(name, &writer.config))
        .collect())
}

impl Kind for Rules {
    const NOUN: &'static str = "rule";
    type Definition = RulesDefinition;
    type Record = StoredRules;

    fn check_access(_: &Catalog, caller: &Caller, _: &str, record: Option<&StoredRules>) -> Result<()> {
        if caller.oversees(record.map_or(caller, |record| &record.owner)) {
            return Ok(());
        }
        Err(Error::Forbidden("rules are only for their owner and for admins to manage".into()))
    }

    fn tag(record: &StoredRules) -> String {
        json::tag(0, &record.definition)
    }

    fn definition(record: &StoredRules) -> &RulesDefinition {
        &record.definition
    }

    fn owner(record: &StoredRules) -> Option<&str> {
        record.owner.owner().map(|owner| &**owner)
    }

    fn discards(_: &StoredRules, _: Option<&StoredRules>) -> Option<&'static str> {
        None
    }

    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<StoredRules> {
        let (Revision { caller, name, old, definition, is_dry_run, .. }, writer) = (revision, catalog.writer());
        let Writer { config, published, .. } = writer;
        if old.is_none() && published.metadata.keys_where(&Self::key(""), |_| true).len() >= MOST_DEFINITIONS {
            return Err(Error::Full(format!("a broker keeps at most {MOST_DEFINITIONS} definitions of rules")));
        }
        if catalog.registry.current(caller).is_some_and(|owner| !caller.reads_all_of(&owner)) {
            let cause = "rules run with all of their client's rights, so a token with fewer cannot define them";
            return Err(Error::Forbidden(cause.into()));
        }
        may_use_target(caller, &definition)?;
        if config.union_default_graph && definition.from.is_empty() {
            return Err(Error::Invalid(NO_SOURCES.into()));
        }
        definition.sources().iter().try_for_each(|graph| may_read(caller, graph))?;
        let record = StoredRules {
            definition,
            owner: caller.clone().granted_as(None),
            is_default_a_union: config.union_default_graph,
            prefixes: Arc::clone(&config.prefixes),
            paused: None,
            grantee: caller.grantee().cloned(),
        };
        let (sets, budget) = (rule_sets(writer, Some((name, Some(&record))))?, config.budget(Work::Update));
        let program =
            work::spawn(move || Program::new(sets, &Snapshot::default(), None, &Meter::idle(&budget))).await?;
        // One file may define a model, and rules that call it.
        if is_dry_run { Ok(record) } else { program.check_models(name, &published.moment().models).map(|()| record) }
    }

    async fn trigger(catalog: &Catalog, name: &str, record: Option<&StoredRules>) -> Result<Option<Replacement>> {
        let sets = rule_sets(catalog.writer(), Some((name, record)))?;
        let trigger = (!sets.is_empty()).then(|| Arc::new(Inference { sets, revised: name.into() }) as _);
        let targets = catalog.record::<Self>(name)?.iter().chain(record).map(|it| it.definition.target()).collect();
        Ok(Some(Replacement::new(TRIGGER.into(), trigger).inferring_into(targets)))
    }

    fn statuses(catalog: &Catalog, caller: &Caller, records: &[(String, StoredRules)]) -> Vec<Value> {
        let (writer, moment) = (catalog.writer(), catalog.writer().published.moment());
        let program = LazyCell::new(|| {
            let (sets, budget) = (rule_sets(writer, None)?, writer.config.budget(Work::Query));
            work::run_in_place(Size::UNKNOWN, || Ok(Program::new(sets, &moment.snapshot, None, &Meter::idle(&budget))?))
        });
        records.iter().map(|(name, record)| record.status(name, caller, &program, &moment)).collect()
    }

    fn paused_because(snapshot: &Snapshot, name: &str, record: &StoredRules) -> Option<String> {
        record.paused.clone().or_else(|| RuleSet::paused_because(snapshot, name))
    }

    fn paused(record: &StoredRules, cause: &Error) -> Option<StoredRules> {
        let paused = Some(format!("it could not run with its owner's new rights: {cause}"));
        record.paused.is_none().then(|| StoredRules { paused, ..record.clone() })
    }

    /// What no longer follows from what the owner may read is removed by an ordinary commit.
    fn reauthorized(record: StoredRules, owners: &Owners) -> Option<StoredRules> {
        let next = match owners(&record.owner).filter(|owner| may_use_target(owner, &record.definition).is_ok()) {
            _ if record.is_default_a_union && record.definition.from.is_empty() => {
                StoredRules { paused: Some(NO_SOURCES.into()), ..record.clone() }
            }
            Some(owner) if owner.rights() == record.owner.rights() && record.paused.as_deref() != Some(NO_OWNER) => {
                StoredRules { owner: owner.granted_as(None), ..record.clone() }
            }
            Some(owner) => StoredRules { owner: owner.granted_as(None), paused: None, ..record.clone() },
            None => StoredRules { paused: Some(NO_OWNER.into()), ..record.clone() },
        };
        (next != record).then_some(next)
    }
}

/// One derivation of a triple of a graph, or of the default graph, at the last durable commit. Any node can tell.
pub(crate) async fn why(writer: &Writer, caller: &Caller, triple: [Term; 3], graph: Option<Term>) -> Result<Vec<Step>> {
    let (sets, moment, config) = (rule_sets(writer, None)?, writer.published.moment(), &writer.config);
    let (readable, zone, cancel) = (caller.rights().read.clone(), config.zone, CancelOnDrop::default());
    let dataset = Dataset::new(&readable, config.union_default_graph, graph.as_ref().map(std::slice::from_ref), None);
    let budget = config.budget(Work::Query).cancelled_by(cancel.flag());
    work::spawn(move || {
        let program = Program::new(sets, &moment.snapshot, None, &Meter::idle(&budget))?;
        Ok(program.why(&triple, (&dataset, &readable), (&moment, zone, &budget))?)
    })
    .await
}
