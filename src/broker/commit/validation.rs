//! Bringing a transaction up to date with the commits since it began, at a cost that follows those commits.
//!
//! Afterwards it is what the same update would make on the new state. A quad is present after an operation if that inserts
//! it, or if it was present before and the operation does not delete it. So only quads for which one of those three facts
//! has changed are looked at, one operation after the other. What a WHERE asks for changes only if that is a temporary
//! view; without one, other solutions are a conflict.

use foldhash::HashSet;

use super::forget;
use super::transaction::{STEPS_A_QUAD, Transaction, in_every_graph};
use super::update::{Operation, Update};
use crate::broker::config::Config;
use crate::engine::{Budget, Moment, TemporaryView, Work};
use crate::flow::Halt;
use crate::memory::Reservation;
use crate::rdf::{Id, Quad, Term};
use crate::store::{Delta, Snapshot, Sorted};
use crate::weights::{Weights, net};
use crate::work::{Size, contain};

/// The predicates of all quads that an update may read or write, or `None` for any. Other quads are nothing to it.
pub(super) struct Footprint(Option<HashSet<Term>>);

impl Footprint {
    pub(super) fn of(update: &Update) -> Self {
        let each = update.operations.iter().map(|operation| match operation {
            Operation::Insert(quads) | Operation::Delete(quads) => {
                Some(quads.iter().map(|quad| &quad.0[1]).collect::<HashSet<_>>().into_iter().cloned().collect())
            }
            Operation::Modify(modify, arguments) => modify.predicates(arguments),
            Operation::ForEach(each) => each.predicates(),
            _ => None,
        });
        let each = each.collect::<Option<Vec<Vec<_>>>>().filter(|_| update.replacement.is_none());
        Self(each.map(|all| all.into_iter().flatten().collect()))
    }

    pub(super) fn has(&self, quad: &Quad) -> bool {
        self.0.as_ref().is_none_or(|predicates| predicates.contains(&quad.0[1]))
    }
}

/// One operation of a transaction.
pub(super) struct Layer {
    /// The state that it works on.
    pub before: Moment,
    /// What it deletes, and what it inserts.
    pub requested: [Requested; 2],
    pub view: Option<TemporaryView>,
}

/// The quads that an operation asks to delete, or to insert.
#[derive(Default)]
pub(super) struct Requested {
    fixed: Sorted,
    /// With how many solutions ask for each.
    weights: Weights<Quad>,
}

fn ids(quad: &Quad) -> [Id; 4] {
    quad.terms().map(Term::id)
}

impl Requested {
    pub(super) fn fixed(fixed: Sorted) -> Self {
        Self { fixed, ..Self::default() }
    }

    pub(super) fn weighted(quads: Vec<(Quad, i64)>) -> Self {
        let mut requested = Self::default();
        quads.iter().for_each(|(quad, weight)| _ = requested.weights.add(quad, *weight));
        requested
    }

    fn contains(&self, quad: &Quad) -> bool {
        self.fixed.contains(quad.terms()) || self.weights.get(quad) > 0
    }
}

impl Layer {
    fn deletes(&self, quad: &Quad, operation: &Operation, update: &Update, config: &Config) -> Result<bool, Halt> {
        let (graph, rights, [deleted, _]) = (quad.graph(), update.caller.rights(), &self.requested);
        if let Operation::Replace(graphs, _) = operation {
            let is_there = graphs.contains(graph) && (rights.read.contains(graph) || rights.write.contains(graph));
            return if is_there { Ok(update.caller.may_write(graph).map(|()| true)?) } else { Ok(false) };
        }
        let mut triple = quad.clone();
        triple.0[3] = Term::default_graph().clone();
        let is_in_union = operation.deletes_from_the_union(config) && deleted.contains(&triple);
        Ok((is_in_union || deleted.contains(quad)) && rights.write.contains(graph))
    }

