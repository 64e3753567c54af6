//! Reading a data folder back.
//!
//! A frame is only written once the one before it is synced. So a broken frame with nothing after it may be a torn
//! write, which nobody was told had succeeded, and any other is damage. Nothing is changed until all has been read.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use super::folder::{FileKind, Folder};
use super::frame::{FrameKind, FrameReader, Tail};
use super::record::{Position, Recovered, Replay};
use super::schedule::Schedule;
use super::segment::Segment;
use super::{Context, Journal, checkpoint, damaged};
use crate::{Error, Result};

/// How a segment ends.
struct Ending {
    offset: u64,
    last_frame: Option<FrameKind>,
    tail: Tail,
}

pub(super) fn recover(folder: Folder, sink: &mut dyn FnMut(Recovered)) -> Result<Journal> {
    let mut replay = Replay::new(sink);
    let checkpoint = folder.list(FileKind::Checkpoint)?.pop().unwrap_or_default();
    let checkpoint_path = folder.path(FileKind::Checkpoint, checkpoint);
    let (mut last, checkpoint_size) = if checkpoint_path.exists() {
        checkpoint::read(&checkpoint_path, checkpoint, &mut replay)?
    } else {
        Default::default()
    };

    let segments = folder.list(FileKind::Segment)?;
    let mut journal_size = 0;
    let (first, path, ending) = loop {
        let first = last.number + 1;
        let path = folder.path(FileKind::Segment, first);
        if !segments.contains(&first) {
            let path = path.display();
            return Err(Error::Storage(format!("{path} is missing, and no checkpoint holds record {first}")));
        }
        let ending = read_segment(&path, &mut last, &mut replay)?;
        journal_size += ending.offset;
        if ending.last_frame != Some(FrameKind::Continued) {
            break (first, path, ending);
        }
        if ending.tail != Tail::Blank || last.number < first {
            return Err(damaged(&path, ending.offset, "the segment's end mark is misplaced"));
        }
        // A killed process may have left the mark unsynced, and the next segment is about to depend on it.
        File::options().write(true).open(&path).and_then(|file| file.sync_data()).context("sync", &path)?;
    };

    // A crash while the next segment was being started leaves it empty.
    let unstarted: Vec<u64> = segments.into_iter().filter(|&number| number > first).collect();
    for &number in &unstarted {
        let later = folder.path(FileKind::Segment, number);
        if fs::metadata(&later).context("read", &later)?.len() > 0 {
            return Err(damaged(&path, ending.offset, &format!("it breaks off, yet {} follows", later.display())));
        }
    }

    if ending.tail == Tail::Torn {
        tracing::warn!("discarding an unfinished write at offset {} of {}", ending.offset, path.display());
    }
    folder.upgrade()?;
    let segment = Segment::resume(&folder, first, ending.offset, ending.last_frame == Some(FrameKind::Records))?;
    unstarted.into_iter().try_for_each(|number| folder.remove(FileKind::Segment, number))?;
    folder.list(FileKind::Partial)?.into_iter().try_for_each(|number| folder.remove(FileKind::Partial, number))?;
    folder.remove_superseded(checkpoint)?;
    let schedule = Arc::new(Schedule::new(checkpoint_size, journal_size));
    Ok(Journal { segment, folder: Arc::new(folder), schedule, last })
}

fn read_segment(path: &Path, last: &mut Position, replay: &mut Replay<'_>) -> Result<Ending> {
    let mut reader = FrameReader::open(path)?;
    let mut last_frame = None;
    while let Some(mut frame) = reader.next()? {
        let damage = |reason: &str| damaged(path, frame.offset, reason);
        let is_of_a_segment = matches!(frame.kind, FrameKind::Records | FrameKind::Stopped | FrameKind::Continued);
        if last_frame == Some(FrameKind::Continued) || !is_of_a_segment {
            return Err(damage("the frame does not belong here"));
        }
        last_frame = Some(frame.kind);
        while !frame.payload.is_empty() {
            let position = replay.record(&mut frame.payload).ok_or_else(|| damage("a record is malformed"))?;
            if position.number != last.number + 1 {
                return Err(damage(&format!("record {} follows record {}", position.number, last.number)));
            }
            *last = position;
        }
    }
    match reader.tail()? {
        Tail::Damaged => Err(damaged(path, reader.offset(), "the frame fails its checksum, and later ones follow")),
        tail => Ok(Ending { offset: reader.offset(), last_frame, tail }),
    }
}
