//! Every way that the store holds quads, against a plain set.

use std::time::Duration;

use fastrand::Rng;
use foldhash::HashSet;

use super::{Delta, Policy, Probe, Snapshot, Store};
use crate::rdf::Id;
use crate::rdf::{Pattern, Quad, Term};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

fn quad(random: &mut Rng, predicates: usize) -> Quad {
    let mut iri = |kind: &str, count: usize| Term::iri(&format!("urn:{kind}{}", random.usize(..count)));
    let [subject, predicate, node, graph] = [iri("n", 12), iri("p", predicates), iri("n", 12), iri("n", 3)];
    let literals = [
        ("1", "integer"),
        ("01", "integer"),
        ("1", "int"),
        ("1.0", "decimal"),
        ("1", "decimal"),
        ("2020-01-01T01:00:00+01:00", "dateTime"),
        ("2020-01-01T00:00:00Z", "dateTime"),
        ("2020-01-01T00:00:00+00:00", "dateTime"),
        ("2020-01-01T00:00:00", "dateTime"),
        ("2019-12-31T24:00:00Z", "dateTime"),
    ];
    let literal = random.choice(literals).map(|(text, name)| Term::typed(text, &format!("{XSD}{name}"))).unwrap();
    let graph = if random.bool() { graph } else { Term::default_graph().clone() };
    let mut object = if random.bool() { node } else { literal };
    while random.u8(..6) == 0 {
        object = Term::triple([subject.clone(), predicate.clone(), object]);
    }
    Quad([subject, predicate, object, graph])
}

fn check(snapshot: &Snapshot, model: &HashSet<Quad>, like: &Quad) {
    let nested: HashSet<_> = model.iter().flat_map(|quad| quad.0[2].triple_terms()).collect();
    for known in 0..8 {
        let known = [0, 1, 2].map(|place| (known >> place & 1 == 1).then_some(&like.0[place]));
        let has = |all: &[Term; 3]| all.iter().zip(known).all(|(term, known)| known.is_none_or(|known| known == term));
        let right: HashSet<_> = nested.iter().filter(|(_, all)| has(all)).map(|(term, _)| term.clone()).collect();
        assert_eq!(snapshot.triple_terms(known).collect::<HashSet<_>>(), right);
    }
    assert_eq!(snapshot.len(), model.len());
    for mask in (0..16).rev() {
        let pattern: Pattern<'_> = std::array::from_fn(|place| (mask >> place & 1 == 1).then_some(&like.0[place]));
        let mut found = Vec::new();
        let scanned = snapshot.scan(pattern, &mut |quad| {
            found.push(Quad::from(quad));
            Ok(())
        });
        scanned.unwrap();
        let right: HashSet<_> = model.iter().filter(|quad| Quad::matches(quad.terms(), pattern)).cloned().collect();
        assert_eq!(
            (found.len(), found.into_iter().collect::<HashSet<_>>()),
            (right.len(), right.clone()),
            "{pattern:?}"
        );
        let (predicate, probe) = (pattern[1].map(Term::id), Probe::of(pattern));
        assert!(snapshot.estimate(predicate, &probe, 8).unwrap() >= right.len().min(8), "{pattern:?}");
        let count = predicate.and_then(|predicate| snapshot.edges(predicate).count(&probe));
        assert!(count.is_none_or(|count| count == right.len()), "{pattern:?}");
        for span in [0..=like.0[2].id(), like.0[2].id() + 1..=Id::MAX] {
            let mut found = Vec::new();
            let scanned = snapshot.scan_probe(predicate, &probe.within(&span), &mut |quad| {
                found.push(Quad::from(quad));
                Ok(())
            });
            scanned.unwrap();
            assert_eq!(found.len(), right.iter().filter(|quad| span.contains(&quad.0[2].id())).count(), "{pattern:?}");
            assert!(found.iter().all(|quad| right.contains(quad)));
        }
    }
}

