//! Inferred triples show in queries and subscriptions, and nowhere turn into stated ones.

use serde_json::json;

use super::{define, delete, insert, of_queries, prefixed, rdfs, select, undefine, why};
use crate::commands_harness::{Run, command};
use crate::harness::{Broker, Expect, triplewire};
use crate::operations::checkpoint;
use crate::subscriber::Subscriber;

const ONTOLOGY: &str = ":Oven rdfs:subClassOf :Appliance . :Appliance rdfs:subClassOf :Device .";
const DEVICES: &str = "SELECT ?x { ?x a :Device }";

fn export(broker: &Broker, path: &str) -> Vec<String> {
    let mut lines: Vec<_> =
        broker.get(path).header("accept", "application/n-quads").expect(200).body.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn a_cause_and_what_follows_are_one_notification() {
    let broker = Broker::in_memory(&[]);
    insert(&broker, &format!("{ONTOLOGY} :a a :Oven"));
    let mut subscriber = Subscriber::new(&broker, &prefixed("SELECT ?x ?c { ?x a ?c FILTER(?c IN (:Oven, :Device)) }"));
    rdfs(&broker);
    subscriber.expect(&["x=<urn:a> c=<urn:Device>"], &[]);
    insert(&broker, ":b a :Oven");
    subscriber.expect(&["x=<urn:b> c=<urn:Device>", "x=<urn:b> c=<urn:Oven>"], &[]);
    // Neither of these changes what holds.
    insert(&broker, ":a a :Device");
    delete(&broker, ":b a :Device");
    delete(&broker, ":Appliance rdfs:subClassOf :Device");
    subscriber.expect(&[], &["x=<urn:b> c=<urn:Device>"]);
    insert(&broker, ONTOLOGY);
    subscriber.expect(&["x=<urn:b> c=<urn:Device>"], &[]);
    undefine(&broker, "rdfs");
    subscriber.expect(&[], &["x=<urn:b> c=<urn:Device>"]);
    assert_eq!(select(&broker, DEVICES), ["x=<urn:a>"]);
}

#[test]
fn no_route_shows_where_inferences_are_kept() {
    for arguments in [&[][..], &["--union-default-graph"]] {
        let broker = Broker::in_memory(arguments);
        insert(&broker, &format!("{ONTOLOGY} :a a :Oven . [] a :Oven . GRAPH :g {{ :s :p :o }}"));
        let (stated, count) = (export(&broker, "/store"), "SELECT (COUNT(*) AS ?n) { ?x a :Device }");
        let mut graphs = Subscriber::new(&broker, "SELECT ?g { GRAPH ?g {} }");
        define(&broker, "rdfs", &json!({ "ruleset": "rdfs", "from": "*" })).expect(201);
        assert_eq!(select(&broker, count), ["n=2^^integer"]);
        assert_eq!(select(&broker, "SELECT ?g ?s { GRAPH ?g { ?s ?p ?o } }"), ["g=<urn:g> s=<urn:s>"]);
        assert_eq!(export(&broker, "/store"), stated);
        broker.put("/store", "application/n-quads", stated.join("\n")).send().unwrap().error_for_status().unwrap();
        assert_eq!(export(&broker, "/store"), stated);

        let hidden = "urn:x-triplewire-hidden:inferred:";
        assert!(
            !broker.ask(&format!("ASK FROM <{hidden}> {{ ?s ?p ?o }}"))
                && !broker.ask(&format!("ASK {{ GRAPH <{hidden}> {{}} }}"))
        );
        broker.update_request(&format!("INSERT DATA {{ GRAPH <{hidden}> {{ <urn:s> <urn:p> 1 }} }}")).expect(403);
        broker.get("/store").query(&[("graph", hidden)]).expect(404);

        broker.update("DROP NAMED");
        graphs.expect(&[], &["g=<urn:g>"]);
        assert_eq!(select(&broker, count), ["n=2^^integer"]);
        broker.update("DROP ALL");
        assert!(!broker.ask("ASK { ?s ?p ?o }"));
    }
}

#[test]
fn an_update_neither_counts_an_inference_twice_nor_moves_it() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "r", &of_queries(&["CONSTRUCT { ?a :r ?b } { ?a :p ?b }"])).expect(201);
    insert(&broker, ":a :p :b");
    broker.update("MOVE DEFAULT TO <urn:t>");
    assert_eq!(select(&broker, "SELECT ?p { GRAPH :t { ?s ?p ?o } }"), ["p=<urn:p>"]);
    broker.update("MOVE <urn:t> TO DEFAULT");
    broker.update(&prefixed(
        "INSERT DATA { :a :r :b } ; INSERT { :c :n ?n } WHERE { SELECT (COUNT(*) AS ?n) { ?a :r ?b } }",
    ));
    assert_eq!(select(&broker, "SELECT ?n { :c :n ?n }"), ["n=1^^integer"]);
}

