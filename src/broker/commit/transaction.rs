//! An update carried out on a private snapshot. Until the writer commits the transaction, nothing has changed.

use foldhash::HashSet;
use smallvec::SmallVec;

use super::forget;
use super::update::{Graphs, Operation, Update};
use super::validation::{Footprint, Layer, Requested};
use crate::broker::config::Config;
use crate::broker::services::Services;
use crate::engine::{Budget, Evaluation, Moment};
use crate::flow::Halt;
use crate::memory::{Class, Reservation};
use crate::rdf::{Quad, Term};
use crate::store::{Delta, Snapshot, relabel};
use crate::work::{Size, contain};

pub(super) const STEPS_A_QUAD: usize = Size::STEPS_AN_ITEM;

/// What a quad takes in the memtable.
const BYTES_A_QUAD: usize = 500;
/// A deleted one has its terms already.
const BYTES_A_DELETION: usize = 400;

pub(super) struct Transaction {
    pub snapshot: Snapshot,
    pub delta: Delta,
    /// The delta as the log takes it, if that is known.
    pub encoded: Option<Vec<u8>>,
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
            let copy = |quads: &Vec<Quad>| budget.steps(quads.len() * STEPS_A_QUAD).map(|()| quads.clone());
            let mut followed = None;
            let [mut delete, insert] = match operation {
                Operation::Insert(quads) => [Vec::new(), copy(quads)?],
                Operation::Delete(quads) => [copy(quads)?, Vec::new()],
                Operation::Forget(subjects) => {
                    subjects.iter().try_for_each(|[_, graph]| update.caller.may_write(graph))?;
                    [forget::descriptions(subjects, &moment.snapshot, budget, STEPS_A_QUAD)?, Vec::new()]
                }
                Operation::Replace(graphs, quads) => {
                    let (stored, mut document) = (contents(update, graphs, &moment.snapshot, budget)?, copy(quads)?);
                    adopted.extend(relabel(&mut document, &stored, &moment.snapshot, budget)?);
                    [stored, document]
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
                    quads
                }
                Operation::Load { .. } => Default::default(),
            };
            if in_background {
                let (view, requested) = match followed {
                    Some((view, requests)) => (Some(view), requests.map(Requested::weighted)),
                    // Its graphs say what it deletes.
                    None if matches!(operation, Operation::Replace(..)) => {
                        (None, [&[][..], &insert].map(Requested::fixed))
                    }
                    None => (None, [&delete[..], &insert].map(Requested::fixed)),
                };
                layers.push(Layer { before: moment.clone(), requested, view });
            }
            if operation.deletes_from_the_union(config) {
                delete = in_every_graph(update, delete, &moment.snapshot)?;
            }
            for run in [&delete, &insert].into_iter().flat_map(|quads| quads.chunk_by(|a, b| a.graph() == b.graph())) {
                update.caller.may_write(run[0].graph())?;
            }
            let mut room = Reservation::default();
            room.cover(insert.len() * BYTES_A_QUAD)?;
            // Deleting is the way out of a shortage.
            let mut room_to_delete = Reservation::urgent(Class::Requests);
            room_to_delete.cover(delete.len().saturating_sub(insert.len()) * BYTES_A_DELETION)?;
            deltas.push(moment.snapshot.edit(delete, insert));
        }
        let delta = if deltas.len() == 1 { deltas.swap_remove(0) } else { Delta::net(&deltas) };
        Ok(Self {
            snapshot: moment.snapshot,
            delta,
            encoded: None,
            layers,
            footprint: None,
            adopted,
            steps: budget.spent(),
        })
    }
}

impl Operation {
    pub(super) fn deletes_from_the_union(&self, config: &Config) -> bool {
        config.union_default_graph && !matches!(self, Self::Replace(..) | Self::Forget(_))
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
pub(super) fn in_every_graph(update: &Update, delete: Vec<Quad>, snapshot: &Snapshot) -> Result<Vec<Quad>, Halt> {
    let (triples, mut quads): (Vec<_>, _) = delete.into_iter().partition(|quad| quad.graph().is_default_graph());
    for Quad([subject, predicate, object, _]) in &triples {
        snapshot.scan([Some(subject), Some(predicate), Some(object), None], &mut |copy| {
            quads.extend(update.caller.rights().write.contains(copy[3]).then(|| copy.into()));
            Ok(())
        })?;
    }
    Ok(quads)
}
