//! One derivation of a triple, found by searching backwards from it. Nothing is recorded for this while rules run.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};

use super::atom::{Atom, Triple, UNBOUND, unify, values};
use super::meter::Meter;
use super::program::Program;
use super::rule::{Polarity, Rule};
use super::scope::{Scope, graphs_with};
use super::solver::{Solver, instantiate};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::engine::scalar::Zone;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Quad, Term};
use crate::store::{Dataset, GraphSet, is_hidden};
use crate::work::{Size, deeper};

/// One triple of a derivation.
pub(crate) struct Step {
    pub triple: [Term; 3],
    /// The graph that states it, if one does.
    pub stated_in: Option<Term>,
    /// Otherwise the names of a definition and of its rule, unless the caller may not read all that those read.
    pub rule: Option<[String; 2]>,
    /// The places of the earlier steps that the rule has used.
    pub premises: Vec<usize>,
    /// For a rule that is more than a conjunction, the solution of its WHERE.
    pub bindings: Vec<(String, Term)>,
}

/// A triple, and a graph of the store that has it.
type Fact = (Triple, Id);

struct Search<'a> {
    program: &'a Program,
    solver: &'a Solver<'a>,
    readable: &'a GraphSet,
    steps: Vec<Step>,
    proven: HashMap<Fact, usize>,
    /// The facts that have been tried in this pass. One that failed only for a cycle succeeds in a later pass.
    tried: HashSet<Fact>,
}

impl Program {
    /// The steps by which a triple of the dataset's default graph holds. The last is that triple, and there are none if it
    /// does not hold.
    pub(crate) fn why(
        &self,
        triple: &[Term; 3],
        (dataset, readable): (&Dataset, &GraphSet),
        (moment, zone, budget): (&Moment, Zone, &Budget),
    ) -> Result<Vec<Step>, Halt> {
        let (triple, held) = (triple.each_ref().map(Term::id), &RefCell::default());
        let Some(goal) = fact(moment, triple, |graph| dataset.merges(&Term::lent(graph))) else {
            return Ok(Vec::new());
        };
        let solver = &Solver { moment, zone, meter: &Meter::idle(budget), held, reached: Default::default() };
        let mut search = Search {
            program: self,
            solver,
            readable,
            steps: Vec::new(),
            proven: HashMap::default(),
            tried: HashSet::default(),
        };
        loop {
            let before = search.steps.len();
            if let Some(last) = search.prove(goal)? {
                return Ok(needed_for(last, search.steps));
            }
            search.tried.clear();
            if search.steps.len() == before {
                return Ok(vec![step(goal)]);
            }
        }
    }
}

/// A stated copy comes before an inferred one.
fn fact(moment: &Moment, triple: Triple, is_read: impl Fn(Id) -> bool) -> Option<Fact> {
    let graphs = graphs_with(&moment.snapshot, triple).into_iter().filter(|&graph| is_read(graph));
    graphs.min_by_key(|&graph| is_hidden(&Term::lent(graph))).map(|graph| (triple, graph))
}

fn step((triple, graph): Fact) -> Step {
    let (triple, graph) = (triple.map(|id| Term::lent(id).clone()), Term::lent(graph).clone());
    Step {
        triple,
        stated_in: Some(graph).filter(|it| !is_hidden(it)),
        rule: None,
        premises: Vec::new(),
        bindings: Vec::new(),
    }
}

/// The steps that one rests on, and itself, numbered anew.
fn needed_for(last: usize, mut steps: Vec<Step>) -> Vec<Step> {
    steps.truncate(last + 1);
    let mut is_needed = vec![false; last + 1];
    is_needed[last] = true;
    for place in (0..=last).rev() {
        if is_needed[place] {
            steps[place].premises.iter().for_each(|&premise| is_needed[premise] = true);
        }
    }
    let places: HashMap<_, _> = (0..=last).filter(|&place| is_needed[place]).zip(0..).collect();
    let renumber = |step: Step| Step { premises: step.premises.iter().map(|it| places[it]).collect(), ..step };
    steps.into_iter().zip(is_needed).filter(|(_, is_needed)| *is_needed).map(|(step, _)| renumber(step)).collect()
}

