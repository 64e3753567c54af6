//! What some members do to the mirror's graph, netted into one commit.

use foldhash::{HashMap, HashSet};
use siphasher::sip128::SipHasher13;

use super::message::Message;
use super::page::Member;
use super::stream::{Stream, Versions};
use crate::Result;
use crate::broker::Write;
use crate::engine::Budget;
use crate::flow::Halt;
use crate::formats::ldes::vocabulary::{Name, rdf, tw};
use crate::rdf::{Kind, Quad, Term};
use crate::store::{Snapshot, relabel};

/// Where a stream's triples go.
pub(super) struct Destination {
    pub graph: Term,
    /// Makes the labels of blank nodes, which the source thus cannot choose.
    pub labels: SipHasher13,
}

#[derive(Default)]
pub(super) struct Batch {
    /// Whether the graph is to hold nothing else.
    pub is_whole: bool,
    /// Whether each quad is to be present.
    quads: HashMap<Quad, bool>,
    /// The latest description of each entity.
    entities: HashMap<Term, Vec<Quad>>,
    described: usize,
    /// How many quads the members had.
    pub weight: usize,
}

impl Batch {
    /// How many quads and entities it holds.
    pub(super) fn len(&self) -> usize {
        self.quads.len() + self.entities.len() + self.described
    }

    /// After an error the batch is as it was.
    pub(super) fn add(&mut self, member: &Member, stream: &Stream, to: &Destination) -> Result<(), String> {
        let reader = Reader { member: &member.iri, message: &member.message, stream, to };
        match stream.versions.as_ref().zip(stream.entity_of(&member.iri, &member.message)?) {
            Some((versions, entity)) => {
                let (entity, description) = (reader.term(entity), reader.version(entity, versions)?);
                self.described += description.len();
                self.described -= self.entities.insert(entity, description).map_or(0, |earlier| earlier.len());
            }
            None if stream.origin.is_some() => {
                let (removed, added) = (reader.quoted(tw::REMOVED)?, reader.quoted(tw::ADDED)?);
                if member.message.is_a(&member.iri, tw::SNAPSHOT) {
                    (self.is_whole, self.quads) = (true, HashMap::default());
                }
                self.quads.extend(removed.into_iter().map(|quad| (quad, false)));
                self.quads.extend(added.into_iter().map(|quad| (quad, true)));
            }
            None => self.quads.extend(reader.content().map(|quad| (reader.local(quad.terms()), true))),
        }
        self.weight += member.message.quads().len();
        Ok(())
    }

    /// The least that turns the graph, as it is in the snapshot, into what it should be.
    pub(super) fn into_writes(self, graph: &Term, snapshot: &Snapshot, budget: &Budget) -> Result<Vec<Write>, Halt> {
        let mut wanted = self.quads;
        for (entity, mut description) in self.entities {
            let stored = describe(&entity, graph, snapshot)?;
            relabel(&mut description, &stored, snapshot, budget)?;
            for quad in stored {
                wanted.entry(quad).or_insert(false);
            }
            wanted.extend(description.into_iter().map(|quad| (quad, true)));
        }
        let (mut delete, mut insert) = (Vec::new(), Vec::new());
        if self.is_whole {
            snapshot.scan([None, None, None, Some(graph)], &mut |quad| {
                let quad = Quad::from(quad);
                delete.extend((wanted.remove(&quad) != Some(true)).then_some(quad));
                Ok(())
            })?;
        }
        for (quad, is_present) in wanted {
            if is_present { &mut insert } else { &mut delete }.push(quad);
        }
        Ok(vec![Write::Delete(delete), Write::Insert(insert)])
    }
}

