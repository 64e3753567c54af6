//! `sh:condition`: shapes that the focus node of a rule must conform to.

use std::sync::Arc;

use super::RuleSet;
use super::atom::{Argument, Pattern};
use super::batch::Batch;
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::Halt;
use crate::rdf::{Id, Quad, Term};
use crate::shapes::{Settings, ShapeId, Shapes, Validator};
use crate::store::{Dataset, QuadChange};
use crate::{Error, Result};

pub(super) struct Condition {
    shapes: Shapes,
    roots: Vec<ShapeId>,
    /// At least the inferred triples that it reads.
    pub inferred_patterns: Vec<Pattern>,
}

impl Condition {
    /// `quads` describe the shapes.
    pub(super) fn new(
        set: &RuleSet,
        quads: &[Quad],
        roots: &[Term],
        only_stated: bool,
        budget: &Budget,
    ) -> Result<Self, Halt> {
        let (scope, limits) = (&set.scope, set.settings.limits.clone());
        let dataset = if only_stated { Dataset::of_stated(&scope.from) } else { scope.dataset.clone() };
        let settings =
            Settings { dataset, ..Settings::new(&scope.from, limits, set.settings.zone, Default::default()) };
        // Reading shapes has no other way to say that it is too much for the writer.
        let halt =
            |error| if budget.is_brief() && matches!(error, Error::Internal(_)) { Halt::Detach } else { error.into() };
        let shapes = Shapes::read(quads, roots, settings, budget).map_err(halt)?;
        if shapes.reads_clock() {
            return Err(Error::Invalid("its condition uses NOW(), which changes without a commit".into()).into());
        }
        let predicates = shapes.predicates().map(|all| all.cloned().map(Argument::Constant).collect());
        let pattern = |predicate| [Argument::Variable(0), predicate, Argument::Variable(0)];
        let predicates: Vec<_> = predicates.unwrap_or_else(|| vec![Argument::Variable(0)]);
        let inferred_patterns = predicates.into_iter().filter(|_| !only_stated).map(pattern).collect();
        Ok(Self { roots: roots.iter().filter_map(|root| shapes.find(root)).collect(), shapes, inferred_patterns })
    }

    pub(super) fn holds(&self, node: Id, moment: &Moment, budget: &Budget) -> Result<bool, Halt> {
        let validator = Validator::new(&self.shapes, moment, budget);
        self.roots.iter().try_fold(true, |holds, &root| Ok(holds && validator.conforms(root, node)?))
    }

    /// At least the nodes for which it holds on one side only, given the removed quads and the added ones.
    pub(super) fn reconsidered(
        &self,
        sides: [&Moment; 2],
        batches: [&Batch; 2],
        budget: &Budget,
    ) -> Result<Vec<Term>, Halt> {
        let mut changes = Vec::new();
        for (batch, added) in batches.into_iter().zip([false, true]) {
            for group in batch.0.iter().filter(|group| self.shapes.may_read(&Term::lent(group.predicate))) {
                budget.steps(group.len())?;
                changes.extend(group.quads().map(|quad| Arc::new(QuadChange { quad, added })));
            }
        }
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self.shapes.reconsidered(sides, &changes, budget)?.into_iter().map(|(_, node)| node).collect())
    }
}
