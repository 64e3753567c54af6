//! How a commit changes a report, at a cost that follows the commit.
//!
//! A shape's results for a focus node fall into **units**: those of one value, and those of one constraint on all values.
//! A changed triple marks the units that read it. Each of those is evaluated on both snapshots, and only if that changes
//! whether a node conforms are the units marked that ask. A unit's change then counts once for each **route** by which
//! targets and `sh:property` lead to it on both sides. Where a route itself comes or goes, all that lies behind it does.

mod marking;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::constraint::{SetTest, Test};
use super::graph::{BACKWARD, held};
use super::path::{Nodes, push_to};
use super::recursion::Trust;
use super::validator::{Found, Values};
use super::{ShapeId, Shapes, StoredReport, Validator, Violation};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::store::QuadChange;
use crate::weights::net;
use crate::work::deeper;

/// Where all values lie within this many triples, they are read at once. Otherwise only the marked ones are looked up.
const FEW: usize = 32;

type Memberships = smallvec::SmallVec<[[bool; 2]; 4]>;
pub(super) type Weighted = Vec<(Violation, i64)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Unit {
    Value(Id),
    Constraint(usize),
}

/// What to evaluate for one shape and focus node, besides the constraints of SHACL Core on all its values.
#[derive(Default)]
struct Marks {
    values: Nodes,
    all_values: bool,
    queries: bool,
}

pub(super) struct Comparison<'a> {
    shapes: &'a Shapes,
    sides: [Validator<'a>; 2],
    budget: &'a Budget,
    marked: HashMap<(ShapeId, Id), Marks>,
    /// These may have become targets, or ceased to be.
    targets: HashSet<(ShapeId, Id)>,
    /// The triggers that have marked everything that they can, by their address.
    exhausted: HashSet<usize>,
    /// The units whose results differ. One that is evaluated again gives the same.
    differences: HashMap<(ShapeId, Id, Unit), Weighted>,
    /// The shapes and nodes of those units, and of the shapes that include them, as far as they are tested.
    changed: HashSet<(ShapeId, Id)>,
    routes: HashMap<(ShapeId, Id), i64>,
}