/// The entity's triples, and those of their annotations and of the blank nodes that they lead to.
fn describe(entity: &Term, graph: &Term, snapshot: &Snapshot) -> Result<Vec<Quad>, Halt> {
    let (mut quads, mut subjects) = (Vec::new(), vec![entity.clone()]);
    let mut seen: HashSet<Term> = subjects.iter().cloned().collect();
    while let Some(subject) = subjects.pop() {
        snapshot.scan([Some(&subject), None, None, Some(graph)], &mut |quad @ [_, _, object, _]| {
            subjects.extend(object.blank_nodes().filter(|node| seen.insert(node.clone())));
            quads.push(quad.into());
            Ok(())
        })?;
        let annotations = snapshot.annotations(&subject, graph, &|| Ok(()))?;
        subjects.extend(annotations.into_iter().filter(|node| seen.insert(node.clone())));
    }
    Ok(quads)
}

struct Reader<'a> {
    member: &'a Term,
    message: &'a Message,
    stream: &'a Stream,
    to: &'a Destination,
}

impl Reader<'_> {
    fn content(&self) -> impl Iterator<Item = &Quad> {
        self.message.quads().iter().filter(|quad| !self.stream.is_membership(quad))
    }

    /// A broker's blank nodes travel as IRIs, and become blank again, the same ones each time.
    fn term(&self, term: &Term) -> Term {
        if let Some([subject, predicate, object]) = term.components() {
            return Term::triple([self.term(&subject), predicate, self.term(&object)]);
        }
        let origin = self.stream.origin.as_ref().filter(|_| term.kind() == Kind::Iri);
        let text = term.text();
        match origin.and_then(|origin| text.strip_prefix(&origin.genid)) {
            Some(label) => Term::blank(&format!("m{:032x}", self.to.labels.hash(label.as_bytes()).as_u128())),
            None => term.clone(),
        }
    }

    fn local(&self, [subject, predicate, object, _]: [&Term; 4]) -> Quad {
        Quad([self.term(subject), predicate.clone(), self.term(object), self.to.graph.clone()])
    }

    /// The triples that the member has as `rdf:Statement`s.
    fn quoted(&self, link: Name) -> Result<Vec<Quad>, String> {
        let triple = |statement: &Term| {
            let part = |name| self.message.value(statement, name);
            let terms = [part(rdf::SUBJECT)?, part(rdf::PREDICATE)?, part(rdf::OBJECT)?, &self.to.graph];
            Quad::checked(terms).map(|_| self.local(terms))
        };
        let triples = self.message.objects(self.member, link.iri).map(triple).collect::<Option<_>>();
        triples.ok_or_else(|| "its members hold rows, not triples; mirror a CONSTRUCT or DESCRIBE subscription".into())
    }

    /// The entity's new description, which is empty for a deletion.
    fn version(&self, entity: &Term, versions: &Versions) -> Result<Vec<Quad>, String> {
        let is_deletion = |(path, object): &(_, Term)| self.message.follow(self.member, path).contains(&object);
        let is_in_own_graph = |quad: &&Quad| quad.graph() == self.member;
        let has_own_graph = |subject: &Term| self.message.about(subject).iter().any(|quad| is_in_own_graph(&quad));
        // A graph that describes the member instead of the entity holds a version object.
        let holds_entity =
            self.content().any(|quad| is_in_own_graph(&quad)) && (has_own_graph(entity) || !has_own_graph(self.member));
        Ok(if versions.deletion.as_ref().is_some_and(is_deletion) {
            Vec::new()
        } else if self.stream.origin.is_some() || holds_entity {
            let asserted = self.content().filter(is_in_own_graph).map(|quad| self.local(quad.terms()));
            asserted.chain(self.quoted(tw::QUOTED)?).collect()
        } else {
            // The member itself carries the entity's properties.
            let is_link = |quad: &Quad| quad.0[0] == *self.member && quad.0[1..2] == versions.entity[..];
            let mut rename = |term: Term| if term == *self.member { entity.clone() } else { term };
            let renamed = |quad: &Quad| self.local(quad.0.clone().map(|term| term.map(&mut rename)).each_ref());
            self.content().filter(|quad| !is_link(quad)).map(renamed).collect()
        })
    }
}
