//! Paths in RDF: <https://www.w3.org/TR/shacl/#property-paths>.

use spargebra::algebra::PropertyPathExpression as Expression;
use spargebra::term::NamedNode;

use super::ShapesGraph;
use crate::Error;
use crate::rdf::{Kind, Term};
use crate::shapes::path::MOST_STEPS;
use crate::shapes::vocabulary::{FIRST, NIL, REST, sh};
use crate::work::deeper;

type Triples = Vec<[Term; 3]>;

type Wrap = fn(Box<Expression>) -> Expression;

const UNARY: [(&str, Wrap); 4] = [
    ("inversePath", Expression::Reverse),
    ("zeroOrMorePath", Expression::ZeroOrMore),
    ("oneOrMorePath", Expression::OneOrMore),
    ("zeroOrOnePath", Expression::ZeroOrOne),
];

/// Adds the triples that it reads. Their number bounds a path that contains itself, or one part many times.
pub(super) fn expression<G: ShapesGraph + ?Sized>(
    graph: &G,
    node: &Term,
    triples: &mut Triples,
) -> Result<Expression, G::Failure> {
    if triples.len() > 2 * MOST_STEPS {
        return Err(Error::Invalid(format!("its path contains itself, or has more than {MOST_STEPS} parts")).into());
    }
    if node.kind() == Kind::Iri && *node != *NIL {
        return Ok(NamedNode::new_unchecked(node.text().as_str()).into());
    }
    if !graph.objects(node, &FIRST)?.is_empty() {
        return combined(graph, "path", node, Expression::Sequence, triples);
    }
    if let Some(list) = graph.one(node, "alternativePath")? {
        triples.push([node.clone(), sh("alternativePath"), list.clone()]);
        return combined(graph, "alternativePath", &list, Expression::Alternative, triples);
    }
    for (name, wrap) in UNARY {
        if let Some(inner) = graph.one(node, name)? {
            triples.push([node.clone(), sh(name), inner.clone()]);
            return Ok(wrap(deeper(|| expression(graph, &inner, triples))?.into()));
        }
    }
    Err(graph.misfit("path", "a predicate, a list of paths, or a path such as [ sh:inversePath … ]", node))
}

fn combined<G: ShapesGraph + ?Sized>(
    graph: &G,
    name: &str,
    list: &Term,
    combine: fn(Box<Expression>, Box<Expression>) -> Expression,
    triples: &mut Triples,
) -> Result<Expression, G::Failure> {
    let cells = graph.cells(list)?.ok_or_else(|| graph.misfit(name, "a well-formed list", list))?;
    let mut parts = Vec::new();
    for (place, [cell, member]) in cells.iter().enumerate() {
        let rest = cells.get(place + 1).map_or(&*NIL, |[next, _]| next);
        triples.extend([[cell, &FIRST, member], [cell, &REST, rest]].map(|triple| triple.map(Term::clone)));
        parts.push(deeper(|| expression(graph, member, triples))?);
    }
    let whole = parts.into_iter().reduce(|left, right| combine(left.into(), right.into()));
    whole.ok_or_else(|| graph.misfit(name, "a list of paths", list))
}
