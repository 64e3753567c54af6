//! One pass over a stream of LDES 1.0, whose pages are plain RDF with the links of TREE: <https://w3id.org/tree/specification>.
//!
//! It follows every relation, whatever its type and bounds, and leaves out only the immutable pages that it has read.
//! Members may thus come in any order, and on several pages. The ledger tells which are new, and which version is latest.

mod extract;
mod shape;
mod view;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use url::Url;

use self::extract::Extractor;
pub(super) use self::view::View;
use super::ledger::{Ledger, Node};
use super::message::Message;
use super::page::{Document, Member};
use super::source::{Answer, Fault, Source};
use crate::formats::ldes::vocabulary::{ldes, tree};
use crate::rdf::{Kind, Term};

/// What lasts from one round to the next.
pub(super) struct Tree {
    pub view: Arc<View>,
    /// The entity tag of each mutable page whose members have all been taken.
    tags: HashMap<Url, String>,
    /// The members that are listed, but described nowhere.
    pub missing: HashSet<Term>,
}

/// The pages that one round has yet to read.
pub(super) struct Traversal {
    pending: VecDeque<(Url, Option<Answer>)>,
    linked: HashSet<Url>,
}

/// What a page has that is new.
pub(super) struct News {
    pub members: Vec<Member>,
    pub is_gone: bool,
    missing: Vec<Term>,
    url: Url,
    node: Node,
    tag: Option<String>,
}

fn page_url(iri: &Term) -> Result<Url, String> {
    let mut url = Url::parse(&iri.text()).map_err(|error| format!("the link to {iri} is no URL: {error}"))?;
    url.set_fragment(None);
    Ok(url)
}

impl Document {
    /// Whether the IRI is this page's own, in any spelling.
    fn is_called(&self, iri: &Term) -> bool {
        self.names.contains(iri)
            || page_url(iri).is_ok_and(|url| self.names.iter().any(|name| name.text() == url.as_str()))
    }
}

impl Tree {
    /// `entry` is the answer for the mirror's URL. Unless that has content, there must be an `earlier` round's state.
    pub(super) fn enter(source: &Source, entry: Answer, earlier: Option<Self>) -> Result<(Self, Traversal), Fault> {
        let (tree, root) = match (&entry, earlier) {
            (Answer::Content(document), earlier) => {
                let (view, root) = Self::describe(source, document)?;
                let (tags, missing) = earlier.map(|it| (it.tags, it.missing)).unwrap_or_default();
                (Self { view: view.into(), tags, missing }, root)
            }
            (Answer::Unchanged, Some(earlier)) => (earlier, None),
            _ => return Err(Fault::at(&source.root, "the stream is gone")),
        };
        let root = tree.view.root.clone().map(|url| (url, root));
        let pending: VecDeque<_> = [(source.root.clone(), Some(entry))].into_iter().chain(root).collect();
        Ok((tree, Traversal { linked: pending.iter().map(|(url, _)| url.clone()).collect(), pending }))
    }

    pub(super) fn tag(&self, url: &Url) -> Option<&str> {
        self.tags.get(url).map(String::as_str)
    }

    /// Has each page fetched whole again.
    pub(super) fn forget_tags(&mut self) {
        self.tags.clear();
    }

    /// The next page's news. Once its members are taken, [`Self::finish`] must follow.
    pub(super) fn next(
        &self,
        traversal: &mut Traversal,
        source: &Source,
        ledger: &Ledger,
    ) -> Result<Option<News>, Fault> {
        let Some((url, answer)) = traversal.pending.pop_front() else { return Ok(None) };
        let (node, tag) = (ledger.node(&url)?.unwrap_or_default(), self.tags.get(&url).cloned());
        let answer = match answer {
            Some(answer) => answer,
            None if node.is_immutable => Answer::Unchanged,
            None => source.fetch(&url, tag.as_deref())?,
        };
        let mut news = News { members: Vec::new(), is_gone: false, missing: Vec::new(), url, node, tag };
        match answer {
            Answer::Content(document) => self.read(document, &mut news, source, ledger)?,
            Answer::Unchanged => {}
            // It keeps the links that it had, which may be the only way to later pages.
            Answer::Gone => (news.is_gone, news.node.is_immutable) = (true, true),
        }
        for link in news.node.links.iter().filter_map(|link| Url::parse(link).ok()) {
            if traversal.linked.insert(link.clone()) {
                traversal.pending.push_back((link, None));
            }
        }
        source.may_hold(traversal.linked.len()).map(|()| Some(news))
    }

