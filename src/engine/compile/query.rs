//! The four query forms, each as a plan for a table of rows: <https://www.w3.org/TR/sparql11-query/#QueryForms>.

use std::sync::Arc;

use spargebra::Query;
use spargebra::algebra::{Function as Builtin, GraphPattern};
use spargebra::term::TriplePattern;

use super::modifiers::has_order;
use super::terms::Made;
use super::{Compiler, Options, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula, RandomKind};
use crate::engine::operators::{Extend, Filter, Template, Union};
use crate::engine::parameters::Arguments;
use crate::engine::plan::{NodeId, Order, Plan};
use crate::engine::row::Operand;
use crate::engine::scalar::{Aggregate, Function};
use crate::engine::slots::Slot;
use crate::engine::sorted::RowOrder;
use crate::engine::stages::{Aggregation, Argument, StageKind};
use crate::rdf::Term;

const QUAD_VARIABLES: [&str; 4] = ["subject", "predicate", "object", "graph"];

/// What the rows of a result stand for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Solutions.
    Select,
    /// One row with one `xsd:boolean`.
    Ask,
    /// Distinct triples.
    Graph,
    /// Distinct quads. Those of the default graph have [`Term::default_graph`].
    Quads,
}

/// A query, ready to run.
#[derive(Clone)]
pub struct Compiled {
    /// Equal for queries that differ only in names and in `arguments`.
    pub plan: Arc<Plan>,
    /// The constants that were lifted out of the plan.
    pub arguments: Arguments,
    /// What the rows stand for.
    pub form: Form,
    /// The names of their columns.
    pub variables: Arc<[String]>,
    /// Set if a view was asked for but cannot be pushed. The plan is then for [`Purpose::Poll`].
    pub polled_because: Option<&'static str>,
}

/// Compiles a query. `options` has the dataset, so FROM is not looked at here.
pub fn compile_query(query: &Query, options: &Options<'_>) -> Result<Compiled> {
    let (Query::Select { base_iri, .. }
    | Query::Construct { base_iri, .. }
    | Query::Describe { base_iri, .. }
    | Query::Ask { base_iri, .. }) = query;
    let (compiler, (form, variables)) = Compiler::run(options, base_iri.as_ref(), |compiler| {
        let (root, columns, form, variables) = match query {
            Query::Select { pattern, .. } => {
                let selection = compiler.select(pattern, true)?;
                compiler.plan.order = selection.order;
                let columns = selection.variables.iter().map(|variable| compiler.variable(variable)).collect();
                (selection.node, columns, Form::Select, selection.variables.iter().map(|it| it.as_str()).collect())
            }
            Query::Ask { pattern, .. } => {
                let answer = compiler.fresh_slot();
                (compiler.ask(pattern, answer)?, vec![answer], Form::Ask, vec!["boolean"])
            }
            Query::Construct { template, pattern, .. } => {
                let columns = [(); 3].map(|()| compiler.fresh_slot());
                (
                    compiler.construct(template, pattern, columns)?,
                    columns.into(),
                    Form::Graph,
                    QUAD_VARIABLES[..3].into(),
                )
            }
            Query::Describe { pattern, .. } => {
                let columns = [(); 3].map(|()| compiler.fresh_slot());
                (compiler.describe(pattern, columns)?, columns.into(), Form::Graph, QUAD_VARIABLES[..3].into())
            }
        };
        (compiler.plan.root, compiler.plan.columns) = (root, columns);
        Ok((form, variables))
    })?;
    Ok(compiler.finish(form, &variables))
}

/// As [`compile_query`]. The rows of a SELECT with ORDER BY also get a column for each key that is not selected.
pub(crate) fn compile_ordered(query: &Query, options: &Options<'_>) -> Result<(Compiled, Option<RowOrder>)> {
    let (pattern, base_iri) = match query {
        Query::Select { pattern, base_iri, .. } if has_order(pattern) => (pattern, base_iri),
        _ => return Ok((compile_query(query, options)?, None)),
    };
    let (compiler, (variables, keys)) = Compiler::run(options, base_iri.as_ref(), |compiler| {
        let selection = compiler.select_with_keys(pattern)?;
        let mut columns: Vec<_> = selection.variables.iter().map(|variable| compiler.variable(variable)).collect();
        let mut column_of = |slot| {
            columns.iter().position(|&column| column == slot).unwrap_or_else(|| {
                columns.push(slot);
                columns.len() - 1
            })
        };
        let keys = selection.order.iter().map(|key| Order { slot: column_of(key.slot), ..*key }).collect();
        (compiler.plan.root, compiler.plan.order) = (selection.node, selection.order);
        compiler.plan.columns = columns;
        Ok((selection.variables, keys))
    })?;
    // No variable's name has a space.
    let unselected: Vec<_> = (variables.len()..compiler.plan.columns.len()).map(|it| format!("key {it}")).collect();
    let names: Vec<_> = variables.iter().map(|it| it.as_str()).chain(unselected.iter().map(String::as_str)).collect();
    Ok((compiler.finish(Form::Select, &names), Some(RowOrder { keys, selected: variables.len() })))
}

