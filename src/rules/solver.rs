//! What one rule gives in one snapshot: for a key, through a changed triple, or for one triple of its head.

use std::cell::RefCell;

use foldhash::HashSet;

use super::atom::{Atom, Pattern, Row, Triple, UNBOUND, unify, values};
use super::batch::Group;
use super::facts::{Emit, Facts, Reached};
use super::meter::Meter;
use super::rule::{Polarity, Query, Rule, Use};
use crate::Error;
use crate::engine::scalar::Zone;
use crate::engine::{Evaluation, Moment, Remote, Reply};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Kind, Term};

/// From this many triples on, it pays to ask once whether any of them can matter.
const MANY: usize = 4;
/// A group that has one in this many of a pattern's triples is not worth following one by one.
const SHARE: usize = 4;
/// One evaluation for a key costs about as much as reading this many triples.
const TRIPLES_A_KEY: usize = 64;

/// Receives the triples that a rule gives.
pub(super) type Derive<'a> = &'a mut dyn FnMut(Triple) -> Flow;

/// Values for some of a rule's variables. Its results are wanted for each.
#[derive(Default)]
pub(super) struct Keys {
    some: HashSet<Row>,
    pub is_everything: bool,
}

impl Keys {
    pub(super) fn is_empty(&self) -> bool {
        self.some.is_empty() && !self.is_everything
    }

    pub(super) fn extend(&mut self, other: Self) {
        self.is_everything |= other.is_everything;
        self.some.extend(other.some);
    }
}

pub(super) struct Solver<'a> {
    pub moment: &'a Moment,
    pub zone: Zone,
    pub meter: &'a Meter<'a>,
    /// The terms that plans have computed, which nothing else may hold.
    pub held: &'a RefCell<HashSet<Term>>,
    pub reached: Reached,
}

struct NoServices;

impl Remote for NoServices {
    fn select(&self, _: &str, _: &str) -> Result<Reply, Halt> {
        Err(Error::Internal("a rule has called a SERVICE".into()).into())
    }
}

/// The triples of a head that RDF allows.
#[inline]
pub(super) fn instantiate(head: &[Pattern], row: &[Id], derive: Derive<'_>) -> Flow {
    let is_allowed = |triple @ [subject, predicate, _]: &Triple| {
        !triple.contains(&UNBOUND) && Term::lent(*subject).is_node() && Term::lent(*predicate).kind() == Kind::Iri
    };
    head.iter().map(|pattern| values(pattern, row)).filter(is_allowed).try_for_each(derive)
}

impl Rule {
    pub(super) fn empty_row(&self) -> Row {
        Row::from_elem(UNBOUND, self.width)
    }
}