    pub(super) fn finish(&mut self, news: News, ledger: &mut Ledger) -> Result<(), Fault> {
        let News { members, missing, url, node, tag, .. } = news;
        members.iter().for_each(|member| _ = self.missing.remove(&member.iri));
        self.missing.extend(missing);
        ledger.set_node(&url, &node)?;
        match tag {
            Some(tag) if !node.is_immutable => self.tags.insert(url, tag),
            _ => self.tags.remove(&url),
        };
        Ok(())
    }

    /// Forgets the pages that a whole traversal has not met.
    pub(super) fn prune(&mut self, traversal: &Traversal, ledger: &mut Ledger) {
        self.tags.retain(|url, _| traversal.linked.contains(url));
        ledger.keep_nodes(traversal.linked.iter());
    }

    fn read(&self, document: Document, news: &mut News, source: &Source, ledger: &Ledger) -> Result<(), Fault> {
        let (View { stream, shapes, .. }, invalid) = (&*self.view, |cause| Fault::at(&news.url, cause));
        if document.is_log {
            return Err(invalid("it is a log of messages, but its stream is of LDES 1.0".into()));
        }
        let nothing = Message::new(Vec::new());
        let page = document.messages.first().unwrap_or(&nothing);
        // Behind a proxy, a page may call itself by another URL.
        let is_named = document.pointers(tree::RELATION).any(|(from, _)| document.is_called(from));
        let relations = document.pointers(tree::RELATION).filter(|(from, _)| !is_named || document.is_called(from));
        let targets = relations.flat_map(|(_, relation)| page.objects(relation, tree::NODE.iri)).unique();
        let links = targets.map(|target| page_url(target).map(String::from)).try_collect().map_err(invalid)?;
        let is_immutable =
            document.is_immutable || document.names.iter().any(|name| page.is_true(name, ldes::IMMUTABLE));

        let listed = document.pointers(tree::MEMBER).filter(|(of, _)| **of == stream.iri || document.is_called(of));
        let listed: Vec<_> = listed.map(|(_, member)| member).unique().collect();
        if let Some((other, _)) = document.pointers(tree::MEMBER).next().filter(|_| listed.is_empty()) {
            return Err(invalid(format!("its members are those of {other}, and not of {}", stream.iri)));
        }
        if listed.iter().any(|member| member.kind() != Kind::Iri) {
            return Err(invalid("a member has no IRI".into()));
        }
        let (extractor, mut held) = (Extractor::new(page, &listed, shapes), 0);
        for &iri in listed.iter().filter(|member| !ledger.has_member(member)) {
            let mut message = extractor.extract(iri);
            if message.quads().is_empty() {
                message = self.dereference(iri, source)?;
            }
            held += message.quads().len();
            source.may_hold(held)?;
            if message.quads().is_empty() {
                news.missing.push(iri.clone());
            } else {
                news.members.push(Member { iri: iri.clone(), key: stream.version_key(iri, &message), message });
            }
        }
        news.members.sort_by(|one, other| one.key.cmp(&other.key));
        // A redirect may lead elsewhere the next time.
        let is_direct = document.names[0] == document.names[1];
        news.node = Node { links, is_immutable: is_immutable && is_direct };
        news.tag = document.etag.clone().filter(|_| is_direct);
        Ok(())
    }

    /// A member of which its page says nothing is described at its own URL.
    fn dereference(&self, member: &Term, source: &Source) -> Result<Message, Fault> {
        let url = page_url(member).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let answer =
            url.map(|url| source.fetch(&url, None)).filter(|it| !matches!(it, Err(fault) if fault.is_not_found));
        Ok(match &answer.transpose()? {
            Some(Answer::Content(Document { messages, .. })) if let Some(page) = messages.first() => {
                Extractor::new(page, &[], &self.view.shapes).extract(member)
            }
            _ => Message::new(Vec::new()),
        })
    }
}
