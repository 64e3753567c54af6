//! The focus nodes of a shape: <https://www.w3.org/TR/shacl/#targets>.

use foldhash::HashSet;

use super::graph::FORWARD;
use super::sparql::Query;
use super::{ShapeId, Validator};
use crate::flow::Halt;
use crate::rdf::{Id, Term};

pub(super) type Target = super::syntax::Target<Box<Query>>;

impl Validator<'_> {
    pub(super) fn focus_nodes(&self, id: ShapeId) -> Result<HashSet<Id>, Halt> {
        let shape = &self.shapes.shapes[id];
        let mut nodes: HashSet<_> = shape.target_nodes.iter().map(Term::id).collect();
        let mut add = |node| {
            nodes.insert(node);
            Ok(())
        };
        for target in &shape.targets {
            match target {
                Target::Class(class) => self.graph.instances(class.id(), &mut add)?,
                Target::Start(predicate, direction) => {
                    self.graph.triples([None, Some(predicate.id()), None], &mut |triple| add(triple[2 * direction]))?;
                }
                Target::Select(query) => query.targets(self, &mut add)?,
            }
        }
        Ok(nodes)
    }

    pub(super) fn is_target(&self, id: ShapeId, node: Id) -> Result<bool, Halt> {
        let shape = &self.shapes.shapes[id];
        for target in &shape.targets {
            let is_among = match target {
                Target::Class(class) => self.graph.is_instance(node, class.id())?,
                Target::Start(predicate, FORWARD) => self.graph.has([Some(node), Some(predicate.id()), None])?,
                Target::Start(predicate, _) => self.graph.has([None, Some(predicate.id()), Some(node)])?,
                Target::Select(query) => query.has_row(self, &[node])?,
            };
            if is_among {
                return Ok(true);
            }
        }
        Ok(shape.target_nodes.contains(&Term::lent(node)))
    }

    /// At least the nodes that a validation checks against the shape, as targets or as values of other shapes.
    pub(super) fn nodes_checked(&self, id: ShapeId) -> Result<HashSet<Id>, Halt> {
        let shapes = &self.shapes.shapes;
        // For each shape that leads to this one, the next shapes on the way.
        let (mut below, mut pending) = (foldhash::HashMap::from_iter([(id, Vec::new())]), vec![id]);
        while let Some(lower) = pending.pop() {
            for &upper in shapes[lower].links.parents.iter().chain(&shapes[lower].links.testers) {
                pending.extend((!below.contains_key(&upper)).then_some(upper));
                below.entry(upper).or_default().push(lower);
            }
        }
        let mut pending = Vec::new();
        for &shape in below.keys() {
            pending.extend(self.focus_nodes(shape)?.into_iter().map(|node| (shape, node)));
            if shapes[shape].links.is_root {
                self.graph.triples([None; 3], &mut |[subject, _, object]| {
                    pending.extend([(shape, subject), (shape, object)]);
                    Ok(())
                })?;
            }
        }
        let mut seen = HashSet::default();
        while let Some((shape, node)) = pending.pop() {
            self.graph.budget.step()?;
            if seen.insert((shape, node)) && !below[&shape].is_empty() {
                for value in self.values(shape, node, usize::MAX)?.some {
                    pending.extend(below[&shape].iter().map(|&lower| (lower, value)));
                }
            }
        }
        Ok(seen.into_iter().filter_map(|(shape, node)| (shape == id).then_some(node)).collect())
    }
}