impl Shapes {
    /// The results that a commit adds, and with negative weights those that it removes. `quads` are at least those of its
    /// changes that the shapes may read. `report` is that of the old side, if that is known.
    ///
    /// A recursive shape can depend on the whole store. So the nodes that stay its targets and had no result are first
    /// taken to conform. If none of them gets a result on that assumption, it was right, since the fixpoint is the greatest.
    pub(super) fn changes(
        &self,
        sides: [&Moment; 2],
        quads: &[Arc<QuadChange>],
        report: Option<StoredReport<'_>>,
        budget: &Budget,
    ) -> Result<Weighted, Halt> {
        if let Some(report) = report.filter(|_| self.watches.has_recursion) {
            let [old, new] = sides.map(|moment| Validator::new(self, moment, budget));
            let is_trusted = |shape, node| {
                Ok(report.clears(self, shape, &Term::lent(node))?
                    && old.is_target(shape, node)?
                    && new.is_target(shape, node)?)
            };
            let hopeful = Comparison::settled(self, sides, quads, Some(&is_trusted), budget)?;
            let mut recursive = hopeful.changed.iter().filter(|(shape, _)| self.shapes[*shape].links.cycle.is_some());
            if !recursive
                .try_fold(false, |is_wrong, &(shape, node)| is_trusted(shape, node).map(|it| it || is_wrong))?
            {
                return hopeful.total();
            }
        }
        Comparison::settled(self, sides, quads, None, budget)?.total()
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn settled(
        shapes: &'a Shapes,
        sides: [&'a Moment; 2],
        quads: &[Arc<QuadChange>],
        trusted: Option<Trust<'a>>,
        budget: &'a Budget,
    ) -> Result<Self, Halt> {
        let mut this = Self {
            shapes,
            sides: sides.map(|moment| Validator { trusted, ..Validator::new(shapes, moment, budget) }),
            budget,
            marked: HashMap::default(),
            targets: HashSet::default(),
            exhausted: HashSet::default(),
            differences: HashMap::default(),
            changed: HashSet::default(),
            routes: HashMap::default(),
        };
        for change in quads.iter().filter(|change| shapes.settings.dataset.draws_on(change, false)) {
            shapes.watches.of(&change.quad.0[1]).try_for_each(|watch| this.mark(watch, change))?;
        }
        while !this.marked.is_empty() {
            for ((shape, focus), marks) in std::mem::take(&mut this.marked) {
                if this.evaluate(shape, focus, marks)? {
                    this.propagate(shape, focus)?;
                }
            }
        }
        Ok(this)
    }

    fn total(mut self) -> Result<Weighted, Halt> {
        let mut total = Vec::new();
        for ((shape, focus, _), results) in std::mem::take(&mut self.differences) {
            let routes = self.routes(shape, focus)?;
            total.extend(results.into_iter().map(|(result, weight)| (result, weight.saturating_mul(routes))));
        }
        for &(shape, node) in &self.targets {
            if self.differs(|side| side.is_target(shape, node))? {
                total.append(&mut self.difference(|side, _, found| {
                    if side.is_target(shape, node)? { side.report(shape, node, found) } else { Ok(()) }
                })?);
            }
        }
        Ok(net(total))
    }

    pub(super) fn flipped_roots(self) -> Result<Vec<(ShapeId, Term)>, Halt> {
        let mut flipped = Vec::new();
        for &(shape, node) in self.changed.iter().filter(|(shape, _)| self.shapes.shapes[*shape].links.is_root) {
            flipped.extend(self.differs(|side| side.conforms(shape, node))?.then(|| (shape, held(node))));
        }
        Ok(flipped)
    }

    fn differs(&self, test: impl Fn(&Validator<'_>) -> Result<bool, Halt>) -> Result<bool, Halt> {
        Ok(test(&self.sides[0])? != test(&self.sides[1])?)
    }

    /// The results of the new side less those of the old. `evaluate` also gets the place of the side.
    fn difference(&self, evaluate: impl Fn(&Validator<'_>, usize, Found<'_>) -> Flow) -> Result<Weighted, Halt> {
        let mut results = Vec::new();
        for (place, weight) in [(0, -1), (1, 1)] {
            evaluate(&self.sides[place], place, &mut |result| {
                results.push((result.clone(), weight));
                result.hold(self.budget)
            })?;
        }
        Ok(if results.is_empty() { results } else { net(results) })
    }

    /// Returns whether any of the units differs.
    fn evaluate(&mut self, id: ShapeId, focus: Id, mut marks: Marks) -> Result<bool, Halt> {
        let shape = &self.shapes.shapes[id];
        let has_long_path = shape.path.as_ref().is_some_and(|path| path.automaton.only_step().is_none());
        let is_costly = marks.queries || marks.all_values || has_long_path || shape.links.parents.is_empty();
        if is_costly && !shape.links.is_tested && self.routes(id, focus)? == 0 {
            return Ok(false);
        }
        let read = |side: &Validator<'_>| match marks.all_values {
            true => side.values(id, focus, usize::MAX),
            false => side.sample(id, focus, FEW.max(marks.values.len())),
        };
        let values = [read(&self.sides[0])?, read(&self.sides[1])?];
        if marks.all_values {
            marks.values.extend(values.iter().flat_map(|values| values.some.iter().copied()));
        }
        marks.values.sort_unstable();
        marks.values.dedup();
        let memberships = self.memberships(id, focus, &marks.values, &values)?;
        let mut has_changed = false;
        for (&value, is_member) in marks.values.iter().zip(&memberships) {
            let results = self.difference(|side, place, found| {
                for (constraint, it) in shape.constraints.iter().enumerate().filter(|_| is_member[place]) {
                    if let Test::Each(test) = &it.test {
                        side.check_value((id, constraint), test, [focus, value], found)?;
                    }
                }
                if is_member[place] && !is_member[1 - place] {
                    side.report_properties(id, value, found)
                } else {
                    Ok(())
                }
            })?;
            has_changed |= self.note((id, focus, Unit::Value(value)), results);
        }
        for (place, constraint) in shape.constraints.iter().enumerate() {
            let may_differ = match &constraint.test {
                Test::Each(_) => false,
                Test::Select(_) => marks.queries,
                Test::All(SetTest::Qualified(qualifier, _)) => {
                    let mut growth = 0;
                    for (&value, is_member) in marks.values.iter().zip(&memberships) {
                        for (side, weight) in [(0, -1), (1, 1)].into_iter().filter(|&(side, _)| is_member[side]) {
                            growth += weight * i64::from(self.sides[side].qualifies(qualifier, value)?);
                        }
                    }
                    growth != 0
                }
                Test::All(SetTest::Pair(..)) => true,
                Test::All(_) => memberships.iter().any(|[was, is]| was != is),
            };
            if may_differ {
                let needed = constraint.test.values_needed();
                let results = self.difference(|side, own, found| match &values[own] {
                    values if values.is_complete || values.some.len() >= needed => {
                        side.check((id, place), focus, values, found)
                    }
                    _ => side.check((id, place), focus, &side.values(id, focus, needed)?, found),
                })?;
                has_changed |= self.note((id, focus, Unit::Constraint(place)), results);
            }
        }
        Ok(has_changed)
    }

    /// For each of the sorted nodes, whether it is a value on the old side and on the new.
    fn memberships(&self, id: ShapeId, focus: Id, nodes: &[Id], values: &[Values; 2]) -> Result<Memberships, Halt> {
        let mut memberships = Memberships::from_elem([false; 2], nodes.len());
        for (side, values) in values.iter().enumerate() {
            if values.is_complete {
                let places = values.some.iter().filter_map(|value| nodes.binary_search(value).ok());
                places.for_each(|place| memberships[place][side] = true);
                continue;
            }
            for (place, &node) in nodes.iter().enumerate() {
                memberships[place][side] = self.sides[side].has_value(id, [focus, node], values)?;
            }
        }
        Ok(memberships)
    }

    fn note(&mut self, unit: (ShapeId, Id, Unit), results: Weighted) -> bool {
        !results.is_empty() && self.differences.insert(unit, results).is_none()
    }

    /// Follows a change of a node's results to the shapes that ask whether it conforms.
    fn propagate(&mut self, id: ShapeId, node: Id) -> Flow {
        let (shapes, mut pending) = (&self.shapes.shapes, vec![(id, node)]);
        while let Some((id, node)) = pending.pop() {
            let links = &shapes[id].links;
            if !links.is_tested || !self.changed.insert((id, node)) {
                continue;
            }
            if !links.testers.is_empty() && self.differs(|side| side.conforms(id, node))? {
                links.testers.iter().try_for_each(|&tester| self.mark_value(tester, node))?;
            }
            for &parent in links.parents.iter().filter(|&&parent| shapes[parent].links.is_tested) {
                pending.extend(self.holders(parent, node)?.into_iter().map(|holder| (parent, holder)));
            }
        }
        Ok(())
    }

    /// The nodes that have this value on the new side. Those that have it only on the old are marked through their path.
    fn holders(&self, id: ShapeId, value: Id) -> Result<Nodes, Halt> {
        let mut holders = Nodes::new();
        match &self.shapes.shapes[id].path {
            None => holders.push(value),
            Some(path) => path.automaton.each(&self.sides[1].graph, value, BACKWARD, &mut push_to(&mut holders))?,
        }
        Ok(holders)
    }

    fn routes(&mut self, id: ShapeId, node: Id) -> Result<i64, Halt> {
        if let Some(&routes) = self.routes.get(&(id, node)) {
            return Ok(routes);
        }
        let shapes = &self.shapes.shapes;
        let mut routes = i64::from(self.sides[1].is_target(id, node)? && self.sides[0].is_target(id, node)?);
        for &parent in &shapes[id].links.parents {
            for holder in self.holders(parent, node)? {
                let joins = |path: &super::Path| path.automaton.joins(&self.sides[0].graph, [holder, node]);
                if shapes[parent].path.as_ref().map_or(Ok(true), joins)? {
                    routes = routes.saturating_add(deeper(|| self.routes(parent, holder))?);
                }
            }
        }
        self.routes.insert((id, node), routes);
        self.budget.step().map(|()| routes)
    }
}
