//! Shapes as conditions on nodes that their reader chooses, as SHACL's rules have them.

use std::sync::Arc;

use super::changes::Comparison;
use super::graph::{at_this_time, snapshot_of};
use super::{ShapeId, Shapes, Validator, Violation};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::Halt;
use crate::rdf::{Kind, Quad, Term};
use crate::store::QuadChange;

impl Shapes {
    /// The roots and nodes for which a commit changes whether the node conforms.
    pub(crate) fn reconsidered(
        &self,
        sides: [&Moment; 2],
        quads: &[Arc<QuadChange>],
        budget: &Budget,
    ) -> Result<Vec<(ShapeId, Term)>, Halt> {
        Comparison::settled(self, sides, quads, None, budget)?.flipped_roots()
    }

    /// The predicates that they read. `None` if that may be any.
    pub(crate) fn predicates(&self) -> Option<impl Iterator<Item = &Term>> {
        self.watches.predicates()
    }

    /// Validates these triples as the whole data graph, whatever graphs they are in.
    pub(crate) fn validate_alone(&self, quads: &[Quad], budget: &Budget) -> Result<Vec<Violation>, Halt> {
        let snapshot = snapshot_of(quads, &self.settings.graph);
        Validator::new(self, &at_this_time(snapshot), budget).results()
    }

    /// The path of a result, if that is one predicate.
    pub(crate) fn predicate_of(&self, result: &Violation) -> Option<Term> {
        let own = self.shapes[result.constraint.0].path.as_ref().map(|path| &path.node);
        result.path.as_ref().or(own).filter(|path| path.kind() == Kind::Iri).cloned()
    }
}
