//! A real building: Soda Hall in the Brick schema, with readings and re-wirings streaming in.

use oxigraph::io::RdfFormat;
use oxigraph::sparql::SparqlEvaluator;
use oxigraph::sparql::results::{QueryResultsFormat, QueryResultsSerializer};
use oxigraph::store::Store;

use crate::harness::{Broker, Expect, rows, shared};
use crate::subscriber::Subscriber;

const PREFIXES: &str = "PREFIX brick: <https://brickschema.org/schema/Brick#> \
    PREFIX soda: <https://brickschema.org/schema/1.0.2/building_example#> PREFIX : <urn:live:> ";

const QUERIES: [&str; 6] = [
    "SELECT ?vav ?t { soda:ahu_A1 brick:feeds ?vav . ?vav brick:hasPoint ?s . ?s a brick:Zone_Air_Temperature_Sensor ; :value ?t }",
    "SELECT ?vav ?t { soda:ahu_A2 brick:feeds ?vav . ?vav brick:hasPoint ?s . ?s a brick:Zone_Air_Temperature_Sensor ; :value ?t }",
    "SELECT ?ahu ?room { ?ahu a brick:AHU ; brick:feeds ?vav . ?vav brick:feeds ?zone ; brick:hasPoint ?s . \
        ?zone brick:hasPart ?room . ?s :value ?t FILTER(?t > 26) }",
    "SELECT DISTINCT ?ahu ?t { ?ahu a brick:AHU ; brick:feeds/brick:hasPoint/:value ?t }",
    "SELECT ?ahu (COUNT(?vav) AS ?boxes) { ?ahu a brick:AHU ; brick:feeds ?vav . ?vav a brick:VAV } GROUP BY ?ahu",
    "SELECT ?s ?t { ?s a brick:Zone_Air_Temperature_Sensor OPTIONAL { ?s :value ?t } }",
];

/// The answer of plain Oxigraph, which has been sent the same data and updates.
fn judge(store: &Store, query: &str) -> Vec<String> {
    let results = SparqlEvaluator::new().parse_query(query).unwrap().on_store(store).execute().unwrap();
    let oxigraph::sparql::QueryResults::Solutions(solutions) = results else { panic!("{query} is not a SELECT") };
    let mut json = QueryResultsSerializer::from_format(QueryResultsFormat::Json)
        .serialize_solutions_to_writer(Vec::new(), solutions.variables().to_vec())
        .unwrap();
    for solution in solutions {
        json.serialize(&solution.unwrap()).unwrap();
    }
    rows(&serde_json::from_slice(&json.finish().unwrap()).unwrap())
}

#[test]
fn every_subscriber_keeps_the_state_of_a_fresh_query() {
    let Some(file) = shared("data/brick/soda_brick.ttl") else { return };
    let broker = Broker::in_memory(&["--load", file.to_str().unwrap()]);
    let oxigraph = Store::new().unwrap();
    oxigraph.load_from_slice(RdfFormat::Turtle, &std::fs::read(&file).unwrap()).unwrap();

    let instances = |class: &str| -> Vec<_> {
        let rows = broker.select(&format!("{PREFIXES} SELECT ?x {{ ?x a brick:{class} }}"));
        rows.iter().map(|row| row["x=".len()..].to_owned()).collect()
    };
    let (sensors, boxes, handlers) = (instances("Zone_Air_Temperature_Sensor"), instances("VAV"), instances("AHU"));
    assert_eq!((sensors.len(), boxes.len(), handlers.len()), (232, 243, 5));
    let queries = QUERIES.map(|query| format!("{PREFIXES}{query}"));
    let mut subscribers = queries.each_ref().map(|query| Subscriber::new(&broker, query));

    let mut random = fastrand::Rng::with_seed(2);
    for step in 1..=500 {
        let change = if random.u8(..5) > 0 {
            let (sensor, value) = (random.choice(&sensors).unwrap(), random.u8(18..30));
            format!(
                "DELETE {{ {sensor} :value ?old }} INSERT {{ {sensor} :value {value} }} WHERE {{ OPTIONAL {{ {sensor} :value ?old }} }}"
            )
        } else {
            let (vav, ahu) = (random.choice(&boxes).unwrap(), random.choice(&handlers).unwrap());
            format!("DELETE WHERE {{ ?ahu brick:feeds {vav} }} ; INSERT DATA {{ {ahu} brick:feeds {vav} }}")
        };
        let update = format!("{PREFIXES}{change}");
        broker.update(&update);
        oxigraph.update(&update).unwrap();
        if step % 100 == 0 {
            for (query, subscriber) in queries.iter().zip(&mut subscribers) {
                let fresh = broker.select(query);
                assert_eq!(fresh, judge(&oxigraph, query), "{query}");
                subscriber.reach(&fresh);
            }
        }
    }
    for subscriber in &subscribers {
        assert!(subscriber.received > 10 && !subscriber.state().is_empty());
        assert_eq!(
            broker.get(&format!("/subscriptions/{}", subscriber.id())).expect(200).json()["strategy"],
            "incremental"
        );
    }
}
