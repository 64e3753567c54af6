//! The terms of patterns and templates, as operands.

use spargebra::term::{BlankNode, NamedNodePattern, TermPattern};

use super::Compiler;
use crate::engine::row::{IndexMap, Operand};
use crate::engine::slots::Slot;
use crate::rdf::Term;

impl<'q> Compiler<'q> {
    pub(super) fn operand(&mut self, term: &'q TermPattern) -> Operand {
        match term {
            TermPattern::NamedNode(iri) => self.lift(iri.into()),
            TermPattern::Literal(literal) => self.lift(literal.into()),
            TermPattern::BlankNode(blank) => Operand::Slot(self.slot((blank.as_str(), true))),
            TermPattern::Variable(variable) => Operand::Slot(self.variable(variable)),
        }
    }

    /// A subject or object of a template, where each blank node gets a slot of its own.
    pub(super) fn template_term(
        &mut self,
        term: &'q TermPattern,
        blank_nodes: &mut IndexMap<&'q BlankNode, Slot>,
        constant: impl FnOnce(&mut Self, Term) -> Operand,
    ) -> Operand {
        match term {
            TermPattern::NamedNode(iri) => constant(self, iri.into()),
            TermPattern::Literal(literal) => constant(self, literal.into()),
            TermPattern::Variable(variable) => Operand::Slot(self.variable(variable)),
            TermPattern::BlankNode(label) => {
                Operand::Slot(*blank_nodes.entry(label).or_insert_with(|| self.fresh_slot()))
            }
        }
    }

    /// Predicates are not lifted: the store's indexes and the router start from them.
    pub(super) fn unlifted(&mut self, term: &'q NamedNodePattern) -> Operand {
        match term {
            NamedNodePattern::NamedNode(iri) => self.constant(iri.into()),
            NamedNodePattern::Variable(variable) => Operand::Slot(self.variable(variable)),
        }
    }
}
