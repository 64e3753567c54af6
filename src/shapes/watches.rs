//! The index from a changed triple to the parts of the shapes that read it.

use foldhash::HashMap;

use super::check::ConstraintId;
use super::constraint::{SetTest, Test, ValueTest};
use super::targets::Target;
use super::vocabulary::{SUBCLASS_OF, TYPE};
use super::{Shape, ShapeId, Shapes};
use crate::rdf::{Id, Term};

#[derive(Clone, Copy)]
pub(super) enum Watch {
    /// A step of the shape's path.
    Step(ShapeId, usize),
    /// The shape compares its values with those of this predicate.
    Pair(ShapeId),
    Closed(ConstraintId),
    /// The node from which the triple leads in this direction is a target.
    Start(ShapeId, usize),
    /// With the place of a trigger of its query.
    Query(ConstraintId, usize),
    /// With the places of the target, and of a trigger of its query.
    TargetQuery(ShapeId, usize, usize),
    Type,
    Subclass,
}

/// What a shape does with the instances of a class.
#[derive(Clone, Copy)]
pub(super) enum ClassUse {
    Targets(ShapeId),
    Demands(ShapeId),
}

#[derive(Default)]
pub(super) struct Watches {
    by_predicate: HashMap<Term, Vec<Watch>>,
    for_any_predicate: Vec<Watch>,
    pub classes: HashMap<Id, Vec<ClassUse>>,
    pub has_recursion: bool,
    reads_clock: bool,
}

impl Watches {
    pub(super) fn new(shapes: &[Shape]) -> Self {
        let mut watches = Self::default();
        for (place, shape) in shapes.iter().enumerate().filter(|(_, shape)| !shape.is_trivial()) {
            watches.add_shape(ShapeId(place), shape);
        }
        if !watches.classes.is_empty() {
            watches.add(Some(&TYPE), Watch::Type);
            watches.add(Some(&SUBCLASS_OF), Watch::Subclass);
        }
        watches
    }

    fn add_shape(&mut self, id: ShapeId, shape: &Shape) {
        self.has_recursion |= shape.links.cycle.is_some();
        for (place, step) in shape.path.iter().flat_map(|path| path.automaton.steps.iter().enumerate()) {
            self.add(step.predicate.as_ref(), Watch::Step(id, place));
        }
        for (place, target) in shape.targets.iter().enumerate() {
            match target {
                Target::Class(class) => self.classes.entry(class.id()).or_default().push(ClassUse::Targets(id)),
                Target::Start(predicate, direction) => self.add(Some(predicate), Watch::Start(id, *direction)),
                Target::Select(query) => self.add_query(query, |trigger| Watch::TargetQuery(id, place, trigger)),
            }
        }
        for (place, constraint) in shape.constraints.iter().enumerate() {
            match &constraint.test {
                Test::Each(ValueTest::Class(class)) => {
                    self.classes.entry(class.id()).or_default().push(ClassUse::Demands(id));
                }
                Test::Each(ValueTest::Closed(_)) => self.add(None, Watch::Closed((id, place))),
                Test::All(SetTest::Pair(_, predicate)) => self.add(Some(predicate), Watch::Pair(id)),
                test if let Some(query) = test.query() => self.add_query(query, |it| Watch::Query((id, place), it)),
                _ => {}
            }
        }
    }

    fn add_query(&mut self, query: &super::sparql::Query, watch: impl Fn(usize) -> Watch) {
        self.reads_clock |= query.reads_clock();
        for (place, trigger) in query.triggers.iter().enumerate() {
            self.add(trigger.pattern[1].as_ref(), watch(place));
        }
    }

    fn add(&mut self, predicate: Option<&Term>, watch: Watch) {
        predicate
            .map_or(&mut self.for_any_predicate, |it| self.by_predicate.entry(it.clone()).or_default())
            .push(watch);
    }

    pub(super) fn predicates(&self) -> Option<impl Iterator<Item = &Term>> {
        self.for_any_predicate.is_empty().then(|| self.by_predicate.keys())
    }

    pub(super) fn of(&self, predicate: &Term) -> impl Iterator<Item = Watch> {
        self.by_predicate.get(predicate).into_iter().flatten().chain(&self.for_any_predicate).copied()
    }
}

impl Shapes {
    /// Whether a report can change without a commit.
    pub(crate) fn reads_clock(&self) -> bool {
        self.watches.reads_clock
    }

    /// Whether a triple with this predicate can make a difference to a report.
    pub(crate) fn may_read(&self, predicate: &Term) -> bool {
        self.watches.of(predicate).next().is_some()
    }
}
