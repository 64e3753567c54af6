//! Validating one snapshot: <https://www.w3.org/TR/shacl/#validation-definition>.

use std::cell::RefCell;

use foldhash::HashSet;

use super::constraint::Test;
use super::graph::{FORWARD, Graph};
use super::path::{Nodes, push_to};
use super::recursion::{Fixpoints, Trust};
use super::{ShapeId, Shapes, Violation};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Term};
use crate::work::deeper;

/// Receives results. Their terms are lent, so it clones those that it keeps.
pub(super) type Found<'a> = &'a mut dyn FnMut(&Violation) -> Flow;

/// Shapes, and the data at one moment. After an error it must not be used again.
pub(crate) struct Validator<'a> {
    pub(super) shapes: &'a Shapes,
    pub(super) moment: &'a Moment,
    pub(super) graph: Graph<'a>,
    /// For recursive shapes, the nodes that may be taken to conform.
    pub(super) trusted: Option<Trust<'a>>,
    pub(super) fixpoints: RefCell<Fixpoints>,
    /// Nodes that queries have computed, whose ids nothing else keeps valid.
    pub(super) computed: RefCell<HashSet<Term>>,
}

/// The value nodes of a focus node, each once.
pub(super) struct Values {
    pub some: Nodes,
    /// Whether there are no others.
    pub is_complete: bool,
}

impl<'a> Validator<'a> {
    pub(crate) fn new(shapes: &'a Shapes, moment: &'a Moment, budget: &'a Budget) -> Self {
        let graph = Graph::new(&moment.snapshot, &shapes.settings.dataset, budget);
        Self { shapes, moment, graph, trusted: None, fixpoints: RefCell::default(), computed: RefCell::default() }
    }

    /// Every result, in no particular order.
    pub(crate) fn results(&self) -> Result<Vec<Violation>, Halt> {
        let mut results = Vec::new();
        for (id, _) in self.shapes.all().filter(|(_, shape)| shape.has_targets() && !shape.is_trivial()) {
            self.report_all(id, &self.focus_nodes(id)?, &mut |result| {
                results.push(result.clone());
                result.hold(self.graph.budget)
            })?;
        }
        Ok(results)
    }

    /// As [`Self::report`] for each node. Where few nodes can fail, it starts from those.
    fn report_all(&self, id: ShapeId, nodes: &HashSet<Id>, found: Found<'_>) -> Flow {
        let shape = &self.shapes.shapes[id];
        let mut each = |node| self.report(id, node, found);
        match &shape.path {
            Some(path) => match path.automaton.only_step() {
                Some((predicate, direction))
                    if !shape.constraints.iter().any(|it| it.test.may_fail_without_values())
                        && self.graph.has_fewer(predicate, nodes.len()) =>
                {
                    let mut seen = HashSet::default();
                    self.graph.triples([None, Some(predicate), None], &mut |triple| {
                        let node = triple[2 * direction];
                        if nodes.contains(&node) && seen.insert(node) { each(node) } else { Ok(()) }
                    })
                }
                _ => nodes.iter().copied().try_for_each(each),
            },
            None if nodes.is_empty() => Ok(()),
            None => {
                for (place, constraint) in shape.constraints.iter().enumerate() {
                    let suspects = match &constraint.test {
                        Test::Select(query) => query.suspects(self, nodes)?,
                        _ => None,
                    };
                    for &node in suspects.as_ref().unwrap_or(nodes) {
                        self.check((id, place), node, &self.values(id, node, 1)?, found)?;
                    }
                }
                shape.properties.iter().try_for_each(|&property| deeper(|| self.report_all(property, nodes, found)))
            }
        }
    }

    /// The results of one focus node and one shape.
    pub(super) fn report(&self, id: ShapeId, focus: Id, found: Found<'_>) -> Flow {
        let shape = &self.shapes.shapes[id];
        let needs = shape.constraints.iter().map(|it| it.test.values_needed());
        let values =
            self.values(id, focus, if shape.properties.is_empty() { needs.max().unwrap_or(0) } else { usize::MAX })?;
        (0..shape.constraints.len()).try_for_each(|place| self.check((id, place), focus, &values, found))?;
        values.some.iter().try_for_each(|&value| self.report_properties(id, value, found))
    }

    /// The results that a value of the shape has for the shape's properties.
    pub(super) fn report_properties(&self, id: ShapeId, value: Id, found: Found<'_>) -> Flow {
        self.shapes.shapes[id]
            .properties
            .iter()
            .try_for_each(|&property| deeper(|| self.report(property, value, found)))
    }

    /// As [`Self::conforms`], without regard to recursion.
    pub(super) fn has_no_results(&self, id: ShapeId, node: Id) -> Result<bool, Halt> {
        Ok(!stopped(deeper(|| self.report(id, node, &mut |_| Err(Halt::Enough))))?)
    }

    /// All values, or at least `enough` of them.
    pub(super) fn values(&self, id: ShapeId, focus: Id, enough: usize) -> Result<Values, Halt> {
        let mut some = Nodes::new();
        let Some(path) = &self.shapes.shapes[id].path else {
            some.push(focus);
            return self.graph.budget.step().map(|()| Values { some, is_complete: true });
        };
        let is_cut = enough == 0
            || stopped(path.automaton.each(&self.graph, focus, FORWARD, &mut |value| {
                some.push(value);
                if some.len() < enough { Ok(()) } else { Err(Halt::Enough) }
            }))?;
        Ok(Values { some, is_complete: !is_cut })
    }

    /// The values that a walk over this many triples meets.
    pub(super) fn sample(&self, id: ShapeId, focus: Id, triples: usize) -> Result<Values, Halt> {
        let mut some = Nodes::new();
        let Some(path) = &self.shapes.shapes[id].path else { return self.values(id, focus, 1) };
        let is_complete =
            path.automaton.each_within(&self.graph, (focus, FORWARD), triples, &mut push_to(&mut some))?;
        Ok(Values { some, is_complete })
    }

    /// `values` are some of the focus node's.
    pub(super) fn has_value(&self, id: ShapeId, [focus, value]: [Id; 2], values: &Values) -> Result<bool, Halt> {
        match &self.shapes.shapes[id].path {
            Some(path) if !values.is_complete => path.automaton.joins(&self.graph, [focus, value]),
            _ => Ok(values.some.contains(&value)),
        }
    }
}
