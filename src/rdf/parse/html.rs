//! The data in a web page: RDFa, Microdata and JSON-LD scripts, all as triples of one graph.
//!
//! html5ever builds the tree that a browser would. A page has no syntax errors, so it fails only at a limit, at a script
//! that is not JSON-LD, or where a statement would not be what its author wrote.

mod builder;
mod limits;
mod links;
mod literal;
mod microdata;
mod output;
mod plain;
mod rdfa;
mod tokens;
mod tree;

use oxigraph::io::RdfParser;
use serde::{Deserialize, Serialize};

use self::links::Links;
use self::output::Output;
pub use self::output::as_iri;
use self::tree::Tree;
use super::collect::Collector;
use super::{Reading, Syntax, json_ld};
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

/// Each may apply a large context.
const MAX_SCRIPTS: usize = 256;

/// A way to put data into a page.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Markup {
    Rdfa,
    Microdata,
    JsonLd,
}

impl Markup {
    pub const ALL: [Self; 3] = [Self::Rdfa, Self::Microdata, Self::JsonLd];
}

/// A parsed page.
pub struct WebPage<'a> {
    tree: Tree,
    reading: Reading<'a>,
}

impl<'a> WebPage<'a> {
    pub fn parse(document: &[u8], reading: Reading<'a>) -> Result<Self> {
        Ok(Self { tree: tokens::parse(document, reading.charset, reading.format == Syntax::Xhtml)?, reading })
    }

    /// The statements in these kinds of markup. All are in the reading's graph, whatever graphs a script names.
    pub fn statements(&self, wanted: &[Markup]) -> Result<Vec<Quad>> {
        let mut output = Output::new(&self.tree, self.reading.base, self.reading.graph)?;
        if wanted.contains(&Markup::Rdfa) {
            rdfa::extract(&self.tree, &mut output)?;
        }
        if wanted.contains(&Markup::Microdata) {
            microdata::extract(&self.tree, &mut output)?;
        }
        if wanted.contains(&Markup::JsonLd) {
            for Quad([subject, predicate, object, _]) in self.scripts(output.base())? {
                output.add(&subject, &predicate, &object)?;
            }
        }
        Ok(output.quads)
    }

    /// Where the page leads, and what it asks of the robot with this name.
    pub fn links(&self, robot: &str) -> Links<'_> {
        Links::of(&self.tree, robot)
    }

    /// <https://www.w3.org/TR/json-ld11/#embedding-json-ld-in-html-documents>
    fn scripts(&self, base: Option<&str>) -> Result<Vec<Quad>> {
        let mut collector = Collector::new(Term::default_graph(), true);
        let scripts = self.tree.elements().filter(|(_, element)| {
            let essence = || element.attribute("type")?.split(';').next();
            element.is("script") && essence().is_some_and(|it| it.trim().eq_ignore_ascii_case("application/ld+json"))
        });
        for (number, (script, _)) in (1..).zip(scripts) {
            if number > MAX_SCRIPTS {
                return Err(Error::TooLarge(format!("the page has more than {MAX_SCRIPTS} scripts of JSON-LD")));
            }
            let text: String = self.tree.descendants(script).filter_map(|node| self.tree.text(node)).collect();
            if text.trim().is_empty() {
                continue;
            }
            let parser = RdfParser::from_format(json_ld::JSON_LD);
            let parser = base.and_then(|base| parser.clone().with_base_iri(base).ok()).unwrap_or(parser);
            let parsed = json_ld::parse(text.as_bytes(), parser, self.reading.contexts.cloned(), &mut collector);
            parsed.map_err(|error| match error {
                Error::Syntax(cause) => Error::Syntax(format!("in the page's JSON-LD script {number}: {cause}")),
                other => other,
            })?;
        }
        Ok(collector.take())
    }
}

#[cfg(test)]
mod tests;
