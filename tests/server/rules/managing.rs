//! Refusals, owners' rights, the commands, and rules that come into force under load.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::{define, insert, of_queries, prefixed, rdfs, select, why};
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, eventually};
use crate::security::Site;

#[test]
fn a_faulty_definition_is_refused_with_its_cause() {
    let broker = Broker::in_memory(&[]);
    let rule = |text: &str| of_queries(&["CONSTRUCT { ?x a :A } { ?x a :B }", text]);
    for (definition, status, cause) in [
        (json!({}), 400, "\"ruleset\""),
        (json!({ "ruleset": "owl" }), 400, "owl-rl"),
        (json!({ "ruleset": "rdfs", "graph": "urn:g" }), 400, "\"graph\" is unknown"),
        (json!({ "ruleset": "rdfs", "into": "no iri" }), 400, "in \"into\""),
        (json!({ "rules": [1] }), 400, "in \"rules\""),
        (rule("CONSTRUCT {"), 400, "in rule 2: line 1"),
        (json!({ "ruleset": "rdfs", "from": "https://w3id.org/triplewire#stated" }), 400, "names no graph"),
        (rule("CONSTRUCT { ?x a ?typo } { ?x a :A }"), 400, "?typo"),
        (rule("SELECT * {}"), 400, "must be a CONSTRUCT"),
        (rule("CONSTRUCT { ?x :at ?now } { ?x a :A BIND(NOW() AS ?now) }"), 400, "NOW()"),
        (rule("CONSTRUCT { ?x a :C } { SERVICE :other { ?x a :A } }"), 400, "SERVICE"),
        (rule("CONSTRUCT { ?x a :C } FROM :g { ?x a :A }"), 400, "FROM"),
        (rule("CONSTRUCT { ?x a :C } { GRAPH :g { ?x a :A } }"), 400, "not in \"from\""),
        (rule(&format!("CONSTRUCT {{ ?x a :C }} {{ {} }}", "?x :p [] . ".repeat(300))), 413, "256 triple patterns"),
    ] {
        define(&broker, "r", &definition).expect_error(status, cause);
    }
    assert_eq!(broker.get("/rules").expect(200).body, "[]");
}

#[test]
fn a_cycle_through_negation_is_named() {
    let broker = Broker::in_memory(&[]);
    define(
        &broker,
        "first",
        &of_queries(&["CONSTRUCT { ?x a :Idle } { ?x a :Pump FILTER NOT EXISTS { ?x a :Busy } }"]),
    )
    .expect(201);
    let reply = define(&broker, "second", &of_queries(&["CONSTRUCT { ?x a :Busy } { ?x a :Idle }"]))
        .expect_error(400, "stratified");
    assert!(
        ["\\\"first\\\"", "\\\"second\\\"", "urn:Busy", "urn:Idle"].iter().all(|it| reply.body.contains(it)),
        "{}",
        reply.body
    );
    let counting = "CONSTRUCT { :all :count ?n } { SELECT (COUNT(*) AS ?n) { ?x :count [] } }";
    define(&broker, "second", &of_queries(&[counting])).expect_error(400, "stratified");

    rdfs(&broker);
    insert(&broker, ":p a :Pump");
    broker
        .update_request(&prefixed("INSERT DATA { :Idle rdfs:subClassOf :Busy }"))
        .expect_error(400, "rule 1 of \"first\"");
    assert_eq!(select(&broker, "SELECT ?c { :p a ?c }"), ["c=<urn:Idle>", "c=<urn:Pump>"]);
}

#[test]
fn negations_that_exclude_each_other_through_the_ontology_are_refused_in_any_order() {
    let rules = of_queries(&[
        "CONSTRUCT { ?x a :Idle } { ?x a :Pump FILTER NOT EXISTS { ?x a :Working } }",
        "CONSTRUCT { ?x :serves :all } { ?x a :Unit FILTER NOT EXISTS { ?x a :Resting } }",
    ]);
    let axioms = [":Idle rdfs:subClassOf :Resting", ":serves rdfs:subPropertyOf :feeds . :feeds rdfs:domain :Working"];
    for ruleset in ["rdfs", "owl-rl"].map(|name| json!({ "ruleset": name })) {
        for last in 0..4 {
            let broker = Broker::in_memory(&[]);
            insert(&broker, ":p a :Pump");
            let step = |number: usize| match number {
                0 => define(&broker, "own", &rules),
                1 => define(&broker, "ontology", &ruleset),
                _ => broker.update_request(&prefixed(&format!("INSERT DATA {{ {} }}", axioms[number - 2]))),
            };
            (0..4).filter(|&it| it != last).for_each(|it| drop(step(it).send().unwrap().error_for_status().unwrap()));
            let reply = step(last).expect_error(400, "with the ontology");
            assert!(reply.body.contains("urn:Working") && reply.body.contains("urn:Resting"), "{}", reply.body);
        }
    }
}

