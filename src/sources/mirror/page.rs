//! One page of a stream, read and checked.

use std::sync::Arc;

use url::Url;

use super::key::{Key, Sequence};
use super::message::{Message, only};
use super::stream::{Stream, refuse_version_1};
use crate::formats::ldes::vocabulary::{Name, draft, ldes};
use crate::rdf::{Quad, Term};

/// What a server sent for a page's URL.
pub(super) struct Document {
    pub messages: Vec<Message>,
    /// The IRIs that the page may call itself by.
    pub names: [Term; 2],
    pub etag: Option<String>,
    pub is_log: bool,
    /// Whether its media type has the profile of LDES 2.0.
    pub has_profile: bool,
    /// Whether its `Cache-Control` says so.
    pub is_immutable: bool,
    /// Its views, members and relations of LDES 1.0, in the order that it has them.
    pub pointers: Vec<Quad>,
}

impl Document {
    /// The subject and the object of each of its pointers with this predicate.
    pub(super) fn pointers(&self, name: Name) -> impl Iterator<Item = (&Term, &Term)> {
        let predicate = Term::iri(name.iri);
        self.pointers.iter().filter(move |quad| quad.0[1] == predicate).map(|quad| (&quad.0[0], &quad.0[2]))
    }
}

#[derive(Clone)]
pub(super) struct Link {
    pub url: Url,
    pub from: Option<Key>,
    pub until: Option<Key>,
    pub is_immutable: bool,
}

pub(super) struct Member {
    pub iri: Term,
    pub key: Key,
    pub message: Message,
}

/// What is worth remembering of a page once its members have been read.
#[derive(Clone, Default)]
pub(super) struct Outline {
    pub links: Arc<[Link]>,
    pub is_immutable: bool,
    pub etag: Option<String>,
}

#[derive(Default)]
pub(super) struct Page {
    pub outline: Outline,
    /// In ascending order.
    pub members: Vec<Member>,
}

impl Page {
    /// `link` led to it.
    pub(super) fn new(document: Document, link: &Link, stream: &Stream) -> Result<Self, String> {
        let Document { messages, names, etag, is_log, has_profile, .. } = document;
        let mut messages = messages.into_iter().peekable();
        let describes = |quad: &Quad| {
            let is_typed = quad.0[0] == stream.iri && quad.0[2].text() == ldes::EVENT_STREAM.iri;
            let is_link = quad.0[1].text() == draft::RELATION.iri;
            is_typed || is_link || names.contains(&quad.0[0]) && !stream.is_membership(quad)
        };
        let description = messages.next_if(|first| first.quads().iter().any(describes));
        let description = description.unwrap_or_else(|| Message::new(Vec::new()));
        refuse_version_1(&description)?;
        // A document without delimiters is one message, so members that it lists would pass for its description.
        let is_member = |found: &Term| *found != stream.iri && !names.contains(found);
        if description.quads().iter().any(|quad| stream.is_membership(quad))
            || !is_log && stream.members_in(&description).into_iter().any(is_member)
        {
            return Err("a member shares a message with the description of the page".into());
        }
        let is_immutable = link.is_immutable || names.iter().any(|name| description.is_true(name, ldes::IMMUTABLE));
        let outline = Outline { links: links(&description, stream)?, is_immutable, etag };
        // Any RDF document can be read as a page with nothing in it, and that could empty the mirror's graph.
        let is_page = is_log || has_profile || names.iter().any(|name| description.is_a(name, draft::PAGE_CLASS));
        if !is_page && outline.links.is_empty() && messages.peek().is_none() {
            return Err("it has no member or ldes:relation, and nothing marks it as an empty page of LDES 2.0: \
                        it is no message log, and has neither the LDES profile nor the type ldes:Page"
                .into());
        }

        let stated =
            names.iter().find_map(|name| Sequence::number(&description.value(name, draft::PAGE_NUMBER)?.text()));
        let number = stated.or_else(|| link.from.clone()?.sequence);
        let mut members: Vec<Member> = Vec::new();
        for (index, message) in messages.enumerate() {
            if message.quads().is_empty() {
                return Err("it has an empty message".into());
            }
            let iri = stream.member_of(&message)?.clone();
            let key = match &number {
                _ if !stream.has_implicit_order() => stream.key_of(&iri, &message)?,
                Some(number) => Key { time: None, sequence: Some(number.clone()), index },
                None => return Err("the stream declares no order, and the page has no ldes:pageNumber".into()),
            };
            if members.last().is_some_and(|last| key.is_certainly_below(&last.key)) {
                return Err(format!("the member {iri} is out of order"));
            }
            // It might lie behind the bookmark by now, and be lost without a trace.
            if link.from.as_ref().is_some_and(|from| key.is_certainly_below(from)) {
                return Err(format!("the member {iri} is below the bound of the relation that leads to it"));
            }
            members.push(Member { iri, key, message });
        }
        // Times with and without a zone may be in any order, but each kind has to be read in its own.
        members.sort_by(|one, other| one.key.cmp(&other.key));
        Ok(Self { outline, members })
    }
}

fn links(description: &Message, stream: &Stream) -> Result<Arc<[Link]>, String> {
    let link = |(_, relation): (&Term, &Term)| {
        let target = only(description.objects(relation, draft::PAGE.iri), "ldes:page in a relation")?;
        let mut url = Url::parse(&target.text()).map_err(|error| format!("the link to {target} is no URL: {error}"))?;
        url.set_fragment(None);
        let [from, until] = stream.bounds_of(relation, description)?;
        Ok(Link { url, from, until, is_immutable: description.is_true(target, ldes::IMMUTABLE) })
    };
    description.pairs(draft::RELATION.iri).map(link).collect()
}
