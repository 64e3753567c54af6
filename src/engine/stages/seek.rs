//! What a stage of a one-off evaluation can learn from an index without reading all of its input.

use crate::engine::context::Context;
use crate::engine::operators::{Op, Scan};
use crate::engine::part::{Part, Share};
use crate::engine::plan::{NodeId, Order};
use crate::engine::row::{Emit, Row, bind};
use crate::engine::slots::Slots;
use crate::flow::{Flow, Halt};
use crate::rdf::id::{Class, level_with};
use crate::rdf::inline::Inline;
use crate::rdf::{Id, Term};
use crate::store::{Edges, Probe};

/// Reading this many rows is as quick as looking for the best of them.
const FEW_ROWS: usize = 64;
/// How many times larger each band is than the one before.
const WIDENING: usize = 4;

/// A way to the rows of an input in the order of one slot: a scan that has it as its object.
pub(super) struct Seek<'a> {
    input: NodeId,
    order: Order,
    scan: NodeId,
    edges: Edges<'a>,
    /// About how many rows the input has.
    rows: usize,
}

impl<'a> Seek<'a> {
    pub(super) fn new(
        context: &Context<'a>,
        input: NodeId,
        order: Order,
        seed: &mut Row,
    ) -> Result<Option<Self>, Halt> {
        let open = |id: NodeId| match &context.plan[id].op {
            Op::Scan(scan) if let (Some(predicate), Probe { subject: None, .. }) = scan.probe(context, seed) => {
                Some((id, predicate))
            }
            _ => None,
        };
        let found = context.plan.scans_of_object(input, order.slot).into_iter().find_map(open);
        let Some((scan, predicate)) = found.filter(|_| seed[order.slot].is_none()) else { return Ok(None) };
        let (edges, rows) = (context.moment.snapshot.edges(predicate), context.estimate(input, seed, 16_384)?);
        Ok((rows > FEW_ROWS).then_some(Self { input, order, scan, edges, rows }))
    }

    /// Emits rows of the input, each once: the first `wanted` in the order, all that tie with those, and some more.
    ///
    /// Each class of ids has an order of its own, and the first rows of all are among the first of each.
    pub(super) fn best(&self, context: &Context<'_>, wanted: usize, seed: &mut Row, emit: Emit<'_>) -> Flow {
        for class in Class::ALL {
            let (mut rest, mut found, mut size) = ([*class.span().start(), *class.span().end()], 0, wanted);
            while found < wanted && self.edges.estimate(&Probe { objects: rest, ..Probe::ALL }, 1) > 0 {
                let is_worth_it = class.is_ordered() && size < self.rows;
                let last = is_worth_it.then(|| self.edges.object_after(rest, size, self.order.descending)).flatten();
                let Some(last) = last else {
                    self.band(context, rest, seed, emit)?;
                    break;
                };
                found += self.band(context, self.split(&mut rest, last, 0), seed, emit)?;
                // Where the clocks change, a later local time can be an earlier instant.
                if let (true, Some(Inline::DateTime(at, None) | Inline::Date(at))) =
                    (found >= wanted, Term::lent(last).inline())
                {
                    let [least, greatest] = context.zone.offsets_near(at);
                    self.band(context, self.split(&mut rest, last, greatest - least), seed, emit)?;
                }
                size = size.saturating_mul(WIDENING);
            }
        }
        Ok(())
    }

    /// Takes off the front of `rest` all up to `slack` past the rank of `last`.
    fn split(&self, rest: &mut [Id; 2], last: Id, slack: i64) -> [Id; 2] {
        let (level, [low, high]) = (level_with(last, slack), *rest);
        let taken;
        (taken, *rest) = match self.order.descending {
            true => ([low.max(*level.start()), high], [low, high.min(level.start() - 1)]),
            false => ([low, high.min(*level.end())], [low.max(level.end() + 1), high]),
        };
        taken
    }

    /// Emits the rows whose slot is in the band, and returns how many.
    fn band(&self, context: &Context<'_>, band: [Id; 2], seed: &mut Row, emit: Emit<'_>) -> Result<usize, Halt> {
        let (part, mut rows) = (Part { scan: self.scan, objects: band, subjects: Share::ALL }, 0);
        if band[0] <= band[1] {
            context.fetch_part(self.input, part, seed, &mut |row| {
                rows += 1;
                emit(row)
            })?;
        }
        Ok(rows)
    }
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
