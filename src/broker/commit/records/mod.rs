//! An update with parameters, which runs once for each record of a source.
//!
//! It is planned once, with a placeholder for each place of a parameter. Where a plan needs a constant, as after WITH or
//! LIMIT, the values are written into copies of the text as for a profile, and that is planned for each request.

mod for_each;
mod program;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub(crate) use self::for_each::ForEach;
use self::program::Program;
use super::Writer;
use super::transaction::Transaction;
use super::update::{Graphs, Operation, Update};
use crate::broker::caller::Caller;
use crate::broker::config::Config;
use crate::broker::prepared::Preparable;
use crate::engine::{Placeholders, Position, Work};
use crate::rdf::Term;
use crate::sparql::Request;
use crate::sparql::fingerprint::{field_marker, placeholder_of};
use crate::sparql::free_variables::uses;
use crate::sparql::template::Template;
use crate::store::Delta;
use crate::work::{self, CancelOnDrop, Size};
use crate::{Error, Result};

/// Stands for the value of an IRI while the update is checked.
const SAMPLE: &str = "urn:example:value";

/// A variable of the update that each record gives a value.
#[derive(Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub name: String,
    /// Otherwise it is a literal.
    pub is_iri: bool,
    /// Without a value, a template leaves its triple out, a pattern matches nothing, and an expression sees it unbound.
    pub is_optional: bool,
}

/// The values of some records.
#[derive(Clone, Default)]
pub(crate) struct Records {
    /// For one record after the other, a term for each parameter, or [`Self::absent`].
    pub values: Vec<Term>,
    pub count: usize,
}

impl Records {
    /// No record can give this term, and no triple can have it.
    pub(crate) fn absent() -> Term {
        Term::default_graph().clone()
    }

    pub(crate) fn append(&mut self, mut later: Self) {
        self.values.append(&mut later.values);
        self.count += later.count;
    }

