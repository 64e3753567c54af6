//! Takes html5ever's edits to the tree, and counts what they cost.
//!
//! Its tree construction searches the open elements at many a tag, and copies the formatting elements that a page leaves
//! open. Both can be made to take the square of the page's size, so both are counted here.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};

use html5ever::interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::tendril::StrTendril;
use html5ever::{Attribute, QualName, local_name, ns};

use super::limits::{self, MAX_ATTRIBUTES, MAX_DEPTH};
use super::tree::{Content, DOCUMENT, Element, Node, NodeId};
use crate::{Error, Result};

/// The steps that it takes to compare a formatting element, or one attribute of it, with another.
const COMPARISON_STEPS: usize = 16;

pub(super) struct Builder {
    pub nodes: RefCell<Vec<Node>>,
    attributes: Cell<usize>,
    steps: Cell<usize>,
    excess: Cell<Option<fn() -> Error>>,
    no_name: RefCell<QualName>,
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            nodes: vec![Node::default()].into(),
            attributes: Cell::new(0),
            steps: Cell::new(0),
            excess: Cell::new(None),
            no_name: QualName::new(None, ns!(), local_name!("")).into(),
        }
    }

    /// About the bytes of the tree without its text. A list has room for up to twice its items.
    pub(super) fn bytes(&self) -> usize {
        2 * (self.nodes.borrow().len() * size_of::<Node>() + self.attributes.get() * size_of::<Attribute>())
    }

    /// Fails if the tree is more than `read` bytes of a page may cost.
    pub(super) fn check(&self, read: usize) -> Result<()> {
        match self.excess.get() {
            Some(error) => Err(error()),
            None => limits::check_tree(self.nodes.borrow().len() + self.attributes.get(), self.steps.get(), read),
        }
    }

    fn spend(&self, steps: usize) {
        self.steps.set(self.steps.get() + steps);
    }

    fn create(&self, content: Content) -> NodeId {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(Node { content, ..Node::default() });
        (nodes.len() - 1) as NodeId
    }

    /// Puts a child before `next`, or last if that is none.
    fn insert(&self, parent: NodeId, next: NodeId, child: NodeOrText<NodeId>) {
        if let NodeOrText::AppendNode(node) = &child {
            self.remove_from_parent(node);
        }
        let previous = match (self.nodes.borrow(), next) {
            (nodes, DOCUMENT) => nodes[parent as usize].last,
            (nodes, next) => nodes[next as usize].previous,
        };
        let child = match child {
            NodeOrText::AppendNode(node) => node,
            NodeOrText::AppendText(more) => {
                if let Content::Text(text) = &mut self.nodes.borrow_mut()[previous as usize].content {
                    return text.push_tendril(&more);
                }
                self.create(Content::Text(more))
            }
        };
        let nodes = &mut *self.nodes.borrow_mut();
        let Node { depth, formatting, .. } = nodes[parent as usize];
        let node = &mut nodes[child as usize];
        (node.parent, node.previous, node.next) = (parent, previous, next);
        (node.depth, node.formatting) = (depth.saturating_add(1), formatting);
        if let Content::Element(element) = &node.content {
            if is_formatting(element) {
                node.formatting = formatting.saturating_add(1 + element.attributes.len() as u16);
                self.spend(usize::from(formatting) * (COMPARISON_STEPS + element.attributes.len()));
            }
            if usize::from(node.depth) > MAX_DEPTH {
                self.excess.set(Some(limits::too_deep));
            }
        }
        link(nodes, parent, [previous, child]);
        link(nodes, parent, [child, next]);
    }
}

/// Makes two children of `parent` neighbours. If one is none, the other becomes the first or the last.
fn link(nodes: &mut [Node], parent: NodeId, [left, right]: [NodeId; 2]) {
    match left {
        DOCUMENT => nodes[parent as usize].first = right,
        _ => nodes[left as usize].next = right,
    }
    match right {
        DOCUMENT => nodes[parent as usize].last = left,
        _ => nodes[right as usize].previous = left,
    }
}

