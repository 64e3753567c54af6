//! The quads that DELETE and INSERT templates make from the solutions of their WHERE.

use std::sync::Arc;

use foldhash::HashMap;

use super::circuit::Circuit;
use super::context::Moment;
use super::models::Models;
use super::once::Evaluation;
use super::operators::Op;
use super::parameters::{Arguments, MOST_PARAMETERS};
use super::plan::{NodeId, Plan};
use super::row::{Emit, IndexSet, Operand, Row, bind, spread};
use super::scalar::Zone;
use super::slots::Slot;
use super::triple_term::{TripleTerm, with_triple_terms};
use crate::budget::Budget;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Quad, Term, Tuple};
use crate::store::{Dataset, Delta, Scope};
use crate::{Error, Result};

pub(super) type QuadTemplate = [Operand; 4];

/// A compiled DELETE/INSERT operation.
pub struct Modify {
    pub(super) plan: Arc<Plan>,
    /// The WHERE is the product of these, and no template looks at two of them. So each is evaluated on its own, and the
    /// cost is their sum.
    pub(super) factors: Vec<Factor>,
    /// The slots that get a fresh blank node for each solution. With any, there is one factor.
    pub(super) blank_nodes: Vec<Slot>,
    /// The triple terms that the templates make for each solution. With any, there is one factor.
    pub(super) triple_terms: Vec<TripleTerm>,
    /// The plan's arguments, if it is that of a view.
    pub(super) view: Option<Arguments>,
}

/// The solutions of a WHERE, kept current until its update commits.
pub struct TemporaryView {
    circuit: Circuit,
    /// The blank nodes that were made for each copy of a solution.
    blank_nodes: HashMap<Tuple, Vec<Vec<Term>>>,
}

/// How often more, or less, the templates ask to delete each quad, and to insert each.
type Requests = [Vec<(Quad, i64)>; 2];

fn instantiate(template: &QuadTemplate, row: &Row) -> Option<Quad> {
    let [subject, predicate, object, graph] = template.each_ref().map(|operand| operand.value(row));
    Quad::checked([subject?, predicate?, object?, graph?])
}

/// A part of the WHERE, with the templates that its solutions fill: those to delete, and those to insert.
pub(super) struct Factor {
    pub(super) node: NodeId,
    pub(super) templates: [Vec<QuadTemplate>; 2],
}

