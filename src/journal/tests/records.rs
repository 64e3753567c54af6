//! What is appended comes back.

use tempfile::tempdir;

use super::*;

#[test]
fn every_kind_of_term_comes_back_verbatim() {
    let objects = [
        Term::iri("http://example.org/é"),
        Term::blank("b0"),
        Term::string(""),
        Term::string(&"\0\n🦀".repeat(9_000)),
        Term::lang_string("colour", "en-gb"),
        Term::typed("01", "http://www.w3.org/2001/XMLSchema#int"),
        Term::typed("1.50", "urn:own-type"),
    ];
    let graphs = [Term::default_graph().clone(), Term::iri("urn:g"), Term::blank("b0")];
    let quad =
        |object: &Term, graph: &Term| Quad([Term::blank("b0"), Term::iri("urn:p"), object.clone(), graph.clone()]);
    let quads = objects.iter().flat_map(|object| graphs.iter().map(move |graph| quad(object, graph)));
    let changes: Vec<(Quad, bool)> = quads.zip([true, false].into_iter().cycle()).collect();
    let mut batch = Batch::default();
    for (number, changes) in [(1, &changes[..]), (2, &changes[4..]), (3, &[])] {
        batch.push_data(at(number), changes.iter().map(|(quad, added)| (quad, *added)));
    }
    let folder = tempdir().unwrap();
    open_at(folder.path(), 0).append(&batch).unwrap();

    let (_, position, recovered) = open(folder.path()).unwrap();
    let expected = changes.iter().chain(&changes[4..]).map(|(quad, added)| Recovered::Quad(quad.clone(), *added));
    assert_eq!(position, at(3));
    assert_eq!(recovered, expected.collect::<Vec<_>>());
}

#[test]
fn more_terms_than_are_remembered_come_back_from_a_record_and_a_checkpoint() {
    let quads: Vec<Quad> = (1..=250_000).map(quad).collect();
    let mut batch = Batch::default();
    batch.push_data(at(1), quads.iter().map(|quad| (quad, true)));
    assert!(batch.parts().concat().len() < quads.len() * 20, "repeated terms are written by reference");
    let folder = tempdir().unwrap();
    open_at(folder.path(), 0).append(&batch).unwrap();
    for _ in ["record", "checkpoint"] {
        let (mut journal, position, recovered) = open(folder.path()).unwrap();
        assert_eq!(position, at(1));
        assert!(recovered.into_iter().eq(quads.iter().map(|quad| Recovered::Quad(quad.clone(), true))));
        write_checkpoint(&mut journal, quads.len() as u64);
    }
}

#[test]
fn batches_are_reused_across_restarts() {
    let folder = tempdir().unwrap();
    let mut reused = Batch::default();
    for last in [0, 3, 6] {
        (last + 1..=last + 3).for_each(|number| reused.push_data(at(number), [(&quad(number), true)].into_iter()));
        let mut journal = open_at(folder.path(), last);
        journal.append(&reused).unwrap();
        reused.clear();
        journal.append(&reused).unwrap();
    }
    open_at(folder.path(), 9);
}

#[test]
fn appends_run_on_past_the_space_that_was_zeroed_ahead() {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    (0..150).for_each(|step| journal.append(&batch(step * 100 + 1..=step * 100 + 100)).unwrap());
    drop(journal);
    open_at(folder.path(), 15_000);
}

#[test]
fn a_gap_or_a_repeat_is_never_written() {
    let folder = tempdir().unwrap();
    let mut journal = open_at(folder.path(), 0);
    journal.append(&batch([1])).unwrap();
    for refused in [batch([1]), batch([3]), batch([2, 4]), batch([2, 3, 5])] {
        assert!(journal.append(&refused).unwrap_err().to_string().contains("without a gap"));
    }
    drop(journal);
    open_at(folder.path(), 1);
}
