//! The stated triples that rules are read from, and a record of what was asked of them.

use std::cell::RefCell;

use foldhash::HashSet;
use itertools::Itertools;

use crate::Error;
use crate::budget::Budget;
use crate::flow::Halt;
use crate::rdf::{Id, Term};
use crate::rules::atom::{Triple, UNBOUND};
use crate::rules::batch::Batch;
use crate::rules::facts::Facts;
use crate::rules::scope::Scope;
use crate::shapes::syntax::ShapesGraph;
use crate::store::Snapshot;

/// Patterns with a subject, a predicate or both.
#[derive(Default)]
pub(in crate::rules) struct Reads {
    patterns: HashSet<Triple>,
    predicates: HashSet<Id>,
    terms: HashSet<Term>,
}

impl Reads {
    pub(in crate::rules) fn has_any_of(&self, batch: &Batch) -> bool {
        let has = |pattern| self.patterns.contains(&pattern);
        batch.0.iter().any(|group| {
            let (predicate, mut subjects) = (group.predicate, group.triples().map(|[subject, ..]| subject));
            match [predicate, UNBOUND].map(|predicate| self.predicates.contains(&predicate)) {
                [false, false] => false,
                [false, true] => subjects.any(|it| has([it, UNBOUND, UNBOUND])),
                [true, _] => {
                    has([UNBOUND, predicate, UNBOUND])
                        || subjects.any(|it| has([it, predicate, UNBOUND]) || has([it, UNBOUND, UNBOUND]))
                        || group.triples().any(|[.., object]| has([UNBOUND, predicate, object]))
                }
            }
        })
    }
}

pub(super) struct Graph<'a> {
    snapshot: &'a Snapshot,
    scope: &'a Scope,
    budget: &'a Budget,
    reads: RefCell<Reads>,
}

pub(in crate::rules) fn term(namespace: &str, name: &str) -> Term {
    Term::iri(&[namespace, name].concat())
}

pub(super) fn invalid(cause: impl Into<String>) -> Halt {
    Error::Invalid(cause.into()).into()
}

impl<'a> Graph<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, scope: &'a Scope, budget: &'a Budget, reads: Reads) -> Self {
        Self { snapshot, scope, budget, reads: reads.into() }
    }

    pub(super) fn into_reads(self) -> Reads {
        self.reads.into_inner()
    }

    /// Each once. A pattern with a subject has no object.
    pub(super) fn triples(&self, pattern: [Option<&Term>; 3]) -> Result<Vec<[Term; 3]>, Halt> {
        let (ids, mut found, mut reads) =
            (pattern.map(|it| it.map_or(UNBOUND, Term::id)), Vec::new(), self.reads.borrow_mut());
        reads.patterns.insert(ids);
        reads.predicates.insert(ids[1]);
        for term in pattern.into_iter().flatten() {
            if !reads.terms.contains(term) {
                reads.terms.insert(term.clone());
            }
        }
        let Self { snapshot, scope, budget, .. } = *self;
        Facts { snapshot, scope, only_stated: true, budget, reached: &Default::default() }.each(
            ids,
            &mut |triple| {
                found.push(triple);
                Ok(())
            },
        )?;
        Ok(found.into_iter().sorted_unstable().dedup().map(|triple| triple.map(|id| Term::lent(id).clone())).collect())
    }

    pub(super) fn exactly_one(&self, node: &Term, name: &str) -> Result<Term, Halt> {
        self.one(node, name)?.ok_or_else(|| invalid(format!("it has no sh:{name}")))
    }
}

impl ShapesGraph for Graph<'_> {
    type Failure = Halt;

    fn objects(&self, node: &Term, predicate: &Term) -> Result<Vec<Term>, Halt> {
        Ok(self.triples([Some(node), Some(predicate), None])?.into_iter().map(|[.., object]| object).collect())
    }

    fn show(&self, term: &Term) -> String {
        format!("{:.200}", term.to_string())
    }
}
