//! A running broker's copy of the list of clients, kept in step with the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::files::{self, Stamp};
use super::registry::Registry;
use crate::Result;

/// The list at one time.
#[derive(Default)]
pub struct Edition {
    pub(super) registry: Registry,
    /// Rises with every change.
    pub(super) revision: u64,
}

pub(super) struct Clients {
    path: Option<PathBuf>,
    /// That of the file when it was last read. Held while it is read again.
    stamp: Mutex<Stamp>,
    current: watch::Sender<Arc<Edition>>,
}

impl Clients {
    pub(super) fn open(path: Option<PathBuf>) -> Result<Self> {
        let stamp = Mutex::new(path.as_deref().and_then(files::stamp));
        let registry = path.as_deref().map(Registry::read).transpose()?.unwrap_or_default();
        Ok(Self { path, stamp, current: watch::Sender::new(Arc::new(Edition { registry, revision: 0 })) })
    }

    pub(super) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(super) fn current(&self) -> Arc<Edition> {
        Arc::clone(&self.current.borrow())
    }

    pub(super) fn revision(&self) -> u64 {
        self.current.borrow().revision
    }

    pub(super) fn changes(&self) -> watch::Receiver<Arc<Edition>> {
        self.current.subscribe()
    }

    /// The list as it is on disk. Unless it has changed, this costs one look at the file's metadata.
    pub(super) fn fresh(&self) -> Arc<Edition> {
        let Some(path) = &self.path else { return self.current() };
        let mut known = self.stamp.lock();
        let stamp = files::stamp(path);
        if std::mem::replace(&mut *known, stamp) != stamp {
            match Registry::read(path) {
                Ok(registry) => {
                    self.current.send_replace(Arc::new(Edition { registry, revision: self.revision() + 1 }));
                }
                Err(error) => tracing::error!(%error, "the list of clients stays as it was"),
            }
        }
        self.current()
    }
}
