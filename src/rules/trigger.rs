//! The rules as a part of every commit.

use std::any::Any;
use std::sync::Arc;

use super::batch::Batch;
use super::given::Given;
use super::program::Program;
use super::reasoner::Reasoner;
use super::rule::Rule;
use super::{Meter, RuleSet};
use crate::engine::{Edit, Evaluation, Models, Successor, Trigger};
use crate::flow::{Flow, Halt};
use crate::store::Snapshot;

/// Once a commit removes one in this many of the store's quads, starting over is quicker than following it.
const SHARE: usize = 16;

/// The trigger of all definitions, until it has read the data.
pub(crate) struct Inference {
    pub sets: Arc<[RuleSet]>,
    /// The name of the definition that is changed with it.
    pub revised: String,
}

impl Trigger for Inference {
    fn start(&self, previous: Option<&dyn Trigger>, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let previous = previous.and_then(|it| (it as &dyn Any).downcast_ref::<Running>()).map(|it| &*it.program);
        edit.unpause(&RuleSet::iri(&self.revised))?;
        pausing_guests(&self.sets, Some(&self.revised), edit, |edit, meter, _| {
            let program = Program::new(Arc::clone(&self.sets), &edit.new.snapshot, previous, meter)?;
            let mut reasoner = Reasoner::new(&program, Given::default(), edit, meter);
            program.take_over(previous, &mut reasoner, edit)?;
            let given = reasoner.finish(edit, true)?;
            Ok(Some(Arc::new(Running { program: program.into(), given })))
        })
    }

    fn resume(&self, Evaluation { moment, budget, .. }: &Evaluation<'_>) -> Result<Successor, Halt> {
        let program = Program::new(Arc::clone(&self.sets), &moment.snapshot, None, &Meter::idle(budget))?;
        Ok(Some(Arc::new(Running { program: program.into(), given: Given::default() })))
    }
}

/// The trigger of all definitions, with the program that the data has completed.
struct Running {
    program: Arc<Program>,
    given: Given,
}

impl Trigger for Running {
    fn stop(&self, edit: &mut Edit<'_>) -> Flow {
        self.program.sets.iter().try_for_each(|set| edit.unpause(&RuleSet::iri(&set.name)))?;
        let meter = Meter::idle(edit.budget);
        let mut reasoner = Reasoner::new(&self.program, Given::default(), edit, &meter);
        reasoner.clear(self.program.sets.iter().map(|set| &set.scope))?;
        reasoner.finish(edit, false).map(drop)
    }

    fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.program.rules.values().any(|rule| rule.predicts_otherwise(old, new))
    }

    fn maintain(&self, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        pausing_guests(&self.program.sets, None, edit, |edit, meter, has_paused| self.follow(edit, meter, has_paused))
    }
}

impl Running {
    /// Follows the edit's stated changes. It `is_outdated` if the edit has paused one of its definitions.
    fn follow(&self, edit: &mut Edit<'_>, meter: &Meter<'_>, is_outdated: bool) -> Result<Successor, Halt> {
        let current = &*self.program;
        edit.budget.steps(edit.delta().len())?;
        let concerns = |set: &RuleSet, graph| set.scope.reads_stated(graph) || set.scope.is_placed_by(graph);
        let stated = Batch::of(edit.delta(), |graph| current.sets.iter().any(|set| concerns(set, graph)));
        let has_other_models = !edit.old.models.is_same_as(&edit.new.models);
        if stated.iter().all(|batch| batch.0.is_empty()) && !has_other_models {
            return Ok(None);
        }
        let is_outdated = is_outdated || stated.iter().any(|batch| current.reads.has_any_of(batch));
        let next =
            is_outdated.then(|| Program::new(Arc::clone(&current.sets), &edit.new.snapshot, Some(current), meter));
        let next = next.transpose()?;
        let (program, given) =
            next.as_ref().map_or_else(|| (current, self.given.clone()), |next| (next, Given::default()));
        let mut reasoner = Reasoner::new(program, given, edit, meter);
        if stated[0].len() >= Snapshot::BULK.max(edit.old.snapshot.len() / SHARE) {
            reasoner.clear(current.sets.iter().map(|set| &set.scope))?;
            program.take_over(None, &mut reasoner, edit)?;
        } else {
            reasoner.follow_stated(edit.old, stated)?;
            if is_outdated || has_other_models {
                program.take_over(Some(current), &mut reasoner, edit)?;
            }
        }
        let is_new = next.as_ref().is_some_and(|next| !next.rules.keys().all(|it| current.rules.contains_key(it)));
        let given = reasoner.finish(edit, is_new)?;
        if next.is_none() && given.is_same_as(&self.given) {
            return Ok(None);
        }
        Ok(Some(Arc::new(Self { program: next.map_or_else(|| Arc::clone(&self.program), Arc::new), given })))
    }
}

