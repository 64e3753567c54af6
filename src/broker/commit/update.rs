//! An update request as a list of operations, ready for the writer: <https://www.w3.org/TR/sparql11-update/>.

use std::sync::Arc;

use foldhash::HashMap;
use oxigraph::model::TermRef;
use spargebra::GraphUpdateOperation;
use spargebra::algebra::{GraphPattern, GraphTarget};
use spargebra::term::{GraphName, TriplePattern, Variable};

use super::idempotency::IdempotencyKey;
use super::metadata::MetadataEntry;
use super::records::ForEach;
use super::triggers::Replacement;
use crate::broker::caller::Caller;
use crate::broker::config::Config;
use crate::broker::prepared::Preparable;
use crate::broker::services::Replies;
use crate::engine::{Arguments, Models, Modify, Options, Placeholders, Purpose, compile_modify};
use crate::memory::Reservation;
use crate::rdf::{Kind, Quad, Term};
use crate::sparql::Request;
use crate::sparql::fingerprint::placeholder_of;
use crate::sparql::lexer::{self, Keyword, Lexer};
use crate::sparql::{each_operation, parse_update};
use crate::{Error, Result};

/// One graph, or all that the caller can see or write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// The graph with this name, which may be [`Term::default_graph`].
    Graph(Term),
    /// Every graph.
    Dataset,
}

/// A change given as quads.
#[derive(Debug, Clone)]
pub enum Write {
    /// Adds the quads.
    Insert(Vec<Quad>),
    /// Removes the quads.
    Delete(Vec<Quad>),
    /// Removes what each graph says about each subject, given in pairs of subject and graph. Blank nodes that only
    /// those subjects lead to go with them.
    Forget(Vec<[Term; 2]>),
    /// Makes the quads the target's whole content. Only what differs is committed: their blank nodes are a
    /// document's, and take the names of the stored ones that they correspond to.
    Replace(Target, Vec<Quad>),
}

impl Write {
    /// How many quads or subjects it has.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Insert(quads) | Self::Delete(quads) | Self::Replace(_, quads) => quads.len(),
            Self::Forget(subjects) => subjects.len(),
        }
    }
}

/// What an update did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Written {
    /// The number of its commit or, if it changed nothing, of the last one before it.
    pub commit: u64,
    /// How many quads it added.
    pub added: usize,
    /// How many quads it removed.
    pub removed: usize,
    /// For a [`Write`], whether the graphs that it names all had quads before.
    pub existed: bool,
}

#[derive(Clone)]
pub(crate) enum Graphs {
    One(Term),
    Named,
    All,
}

impl Graphs {
    pub(crate) fn contains(&self, graph: &Term) -> bool {
        match self {
            Self::One(name) => name == graph,
            Self::Named => !graph.is_default_graph(),
            Self::All => true,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Operation {
    Insert(Vec<Quad>),
    Delete(Vec<Quad>),
    Forget(Vec<[Term; 2]>),
    Modify(Arc<Modify>, Arguments),
    Replace(Graphs, Vec<Quad>),
    ForEach(Arc<ForEach>),
    /// LOAD, until [`Update::fetch`] has made it an insertion.
    Load {
        source: String,
        graph: Term,
        silent: bool,
    },
}

impl Operation {
    /// About the memory that it takes. A plan that it shares does not count.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Insert(quads) | Self::Delete(quads) => size_of_val(quads.as_slice()),
                Self::Modify(modify, _) if Arc::strong_count(modify) == 1 => modify.bytes(),
                _ => 0,
            }
    }
}

/// The operations of one request so far. Each may be small, so they need room together.
#[derive(Default)]
struct Planned {
    operations: Vec<Operation>,
    bytes: usize,
    room: Reservation,
}

impl Planned {
    fn push(&mut self, operation: Operation) -> Result<()> {
        self.bytes += operation.bytes();
        self.operations.push(operation);
        self.room.hold(self.bytes)
    }
}

/// Names updates that must commit in the order in which they are given, such as those of one socket.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Series(pub u64);

impl Series {
    /// It is random, so that the nodes of a cluster need not agree on it.
    pub(crate) fn new() -> Self {
        Self(uuid::Uuid::new_v4().as_u64_pair().1)
    }
}

pub(crate) struct Update {
    pub caller: Caller,
    pub operations: Vec<Operation>,
    /// The graphs that [`Written::existed`] is about.
    pub names: Vec<Term>,
    pub replies: Replies,
    /// Stored in the same commit.
    pub metadata: Vec<MetadataEntry>,
    pub replacement: Option<Replacement>,
    /// Those from its commit on, if its entries change them.
    pub models: Option<Models>,
    pub key: Option<IdempotencyKey>,
    pub series: Option<Series>,
    /// What the operations were compiled from, until they are compiled again as views.
    pub request: Option<Request>,
}

fn graph_name(graph: &GraphName) -> Term {
    match graph {
        GraphName::NamedNode(iri) => iri.into(),
        GraphName::DefaultGraph => Term::default_graph().clone(),
    }
}

impl Update {
    pub(crate) fn from_writes(caller: Caller, writes: Vec<Write>, metadata: Vec<MetadataEntry>) -> Self {
        let mut names = foldhash::HashSet::default();
        let operation = |write: Write| match write {
            Write::Insert(quads) => {
                names.extend(
                    quads.chunk_by(|first, next| first.graph() == next.graph()).map(|run| run[0].graph().clone()),
                );
                Operation::Insert(quads)
            }
            Write::Delete(quads) => Operation::Delete(quads),
            Write::Forget(subjects) => Operation::Forget(subjects),
            Write::Replace(Target::Graph(name), quads) => {
                names.insert(name.clone());
                Operation::Replace(Graphs::One(name), quads)
            }
            Write::Replace(Target::Dataset, quads) => Operation::Replace(Graphs::All, quads),
        };
        let operations = writes.into_iter().map(operation).collect();
        Self { names: names.into_iter().collect(), metadata, ..Self::new(caller, operations) }
    }

