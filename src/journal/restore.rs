//! From a backup to a data folder.
//!
//! Invariant: `format` is written last, so no broker starts on what an interrupted restore has left.

use std::fs;
use std::io::{Read, Write};
use std::path::{self, Path};

use super::Context;
use super::archive::{FEEDS, file_name};
use super::backup::{self, Part, Secret};
use super::folder::{FileKind, Folder, create_private_file, create_private_folder, entries, sync_folder};
use super::frame::{self, FrameKind};
use crate::{Error, Result};

/// Makes a data folder from a backup, and returns which secrets that had. The folder must be new or empty, and is so
/// again after an error.
pub fn restore(input: impl Read, folder: &Path) -> Result<Vec<Secret>> {
    let root = &path::absolute(folder).context("find the data folder", folder)?;
    let is_new = !root.exists();
    create_private_folder(root)?;
    if let Some(found) = content(root)?.first() {
        let (root, found) = (root.display(), found.display());
        return Err(Error::Conflict(format!(
            "{root} is not empty: it holds {found}; restore to a new or empty folder"
        )));
    }
    let locked = Folder::claim(root)?;
    fill(input, root, &locked).inspect_err(|_| {
        for path in content(root).unwrap_or_default() {
            _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        }
        if is_new {
            _ = fs::remove_dir(root);
        }
    })
}

/// A fresh volume has `lost+found`, or hidden files. Those are neither in the way nor ever touched.
fn content(root: &Path) -> Result<Vec<path::PathBuf>> {
    let mut found = entries(root)?;
    let is_foreign = |name: &str| name.starts_with('.') || name == "lost+found";
    found.retain(|path| !path.file_name().and_then(|name| name.to_str()).is_some_and(is_foreign));
    Ok(found)
}

fn fill(input: impl Read, root: &Path, folder: &Folder) -> Result<Vec<Secret>> {
    let partial = folder.path(FileKind::Partial, 0);
    let (checkpoint, mut size, mut secrets) = (create_private_file(&partial)?, 0, Vec::new());
    let mut append = |kind, payload: &[u8]| {
        let offset = size;
        size += frame::size(&[payload]);
        frame::write(&checkpoint, offset, kind, &[payload], &[]).context("write", &partial)
    };
    let position = backup::read(input, &mut |part| match part {
        Part::Items(items) => append(FrameKind::Items, items),
        Part::Pages(number, pages) => save(&root.join(FEEDS).join(file_name(number)), pages),
        Part::Secret(secret, content) => {
            secrets.push(secret);
            save(&root.join(secret.path()), content)
        }
    })?;
    let mut last = Vec::new();
    position.put(&mut last);
    append(FrameKind::Complete, &last)?;
    checkpoint.sync_all().context("write", &partial)?;
    fs::rename(&partial, folder.path(FileKind::Checkpoint, position.number)).context("rename", &partial)?;
    content(root)?.iter().filter(|path| path.is_dir()).try_for_each(|path| sync_folder(path))?;
    folder.initialize(root, position.number + 1).map(|()| secrets)
}

fn save(path: &Path, content: &[u8]) -> Result<()> {
    path.parent().into_iter().try_for_each(create_private_folder)?;
    let mut file = create_private_file(path)?;
    file.write_all(content).and_then(|()| file.sync_all()).context("write", path)
}
