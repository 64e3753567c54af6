//! A backup: the state between two batches, written out while updates go on.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::oneshot;

use super::item::Items;
use super::metadata::Entries;
use super::published::Published;
use crate::broker::feeds::{Image, Storage};
use crate::engine::Moment;
use crate::journal::{BackupWriter, Hold, Position, Secret};
use crate::{Error, Result};

/// Whoever waits for a backup, with the number of the last commit before the request.
pub(crate) struct BackupRequest(pub u64, pub oneshot::Sender<Result<Backup>>);

impl BackupRequest {
    pub(super) fn answer(self, published: &Published, failure: Option<&Error>) {
        let backup = match failure {
            // Feeds have been numbered past what was synced.
            Some(error) => Err(Error::Storage(format!(
                "there can be no backup until a restart, but `export` works, and the data folder can be copied: {error}"
            ))),
            None => Ok(Backup::new(published, self.0)),
        };
        let _client_may_have_left = self.1.send(backup);
    }
}

/// All that a broker keeps, as of one commit. While it lives, the disk of trimmed pages is not given back.
pub struct Backup {
    number: u64,
    moment: Moment,
    items: Items,
    hold: Option<(Hold, Arc<Storage>)>,
}

impl Backup {
    /// Only between two batches. `number` is that of the last commit.
    pub(crate) fn new(published: &Published, number: u64) -> Self {
        // First, so that no file that the images name can go.
        let hold = published.feeds.storage.clone().map(|storage| (storage.archive.hold(), storage));
        Self { number, moment: published.moment(), items: published.items(), hold }
    }

    pub(crate) fn position(&self) -> Position {
        Position { number: self.number, time: self.moment.time }
    }

    pub(crate) fn entries(&self) -> &Entries {
        &self.items.metadata
    }

    pub(crate) fn entries_mut(&mut self) -> &mut Entries {
        &mut self.items.metadata
    }

    /// Writes it, with these files, in the form that a restore reads. This blocks.
    pub(crate) fn write(self, secrets: &[(Secret, Vec<u8>)], out: &mut dyn Write) -> Result<()> {
        let Self { number, moment: Moment { snapshot, time, .. }, items, hold } = self;
        let written = BackupWriter::new(out, secrets).and_then(|mut writer| {
            snapshot.scan([None; 4], &mut |quad| Ok(writer.push(quad)?))?;
            drop(snapshot);
            items.write(&mut writer, BackupWriter::push_item, Image::export)?;
            // A restored store is never a new one, which `--load` would add to.
            writer.finish(Position { number: number.max(1), time })
        });
        if let Some((hold, storage)) = hold {
            storage.needs_sweep.fetch_or(hold.release(), Relaxed);
        }
        written
    }
}
