//! The holes of a request's skeleton, which become the parameters of its plan.

use std::cell::Cell;

use crate::rdf::Term;
use crate::sparql::skeleton::hole_of;

/// The holes of the text being compiled, and those that have met a place where a parameter will do.
///
/// A plan's arguments are the term of each hole, and then a seed for random values. The default is a text without holes.
#[derive(Debug, Clone, Default)]
pub struct Holes {
    count: usize,
    pub(super) seed: Option<Term>,
    filled: Cell<u128>,
    plans: Cell<usize>,
}

impl Holes {
    /// This many holes, and one more, whose placeholder is `seed`.
    pub fn new(count: usize, seed: Term) -> Self {
        Self { count, seed: Some(seed), ..Self::default() }
    }

    /// The number of arguments that a plan takes.
    pub(super) fn arguments(&self) -> usize {
        if self.seed.is_some() { self.count + 1 } else { 0 }
    }

    /// Numbers the plans of one request, which share a seed but must not draw the same values.
    pub(super) fn next_plan(&self) -> usize {
        self.plans.replace(self.plans.get() + 1)
    }

    /// The hole that the term is the placeholder of, which counts as filled from now on.
    pub fn fill(&self, term: &Term) -> Option<usize> {
        let hole = self.seed.as_ref().and_then(|_| hole_of(term))?;
        self.filled.update(|filled| filled | 1 << hole);
        Some(hole)
    }

    /// Whether the plan holds for any terms in the holes.
    pub fn all_filled(&self) -> bool {
        self.filled.get().trailing_ones() as usize >= self.count
    }

    /// Whether the plan draws random values.
    pub fn needs_seed(&self) -> bool {
        self.filled.get() >> self.count == 1
    }
}
