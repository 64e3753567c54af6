//! The triggers that are in force, and what they add to a transaction.
//!
//! A transaction in the background has two results: that of its stated changes, which validation keeps current, and that
//! after the triggers. The second is a state in which they are up to date. So it follows the first as it would follow any
//! commit, at a cost that depends on the commits since and not on the transaction's size.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use super::metadata::{MetadataEntry, MetadataStore};
use super::update::Update;
use crate::broker::config::Config;
use crate::broker::services::Services;
use crate::engine::{Besides, Budget, Check, Debts, Edit, Evaluation, Moment, Stated, Transition, Trigger};
use crate::flow::{Flow, Halt};
use crate::rdf::Term;
use crate::store::{Delta, Snapshot, is_hidden};
use crate::weights::net;
use crate::work::{Size, contain};

/// Each trigger has an empty metadata entry, by which every node can tell that there are some.
const PREFIX: &str = "trigger/";

/// A commit's change to the triggers.
pub(crate) struct Replacement {
    key: String,
    trigger: Option<Arc<dyn Trigger>>,
    cause: Cause,
    /// The graphs whose inferences it changes directly.
    targets: Vec<Term>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    Request,
    /// Its owner's rights have changed, which no other trigger may refuse.
    Rights,
    /// It was in force before a restart, or under another leader.
    Resumption,
}

impl Replacement {
    /// Gives a key another trigger, or none. Triggers run in the order of their keys.
    pub(crate) fn new(key: String, trigger: Option<Arc<dyn Trigger>>) -> Self {
        Self { key, trigger, cause: Cause::Request, targets: Vec::new() }
    }

    pub(crate) fn inferring_into(self, targets: Vec<Term>) -> Self {
        Self { targets, ..self }
    }

    pub(crate) fn because_of(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    pub(super) fn entry(&self) -> Option<MetadataEntry> {
        let entry = ([PREFIX, &self.key].concat(), self.trigger.as_ref().map(|_| Bytes::new()));
        (self.cause != Cause::Resumption).then_some(entry)
    }

    /// Puts it in force in the edit, and gives the trigger that its key has from then on.
    fn take_effect(
        &self,
        previous: Option<&dyn Trigger>,
        edit: &mut Edit<'_>,
        config: &Config,
    ) -> Result<Option<Arc<dyn Trigger>>, Halt> {
        let Some(trigger) = &self.trigger else { return previous.map_or(Ok(()), |it| it.stop(edit)).map(|()| None) };
        let successor = if self.cause == Cause::Resumption {
            let remote = &Services { config, replies: &Default::default(), may_wait: false };
            trigger.resume(&Evaluation { moment: &edit.new, zone: edit.zone, budget: edit.budget, remote })?
        } else {
            trigger.start(previous, edit)?
        };
        Ok(successor.or_else(|| Some(Arc::clone(trigger))))
    }
}

/// Whether the commits of this broker's leader run triggers.
pub(crate) fn has_triggers(metadata: &MetadataStore) -> bool {
    has_triggers_under(metadata, "")
}

/// As [`has_triggers`], for those whose keys begin with this.
pub(crate) fn has_triggers_under(metadata: &MetadataStore, prefix: &str) -> bool {
    !metadata.keys_where(&[PREFIX, prefix].concat(), |_| true).is_empty()
}

#[derive(Clone, Default)]
pub(super) struct Triggers {
    by_key: Arc<BTreeMap<String, Arc<dyn Trigger>>>,
    /// Counts replacements, pauses, and changes of the models that triggers call. A transaction that was made before one has to be made again.
    pub generation: u64,
    /// All clones share these, since a commit that is refused or made again has taken its time too.
    debts: Arc<Debts>,
}

impl Triggers {
    pub(super) fn take_part_in(&self, update: &Update) -> bool {
        !self.by_key.is_empty() || update.replacement.is_some()
    }

    fn stated<'a>(&'a self, update: &'a Update, delta: &'a Delta) -> Stated<'a> {
        let besides = match &update.replacement {
            _ if update.models.is_some() => Besides::Anything,
            Some(Replacement { cause: Cause::Rights, targets, .. }) if !targets.is_empty() => Besides::Anything,
            Some(Replacement { targets, .. }) => Besides::RulesOf(targets),
            None => Besides::RulesOf(&[]),
        };
        Stated::new(delta, besides, &self.debts)
    }

    /// Lets each derive in turn, and gives their successors.
    fn derive(&self, replacement: Option<&Replacement>, edit: &mut Edit<'_>, config: &Config) -> Result<Self, Halt> {
        let (mut next, mut pending) = (self.clone(), replacement);
        next.generation += u64::from(replacement.is_some());
        let replace = |next: &mut Self, it: &Replacement, edit: &mut Edit<'_>| -> Flow {
            match it.take_effect(self.by_key.get(&it.key).map(|previous| &**previous), edit, config)? {
                Some(trigger) => Arc::make_mut(&mut next.by_key).insert(it.key.clone(), trigger),
                None => Arc::make_mut(&mut next.by_key).remove(&it.key),
            };
            Ok(())
        };
        for (key, trigger) in self.by_key.iter() {
            if let Some(replacement) = pending.take_if(|it| it.key <= *key) {
                replace(&mut next, replacement, edit)?;
            }
            let has_other_models = trigger.predicts_otherwise(&edit.old.models, &edit.new.models);
            next.generation += u64::from(has_other_models);
            if replacement.is_none_or(|it| it.key != *key)
                && (has_other_models || !edit.delta().is_empty())
                && let Some(successor) = trigger.maintain(edit)?
            {
                Arc::make_mut(&mut next.by_key).insert(key.clone(), successor);
            }
        }
        pending.map_or(Ok(()), |replacement| replace(&mut next, replacement, edit))?;
        next.generation += u64::from(edit.has_paused);
        Ok(next)
    }

    fn check(&self, update: &Update, check: &Check<'_>) -> Flow {
        let is_exempt = |key: &String| {
            update.replacement.as_ref().is_some_and(|it| it.key == *key || it.cause != Cause::Request)
                || check.after.models.withdraw_from(&check.before.models)
                || check.transitions.iter().all(|it| it.delta.is_empty())
        };
        self.by_key.iter().filter(|(key, _)| !is_exempt(key)).try_for_each(|(_, trigger)| trigger.check(check))
    }
}

