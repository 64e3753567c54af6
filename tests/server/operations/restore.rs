//! What a restore refuses, and what it leaves alone.

use std::fs;
use std::process::Stdio;

use serde_json::json;
use tempfile::TempDir;
use triplewire::internals::check_backup;

use super::{files, overwrite, restore};
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, gzip};
use crate::named::{VALUES, define, insert};

fn backup_of(broker: &Broker) -> Vec<u8> {
    let output = command(broker, &["backup"]).output().unwrap();
    assert!(output.status.success());
    output.stdout
}

#[test]
fn any_cut_flip_or_addition_is_noticed() {
    let broker = Broker::in_memory(&[]);
    insert(&broker, "a");
    let bytes = backup_of(&broker);
    check_backup(&bytes[..]).unwrap();
    for offset in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[offset] ^= 1 << (offset % 8);
        assert!(check_backup(&bytes[..offset]).is_err() && check_backup(&flipped[..]).is_err(), "{offset}");
    }
    for changed in [[&bytes[..], b"\n"].concat(), [&bytes[..512], &bytes[1024..]].concat()] {
        assert!(check_backup(&changed[..]).is_err());
    }
}

/// The first frame of a backup, as `docs/storage.md` lays it out.
fn opening(line: &str) -> Vec<u8> {
    let mut frame = [&[0xF7, 0xFA, 0xC1, 0xFE, 6][..], &[0; 8], &(line.len() as u64).to_le_bytes()].concat();
    frame.extend(crc32fast::hash(line.as_bytes()).to_le_bytes());
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame.extend(line.as_bytes());
    frame.resize(512, 0);
    frame
}

#[test]
fn a_bad_backup_is_refused_and_leaves_nothing() {
    let (broker, place) = (Broker::in_memory(&[]), TempDir::new().unwrap());
    define(&broker, "v", &json!({ "pageSize": 5 })).send().unwrap();
    (1..=30).for_each(|number| overwrite(&broker, number));
    let (whole, folder) = (backup_of(&broker), place.path().join("data"));
    let (packed, mut flipped) = (gzip(&whole), whole.clone());
    flipped[2000] ^= 1;
    for (name, bytes, cause) in [
        ("cut", &whole[..whole.len() - 512], "cut short"),
        ("flipped", &flipped, "damaged at offset 512"),
        ("empty", &[], "not a Triplewire backup"),
        ("data.nq", b"<urn:s> <urn:p> <urn:o> .\n", "not a Triplewire backup"),
        ("cut.gz", &packed[..packed.len() - 4], "cannot read the backup"),
        ("newer", &opening("triplewire data format 3\n"), "from a newer Triplewire"),
    ] {
        let file = save(place.path(), name, bytes);
        restore(file.as_ref(), &folder).fails(1, cause);
        restore(file.as_ref(), &folder).arg("--check").fails(1, cause);
        assert!(!folder.exists(), "{name}");
    }
    let file = save(place.path(), "whole", &whole);
    restore(file.as_ref(), &folder).arg("--check").prints();
    assert!(!folder.exists());
    assert!(
        restore("-".as_ref(), &folder)
            .stdin(fs::File::open(file).unwrap())
            .stderr(Stdio::null())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(Broker::on_disk(&folder, &[]).select(VALUES), broker.select(VALUES));
}

#[test]
fn only_an_empty_folder_is_filled() {
    let [place, used, foreign, volume] = [(); 4].map(|()| TempDir::new().unwrap());
    let broker = Broker::on_disk(used.path(), &[]);
    let file = save(place.path(), "backup", backup_of(&broker));
    insert(&broker, "later");
    drop(broker);
    fs::create_dir(foreign.path().join("auth")).unwrap();
    save(foreign.path(), "auth/clients.json", "{}");
    for folder in [used.path(), foreign.path(), place.path()] {
        let before = files(folder);
        restore(file.as_ref(), folder).fails(1, "is not empty");
        assert!(files(folder) == before);
    }

    fs::create_dir(volume.path().join("lost+found")).unwrap();
    save(volume.path(), ".keep", "");
    restore(save(place.path(), "empty", "").as_ref(), volume.path()).fails(1, "not a Triplewire backup");
    assert_eq!(fs::read_dir(volume.path()).unwrap().count(), 2);
    restore(file.as_ref(), volume.path()).prints();
    let first = save(place.path(), "first.nt", "<urn:s> <urn:p> \"first\" .\n");
    assert!(!Broker::on_disk(volume.path(), &["--load", &first]).ask("ASK { ?s ?p ?o }"));
}
