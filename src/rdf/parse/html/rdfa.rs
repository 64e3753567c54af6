//! RDFa 1.1 in HTML. The steps are those of <https://www.w3.org/TR/rdfa-core/#s_sequence>, with the additions of
//! <https://www.w3.org/TR/html-rdfa/#additional-rdfa-processing-rules>.

mod attributes;
mod copying;
mod names;

use indexmap::IndexMap;
use oxigraph::model::vocab::rdf;

use self::attributes::Attributes;
use self::names::{Names, Terms};
use super::literal::{TIMES, descend, language_tag};
use super::output::Output;
use super::tree::{DOCUMENT, Element, NodeId, Tree};
use crate::Result;
use crate::rdf::Term;
use crate::rdf::parse::validity::needs_a_language;

const RDFA: &str = "http://www.w3.org/ns/rdfa#";

/// A resource, and the element from which on it has been the one that is spoken of. Its lists last as far as that element.
#[derive(Clone, Copy)]
struct Topic<'c> {
    term: &'c Term,
    since: NodeId,
}

/// The predicates of `rel` and `rev`.
#[derive(Default)]
struct Relations {
    forward: Terms,
    reverse: Terms,
    is_list: bool,
}

/// The standard's evaluation context, less the mappings.
#[derive(Clone, Copy)]
struct Context<'c> {
    parent_object: Topic<'c>,
    /// The relations that wait for objects, and their subject.
    incomplete: Option<(Topic<'c>, &'c Relations)>,
    language: Option<&'c str>,
    depth: usize,
}

/// What steps 5 and 6 find. Without a subject of its own, an element speaks of the parent object.
#[derive(Default)]
struct Resources {
    subject: Option<Term>,
    object: Option<Term>,
    typed: Option<Term>,
    /// That of `resource`, `href` or `src`, if it is left for `property`.
    target: Option<Term>,
}

struct Processor<'a, 'o> {
    output: &'o mut Output<'a>,
    names: Names<'a>,
    is_a: Term,
    /// By [`Topic::since`], subject and predicate.
    lists: IndexMap<(NodeId, Term, Term), Vec<Term>>,
}

pub(super) fn extract<'a>(tree: &'a Tree, output: &mut Output<'a>) -> Result<()> {
    let (page, is_a) = (output.resource("")?, Term::iri(rdf::TYPE.as_str()));
    let parent_object = Topic { term: &page, since: DOCUMENT };
    let mut processor = Processor { output, names: Names::default(), is_a, lists: IndexMap::new() };
    processor.children(tree, DOCUMENT, Context { parent_object, incomplete: None, language: None, depth: 0 })?;
    let [first, rest, nil] = [rdf::FIRST, rdf::REST, rdf::NIL].map(|it| Term::iri(it.as_str()));
    for ((_, subject, predicate), items) in processor.lists {
        let mut tail = nil.clone();
        for item in items.iter().rev() {
            let cell = Term::fresh_blank();
            output.add(&cell, &first, item)?;
            output.add(&cell, &rest, &tail)?;
            tail = cell;
        }
        output.add(&subject, &predicate, &tail)?;
    }
    copying::copy_patterns(output)
}