    pub(crate) fn new(caller: Caller, operations: Vec<Operation>) -> Self {
        Self {
            caller,
            operations,
            names: Vec::new(),
            replies: Replies::default(),
            metadata: Vec::new(),
            replacement: None,
            models: None,
            key: None,
            series: None,
            request: None,
        }
    }

    /// Whether it has no WHERE, so that its cost follows the size of the request.
    pub(super) fn is_plain(&self) -> bool {
        self.replacement.is_none()
            && self.models.is_none()
            && self.operations.iter().all(|operation| matches!(operation, Operation::Insert(_) | Operation::Delete(_)))
    }

    /// Whether a model that it calls differs between the two.
    pub(super) fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.operations.iter().any(|operation| match operation {
            Operation::Modify(modify, _) => modify.predicts_otherwise(old, new),
            Operation::ForEach(each) => each.predicts_otherwise(old, new),
            _ => false,
        })
    }

    /// Gives each WHERE a plan that can be kept current, where it can have one.
    pub(super) fn compile_as_views(&mut self, config: &Config) -> Result<()> {
        let Some(request) = self.request.take() else { return Ok(()) };
        let views = compile(&request.text, &request, &Placeholders::default(), &self.caller, config, Purpose::View)?;
        for (operation, view) in self.operations.iter_mut().zip(views) {
            if matches!(operation, Operation::Modify(modify, _) if !modify.is_product()) {
                *operation = view;
            }
        }
        Ok(())
    }

    pub(crate) fn loads(&self) -> bool {
        self.operations.iter().any(|operation| matches!(operation, Operation::Load { .. }))
    }

    /// Fetches the source of each LOAD, so that the writer never waits for another server.
    pub(crate) fn fetch(mut self, config: &Config) -> Result<Self> {
        for operation in &mut self.operations {
            if let Operation::Load { source, graph, silent } = operation {
                self.caller.may_write(graph)?;
                let loaded = config.outbound.load(source, graph, &config.limits);
                *operation = Operation::Insert(if *silent { loaded.unwrap_or_default() } else { loaded? });
            }
        }
        Ok(self)
    }
}

impl Preparable for Vec<Operation> {
    fn compile(
        text: &str,
        request: &Request,
        placeholders: &Placeholders,
        caller: &Caller,
        config: &Config,
    ) -> Result<Self> {
        compile(text, request, placeholders, caller, config, Purpose::Once)
    }

    fn from_parts(request: &Request, config: &Config, plan: impl Fn(&Request) -> Option<Self>) -> Option<Self> {
        let (mut part, mut planned) = (request.without_text(), Planned::default());
        each_operation(&request.text, &request.parse_options(config), &config.limits, |text| {
            part.text = text;
            plan(&part)?.into_iter().try_for_each(|operation| planned.push(operation).ok())
        })?;
        Some(planned.operations)
    }

    fn bytes(&self) -> usize {
        let patterns = |it: &Operation| if let Operation::Modify(modify, _) = it { modify.pattern_bytes() } else { 0 };
        self.iter().map(|operation| operation.bytes() + patterns(operation)).sum()
    }

    fn with(&self, arguments: Arguments) -> Self {
        let filled = |quads: &[Quad]| instantiate(quads.iter().cloned(), &arguments);
        let operation = |operation: &Operation| match operation {
            Operation::Insert(quads) => Operation::Insert(filled(quads)),
            Operation::Delete(quads) => Operation::Delete(filled(quads)),
            Operation::Modify(modify, _) => Operation::Modify(Arc::clone(modify), Arc::clone(&arguments)),
            Operation::Forget(_) | Operation::Replace(..) | Operation::ForEach(_) | Operation::Load { .. } => {
                operation.clone()
            }
        };
        self.iter().map(operation).collect()
    }
}

