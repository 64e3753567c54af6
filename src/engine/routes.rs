//! Which changed quads can affect a plan.

use std::rc::Rc;

use itertools::Itertools;
use smallvec::SmallVec;

use super::operators::{Op, Scan, Unpack};
use super::plan::{NodeId, Plan};
use super::row::Operand;
use super::slots::Slot;
use crate::rdf::Term;

/// More conditions than this on one pattern would only cost time to carry along.
const MOST_CONDITIONS: usize = 16;
/// A list of up to this many values gives a pattern a route for each.
const MOST_CHOICES: usize = 256;
const RDF_TYPE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";

/// One way for a quad to affect a view: it has these terms, and passes the guard.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Route {
    pub(super) terms: [Option<Operand>; 4],
    /// The probe must find this value, before or after the commit.
    pub(super) guard: Option<(Probe, Operand)>,
}

/// A step from the subject or object of a changed quad.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Probe {
    pub(super) position: usize,
    pub(super) step: Step,
}

/// From a term along a predicate, or into a triple term, or the one and then the other.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    /// The predicate, and whether it leads forwards.
    pub(super) edge: Option<(Term, bool)>,
    /// The place of a component.
    pub(super) component: Option<usize>,
}

impl Step {
    pub(super) fn predicate(&self) -> Option<&Term> {
        self.edge.as_ref().map(|(predicate, _)| predicate)
    }
}

/// Something that a variable's value must satisfy for a row to count.
#[derive(Clone)]
struct Condition {
    variable: Slot,
    /// The step that leads from the value to one of `values`. Without one, it is one of them.
    step: Option<Step>,
    values: Rc<[Operand]>,
}

type Conditions = SmallVec<[Condition; 2]>;

