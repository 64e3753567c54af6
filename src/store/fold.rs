//! Folding the recent changes into a fresh base, off the writer's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::base::Base;
use super::recent::Recent;
use super::{Delta, Snapshot};
use crate::{Error, Result};

const QUICK_TO_FREE: usize = 10_000;

/// The writer's own state of the store.
pub struct Store {
    current: Snapshot,
    fold: Option<Fold>,
}

/// A fold that is running.
struct Fold {
    /// How the current snapshot differs from the one being folded.
    since: Recent,
    /// Set once a bulk change has brought a base of its own, which makes the fold useless.
    overtaken: Arc<AtomicBool>,
}

/// A new base, ready for [`Store::finish_fold`]. A fold that was overtaken may have none.
pub struct Folded(Option<Arc<Base>>);

impl Store {
    /// A store that starts with these quads.
    pub fn new(current: Snapshot) -> Self {
        Self { current, fold: None }
    }

    /// The quads after the last commit.
    pub fn snapshot(&self) -> &Snapshot {
        &self.current
    }

    /// Moves on to `next`, which is the current snapshot with `delta` applied. Returns the snapshot it replaces.
    pub fn commit(&mut self, next: Snapshot, delta: &Delta) -> Snapshot {
        if !next.shares_base_with(&self.current) {
            self.fold.iter().for_each(|fold| fold.overtaken.store(true, Relaxed));
            if !next.base.storeys().any(|storey| Arc::ptr_eq(storey, &self.current.base)) {
                free_elsewhere(self.current.clone());
            }
        }
        if let Some(fold) = self.fold.as_mut().filter(|fold| !fold.overtaken.load(Relaxed)) {
            fold.since.apply(delta);
        }
        std::mem::replace(&mut self.current, next)
    }

    /// The work of a fold, if one is due: at `least` changes that Oxigraph lacks, and many relative to what it has.
    ///
    /// The ratio makes the cost of folding, per change, independent of the store's size.
    pub fn begin_fold(
        &mut self,
        least: usize,
        index_trial: Duration,
    ) -> Option<impl FnOnce(&AtomicBool) -> Result<Folded> + use<>> {
        let Snapshot { base, recent, .. } = &self.current;
        let folded = base.in_oxigraph();
        if self.fold.is_some() || base.len() - folded + recent.len() < least.max(folded / 2).max(1) {
            return None;
        }
        let (snapshot, overtaken) = (self.current.clone(), Arc::<AtomicBool>::default());
        self.fold = Some(Fold { since: Recent::default(), overtaken: Arc::clone(&overtaken) });
        Some(move |cancel: &AtomicBool| {
            let base = snapshot.base.successor(index_trial, |visit| {
                snapshot.scan([None; 4], &mut |quad| {
                    if cancel.load(Relaxed) || overtaken.load(Relaxed) {
                        Err(Error::Cancelled.into())
                    } else {
                        visit(quad)
                    }
                })
            });
            if overtaken.load(Relaxed) { Ok(Folded(None)) } else { Ok(Folded(Some(base?.into()))) }
        })
    }

    /// Switches to the new base.
    pub fn finish_fold(&mut self, Folded(base): Folded) {
        let (Some(fold), Some(base)) = (self.fold.take(), base) else { return };
        let mut other = self.current.clone();
        (other.base, other.recent) = (base, fold.since);
        if !fold.overtaken.load(Relaxed) {
            std::mem::swap(&mut self.current, &mut other);
        }
        free_elsewhere(other);
    }
}

/// Freeing a large base is slow, so a thread outlasts its other users. Failing that, the last of them pays.
fn free_elsewhere(snapshot: Snapshot) {
    if snapshot.base.len() + snapshot.recent.len() > QUICK_TO_FREE {
        let _ = std::thread::Builder::new().name("free".into()).spawn(move || {
            // A large draft may bring back a base that was given up, which then has two such threads.
            let base = &snapshot.base;
            base.waiting.fetch_add(1, Relaxed);
            while Arc::strong_count(base) > base.waiting.load(Relaxed) {
                std::thread::sleep(Duration::from_millis(100));
            }
            base.waiting.fetch_sub(1, Relaxed);
            // Or the closure would take only the base, and leave the recent changes to the caller.
            drop(snapshot);
        });
    }
}
