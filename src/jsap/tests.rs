use std::fs;

use serde_json::{Value, json};

use super::{Kind, Profile};
use crate::client::Credentials;

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";

fn filled(declaration: Value, value: Value) -> Result<String, String> {
    let entry = json!({ "sparql": "?v", "forcedBindings": { "v": declaration } });
    let profile = Profile::from_json(json!({ "namespaces": { "ex": "urn:ex:" }, "updates": { "U": entry } })).unwrap();
    let request = profile.operation(Kind::Update, "U").and_then(|it| it.fill(&json!({ "v": value })));
    request.map(|request| request.text.trim().replace(XSD, "")).map_err(|error| error.to_string())
}

fn typed(name: &str) -> Value {
    json!({ "type": "literal", "datatype": format!("xsd:{name}") })
}

#[test]
fn a_value_becomes_the_declared_term() {
    let [uri, literal, bnode] = ["uri", "literal", "bnode"].map(|kind| json!({ "type": kind }));
    for (declaration, value, term) in [
        (&uri, json!("ex:a/b"), "<urn:ex:a/b>"),
        (&uri, json!("mailto:a@example.org"), "<mailto:a@example.org>"),
        (&uri, json!("<ex:a>"), "<ex:a>"),
        (&uri, json!({ "type": "uri", "value": "ex:a" }), "<ex:a>"),
        (&bnode, json!("_:b"), "_:v0_b"),
        (&bnode, json!("ex:b"), "<urn:ex:b>"),
        (&literal, json!("5"), "\"5\""),
        (&literal, json!(""), "\"\""),
        (&literal, json!(5), "\"5\"^^<integer>"),
        (&literal, json!(1e-7), "\"0.0000001\"^^<decimal>"),
        (&literal, json!(true), "\"true\"^^<boolean>"),
        (&literal, json!({ "type": "literal", "value": "ja", "xml:lang": "de" }), "\"ja\"@de"),
        (&literal, json!({ "type": "literal", "value": "a", "xml:lang": "ar", "its:dir": "rtl" }), "\"a\"@ar--rtl"),
        (&typed("decimal"), json!(5), "\"5\"^^<decimal>"),
        (&typed("int"), json!("007"), "\"007\"^^<int>"),
        (&typed("double"), json!("-INF"), "\"-INF\"^^<double>"),
        (&json!({ "type": "xsd:string" }), json!(5), "\"5\""),
        (&json!({ "type": "literal", "language": "en-GB" }), json!("tea"), "\"tea\"@en-gb"),
        (&json!({ "type": "uri", "value": "ex:usual" }), Value::Null, "<urn:ex:usual>"),
    ] {
        assert_eq!(filled(declaration.clone(), value).as_deref(), Ok(term));
    }
}

#[test]
fn a_missing_or_ill_typed_value_is_named() {
    let uri = json!({ "type": "uri" });
    for (declaration, value) in [
        (uri.clone(), Value::Null),
        (json!({ "type": "literal", "value": "" }), Value::Null),
        (uri.clone(), json!("urn:a> } ; DROP ALL ; INSERT DATA { <urn:b")),
        (uri.clone(), json!("ex:a b")),
        (uri.clone(), json!("relative")),
        (uri.clone(), json!(5)),
        (uri, json!({ "type": "literal", "value": "urn:a" })),
        (json!({ "type": "bnode" }), json!("_:a . ?s ?p ?o")),
        (json!({ "type": "literal" }), json!({ "value": "a", "xml:lang": "en } DROP" })),
        (json!({ "type": "number" }), json!(1)),
        (typed("integer"), json!(1.5)),
        (typed("integer"), json!(1e30)),
        (typed("byte"), json!(128)),
        (typed("positiveInteger"), json!("+0")),
        (typed("decimal"), json!("1,5")),
        (typed("double"), json!("inf")),
        (typed("boolean"), json!("yes")),
        (typed("dateTime"), json!("2025-02-30T00:00:00")),
    ] {
        let error = filled(declaration, value).unwrap_err();
        assert!(error.contains("the binding \"v\""), "{error}");
    }
}

#[test]
fn only_whole_variables_are_replaced() {
    let sparql = "ASK { ?v $v ?value FILTER(?x<?v || '?v' = <urn:?v>) } # ?v";
    let entry = json!({ "sparql": sparql, "forcedBindings": { "v": { "type": "uri" }, "unused": { "type": "uri" } } });
    let profile = Profile::from_json(json!({ "queries": { "Q": entry } })).unwrap();
    let query = profile.operation(Kind::Query, "Q").unwrap();
    let text = query.fill(&json!({ "v": "urn:a" })).unwrap().text;
    assert_eq!(text, "ASK {  <urn:a>   <urn:a>  ?value FILTER(?x< <urn:a>  || '?v' = <urn:?v>) }");
    let error = query.fill(&json!({ "w": 1 })).unwrap_err().to_string();
    assert_eq!(error, "there is no binding \"w\"; the bindings are: v, unused");
    let error = query.fill(&json!({ "v": vec!["urn:a"; 10_001] })).unwrap_err().to_string();
    assert!(error.contains("more than 10000 rows"), "{error}");
}

