//! DELETE and INSERT with WHERE: <https://www.w3.org/TR/sparql11-update/#deleteInsert>.

use oxiri::Iri;
use spargebra::algebra::GraphPattern;
use spargebra::term::{GraphNamePattern, GroundQuadPattern, GroundTermPattern, QuadPattern, TermPattern};

use super::{Compiler, Options};
use crate::Result;
use crate::engine::row::{IndexMap, Operand};
use crate::engine::update::Modify;
use crate::rdf::Term;

/// Compiles one operation. `options` has the dataset, so USING is not looked at here.
pub fn compile_modify(
    delete: &[GroundQuadPattern],
    insert: &[QuadPattern],
    pattern: &GraphPattern,
    base: Option<&Iri<String>>,
    options: &Options<'_>,
) -> Result<Modify> {
    let (compiler, (delete, insert, blank_nodes)) = Compiler::run(options, base, |compiler| {
        compiler.plan.root = compiler.pattern(pattern)?;
        let delete = delete.iter().map(|quad| {
            let [subject, object] = [&quad.subject, &quad.object].map(|term| match term {
                GroundTermPattern::NamedNode(iri) => compiler.constant(Term::iri(iri.as_str())),
                GroundTermPattern::Literal(literal) => compiler.constant(literal.into()),
                GroundTermPattern::Variable(variable) => Operand::Slot(compiler.variable(variable)),
            });
            [subject, compiler.unlifted(&quad.predicate), object, compiler.template_graph(&quad.graph_name)]
        });
        let delete = delete.collect();
        let mut blank_nodes = IndexMap::default();
        let insert = insert.iter().map(|quad| {
            let [subject, object] = [&quad.subject, &quad.object].map(|term| match term {
                TermPattern::NamedNode(iri) => compiler.constant(Term::iri(iri.as_str())),
                TermPattern::Literal(literal) => compiler.constant(literal.into()),
                TermPattern::Variable(variable) => Operand::Slot(compiler.variable(variable)),
                TermPattern::BlankNode(label) => {
                    Operand::Slot(*blank_nodes.entry(label).or_insert_with(|| compiler.fresh_slot()))
                }
            });
            [subject, compiler.unlifted(&quad.predicate), object, compiler.template_graph(&quad.graph_name)]
        });
        Ok((delete, insert.collect(), blank_nodes.into_values().collect()))
    })?;
    Ok(Modify { plan: compiler.plan, delete, insert, blank_nodes })
}

impl<'q> Compiler<'q> {
    fn template_graph(&mut self, graph: &'q GraphNamePattern) -> Operand {
        match graph {
            GraphNamePattern::DefaultGraph => Operand::Constant(Term::default_graph().clone()),
            GraphNamePattern::NamedNode(iri) => self.constant(Term::iri(iri.as_str())),
            GraphNamePattern::Variable(variable) => Operand::Slot(self.variable(variable)),
        }
    }
}
