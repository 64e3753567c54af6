//! From a parser's quads to the store's.

use foldhash::HashMap;
use oxigraph::model;

use super::{allowed_expansion, expands_too_far};
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

pub(super) struct Collector {
    graph: Term,
    allow_named_graphs: bool,
    quads: Vec<Quad>,
    blank_nodes: HashMap<model::BlankNode, Term>,
    expanded: usize,
}

impl Collector {
    pub(super) fn new(graph: &Term, allow_named_graphs: bool) -> Self {
        let (quads, blank_nodes, expanded) = Default::default();
        Self { graph: graph.clone(), allow_named_graphs, quads, blank_nodes, expanded }
    }

    /// `read` is how many bytes of input there have been.
    pub(super) fn add(&mut self, quad: model::Quad, read: usize) -> Result<()> {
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
        self.quads.push(Quad(terms));
        Ok(())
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
        std::mem::take(&mut self.quads)
    }
}
