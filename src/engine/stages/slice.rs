//! ORDER BY with LIMIT and OFFSET.
//!
//! Ties are broken by the order of terms over all columns, so the rows shown depend on the input alone and never flicker.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::frontier::Ends;
use super::held::{Holds, Parts};
use super::seek::Seek;
use super::{Output, Stage, parallel};
use crate::budget::row_bytes;
use crate::engine::context::Context;
use crate::engine::plan::{Order, Plan};
use crate::engine::row::{Changes, Emit, IndexMap, Row, bind, project, spread};
use crate::engine::scalar::{OrderKeys, SortKey, Zone};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt, stopped};
use crate::memory::{self, Reservation};
use crate::rdf::Tuple;

/// What sorting takes for each row: the start of its first key, and a reference.
const LEAD_BYTES: usize = 32;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Slice {
    /// The rows that agree on these are sliced on their own.
    pub within: Vec<Slot>,
    pub order: Vec<Order>,
    pub offset: usize,
    pub limit: usize,
    /// Whether, with nothing to sort by, the first rows found will do.
    pub any_rows: bool,
}

/// A row that compares as ORDER BY says.
#[derive(Clone, PartialEq, Eq)]
pub(in crate::engine) struct Ranked {
    keys: OrderKeys,
    pub values: Tuple,
}

pub(super) fn order_keys(order: &[Order], row: &Row, zone: Zone) -> OrderKeys {
    OrderKeys(order.iter().map(|key| (SortKey::new(row[key.slot].as_ref(), zone), key.descending)).collect())
}

impl Ranked {
    fn new(order: &[Order], columns: &[Slot], row: &Row, zone: Zone) -> Self {
        Self { keys: order_keys(order, row, zone), values: project(row, columns) }
    }

    /// About what it costs to keep.
    pub(in crate::engine) fn bytes(&self) -> usize {
        row_bytes(&self.values) + self.keys.heap_bytes()
    }

