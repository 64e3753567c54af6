//! A client can neither block the writers of a graph that it may only read, nor publish a graph without naming it.

use serde_json::{Value, json};

use super::{define, of_queries, prefixed};
use crate::harness::{Broker, Expect, eventually};
use crate::security::Site;
use crate::shapes;

pub const COPY: &str = "CONSTRUCT { ?x :temp ?v } { ?x :reads ?v }";
pub const ENDLESS: &str = "CONSTRUCT { ?x :n ?next } { ?x :n ?n BIND(?n + 1 AS ?next) }";

/// The guest may read `:plant` and write `:out`.
struct Plant {
    site: Site,
    guest: String,
    admin: String,
}

impl Plant {
    fn new() -> Self {
        Self::with(&["--max-update-time", "5s"])
    }

    fn with(arguments: &[&str]) -> Self {
        let site = Site::new(arguments);
        let guest = "guest --scope read,write --read-graph urn:plant --read-graph urn:out --write-graph urn:out";
        let [guest, admin] = [guest, "admin --scope admin"].map(|words| site.log_in(words));
        Self { site, guest, admin }
    }

    #[track_caller]
    fn define(&self, token: &str, name: &str, rules: &[&str]) {
        let mut rules = of_queries(rules);
        (rules["from"], rules["into"]) = (json!(["urn:plant", "urn:out"]), json!("urn:out"));
        define(&self.site.broker, name, &rules).bearer_auth(token).send().unwrap().error_for_status().unwrap();
    }

    #[track_caller]
    fn write(&self, verb: &str, graph: &str, triples: &str, status: u16) {
        self.site
            .update(&self.admin, &prefixed(&format!("{verb} DATA {{ GRAPH {graph} {{ {triples} }} }}")))
            .expect(status);
    }

    fn status(&self, path: &str) -> Value {
        self.site.broker.get(path).bearer_auth(&self.guest).expect(200).json()
    }

    #[track_caller]
    fn expect_pause(&self, path: &str, cause: &str) {
        let status = self.status(path);
        assert!(status["state"] == "paused" && status["error"].as_str().unwrap().contains(cause), "{status}");
    }

    fn predicates_in_out(&self) -> Vec<String> {
        let query = self.site.broker.query_request("SELECT ?p { GRAPH <urn:out> { ?s ?p ?o } }");
        query.header("accept", "application/json").bearer_auth(&self.admin).expect(200).rows()
    }
}

#[test]
fn endless_rules_of_a_reader_pause_and_the_write_goes_through() {
    let mut plant = Plant::new();
    plant.define(&plant.guest, "endless", &[COPY, ENDLESS]);
    plant.define(&plant.guest, "harmless", &["CONSTRUCT { ?x :seen true } { ?x :n [] }"]);
    plant.write("INSERT", ":plant", ":a :reads 1", 200);
    assert_eq!(plant.predicates_in_out(), ["p=<urn:temp>"]);
    // The owner may write this graph, and so may refuse a change to it.
    plant.write("INSERT", ":out", ":a :n 0", 422);
    assert_eq!(plant.status("/rules/endless")["state"], "active");

    plant.write("INSERT", ":plant", ":a :n 0", 200);
    for _ in 0..2 {
        plant.expect_pause("/rules/endless", "rule 2 of \"endless\"");
        assert_eq!(plant.status("/rules/harmless")["state"], "active");
        plant.write("INSERT", ":plant", ":b :reads 2", 200);
        assert_eq!(plant.predicates_in_out(), ["p=<urn:seen>"]);
        plant.site = plant.site.restarted(&["--max-update-time", "5s"]);
    }
    plant.write("DELETE", ":plant", ":a :n 0", 200);
    plant.define(&plant.guest, "endless", &[COPY, ENDLESS]);
    assert_eq!(plant.status("/rules/endless")["state"], "active");
    assert_eq!(plant.predicates_in_out(), ["p=<urn:temp>", "p=<urn:temp>"]);
}

