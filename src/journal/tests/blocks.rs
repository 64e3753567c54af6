//! Large commits, checkpoints and uploads, which are written as blocks.

use foldhash::HashSet;
use tempfile::tempdir;

use super::*;
use crate::journal::upload;
use crate::rdf::Kind;
use crate::store::Snapshot;

fn varied(number: u64) -> Quad {
    let xsd = |name: &str| format!("http://www.w3.org/2001/XMLSchema#{name}");
    let object = match number % 7 {
        0 => Term::iri(&format!("http://example.org/é{}", number % 1000)),
        1 => Term::string(&"ü\0".repeat(number as usize % 300)),
        2 => Term::lang_string(&number.to_string(), "en-gb"),
        3 => Term::typed(&format!("0{number}"), &xsd("int")),
        4 => Term::typed(&format!("2026-01-01T00:00:{:02}.{number}Z", number % 60), &xsd("dateTime")),
        5 => Term::typed(&format!("{}.50", number % 90), &xsd("decimal")),
        _ => Term::typed(&number.to_string(), "urn:own-type"),
    };
    let graph = if number % 5 < 3 { Term::default_graph().clone() } else { Term::iri(&format!("urn:g{}", number % 3)) };
    Quad([Term::iri(&format!("urn:s{}", number / 4)), Term::iri(&format!("urn:p{}", number % 6)), object, graph])
}

fn body(quads: &[Quad]) -> Vec<u8> {
    upload::write(quads.iter()).flat_map(Result::unwrap).collect()
}

#[test]
fn large_commits_come_back_between_small_ones() {
    let (folder, mut snapshot, mut records) = (tempdir().unwrap(), Snapshot::default(), batch([1]));
    let mut expected = vec![HashSet::from_iter([(quad(1), true)])];
    for (number, removed, added) in [(2, 0..0, 0..70_000), (3, 5..20_000, 60_000..90_000)] {
        let delta = snapshot.edit(removed.map(varied).collect(), added.map(varied).collect());
        records.push_encoded(at(number), &Batch::encode(&delta).unwrap());
        expected.push(delta.changes().iter().map(|change| (change.quad.clone(), change.added)).collect());
    }
    records.push_data(at(4), [(&quad(4), true)].into_iter());
    expected.push(HashSet::from_iter([(quad(4), true)]));
    open_at(folder.path(), 0).append(&records).unwrap();

    let mut recovered = open(folder.path()).unwrap().2.into_iter();
    for mut commit in expected {
        for found in recovered.by_ref().take(commit.len()) {
            assert!(
                matches!(&found, Recovered::Quad(quad, added) if commit.remove(&(quad.clone(), *added))),
                "{found:?}"
            );
        }
        assert!(commit.is_empty());
    }
    assert_eq!(recovered.next(), None);
}

#[test]
fn an_upload_comes_back_in_order_with_fresh_blank_nodes() {
    let mut quads: Vec<_> = (0..30_000).map(varied).collect();
    (quads[0].0[0], quads[29_999].0[3]) = (Term::blank("b"), Term::blank("b"));
    let read = upload::read(&mut &body(&quads)[..]).unwrap();
    assert!(read[1..29_999] == quads[1..29_999]);
    let blank = &read[0].0[0];
    assert!(blank.kind() == Kind::Blank && *blank != Term::blank("b") && *blank == read[29_999].0[3]);
    assert_ne!(*blank, upload::read(&mut &body(&quads[..1])[..]).unwrap()[0].0[0]);
    assert_eq!(upload::read(&mut &body(&[])[..]), Ok(Vec::new()));
}

#[test]
fn an_upload_passes_the_checks_of_a_document() {
    let with = |place: usize, term: Term| {
        let mut quad = varied(0);
        quad.0[place] = term;
        upload::read(&mut &body(&[quad])[..]).map(|quads| quads[0].0[place].clone())
    };
    assert_eq!(with(2, Term::lang_string("a", "EN")), Ok(Term::lang_string("a", "en")));
    for (place, term, cause) in [
        (0, Term::iri("http://example.org/a> <b"), "not a valid IRI"),
        (1, Term::iri("relative"), "not a valid IRI"),
        (2, Term::iri("http://example.org/#a#b"), "not a valid IRI"),
        (2, Term::lang_string("a", "e n"), "not a valid language tag"),
        (2, Term::typed("a", "no type"), "not a valid IRI"),
        (2, Term::typed("a", "http://www.w3.org/1999/02/22-rdf-syntax-ns#langString"), "needs a language tag"),
        (2, Term::string(&"a".repeat((16 << 20) + 1)), "longer than"),
        (0, Term::integer(1), "malformed"),
        (1, Term::blank("b"), "malformed"),
        (2, Term::default_graph().clone(), "malformed"),
        (3, Term::string("g"), "malformed"),
    ] {
        assert!(with(place, term).unwrap_err().to_string().contains(cause), "{place}: {cause}");
    }
}

#[test]
fn an_upload_that_is_cut_short_is_refused_and_a_mangled_one_never_panics() {
    let whole = body(&[0, 2, 3, 4, 5, 6, 7, 8].map(varied));
    assert!((0..whole.len()).all(|length| upload::read(&mut &whole[..length]).is_err()));
    assert!(upload::read(&mut &[&whole[..], &[0]].concat()[..]).is_err());
    for (place, byte) in (0..whole.len()).flat_map(|place| [0, 1, 7, 80, 127, 255].map(|byte| (place, byte))) {
        let mut mangled = whole.clone();
        mangled[place] = byte;
        match upload::read(&mut &mangled[..]) {
            Ok(quads) => assert!(quads.iter().all(|quad| Quad::checked(quad.terms()).is_some())),
            Err(error) => assert!(matches!(error, Error::Invalid(_)), "{error}"),
        }
    }
}