/// A transaction's result after the triggers.
pub(super) struct Derived {
    before: Moment,
    pub snapshot: Snapshot,
    /// From `before` to `snapshot`.
    pub delta: Delta,
    /// Those that are up to date in `snapshot`.
    pub triggers: Triggers,
    /// For each validation that it has yet to follow: the commits since, and how the stated result has changed.
    behind: Vec<[Delta; 2]>,
}

fn moment_after(update: &Update, snapshot: &Snapshot, before: &Moment) -> Moment {
    let models = update.models.as_ref().unwrap_or(&before.models).clone();
    Moment { snapshot: snapshot.clone(), time: before.time, models }
}

impl Derived {
    /// `delta` leads from `before` to `snapshot`.
    pub(super) fn new(
        triggers: &Triggers,
        update: &Update,
        (before, snapshot, delta): (Moment, &Snapshot, &Delta),
        config: &Config,
        budget: &Budget,
    ) -> Result<Self, Halt> {
        let (new, zone) = (moment_after(update, snapshot, &before), config.zone);
        let stated = &triggers.stated(update, delta);
        let mut edit = Edit::new(&before, new, delta, stated, zone, budget);
        edit.refusable = update.replacement.is_none().then(|| update.caller.rights());
        let triggers = contain(|| triggers.derive(update.replacement.as_ref(), &mut edit, config))?;
        let (after, delta) = edit.finish();
        let (transitions, rights) =
            (&[Transition { old: &before, new: &after, delta: &delta }], update.caller.rights());
        let check = Check { before: &before, after: &after, transitions, stated, rights, zone, budget };
        contain(|| triggers.check(update, &check))?;
        Ok(Self { before, snapshot: after.snapshot, delta, triggers, behind: Vec::new() })
    }

    /// `moves` are how the stated result has followed the commits. What triggers derived in those is left out.
    pub(super) fn fall_behind(&mut self, since: &Delta, moves: [&Delta; 2]) {
        let stated = moves.into_iter().flat_map(Delta::changes).filter(|change| !is_hidden(change.quad.graph()));
        self.behind.push([since.clone(), stated.cloned().collect()]);
    }

    /// Follows the validations so far, and says whether its delta has changed. On error nothing changes.
    pub(super) fn catch_up(
        &mut self,
        update: &Update,
        stated: &Delta,
        config: &Config,
        budget: &Budget,
    ) -> Result<bool, Halt> {
        if self.behind.is_empty() {
            return Ok(false);
        }
        budget.steps(self.behind.iter().flatten().map(Delta::len).sum::<usize>() * Size::STEPS_AN_ITEM)?;
        let [since, moved] = [0, 1].map(|side| Delta::net(self.behind.iter().map(|deltas| &deltas[side])));
        let (old, zone) = (moment_after(update, &self.snapshot, &self.before), config.zone);
        let (mut before, mut new) = (self.before.clone(), old.clone());
        before.snapshot.apply(&since);
        new.snapshot.apply(&moved);
        let stated = &self.triggers.stated(update, stated);
        let mut edit = Edit::new(&old, new, &moved, stated, zone, budget);
        let triggers = contain(|| self.triggers.derive(None, &mut edit, config))?;
        let (after, delta) = edit.finish();
        let transitions = &[
            Transition { old: &self.before, new: &before, delta: &since },
            Transition { old: &old, new: &after, delta: &delta },
        ];
        let rights = update.caller.rights();
        let check = Check { before: &before, after: &after, transitions, stated, rights, zone, budget };
        contain(|| triggers.check(update, &check))?;
        let amendments = net(delta.weighted().chain(since.weighted().map(|(quad, weight)| (quad, -weight))).collect());
        let is_amended = !amendments.is_empty();
        if is_amended {
            self.delta.amend(amendments);
        }
        (self.before, self.snapshot, self.triggers, self.behind) = (before, after.snapshot, triggers, Vec::new());
        Ok(is_amended)
    }
}
