//! Compaction, off the writer's thread: the memtable becomes a run, runs are merged, and Oxigraph is filled anew.
//!
//! While a compaction runs, each snapshot also keeps how it differs from the one being compacted. That becomes its
//! memtable when the new base is ready, so whoever makes a large change also pays for filing it there.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::base::Base;
use super::memtable::Memtable;
use super::oxigraph::Oxigraph;
use super::run::Run;
use super::{Delta, Probe, Snapshot, Sorted};
use crate::flow::{Flow, Halt, stopped};
use crate::work::Size;
use crate::{Error, Result};

/// The writer's own state of the store.
pub struct Store {
    current: Snapshot,
    running: Option<Arc<Compaction>>,
    policy: Policy,
    /// What merging the current base would take. It is worked out once for each base.
    to_merge: usize,
}

/// When to compact, and how much of the store Oxigraph holds.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    /// The least number of quads that is worth a compaction.
    pub least: usize,
    /// The bytes that Oxigraph may take.
    pub oxigraph_memory: usize,
}

pub(super) struct Compaction {
    /// How many runs it replaces. Bulk insertions may put more after them meanwhile.
    pub(super) runs: usize,
    /// Set once the store has switched to it.
    base: OnceLock<Arc<Base>>,
    /// Set once a bulk change has changed those runs, which makes the compaction useless.
    overtaken: AtomicBool,
}

/// A new base, ready for [`Store::finish_compaction`]. A compaction that failed or was overtaken has none.
#[derive(Default)]
pub struct Compacted(Option<Arc<Base>>);

impl Compacted {
    /// False if it was overtaken.
    pub fn has_base(&self) -> bool {
        self.0.is_some()
    }
}

impl Snapshot {
    /// Moves onto the base that its compaction has made, if the store has.
    fn adopt_compaction(&mut self) {
        let Some((compaction, since)) = self.compaction.as_deref() else { return };
        let Some(compacted) = compaction.base.get() else { return };
        let base = match &self.base.runs[compaction.runs..] {
            [] => Arc::clone(compacted),
            later => Arc::new([&compacted.runs, later].concat().into()),
        };
        (self.memtable, self.base, self.compaction) = (since.clone(), base, None);
    }

    /// Whether it was made before the compaction that is running in `current` began.
    pub fn predates_compaction_of(&self, current: &Self) -> bool {
        current.compaction.as_ref().is_some_and(|running| !self.tracks(&running.0) && !self.has_overtaken(&running.0))
    }

    fn tracks(&self, compaction: &Arc<Compaction>) -> bool {
        self.compaction.as_ref().is_some_and(|own| Arc::ptr_eq(&own.0, compaction))
    }

    fn has_overtaken(&self, compaction: &Arc<Compaction>) -> bool {
        std::ptr::eq(self.overtaken.as_ptr(), Arc::as_ptr(compaction))
    }

    /// How many quads Oxigraph should get, if it is time to fill it anew: when it lacks many, or has many that are gone.
    ///
    /// The ratio makes the cost of that, per change, independent of the store's size.
    fn oxigraph_refill(&self, policy: Policy) -> Option<usize> {
        let ([live, all], wanted) = (self.base.in_oxigraph(), self.fit_in_oxigraph(policy.oxigraph_memory));
        (wanted.abs_diff(live.min(all)) + all.saturating_sub(live) >= policy.least.max(all / 2)).then_some(wanted)
    }