#[test]
fn an_update_counts_an_inference_of_a_named_graph_once() {
    for graph in [":g", "?g"] {
        let (broker, mut rules) = (Broker::in_memory(&[]), of_queries(&["CONSTRUCT { ?a :r ?b } { ?a :p ?b }"]));
        (rules["from"], rules["into"]) = (json!(["urn:g"]), json!("urn:g"));
        define(&broker, "r", &rules).expect(201);
        insert(&broker, "GRAPH :g { :a :p :b, :c }");
        let count = format!("SELECT (COUNT(*) AS ?n) {{ GRAPH {graph} {{ ?a :r ?b }} }}");
        let update = format!("INSERT DATA {{ GRAPH :g {{ :a :r :b }} }} ; INSERT {{ :c :n ?n }} WHERE {{ {count} }}");
        broker.update(&prefixed(&update));
        assert_eq!(select(&broker, "SELECT ?n { :c :n ?n }"), ["n=2^^integer"], "{graph}");
    }
}

#[test]
fn a_derivation_takes_the_branch_of_a_union_that_is_no_cycle() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "r", &of_queries(&["CONSTRUCT { ?a :t ?b } { { ?a :p ?b } UNION { ?b :t ?a } }"])).expect(201);
    insert(&broker, ":a :p :b");
    for (triple, premises) in [(":a :t :b", json!([null, [0]])), (":b :t :a", json!([null, [0], [1]]))] {
        let steps = why(&broker, triple).expect(200).json()["steps"].take();
        assert_eq!(
            steps.as_array().unwrap().iter().map(|step| step["premises"].clone()).collect::<Vec<_>>(),
            premises.as_array().unwrap()[..]
        );
    }
}

#[test]
fn from_tells_stated_from_inferred() {
    let broker = Broker::in_memory(&[]);
    insert(&broker, &format!("{ONTOLOGY} :a a :Oven . :b a :Oven, :Device"));
    rdfs(&broker);
    assert_eq!(select(&broker, "SELECT ?x FROM tw:stated { ?x a :Device }"), ["x=<urn:b>"]);
    let mut inferred = Subscriber::new(&broker, &prefixed("SELECT ?x FROM tw:inferred { ?x a :Device }"));
    assert_eq!(inferred.state(), ["x=<urn:a>"]);
    broker.update(&prefixed("DELETE DATA { :b a :Device } ; INSERT DATA { :a a :Device }"));
    inferred.expect(&["x=<urn:b>"], &["x=<urn:a>"]);
}

#[test]
fn a_target_graph_exists_while_something_is_inferred_in_it() {
    let broker = Broker::in_memory(&[]);
    let mut all = Subscriber::new(&broker, &prefixed("SELECT ?g ?x { GRAPH ?g { OPTIONAL { ?x a :Device } } }"));
    let rule = prefixed("CONSTRUCT { ?x a :Device } { ?x a :Oven }");
    define(&broker, "r", &json!({ "rules": [rule], "into": "urn:into" })).expect(201);
    insert(&broker, ":a a :Oven");
    all.expect(&["g=<urn:into> x=<urn:a>"], &[]);
    assert!(select(&broker, DEVICES).is_empty());
    broker.update("DROP GRAPH <urn:into>");
    assert_eq!(select(&broker, "SELECT ?x FROM :into { ?x a :Device }"), ["x=<urn:a>"]);
    delete(&broker, ":a a :Oven");
    all.expect(&[], &["g=<urn:into> x=<urn:a>"]);
}

#[test]
fn a_target_has_all_that_rules_give_even_if_another_graph_states_it() {
    let broker = Broker::in_memory(&[]);
    define(&broker, "r", &json!({ "ruleset": "rdfs", "into": "urn:into" })).expect(201);
    insert(&broker, &format!("{ONTOLOGY} :a a :Oven . :b a :Oven, :Device . :c a :Device"));
    let mut devices = Subscriber::new(&broker, &prefixed("SELECT ?x FROM :into { ?x a :Device }"));
    assert_eq!(devices.state(), ["x=<urn:a>", "x=<urn:b>"]);
    insert(&broker, ":a a :Device");
    delete(&broker, ":b a :Oven");
    devices.expect(&[], &["x=<urn:b>"]);
}

