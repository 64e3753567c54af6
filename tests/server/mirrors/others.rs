//! Other people's streams, served by mocks.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{COPY, LOOPBACK, assert_fails, caught_up, follow, wait_for};
use crate::harness::{Broker, eventually};
use crate::outbound::{Mock, redirect, response};
use crate::subscriber::Subscriber;

const PROLOGUE: &str = "VERSION \"1.2-messages\"\nPREFIX ldes: <https://w3id.org/ldes#> PREFIX : <urn:x:>
    PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n";
const STREAM: &str = "</root#stream> a ldes:EventStream";
const VALUES: &str = "SELECT ?v { GRAPH <urn:copy> { ?s <urn:x:v> ?v } }";

/// Pages by their path, with entity tags. One that begins with `HTTP` is sent as it is.
pub struct Publisher {
    pub mock: Mock,
    pages: Arc<Mutex<HashMap<String, String>>>,
}

impl Publisher {
    pub fn new() -> Self {
        let pages = Arc::<Mutex<HashMap<String, String>>>::default();
        let served = Arc::clone(&pages);
        let mock = Mock::reading(move |path, request| match served.lock().unwrap().get(path) {
            None => response(404, "Server: mock", ""),
            Some(whole) if whole.starts_with("HTTP") => whole.clone(),
            Some(page) => {
                let mut hasher = DefaultHasher::new();
                page.hash(&mut hasher);
                match format!("\"{}\"", hasher.finish()) {
                    tag if request.contains(&format!("if-none-match: {tag}")) => response(304, "Server: mock", ""),
                    tag => response(200, &format!("Content-Type: application/trig\r\nETag: {tag}"), page),
                }
            }
        });
        Self { mock, pages }
    }

    /// A stream without an order, of one member with the value 1.
    pub fn of_one() -> Self {
        let publisher = Self::new();
        publisher.page("/root", &[&format!("{STREAM} ."), &member(1, "")]);
        publisher
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.mock.address)
    }

    pub fn page(&self, path: &str, messages: &[&str]) {
        self.answer(path, format!("{PROLOGUE}{}", messages.join("\nMESSAGE\n")));
    }

    pub fn answer(&self, path: &str, answer: String) {
        self.pages.lock().unwrap().insert(path.into(), answer);
    }

    pub fn requests_for(&self, path: &str) -> usize {
        self.mock.requests().iter().filter(|request| request.starts_with(&format!("GET {path} "))).count()
    }

    pub fn mirror(&self, more: &Value) -> Broker {
        let mirror = Broker::in_memory(&LOOPBACK);
        follow(&mirror, &self.url("/root#stream"), more);
        mirror
    }
}

/// Its value is behind a blank node, so a member that is taken twice shows twice.
fn member(value: u32, more: &str) -> String {
    format!("</root#stream> ldes:member :m{value} . :m{value} :has [ :v '{value}' ] ; {more} .")
}

fn at(time: &str) -> String {
    format!("'2027-01-05T{time}'^^xsd:dateTime")
}

fn timed(value: u32, time: &str) -> String {
    member(value, &format!(":t {}", at(time)))
}

fn link(page: &str, bounds: &str) -> String {
    format!("<> ldes:relation [ ldes:page <{page}> ; {bounds} ] .")
}

#[track_caller]
fn assert_values(mirror: &Broker, values: &[u32]) {
    assert_eq!(caught_up(mirror)["members"], values.len());
    assert_eq!(mirror.select(VALUES), Vec::from_iter(values.iter().map(|value| format!("v={value}"))));
}

