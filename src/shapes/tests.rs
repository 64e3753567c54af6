//! What a commit costs in steps must not depend on the size of the store.

use std::sync::Arc;
use std::time::Duration;

use oxigraph::io::RdfFormat;

use super::graph::{at_this_time, snapshot_of};
use super::{Live, Settings, Shapes, StoredReport, declared_prefixes, report_graph};
use crate::budget::{Budget, Work};
use crate::engine::{Edit, Trigger};
use crate::rdf::{Quad, Term, parse_document};
use crate::store::{Delta, GraphSet};

const PREFIXES: &str = "PREFIX : <urn:>\nPREFIX sh: <http://www.w3.org/ns/shacl#>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>\n";

fn quads(turtle: &str) -> Vec<Quad> {
    let text = [PREFIXES, turtle].concat();
    parse_document(text.as_bytes(), RdfFormat::Turtle, None, Term::default_graph(), false).unwrap()
}

/// The steps of an insertion and of the deletion that undoes it, and how many results the first adds. The parts of one hub
/// lie on a ring, and one other node breaks each shape from the start.
fn cost(shapes: &str, triples: &str, parts: usize) -> (u64, usize) {
    let part = |n| format!(":n{n} a :Part ; :in :hub ; :id {n} ; :next :n{} . :hub :has :n{n} .", (n + 1) % parts);
    let data = quads(&((0..parts).map(part).collect::<String>() + ":Part rdfs:subClassOf :Thing . :hub a :Hub ."));
    let budget = || Budget::new(Work::Update, Duration::MAX, usize::MAX);
    let (all, zone) = (GraphSet::new([Term::default_graph().clone()], []), Default::default());
    let settings = Settings::new(&all, Default::default(), zone, declared_prefixes([PREFIXES], "urn:base"));
    let shapes = quads(&format!("{shapes} . :Other sh:targetNode :other ; sh:class :Missing ."));
    let (shapes, graph) = (Arc::new(Shapes::read(&shapes, &[], settings, &budget()).unwrap()), report_graph("s", &all));
    let live = Live {
        owner: None,
        name: "s".into(),
        shapes,
        data: all,
        writable: GraphSet::all(),
        graph: Some(graph.clone()),
        refuses: false,
    };

    let (bare, nothing, starting) =
        (at_this_time(snapshot_of(&data, Term::default_graph())), Delta::default(), budget());
    let debts = &crate::engine::Debts::default();
    let stated = &crate::engine::Stated::new(&nothing, crate::engine::Besides::RulesOf(&[]), debts);
    let mut edit = Edit::new(&bare, bare.clone(), &nothing, stated, zone, &starting);
    live.start(None, &mut edit).unwrap();
    let (mut old, spent, mut counts) = (edit.finish().0, budget(), Vec::new());
    for (remove, insert) in [(Vec::new(), quads(triples)), (quads(triples), Vec::new())] {
        let mut new = old.clone();
        let delta = new.snapshot.edit(remove, insert);
        let mut edit = Edit::new(&old, new, &delta, stated, zone, &spent);
        live.maintain(&mut edit).unwrap();
        old = edit.finish().0;
        counts.push(StoredReport { snapshot: &old.snapshot, graph: &graph }.count_results());
    }
    assert_eq!(counts[1], 1);
    (spent.spent(), counts[0] - 1)
}

#[test]
fn a_commit_costs_the_same_in_a_store_that_is_twenty_times_as_large() {
    let hub = |rest| format!(":S sh:targetClass :Hub ; sh:property [ {rest} ]");
    let part = |rest| format!(":S sh:targetClass :Thing ; {rest}");
    let select = |pattern| format!(":S sh:targetClass :Thing ; sh:sparql [ sh:select 'SELECT $this {{ {pattern} }}' ]");
    let recursive = "sh:property [ sh:path :next ; sh:node :S ], [ sh:path :id ; sh:minCount 1 ]";
    let mut failures = Vec::new();
    for (shapes, triples, results) in [
        (hub("sh:path :has ; sh:class :Thing ; sh:minCount 1 ; sh:hasValue :n7"), ":hub :has :x .", 1),
        (hub("sh:path [ sh:inversePath :in ] ; sh:node [ sh:path :id ; sh:maxCount 1 ]"), ":n7 :id -1 .", 1),
        (hub("sh:path [ sh:zeroOrMorePath :has ] ; sh:nodeKind sh:IRI"), ":n7 :has 1 .", 1),
        (hub("sh:path (:has :id) ; sh:minInclusive 0"), ":n7 :id -1 .", 1),
        (hub("sh:path :has ; sh:qualifiedValueShape [ sh:class :Hub ] ; sh:qualifiedMaxCount 1"), ":hub :has :x .", 0),
        (hub("sh:path :has ; sh:property [ sh:path :id ; sh:maxCount 1 ]"), ":n7 :id -1 .", 1),
        (part("sh:property [ sh:path :in ; sh:class :Hub ]"), ":hub a :Thing . :Hub rdfs:subClassOf :Place .", 0),
        (part("sh:property [ sh:path :in ; sh:node [ sh:path :has ; sh:minCount 1 ] ]"), ":hub :has :x .", 0),
        (part("sh:property [ sh:path :id ; sh:minCount 1 ]"), ":x a :New . :New rdfs:subClassOf :Part .", 1),
        (part(recursive), ":n7 :id -1 ; :next :x, :n3 . :x a :Part ; :id -2 ; :next :n9 .", 0),
        (part(recursive), ":x a :Part ; :next :n9 .", 1),
        (select("$this :id ?id . ?other :id ?id FILTER(?other != $this)"), ":x :id 7 .", 1),
        (select("$this :next ?n FILTER NOT EXISTS { ?n a/rdfs:subClassOf* :Thing }"), ":n7 :next :x .", 1),
        (select("$this :next ?n OPTIONAL { ?n :mark ?m } FILTER(BOUND(?m))"), ":n7 :mark 1 .", 1),
        (":S sh:target [ sh:select 'SELECT ?this { ?this :next/:mark 1 }' ] ; sh:in ()".into(), ":n7 :mark 1 .", 1),
    ] {
        let [small, large] = [100, 2000].map(|parts| cost(&shapes, triples, parts));
        let is_right = large.0 <= small.0 * 3 / 2 && [small.1, large.1] == [results; 2];
        failures.extend((!is_right).then(|| format!("{shapes}: {small:?}, {large:?}")));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
