//! What RDFS and OWL make of the results of other rules, under the axioms that hold now.
//!
//! With `:Idle rdfs:subClassOf :Busy`, a rule that infers `?x a :Idle` also leads to `?x a :Busy`. Such steps can close a
//! cycle through a negation, which would make the inferences depend on the order of commits.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::atom::{Argument, Atom, Pattern, Triple, UNBOUND, unify, values};
use super::batch::Group;
use super::program::Program;
use super::read::term;
use super::rule::{Origin, Rule};
use super::sets::{OWL, RDF, RDFS};
use super::solver::Solver;
use super::strata::{Dependencies, Gives, unstratified};
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};

/// The rules that may be on such a cycle, and the steps between them.
pub(super) struct Cycles {
    written: Vec<Arc<Rule>>,
    steps: Vec<Step>,
    /// The patterns of all steps' axioms.
    axioms: IndexSet<Triple, RandomState>,
}

/// A rule of RDFS or OWL about instances. It is taken to apply wherever its axioms hold, whatever other data it needs.
struct Step {
    rule: Arc<Rule>,
    axioms: Vec<Atom>,
    premises: Vec<Pattern>,
}

/// The term that says what a triple is about: its class, or else its predicate.
fn topic([_, predicate, object]: Triple) -> Id {
    if predicate == term(RDF, "type").id() { object } else { predicate }
}

fn is_axiom(triple: Triple) -> bool {
    let is_in = |namespace: &&str| Term::lent(topic(triple)).text().starts_with(namespace);
    topic(triple) != UNBOUND && [RDF, RDFS, OWL].iter().any(is_in)
}

fn constants(pattern: &Pattern) -> Triple {
    pattern.each_ref().map(|argument| argument.constant().map_or(UNBOUND, Term::id))
}

impl Step {
    /// `owl:sameAs` can make any triple of any other, so it would put every rule on a cycle.
    fn of(rule: &Arc<Rule>) -> Option<Self> {
        let mut step = Self { rule: Arc::clone(rule), axioms: Vec::new(), premises: Vec::new() };
        for atom in &rule.body {
            match atom {
                Atom::Triple(pattern) if pattern[1].constant() == Some(&term(OWL, "sameAs")) => return None,
                Atom::Triple(pattern) if is_axiom(constants(pattern)) => step.axioms.push(atom.clone()),
                Atom::Triple(pattern) => step.premises.push(pattern.clone()),
                _ => {}
            }
        }
        Some(step)
    }
}

impl Cycles {
    /// `None` if there can be none. Those of SHACL's rules that can infer anything would be on every cycle, and are left out.
    pub(super) fn of<'a>(rules: impl Iterator<Item = &'a Arc<Rule>> + Clone) -> Option<Self> {
        let is_definite = |rule: &Rule| rule.head.iter().all(|pattern| topic(constants(pattern)) != UNBOUND);
        let written =
            rules.clone().filter(|it| it.origin == Origin::User || it.origin == Origin::Shacl && is_definite(it));
        let written: Vec<_> = written.cloned().collect();
        if written.iter().all(|rule| rule.is_monotone()) {
            return None;
        }
        let steps: Vec<_> = rules
            .filter(|it| matches!(it.origin, Origin::Instance | Origin::Superclass))
            .filter_map(Step::of)
            .collect();
        let pattern = |atom: &Atom| if let Atom::Triple(pattern) = atom { Some(constants(pattern)) } else { None };
        let axioms = steps.iter().flat_map(|step| &step.axioms).filter_map(pattern).collect();
        Some(Self { written, steps, axioms })
    }

    /// Whether these new quads may have closed one.
    pub(super) fn depend_on(&self, group: &Group) -> bool {
        let mut axioms = self.axioms.iter().filter(|axiom| axiom[1] == group.predicate);
        axioms.any(|axiom| axiom[2] == UNBOUND || group.triples().any(|triple| triple[2] == axiom[2]))
    }

    /// The patterns of a rule's head, and of all that steps make of those.
    fn implied_by(&self, rule: &Rule, solver: &Solver<'_>) -> Result<Gives, Halt> {
        let own = rule.head.iter().map(|pattern| (rule.scope.homes[0].id(), constants(pattern)));
        let (mut found, mut next) = (own.collect::<IndexSet<_, RandomState>>(), 0);
        while let Some(&(home, triple)) = found.get_index(next) {
            next += 1;
            for Step { rule, axioms, premises } in self.steps.iter().filter(|it| it.rule.scope.reads(home)) {
                solver.meter.budget.steps(premises.len())?;
                let emit = &mut |row: &mut [Id]| {
                    let heads = rule.head.iter().map(|head| values(head, row));
                    let heads = heads.filter(|&head| topic(head) != UNBOUND && !is_axiom(head));
                    found.extend(heads.map(|head| (rule.scope.homes[0].id(), head)));
                    solver.meter.budget.allow(found.len() * size_of::<(Id, Pattern)>())
                };
                for premise in premises {
                    unify(premise, triple, &mut rule.empty_row(), |row| solver.facts(rule).join(axioms, row, emit))?;
                }
            }
        }
        let argument =
            |id| if id == UNBOUND { Argument::Variable(0) } else { Argument::Constant(Term::lent(id).clone()) };
        Ok(found.into_iter().map(|(home, triple)| (home, triple.map(argument))).collect())
    }
}

impl Program {
    /// Fails if a rule negates or aggregates what follows from itself by the axioms of the solver's snapshot.
    pub(super) fn check_cycles(&self, solver: &Solver<'_>) -> Flow {
        let (Some(cycles), meter) = (&self.cycles, solver.meter) else { return Ok(()) };
        let implied = |rule: &Arc<Rule>| {
            let _charge = meter.charge(&rule.set);
            cycles.implied_by(rule, solver)
        };
        let gives = cycles.written.iter().map(implied).collect::<Result<Vec<_>, _>>()?;
        let written: Vec<_> = cycles.written.iter().collect();
        let dependencies = Dependencies::given(&written, &gives, meter.budget)?;
        for (place, rule) in written.iter().enumerate().filter(|(_, rule)| !rule.is_monotone()) {
            if let Some(cycle) = dependencies.cycle(place)? {
                meter.accuse(&rule.set);
                return Err(unstratified(&format!("with the ontology, {cycle}")));
            }
        }
        Ok(())
    }
}
