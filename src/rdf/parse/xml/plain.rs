//! A tree of XML, written again in the few forms that Oxigraph's RDF/XML parser reads without fault.
//!
//! Tags and text are as in <https://www.w3.org/TR/xml-exc-c14n/>, which is also the form that an XML literal must have.

use std::borrow::Cow;

use oxigraph::model::vocab::rdf;
use oxiri::Iri;
use roxmltree::{NS_XML_URI as XML, Node};

use super::Source;
use crate::rdf::parse::{MAX_DEPTH, allowed_expansion, expands_too_far, nested_too_deeply};
use crate::{Result, memory};

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const ITS: &str = "http://www.w3.org/2005/11/its";

/// Stands for `xml:lang=""`, which ends an inherited language, and which the parser refuses.
pub(super) const NO_LANGUAGE: &str = "x-empty-xml-lang";

/// What an element is in the grammar.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Document,
    Node,
    Property,
    /// A part of an XML literal.
    Markup,
}

#[derive(Default)]
pub(super) struct Plain {
    pub(super) text: Vec<u8>,
    /// For the end of each start tag and end tag in `text`, the same place in the source.
    origins: Vec<(usize, usize)>,
}

impl Plain {
    pub(super) fn of(source: &Source<'_>, root: Node<'_, '_>, base: Option<&str>) -> Result<Self> {
        let mut writer = Writer { source, plain: Self::default(), prefixes: Vec::new(), depth: 0 };
        let role = if root.has_tag_name((RDF, "RDF")) { Role::Document } else { Role::Node };
        writer.element(root, role, base.and_then(|base| Iri::parse(base.to_owned()).ok()).as_ref())?;
        Ok(writer.plain)
    }

    /// The offset in the source of the first tag that ends at or after this offset in `text`.
    pub(super) fn origin(&self, offset: usize) -> usize {
        let index = self.origins.partition_point(|&(end, _)| end < offset);
        self.origins.get(index).map_or(usize::MAX, |&(_, origin)| origin)
    }
}

/// The fields are in the order by which attributes are sorted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Attribute<'a> {
    namespace: &'a str,
    name: &'a str,
    prefix: &'a str,
    value: Cow<'a, str>,
}

struct Writer<'a> {
    source: &'a Source<'a>,
    plain: Plain,
    /// The prefixes and namespaces that the open elements of the output have declared.
    prefixes: Vec<(&'a str, &'a str)>,
    depth: usize,
}

impl<'a> Writer<'a> {
    fn element(&mut self, element: Node<'a, '_>, role: Role, base: Option<&Iri<String>>) -> Result<()> {
        if self.depth == MAX_DEPTH {
            return Err(nested_too_deeply());
        }
        let own_base = element.attribute((XML, "base")).and_then(|own| match base {
            Some(base) => base.resolve(own).ok(),
            None => Iri::parse(own.to_owned()).ok(),
        });
        let mut attributes = self.attributes(element);
        // Before RDF 1.2, a parseType that the grammar did not name meant an XML literal.
        let is_triple_term = element.attribute((RDF, "parseType")) == Some("Triple")
            && element.ancestors().find_map(|it| it.attribute((RDF, "version"))) == Some("1.2");
        if role != Role::Markup {
            self.refuse_misplaced(element, role, &attributes)?;
            adapt(&mut attributes, role, own_base.as_ref(), is_triple_term);
        }
        let inner_role = match (role, element.attribute((RDF, "parseType"))) {
            (Role::Node, _) | (Role::Property, Some("Resource")) => Role::Property,
            (Role::Document, _) | (Role::Property, None | Some("Collection")) => Role::Node,
            (Role::Property, _) if is_triple_term => Role::Node,
            _ => Role::Markup,
        };
        let (name, outer_prefixes) = (self.name_at(element.range().start + 1), self.prefixes.len());
        self.start_tag(element, name, attributes, role)?;
        self.mark(element.first_child().map_or(element.range().end, |child| child.range().start))?;
        self.depth += 1;
        if (role, inner_role) == (Role::Property, Role::Markup) {
            let mut literal = Writer { plain: Plain::default(), prefixes: Vec::new(), ..*self };
            literal.children(element, inner_role, None)?;
            self.write_escaped(&literal.plain.text, false)?;
        } else {
            self.children(element, inner_role, own_base.as_ref().or(base))?;
        }
        self.depth -= 1;
        self.prefixes.truncate(outer_prefixes);
        self.write(&["</", name, ">"])?;
        self.mark(element.range().end)
    }

    fn children(&mut self, parent: Node<'a, '_>, role: Role, base: Option<&Iri<String>>) -> Result<()> {
        for child in parent.children() {
            let text = child.text().unwrap_or_default();
            match child.pi() {
                _ if child.is_element() => self.element(child, role, base)?,
                _ if child.is_text() => self.write_escaped(text.as_bytes(), false)?,
                _ if role != Role::Markup => {}
                Some(it) => {
                    self.write(&["<?", it.target, it.value.map_or("", |_| " "), it.value.unwrap_or(""), "?>"])?
                }
                None => self.write(&["<!--", text, "-->"])?,
            }
        }
        Ok(())
    }

