//! Files of bytes that a checkpoint refers to instead of holding them: the sealed pages of feeds.
//!
//! A file is written once, and is synced before any checkpoint names it.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::SystemTime;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::encoding::{Input, put_number};
use super::folder::{FORMAT, create_private_file, create_private_folder, entries, sync_folder};
use super::{Context, damaged};
use crate::{Error, Result};

pub(super) const FEEDS: &str = "feeds";

/// Where some bytes are in the archive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Location {
    /// The file's number.
    pub file: u64,
    offset: u64,
    /// How many bytes there are.
    pub len: u64,
    checksum: u64,
}

impl Location {
    /// Encodes it.
    pub fn put(self, out: &mut Vec<u8>) {
        [self.file, self.offset, self.len, self.checksum].into_iter().for_each(|number| put_number(out, number));
    }

    /// Decodes one.
    pub fn take(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { file: input.number()?, offset: input.number()?, len: input.number()?, checksum: input.number()? })
    }
}

/// The `feeds` folder of a data folder.
pub struct Archive {
    folder: PathBuf,
    /// In place of files, for a node of a cluster that has no data folder.
    memory: Option<Mutex<HashMap<u64, Bytes>>>,
    identity: String,
    /// Whether a sweep has been put off. Each [`Hold`] has a reference.
    put_off: Arc<AtomicBool>,
}

/// While there is one, no file is removed.
pub struct Hold(Arc<AtomicBool>);

impl Hold {
    /// Returns whether files may have been kept for its sake.
    pub fn release(self) -> bool {
        self.0.load(SeqCst)
    }
}

pub(super) fn file_name(number: u64) -> String {
    format!("{number:016x}.pages")
}

/// The number of a new file, and where each of the pieces will be in it.
pub(super) fn lay_out(pieces: &[Bytes]) -> (u64, Vec<Location>) {
    let (file, mut offset) = (uuid::Uuid::new_v4().as_u64_pair().1, 0);
    let locate = |piece: &Bytes| {
        let len = piece.len() as u64;
        offset += len;
        Location { file, offset: offset - len, len, checksum: crc32fast::hash(piece).into() }
    };
    (file, pieces.iter().map(locate).collect())
}

impl Archive {
    /// The archive of a data folder that a journal has opened.
    pub fn open(root: &Path) -> Result<Self> {
        let (folder, format) = (std::path::absolute(root).context("find", root)?.join(FEEDS), root.join(FORMAT));
        create_private_folder(&folder)?;
        let metadata = fs::metadata(&format).context("read", &format)?;
        let nanos = |time: std::io::Result<SystemTime>| {
            Some(time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos())
        };
        let born = nanos(metadata.created());
        #[cfg(unix)]
        let born = born.or(Some(std::os::unix::fs::MetadataExt::ino(&metadata).into()));
        let identity = format!("{} {}", born.unwrap_or(0), nanos(metadata.modified()).unwrap_or(0));
        Ok(Self { folder, memory: None, identity, put_off: Arc::default() })
    }

    /// The archive of a cluster's node, in an empty folder or else in memory. The cluster's checkpoints do not refer to it.
    pub fn of_node(folder: Option<PathBuf>, identity: String) -> Self {
        let memory = folder.is_none().then(Mutex::default);
        Self { folder: folder.unwrap_or_default(), memory, identity, put_off: Arc::default() }
    }

    /// The same for one data folder across restarts and renames, and different for a copy of it.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    fn path(&self, file: u64) -> PathBuf {
        self.folder.join(file_name(file))
    }

    /// Writes the pieces to a new file. Its name is durable after [`Self::sync`].
    pub fn store(&self, pieces: &[Bytes]) -> Result<Vec<Location>> {
        let (number, locations) = lay_out(pieces);
        self.keep(number, pieces).map(|()| locations)
    }

    pub(super) fn keep(&self, number: u64, pieces: &[Bytes]) -> Result<()> {
        if let Some(files) = &self.memory {
            files.lock().insert(number, pieces.concat().into());
            return Ok(());
        }
        let path = self.path(number);
        let mut file = create_private_file(&path)?;
        pieces
            .iter()
            .try_for_each(|piece| file.write_all(piece))
            .and_then(|()| file.sync_data())
            .context("write", &path)
    }

    /// Makes the names of new files durable.
    pub fn sync(&self) -> Result<()> {
        sync_folder(&self.folder)
    }

    /// The bytes at a location, if they are as they were written.
    pub fn read(&self, at: Location) -> Result<Bytes> {
        if let Some(files) = &self.memory {
            let files = files.lock();
            let found = files
                .get(&at.file)
                .and_then(|file| Some(file.slice_ref(file.get(at.offset as usize..)?.get(..at.len as usize)?)));
            return found.ok_or_else(|| Error::Storage("a page of a feed is missing".into()));
        }
        let (path, mut bytes) = (self.path(at.file), Vec::with_capacity(at.len as usize));
        let mut file = File::open(&path).context("open", &path)?;
        file.seek(SeekFrom::Start(at.offset))
            .and_then(|_| file.take(at.len).read_to_end(&mut bytes))
            .context("read", &path)?;
        if u64::from(crc32fast::hash(&bytes)) != at.checksum {
            return Err(damaged(&path, at.offset, "a page is cut short or fails its checksum"));
        }
        Ok(bytes.into())
    }

    /// Keeps every file that a feed refers to now. A sweep that is under way already counts those as needed.
    pub fn hold(&self) -> Hold {
        Hold(Arc::clone(&self.put_off))
    }

    /// Removes each file that is not needed, unless there is a hold.
    pub fn sweep(&self, is_needed: impl Fn(u64) -> bool) -> Result<()> {
        let is_held = Arc::strong_count(&self.put_off) > 1;
        self.put_off.store(is_held, SeqCst);
        if is_held {
            return Ok(());
        }
        if let Some(files) = &self.memory {
            files.lock().retain(|&number, _| is_needed(number));
            return Ok(());
        }
        for path in entries(&self.folder)? {
            let number = path.file_stem().and_then(|stem| u64::from_str_radix(stem.to_str()?, 16).ok());
            if number.is_some_and(|number| path == self.path(number) && !is_needed(number)) {
                fs::remove_file(&path).context("remove", &path)?;
            }
        }
        Ok(())
    }
}
