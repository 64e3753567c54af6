//! The values of a node in the shapes graph, each checked for its kind.

use foldhash::HashSet;

use super::Reader;
use crate::rdf::{Kind, Term, Xsd, datatype};
use crate::shapes::graph::{FORWARD, held};
use crate::shapes::vocabulary::{FIRST, NIL, REST, sh};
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

    /// The values of the property with this name in SHACL's namespace.
    pub(super) fn all(&self, node: &Term, name: &str) -> Result<Vec<Term>> {
        self.related(node, &sh(name), FORWARD)
    }

    pub(super) fn one(&self, node: &Term, name: &str) -> Result<Option<Term>> {
        match self.all(node, name)? {
            values if values.len() > 1 => {
                Err(Error::Invalid(format!("sh:{name} has {} values, not one", values.len())))
            }
            mut values => Ok(values.pop()),
        }
    }

    /// Only `true` sets a flag, and not its other spelling `1`.
    pub(super) fn is_set(&self, node: &Term, name: &str) -> Result<bool> {
        match self.one(node, name)? {
            Some(value) if value.kind() != Kind::Typed(Xsd::Boolean) => Err(self.misfit(name, "true or false", &value)),
            value => Ok(value == Some(Term::boolean(true))),
        }
    }

    pub(super) fn is_a(&self, node: &Term, class: &Term) -> Result<bool> {
        Ok(self.graph.is_instance(node.id(), class.id())?)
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

    /// The cells of a list, each with its member.
    pub(super) fn cells(&self, name: &str, head: &Term) -> Result<Vec<[Term; 2]>> {
        let (mut cells, mut seen, mut cell) = (Vec::new(), HashSet::default(), head.clone());
        while cell != *NIL {
            let (first, rest) = (self.related(&cell, &FIRST, FORWARD)?, self.related(&cell, &REST, FORWARD)?);
            let ([first], [rest], true) = (&first[..], &rest[..], seen.insert(cell.id())) else {
                return Err(self.misfit(name, "a well-formed list", head));
            };
            cells.push([std::mem::replace(&mut cell, rest.clone()), first.clone()]);
        }
        Ok(cells)
    }

    pub(super) fn list(&self, name: &str, head: &Term) -> Result<Vec<Term>> {
        Ok(self.cells(name, head)?.into_iter().map(|[_, member]| member).collect())
    }

    pub(super) fn iri(&self, name: &str, value: Term) -> Result<Term> {
        if value.kind() == Kind::Iri { Ok(value) } else { Err(self.misfit(name, "an IRI", &value)) }
    }

    pub(super) fn node(&self, name: &str, value: Term) -> Result<Term> {
        if value.is_node() { Ok(value) } else { Err(self.misfit(name, "an IRI", &value)) }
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

    pub(super) fn misfit(&self, name: &str, wanted: &str, value: &Term) -> Error {
        let shown = if value.kind() == Kind::Blank { "this blank node".into() } else { self.show(value) };
        Error::Invalid(format!("sh:{name} takes {wanted}, and {shown} is not that"))
    }
}
