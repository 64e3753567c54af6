//! Joining scans for many rows at once, in columns of ids.
//!
//! Each scan's indexes are found once, and the next scan is chosen for a whole batch, by trying each on a few of its rows.
//! Rows that need more than that go back to [`super::join`]: at an input that is no scan, and at a node with many edges.

use smallvec::SmallVec;

use super::join::{self, Pending};
use super::{Filter, Op, Scan};
use crate::engine::context::Context;
use crate::engine::part::Share;
use crate::engine::plan::NodeId;
use crate::engine::row::{Emit, Row};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::store::{Edges, Matches, Probe, Probes};

/// Batches start small and double, so that a LIMIT or an EXISTS wastes little.
const FIRST_BATCH: usize = 32;
const LARGEST_BATCH: usize = 2048;
const SAMPLES: usize = 8;
/// A row with more edges than this chooses its next input on its own.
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
    share: Share,
    /// The slots of the subject and the object, unless they are known before the batch.
    ends: [Option<Slot>; 2],
}

/// An input that is still to be joined.
type Input<'s, 'a> = (Pending<'a>, Option<&'s Source<'a>>);

/// Rows, as a column for each slot that they bind. The snapshots hold their terms.
struct Batch(Vec<(Slot, Vec<Id>)>);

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
        Some(Self { scan, filters, context, edges, probe, share: scan.share(context), ends })
    }

    /// A probe for each row of the batch, if they share a variable.
    fn probes<'b>(&self, batch: &'b Batch) -> Option<Probes<'b>> {
        let [subjects, objects] = self.ends.map(|end| batch.0.iter().find(|it| Some(it.0) == end).map(|it| &it.1[..]));
        let (keys_are_subjects, common) = (subjects.is_some(), self.probe);
        Some(Probes { keys: subjects.or(objects)?, keys_are_subjects, objects: subjects.and(objects), common })
    }

    /// Whether the edge is in the share, and the filters keep it.
    #[inline]
    fn keeps(&self, [subject, object]: [Id; 2], row: &mut Row) -> Result<bool, Halt> {
        if self.filters.is_empty() || !self.share.has(subject) {
            return Ok(self.share.has(subject));
        }
        self.ends[0].inspect(|&slot| row[slot] = Some(Term::lent(subject)));
        self.ends[1].inspect(|&slot| row[slot] = Some(Term::lent(object)));
        let mut outcomes = self.filters.iter().map(|filter| self.context.holds(filter.condition.root, row));
        let keeps = outcomes.find(|outcome| !matches!(outcome, Ok(true))).unwrap_or(Ok(true));
        self.ends[0].inspect(|&slot| row[slot] = None);
        self.ends[1].inspect(|&slot| row[slot] = None);
        keeps
    }

    fn matches(&self, probes: &Probes<'_>, row: &mut Row) -> Result<Matches, Halt> {
        let mut found = self.edges.matches(probes, MOST_EDGES);
        self.context.budget.steps((probes.keys.len() + found.rows.len()) / 2)?;
        if !self.filters.is_empty() || self.share != Share::ALL {
            let mut kept = 0;
            for place in 0..found.rows.len() {
                let (from, end) = (found.rows[place], found.ends[place]);
                let key = probes.keys[from as usize];
                self.context.budget.step()?;
                (found.rows[kept], found.ends[kept]) = (from, end);
                kept += usize::from(self.keeps(if probes.keys_are_subjects { [key, end] } else { [end, key] }, row)?);
            }
            found.rows.truncate(kept);
            found.ends.truncate(kept);
        }
        Ok(found)
    }

    /// About how many rows it makes of [`SAMPLES`] of those that have these probes.
    fn sample(&self, probes: &Probes<'_>, row: &mut Row) -> Result<usize, Halt> {
        let mut made = 0;
        for probe in (0..SAMPLES).map(|sample| probes.of(sample * probes.keys.len() / SAMPLES)) {
            match self.edges.estimate(&probe, MOST_EDGES) {
                edges if self.filters.is_empty() || edges > SAMPLES => made += edges,
                _ => self.edges.each(&probe, &mut |[subject, object, _]| {
                    made += usize::from(self.keeps([subject, object], row)?);
                    Ok(())
                })?,
            }
        }
        self.context.budget.steps(SAMPLES).map(|()| made)
    }
}

impl Batch {
    fn len(&self) -> usize {
        self.0.first().map_or(0, |(_, ids)| ids.len())
    }

    fn gather(&self, rows: &[u32]) -> Self {
        Self(self.0.iter().map(|(slot, ids)| (*slot, rows.iter().map(|&row| ids[row as usize]).collect())).collect())
    }