#[test]
fn costly_rules_of_a_reader_get_only_a_share_of_the_time() {
    let plant = Plant::new();
    let costly =
        "CONSTRUCT { :all :odd true } { ?a :n ?x . ?b :n ?y . ?c :n ?z . ?d :n ?w FILTER(?x + ?y + ?z + ?w < 0) }";
    for name in ["first", "second", "third"] {
        plant.define(&plant.guest, name, &[costly]);
    }
    plant.write("INSERT", ":plant", &(0..200).map(|n| format!(":x{n} :n {n} . ")).collect::<String>(), 200);
    for name in ["first", "second", "third"] {
        plant.expect_pause(&format!("/rules/{name}"), "--max-update-time");
    }
}

#[test]
fn a_reader_whose_rules_were_paused_gets_no_new_share_by_defining_more() {
    let plant = Plant::with(&["--max-update-time", "10m"]);
    let other = plant.site.log_in("other --scope read,write --write-graph urn:out");
    let costly =
        "CONSTRUCT { :all :odd true } { :go :now ?k . ?a :m ?x . ?b :m ?y . ?c :m ?z FILTER(?k + ?x + ?y + ?z < 0) }";
    plant.write("INSERT", ":plant", &(0..70).map(|n| format!(":x{n} :m {n} . ")).collect::<String>(), 200);
    plant.define(&plant.guest, "first", &[ENDLESS]);
    plant.write("INSERT", ":plant", ":a :n 0", 200);
    plant.expect_pause("/rules/first", "do not end");
    plant.site.broker.request(reqwest::Method::DELETE, "/rules/first").bearer_auth(&plant.guest).expect(204);

    plant.define(&plant.guest, "second", &[costly]);
    plant.define(&plant.guest, "cheap", &[COPY]);
    plant.define(&other, "other", &[costly]);
    plant.write("INSERT", ":plant", ":go :now 1 . :a :reads 1", 200);
    plant.expect_pause("/rules/second", "its share");
    assert_eq!(plant.status("/rules/cheap")["state"], "active");
    assert_eq!(plant.site.broker.get("/rules/other").bearer_auth(&other).expect(200).json()["state"], "active");
}

#[test]
fn a_reader_cannot_keep_a_graph_by_failing_when_it_is_taken_away() {
    let without_plant = "set guest --scope read,write --read-graph urn:out --write-graph urn:out";
    for by_shapes in [true, false] {
        let plant = Plant::new();
        plant.write("INSERT", ":plant", ":a :reads 1", 200);
        plant.define(&plant.guest, "copy", &[COPY]);
        if by_shapes {
            let failing = ":F sh:targetNode :a ; sh:sparql [ sh:select \
                'SELECT $this ?failure { FILTER NOT EXISTS { $this <urn:temp> [] } BIND(true AS ?failure) }' ] .";
            shapes::define(&plant.site.broker, "trap?graph=urn:out", failing).bearer_auth(&plant.guest).expect(201);
        } else {
            let start = "CONSTRUCT { :a :n 0 } { FILTER NOT EXISTS { :a :temp [] } }";
            plant.define(&plant.guest, "trap", &[start, ENDLESS]);
        }
        plant.site.client(without_plant);
        eventually(|| plant.predicates_in_out().is_empty());
        plant.write("INSERT", ":plant", ":b :reads 2", 200);
        assert!(plant.predicates_in_out().is_empty());
    }
}

#[test]
fn shapes_refuse_no_rules_that_infer_into_a_graph_that_their_owner_may_not_write() {
    let plant = Plant::new();
    plant.define(&plant.guest, "copy", &[COPY]);
    shapes::define(&plant.site.broker, "guard?graph=urn:out", shapes::TEMPERATURES)
        .bearer_auth(&plant.guest)
        .expect(201);
    let put = |graph: &str| {
        let rules = json!({ "rules": prefixed("CONSTRUCT { :a :reads 'hot' } {}"), "from": graph, "into": graph });
        define(&plant.site.broker, "seed", &rules).bearer_auth(&plant.admin)
    };
    put("urn:out").expect(422);
    put("urn:plant").expect(201);
    assert_eq!(plant.status("/shapes/guard")["results"], 1);
}

