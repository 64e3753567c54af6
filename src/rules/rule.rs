//! One compiled rule.
//!
//! A rule that is a plain conjunction is its atoms, and is joined in ids. Any other is also a plan of the engine. Its atoms
//! are then only necessary conditions, which lead from a changed triple to the **keys** that the plan is evaluated for.

use std::sync::Arc;

use spargebra::Query as Algebra;
use spargebra::algebra::GraphPattern;
use spargebra::term::{TermPattern, TriplePattern, Variable};

use super::RuleSet;
use super::analysis::Analysis;
use super::atom::{Argument, Atom, Pattern, Table};
use super::condition::Condition;
use super::rewrite;
use super::scope::Scope;
use crate::engine::{Options, Placeholders, Plan, Purpose, compile_query};
use crate::memory::Reservation;
use crate::rdf::Term;
use crate::sparql::certain_variables;
use crate::{Error, Result};

/// Who wrote a rule.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// A rule of RDFS or OWL that makes triples of an ontology from others.
    Schema,
    /// The rule that gives instances their superclasses. Since subclasses are transitive, it need not see its own results.
    Superclass,
    /// Any other rule of RDFS or OWL.
    Instance,
    Shacl,
    User,
}

/// What one more matching triple can do to a rule's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Polarity {
    Adds,
    Removes,
    Either,
}

/// One place where a rule reads triples.
#[derive(Clone)]
pub(super) struct Use {
    pub pattern: Pattern,
    pub polarity: Polarity,
    pub only_stated: bool,
    /// What must hold too for a matching triple to matter. The matches of `context` are listed, and `tests` need only one.
    pub context: Vec<Atom>,
    pub tests: Vec<Atom>,
}

pub(super) struct Query {
    pub plan: Arc<Plan>,
    /// The names of its columns, which are the rule's first variables.
    pub columns: Arc<[String]>,
    /// For each column, whether every solution binds it, so that a key may.
    pub is_key: Vec<bool>,
    pub condition: Option<Condition>,
    _room: Reservation,
}

pub(super) struct Rule {
    /// For messages: its definition's name, and its own.
    pub set: String,
    pub name: String,
    pub origin: Origin,
    pub scope: Arc<Scope>,
    pub head: Vec<Pattern>,
    pub body: Vec<Atom>,
    pub uses: Vec<Use>,
    /// The number of its variables.
    pub width: usize,
    pub query: Option<Query>,
}

/// A rule as SPARQL has it.
pub(super) struct Construct {
    pub template: Vec<TriplePattern>,
    pub pattern: GraphPattern,
    pub base: Option<oxiri::Iri<String>>,
    /// Blank nodes and random values are a function of this and their solution.
    pub seed: Term,
    pub condition: Option<Condition>,
}

impl Rule {
    pub(super) fn of_atoms(set: &RuleSet, name: &str, origin: Origin, head: Vec<Pattern>, body: Vec<Atom>) -> Self {
        let width = body.iter().flat_map(Atom::variables).max().map_or(0, |last| last + 1);
        let (uses, width) = Analysis::uses_of(&body, width);
        let (scope, set, name) = (Arc::clone(&set.scope), set.name.clone(), name.into());
        Self { set, name, origin, scope, head, body, uses, width, query: None }
    }

    pub(super) fn of_construct(set: &RuleSet, name: &str, origin: Origin, construct: Construct) -> Result<Self> {
        let Construct { template, pattern, base, seed, condition } = construct;
        let (template, pattern) = rewrite::with_plain_template(template, pattern);
        let mut variables = Vec::<Variable>::new();
        pattern.on_in_scope_variable(|it| variables.extend((!variables.contains(it)).then(|| it.clone())));
        let certain = certain_variables(&pattern);
        let is_key: Vec<_> = variables.iter().map(|variable| certain.contains(variable)).collect();
        // A graph that its owner may no longer read is empty to it.
        let from = set.scope.from.with(set.definition.sources());
        let mut analysis = Analysis::new(&variables, &from);
        let mut terms =
            template.iter().flat_map(|it| [it.subject.clone(), it.predicate.clone().into(), it.object.clone()]);
        let is_unbound = |term: &TermPattern| matches!(term, TermPattern::Variable(it) if !variables.contains(it));
        if let Some(variable) = terms.find(is_unbound).filter(|_| origin == Origin::User) {
            return Err(Error::Invalid(format!("its template has {variable}, which its WHERE never binds")));
        }
        let (body, uses) = analysis.of(&pattern, &is_key, condition.is_some())?;
        let head = template.iter().map(|triple| analysis.pattern_of(triple)).collect();
        let mut query = None;
        if !analysis.is_exact {
            let pattern = GraphPattern::Project { inner: pattern.into(), variables };
            let options = Options {
                purpose: Purpose::Poll,
                dataset: set.scope.dataset.clone(),
                seed: Some(seed),
                placeholders: &Placeholders::default(),
                user: set.settings.user.clone(),
            };
            let compiled = compile_query(&Algebra::Select { dataset: None, pattern, base_iri: base }, &options)?;
            let _room = Reservation::for_plan(compiled.plan.bytes())?;
            query = Some(Query { plan: compiled.plan, columns: compiled.variables, is_key, condition, _room });
        }
        let (scope, set, name) = (Arc::clone(&set.scope), set.name.clone(), name.into());
        Ok(Self { set, name, origin, scope, head, body, uses, width: analysis.width, query })
    }

    pub(super) fn condition(&self) -> Option<&Condition> {
        self.query.as_ref()?.condition.as_ref()
    }

    /// The patterns through which inferred triples reach it, each with whether more of those can only add results.
    pub(super) fn dependencies(&self) -> impl Iterator<Item = (&Pattern, bool)> {
        let uses = self.uses.iter().filter(|it| !it.only_stated).map(|it| (&it.pattern, it.polarity == Polarity::Adds));
        uses.chain(self.condition().into_iter().flat_map(|it| &it.inferred_patterns).map(|pattern| (pattern, false)))
    }

    pub(super) fn is_monotone(&self) -> bool {
        self.dependencies().all(|(_, only_adds)| only_adds)
    }

    pub(super) fn table(&self) -> Option<&Table> {
        self.body.iter().find_map(|atom| if let Atom::Table(_, table) = atom { Some(&**table) } else { None })
    }

    /// The same rule over another table. It has no uses, and is only for being evaluated whole.
    pub(super) fn with_table(&self, table: Table) -> Self {
        let table = Arc::new(table);
        let atom = |atom: &Atom| match atom {
            Atom::Table(pattern, _) => Atom::Table(pattern.clone(), Arc::clone(&table)),
            other => other.clone(),
        };
        let (set, name, scope, head) =
            (self.set.clone(), self.name.clone(), Arc::clone(&self.scope), self.head.clone());
        Self {
            set,
            name,
            scope,
            head,
            body: self.body.iter().map(atom).collect(),
            uses: Vec::new(),
            query: None,
            ..*self
        }
    }

    /// As messages name it.
    pub(super) fn title(&self) -> String {
        format!("{} of \"{}\"", self.name, self.set)
    }
}

/// A pattern as messages show it.
pub(super) fn show(pattern: &Pattern) -> String {
    let argument =
        |argument: &Argument| argument.constant().map_or("?".into(), |term| format!("{:.200}", term.to_string()));
    pattern.each_ref().map(argument).join(" ")
}
