//! Streams of LDES 1.0, served by mocks.

use std::collections::BTreeMap;

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use super::brokers::{entities, publish};
use super::others::Publisher;
use super::{COPY, LOOPBACK, assert_fails, caught_up, follow};
use crate::harness::{Broker, Expect};
use crate::outbound::{redirect, response};
use crate::subscriber::Subscriber;

const PREFIXES: &str = "PREFIX ldes: <https://w3id.org/ldes#> PREFIX tree: <https://w3id.org/tree#> PREFIX : <urn:x:>
    PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> PREFIX sh: <http://www.w3.org/ns/shacl#>\n";
const VERSIONED: &str = "ldes:versionOfPath :of ; ldes:timestampPath :at ; ldes:versionDeleteObject :Gone";
const VALUES: &str = "SELECT ?v { GRAPH <urn:copy> { ?s <urn:x:v> ?v } }";

impl Publisher {
    fn node(&self, path: &str, links: &[&str], rest: &str) {
        let links: String = links.iter().map(|link| format!("<> tree:relation [ tree:node <{link}> ] .\n")).collect();
        self.answer(path, format!("{PREFIXES}{links}{rest}"));
    }

    fn view(&self, about: &str, links: &[&str], rest: &str) {
        self.node("/root", links, &format!(":stream a ldes:EventStream ; tree:view <> ; {about} . {rest}"));
    }

    /// A stream of plain members, each with a value behind a blank node.
    pub fn list(&self, values: std::ops::Range<u32>) {
        self.view("", &[], &values.map(member).collect::<String>());
    }
}

/// One that is taken twice shows twice.
fn member(value: u32) -> String {
    format!(":stream tree:member :m{value} . :m{value} :has [ :v '{value}' ] .\n")
}

fn version(name: &str, entity: &str, second: u32, rest: &str) -> String {
    let at = format!("'2027-01-05T10:{:02}:{:02}Z'^^xsd:dateTime", second / 60, second % 60);
    format!(":stream tree:member :{name} . :{name} :of :{entity} ; :at {at} ; {rest} .\n")
}

#[track_caller]
fn assert_values(mirror: &Broker, members: usize, values: &str) {
    assert_eq!(caught_up(mirror)["members"], members);
    assert_eq!(mirror.select(VALUES).join(" ").replace("v=", ""), values);
}

#[test]
fn each_member_is_taken_once_wherever_it_appears_also_after_a_kill() {
    let (publisher, folder) = (Publisher::new(), tempfile::tempdir().unwrap());
    let about = ":stream a ldes:EventStream ; tree:view </root#view> ; ldes:pollingInterval 1 .";
    publisher.node("/about", &[], about);
    publisher.node("/root", &["/1", "/2"], &member(1));
    publisher.node("/1", &["/root", "/3"], &format!("<> ldes:immutable true . {}{}", member(2), member(3)));
    let headers = "Content-Type: text/turtle\r\nCache-Control: public, immutable";
    publisher.answer("/2", response(200, headers, &format!("{PREFIXES}{}", member(3))));
    publisher.node("/3", &[], &format!("{} :other tree:member :m9 . :m9 :v '9' .", member(4)));
    let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    follow(&mirror, &publisher.url("/about"), &Value::Null);
    assert_values(&mirror, 4, "1 2 3 4");
    assert!(publisher.mock.requests().iter().rfind(|it| it.starts_with("GET /3 ")).unwrap().contains("if-none-match"));

    drop(mirror);
    publisher.node("/root", &["/1", "/2"], "");
    publisher.node("/3", &["/4"], &[member(1), member(5), member(4)].concat());
    publisher.node("/4", &["/5"], &member(6));
    publisher.node("/5", &[], "");
    let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    assert_values(&mirror, 6, "1 2 3 4 5 6");
    assert_eq!(["/1", "/2"].map(|path| publisher.requests_for(path)), [1, 1]);

    // What a removed page led to is still followed.
    publisher.answer("/4", response(410, "Server: mock", ""));
    publisher.node("/5", &[], &member(7));
    assert_values(&mirror, 7, "1 2 3 4 5 6 7");
    assert_eq!((&caught_up(&mirror)["pagesGone"], &caught_up(&mirror)["resets"]), (&json!(1), &json!(0)));
}