impl Search<'_> {
    fn may_read(&self, scope: &Scope) -> bool {
        self.readable.covers(&scope.from) && self.readable.contains(&scope.target)
    }

    fn add(&mut self, fact: Fact, step: Step) -> usize {
        self.proven.insert(fact, self.steps.len());
        self.steps.push(step);
        self.steps.len() - 1
    }

    /// The place of the fact's step, if it has a derivation from what is not being tried already.
    fn prove(&mut self, fact @ (_, graph): Fact) -> Result<Option<usize>, Halt> {
        if let Some(&place) = self.proven.get(&fact) {
            return Ok(Some(place));
        }
        if !is_hidden(&Term::lent(graph)) {
            return Ok(Some(self.add(fact, step(fact))));
        }
        if !self.tried.insert(fact) {
            return Ok(None);
        }
        self.solver.meter.budget.hold(&[])?;
        // A rule that needs only what is known gives a shorter derivation.
        for may_descend in [false, true] {
            if stopped(deeper(|| self.try_rules(fact, may_descend)))? {
                return Ok(self.proven.get(&fact).copied());
            }
        }
        let is_foreign = self.program.sets.iter().any(|set| set.scope.is_home(graph) && !self.may_read(&set.scope));
        Ok(is_foreign.then(|| self.add(fact, step(fact))))
    }

    /// Ends with [`Halt::Enough`] once the fact is proven.
    fn try_rules(&mut self, fact @ (triple, graph): Fact, may_descend: bool) -> Flow {
        let (program, solver) = (self.program, self.solver);
        for (_, rule, head) in program.heads(triple[1]).filter(|(_, rule, _)| rule.scope.is_home(graph)) {
            if !self.may_read(&rule.scope) {
                continue;
            }
            unify(head, triple, &mut rule.empty_row(), |row| {
                solver.solutions(rule, row, &mut |row| match &rule.query {
                    _ if values(head, row) != triple => Ok(()),
                    // The atoms bind the blank nodes of the pattern, which are no columns.
                    Some(_) => solver
                        .facts(rule)
                        .join(&rule.body, row, &mut |row| self.try_solution(fact, rule, row, may_descend)),
                    None => self.try_solution(fact, rule, row, may_descend),
                })
            })?;
        }
        Ok(())
    }

    /// Whether a plan still has the solution without these facts, and without all others that wait for their proof.
    fn holds_without(&self, mut facts: Vec<Fact>, goal: Fact, rule: &Rule, row: &[Id]) -> Result<bool, Halt> {
        facts.extend(self.tried.iter().filter(|fact| !self.proven.contains_key(fact)));
        let (&Solver { zone, meter, held, .. }, mut moment) = (self.solver, self.solver.moment.clone());
        meter.budget.steps(facts.len() * Size::STEPS_AN_ITEM)?;
        let quad = |([subject, predicate, object], graph): Fact| {
            Quad::from([subject, predicate, object, graph].map(Term::lent).each_ref())
        };
        moment.snapshot.edit(facts.into_iter().map(quad).collect(), Vec::new());
        let solver = Solver { moment: &moment, zone, meter, held, reached: Default::default() };
        let is_goal = &mut |triple| if triple == goal.0 { Err(Halt::Enough) } else { Ok(()) };
        stopped(solver.solutions(rule, &mut row.to_vec(), &mut |row| instantiate(&rule.head, row, is_goal)))
    }

    fn try_solution(&mut self, goal: Fact, rule: &Rule, row: &[Id], may_descend: bool) -> Flow {
        let (mut triples, mut premises) = (Vec::new(), Vec::new());
        for atom in &rule.body {
            match atom {
                Atom::Triple(pattern) => triples.push(values(pattern, row)),
                Atom::Reach(ends, links) => {
                    triples.extend(self.solver.facts(rule).path(values(ends, row), links)?.into_iter().flatten())
                }
                Atom::Table(..) | Atom::Differ(_) => {}
            }
        }
        let (certain, uses) = (triples.len(), rule.uses.iter().filter(|it| it.polarity == Polarity::Adds));
        // Of a UNION, the branch that has matched is known only by its triples being there.
        triples.extend(uses.map(|it| values(&it.pattern, row)).filter(|it| !it.contains(&UNBOUND) && *it != goal.0));
        let mut unproven = Vec::new();
        for (place, triple) in triples.into_iter().enumerate() {
            let Some(premise) = fact(self.solver.moment, triple, |graph| rule.scope.reads(graph)) else { continue };
            let is_known = self.proven.contains_key(&premise) || !is_hidden(&Term::lent(premise.1));
            match if may_descend || is_known { self.prove(premise)? } else { None } {
                Some(step) => premises.extend((!premises.contains(&step)).then_some(step)),
                None if place < certain || !may_descend => return Ok(()),
                None => unproven.push(premise),
            }
        }
        if rule.query.is_some() && !self.holds_without(unproven, goal, rule, row)? {
            return Ok(());
        }
        let columns = rule.query.iter().flat_map(|query| query.columns.iter().zip(row));
        let bound = columns.filter(|(name, id)| **id != UNBOUND && !name.contains(' '));
        let bindings = bound.map(|(name, &id)| (name.clone(), Term::lent(id).clone())).collect();
        self.add(goal, Step { rule: Some([rule.set.clone(), rule.name.clone()]), premises, bindings, ..step(goal) });
        Err(Halt::Enough)
    }
}
