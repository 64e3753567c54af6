//! Solution mappings: <https://www.w3.org/TR/sparql11-query/#sparqlSolutions>.

use std::collections::HashMap;
use std::rc::Rc;

use oxigraph::model::{BlankNode, Term, Triple, Variable};
use spargebra::term::{TermPattern, TriplePattern};

use crate::rows::hash_of;

/// Sorted by name. A pattern's blank node is bound like a variable, under a name that starts with `_:`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Solution(Vec<Rc<(String, Term)>>);

impl Solution {
    pub fn get(&self, name: &str) -> Option<&Term> {
        self.0.iter().find(|binding| binding.0 == name).map(|binding| &binding.1)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.0.iter().map(|binding| &binding.1)
    }

    /// Binds `name`, unless it has another value already.
    pub fn with(&self, name: &str, term: &Term) -> Option<Self> {
        self.merge(&Self(vec![Rc::new((name.to_owned(), term.clone()))]))
    }

    pub fn compatible(&self, other: &Self) -> bool {
        self.0.iter().all(|binding| other.get(&binding.0).is_none_or(|term| *term == binding.1))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|binding| other.get(&binding.0).is_some())
    }

    pub fn merge(&self, other: &Self) -> Option<Self> {
        self.compatible(other).then(|| {
            let mut bindings = self.0.clone();
            bindings.extend(other.0.iter().filter(|binding| self.get(&binding.0).is_none()).cloned());
            bindings.sort_by(|left, right| left.0.cmp(&right.0));
            Self(bindings)
        })
    }

    pub fn keep(&self, wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|binding| wanted(&binding.0)).cloned().collect())
    }

    pub fn project(&self, variables: &[Variable]) -> Self {
        self.keep(|name| variables.iter().any(|variable| variable.as_str() == name))
    }

    /// A template's triple, unless a variable is unbound or RDF does not allow a term in its position.
    pub fn instantiate(&self, template: &TriplePattern, mint: u64) -> Option<[Term; 3]> {
        let term = |pattern: &TermPattern| match pattern {
            TermPattern::NamedNode(iri) => Some(iri.clone().into()),
            TermPattern::Literal(literal) => Some(literal.clone().into()),
            TermPattern::Variable(variable) => self.get(variable.as_str()).cloned(),
            TermPattern::BlankNode(label) => Some(minted(hash_of((mint, label)))),
            TermPattern::Triple(triple) => triple_term(self.instantiate(triple, mint)?),
        };
        let triple = [term(&template.subject)?, term(&template.predicate.clone().into())?, term(&template.object)?];
        triple_term(triple.clone()).map(|_| triple)
    }
}

/// `None` unless RDF allows each term in its position.
pub fn triple_term([subject, predicate, object]: [Term; 3]) -> Option<Term> {
    Triple::from_terms(subject, predicate, object).ok().map(Into::into)
}

pub fn components(triple: &Triple) -> [Term; 3] {
    [triple.subject.clone().into(), triple.predicate.clone().into(), triple.object.clone()]
}

pub fn minted(mint: u64) -> Term {
    BlankNode::new_unchecked(format!("minted{mint:x}")).into()
}

/// Numbers the copies of each solution, so that what is minted for one differs from all others and stays with it.
#[derive(Default)]
pub struct Minter(HashMap<Solution, usize>);

impl Minter {
    pub fn next(&mut self, solution: &Solution) -> u64 {
        let copies = self.0.entry(solution.clone()).or_default();
        *copies += 1;
        hash_of((solution, *copies))
    }
}
