//! Bringing inferences up to date with a change: semi-naive evaluation, and Delete and Rederive (Gupta, Mumick and
//! Subrahmanian, 1993).
//!
//! Invariant: every inferred triple has a derivation without cycles, from stated triples and **suspects**, whose negations
//! hold in the current snapshot. An edit that may break a derivation makes its result a suspect. Suspects are removed with all
//! that follows from them, and what still follows is derived again. This ends if the rules are stratified, since the lowest
//! stratum is right after one pass, and nothing disturbs it again.

use std::cell::RefCell;
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::atom::{Triple, unify};
use super::batch::{Batch, QuadSet};
use super::conclusions::Conclusions;
use super::facts::{Facts, Reached};
use super::program::{Program, SUPERCLASSES};
use super::rule::{Polarity, Rule};
use super::scope::Scope;
use super::solver::{Keys, Solver};
use crate::Error;
use crate::budget::Budget;
use crate::engine::scalar::Zone;
use crate::engine::{Edit, Moment};
use crate::flow::{Flow, Halt};
use crate::memory::Reservation;
use crate::rdf::{Id, Term};
use crate::store::{Delta, Probe, Snapshot, Sorted};
use crate::work::Size;

/// The longest chain of inferences that one commit may add.
const MOST_ROUNDS: usize = 50_000;
/// How often a level may take results back, beyond once for each rule.
const MOST_RETRACTIONS: usize = 8;
/// About what a quad takes until the commit: in a set, a batch and the store, or else in the memtable.
const BYTES_IN_BULK: usize = Sorted::BYTES_A_QUAD + 48;
const BYTES_IN_MEMTABLE: usize = 500;

/// What one level has yet to do.
#[derive(Default)]
struct Agenda {
    suspects: QuadSet,
    keys: IndexMap<usize, Keys, RandomState>,
    /// How many of the added batches it has followed, and how many of the removed ones it has rechecked.
    added: usize,
    removed: usize,
    retractions: usize,
}

pub(super) struct Reasoner<'a> {
    program: &'a Program,
    moment: Moment,
    zone: Zone,
    budget: &'a Budget,
    held: RefCell<HashSet<Term>>,
    agendas: Vec<Agenda>,
    /// Each with the level that derived it.
    added: Vec<(Rc<Batch>, Option<usize>)>,
    removed: Vec<Rc<Batch>>,
    /// Inferred quads that have to go even if they still follow, since their triple has been stated or withdrawn.
    displaced: QuadSet,
    deltas: Vec<Delta>,
    /// Whether its snapshot has got runs, of which the store should get only one.
    has_runs: bool,
    bytes: usize,
    room: RefCell<Reservation>,
}

impl<'a> Reasoner<'a> {
    pub(super) fn new(program: &'a Program, edit: &Edit<'a>) -> Self {
        Self {
            program,
            moment: edit.new.clone(),
            zone: edit.zone,
            budget: edit.budget,
            held: RefCell::default(),
            agendas: (0..program.level_count).map(|_| Agenda::default()).collect(),
            added: Vec::new(),
            removed: Vec::new(),
            displaced: QuadSet::default(),
            deltas: Vec::new(),
            has_runs: false,
            bytes: 0,
            room: RefCell::default(),
        }
    }

    fn solver<'s>(&'s self, moment: &'s Moment) -> Solver<'s> {
        Solver { moment, zone: self.zone, budget: self.budget, held: &self.held, reached: Reached::default() }
    }

    /// Adds a quad to a set, within the limit on memory.
    #[inline]
    fn keep(&self, set: &mut QuadSet, graph: Id, triple: Triple) -> Result<bool, Halt> {
        let is_new = set.insert(graph, triple);
        if is_new && set.len().is_multiple_of(1024) {
            self.reserve(set.len() * BYTES_IN_BULK)?;
        }
        Ok(is_new)
    }