#[test]
fn versions_in_any_order_on_any_page_leave_the_latest_of_each_entity() {
    let (publisher, folder, mut random) = (Publisher::new(), tempfile::tempdir().unwrap(), Rng::with_seed(7));
    let mut seconds = Vec::from_iter(0..300);
    random.shuffle(&mut seconds);
    let (mut pages, mut latest) = ([(); 4].map(|()| String::new()), BTreeMap::new());
    let publish = |pages: &[String; 4]| {
        publisher.view(VERSIONED, &["/0", "/1"], "");
        for (place, page) in pages.iter().enumerate() {
            publisher.node(&format!("/{place}"), &[&format!("/{}", (place + 1) % 4)], page);
        }
    };
    publish(&pages);
    let mut mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    follow(&mirror, &publisher.url("/root"), &Value::Null);
    for (round, seconds) in seconds.chunks(50).enumerate() {
        for &second in seconds {
            let (name, entity, kind) = (format!("v{second}"), format!("e{}", random.u8(..20)), random.u8(..4));
            pages[random.usize(..4)] += &match kind {
                0 => version(&name, &entity, second, "a :Gone"),
                1 => version(&name, &entity, second, &format!(":has [ :v '{second}' ]")),
                2 => format!("{} :{name} {{ :{entity} :has [ :v '{second}' ] }}", version(&name, &entity, second, "")),
                _ => format!(":{name} {{ {} }}", version(&name, &entity, second, &format!(":v '{second}'"))),
            };
            let known = latest.entry(entity).or_insert((second, kind));
            *known = (second, kind).max(*known);
        }
        publish(&pages);
        if round % 2 == 1 {
            drop(mirror);
            mirror = Broker::on_disk(folder.path(), &LOOPBACK);
        }
        let mut values = Vec::from_iter(latest.values().filter(|it| it.1 > 0).map(|it| it.0.to_string()));
        values.sort();
        assert_values(&mirror, 50 * (round + 1), &values.join(" "));
    }
}

#[test]
fn versions_have_an_order_of_their_own_and_subscribers_hear_only_of_changes() {
    let publisher = Publisher::new();
    let about = format!("{VERSIONED} ; ldes:versionTimestampPath :day ; ldes:versionSequencePath :n");
    let version = |name, second, day, n, value| {
        version(name, "e", second, &format!(":day '2027-01-0{day}'^^xsd:date ; :n {n} ; :has [ :v '{value}' ]"))
    };
    let mut page = version("a", 1, 2, 9, "first") + &member(1);
    publisher.view(&about, &[], &page);
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, 2, "1 first");
    let mut subscriber = Subscriber::new(&mirror, VALUES);
    page += &version("b", 2, 1, 11, "older");
    publisher.view(&about, &[], &page);
    assert_values(&mirror, 3, "1 first");
    publisher.view(&about, &[], &(page + &version("c", 0, 2, 10, "newer")));
    subscriber.expect(&["v=newer"], &["v=first"]);
}

#[test]
fn a_member_is_its_description_its_graph_what_its_shape_adds_or_its_own_document() {
    let publisher = Publisher::new();
    let shape = "tree:shape [ sh:or ( [ sh:property [ sh:path ( :place :in ) ; sh:node :Place ] ] ) ] .
        :Place sh:property [ sh:path :in ; sh:node :Place ]";
    let page = ":stream tree:member :a, :b, </far>, :empty .
        :a :has _:shared, _:graph ; :sees :b, :apart ; :place :p . :p :in :q . :q :v 'shaped' ; :in :r . :r :v 'deeper' ; :in :q .
        _:shared :v 'shared' ; :loops _:shared . _:graph { :x :v 'blank-graph' } :apart :v 'apart' .
        :b :has _:shared . :b { :y :v 'graph' } :elsewhere { :z :v 'other-graph' }";
    publisher.view(shape, &["/json"], page);
    publisher.node("/far", &[], "<> :v 'far' . :beside :v 'beside' .");
    let context = json!({ "@context": { "member": "https://w3id.org/tree#member", "v": "urn:x:v" } });
    publisher.answer("/context", response(200, "Content-Type: application/ld+json", &context.to_string()));
    let page = json!({ "@context": "/context", "@id": "urn:x:stream", "member": { "@id": "urn:x:j", "v": "json" } });
    publisher.answer("/json", response(200, "Content-Type: application/ld+json", &page.to_string()));
    assert_values(&publisher.mirror(&Value::Null), 4, "blank-graph deeper far graph json shaped shared shared");
}