impl Plan {
    pub(super) fn routes(&self) -> Vec<Route> {
        // Children come before their parents, so one pass sees what each node demands of all its rows.
        let mut demands = Vec::<Conditions>::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let inputs = node.operator().inputs();
            demands.push(match &node.op {
                Op::Scan(scan) => self.conditions_of(scan),
                Op::Alias(alias) if self.is_constant(&alias.source) => {
                    [Condition { variable: alias.target, step: None, values: [alias.source.clone()].into() }]
                        .into_iter()
                        .collect()
                }
                Op::Values(values) => values
                    .choices()
                    .map(|(variable, values)| {
                        let values = values.take(MOST_CHOICES + 1).cloned().map(Operand::Constant).collect();
                        Condition { variable, step: None, values }
                    })
                    .filter(|condition| condition.values.len() <= MOST_CHOICES)
                    .take(MOST_CONDITIONS)
                    .collect(),
                Op::Unpack(unpack) => {
                    let below = demands[unpack.input.0].iter().cloned();
                    self.conditions_inside(unpack).into_iter().chain(below).take(MOST_CONDITIONS).collect()
                }
                Op::Union(_) | Op::Template(_) => Conditions::new(),
                Op::Join(_) => {
                    inputs.iter().flat_map(|input| &demands[input.0]).take(MOST_CONDITIONS).cloned().collect()
                }
                _ => inputs.first().map(|input| demands[input.0].clone()).unwrap_or_default(),
            });
        }
        let mut routes = super::row::IndexSet::default();
        let roots = self.stages.iter().map(|stage| stage.input).chain([self.root]);
        let mut pending: Vec<(NodeId, Conditions)> = roots.map(|root| (root, Conditions::new())).collect();
        while let Some((id, mut conditions)) = pending.pop() {
            let node = &self[id];
            conditions.retain(|condition| !node.hidden.contains(condition.variable));
            conditions.extend(demands[id.0].iter().take(MOST_CONDITIONS.saturating_sub(conditions.len())).cloned());
            let in_graph =
                |graph: Option<&Operand>| Route { terms: [None, None, None, self.graph_key(graph)], guard: None };
            let own = match &node.op {
                // A large plan would have too many routes to file on the writer's thread.
                Op::Scan(scan) => self.routes_of(scan, &conditions, routes.len() < MOST_CHOICES * MOST_CONDITIONS),
                Op::Graphs(graphs) => vec![in_graph(Some(&graphs.name))],
                Op::Nodes(nodes) => vec![in_graph(nodes.graph.as_ref())],
                _ => Vec::new(),
            };
            routes.extend(own);
            let operator = node.operator();
            pending
                .extend(operator.inputs().iter().chain(operator.patterns()).map(|&input| (input, conditions.clone())));
        }
        routes.into_iter().collect()
    }

    /// Whether a quad with one of the predicates that `is_among` accepts might affect the plan.
    /// With no arguments, that is for any of its views.
    pub fn may_read(&self, arguments: &[Term], mut is_among: impl FnMut(&Term) -> bool) -> bool {
        let row = self.row_with(arguments);
        self.nodes.iter().any(|node| match &node.op {
            Op::Scan(scan) => scan.triple[1].value(&row).is_none_or(&mut is_among),
            op => matches!(op, Op::Graphs(_) | Op::Nodes(_)),
        })
    }

    pub(super) fn is_constant(&self, operand: &Operand) -> bool {
        operand.slot().is_none_or(|slot| self.parameters.contains(slot))
    }

    fn conditions_of(&self, scan: &Scan) -> Conditions {
        let [subject, Operand::Constant(predicate), object] = &scan.triple else { return Conditions::new() };
        let condition = |(variable, value, forwards): (&Operand, &Operand, bool)| {
            let variable = variable.slot().filter(|_| !self.is_constant(variable) && self.is_constant(value))?;
            let step = Some(Step { edge: Some((predicate.clone(), forwards)), component: None });
            Some(Condition { variable, step, values: [value.clone()].into() })
        };
        [(subject, object, true), (object, subject, false)].into_iter().filter_map(condition).collect()
    }

    /// A constant in a triple term is a condition on that term, and on the reifier or other subject that leads to it.
    fn conditions_inside(&self, Unpack { input, term }: &Unpack) -> Conditions {
        let mut starts = vec![(term.slot, None)];
        if let Op::Scan(scan) = &self[*input].op
            && let [subject @ Operand::Slot(slot), Operand::Constant(predicate), object] = &scan.triple
            && !self.is_constant(subject)
            && object.slot() == Some(term.slot)
        {
            starts.push((*slot, Some((predicate.clone(), true))));
        }
        let constants = term.components.iter().enumerate().filter(|(_, value)| self.is_constant(value));
        let condition = |((place, value), (variable, edge)): ((usize, &Operand), _)| Condition {
            variable,
            step: Some(Step { edge, component: Some(place) }),
            values: [value.clone()].into(),
        };
        constants.cartesian_product(starts).map(condition).collect()
    }

    fn graph_key(&self, graph: Option<&Operand>) -> Option<Operand> {
        match graph {
            None => self.dataset.sole_default().cloned().map(Operand::Constant),
            Some(graph) => self.is_constant(graph).then(|| graph.clone()),
        }
    }

    fn routes_of(&self, scan: &Scan, conditions: &Conditions, may_branch: bool) -> Vec<Route> {
        let on = |operand: &Operand| {
            let slot = operand.slot();
            conditions.iter().filter(move |condition| Some(condition.variable) == slot)
        };
        let choices = |operand: &Operand| {
            on(operand).filter(|it| it.step.is_none()).map(|it| &*it.values).min_by_key(|values| values.len())
        };
        let alias = |operand: &Operand| if let [only] = choices(operand)? { Some(only.clone()) } else { None };
        let key = |operand: &Operand| if self.is_constant(operand) { Some(operand.clone()) } else { alias(operand) };
        let [subject, predicate, object] = scan.triple.each_ref().map(key);
        let graph = self.graph_key(scan.graph.as_ref()).or_else(|| alias(scan.graph.as_ref()?));
        let guards = [0, 2].into_iter().flat_map(|position| on(&scan.triple[position]).map(move |it| (position, it)));
        let guards = guards.filter_map(|(position, condition)| {
            let step = condition.step.clone()?;
            let own = matches!(&scan.triple[1], Operand::Constant(predicate) if step.predicate() == Some(predicate));
            (!own).then(|| (Probe { position, step }, condition.values[0].clone()))
        });
        // A class rarely tells views apart as well as another value does, and nor does the predicate in a triple term.
        let is_weak =
            |step: &Step| (step.predicate().is_some_and(|it| it.text() == RDF_TYPE), step.component == Some(1));
        let guard = guards.min_by_key(|(probe, _)| is_weak(&probe.step)).filter(|_| subject.is_none());
        let terms = [subject, predicate, object, graph];
        let open = scan.operands().enumerate().filter(|&(position, _)| may_branch && terms[position].is_none());
        let listed = open.filter_map(|(position, operand)| Some((position, choices(operand)?)));
        let Some((position, values)) = listed.min_by_key(|&(position, _)| position) else {
            return vec![Route { terms, guard }];
        };
        let route = |value: &Operand| {
            let mut terms = terms.clone();
            terms[position] = Some(value.clone());
            Route { guard: guard.clone().filter(|_| terms[0].is_none()), terms }
        };
        values.iter().map(route).collect()
    }
}