/// Runs `infer` until it succeeds, or fails by no fault of a guest. It is told whether any has been paused for that.
/// The `revised` definition is never a guest.
fn pausing_guests(
    sets: &[RuleSet],
    revised: Option<&str>,
    edit: &mut Edit<'_>,
    infer: impl Fn(&mut Edit<'_>, &Meter<'_>, bool) -> Result<Successor, Halt>,
) -> Result<Successor, Halt> {
    let (commit, budget) = (edit.stated, edit.budget);
    let is_guest =
        |set: &RuleSet| revised != Some(&set.name) && !commit.is_refusable_by(&set.scope.from, &set.settings.writable);
    if !sets.iter().any(is_guest) {
        return infer(edit, &Meter::idle(edit.budget), false);
    }
    // These are fixed now, so that a guest's failure costs its owner's other guests nothing in this commit.
    let allowance = |set| is_guest(set).then(|| commit.allowance.of(&set.scope.owner, budget));
    let (mut guests, mut blamed): (Vec<_>, Vec<_>) = (sets.iter().map(allowance).collect(), Vec::new());
    loop {
        let meter = Meter::new(budget, sets, &guests, commit.allowance.of_all(budget));
        let outcome = edit.with_guests(|edit| infer(edit, &meter, !blamed.is_empty()));
        meter.settle(&commit.allowance);
        let cause = match outcome? {
            Ok(successor) => return Ok(successor),
            Err(cause) => cause,
        };
        let Some(culprit) = meter.culprit() else { return Err(cause.into()) };
        // An owner's second failure pauses all its guests, or it could hold up the commit once with each.
        let owner = &culprit.scope.owner;
        let is_concerned =
            |set: &RuleSet| set.name == culprit.name || set.scope.owner == *owner && blamed.contains(&owner);
        for (set, guest) in sets.iter().zip(&mut guests).filter(|(set, guest)| guest.is_some() && is_concerned(set)) {
            *guest = None;
            if RuleSet::paused_because(&edit.new.snapshot, &set.name).is_none() {
                edit.pause(&RuleSet::iri(&set.name), owner, &cause)?;
            }
        }
        blamed.push(owner);
    }
}

impl Rule {
    fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.query.as_ref().is_some_and(|query| query.plan.predicts_otherwise(old, new))
    }
}

impl Program {
    fn has_paused(&self, name: &str) -> bool {
        self.sets.iter().zip(&self.paused).any(|(set, paused)| *paused && set.name == name)
    }

    /// Withdraws the rules that only the previous program has, and starts those that only this one has.
    fn take_over(&self, previous: Option<&Self>, reasoner: &mut Reasoner<'_>, edit: &Edit<'_>) -> Flow {
        let counterpart = |program: &Self, identity: &String| {
            program.rules.get(identity).filter(|it| !it.predicts_otherwise(&edit.old.models, &edit.new.models)).cloned()
        };
        let surplus = |rule: &Rule, other: &Rule| Some(rule.with_table(rule.table()?.without(other.table()?)));
        for set in self.sets.iter().filter(|set| self.has_paused(&set.name)) {
            if previous.is_some_and(|previous| !previous.has_paused(&set.name)) {
                reasoner.forget(&set.scope)?;
            }
        }
        for (identity, rule) in previous.iter().flat_map(|it| &it.rules).filter(|it| !self.has_paused(&it.1.set)) {
            match counterpart(self, identity) {
                Some(next) => surplus(rule, &next).map_or(Ok(()), |lost| reasoner.withdraw(&lost, edit.old))?,
                None => reasoner.withdraw(rule, edit.old)?,
            }
        }
        for (place, (identity, rule)) in self.rules.iter().enumerate() {
            match previous.and_then(|previous| counterpart(previous, identity)) {
                Some(earlier) => surplus(rule, &earlier).map_or(Ok(()), |gained| reasoner.apply(&gained))?,
                None => reasoner.start(place),
            }
        }
        Ok(())
    }
}
