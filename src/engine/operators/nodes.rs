//! The path of length zero between two variables: each subject or object of the graph, once, at both ends.

use foldhash::HashSet;

use super::scan::scope;
use super::{Graphs, Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, IndexSet, Operand, Row, bind, unify};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::Term;
use crate::store::Scope;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Nodes {
    pub ends: [Slot; 2],
    pub graph: Option<Operand>,
    /// The ends that an EXISTS may fix, if the graph is a variable. They then have a row in every graph.
    pub outer: Slots,
}

impl Nodes {
    fn graphs(&self) -> Option<Graphs> {
        Some(Graphs { name: self.graph.clone()? })
    }

    fn emit(&self, row: &mut Row, node: &Term, graph: &Term, emit: Emit<'_>) -> Flow {
        unify(row, self.graph.iter().zip([graph]), |row| bind(row, self.ends.map(|end| (end, node)), emit))
    }
}

fn occurs(context: &Context<'_>, node: &Term, scope: Scope<'_>) -> Result<bool, Halt> {
    context.budget.steps(2)?;
    let found = |triple| {
        stopped(
            context
                .plan
                .dataset
                .scan(&context.moment.snapshot, triple, scope, context.budget, &mut |_| Err(Halt::Enough)),
        )
    };
    Ok(found([Some(node), None, None])? || found([None, None, Some(node)])?)
}

impl Operator for Nodes {
    fn signature(&self, _: &Plan) -> Signature {
        let slots = self.ends.into_iter().chain(self.graph.as_ref().and_then(Operand::slot)).collect();
        Signature { hidden: self.outer.clone(), ..Signature::binding(slots) }
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("nodes {}", plan.show_slots(self.ends))
    }

    fn fetch(&self, context: &Context<'_>, own: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let known = self.ends.iter().find_map(|&end| row[end].clone());
        if let (Some(node), Some(graphs)) = (&known, self.graphs())
            && self.outer.iter().any(|end| context.is_fixed(end))
        {
            return graphs.fetch(context, own, row, &mut |row| bind(row, self.ends.map(|end| (end, node)), &mut *emit));
        }
        let graph = self.graph.as_ref().map(|graph| graph.value(row).cloned());
        let scope = graph.as_ref().map_or(Scope::Default, |graph| Scope::Named(graph.as_ref()));
        if let Some(node) = &known
            && !matches!(scope, Scope::Named(None))
        {
            // Under EXISTS a variable stands for a constant, which reaches itself even outside the graph.
            let found = self.ends.iter().any(|&end| context.is_fixed(end)) || occurs(context, node, scope)?;
            return if found { bind(row, self.ends.map(|end| (end, node)), emit) } else { Ok(()) };
        }
        let mut seen = HashSet::default();
        let node = known.as_ref();
        for triple in [[node, None, None], [None, None, node]].into_iter().take(if node.is_some() { 2 } else { 1 }) {
            context.plan.dataset.scan(&context.moment.snapshot, triple, scope, context.budget, &mut |[
                subject,
                _,
                object,
                graph,
            ]| {
                context.budget.step()?;
                for found in [subject, object].into_iter().filter(|found| node.is_none_or(|node| node == *found)) {
                    if seen.insert((found.clone(), self.graph.as_ref().map(|_| graph.clone()))) {
                        self.emit(row, found, graph, emit)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        if self.ends.iter().any(|&end| row[end].is_some()) {
            return Ok(1);
        }
        let scope = scope(self.graph.as_ref(), row);
        Ok(2 * context.plan.dataset.estimate(&context.moment.snapshot, [None; 3], scope, cap)?)
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        let named = self.graph.is_some();
        let mut candidates = IndexSet::default();
        for change in commit.quads.iter().filter(|change| commit.plan().dataset.draws_on(change, named)) {
            commit.budget().step()?;
            let ([subject, _, object, _], graph) = (change.quad.terms(), commit.graph_of(change));
            candidates.extend([subject, object].map(|node| (node, if named { graph } else { Term::default_graph() })));
        }
        for (node, graph) in candidates {
            let scope = if named { Scope::Named(Some(graph)) } else { Scope::Default };
            let weight = i64::from(occurs(&commit.new, node, scope)?) - i64::from(occurs(&commit.old, node, scope)?);
            if weight != 0 {
                let mut row = commit.plan().empty_row();
                self.emit(&mut row, node, graph, &mut |row| changes.add(commit.budget(), &*row, weight))?;
            }
        }
        Ok(())
    }

    fn touched(&self, commit: &Commit<'_>, node: &Node, _: &Slots, keys: &mut Changes) -> Flow {
        self.push(commit, node, keys)?;
        self.graphs().map_or(Ok(()), |graphs| graphs.push(commit, node, keys))
    }
}
