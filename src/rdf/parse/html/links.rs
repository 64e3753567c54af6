//! What a crawler reads in a page beside its data.

use super::tree::{Element, Tree};
use crate::rdf::format_of;

/// The references are as the page has them.
pub struct Links<'a> {
    /// That of the `base` element.
    pub base: Option<&'a str>,
    /// Other pages, and documents that the page names as its data.
    pub targets: Vec<&'a str>,
    /// The values of the `meta` elements for robots, such as `noindex, nofollow`.
    pub directives: Vec<&'a str>,
}

impl<'a> Links<'a> {
    pub(super) fn of(tree: &'a Tree, robot: &str) -> Self {
        let mut links = Self { base: tree.base(), targets: Vec::new(), directives: Vec::new() };
        for (_, element) in tree.elements() {
            links.targets.extend(target(element).filter(|_| !element.lists("rel", "nofollow")));
            if element.is("meta") && (element.lists("name", "robots") || element.lists("name", robot)) {
                links.directives.extend(element.attribute("content"));
            }
        }
        links
    }
}

fn target(element: &Element) -> Option<&str> {
    let is_data = || element.attribute("type").is_some_and(|it| format_of(it, "").is_some() && it != "text/xml");
    let leads_on = || ["next", "prev", "describedby", "meta"].iter().any(|it| element.lists("rel", it));
    match &*element.name.local {
        "a" | "area" => element.attribute("href"),
        "link" if is_data() || leads_on() => element.attribute("href"),
        "script" if is_data() => element.attribute("src"),
        "frame" | "iframe" => element.attribute("src"),
        "meta" if element.lists("http-equiv", "refresh") => {
            Some(element.attribute("content")?.split_once('=')?.1.trim().trim_matches(['"', '\'']))
        }
        _ => None,
    }
}