fn compile(
    text: &str,
    request: &Request,
    placeholders: &Placeholders,
    caller: &Caller,
    config: &Config,
    purpose: Purpose,
) -> Result<Vec<Operation>> {
    let update = parse_update(text, &request.parse_options(config), &config.limits)?;
    let mut planned = Planned::default();
    let fill = |quad: &Quad| {
        let nested = quad.0[2].triple_terms().flat_map(|(_, components)| components);
        quad.0.iter().for_each(|term| _ = placeholders.fill(term));
        nested.for_each(|term| _ = placeholders.fill(&term));
    };
    for operation in &update.operations {
        planned.push(match operation {
            GraphUpdateOperation::InsertData { data } => {
                let quad = |quad: &spargebra::term::Quad| {
                    let [subject, object] =
                        [quad.subject.as_ref().into(), quad.object.as_ref()].map(|term: TermRef<'_>| term.into());
                    Quad([subject, Term::from(&quad.predicate), object, graph_name(&quad.graph_name)])
                };
                Operation::Insert(instantiate(data.iter().map(quad).inspect(fill), &[]))
            }
            GraphUpdateOperation::DeleteData { data } => {
                let quad = |quad: &spargebra::term::GroundQuad| {
                    let [subject, predicate] = [&quad.subject, &quad.predicate].map(Term::from);
                    Quad([subject, predicate, Term::from(&quad.object), graph_name(&quad.graph_name)])
                };
                Operation::Delete(data.iter().map(quad).inspect(fill).collect())
            }
            GraphUpdateOperation::DeleteInsert { delete, insert, using, pattern } => {
                if using.is_some() && request.names_dataset() {
                    return Err(Error::Invalid(
                        "using-graph-uri and using-named-graph-uri cannot be combined with USING or WITH".into(),
                    ));
                }
                let dataset = request.dataset(using.as_ref(), &caller.rights().read, config);
                let is_copy = delete.is_empty() && using.is_none() && is_copy(text, pattern);
                let dataset = if is_copy { dataset.only_stated() } else { dataset.within_update() };
                let options = Options { purpose, seed: None, dataset, user: caller.model_user(), placeholders };
                let modify = compile_modify(delete, insert, pattern, update.base_iri.as_ref(), &options)?;
                if purpose == Purpose::Once {
                    modify.check_readable(&request.dataset(using.as_ref(), &caller.rights().write, config))?;
                }
                Operation::Modify(modify.into(), Arguments::default())
            }
            GraphUpdateOperation::Load { silent, source, destination } => {
                Operation::Load { source: source.as_str().into(), graph: graph_name(destination), silent: *silent }
            }
            GraphUpdateOperation::Clear { graph, .. } | GraphUpdateOperation::Drop { graph, .. } => {
                let graphs = match graph {
                    GraphTarget::NamedNode(iri) => Graphs::One(iri.into()),
                    GraphTarget::DefaultGraph => Graphs::One(Term::default_graph().clone()),
                    GraphTarget::NamedGraphs => Graphs::Named,
                    GraphTarget::AllGraphs => Graphs::All,
                };
                Operation::Replace(graphs, Vec::new())
            }
            // A graph exists while it has quads, so there is nothing to create.
            GraphUpdateOperation::Create { graph, .. } => {
                caller.may_write(&graph.into())?;
                continue;
            }
        })?;
    }
    Ok(planned.operations)
}

/// Whether this is the WHERE that the parser makes of an ADD, a COPY or a MOVE. Those leave inferences where they are.
fn is_copy(text: &str, pattern: &GraphPattern) -> bool {
    let inner = if let GraphPattern::Graph { inner, .. } = pattern { inner } else { pattern };
    let [subject, predicate, object] = ["s", "p", "o"].map(Variable::new_unchecked);
    let copied = TriplePattern { subject: subject.into(), predicate: predicate.into(), object: object.into() };
    let mut lexer = Lexer::new(text);
    matches!(inner, GraphPattern::Bgp { patterns } if patterns == std::slice::from_ref(&copied))
        && std::iter::from_fn(|| lexer.next_significant())
            .any(|token| matches!(token.kind, lexer::Kind::Keyword(Keyword::Add | Keyword::Copy | Keyword::Move)))
}

/// The quads of one operation, with fresh blank nodes, and with arguments in place of placeholders.
fn instantiate(quads: impl Iterator<Item = Quad>, arguments: &[Term]) -> Vec<Quad> {
    let mut fresh = HashMap::default();
    let mut term = |term: Term| match term.kind() {
        Kind::Blank => fresh.entry(term).or_insert_with(Term::fresh_blank).clone(),
        _ if arguments.is_empty() => term,
        _ => placeholder_of(&term).and_then(|placeholder| arguments.get(placeholder).cloned()).unwrap_or(term),
    };
    quads.map(|quad| Quad(quad.0.map(|it| it.map(&mut term)))).collect()
}
