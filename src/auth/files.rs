//! Files that only their owner may read, and that nobody ever sees half written.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Error, Result};

/// The sole right to change a file, among all processes. It lasts until this is dropped.
pub(super) struct Locked<'a> {
    path: &'a Path,
    lock: File,
}

impl<'a> Locked<'a> {
    /// Makes the file's folder if need be, and waits for the lock.
    pub(super) fn new(path: &'a Path) -> Result<Self> {
        let lock = || {
            let mut folders = DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
            folders.recursive(true).create(folder_of(path))?;
            let lock = create(&path.with_added_extension("lock"))?;
            lock.lock().map(|()| lock)
        };
        Ok(Self { path, lock: lock().map_err(failure("lock", path))? })
    }

    pub(super) fn write(&self, content: &[u8]) -> Result<()> {
        let (path, draft) = (self.path, self.path.with_added_extension("partial"));
        let write = || {
            let mut file = create(&draft)?;
            file.write_all(content)?;
            // The file system's own clock is too coarse to tell two quick changes apart.
            file.set_modified(SystemTime::now())?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            if cfg!(unix) { File::open(folder_of(path))?.sync_all() } else { Ok(()) }
        };
        write().map_err(failure("write", path))
    }
}

/// Closing is not enough: a child process shares the lock between its fork and its exec.
impl Drop for Locked<'_> {
    fn drop(&mut self) {
        _ = self.lock.unlock();
    }
}

/// `None` if there is no such file.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        content => content.map(Some).map_err(failure("read", path)),
    }
}

/// The file's content, which `make` supplies the first time.
pub(super) fn read_or_make(path: &Path, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let file = Locked::new(path)?;
    match read(path)? {
        Some(content) => Ok(content),
        None => make().and_then(|content| file.write(&content).map(|()| content)),
    }
}

/// Differs whenever the file has changed. `None` while it cannot be found.
type Stamp = Option<(SystemTime, u64)>;

/// Files that are loaded again when they change.
#[derive(Debug)]
pub(super) struct Watched<const N: usize> {
    paths: [PathBuf; N],
    loaded: Option<[Stamp; N]>,
    reported: Option<[Stamp; N]>,
}

impl<const N: usize> Watched<N> {
    pub(super) fn new(paths: [PathBuf; N]) -> Self {
        Self { paths, loaded: None, reported: None }
    }

    /// Loads them, unless they are as at the last success. A failure may pass, as when descriptors have run out, so it is
    /// tried again at each call, but returned only once.
    pub(super) fn reload<T>(&mut self, load: impl FnOnce(&[PathBuf; N]) -> Result<T>) -> Result<Option<T>> {
        let stamps = Some(self.paths.each_ref().map(|path| stamp(path)));
        if stamps == self.loaded {
            return Ok(None);
        }
        match load(&self.paths) {
            Ok(content) => {
                (self.loaded, self.reported) = (stamps, None);
                Ok(Some(content))
            }
            Err(_) if std::mem::replace(&mut self.reported, stamps) == stamps => Ok(None),
            Err(error) => Err(error),
        }
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

fn create(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn failure(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Storage(format!("cannot {action} {}: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_not_lost_to_a_passing_failure() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("list");
        let mut watched = Watched::new([path.clone()]);
        assert_eq!(watched.reload(|_| Ok(1)), Ok(Some(1)));
        assert_eq!(watched.reload(|_| Ok(2)), Ok(None));
        Locked::new(&path).unwrap().write(b"changed").unwrap();
        assert_eq!(watched.reload::<u8>(|_| Err(Error::Cancelled)), Err(Error::Cancelled));
        assert_eq!(watched.reload::<u8>(|_| Err(Error::Cancelled)), Ok(None));
        assert_eq!(watched.reload(|_| Ok(3)), Ok(Some(3)));
    }
}
