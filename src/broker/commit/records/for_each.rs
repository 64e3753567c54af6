//! Running an update for many records in turn, as one operation.
//!
//! Each step has to see the changes of all steps before it. But a change matters to a step only if it matches one of the
//! step's patterns, with the values of the step's record. So changes wait in a list, and go into a private snapshot only
//! when a step is about to read one of them. Records about different things then cost no more than their probes.

use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::Records;
use super::program::{Action, Program};
use crate::broker::commit::transaction::{STEPS_A_QUAD, in_every_graph};
use crate::broker::commit::update::Update;
use crate::broker::config::Config;
use crate::engine::{Evaluation, Models, Position};
use crate::flow::Halt;
use crate::rdf::{Id, Quad, Term};
use crate::store::Delta;

/// What setting up one evaluation costs.
const STEPS_A_RECORD: usize = 8;

/// A pattern by its place in the program, and the terms that its arguments have.
type Key = (usize, [Id; 3]);

pub(crate) struct ForEach {
    pub(super) program: Arc<Program>,
    pub(super) records: Records,
    /// The keys of all records. They are only needed for a validation, of which the first is in the background.
    pub(super) read: OnceLock<HashSet<Key>>,
}

impl ForEach {
    /// The quads to delete and those to insert.
    pub(in crate::broker::commit) fn quads(
        &self,
        update: &Update,
        config: &Config,
        evaluation: &Evaluation<'_>,
    ) -> Result<[Vec<Quad>; 2], Halt> {
        let (Self { program, records, .. }, budget, mut moment) = (self, evaluation.budget, evaluation.moment.clone());
        // Work that is too much for the writer leaves it before any of it is done.
        budget.steps(records.count.saturating_mul(program.size() * STEPS_A_RECORD))?;
        // The changes from `applied` on are not in the snapshot, and `waiting` has their keys.
        let (mut changes, mut applied, mut waiting) = (Vec::new(), 0, HashSet::default());
        let mut arguments = Vec::new();
        for values in records.iter() {
            arguments.clear();
            arguments.extend(program.arguments(values));
            for step in &program.steps {
                if step.reads.iter().any(|&pattern| waiting.contains(&self.key_read(pattern, values))) {
                    let [delete, insert] = outcome(changes[applied..].to_vec());
                    budget.steps((delete.len() + insert.len()) * STEPS_A_QUAD)?;
                    moment.snapshot.edit(delete, insert);
                    (applied, waiting) = (changes.len(), HashSet::default());
                }
                let [mut delete, insert] = match &step.action {
                    Action::Data(data) if data.inserts => [Vec::new(), data.quads(values).collect()],
                    Action::Data(data) => [data.quads(values).collect(), Vec::new()],
                    Action::Modify(modify) => {
                        budget.releasing(|| modify.quads(&arguments, &Evaluation { moment: &moment, ..*evaluation }))?
                    }
                };
                if config.union_default_graph {
                    delete = in_every_graph(update, &delete, &moment.snapshot)?;
                }
                for change in delete.into_iter().map(|it| (it, false)).chain(insert.into_iter().map(|it| (it, true))) {
                    budget.steps(STEPS_A_QUAD)?;
                    budget.hold(&[])?;
                    waiting.extend(self.keys_matched(&change.0));
                    changes.push(change);
                }
            }
        }
        Ok(outcome(changes))
    }

    pub(in crate::broker::commit) fn predicates(&self) -> Option<Vec<Term>> {
        self.program.predicates.clone()
    }

    pub(in crate::broker::commit) fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.program
            .steps
            .iter()
            .any(|step| matches!(&step.action, Action::Modify(it) if it.predicts_otherwise(old, new)))
    }

    /// False only if every record would ask for the same quads after this change.
    pub(in crate::broker::commit) fn may_be_changed_by(&self, delta: &Delta) -> bool {
        let read = self.read.get_or_init(|| {
            let patterns = 0..self.program.patterns.len();
            self.records.iter().flat_map(|values| patterns.clone().map(|it| self.key_read(it, values))).collect()
        });
        delta.weighted().any(|(quad, _)| self.keys_matched(quad).any(|key| read.contains(&key)))
    }

    fn key_read(&self, pattern: usize, values: &[Term]) -> Key {
        let id = |position: &Position| if let Position::Argument(it) = position { values[*it].id() } else { 0 };
        (pattern, self.program.patterns[pattern].each_ref().map(id))
    }

    /// The keys with which a record would read this quad.
    fn keys_matched(&self, quad: &Quad) -> impl Iterator<Item = Key> {
        self.program.patterns.iter().enumerate().filter_map(|(place, pattern)| {
            let mut ids = [0; 3];
            for ((position, term), id) in pattern.iter().zip(&quad.0).zip(&mut ids) {
                match position {
                    Position::Constant(constant) if constant != term => return None,
                    Position::Argument(_) => *id = term.id(),
                    _ => {}
                }
            }
            Some((place, ids))
        })
    }
}

/// Quads to delete and then to insert, with the effect of these changes in their order.
fn outcome(changes: Vec<(Quad, bool)>) -> [Vec<Quad>; 2] {
    let (mut deleted_later, mut inserted) = (HashSet::default(), Vec::new());
    for (quad, inserts) in changes.into_iter().rev() {
        if !inserts {
            deleted_later.insert(quad);
        } else if !deleted_later.contains(&quad) {
            inserted.push(quad);
        }
    }
    inserted.reverse();
    [deleted_later.into_iter().collect(), inserted]
}
