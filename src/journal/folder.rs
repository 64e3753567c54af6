//! The data folder: its format version, its lock, and the names of the files in `journal/`.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use super::Context;
use crate::{Error, Result};

/// The format that is written. Each has all that the ones before it had.
pub(crate) const VERSION: u8 = 2;
const FORMAT_PREFIX: &str = "triplewire data format ";

pub(super) const FORMAT: &str = "format";
const FORMAT_DRAFT: &str = "format.partial";
/// While `format` is being changed, this file has the time at which it was last modified before.
const FORMAT_TIME: &str = "format.time";
const LOCK: &str = "lock";
const JOURNAL: &str = "journal";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum FileKind {
    /// Named by the number of its first record.
    Segment,
    /// Named by the number of the last record that it includes.
    Checkpoint,
    /// A checkpoint that is being written.
    Partial,
}

impl FileKind {
    fn name(self, number: u64) -> String {
        let extension = match self {
            Self::Segment => "log",
            Self::Checkpoint => "checkpoint",
            Self::Partial => "partial",
        };
        format!("{number:020}.{extension}")
    }
}

/// A data folder, locked for as long as this lives.
pub(super) struct Folder {
    journal: PathBuf,
    lock: File,
}

impl Folder {
    pub(super) fn open(root: &Path) -> Result<Self> {
        let root = &path::absolute(root).context("find the data folder", root)?;
        create_private_folder(root)?;
        // Before the lock file is made, so that a refused folder is left as it was.
        if !has_format(root)? {
            check_unused(root)?;
        }
        let folder = Self { journal: root.join(JOURNAL), lock: lock(root)? };
        if !has_format(root)? {
            create_private_folder(&folder.journal)?;
            folder.initialize(root, 1)?;
        }
        Ok(folder)
    }

    /// Locks a folder that a restore has found empty. Until [`Self::initialize`], it is not a data folder.
    pub(super) fn claim(root: &Path) -> Result<Self> {
        let folder = Self { journal: root.join(JOURNAL), lock: lock(root)? };
        if folder.journal.exists() {
            return Err(Error::Conflict(format!("{} has just been used by another broker", root.display())));
        }
        create_private_folder(&folder.journal).map(|()| folder)
    }

    /// The format file comes last, so a folder that has one also has a segment.
    pub(super) fn initialize(&self, root: &Path, first_record: u64) -> Result<()> {
        self.create_segment(first_record)?;
        let draft = root.join(FORMAT_DRAFT);
        let mut file = create_private_file(&draft)?;
        file.write_all(format_line().as_bytes()).and_then(|()| file.sync_all()).context("write", &draft)?;
        fs::rename(&draft, root.join(FORMAT)).context("rename", &draft)?;
        sync_folder(root)
    }

    /// Makes `format` name the current version, before anything is written that an earlier one could not read.
    ///
    /// The file's times tell this folder from its copies, so it is changed in place and given its old time back. After a
    /// kill at any step, the next start goes on from there.
    pub(super) fn upgrade(&self) -> Result<()> {
        let root = self.journal.parent().unwrap_or(&self.journal);
        let [format, draft, time] = [FORMAT, FORMAT_DRAFT, FORMAT_TIME].map(|name| root.join(name));
        let copy_time =
            |from: &Path, to: &File| to.set_modified(fs::metadata(from)?.modified()?).and_then(|()| to.sync_all());
        if !time.exists() {
            if fs::read_to_string(&format).context("read", &format)?.trim_end() == format_line().trim_end() {
                return Ok(());
            }
            copy_time(&format, &create_private_file(&draft)?).context("write", &draft)?;
            fs::rename(&draft, &time).context("rename", &draft)?;
            sync_folder(root)?;
        }
        let mut file = File::options().write(true).open(&format).context("open", &format)?;
        file.write_all(format_line().as_bytes()).context("write", &format)?;
        // Only a file's owner may set its time. For another user the folder is then like a copy, which loses nothing.
        copy_time(&time, &file).or_else(|_| file.sync_all()).context("write", &format)?;
        fs::remove_file(&time).context("remove", &time)?;
        sync_folder(root)
    }

    pub(super) fn path(&self, kind: FileKind, number: u64) -> PathBuf {
        self.journal.join(kind.name(number))
    }

