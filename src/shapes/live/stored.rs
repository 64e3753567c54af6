//! Reading the report that a snapshot has.

use foldhash::HashSet;

use crate::budget::Budget;
use crate::flow::{Halt, count_up_to, stopped};
use crate::rdf::{Quad, Term};
use crate::shapes::report::{Triples, belongs_to};
use crate::shapes::vocabulary::{FOCUS_NODE, RESULT};
use crate::shapes::{ShapeId, Shapes, Violation};
use crate::store::Snapshot;

/// A report has its type and its verdict even without results.
const OWN_TRIPLES: usize = 2;

/// Invariant: equal results are numbered from zero, without a gap.
#[derive(Clone, Copy)]
pub(crate) struct StoredReport<'a> {
    pub snapshot: &'a Snapshot,
    /// It also names the report itself.
    pub graph: &'a Term,
}

impl StoredReport<'_> {
    pub(crate) fn count_results(self) -> usize {
        let links = [Some(self.graph), Some(&*RESULT), None, Some(self.graph)];
        count_up_to(usize::MAX, |count| self.snapshot.scan(links, &mut |_| count())).unwrap_or_default()
    }

    pub(super) fn triples_of_results(self) -> usize {
        self.snapshot.len_of(self.graph.id()).saturating_sub(OWN_TRIPLES)
    }

    /// Whether this is the node of one of its results.
    pub(super) fn has(self, node: &Term) -> bool {
        self.snapshot.contains([self.graph, &RESULT, node, self.graph])
    }

    /// How many of its results equal this one.
    pub(super) fn copies(self, shapes: &Shapes, result: &Violation) -> usize {
        let is_taken = |copy| self.triples_of_results() > 0 && self.has(&shapes.node(result, copy));
        let (mut low, mut high) = (0, 0);
        while is_taken(high) {
            (low, high) = (high + 1, 2 * high + 1);
        }
        while low < high {
            let middle = usize::midpoint(low, high);
            (low, high) = if is_taken(middle) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Those of a result, and then those of its path.
    pub(super) fn triples(self, node: &Term) -> Result<Triples, Halt> {
        let (mut triples, mut pending, mut seen) = (Vec::new(), vec![node.clone()], HashSet::default());
        while let Some(subject) = pending.pop() {
            self.snapshot.scan([Some(&subject), None, None, Some(self.graph)], &mut |[
                subject,
                predicate,
                object,
                _,
            ]| {
                pending.extend((belongs_to(object, node) && seen.insert(object.id())).then(|| object.clone()));
                triples.push([subject, predicate, object].map(Term::clone));
                Ok(())
            })?;
        }
        Ok(triples)
    }

    pub(super) fn quads(self, budget: &Budget) -> Result<Vec<Quad>, Halt> {
        let mut quads = Vec::new();
        if self.snapshot.has_graph(self.graph) {
            self.snapshot.scan([None, None, None, Some(self.graph)], &mut |quad| {
                quads.push(quad.into());
                budget.step()
            })?;
        }
        Ok(quads)
    }

    /// Whether it shows that the node has no result for the shape, if it is a target of that.
    pub(in crate::shapes) fn clears(self, shapes: &Shapes, id: ShapeId, node: &Term) -> Result<bool, Halt> {
        let shape = &shapes.shapes[id];
        // Otherwise some of its results may have other focus nodes.
        let is_flat =
            shape.properties.iter().all(|&it| shape.path.is_none() && shapes.shapes[it].properties.is_empty());
        let results = [None, Some(&*FOCUS_NODE), Some(node), Some(self.graph)];
        Ok(self.triples_of_results() == 0
            || is_flat && !stopped(self.snapshot.scan(results, &mut |_| Err(Halt::Enough)))?)
    }
}
