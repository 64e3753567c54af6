//! A running broker's copy of the list of clients, kept in step with the file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::files::Watched;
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
    file: Option<Mutex<Watched<1>>>,
    current: watch::Sender<Arc<Edition>>,
}

impl Clients {
    pub(super) fn open(path: Option<PathBuf>) -> Result<Self> {
        let file = path.clone().map(|path| Mutex::new(Watched::new([path])));
        let clients = Self { path, file, current: watch::Sender::default() };
        clients.reload().map(|()| clients)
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
        if let Err(error) = self.reload() {
            tracing::error!(%error, "the list of clients stays as it was");
        }
        self.current()
    }

    /// The lock is held to the end, so an older list never replaces a newer one.
    fn reload(&self) -> Result<()> {
        let Some(mut file) = self.file.as_ref().map(Mutex::lock) else { return Ok(()) };
        if let Some(registry) = file.reload(|[path]| Registry::read(path))? {
            self.current.send_replace(Arc::new(Edition { registry, revision: self.revision() + 1 }));
        }
        Ok(())
    }
}