#[test]
fn a_stream_in_implicit_order_is_followed_across_a_restart_without_needless_requests() {
    let (publisher, folder) = (Publisher::new(), tempfile::tempdir().unwrap());
    let root = format!("{STREAM} . {}", link("/1", "ldes:pageNumber 1 ; ldes:pageNumberUntil 2"));
    publisher.page("/root", &[&[root, link("/2", "ldes:pageNumber 2")].concat(), &member(1, "")]);
    publisher.page("/1", &[&member(2, ""), &member(3, "")]);
    publisher.page("/2", &[&member(4, "")]);
    publisher.answer("/start", redirect("/root"));
    let mirror = Broker::on_disk(folder.path(), &LOOPBACK);
    follow(&mirror, &publisher.url("/start"), &Value::Null);
    assert_values(&mirror, &[1, 2, 3, 4]);
    assert!(publisher.mock.requests().last().unwrap().contains("if-none-match"));

    drop(mirror);
    let sealed = format!("<> ldes:immutable true . {}", link("/3", "ldes:pageNumber 3"));
    publisher.page("/2", &[&sealed, &member(4, ""), &member(5, "")]);
    publisher.page("/3", &[&member(6, "")]);
    let (before, mirror) = (publisher.requests_for("/2"), Broker::on_disk(folder.path(), &LOOPBACK));
    assert_values(&mirror, &[1, 2, 3, 4, 5, 6]);
    publisher.page("/3", &[&member(6, ""), &member(7, "")]);
    assert_values(&mirror, &[1, 2, 3, 4, 5, 6, 7]);
    assert_eq!((publisher.requests_for("/1"), publisher.requests_for("/2") - before), (1, 1));
}

#[test]
fn overlapping_pages_cycles_and_removed_pages_give_each_member_once() {
    let publisher = Publisher::new();
    let links = [
        link("/odd", &format!("ldes:timeFrom {}", at("10:00:00Z"))),
        link("/even", ":unknownBound 7"),
        link("/gone", &format!("ldes:timeUntil {}", at("09:00:00Z"))),
    ];
    publisher.page("/root", &[&format!("{STREAM} ; ldes:timestampPath :t . {}", links.concat())]);
    let back = [link("/root", ""), link("/odd#again", ""), link("/even", "")].concat();
    let odd = [back.as_str(), &timed(1, "10:00:00Z"), &timed(3, "12:02:00+02:00"), &timed(5, "10:04:00Z")];
    publisher.page("/odd", &odd);
    publisher.page("/even", &[&back, &timed(2, "10:01:00Z"), &timed(3, "10:02:00Z"), &timed(4, "10:04:00Z")]);
    publisher.answer("/gone", response(410, "Server: mock", ""));
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, &[1, 2, 3, 4, 5]);
    publisher.page("/odd", &[&odd[..], &[&timed(6, "10:04:00Z")]].concat());
    assert_values(&mirror, &[1, 2, 3, 4, 5, 6]);
    assert_eq!((&caught_up(&mirror)["pagesGone"], publisher.requests_for("/gone")), (&json!(1), 1));
}

#[test]
fn bounds_are_pairs_of_time_and_sequence() {
    let (publisher, noon) = (Publisher::new(), at("12:00:00Z"));
    let numbered = |value| member(value, &format!(":t {noon} ; :in [ :n {} ]", value * 5));
    let links = [
        link("/b", &format!("ldes:timeFrom {noon} ; ldes:sequenceFrom 15")),
        link("/a", &format!("ldes:timeFrom {noon} ; ldes:timeUntil {noon} ; ldes:sequenceUntil 15")),
    ];
    publisher.page(
        "/root",
        &[&format!("{STREAM} ; ldes:timestampPath :t ; ldes:sequencePath (:in :n) . {}", links.concat())],
    );
    publisher.page("/a", &[&numbered(1), &numbered(2)]);
    publisher.page("/b", &[&numbered(3)]);
    assert_values(&publisher.mirror(&Value::Null), &[1, 2, 3]);
    assert_eq!(publisher.requests_for("/a"), 1);
}

