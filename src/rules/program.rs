//! The rules of all definitions, as the data of one snapshot completes them.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::atom::Pattern;
use super::ontology::Cycles;
use super::read::{Compiler, Reads, Skipped};
use super::rule::{Origin, Polarity, Rule, Use};
use super::strata::{Dependencies, unstratified};
use super::{Meter, RuleSet};
use crate::Error;
use crate::budget::Budget;
use crate::engine::Models;
use crate::flow::Halt;
use crate::rdf::Id;
use crate::store::Snapshot;

/// The level of the rule that gives superclasses. The rest of RDFS and OWL come before it, and other rules after it.
pub(super) const SUPERCLASSES: usize = 2;

/// Places of rules, each with that of one of its patterns.
#[derive(Default)]
struct ByPredicate {
    constant: HashMap<Id, Vec<[usize; 2]>>,
    variable: Vec<[usize; 2]>,
}

impl ByPredicate {
    fn add(&mut self, pattern: &Pattern, places: [usize; 2]) {
        match pattern[1].constant() {
            Some(predicate) => self.constant.entry(predicate.id()).or_default().push(places),
            None => self.variable.push(places),
        }
    }

    fn of(&self, predicate: Id) -> impl Iterator<Item = [usize; 2]> {
        self.constant.get(&predicate).into_iter().flatten().chain(&self.variable).copied()
    }
}

pub(crate) struct Program {
    pub(super) sets: Arc<[RuleSet]>,
    /// For each of those, whether a commit has paused it. It then has no rules.
    pub(super) paused: Vec<bool>,
    /// By a text that is equal only for rules that give the same triples, apart from the rows of a table.
    pub(super) rules: IndexMap<String, Arc<Rule>, RandomState>,
    /// For each rule. A level runs only while those before it have nothing to do.
    pub(super) levels: Vec<usize>,
    pub(super) level_count: usize,
    /// The uses through which a triple can only add results, and the others.
    uses: [ByPredicate; 2],
    heads: ByPredicate,
    pub(super) with_conditions: Vec<usize>,
    pub(super) cycles: Option<Cycles>,
    /// The stated triples that it was made from.
    pub(super) reads: Reads,
    /// Every rule that was compiled for it, for its successor to take over.
    pub(super) compiled: HashMap<String, Arc<Rule>>,
    skipped: Vec<Skipped>,
    /// The definitions and names of SHACL's rules that are not stratified, and so negate only what is stated.
    unstratified: Vec<[String; 2]>,
}

/// What a status says of one definition.
pub(crate) struct Summary {
    pub rules: usize,
    /// Each with its name and the reason.
    pub skipped: Vec<[String; 2]>,
    pub unstratified: Vec<String>,
    /// Why a rule cannot call its model.
    pub error: Option<String>,
    /// The triples that are inferred in its target, by it or by others.
    pub inferred: usize,
}

impl Program {
    pub(crate) fn new(
        sets: Arc<[RuleSet]>,
        snapshot: &Snapshot,
        previous: Option<&Self>,
        meter: &Meter<'_>,
    ) -> Result<Self, Halt> {
        let paused: Vec<_> = sets.iter().map(|set| RuleSet::paused_because(snapshot, &set.name).is_some()).collect();
        let active: Vec<_> = sets.iter().zip(&paused).filter_map(|(set, paused)| (!paused).then_some(set)).collect();
        let budget = meter.budget;
        let mut compiler = Compiler::new(snapshot, previous.map(|it| &it.compiled), meter);
        let mut rules = compiler.rules(&active, &Default::default())?;
        let written: Vec<_> = rules.values().filter(|it| matches!(it.origin, Origin::Shacl | Origin::User)).collect();
        let (dependencies, mut cyclic, mut unstratified) =
            (Dependencies::new(&written, budget)?, Vec::new(), Vec::new());
        for (place, rule) in
            written.iter().enumerate().filter(|(_, it)| it.origin == Origin::Shacl && !it.is_monotone())
        {
            if dependencies.cycle(place)?.is_some() {
                cyclic.extend(rules.iter().find(|(_, it)| Arc::ptr_eq(it, rule)).map(|(identity, _)| identity.clone()));
                unstratified.push([rule.set.clone(), rule.name.clone()]);
            }
        }
        if !cyclic.is_empty() {
            rules = compiler.rules(&active, &cyclic.into_iter().collect())?;
        }
        let levels = levels(&rules, budget)?;
        let (mut uses, mut heads) = ([ByPredicate::default(), ByPredicate::default()], ByPredicate::default());
        for (place, rule) in rules.values().enumerate() {
            for (index, used) in rule.uses.iter().enumerate() {
                uses[usize::from(used.polarity != Polarity::Adds)].add(&used.pattern, [place, index]);
            }
            rule.head.iter().enumerate().for_each(|(index, pattern)| heads.add(pattern, [place, index]));
        }
        let with_conditions = rules.values().positions(|rule| rule.condition().is_some()).collect();
        let (level_count, (reads, compiled, skipped)) =
            (levels.iter().max().map_or(1, |last| last + 1), compiler.finish());
        Ok(Self {
            cycles: Cycles::of(rules.values()),
            sets,
            paused,
            rules,
            levels,
            level_count,
            uses,
            heads,
            with_conditions,
            reads,
            compiled,
            skipped,
            unstratified,
        })
    }

