//! A slow, plain reading of <https://www.w3.org/TR/sparql11-query/#sparqlDefinition> over a list of quads.
//!
//! It shares no code with the broker. Where SPARQL leaves a choice, it makes the one that the broker documents.

mod aggregate;
mod calendar;
mod dataset;
mod expression;
mod order;
mod path;
mod pattern;
mod solution;
mod text;
mod update;

use std::cell::Cell;

use indexmap::IndexSet;
use oxigraph::model::{Literal, Quad, Term};
use spargebra::Query;
use spargebra::algebra::GraphPattern;
use spargebra::term::TriplePattern;

use self::dataset::{Dataset, Graph};
use self::solution::{Minter, Solution};
use crate::access::Access;
use crate::rows::{Row, cell};

/// Bounds that keep a random cross product from using up the run.
const MOST_ROWS: usize = 300;
const MOST_WORK: usize = 20_000;

/// The judge gave up. The query or update is left out of the run.
pub struct TooLarge;

type Judged<T> = Result<T, TooLarge>;

/// What a store holds. A caller with fewer rights is judged on a copy with fewer quads.
#[derive(Clone, Default)]
pub struct Model {
    pub quads: IndexSet<Quad>,
    pub union_default_graph: bool,
    /// Whether the last step was beyond its caller's rights, and so changed nothing.
    pub forbidden: bool,
    operations: usize,
}

/// Where a pattern is evaluated.
#[derive(Clone, Copy)]
struct Context<'a> {
    dataset: &'a Dataset,
    graph: &'a Graph,
    /// The variables that enclosing EXISTS have replaced by constants. No solution binds them.
    substituted: &'a Solution,
    /// The ORDER BY that the enclosing GROUP_CONCAT follows.
    followed: Option<&'a GraphPattern>,
    work: &'a Cell<usize>,
}

impl Context<'_> {
    fn spend(self, work: usize) -> Judged<()> {
        self.work.set(self.work.get() + work);
        if self.work.get() > MOST_WORK { Err(TooLarge) } else { Ok(()) }
    }
}

impl Model {
    pub fn new(union_default_graph: bool) -> Self {
        Self { union_default_graph, ..Self::default() }
    }

    /// The store as it would be if it had only the graphs that the caller may read.
    pub fn seen_by(&self, access: &Access) -> Self {
        let mut seen = self.clone();
        seen.quads.retain(|quad| access.read.has(&quad.graph_name));
        seen
    }

    /// The rows that a subscriber to `query` should hold.
    pub fn answer(&self, query: &Query) -> Judged<Vec<Row>> {
        let dataset = Dataset::new(self, query.dataset());
        let solutions = dataset.solutions(pattern_of(query))?;
        let triples = match query {
            Query::Select { pattern, .. } => {
                let columns = projection(pattern);
                let row = |solution: &Solution| columns.iter().map(|name| cell(solution.get(name))).collect();
                return Ok(solutions.iter().map(row).collect());
            }
            Query::Ask { .. } => return Ok(vec![vec![Literal::from(!solutions.is_empty()).to_string()]]),
            Query::Construct { template, .. } => construct(template, &solutions),
            Query::Describe { .. } => describe(&dataset.default, &solutions),
        };
        Ok(triples.iter().map(|triple| triple.iter().map(Term::to_string).collect()).collect())
    }
}

pub fn pattern_of(query: &Query) -> &GraphPattern {
    let (Query::Select { pattern, .. }
    | Query::Ask { pattern, .. }
    | Query::Construct { pattern, .. }
    | Query::Describe { pattern, .. }) = query;
    pattern
}

/// The variables in scope after a pattern, which for a SELECT are its columns.
pub fn projection(pattern: &GraphPattern) -> Vec<&str> {
    let mut names = Vec::new();
    pattern.on_in_scope_variable(|variable| names.push(variable.as_str()));
    names
}

fn construct(template: &[TriplePattern], solutions: &[Solution]) -> IndexSet<[Term; 3]> {
    let mut minter = Minter::default();
    let mut triples = IndexSet::new();
    for solution in solutions {
        let mint = minter.next(solution);
        triples.extend(template.iter().filter_map(|triple| solution.instantiate(triple, mint)));
    }
    triples
}

/// Each resource's triples, followed through blank node objects.
fn describe(graph: &Graph, solutions: &[Solution]) -> IndexSet<[Term; 3]> {
    let mut pending: Vec<&Term> = solutions.iter().flat_map(Solution::terms).collect();
    let mut triples = IndexSet::new();
    while let Some(resource) = pending.pop() {
        for triple in graph.iter().filter(|[subject, ..]| subject == resource) {
            if triples.insert(triple.clone()) && triple[2].is_blank_node() {
                pending.push(&triple[2]);
            }
        }
    }
    triples
}
