//! Checkpoints bound the journal, and a crash at any step of one loses nothing.

use std::thread;
use std::time::Duration;

use tempfile::tempdir;

use super::*;

#[test]
fn a_checkpoint_replaces_what_came_before_while_appends_go_on() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut journal = open_at(folder, 0);
    write_checkpoint(&mut journal, 0);
    journal.append(&batch(1..=3)).unwrap();
    let mut checkpoint = journal.begin_checkpoint().unwrap();
    assert!(journal.begin_checkpoint().is_err());
    let filling = thread::spawn(move || {
        (1..=3).try_for_each(|number| checkpoint.push(quad(number).terms()))?;
        checkpoint.finish()
    });
    journal.append(&batch(4..=5)).unwrap();
    filling.join().unwrap().unwrap();
    assert_eq!(journal_files(folder), [file(folder, 3, "checkpoint"), file(folder, 4, "log")]);
    drop(journal);
    write_checkpoint(&mut open_at(folder, 5), 5);
    open_at(folder, 5);
}

#[test]
fn a_crash_at_any_step_of_a_checkpoint_recovers_and_is_tidied() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let [old, new, partial, complete] = [(1, "log"), (3, "log"), (2, "partial"), (2, "checkpoint")]
        .map(|(number, extension)| file(folder, number, extension));
    let mut journal = open_at(folder, 0);
    journal.append(&batch(1..=2)).unwrap();
    let unmarked = fs::read(&old).unwrap();
    drop(journal.begin_checkpoint().unwrap());
    let marked = fs::read(&old).unwrap();
    write_checkpoint(&mut journal, 2);
    let content = fs::read(&complete).unwrap();
    drop(journal);

    let crash = |left: &[(&PathBuf, &[u8])], kept: &[&PathBuf]| {
        journal_files(folder).into_iter().for_each(|path| fs::remove_file(path).unwrap());
        left.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        open_at(folder, 2).append(&batch([3])).unwrap();
        assert_eq!(journal_files(folder).iter().collect::<Vec<_>>(), kept);
        open_at(folder, 3);
    };
    crash(&[(&old, &unmarked), (&new, &[])], &[&old]);
    crash(&[(&old, &marked[..520]), (&new, &[])], &[&old]);
    crash(&[(&old, &marked), (&new, &[]), (&partial, &content[..100])], &[&old, &new]);
    crash(&[(&old, &marked), (&new, &[]), (&complete, &content)], &[&complete, &new]);
}

#[test]
fn one_is_wanted_past_the_floor_and_the_size_of_the_last() {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    journal.append(&batch(1..=1_000)).unwrap();
    assert!(!journal.wants_checkpoint(false));
    journal.schedule.set_floor(1_000);
    assert!(journal.wants_checkpoint(false));
    write_checkpoint(&mut journal, 1_000);
    journal.append(&batch(1_001..=1_100)).unwrap();
    assert!(!journal.wants_checkpoint(false));
    drop(journal);

    let mut journal = open_at(folder.path(), 1_100);
    journal.schedule.set_floor(1_000);
    assert!(!journal.wants_checkpoint(false));
    journal.append(&batch(1_101..=1_400)).unwrap();
    assert!(journal.wants_checkpoint(false));
}

#[test]
fn an_abandoned_one_leaves_no_file_and_is_retried_later() {
    let folder = tempdir().unwrap();
    let folder = folder.path();
    let mut journal = open_at(folder, 0);
    journal.schedule.set_floor(0);
    journal.append(&batch([1])).unwrap();
    let checkpoint = journal.begin_checkpoint().unwrap();
    assert!(!journal.wants_checkpoint(false));
    drop(checkpoint);
    assert!(!journal.wants_checkpoint(false));
    assert_eq!(journal_files(folder), [file(folder, 1, "log"), file(folder, 2, "log")]);
    thread::sleep(Duration::from_secs(1));
    assert!(journal.wants_checkpoint(false));
}
