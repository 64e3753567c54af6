//! A FILTER that compares a value with a parameter, for many views at once.
//!
//! Only the thresholds on the right side of a value are tried. Where nothing above reads the value, a change from one
//! value to another cancels out for every threshold that is not between them, so only those are tried.

use std::ops::RangeInclusive;

use super::{Filter, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{ExpressionId, Node};
use crate::engine::rank::Rank;
use crate::engine::row::{Changes, Emit, IndexMap, Row, restrict};
use crate::engine::scalar::Comparison;
use crate::engine::slots::Slot;
use crate::flow::{Flow, Halt, stopped};

/// The condition `value comparison parameter`.
///
/// Invariant: every value of the parameter has a rank, and `value` reads only the row's variables.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Threshold {
    pub value: ExpressionId,
    pub comparison: Comparison,
    pub parameter: Slot,
    /// The parameter of a later filter that bounds the same value from the other side. A threshold further from the
    /// value than any such band is wide need not be tried.
    pub other_end: Option<Slot>,
    /// A screen is a copy of the filter that stands below a join, next to the data. It leaves an unbound parameter
    /// unbound, since the join's own constants may rule out most views, and drops only the rows that pass for none.
    pub is_screen: bool,
}

impl Threshold {
    pub(super) fn test(&self, filter: &Filter, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        if row[self.parameter].is_some() {
            return filter.test(context, row, emit);
        }
        let Some(rank) = self.rank(context, row)? else { return Ok(()) };
        let passing = self.passing(context, rank);
        if !self.is_screen {
            return self.test_within(filter, context, passing, row, emit);
        }
        let passes = stopped(self.test_within(filter, context, passing, row, &mut |_| Err(Halt::Enough)))?;
        if passes { emit(row) } else { Ok(()) }
    }

    pub(super) fn push(&self, filter: &Filter, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        if self.is_screen {
            let test: recheck::Map<'_> = &|context, row, emit| self.test(filter, context, row, emit);
            return recheck::map_changes(commit, filter.input, test, changes);
        }
        let rows = commit.push(filter.input)?.0;
        if rows.is_empty() {
            return Ok(());
        }
        let live = &node.live | &commit.plan().parameters;
        let mut alike = IndexMap::<_, Vec<_>>::default();
        for (row, weight) in rows {
            if let Some(rank) = self.rank(&commit.new, &row)? {
                alike.entry((restrict(&row, &live), rank.first())).or_default().push((row, weight, rank));
            }
        }
        for rows in alike.into_values() {
            let cancels = rows.iter().map(|(_, weight, _)| weight).sum::<i64>() == 0;
            let ranks = || rows.iter().map(|&(.., rank)| rank);
            let between = ranks().min().zip(ranks().max()).filter(|_| cancels);
            for (mut row, weight, rank) in rows {
                let mut passing = self.passing(&commit.new, rank);
                if let Some((least, most)) = between {
                    passing = least.below().max(*passing.start())..=most.above().min(*passing.end());
                }
                self.test_within(filter, &commit.new, passing, &mut row, &mut |row| {
                    changes.add(commit.budget(), restrict(row, &live), weight)
                })?;
            }
        }
        Ok(())
    }

    fn rank(&self, context: &Context<'_>, row: &Row) -> Result<Option<Rank>, Halt> {
        Ok(context.term(self.value, row)?.and_then(|value| Rank::of_term(&value, context.zone)))
    }

    /// The ranks of all thresholds that a value of this rank passes, and of a few more.
    fn passing(&self, context: &Context<'_>, rank: Rank) -> RangeInclusive<Rank> {
        let band = self.other_end.zip(context.parameters).map(|(other, all)| all.widest([self.parameter, other]));
        match self.is_lower_bound() {
            Some(true) => band.map_or(rank.first(), |width| rank.below().moved(-width).below())..=rank.above(),
            Some(false) => rank.below()..=band.map_or(rank.last(), |width| rank.above().moved(width).above()),
            None => rank.below()..=rank.above(),
        }
    }

    /// `None` for an equality.
    pub fn is_lower_bound(&self) -> Option<bool> {
        match self.comparison {
            Comparison::Greater | Comparison::GreaterOrEqual => Some(true),
            Comparison::Less | Comparison::LessOrEqual => Some(false),
            Comparison::Equal | Comparison::SameTerm => None,
        }
    }

    fn test_within(
        &self,
        filter: &Filter,
        context: &Context<'_>,
        ranks: RangeInclusive<Rank>,
        row: &mut Row,
        emit: Emit<'_>,
    ) -> Flow {
        match context.parameters.filter(|_| row[self.parameter].is_none()) {
            Some(parameters) => parameters.each(row, self.parameter, Some(&ranks), &mut |row| {
                context.budget.step()?;
                filter.test(context, row, emit)
            }),
            None => filter.test(context, row, emit),
        }
    }
}