#[test]
fn a_faulty_page_is_named_and_nothing_is_lost_or_replaced() {
    let publisher = Publisher::new();
    for (page, cause) in [
        (format!("{PREFIXES} :stream tree:member [ :v 'x' ] ."), "a member has no IRI"),
        (format!("{PREFIXES} <> tree:relation [ tree:node 'next' ] ."), "is no URL"),
        (format!("{PREFIXES} {} :a :of :f .", version("a", "e", 1, "")), "exactly one entity that <urn:x:a> is"),
        (format!("VERSION \"1.2-messages\"\n{PREFIXES}{}", member(2)), "log of messages"),
        (format!("{PREFIXES} :other tree:member :m2 ."), "those of <urn:x:other>"),
        (response(404, "Server: mock", ""), "404"),
    ] {
        publisher.view(VERSIONED, &["/a"], &member(1));
        publisher.answer("/a", page);
        let mirror = Broker::in_memory(&LOOPBACK);
        mirror.update("INSERT DATA { GRAPH <urn:copy> { <urn:s> <urn:x:v> 'kept' } }");
        follow(&mirror, &publisher.url("/root"), &json!({ "replace": true }));
        assert_fails(&mirror, "failed", cause);
        assert_eq!(mirror.select(VALUES), ["v=kept"]);
        publisher.node("/a", &[], &member(2));
        assert_values(&mirror, 2, "1 2");
    }
    publisher.node("/root", &[], ":one tree:view </a> . :other tree:view </b> .");
    assert_fails(&publisher.mirror(&Value::Null), "failed", "exactly one stream");
    publisher.view("", &["http://localhost:1/"], "");
    assert_fails(&publisher.mirror(&Value::Null), "failed", "--allow-outbound");
}

#[test]
fn pages_are_followed_through_redirects_other_names_and_missing_members() {
    let publisher = Publisher::new();
    publisher.view("", &["/latest"], &format!("{} :stream tree:member </missing> .", member(1)));
    publisher.answer("/latest", redirect("/a"));
    publisher.node(
        "/a",
        &[],
        &format!("<> ldes:immutable true . </a?page=1> tree:relation [ tree:node </b> ] . {}", member(2)),
    );
    publisher.node("/b", &[], &member(3).replace(":stream", "<#stream>"));
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, 3, "1 2 3");
    publisher.node("/c", &[], &member(4));
    publisher.answer("/latest", redirect("/c"));
    assert_values(&mirror, 4, "1 2 3 4");
    assert_eq!(caught_up(&mirror)["membersMissing"], 1);
}

#[test]
fn a_root_that_loses_its_description_costs_no_data() {
    let publisher = Publisher::new();
    publisher.view(VERSIONED, &[], &version("a", "e", 1, ":v '1'"));
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, 1, "1");
    publisher.view("", &[], "");
    assert_fails(&mirror, "failed", "not what they were");
    publisher.view(VERSIONED, &[], &version("b", "f", 2, ":v '2'"));
    assert_values(&mirror, 2, "1 2");
}

#[test]
fn a_backup_goes_on_and_a_mirror_that_is_made_again_starts_afresh() {
    let (publisher, folder) = (Publisher::new(), tempfile::tempdir().unwrap());
    publisher.list(0..300);
    let mirror = Broker::on_disk(&folder.path().join("first"), &LOOPBACK);
    follow(&mirror, &publisher.url("/root"), &Value::Null);
    assert_eq!(caught_up(&mirror)["members"], 300);
    let (backup, restored) = (folder.path().join("backup"), folder.path().join("second"));
    let run = |command: &mut std::process::Command| assert!(command.output().unwrap().status.success());
    run(crate::harness::triplewire().args(["backup", "--url", &mirror.url("/")]).arg(&backup));
    run(crate::harness::triplewire().arg("restore").arg(&backup).arg("--data").arg(&restored));
    publisher.list(100..400);
    let mirror = Broker::on_disk(&restored, &LOOPBACK);
    assert_eq!((&caught_up(&mirror)["members"], mirror.select(VALUES).len()), (&json!(400), 400));

    mirror.request(Method::DELETE, "/mirrors/m").expect(204);
    publisher.list(7..9);
    follow(&mirror, &publisher.url("/root"), &json!({ "replace": true }));
    assert_values(&mirror, 2, "7 8");
}

#[test]
fn a_brokers_own_view_of_version_1_gives_its_changes_too() {
    let source = Broker::in_memory(&[]);
    publish(&source, "triples", json!({ "pageSize": 1 }));
    publish(&source, "things", entities(json!({ "pageSize": 1 })));
    source.update("INSERT DATA { <urn:a> a <urn:Thing> . <urn:b> a <urn:Thing> }");
    for name in ["triples", "things"] {
        let mirror = Broker::in_memory(&LOOPBACK);
        follow(&mirror, &source.url(&format!("/subscriptions/{name}/ldes1")), &Value::Null);
        source.update("DELETE DATA { <urn:a> a <urn:Thing> }");
        caught_up(&mirror);
        assert_eq!(mirror.select(COPY), source.select("SELECT ?s ?p ?o { ?s ?p ?o }"));
    }
}
