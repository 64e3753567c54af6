//! SHACL Core and SHACL-SPARQL: <https://www.w3.org/TR/shacl/>. It does no I/O.
//!
//! A report is a function of the shapes and one snapshot, and its change is a function of two snapshots and their delta.
//! Nothing else is kept in between, so a refused commit leaves no trace, and a restart has nothing to rebuild.

mod changes;
mod check;
mod conditions;
mod constraint;
mod graph;
mod live;
mod path;
mod prefixes;
mod read;
mod recursion;
mod report;
mod sparql;
pub(crate) mod syntax;
mod targets;
#[cfg(test)]
mod tests;
mod validator;
mod vocabulary;
mod watches;
mod wording;

use std::ops::Index;

use foldhash::{HashMap, HashSet};

use self::constraint::Constraint;
pub(crate) use self::live::{Live, Paused, StoredReport, on_all_graphs, report_graph, reported_graphs};
use self::path::Path;
pub(crate) use self::prefixes::declared_prefixes;
pub(crate) use self::report::Violation;
use self::syntax::ShapesGraph;
use self::targets::Target;
pub(crate) use self::validator::Validator;
use self::watches::Watches;
use crate::engine::scalar::Zone;
use crate::limits::Limits;
use crate::memory::Reservation;
use crate::rdf::Term;
use crate::sparql::namespaces::Namespaces;
use crate::store::{Dataset, GraphSet};

/// What shapes are read with.
#[derive(Clone)]
pub(crate) struct Settings {
    /// Its default graph is the data graph, and has the triples of all its named graphs.
    pub dataset: Dataset,
    /// One of the graphs that it merges.
    pub graph: Term,
    pub limits: Limits,
    pub zone: Zone,
    /// For the names in messages, and in queries that do not declare them.
    pub prefixes: Namespaces,
}

impl Settings {
    /// For data that is the merge of these graphs.
    pub(crate) fn new(data: &GraphSet, limits: Limits, zone: Zone, prefixes: Namespaces) -> Self {
        let graph = data.listed().and_then(<[Term]>::first).unwrap_or(Term::default_graph()).clone();
        Self { dataset: Dataset::new(data, true, None, None), graph, limits, zone, prefixes }
    }
}

/// The shapes that have targets, and those that they refer to.
pub(crate) struct Shapes {
    shapes: Vec<Shape>,
    by_name: HashMap<Term, ShapeId>,
    watches: Watches,
    settings: Settings,
    /// What looks like a slip in the shapes graph.
    pub warnings: Vec<String>,
    _room: Reservation,
}

/// A shape's place among its [`Shapes`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ShapeId(usize);

/// A deactivated shape has neither constraints nor properties.
struct Shape {
    name: Term,
    /// Without one, the only value of a focus node is that node.
    path: Option<Path>,
    targets: Vec<Target>,
    target_nodes: HashSet<Term>,
    constraints: Vec<Constraint>,
    /// The values of `sh:property`. Their results are part of this shape's.
    properties: Vec<ShapeId>,
    severity: Term,
    links: Links,
}

/// How other shapes use a shape.
#[derive(Default)]
struct Links {
    /// Those that have it among their properties.
    parents: Vec<ShapeId>,
    /// Those that ask whether their values conform to it.
    testers: Vec<ShapeId>,
    /// Whether the reader of the shapes asks that.
    is_root: bool,
    /// Whether anyone asks that, of this shape or of one whose results include its own.
    is_tested: bool,
    /// For a recursive shape, a number that it shares with the shapes of its cycles.
    cycle: Option<usize>,
}

impl Shape {
    fn has_targets(&self) -> bool {
        !self.targets.is_empty() || !self.target_nodes.is_empty()
    }

    /// About the memory that it takes.
    fn bytes(&self) -> usize {
        let compiled = self.constraints.iter().map(|it| it.test.compiled_bytes());
        let parts = self.constraints.len() + self.path.as_ref().map_or(0, |path| path.automaton.steps.len());
        512 + 256 * parts + 16 * self.target_nodes.len() + compiled.sum::<usize>()
    }

    /// Whether every node conforms.
    fn is_trivial(&self) -> bool {
        self.constraints.is_empty() && self.properties.is_empty()
    }
}

impl Shapes {
    /// How many of the shapes have targets.
    pub(crate) fn targeted(&self) -> usize {
        self.shapes.iter().filter(|shape| shape.has_targets()).count()
    }

    pub(crate) fn find(&self, name: &Term) -> Option<ShapeId> {
        self.by_name.get(name).copied()
    }

    fn all(&self) -> impl Iterator<Item = (ShapeId, &Shape)> {
        self.shapes.iter().enumerate().map(|(place, shape)| (ShapeId(place), shape))
    }
}

impl Index<ShapeId> for Vec<Shape> {
    type Output = Shape;

    fn index(&self, id: ShapeId) -> &Shape {
        &self.as_slice()[id.0]
    }
}
