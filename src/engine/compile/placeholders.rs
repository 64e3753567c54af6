//! The placeholders of a request's fingerprint, which become the parameters of its plan.

use std::cell::Cell;

use super::Compiler;
use crate::engine::expression::Expression;
use crate::engine::plan::ExpressionId;
use crate::engine::row::Operand;
use crate::engine::scalar::Comparison;
use crate::engine::slots::Slot;
use crate::rdf::Term;
use crate::sparql::fingerprint::placeholder_of;

/// The placeholders of the text being compiled, and those that have met a place where a parameter will do.
///
/// A plan's arguments are the term of each placeholder, and then a seed for random values. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Placeholders {
    count: usize,
    pub(super) seed: Option<Term>,
    filled: Cell<u128>,
    plans: Cell<usize>,
    pub(super) is_personal: Cell<bool>,
}

impl Placeholders {
    /// This many placeholders, and one more, which `seed` marks.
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

    /// The placeholder that the term marks, which counts as filled from now on.
    pub fn fill(&self, term: &Term) -> Option<usize> {
        let placeholder = self.seed.as_ref().and_then(|_| placeholder_of(term))?;
        self.filled.update(|filled| filled | 1 << placeholder);
        Some(placeholder)
    }

    /// Whether the plan holds for any terms in the placeholders.
    pub fn all_filled(&self) -> bool {
        self.filled.get().trailing_ones() as usize >= self.count
    }

    /// Whether the plan calls a model, and so holds only for the caller that it was made for.
    pub fn is_personal(&self) -> bool {
        self.is_personal.get()
    }

    /// Whether the plan draws random values.
    pub fn needs_seed(&self) -> bool {
        self.filled.get() >> self.count == 1
    }
}

impl Compiler<'_> {
    /// A field of a record in an expression. The name of the default graph, as its argument, stands for an unbound value.
    pub(super) fn argument(&mut self, slot: Slot) -> ExpressionId {
        let value = self.put(Expression::Operand(Operand::Slot(slot)));
        let absent = self.put(Expression::Operand(Operand::Constant(Term::default_graph().clone())));
        let is_absent = self.put(Expression::Compare(Comparison::SameTerm, value, absent));
        let unbound = self.put(Expression::Coalesce(Vec::new()));
        self.put(Expression::If([is_absent, unbound, value]))
    }
}
