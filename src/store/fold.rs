//! Folding the recent changes into a fresh base, off the writer's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::base::Base;
use super::recent::Recent;
use super::{Delta, Snapshot};
use crate::{Error, Result};

const QUICK_TO_FREE: usize = 10_000;

/// The writer's own state of the store.
pub struct Store {
    current: Snapshot,
    /// While a fold runs, how `current` differs from the snapshot being folded.
    since_fold: Option<Recent>,
}

/// A new base, ready for [`Store::finish_fold`].
pub struct Folded(Arc<Base>);

impl Store {
    /// A store that starts with these quads.
    pub fn new(current: Snapshot) -> Self {
        Self { current, since_fold: None }
    }

    /// The quads after the last commit.
    pub fn snapshot(&self) -> &Snapshot {
        &self.current
    }

    /// Moves on to `next`, which is the current snapshot with `delta` applied. Returns the snapshot it replaces.
    pub fn commit(&mut self, next: Snapshot, delta: &Delta) -> Snapshot {
        if let Some(since_fold) = &mut self.since_fold {
            since_fold.apply(delta);
        }
        std::mem::replace(&mut self.current, next)
    }

    /// The work of a fold, if one is due: at `least` recent changes, and many relative to the base.
    ///
    /// The ratio makes the cost of folding, per change, independent of the store's size.
    pub fn begin_fold(&mut self, least: usize) -> Option<impl FnOnce(&AtomicBool) -> Result<Folded> + use<>> {
        if self.since_fold.is_some() || self.current.recent.len() < least.max(self.current.base.len() / 2).max(1) {
            return None;
        }
        self.since_fold = Some(Recent::default());
        let snapshot = self.current.clone();
        Some(move |cancel: &AtomicBool| {
            let base = snapshot.base.successor(|visit| {
                snapshot.scan([None; 4], &mut |quad| {
                    if cancel.load(Ordering::Relaxed) { Err(Error::Cancelled.into()) } else { visit(quad) }
                })
            })?;
            Ok(Folded(Arc::new(base)))
        })
    }

    /// Switches to the new base.
    pub fn finish_fold(&mut self, folded: Folded) {
        let Some(recent) = self.since_fold.take() else { return };
        let replaced = self.current.clone();
        (self.current.base, self.current.recent) = (folded.0, recent);
        if replaced.base.len() + replaced.recent.len() > QUICK_TO_FREE {
            // Freeing a large base is slow, so this thread outlasts its other users. Failing that, the last of them pays.
            let _ = std::thread::Builder::new().name("free".into()).spawn(move || {
                while Arc::strong_count(&replaced.base) > 1 {
                    std::thread::sleep(Duration::from_millis(100));
                }
            });
        }
    }
}
