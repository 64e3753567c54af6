//! Property paths: <https://www.w3.org/TR/sparql11-query/#PropertyPathPatterns>.

use indexmap::IndexSet;
use oxigraph::model::{NamedNode, Term};
use spargebra::algebra::PropertyPathExpression as Path;

use super::{Context, Judged};

type Pair = [Term; 2];

fn swapped(pairs: Vec<Pair>) -> Vec<Pair> {
    pairs.into_iter().map(|[start, end]| [end, start]).collect()
}

impl Context<'_> {
    /// The bag of pairs that `path` connects. An end is a constant, or `None` for a variable.
    pub fn path(self, start: Option<&Term>, path: &Path, end: Option<&Term>) -> Judged<Vec<Pair>> {
        let mut pairs = match path {
            Path::NamedNode(predicate) => self.links(|other| other == predicate),
            Path::NegatedPropertySet(excluded) => self.links(|other| !excluded.contains(other)),
            Path::Reverse(inner) => swapped(self.path(end, inner, start)?),
            Path::Alternative(left, right) => [self.path(start, left, end)?, self.path(start, right, end)?].concat(),
            Path::Sequence(first, second) => {
                let (firsts, seconds) = (self.path(start, first, None)?, self.path(None, second, end)?);
                self.spend(firsts.len() * seconds.len())?;
                let mut pairs = Vec::new();
                for [from, middle] in &firsts {
                    let onward = seconds.iter().filter(|[other, _]| other == middle);
                    pairs.extend(onward.map(|[_, to]| [from.clone(), to.clone()]));
                }
                pairs
            }
            Path::ZeroOrOne(inner) => self.repeat(start, inner, end, true, false)?,
            Path::ZeroOrMore(inner) => self.repeat(start, inner, end, true, true)?,
            Path::OneOrMore(inner) => self.repeat(start, inner, end, false, true)?,
        };
        self.spend(pairs.len() + 1)?;
        pairs.retain(|[from, to]| start.is_none_or(|start| start == from) && end.is_none_or(|end| end == to));
        Ok(pairs)
    }

    fn links(self, wanted: impl Fn(&NamedNode) -> bool) -> Vec<Pair> {
        let matching = self.graph.iter().filter(|triple| matches!(&triple[1], Term::NamedNode(iri) if wanted(iri)));
        matching.map(|[subject, _, object]| [subject.clone(), object.clone()]).collect()
    }

    /// The set of pairs connected by one `step`, and also by none if `zero`, and by several if `more`.
    fn repeat(
        self,
        start: Option<&Term>,
        step: &Path,
        end: Option<&Term>,
        zero: bool,
        more: bool,
    ) -> Judged<Vec<Pair>> {
        let origins: IndexSet<&Term> = match (start, end) {
            (Some(start), _) => [start].into(),
            (None, Some(_)) => {
                return self.repeat(end, &Path::Reverse(step.clone().into()), None, zero, more).map(swapped);
            }
            (None, None) => self.graph.iter().flat_map(|[subject, _, object]| [subject, object]).collect(),
        };
        let mut pairs = Vec::new();
        for origin in origins {
            let mut reached: IndexSet<Term> = zero.then(|| origin.clone()).into_iter().collect();
            let mut pending = vec![origin.clone()];
            while let Some(node) = pending.pop() {
                for [_, next] in self.path(Some(&node), step, None)? {
                    if reached.insert(next.clone()) && more {
                        pending.push(next);
                    }
                }
            }
            pairs.extend(reached.into_iter().map(|node| [origin.clone(), node]));
        }
        Ok(pairs)
    }
}