#[test]
fn edits_bulk_changes_and_compactions_in_any_order_give_the_quads_of_a_set() {
    for seed in 0..40 {
        let random = &mut Rng::with_seed(seed);
        let predicates = if seed % 4 == 0 { 400 } else { 4 };
        let policy = Policy { least: 1, oxigraph_memory: [0, 40_000, usize::MAX][seed as usize % 3] };
        let (mut store, mut model, mut compacting) =
            (Store::new(Snapshot::default(), policy), HashSet::default(), None);
        let mut compacted = None;
        for _ in 0..24 {
            let [remove, insert]: [Vec<_>; 2] =
                [60, 90].map(|most| (0..random.usize(..most)).map(|_| quad(random, predicates)).collect());
            remove.iter().for_each(|quad| _ = model.remove(quad));
            model.extend(insert.iter().cloned());
            let mut next = store.snapshot().clone();
            let delta = next.edit(remove, insert);
            if let Some(&with_removals) = [true, false, false].get(random.usize(..6)) {
                next = store.snapshot().clone();
                next.apply_in_bulk(&delta, with_removals);
                next.count(&delta);
            }
            store.commit(next, &delta);
            if let Some(compacted) = compacted.take_if(|_| random.bool()) {
                store.finish_compaction(compacted);
            }
            compacting = compacting.or_else(|| store.begin_compaction());
            compacted = compacted
                .or_else(|| compacting.take_if(|_| random.bool()).map(|compaction| compaction(&false.into()).unwrap()));
            if random.bool() {
                check(store.snapshot(), &model, &quad(random, predicates));
            }
        }
    }
}

/// Past a size, indexes of nodes are built on another thread while Oxigraph answers.
#[test]
fn a_large_load_answers_alike_before_and_after_its_compaction() {
    let random = &mut Rng::with_seed(1);
    let model: HashSet<_> = (0..20_000).map(|_| quad(random, 300)).collect();
    let mut loaded = Snapshot::default();
    let quads = Vec::from_iter(model.iter().cloned());
    for part in quads.chunks(quads.len().div_ceil(2)) {
        loaded.edit(Vec::new(), part.to_vec());
    }
    assert_eq!((loaded.base.runs.len(), loaded.in_oxigraph(), loaded.memtable.len()), (2, 0, 0));
    let mut store = Store::new(loaded.clone(), Policy { least: 1, oxigraph_memory: usize::MAX });
    compaction(&mut store);
    assert_eq!(store.snapshot().in_oxigraph(), model.len());
    for snapshot in [store.snapshot(), &loaded, store.snapshot()] {
        check(snapshot, &model, &quad(random, 300));
    }
}

fn numbered(numbers: std::ops::Range<usize>) -> Vec<Quad> {
    let (predicate, graph) = (Term::iri("urn:p"), Term::default_graph());
    let quad = |node: Term| Quad([node.clone(), predicate.clone(), node, graph.clone()]);
    numbers.map(|number| quad(Term::iri(&format!("urn:k{number}")))).collect()
}

fn compaction(store: &mut Store) {
    let compacted = store.begin_compaction().unwrap()(&false.into()).unwrap();
    store.finish_compaction(compacted);
}

#[test]
fn oxigraph_holds_what_fits_and_the_runs_stay_few() {
    let mut store = Store::new(Snapshot::default(), Policy { least: 100, oxigraph_memory: 1000 * 375 });
    for start in (0..20_000).step_by(100) {
        let mut next = store.snapshot().clone();
        let delta = next.edit(Vec::new(), numbered(start..start + 100));
        store.commit(next, &delta);
        compaction(&mut store);
        assert!(store.compaction_due().is_none() && store.snapshot().base.runs.len() <= 6);
        assert!((store.snapshot().len().min(1000) * 2 / 3..=1000).contains(&store.snapshot().in_oxigraph()));
    }
}