    /// The uses that quads of this graph and predicate can match: those through which they only add results, or the others.
    pub(super) fn uses(&self, graph: Id, predicate: Id, only_add: bool) -> impl Iterator<Item = (usize, &Rule, &Use)> {
        let all = self.uses[usize::from(!only_add)].of(predicate);
        all.map(|[place, index]| (place, &*self.rules[place], &self.rules[place].uses[index])).filter(
            move |(_, rule, used)| {
                if used.only_stated { rule.scope.reads_stated(graph) } else { rule.scope.reads(graph) }
            },
        )
    }

    /// The patterns of heads that can give a triple with this predicate.
    pub(super) fn heads(&self, predicate: Id) -> impl Iterator<Item = (usize, &Rule, &Pattern)> {
        self.heads.of(predicate).map(|[place, index]| (place, &*self.rules[place], &self.rules[place].head[index]))
    }

    /// Fails unless the definition's own queries can call their models.
    pub(crate) fn check_models(&self, name: &str, models: &Models) -> Result<(), Error> {
        let rules = self.rules.values().filter(|rule| rule.set == name);
        rules.filter_map(|rule| rule.query.as_ref()).try_for_each(|query| query.plan.check_models(models))
    }

    pub(crate) fn summary(&self, name: &str, snapshot: &Snapshot, models: &Models) -> Summary {
        let rules = self.rules.values().filter(|rule| rule.set == name);
        let skipped = self.skipped.iter().filter(|it| it.set == name).map(|it| [it.rule.clone(), it.reason.clone()]);
        Summary {
            rules: rules.map(|rule| rule.table().map_or(1, |table| table.len())).sum(),
            skipped: skipped.sorted().dedup().collect(),
            unstratified: self
                .unstratified
                .iter()
                .filter(|it| it[0] == name)
                .map(|it| it[1].clone())
                .sorted()
                .dedup()
                .collect(),
            error: self.check_models(name, models).err().map(|error| error.to_string()),
            inferred: self
                .sets
                .iter()
                .find(|it| it.name == name)
                .map_or(0, |it| snapshot.len_of(it.scope.homes[0].id())),
        }
    }
}

/// Refuses users' rules that cannot be stratified among themselves. Rules with any predicate in their heads, as RDFS has
/// them, would put every rule on a cycle. So cycles through an ontology are left to [`Cycles`].
fn levels(rules: &IndexMap<String, Arc<Rule>, RandomState>, budget: &Budget) -> Result<Vec<usize>, Halt> {
    let users: Vec<_> = rules.values().filter(|rule| rule.origin == Origin::User).collect();
    let (dependencies, mut place, mut levels) = (Dependencies::new(&users, budget)?, 0, Vec::new());
    for rule in rules.values() {
        levels.push(match rule.origin {
            Origin::Schema => 0,
            Origin::Superclass => SUPERCLASSES,
            Origin::Instance => 1,
            _ if rule.is_monotone() => SUPERCLASSES + 1,
            Origin::User => match dependencies.cycle(place)? {
                Some(cycle) => return Err(unstratified(&cycle)),
                None => SUPERCLASSES + 3 + dependencies.stratum(place)?,
            },
            Origin::Shacl => SUPERCLASSES + 2,
        });
        place += usize::from(rule.origin == Origin::User);
    }
    Ok(levels)
}
