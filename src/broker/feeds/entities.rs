//! From changed triples to the entities that they describe.
//!
//! An entity is an IRI of the feed's class. Its description is its triples, and those of the blank nodes that they lead to.
//! Those include each annotation: a blank reifier of one of the triples that is not the object of any.

use std::hash::Hash;

use foldhash::{HashMap, HashSet};
use oxigraph::model::vocab::rdf;

use crate::broker::change::Change;
use crate::memory::{Class, Reservation};
use crate::rdf::{Kind, Term, annotated_subject};
use crate::{Error, Result};

/// What a triple of a version takes: in its list, encoded, and in the journal's buffer.
const BYTES_A_TRIPLE: usize = 96;

pub(super) struct Entities {
    /// `rdf:type` and the class.
    membership: [Term; 2],
    /// Each subject's predicates and objects.
    properties: HashMap<Term, HashSet<[Term; 2]>>,
    /// For each blank node, the triples that lead to it.
    referrers: HashMap<Term, HashSet<[Term; 3]>>,
    /// For each subject, the blank reifiers of its triples. For each of those, the subjects. Both come with the triple term.
    reifiers: HashMap<Term, HashSet<[Term; 2]>>,
    annotated: HashMap<Term, HashSet<[Term; 2]>>,
}

fn file<T: Hash + Eq>(index: &mut HashMap<Term, HashSet<T>>, key: &Term, value: T, added: bool) {
    let values = index.entry(key.clone()).or_default();
    if added {
        values.insert(value)
    } else {
        values.remove(&value)
    };
    if values.is_empty() {
        index.remove(key);
    }
}

fn triples(change: &Change) -> impl Iterator<Item = ([&Term; 3], bool)> {
    change.weighted().filter_map(|(row, weight)| match &**row {
        [Some(subject), Some(predicate), Some(object)] => Some(([subject, predicate, object], weight > 0)),
        _ => None,
    })
}

impl Entities {
    /// `whole` adds the result so far.
    pub(super) fn new(class: &str, whole: &Change) -> Self {
        let membership = [rdf::TYPE.as_str(), class].map(Term::iri);
        let [properties, reifiers, annotated] = [(); 3].map(|()| HashMap::default());
        let mut entities = Self { membership, properties, referrers: HashMap::default(), reifiers, annotated };
        entities.apply(whole);
        entities
    }

    fn apply(&mut self, change: &Change) {
        for ([subject, predicate, object], added) in triples(change) {
            file(&mut self.properties, subject, [predicate.clone(), object.clone()], added);
            if let Some(annotated) = annotated_subject([subject, predicate, object]) {
                file(&mut self.reifiers, &annotated, [subject.clone(), object.clone()], added);
                file(&mut self.annotated, subject, [annotated, object.clone()], added);
            }
            for node in object.blank_nodes() {
                file(&mut self.referrers, &node, [subject, predicate, object].map(Term::clone), added);
            }
        }
    }

    /// About how many triples [`Self::versions`] would give, up to a little over `most`. Entities that share a blank node
    /// each have a copy of it.
    pub(super) fn count_triples(&self, change: &Change, most: usize) -> usize {
        let (mut sum, has_blank_nodes) = (0, !self.referrers.is_empty() || !self.reifiers.is_empty());
        for entity in self.described_by(change) {
            let own = self.properties.get(&entity).map_or(0, HashSet::len);
            sum += if has_blank_nodes && own <= most { self.description(&entity).len() } else { own };
            if sum > most {
                break;
            }
        }
        sum
    }

    /// Applies the change. Returns each entity that it alters with its description, which is empty if it is gone.
    pub(super) fn versions(&mut self, change: &Change, limit: usize) -> Result<Vec<(Term, Vec<[Term; 3]>)>> {
        let mut altered = self.described_by(change);
        self.apply(change);
        altered.extend(self.described_by(change));
        altered.sort_by_cached_key(Term::text);
        altered.dedup();
        let (mut bytes, mut room) = (0, Reservation::of(Class::Views));
        let version = |entity: Term| {
            let triples = self.description(&entity);
            bytes += triples.len() * BYTES_A_TRIPLE;
            if bytes > limit {
                return Err(Error::OverBudget(format!(
                    "the descriptions that one commit alters need more than {limit} bytes of memory (--max-view-memory)"
                )));
            }
            room.hold(bytes).map(|()| (entity, triples))
        };
        altered.into_iter().map(version).collect()
    }

    fn is_entity(&self, node: &Term) -> bool {
        node.kind() == Kind::Iri && self.properties.get(node).is_some_and(|all| all.contains(&self.membership))
    }

    fn is_an_object(&self, node: &Term) -> bool {
        self.referrers.get(node).into_iter().flatten().any(|[.., object]| object == node)
    }

    /// The subjects that the node is an annotation of.
    fn annotated_by(&self, node: &Term) -> impl Iterator<Item = &Term> {
        self.annotated.get(node).filter(|_| !self.is_an_object(node)).into_iter().flatten().map(|[subject, _]| subject)
    }

    /// The entities from which the subject of a changed triple can be reached through blank nodes.
    fn described_by(&self, change: &Change) -> Vec<Term> {
        let mut seen: HashSet<&Term> = triples(change).map(|([subject, ..], _)| subject).collect();
        // A reifier that becomes an object stops being an annotation.
        seen.extend(triples(change).flat_map(|([.., object], _)| self.annotated_by(object)));
        let mut pending: Vec<_> = seen.iter().copied().collect();
        while let Some(node) = pending.pop() {
            let referrers = self.referrers.get(node).into_iter().flatten().map(|[it, ..]| it);
            pending.extend(referrers.chain(self.annotated_by(node)).filter(|&it| seen.insert(it)));
        }
        seen.into_iter().filter(|node| self.is_entity(node)).cloned().collect()
    }

    fn description(&self, entity: &Term) -> Vec<[Term; 3]> {
        let (mut found, mut seen) = (Vec::new(), HashSet::default());
        let mut pending: Vec<_> = self.is_entity(entity).then(|| entity.clone()).into_iter().collect();
        while let Some(node) = pending.pop() {
            for [predicate, object] in self.properties.get(&node).into_iter().flatten() {
                found.push([&node, predicate, object].map(Term::clone));
                pending.extend(object.blank_nodes().filter(|node| seen.insert(node.clone())));
            }
            let reifiers = self.reifiers.get(&node).into_iter().flatten().map(|[reifier, _]| reifier);
            pending.extend(reifiers.filter(|it| !self.is_an_object(it) && seen.insert((*it).clone())).cloned());
        }
        found
    }
}