#[test]
fn a_reader_blocks_neither_definitions_nor_through_the_rules_of_others() {
    let plant = Plant::new();
    plant.define(&plant.guest, "counter", &[ENDLESS]);
    plant.write("INSERT", ":plant", ":a :start 0", 200);
    let rules = json!({ "rules": prefixed("CONSTRUCT { ?x :n ?n } { ?x :start ?n }"), "from": "urn:plant", "into": "urn:plant" });
    define(&plant.site.broker, "seed", &rules).bearer_auth(&plant.admin).expect(201);
    plant.expect_pause("/rules/counter", "rule 1 of \"counter\"");

    let plant = Plant::new();
    plant.define(&plant.admin, "counter", &[ENDLESS]);
    plant.define(&plant.guest, "seed", &["CONSTRUCT { ?x :n ?n } { ?x :start ?n }"]);
    plant.write("INSERT", ":plant", ":a :n 0", 422);
    plant.write("INSERT", ":plant", ":a :start 0", 200);
    plant.expect_pause("/rules/seed", "rule 1 of \"counter\"");
    assert!(plant.predicates_in_out().is_empty());
}

#[test]
fn shapes_refuse_no_change_to_a_graph_that_their_owner_may_not_write() {
    let mut plant = Plant::new();
    let failing = ":F sh:targetSubjectsOf :temp ; sh:sparql [ sh:select \
        'SELECT $this ?failure { $this <urn:temp> 666 BIND(true AS ?failure) }' ] .";
    let put = |plant: &Plant| {
        let turtle = format!("{} {failing}", shapes::TEMPERATURES);
        shapes::define(&plant.site.broker, "guard?graph=urn:out", &turtle).bearer_auth(&plant.guest)
    };
    plant.define(&plant.guest, "copy", &[COPY]);
    put(&plant).expect(201);
    plant.write("INSERT", ":plant", ":a :reads 'hot'", 200);
    plant.write("INSERT", ":out", ":b :reads 'hot'", 422);
    assert_eq!(plant.status("/shapes/guard")["results"], 1);

    plant.write("INSERT", ":plant", ":c :reads 666", 200);
    plant.site = plant.site.restarted(&[]);
    plant.write("DELETE", ":plant", ":a :reads 'hot' . :c :reads 666", 200);
    plant.expect_pause("/shapes/guard", "failure");
    // They still refuse, or any writer of the graph could switch them off with a rule.
    plant.write("INSERT", ":out", ":b :temp 'hot'", 422);
    plant.write("INSERT", ":out", ":d :temp 20", 200);
    let report = plant.site.broker.get("/shapes/guard/report").bearer_auth(&plant.guest).expect(200);
    assert!(!report.body.contains("hot"), "{}", report.body);
    let status = put(&plant).expect(200).json();
    assert_eq!((&status["state"], &status["results"]), (&json!("running"), &json!(0)));
    plant.write("INSERT", ":out", ":b :reads 'hot'", 422);
}

#[test]
fn with_a_union_as_the_default_graph_rules_must_name_what_they_publish() {
    let broker = Broker::in_memory(&["--union-default-graph"]);
    super::insert(&broker, "GRAPH :public { :a :reads 1 } GRAPH :private { :b :reads 2 }");
    let mut rules = of_queries(&[COPY]);
    define(&broker, "copy", &rules).expect_error(400, "need \"from\"");
    for (from, expected) in [("urn:public", &["x=<urn:a>"][..]), ("*", &["x=<urn:a>", "x=<urn:b>"])] {
        rules["from"] = from.into();
        define(&broker, "copy", &rules).send().unwrap().error_for_status().unwrap();
        assert_eq!(super::select(&broker, "SELECT ?x { ?x :temp [] }"), expected);
    }
}
