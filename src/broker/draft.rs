//! An update carried out on a private snapshot. Until the writer commits the draft, nothing has changed.

use foldhash::HashSet;

use super::Config;
use super::services::Services;
use super::threads::contain;
use super::update::{Graphs, Operation, Update};
use crate::engine::{Budget, Evaluation, Moment};
use crate::flow::Halt;
use crate::rdf::{Quad, Term};
use crate::store::{Delta, Snapshot, relabel};

/// What a quad costs to file, in the steps of a budget.
const STEPS_A_QUAD: usize = 8;

impl super::Broker {
    /// Whether the caller may insert these quads, and the writer does that at once, before any update queued later.
    pub fn inserts_in_turn(&self, caller: &super::Caller, quads: &[Quad]) -> bool {
        (quads.len() * STEPS_A_QUAD) as u64 <= self.config().inline_steps
            && quads.iter().all(|quad| caller.rights().write.contains(quad.graph()))
    }
}

pub(super) struct Draft {
    pub snapshot: Snapshot,
    pub delta: Delta,
    /// The quads that templates asked to delete or insert. Kept only where the draft may have to be rebased.
    requested: Vec<Quad>,
    /// The stored blank nodes that a document has taken over, because no other graph used them.
    adopted: HashSet<Term>,
}

impl Draft {
    /// Each operation collects its quads, then deletes, then inserts, and sees the operations before it.
    pub(super) fn new(
        update: &Update,
        mut moment: Moment,
        config: &Config,
        budget: &Budget,
        may_wait: bool,
    ) -> Result<Self, Halt> {
        let remote = &Services { config, replies: &update.replies, may_wait };
        let (mut deltas, mut requested) = (smallvec::SmallVec::<[Delta; 2]>::new(), Vec::new());
        let mut adopted = HashSet::default();
        for operation in &update.operations {
            let copy = |quads: &Vec<Quad>| budget.steps(quads.len() * STEPS_A_QUAD).map(|()| quads.clone());
            let [mut delete, insert] = match operation {
                Operation::Insert(quads) => [Vec::new(), copy(quads)?],
                Operation::Delete(quads) => [copy(quads)?, Vec::new()],
                Operation::Replace(graphs, quads) => {
                    let (stored, mut document) = (contents(update, graphs, &moment.snapshot, budget)?, copy(quads)?);
                    adopted.extend(relabel(&mut document, &stored, &moment.snapshot, budget)?);
                    [stored, document]
                }
                Operation::Modify(modify, arguments) => {
                    let quads = contain(|| {
                        modify.quads(arguments, &Evaluation { moment: &moment, zone: config.zone, budget, remote })
                    })?;
                    budget.steps(quads.iter().map(Vec::len).sum::<usize>() * STEPS_A_QUAD)?;
                    if may_wait {
                        requested.extend(quads.iter().flatten().cloned());
                    }
                    quads
                }
                Operation::Load { .. } => continue,
            };
            if config.union_default_graph && !matches!(operation, Operation::Replace(..)) {
                delete = in_every_graph(update, delete, &moment.snapshot)?;
            }
            for run in [&delete, &insert].into_iter().flat_map(|quads| quads.chunk_by(|a, b| a.graph() == b.graph())) {
                update.caller.may_write(run[0].graph())?;
            }
            deltas.push(moment.snapshot.edit(delete, insert)?);
        }
        let delta = if deltas.len() == 1 { deltas.swap_remove(0) } else { Delta::net(&deltas) };
        Ok(Self { snapshot: moment.snapshot, delta, requested, adopted })
    }

    /// Makes this the draft of the same update after `since`, unless that touches anything the update reads or writes.
    pub(super) fn rebase(mut self, update: &Update, since: &Delta) -> Option<Self> {
        if since.is_empty() {
            return Some(self);
        }
        let predicates = since.predicates();
        // By triple, since under a union default graph a deletion reaches into every graph.
        let triples: HashSet<_> = since.changes().iter().map(|change| &change.quad.0[..3]).collect();
        let touches = |quads: &[Quad]| quads.iter().any(|quad| triples.contains(&quad.0[..3]));
        let conflicts = |operation: &Operation| match operation {
            Operation::Insert(quads) | Operation::Delete(quads) => touches(quads),
            Operation::Replace(graphs, quads) => {
                touches(quads) || since.changes().iter().any(|change| graphs.contains(change.quad.graph()))
            }
            Operation::Modify(modify, arguments) => {
                modify.may_read(arguments, |predicate| predicates.contains(predicate))
            }
            Operation::Load { .. } => false,
        };
        let shares_a_node =
            since.changes().iter().flat_map(|change| &change.quad.0).any(|it| self.adopted.contains(it));
        if update.operations.iter().any(conflicts) || touches(&self.requested) || shares_a_node {
            return None;
        }
        self.snapshot.apply(since);
        Some(self)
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
fn in_every_graph(update: &Update, delete: Vec<Quad>, snapshot: &Snapshot) -> Result<Vec<Quad>, Halt> {
    let (triples, mut quads): (Vec<_>, _) = delete.into_iter().partition(|quad| quad.graph().is_default_graph());
    for Quad([subject, predicate, object, _]) in &triples {
        snapshot.scan([Some(subject), Some(predicate), Some(object), None], &mut |copy| {
            quads.extend(update.caller.rights().write.contains(copy[3]).then(|| copy.into()));
            Ok(())
        })?;
    }
    Ok(quads)
}
