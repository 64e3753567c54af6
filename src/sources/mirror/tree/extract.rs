//! Taking a member out of a page: <https://w3id.org/ldes/specification>.

use foldhash::{HashMap, HashSet};

use super::shape::Shapes;
use crate::rdf::{Kind, Quad, Term};
use crate::sources::mirror::message::{Message, distinct};

/// A page, ready to give up its members.
pub(super) struct Extractor<'a> {
    page: &'a Message,
    graphs: HashMap<&'a Term, Vec<&'a Quad>>,
    members: HashSet<&'a Term>,
    shapes: &'a Shapes,
}

impl<'a> Extractor<'a> {
    pub(super) fn new(page: &'a Message, members: &[&'a Term], shapes: &'a Shapes) -> Self {
        let mut graphs = HashMap::<_, Vec<_>>::default();
        for quad in page.quads().iter().filter(|quad| !quad.graph().is_default_graph()) {
            graphs.entry(quad.graph()).or_default().push(quad);
        }
        Self { page, graphs, members: members.iter().copied().collect(), shapes }
    }

    /// The quads about the member and in the graph of its name, and likewise of each blank node that those lead to.
    /// Its blank nodes are its own, though other members of the page may share them.
    pub(super) fn extract(&self, member: &Term) -> Message {
        // The graph of another member is that member's alone.
        let about = |node: &Term| {
            self.page.about(node).iter().filter(|quad| quad.graph() == member || !self.members.contains(quad.graph()))
        };
        let (mut quads, mut pending) = (Vec::<&Quad>::new(), vec![(member.clone(), Some(0))]);
        let (mut visited, mut described) = (HashSet::default(), HashSet::default());
        while let Some((node, shape)) = pending.pop() {
            if !visited.insert((node.clone(), shape)) {
                continue;
            }
            let taken = quads.len();
            for (path, next) in shape.map_or(&[][..], |shape| self.shapes.links(shape)) {
                let mut reached = vec![&node];
                for predicate in path {
                    let steps: Vec<_> =
                        reached.iter().flat_map(|it| about(it)).filter(|it| it.0[1] == *predicate).collect();
                    reached = distinct(steps.iter().map(|quad| &quad.0[2]));
                    quads.extend(steps);
                }
                pending.extend(reached.into_iter().map(|end| (end.clone(), Some(*next))));
            }
            if described.insert(node.clone()) {
                let has_graph = node == *member || node.kind() == Kind::Blank;
                quads.extend(
                    about(&node).chain(self.graphs.get(&node).filter(|_| has_graph).into_iter().flatten().copied()),
                );
            }
            pending.extend(quads[taken..].iter().flat_map(|quad| quad.0[2].blank_nodes()).map(|blank| (blank, None)));
        }
        let mut renamed = HashMap::<Term, Term>::default();
        let mut own = |term: Term| match term.kind() {
            Kind::Blank => renamed.entry(term).or_insert_with(Term::fresh_blank).clone(),
            _ => term,
        };
        Message::new(quads.into_iter().map(|quad| Quad(quad.0.clone().map(|term| term.map(&mut own)))).collect())
    }
}
