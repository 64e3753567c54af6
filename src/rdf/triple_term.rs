//! Triple terms: <https://www.w3.org/TR/rdf12-concepts/#section-triple-terms-reification>.
//!
//! Invariant: only the object of one can be another, and none is more than [`DEEPEST_TRIPLE_TERM`] deep. So any walk
//! over a term may recurse.

use std::sync::LazyLock;

use oxigraph::model::vocab::rdf;
use oxigraph::model::{self, NamedNode, NamedOrBlankNode, TermRef};

use super::{Kind, Term, dictionary, id};
use crate::{Error, Result};

/// How many triple terms may enclose a term.
pub const DEEPEST_TRIPLE_TERM: usize = 32;

/// About what a triple term takes in the dictionary and in a snapshot's index, with short components.
const TRIPLE_TERM_BYTES: usize = 384;

pub(crate) fn triple_term_too_deep() -> Error {
    Error::TooLarge(format!("triple terms are nested more than {DEEPEST_TRIPLE_TERM} deep"))
}

/// The subject of the triple that a statement reifies, if its reifier is a blank node.
pub(crate) fn annotated_subject([reifier, predicate, object]: [&Term; 3]) -> Option<Term> {
    static REIFIES: LazyLock<Term> = LazyLock::new(|| Term::iri(rdf::REIFIES.as_str()));
    let [subject, ..] = object.components()?;
    (reifier.kind() == Kind::Blank && *predicate == *REIFIES).then_some(subject)
}

impl Term {
    /// The triple term with this subject, predicate and object.
    pub fn triple(components: [Self; 3]) -> Self {
        Self::with_id(id::with_entry(id::unordered(Kind::Triple), dictionary::intern_triple(&components)))
    }

    /// As [`Self::triple`], or `None` unless RDF allows each term in its position.
    ///
    /// # Errors
    /// [`Error::TooLarge`] if the term would be nested too deeply.
    pub fn checked_triple(components @ [subject, predicate, object]: [&Self; 3]) -> Result<Option<Self>> {
        if !subject.is_node() || predicate.kind() != Kind::Iri || object.is_default_graph() {
            return Ok(None);
        }
        if object.triple_terms().count() == DEEPEST_TRIPLE_TERM {
            return Err(triple_term_too_deep());
        }
        Ok(Some(Self::triple(components.map(Self::clone))))
    }

    /// Whether this is a triple term.
    #[inline]
    pub fn is_triple(&self) -> bool {
        id::is_triple(self.id())
    }

    /// A triple term's subject, predicate and object.
    #[inline]
    pub fn components(&self) -> Option<[Self; 3]> {
        id::entry(self.id()).filter(|_| self.is_triple()).and_then(dictionary::components)
    }

    /// This term if it is a triple term, and then each that is nested in it, with their components.
    pub(crate) fn triple_terms(&self) -> impl Iterator<Item = (Self, [Self; 3])> + use<> {
        let opened = |term: &Self| term.components().map(|components| (term.clone(), components));
        std::iter::successors(opened(self), move |(_, [.., object])| opened(object))
    }

    /// This term if it is a blank node, or the blank nodes at any depth in it.
    pub(crate) fn blank_nodes(&self) -> impl Iterator<Item = Self> + use<> {
        let nested = self.triple_terms().flat_map(|(_, components)| components);
        (self.kind() == Kind::Blank)
            .then(|| self.clone())
            .into_iter()
            .chain(nested.filter(|it| it.kind() == Kind::Blank))
    }

    pub(crate) fn has_blank_node(&self) -> bool {
        self.kind() == Kind::Blank || self.is_triple() && self.blank_nodes().next().is_some()
    }

    /// Replaces this term, or each term at any depth in it that is no triple term. A replacement must be allowed in its place.
    #[inline]
    pub(crate) fn map(self, replace: &mut impl FnMut(Self) -> Self) -> Self {
        match self.components() {
            Some(components) => Self::triple(components.map(|component| component.map(replace))),
            None => replace(self),
        }
    }

    /// What [`Self::long_len`] is for a triple term.
    #[cold]
    pub(super) fn triple_bytes(&self) -> usize {
        TRIPLE_TERM_BYTES + self.components().iter().flatten().map(Self::long_len).sum::<usize>()
    }

    /// A triple term in Oxigraph's model.
    pub(super) fn to_oxigraph_triple(&self) -> Option<model::Triple> {
        let [subject, predicate, object] = self.components()?;
        let subject = match subject.spelling().as_oxigraph() {
            TermRef::BlankNode(node) => NamedOrBlankNode::from(node),
            _ => NamedNode::new_unchecked(subject.text()).into(),
        };
        let object =
            object.to_oxigraph_triple().map_or_else(|| object.spelling().as_oxigraph().into_owned(), Into::into);
        Some(model::Triple { subject, predicate: NamedNode::new_unchecked(predicate.text()), object })
    }
}