impl Solver<'_> {
    pub(super) fn facts<'a>(&'a self, rule: &'a Rule) -> Facts<'a> {
        Facts {
            snapshot: &self.moment.snapshot,
            scope: &rule.scope,
            only_stated: false,
            budget: self.meter.budget,
            reached: &self.reached,
        }
    }

    /// Emits at least the solutions that agree with the row.
    pub(super) fn solutions(&self, rule: &Rule, row: &mut [Id], emit: Emit<'_>) -> Flow {
        let Some(query @ Query { plan, columns, condition, .. }) = &rule.query else {
            return self.facts(rule).join(&rule.body, row, emit);
        };
        // A rule whose model has gone gives nothing.
        if plan.check_models(&self.moment.models).is_err() {
            return Ok(());
        }
        let (&Self { moment, zone, meter: &Meter { budget, .. }, held, .. }, mut solution) = (self, rule.empty_row());
        let this = condition.as_ref().zip(columns.iter().position(|name| name == "this"));
        let key: Vec<_> = key_of(query, row).into_iter().map(|id| (id != UNBOUND).then(|| Term::lent(id))).collect();
        budget.steps(TRIPLES_A_KEY / 4)?;
        budget.releasing(|| {
            Evaluation { moment, zone, budget, remote: &NoServices }.run_for_key(plan, &[], &key, &mut |columns| {
                for ((term, id), is_key) in columns.iter().zip(&mut solution).zip(&query.is_key) {
                    *id = term.as_ref().map_or(UNBOUND, Term::id);
                    // A key comes from the store, or from the plan's own VALUES.
                    if let Some(term) = term.as_ref().filter(|term| !is_key && term.entry().is_some()) {
                        budget.steps(term.long_len() / 16)?;
                        budget.hold(&[Some(term.lend())])?;
                        held.borrow_mut().insert(term.clone());
                    }
                }
                match this {
                    Some((condition, this)) if !condition.holds(solution[this], moment, budget)? => Ok(()),
                    _ => emit(&mut solution),
                }
            })
        })
    }

    /// All that the rule gives for these keys.
    pub(super) fn derive(&self, rule: &Rule, keys: &Keys, derive: Derive<'_>) -> Flow {
        let _charge = self.meter.charge(&rule.set);
        let mut solve = |mut row: Row| self.solutions(rule, &mut row, &mut |row| instantiate(&rule.head, row, derive));
        if keys.is_everything { solve(rule.empty_row()) } else { keys.some.iter().cloned().try_for_each(solve) }
    }

    pub(super) fn derive_all(&self, rule: &Rule, derive: Derive<'_>) -> Flow {
        self.derive(rule, &Keys { is_everything: true, ..Keys::default() }, derive)
    }

    /// With more, it is quicker to evaluate a plan whole.
    fn most_keys(&self) -> usize {
        MANY * TRIPLES_A_KEY + self.moment.snapshot.len() / TRIPLES_A_KEY
    }

    /// Adds a key, or gives up on keys once the whole rule would be quicker.
    fn add_key(&self, query: &Query, row: &[Id], keys: &mut Keys) -> Flow {
        let key = key_of(query, row);
        let is_empty = key.iter().all(|&id| id == UNBOUND);
        keys.some.insert(key);
        keys.is_everything |= is_empty || keys.some.len() > self.most_keys();
        if keys.is_everything { Err(Halt::Enough) } else { Ok(()) }
    }

    /// Adds the key of a focus node, for a rule with a condition.
    pub(super) fn add_focus(&self, rule: &Rule, node: Id, keys: &mut Keys) -> Flow {
        let (Some(query), mut row) = (&rule.query, rule.empty_row()) else { return Ok(()) };
        query.columns.iter().zip(&mut row).filter(|(name, _)| *name == "this").for_each(|(_, id)| *id = node);
        stopped(self.add_key(query, &row, keys)).map(drop)
    }

    /// Adds the keys of at least the solutions that a group can change through one use of a plan.
    pub(super) fn keys(&self, rule: &Rule, used: &Use, group: &Group, keys: &mut Keys) -> Flow {
        let (Some(query), false) = (&rule.query, keys.is_everything) else { return Ok(()) };
        let _charge = self.meter.charge(&rule.set);
        let (facts, row) = (self.facts(rule), &mut rule.empty_row());
        let flow = unify(&used.pattern, [UNBOUND, group.predicate, UNBOUND], row, |row| {
            if group.len() >= MANY && !(facts.may_match(&used.tests, row) && facts.may_match(&used.context, row)) {
                return Ok(());
            }
            if group.len() > self.most_keys() {
                keys.is_everything = true;
                return Ok(());
            }
            // The search for keys must not cost more than evaluating the plan whole.
            let too_dear = self.meter.budget.spent() + (self.most_keys() * TRIPLES_A_KEY / MANY) as u64;
            let emit = &mut |row: &mut [Id]| {
                if used.polarity == Polarity::Adds && self.meter.budget.spent() > too_dear {
                    keys.is_everything = true;
                    return Err(Halt::Enough);
                }
                let is_new = !keys.some.contains(&key_of(query, row));
                if is_new && facts.any(&used.tests, row)? { self.add_key(query, row, keys) } else { Ok(()) }
            };
            group.triples().try_for_each(|triple| {
                self.meter.budget.step()?;
                unify(&used.pattern, triple, row, |row| facts.join(&used.context, row, emit))
            })
        });
        stopped(flow).map(drop)
    }

    /// Derives what a conjunction gives with those triples of a group that are `wanted` in the place of one use. Without
    /// that test it may derive more, and says whether that was all that the rule gives.
    pub(super) fn follow(
        &self,
        rule: &Rule,
        used: &Use,
        group: &Group,
        wanted: Option<&dyn Fn(Triple) -> bool>,
        derive: Derive<'_>,
    ) -> Result<bool, Halt> {
        let (_charge, mut is_whole) = (self.meter.charge(&rule.set), false);
        let (facts, emit) = (self.facts(rule), &mut |row: &mut [Id]| instantiate(&rule.head, row, derive));
        unify(&used.pattern, [UNBOUND, group.predicate, UNBOUND], &mut rule.empty_row(), |row| {
            if group.len() >= MANY {
                let most = group.len() * SHARE;
                if !facts.may_match(&used.context, row) {
                    return self.meter.budget.step();
                } else if wanted.is_none() && facts.count(values(&used.pattern, row), most) < most {
                    let atoms = [&used.context[..], &[Atom::Triple(used.pattern.clone())]].concat();
                    is_whole = used.pattern[1].constant().is_some();
                    return facts.join(&atoms, row, emit);
                }
            }
            group.triples().try_for_each(|triple| {
                self.meter.budget.step()?;
                unify(&used.pattern, triple, row, |row| match wanted {
                    Some(wanted) if !facts.may_match(&used.context, row) || !wanted(triple) => Ok(()),
                    _ => facts.join(&used.context, row, emit),
                })
            })
        })?;
        // The use of an edge on a path leaves out the solutions in which that path is empty.
        Ok(is_whole && !rule.body.iter().any(|atom| matches!(atom, Atom::Reach(..))))
    }

    /// Looks for the triples of a group as values of one pattern of the head. A conjunction derives those that it gives,
    /// and for a plan their keys are added.
    pub(super) fn recheck(
        &self,
        rule: &Rule,
        head: &Pattern,
        group: &Group,
        keys: &mut Keys,
        derive: Derive<'_>,
    ) -> Flow {
        let _charge = self.meter.charge(&rule.set);
        let facts = self.facts(rule);
        let flow = unify(head, [UNBOUND, group.predicate, UNBOUND], &mut rule.empty_row(), |row| {
            if keys.is_everything || group.len() >= MANY && !facts.may_match(&rule.body, row) {
                return Ok(());
            }
            group.triples().try_for_each(|triple| {
                self.meter.budget.step()?;
                unify(head, triple, row, |row| match &rule.query {
                    _ if !facts.any(&rule.body, row)? => Ok(()),
                    Some(query) => self.add_key(query, row, keys),
                    None => derive(triple),
                })
            })
        });
        stopped(flow).map(drop)
    }
}

fn key_of(query: &Query, row: &[Id]) -> Row {
    query.is_key.iter().zip(row).map(|(&is_key, &id)| if is_key { id } else { UNBOUND }).collect()
}
