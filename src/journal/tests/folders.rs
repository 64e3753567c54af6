//! Which folders are accepted.

use tempfile::tempdir;

use super::*;

#[cfg(unix)]
#[test]
fn a_new_folder_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempdir().unwrap();
    let folder = parent.path().join("new/data");
    open_at(&folder, 0);
    for path in [file(&folder, 1, "log"), folder.join("journal"), folder] {
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_second_broker_is_refused_until_the_first_and_its_checkpoint_are_gone() {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    assert!(refusal(folder.path()).contains("in use by another broker"));
    let checkpoint = journal.begin_checkpoint().unwrap();
    drop(journal);
    assert!(refusal(folder.path()).contains("in use by another broker"));
    drop(checkpoint);
    open_at(folder.path(), 0);
}

#[test]
fn a_folder_that_is_not_ours_is_refused_untouched() {
    for (name, content, expected) in [
        ("notes.txt", "mine", "not a Triplewire data folder"),
        ("lock", "mine", "not a Triplewire data folder"),
        ("journal/monday.txt", "mine", "not a Triplewire data folder"),
        ("journal/00000000000000000001.log", "records", "no `format` file"),
        ("format", "A4", "does not name a Triplewire data format"),
        ("format", "triplewire data format 2\n", "newer Triplewire"),
    ] {
        let folder = tempdir().unwrap();
        fs::create_dir(folder.path().join("journal")).unwrap();
        fs::write(folder.path().join(name), content).unwrap();
        assert!(refusal(folder.path()).contains(expected), "{name}");
    }
}

#[test]
fn sub_folders_and_an_interrupted_first_start_are_accepted() {
    let folder = tempdir().unwrap();
    let key = folder.path().join("tls/key.pem");
    fs::create_dir(folder.path().join("tls")).unwrap();
    fs::write(&key, "key").unwrap();
    open_at(folder.path(), 0);
    fs::rename(folder.path().join("format"), folder.path().join("format.partial")).unwrap();
    open_at(folder.path(), 0);
    assert_eq!(fs::read(key).unwrap(), b"key");
}