    /// Moves `before` past a change. Returns the quads whose fate may have changed, or `None` for a conflict.
    fn advance(
        &mut self,
        delta: &Delta,
        (operation, update, config): (&Operation, &Update, &Config),
        [budget, checking]: [&Budget; 2],
    ) -> Result<Option<Vec<Quad>>, Halt> {
        budget.steps(delta.len() * STEPS_A_QUAD)?;
        let old = self.before.clone();
        self.before.snapshot.apply(delta);
        let mut touched: Vec<_> = delta.weighted().map(|(quad, _)| quad.clone()).collect();
        let conflicts = match (operation, &mut self.view) {
            (Operation::Modify(modify, _), Some(view)) => {
                let requests = contain(|| modify.push(view, [&old, &self.before], delta, budget))?;
                for (is_deletion, (requested, quads)) in
                    [true, false].into_iter().zip(self.requested.iter_mut().zip(requests))
                {
                    quads.iter().for_each(|(quad, weight)| _ = requested.weights.add(quad, *weight));
                    let mut quads: Vec<_> = quads.into_iter().map(|(quad, _)| quad).collect();
                    if is_deletion && operation.deletes_from_the_union(config) {
                        quads = in_every_graph(update, &quads, &self.before.snapshot)?;
                    }
                    quads.iter().try_for_each(|quad| update.caller.may_write(quad.graph()))?;
                    touched.append(&mut quads);
                }
                false
            }
            (Operation::Modify(modify, arguments), None) => {
                contain(|| modify.may_be_changed_by(delta, arguments, &old, config.zone, checking)).unwrap_or(true)
            }
            (Operation::Forget(subjects), _) => forget::may_differ(subjects, delta),
            (Operation::ForEach(each), _) => each.may_be_changed_by(delta),
            _ => false,
        };
        Ok((!conflicts).then_some(touched))
    }
}

impl Transaction {
    /// Returns false for a conflict. After that, or an error, the transaction is of no use.
    pub(super) fn validate(
        &mut self,
        update: &Update,
        since: &Delta,
        config: &Config,
        budget: &Budget,
    ) -> Result<bool, Halt> {
        let mut room = Reservation::default();
        room.cover(since.listing_bytes())?;
        if since.weighted().flat_map(|(quad, _)| &quad.0).any(|term| self.adopted.contains(term)) {
            return Ok(false);
        }
        // Finding out whether a WHERE has other solutions is worth no more than evaluating it again.
        let checking = match budget.is_brief() {
            true => config.brief_budget(Work::Update, self.steps.min(config.inline_steps)),
            false => config.budget(Work::Update).briefly(self.steps, config.limits.update_time),
        };
        let footprint = self.footprint.get_or_insert_with(|| Footprint::of(update));
        budget.steps(since.len() * STEPS_A_QUAD)?;
        let part = |is_within| {
            since.changes().iter().filter(|it| footprint.has(&it.quad) == is_within).cloned().collect::<Delta>()
        };
        let (all, since, elsewhere) = (since, part(true), part(false));
        self.snapshot.apply(&elsewhere);
        let mut delta = since.clone();
        for (index, operation) in update.operations.iter().enumerate() {
            if delta.is_empty() {
                break;
            }
            let [layer, later @ ..] = &mut self.layers[index..] else { return Ok(false) };
            let Some(mut touched) = layer.advance(&delta, (operation, update, config), [budget, &checking])? else {
                return Ok(false);
            };
            touched.sort_unstable_by_key(ids);
            touched.dedup();
            budget.steps(touched.len() * STEPS_A_QUAD)?;
            let (after, mut changes) = (later.first().map_or(&self.snapshot, |next| &next.before.snapshot), Vec::new());
            for quad in &touched {
                let stays =
                    layer.before.snapshot.contains(quad.terms()) && !layer.deletes(quad, operation, update, config)?;
                let is_present = stays || layer.requested[1].contains(quad);
                changes.push((quad, i64::from(is_present) - i64::from(after.contains(quad.terms()))));
            }
            delta = Delta::from_weighted(changes);
        }
        self.snapshot.apply(&delta);
        if let Some(derived) = &mut self.derived {
            derived.fall_behind(all, [&elsewhere, &delta]);
        }
        let amendments = net(delta.weighted().chain(since.weighted().map(|(quad, weight)| (quad, -weight))).collect());
        if !amendments.is_empty() {
            self.delta.amend(amendments);
            self.encoded = None;
        }
        budget.steps(checking.spent() as usize).map(|()| true)
    }

    /// A small change moves to the base that the store has by now. A large one would hold up the writer, and keeps its own.
    pub(super) fn move_onto(&mut self, current: &Snapshot) {
        let (snapshot, delta) = self.result();
        if !snapshot.shares_base_with(current) && Size::items(delta.len()).is_brief() {
            self.rebase(current.clone());
        }
    }
}

#[cfg(test)]
mod tests;