impl Modify {
    /// Fails if the WHERE looks at a graph that the caller may write but not read. It would match nothing there, so the
    /// update would succeed and leave the old values. `writable` is its dataset under the caller's right to write.
    ///
    /// The answer does not depend on the data. A fingerprint's parameter counts as a variable, so where this refuses a
    /// fingerprint, each request is judged by its own text.
    pub fn check_readable(&self, writable: &Dataset) -> Result<()> {
        let mut graphs = self.plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan(scan) => Some(scan.graph.as_ref()),
            Op::Nodes(nodes) => Some(nodes.graph.as_ref()),
            Op::Graphs(graphs) => Some(Some(&graphs.name)),
            _ => None,
        });
        let unbound = self.plan.empty_row();
        let unreadable = graphs.find_map(|graph| {
            let scope = graph.map_or(Scope::Default, |graph| Scope::Named(graph.value(&unbound)));
            (!self.plan.dataset.covers(writable, scope)).then_some(scope)
        });
        let (place, alternative) = match unreadable {
            None => return Ok(()),
            Some(Scope::Default) => ("its default graph, with data".into(), "name readable graphs with USING"),
            Some(Scope::Named(None)) => ("every named graph, some of".into(), "name readable graphs with USING NAMED"),
            Some(Scope::Named(Some(graph))) => (format!("the graph {graph},"), "use INSERT DATA and DELETE DATA"),
        };
        Err(Error::Forbidden(format!(
            "the update reads {place} which this client may write but not read; let it read that too \
             (`triplewire client set NAME --scope read,write`, with --read-graph), or {alternative}"
        )))
    }

    /// The predicates of all quads that it may read or write. `None` if they may have any.
    pub fn predicates(&self, arguments: &Arguments) -> Option<Vec<Term>> {
        let (row, templates) =
            (self.plan.row_with(arguments), self.factors.iter().flat_map(|it| it.templates.iter().flatten()));
        let mut predicates: Vec<_> =
            templates.map(|template| template[1].value(&row).cloned()).collect::<Option<_>>()?;
        let reads_any = self.plan.may_read(arguments, |predicate| {
            predicates.push(predicate.clone());
            false
        });
        (!reads_any).then_some(predicates)
    }

    /// Whether a model that it calls differs between the two.
    pub fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.plan.predicts_otherwise(old, new)
    }

    /// At least the memory of the regular expressions that it keeps alive.
    pub fn pattern_bytes(&self) -> usize {
        self.plan.pattern_bytes()
    }

    /// About the memory that it takes besides.
    pub fn bytes(&self) -> usize {
        let templates = self.factors.iter().flat_map(|factor| &factor.templates).map(Vec::len).sum::<usize>();
        self.plan.bytes() + templates * size_of::<QuadTemplate>()
    }

    /// Whether its WHERE is a product of parts, which a view would have to multiply out.
    pub fn is_product(&self) -> bool {
        self.factors.len() > 1
    }

    /// False only if its WHERE has the same solutions in `old` as it would after `delta`.
    pub fn may_be_changed_by(
        &self,
        delta: &Delta,
        arguments: &Arguments,
        old: &Moment,
        zone: Zone,
        budget: &Budget,
    ) -> Result<bool, Halt> {
        let plan = &self.plan;
        let predicates = delta.predicates();
        if !plan.may_read(arguments, |predicate| predicates.contains(predicate)) {
            return Ok(false);
        }
        // A plan without state can be pushed like a view's, at a cost that follows the delta alone.
        let asks_elsewhere = plan.nodes.iter().any(|node| matches!(node.op, Op::Service(_)));
        if !plan.stages.is_empty() || asks_elsewhere || arguments.len() > MOST_PARAMETERS {
            return Ok(true);
        }
        budget.steps(delta.len())?;
        let (mut circuit, mut new) = (Circuit::new(Arc::clone(plan), zone), old.clone());
        new.snapshot.apply(delta);
        circuit.add(arguments, old, budget)?;
        Ok(!circuit.push([old, &new], delta.changes(), budget)?.is_empty())
    }

    /// As [`Self::quads`], and a view that tells how they change. `None` unless it was compiled as a view, and can be one.
    pub fn follow(&self, evaluation: &Evaluation<'_>) -> Result<Option<(TemporaryView, Requests)>, Halt> {
        let (Some(arguments), &Evaluation { moment, zone, budget, .. }) = (&self.view, evaluation) else {
            return Ok(None);
        };
        let mut view =
            TemporaryView { circuit: Circuit::new(Arc::clone(&self.plan), zone), blank_nodes: HashMap::default() };
        view.circuit.add(arguments, moment, budget)?;
        let solutions = view.circuit.rows(arguments, moment, budget)?.into_iter().map(|solution| (solution, 1));
        let requests = self.requests(&mut view, solutions, budget)?;
        Ok(Some((view, requests)))
    }

    /// Moves the view past a change. The two moments must have the time that it began with.
    pub fn push(
        &self,
        view: &mut TemporaryView,
        sides: [&Moment; 2],
        delta: &Delta,
        budget: &Budget,
    ) -> Result<Requests, Halt> {
        let changes = view.circuit.push(sides, delta.changes(), budget)?;
        self.requests(view, changes.into_iter().flat_map(|(_, changes)| changes.0), budget)
    }

    fn requests(
        &self,
        view: &mut TemporaryView,
        solutions: impl Iterator<Item = (Tuple, i64)>,
        budget: &Budget,
    ) -> Result<Requests, Halt> {
        let (mut requests, mut row) = (Requests::default(), self.plan.empty_row());
        for (solution, weight) in solutions {
            let mut fill = |nodes: &[Term], weight: i64| {
                let bindings = spread(&self.plan.columns, &solution).chain(self.blank_nodes.iter().copied().zip(nodes));
                self.complete(&mut row, bindings, budget, &mut |row| {
                    for (templates, quads) in self.factors.iter().flat_map(|it| &it.templates).zip(&mut requests) {
                        budget.steps(templates.len())?;
                        templates.iter().try_for_each(|_| budget.hold(&[]))?;
                        quads.extend(templates.iter().filter_map(|it| Some((instantiate(it, row)?, weight))));
                    }
                    Ok(())
                })
            };
            if self.blank_nodes.is_empty() {
                fill(&[], weight)?;
                continue;
            }
            let made = view.blank_nodes.entry(solution.clone()).or_default();
            for _ in 0..weight {
                made.push(self.blank_nodes.iter().map(|_| Term::fresh_blank()).collect());
                fill(&made[made.len() - 1], 1)?;
            }
            (weight..0).filter_map(|_| made.pop()).try_for_each(|nodes| fill(&nodes, -1))?;
        }
        Ok(requests)
    }

    /// Calls `then` with these bindings added to the row, and with the triple terms that the templates make of it.
    fn complete<'t>(
        &self,
        row: &mut Row,
        bindings: impl IntoIterator<Item = (Slot, &'t Term)>,
        budget: &Budget,
        then: Emit<'_>,
    ) -> Flow {
        budget.steps(self.triple_terms.len())?;
        bind(row, bindings, |row| with_triple_terms(&self.triple_terms, row, then))
    }

    /// The quads to delete and those to insert.
    pub fn quads(&self, arguments: &[Term], evaluation: &Evaluation<'_>) -> Result<[Vec<Quad>; 2], Halt> {
        let [mut deleted, mut inserted] = [IndexSet::default(), IndexSet::default()];
        let fill = |templates: &[QuadTemplate], row: &Row, quads: &mut IndexSet<Quad>| -> Flow {
            evaluation.budget.steps(templates.len())?;
            for template in templates {
                if let Some(quad) = instantiate(template, row)
                    && let (place, true) = quads.insert_full(quad)
                {
                    evaluation.budget.hold(&[Some(quads[place].0[2].clone())])?;
                }
            }
            Ok(())
        };
        let mut is_empty = false;
        evaluation.within(&self.plan, arguments, self.factors.iter().map(|factor| factor.node), |context, seed| {
            for Factor { node, templates: [delete, insert] } in &self.factors {
                is_empty = true;
                stopped(context.stream(*node, seed, &mut |row| {
                    is_empty = false;
                    let fresh: Vec<_> = self.blank_nodes.iter().map(|_| Term::fresh_blank()).collect();
                    self.complete(row, self.blank_nodes.iter().copied().zip(&fresh), evaluation.budget, &mut |row| {
                        fill(delete, row, &mut deleted)?;
                        fill(insert, row, &mut inserted)
                    })?;
                    if delete.is_empty() && insert.is_empty() { Err(Halt::Enough) } else { Ok(()) }
                }))?;
                if is_empty {
                    break;
                }
            }
            Ok(())
        })?;
        Ok([deleted, inserted].map(|quads| quads.into_iter().filter(|_| !is_empty).collect()))
    }
}