    /// The numbers of the files of one kind, in ascending order.
    pub(super) fn list(&self, kind: FileKind) -> Result<Vec<u64>> {
        let number_of = |path: &PathBuf| {
            let number = path.file_stem()?.to_str()?.parse().ok()?;
            (*path == self.path(kind, number)).then_some(number)
        };
        let mut numbers: Vec<u64> = entries(&self.journal)?.iter().filter_map(number_of).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    pub(super) fn create_segment(&self, first: u64) -> Result<()> {
        create_private_file(&self.path(FileKind::Segment, first))?;
        self.sync()
    }

    pub(super) fn remove(&self, kind: FileKind, number: u64) -> Result<()> {
        let path = self.path(kind, number);
        fs::remove_file(&path).context("remove", &path)
    }

    /// Removes what the checkpoint of this number makes needless, once that checkpoint's name is durable.
    pub(super) fn remove_superseded(&self, checkpoint: u64) -> Result<()> {
        self.sync()?;
        for (kind, first_needed) in [(FileKind::Segment, checkpoint + 1), (FileKind::Checkpoint, checkpoint)] {
            for number in self.list(kind)?.into_iter().filter(|&number| number < first_needed) {
                self.remove(kind, number)?;
            }
        }
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        sync_folder(&self.journal)
    }
}

/// Closing is not enough: a child process shares the lock between its fork and its exec.
impl Drop for Folder {
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

fn has_format(root: &Path) -> Result<bool> {
    let path = root.join(FORMAT);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        result => result.context("read", &path)?,
    };
    check_format(&text, &path).map(|()| true)
}

pub(super) fn format_line() -> String {
    format!("{FORMAT_PREFIX}{VERSION}\n")
}

/// `path` is where the line is from.
pub(super) fn check_format(line: &str, path: &Path) -> Result<()> {
    match line.trim_end().strip_prefix(FORMAT_PREFIX).and_then(|version| version.parse::<u64>().ok()) {
        Some(version) if (1..=VERSION.into()).contains(&version) => Ok(()),
        Some(version @ 1..) => Err(Error::Storage(format!(
            "{} names data format {version}, from a newer Triplewire; this one reads formats up to {VERSION}",
            path.display()
        ))),
        _ => Err(Error::Storage(format!("{} does not name a Triplewire data format", path.display()))),
    }
}

/// Allows hidden files, other sub-folders, and what an interrupted first start leaves.
fn check_unused(root: &Path) -> Result<()> {
    let journal = root.join(JOURNAL);
    let size = |path: &Path| fs::metadata(path).map_or(u64::MAX, |metadata| metadata.len());
    let mut found = entries(root)?;
    found.retain(|path| match path.file_name().and_then(|name| name.to_str()) {
        Some(LOCK) => size(path) > 0,
        Some(FORMAT_DRAFT) => false,
        name => !(path.is_dir() || name.is_some_and(|name| name.starts_with('.'))),
    });
    if journal.is_dir() {
        let first_segment = journal.join(FileKind::Segment.name(1));
        found.extend(entries(&journal)?.into_iter().filter(|path| *path != first_segment || size(path) > 0));
    }
    found.first().map_or(Ok(()), |path| {
        Err(Error::Storage(format!(
            "{} is not a Triplewire data folder: it holds {} but no `{FORMAT}` file; choose a new or empty folder",
            root.display(),
            path.display()
        )))
    })
}

fn lock(root: &Path) -> Result<File> {
    let path = root.join(LOCK);
    let file = create_private_file(&path)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err(Error::Storage(format!("the data folder {} is in use by another broker", root.display())))
        }
        Err(TryLockError::Error(error)) => Err(error).context("lock", &path),
    }
}

pub(super) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.context("list", folder)
}

pub(super) fn create_private_file(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path).context("create", path)
}

pub(super) fn create_private_folder(path: &Path) -> Result<()> {
    let parents_of_new: Vec<&Path> =
        path.ancestors().take_while(|path| !path.exists()).flat_map(Path::parent).collect();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).context("create the folder", path)?;
    parents_of_new.into_iter().try_for_each(sync_folder)
}

/// Makes the names in a folder durable. Only Unix lets a folder be opened for that.
pub(super) fn sync_folder(path: &Path) -> Result<()> {
    if cfg!(unix) { File::open(path).and_then(|folder| folder.sync_all()).context("sync", path) } else { Ok(()) }
}
