//! A page's elements and text. The nodes lie in one list, so neither walking nor dropping them recurses.

use html5ever::tendril::StrTendril;
use html5ever::{Attribute, QualName, ns};

use crate::memory::Reservation;

/// A place in the list of nodes.
pub(super) type NodeId = u32;

/// The document is nobody's child or sibling, so as one of those it stands for none.
pub(super) const DOCUMENT: NodeId = 0;

pub(super) struct Element {
    pub name: QualName,
    pub attributes: Vec<Attribute>,
}

impl Element {
    pub(super) fn is(&self, name: &str) -> bool {
        self.name.ns == ns!(html) && &*self.name.local == name
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|it| &*it.name.local == name).map(|it| &*it.value)
    }

    /// Whether an attribute that is a list of keywords has this one.
    pub(super) fn lists(&self, name: &str, keyword: &str) -> bool {
        self.attribute(name)
            .is_some_and(|list| list.split_ascii_whitespace().any(|it| it.eq_ignore_ascii_case(keyword)))
    }

    /// The language that it declares. An empty one says that the language is unknown.
    pub(super) fn language(&self) -> Option<&str> {
        self.attribute("xml:lang").or_else(|| self.attribute("lang"))
    }
}

#[derive(Default)]
pub(super) enum Content {
    /// The document, the content of a template, or a comment.
    #[default]
    Other,
    Element(Element),
    Text(StrTendril),
}

#[derive(Default)]
pub(super) struct Node {
    pub parent: NodeId,
    pub previous: NodeId,
    pub next: NodeId,
    pub first: NodeId,
    pub last: NodeId,
    /// How many ancestors it had when it was attached.
    pub depth: u16,
    /// About how many formatting elements and attributes of those there are among it and its ancestors.
    pub formatting: u16,
    pub content: Content,
}

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    /// The bytes of the page.
    pub size: usize,
    /// The encoding, if some bytes were not valid in it.
    pub broken_encoding: Option<&'static str>,
    pub _room: Reservation,
}

fn some(node: NodeId) -> Option<NodeId> {
    (node != DOCUMENT).then_some(node)
}

impl Tree {
    fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    pub(super) fn element(&self, node: NodeId) -> Option<&Element> {
        if let Content::Element(element) = &self.node(node).content { Some(element) } else { None }
    }

    pub(super) fn text(&self, node: NodeId) -> Option<&str> {
        if let Content::Text(text) = &self.node(node).content { Some(text) } else { None }
    }

    pub(super) fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(some(self.node(parent).first), |&child| some(self.node(child).next))
    }

    /// The node, and then each that holds it.
    pub(super) fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(node), |&node| some(self.node(node).parent))
    }

    /// The nodes below `root`, in the order of the document.
    pub(super) fn descendants(&self, root: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(some(self.node(root).first), move |&node| {
            some(self.node(node).first)
                .or_else(|| self.ancestry(node).take_while(|&it| it != root).find_map(|it| some(self.node(it).next)))
        })
    }

    pub(super) fn elements(&self) -> impl Iterator<Item = (NodeId, &Element)> {
        self.descendants(DOCUMENT).filter_map(|node| Some((node, self.element(node)?)))
    }

    /// The address in the page's `base` element.
    pub(super) fn base(&self) -> Option<&str> {
        self.elements().find_map(|(_, element)| element.is("base").then(|| element.attribute("href"))?)
    }
}
