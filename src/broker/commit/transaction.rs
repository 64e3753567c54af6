//! An update carried out on a private snapshot. Until the writer commits the transaction, nothing has changed.

use std::borrow::Cow;

use bytes::Bytes;
use foldhash::HashSet;
use smallvec::SmallVec;

use super::forget;
use super::triggers::{Derived, Triggers};
use super::update::{Graphs, Operation, Update};
use super::validation::{Footprint, Layer, Requested};
use crate::broker::config::Config;
use crate::broker::services::Services;
use crate::engine::{Budget, Evaluation, Moment};
use crate::flow::Halt;
use crate::memory::{Class, Reservation};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, Snapshot, Sorted, relabel};
use crate::work::{Size, contain};

pub(super) const STEPS_A_QUAD: usize = Size::STEPS_AN_ITEM;

/// What a quad takes in the memtable.
const BYTES_A_QUAD: usize = 500;
/// A deleted one has its terms already.
const BYTES_A_DELETION: usize = 400;

pub(super) struct Transaction {
    /// The result of its stated changes, and those changes.
    pub snapshot: Snapshot,
    pub delta: Delta,
    /// Set if triggers take part.
    pub derived: Option<Box<Derived>>,
    /// The delta that is committed, as the log takes it, if that is known.
    pub encoded: Option<Vec<Bytes>>,
    /// One for each operation, if the transaction is made in the background and so may have to be validated.
    pub layers: Vec<Layer>,
    /// Known from its first validation on.
    pub footprint: Option<Footprint>,
    /// The stored blank nodes that a document has taken over, because no other graph used them.
    pub adopted: HashSet<Term>,
    /// What it took to make.
    pub steps: u64,
}

impl Transaction {
    /// Each operation collects its quads, then deletes, then inserts, and sees the operations before it.
    pub(super) fn new(update: &Update, mut moment: Moment, config: &Config, budget: &Budget) -> Result<Self, Halt> {
        let in_background = !budget.is_brief();
        let remote = &Services { config, replies: &update.replies, may_wait: in_background };
        let (mut deltas, mut layers, mut adopted) = (SmallVec::<[Delta; 2]>::new(), Vec::new(), HashSet::default());
        for operation in &update.operations {
            let lend = |quads| budget.steps(Vec::len(quads) * STEPS_A_QUAD).map(|()| Cow::from(quads));
            let mut followed = None;
            let [mut delete, insert] = match operation {
                Operation::Insert(quads) => [Cow::default(), lend(quads)?],
                Operation::Delete(quads) => [lend(quads)?, Cow::default()],
                Operation::Forget(subjects) => {
                    subjects.iter().try_for_each(|[_, graph]| update.caller.may_write(graph))?;
                    [forget::descriptions(subjects, &moment.snapshot, budget, STEPS_A_QUAD)?.into(), Cow::default()]
                }
                Operation::Replace(graphs, quads) => {
                    let (stored, mut document) = (contents(update, graphs, &moment.snapshot, budget)?, lend(quads)?);
                    adopted.extend(relabel(document.to_mut(), &stored, &moment.snapshot, budget)?);
                    [stored.into(), document]
                }
                Operation::Modify(modify, arguments) => {
                    let evaluation = &Evaluation { moment: &moment, zone: config.zone, budget, remote };
                    followed = contain(|| modify.follow(evaluation))?;
                    let quads = match &followed {
                        Some((_, requests)) => {
                            requests.each_ref().map(|it| it.iter().map(|(quad, _)| quad.clone()).collect())
                        }
                        None => contain(|| modify.quads(arguments, evaluation))?,
                    };
                    budget.steps(quads.iter().map(Vec::len).sum::<usize>() * STEPS_A_QUAD)?;
                    quads.map(Cow::from)
                }
                Operation::ForEach(each) => {
                    let evaluation = &Evaluation { moment: &moment, zone: config.zone, budget, remote };
                    contain(|| each.quads(update, config, evaluation))?.map(Cow::from)
                }
                Operation::Load { .. } => Default::default(),
            };
            let mut named = None;
            if operation.deletes_from_the_union(config) {
                let copies = in_every_graph(update, &delete, &moment.snapshot)?;
                named = Some(std::mem::replace(&mut delete, copies.into()));
            }
            for run in [&delete, &insert].into_iter().flat_map(|quads| quads.chunk_by(|a, b| a.graph() == b.graph())) {
                update.caller.may_write(run[0].graph())?;
            }
            let _room = reserve(delete.len(), insert.len(), followed.is_some())?;
            let is_bulk = delete.len() + insert.len() >= Snapshot::BULK;
            let sorted = (is_bulk || in_background).then(|| [&delete, &insert].map(|quads| Sorted::new(quads)));
            if let Some([deleted, inserted]) = sorted.clone().filter(|_| in_background) {
                let (view, requested) = match followed {
                    Some((view, requests)) => (Some(view), requests.map(Requested::weighted)),
                    // Its graphs say what it deletes.
                    None if matches!(operation, Operation::Replace(..)) => {
                        (None, [Sorted::default(), inserted].map(Requested::fixed))
                    }
                    None => (None, [named.map_or(deleted, |it| Sorted::new(&it)), inserted].map(Requested::fixed)),
                };
                layers.push(Layer { before: moment.clone(), requested, view });
            }
            deltas.push(match sorted.filter(|_| is_bulk) {
                Some([delete, insert]) => moment.snapshot.edit_in_bulk(&delete, &insert),
                None => moment.snapshot.edit(delete.into_owned(), insert.into_owned()),
            });
        }
        let delta = if deltas.len() == 1 { deltas.swap_remove(0) } else { Delta::net(&deltas) };
        Ok(Self {
            snapshot: moment.snapshot,
            delta,
            derived: None,
            encoded: None,
            layers,
            footprint: None,
            adopted,
            steps: budget.spent(),
        })
    }

