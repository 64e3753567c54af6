//! A FILTER or BIND that compares something with NOW().
//!
//! Such a comparison flips at instants that the row itself determines. A row is evaluated again at those, and at no others.
//! Invariant: a row that is not in the schedule keeps its outcome for ever.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Output, Stage};
use crate::engine::context::Context;
use crate::engine::expression::Formula;
use crate::engine::plan::ExpressionId;
use crate::engine::row::{Changes, Row, bindings};
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt};
use crate::rdf::Tuple;

const DAY: i64 = 86_400_000_000;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Window {
    pub formula: Formula,
    /// The slot that takes the formula's value. Without one, the formula is a condition.
    pub target: Option<Slot>,
    pub crossings: Vec<Crossing>,
}

/// The sides of a comparison: one moves with the clock, forwards or backwards, and the other stands still.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Crossing {
    pub moving: ExpressionId,
    pub forwards: bool,
    pub still: ExpressionId,
    /// Durations added to NOW(). One with months makes the moving side jump, but only at midnight.
    pub offsets: Vec<ExpressionId>,
}

struct Waiting {
    copies: i64,
    shown: Option<Tuple>,
    key: (i64, u64),
}

/// One partition's rows whose outcome the clock may still change.
#[derive(Default)]
pub(super) struct Schedule {
    waiting: HashMap<Tuple, Waiting>,
    /// By when, then in order of arrival.
    queue: BTreeMap<(i64, u64), Tuple>,
    arrivals: u64,
}

impl Schedule {
    pub(super) fn held(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn due(&self) -> Option<i64> {
        self.queue.first_key_value().map(|(&(due, _), _)| due)
    }
}

impl Crossing {
    /// The first instant after now at which the comparison may come out differently.
    fn next(&self, context: &Context<'_>, row: &Row) -> Result<Option<i64>, Halt> {
        let (Some(moving), Some(still)) = (context.value(self.moving, row)?, context.value(self.still, row)?) else {
            return Ok(None);
        };
        let now = context.moment.time;
        let Some(moving) = moving.micros(context.zone) else { return Ok(None) };
        let direction = if self.forwards { 1 } else { -1 };
        let gap = match still.micros(context.zone) {
            Some(still) => still.saturating_sub(moving).saturating_mul(direction),
            // A duration with months compares as whole days do.
            None if still.has_months() => moving.saturating_mul(-direction).rem_euclid(DAY),
            None => return Ok(None),
        };
        // The sides are equal for an instant, which rounding may have moved, so the one after it counts too.
        let crossing = now.saturating_add(gap);
        let mut next = [crossing, crossing.saturating_add(1)].into_iter().find(|&instant| instant > now);
        if still.has_months() {
            next = next.or(Some(now + DAY));
        }
        for &offset in &self.offsets {
            if context.value(offset, row)?.is_some_and(|offset| offset.has_months()) {
                next = next.into_iter().chain([now - now.rem_euclid(DAY) + DAY]).min();
            }
        }
        Ok(next)
    }
}

impl Window {
    /// `base` binds the partition's parameters.
    pub(super) fn apply(
        &self,
        stage: &Stage,
        schedule: &mut Schedule,
        context: &Context<'_>,
        base: &Row,
        rows: Changes,
        output: Output<'_>,
    ) -> Flow {
        let mut rows = rows.0;
        rows.extend(schedule.queue.range(..=(context.moment.time, u64::MAX)).map(|(_, row)| (row.clone(), 0)));
        for (row, mut copies) in rows {
            context.budget.step()?;
            if let Some(waiting) = schedule.waiting.remove(&row) {
                schedule.queue.remove(&waiting.key);
                waiting.shown.into_iter().for_each(|shown| output(shown, -waiting.copies));
                copies += waiting.copies;
            }
            if copies == 0 {
                continue;
            }
            let mut full: Tuple = row.clone();
            bindings(base).for_each(|(slot, value)| full[slot] = Some(value.clone()));
            let shown = self.outcome(stage, context, &mut full)?;
            shown.iter().for_each(|shown| output(shown.clone(), copies));
            let mut due = None;
            for crossing in self.crossings.iter().filter(|_| copies > 0) {
                due = due.into_iter().chain(crossing.next(context, &full)?).min();
            }
            if let Some(due) = due {
                schedule.arrivals += 1;
                let key = (due, schedule.arrivals);
                schedule.queue.insert(key, row.clone());
                schedule.waiting.insert(row, Waiting { copies, shown, key });
            }
        }
        Ok(())
    }

    fn outcome(&self, stage: &Stage, context: &Context<'_>, row: &mut Row) -> Result<Option<Tuple>, Halt> {
        let value = match self.target {
            Some(_) => context.term(self.formula.root, row)?,
            None if context.holds(self.formula.root, row)? => None,
            None => return Ok(None),
        };
        let column = |&slot: &Slot| if Some(slot) == self.target { value.clone() } else { row[slot].clone() };
        Ok(Some(stage.columns.iter().map(column).collect()))
    }
}
