use foldhash::HashSet;

use super::*;
use crate::engine::Moment;
use crate::rdf::Quad;
use crate::store::Snapshot;

const UPDATES: [&str; 16] = [
    "INSERT DATA { ?s :v ?n ; :w ?m }",
    "DELETE WHERE { ?s :v ?old } ; INSERT DATA { ?s :v ?n }",
    "DELETE { ?s :v ?old } INSERT { ?s :v ?n ; :was ?old } WHERE { OPTIONAL { ?s :v ?old } }",
    "INSERT DATA { ?s :v ?n } ; DELETE DATA { ?s :v ?m }",
    "INSERT DATA { GRAPH :g { ?s :v ?n } } ; DELETE DATA { ?s :v ?m }",
    "DELETE { ?s :w ?a } INSERT { ?s :w ?b } WHERE { OPTIONAL { ?s :w ?a } BIND(COALESCE(?a, 0) + ?n AS ?b) }",
    "DELETE { ?s :v ?old } INSERT { ?s :v ?n } WHERE { ?s :v ?old FILTER(?n > ?old && BOUND(?m)) }",
    "INSERT { ?s :v ?n } WHERE { FILTER NOT EXISTS { ?other :v ?n } }",
    "INSERT { ?s :next ?o } WHERE { ?o :v ?v FILTER(?v = ?n && ?o != ?s && ?v IN (?m, 1)) }",
    "INSERT DATA { ?s :v ?n } ; DELETE WHERE { ?s :w ?t } ; \
     INSERT { ?s :w ?t } WHERE { SELECT ?s (SUM(?v) * ?m AS ?t) { ?s :v ?v } GROUP BY ?s }",
    "INSERT DATA { ?s :v ?n ~ :r {| :w ?m |} } ; DELETE DATA { :r :says <<( ?s :v ?m )>> }",
    "DELETE WHERE { ?r :says <<( ?s :v ?old )>> } ; INSERT DATA { :r :says <<( ?s :v ?n )>> }",
    "DELETE WHERE { ?s ?p ?m } ; INSERT DATA { ?s :v ?n }",
    "DELETE WHERE { GRAPH ?s { ?a :v ?b } } ; INSERT DATA { GRAPH ?s { :a :v ?n } }",
    "INSERT { ?s :next ?o } WHERE { ?o :v ?n } ; INSERT { ?s :far ?o } WHERE { ?s :next+ ?o }",
    "INSERT { ?x :v ?m } WHERE { BIND(IRI(CONCAT('urn:s', STR(?n))) AS ?x) FILTER NOT EXISTS { ?x :v ?any } }",
];

fn record_update(text: &str) -> Arc<RecordUpdate> {
    let parameters =
        ["s", "n", "m"].map(|name| Parameter { name: name.into(), is_iri: name == "s", is_optional: false });
    RecordUpdate::new(format!("PREFIX : <urn:> {text}"), parameters.into()).into()
}

fn random_records(random: &mut fastrand::Rng, count: usize) -> Records {
    let record = |_| {
        let [subject, n, m] = [6, 4, 4].map(|bound| random.u8(..bound));
        [Term::iri(&format!("urn:s{subject}")), Term::integer(n.into()), Term::integer(m.into())]
    };
    Records { values: (0..count).flat_map(record).collect(), count }
}

fn begin(update: &Update, snapshot: &Snapshot, config: &Config) -> Transaction {
    let moment = Moment { snapshot: snapshot.clone(), ..Moment::default() };
    Transaction::new(update, moment, config, &config.budget(Work::Update)).unwrap()
}

/// The plain way: a copy of the text for each record.
fn in_turn(update: &RecordUpdate, records: &Records, snapshot: &Snapshot, config: &Config) -> Transaction {
    let (operations, _) = update.compile_copies(records, &Caller::trusted(), config).unwrap();
    begin(&Update::new(Caller::trusted(), operations), snapshot, config)
}

fn quads(snapshot: &Snapshot) -> HashSet<Quad> {
    let mut quads = HashSet::default();
    snapshot.scan([None; 4], &mut |quad| Ok(_ = quads.insert(quad.into()))).unwrap();
    quads
}

#[tokio::test]
async fn many_records_do_what_copies_of_the_text_do_in_turn_also_after_other_commits() {
    let (random, mut outcomes) = (&mut fastrand::Rng::with_seed(16), [0; 2]);
    for (case, text) in UPDATES.iter().flat_map(|text| [text; 24]).enumerate() {
        let config = &Arc::new(Config { union_default_graph: case % 2 == 1, ..Config::default() });
        let (update, records) = (record_update(text), random_records(random, [1, 2, 3, 20][case / 2 % 4]));
        let start = in_turn(&record_update(UPDATES[0]), &random_records(random, 4), &Snapshot::default(), config);
        let prepared = update.prepare(records.clone(), &Caller::trusted(), config).await.unwrap();
        assert!(prepared.request.is_none(), "{text} is not planned once");
        let mut transaction = begin(&prepared, &start.snapshot, config);
        let right = in_turn(&update, &records, &start.snapshot, config);
        assert_eq!(quads(&transaction.snapshot), quads(&right.snapshot), "{text}");
        assert_eq!(transaction.delta.len(), right.delta.len(), "{text}");

        let other = in_turn(&record_update(UPDATES[1]), &random_records(random, 1), &start.snapshot, config);
        let is_valid = transaction.validate(&prepared, &other.delta, config, &config.budget(Work::Update)).unwrap();
        outcomes[usize::from(is_valid)] += 1;
        if is_valid {
            let right = in_turn(&update, &records, &other.snapshot, config);
            assert_eq!(quads(&transaction.snapshot), quads(&right.snapshot), "{text}, validated");
        }
    }
    assert!(outcomes.iter().all(|&count| count > 60), "{outcomes:?}");
}
