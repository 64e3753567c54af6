//! Profiles that the broker serves, and the project's own applications.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands_harness::{Run, Watcher, as_on_windows, command, save};
use crate::harness::{Broker, Expect, assert_error, refusal, rows, serve, triplewire};
use crate::security::Site;
use crate::subscriber::Socket;

const AWKWARD: &[&str] = &[
    r#"say "hi", 'ho', """ and '''"#,
    r"C:\new\u0022 \U00000022 \",
    "two\nlines\r\n\tand a tab",
    "a > b",
    "$& $1 $text",
    "?other",
    "} ; DROP ALL",
    "\" } ; DROP ALL ; INSERT DATA { <urn:a> <urn:b> \"",
    "# é 😀 \u{1b}[2J \u{9b}",
];

fn notes() -> Value {
    let (text, other) = (json!({ "type": "literal" }), json!({ "type": "uri", "value": "ex:note" }));
    let count = json!({ "type": "literal", "datatype": "xsd:integer", "value": "9" });
    json!({
        "host": "elsewhere.example",
        "oauth": { "enable": false, "client_id": "app", "client_secret": "hush" },
        "oauthX": { "jwt": "hush" },
        "publishExtended": ["rooms", "mqtt", "absent"],
        "extended": { "rooms": 2, "door": "hush", "pin": 1234, "mqtt": [{ "Password": "hush", "api key": "hush", "url": "mqtt://hush:hush@queue.example/?qos=1&token=hush" }] },
        "namespaces": { "ex": "urn:ex:" },
        "updates": {
            "WRITE": {
                "sparql": "INSERT DATA { ?other ex:text ?text . _:b ex:about ?other } ; # done",
                "forcedBindings": { "text": text, "other": other },
                "sparql11protocol": { "host": "elsewhere.example", "client_secret": "hush" },
            },
            "WRONG": { "sparql": "INSERT {" },
        },
        "queries": {
            "READ": { "sparql": "SELECT ?text { ?other ex:text ?text }", "forcedBindings": { "other": other } },
            "COUNT": {
                "sparql": "SELECT ?other (COUNT(*) AS ?n) { { SELECT ?other ?text { ?other ex:text ?text } } \
                    FILTER BOUND(?other) } GROUP BY ?other ORDER BY ?other LIMIT ?count",
                "forcedBindings": { "other": other, "count": count },
            },
        },
    })
}

fn with_notes() -> (TempDir, String, Broker) {
    let folder = TempDir::new().unwrap();
    let file = save(folder.path(), "notes.jsap", notes().to_string());
    let broker = Broker::in_memory(&["--jsap", &file]);
    (folder, file, broker)
}

fn run(broker: &Broker, path: &str, bindings: Value) -> reqwest::blocking::RequestBuilder {
    broker.post(&format!("/jsap/{path}"), "application/json", json!({ "bindings": bindings }).to_string())
}

#[test]
fn awkward_text_is_stored_as_it_is_by_every_way_in() {
    let (_folder, file, broker) = with_notes();
    let (mut socket, mut all) = (Socket::open(&broker), Vec::new());
    for (number, text) in AWKWARD.iter().enumerate() {
        let [by_http, by_socket, by_command] = ["http", "socket", "command"].map(|way| format!("ex:{way}{number}"));
        run(&broker, "notes/updates/WRITE", json!({ "text": text, "other": by_http })).expect(200);
        let update =
            json!({ "jsap": "notes", "id": "WRITE", "bindings": { "text": text, "other": by_socket }, "alias": "w" });
        assert_eq!(socket.exchange(&json!({ "update": update })), json!({ "updated": { "alias": "w" } }));
        let [text_flag, other_flag] = [format!("--bind=text={text}"), format!("--bind=other={by_command}")];
        command(&broker, &["update", "--jsap", &file, "WRITE", &text_flag, &other_flag]).prints();
        all.extend([by_http, by_socket, by_command].map(|note| format!("s=<urn:{note}> o={text}")));
    }
    all.sort();
    assert_eq!(broker.select("SELECT ?s ?o { ?s <urn:ex:text> ?o }"), all);
    assert_eq!(broker.select("SELECT * { ?s ?p ?o }").len(), 2 * all.len());
}