#[test]
fn a_time_without_a_zone_is_out_of_order_only_if_that_is_certain() {
    let publisher = Publisher::new();
    let root = |zone: &str| format!("{STREAM} ; ldes:timestampPath :t ; {zone} .");
    let publish = |zone, later: &[&str]| {
        let start = [root(zone), timed(1, "10:00:00Z"), timed(2, "09:00:00"), timed(3, "10:30:00Z")];
        publisher.page("/root", &[&start.each_ref().map(String::as_str), later].concat());
    };
    publish("", &[]);
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, &[1, 2, 3]);
    publish("", &[&timed(4, "09:10:00"), &timed(5, "23:00:00")]);
    assert_values(&mirror, &[1, 2, 3, 4, 5]);

    publish("ldes:defaultTimezone 'Z'", &[]);
    assert_fails(&publisher.mirror(&Value::Null), "failed", "<urn:x:m2> is out of order");
    assert_values(&publisher.mirror(&json!({ "timezone": "-01:00" })), &[1, 2, 3]);
}

#[test]
fn members_are_found_by_graph_type_or_path() {
    for (rule, message) in [
        ("ldes:memberGraph true", ":m# { [] :v '#' } :m# :n # ."),
        ("ldes:memberType :Event", ":m# a :Event ; :n # . :other :v '#' ."),
        ("ldes:memberPath :n", ":g { :m# :n # } [] :v '#' ."),
    ] {
        let (publisher, [one, two]) = (Publisher::new(), ["1", "2"].map(|value| message.replace('#', value)));
        publisher.page("/root", &[&format!("{STREAM} ; ldes:sequencePath :n ; {rule} ."), &one, &two]);
        assert_values(&publisher.mirror(&Value::Null), &[1, 2]);
    }
}

#[test]
fn a_version_replaces_its_entity_and_a_deletion_removes_it() {
    let publisher = Publisher::new();
    let root = format!("{STREAM} ; ldes:versionOfPath :of ; ldes:versionDeleteObject :Delete .");
    let version = |number, body| format!("</root#stream> ldes:member :v{number} . :v{number} {body}");
    let all = [
        root,
        version(1, ":of :a ; :size [ :v 1 ; :unit :m ] ."),
        version(2, ":of :b . :v2 { :b :size 1 }"),
        version(3, ":of :a ; :size [ :v 2 ; :unit :m ] ."),
        version(4, ":of :b ; a :Delete ."),
    ];
    let publish = |count: usize| publisher.page("/root", &all.each_ref().map(String::as_str)[..=count]);
    publish(2);
    let mirror = publisher.mirror(&Value::Null);
    caught_up(&mirror);
    let mut copy = Subscriber::new(&mirror, COPY);
    assert_eq!(copy.state().len(), 4);
    assert!(mirror.ask("ASK { GRAPH <urn:copy> { <urn:x:a> <urn:x:size>/<urn:x:v> 1 } }"));
    publish(3);
    let change = copy.next();
    assert_eq!((change.added, change.removed.len()), (vec![change.removed[0].replace("o=1", "o=2")], 1));
    publish(4);
    copy.expect(&[], &["s=<urn:x:b> p=<urn:x:size> o=1^^integer"]);
}

#[test]
fn a_faulty_stream_stops_the_mirror_until_it_is_mended() {
    let publisher = Publisher::new();
    let root = format!("{STREAM} ; ldes:timestampPath :t ; ldes:sequencePath :n .");
    publisher.page("/root", &[&[root, link("/a", &format!("ldes:timeFrom {}", at("10:00:00Z")))].concat()]);
    let good = |value, time| member(value, &format!(":n 0 ; :t {}", at(time)));
    for (messages, cause) in [
        (&[&good(1, "11:00:00Z"), "", &good(2, "12:00:00Z")][..], "an empty message"),
        (&[&good(1, "11:00:00Z"), &good(2, "10:30:00Z")], "out of order"),
        (&[&good(1, "09:00:00Z")], "below the bound"),
        (&[":a :b :c ."], "exactly one member"),
        (&[&[good(1, "11:00:00Z"), good(2, "11:00:00Z")].concat()], "but there are 2"),
        (&[&member(1, ":n 0")], "exactly one timestamp"),
        (&[&good(1, "noon")], "not an xsd:dateTime"),
        (&["<> ldes:relation [ ldes:page </x>, </y> ] ."], "exactly one ldes:page"),
        (&[&link("/x", "ldes:sequenceFrom 1")], "lacks its time bound"),
        (&[&link("/x", "")], "404"),
        (&["<a> <b> ."], "line 4, column 9"),
    ] {
        publisher.page("/a", messages);
        let mirror = publisher.mirror(&Value::Null);
        assert_fails(&mirror, "failed", cause);
        assert_eq!(mirror.select(COPY), [""; 0]);
        publisher.page("/a", &[&good(1, "11:00:00Z")]);
        assert_values(&mirror, &[1]);
    }
    publisher.page("/root", &[&format!("{STREAM} ; <https://w3id.org/tree#view> <> .")]);
    assert_fails(&publisher.mirror(&Value::Null), "failed", "LDES 1.0");
}

