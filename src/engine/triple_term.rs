//! A triple term with variables, which a pattern takes apart and a template puts together.

use super::row::{Emit, Operand, Row};
use super::slots::Slot;
use crate::flow::Flow;
use crate::rdf::Term;

/// The slot that stands for the whole term, and its subject, predicate and object.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct TripleTerm {
    pub slot: Slot,
    pub components: [Operand; 3],
}

impl TripleTerm {
    pub(super) fn component_slots(&self) -> impl Iterator<Item = Slot> {
        self.components.iter().filter_map(Operand::slot)
    }
}

/// Calls `then` with the slot of each term bound, unless a component is unbound or out of place. Inner terms come first.
#[inline]
pub(super) fn with_triple_terms(terms: &[TripleTerm], row: &mut Row, then: Emit<'_>) -> Flow {
    let built = terms.iter().try_for_each(|TripleTerm { slot, components }| {
        if let [Some(subject), Some(predicate), Some(object)] = components.each_ref().map(|it| it.value(row)) {
            row[*slot] = Term::checked_triple([subject, predicate, object])?;
        }
        Ok(())
    });
    let flow = built.and_then(|()| then(row));
    for term in terms {
        row[term.slot] = None;
    }
    flow
}