#[test]
fn a_deleted_triple_stays_once_a_rule_gives_a_predicate_that_none_gave_before() {
    let broker = Broker::in_memory(&[]);
    let inherit = "CONSTRUCT { ?copy ?p ?o } { ?link :from ?thing ; :to ?other . ?thing ?p ?o BIND(?other AS ?copy) }";
    define(&broker, "r", &of_queries(&[inherit])).expect(201);
    let others: String = (0..100).map(|n| format!("[] :from :a{n} ; :to :b{n} . :x{n} :temp 1 . ")).collect();
    insert(&broker, &format!("{others} :b0 :temp 1"));
    // Ruling this one out takes long enough for the broker to learn that no rule gives a temperature.
    delete(&broker, ":x0 :temp 1");
    // The rule now gives one, but it is stated already.
    insert(&broker, ":a0 :temp 1");
    delete(&broker, ":b0 :temp 1 . :x1 :temp 1");
    assert_eq!(select(&broker, "SELECT ?x FROM tw:inferred { ?x :temp 1 }"), ["x=<urn:b0>"]);
}

#[test]
fn a_checkpoint_a_kill_and_a_backup_keep_the_two_apart() {
    let folder = tempfile::tempdir().unwrap();
    let [data, restored, backup] = ["data", "restored", "backup"].map(|name| folder.path().join(name));
    let broker = Broker::on_disk(&data, &[]);
    rdfs(&broker);
    define(&broker, "note", &of_queries(&["CONSTRUCT { ?x :note [ :about ?x ] } { ?x a :Device }"])).expect(201);
    insert(&broker, &format!("{ONTOLOGY} :a a :Oven . :b a :Oven"));
    checkpoint(&broker);
    insert(&broker, ":b a :Device");
    let notes = select(&broker, "SELECT * { :b :note ?note }");
    command(&broker, &["backup", backup.to_str().unwrap()]).prints();
    drop(broker);
    triplewire().arg("restore").arg(&backup).arg("--data").arg(&restored).prints();
    for folder in [data, restored] {
        let broker = Broker::on_disk(&folder, &[]);
        assert_eq!(select(&broker, DEVICES), ["x=<urn:a>", "x=<urn:b>"]);
        delete(&broker, ":a a :Oven . :b a :Oven");
        assert_eq!(select(&broker, DEVICES), ["x=<urn:b>"]);
        assert_eq!(select(&broker, "SELECT ?note { ?note :about [] }"), notes);
    }
}

#[test]
fn a_derivation_rests_on_stated_triples_even_among_cycles() {
    let broker = Broker::in_memory(&[]);
    insert(&broker, &format!("{ONTOLOGY} :Device rdfs:subClassOf :Oven . :a a :Oven ; :watts 900, 300"));
    rdfs(&broker);
    let rule =
        "CONSTRUCT { ?x :draws ?sum } { ?x a :Device { SELECT ?x (SUM(?w) AS ?sum) { ?x :watts ?w } GROUP BY ?x } }";
    define(&broker, "load", &of_queries(&[rule])).expect(201);
    let reply = why(&broker, ":a :draws 1200").expect(200).json();
    let steps = reply["steps"].as_array().unwrap();
    assert_eq!((&reply["holds"], &reply["stated"]), (&json!(true), &json!(false)));
    for (place, step) in steps.iter().enumerate() {
        let triple =
            step["triple"].as_array().unwrap().iter().map(|term| term.as_str().unwrap()).collect::<Vec<_>>().join(" ");
        assert_eq!(step["stated"], broker.ask(&prefixed(&format!("ASK FROM tw:stated {{ {triple} }}"))), "{step}");
        let premises = step["premises"].as_array().cloned().unwrap_or_default();
        assert!(
            step["stated"] == premises.is_empty() && premises.iter().all(|it| it.as_u64().unwrap() < place as u64),
            "{step}"
        );
    }
    assert_eq!(steps.last().unwrap()["rules"], "load");
    assert!(steps.iter().any(|step| step["rule"] == "rdfs9"), "{reply}");
    assert_eq!(why(&broker, ":a a :Oven").expect(200).json()["stated"], true);
    assert_eq!(
        why(&broker, ":a a :Fridge").expect(200).json(),
        json!({ "holds": false, "stated": false, "steps": [] })
    );
    why(&broker, "?x a :Oven").expect_error(400, "without variables");
    let printed = command(&broker, &["why", "<urn:a>", "a", "<urn:Appliance>"]).prints();
    assert!(printed.ends_with("by rdfs9 of \"rdfs\", from 1, 2\n"), "{printed}");
}
