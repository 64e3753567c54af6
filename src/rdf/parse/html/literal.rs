//! Literals from the text and the markup of elements.

use std::borrow::Cow;

use html5ever::serialize::{HtmlSerializer, SerializeOpts, Serializer};
use html5ever::{Attribute, Namespace, ns};
use oxigraph::model::Literal;
use quick_xml::escape::{escape, partial_escape};

use super::limits::{MAX_DEPTH, too_deep};
use super::output::Output;
use super::tree::NodeId;
use crate::Result;
use crate::capped::read_error;
use crate::rdf::Term;
use crate::rdf::datatype::{XSD, admits};
use crate::rdf::parse::framing::MAX_TOKEN;

/// What it costs to pass a node, in the bytes that [`Output::spend`] counts.
pub(super) const VISIT: usize = 8;

/// The datatypes that the value of a `time` element may turn out to have.
pub(super) const TIMES: &[&str] = &["date", "time", "dateTime", "duration", "gYear", "gYearMonth"];

/// The tag in lower case, if it is one. Many pages write a locale, such as `nl_BE`.
pub(super) fn language_tag(declared: &str) -> Option<String> {
    let tag = Some(declared.trim()).filter(|it| it.len() <= 64)?.replace('_', "-");
    Literal::new_language_tagged_literal("", tag).ok()?.language().map(Into::into)
}

impl<'a> Output<'a> {
    pub(super) fn text_of(&mut self, element: NodeId) -> Result<Cow<'a, str>> {
        let (tree, mut whole) = (self.tree, Cow::Borrowed(""));
        for node in tree.descendants(element) {
            let text = tree.text(node).unwrap_or_default();
            self.spend(VISIT + text.len())?;
            whole += text;
        }
        Ok(whole)
    }

    fn check_literal(&mut self, text: &str) -> Result<()> {
        if text.len() > MAX_TOKEN {
            return Err(crate::Error::TooLarge(format!("one literal of the page is longer than {MAX_TOKEN} bytes")));
        }
        self.check_text(text)
    }

    pub(super) fn plain(&mut self, text: &str, language: Option<&str>) -> Result<Term> {
        self.check_literal(text)?;
        Ok(language.map_or_else(|| Term::string(text), |language| Term::lang_string(text, language)))
    }

    pub(super) fn typed(&mut self, text: &str, datatype: &str) -> Result<Term> {
        self.spend(datatype.len())?;
        self.check_literal(text).map(|()| Term::typed(text, datatype))
    }

    /// A literal of the first of these XSD datatypes that has the text, or else a plain one.
    pub(super) fn inferred(&mut self, text: &str, datatypes: &[&str], language: Option<&str>) -> Result<Term> {
        match datatypes.iter().map(|name| [XSD, name].concat()).find(|datatype| admits(datatype, text)) {
            Some(datatype) => self.typed(text, &datatype),
            None => self.plain(text, language),
        }
    }

    /// What is inside an element, as HTML.
    pub(super) fn html_of(&mut self, element: NodeId) -> Result<String> {
        let options = SerializeOpts { scripting_enabled: false, ..SerializeOpts::default() };
        let mut serializer = HtmlSerializer::new(Vec::new(), options);
        self.write_html(element, 0, &mut serializer)?;
        Ok(String::from_utf8_lossy(&serializer.writer).into_owned())
    }

    fn write_html(&mut self, parent: NodeId, depth: usize, out: &mut HtmlSerializer<Vec<u8>>) -> Result<()> {
        let tree = self.tree;
        for child in tree.children(parent) {
            let before = out.writer.len();
            let written = match tree.element(child) {
                Some(it) => out.start_elem(it.name.clone(), it.attributes.iter().map(|it| (&it.name, &*it.value))),
                None => out.write_text(tree.text(child).unwrap_or_default()),
            };
            written.map_err(read_error)?;
            self.spend(VISIT + 2 * (out.writer.len() - before))?;
            if let Some(element) = tree.element(child) {
                descend(depth, || self.write_html(child, depth + 1, out))?;
                out.end_elem(element.name.clone()).map_err(read_error)?;
            }
        }
        Ok(())
    }

    /// What is inside an element, as XML that can stand alone.
    pub(super) fn xml_of(&mut self, element: NodeId) -> Result<String> {
        let mut xml = String::new();
        self.write_xml(element, 0, &ns!(), &mut xml).map(|()| xml)
    }

    fn write_xml(&mut self, parent: NodeId, depth: usize, namespace: &Namespace, out: &mut String) -> Result<()> {
        let tree = self.tree;
        for child in tree.children(parent) {
            let before = out.len();
            out.push_str(&partial_escape(tree.text(child).unwrap_or_default()));
            if let Some(element) = tree.element(child) {
                out.extend(["<", &element.name.local]);
                if element.name.ns != *namespace {
                    out.extend([" xmlns=\"", &element.name.ns, "\""]);
                }
                for Attribute { name, value } in element.attributes.iter().filter(|it| &*it.name.local != "xmlns") {
                    let prefix = name.prefix.as_ref().map_or(["", ""], |prefix| [&**prefix, ":"]);
                    out.extend([" ", prefix[0], prefix[1], &name.local, "=\"", &escape(&**value), "\""]);
                }
                out.push('>');
            }
            self.spend(VISIT + 2 * (out.len() - before))?;
            if let Some(element) = tree.element(child) {
                descend(depth, || self.write_xml(child, depth + 1, &element.name.ns, out))?;
                out.extend(["</", &element.name.local, ">"]);
            }
        }
        Ok(())
    }
}

/// Goes one level down, on a stack that has room. Misnested tags can leave a tree deeper than it was while it was built.
pub(super) fn descend(depth: usize, work: impl FnOnce() -> Result<()>) -> Result<()> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { stacker::maybe_grow(256 << 10, 2 << 20, work) }
}
