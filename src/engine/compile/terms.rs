//! The terms of patterns and templates, as operands.

use spargebra::term::{BlankNode, GroundTermPattern, NamedNodePattern, TermPattern};

use super::Compiler;
use crate::engine::operators::Unpack;
use crate::engine::plan::NodeId;
use crate::engine::row::{IndexMap, Operand};
use crate::engine::slots::Slot;
use crate::engine::triple_term::TripleTerm;
use crate::rdf::Term;
use crate::sparql::fingerprint::placeholder_of;

/// What a template makes for each solution.
#[derive(Default)]
pub(super) struct Made<'q> {
    pub blank_nodes: IndexMap<&'q BlankNode, Slot>,
    /// Inner ones come first.
    pub triple_terms: Vec<TripleTerm>,
}

/// The term that a pattern is, if it has neither variables nor blank nodes.
fn ground(term: &TermPattern) -> Option<Term> {
    match term {
        TermPattern::NamedNode(iri) => Some(iri.into()),
        TermPattern::Literal(literal) => Some(literal.into()),
        TermPattern::Triple(triple) => {
            let NamedNodePattern::NamedNode(predicate) = &triple.predicate else { return None };
            Term::checked_triple([&ground(&triple.subject)?, &predicate.into(), &ground(&triple.object)?]).ok()?
        }
        TermPattern::BlankNode(_) | TermPattern::Variable(_) => None,
    }
}

impl<'q> Compiler<'q> {
    /// A subject or object of a pattern. Its triple terms are added to `nested`, inner ones first, for [`Self::unpacked`].
    pub(super) fn operand(&mut self, term: &'q TermPattern, nested: &mut Vec<TripleTerm>) -> Operand {
        match term {
            TermPattern::NamedNode(iri) => self.lift(iri.into()),
            TermPattern::Literal(literal) => self.lift(literal.into()),
            TermPattern::BlankNode(blank) => Operand::Slot(self.slot((blank.as_str(), true))),
            TermPattern::Variable(variable) => Operand::Slot(self.variable(variable)),
            // A placeholder needs an operand of its own. A fingerprint has none inside `<<( )>>`, so none at the end of a path.
            TermPattern::Triple(_) if let Some(term) = ground(term).filter(|it| !has_placeholder(it)) => {
                self.lift(term)
            }
            TermPattern::Triple(triple) => {
                let [subject, object] = [&triple.subject, &triple.object].map(|term| self.operand(term, nested));
                self.triple_term(subject, &triple.predicate, object, nested)
            }
        }
    }

    /// The rows of `input` whose triple terms match these patterns.
    pub(super) fn unpacked(&mut self, input: NodeId, nested: Vec<TripleTerm>) -> NodeId {
        nested.into_iter().rev().fold(input, |input, term| self.add(Unpack { input, term }))
    }

    fn triple_term(
        &mut self,
        subject: Operand,
        predicate: &'q NamedNodePattern,
        object: Operand,
        all: &mut Vec<TripleTerm>,
    ) -> Operand {
        let slot = self.fresh_slot();
        all.push(TripleTerm { slot, components: [subject, self.unlifted(predicate), object] });
        Operand::Slot(slot)
    }

    /// A subject or object of a template, where each blank node and each triple term gets a slot of its own.
    pub(super) fn template_term(
        &mut self,
        term: &'q TermPattern,
        made: &mut Made<'q>,
        constant: fn(&Self, Term) -> Operand,
    ) -> Operand {
        match term {
            TermPattern::NamedNode(iri) => constant(self, iri.into()),
            TermPattern::Literal(literal) => constant(self, literal.into()),
            TermPattern::Variable(variable) => Operand::Slot(self.variable(variable)),
            TermPattern::BlankNode(label) => {
                Operand::Slot(*made.blank_nodes.entry(label).or_insert_with(|| self.fresh_slot()))
            }
            TermPattern::Triple(triple) => {
                let [subject, object] =
                    [&triple.subject, &triple.object].map(|it| self.template_term(it, made, constant));
                self.triple_term(subject, &triple.predicate, object, &mut made.triple_terms)
            }
        }
    }

    /// A subject or object of a DELETE template.
    pub(super) fn deleted_term(&mut self, term: &'q GroundTermPattern, made: &mut Made<'q>) -> Operand {
        match term {
            GroundTermPattern::NamedNode(iri) => self.constant(iri.into()),
            GroundTermPattern::Literal(literal) => self.constant(literal.into()),
            GroundTermPattern::Variable(variable) => Operand::Slot(self.variable(variable)),
            GroundTermPattern::Triple(triple) => {
                let [subject, object] = [&triple.subject, &triple.object].map(|term| self.deleted_term(term, made));
                self.triple_term(subject, &triple.predicate, object, &mut made.triple_terms)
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

fn has_placeholder(term: &Term) -> bool {
    term.triple_terms().flat_map(|(_, components)| components).any(|it| placeholder_of(&it).is_some())
}
