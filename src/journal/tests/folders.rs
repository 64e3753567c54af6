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
        ("format", "triplewire data format 3\n", "newer Triplewire"),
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

#[test]
fn an_upgrade_from_format_1_goes_on_after_a_kill_at_any_step_and_keeps_the_folder_s_identity() {
    let line = |version: u8| format!("triplewire data format {version}\n");
    for step in 0..5 {
        let folder = tempdir().unwrap();
        let folder = folder.path();
        let [format, draft, time] = ["format", "format.partial", "format.time"].map(|name| folder.join(name));
        let date = |path: &Path| {
            let file = fs::File::options().create(true).append(true).open(path).unwrap();
            file.set_modified(std::time::UNIX_EPOCH + std::time::Duration::new(1_000_000, 123)).unwrap();
        };
        let identity = || crate::journal::Archive::open(folder).unwrap().identity().to_owned();
        open_at(folder, 0).append(&batch(1..=3)).unwrap();
        fs::write(&format, line(1)).unwrap();
        date(&format);
        let before = identity();

        match step {
            0 => {}
            1 => fs::write(&draft, "").unwrap(),
            _ => date(&time),
        }
        if step >= 3 {
            fs::write(&format, line(2)).unwrap();
        }
        if step == 4 {
            date(&format);
        }
        open_at(folder, 3);
        assert_eq!((fs::read_to_string(&format).unwrap(), identity()), (line(2), before), "{step}");
        assert!(!draft.exists() && !time.exists());
    }
}

#[test]
fn a_damaged_folder_of_format_1_is_not_upgraded() {
    let folder = tempdir().unwrap();
    open_at(folder.path(), 0);
    fs::write(folder.path().join("format"), "triplewire data format 1\n").unwrap();
    fs::remove_file(file(folder.path(), 1, "log")).unwrap();
    assert!(refusal(folder.path()).contains("is missing"));
}
