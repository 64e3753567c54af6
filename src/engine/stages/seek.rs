//! What a stage can learn from an index without reading all of its input.

use crate::engine::context::Context;
use crate::engine::operators::{Op, Scan};
use crate::engine::part::{Part, Share};
use crate::engine::plan::NodeId;
use crate::engine::row::{Emit, Row, bind};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt};
use crate::rdf::id::{Class, level_with};
use crate::rdf::inline::Inline;
use crate::rdf::{Id, Term};
use crate::store::{Edges, Probe};

/// Reading this many rows is as quick as looking for the first of them.
const FEW_ROWS: usize = 8;
/// How many times larger each band is than the one before.
const WIDENING: usize = 4;

/// The least and the greatest of some consecutive ids.
pub(super) type Band = [Id; 2];
pub(super) const EMPTY: Band = [1, 0];

pub(super) fn whole(class: Class) -> Band {
    class.span().into_inner().into()
}

/// A way to the rows of an input in the order of one slot: a scan that has it as its object.
pub(super) struct Seek<'a> {
    input: NodeId,
    scan: NodeId,
    edges: Edges<'a>,
    /// About how many rows the input has.
    rows: usize,
}

impl<'a> Seek<'a> {
    pub(super) fn new(context: &Context<'a>, input: NodeId, slot: Slot, seed: &mut Row) -> Result<Option<Self>, Halt> {
        let open = |id: NodeId| match &context.plan[id].op {
            Op::Scan(scan) if let (Some(predicate), Probe { subject: None, .. }) = scan.probe(context, seed) => {
                Some((id, predicate))
            }
            _ => None,
        };
        let found = context.plan.scans_of_object(input, slot).into_iter().find_map(open);
        let Some((scan, predicate)) = found.filter(|_| seed[slot].is_none()) else { return Ok(None) };
        let (edges, rows) = (context.moment.snapshot.edges(predicate), context.estimate(input, seed, 16_384)?);
        Ok(Some(Self { input, scan, edges, rows }))
    }

    /// Emits rows of the input, each once: the first `wanted` in the order, all that tie with those, and some more.
    ///
    /// Each class of ids has an order of its own, and the first rows of all are among the first of each.
    pub(super) fn first(
        &self,
        context: &Context<'_>,
        wanted: usize,
        descending: bool,
        seed: &mut Row,
        emit: Emit<'_>,
    ) -> Flow {
        if self.rows <= FEW_ROWS {
            return context.fetch(self.input, seed, emit);
        }
        let mut take = |class| self.take(context, &mut whole(class), wanted, descending, seed, emit).map(drop);
        Class::ALL.into_iter().try_for_each(&mut take)
    }

    /// As [`Self::first`], among the ids of one class in `rest`, which loses those that have been read. Returns how many rows.
    pub(super) fn take(
        &self,
        context: &Context<'_>,
        rest: &mut Band,
        wanted: usize,
        descending: bool,
        seed: &mut Row,
        emit: Emit<'_>,
    ) -> Result<usize, Halt> {
        let (mut found, mut size) = (0, wanted);
        while found < wanted && *rest != EMPTY {
            let is_worth_it = Class::of(rest[0]).is_ordered() && size < self.rows;
            let Some(last) = is_worth_it.then(|| self.edges.object_after(*rest, size, descending)).flatten() else {
                return Ok(found + self.read(context, std::mem::replace(rest, EMPTY), seed, emit)?);
            };
            found += self.read(context, split(rest, last, 0, descending), seed, emit)?;
            // Where the clocks change, a later local time can be an earlier instant.
            if let (true, Some(Inline::DateTime(at, None) | Inline::Date(at))) =
                (found >= wanted, Term::lent(last).inline())
            {
                let [least, greatest] = context.zone.offsets_near(at);
                found += self.read(context, split(rest, last, greatest - least, descending), seed, emit)?;
            }
            size = size.saturating_mul(WIDENING);
        }
        Ok(found)
    }

    /// Emits the rows whose slot is in the band, and returns how many.
    pub(super) fn read(
        &self,
        context: &Context<'_>,
        band: Band,
        seed: &mut Row,
        emit: Emit<'_>,
    ) -> Result<usize, Halt> {
        let (part, mut rows) = (Part { scan: self.scan, objects: band, subjects: Share::ALL }, 0);
        if self.edges.estimate(&Probe { objects: band, ..Probe::ALL }, 1) > 0 {
            context.fetch_part(self.input, part, seed, &mut |row| {
                rows += 1;
                emit(row)
            })?;
        }
        Ok(rows)
    }
}

/// Takes off one end of `rest` all up to `slack` past the rank of `last`.
fn split(rest: &mut Band, last: Id, slack: i64, descending: bool) -> Band {
    let (level, [low, high]) = (level_with(last, slack), *rest);
    let (taken, left) = match descending {
        true => ([low.max(*level.start()), high], [low, high.min(level.start() - 1)]),
        false => ([low, high.min(*level.end())], [low.max(level.end() + 1), high]),
    };
    *rest = if left[0] <= left[1] { left } else { EMPTY };
    taken
}

/// If the input is one scan, and `reads` has neither its subject nor its object: a row for each predicate, with how many
/// rows of the input are like it. Each count is a subtraction.
pub(super) fn counts(context: &Context<'_>, input: NodeId, reads: &Slots, seed: &Row) -> Result<Option<Counts>, Halt> {
    let Op::Scan(scan) = &context.plan[input].op else { return Ok(None) };
    let (snapshot, (predicate, probe)) = (&context.moment.snapshot, scan.probe(context, seed));
    let open = scan.triple.each_ref().map(|operand| operand.slot().filter(|&slot| seed[slot].is_none()));
    let repeats = |place: usize| open[place].is_some() && open[place] == open[(place + 1) % 3];
    if probe.graph.is_none()
        || (0..3).any(repeats)
        || [open[0], open[2]].into_iter().flatten().any(|it| reads.contains(it))
    {
        return Ok(None);
    }
    let predicates = match predicate {
        Some(predicate) => vec![predicate],
        None if probe.subject.or(probe.object()).is_none() => snapshot.predicates().collect(),
        None => return Ok(None),
    };
    context.budget.steps(predicates.len())?;
    let count = |predicate| Some((Term::lent(predicate), snapshot.edges(predicate).count(&probe)?));
    Ok(predicates.into_iter().map(count).collect::<Option<_>>().map(|all| Counts { scan: scan.clone(), all }))
}

pub(super) struct Counts {
    scan: Scan,
    all: Vec<(Term, usize)>,
}

impl Counts {
    pub(super) fn each(&self, seed: &mut Row, receive: &mut dyn FnMut(&mut Row, i64) -> Flow) -> Flow {
        self.all.iter().filter(|(_, count)| *count > 0).try_for_each(|(predicate, count)| {
            bind(seed, self.scan.triple[1].slot().map(|slot| (slot, predicate)), |row| receive(row, *count as i64))
        })
    }
}
