//! A triple rule as a CONSTRUCT query, from its node expressions: <https://www.w3.org/TR/shacl-af/#node-expressions>.

use itertools::Itertools;

use super::graph::{Graph, invalid, term};
use crate::flow::Halt;
use crate::rdf::{Kind, Term};
use crate::rules::sets::SH;
use crate::shapes::syntax::ShapesGraph;

/// Expressions in one rule. A cycle among them ends here too.
const MOST_PARTS: usize = 64;

pub(super) struct Expressions<'a> {
    graph: &'a Graph<'a>,
    parts: usize,
}

/// A term in SPARQL's syntax.
pub(super) fn written(term: &Term) -> Result<String, Halt> {
    match term.has_blank_node() {
        true => Err(invalid("a blank node stands where an IRI or a literal must")),
        false => Ok(term.to_string()),
    }
}

impl<'a> Expressions<'a> {
    pub(super) fn construct(graph: &'a Graph<'a>, nodes: &[Term; 3]) -> Result<String, Halt> {
        let (mut this, mut pattern) = (Self { graph, parts: 0 }, String::new());
        let template: Vec<_> = nodes.iter().map(|node| this.expression(node, &mut pattern)).try_collect()?;
        Ok(format!("CONSTRUCT {{ {} }} WHERE {{ {pattern}}}", template.join(" ")))
    }

    fn count(&mut self) -> Result<usize, Halt> {
        self.parts += 1;
        if self.parts > MOST_PARTS {
            Err(invalid(format!("it has more than {MOST_PARTS} parts")))
        } else {
            Ok(self.parts)
        }
    }

    /// The constant or variable that has the expression's values, once `pattern` has what is added to it.
    fn expression(&mut self, node: &Term, pattern: &mut String) -> Result<String, Halt> {
        let variable = format!("?value{}", self.count()?);
        if node.kind() != Kind::Blank {
            return if *node == term(SH, "this") { Ok("$this".into()) } else { written(node) };
        }
        if let Some(path) = self.graph.one(node, "path")? {
            let start =
                self.expression(&self.graph.one(node, "nodes")?.unwrap_or_else(|| term(SH, "this")), pattern)?;
            *pattern += &format!("{start} {} {variable} . ", self.graph.path(&path)?.0);
            return Ok(variable);
        }
        let (name, list, separator) = match (self.graph.one(node, "union")?, self.graph.one(node, "intersection")?) {
            (Some(list), None) => ("union", list, "UNION "),
            (None, Some(list)) => ("intersection", list, ""),
            _ => {
                return Err(invalid(
                    "of node expressions, only constants, sh:this, sh:path, sh:union and sh:intersection are supported",
                ));
            }
        };
        let mut groups = Vec::new();
        for member in self.graph.list(name, &list)? {
            let mut group = String::new();
            let value = self.expression(&member, &mut group)?;
            groups.push(format!("{{ {group} BIND({value} AS {variable}) }} "));
        }
        *pattern += &groups.join(separator);
        Ok(variable)
    }
}
