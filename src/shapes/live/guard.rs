//! Refusing the commits that would add a violation.

use foldhash::HashSet;

use super::refusal::{self, MOST_SHOWN};
use super::{Live, StoredReport};
use crate::Error;
use crate::engine::Check;
use crate::flow::Flow;
use crate::rdf::Term;
use crate::shapes::Violation;
use crate::shapes::report::{Triples, is_severe};
use crate::shapes::vocabulary::RESULT;
use crate::store::Rights;

impl Live {
    /// Fails if any of the results is severe, and has a positive weight.
    pub(super) fn refuse_any<'a>(&self, changes: impl Iterator<Item = (&'a Violation, i64)>, rights: &Rights) -> Flow {
        let (mut count, mut first) = (0_usize, Vec::new());
        for (result, weight) in changes.filter(|(result, weight)| *weight > 0 && self.shapes.is_severe(result)) {
            count = count.saturating_add(weight as usize);
            first.extend(
                (0..weight as usize).take(MOST_SHOWN - first.len()).map(|copy| self.shapes.triples(result, copy)),
            );
        }
        self.refuse(count, first, rights)
    }

    /// A violation is new if the report has it after the commit and not before.
    pub(super) fn check_report(&self, graph: &Term, check: &Check<'_>) -> Flow {
        let [before, after] = [check.before, check.after].map(|it| StoredReport { snapshot: &it.snapshot, graph });
        let mut nodes = HashSet::default();
        for transition in check.transitions.iter().filter(|_| after.triples_of_results() > 0) {
            transition.delta.each(&mut |[_, predicate, node, own], _| {
                if own == graph && *predicate == *RESULT && after.has(node) && !before.has(node) {
                    nodes.insert(node.clone());
                }
                Ok(())
            })?;
        }
        let (mut count, mut first) = (0, Vec::new());
        for node in nodes {
            let triples = after.triples(&node)?;
            check.budget.steps(triples.len())?;
            if is_severe(&triples) {
                count += 1;
                first.extend((first.len() < MOST_SHOWN).then_some(triples));
            }
        }
        self.refuse(count, first, check.rights)
    }

    /// For shapes that read the clock or are paused, and so have no report. Both sides are judged at the time of the commit.
    pub(super) fn check_at_this_time(&self, check: &Check<'_>) -> Flow {
        let Some((own, earlier)) = check.transitions.split_last() else { return Ok(()) };
        for &since in earlier {
            if self.changes(since, check.budget)?.iter().any(|(it, weight)| *weight < 0 && self.shapes.is_severe(it)) {
                let cause = "another update has just mended a violation, which this one might bring back";
                return Err(Error::Busy(cause.into()).into());
            }
        }
        self.refuse_any(
            self.changes(*own, check.budget)?.iter().map(|(result, weight)| (result, *weight)),
            check.rights,
        )
    }

    fn refuse(&self, count: usize, first: Vec<Triples>, rights: &Rights) -> Flow {
        match count {
            0 => Ok(()),
            _ => Err(refusal::of(&self.name, &self.shapes, count, first)
                .with_data_if(rights.read.covers(&self.data))
                .into()),
        }
    }
}
