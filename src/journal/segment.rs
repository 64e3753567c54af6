//! The segment that is being appended to.
//!
//! Invariant: everything before `end` is synced frames, everything after it is zeros, and the cursor is at `end`.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::PathBuf;

use super::Context;
use super::folder::{FileKind, Folder};
use super::frame::{self, FrameKind};
use crate::{Error, Result};

/// Written ahead of the frames. A sync that need not grow the file skips the file system's own journal.
static ZEROS: [u8; 1 << 18] = [0; _];

pub(super) struct Segment {
    file: File,
    path: PathBuf,
    /// The number of its first record.
    first: u64,
    end: u64,
    length: u64,
    /// Whether no later frame shows that the last batch was synced.
    ends_in_records: bool,
    /// Set once the content of the file is in doubt.
    failure: Option<Error>,
}

impl Segment {
    /// Opens the segment, wipes what follows `end`, and syncs what a killed process may have left unsynced.
    pub(super) fn resume(folder: &Folder, first: u64, end: u64, ends_in_records: bool) -> Result<Self> {
        let path = folder.path(FileKind::Segment, first);
        let file = File::options().write(true).open(&path).context("open", &path)?;
        let mut segment = Self { file, path, first, end, length: end, ends_in_records: false, failure: None };
        segment.wipe_tail().context("sync", &segment.path)?;
        segment.ends_in_records = ends_in_records;
        Ok(segment)
    }

    pub(super) fn first(&self) -> u64 {
        self.first
    }

    /// Writes and syncs a frame, and returns its size.
    pub(super) fn append(&mut self, kind: FrameKind, payload: &[&[u8]]) -> Result<u64> {
        self.check_usable()?;
        let size = frame::size(payload);
        if let Err(error) = self.write(kind, payload, self.end + size).context("write", &self.path) {
            self.failure = self.wipe_tail().is_err().then(|| error.clone());
            return Err(error);
        }
        if let Err(error) = self.file.sync_data().context("sync", &self.path) {
            // The kernel may have dropped the pages, so a second sync would prove nothing.
            self.failure = Some(error.clone());
            if let Err(error) = self.wipe_tail() {
                tracing::warn!("cannot remove the refused write from {}: {error}", self.path.display());
            }
            return Err(error);
        }
        self.end += size;
        self.ends_in_records = kind == FrameKind::Records;
        Ok(size)
    }

    /// Ends this segment and becomes the next. That exists before this one points to it, and is empty until then.
    pub(super) fn continue_in(&mut self, folder: &Folder, first: u64) -> Result<()> {
        self.check_usable()?;
        let next = folder.create_segment(first).and_then(|()| Self::resume(folder, first, 0, false));
        match next.and_then(|next| self.append(FrameKind::Continued, &[]).map(|_| next)) {
            Ok(next) => {
                *self = next;
                Ok(())
            }
            Err(error) => {
                // If this segment may point to the next, that has to stay. Recovery removes it otherwise.
                if self.failure.is_none() {
                    fs::remove_file(folder.path(FileKind::Segment, first)).ok();
                }
                Err(error)
            }
        }
    }

    fn check_usable(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn write(&mut self, kind: FrameKind, payload: &[&[u8]], frame_end: u64) -> io::Result<()> {
        let ahead: &[u8] = if frame_end > self.length && kind == FrameKind::Records { &ZEROS } else { &[] };
        frame::write(&self.file, self.end, kind, payload, ahead)?;
        self.length = self.length.max(frame_end + ahead.len() as u64);
        if !ahead.is_empty() {
            self.file.seek(SeekFrom::Start(frame_end))?;
        }
        Ok(())
    }

    fn wipe_tail(&mut self) -> io::Result<()> {
        self.file.set_len(self.end)?;
        self.length = self.end;
        self.file.seek(SeekFrom::Start(self.end))?;
        self.file.sync_all()
    }
}

/// After a clean stop, damage to the last batch cannot pass for a torn write.
impl Drop for Segment {
    fn drop(&mut self) {
        if self.ends_in_records
            && self.failure.is_none()
            && let Err(error) = self.append(FrameKind::Stopped, &[])
        {
            tracing::warn!("{error}");
        }
    }
}
