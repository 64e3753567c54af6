//! One predicate's quads in a snapshot: its index in each run, and its changes in the memtable.

use foldhash::HashSet;
use smallvec::SmallVec;

use super::index::Index;
use super::memtable::Memtable;
use super::{Edge, Probe, Snapshot};
use crate::flow::{Flow, Halt, count_up_to};
use crate::rdf::Id;

/// Found once, it answers any number of probes.
pub struct Edges<'a> {
    predicate: Id,
    pub(super) indexes: SmallVec<[&'a Index; 6]>,
    /// `None` if it plainly has no change to the predicate.
    pub(super) memtable: Option<&'a Memtable>,
    /// The subjects and objects of those changes, once they are known.
    changed: Option<HashSet<Id>>,
}

impl Snapshot {
    /// The quads of a predicate.
    #[inline]
    pub fn edges(&self, predicate: Id) -> Edges<'_> {
        let indexes = self.base.runs.iter().filter_map(|run| run.index(predicate)).collect();
        Edges { predicate, indexes, memtable: Some(&self.memtable).filter(|it| it.may_have(predicate)), changed: None }
    }

    /// As [`Edges::each`], for a single probe.
    #[inline]
    pub fn each_edge(&self, predicate: Id, probe: &Probe, visit: &mut impl FnMut(Edge) -> Flow) -> Flow {
        if self.memtable.may_have(predicate) {
            return self.edges(predicate).each_with_changes(&self.memtable, probe, visit);
        }
        self.base.runs.iter().filter_map(|run| run.index(predicate)).try_for_each(|index| index.each(probe, visit))
    }
}

/// The base's quads that the memtable has removed, of those that one probe can meet. Most probes meet few or none.
#[derive(Default)]
pub(super) struct Removals {
    few: SmallVec<[(Id, Edge); 4]>,
    others: HashSet<(Id, Edge)>,
}

impl Removals {
    /// Visits the memtable's additions, and collects its removals.
    pub(super) fn of(
        memtable: &Memtable,
        predicate: Option<Id>,
        probe: &Probe,
        visit: &mut dyn FnMut(Id, Edge) -> Flow,
    ) -> Result<Self, Halt> {
        let mut removals = Self::default();
        memtable.scan(predicate, probe, &mut |quad, added| {
            if added {
                return visit(quad.0, quad.1);
            }
            if removals.few.len() < removals.few.inline_size() {
                removals.few.push(quad)
            } else {
                _ = removals.others.insert(quad)
            }
            Ok(())
        })?;
        Ok(removals)
    }

    #[inline]
    pub(super) fn has(&self, predicate: Id, edge: Edge) -> bool {
        self.few.contains(&(predicate, edge)) || (!self.others.is_empty() && self.others.contains(&(predicate, edge)))
    }
}

impl Edges<'_> {
    /// Spares most of this many probes a look into the memtable, if that is worth a pass over its changes.
    pub fn expect_probes(&mut self, probes: usize) {
        let Some(memtable) = self.memtable.filter(|_| probes > 0) else { return };
        let mut changed = HashSet::default();
        let walk = memtable.scan(Some(self.predicate), &Probe::ALL, &mut |(_, [subject, object, _]), _| {
            changed.extend([subject, object]);
            if changed.len() < probes * 4 { Ok(()) } else { Err(Halt::Enough) }
        });
        self.memtable = self.memtable.filter(|_| !changed.is_empty());
        self.changed = walk.is_ok().then_some(changed);
    }

    #[inline]
    pub(super) fn memtable_for(&self, probe: &Probe) -> Option<&Memtable> {
        let is_unchanged =
            |changed: &HashSet<Id>| probe.subject.or(probe.object()).is_some_and(|it| !changed.contains(&it));
        self.memtable.filter(|_| !self.changed.as_ref().is_some_and(is_unchanged))
    }

    /// Visits each edge of the probe, once.
    #[inline]
    pub fn each(&self, probe: &Probe, visit: &mut impl FnMut(Edge) -> Flow) -> Flow {
        match self.memtable_for(probe) {
            None => self.indexes.iter().try_for_each(|index| index.each(probe, visit)),
            Some(memtable) => self.each_with_changes(memtable, probe, visit),
        }
    }

    fn each_with_changes(&self, memtable: &Memtable, probe: &Probe, visit: &mut dyn FnMut(Edge) -> Flow) -> Flow {
        let removals = Removals::of(memtable, Some(self.predicate), probe, &mut |_, edge| visit(edge))?;
        let visit = &mut |edge| if removals.has(self.predicate, edge) { Ok(()) } else { visit(edge) };
        self.indexes.iter().try_for_each(|index| index.each(probe, visit))
    }

    /// About how many edges the probe has, at a cost that `cap` bounds. An answer below `cap` is not too low.
    #[inline]
    pub fn estimate(&self, probe: &Probe, cap: usize) -> usize {
        let stored = self.stored(probe);
        self.memtable_for(probe).map_or(stored, |memtable| match self.growth(memtable, probe, cap) {
            (growth, true) => stored.saturating_add_signed(growth),
            (growth, false) => stored.saturating_add_signed(growth).max(cap),
        })
    }

    /// At least the number of the probe's edges in the runs.
    #[inline]
    pub(super) fn stored(&self, probe: &Probe) -> usize {
        self.indexes.iter().map(|index| index.count(probe).0).sum()
    }

    /// How many edges the probe has, if a subtraction in each index tells.
    pub fn count(&self, probe: &Probe) -> Option<usize> {
        let counts = self.indexes.iter().map(|index| index.count(probe));
        let stored: usize = counts.map(|(count, is_exact)| is_exact.then_some(count)).sum::<Option<_>>()?;
        stored.checked_add_signed(self.memtable.map_or(0, |memtable| self.growth(memtable, probe, usize::MAX).0))
    }

    /// Additions less removals among the first `cap` changes, and whether there are no more.
    fn growth(&self, memtable: &Memtable, probe: &Probe, cap: usize) -> (isize, bool) {
        let mut growth = 0;
        let changes = count_up_to(cap, |count| {
            memtable.scan(Some(self.predicate), probe, &mut |_, added| {
                growth += if added { 1 } else { -1 };
                count()
            })
        });
        (growth, changes.is_ok_and(|changes| changes < cap))
    }

    /// An object that is not far past the first `skipped` in the span, from either end. `None` if there are few more.
    pub fn object_after(&self, objects: [Id; 2], skipped: usize, descending: bool) -> Option<Id> {
        let stored = self.indexes.iter().filter_map(|index| index.object_after(objects, skipped, descending));
        let changed =
            self.memtable.into_iter().flat_map(|it| it.objects_after(self.predicate, objects, skipped, descending));
        if descending { stored.chain(changed).max() } else { stored.chain(changed).min() }
    }
}