    /// For a row whose slots are its columns.
    pub(in crate::engine) fn whole(order: &[Order], row: &Tuple, zone: Zone) -> Self {
        Self { keys: order_keys(order, row, zone), values: row.clone() }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.keys.cmp(&other.keys).then_with(|| {
            let difference = self.values.iter().zip(&other.values).find(|(left, right)| left != right);
            difference.map_or(Ordering::Equal, |(left, right)| SortKey::cmp_terms(left.as_ref(), right.as_ref()))
        })
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The columns of `rows`, in order.
pub(in crate::engine) fn sort(rows: &[(Tuple, i64)], order: &[Order], columns: &[Slot], zone: Zone) -> Vec<Tuple> {
    let mut sorted: Vec<_> = rows.iter().map(|(row, _)| Ranked::new(order, columns, row, zone)).collect();
    sorted.sort_unstable();
    sorted.into_iter().map(|row| row.values).collect()
}

/// A sorted bag.
#[derive(Default)]
struct Section {
    rows: BTreeMap<Ranked, usize>,
    len: usize,
}

const BEFORE: usize = 0;
const SHOWN: usize = 1;
const AFTER: usize = 2;

/// All input rows: those skipped, those shown and the rest. Invariant: no row sorts after one in a later part.
#[derive(Default)]
pub(super) struct Ranking([Section; 3]);

/// One partition's rankings, by the values of [`Slice::within`].
pub(super) type Rankings = Parts<Tuple, Ranking>;

impl Holds for Ranking {
    fn held(&self) -> usize {
        self.0.iter().map(|part| part.rows.len()).sum()
    }
}

impl Ranking {
    fn put(&mut self, part: usize, row: Ranked, copies: usize, output: Output<'_>) {
        if part == SHOWN {
            output(row.values.clone(), copies as i64);
        }
        *self.0[part].rows.entry(row).or_insert(0) += copies;
        self.0[part].len += copies;
    }

    /// Takes up to `most` copies of the row out of a part, and returns how many.
    fn take(&mut self, part: usize, row: &Ranked, most: usize, output: Output<'_>) -> usize {
        let Some(copies) = self.0[part].rows.get_mut(row).filter(|_| most > 0) else { return 0 };
        let taken = most.min(*copies);
        *copies -= taken;
        if *copies == 0 {
            self.0[part].rows.remove(row);
        }
        self.0[part].len -= taken;
        if part == SHOWN {
            output(row.values.clone(), -(taken as i64));
        }
        taken
    }

    fn change(&mut self, row: Ranked, weight: i64, output: Output<'_>) {
        let mut copies = weight.unsigned_abs() as usize;
        let reaches = |part: &Section| part.rows.last_key_value().is_some_and(|(last, _)| row <= *last);
        let first = self.0[..AFTER].iter().position(reaches).unwrap_or(AFTER);
        if weight > 0 {
            return self.put(first, row, copies, output);
        }
        for part in (first..=AFTER).rev() {
            copies -= self.take(part, &row, copies, output);
        }
    }

    /// Moves rows across the end of `part` until it has `size` of them, or there are no more.
    fn resize(&mut self, part: usize, size: usize, output: Output<'_>) {
        loop {
            let len = self.0[part].len;
            let next_first = |later: usize| Some((later, part, self.0[later].rows.first_key_value()?.0));
            let crossing = match len.cmp(&size) {
                Ordering::Greater => self.0[part].rows.last_key_value().map(|(row, _)| (part, part + 1, row)),
                Ordering::Less => (part + 1..=AFTER).find_map(next_first),
                Ordering::Equal => None,
            };
            let Some((from, to, row)) = crossing.map(|(from, to, row)| (from, to, row.clone())) else { return };
            let copies = self.take(from, &row, len.abs_diff(size), output);
            self.put(to, row, copies, output);
        }
    }
}

impl Slice {
    pub(super) fn describe(&self, plan: &Plan) -> String {
        let key =
            |key: &Order| format!(" {}{}", plan.show_slots([key.slot]), if key.descending { " desc" } else { "" });
        let limit = if self.limit == usize::MAX { String::new() } else { format!(" limit {}", self.limit) };
        format!("order{} offset {}{limit}", self.order.iter().map(key).collect::<String>(), self.offset)
    }

    /// If there is one ranking, and only its start matters.
    pub(super) fn ends(&self, stage: &Stage) -> Option<Ends> {
        let (first, end) = (self.order.first()?, self.offset.checked_add(self.limit)?);
        let wanted = if first.descending { [0, end] } else { [end, 0] };
        (self.within.is_empty() && (1..usize::MAX).contains(&end)).then_some(Ends {
            input: stage.input,
            slot: first.slot,
            wanted,
        })
    }

    pub(super) fn apply(
        &self,
        stage: &Stage,
        state: &mut Rankings,
        context: &Context<'_>,
        rows: Changes,
        output: Output<'_>,
    ) -> Flow {
        let mut changes = IndexMap::<Tuple, Vec<_>>::default();
        for (row, weight) in rows.0 {
            let sorted = Ranked::new(&self.order, &stage.columns, &row, context.zone);
            changes.entry(project(&row, &self.within)).or_default().push((sorted, weight));
        }
        for (key, changes) in changes {
            state.edit(&key, Ranking::default, |ranking| -> Flow {
                for (row, weight) in changes {
                    context.budget.step()?;
                    ranking.change(row, weight, output);
                }
                ranking.resize(BEFORE, self.offset, output);
                ranking.resize(SHOWN, self.limit, output);
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(super) fn run(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let end = self.offset.saturating_add(self.limit);
        if self.limit == 0 {
            return Ok(());
        }
        if self.any_rows && self.order.is_empty() && self.within.is_empty() {
            return self.run_unsorted(stage, context, seed, emit);
        }
        // With each list of rows, the last of the best `end` so far, once that many have been seen.
        let mut lists = IndexMap::<Tuple, (Vec<Ranked>, Option<Ranked>)>::default();
        let collect: Emit<'_> = &mut |row| {
            let (rows, bar) = lists.entry(project(row, &self.within)).or_default();
            let keys = order_keys(&self.order, row, context.zone);
            if bar.as_ref().is_some_and(|bar| keys > bar.keys) {
                return Ok(());
            }
            let row = Ranked { keys, values: project(row, &stage.columns) };
            if bar.as_ref().is_some_and(|bar| row > *bar) {
                return Ok(());
            }
            context.budget.hold_bytes(row.bytes())?;
            memory::make_room(rows, 1)?;
            rows.push(row);
            if rows.len() > end.saturating_mul(2) {
                *bar = Some(rows.select_nth_unstable(end - 1).1.clone());
                rows.drain(end..).for_each(|row| context.budget.release_bytes(row.bytes()));
            }
            Ok(())
        };
        let first =
            self.order.first().filter(|_| end < usize::MAX && self.within.iter().all(|&slot| seed[slot].is_some()));
        match first.map(|order| Seek::new(context, stage.input, order.slot, seed)).transpose()?.flatten().zip(first) {
            Some((seek, order)) => seek.first(context, end, order.descending, seed, collect)?,
            None => parallel::stream(context, stage.input, &stage.reads, seed, collect)?,
        }
        for (rows, _) in lists.into_values() {
            context.budget.steps(rows.len())?;
            let mut room = Reservation::default();
            room.cover(rows.len() * LEAD_BYTES)?;
            // Most comparisons then need no look at a row.
            let mut sorted: Vec<_> = rows.iter().map(|row| (row.keys.lead(), row)).collect();
            sorted.sort_unstable_by_key(|&(lead, _)| lead);
            if self.order.first().is_some_and(|key| key.descending) {
                sorted.reverse();
            }
            sorted.chunk_by_mut(|left, right| left.0 == right.0).for_each(<[_]>::sort_unstable);
            for (_, row) in sorted.iter().take(end).skip(self.offset) {
                context.budget.step()?;
                bind(seed, spread(&stage.columns, &row.values), &mut *emit)?;
            }
        }
        Ok(())
    }

    fn run_unsorted(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let (mut seen, mut full, unanswered) = (0_usize, false, context.unanswered());
        let flow = context.stream(stage.input, seed, &mut |row| {
            seen += 1;
            if seen > self.offset {
                emit(row)?;
                full = seen - self.offset == self.limit && context.unanswered() == unanswered;
            }
            if full { Err(Halt::Enough) } else { Ok(()) }
        });
        if full { stopped(flow).map(drop) } else { flow }
    }
}
