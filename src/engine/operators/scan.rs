//! One triple pattern.

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row, unify};
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};
use crate::store::Scope;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Scan {
    pub triple: [Operand; 3],
    /// `None` is the default graph.
    pub graph: Option<Operand>,
}

impl Scan {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.triple.iter().chain(&self.graph)
    }

    fn known<'a>(&'a self, row: &'a Row) -> ([Option<&'a Term>; 3], Scope<'a>) {
        (self.triple.each_ref().map(|operand| operand.value(row)), scope(self.graph.as_ref(), row))
    }
}

pub(super) fn scope<'a>(graph: Option<&'a Operand>, row: &'a Row) -> Scope<'a> {
    graph.map_or(Scope::Default, |graph| Scope::Named(graph.value(row)))
}

impl Operator for Scan {
    fn signature(&self, _: &Plan) -> Signature {
        Signature::binding(self.operands().filter_map(Operand::slot).collect())
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("scan {}", plan.show_all(self.operands()))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        // The scan outlives its borrow of the row, so it needs its own handles to the values bound there.
        let operands = [Some(&self.triple[0]), Some(&self.triple[1]), Some(&self.triple[2]), self.graph.as_ref()];
        let bound = operands.map(|operand| row[operand?.slot()?].clone());
        let known = |position: usize| match operands[position]? {
            Operand::Constant(term) => Some(term),
            Operand::Slot(_) => bound[position].as_ref(),
        };
        let scope = if self.graph.is_some() { Scope::Named(known(3)) } else { Scope::Default };
        context.plan.dataset.scan(&context.moment.snapshot, [0, 1, 2].map(known), scope, &mut |quad| {
            context.budget.step()?;
            unify(row, self.operands().zip(quad), &mut *emit)
        })
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        let (triple, scope) = self.known(row);
        context.plan.dataset.estimate(&context.moment.snapshot, triple, scope, cap)
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        let dataset = &commit.plan().dataset;
        let [subject, predicate, object] = self.triple.each_ref().map(|operand| match operand {
            Operand::Constant(term) => Some(term),
            Operand::Slot(_) => None,
        });
        commit.budget().steps(commit.quads.len() / 16)?;
        for change in commit.quads {
            let quad = change.quad.terms();
            if !Quad::matches(quad, [subject, predicate, object, None])
                || !dataset.draws_on(change, self.graph.is_some())
            {
                continue;
            }
            commit.budget().step()?;
            let (old, new) = (&commit.old.moment.snapshot, &commit.new.moment.snapshot);
            if self.graph.is_some() || dataset.changes_default(change, old, new)? {
                unify(&mut commit.plan().empty_row(), self.operands().zip(quad), |row| {
                    changes.add(commit.budget(), &*row, if change.added { 1 } else { -1 })
                })?;
            }
        }
        Ok(())
    }
}
