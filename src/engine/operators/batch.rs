//! Joining scans for many rows at once, on ids alone.
//!
//! Each scan's indexes are found once, and the next scan is chosen for a whole batch, by trying each on a few of its rows.
//! Rows that need more than that go back to [`super::join`]: at an input that is no scan, and at a node with many edges.

use smallvec::SmallVec;

use super::join::{self, Pending};
use super::{Filter, Op, Scan};
use crate::engine::context::Context;
use crate::engine::plan::NodeId;
use crate::engine::row::{Emit, Row};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::store::{Edges, Probe};

/// Batches start small and double, so that a LIMIT or an EXISTS wastes little.
const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 2048;
const SAMPLES: usize = 8;
/// A row with more edges than this chooses its next input on its own, if there is a choice.
const MOST_EDGES: usize = 256;
/// Each step copies its rows, so a join of more inputs than this is not worth it.
const MOST_INPUTS: usize = 32;

/// A scan of one predicate in one graph, with the filters right above it.
struct Source<'a> {
    scan: &'a Scan,
    filters: SmallVec<[&'a Filter; 2]>,
    context: &'a Context<'a>,
    edges: Edges<'a>,
    /// What is known of its edges before the batch.
    probe: Probe,
    /// The slots of the subject and the object, unless they are known before the batch.
    ends: [Option<Slot>; 2],
}

/// An input that is still to be joined.
type Input<'s, 'a> = (Pending<'a>, Option<&'s Source<'a>>);

/// Rows of ids, one after the other, with a value for each of `slots`. The snapshots hold their terms.
#[derive(Clone, Copy)]
struct Batch<'b> {
    slots: &'b [Slot],
    ids: &'b [Id],
}

impl<'a> Source<'a> {
    fn new((mut id, context): (NodeId, &'a Context<'a>), row: &Row, probes: usize) -> Option<Self> {
        let mut filters = SmallVec::new();
        context.plan[id].parameters.iter().all(|slot| row[slot].is_some()).then_some(())?;
        let scan = loop {
            match &context.plan[id].op {
                Op::Filter(filter) if context.plan[id].hidden.iter().all(|slot| context.is_fixed(slot)) => {
                    filters.insert(0, filter);
                    id = filter.input;
                }
                Op::Scan(scan) => break scan,
                _ => return None,
            }
        };
        let ((predicate, probe), ends) = (scan.probe(context, row), scan.open_ends(row)?);
        let mut edges = context.moment.snapshot.edges(predicate.filter(|_| probe.graph.is_some())?);
        edges.expect_probes(probes);
        Some(Self { scan, filters, context, edges, probe, ends })
    }

    /// Where the batch has its subject and its object.
    fn columns(&self, slots: &[Slot]) -> [Option<usize>; 2] {
        self.ends.map(|end| slots.iter().position(|&slot| Some(slot) == end))
    }

    #[inline]
    fn probe_for(&self, columns: [Option<usize>; 2], ids: &[Id]) -> Probe {
        let probe = Probe { subject: columns[0].map(|column| ids[column]).or(self.probe.subject), ..self.probe };
        columns[1].map_or(probe, |column| probe.within(&(ids[column]..=ids[column])))
    }

    #[inline]
    fn passes(&self, ends: [Id; 2], row: &mut Row) -> Result<bool, Halt> {
        if self.filters.is_empty() {
            return Ok(true);
        }
        self.ends.iter().zip(ends).for_each(|(slot, id)| _ = slot.inspect(|&slot| row[slot] = Some(Term::lent(id))));
        let mut outcomes = self.filters.iter().map(|filter| self.context.holds(filter.condition.root, row));
        let passes = outcomes.find(|outcome| !matches!(outcome, Ok(true))).unwrap_or(Ok(true));
        self.ends.into_iter().flatten().for_each(|slot| row[slot] = None);
        passes
    }

    /// How many rows it makes of [`SAMPLES`] rows of the batch. `None` if it shares no variable with them.
    fn sample(&self, batch: Batch<'_>, row: &mut Row) -> Result<Option<usize>, Halt> {
        let (columns, mut made) = (self.columns(batch.slots), 0);
        if columns == [None; 2] {
            return Ok(None);
        }
        let rows = batch.rows();
        for ids in rows.clone().step_by(rows.len().div_ceil(SAMPLES)).cycle().take(SAMPLES) {
            let probe = self.probe_for(columns, ids);
            match self.edges.estimate(&probe, MOST_EDGES) {
                edges if self.filters.is_empty() || edges > SAMPLES => made += edges,
                _ => self.edges.each(&probe, &mut |[subject, object, _]| {
                    made += usize::from(self.passes([subject, object], row)?);
                    Ok(())
                })?,
            }
        }
        self.context.budget.steps(SAMPLES)?;
        Ok(Some(made))
    }
}