    fn compacted(&self, policy: Policy, go_on: &dyn Fn() -> Flow) -> Result<Base, Halt> {
        let mut flushed = self.clone();
        let changes = Vec::from_iter(self.memtable.changes());
        let [removed, added] = [false, true].map(|side| {
            let quads = changes.iter().filter(|(_, added)| *added == side);
            Sorted(Arc::new(Run::new(
                quads.map(|&([subject, predicate, object, graph], _)| (predicate, [subject, object, graph])),
            )))
        });
        flushed.base = Arc::new(self.base.changed(&removed, added));
        let Some(wanted) = flushed.oxigraph_refill(policy) else { return flushed.base.merged(0, go_on) };
        flushed.base.runs.iter().filter_map(|run| run.oxigraph.as_ref()).for_each(|old| old.give_up());
        let mut quads = Vec::with_capacity(wanted);
        stopped(flushed.base.runs.iter().try_for_each(|run| {
            run.each(&Probe::ALL, &mut |predicate, edge| {
                (quads.len() < wanted).then(|| quads.push((predicate, edge))).ok_or(Halt::Enough)
            })
        }))?;
        let mut first = Run::new(quads.iter().copied());
        first.oxigraph = Some(Arc::new(Oxigraph::new(&quads, go_on)?));
        let mut runs = if wanted < self.len() { flushed.base.without(quads.into_iter()) } else { Vec::new() };
        runs.iter_mut().filter(|run| run.oxigraph.is_some()).for_each(|run| Arc::make_mut(run).oxigraph = None);
        runs.insert(0, Arc::new(first));
        Base::from(runs).merged(0, go_on)
    }
}

impl Store {
    /// A store that starts with these quads.
    pub fn new(mut current: Snapshot, policy: Policy) -> Self {
        current.compaction = None;
        Self {
            to_merge: current.base.to_merge(),
            current,
            running: None,
            policy: Policy { least: policy.least.max(1), ..policy },
        }
    }

    /// The quads after the last commit.
    pub fn snapshot(&self) -> &Snapshot {
        &self.current
    }

    /// Moves on to `next`, which is the current snapshot with `delta` applied. Returns the snapshot it replaces.
    pub fn commit(&mut self, mut next: Snapshot, delta: &Delta) -> Snapshot {
        next.adopt_compaction();
        match self.running.as_ref().filter(|it| self.current.tracks(it)) {
            Some(running) if next.tracks(running) => {}
            // It was made before the compaction began.
            Some(_) if Size::items(delta.len()).is_brief() => {
                next = self.current.clone();
                next.apply(delta);
            }
            running => {
                running.inspect(|it| it.overtaken.store(true, Relaxed));
                next.compaction = None;
            }
        }
        if !next.shares_base_with(&self.current) {
            self.to_merge = next.base.to_merge();
        }
        std::mem::replace(&mut self.current, next)
    }

    /// About the memory that a compaction would take, if one is due.
    pub fn compaction_due(&self) -> Option<usize> {
        let Self { current, policy, to_merge, .. } = self;
        let is_due =
            current.memtable.len().max(*to_merge) >= policy.least || current.oxigraph_refill(*policy).is_some();
        (self.running.is_none() && is_due).then(|| current.compaction_bytes())
    }

    /// The work of a compaction, if one is due. Whatever its outcome, [`Self::finish_compaction`] must follow.
    pub fn begin_compaction(&mut self) -> Option<impl FnOnce(&AtomicBool) -> Result<Compacted> + use<>> {
        self.compaction_due()?;
        let (snapshot, policy) = (self.current.clone(), self.policy);
        let compaction = Compaction { runs: snapshot.base.runs.len(), base: OnceLock::new(), overtaken: false.into() };
        let compaction = Arc::clone(self.running.insert(Arc::new(compaction)));
        self.current.compaction = Some(Arc::new((Arc::clone(&compaction), Memtable::default())));
        Some(move |cancel: &AtomicBool| {
            let is_overtaken = || compaction.overtaken.load(Relaxed);
            let go_on = || if cancel.load(Relaxed) || is_overtaken() { Err(Error::Cancelled.into()) } else { Ok(()) };
            let base = snapshot.compacted(policy, &go_on);
            if is_overtaken() { Ok(Compacted(None)) } else { Ok(Compacted(Some(base?.into()))) }
        })
    }

    /// Switches to the new base, if there is one.
    pub fn finish_compaction(&mut self, Compacted(base): Compacted) {
        match self.running.take().filter(|it| self.current.tracks(it)).zip(base) {
            Some((compaction, base)) => {
                compaction.base.get_or_init(|| base);
                self.current.adopt_compaction();
                self.to_merge = self.current.base.to_merge();
            }
            None => self.current.compaction = None,
        }
    }
}