impl<'a> Processor<'a, '_> {
    fn children(&mut self, tree: &'a Tree, parent: NodeId, context: Context<'_>) -> Result<()> {
        let inner = Context { depth: context.depth + 1, ..context };
        let mut elements = tree.children(parent).filter_map(|node| Some((node, tree.element(node)?)));
        elements.try_for_each(|(node, element)| descend(inner.depth, || self.element(node, element, inner)))
    }

    fn element(&mut self, node: NodeId, element: &'a Element, context: Context<'_>) -> Result<()> {
        let tree = self.output.tree;
        if element.attributes.is_empty() {
            return self.children(tree, node, context);
        }
        let given = Attributes::of(element);
        let scope = self.names.enter(&given, self.output)?;
        let language = given.language.map(language_tag);
        let context = Context { language: language.as_ref().map_or(context.language, Option::as_deref), ..context };
        let is_idle_link = || context.incomplete.is_none() && tree.children(node).all(|it| tree.element(it).is_none());
        if given.has_predicates() || given.has_resource() && !is_idle_link() {
            self.statements(node, element, &given, context)?;
        } else {
            self.children(tree, node, context)?;
        }
        self.names.leave(scope);
        Ok(())
    }

    /// Steps 5 to 13.
    fn statements(
        &mut self,
        node: NodeId,
        element: &Element,
        given: &Attributes<'a>,
        outer: Context<'_>,
    ) -> Result<()> {
        let Resources { subject, mut object, typed, target } = self.resources(element, given, outer)?;
        if subject.is_none() && !given.has_predicates() {
            return self.children(self.output.tree, node, outer);
        }
        let own = subject.as_ref().filter(|&term| term != outer.parent_object.term);
        let subject = own.map_or(outer.parent_object, |term| Topic { term, since: node });
        if let Some(typed) = &typed {
            for class in self.names.classes(given.classes, self.output)? {
                self.output.add(typed, &self.is_a, &class)?;
            }
        }
        let mut relations = Relations { is_list: given.is_in_list, ..Relations::default() };
        let is_hanging = given.has_relations() && object.is_none();
        if given.has_relations() {
            relations.forward = self.names.predicates(given.rel, given.property.is_some(), self.output)?;
            relations.reverse = self.names.predicates(given.rev, given.property.is_some(), self.output)?;
            match &object {
                Some(object) => self.relate(subject, &relations, object)?,
                None => object = Some(Term::fresh_blank()),
            }
            for predicate in relations.forward.iter().filter(|_| relations.is_list) {
                self.list(subject, predicate)?;
            }
        }
        let properties = self.names.predicates(given.property, false, self.output)?;
        if !properties.is_empty() {
            let resource = target.or(typed.filter(|_| given.about.is_none()));
            let value = self.value(node, element, given, resource, outer.language)?;
            self.relate(subject, &Relations { forward: properties, reverse: Terms::new(), ..relations }, &value)?;
        }
        if let Some((waiting, relations)) = outer.incomplete {
            self.relate(waiting, relations, subject.term)?;
        }
        let parent_object = object.as_ref().map_or(subject, |term| Topic { term, since: node });
        let incomplete = is_hanging.then_some((subject, &relations));
        self.children(self.output.tree, node, Context { parent_object, incomplete, ..outer })
    }

    /// Steps 5 and 6.
    fn resources(&mut self, element: &Element, given: &Attributes<'a>, context: Context<'_>) -> Result<Resources> {
        let page = || (context.depth == 1).then(|| context.parent_object.term.clone());
        let about = self.names.resource(given.about, self.output)?;
        let mut target = self.names.resource(given.resource, self.output)?;
        if let (None, Some(address)) = (&target, given.href.or(given.src)) {
            target = Some(self.output.resource(address)?);
        }
        let has_classes = given.classes.is_some();
        let has_value = given.content.is_some() || given.datatype.is_some();
        if !given.has_relations() && (given.property.is_none() || has_value) {
            let implied = || match element.is("head") || element.is("body") {
                true => context.parent_object.term.clone(),
                false => Term::fresh_blank(),
            };
            let subject = about.or(target).or_else(page).or_else(|| has_classes.then(implied));
            return Ok(Resources { typed: subject.clone().filter(|_| has_classes), subject, ..Resources::default() });
        }
        let subject = about.or_else(page);
        let is_object_typed = has_classes && subject.is_none();
        let typed = has_classes.then(|| subject.clone().or(target.clone()).unwrap_or_else(Term::fresh_blank));
        let typed_object = typed.clone().filter(|_| is_object_typed);
        Ok(match given.has_relations() {
            true => Resources { subject, object: target.or(typed_object), typed, target: None },
            false => Resources { subject, object: typed_object, typed, target },
        })
    }

    /// Step 11. `resource` is the value unless the element asks for a literal.
    fn value(
        &mut self,
        node: NodeId,
        element: &Element,
        given: &Attributes<'a>,
        resource: Option<Term>,
        language: Option<&str>,
    ) -> Result<Term> {
        let stated = given.content.or(given.datetime);
        if let (Some(resource), None, None) = (resource, stated, given.datatype) {
            return Ok(resource);
        }
        let datatype = self.names.predicates(given.datatype, false, self.output)?.first().map(Term::text);
        let datatype = datatype.as_deref().filter(|it| !needs_a_language(it));
        let text = match (datatype, stated) {
            (Some(it), _) if it == rdf::XML_LITERAL.as_str() => self.output.xml_of(node)?.into(),
            (Some(it), None) if it == rdf::HTML.as_str() => self.output.html_of(node)?.into(),
            (_, Some(stated)) => stated.into(),
            (_, None) => self.output.text_of(node)?,
        };
        let is_time = given.content.is_none() && (given.datetime.is_some() || element.is("time"));
        match datatype {
            Some(datatype) => self.output.typed(&text, datatype),
            None if is_time && given.datatype.is_none() => self.output.inferred(&text, TIMES, language),
            None => self.output.plain(&text, language),
        }
    }

    fn relate(&mut self, subject: Topic<'_>, relations: &Relations, object: &Term) -> Result<()> {
        for predicate in &relations.forward {
            match relations.is_list {
                true => self.list(subject, predicate)?.push(object.clone()),
                false => self.output.add(subject.term, predicate, object)?,
            }
        }
        relations.reverse.iter().try_for_each(|predicate| self.output.add(object, predicate, subject.term))
    }

    fn list(&mut self, subject: Topic<'_>, predicate: &Term) -> Result<&mut Vec<Term>> {
        self.output.spend(size_of::<(NodeId, Term, Term, Vec<Term>)>())?;
        Ok(self.lists.entry((subject.since, subject.term.clone(), predicate.clone())).or_default())
    }
}