    fn iter(&self) -> impl Iterator<Item = &[Term]> {
        let width = self.values.len().checked_div(self.count).unwrap_or(0);
        (0..self.count).map(move |number| &self.values[number * width..][..width])
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordUpdate {
    text: String,
    parameters: Vec<Parameter>,
    /// For whom it was last planned, and the plan if one holds for all values.
    #[serde(skip)]
    planned: Mutex<Option<(Caller, Option<Arc<Program>>)>>,
}

impl RecordUpdate {
    pub(crate) fn new(text: String, parameters: Vec<Parameter>) -> Self {
        Self { text, parameters, planned: Mutex::default() }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Fails if it could not work for any record, with the rights of this owner.
    pub(crate) fn check(&self, owner: &Caller, config: &Config) -> Result<()> {
        let (uses, marked) = (uses(&self.text), self.compile_with_markers(owner, config));
        for Parameter { name, .. } in self.parameters.iter().filter(|it| it.is_optional) {
            if uses.get(name.as_str()).is_some_and(|it| it.names_graph) {
                return Err(Error::Invalid(format!("?{name} names a graph, so it cannot be optional")));
            }
        }
        let Some((operations, places, _)) = marked else {
            let sample = |it: &Parameter| if it.is_iri { Term::iri(SAMPLE) } else { Term::integer(1) };
            let samples = Records { values: self.parameters.iter().map(sample).collect(), count: 1 };
            let (operations, _) = self.compile_copies(&samples, owner, config)?;
            return match self.parameters.iter().find(|it| it.is_optional) {
                None => self.check_templates(&operations, &[], owner),
                Some(Parameter { name, .. }) => Err(Error::Invalid(format!(
                    "?{name} cannot be optional, since this update has to be planned anew for each record"
                ))),
            };
        };
        self.check_templates(&operations, &places, owner)
    }

    fn check_templates(&self, operations: &[Operation], places: &[usize], owner: &Caller) -> Result<()> {
        let may_write = |graph: &Term| if *graph == Term::iri(SAMPLE) { Ok(()) } else { owner.may_write(graph) };
        for operation in operations {
            if let Operation::Replace(Graphs::One(graph), _) | Operation::Load { graph, .. } = operation {
                may_write(graph)?;
            }
            for ([subject, predicate, _, graph], _) in templates(operation) {
                if let Position::Constant(graph) = &graph {
                    may_write(graph)?;
                }
                for (position, role) in [(subject, "a subject"), (predicate, "a predicate"), (graph, "a graph")] {
                    if let Position::Argument(placeholder) = position
                        && let Parameter { name, is_iri: false, .. } = &self.parameters[places[placeholder]]
                    {
                        return Err(Error::Invalid(format!(
                            "?{name} is {role}, so it must be an IRI: in \"fields\", give it a template such as \
                             \"{name}\":{{\"iri\":\"urn:example:{{{name}}}\"}}"
                        )));
                    }
                }
            }
        }
        Ok(())
    }

    fn template(&self) -> Result<Template> {
        Template::new(&self.text, self.parameters.iter().map(|it| it.name.clone()).collect())
    }

    /// The operations, the parameter of each placeholder, and whether they draw random values. `None` unless they hold
    /// for all values.
    fn compile_with_markers(&self, owner: &Caller, config: &Config) -> Option<(Vec<Operation>, Vec<usize>, bool)> {
        let (uses, mut places) = (uses(&self.text), Vec::new());
        let is_outside = |it: &Parameter| uses.get(it.name.as_str()).is_some_and(|it| it.is_outside_braces);
        if self.parameters.is_empty() || self.parameters.iter().any(is_outside) {
            return None;
        }
        let text = self.template().ok()?.with_markers(|parameter| {
            places.push(parameter);
            field_marker(places.len() - 1).map(to_model)
        })?;
        let placeholders = Placeholders::new(places.len(), field_marker(places.len())?.clone());
        let operations = <Vec<Operation>>::compile(&text, &Request::default(), &placeholders, owner, config).ok()?;
        let is_by_quads = |it: &Operation| !matches!(it, Operation::Replace(..) | Operation::Load { .. });
        (placeholders.all_filled() && operations.iter().all(is_by_quads))
            .then(|| (operations, places, placeholders.needs_seed()))
    }

    fn compile_copies(&self, records: &Records, owner: &Caller, config: &Config) -> Result<(Vec<Operation>, Request)> {
        let mut request = Request::default();
        let rows = records.iter().map(|values| Ok(values.iter().map(|value| Some(to_model(value))).collect()));
        self.template()?.repeat(rows, "", &mut request.text)?;
        Ok((<Vec<Operation>>::compile(&request.text, &request, &Placeholders::default(), owner, config)?, request))
    }

    /// The outer `None` if it has yet to be planned for these rights.
    fn program_for(&self, owner: &Caller) -> Option<Option<Arc<Program>>> {
        let planned = self.planned.lock();
        planned.as_ref().filter(|(caller, _)| caller == owner).map(|(_, program)| program.clone())
    }

    fn plan(&self, owner: &Caller, config: &Config) -> Result<Option<Arc<Program>>> {
        let compiled = self.compile_with_markers(owner, config);
        let program =
            compiled.map(|(operations, places, needs_seed)| Program::new(&operations, places, needs_seed, config));
        let program = program.transpose()?.map(Arc::new);
        *self.planned.lock() = Some((owner.clone(), program.clone()));
        Ok(program)
    }

    /// Whether it is known that no record can undo what another does, or fail by itself.
    pub(crate) fn only_appends(&self, owner: &Caller) -> bool {
        self.program_for(owner).flatten().is_some_and(|program| program.only_appends())
    }

    /// The update for these records, in their order. It is made off the reactor unless it is brief.
    pub(crate) async fn prepare(
        self: &Arc<Self>,
        records: Records,
        owner: &Caller,
        config: &Arc<Config>,
    ) -> Result<Update> {
        let known = self.program_for(owner);
        if let Some(Some(program)) = &known
            && Size::items(records.count.saturating_mul(program.size())).is_brief()
        {
            return Ok(Update::new(owner.clone(), program.operations(records, config)?));
        }
        let (this, owner, config) = (Arc::clone(self), owner.clone(), Arc::clone(config));
        work::spawn(move || {
            if let Some(program) = known.map_or_else(|| this.plan(&owner, &config), Ok)? {
                return Ok(Update::new(owner, program.operations(records, &config)?));
            }
            if records.values.iter().any(Term::is_default_graph) {
                this.check(&owner, &config)?;
            }
            let (operations, request) = this.compile_copies(&records, &owner, &config)?;
            Update { request: Some(request), ..Update::new(owner, operations) }.fetch(&config)
        })
        .await
    }
}

fn to_model(term: &Term) -> oxigraph::model::Term {
    term.spelling().as_oxigraph().into_owned()
}

/// The quads that an operation may delete or insert, each with whether it inserts.
fn templates(operation: &Operation) -> Vec<([Position; 4], bool)> {
    let position = |term: &Term| match placeholder_of(term) {
        Some(placeholder) => Position::Argument(placeholder),
        // It may hold placeholders.
        None if term.is_triple() => Position::Any,
        None => Position::Constant(term.clone()),
    };
    match operation {
        Operation::Insert(quads) | Operation::Delete(quads) => {
            quads.iter().map(|quad| (quad.terms().map(position), matches!(operation, Operation::Insert(_)))).collect()
        }
        Operation::Modify(modify, _) => modify.templates().collect(),
        _ => Vec::new(),
    }
}

impl Writer {
    /// What an update would change after the last durable commit. It commits nothing.
    pub(crate) async fn try_out(&self, update: Update) -> Result<Delta> {
        let (moment, config, cancel) = (self.published.moment(), Arc::clone(&self.config), CancelOnDrop::default());
        let budget = config.budget(Work::Update).cancelled_by(cancel.flag());
        work::spawn(move || Ok(Transaction::new(&update, moment, &config, &budget)?.delta)).await
    }
}
