use foldhash::HashSet;

use super::*;
use crate::broker::caller::Caller;
use crate::broker::prepared::PlanCache;
use crate::sparql::Request;
use crate::store::{Policy, Store};

fn budget() -> Budget {
    Config::default().budget(Work::Update)
}

fn update(text: &str, config: &Config) -> Update {
    let (caller, request) = (Caller::trusted(), Request::from(format!("PREFIX : <urn:> {text}").as_str()));
    let operations = PlanCache::new().get(&request, &caller, config).unwrap();
    Update { request: Some(request), ..Update::new(caller, operations) }
}

fn begin(update: &Update, snapshot: &Snapshot, config: &Config) -> Transaction {
    Transaction::new(update, Moment { snapshot: snapshot.clone(), ..Moment::default() }, config, &budget()).unwrap()
}

fn transaction(text: &str, snapshot: &Snapshot) -> (Update, Transaction) {
    let update = update(text, &Config::default());
    let transaction = begin(&update, snapshot, &Config::default());
    (update, transaction)
}

fn quads(snapshot: &Snapshot) -> HashSet<Quad> {
    let mut quads = HashSet::default();
    let scanned = snapshot.scan([None; 4], &mut |quad| {
        quads.insert(quad.into());
        Ok(())
    });
    scanned.unwrap();
    quads
}

#[test]
fn a_transaction_outlasts_the_commits_that_leave_its_solutions_alone() {
    const EXPIRE: &str = "DELETE { ?o ?p ?x } WHERE { ?o :time ?t ; ?p ?x FILTER(?t < 5) }";
    const UNPINNED: &str = "DELETE { ?o :time ?t } WHERE { ?o :time ?t FILTER NOT EXISTS { ?o :pin true } }";
    const IN_TURN: &str =
        "INSERT DATA { :a :marks :s } ; INSERT { ?o :marked true } WHERE { :a :marks ?s . ?o :by ?s }";
    const NEWEST: &str = "INSERT { :a :newest ?m } WHERE { SELECT (MAX(?t) AS ?m) { ?o :time ?t } }";
    let data: String = (0..200).map(|n| format!(":o{n} :time {n} ; :by :s .")).collect();
    let start = transaction(&format!("INSERT DATA {{ {data} }}"), &Snapshot::default()).1.snapshot;
    for (text, meanwhile, outlasts) in [
        (EXPIRE, "INSERT DATA { :new :time 500 ; :by :s }", true),
        (EXPIRE, "DELETE DATA { :o9 :time 9 }", true),
        (EXPIRE, "INSERT DATA { :late :time 1 }", false),
        (EXPIRE, "INSERT DATA { :o1 :note 1 }", false),
        (UNPINNED, "INSERT DATA { :o1 :pin false }", true),
        (UNPINNED, "INSERT DATA { :o1 :pin true }", false),
        (IN_TURN, "INSERT DATA { :new :by :other }", true),
        (IN_TURN, "INSERT DATA { :new :by :s }", false),
        (NEWEST, "INSERT DATA { :new :by :s }", true),
        (NEWEST, "INSERT DATA { :new :time 500 }", false),
    ] {
        for compacts in [false, true] {
            let (update, mut early) = transaction(text, &start);
            let Transaction { snapshot, delta: since, .. } = transaction(meanwhile, &start).1;
            let mut store = Store::new(snapshot, Policy { least: 1, oxigraph_memory: 0 });
            if compacts {
                let compacted = store.begin_compaction().unwrap()(&false.into()).unwrap();
                store.finish_compaction(compacted);
            }
            let is_valid = early.validate(&update, &since, &Config::default(), &budget()).unwrap();
            early.move_onto(store.snapshot());
            let validated = is_valid.then_some(early);
            let right = outlasts.then(|| quads(&transaction(text, store.snapshot()).1.snapshot));
            assert!(validated.as_ref().is_none_or(|it| it.snapshot.shares_base_with(store.snapshot())));
            assert_eq!(validated.map(|it| quads(&it.snapshot)), right, "{text} after {meanwhile}");
        }
    }
}

#[test]
fn a_transaction_that_follows_its_where_equals_one_that_begins_afresh() {
    const UPDATES: [&str; 9] = [
        "INSERT { ?s :total ?t } WHERE { SELECT ?s (SUM(?v) AS ?t) { ?s :v ?v } GROUP BY ?s }",
        "DELETE WHERE { ?s :total ?t } ; INSERT { ?s :total ?t } WHERE { SELECT ?s (MAX(?v) AS ?t) { ?s :v ?v } GROUP BY ?s }",
        "DELETE { ?s :v ?v } INSERT { GRAPH :old { ?s :v ?v } } WHERE { ?s :v ?v FILTER(?v < 2) }",
        "INSERT { :all :has ?v ; :at ?now } WHERE { ?s :v ?v BIND(NOW() AS ?now) } ; DELETE DATA { :all :has 1 . :s1 :v 1 }",
        "DELETE { ?s :v ?v } WHERE { SELECT * { ?s :v ?v } ORDER BY ?v ?s LIMIT 2 } ; INSERT DATA { :s0 :v 0 }",
        "CLEAR GRAPH :g ; INSERT { GRAPH :g { ?s :copy ?v } } WHERE { ?s :v ?v FILTER NOT EXISTS { ?s :v 3 } }",
        "DROP ALL ; INSERT DATA { :s1 :v 2 }",
        "MOVE :g TO :h",
        "INSERT { [] :counts ?s } WHERE { ?s :v [] }",
    ];
    let (mut amended, random) = (0, &mut fastrand::Rng::with_seed(14));
    for case in 0..UPDATES.len() * 8 {
        let (text, config) = (UPDATES[case / 8], &Config { union_default_graph: case % 2 == 1, ..Config::default() });
        let mut current = Snapshot::default();
        let mut commit = |current: &mut Snapshot| {
            let mut operation = || {
                let triple = format!(":s{} :v {}", random.u8(..3), random.u8(..4));
                let data = if random.bool() { triple } else { format!("GRAPH :g {{ {triple} }}") };
                format!("{} DATA {{ {data} }}", if random.u8(..3) > 0 { "INSERT" } else { "DELETE" })
            };
            let Transaction { snapshot, delta, .. } =
                begin(&update(&[operation(), operation()].join(";"), config), current, config);
            *current = snapshot;
            delta
        };
        (0..5).for_each(|_| drop(commit(&mut current)));
        let mut followed = update(text, config);
        followed.compile_as_views(config).unwrap();
        let mut transaction = begin(&followed, &current, config);
        for _ in 0..12 {
            let (since, before) = (commit(&mut current), transaction.delta.len());
            assert!(transaction.validate(&followed, &since, config, &budget()).unwrap(), "{text}");
            amended += usize::from(transaction.delta.len() != before);
            let spelled = |snapshot: &Snapshot| {
                let spell =
                    |term: &Term| if term.kind() == crate::rdf::Kind::Blank { "_:".into() } else { term.to_string() };
                let mut quads: Vec<_> = quads(snapshot).iter().map(|quad| quad.0.each_ref().map(spell)).collect();
                quads.sort();
                quads
            };
            let fresh = begin(&update(text, config), &current, config);
            assert_eq!(spelled(&transaction.snapshot), spelled(&fresh.snapshot), "{text}");
            let mut committed = current.clone();
            committed.apply(&transaction.delta);
            assert_eq!(
                (quads(&committed), transaction.delta.len()),
                (quads(&transaction.snapshot), fresh.delta.len()),
                "{text}"
            );
        }
    }
    assert!(amended > 200, "{amended}");
}