#[test]
fn what_a_ruleset_says_of_a_vocabulary_closes_no_cycle() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "ontology", &json!({ "ruleset": ["rdfs", "owl-rl"] })).expect(201);
    let untyped = "CONSTRUCT { ?x :untyped true } { ?x :name [] FILTER NOT EXISTS { ?x a [] } }";
    define(&broker, "own", &of_queries(&[untyped])).expect(201);
    insert(&broker, ":a :name 'a' . :b :name 'b' ; a :B . :B rdfs:subClassOf :C");
    assert_eq!(select(&broker, "SELECT ?x { ?x :untyped true }"), ["x=<urn:a>"]);
}

#[test]
fn rules_that_do_not_end_refuse_the_commit_whole() {
    let broker = Broker::in_memory(&["--max-update-time", "1s"]);
    let counter = of_queries(&["CONSTRUCT { ?x :n ?next } { ?x :n ?n BIND(?n + 1 AS ?next) }"]);
    define(&broker, "counter", &counter).expect(201);
    broker.update_request(&prefixed("INSERT DATA { :a :n 0 ; :name 'a' }")).expect_error(422, "rule 1 of \"counter\"");
    insert(&broker, ":a :m 0");
    define(
        &broker,
        "other",
        &of_queries(&["CONSTRUCT { ?x :m [ :m ?y ] . ?y :m ?x } { ?x :m ?y }", "CONSTRUCT { ?y :m [] } { ?x :m ?y }"]),
    )
    .expect(422);
    broker.get("/rules/other").expect(404);
    assert_eq!(select(&broker, "SELECT ?p { ?s ?p ?o }"), ["p=<urn:m>"]);
}

#[test]
fn rules_come_into_force_at_once_while_others_write() {
    const INSTANCES: usize = 12_000;
    let broker = Broker::in_memory(&[]);
    let instances: String = (0..INSTANCES).map(|number| format!(":i{number} a :Oven . ")).collect();
    insert(&broker, &format!(":Oven rdfs:subClassOf :Device . {instances}"));
    let (is_done, moved) = (AtomicBool::new(false), AtomicUsize::new(0));
    let count = |class: &str| select(&broker, &format!("SELECT (COUNT(*) AS ?n) {{ ?x a :{class} }}"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                let number = moved.fetch_add(1, SeqCst);
                broker.update(&prefixed(&format!(
                    "DELETE DATA {{ :i{number} a :Oven }} ; INSERT DATA {{ :i{} a :Oven }}",
                    number + INSTANCES
                )));
            }
        });
        eventually(|| moved.load(SeqCst) > 2);
        let outcome = define(&broker, "rdfs", &json!({ "ruleset": "rdfs" })).send();
        is_done.store(true, SeqCst);
        assert_eq!(outcome.unwrap().status(), 201);
    });
    assert_eq!(count("Device"), [format!("n={INSTANCES}^^integer")]);
    assert!(!broker.ask(&prefixed("ASK { ?x a :Device FILTER NOT EXISTS { ?x a :Oven } }")));
    broker.update(&prefixed("DELETE { ?x a :Oven } WHERE { ?x a :Oven FILTER(STRLEN(STR(?x)) < 10) }"));
    assert_eq!(count("Device"), count("Oven"));
}

