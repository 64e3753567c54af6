//! The triple terms of a snapshot, by their components. A pattern inside a triple term is thus a probe, and not a scan.

use imbl::OrdMap;

use super::{Snapshot, Visit};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Term, annotated_subject};

/// Invariant: it has each triple term that is at any depth in the object of a quad, and no other. The quads hold the terms.
///
/// Each is here in three rotations, which start with its subject, its predicate and its object, so that any of its
/// components are the start of one key. The value is its id, and the number of quads that it is in.
#[derive(Clone, Default)]
pub(super) struct TripleTerms(OrdMap<(usize, [Id; 3]), (Id, usize)>);

fn rotated<T>(mut components: [T; 3], start: usize) -> [T; 3] {
    components.rotate_left(start);
    components
}

impl TripleTerms {
    /// Notes by how many the quads with this object have grown.
    pub(super) fn count(&mut self, object: &Term, growth: isize) {
        for (term, components) in object.triple_terms() {
            for start in 0..3 {
                let key = (start, rotated(components.each_ref().map(Term::id), start));
                let quads = self.0.get(&key).map_or(0, |&(_, quads)| quads);
                match quads.saturating_add_signed(growth) {
                    0 => self.0.remove(&key),
                    quads => self.0.insert(key, (term.id(), quads)),
                };
            }
        }
    }

    fn matching(&self, known: [Option<Id>; 3]) -> impl Iterator<Item = Id> + use<'_> {
        let start = (0..3).find(|&place| known[place].is_some() && known[(place + 2) % 3].is_none()).unwrap_or(0);
        let [low, high] = [0, Id::MAX].map(|open| (start, rotated(known.map(|id| id.unwrap_or(open)), start)));
        self.0.range(low..=high).map(|(_, &(term, _))| term)
    }
}

impl Snapshot {
    /// The triple terms with these components that are at any depth in its quads, whatever their graph.
    pub fn triple_terms(&self, known: [Option<&Term>; 3]) -> impl Iterator<Item = Term> + use<'_> {
        self.triple_terms.matching(known.map(|term| term.map(Term::id))).map(|id| Term::lent(id).clone())
    }

    /// The blank reifiers of a subject's triples in a graph, without those that are an object there. Nothing else leads to
    /// them, so they are part of the subject's description. One may come twice.
    pub fn annotations(&self, subject: &Term, graph: &Term, step: &dyn Fn() -> Flow) -> Result<Vec<Term>, Halt> {
        let mut found = Vec::new();
        for term in self.triple_terms([Some(subject), None, None]) {
            step()?;
            self.scan([None, None, Some(&term), Some(graph)], &mut |[reifier, predicate, object, _]| {
                if annotated_subject([reifier, predicate, object]).is_some()
                    && !stopped(self.scan([None, None, Some(reifier), Some(graph)], &mut |_| Err(Halt::Enough)))?
                {
                    found.push(reifier.clone());
                }
                step()
            })?;
        }
        Ok(found)
    }

    /// Visits the quads whose object is the node, or has it as a subject or an object at any depth. One may come twice.
    pub fn scan_mentions(&self, node: &Term, graph: Option<&Term>, visit: Visit<'_>) -> Flow {
        self.scan([None, None, Some(node), graph], visit)?;
        let mut around = self.triple_terms([Some(node), None, None]).chain(self.triple_terms([None, None, Some(node)]));
        around.try_for_each(|term| self.scan_mentions(&term, graph, visit))
    }
}
