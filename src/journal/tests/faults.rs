//! Torn writes recover; damage is reported.

use tempfile::{TempDir, tempdir};

use super::*;
use crate::journal::frame::{self, FrameKind, SECTOR};

/// A folder with these batches, and its segment as a crash would leave it, without the zeros ahead.
fn crashed(batches: &[Batch]) -> (TempDir, PathBuf, Vec<u8>) {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    batches.iter().for_each(|batch| journal.append(batch).unwrap());
    let path = file(folder.path(), 1, "log");
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(batches.iter().map(|batch| frame::size(&batch.parts()) as usize).sum());
    (folder, path, bytes)
}

/// Overwrites in place, because truncating a file to nothing makes some file systems flush it.
fn replace(path: &Path, bytes: &[u8]) {
    let mut file = fs::File::options().write(true).open(path).unwrap();
    std::io::Write::write_all(&mut file, bytes).unwrap();
    file.set_len(bytes.len() as u64).unwrap();
}

fn flipped(bytes: &[u8], offset: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[offset] ^= 1 << (offset % 8);
    bytes
}

#[track_caller]
fn assert_damaged(folder: &Path, path: &Path, bytes: &[u8], offset: usize) {
    replace(path, bytes);
    let message = refusal(folder);
    let expected = format!("{} is damaged at offset {}:", path.display(), offset - offset % SECTOR);
    assert!(message.starts_with(&expected), "{message}");
}

#[test]
fn a_last_segment_cut_at_any_offset_recovers_to_whole_batches() {
    let (folder, path, bytes) = crashed(&[batch([1]), batch(2..=3)]);
    for length in 0..=bytes.len() {
        replace(&path, &bytes[..length]);
        open_at(folder.path(), [0, 1, 3][length / SECTOR]);
    }
}

#[test]
fn a_last_batch_with_any_sectors_missing_is_wiped() {
    let (folder, path, bytes) = crashed(&[batch([1]), batch(2..=55)]);
    let sectors = bytes.len() / SECTOR - 1;
    assert!(sectors >= 4);
    for missing in 1..1_u32 << sectors {
        let mut torn = bytes.clone();
        let lost = torn.chunks_mut(SECTOR).skip(1).enumerate().filter(|(index, _)| missing >> index & 1 == 1);
        lost.for_each(|(_, sector)| sector.fill(0));
        replace(&path, &torn);
        let mut journal = open_at(folder.path(), 1);
        assert_eq!(fs::read(&path).unwrap(), bytes[..SECTOR]);
        journal.append(&batch([2])).unwrap();
        drop(journal);
        open_at(folder.path(), 2);
    }
}

#[test]
fn a_flip_or_a_lost_sector_before_the_last_batch_is_reported() {
    let (folder, path, bytes) = crashed(&[batch([1]), batch(2..=3), batch([4])]);
    for offset in 0..2 * SECTOR {
        assert_damaged(folder.path(), &path, &flipped(&bytes, offset), offset);
    }
    for offset in [0, SECTOR] {
        let mut bytes = bytes.clone();
        bytes[offset..offset + SECTOR].fill(0);
        assert_damaged(folder.path(), &path, &bytes, offset);
    }
}

#[test]
fn a_flip_in_the_last_batch_is_torn_after_a_crash_and_damage_after_a_clean_stop() {
    let (folder, path, crashed) = crashed(&[batch([1]), batch([2])]);
    let stopped = fs::read(&path).unwrap()[..3 * SECTOR].to_vec();
    for offset in SECTOR..2 * SECTOR {
        assert_damaged(folder.path(), &path, &flipped(&stopped, offset), offset);
        replace(&path, &flipped(&crashed, offset));
        open_at(folder.path(), 1);
    }
}

/// A checkpoint at 2, and segments from 3, 4 and 5.
fn with_several_files() -> TempDir {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    journal.append(&batch(1..=2)).unwrap();
    write_checkpoint(&mut journal, 2);
    for number in 3..=4 {
        journal.append(&batch([number])).unwrap();
        drop(journal.begin_checkpoint().unwrap());
    }
    journal.append(&batch([5])).unwrap();
    folder
}

#[test]
fn a_flip_or_a_cut_anywhere_in_a_checkpoint_or_an_earlier_segment_is_reported() {
    let folder = with_several_files();
    let folder = folder.path();
    let shorten = |path: &Path| replace(path, &fs::read(path).unwrap()[..2 * SECTOR]);
    journal_files(folder).iter().for_each(|path| shorten(path));
    for path in [file(folder, 2, "checkpoint"), file(folder, 3, "log")] {
        let bytes = fs::read(&path).unwrap();
        for offset in 0..bytes.len() {
            assert_damaged(folder, &path, &flipped(&bytes, offset), offset);
            assert_damaged(folder, &path, &bytes[..offset], offset);
        }
        replace(&path, &bytes);
        open_at(folder, 5);
    }
}

#[test]
fn any_missing_file_is_reported() {
    let folder = with_several_files();
    let folder = folder.path();
    for (number, extension, missed) in [(2, "checkpoint", 1), (3, "log", 3), (4, "log", 4), (5, "log", 5)] {
        let (path, aside) = (file(folder, number, extension), folder.join("aside"));
        fs::rename(&path, &aside).unwrap();
        assert!(refusal(folder).starts_with(&format!("{} is missing", file(folder, missed, "log").display())));
        fs::rename(aside, path).unwrap();
    }
    open_at(folder, 5);
}

#[test]
fn a_gap_or_a_malformed_record_under_a_right_checksum_is_reported() {
    let (folder, path, bytes) = crashed(&[batch([1])]);
    let refusal_of = |payload: &[u8]| {
        replace(&path, &bytes);
        let file = fs::File::options().append(true).open(&path).unwrap();
        frame::write(&file, SECTOR as u64, FrameKind::Records, &[payload], &[]).unwrap();
        refusal(folder.path())
    };
    assert!(refusal_of(&batch([3]).parts().concat()).ends_with("at offset 512: record 3 follows record 1"));
    let record = batch([2]);
    for length in 1..record.parts().concat().len() {
        assert!(refusal_of(&record.parts().concat()[..length]).ends_with("at offset 512: a record is malformed"));
    }
}

/// Runs itself again under a limit on file size, which cuts a write short as a full disk does.
#[cfg(unix)]
#[test]
fn a_full_disk_refuses_the_write_and_loses_nothing() {
    const FOLDER: &str = "LIMITED_JOURNAL_FOLDER";
    let Some(folder) = std::env::var_os(FOLDER) else {
        let folder = tempdir().unwrap();
        let output = std::process::Command::new("sh")
            .args(["-c", r#"trap '' XFSZ; ulimit -f 600; exec "$0" a_full_disk_refuses_the_write"#])
            .arg(std::env::current_exe().unwrap())
            .env(FOLDER, folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        open_at(folder.path(), 2);
        return;
    };
    let mut journal = open_at(Path::new(&folder), 0);
    journal.append(&batch([1])).unwrap();
    // The first is cut in its records, the second in the zeros after them.
    for last in [30_000, 6_500] {
        assert!(journal.append(&batch(2..=last)).unwrap_err().to_string().starts_with("cannot write"));
        assert_eq!(fs::metadata(file(Path::new(&folder), 1, "log")).unwrap().len(), SECTOR as u64);
    }
    let mut checkpoint = journal.begin_checkpoint().unwrap();
    assert!((1..1_000_000).any(|number| checkpoint.push(quad(number).terms()).is_err()));
    assert!(checkpoint.finish().is_err());
    journal.append(&batch([2])).unwrap();
}