#[test]
fn rules_have_the_rights_that_their_owner_has_now() {
    let site = Site::new(&[]);
    let owner = site.log_in(
        "owner --scope read,write --read-graph urn:a --read-graph urn:b --read-graph urn:out --write-graph urn:out",
    );
    let [reader, admin] = ["reader --scope read --read-graph urn:out", "admin --scope admin"].map(|it| site.log_in(it));
    let broker = &site.broker;
    site.update(&admin, "INSERT DATA { GRAPH <urn:a> { <urn:x> <urn:p> 1 } GRAPH <urn:b> { <urn:x> <urn:p> 2 } }")
        .expect(200);
    let rules = |from: &[&str], into: &str| json!({ "rules": "CONSTRUCT { ?x <urn:q> ?v } { ?x <urn:p> ?v }", "from": from, "into": into });
    define(broker, "r", &rules(&["urn:secret"], "urn:out")).bearer_auth(&owner).expect_error(403, "urn:secret");
    define(broker, "r", &rules(&["urn:a"], "urn:a")).bearer_auth(&owner).expect_error(403, "urn:a");
    define(broker, "r", &rules(&["urn:a", "urn:b"], "urn:out")).bearer_auth(&owner).expect(201);
    broker.get("/rules/r").bearer_auth(&reader).expect(403);
    let values = || {
        let request = broker.query_request("SELECT ?v { GRAPH ?g { ?x ?q ?v } }").header("accept", "application/json");
        request.bearer_auth(&reader).expect(200).rows()
    };
    assert_eq!(values(), ["v=1^^integer", "v=2^^integer"]);
    let steps = |token| {
        why(broker, ":x :q 1").query(&[("graph", "urn:out")]).bearer_auth(token).expect(200).json()["steps"].take()
    };
    assert_eq!((steps(&owner).as_array().unwrap().len(), steps(&reader).as_array().unwrap().len()), (2, 1));

    site.client("set owner --scope read,write --read-graph urn:a --read-graph urn:out --write-graph urn:out");
    eventually(|| values() == ["v=1^^integer"]);
    site.client("remove owner");
    eventually(|| values().is_empty());
    assert_eq!(broker.get("/rules/r").bearer_auth(&admin).expect(200).json()["state"], "paused");
}

#[test]
fn rules_that_fail_with_fewer_rights_pause() {
    let site = Site::new(&["--max-update-time", "1s"]);
    let grant = "owner --scope read,write --write-graph urn:out --read-graph urn:out --read-graph urn:a";
    let [owner, admin] =
        [format!("{grant} --read-graph urn:b").as_str(), "admin --scope admin"].map(|it| site.log_in(it));
    site.update(&admin, &prefixed("INSERT DATA { GRAPH :a { :x :n 1 } GRAPH :b { :x :stop 1 ; :secret 2 } }"))
        .expect(200);
    let mut rules = of_queries(&[
        "CONSTRUCT { ?x :copy ?o } { GRAPH :b { ?x :secret ?o } }",
        "CONSTRUCT { ?x :n ?next } { ?x :n ?n FILTER NOT EXISTS { ?x :stop 1 } BIND(?n + 1 AS ?next) }",
    ]);
    (rules["from"], rules["into"]) = (json!(["urn:a", "urn:b"]), json!("urn:out"));
    assert_eq!(define(&site.broker, "r", &rules).bearer_auth(&owner).expect(201).json()["inferred"], 1);
    site.client(&format!("set {grant}"));
    eventually(|| site.broker.get("/rules/r").bearer_auth(&admin).expect(200).json()["state"] == "paused");
    let left = site.broker.query_request("ASK { GRAPH <urn:out> { ?s ?p ?o } }").bearer_auth(&admin);
    assert_eq!(left.expect(200).json()["boolean"], false);
}

#[test]
fn apply_and_the_commands_manage_rules() {
    let (broker, folder) = (Broker::in_memory(&[]), tempfile::tempdir().unwrap());
    insert(&broker, ":Oven rdfs:subClassOf :Device . :a a :Oven");
    let file = save(folder.path(), "rules.toml", "[rules.ontology]\nruleset = \"rdfs\"\n");
    assert!(command(&broker, &["apply", &file, "--dry-run"]).prints().contains("ontology"));
    assert!(select(&broker, "SELECT * { ?x a :Device }").is_empty());
    command(&broker, &["apply", &file]).prints();
    assert_eq!(select(&broker, "SELECT * { ?x a :Device }"), ["x=<urn:a>"]);
    let dry_run = broker.put("/rules/ontology/dry-run", "application/json", r#"{"ruleset":["rdfs"]}"#);
    assert_eq!(dry_run.expect(200).json()["action"], "none");
    for kind in ["rules", "shapes", "sources", "mirrors", "models", "subscriptions"] {
        let refusal = broker.get(&format!("/{kind}/ontology/dry-run")).send().unwrap();
        assert_eq!(
            (refusal.status().as_u16(), refusal.headers()["allow"].to_str().unwrap()),
            (405, "PUT, DELETE, OPTIONS")
        );
    }
    assert!(command(&broker, &["rule", "list"]).prints().contains("active"));
    command(&broker, &["rule", "delete", "ontology"]).prints();
    assert!(select(&broker, "SELECT * { ?x a :Device }").is_empty());
}
