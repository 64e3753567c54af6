//! From a parser's quads to the store's.

use std::sync::mpsc;

use oxigraph::model;

use super::blank_nodes::BlankNodes;
use super::{allowed_expansion, expands_too_far};
use crate::rdf::{Kind, Quad, Term};
use crate::{Error, Result, memory};

/// What a parsed quad takes beside its text.
const QUAD_BYTES: usize = 160;

/// About the bytes of the quads that go to the other thread at once.
const BATCH_BYTES: usize = 256 << 10;
const BATCHES_WAITING: usize = 4;

/// Takes a quad, and how many bytes of input there have been.
pub(super) type Add<'a> = &'a mut dyn FnMut(model::Quad, usize) -> Result<()>;

fn term_bytes(term: model::TermRef<'_>) -> usize {
    match term {
        model::TermRef::NamedNode(iri) => iri.as_str().len(),
        model::TermRef::BlankNode(node) => node.as_str().len(),
        model::TermRef::Literal(literal) => literal.value().len() + literal.datatype().as_str().len(),
        model::TermRef::Triple(triple) => QUAD_BYTES + triple_bytes(triple.as_ref()),
    }
}

fn triple_bytes(triple: model::TripleRef<'_>) -> usize {
    term_bytes(triple.subject.into()) + triple.predicate.as_str().len() + term_bytes(triple.object)
}

fn text_bytes(quad: &model::Quad) -> usize {
    let graph = match &quad.graph_name {
        model::GraphName::NamedNode(iri) => iri.as_str().len(),
        model::GraphName::BlankNode(node) => node.as_str().len(),
        model::GraphName::DefaultGraph => 0,
    };
    triple_bytes(quad.as_ref().into()) + graph
}

pub(super) struct Collector {
    pub(super) graph: Term,
    pub(super) allow_named_graphs: bool,
    quads: Vec<Quad>,
    pub(super) blank_nodes: BlankNodes,
    expanded: usize,
    /// The part of `expanded` that belongs to earlier messages.
    taken: usize,
}

impl Collector {
    pub(super) fn new(graph: &Term, allow_named_graphs: bool) -> Self {
        let (quads, blank_nodes) = (Vec::new(), BlankNodes::default());
        Self { graph: graph.clone(), allow_named_graphs, quads, blank_nodes, expanded: 0, taken: 0 }
    }

    /// An empty one for another part of the same message.
    pub(super) fn fork(&self) -> Self {
        Self { graph: self.graph.clone(), quads: Vec::new(), expanded: 0, taken: 0, ..*self }
    }

    pub(super) fn join(&mut self, fork: Self, read: usize) -> Result<()> {
        self.append(fork.quads, fork.expanded, read)
    }

    /// Adds quads whose terms have `expanded` bytes of text.
    pub(super) fn append(&mut self, mut quads: Vec<Quad>, expanded: usize, read: usize) -> Result<()> {
        let held = self.held();
        self.expanded += expanded;
        if self.quads.is_empty() {
            self.quads = quads;
        } else {
            memory::make_room(&mut self.quads, quads.len())?;
            self.quads.append(&mut quads);
        }
        self.check_growth(held, read)
    }

    fn check_growth(&self, held: usize, read: usize) -> Result<()> {
        if self.expanded > allowed_expansion(read) {
            return Err(expands_too_far());
        }
        memory::claim_growth(held, self.held())
    }

    /// `read` is how many bytes of input there have been.
    pub(super) fn add(&mut self, quad: model::Quad, read: usize) -> Result<()> {
        let held = self.held();
        self.expanded += text_bytes(&quad);
        let graph = match quad.graph_name {
            model::GraphName::DefaultGraph => self.graph.clone(),
            name if !self.allow_named_graphs => {
                return Err(Error::Invalid(format!(
                    "the document names the graph {name}, but only triples are allowed where the target is one graph"
                )));
            }
            model::GraphName::NamedNode(iri) => self.intern(3, iri.into()),
            model::GraphName::BlankNode(node) => self.intern(3, node.into()),
        };
        let (subject, predicate) = (self.intern(0, quad.subject.into()), self.intern(1, quad.predicate.into()));
        let terms = [subject, predicate, self.object(quad.object)?, graph];
        memory::make_room(&mut self.quads, 1)?;
        self.quads.push(Quad(terms));
        self.check_growth(held, read)
    }

    /// Adds the quads of `parse`, which goes on meanwhile.
    pub(super) fn add_on_a_thread(&mut self, parse: impl FnOnce(Add<'_>) -> Result<()>) -> Result<()> {
        let (sender, batches) = mpsc::sync_channel::<Vec<_>>(BATCHES_WAITING);
        std::thread::scope(|scope| {
            let add_all = || batches.into_iter().flatten().try_for_each(|(quad, read)| self.add(quad, read));
            let adding = std::thread::Builder::new().name("collect".into()).spawn_scoped(scope, add_all);
            let adding = adding.map_err(|error| Error::Internal(format!("cannot start a thread: {error}")))?;
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let parsed = parse(&mut |quad, read| {
                bytes += QUAD_BYTES + text_bytes(&quad);
                batch.push((quad, read));
                if bytes > BATCH_BYTES {
                    let next = Vec::with_capacity(batch.len());
                    sender.send(std::mem::replace(&mut batch, next)).map_err(|_| Error::Cancelled)?;
                    bytes = 0;
                }
                Ok(())
            });
            drop((sender.send(batch), sender));
            // The other thread is at an earlier place of the document, so its error comes first.
            adding.join().unwrap_or_else(|_| Err(Error::Internal("reading the document panicked".into()))).and(parsed)
        })
    }

    fn held(&self) -> usize {
        self.expanded - self.taken + self.quads.len() * QUAD_BYTES
    }

    fn object(&self, object: model::Term) -> Result<Term> {
        let model::Term::Triple(triple) = object else { return Ok(self.intern(2, object)) };
        let (subject, predicate) = (self.intern(0, triple.subject.into()), self.intern(1, triple.predicate.into()));
        let term = Term::checked_triple([&subject, &predicate, &self.object(triple.object)?])?;
        term.ok_or_else(|| Error::Internal("a parsed triple term is not RDF".into()))
    }

    /// Neighbouring statements mostly share their subject, which then needs no look-up.
    fn intern(&self, place: usize, term: model::Term) -> Term {
        match (term, self.quads.last().map(|quad| &quad.0[place])) {
            (model::Term::BlankNode(node), _) => self.blank_nodes.node(node.as_str()),
            (model::Term::NamedNode(iri), Some(last)) if last.kind() == Kind::Iri && last.text() == iri.as_str() => {
                last.clone()
            }
            (term, _) => term.as_ref().into(),
        }
    }

    /// The quads so far. The labels of their blank nodes then stand for new ones.
    pub(super) fn take(&mut self) -> Vec<Quad> {
        self.blank_nodes = BlankNodes::default();
        self.taken = self.expanded;
        std::mem::take(&mut self.quads)
    }
}
