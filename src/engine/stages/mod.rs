//! The operators that need state. Each ends a stage of the plan, and the operators above read its rows from a table.
//!
//! A stage's state is split into a partition for each value of the parameters that the stage itself uses. So views that
//! differ only above a stage, as in a HAVING threshold, share all of it.

mod closure;
mod frontier;
mod group;
mod held;
mod numbered;
pub(super) mod parallel;
mod seek;
mod slice;
mod state;
mod window;

use foldhash::HashSet;

pub(super) use self::closure::Closure;
pub(super) use self::group::{Aggregation, Argument, Group};
pub(super) use self::slice::{Ranked, Slice, sort};
pub(super) use self::state::{StageState, distribute};
pub(super) use self::window::{Crossing, Window};
use super::context::Context;
use super::expression::Formula;
use super::plan::{NodeId, Plan};
use super::row::{Emit, Row, project};
use super::slots::{Slot, Slots};
use crate::flow::Flow;
use crate::rdf::{Term, Tuple};

/// Receives the changes to one partition's rows, as values of the stage's columns.
type Output<'a> = &'a mut dyn FnMut(Tuple, i64);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Stage {
    pub(super) input: NodeId,
    pub(super) kind: StageKind,
    pub(super) parameters: Slots,
    /// The slots of the input's rows that the stage looks at.
    pub(super) reads: Slots,
    pub(super) columns: Vec<Slot>,
    /// The columns and parameters that every row binds.
    pub(super) certain: Slots,
    /// The columns whose values, if known, select just the input rows that matter.
    pub(super) narrowing: Slots,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) enum StageKind {
    /// The input as it is, so that it can be probed on a computed value.
    Keep,
    Distinct,
    Numbered,
    Group(Group),
    Slice(Slice),
    Window(Window),
    Closure(Closure),
}

impl Stage {
    pub(super) fn table_columns(&self) -> impl Iterator<Item = Slot> {
        self.parameters.iter().chain(self.columns.iter().copied())
    }

    pub(super) fn formula(&self) -> Option<&Formula> {
        if let StageKind::Window(window) = &self.kind { Some(&window.formula) } else { None }
    }

    pub(super) fn describe(&self, plan: &Plan) -> String {
        let name = match &self.kind {
            StageKind::Keep => "keep".into(),
            StageKind::Distinct => "distinct".into(),
            StageKind::Numbered => "number copies".into(),
            StageKind::Group(_) => "group".into(),
            StageKind::Slice(slice) => slice.describe(plan),
            StageKind::Window(window) => format!("window {}", plan.show_expression(window.formula.root)),
            StageKind::Closure(_) => "closure".into(),
        };
        format!("{name} -> {}", plan.show_slots(self.columns.iter().copied()))
    }

    /// Computes the rows once, from `seed`, which binds parameters and narrowing columns only.
    pub(super) fn run(&self, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let context = &Context { outer: None, ..*context };
        match &self.kind {
            // Only the plan of a view has a window: to a one-off evaluation, NOW() is a constant.
            StageKind::Keep | StageKind::Window(_) => context.stream(self.input, seed, emit),
            StageKind::Distinct => {
                let mut seen = HashSet::default();
                let mut values = Vec::with_capacity(self.columns.len());
                context.stream(self.input, seed, &mut |row| {
                    values.clear();
                    values.extend(self.columns.iter().map(|&slot| row[slot].as_ref().map(Term::lend)));
                    if seen.contains(values.as_slice()) {
                        return Ok(());
                    }
                    context.budget.hold(&values)?;
                    seen.insert(project(row, &self.columns));
                    emit(row)
                })
            }
            StageKind::Numbered => numbered::run(self, context, seed, emit),
            StageKind::Group(group) => group.run(self, context, seed, emit),
            StageKind::Slice(slice) => slice.run(self, context, seed, emit),
            StageKind::Closure(closure) => closure.run(self, context, seed, emit),
        }
    }
}
