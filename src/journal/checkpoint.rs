//! The whole state at one position, in one file.
//!
//! Invariant: a file only gets a checkpoint's name once it is complete and synced, so any fault in one is damage.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::{FileKind, Folder, create_private_file};
use super::frame::{self, FrameKind, FrameReader};
use super::record::{Items, Position, Replay};
use super::schedule::Attempt;
use super::{Context, damaged};
use crate::rdf::QuadRef;
use crate::{Error, Result};

/// Each step is synced, so that an append's sync never queues behind much of a checkpoint.
const STEP: usize = 1 << 20;

/// A checkpoint being written. It may be filled on another thread while appends go on. Dropping it abandons it.
pub struct Checkpoint {
    file: File,
    path: PathBuf,
    position: Position,
    size: u64,
    items: Items,
    /// Keeps a checkpoint with a hole from being finished.
    failure: Option<Error>,
    attempt: Attempt,
    folder: Arc<Folder>,
}

impl Checkpoint {
    pub(super) fn create(folder: Arc<Folder>, position: Position, attempt: Attempt) -> Result<Self> {
        let path = folder.path(FileKind::Partial, position.number);
        let file = create_private_file(&path)?;
        Ok(Self { file, path, position, size: 0, items: Items::default(), failure: None, attempt, folder })
    }

    /// Adds a quad of the state.
    pub fn push(&mut self, quad: QuadRef<'_>) -> Result<()> {
        self.items.push(quad).inspect_err(|error| self.failure = Some(error.clone()))?;
        self.flush_if_full()
    }

    /// Adds bytes that recovery hands back as they are.
    pub fn push_item(&mut self, item: &[u8]) -> Result<()> {
        self.items.push_item(item).inspect_err(|error| self.failure = Some(error.clone()))?;
        self.flush_if_full()
    }

    fn flush_if_full(&mut self) -> Result<()> {
        if self.items.pending.len() >= STEP { self.flush(FrameKind::Items) } else { Ok(()) }
    }

    /// Syncs the checkpoint, puts it in place, and removes the segments and checkpoints that it supersedes.
    pub fn finish(mut self) -> Result<()> {
        self.items.end_quads()?;
        self.flush(FrameKind::Items)?;
        self.position.put(&mut self.items.pending);
        self.flush(FrameKind::Complete)?;
        let number = self.position.number;
        fs::rename(&self.path, self.folder.path(FileKind::Checkpoint, number)).context("rename", &self.path)?;
        self.attempt.succeeded(self.size);
        self.folder.remove_superseded(number)
    }

    fn flush(&mut self, kind: FrameKind) -> Result<()> {
        if self.failure.is_none() {
            let written = frame::write(&self.file, self.size, kind, &[&self.items.pending], &[]);
            self.failure = written.and_then(|()| self.file.sync_data()).context("write", &self.path).err();
            self.size += frame::size(&[&self.items.pending]);
        }
        self.items.pending.clear();
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Drop for Checkpoint {
    fn drop(&mut self) {
        // A finished one has been renamed, and the next start removes one that cannot be removed now.
        fs::remove_file(&self.path).ok();
    }
}

/// Replays the checkpoint that should end at record `number`, and returns its position and size.
pub(super) fn read(path: &Path, number: u64, replay: &mut Replay<'_>) -> Result<(Position, u64)> {
    let mut reader = FrameReader::open(path)?;
    while let Some(mut frame) = reader.next()? {
        let offset = frame.offset;
        if frame.kind == FrameKind::Complete {
            replay.end().ok_or_else(|| damaged(path, offset, "a block of quads before it is malformed"))?;
            let position = Position::take(&mut frame.payload).filter(|position| position.number == number);
            let position = position.ok_or_else(|| damaged(path, offset, "its position is not the one in its name"))?;
            return Ok((position, reader.offset()));
        }
        if frame.kind != FrameKind::Items || replay.items(frame.payload).is_none() {
            return Err(damaged(path, offset, "the frame is not part of a checkpoint"));
        }
    }
    Err(damaged(path, reader.offset(), "the frame is cut short or fails its checksum"))
}
