//! Finding the inferences that a change may have undone, and removing them.

use std::mem::take;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::{BYTES_IN_BULK, Reasoner, add_keys};
use crate::engine::Moment;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::rules::atom::{Triple, unify};
use crate::rules::batch::{Batch, QuadSet};
use crate::rules::facts::Facts;
use crate::rules::rule::Rule;
use crate::rules::scope::Scope;
use crate::rules::solver::{Keys, Solver};
use crate::store::Probe;

impl Reasoner<'_> {
    /// Adds a quad to a set, within the limit on memory.
    #[inline]
    fn keep(&self, set: &mut QuadSet, graph: Id, triple: Triple) -> Result<bool, Halt> {
        let is_new = set.insert(graph, triple);
        if is_new && set.len().is_multiple_of(1024) {
            self.reserve(set.len() * BYTES_IN_BULK)?;
        }
        Ok(is_new)
    }

    /// Notes a triple that a rule gave, if it is there as inferred.
    pub(super) fn suspect(&self, set: &mut QuadSet, scope: &Scope, triple: Triple) -> Flow {
        scope.home_of(&self.moment.snapshot, triple).map_or(Ok(()), |home| self.keep(set, home, triple).map(drop))
    }

    /// Makes suspects of all that a rule gave in an earlier state.
    pub(in crate::rules) fn withdraw(&mut self, rule: &Rule, old: &Moment) -> Flow {
        let mut suspects = take(&mut self.agendas[0].suspects);
        self.solver(old).derive_all(rule, &mut |triple| self.suspect(&mut suspects, &rule.scope, triple))?;
        self.agendas[0].suspects = suspects;
        Ok(())
    }

    fn inferred_in<'s>(&self, scopes: impl Iterator<Item = &'s Arc<Scope>>, all: &mut QuadSet) -> Flow {
        scopes.flat_map(|scope| &scope.homes).unique().try_for_each(|home| {
            self.moment.snapshot.scan([None, None, None, Some(home)], &mut |[subject, predicate, object, _]| {
                all.insert(home.id(), [subject.id(), predicate.id(), object.id()]);
                self.budget.step()
            })
        })
    }

    /// Removes all that these definitions have inferred, without a look at what follows from that.
    pub(in crate::rules) fn clear<'s>(&mut self, scopes: impl Iterator<Item = &'s Arc<Scope>>) -> Flow {
        let mut all = QuadSet::default();
        self.inferred_in(scopes, &mut all)?;
        self.deltas.push(all.into_batch().apply(&mut self.moment.snapshot, false, false));
        Ok(())
    }

    /// Withdraws what a definition has inferred, without running its rules.
    pub(in crate::rules) fn forget(&mut self, scope: &Arc<Scope>) -> Flow {
        if !self.program.rules.values().any(|rule| rule.scope.reads(scope.homes[0].id())) {
            return self.clear([scope].into_iter());
        }
        let mut suspects = take(&mut self.agendas[0].suspects);
        self.inferred_in([scope].into_iter(), &mut suspects)?;
        self.agendas[0].suspects = suspects;
        Ok(())
    }

    /// Takes note of the stated changes that have led here from `old`.
    pub(in crate::rules) fn follow_stated(&mut self, old: &Moment, [removed, added]: [Batch; 2]) -> Flow {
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

    /// Whether a conjunction gives the triple from stated triples alone, so that no loss of an inference can matter to it.
    fn follows_directly(&self, solver: &Solver<'_>, home: Id, triple: Triple) -> Result<bool, Halt> {
        for (_, rule, head) in
            self.program.heads(triple[1]).filter(|it| it.1.query.is_none() && it.1.scope.is_home(home))
        {
            let _charge = self.meter.charge(&rule.set);
            let (facts, mut follows) = (Facts { only_stated: true, ..solver.facts(rule) }, false);
            unify(head, triple, &mut rule.empty_row(), |row| facts.any(&rule.body, row).map(|it| follows = it))?;
            let ([subject, predicate, object], scope) = (triple, &rule.scope);
            if follows
                && !(scope.reads_target && scope.is_restated(&self.moment.snapshot, predicate, [subject, object]))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Removes the suspects that do not plainly follow, and whatever was derived with their help. Says whether there were any.
    pub(super) fn retract(&mut self, suspects: QuadSet) -> Result<bool, Halt> {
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
}
