//! One member of a stream: a notification, or a version of an entity.
//!
//! Result data never passes for what the stream says about itself. A notification has data only as objects. A version
//! asserts its entity's triples, except those that a client might act on, which it quotes.

use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;

use super::address::{Addresses, MemberId, Place, View};
use super::terms::Node;
use super::vocabulary::{Name, activity, dct, draft, ldes, prov, rdf, rs, tree, tw};
use super::writer::Writer;
use crate::broker::{Entry, Key, Version};
use crate::rdf::{Kind, Term};

pub(crate) struct Member {
    pub id: MemberId,
    pub key: Key,
    entry: Arc<Entry>,
    version: Option<usize>,
}

impl Member {
    /// `is_stand_in` marks the snapshot that replaces trimmed pages.
    pub(crate) fn notification(entry: &Arc<Entry>, is_stand_in: bool) -> Self {
        let key = entry.key;
        let id = if is_stand_in { MemberId::Snapshot(key.sequence) } else { MemberId::Notification(key.sequence) };
        Self { id, key, entry: Arc::clone(entry), version: None }
    }

    pub(crate) fn version(entry: &Arc<Entry>, index: usize) -> Option<Self> {
        let key = entry.versions.get(index)?.key;
        let id = MemberId::Version { sequence: key.sequence, stamp: key.stamp };
        Some(Self { id, key, entry: Arc::clone(entry), version: Some(index) })
    }

    /// Writes the `step`-th piece, which is about one row, and says whether another follows. `epoch` goes in its IRI.
    pub(crate) fn write(&self, step: usize, out: &mut Writer, at: &Addresses, view: View, epoch: impl Display) -> bool {
        let version = self.version.and_then(|index| self.entry.versions.get(index));
        if step == 0 {
            let iri = at.of(epoch, Place::Member(self.id));
            let link = if view == View::Tree { tree::MEMBER } else { draft::MEMBER };
            out.subject(Node::Iri(&at.stream)).property(link, Node::Iri(&iri)).end();
            out.subject(Node::Iri(&iri));
            self.write_heading(out, at, view, version);
            if let Some(version) = version {
                write_entity(out, at, &iri, version);
                return false;
            }
        }
        let more = self.write_row(step, out);
        if !more {
            out.end();
        }
        more
    }

    fn write_heading(&self, out: &mut Writer, at: &Addresses, view: View, version: Option<&Version>) {
        // A client that reads only one type should find the one that it must not miss.
        match version {
            Some(version) if version.triples.is_empty() => out.class(activity::DELETE).class(tw::VERSION),
            Some(_) => out.class(tw::VERSION),
            None if self.entry.whole => out.class(tw::SNAPSHOT).class(tw::NOTIFICATION),
            None => out.class(tw::NOTIFICATION),
        };
        out.property(tw::SUBSCRIPTION, Node::Iri(&at.subscription))
            .property(tw::SEQUENCE, Node::Integer(self.key.sequence as i64))
            .property(prov::GENERATED_AT_TIME, Node::Time(self.key.time));
        match view {
            View::Tree => out.property(tw::TIMESTAMP, Node::Stamp(self.key.stamp)),
            View::Messages if version.is_some() => out.property(tw::POSITION, Node::Integer(self.key.stamp)),
            View::Messages => out,
        };
    }

    /// The removed rows come first, as they apply first.
    fn write_row(&self, step: usize, out: &mut Writer) -> bool {
        let change = &self.entry.change;
        let (side, rows, index) = match step.checked_sub(change.removed.len()) {
            None => (tw::REMOVED, &change.removed, step),
            Some(index) => (tw::ADDED, &change.added, index),
        };
        let row = rows.get(index).map(|row| &row[..]);
        if self.entry.triples {
            if let Some([Some(subject), Some(predicate), Some(object)]) = row {
                quote(out, side, [subject, predicate, object].map(Node::Data));
            }
        } else {
            if index == 0 {
                out.open(side).class(rs::RESULT_SET);
                for variable in change.variables.iter() {
                    out.property(rs::RESULT_VARIABLE, Node::Text(variable));
                }
            }
            if let Some(row) = row {
                write_solution(out, &change.variables, row);
            }
            if index + 1 >= rows.len() {
                out.close();
            }
        }
        step + 1 < change.removed.len() + change.added.len()
    }
}

fn write_solution(out: &mut Writer, variables: &[String], row: &[Option<Term>]) {
    out.open(rs::SOLUTION);
    for (variable, term) in variables.iter().zip(row) {
        if let Some(term) = term {
            out.open(rs::BINDING).property(rs::VARIABLE, Node::Text(variable));
            out.property(rs::VALUE, Node::Data(term)).close();
        }
    }
    out.close();
}

fn quote(out: &mut Writer, link: Name, [subject, predicate, object]: [Node<'_>; 3]) {
    out.open(link).class(rdf::STATEMENT).property(rdf::SUBJECT, subject);
    out.property(rdf::PREDICATE, predicate).property(rdf::OBJECT, object).close();
}

/// A version replaces the last one whole, so its blank nodes stay blank.
fn write_entity(out: &mut Writer, at: &Addresses, iri: &str, version: &Version) {
    let mut blanks = HashMap::default();
    let mut label = |term: Term| {
        if term.kind() != Kind::Blank {
            return term;
        }
        let next = blanks.len();
        blanks.entry(term).or_insert_with(|| Term::blank(&format!("m{}b{next}", version.key.stamp))).clone()
    };
    let mut labelled = |triple: &[Term; 3]| triple.clone().map(|term| term.map(&mut label));
    let (quoted, asserted): (Vec<_>, Vec<_>) =
        version.triples.iter().partition(|triple| resembles_metadata(triple, at));
    out.property(dct::IS_VERSION_OF, Node::Data(&version.entity));
    for triple in quoted {
        quote(out, tw::QUOTED, labelled(triple).each_ref().map(Node::Labelled));
    }
    out.end();
    if asserted.is_empty() {
        return;
    }
    let asserted: Vec<_> = asserted.into_iter().map(labelled).collect();
    out.in_graph(iri, |out| {
        for run in asserted.chunk_by(|one, next| one[0] == next[0]) {
            out.subject(Node::Labelled(&run[0][0]));
            for [_, predicate, object] in run {
                out.pair(Node::Data(predicate), Node::Labelled(object));
            }
            out.end();
        }
    });
}

/// Clients look for links, members and their order in every graph of a page, some of them whatever the subject.
fn resembles_metadata([subject, predicate, object]: &[Term; 3], at: &Addresses) -> bool {
    let is_under = |term: &Term, prefix: &str| term.kind() == Kind::Iri && term.text().starts_with(prefix);
    let is_reserved =
        |term| [ldes::PREFIX, tree::PREFIX, tw::PREFIX].iter().any(|(_, namespace)| is_under(term, namespace));
    is_under(subject, &at.family) || is_reserved(predicate) || predicate.text() == rdf::TYPE.iri && is_reserved(object)
}