impl<'b> Batch<'b> {
    fn rows(self) -> std::slice::ChunksExact<'b, Id> {
        self.ids.chunks_exact(self.slots.len())
    }

    /// Joins each row on its own with the rest.
    fn each(self, rest: &[Input<'_, '_>], row: &mut Row, emit: Emit<'_>) -> Flow {
        let mut rest: SmallVec<[_; 8]> = rest.iter().map(|&(pending, _)| pending).collect();
        let flow = self.rows().try_for_each(|ids| {
            self.slots.iter().zip(ids).for_each(|(&slot, &id)| row[slot] = Some(Term::lent(id)));
            if rest.is_empty() { emit(row) } else { join::join(&mut rest, row, emit) }
        });
        self.slots.iter().for_each(|&slot| row[slot] = None);
        flow
    }

    fn join(self, rest: &[Input<'_, '_>], row: &mut Row, emit: Emit<'_>) -> Flow {
        let mut best = None;
        for (place, source) in rest.iter().enumerate().filter_map(|(place, (_, source))| Some((place, (*source)?))) {
            let made = if self.ids.is_empty() { None } else { source.sample(self, row)? };
            best = best.into_iter().chain(made.map(|made| (made, place))).min();
        }
        // An input that has not been tried may do better than one that multiplies the rows.
        let Some((_, place)) = best.filter(|&(made, _)| made <= SAMPLES || rest.iter().all(|it| it.1.is_some())) else {
            return self.each(rest, row, emit);
        };
        let mut inputs: SmallVec<[_; 8]> = rest.into();
        inputs.swap(0, place);
        let Some(mut step) = Step::new(&inputs, self.slots, LARGEST_BATCH) else { return Ok(()) };
        let (source, columns) = (step.source, step.source.columns(self.slots));
        for ids in self.rows() {
            let probe = source.probe_for(columns, ids);
            if inputs.len() > 1 && step.may_meet_hubs && source.edges.estimate(&probe, MOST_EDGES + 1) > MOST_EDGES {
                Batch { ids, ..self }.each(&inputs, row, emit)?;
            } else {
                step.extend(ids, &probe, row, emit)?;
            }
        }
        step.flush(row, emit)
    }
}

/// Collects the rows that one source makes, and hands them on to the other inputs.
struct Step<'s, 'a> {
    source: &'s Source<'a>,
    rest: &'s [Input<'s, 'a>],
    /// Whether the source binds its subject, and its object.
    adds: [bool; 2],
    may_meet_hubs: bool,
    slots: SmallVec<[Slot; 8]>,
    ids: Vec<Id>,
    /// How many ids make a batch.
    full: usize,
}

impl<'s, 'a> Step<'s, 'a> {
    fn new(inputs: &'s [Input<'s, 'a>], known: &[Slot], rows: usize) -> Option<Self> {
        let (&(_, source), rest) = inputs.split_first()?;
        let added = source?.ends.map(|end| end.filter(|slot| !known.contains(slot)));
        let slots: SmallVec<[_; 8]> = known.iter().copied().chain(added.into_iter().flatten()).collect();
        let (adds, full) = (added.map(|slot| slot.is_some()), rows * slots.len());
        let may_meet_hubs = adds != [false; 2] && source?.edges.most_edges(adds[1]) > MOST_EDGES;
        (full > 0).then_some(Self { source: source?, rest, adds, may_meet_hubs, slots, ids: Vec::new(), full })
    }

    #[inline]
    fn extend(&mut self, ids: &[Id], probe: &Probe, row: &mut Row, emit: Emit<'_>) -> Flow {
        let source = self.source;
        source.context.budget.step()?;
        source.edges.each(probe, &mut |[subject, object, _]| {
            source.context.budget.step()?;
            if source.passes([subject, object], row)? {
                ids.iter().for_each(|&id| self.ids.push(id));
                [subject, object].into_iter().zip(self.adds).filter(|it| it.1).for_each(|(id, _)| self.ids.push(id));
            }
            if self.ids.len() < self.full { Ok(()) } else { self.flush(row, emit) }
        })
    }

    fn flush(&mut self, row: &mut Row, emit: Emit<'_>) -> Flow {
        Batch { slots: &self.slots, ids: &self.ids }.join(self.rest, row, emit)?;
        self.ids.clear();
        self.full = (self.full * 2).min(LARGEST_BATCH * self.slots.len());
        Ok(())
    }
}

/// Emits `row` joined with all of `pending`, starting from the first, which has about this many rows. Does nothing and
/// returns `None` unless that and another are scans.
pub(super) fn join(pending: &[Pending<'_>], rows: usize, row: &mut Row, emit: Emit<'_>) -> Option<Flow> {
    let first = Source::new(*pending.first().filter(|_| pending.len() <= MOST_INPUTS)?, row, 0)?;
    let others: Vec<_> = pending[1..].iter().map(|&input| Source::new(input, row, rows)).collect();
    others.iter().flatten().next()?;
    let sources = [Some(&first)].into_iter().chain(others.iter().map(Option::as_ref));
    let inputs: SmallVec<[_; 8]> = pending.iter().copied().zip(sources).collect();
    let mut step = Step::new(&inputs, &[], FIRST_BATCH)?;
    let probes = first.scan.within_bounds(first.context, row, first.probe);
    Some(probes.iter().try_for_each(|probe| step.extend(&[], probe, row, emit)).and_then(|()| step.flush(row, emit)))
}
