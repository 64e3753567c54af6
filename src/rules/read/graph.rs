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
use crate::rules::sets::RDF;
use crate::store::Snapshot;

/// The most members of a list that a rule is made from.
const LONGEST_LIST: usize = 10_000;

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
    list: [Term; 3],
}

pub(in crate::rules) fn term(namespace: &str, name: &str) -> Term {
    Term::iri(&[namespace, name].concat())
}

pub(super) fn invalid(cause: impl Into<String>) -> Halt {
    Error::Invalid(cause.into()).into()
}

impl<'a> Graph<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, scope: &'a Scope, budget: &'a Budget, reads: Reads) -> Self {
        Self {
            snapshot,
            scope,
            budget,
            reads: reads.into(),
            list: ["first", "rest", "nil"].map(|name| term(RDF, name)),
        }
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

    pub(super) fn objects(&self, subject: &Term, predicate: &Term) -> Result<Vec<Term>, Halt> {
        Ok(self.triples([Some(subject), Some(predicate), None])?.into_iter().map(|[.., object]| object).collect())
    }

    pub(super) fn at_most_one(&self, subject: &Term, predicate: &Term) -> Result<Option<Term>, Halt> {
        self.objects(subject, predicate)?
            .into_iter()
            .at_most_one()
            .map_err(|_| invalid(format!("it has several {predicate}")))
    }

    pub(super) fn one(&self, subject: &Term, predicate: &Term) -> Result<Term, Halt> {
        self.at_most_one(subject, predicate)?.ok_or_else(|| invalid(format!("it has no {predicate}")))
    }

    pub(super) fn list(&self, head: &Term) -> Result<Vec<Term>, Halt> {
        let ([first, rest, nil], mut cell, mut members) = (&self.list, head.clone(), Vec::new());
        let mut seen = HashSet::default();
        while cell != *nil {
            if !seen.insert(cell.clone()) || members.len() == LONGEST_LIST {
                return Err(invalid(format!("its list has a cycle, or more than {LONGEST_LIST} members")));
            }
            members.push(self.one(&cell, first)?);
            cell = self.one(&cell, rest)?;
        }
        Ok(members)
    }
}
