//! From a shapes graph to [`Shapes`]: <https://www.w3.org/TR/shacl/#shapes>.
//!
//! Only the shapes that a validation can reach are read, and anything ill-formed among them is an error.

mod constraints;
mod queries;
mod values;
mod warnings;

use foldhash::HashMap;
use itertools::Itertools;

use self::queries::Component;
use super::graph::{Graph, at_this_time, default_graph, held, snapshot_of};
use super::path::{Automaton, Path};
use super::vocabulary::sh;
use super::watches::Watches;
use super::{Links, Settings, Shape, ShapeId, Shapes, ShapesGraph, recursion};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::memory::{Class, Reservation};
use crate::rdf::{Kind, Quad, Term};
use crate::{Error, Result};

const TARGETS: [&str; 5] = ["targetNode", "targetClass", "targetSubjectsOf", "targetObjectsOf", "target"];

struct Reader<'a> {
    moment: &'a Moment,
    graph: Graph<'a>,
    settings: &'a Settings,
    /// The shapes that have been mentioned, in the order of their ids.
    names: Vec<Term>,
    by_name: HashMap<Term, ShapeId>,
    components: Vec<Component>,
}

impl Shapes {
    /// Reads the shapes that have targets, or else just `roots`, which then have none.
    pub(crate) fn read(quads: &[Quad], roots: &[Term], settings: Settings, budget: &Budget) -> Result<Self> {
        let (moment, dataset) = (at_this_time(snapshot_of(quads, Term::default_graph())), default_graph());
        let mut reader = Reader {
            moment: &moment,
            graph: Graph::new(&moment.snapshot, &dataset, budget),
            settings: &settings,
            names: Vec::new(),
            by_name: HashMap::default(),
            components: Vec::new(),
        };
        reader.components = reader.components()?;
        for name in if roots.is_empty() { reader.targeted()? } else { roots.to_vec() } {
            reader.id(&name)?;
        }
        let (mut shapes, mut bytes, mut room) = (Vec::new(), 0, Reservation::of(Class::Views));
        while let Some(name) = reader.names.get(shapes.len()).cloned() {
            let mut shape = reader.shape(&name, roots.is_empty()).map_err(|error| reader.in_shape(&name, error))?;
            shape.links.is_root = roots.contains(&name);
            bytes += shape.bytes();
            room.resize(bytes)?;
            shapes.push(shape);
        }
        recursion::link(&mut shapes, |name| reader.identify(name))?;
        let (warnings, by_name) = (reader.warnings(&shapes)?, reader.by_name);
        Ok(Self { watches: Watches::new(&shapes), shapes, by_name, settings, warnings, _room: room })
    }
}

impl Reader<'_> {
    fn targeted(&self) -> Result<Vec<Term>> {
        let mut names = Vec::new();
        for predicate in TARGETS.map(sh) {
            self.graph.triples([None, Some(predicate.id()), None], &mut |[shape, ..]| {
                names.push(held(shape));
                Ok(())
            })?;
        }
        for shape in [self.instances(&sh("NodeShape"))?, self.instances(&sh("PropertyShape"))?].concat() {
            names.extend(self.is_class(&shape)?.then_some(shape));
        }
        Ok(names.into_iter().sorted_by_cached_key(Term::spelling).collect())
    }

    /// The shape is read in its turn.
    fn id(&mut self, name: &Term) -> Result<ShapeId> {
        if !name.is_node() {
            return Err(Error::Invalid(format!("{} stands where a shape must", self.show(name))));
        }
        Ok(*self.by_name.entry(name.clone()).or_insert_with(|| {
            self.names.push(name.clone());
            ShapeId(self.names.len() - 1)
        }))
    }

    fn shape(&mut self, name: &Term, with_targets: bool) -> Result<Shape> {
        let mut shape = Shape {
            name: name.clone(),
            path: self.one(name, "path")?.map(|node| self.property_path(node)).transpose()?,
            targets: Vec::new(),
            target_nodes: Default::default(),
            constraints: Vec::new(),
            properties: Vec::new(),
            severity: self.one(name, "severity")?.map_or_else(|| Ok(sh("Violation")), |it| self.iri("severity", it))?,
            links: Links::default(),
        };
        if with_targets {
            shape.target_nodes = self.all(name, "targetNode")?.into_iter().collect();
            shape.targets = self.targets(name, |target| self.target_query(name, target).map(Box::new))?;
        }
        if self.is_set(name, "deactivated")? {
            return Ok(shape);
        }
        for property in self.all(name, "property")? {
            if self.one(&property, "path")?.is_none() && !self.is_set(&property, "deactivated")? {
                return Err(Error::Invalid(format!("its sh:property {} has no sh:path", self.show(&property))));
            }
            shape.properties.push(self.id(&property)?);
        }
        shape.constraints = self.core_constraints(&shape)?;
        shape.constraints.append(&mut self.sparql_constraints(&shape)?);
        Ok(shape)
    }

    fn property_path(&self, node: Term) -> Result<Path> {
        let (expression, triples) = self.path(&node)?;
        let triples = triples.into_iter().unique().collect();
        Ok(Path { automaton: Automaton::new(&expression)?, expression, node, triples })
    }

    /// A blank node's label is not the one in its document, so such a shape is told by its path or its target.
    fn identify(&self, shape: &Term) -> String {
        let clues = ["path", "targetClass", "targetSubjectsOf", "targetObjectsOf", "targetNode"];
        let clue = |name: &&str| Some(format!("[ sh:{name} {} ]", self.show(self.all(shape, name).ok()?.first()?)));
        match shape.kind() {
            Kind::Blank => clues.iter().find_map(clue).unwrap_or_else(|| "[ … ]".into()),
            _ => self.show(shape),
        }
    }

    fn in_shape(&self, shape: &Term, error: Error) -> Error {
        match error {
            Error::Invalid(cause) | Error::Syntax(cause) => {
                Error::Invalid(format!("in the shape {}: {cause}", self.identify(shape)))
            }
            error => error,
        }
    }
}