    /// The update, and then the triggers.
    pub(super) fn with_triggers(
        update: &Update,
        moment: Moment,
        triggers: &Triggers,
        config: &Config,
        budget: &Budget,
    ) -> Result<Self, Halt> {
        let before = triggers.take_part_in(update).then(|| moment.clone());
        let mut transaction = Self::new(update, moment, config, budget)?;
        if let Some(before) = before {
            let stated = (before, &transaction.snapshot, &transaction.delta);
            transaction.derived = Some(Derived::new(triggers, update, stated, config, budget)?.into());
        }
        Ok(transaction)
    }

    /// The snapshot and the delta that are committed.
    pub(super) fn result(&self) -> (&Snapshot, &Delta) {
        self.derived.as_ref().map_or((&self.snapshot, &self.delta), |it| (&it.snapshot, &it.delta))
    }

    /// Makes its result anew from the state that it is committed on.
    pub(super) fn rebase(&mut self, mut current: Snapshot) {
        current.apply(self.result().1);
        *self.derived.as_mut().map_or(&mut self.snapshot, |it| &mut it.snapshot) = current;
    }

    /// Lets the triggers follow the validations so far. On error nothing changes.
    pub(super) fn catch_up(&mut self, update: &Update, config: &Config, budget: &Budget) -> Result<(), Halt> {
        if let Some(derived) = &mut self.derived
            && derived.catch_up(update, &self.delta, config, budget)?
        {
            self.encoded = None;
        }
        Ok(())
    }
}

/// Room for an operation that deletes and inserts so many quads. A temporary view keeps each of them in a table.
fn reserve(deleted: usize, inserted: usize, is_followed: bool) -> Result<[Reservation; 2], Halt> {
    let bytes = |quads: usize, bulk: usize, each: usize| {
        if is_followed { quads * each } else { (quads * each).min(bulk * each + quads * Sorted::BYTES_A_QUAD) }
    };
    // Deleting is the way out of a shortage.
    let mut room = [Reservation::default(), Reservation::urgent(Class::Requests)];
    room[0].cover(bytes(inserted, Snapshot::BULK, BYTES_A_QUAD))?;
    let [all, replaced] = [deleted, inserted].map(|quads| bytes(quads, Snapshot::BULK_REMOVAL, BYTES_A_DELETION));
    room[1].cover(all.saturating_sub(replaced))?;
    Ok(room)
}

impl Operation {
    pub(super) fn deletes_from_the_union(&self, config: &Config) -> bool {
        config.union_default_graph && !matches!(self, Self::Replace(..) | Self::Forget(_) | Self::ForEach(_))
    }
}

/// The quads of some graphs. To the caller, a graph that it can neither read nor write does not exist.
fn contents(update: &Update, graphs: &Graphs, snapshot: &Snapshot, budget: &Budget) -> Result<Vec<Quad>, Halt> {
    let rights = update.caller.rights();
    let names: Vec<&Term> = match graphs {
        Graphs::One(name) => vec![name],
        _ => snapshot
            .graphs()
            .filter(|it| graphs.contains(it) && (rights.read.contains(it) || rights.write.contains(it)))
            .collect(),
    };
    let mut quads = Vec::new();
    for name in names {
        update.caller.may_write(name)?;
        snapshot.scan([None, None, None, Some(name)], &mut |quad| {
            quads.push(quad.into());
            budget.steps(STEPS_A_QUAD)
        })?;
    }
    Ok(quads)
}

/// Where the default graph is the union, deleting a triple from it deletes each copy that the caller may write.
pub(super) fn in_every_graph(update: &Update, delete: &[Quad], snapshot: &Snapshot) -> Result<Vec<Quad>, Halt> {
    let mut quads: Vec<_> = delete.iter().filter(|quad| !quad.graph().is_default_graph()).cloned().collect();
    for Quad([subject, predicate, object, _]) in delete.iter().filter(|quad| quad.graph().is_default_graph()) {
        snapshot.scan([Some(subject), Some(predicate), Some(object), None], &mut |copy| {
            quads.extend(update.caller.rights().write.contains(copy[3]).then(|| copy.into()));
            Ok(())
        })?;
    }
    Ok(quads)
}
