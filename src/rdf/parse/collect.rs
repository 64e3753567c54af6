//! From a parser's quads to the store's.

use foldhash::HashMap;
use oxigraph::model;

use super::{allowed_expansion, expands_too_far};
use crate::memory::{self, Reservation};
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

/// What a parsed quad takes beside its text.
const QUAD_BYTES: usize = 160;

pub(super) struct Collector {
    graph: Term,
    allow_named_graphs: bool,
    quads: Vec<Quad>,
    blank_nodes: HashMap<model::BlankNode, Term>,
    expanded: usize,
    /// The part of `expanded` that belongs to earlier messages.
    taken: usize,
}

impl Collector {
    pub(super) fn new(graph: &Term, allow_named_graphs: bool) -> Self {
        let (quads, blank_nodes, expanded, taken) = Default::default();
        Self { graph: graph.clone(), allow_named_graphs, quads, blank_nodes, expanded, taken }
    }

    /// `read` is how many bytes of input there have been.
    pub(super) fn add(&mut self, quad: model::Quad, read: usize) -> Result<()> {
        // A full table grows at once, to over twice the size of its entries.
        let mut room = Reservation::default();
        if self.blank_nodes.len() + 3 > self.blank_nodes.capacity() {
            room.cover(3 * self.blank_nodes.len() * size_of::<(model::BlankNode, Term)>())?;
        }
        let held = self.held();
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
        let terms = [subject, predicate, self.intern(2, quad.object), graph];
        self.expanded +=
            terms.iter().map(|term| term.text().len() + term.datatype().map_or(0, str::len)).sum::<usize>();
        if self.expanded > allowed_expansion(read) {
            return Err(expands_too_far());
        }
        memory::make_room(&mut self.quads, 1)?;
        self.quads.push(Quad(terms));
        memory::claim_growth(held, self.held())
    }

    fn held(&self) -> usize {
        self.expanded - self.taken + self.quads.len() * QUAD_BYTES
    }

    /// Neighbouring statements mostly share their subject, which then needs no look-up.
    fn intern(&mut self, place: usize, term: model::Term) -> Term {
        match (term, self.quads.last()) {
            (model::Term::BlankNode(node), _) => self.blank_nodes.entry(node).or_insert_with(Term::fresh_blank).clone(),
            (term, Some(Quad(previous))) if previous[place].as_oxigraph() == term.as_ref() => previous[place].clone(),
            (term, _) => term.as_ref().into(),
        }
    }

    /// The quads so far. The labels of their blank nodes then stand for new ones.
    pub(super) fn take(&mut self) -> Vec<Quad> {
        self.blank_nodes = HashMap::default();
        self.taken = self.expanded;
        std::mem::take(&mut self.quads)
    }
}
