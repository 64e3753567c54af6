//! SHACL's rules, and Brick's.

use serde_json::json;

use super::{define, delete, insert, select};
use crate::harness::{Broker, Expect, shared};

#[test]
fn conditions_and_node_expressions_follow_the_data() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "shacl", &json!({ "ruleset": "shacl" })).expect(201);
    insert(
        &broker,
        ":Rectangle a rdfs:Class, sh:NodeShape ; sh:rule
            [ a sh:TripleRule ; sh:subject sh:this ; sh:predicate rdf:type ; sh:object :Square ;
              sh:condition [ sh:property [ sh:path :width ; sh:equals :height ; sh:minCount 1 ] ] ],
            [ a sh:TripleRule ; sh:subject [ sh:path [ sh:inversePath :holds ] ] ; sh:predicate :side ;
              sh:object [ sh:union ([ sh:path :width ] [ sh:path :height ]) ] ],
            [ a sh:TripleRule ; sh:subject sh:this ; sh:predicate :off ; sh:object 1 ; sh:deactivated true ],
            [ a sh:TripleRule ; sh:subject sh:this ; sh:predicate :area ; sh:object [ :multiply (1 2) ] ] .
        :a a :Rectangle ; :width 2 ; :height 2 . :b a :Rectangle ; :width 3 ; :height 4 . :box :holds :b",
    );
    let squares = || select(&broker, "SELECT ?x { ?x a :Square }");
    assert_eq!(squares(), ["x=<urn:a>"]);
    assert_eq!(select(&broker, "SELECT ?n { :box :side ?n }"), ["n=3^^integer", "n=4^^integer"]);
    assert!(!broker.ask("ASK { ?x <urn:off> 1 }"));
    delete(&broker, ":a :height 2 . :b :height 4");
    assert!(squares().is_empty());
    insert(&broker, ":b :height 3");
    assert_eq!(squares(), ["x=<urn:b>"]);
    let skipped = broker.get("/rules/shacl").expect(200).json()["skipped"].take();
    assert!(skipped.as_array().unwrap().len() == 1 && skipped.to_string().contains("node expressions"), "{skipped}");
}

#[test]
fn a_condition_that_is_too_much_for_the_writer_comes_into_force_with_a_small_update() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "shacl", &json!({ "ruleset": "shacl" })).expect(201);
    let members: String = (0..14_000).map(|number| format!(":n{number} ")).collect();
    let turtle = format!(
        ":Listed sh:in ({members}) . :S sh:targetNode :n1, :other .
            :r sh:subject sh:this ; sh:predicate :is ; sh:object :listed ; sh:condition :Listed ."
    );
    broker.put("/store?default", "text/turtle", super::prefixed(&turtle)).send().unwrap().error_for_status().unwrap();
    insert(&broker, ":S sh:rule :r");
    assert_eq!(select(&broker, "SELECT ?x { ?x :is :listed }"), ["x=<urn:n1>"]);
}

#[test]
fn brick_finds_the_sensors_of_a_building_and_follows_changes() {
    let (Some(ontology), Some(building)) = (shared("data/brick/Brick.ttl"), shared("data/brick/soda_brick.ttl")) else {
        return;
    };
    let files = ["--load", ontology.to_str().unwrap(), "--load", building.to_str().unwrap()];
    let broker = Broker::in_memory(&[&files[..], &["--max-update-time", "5m"]].concat());
    let brick = |text: &str| {
        format!(
            "PREFIX brick: <https://brickschema.org/schema/Brick#> PREFIX tag: <https://brickschema.org/schema/BrickTag#> {text}"
        )
    };
    let status = define(&broker, "brick", &json!({ "ruleset": ["rdfs", "shacl"] })).expect(201).json();
    assert_eq!(status["skipped"], json!([]));
    let by_path =
        select(&broker, &brick("SELECT DISTINCT ?x FROM tw:stated { ?x a/rdfs:subClassOf* brick:Temperature_Sensor }"));
    assert!(by_path.len() > 200);
    assert_eq!(select(&broker, &brick("SELECT ?x { ?x a brick:Temperature_Sensor }")), by_path);

    let about = || select(&broker, &brick("SELECT ?p ?o { :t ?p ?o }"));
    broker.update(&brick(
        "INSERT DATA { <urn:t> a brick:Air_Temperature_Sensor . <urn:v> a brick:VAV ; brick:hasPoint <urn:t> }",
    ));
    assert!(
        broker.ask(&brick("ASK { <urn:t> brick:isPointOf <urn:v> ; brick:hasTag tag:Air, tag:Sensor }")),
        "{:?}",
        about()
    );
    broker.update(&brick("DELETE DATA { <urn:t> a brick:Air_Temperature_Sensor . <urn:v> brick:hasPoint <urn:t> }"));
    assert_eq!(about(), [""; 0]);
}
