//! CONSTRUCT's template: each solution gives its triples, without those that are not RDF.

use super::{Operator, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row, bind};
use crate::engine::slots::{Slot, Slots};
use crate::engine::triple_term::{TripleTerm, with_triple_terms};
use crate::flow::Flow;
use crate::rdf::{Kind, Term};

/// Invariant: nothing binds its columns from outside, and the input uses every parameter among its operands.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Template {
    pub input: NodeId,
    pub triples: Vec<[Operand; 3]>,
    pub triple_terms: Vec<TripleTerm>,
    pub columns: [Slot; 3],
}

impl Template {
    pub fn slots(&self) -> Slots {
        let nested = self.triple_terms.iter().flat_map(TripleTerm::component_slots);
        self.triples.iter().flatten().filter_map(Operand::slot).chain(nested).collect()
    }

    fn fill(&self, context: &Context<'_>, parameters: &Slots, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(parameters, row, &mut |row| {
            context.budget.steps(self.triples.len() + self.triple_terms.len())?;
            with_triple_terms(&self.triple_terms, row, &mut |row| {
                for triple in &self.triples {
                    if let [Some(subject), Some(predicate), Some(object)] =
                        &triple.each_ref().map(|term| term.value(row).map(Term::lend))
                        && subject.is_node()
                        && predicate.kind() == Kind::Iri
                    {
                        bind(row, self.columns.into_iter().zip([subject, predicate, object]), &mut *emit)?;
                    }
                }
                Ok(())
            })
        })
    }
}

impl Operator for Template {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn signature(&self, _: &Plan) -> Signature {
        Signature { hidden: self.slots(), ..Signature::binding(self.columns.into_iter().collect()) }
    }

    fn describe(&self, _: &Plan) -> String {
        format!("template of {} triples", self.triples.len())
    }

    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.input, row, &mut |row| self.fill(context, &node.parameters, row, emit))
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        let fill: recheck::Map<'_> = &|context, row, emit| self.fill(context, &node.parameters, row, emit);
        recheck::map_changes(commit, self.input, fill, changes)
    }
}
