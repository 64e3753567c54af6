//! Paths in RDF: <https://www.w3.org/TR/shacl/#property-paths>.

use itertools::Itertools;
use spargebra::algebra::PropertyPathExpression as Expression;
use spargebra::term::NamedNode;

use super::Reader;
use crate::rdf::{Kind, Term};
use crate::shapes::deeper;
use crate::shapes::graph::FORWARD;
use crate::shapes::path::{Automaton, MOST_STEPS, Path};
use crate::shapes::vocabulary::{FIRST, NIL, REST, sh};
use crate::{Error, Result};

type Triples = Vec<[Term; 3]>;

type Wrap = fn(Box<Expression>) -> Expression;

const UNARY: [(&str, Wrap); 4] = [
    ("inversePath", Expression::Reverse),
    ("zeroOrMorePath", Expression::ZeroOrMore),
    ("oneOrMorePath", Expression::OneOrMore),
    ("zeroOrOnePath", Expression::ZeroOrOne),
];

impl Reader<'_> {
    pub(super) fn path(&self, node: Term) -> Result<Path> {
        let mut triples = Vec::new();
        let expression = self.expression(&node, &mut triples)?;
        let triples = triples.into_iter().unique().collect();
        Ok(Path { automaton: Automaton::new(&expression)?, expression, node, triples })
    }

    /// Adds the triples that it reads. Their number bounds a path that contains itself, or one part many times.
    fn expression(&self, node: &Term, triples: &mut Triples) -> Result<Expression> {
        if triples.len() > 2 * MOST_STEPS {
            return Err(Error::Invalid(format!("its path contains itself, or has more than {MOST_STEPS} parts")));
        }
        if node.kind() == Kind::Iri && *node != *NIL {
            return Ok(NamedNode::new_unchecked(node.text().as_str()).into());
        }
        if !self.related(node, &FIRST, FORWARD)?.is_empty() {
            return self.combined("path", node, Expression::Sequence, triples);
        }
        if let Some(list) = self.one(node, "alternativePath")? {
            triples.push([node.clone(), sh("alternativePath"), list.clone()]);
            return self.combined("alternativePath", &list, Expression::Alternative, triples);
        }
        for (name, wrap) in UNARY {
            if let Some(inner) = self.one(node, name)? {
                triples.push([node.clone(), sh(name), inner.clone()]);
                return Ok(wrap(deeper(|| self.expression(&inner, triples))?.into()));
            }
        }
        Err(self.misfit("path", "a predicate, a list of paths, or a path such as [ sh:inversePath … ]", node))
    }

    fn combined(
        &self,
        name: &str,
        list: &Term,
        combine: fn(Box<Expression>, Box<Expression>) -> Expression,
        triples: &mut Triples,
    ) -> Result<Expression> {
        let (cells, mut parts) = (self.cells(name, list)?, Vec::new());
        for (place, [cell, member]) in cells.iter().enumerate() {
            let rest = cells.get(place + 1).map_or(&*NIL, |[next, _]| next);
            triples.extend([[cell, &FIRST, member], [cell, &REST, rest]].map(|triple| triple.map(Term::clone)));
            parts.push(deeper(|| self.expression(member, triples))?);
        }
        let whole = parts.into_iter().reduce(|left, right| combine(left.into(), right.into()));
        whole.ok_or_else(|| self.misfit(name, "a list of paths", list))
    }
}
