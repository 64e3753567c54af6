//! The quads that DELETE and INSERT templates make from the solutions of their WHERE.

use super::once::Evaluation;
use super::plan::Plan;
use super::row::{IndexSet, Operand, Row, bind};
use super::slots::Slot;
use crate::flow::{Flow, Halt};
use crate::rdf::{Quad, Term};

/// A compiled DELETE/INSERT operation.
pub struct Modify {
    pub(super) plan: Plan,
    pub(super) delete: Vec<[Operand; 4]>,
    pub(super) insert: Vec<[Operand; 4]>,
    /// The slots that get a fresh blank node for each solution.
    pub(super) blank_nodes: Vec<Slot>,
}

impl Modify {
    /// Whether a quad with one of the predicates that `is_among` accepts might affect its WHERE.
    pub fn may_read(&self, arguments: &[Term], is_among: impl Fn(&Term) -> bool) -> bool {
        self.plan.may_read(arguments, is_among)
    }

    /// The quads to delete and those to insert.
    pub fn quads(&self, arguments: &[Term], evaluation: &Evaluation<'_>) -> Result<[Vec<Quad>; 2], Halt> {
        let [mut delete, mut insert] = [IndexSet::default(), IndexSet::default()];
        let fill = |templates: &[[Operand; 4]], row: &Row, quads: &mut IndexSet<Quad>| -> Flow {
            evaluation.budget.steps(templates.len())?;
            for template in templates {
                if let [Some(subject), Some(predicate), Some(object), Some(graph)] =
                    template.each_ref().map(|it| it.value(row))
                    && let Some(quad) = Quad::checked([subject, predicate, object, graph])
                    && quads.insert(quad)
                {
                    evaluation.budget.hold(&[Some(object.clone())])?;
                }
            }
            Ok(())
        };
        evaluation.solutions(&self.plan, arguments, &mut |row| {
            fill(&self.delete, row, &mut delete)?;
            let fresh: Vec<_> = self.blank_nodes.iter().map(|_| Term::fresh_blank()).collect();
            bind(row, self.blank_nodes.iter().copied().zip(&fresh), |row| fill(&self.insert, row, &mut insert))
        })?;
        Ok([delete, insert].map(|quads| quads.into_iter().collect()))
    }
}
