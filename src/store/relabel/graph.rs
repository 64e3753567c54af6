//! The blank nodes of the stored quads and of the document, as one numbered graph with two sides.
//!
//! A triple term with a blank node in it is a node too. It leads to its components as a graph's name leads to a quad's.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};

use crate::budget::Budget;
use crate::flow::Halt;
use crate::rdf::{Kind, Quad, Term};

pub(super) type Node = u32;

/// In place of a node: an IRI or a literal at the far end of a link, or the lack of a partner.
pub(super) const NONE: Node = Node::MAX;

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// One quad, as one of its blank nodes sees it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    /// Stands for the quad's other terms, and for the places of this node and `other` among them.
    pub label: u64,
    pub other: Node,
    /// Whether the quad says something of this node, and does not just point at it.
    pub outward: bool,
}

/// Invariant: `partners` is symmetric, and pairs only a stored node with a new one.
pub(super) struct Graph {
    /// The stored nodes, then the new ones.
    terms: Vec<Term>,
    stored: Node,
    starts: Vec<usize>,
    links: Vec<Link>,
    partners: Vec<Node>,
}

impl Graph {
    /// The nodes in `fixed` count as constants.
    pub(super) fn new(old: &[Quad], new: &[Quad], fixed: &HashSet<Term>, budget: &Budget) -> Result<Self, Halt> {
        let (mut terms, mut edges, mut stored) = (Vec::new(), Vec::new(), 0);
        for quads in [old, new] {
            stored = terms.len() as Node;
            let mut numbers = HashMap::<Term, Node>::default();
            let mut add_edge = |places: [&Term; 3], predicate: &Term| {
                let nodes = places.map(|term| {
                    if !term.has_blank_node() || fixed.contains(term) {
                        return NONE;
                    }
                    *numbers.entry(term.clone()).or_insert_with(|| {
                        terms.push(term.clone());
                        terms.len() as Node - 1
                    })
                });
                if nodes != [NONE; 3] {
                    let constant = |place: usize| match nodes[place] {
                        NONE => places[place].id(),
                        _ => places[place].is_triple().into(),
                    };
                    edges.push((nodes, hash((predicate.id(), [0, 1, 2].map(constant), places[1] == places[2]))));
                }
                budget.step()
            };
            for Quad([subject, predicate, object, graph]) in quads {
                add_edge([graph, subject, object], predicate)?;
                for (term, [subject, predicate, object]) in object.triple_terms() {
                    add_edge([&term, &subject, &object], &predicate)?;
                }
            }
        }
        // A document may state a triple twice.
        edges.sort_unstable();
        edges.dedup();

        let mut starts = vec![0; terms.len() + 1];
        edges.iter().for_each(|edge| each_link(edge, |node, _| starts[node as usize] += 1));
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        budget.steps(total)?;
        let mut links = vec![Link::default(); total];
        for edge in &edges {
            each_link(edge, |node, link| {
                starts[node as usize] -= 1;
                links[starts[node as usize]] = link;
            });
        }
        starts.windows(2).for_each(|range| links[range[0]..range[1]].sort_unstable());
        Ok(Self { partners: vec![NONE; terms.len()], terms, stored, starts, links })
    }

    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    pub(super) fn nodes(&self) -> Range<Node> {
        0..self.len() as Node
    }

    /// 0 for a stored node, 1 for a new one.
    pub(super) fn side(&self, node: Node) -> usize {
        usize::from(node >= self.stored)
    }

    /// Sorted.
    pub(super) fn links(&self, node: Node) -> &[Link] {
        &self.links[self.starts[node as usize]..self.starts[node as usize + 1]]
    }

    /// The links that lead to other blank nodes.
    pub(super) fn arcs(&self, node: Node) -> impl Iterator<Item = &Link> {
        self.links(node).iter().filter(|link| link.other != NONE)
    }

    pub(super) fn partner(&self, node: Node) -> Node {
        self.partners[node as usize]
    }

    pub(super) fn is_free(&self, node: Node) -> bool {
        self.partner(node) == NONE
    }

    /// Pairs a stored node with a new one, unless either is taken.
    pub(super) fn pair(&mut self, [old, new]: [Node; 2]) -> bool {
        let free = self.is_free(old) && self.is_free(new);
        if free {
            (self.partners[old as usize], self.partners[new as usize]) = (new, old);
        }
        free
    }

    /// The stored name of each new blank node that has a partner.
    pub(super) fn into_names(self) -> HashMap<Term, Term> {
        let term = |node: Node| self.terms[node as usize].clone();
        let pairs = (0..self.stored).filter(|&old| !self.is_free(old)).map(|old| (term(self.partner(old)), term(old)));
        pairs.filter(|(new, old)| [new.kind(), old.kind()] == [Kind::Blank; 2]).collect()
    }
}

/// A graph's name leads out to the nodes in it, and a subject to its object.
fn each_link(&(nodes, shape): &([Node; 3], u64), mut visit: impl FnMut(Node, Link)) {
    let places = || (0..3).filter(|&place| nodes[place] != NONE);
    for here in places() {
        if places().count() == 1 {
            visit(nodes[here], Link { label: shape, other: NONE, outward: here < 2 });
        }
        for there in places().filter(|&there| there != here) {
            visit(nodes[here], Link { label: hash((shape, here, there)), other: nodes[there], outward: here < there });
        }
    }
}

/// Combines hashes whose order does not matter.
pub(super) fn sum(hashes: impl Iterator<Item = u64>) -> u64 {
    hashes.fold(0, u64::wrapping_add)
}
