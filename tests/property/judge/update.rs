//! Updates: <https://www.w3.org/TR/sparql11-update/#formalModel>. The parser has rewritten ADD, COPY, MOVE and WITH.

use oxigraph::model::{GraphName, NamedNode, NamedOrBlankNode, Quad, Triple};
use spargebra::algebra::GraphTarget;
use spargebra::term::{self, GraphNamePattern, GroundQuadPattern, QuadPattern, TriplePattern};
use spargebra::{GraphUpdateOperation as Operation, Update};

use super::dataset::Dataset;
use super::solution::Solution;
use super::{Judged, Model, TooLarge};
use crate::case::{Action, Step};
use crate::rows::hash_of;

const MOST_QUADS: usize = 60;

impl Model {
    /// The store after a step.
    pub fn after(&self, step: &Step) -> Judged<Self> {
        let mut next = self.clone();
        match &step.action {
            Action::Subscribe(_) | Action::Unsubscribe(_) | Action::Refused => {}
            Action::Update => next.update(&step.update().unwrap())?,
            Action::Insert => next.quads.extend(step.quads().unwrap()),
            Action::Replace(target) => {
                next.quads.retain(|quad| target.as_ref().is_some_and(|graph| *graph != quad.graph_name));
                next.quads.extend(step.quads().unwrap());
            }
        }
        if next.quads.len() > MOST_QUADS { Err(TooLarge) } else { Ok(next) }
    }

    fn update(&mut self, update: &Update) -> Judged<()> {
        let unit = [Solution::default()];
        for operation in &update.operations {
            match operation {
                Operation::InsertData { data } => self.insert(data.iter().map(data_template).collect(), &unit),
                Operation::DeleteData { data } => self.delete(data.iter().map(ground_data_template).collect(), &unit),
                Operation::DeleteInsert { delete, insert, using, pattern } => {
                    let solutions = Dataset::new(self, using.as_ref()).solutions(pattern)?;
                    self.delete(delete.iter().map(ground_template).collect(), &solutions);
                    self.insert(insert.iter().map(template).collect(), &solutions);
                }
                Operation::Clear { graph, .. } | Operation::Drop { graph, .. } => {
                    self.quads.retain(|quad| !targets(graph, &quad.graph_name));
                }
                Operation::Create { .. } => {}
                Operation::Load { .. } => panic!("LOAD belongs in a refused step"),
            }
        }
        Ok(())
    }

    fn insert(&mut self, templates: Vec<Template>, solutions: &[Solution]) {
        self.operations += 1;
        self.quads.extend(instances(&templates, solutions, self.operations));
    }

    fn delete(&mut self, templates: Vec<Template>, solutions: &[Solution]) {
        for gone in instances(&templates, solutions, self.operations) {
            let everywhere = self.union_default_graph && gone.graph_name.is_default_graph();
            self.quads.retain(|quad| {
                (&quad.subject, &quad.predicate, &quad.object) != (&gone.subject, &gone.predicate, &gone.object)
                    || !(everywhere || quad.graph_name == gone.graph_name)
            });
        }
    }
}

fn targets(target: &GraphTarget, graph: &GraphName) -> bool {
    match target {
        GraphTarget::NamedNode(name) => *graph == name.clone().into(),
        GraphTarget::DefaultGraph => graph.is_default_graph(),
        GraphTarget::NamedGraphs => !graph.is_default_graph(),
        GraphTarget::AllGraphs => true,
    }
}

type Template = (TriplePattern, GraphNamePattern);

fn template(quad: &QuadPattern) -> Template {
    let QuadPattern { subject, predicate, object, graph_name } = quad.clone();
    (TriplePattern { subject, predicate, object }, graph_name)
}

fn ground_template(quad: &GroundQuadPattern) -> Template {
    let GroundQuadPattern { subject, predicate, object, graph_name } = quad.clone();
    (TriplePattern { subject: subject.into(), predicate, object: object.into() }, graph_name)
}

fn data_template(quad: &term::Quad) -> Template {
    let term::Quad { subject, predicate, object, graph_name } = quad.clone();
    (Triple::new(subject, predicate, object).into(), graph_name.into())
}

fn ground_data_template(quad: &term::GroundQuad) -> Template {
    let term::GroundQuad { subject, predicate, object, graph_name } = quad.clone();
    (Triple::new(subject, predicate, object).into(), graph_name.into())
}

fn instances(templates: &[Template], solutions: &[Solution], operation: usize) -> Vec<Quad> {
    let mut quads = Vec::new();
    for (index, solution) in solutions.iter().enumerate() {
        quads.extend(templates.iter().filter_map(|template| instance(template, solution, hash_of((operation, index)))));
    }
    quads
}

fn instance((triple, graph): &Template, solution: &Solution, mint: u64) -> Option<Quad> {
    let [subject, predicate, object] = solution.instantiate(triple, mint)?;
    let graph: GraphName = match graph {
        GraphNamePattern::DefaultGraph => GraphName::DefaultGraph,
        GraphNamePattern::NamedNode(name) => name.clone().into(),
        GraphNamePattern::Variable(name) => {
            NamedOrBlankNode::try_from(solution.get(name.as_str())?.clone()).ok()?.into()
        }
    };
    Some(Quad::new(NamedOrBlankNode::try_from(subject).ok()?, NamedNode::try_from(predicate).ok()?, object, graph))
}