    /// Joins each row on its own with the rest.
    fn each(&self, rest: &[Input<'_, '_>], row: &mut Row, emit: Emit<'_>) -> Flow {
        let mut rest: SmallVec<[_; 8]> = rest.iter().map(|&(pending, _)| pending).collect();
        let flow = (0..self.len()).try_for_each(|place| {
            self.0.iter().for_each(|(slot, ids)| lend_to(&mut row[*slot], ids[place]));
            if rest.is_empty() { emit(row) } else { join::join(&mut rest, row, emit) }
        });
        self.0.iter().for_each(|&(slot, _)| row[slot] = None);
        flow
    }

    fn join(&self, rest: &[Input<'_, '_>], row: &mut Row, emit: Emit<'_>) -> Flow {
        let mut best: Option<(usize, usize, &Source<'_>, Probes<'_>)> = None;
        for (place, source) in rest.iter().enumerate().filter_map(|(place, (_, source))| Some((place, (*source)?))) {
            let Some(probes) = source.probes(self).filter(|_| self.len() > 0) else { continue };
            let made = if rest.len() > 1 { source.sample(&probes, row)? } else { 0 };
            if best.is_none_or(|(least, ..)| made < least) {
                best = Some((made, place, source, probes));
            }
        }
        // An input that has not been tried may do better than one that multiplies the rows.
        let Some((_, place, source, probes)) =
            best.filter(|it| it.0 <= SAMPLES || rest.iter().all(|it| it.1.is_some()))
        else {
            return self.each(rest, row, emit);
        };
        let mut inputs: SmallVec<[_; 8]> = rest.into();
        inputs.swap(0, place);
        let found = source.matches(&probes, row)?;
        let added = source.ends[usize::from(probes.keys_are_subjects)].filter(|_| probes.objects.is_none());
        for (rows, ends) in found.rows.chunks(LARGEST_BATCH).zip(found.ends.chunks(LARGEST_BATCH)) {
            let mut next = self.gather(rows);
            next.0.extend(added.map(|slot| (slot, ends.to_vec())));
            next.join(&inputs[1..], row, emit)?;
        }
        if found.hubs.is_empty() { Ok(()) } else { self.gather(&found.hubs).each(&inputs, row, emit) }
    }
}

/// What the slot had is lent too, or nothing.
#[inline]
fn lend_to(slot: &mut Option<Term>, id: Id) {
    std::mem::forget(slot.replace(Term::lent(id)));
}

/// Emits `row` joined with all of `pending`, starting from the first, which has about this many rows. Does nothing and
/// returns `None` unless that and another are scans.
pub(super) fn join(pending: &[Pending<'_>], rows: usize, row: &mut Row, emit: Emit<'_>) -> Option<Flow> {
    let &(id, context) = pending.first().filter(|_| pending.len() <= MOST_INPUTS)?;
    // A search of a scan gives some of its edges.
    let searched = match &context.plan[id].op {
        Op::Keywords(keywords) if keywords.words.value(row).is_some() => keywords.object.map(|_| keywords.input),
        _ => None,
    };
    let first = Source::new((searched.unwrap_or(id), context), row, 0)?;
    let others: Vec<_> = pending[1..].iter().map(|&input| Source::new(input, row, rows)).collect();
    others.iter().flatten().next().and(first.ends.into_iter().flatten().next())?;
    let rest: SmallVec<[_; 8]> = pending[1..].iter().copied().zip(others.iter().map(Option::as_ref)).collect();
    let (mut ends, mut full) = ([Vec::new(), Vec::new()], FIRST_BATCH);
    let mut flush = |ends: &mut [Vec<Id>; 2], row: &mut Row| {
        let columns = first.ends.into_iter().zip(std::mem::take(ends));
        Batch(columns.filter_map(|(slot, ids)| Some((slot?, ids))).collect()).join(&rest, row, emit)
    };
    let mut take = |edge: [Id; 2], row: &mut Row| {
        ends[0].push(edge[0]);
        ends[1].push(edge[1]);
        if ends[0].len() == full {
            flush(&mut ends, row)?;
            full = (full * 2).min(LARGEST_BATCH);
            ends.iter_mut().for_each(|ids| ids.reserve(full));
        }
        Ok(())
    };
    let flow = if searched.is_some() {
        context.fetch(id, &mut row.to_vec(), &mut |found| {
            take([0, 2].map(|end| first.scan.triple[end].value(found).map_or(0, Term::id)), row)
        })
    } else {
        first.scan.within_bounds(context, row, &first.probe, |row, probe| {
            first.edges.each(probe, &mut |[subject, object, _]| {
                let is_kept = first.share.has(subject)
                    && context.budget.step().and_then(|()| first.keeps([subject, object], row))?;
                if is_kept { take([subject, object], row) } else { Ok(()) }
            })
        })
    };
    Some(flow.and_then(|()| flush(&mut ends, row)))
}