#[test]
fn another_kind_of_document_is_not_an_empty_page_and_replaces_nothing() {
    let publisher = Publisher::new();
    let prefixes = format!("{} PREFIX tree: <https://w3id.org/tree#>", PROLOGUE.split_once('\n').unwrap().1);
    let root = |rest: &str| ("/root", format!("{STREAM} {rest}"));
    for ((path, document), cause) in [
        (root("; :title 'An entry in a catalogue' ."), "nothing marks it"),
        (root("; ldes:memberType :Event . :m1 a :Event ."), "shares a message"),
        (("/root", ":a :b :c .".into()), "exactly one ldes:EventStream"),
        (("/a", "<> a tree:Node . </root#stream> tree:member :m1 .".into()), "LDES 1.0"),
        (("/a", "<> :title 'Please log in' .".into()), "nothing marks it"),
        (("/a", String::new()), "nothing marks it"),
    ] {
        publisher.page("/root", &[&format!("{STREAM} . {}", link("/a", "ldes:pageNumber 1"))]);
        publisher.answer(path, format!("{prefixes} {document}"));
        let mirror = Broker::in_memory(&LOOPBACK);
        mirror.update("INSERT DATA { GRAPH <urn:copy> { <urn:s> <urn:x:v> 'kept' } }");
        follow(&mirror, &publisher.url("/root"), &json!({ "replace": true }));
        assert_fails(&mirror, "failed", cause);
        assert_eq!(mirror.select(VALUES), ["v=kept"]);
    }
    let profile = "Content-Type: text/turtle; profile=\"https://w3id.org/ldes/specification\"";
    let empty = format!("{prefixes} {STREAM} .");
    for page in [response(200, profile, &empty), format!("{empty} <> a ldes:Page ."), format!("{PROLOGUE}{STREAM} .")] {
        publisher.answer("/root", page);
        assert_values(&publisher.mirror(&Value::Null), &[]);
    }
}

#[test]
fn a_busy_server_is_asked_again_when_it_says_and_an_idle_stream_at_its_interval() {
    let (busy, idle) = (Publisher::new(), Publisher::new());
    busy.answer("/root", response(503, "Server: mock", ""));
    idle.page("/root", &[&format!("{STREAM} ; ldes:pollingInterval 3600 .")]);
    let (mirror, rested) = (busy.mirror(&Value::Null), idle.mirror(&json!({ "pollSeconds": null })));
    wait_for(&rested, |status| status["state"] == "following");
    assert_fails(&mirror, "retrying", "503");
    busy.page("/root", &[&format!("{STREAM} ."), &member(1, "")]);
    let status = caught_up(&mirror);
    assert!(status["error"].is_null() && status["lastError"].as_str().unwrap().contains("503"), "{status}");

    busy.answer("/root", response(429, "Retry-After: 3600", ""));
    assert_fails(&mirror, "retrying", "429");
    let asked = busy.requests_for("/root");
    let clock = Publisher::of_one();
    let _ticking = clock.mirror(&Value::Null);
    eventually(|| clock.requests_for("/root") > 10);
    assert_eq!((busy.requests_for("/root"), idle.requests_for("/root")), (asked, 1));
}

