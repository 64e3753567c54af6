//! The plan of an update with parameters, and the operations that it gives for some records.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use smallvec::SmallVec;

use super::{ForEach, Records, templates};
use crate::broker::commit::update::Operation;
use crate::broker::config::Config;
use crate::engine::{Modify, Position};
use crate::memory::Reservation;
use crate::rdf::{Kind, Quad, Term};
use crate::sparql::fingerprint::placeholder_of;
use crate::{Error, Result};

pub(super) struct Program {
    pub(super) steps: Vec<Step>,
    /// For each placeholder, its parameter.
    places: Vec<usize>,
    needs_seed: bool,
    /// What the steps read. Here an argument is counted by its parameter.
    pub(super) patterns: Vec<[Position; 3]>,
    /// The predicates of all that it reads and writes, unless it may have any.
    pub(super) predicates: Option<Vec<Term>>,
    _room: Reservation,
}

/// One operation of the update.
pub(super) struct Step {
    pub(super) action: Action,
    /// Its places in [`Program::patterns`].
    pub(super) reads: Vec<usize>,
}

pub(super) enum Action {
    Data(Data),
    Modify(Arc<Modify>),
}

/// An INSERT DATA or a DELETE DATA.
pub(super) struct Data {
    pub(super) inserts: bool,
    quads: Vec<[Part; 4]>,
    blank_nodes: usize,
}

enum Part {
    Constant(Term),
    Parameter(usize),
    Blank(usize),
    Triple(Box<[Part; 3]>),
}

impl Part {
    fn new(term: &Term, places: &[usize], blank_nodes: &mut IndexSet<Term>) -> Self {
        match (placeholder_of(term), term.components()) {
            (Some(placeholder), _) => Self::Parameter(places[placeholder]),
            (_, Some(components)) => Self::Triple(components.map(|it| Self::new(&it, places, blank_nodes)).into()),
            _ if term.kind() == Kind::Blank => Self::Blank(blank_nodes.insert_full(term.clone()).0),
            _ => Self::Constant(term.clone()),
        }
    }

    /// `None` if it lacks a value.
    fn term(&self, values: &[Term], fresh: &[Term]) -> Option<Term> {
        match self {
            Self::Constant(term) => Some(term.clone()),
            Self::Parameter(parameter) => Some(&values[*parameter]).filter(|it| !it.is_default_graph()).cloned(),
            Self::Blank(number) => Some(fresh[*number].clone()),
            Self::Triple(parts) => {
                let [subject, predicate, object] = parts.each_ref().map(|part| part.term(values, fresh));
                Term::checked_triple([&subject?, &predicate?, &object?]).ok()?
            }
        }
    }
}

impl Data {
    fn new(quads: &[Quad], inserts: bool, places: &[usize]) -> Self {
        let mut blank_nodes = IndexSet::new();
        let quads = quads.iter().map(|quad| quad.terms().map(|it| Part::new(it, places, &mut blank_nodes))).collect();
        Self { inserts, quads, blank_nodes: blank_nodes.len() }
    }

    /// Those of one record, without any that lack a value. The update's check has made sure that each parameter is
    /// allowed in its place.
    pub(super) fn quads<'a>(&'a self, values: &'a [Term]) -> impl Iterator<Item = Quad> + 'a {
        let fresh: SmallVec<[_; 4]> = (0..self.blank_nodes).map(|_| Term::fresh_blank()).collect();
        self.quads.iter().filter_map(move |parts| {
            let [subject, predicate, object, graph] = parts.each_ref().map(|part| part.term(values, &fresh));
            Some(Quad([subject?, predicate?, object?, graph?]))
        })
    }
}

