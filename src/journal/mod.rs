//! Durable records, checkpoints and recovery. `docs/storage.md` describes the files.
//!
//! Invariant: the newest checkpoint, followed by the segments after it, holds every record that [`Journal::append`]
//! has acknowledged, numbered without a gap. Only the last frame of the last segment can be unsynced.

mod archive;
mod backup;
mod block;
mod checkpoint;
pub(crate) mod encoding;
mod folder;
mod frame;
mod node_folder;
mod record;
mod recovery;
mod restore;
mod schedule;
mod segment;
#[cfg(test)]
mod tests;
pub(crate) mod upload;

use std::io;
use std::path::Path;
use std::sync::Arc;

pub(crate) use archive::{Archive, Hold, Location};
pub(crate) use backup::{BackupWriter, replay_backup};
pub use backup::{Secret, check_backup};
pub use checkpoint::Checkpoint;
use folder::Folder;
pub(crate) use folder::VERSION;
use frame::FrameKind;
pub(crate) use node_folder::NodeFolder;
pub(crate) use record::read_records;
pub use record::{Batch, Position, Recovered};
pub use restore::restore;
use schedule::Schedule;
use segment::Segment;

use crate::metrics::METRICS;
use crate::{Error, Result};

/// The one writer of a data folder.
pub struct Journal {
    /// Before `folder`, because it writes when dropped and so needs the lock.
    segment: Segment,
    folder: Arc<Folder>,
    schedule: Arc<Schedule>,
    last: Position,
}

impl Journal {
    /// Creates or locks and recovers the folder. The position is that of the last commit; number 0 for a new store.
    ///
    /// On an error, discard what `replay` was given.
    pub fn open(folder: &Path, replay: &mut dyn FnMut(Recovered)) -> Result<(Self, Position)> {
        let journal = recovery::recover(Folder::open(folder)?, replay)?;
        let last = journal.last;
        Ok((journal, last))
    }

    /// Makes the batch durable, whole or not at all, with one write and one sync.
    ///
    /// Its records must be numbered on from the last one. After a failed write, as on a full disk, the journal is as
    /// it was before the call. After a failed sync every later call fails too.
    pub fn append(&mut self, batch: &Batch) -> Result<()> {
        let Some(last) = batch.last_after(self.last)? else { return Ok(()) };
        let size = METRICS.sync.time(|| self.segment.append(FrameKind::Records, &batch.parts()))?;
        METRICS.journal_bytes.inc_by(size);
        self.schedule.appended(size);
        self.last = last;
        Ok(())
    }

    /// The position of the last record.
    pub fn position(&self) -> Position {
        self.last
    }

    /// Whether the journal has outgrown the last checkpoint, or, with `garbage` to free, that was long enough ago.
    /// False while one is being written.
    pub fn wants_checkpoint(&self, garbage: bool) -> bool {
        self.schedule.is_due(garbage && self.last.number > 0)
    }

    /// Starts a checkpoint of the state after the last appended record.
    pub fn begin_checkpoint(&mut self) -> Result<Checkpoint> {
        let attempt = self.schedule.begin()?;
        let next = self.last.number + 1;
        if self.segment.first() != next {
            self.segment.continue_in(&self.folder, next)?;
        }
        Checkpoint::create(Arc::clone(&self.folder), self.last, attempt)
    }
}

/// Names the action and the file in an I/O error.
trait Context<T> {
    fn context(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Storage(format!("cannot {action} {}: {error}", path.display())))
    }
}

fn damaged(path: &Path, offset: u64, reason: &str) -> Error {
    Error::Storage(format!("{} is damaged at offset {offset}: {reason}", path.display()))
}
