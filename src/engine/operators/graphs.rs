//! The names of the dataset's graphs, for a GRAPH pattern that has no triple pattern to find them.

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, IndexSet, Operand, Row, unify};
use crate::flow::{Flow, Halt};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Graphs {
    pub name: Operand,
}

impl Operator for Graphs {
    fn signature(&self, _: &Plan) -> Signature {
        Signature::binding(self.name.slot().into_iter().collect())
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("graphs {}", plan.show(&self.name))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let (dataset, snapshot) = (&context.plan.dataset, &context.moment.snapshot);
        match self.name.value(row) {
            Some(name) if dataset.has_graph(snapshot, name) => emit(row),
            Some(_) => Ok(()),
            None => dataset.graphs(snapshot).try_for_each(|name| {
                context.budget.step()?;
                unify(row, std::iter::once((&self.name, name)), &mut *emit)
            }),
        }
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, _: usize) -> Result<usize, Halt> {
        Ok(if self.name.value(row).is_some() { 1 } else { context.moment.snapshot.graphs().len() })
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        commit.budget().steps(commit.quads.len() / 4)?;
        let names: IndexSet<_> = commit.quads.iter().map(|change| commit.graph_of(change)).collect();
        for name in names.into_iter().filter(|name| commit.plan().dataset.names(name)) {
            let [before, after] =
                [commit.old, commit.new].map(|side| commit.plan().dataset.has_graph(&side.moment.snapshot, name));
            if before != after {
                unify(&mut commit.plan().empty_row(), std::iter::once((&self.name, name)), |row| {
                    changes.add(commit.budget(), &*row, i64::from(after) - i64::from(before))
                })?;
            }
        }
        Ok(())
    }
}
