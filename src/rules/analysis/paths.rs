//! The atoms and uses of property paths.

use std::sync::Arc;

use spargebra::algebra::PropertyPathExpression as Path;

use super::part::{Open, Part};
use super::{Analysis, limited};
use crate::Result;
use crate::rdf::Term;
use crate::rules::atom::{Argument, Atom, Link};
use crate::work::deeper;

impl Analysis<'_> {
    pub(super) fn path(&mut self, path: &Path, [first, last]: [Argument; 2]) -> Result<Part> {
        let part = deeper(|| -> Result<Part> {
            self.is_exact &= !matches!(path, Path::Alternative(..) | Path::NegatedPropertySet(_) | Path::ZeroOrOne(_));
            Ok(match path {
                Path::NamedNode(iri) => Part::of_triple([first, Argument::Constant(iri.into()), last]),
                Path::NegatedPropertySet(_) => Part::of_triple([first, self.fresh(), last]),
                Path::Reverse(inner) => self.path(inner, [last, first])?,
                Path::Sequence(left, right) => {
                    let middle = self.fresh();
                    self.path(left, [first, middle.clone()])?.join(self.path(right, [middle, last])?)
                }
                Path::Alternative(left, right) => {
                    self.path(left, [first.clone(), last.clone()])?.or(self.path(right, [first, last])?)
                }
                Path::ZeroOrOne(inner) => self.path(inner, [first.clone(), last.clone()])?.or(self.zero([first, last])),
                Path::OneOrMore(inner) if matches!(**inner, Path::NamedNode(_)) => {
                    let (middle, links) = (self.fresh(), self.links(inner));
                    self.path(inner, [first, middle.clone()])?.join(self.reach([middle, last], links))
                }
                Path::ZeroOrMore(inner) | Path::OneOrMore(inner) => {
                    self.is_exact &= matches!(path, Path::ZeroOrMore(_));
                    let links = self.links(inner);
                    let mut part = self.reach([first.clone(), last.clone()], links);
                    if may_be_empty(path) {
                        part.uses.append(&mut self.zero([first, last]).uses);
                    }
                    part
                }
            })
        })?;
        limited(part)
    }

    /// The edges that a path is made of.
    fn links(&mut self, path: &Path) -> Arc<[Link]> {
        let (mut links, mut pending) = (Vec::new(), vec![(path, true)]);
        while let Some((path, is_forward)) = pending.pop() {
            self.is_exact &= matches!(path, Path::NamedNode(_) | Path::Reverse(_) | Path::Alternative(..));
            match path {
                Path::NamedNode(iri) => links.push(Link { predicate: Some(Term::from(iri)), is_forward }),
                Path::NegatedPropertySet(_) => links.push(Link { predicate: None, is_forward }),
                Path::Reverse(inner) => pending.push((inner, !is_forward)),
                Path::Sequence(left, right) | Path::Alternative(left, right) => {
                    pending.extend([(&**left, is_forward), (&**right, is_forward)]);
                }
                Path::ZeroOrMore(inner) | Path::OneOrMore(inner) | Path::ZeroOrOne(inner) => {
                    pending.push((inner, is_forward))
                }
            }
        }
        links.into()
    }

    /// An edge matters if the one end reaches it, and it reaches the other. A key needs only one of those ends.
    pub(super) fn reach(&mut self, [first, last]: [Argument; 2], links: Arc<[Link]>) -> Part {
        let mut part = Part::of_atom(Atom::Reach([first.clone(), last.clone()], Arc::clone(&links)));
        for Link { predicate, is_forward } in links.iter() {
            let (near, far) = (self.fresh(), self.fresh());
            let predicate = predicate.clone().map_or_else(|| self.fresh(), Argument::Constant);
            let mut pattern = [near.clone(), predicate, far.clone()];
            let mut sides =
                [[first.clone(), near], [far, last.clone()]].map(|ends| Atom::Reach(ends, Arc::clone(&links)));
            if !is_forward {
                pattern.reverse();
            }
            if first.constant().is_some() {
                sides.reverse();
            }
            let (mut open, [listed, tested]) = (Open::new(pattern), sides);
            (open.done.context, open.done.tests) = (vec![listed], vec![tested]);
            part.uses.push(open);
        }
        part
    }

    fn zero(&mut self, ends: [Argument; 2]) -> Part {
        let mut part = Part::default();
        for place in [0, 2].into_iter().filter(|_| ends.iter().all(|end| end.variable().is_some())) {
            let mut pattern = [(); 3].map(|()| self.fresh());
            pattern[place] = ends[0].clone();
            part.uses.push(Open { ends: Some(ends.clone()), ..Open::new(pattern) });
        }
        part
    }
}

fn may_be_empty(path: &Path) -> bool {
    deeper(|| match path {
        Path::ZeroOrMore(_) | Path::ZeroOrOne(_) => true,
        Path::Reverse(inner) | Path::OneOrMore(inner) => may_be_empty(inner),
        Path::Alternative(left, right) => may_be_empty(left) || may_be_empty(right),
        Path::Sequence(left, right) => may_be_empty(left) && may_be_empty(right),
        Path::NamedNode(_) | Path::NegatedPropertySet(_) => false,
    })
}
