//! Bringing inferences up to date with a change: semi-naive evaluation, and Delete and Rederive (Gupta, Mumick and
//! Subrahmanian, 1993).
//!
//! Invariant: every inferred triple has a derivation without cycles, from stated triples and **suspects**, whose negations
//! hold in the current snapshot. An edit that may break a derivation makes its result a suspect. Suspects are removed with all
//! that follows from them, and what still follows is derived again. This ends if the rules are stratified, since the lowest
//! stratum is right after one pass, and nothing disturbs it again.

mod deletion;

use std::cell::RefCell;
use std::mem::take;
use std::rc::Rc;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::atom::Triple;
use super::batch::{Batch, QuadSet};
use super::conclusions::Conclusions;
use super::facts::Reached;
use super::given::{DEAR, Given};
use super::meter::Meter;
use super::program::{Program, SUPERCLASSES};
use super::rule::{Polarity, Rule};
use super::scope::Scope;
use super::solver::{Keys, Solver};
use super::strata::unstratified;
use crate::Error;
use crate::budget::Budget;
use crate::engine::scalar::Zone;
use crate::engine::{Edit, Moment};
use crate::flow::{Flow, Halt};
use crate::memory::Reservation;
use crate::rdf::{Id, Term};
use crate::store::{Delta, Snapshot, Sorted};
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
    meter: &'a Meter<'a>,
    budget: &'a Budget,
    held: RefCell<HashSet<Term>>,
    agendas: Vec<Agenda>,
    /// Each with the level that derived it.
    added: Vec<(Rc<Batch>, Option<usize>)>,
    removed: Vec<Rc<Batch>>,
    /// Inferred quads that have to go even if they still follow, since their triple has been stated or withdrawn.
    displaced: QuadSet,
    given: Given,
    /// The predicate of some removed triple that was dear to recheck.
    dear: Option<Id>,
    deltas: Vec<Delta>,
    /// Whether its snapshot has got runs, of which the store should get only one.
    has_runs: bool,
    bytes: usize,
    room: RefCell<Reservation>,
}

impl<'a> Reasoner<'a> {
    pub(super) fn new(program: &'a Program, given: Given, edit: &Edit<'_>, meter: &'a Meter<'a>) -> Self {
        Self {
            program,
            moment: edit.new.clone(),
            zone: edit.zone,
            meter,
            budget: meter.budget,
            held: RefCell::default(),
            agendas: (0..program.level_count).map(|_| Agenda::default()).collect(),
            added: Vec::new(),
            removed: Vec::new(),
            displaced: QuadSet::default(),
            given,
            dear: None,
            deltas: Vec::new(),
            has_runs: false,
            bytes: 0,
            room: RefCell::default(),
        }
    }

    fn solver<'s>(&'s self, moment: &'s Moment) -> Solver<'s> {
        Solver { moment, zone: self.zone, meter: self.meter, held: &self.held, reached: Reached::default() }
    }

    fn reserve(&self, more: usize) -> Flow {
        self.budget.allow(self.bytes + more)?;
        Ok(self.room.borrow_mut().hold(self.bytes + more)?)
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
            let _charge = self.meter.charge(&rule.set);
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

    /// One round of a level: what its rules give through the batches that they have not seen, and for their keys. Returns
    /// the last rule that gave something new.
    fn derive(&mut self, level: usize) -> Result<Option<usize>, Halt> {
        let (program, agenda) = (self.program, &mut self.agendas[level]);
        let (mut keys, added, removed) = (take(&mut agenda.keys), agenda.added, agenda.removed);
        (agenda.added, agenda.removed) = (self.added.len(), self.removed.len());
        let mut whole: HashSet<_> =
            keys.iter().filter(|(_, keys)| keys.is_everything).map(|(&place, _)| place).collect();
        let is_due = |place: usize, whole: &HashSet<_>| program.levels[place] == level && !whole.contains(&place);
        let (solver, mut all) = (self.solver(&self.moment), Conclusions::new(&self.moment.snapshot));
        let mut conclude = |place: usize, triple| self.conclude(&mut all, (place, &program.rules[place].scope), triple);
        let is_own = |from: Option<usize>| {
            level == SUPERCLASSES
                && from == Some(level)
                && program.levels.iter().filter(|it| **it == level).count() == 1
        };
        for group in self.added[added..].iter().filter(|(_, from)| !is_own(*from)).flat_map(|(batch, _)| &batch.0) {
            for (place, rule, used) in program.uses(group.graph, group.predicate, true) {
                match rule.query {
                    _ if !is_due(place, &whole) => {}
                    Some(_) => add_keys(&mut keys, place, |keys| solver.keys(rule, used, group, keys))?,
                    None => whole.extend(
                        solver.follow(rule, used, group, None, &mut |it| conclude(place, it))?.then_some(place),
                    ),
                }
            }
        }
        let mut dear = self.dear;
        for group in self.removed[removed..].iter().flat_map(|batch| &batch.0) {
            // A solution that is new in this commit is found from its cause.
            if self.given.is_never(group.predicate) {
                continue;
            }
            let before = self.budget.spent();
            for (place, rule, head) in
                program.heads(group.predicate).filter(|it| is_due(it.0, &whole) && it.1.scope.is_placed_by(group.graph))
            {
                add_keys(&mut keys, place, |keys| {
                    solver.recheck(rule, head, group, keys, &mut |it| conclude(place, it))
                })?;
            }
            if self.budget.spent() - before >= DEAR && self.given.lacks(group.predicate) {
                dear = Some(group.predicate);
            }
        }
        for (&place, keys) in &keys {
            solver.derive(&program.rules[place], keys, &mut |triple| conclude(place, triple))?;
        }
        drop(solver);
        self.dear = dear;
        all.predicates().for_each(|predicate| self.given.note(predicate));
        let (batch, last) = all.finish();
        self.edit(batch, true, Some(level)).map(|()| last)
    }

    /// Works until nothing is left to do, and adds the outcome to the edit. `is_new` is whether the program is.
    pub(super) fn finish(mut self, edit: &mut Edit<'_>, is_new: bool) -> Result<Given, Halt> {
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
                    of_level().take(1).for_each(|rule| self.meter.accuse(&self.program.rules[rule].set));
                    return Err(unstratified(&format!("{rules} {cycle}")));
                }
                continue;
            }
            let rule = self.derive(level).map_err(|halt| while_inferring(halt, last.map(|_| title(last))))?;
            (rounds, last) = (rounds + usize::from(rule.is_some()), rule.or(last));
            if rounds > MOST_ROUNDS {
                let cause = format!("the rules do not end: {} still infers after {MOST_ROUNDS} rounds", title(last));
                last.into_iter().for_each(|rule| self.meter.accuse(&self.program.rules[rule].set));
                return Err(Error::OverBudget(cause).into());
            }
        }
        let mut added = self.added.iter().flat_map(|(batch, _)| &batch.0);
        if self.program.cycles.as_ref().is_some_and(|cycles| is_new || added.any(|group| cycles.depend_on(group))) {
            self.program.check_cycles(&self.solver(&self.moment))?;
        }
        let mut given = take(&mut self.given);
        if let Some(predicate) = self.dear {
            given.learn(
                predicate,
                self.program,
                &Solver { meter: &Meter::idle(self.budget), ..self.solver(&self.moment) },
            )?;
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
        Ok(given)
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
