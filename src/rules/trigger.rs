//! The rules as a part of every commit.

use std::any::Any;
use std::sync::Arc;

use super::RuleSet;
use super::batch::Batch;
use super::program::Program;
use super::reasoner::Reasoner;
use super::rule::Rule;
use crate::engine::{Edit, Evaluation, Models, Successor, Trigger};
use crate::flow::{Flow, Halt};
use crate::store::Snapshot;

/// Once a commit removes one in this many of the store's quads, starting over is quicker than following it.
const SHARE: usize = 16;

/// The trigger of all definitions, until it has read the data.
pub(crate) struct Inference(pub Arc<[RuleSet]>);

impl Trigger for Inference {
    fn start(&self, previous: Option<&dyn Trigger>, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        let previous = previous.and_then(|it| (it as &dyn Any).downcast_ref::<Program>());
        let program = Program::new(Arc::clone(&self.0), &edit.new.snapshot, previous, edit.budget)?;
        let mut reasoner = Reasoner::new(&program, edit);
        program.take_over(previous, &mut reasoner, edit)?;
        reasoner.finish(edit)?;
        Ok(Some(Arc::new(program)))
    }

    fn resume(&self, Evaluation { moment, budget, .. }: &Evaluation<'_>) -> Result<Successor, Halt> {
        Ok(Some(Arc::new(Program::new(Arc::clone(&self.0), &moment.snapshot, None, budget)?)))
    }
}

impl Trigger for Program {
    fn stop(&self, edit: &mut Edit<'_>) -> Flow {
        let mut reasoner = Reasoner::new(self, edit);
        reasoner.clear(self.sets.iter().map(|set| &set.scope))?;
        reasoner.finish(edit)
    }

    fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.rules.values().any(|rule| rule.predicts_otherwise(old, new))
    }

    fn maintain(&self, edit: &mut Edit<'_>) -> Result<Successor, Halt> {
        edit.budget.steps(edit.delta().len())?;
        let stated = Batch::of(edit.delta(), |graph| self.sets.iter().any(|set| set.scope.is_placed_by(graph)));
        let has_other_models = !edit.old.models.is_same_as(&edit.new.models);
        if stated.iter().all(|batch| batch.0.is_empty()) && !has_other_models {
            return Ok(None);
        }
        let is_outdated = stated.iter().any(|batch| self.reads.has_any_of(batch));
        let next = is_outdated.then(|| Self::new(Arc::clone(&self.sets), &edit.new.snapshot, Some(self), edit.budget));
        let next = next.transpose()?;
        let program = next.as_ref().unwrap_or(self);
        let mut reasoner = Reasoner::new(program, edit);
        if stated[0].len() >= Snapshot::BULK.max(edit.old.snapshot.len() / SHARE) {
            reasoner.clear(self.sets.iter().map(|set| &set.scope))?;
            program.take_over(None, &mut reasoner, edit)?;
        } else {
            reasoner.follow_stated(edit.old, stated)?;
            if is_outdated || has_other_models {
                program.take_over(Some(self), &mut reasoner, edit)?;
            }
        }
        reasoner.finish(edit)?;
        Ok(next.map(|next| Arc::new(next) as _))
    }
}

impl Rule {
    fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        self.query.as_ref().is_some_and(|query| query.plan.predicts_otherwise(old, new))
    }
}

impl Program {
    /// Withdraws the rules that only the previous program has, and starts those that only this one has.
    fn take_over(&self, previous: Option<&Self>, reasoner: &mut Reasoner<'_>, edit: &Edit<'_>) -> Flow {
        let counterpart = |program: &Self, identity: &String| {
            program.rules.get(identity).filter(|it| !it.predicts_otherwise(&edit.old.models, &edit.new.models)).cloned()
        };
        let surplus = |rule: &Rule, other: &Rule| Some(rule.with_table(rule.table()?.without(other.table()?)));
        for (identity, rule) in previous.iter().flat_map(|previous| &previous.rules) {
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
