//! Leaves out what violates shapes. Each page is a data graph of its own, so its graph does not depend on the order of a run.

use foldhash::HashSet;

use super::page::{Findings, Violation};
use crate::budget::Budget;
use crate::memory::Reservation;
use crate::rdf::{Id, Quad, Term};
use crate::shapes::Shapes;
use crate::sources::status::shortened;
use crate::{Error, Result};

/// Leaving something out can make what refers to it violate in its turn, and so on for this many rounds.
const MOST_ROUNDS: usize = 64;
const VIOLATIONS_KEPT: usize = 10;

/// For each violation it drops the least that the page has of: the value, all values of the property, what is said of
/// the node, and what refers to the node. It goes on until the rest conforms, or nothing more can be dropped.
pub(super) fn filter(quads: &mut Vec<Quad>, shapes: &Shapes, budget: &Budget, findings: &mut Findings) -> Result<()> {
    for _ in 0..MOST_ROUNDS {
        let mut results = budget.releasing(|| shapes.validate_alone(quads, budget))?;
        results.retain(|result| shapes.is_severe(result));
        if results.is_empty() {
            return Ok(());
        }
        let mut room = Reservation::default();
        room.cover(quads.len() * 8 * size_of::<Pattern>())?;
        let (present, mut dropped) = (HashSet::from_iter(quads.iter().flat_map(patterns)), HashSet::default());
        for result in &results {
            let (predicate, focus) = (shapes.predicate_of(result), Some(result.focus.id()));
            let [path, value] = [&predicate, &result.value].map(|term| term.as_ref().map(Term::id));
            let of_property = [[focus, path, value], [focus, path, None]].into_iter().filter(|_| path.is_some());
            let mut candidates = of_property.chain([[focus, None, None], [None, None, focus]]);
            let is_new = candidates.find(|pattern| present.contains(pattern)).is_some_and(|it| dropped.insert(it));
            if is_new && findings.violations.len() < VIOLATIONS_KEPT {
                findings.violations.push(Violation {
                    subject: shortened(&result.focus.to_string()),
                    predicate: predicate.map(|it| shortened(&it.to_string())),
                    reason: shortened(&shapes.sentence(result)),
                });
            }
        }
        // The results only borrow their terms from the quads.
        drop(results);
        if dropped.is_empty() {
            return Ok(());
        }
        let before = quads.len();
        quads.retain(|quad| !patterns(quad).iter().any(|pattern| dropped.contains(pattern)));
        findings.left_out += before - quads.len();
    }
    Err(Error::OverBudget(format!("after {MOST_ROUNDS} rounds of leaving violations out, the page still has some")))
}

/// A subject, a predicate and an object, of which `None` is any.
type Pattern = [Option<Id>; 3];

fn patterns(quad: &Quad) -> [Pattern; 4] {
    let [subject, predicate, object, _] = quad.terms().map(|term| Some(term.id()));
    [[subject, predicate, object], [subject, predicate, None], [subject, None, None], [None, None, object]]
}
