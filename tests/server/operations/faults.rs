//! Disks that fill up, fail or rot, under the real binary. The journal's own tests go through every offset.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::json;
use tempfile::TempDir;

use super::{checkpoint, files, flip, metric, named_like, overwrite, replay};
use crate::harness::{Broker, Expect, assert_error, eventually, refusal, serve};
use crate::named::{VALUES, define, insert};
use crate::subscriber::Subscriber;

const PADDING: usize = 2000;

/// Writes from several clients until each is refused for `cause`, and calls `strike` on the way. Then nobody may have
/// seen a refused update, and a restart must find exactly the answered ones.
fn assert_survives(mut faulty: Command, folder: &Path, strike: impl FnOnce(), cause: &str) {
    let broker = Broker::start(faulty.stdout(Stdio::piped()).stderr(Stdio::null()), 1);
    define(&broker, "v", &json!({})).expect(201);
    let (mut subscriber, answered) = (Subscriber::new(&broker, VALUES), Mutex::new(Vec::new()));
    let write = |writer: usize| {
        for value in (0..2000).map(|number| format!("{writer}-{number:<PADDING$}")) {
            let reply = broker.update_request(&format!("INSERT DATA {{ <urn:s> <urn:p> '{value}' }}")).send().unwrap();
            if reply.status() != 200 {
                return assert_error(&reply.json().unwrap(), 500, cause);
            }
            answered.lock().unwrap().push(format!("v={value}"));
        }
        panic!("no update was refused");
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|writer| _ = scope.spawn(move || write(writer)));
        eventually(|| answered.lock().unwrap().len() >= 20);
        strike();
    });
    let mut answered = answered.into_inner().unwrap();
    answered.sort();

    assert!(broker.select(VALUES) == answered);
    subscriber.reach(&answered);
    assert_error(&subscriber.socket.receive(), 500, cause);
    eventually(|| broker.get("/health").send().unwrap().status() == 503);
    broker.get("/health").expect_error(503, cause);
    broker.update_request("CLEAR ALL").expect_error(500, cause);
    broker.get("/backup").expect_error(500, "`export` works");
    assert_eq!(
        broker.get("/store").header("accept", "application/n-quads").expect(200).body.lines().count(),
        answered.len()
    );
    assert_eq!([metric(&broker, "healthy"), metric(&broker, "commits_total")], [0.0, answered.len() as f64]);
    broker.signal("TERM");
    assert_eq!(broker.wait().code(), Some(1));

    let broker = Broker::on_disk(folder, &[]);
    assert!(broker.select(VALUES) == answered);
    assert!(replay(broker.get("/subscriptions/v/events?after=0"), answered.len() as u64) == answered);
    insert(&broker, "again");
}

#[test]
fn a_full_disk_refuses_updates_and_loses_none_that_was_answered() {
    let folder = TempDir::new().unwrap();
    // With the signal ignored, a write past the limit on file size is cut short, as on a full disk.
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap '' XFSZ; ulimit -f 2000; exec "$0" serve --listen 127.0.0.1:0 --data "$1""#]);
    command.arg(env!("CARGO_BIN_EXE_triplewire")).arg(folder.path());
    assert_survives(command, folder.path(), || {}, "cannot write");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod failing_sync {
    use super::*;

    /// A broker whose syncs fail while there is a file `broken` in `place`.
    fn command(folder: &Path, place: &Path) -> Command {
        let (source, library) = (place.join("failing_sync.c"), place.join("failing_sync.so"));
        fs::write(&source, include_str!("failing_sync.c")).unwrap();
        assert!(
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status().unwrap().success()
        );
        let mut command = serve(&["--listen", "127.0.0.1:0", "--data"]);
        command.arg(folder).env("LD_PRELOAD", library).env("FAIL_SYNC_WHILE", place.join("broken"));
        command
    }

    #[test]
    fn refuses_updates_and_loses_none_that_was_answered() {
        let (folder, place) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let strike = || fs::write(place.path().join("broken"), "").unwrap();
        assert_survives(command(folder.path(), place.path()), folder.path(), strike, "cannot sync");
    }

    #[test]
    fn is_not_forgotten_when_the_next_would_succeed() {
        let (folder, place) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let broker = Broker::start(command(folder.path(), place.path()).stderr(Stdio::null()), 1);
        insert(&broker, "kept");
        fs::write(place.path().join("broken"), "").unwrap();
        broker.update_request("CLEAR ALL").expect_error(500, "cannot sync");
        fs::remove_file(place.path().join("broken")).unwrap();
        broker.update_request("INSERT DATA { <urn:s> <urn:p> 'refused' }").expect_error(500, "cannot sync");
        drop(broker);
        assert_eq!(Broker::on_disk(folder.path(), &[]).select(VALUES), ["v=kept"]);
    }
}

/// What a broker says when it refuses a folder, which it must leave as it was.
#[track_caller]
fn refusal_of(folder: &Path) -> String {
    let before = files(folder);
    let said = refusal(serve(&["--listen", "127.0.0.1:0", "--data"]).arg(folder));
    assert!(files(folder) == before);
    said
}

fn offset_of(text: &str, file: &Path) -> usize {
    memchr::memmem::find(&fs::read(file).unwrap(), text.as_bytes()).unwrap()
}

#[test]
fn a_torn_last_write_is_dropped_and_damage_before_it_is_refused() {
    let folder = TempDir::new().unwrap();
    let (folder, broker) = (folder.path(), Broker::on_disk(folder.path(), &[]));
    insert(&broker, "first");
    checkpoint(&broker);
    ["second", "torn"].into_iter().for_each(|value| insert(&broker, value));
    drop(broker);

    let [segment, checkpoint] = ["log", "checkpoint"].map(|kind| named_like(folder, kind).remove(0));
    for (file, value) in [(&checkpoint, "first"), (&segment, "second")] {
        let offset = offset_of(value, file);
        flip(file, offset);
        assert!(refusal_of(folder).contains(&format!("{} is damaged at offset 0", file.display())));
        flip(file, offset);
    }
    fs::File::options().write(true).open(&segment).unwrap().set_len(offset_of("torn", &segment) as u64).unwrap();
    let broker = Broker::on_disk(folder, &[]);
    insert(&broker, "third");
    drop(broker);
    assert_eq!(Broker::on_disk(folder, &[]).select(VALUES), ["v=first", "v=second", "v=third"]);
}

#[test]
fn a_damaged_page_is_reported_to_its_reader_and_not_skipped() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    define(&broker, "v", &json!({ "pageSize": 5 })).expect(201);
    (1..=30).for_each(|number| overwrite(&broker, number));
    checkpoint(&broker);
    flip(&named_like(folder.path(), "pages")[0], 100);
    let events = broker.get("/subscriptions/v/events?after=0").header("accept", "text/event-stream");
    let said = events.send().unwrap().text().unwrap();
    assert!(said.contains(".pages is damaged at offset 0") && !said.contains("notification"), "{said:.500}");
    overwrite(&broker, 31);
}

#[test]
fn a_second_broker_and_a_newer_format_are_refused() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    assert!(refusal_of(folder.path()).contains("in use by another broker"));
    insert(&broker, "still served");
    drop(broker);
    fs::write(folder.path().join("format"), "triplewire data format 3\n").unwrap();
    assert!(refusal_of(folder.path()).contains("format 3, from a newer Triplewire"));
}