    /// The name with its prefix, which the tree does not keep.
    fn name_at(&self, offset: usize) -> &'a str {
        let rest = self.source.text.get(offset..).unwrap_or_default();
        rest.split(|c: char| c.is_ascii_whitespace() || matches!(c, '/' | '>' | '=')).next().unwrap_or_default()
    }

    fn attributes(&self, element: Node<'a, '_>) -> Vec<Attribute<'a>> {
        let attribute = |it: roxmltree::Attribute<'a, '_>| {
            let qualified = self.name_at(it.range().start);
            let (prefix, name) = qualified.split_once(':').unwrap_or(("", qualified));
            Attribute { namespace: it.namespace().unwrap_or_default(), name, prefix, value: it.value().into() }
        };
        element.attributes().map(attribute).collect()
    }

    /// The grammar forbids these attributes, and the parser would drop them without a word.
    fn refuse_misplaced(&self, element: Node<'_, '_>, role: Role, attributes: &[Attribute<'_>]) -> Result<()> {
        let has_parse_type = element.has_attribute((RDF, "parseType"));
        for Attribute { namespace, name, prefix, .. } in attributes {
            let cause = match (role, *namespace, *name) {
                (Role::Node, RDF, "resource" | "datatype" | "parseType") => {
                    "belongs on a property, and this element is a node, which rdf:about names"
                }
                (Role::Property, RDF, "about") => "belongs on a node, and this element is a property; use rdf:resource",
                (_, XML, _) | (_, ITS, "dir" | "version") => continue,
                (_, RDF, "ID" | "parseType" | "version" | "annotation" | "annotationNodeID") => continue,
                (Role::Property, ..) if has_parse_type => "cannot stand beside rdf:parseType",
                _ => continue,
            };
            let colon = if prefix.is_empty() { "" } else { ":" };
            return Err(self.source.invalid(element, &format!("{prefix}{colon}{name} {cause}")));
        }
        Ok(())
    }

    fn start_tag(
        &mut self,
        element: Node<'a, '_>,
        name: &'a str,
        mut all: Vec<Attribute<'a>>,
        role: Role,
    ) -> Result<()> {
        let own = (name.split_once(':').map_or("", |(prefix, _)| prefix), element.tag_name().namespace().unwrap_or(""));
        let prefixed = all.iter().filter(|it| !it.prefix.is_empty()).map(|it| (it.prefix, it.namespace));
        let mut needed: Vec<_> = prefixed.chain([own]).collect();
        if role == Role::Document {
            // This spares the elements below from declaring them again and again.
            needed.extend(element.namespaces().map(|it| (it.name().unwrap_or_default(), it.uri())));
        }
        needed.sort_unstable();
        self.write(&["<", name])?;
        for (prefix, namespace) in needed {
            let in_scope = self.prefixes.iter().rfind(|(known, _)| *known == prefix).map_or("", |&(_, it)| it);
            if in_scope != namespace && namespace != XML {
                self.prefixes.push((prefix, namespace));
                self.attribute(if prefix.is_empty() { ["", "xmlns"] } else { ["xmlns", prefix] }, namespace)?;
            }
        }
        all.sort_unstable();
        all.iter().try_for_each(|it| self.attribute([it.prefix, it.name], &it.value))?;
        self.write(&[">"])
    }

    fn attribute(&mut self, [prefix, name]: [&str; 2], value: &str) -> Result<()> {
        self.write(&[" ", prefix, if prefix.is_empty() { "" } else { ":" }, name, "=\""])?;
        self.write_escaped(value.as_bytes(), true)?;
        self.write(&["\""])
    }

    fn write_escaped(&mut self, text: &[u8], is_attribute: bool) -> Result<()> {
        let reference = |byte: &u8| match (byte, is_attribute) {
            (b'&', _) => Some("&amp;"),
            (b'<', _) => Some("&lt;"),
            (b'\r', _) => Some("&#xD;"),
            (b'>', false) => Some("&gt;"),
            (b'"', true) => Some("&quot;"),
            (b'\t', true) => Some("&#x9;"),
            (b'\n', true) => Some("&#xA;"),
            _ => None,
        };
        for run in text.split_inclusive(|byte| reference(byte).is_some()) {
            let last = run.last().and_then(reference);
            memory::append(&mut self.plain.text, &run[..run.len() - usize::from(last.is_some())])?;
            self.write(last.as_slice())?;
        }
        Ok(())
    }

    fn write(&mut self, pieces: &[&str]) -> Result<()> {
        pieces.iter().try_for_each(|piece| memory::append(&mut self.plain.text, piece.as_bytes()))
    }

    fn mark(&mut self, origin: usize) -> Result<()> {
        memory::make_room(&mut self.plain.origins, 1)?;
        self.plain.origins.push((self.plain.text.len(), origin));
        if self.plain.text.len() > allowed_expansion(self.source.text.len()) { Err(expands_too_far()) } else { Ok(()) }
    }
}

/// Replaces the attributes that the parser refuses or misreads by others that mean the same.
fn adapt(attributes: &mut Vec<Attribute<'_>>, role: Role, base: Option<&Iri<String>>, is_triple_term: bool) {
    for Attribute { namespace, name, value, .. } in attributes.iter_mut() {
        match (*namespace, *name, base) {
            (XML, "lang", _) if value.is_empty() => *value = NO_LANGUAGE.into(),
            (XML, "base", Some(base)) => *value = base.to_string().into(),
            (RDF, "parseType", _) if !is_triple_term && !matches!(&**value, "Resource" | "Collection") => {
                (*name, *value) = ("datatype", rdf::XML_LITERAL.as_str().into());
            }
            _ => {}
        }
    }
    // On a property, rdf:type describes the object. The parser sees that only if another attribute implies an object.
    let find = |name| attributes.iter().find(|it| it.namespace == RDF && it.name == name);
    if let (Role::Property, Some(typed), None) = (role, find("type"), find("resource").or(find("nodeID"))) {
        let value = format!("n{}", uuid::Uuid::new_v4().simple()).into();
        attributes.push(Attribute { name: "nodeID", value, ..*typed });
    }
}