#[test]
fn a_bulk_insertion_does_not_make_a_running_compaction_useless() {
    let mut first = Snapshot::default();
    first.edit(Vec::new(), numbered(0..100));
    let mut store = Store::new(first, Policy { least: 1, oxigraph_memory: 0 });
    let compact = store.begin_compaction().unwrap();
    let mut next = store.snapshot().clone();
    let delta = next.edit(Vec::new(), numbered(100..9000));
    store.commit(next, &delta);
    store.finish_compaction(compact(&false.into()).unwrap());
    assert_eq!((store.snapshot().base.runs.len(), store.snapshot().memtable.len()), (2, 0));
}

#[test]
fn a_snapshot_that_loses_a_predicate_leaves_the_others_their_index_of_nodes() {
    let mut quads = numbered(0..300);
    quads.iter_mut().take(200).zip(0..).for_each(|(quad, number)| quad.0[1] = Term::iri(&format!("urn:p{number}")));
    let (mut full, model) = (Snapshot::default(), HashSet::from_iter(quads.iter().cloned()));
    let delta = full.clone().edit(Vec::new(), quads.clone());
    full.apply_in_bulk(&delta, true);
    full.count(&delta);
    let mut smaller = full.clone();
    let delta = full.clone().edit(quads[200..].to_vec(), Vec::new());
    smaller.apply_in_bulk(&delta, true);
    smaller.count(&delta);
    check(&smaller, &quads[..200].iter().cloned().collect(), &quads[0]);
    check(&full, &model, &quads[250]);
}

#[test]
fn a_removed_quad_gives_up_its_terms() {
    let text = "a literal that is long enough to be kept on its own, ".repeat(4);
    let mut quads = numbered(0..9000);
    quads[0].0[2] = Term::string(&text);
    let (mut snapshot, long) = (Snapshot::default(), quads[0].0[2].id());
    snapshot.edit(Vec::new(), quads.clone());
    snapshot.edit(quads, Vec::new());
    let is_freed = |_| {
        std::thread::sleep(Duration::from_millis(20));
        Term::lent(long).text() != text
    };
    assert!((0..250).any(is_freed));
}

#[test]
fn bulk_changes_add_up_with_small_ones_and_with_each_other() {
    let mut random = fastrand::Rng::with_seed(2);
    let all = |snapshot: &Snapshot| {
        let mut quads = HashSet::default();
        let scanned = snapshot.scan([None; 4], &mut |quad| {
            assert!(quads.insert(Quad::from(quad)));
            Ok(())
        });
        scanned.unwrap();
        assert_eq!(quads.len(), snapshot.len());
        quads
    };
    let (mut snapshot, mut model) = (Snapshot::default(), HashSet::default());
    for _ in 0..4 {
        let (mut before, mut deltas) = (snapshot.clone(), Vec::new());
        for size in [300, 9000, 200, 12_000, 100] {
            let [remove, insert] = [size / 2, size].map(|size| {
                let start = random.usize(..if size < 1000 { 500 } else { 8000 });
                [numbered(start..start + size), numbered(start..start + 3)].concat()
            });
            let old = model.clone();
            remove.iter().for_each(|quad| _ = model.remove(quad));
            model.extend(insert.iter().cloned());
            let delta = snapshot.edit(remove, insert);
            assert_eq!(
                (delta.len(), delta.added()),
                (old.symmetric_difference(&model).count(), model.difference(&old).count())
            );
            deltas.push(delta);
        }
        let (sum, old) = (Delta::net(&deltas), all(&before));
        assert!(
            sum.weighted()
                .all(|(quad, weight)| i64::from(model.contains(quad)) - i64::from(old.contains(quad)) == weight)
        );
        assert_eq!(sum.added(), model.difference(&old).count());
        before.apply(&sum);
        assert!(all(&snapshot) == model && all(&before) == model);
        snapshot.edit(numbered(400..20_000), Vec::new());
        model = all(&snapshot);
    }
}
