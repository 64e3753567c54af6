//! Writing a download to a file. An earlier file is replaced only by a whole new one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzEncoder;

use super::stop::Outcome;
use crate::cli::rdf_file::is_gzip;

/// Each step is synced, so that the commits of a broker on the same disk never queue behind one long sync.
const STEP: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Readers {
    /// Those of the earlier file, or else of any new one.
    Usual,
    Owner,
}

/// Compresses if the name says so. `check` is given what was written, before that takes the name.
pub(super) fn save(data: impl Read, path: &Path, readers: Readers, check: impl FnOnce(&Path) -> Outcome) -> Outcome {
    let saved = match is_gzip(path) {
        true => replace(GzEncoder::new(data, Compression::default()), path, readers, check),
        false => replace(data, path, readers, check),
    };
    saved.map_err(|stop| stop.about(path.display()))
}

fn replace(mut data: impl Read, path: &Path, readers: Readers, check: impl FnOnce(&Path) -> Outcome) -> Outcome {
    let earlier = path.metadata().ok();
    if earlier.as_ref().is_some_and(|device| !device.is_file()) {
        return Ok(io::copy(&mut data, &mut File::create(path)?).map(drop)?);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let partial = path.with_added_extension(format!("{}.part", std::process::id()));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if readers == Readers::Owner { 0o600 } else { 0o666 });
    let mut file = options.write(true).create_new(true).open(&partial)?;
    let fill = || {
        if let (Some(earlier), Readers::Usual) = (earlier, readers) {
            file.set_permissions(earlier.permissions())?;
        }
        while io::copy(&mut data.by_ref().take(STEP), &mut file)? == STEP {
            file.sync_data()?;
        }
        file.sync_all()?;
        check(&partial)?;
        Ok(fs::rename(&partial, path)?)
    };
    fill().inspect_err(|_| _ = fs::remove_file(&partial))
}
