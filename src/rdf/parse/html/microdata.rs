//! Microdata as RDF: <https://www.w3.org/TR/microdata-rdf/>.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use oxigraph::model::vocab::rdf;

use super::literal::{TIMES, VISIT, language_tag};
use super::output::{Output, as_iri};
use super::tree::{Element, NodeId, Tree};
use crate::Result;
use crate::rdf::Term;

/// The vocabularies whose types may have more segments, which are no part of their properties' IRIs.
const REGISTRY: [&str; 3] = ["http://schema.org/", "https://schema.org/", "http://microformats.org/profile/hcard#"];

/// An element with `itemscope`, its subject, and the vocabulary of the item that has it as a value.
type Item<'a> = (NodeId, &'a Element, Term, Option<Rc<str>>);

struct Items<'a, 'o> {
    output: &'o mut Output<'a>,
    by_id: HashMap<&'a str, NodeId>,
    /// Each item is described once, so `itemref` cannot lead in a circle.
    subjects: HashMap<NodeId, Term>,
    waiting: Vec<Item<'a>>,
}

pub(super) fn extract<'a>(tree: &'a Tree, output: &mut Output<'a>) -> Result<()> {
    let mut scopes: Vec<_> = tree.elements().filter(|(_, element)| is_item(element)).collect();
    let mut items = Items { output, by_id: HashMap::default(), subjects: HashMap::default(), waiting: Vec::new() };
    if scopes.iter().any(|(_, element)| element.attribute("itemref").is_some()) {
        for (id, node) in tree.elements().filter_map(|(node, element)| Some((element.attribute("id")?, node))) {
            items.by_id.entry(id).or_insert(node);
        }
    }
    // An item that is a value gets its vocabulary from its owner. If it turns out to have none, it stands alone.
    scopes.sort_by_key(|(_, element)| element.attribute("itemprop").is_some());
    for (node, element) in scopes {
        items.subject(node, element, None)?;
        while let Some(item) = items.waiting.pop() {
            items.describe(item)?;
        }
    }
    Ok(())
}

fn is_item(element: &Element) -> bool {
    element.attribute("itemscope").is_some()
}

fn words<'a>(element: &'a Element, attribute: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    element.attribute(attribute).unwrap_or_default().split_ascii_whitespace()
}

fn vocabulary_of(class: &str) -> Rc<str> {
    let end = class.find('#').or_else(|| class.rfind('/')).map(|at| &class[..=at]);
    let known = REGISTRY.into_iter().find(|it| class.starts_with(it)).or(end.filter(|_| !class.ends_with("/hcard")));
    known.map_or_else(|| format!("{class}#").into(), Rc::from)
}

impl<'a> Items<'a, '_> {
    fn subject(&mut self, node: NodeId, element: &'a Element, vocabulary: Option<Rc<str>>) -> Result<Term> {
        if let Some(subject) = self.subjects.get(&node) {
            return Ok(subject.clone());
        }
        let subject =
            element.attribute("itemid").map_or_else(|| Ok(Term::fresh_blank()), |it| self.output.resource(it))?;
        self.output.spend(2 * size_of::<Item<'_>>())?;
        self.subjects.insert(node, subject.clone());
        self.waiting.push((node, element, subject.clone(), vocabulary));
        Ok(subject)
    }

    fn describe(&mut self, (item, element, subject, inherited): Item<'a>) -> Result<()> {
        let (tree, is_a, mut own) = (self.output.tree, Term::iri(rdf::TYPE.as_str()), None);
        for name in words(element, "itemtype") {
            if let Some(class) = self.output.absolute(name)? {
                self.output.add(&subject, &is_a, &class)?;
                own.get_or_insert_with(|| vocabulary_of(name));
            }
        }
        let vocabulary = own.or(inherited);
        let referred = words(element, "itemref").filter_map(|id| self.by_id.get(id).copied());
        let mut pending: Vec<_> = tree.children(item).chain(referred).collect();
        let mut seen = HashSet::from_iter([item]);
        while let Some(node) = pending.pop() {
            self.output.spend(VISIT)?;
            let Some(element) = tree.element(node).filter(|_| seen.insert(node)) else { continue };
            self.output.spend(VISIT * element.attributes.len() + element.attribute("itemprop").map_or(0, str::len))?;
            if !is_item(element) {
                pending.extend(tree.children(node));
            }
            if words(element, "itemprop").next().is_none() {
                continue;
            }
            let value = self.value(node, element, &vocabulary)?;
            for name in words(element, "itemprop") {
                let Some(property) = self.property(name, vocabulary.as_deref())? else { continue };
                self.output.add(&subject, &property, &value)?;
                let is_of_schema = || vocabulary.as_deref().is_some_and(|it| REGISTRY[..2].contains(&it));
                if name == "additionalType" && value.is_node() && is_of_schema() {
                    self.output.add(&subject, &is_a, &value)?;
                }
            }
        }
        Ok(())
    }

    fn property(&mut self, name: &str, vocabulary: Option<&str>) -> Result<Option<Term>> {
        if name.contains(':')
            && let Some(iri) = self.output.absolute(name)?
        {
            return Ok(Some(iri));
        }
        match vocabulary {
            Some(vocabulary) => self.output.absolute(&(vocabulary.to_owned() + &as_iri(name))),
            None => {
                Ok(Some(self.output.resource(&format!("#{name}"))?).filter(|it| it.kind() != crate::rdf::Kind::Blank))
            }
        }
    }

    fn value(&mut self, node: NodeId, element: &'a Element, vocabulary: &Option<Rc<str>>) -> Result<Term> {
        if is_item(element) {
            return self.subject(node, element, vocabulary.clone());
        }
        let (address, text, datatypes): (_, _, &[&str]) = match &*element.name.local {
            "a" | "area" | "link" => (element.attribute("href"), None, &[]),
            "audio" | "embed" | "iframe" | "img" | "source" | "track" | "video" => {
                (element.attribute("src"), None, &[])
            }
            "object" => (element.attribute("data"), None, &[]),
            "data" | "meter" => (None, element.attribute("value"), &["integer", "double"]),
            "time" => (None, element.attribute("datetime"), TIMES),
            _ => (None, None, &[]),
        };
        if let Some(address) = address {
            return self.output.resource(address);
        }
        // The standard has `content` only on `meta`, but schema.org's own examples put it on any element.
        let text =
            text.or(element.attribute("content")).map_or_else(|| self.output.text_of(node), |it| Ok(it.into()))?;
        let (tree, mut cost) = (self.output.tree, text.len());
        let ancestors = tree.ancestry(node).filter_map(|it| tree.element(it));
        let language = ancestors.inspect(|it| cost += 1 + it.attributes.len()).find_map(Element::language);
        self.output.spend(cost)?;
        self.output.inferred(&text, datatypes, language.and_then(language_tag).as_deref())
    }
}
