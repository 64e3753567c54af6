//! The attributes of an element that RDFa reads.

use html5ever::ns;

use crate::rdf::parse::html::tree::Element;

#[derive(Default)]
pub(super) struct Attributes<'a> {
    pub about: Option<&'a str>,
    pub resource: Option<&'a str>,
    pub href: Option<&'a str>,
    pub src: Option<&'a str>,
    /// `typeof`.
    pub classes: Option<&'a str>,
    pub property: Option<&'a str>,
    pub rel: Option<&'a str>,
    pub rev: Option<&'a str>,
    pub is_in_list: bool,
    pub content: Option<&'a str>,
    pub datetime: Option<&'a str>,
    pub datatype: Option<&'a str>,
    pub language: Option<&'a str>,
    pub vocab: Option<&'a str>,
    pub prefix: Option<&'a str>,
    /// The prefixes that `xmlns:` declares, with their IRIs.
    pub namespaces: Vec<(&'a str, &'a str)>,
}

impl<'a> Attributes<'a> {
    pub(super) fn of(element: &'a Element) -> Self {
        let mut given = Self::default();
        for attribute in &element.attributes {
            let value = Some(&*attribute.value);
            match &*attribute.name.local {
                "about" => given.about = value,
                "resource" => given.resource = value,
                "href" if attribute.name.ns == ns!() => given.href = value,
                "src" => given.src = value,
                "typeof" => given.classes = value,
                "property" => given.property = value,
                "rel" => given.rel = value,
                "rev" => given.rev = value,
                "inlist" => given.is_in_list = true,
                "content" => given.content = value,
                "datetime" => given.datetime = value,
                "datatype" => given.datatype = value,
                "lang" | "xml:lang" => given.language = element.language(),
                "vocab" => given.vocab = value,
                "prefix" => given.prefix = value,
                name => given.namespaces.extend(name.strip_prefix("xmlns:").zip(value)),
            }
        }
        // Beside `property`, plain words such as "nofollow" are HTML's own.
        if given.property.is_some() {
            [given.rel, given.rev] = [given.rel, given.rev].map(|list| list.filter(|it| it.contains(':')));
        }
        given
    }

    pub(super) fn has_relations(&self) -> bool {
        self.rel.is_some() || self.rev.is_some()
    }

    pub(super) fn has_predicates(&self) -> bool {
        self.property.is_some() || self.classes.is_some() || self.has_relations()
    }

    pub(super) fn has_resource(&self) -> bool {
        self.about.or(self.resource).or(self.href).or(self.src).is_some()
    }
}