/// A plan for the triples of the dataset's default graph, or for those and the quads of its named graphs.
pub fn export(options: &Options<'_>, with_named_graphs: bool) -> Compiled {
    let mut compiler = Compiler::new(options, None);
    let [subject, predicate, object, graph] = [(); 4].map(|()| compiler.fresh_slot());
    let triple = [subject, predicate, object].map(Operand::Slot);
    compiler.plan.root = compiler.scan(triple.clone());
    compiler.plan.columns = vec![subject, predicate, object];
    if !with_named_graphs {
        return compiler.finish(Form::Graph, &QUAD_VARIABLES[..3]);
    }
    let default = compiler.with_alias(compiler.plan.root, graph, Operand::Constant(Term::default_graph().clone()));
    compiler.graph = Some(Operand::Slot(graph));
    let inputs = vec![default, compiler.scan(triple)];
    compiler.plan.root = compiler.add(Union { inputs });
    compiler.plan.columns.push(graph);
    compiler.finish(Form::Quads, &QUAD_VARIABLES)
}

impl<'q> Compiler<'q> {
    fn finish(mut self, form: Form, variables: &[&str]) -> Compiled {
        self.find_bounds(&[self.plan.root]);
        if self.purpose == Purpose::View {
            self.plan.find_live_slots();
        }
        Compiled {
            plan: Arc::new(self.plan),
            arguments: self.arguments.into_iter().map(|(term, _)| term).collect(),
            form,
            variables: variables.iter().map(|&name| name.into()).collect(),
            polled_because: self.polled_because,
        }
    }

    pub(super) fn bind(&mut self, input: NodeId, target: Slot, value: Expression) -> NodeId {
        let root = self.put(value);
        self.add(Extend { input, target, value: self.formula_at(root) })
    }

    fn ask(&mut self, pattern: &'q GraphPattern, answer: Slot) -> Result<NodeId> {
        let solutions = self.select(pattern, false)?.node;
        if self.purpose != Purpose::View {
            let nothing = self.join([]);
            return Ok(self.bind(nothing, answer, Expression::Exists(solutions)));
        }
        // A view counts the solutions, since looking for one that is left could take a whole scan.
        let count = self.fresh_slot();
        let all =
            Aggregation { aggregate: Aggregate::Count, distinct: false, argument: Argument::Solution(Vec::new()) };
        let counted = self.aggregate(solutions, Default::default(), vec![(count, all)], Vec::new());
        let count = self.put(Expression::Operand(Operand::Slot(count)));
        Ok(self.bind(counted, answer, Expression::And(vec![count])))
    }

    fn construct(
        &mut self,
        template: &'q [TriplePattern],
        pattern: &'q GraphPattern,
        columns: [Slot; 3],
    ) -> Result<NodeId> {
        let mut input = self.select(pattern, false)?.node;
        let mut made = Made::default();
        let mut triples = Vec::new();
        for triple in template {
            let [subject, object] = [&triple.subject, &triple.object]
                .map(|term| self.template_term(term, &mut made, Self::lifted_if_known));
            triples.push([subject, self.unlifted(&triple.predicate), object]);
        }
        for target in made.blank_nodes.into_values() {
            self.check_size()?;
            let blank = self.random(RandomKind::Blank, None);
            let root = self.put(blank);
            input = self.extend_by(input, target, self.formula_at(root));
        }
        let triples = self.add(Template { input, triples, triple_terms: made.triple_terms, columns });
        Ok(self.read(self.stage(triples, StageKind::Distinct, columns.into())))
    }

    fn lifted_if_known(&self, term: Term) -> Operand {
        self.parameter_for(&term).map_or(Operand::Constant(term), Operand::Slot)
    }

    /// The triples of each resource, and of each blank node that they lead to.
    ///
    /// Those nodes are what a made-up root reaches, with an edge to each resource and the graph's edges to blank nodes.
    fn describe(&mut self, pattern: &'q GraphPattern, columns: [Slot; 3]) -> Result<NodeId> {
        let selection = self.select(pattern, false)?;
        let [from, predicate, to] = [(); 3].map(|()| self.fresh_slot());
        let root = Operand::Constant(Term::default_graph().clone());
        let mut inputs = Vec::new();
        for variable in selection.variables {
            self.check_size()?;
            let slot = self.variable(variable);
            let resources = if self.plan[selection.node].certain.contains(slot) {
                self.with_alias(selection.node, to, Operand::Slot(slot))
            } else {
                let copied = self.bind(selection.node, to, Expression::Operand(Operand::Slot(slot)));
                let bound = self.filter_by(copied, Expression::Bound(to));
                self.read(self.stage(bound, StageKind::Distinct, vec![to]))
            };
            inputs.push(self.with_alias(resources, from, root.clone()));
        }
        let edges = self.scan([from, predicate, to].map(Operand::Slot));
        let object = self.put(Expression::Operand(Operand::Slot(to)));
        let is_blank = Function::compile(&Builtin::IsBlank, &[None], None)?;
        inputs.push(self.filter_by(edges, Expression::Call(is_blank, vec![object])));
        let edges = self.add(Union { inputs });
        let subjects = self.closure(edges, [from, to], [root, Operand::Slot(columns[0])]);
        let triples = self.scan(columns.map(Operand::Slot));
        Ok(self.join([subjects, triples]))
    }

    pub(super) fn filter_by(&mut self, input: NodeId, condition: Expression) -> NodeId {
        let root = self.put(condition);
        self.filter_with(input, self.formula_at(root))
    }

    pub(super) fn filter_with(&mut self, input: NodeId, condition: Formula) -> NodeId {
        self.add(Filter { input, condition, threshold: None })
    }
}
