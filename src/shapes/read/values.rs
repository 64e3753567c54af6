//! The values of a node in the shapes graph, each checked for its kind.

use super::Reader;
use crate::rdf::{Kind, Term, Xsd, datatype};
use crate::shapes::graph::{FORWARD, held};
use crate::shapes::{ShapesGraph, wording};
use crate::{Error, Result};

impl Reader<'_> {
    /// Sorted, so that shapes are read the same way whatever ids their terms have.
    pub(super) fn related(&self, node: &Term, predicate: &Term, direction: usize) -> Result<Vec<Term>> {
        let mut found = Vec::new();
        self.graph.step(node.id(), Some(predicate.id()), direction, &mut |id| {
            found.push(held(id));
            Ok(())
        })?;
        found.sort_by_cached_key(Term::spelling);
        Ok(found)
    }

    /// Only `true` sets a flag, and not its other spelling `1`.
    pub(super) fn is_set(&self, node: &Term, name: &str) -> Result<bool> {
        match self.one(node, name)? {
            Some(value) if value.kind() != Kind::Typed(Xsd::Boolean) => Err(self.misfit(name, "true or false", &value)),
            value => Ok(value == Some(Term::boolean(true))),
        }
    }

    pub(super) fn instances(&self, class: &Term) -> Result<Vec<Term>> {
        let mut found = Vec::new();
        self.graph.instances(class.id(), &mut |id| {
            found.push(held(id));
            Ok(())
        })?;
        found.sort_by_cached_key(Term::spelling);
        found.dedup();
        Ok(found)
    }

    pub(super) fn literal(&self, name: &str, value: Term) -> Result<Term> {
        if value.is_literal() { Ok(value) } else { Err(self.misfit(name, "a literal", &value)) }
    }

    pub(super) fn text(&self, name: &str, value: Term) -> Result<String> {
        Ok(self.literal(name, value)?.text().into())
    }

    pub(super) fn count(&self, name: &str, value: &Term) -> Result<usize> {
        let text = value.text();
        let digits = text.strip_prefix('+').unwrap_or(&text);
        match value.kind() == Kind::Typed(Xsd::Integer) && datatype::is_digits(digits) {
            true => Ok(digits.parse().unwrap_or(usize::MAX)),
            false => Err(self.misfit(name, "an integer of 0 or more", value)),
        }
    }
}

impl ShapesGraph for Reader<'_> {
    type Failure = Error;

    fn objects(&self, node: &Term, predicate: &Term) -> Result<Vec<Term>> {
        self.related(node, predicate, FORWARD)
    }

    fn show(&self, term: &Term) -> String {
        wording::show(term, &self.settings.prefixes)
    }
}
