//! From definitions, and from the triples that describe rules, to compiled rules.
//!
//! Only stated triples describe rules. Each look at them is recorded, so a commit can tell whether it changes the rules.

mod expressions;
mod graph;
mod lists;
mod shacl;

use std::sync::Arc;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use spargebra::Query;

use self::graph::Graph;
pub(super) use self::graph::{Reads, term};
use super::definition::Ruleset;
use super::rule::{Construct, Origin, Rule};
use super::{Meter, RuleSet, rewrite, sets};
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::limits::LONG_TEXT;
use crate::rdf::Term;
use crate::sparql::{ParseOptions, parse_query};
use crate::store::Snapshot;
use crate::{Error, Result};

/// A rule in the data that is ill-formed or not supported. It may be half written, so it refuses no commit.
pub(super) struct Skipped {
    pub set: String,
    pub rule: String,
    pub reason: String,
}

pub(super) struct Compiler<'a> {
    snapshot: &'a Snapshot,
    meter: &'a Meter<'a>,
    budget: &'a Budget,
    previous: Option<&'a HashMap<String, Arc<Rule>>>,
    compiled: HashMap<String, Arc<Rule>>,
    rules: IndexMap<String, Arc<Rule>, RandomState>,
    /// The identities of the rules that are to negate only what is stated.
    cyclic: HashSet<String>,
    reads: Reads,
    skipped: Vec<Skipped>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(
        snapshot: &'a Snapshot,
        previous: Option<&'a HashMap<String, Arc<Rule>>>,
        meter: &'a Meter<'a>,
    ) -> Self {
        Self {
            snapshot,
            meter,
            budget: meter.budget,
            previous,
            compiled: HashMap::default(),
            rules: IndexMap::default(),
            cyclic: HashSet::default(),
            reads: Reads::default(),
            skipped: Vec::new(),
        }
    }

    /// All rules by their identities.
    pub(super) fn rules(
        &mut self,
        sets: &[&RuleSet],
        cyclic: &HashSet<String>,
    ) -> Result<IndexMap<String, Arc<Rule>, RandomState>, Halt> {
        (self.cyclic, self.skipped) = (cyclic.clone(), Vec::new());
        for set in sets {
            let _charge = self.meter.charge(&set.name);
            let graph = Graph::new(self.snapshot, &set.scope, self.budget, std::mem::take(&mut self.reads));
            for &ruleset in &set.definition.ruleset {
                for (name, origin, text) in sets::rules(ruleset) {
                    self.query(set, name, origin, text, &sets::WELL_KNOWN)?;
                }
                match ruleset {
                    Ruleset::Rdfs => {}
                    Ruleset::OwlRl => self.lists(set, &graph)?,
                    Ruleset::Shacl => self.shacl(set, &graph)?,
                }
            }
            if set.infers_superclasses() && !set.scope.reads_only_target() {
                self.query(set, "a cycle of subclasses", Origin::Instance, sets::OWN_CLASS, &sets::WELL_KNOWN)?;
            }
            for (number, text) in (1..).zip(&set.definition.rules) {
                let name = format!("rule {number}");
                self.query(set, &name, Origin::User, text, &set.settings.options)
                    .map_err(|halt| within(&name, halt))?;
            }
            self.reads = graph.into_reads();
        }
        Ok(std::mem::take(&mut self.rules))
    }

    pub(super) fn finish(self) -> (Reads, HashMap<String, Arc<Rule>>, Vec<Skipped>) {
        (self.reads, self.compiled, self.skipped)
    }

    /// Adds a rule, which is compiled only if it is new. `content` tells it from any other of its definition, and `compile`
    /// is told whether it is to negate only what is stated.
    fn add(&mut self, set: &RuleSet, content: &str, compile: impl FnOnce(bool) -> Result<Rule, Halt>) -> Flow {
        let mut identity = format!("{}\n{content}", set.identity);
        let is_cyclic = self.cyclic.contains(&identity);
        identity.push_str(if is_cyclic { "\nstated" } else { "" });
        let rule = match self.compiled.get(&identity).or_else(|| self.previous?.get(&identity)) {
            Some(rule) => Arc::clone(rule),
            None => Arc::new(compile(is_cyclic)?),
        };
        self.budget.steps(content.len() / 16)?;
        self.compiled.insert(identity.clone(), Arc::clone(&rule));
        self.rules.insert(identity, rule);
        Ok(())
    }

    fn query(&mut self, set: &RuleSet, name: &str, origin: Origin, text: &str, options: &ParseOptions) -> Flow {
        let (budget, numbered) = (self.budget, format!("{name}\n{text}"));
        // RDFS and OWL have some rules in common.
        self.add(set, if origin == Origin::User { &numbered } else { text }, |_| {
            with_construct(set, text, options, budget, |construct| Rule::of_construct(set, name, origin, construct))
        })
    }

    /// Passes on only the failures that are no fault of the rule.
    fn skip_if_faulty(&mut self, set: &RuleSet, rule: &str, outcome: Flow) -> Flow {
        match outcome {
            Err(Halt::Failed(error)) if is_fault_of_rule(&error) => {
                self.skipped.push(Skipped { set: set.name.clone(), rule: rule.into(), reason: error.to_string() });
                Ok(())
            }
            other => other,
        }
    }
}

fn is_fault_of_rule(error: &Error) -> bool {
    matches!(error, Error::Syntax(_) | Error::Invalid(_) | Error::TooLarge(_))
}

fn within(name: &str, halt: Halt) -> Halt {
    let Halt::Failed(error) = halt else { return halt };
    Halt::from(match *error {
        Error::Syntax(cause) => Error::Syntax(format!("in {name}: {cause}")),
        Error::Invalid(cause) => Error::Invalid(format!("in {name}: {cause}")),
        Error::TooLarge(cause) => Error::TooLarge(format!("in {name}: {cause}")),
        other => other,
    })
}

/// Parses a query, and calls `then` on a stack that is deep enough for it.
fn with_query<T>(
    set: &RuleSet,
    text: &str,
    options: &ParseOptions,
    budget: &Budget,
    then: impl FnOnce(Query) -> Result<T, Halt>,
) -> Result<T, Halt> {
    if text.len() > LONG_TEXT {
        return Err(Error::TooLarge(format!("a rule has at most {LONG_TEXT} bytes")).into());
    }
    budget.steps(text.len() * 4)?;
    let query = parse_query(text, options, &set.settings.limits)?;
    if query.dataset().is_some() {
        return Err(
            Error::Invalid("a rule cannot have FROM; name the graphs in the definition's \"from\"".into()).into()
        );
    }
    query.with_stack(|query| then(query.clone()))
}

fn with_construct<T, E: Into<Halt>>(
    set: &RuleSet,
    text: &str,
    options: &ParseOptions,
    budget: &Budget,
    then: impl FnOnce(Construct) -> Result<T, E>,
) -> Result<T, Halt> {
    with_query(set, text, options, budget, |query| {
        let Query::Construct { template, pattern, base_iri: base, .. } = query else {
            return Err(Error::Invalid("a rule must be a CONSTRUCT query".into()).into());
        };
        let pattern = rewrite::without_projection(pattern);
        then(Construct { template, pattern, base, seed: Term::string(text), condition: None }).map_err(Into::into)
    })
}
