//! What is asked of one predicate's quads, in ids.

use crate::rdf::id::Span;
use crate::rdf::{Id, Pattern, Term};

/// Subject, object and graph. The snapshot that it comes from holds its terms.
pub type Edge = [Id; 3];

/// A set of edges.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub subject: Option<Id>,
    /// The least and the greatest object.
    pub objects: [Id; 2],
    pub graph: Option<Id>,
}

impl Probe {
    pub const ANY_OBJECT: [Id; 2] = [0, Id::MAX];
    pub const ALL: Self = Self { subject: None, objects: Self::ANY_OBJECT, graph: None };

    /// All of a pattern but its predicate.
    #[inline]
    pub fn of([subject, _, object, graph]: Pattern<'_>) -> Self {
        Self::new([subject, object, graph].map(|term| term.map(Term::id)))
    }

    #[inline]
    pub fn new([subject, object, graph]: [Option<Id>; 3]) -> Self {
        Self { subject, objects: object.map_or(Self::ANY_OBJECT, |object| [object; 2]), graph }
    }

    /// Those of its edges whose object is in the span.
    #[inline]
    pub fn within(self, span: &Span) -> Self {
        Self { objects: [self.objects[0].max(*span.start()), self.objects[1].min(*span.end())], ..self }
    }

    /// The one object that it allows.
    #[inline]
    pub fn object(&self) -> Option<Id> {
        (self.objects[0] == self.objects[1]).then_some(self.objects[0])
    }

    #[inline]
    pub fn matches(&self, [subject, object, graph]: Edge) -> bool {
        self.subject.is_none_or(|it| it == subject)
            && (self.objects[0]..=self.objects[1]).contains(&object)
            && self.graph.is_none_or(|it| it == graph)
    }
}
