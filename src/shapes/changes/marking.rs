//! From a changed triple to the units that read it.
//!
//! Whatever holds on just one side has a changed triple among its reasons there. So the search from a triple runs on the
//! side that has it.

use super::{Comparison, Marks};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::Id;
use crate::shapes::ShapeId;
use crate::shapes::constraint::{Test, ValueTest};
use crate::shapes::graph::{BACKWARD, FORWARD};
use crate::shapes::path::{Nodes, push_to};
use crate::shapes::sparql::{Affected, Query};
use crate::shapes::targets::Target;
use crate::shapes::vocabulary::TYPE;
use crate::shapes::watches::{ClassUse, Watch};
use crate::store::QuadChange;

/// With more values than this behind a changed step of a path, all values of its focus nodes are compared.
const MOST_MARKED: usize = 256;

impl Comparison<'_> {
    pub(super) fn mark(&mut self, watch: Watch, change: &QuadChange) -> Flow {
        self.budget.step()?;
        let (shapes, side) = (&self.shapes.shapes, usize::from(change.added));
        let ends @ [subject, object] = [0, 2].map(|place| change.quad.0[place].id());
        match watch {
            Watch::Step(id, step) => self.mark_step(id, (step, ends), side)?,
            Watch::Pair(id) => _ = self.marks(id, subject)?,
            Watch::Closed((id, place)) => {
                if let Test::Each(ValueTest::Closed(allowed)) = &shapes[id].constraints[place].test
                    && !allowed.contains(&change.quad.0[1])
                {
                    self.mark_value(id, subject)?;
                }
            }
            Watch::Start(id, direction) => _ = self.targets.insert((id, ends[direction])),
            Watch::Query((id, place), trigger) => {
                let test = &shapes[id].constraints[place].test;
                let Some(query) = test.query() else { return Ok(()) };
                let nodes = match self.affected(query, trigger, change)? {
                    Affected::Values(values) => return values.into_iter().try_for_each(|it| self.mark_value(id, it)),
                    Affected::FocusNodes(nodes) => nodes,
                    Affected::Everything => self.sides[1].nodes_checked(id)?.into_iter().collect(),
                };
                for node in nodes {
                    let marks = self.marks(id, node)?;
                    *if matches!(test, Test::Select(_)) { &mut marks.queries } else { &mut marks.all_values } = true;
                }
            }
            Watch::TargetQuery(id, place, trigger) => {
                let Target::Select(query) = &shapes[id].targets[place] else { return Ok(()) };
                let nodes = match self.affected(query, trigger, change)? {
                    Affected::Values(nodes) | Affected::FocusNodes(nodes) => nodes,
                    Affected::Everything => {
                        (&self.sides[0].focus_nodes(id)? ^ &self.sides[1].focus_nodes(id)?).into_iter().collect()
                    }
                };
                self.targets.extend(nodes.into_iter().map(|node| (id, node)));
            }
            Watch::Type => {
                for &class in &*self.sides[side].graph.superclasses(object)? {
                    self.mark_instance(subject, class, side)?;
                }
            }
            Watch::Subclass => self.mark_subclass(ends, side)?,
        }
        Ok(())
    }

    fn marks(&mut self, id: ShapeId, focus: Id) -> Result<&mut Marks, Halt> {
        self.budget.hold(&[])?;
        Ok(self.marked.entry((id, focus)).or_default())
    }

    /// Marks a value for each focus node that has it.
    pub(super) fn mark_value(&mut self, id: ShapeId, value: Id) -> Flow {
        for holder in self.holders(id, value)? {
            self.marks(id, holder)?.values.push(value);
        }
        Ok(())
    }

    fn mark_step(&mut self, id: ShapeId, step: (usize, [Id; 2]), side: usize) -> Flow {
        let Some(path) = &self.shapes.shapes[id].path else { return Ok(()) };
        let (graph, mut starts, mut values) = (&self.sides[side].graph, Nodes::new(), Nodes::new());
        path.automaton.beyond(graph, step, BACKWARD, &mut push_to(&mut starts))?;
        let are_many = !starts.is_empty()
            && stopped(path.automaton.beyond(graph, step, FORWARD, &mut |value| {
                values.push(value);
                if values.len() <= MOST_MARKED { Ok(()) } else { Err(Halt::Enough) }
            }))?;
        for start in starts.into_iter().filter(|_| !values.is_empty()) {
            self.budget.steps(values.len())?;
            let marks = self.marks(id, start)?;
            marks.all_values |= are_many;
            if !marks.all_values {
                marks.values.extend_from_slice(&values);
            }
        }
        Ok(())
    }

    /// A trigger gives `Everything` only once.
    fn affected(&mut self, query: &Query, trigger: usize, change: &QuadChange) -> Result<Affected, Halt> {
        let trigger = &query.triggers[trigger];
        Ok(match trigger.affected(&self.sides[usize::from(change.added)], &change.quad)? {
            Affected::Everything if !self.exhausted.insert(std::ptr::from_ref(trigger).addr()) => {
                Affected::FocusNodes(Nodes::new())
            }
            affected => affected,
        })
    }

    /// The node is an instance of the class on this side, and perhaps on the other.
    fn mark_instance(&mut self, node: Id, class: Id, side: usize) -> Flow {
        let Some(uses) = self.shapes.watches.classes.get(&class) else { return Ok(()) };
        if self.sides[1 - side].graph.is_instance(node, class)? {
            return Ok(());
        }
        for &class_use in uses {
            match class_use {
                ClassUse::Targets(id) => _ = self.targets.insert((id, node)),
                ClassUse::Demands(id) => self.mark_value(id, node)?,
            }
        }
        Ok(())
    }

    fn mark_subclass(&mut self, [lower, upper]: [Id; 2], side: usize) -> Flow {
        let mut watched: Vec<_> = self.sides[side].graph.superclasses(upper)?.iter().copied().collect();
        watched.retain(|class| self.shapes.watches.classes.contains_key(class));
        if watched.is_empty() {
            return Ok(());
        }
        for own in self.sides[side].graph.hierarchy(lower, BACKWARD)? {
            let on_other_side = self.sides[1 - side].graph.superclasses(own)?;
            for &class in watched.iter().filter(|class| !on_other_side.contains(class)) {
                let mut instances = Nodes::new();
                self.sides[side].graph.step(own, Some(TYPE.id()), BACKWARD, &mut push_to(&mut instances))?;
                instances.into_iter().try_for_each(|node| self.mark_instance(node, class, side))?;
            }
        }
        Ok(())
    }
}
