//! The journal against real files. This file holds the fixtures.

mod blocks;
mod checkpoints;
mod faults;
mod folders;
mod records;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Batch, Journal, Position, Recovered};
use crate::rdf::{Quad, Term};
use crate::{Error, Result};

fn at(number: u64) -> Position {
    Position { number, time: number as i64 * 1_000 - 1_500 }
}

/// The one quad that commit `number` adds.
fn quad(number: u64) -> Quad {
    let value = Term::typed(&number.to_string(), "http://www.w3.org/2001/XMLSchema#integer");
    let lamp = Term::iri(&format!("urn:lamp:{}", number / 4));
    Quad([lamp, Term::iri("urn:dim"), value, Term::default_graph().clone()])
}

fn batch(numbers: impl IntoIterator<Item = u64>) -> Batch {
    let mut batch = Batch::default();
    for number in numbers {
        batch.push_data(at(number), [(&quad(number), true)].into_iter());
    }
    batch
}

fn open(folder: &Path) -> Result<(Journal, Position, Vec<Recovered>)> {
    let mut recovered = Vec::new();
    let (journal, position) = Journal::open(folder, &mut |item| match item {
        Recovered::Added(quads) => {
            recovered.extend(quads.into_iter().map(|ids| Recovered::Quad(ids.map(Term::lent).each_ref().into(), true)));
        }
        Recovered::Terms(_) => {}
        item => recovered.push(item),
    })?;
    Ok((journal, position, recovered))
}

/// Opens a folder that must hold exactly commits 1 to `last`.
#[track_caller]
fn open_at(folder: &Path, last: u64) -> Journal {
    let (journal, position, recovered) = open(folder).unwrap();
    assert_eq!(position, if last == 0 { Position::default() } else { at(last) });
    assert!(recovered.into_iter().eq((1..=last).map(|number| Recovered::Quad(quad(number), true))));
    journal
}

/// Opens a folder that must be refused and left as it was, and returns the message.
#[track_caller]
fn refusal(folder: &Path) -> String {
    let before = files(folder);
    let Err(Error::Storage(message)) = open(folder) else { panic!("the folder was not refused") };
    assert!(before == files(folder), "a refused folder was changed");
    message
}

fn write_checkpoint(journal: &mut Journal, last: u64) {
    let mut checkpoint = journal.begin_checkpoint().unwrap();
    (1..=last).for_each(|number| checkpoint.push(quad(number).terms()).unwrap());
    checkpoint.finish().unwrap();
}

fn file(folder: &Path, number: u64, extension: &str) -> PathBuf {
    folder.join(format!("journal/{number:020}.{extension}"))
}

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let content =
        |path: PathBuf| if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() };
    paths.flat_map(content).collect()
}

fn journal_files(folder: &Path) -> Vec<PathBuf> {
    files(&folder.join("journal")).into_keys().collect()
}