    fn reserve(&self, more: usize) -> Flow {
        self.budget.allow(self.bytes + more)?;
        Ok(self.room.borrow_mut().hold(self.bytes + more)?)
    }

    /// Notes a triple that a rule gave, if it is there as inferred.
    fn suspect(&self, set: &mut QuadSet, scope: &Scope, triple: Triple) -> Flow {
        scope.home_of(&self.moment.snapshot, triple).map_or(Ok(()), |home| self.keep(set, home, triple).map(drop))
    }

    /// Notes a triple that a rule gives, within the limit on memory.
    #[inline]
    fn conclude<'s>(&self, all: &mut Conclusions<'s>, (place, scope): (usize, &'s Scope), triple: Triple) -> Flow {
        all.add(place, scope, triple);
        if all.is_due() {
            all.sift();
        }
        if all.bytes().is_multiple_of(1 << 16) {
            self.reserve(all.bytes())?;
        }
        self.budget.step()
    }

    /// Has a rule evaluated whole.
    pub(super) fn start(&mut self, rule: usize) {
        self.agendas[self.program.levels[rule]].keys.entry(rule).or_default().is_everything = true;
    }

    /// Adds what a monotone rule outside the program gives now.
    pub(super) fn apply(&mut self, rule: &Rule) -> Flow {
        let mut all = Conclusions::new(&self.moment.snapshot);
        self.solver(&self.moment).derive_all(rule, &mut |triple| self.conclude(&mut all, (0, &rule.scope), triple))?;
        let (batch, _) = all.finish();
        self.edit(batch, true, None)
    }

    /// Makes suspects of all that a rule gave in an earlier state.
    pub(super) fn withdraw(&mut self, rule: &Rule, old: &Moment) -> Flow {
        let mut suspects = take(&mut self.agendas[0].suspects);
        self.solver(old).derive_all(rule, &mut |triple| self.suspect(&mut suspects, &rule.scope, triple))?;
        self.agendas[0].suspects = suspects;
        Ok(())
    }