#[test]
fn nothing_of_extended_is_published_unasked() {
    let (folder, mut profile) = (TempDir::new().unwrap(), json!({ "extended": { "door": "hush" } }));
    let broker = Broker::in_memory(&["--jsap", &save(folder.path(), "door.jsap", profile.to_string())]);
    assert_eq!(broker.get("/jsap/door").expect(200).json()["extended"], json!({}));
    profile["publishExtended"] = true.into();
    let file = save(folder.path(), "door.jsap", profile.to_string());
    assert!(refusal(&mut serve(&["--memory", "--jsap", &file])).contains("must be an array of names"));
}

#[test]
fn a_profile_is_published_for_this_broker_and_without_secrets() {
    let (_folder, file, broker) = with_notes();
    assert_eq!(broker.get("/jsap").expect(200).json(), json!([{ "name": "notes", "url": broker.url("/jsap/notes") }]));
    let reply = broker.get("/jsap/notes").expect(200);
    assert!(!reply.body.contains("hush") && !reply.body.contains("elsewhere"), "{}", reply.body);
    assert_eq!(reply.json()["extended"], json!({ "rooms": 2, "mqtt": [{ "url": "mqtt://queue.example/?qos=1" }] }));

    let published = save(_folder.path(), "published.jsap", &reply.body);
    let watcher = Watcher::start(triplewire().args(["watch", "--jsap", &published, "READ"]));
    watcher.expect("text", &[], &[]);
    triplewire().args(["update", "--jsap", &published, "WRITE", "--bind", "text=hi"]).prints();
    watcher.expect("text", &["hi"], &[]);

    let proxied = Broker::in_memory(&["--jsap", &file, "--public-url", "https://plant.example/live"]);
    let socket = &proxied.get("/jsap/notes").expect(200).json()["sparql11seprotocol"]["availableProtocols"];
    assert_eq!(*socket, json!({ "wss": { "scheme": "wss", "port": 443, "path": "/live/subscribe" } }));
    assert!(refusal(&mut serve(&["--memory", "--jsap", &file, "--jsap", &file])).contains("two profiles are named"));
}

#[test]
fn several_rows_are_one_commit_and_one_result() {
    let (_folder, _, broker) = with_notes();
    let mut socket = Socket::open(&broker);
    let subscribe = json!({ "jsap": "notes", "id": "READ", "bindings": { "other": ["ex:a", "ex:b"] }, "alias": "ab" });
    assert_eq!(socket.exchange(&json!({ "subscribe": subscribe }))["notification"]["alias"], "ab");
    let write = |bindings| run(&broker, "notes/updates/WRITE", bindings);
    write(json!([{ "text": "lost", "other": "ex:a" }, { "other": "ex:b" }]))
        .expect_error(400, "row 2: the binding \"text\"");
    write(json!({ "text": ["1", "2", "3", "4"], "other": ["ex:a", "ex:a", "ex:b", "ex:c"] })).expect(200);
    assert_eq!(rows(&socket.receive()["notification"]["addedResults"]), ["text=1", "text=2", "text=3"]);
    assert_eq!(broker.select("SELECT DISTINCT ?b { ?b <urn:ex:about> ?note }").len(), 4);

    let count = |query: &str| broker.get(&format!("/jsap/notes/queries/COUNT?{query}"));
    let [a, b] = ["other=<urn:ex:a> n=2^^integer", "other=<urn:ex:b> n=1^^integer"];
    assert_eq!(count("other=ex:a").expect(200).rows(), [a]);
    assert_eq!(count("other=ex:b&other=ex:a").expect(200).rows(), [a, b]);
    assert_eq!(count("other=ex:b&other=ex:a&count=1").expect(200).rows(), [a]);
    count("count=1&count=2").expect_error(400, "\"count\" must be the same in every row");
    count("count=-1").expect_error(400, "\"count\" must be a whole number");
    write(json!({ "text": (0..2000).collect::<Vec<_>>() })).expect(200);
    assert_eq!(count("").expect(200).rows(), ["other=<urn:ex:note> n=2000^^integer"]);
}

