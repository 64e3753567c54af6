//! The constraints of a shape: <https://www.w3.org/TR/shacl/#core-components>.

use indexmap::IndexSet;

use super::ShapeId;
use super::sparql::Query;
use crate::engine::scalar::{Comparison, Function};
use crate::rdf::Term;

pub(super) type Terms = IndexSet<Term, foldhash::fast::RandomState>;

pub(super) struct Constraint {
    pub test: Test,
    pub component: Term,
    /// The value of `sh:sparql` that it comes from.
    pub source: Option<Term>,
    /// Sorted. Those of a query may have variables to fill in.
    pub messages: Vec<Term>,
}

pub(super) enum Test {
    Each(ValueTest),
    All(SetTest),
    /// Each of its rows is a result.
    Select(Box<Query>),
}

/// What each value must pass, whatever the other values are.
pub(super) enum ValueTest {
    Class(Term),
    Datatype(Term),
    /// Whether it may be an IRI, a blank node, and a literal.
    NodeKind([bool; 3]),
    Range(Comparison, Term),
    MinLength(usize),
    MaxLength(usize),
    /// REGEX, with the pattern and the flags.
    Pattern(Function, [Term; 2]),
    LanguageIn(Vec<String>),
    In(Terms),
    /// The predicates that it may have.
    Closed(Terms),
    Not(ShapeId),
    And(Vec<ShapeId>),
    Or(Vec<ShapeId>),
    ExactlyOne(Vec<ShapeId>),
    Node(ShapeId),
    Ask(Box<Query>),
}

/// What the values must pass together.
pub(super) enum SetTest {
    Count(Bound),
    HasValue(Term),
    UniqueLanguage,
    /// With the predicate of the focus node's other values.
    Pair(Pairing, Term),
    Qualified(Qualifier, Bound),
}

#[derive(Clone, Copy)]
pub(super) enum Bound {
    Min(usize),
    Max(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Pairing {
    Equal,
    Disjoint,
    Ordered(Comparison),
}

/// A value counts if it conforms to the shape and to none of the siblings.
#[derive(Clone)]
pub(super) struct Qualifier {
    pub shape: ShapeId,
    pub siblings: Vec<ShapeId>,
}

impl Bound {
    /// The count from which on more makes no difference.
    pub(super) fn enough(self) -> usize {
        match self {
            Self::Min(least) => least,
            Self::Max(most) => most.saturating_add(1),
        }
    }

    pub(super) fn admits(self, count: usize) -> bool {
        (count >= self.enough()) == matches!(self, Self::Min(_))
    }
}

impl Test {
    /// The shapes that it asks about, each with whether conforming to that can make a value fail.
    pub(super) fn shapes(&self) -> Vec<(ShapeId, bool)> {
        let all = |shapes: &[ShapeId], is_negated| shapes.iter().map(|&shape| (shape, is_negated)).collect::<Vec<_>>();
        match self {
            Self::Each(ValueTest::Node(shape)) => vec![(*shape, false)],
            Self::Each(ValueTest::Not(shape)) => vec![(*shape, true)],
            Self::Each(ValueTest::And(shapes) | ValueTest::Or(shapes)) => all(shapes, false),
            Self::Each(ValueTest::ExactlyOne(shapes)) => all(shapes, true),
            Self::All(SetTest::Qualified(Qualifier { shape, siblings }, bound)) => {
                let is_max = matches!(bound, Bound::Max(_));
                [vec![(*shape, is_max)], all(siblings, !is_max)].concat()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn query(&self) -> Option<&Query> {
        if let Self::Select(query) | Self::Each(ValueTest::Ask(query)) = self { Some(query) } else { None }
    }

    /// About the memory of its query or its call of REGEX.
    pub(super) fn compiled_bytes(&self) -> usize {
        if let Self::Each(ValueTest::Pattern(regex, _)) = self {
            regex.bytes()
        } else {
            self.query().map_or(0, Query::bytes)
        }
    }

    /// How many values it has to see.
    pub(super) fn values_needed(&self) -> usize {
        match self {
            Self::Select(_) | Self::All(SetTest::HasValue(_)) => 0,
            Self::All(SetTest::Count(bound)) => bound.enough(),
            _ => usize::MAX,
        }
    }

    /// Whether a focus node that has no values can fail it.
    pub(super) fn may_fail_without_values(&self) -> bool {
        match self {
            Self::Each(_) | Self::All(SetTest::UniqueLanguage) => false,
            Self::All(SetTest::Count(bound) | SetTest::Qualified(_, bound)) => !bound.admits(0),
            Self::All(SetTest::Pair(pairing, _)) => matches!(pairing, Pairing::Equal),
            Self::All(SetTest::HasValue(_)) | Self::Select(_) => true,
        }
    }
}