impl Program {
    pub(super) fn new(operations: &[Operation], places: Vec<usize>, needs_seed: bool, config: &Config) -> Result<Self> {
        let _room = Reservation::for_plan(operations.iter().map(Operation::bytes).sum())?;
        let (mut steps, mut patterns, mut predicates) = (Vec::new(), Vec::new(), Vec::new());
        let by_parameter = |position| match position {
            Position::Argument(placeholder) => Position::Argument(places[placeholder]),
            other => other,
        };
        for operation in operations {
            let (action, mut read) = match operation {
                Operation::Modify(modify, _) => (Action::Modify(Arc::clone(modify)), modify.patterns().collect()),
                Operation::Insert(quads) => (Action::Data(Data::new(quads, true, &places)), Vec::new()),
                Operation::Delete(quads) => (Action::Data(Data::new(quads, false, &places)), Vec::new()),
                _ => continue,
            };
            for ([subject, predicate, object, _], inserts) in templates(operation) {
                predicates.push(predicate.clone());
                // Deleting from the union looks for the copies of a triple in all graphs.
                read.extend((config.union_default_graph && !inserts).then_some([subject, predicate, object]));
            }
            let mut place_of = |pattern| {
                patterns.iter().position(|known| *known == pattern).unwrap_or_else(|| {
                    patterns.push(pattern);
                    patterns.len() - 1
                })
            };
            steps.push(Step { action, reads: read.into_iter().map(|it| place_of(it.map(by_parameter))).collect() });
        }
        let constant = |position| if let Position::Constant(term) = position { Some(term) } else { None };
        let predicates = predicates.into_iter().chain(patterns.iter().map(|it| it[1].clone())).map(constant).collect();
        Ok(Self { steps, places, needs_seed, patterns, predicates, _room })
    }

    /// About how many items [`Self::operations`] handles for each record.
    pub(super) fn size(&self) -> usize {
        self.steps.iter().map(|step| if let Action::Data(data) = &step.action { data.quads.len() } else { 1 }).sum()
    }

    /// Whether it only inserts, and into graphs that no record chooses.
    pub(super) fn only_appends(&self) -> bool {
        let appends = |data: &Data| data.inserts && data.quads.iter().all(|quad| matches!(quad[3], Part::Constant(_)));
        self.steps.iter().all(|step| matches!(&step.action, Action::Data(data) if appends(data)))
    }

    /// The arguments of its plans for one record. The last is the seed of random values.
    pub(super) fn arguments<'a>(&'a self, values: &'a [Term]) -> impl Iterator<Item = Term> + 'a {
        let seed = if self.needs_seed { Term::fresh_blank() } else { Records::absent() };
        self.places.iter().map(|&parameter| values[parameter].clone()).chain([seed])
    }

    pub(super) fn operations(self: &Arc<Self>, records: Records, config: &Config) -> Result<Vec<Operation>> {
        if records.count == 1 {
            let operation = |step: &Step| match &step.action {
                Action::Data(data) if data.inserts => Operation::Insert(data.quads(&records.values).collect()),
                Action::Data(data) => Operation::Delete(data.quads(&records.values).collect()),
                Action::Modify(modify) => {
                    Operation::Modify(Arc::clone(modify), self.arguments(&records.values).collect())
                }
            };
            return Ok(self.steps.iter().map(operation).collect());
        }
        let insertions = self.steps.iter().map(|step| match &step.action {
            Action::Data(data) if data.inserts => Some(data),
            _ => None,
        });
        let Some(insertions) = insertions.collect::<Option<Vec<_>>>() else {
            let each = ForEach { program: Arc::clone(self), records, read: OnceLock::new() };
            return Ok(vec![Operation::ForEach(each.into())]);
        };
        // Insertions alone have the same effect in any order.
        let (count, limit) = (records.count.saturating_mul(self.size()), config.limits.request_memory);
        let bytes = count.saturating_mul(size_of::<Quad>());
        if bytes > limit {
            let cause = format!("the records need more than {limit} bytes of memory (--max-request-memory)");
            return Err(Error::OverBudget(cause));
        }
        let mut room = Reservation::default();
        room.cover(bytes)?;
        let mut quads = Vec::with_capacity(count);
        for values in records.iter() {
            insertions.iter().for_each(|data| quads.extend(data.quads(values)));
        }
        Ok(vec![Operation::Insert(quads)])
    }
}