#[test]
fn every_layout_gives_its_addresses_and_credentials() {
    let secret = json!({ "client_id": "app", "client_secret": "s" });
    for document in [
        json!({
            "parameters": {
                "host": "h.example", "ports": { "http": 1, "ws": 2 }, "paths": { "query": "q" }, "security": secret,
            },
            "subscribes": { "Q": { "sparql": "ASK {}" } },
        }),
        json!({
            "host": "h.example",
            "sparql11protocol": { "port": 1, "query": { "path": "/q" } },
            "sparql11seprotocol": { "availableProtocols": { "ws": { "port": 2 } }, "security": secret },
            "queries": { "Q": { "sparql": "ASK {}" } },
        }),
        json!({
            "host": "other.example",
            "oauth": { "enable": true, "authentication": secret },
            "sparql11protocol": { "port": 7, "query": { "path": "/q" } },
            "sparql11seprotocol": { "availableProtocols": { "ws": { "port": "2" } } },
            "queries": { "Q": { "sparql": "ASK {}", "host": "h.example", "sparql11protocol": { "port": 1 } } },
        }),
    ] {
        let profile = Profile::from_json(document).unwrap();
        let endpoints = profile.endpoints(Some((Kind::Query, "Q"))).unwrap();
        assert_eq!(
            [endpoints.query.as_str(), endpoints.update.as_str(), endpoints.subscribe.as_str()],
            ["http://h.example:1/q", "http://h.example:1/update", "ws://h.example:2/subscribe"]
        );
        assert!(matches!(profile.credentials(), Some(Credentials::Secret { id, .. }) if id == "app"));
        assert!(profile.operation(Kind::Query, "Q").is_ok());
    }
}

#[test]
fn included_files_win_and_cycles_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        Profile::read(&folder.path().join(name))
    };
    read("the base.jsap", json!({ "queries": { "Q": { "sparql": "ASK { ?s ?p ?o }" } } }).to_string()).unwrap();
    let queries = json!({ "Q": { "sparql": "ASK {}", "forcedBindings": { "o": { "value": "x" } } } });
    for (member, reference, text) in [
        ("include", "the base.jsap", "ASK { ?s ?p ?o }"),
        ("#include", "file:///the%20base.jsap", "ASK { ?s ?p  \"x\"  }"),
    ] {
        let profile = read("app.jsap", json!({ member: [reference], "queries": queries }).to_string()).unwrap();
        assert_eq!(profile.operation(Kind::Query, "Q").unwrap().fill(&Value::Null).unwrap().text, text);
    }
    for (text, cause) in [
        (r#"{"include":"./app.jsap"}"#, "cycle"),
        (r#"{"include":"gone.jsap"}"#, "gone.jsap"),
        (r#"{"include":"http://localhost/a.jsap"}"#, "is not fetched"),
        ("\u{feff}{\r\n  \"host\" 1\r\n}", "line 2 column 10"),
        (r#"{"queries":[]}"#, "\"queries\" must be a JSON object"),
        ("[]", "must be a JSON object"),
    ] {
        let error = read("the base.jsap", text.into()).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn no_order_of_tokens_causes_a_panic() {
    let words = [
        "SELECT",
        "CONSTRUCT",
        "INSERT",
        "WITH",
        "BOUND",
        "LIMIT",
        "FROM",
        "GRAPH",
        "PREFIX",
        "BY",
        "AS",
        "?v",
        "?v",
        "_:b",
        "{",
        "}",
        "(",
        ")",
        "]",
        ";",
        "<urn:a>",
        "'",
        "é:",
        "#\n",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let sparql: Vec<_> = (0..random.usize(..12)).map(|_| words[random.usize(..words.len())]).collect();
        let entries = json!({ "X": { "sparql": sparql.join(" "), "forcedBindings": { "v": {} } } });
        let graphs = json!({ "default-graph-uri": "urn:g", "using-graph-uri": "urn:g" });
        let profile = Profile::from_json(json!({ "queries": entries, "updates": entries, "graphs": graphs })).unwrap();
        for (kind, value) in Kind::ALL.into_iter().flat_map(|kind| [(kind, json!(1)), (kind, json!([1, 1]))]) {
            let outcome = profile.operation(kind, "X").and_then(|it| it.fill(&json!({ "v": value })));
            assert!(!matches!(outcome, Err(crate::Error::Internal(_))), "{sparql:?}");
        }
    }
}