#[test]
fn credentials_stay_with_their_origin_and_links_within_what_is_allowed() {
    let [own, friend, stranger] = [(); 3].map(|()| Publisher::new());
    let root = |last: &str| {
        let links = [link(&friend.url("/1"), "ldes:pageNumber 1"), link(last, "ldes:pageNumber 2")].concat();
        own.page("/root", &[&format!("{STREAM} ; ldes:memberPath :has . {links}")]);
    };
    friend.page("/1", &[&member(1, "")]);
    friend.page("/2", &[&member(2, "")]);
    own.answer("/friend", redirect(&friend.url("/2")));
    own.answer("/stranger", redirect(&stranger.url("/2")));
    for last in [stranger.url("/2"), "/stranger".into(), "/friend".into()] {
        root(&last);
        let mirror =
            Broker::in_memory(&["--allow-outbound", &own.mock.address, "--allow-outbound", &friend.mock.address]);
        follow(&mirror, &own.url("/root"), &json!({ "token": "secret-1", "headers": { "X-Key": "secret-2" } }));
        if last == "/friend" {
            assert_values(&mirror, &[1, 2]);
        } else {
            assert_fails(&mirror, "failed", &format!("--allow-outbound {}", stranger.mock.address));
        }
        assert!(!super::status(&mirror).to_string().contains("secret"));
    }
    let has_both = |request: &String| request.contains("Bearer secret-1") && request.contains("x-key: secret-2");
    assert!(own.mock.requests().iter().all(has_both));
    assert!(friend.mock.requests().iter().all(|request| !request.contains("secret")));
    assert_eq!(stranger.mock.requests(), [""; 0]);
}

/// The start of a root page that claims to be a broker's.
const BROKER: &str = "PREFIX tw: <https://w3id.org/triplewire#> </root#stream> a ldes:EventStream ;
    tw:epoch '1' ; tw:subscription </subscriptions/s> ; ldes:sequencePath :n";

#[test]
fn a_missing_notification_is_never_passed_over() {
    let (publisher, root) = (Publisher::new(), format!("{BROKER} ."));
    let notification = |n: u32, class: &str| {
        format!(
            "PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> </root#stream> ldes:member :m{n} .
             :m{n} a tw:{class} ; :n {n} ; tw:added [ rdf:subject :s ; rdf:predicate :v ; rdf:object '{n}' ] ."
        )
    };
    publisher.page("/root", &[&root, &notification(0, "Snapshot"), &notification(2, "Notification")]);
    let mirror = publisher.mirror(&Value::Null);
    assert_fails(&mirror, "retrying", "missing before <urn:x:m2>");
    assert_eq!(mirror.select(VALUES), ["v=0"]);
    publisher.page("/root", &[&root, &notification(2, "Snapshot"), &notification(3, "Notification")]);
    assert_values(&mirror, &[2, 3]);
}

#[test]
fn an_index_that_is_trimmed_during_a_round_hides_no_deletion() {
    let version =
        |n, it| format!("</root#stream> ldes:member :m{n} . :m{n} :n {n} ; :of :{it} . :m{n} {{ :{it} :v '{n}' }}");
    let root = |rest: &str| format!("{BROKER} ; ldes:versionOfPath :of . {rest}");
    let publisher = Arc::new(Publisher::new());
    publisher.page("/root", &[&root(""), &version(1, "a"), &version(2, "b")]);
    let mirror = publisher.mirror(&Value::Null);
    assert_values(&mirror, &[1, 2]);

    // Member 3 deleted `:a`, and is trimmed at the moment that the index is asked for.
    let newest = link("/newest", "ldes:sequenceFrom 4");
    publisher.page("/newest", &[&version(4, "c")]);
    publisher.page("/snapshot", &[&version(2, "b")]);
    publisher.page("/index", &[&newest]);
    let (trimmed, source) = (root(&(link("/snapshot", "ldes:sequenceUntil 4") + &newest)), Arc::clone(&publisher));
    let index = Mock::reading(move |_, _| {
        source.page("/root", &[&trimmed]);
        redirect(&source.url("/index"))
    });
    publisher.page("/root", &[&root(&link(&format!("http://{}/", index.address), "ldes:sequenceFrom 3"))]);
    wait_for(&mirror, |status| status["resets"] == 1);
    assert_values(&mirror, &[2, 4]);
}
