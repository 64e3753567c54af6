//! What is known of the predicates that rules give.
//!
//! A stated triple that goes may still follow, so each rule whose head fits it is asked. A head with a variable predicate
//! fits every triple, and its body can be dear to rule out. No rule needs asking about a predicate that none gives at all.
//! That is found out once, and stays true until a rule gives such a triple, which the reasoner sees.

use super::atom::{Triple, UNBOUND};
use super::batch::Group;
use super::program::Program;
use super::solver::{Keys, Solver};
use crate::Error;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};

/// A predicate is looked into once asking about its triples has taken this many steps, and for at most that many.
pub(super) const DEAR: u64 = 64;
const MOST_STEPS: u64 = 200_000;
const MOST_PREDICATES: usize = 4096;

/// For one program and one snapshot, whether any rule may give a triple with each of some predicates.
#[derive(Clone, Default)]
pub(super) struct Given(imbl::HashMap<Term, bool>);

impl Given {
    pub(super) fn is_never(&self, predicate: Id) -> bool {
        self.0.get(&Term::lent(predicate)) == Some(&false)
    }

    /// Whether it has yet to look into the predicate, and has room for that.
    pub(super) fn lacks(&self, predicate: Id) -> bool {
        self.0.len() < MOST_PREDICATES && !self.0.contains_key(&Term::lent(predicate))
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }

    /// A rule has given a triple with this predicate, be that new or not.
    pub(super) fn note(&mut self, predicate: Id) {
        if self.is_never(predicate) {
            self.0.insert(Term::lent(predicate).clone(), true);
        }
    }

    /// Looks into a predicate. The solver's snapshot must have all inferences.
    pub(super) fn learn(&mut self, predicate: Id, program: &Program, solver: &Solver<'_>) -> Flow {
        let any = Group::new(UNBOUND, predicate, [[UNBOUND; 2]].into_iter());
        let found = &mut |triple: Triple| if triple[1] == predicate { Err(Halt::Enough) } else { Ok(()) };
        let search = solver.meter.budget.at_most(MOST_STEPS, || {
            program.heads(predicate).try_for_each(|(_, rule, head)| {
                let (mut keys, mut follows) = (Keys::default(), false);
                solver.recheck(rule, head, &any, &mut keys, &mut |triple| {
                    found(triple).inspect_err(|_| follows = true)
                })?;
                if follows { Err(Halt::Enough) } else { solver.derive(rule, &keys, found) }
            })
        });
        let is_given = match search {
            Ok(()) => false,
            Err(Halt::Failed(error)) if *error == Error::Cancelled => return Err(Halt::Failed(error)),
            Err(Halt::Detach) => return Err(Halt::Detach),
            Err(Halt::Enough | Halt::Failed(_)) => true,
        };
        self.0.insert(Term::lent(predicate).clone(), is_given);
        Ok(())
    }
}
