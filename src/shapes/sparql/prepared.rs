//! A query that is planned once, with its pre-bound variables as the parameters of its plan.

use oxiri::Iri;
use smallvec::SmallVec;
use spargebra::algebra::GraphPattern;
use spargebra::term::{NamedNode, Variable};

use super::{STEPS_A_RUN, Source, binding};
use crate::budget::Budget;
use crate::engine::{Compiled, Evaluation, Options, Placeholders, Purpose, Remote, Reply, compile_query};
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::shapes::Validator;
use crate::shapes::graph::default_graph;
use crate::sparql::fingerprint::field_marker;
use crate::store::Dataset;
use crate::{Error, Result};

type Receive<'a> = &'a mut dyn FnMut(&[Option<Term>]) -> Flow;

pub(super) struct Compiler<'a> {
    pub source: &'a Source<'a>,
    pub base: &'a Option<Iri<String>>,
}

pub(super) struct Prepared {
    compiled: Compiled,
    /// The arguments after those of a run: the constants, and the seed of random values.
    fixed: Vec<Term>,
}

struct NoServices;

impl Remote for NoServices {
    fn select(&self, _: &str, _: &str) -> Result<Reply, Halt> {
        Err(Error::Internal("a query in a shape has a SERVICE".into()).into())
    }
}

/// The IRI that stands for an argument.
pub(super) fn marker(place: usize) -> Result<&'static Term> {
    field_marker(place).ok_or_else(|| Error::Invalid("its query has too many parameters".into()))
}

impl Compiler<'_> {
    /// A run gives a value to each of `bound`.
    pub(super) fn prepare(&self, pattern: GraphPattern, bound: &[Variable]) -> Result<Prepared> {
        self.prepare_on(pattern, bound, self.source.settings.dataset.clone())
    }

    fn prepare_on(&self, mut pattern: GraphPattern, bound: &[Variable], dataset: Dataset) -> Result<Prepared> {
        let constants = &self.source.constants;
        let mut markers = Vec::new();
        for name in bound.iter().map(Variable::as_str).chain(constants.iter().map(|(name, _)| name.as_str())) {
            markers.push((name, NamedNode::new_unchecked(marker(markers.len())?.text().as_str())));
        }
        binding::substitute(&mut pattern, &markers)?;
        let placeholders = &Placeholders::new(markers.len(), marker(markers.len())?.clone());
        let query = spargebra::Query::Select { dataset: None, pattern, base_iri: self.base.clone() };
        // A polled plan makes the same choices each time, so a result stays the same while its data does.
        let compiled = compile_query(
            &query,
            &Options { purpose: Purpose::Poll, dataset, seed: None, placeholders, user: Default::default() },
        )?;
        let calls_model =
            |_| Error::Invalid("its query calls a model, whose answers can change without a commit".into());
        compiled.plan.check_models(&Default::default()).map_err(calls_model)?;
        let fixed = constants.iter().map(|(_, value)| value.clone()).chain([Term::blank("shapes")]).collect();
        Ok(Prepared { compiled, fixed })
    }

    /// Evaluates a query on the shapes graph.
    pub(super) fn on_shapes_graph(&self, pattern: GraphPattern, receive: Receive<'_>) -> Result<()> {
        let Prepared { compiled, fixed } = self.prepare_on(pattern, &[], default_graph())?;
        let Source { shapes_graph: moment, settings, budget, .. } = self.source;
        Ok(Evaluation { moment, zone: settings.zone, budget, remote: &NoServices }.run(
            &compiled.plan,
            &fixed,
            receive,
        )?)
    }
}

impl Prepared {
    pub(super) fn bytes(&self) -> usize {
        self.compiled.plan.bytes()
    }

    pub(super) fn column(&self, name: &str) -> Option<usize> {
        self.compiled.variables.iter().position(|own| own == name)
    }

    pub(super) fn reads_clock(&self) -> bool {
        self.compiled.plan.constants_beside_clock().is_some()
    }

    pub(super) fn run(&self, validator: &Validator<'_>, budget: &Budget, bound: &[Id], receive: Receive<'_>) -> Flow {
        budget.steps(STEPS_A_RUN)?;
        let arguments: SmallVec<[_; 8]> =
            bound.iter().map(|&id| Term::lent(id)).chain(self.fixed.iter().map(Term::lend)).collect();
        let (moment, zone) = (validator.moment, validator.shapes.settings.zone);
        // The rows are passed on afterwards, so that what the receiver holds is not given back with the query's tables.
        let mut rows: Vec<crate::rdf::Tuple> = Vec::new();
        let evaluation = Evaluation { moment, zone, budget, remote: &NoServices };
        budget.releasing(|| {
            evaluation.run(&self.compiled.plan, &arguments, &mut |row| {
                rows.push(row.into());
                budget.hold(row)
            })
        })?;
        rows.iter().try_for_each(|row| receive(row))
    }
}