#[test]
fn a_wrong_request_names_its_fault_and_writes_nothing() {
    let (_folder, _, broker) = with_notes();
    run(&broker, "nope/updates/WRITE", json!({})).expect_error(404, "are: notes");
    run(&broker, "notes/updates/READ", json!({})).expect_error(404, "are: WRITE, WRONG");
    run(&broker, "notes/updates/WRONG", json!({})).expect_error(400, "line 1");
    run(&broker, "notes/updates/WRITE", json!({})).expect_error(400, "\"text\" needs a value");
    run(&broker, "notes/updates/WRITE", json!({ "txet": "a" })).expect_error(400, "no binding \"txet\"");
    run(&broker, "notes/updates/WRITE?other=ex:a", json!({ "text": "a" })).expect_error(400, "in the body");
    broker
        .post("/jsap/notes/updates/WRITE", "application/json", r#"{"text":"a"}"#)
        .expect_error(400, "it has \"text\"");
    broker.get("/jsap/notes/updates/WRITE?text=a").expect(405);
    let mut socket = Socket::open(&broker);
    let reply = socket
        .exchange(&json!({ "subscribe": { "jsap": "notes", "id": "READ", "bindings": { "other": 1 }, "alias": "a" } }));
    assert_error(&reply, 400, "\"other\"");
    assert_eq!(reply["alias"], "a");
    assert_error(
        &socket.exchange(&json!({ "update": { "jsap": "notes", "id": "WRITE", "text": "a" } })),
        400,
        "\"text\"",
    );
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
}

#[test]
fn operations_on_a_socket_need_their_rights() {
    let (_folder, file, _) = with_notes();
    let site = Site::new(&["--jsap", &file]);
    let [reader, writer] = ["read", "write"].map(|scope| site.log_in(&format!("{scope} --scope {scope}")));
    let mut socket = Socket::open(&site.broker);
    let mut send = |verb: &str, id: &str, bindings: Value, token: &str| {
        socket.exchange(&json!({ verb: { "jsap": "notes", "id": id, "bindings": bindings, "authorization": token } }))
    };
    assert_error(&send("update", "NO_SUCH_ID", json!({}), ""), 401, "credentials");
    assert_error(&send("update", "WRITE", json!({ "text": "no" }), &reader), 403, "write");
    assert_error(&send("subscribe", "READ", json!({}), &writer), 403, "read");
    assert!(send("update", "WRITE", json!({ "text": "yes" }), &writer)["updated"].is_object());
    assert_eq!(rows(&send("subscribe", "READ", json!({}), &reader)["notification"]["addedResults"]), ["text=yes"]);
}

#[test]
fn the_graphs_of_a_profile_never_hide_those_that_an_operation_names() {
    let folder = TempDir::new().unwrap();
    let profile = json!({
        "graphs": { "default-graph-uri": "urn:app", "using_graph_uri": ["urn:app"] },
        "updates": {
            "FILL": { "sparql": "INSERT DATA { <urn:s> <urn:p> 'app' GRAPH <urn:log> { <urn:s> <urn:p> 'log' } }" },
            "COPY": { "sparql": "INSERT { ?s <urn:q> ?o } WHERE { ?s ?p ?o }", "graphs": { "using-graph-uri": "urn:log" } },
        },
        "queries": {
            "BOTH": { "sparql": "SELECT ?a ?b { ?s ?p ?a GRAPH <urn:log> { ?s ?p ?b } }" },
            "FROM": { "sparql": "SELECT ?o FROM <urn:log> { ?s ?p ?o }" },
            "ANY": { "sparql": "SELECT ?o { GRAPH ?g { ?s ?p ?o } }" },
            "OWN": { "sparql": "SELECT ?p ?o { ?s ?p ?o }", "graphs": { "default-graph-uri": [] } },
        },
    });
    let broker = Broker::in_memory(&["--jsap", &save(folder.path(), "g.jsap", profile.to_string())]);
    for id in ["FILL", "COPY"] {
        broker.post(&format!("/jsap/g/updates/{id}"), "application/json", "").expect(200);
    }
    let ask = |id| run(&broker, &format!("g/queries/{id}"), Value::Null).expect(200).rows().join(",");
    assert_eq!(["BOTH", "FROM", "ANY", "OWN"].map(ask), ["a=app b=log", "o=log", "o=app,o=log", "p=<urn:q> o=log"]);
}

#[test]
fn files_as_people_save_them_give_the_same_results() {
    let profile = format!("{:#}\n", notes());
    let data = "PREFIX ex: <urn:ex:>\n# été\nex:note\n  ex:text \"café\" .\n";
    let [query, update] = [
        "# où\nSELECT ?text\n{ ?s ex:text ?text } ORDER BY ?text\n",
        "# là\nINSERT DATA {\n<urn:a> <urn:ex:text> 'thé' }\n",
    ];
    let results = [false, true].map(|is_messy| {
        let root = TempDir::new().unwrap();
        let folder = root.path().join(if is_messy { "Mes données (2)" } else { "data" });
        std::fs::create_dir(&folder).unwrap();
        let as_saved = |text: &str| if is_messy { as_on_windows(text) } else { text.into() };
        let name = |extension: &str| {
            if is_messy { format!("été 1.{}", extension.to_uppercase()) } else { format!("a.{extension}") }
        };
        let file = |extension, text: &str| save(&folder, &name(extension), as_saved(text));
        let (jsap, turtle) = (file("jsap", &profile), file("ttl", data));
        let config = file("toml", &format!("# réglages\njsap = [\"{}\"]\nload = \"{}\"\n", name("jsap"), name("ttl")));
        let broker = Broker::in_memory(&["--config", &config]);
        let url = broker.get("/jsap").expect(200).json()[0]["url"].as_str().unwrap().replace(&broker.url(""), "");
        let body = as_saved("{\n\"bindings\": {\"text\": \"crème\"}}\n");
        broker.post(&format!("{url}/updates/WRITE"), "application/json", body).expect(200);
        broker.update(&as_saved(&update.replace("thé", "pâte")));
        broker.post("/store?default", "text/turtle", as_saved(&data.replace("café", "mûre"))).expect(200);
        command(&broker, &["update", &file("ru", update)]).prints();
        command(&broker, &["update", "--jsap", &jsap, "WRITE", "--bindings", &file("json", "{\n\"text\": \"blé\"}")])
            .prints();
        command(&broker, &["load", &turtle, "--graph", "urn:g"]).prints();
        assert!(broker.ask(&as_saved("ASK {\nGRAPH <urn:g> { <urn:ex:note> ?p 'café' } }")));
        command(&broker, &["query", "--jsap", &jsap, &file("rq", query), "--format", "csv"]).prints()
    });
    assert_eq!(results, ["text\nblé\ncafé\ncrème\nmûre\npâte\nthé\n"; 2]);
}

#[test]
fn the_example_applications_move() {
    let path = |name: &str, extension| format!("{}/jsap/{name}.{extension}", env!("CARGO_MANIFEST_DIR"));
    let broker = Broker::in_memory(&[]);
    let app = |name, words: &str| {
        let mut command = command(&broker, &words.split(' ').collect::<Vec<_>>());
        command.args(["--jsap", &path(name, "jsap")]);
        command
    };
    for name in ["chat", "lighting", "building"] {
        triplewire().args(["jsap", "check", &path(name, "jsap")]).prints();
        command(&broker, &["load", &path(name, "ttl")]).prints();
    }

    let chat = Watcher::start(&mut app("chat", "watch MESSAGES --bind count=1"));
    chat.expect("name", &["doorbell"], &[]);
    app("chat", "update SAY --bind text=hi").prints();
    chat.expect("name", &["guest"], &["doorbell"]);
    let power = Watcher::start(&mut app("lighting", "watch POWER"));
    power.expect("watts", &["192", "600", "80"], &[]);
    app("lighting", "update DIM_ROAD --bind level=10").prints();
    power.expect("watts", &["24"], &["192"]);
    let alerts = Watcher::start(&mut app("building", "watch ALERTS --bind window=PT1S"));
    alerts.expect("peak", &[], &[]);
    app("building", "update REPORT --bind ppm=1400").prints();
    alerts.expect("peak", &["1400"], &[]);
    alerts.expect("peak", &[], &["1400"]);

    for (name, query) in [("chat", "ACTIVITY"), ("lighting", "POWER"), ("building", "AVERAGES --bind window=PT1H")] {
        let result = || app(name, &format!("query {query}")).prints();
        let before = result();
        app(name, "update SIMULATE --every 1ms --count 10").prints();
        assert_ne!(result(), before, "{name}");
    }
}