/// <https://html.spec.whatwg.org/multipage/parsing.html#formatting>
fn is_formatting(element: &Element) -> bool {
    matches!(
        &*element.name.local,
        "a" | "b" | "big" | "code" | "em" | "font" | "i" | "nobr" | "s" | "small" | "strike" | "strong" | "tt" | "u"
    )
}

impl TreeSink for Builder {
    type Handle = NodeId;
    type Output = Self;
    type ElemName<'a> = Ref<'a, QualName>;

    fn finish(self) -> Self {
        self
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn set_quirks_mode(&self, _: QuirksMode) {}

    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}

    fn get_document(&self) -> NodeId {
        DOCUMENT
    }

    fn elem_name<'a>(&'a self, target: &'a NodeId) -> Ref<'a, QualName> {
        self.spend(1);
        let name = Ref::filter_map(self.nodes.borrow(), |nodes| match &nodes[*target as usize].content {
            Content::Element(element) => Some(&element.name),
            _ => None,
        });
        name.unwrap_or_else(|_| self.no_name.borrow())
    }

    fn same_node(&self, one: &NodeId, other: &NodeId) -> bool {
        self.spend(1);
        one == other
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, flags: ElementFlags) -> NodeId {
        self.attributes.set(self.attributes.get() + attributes.capacity() / 2);
        let element = self.create(Content::Element(Element { name, attributes }));
        if flags.template {
            self.create(Content::Other);
        }
        element
    }

    /// It is the node after the template's, and no child of it, since it is no part of the page.
    fn get_template_contents(&self, template: &NodeId) -> NodeId {
        let nodes = &mut *self.nodes.borrow_mut();
        nodes[*template as usize + 1].depth = nodes[*template as usize].depth;
        template + 1
    }

    fn allow_declarative_shadow_roots(&self, _: &NodeId) -> bool {
        false
    }

    fn create_comment(&self, _: StrTendril) -> NodeId {
        self.create(Content::Other)
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> NodeId {
        self.create(Content::Other)
    }

    fn append(&self, parent: &NodeId, child: NodeOrText<NodeId>) {
        self.insert(*parent, DOCUMENT, child);
    }

    fn append_before_sibling(&self, sibling: &NodeId, child: NodeOrText<NodeId>) {
        let parent = self.nodes.borrow()[*sibling as usize].parent;
        self.insert(parent, *sibling, child);
    }

    fn append_based_on_parent_node(&self, table: &NodeId, fallback: &NodeId, child: NodeOrText<NodeId>) {
        let is_attached = self.nodes.borrow()[*table as usize].parent != DOCUMENT;
        if is_attached { self.append_before_sibling(table, child) } else { self.append(fallback, child) }
    }

    fn add_attrs_if_missing(&self, target: &NodeId, more: Vec<Attribute>) {
        let Content::Element(element) = &mut self.nodes.borrow_mut()[*target as usize].content else { return };
        self.spend(more.len() * element.attributes.len());
        for attribute in more {
            if element.attributes.iter().all(|it| it.name != attribute.name) {
                element.attributes.push(attribute);
            }
        }
        if element.attributes.len() > MAX_ATTRIBUTES {
            self.excess.set(Some(limits::too_many_attributes));
        }
    }

    fn remove_from_parent(&self, target: &NodeId) {
        let nodes = &mut *self.nodes.borrow_mut();
        let node = &mut nodes[*target as usize];
        let [parent, previous, next] = [&mut node.parent, &mut node.previous, &mut node.next].map(std::mem::take);
        // Only the root and comments are children of the document, and those are never moved.
        if parent != DOCUMENT {
            link(nodes, parent, [previous, next]);
        }
    }

    fn reparent_children(&self, node: &NodeId, new_parent: &NodeId) {
        let first = || self.nodes.borrow()[*node as usize].first;
        while first() != DOCUMENT {
            self.spend(COMPARISON_STEPS);
            self.append(new_parent, NodeOrText::AppendNode(first()));
        }
    }
}