    /// Removes all that these definitions have inferred, without a look at what follows from that.
    pub(super) fn clear<'s>(&mut self, scopes: impl Iterator<Item = &'s Arc<Scope>>) -> Flow {
        let mut all = QuadSet::default();
        for home in scopes.flat_map(|scope| &scope.homes).unique() {
            self.moment.snapshot.scan([None, None, None, Some(home)], &mut |[subject, predicate, object, _]| {
                self.budget.step()?;
                all.insert(home.id(), [subject.id(), predicate.id(), object.id()]);
                Ok(())
            })?;
        }
        self.deltas.push(all.into_batch().apply(&mut self.moment.snapshot, false, false));
        Ok(())
    }

    /// Takes note of the stated changes that have led here from `old`.
    pub(super) fn follow_stated(&mut self, old: &Moment, [removed, added]: [Batch; 2]) -> Flow {
        let mut displaced = QuadSet::default();
        for (group, set) in removed.0.iter().chain(&added.0).cartesian_product(self.program.sets.iter()) {
            let (scope, edges) = (&set.scope, self.moment.snapshot.edges(group.predicate));
            let has_some = |home: &Term| edges.estimate(&Probe { graph: Some(home.id()), ..Probe::ALL }, 1) > 0;
            if scope.is_placed_by(group.graph) && (group.len() < 4 || scope.homes.iter().any(has_some)) {
                self.budget.steps(group.len())?;
                group.triples().try_for_each(|triple| self.suspect(&mut displaced, scope, triple))?;
            }
        }
        self.displaced = displaced;
        let mut suspects = take(&mut self.agendas[0].suspects);
        self.consequences(old, &removed, &mut |scope, triple| self.suspect(&mut suspects, scope, triple))?;
        self.agendas[0].suspects = suspects;
        self.note(old, [removed, added], None)
    }

    /// Visits at least what rules gave at a moment with the help of these quads, and may not give without them.
    fn consequences(&self, moment: &Moment, batch: &Batch, visit: &mut dyn FnMut(&Scope, Triple) -> Flow) -> Flow {
        let (solver, mut keys) = (self.solver(moment), IndexMap::<usize, Keys, RandomState>::default());
        for group in &batch.0 {
            for (place, rule, used) in self.program.uses(group.graph, group.predicate, true) {
                if rule.query.is_some() {
                    add_keys(&mut keys, place, |keys| solver.keys(rule, used, group, keys))?;
                } else {
                    let is_lost = &|triple| !rule.scope.is_stated(&self.moment.snapshot, triple);
                    solver.follow(rule, used, group, Some(is_lost), &mut |triple| visit(&rule.scope, triple))?;
                }
            }
        }
        let rules = &self.program.rules;
        keys.iter()
            .try_for_each(|(&place, keys)| solver.derive(&rules[place], keys, &mut |it| visit(&rules[place].scope, it)))
    }

    /// Puts an edit on the agendas. Negations, aggregates and conditions hear of it now, while both sides are at hand.
    fn note(&mut self, old: &Moment, [removed, added]: [Batch; 2], level: Option<usize>) -> Flow {
        // For each rule, the keys that may lose results, and those that may gain some.
        let (program, mut changed) = (self.program, [(); 2].map(|()| IndexMap::<usize, Keys, RandomState>::default()));
        for (is_added, batch, moment) in [(false, &removed, old), (true, &added, &self.moment)] {
            let solver = self.solver(moment);
            for group in &batch.0 {
                for (place, rule, used) in program.uses(group.graph, group.predicate, false) {
                    let sides = if used.polarity == Polarity::Either { [true; 2] } else { [is_added, !is_added] };
                    for (changed, _) in changed.iter_mut().zip(sides).filter(|(_, is_concerned)| *is_concerned) {
                        add_keys(changed, place, |keys| solver.keys(rule, used, group, keys))?;
                    }
                }
            }
        }
        for &place in &program.with_conditions {
            let (rule, solver) = (&program.rules[place], self.solver(old));
            let Some(condition) = rule.condition() else { continue };
            for node in condition.reconsidered([old, &self.moment], [&removed, &added], self.budget)? {
                changed
                    .iter_mut()
                    .try_for_each(|it| add_keys(it, place, |keys| solver.add_focus(rule, node.id(), keys)))?;
                self.held.borrow_mut().insert(node);
            }
        }
        let [losing, gaining] = changed;
        for (place, keys) in losing {
            let (rule, mut suspects) = (&program.rules[place], take(&mut self.agendas[program.levels[place]].suspects));
            self.solver(old).derive(rule, &keys, &mut |triple| self.suspect(&mut suspects, &rule.scope, triple))?;
            self.agendas[program.levels[place]].suspects = suspects;
        }
        gaining
            .into_iter()
            .for_each(|(place, keys)| self.agendas[program.levels[place]].keys.entry(place).or_default().extend(keys));
        self.removed.extend((!removed.0.is_empty()).then(|| removed.into()));
        self.added.extend((!added.0.is_empty()).then(|| (added.into(), level)));
        Ok(())
    }

    fn edit(&mut self, batch: Batch, adds: bool, level: Option<usize>) -> Flow {
        let count = batch.len();
        if count == 0 {
            return Ok(());
        }
        self.budget.steps(count * Size::STEPS_AN_ITEM)?;
        let old = self.moment.clone();
        let as_run = adds && !self.budget.is_brief() && old.snapshot.is_worth_a_run(count);
        self.has_runs |= as_run;
        if adds {
            let text = |triple: Triple| Term::lent(triple[0]).long_len() + Term::lent(triple[2]).long_len();
            self.bytes += match count {
                ..Snapshot::BULK => {
                    batch.0.iter().flat_map(|it| it.triples()).map(|it| BYTES_IN_MEMTABLE + text(it)).sum()
                }
                _ => count * BYTES_IN_BULK,
            };
            self.reserve(0)?;
        }
        self.deltas.push(batch.apply(&mut self.moment.snapshot, adds, as_run));
        self.note(&old, if adds { [Batch::default(), batch] } else { [batch, Batch::default()] }, level)
    }

    /// Whether a conjunction gives the triple from stated triples alone, so that no loss of an inference can matter to it.
    fn follows_directly(&self, solver: &Solver<'_>, home: Id, triple: Triple) -> Result<bool, Halt> {
        for (_, rule, head) in
            self.program.heads(triple[1]).filter(|it| it.1.query.is_none() && it.1.scope.is_home(home))
        {
            let (facts, mut follows) = (Facts { only_stated: true, ..solver.facts(rule) }, false);
            unify(head, triple, &mut rule.empty_row(), |row| facts.any(&rule.body, row).map(|it| follows = it))?;
            if follows && !rule.scope.is_stated(&self.moment.snapshot, triple) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Removes the suspects that do not plainly follow, and whatever was derived with their help. Says whether there were any.
    fn retract(&mut self, suspects: QuadSet) -> Result<bool, Halt> {
        let (mut seen, mut doomed, mut next) = (QuadSet::default(), QuadSet::default(), QuadSet::default());
        let displaced = take(&mut self.displaced).into_batch();
        let solver = self.solver(&self.moment);
        let mut examine = |home, triple, is_displaced: bool, next: &mut QuadSet| -> Flow {
            if self.keep(&mut seen, home, triple)? && (is_displaced || !self.follows_directly(&solver, home, triple)?) {
                doomed.insert(home, triple);
                next.insert(home, triple);
            }
            Ok(())
        };
        for (batch, is_displaced) in [(displaced, true), (suspects.into_batch(), false)] {
            for group in &batch.0 {
                // A suspect may have gone since, with those of another level.
                let is_there = |&[subject, predicate, object]: &Triple| {
                    self.moment.snapshot.contains([subject, predicate, object, group.graph].map(Term::lent).each_ref())
                };
                group
                    .triples()
                    .filter(is_there)
                    .try_for_each(|it| examine(group.graph, it, is_displaced, &mut next))?;
            }
        }
        while next.len() > 0 {
            self.consequences(&self.moment, &take(&mut next).into_batch(), &mut |scope, triple| {
                scope
                    .home_of(&self.moment.snapshot, triple)
                    .map_or(Ok(()), |home| examine(home, triple, false, &mut next))
            })?;
        }
        drop(solver);
        let has_any = doomed.len() > 0;
        self.edit(doomed.into_batch(), false, None).map(|()| has_any)
    }

    /// One round of a level: what its rules give through the batches that they have not seen, and for their keys. Returns
    /// the last rule that gave something new.
    fn derive(&mut self, level: usize) -> Result<Option<usize>, Halt> {
        let (program, agenda) = (self.program, &mut self.agendas[level]);
        let (mut keys, added, removed) = (take(&mut agenda.keys), agenda.added, agenda.removed);
        (agenda.added, agenda.removed) = (self.added.len(), self.removed.len());
        let whole: HashSet<_> = keys.iter().filter(|(_, keys)| keys.is_everything).map(|(&place, _)| place).collect();
        let is_due = |place: usize| program.levels[place] == level && !whole.contains(&place);
        let (solver, mut all) = (self.solver(&self.moment), Conclusions::new(&self.moment.snapshot));
        let mut conclude = |place: usize, triple| self.conclude(&mut all, (place, &program.rules[place].scope), triple);
        let is_own = |from: Option<usize>| {
            level == SUPERCLASSES
                && from == Some(level)
                && program.levels.iter().filter(|it| **it == level).count() == 1
        };
        for group in self.added[added..].iter().filter(|(_, from)| !is_own(*from)).flat_map(|(batch, _)| &batch.0) {
            for (place, rule, used) in program.uses(group.graph, group.predicate, true).filter(|it| is_due(it.0)) {
                match rule.query {
                    Some(_) => add_keys(&mut keys, place, |keys| solver.keys(rule, used, group, keys))?,
                    None => solver.follow(rule, used, group, None, &mut |triple| conclude(place, triple))?,
                }
            }
        }
        for group in self.removed[removed..].iter().flat_map(|batch| &batch.0) {
            for (place, rule, head) in
                program.heads(group.predicate).filter(|it| is_due(it.0) && it.1.scope.is_placed_by(group.graph))
            {
                add_keys(&mut keys, place, |keys| {
                    solver.recheck(rule, head, group, keys, &mut |it| conclude(place, it))
                })?;
            }
        }
        for (&place, keys) in &keys {
            solver.derive(&program.rules[place], keys, &mut |triple| conclude(place, triple))?;
        }
        drop(solver);
        let (batch, last) = all.finish();
        self.edit(batch, true, Some(level)).map(|()| last)
    }

    /// Works until nothing is left to do, and adds the outcome to the edit.
    pub(super) fn finish(mut self, edit: &mut Edit<'_>) -> Flow {
        let (mut rounds, mut last) = (0, None);
        let title = |rule: Option<usize>| rule.map_or("a rule".into(), |rule| self.program.rules[rule].title());
        loop {
            let (added, removed) = (self.added.len(), self.removed.len());
            let has_work =
                |it: &Agenda| it.suspects.len() > 0 || !it.keys.is_empty() || it.added < added || it.removed < removed;
            let Some(level) = self.agendas.iter().position(has_work) else { break };
            let suspects = take(&mut self.agendas[level].suspects);
            if suspects.len() + self.displaced.len() > 0 {
                let has_retracted = self.retract(suspects)?;
                self.agendas[level].retractions += usize::from(has_retracted);
                let of_level = || self.program.levels.iter().positions(|it| *it == level);
                if self.agendas[level].retractions
                    > MOST_RETRACTIONS + self.program.levels.iter().filter(|it| **it > SUPERCLASSES + 1).count()
                {
                    let rules = of_level().take(8).map(|rule| title(Some(rule))).join(" or ");
                    let cycle = "negates or aggregates what the ontology or the ruleset infers from its own results";
                    return Err(Error::Invalid(format!("the rules cannot be stratified: {rules} {cycle}")).into());
                }
                continue;
            }
            let rule = self.derive(level).map_err(|halt| while_inferring(halt, last.map(|_| title(last))))?;
            (rounds, last) = (rounds + usize::from(rule.is_some()), rule.or(last));
            if rounds > MOST_ROUNDS {
                let cause = format!("the rules do not end: {} still infers after {MOST_ROUNDS} rounds", title(last));
                return Err(Error::OverBudget(cause).into());
            }
        }
        if !self.deltas.is_empty() {
            let delta = if self.deltas.len() == 1 { self.deltas.swap_remove(0) } else { Delta::net(&self.deltas) };
            if self.has_runs {
                edit.new.snapshot.apply(&delta);
            } else {
                edit.new = self.moment;
            }
            edit.note(delta);
        }
        Ok(())
    }
}

/// Most changes give a rule no key, and then leave it no entry.
fn add_keys(all: &mut IndexMap<usize, Keys, RandomState>, rule: usize, add: impl FnOnce(&mut Keys) -> Flow) -> Flow {
    if let Some(keys) = all.get_mut(&rule) {
        return add(keys);
    }
    let mut keys = Keys::default();
    add(&mut keys)?;
    all.extend((!keys.is_empty()).then_some((rule, keys)));
    Ok(())
}

/// The client whose update fails may not know that there are rules.
fn while_inferring(halt: Halt, last: Option<String>) -> Halt {
    match halt {
        Halt::Failed(error) if matches!(*error, Error::OverBudget(_)) => {
            let last = last.map(|rule| format!(", last {rule}")).unwrap_or_default();
            Error::OverBudget(format!("{error}, while rules were inferring{last}")).into()
        }
        other => other,
    }
}
