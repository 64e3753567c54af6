//! The profiles of SEPA's own repository. They name real hosts, so every command here is given the broker's URL.

use std::path::PathBuf;

use serde_json::Value;

use crate::commands_harness::{Run, Watcher, command};
use crate::harness::{Broker, shared, triplewire};

const WRONG: &[&str] = &["query WRONG", "update WRONG"];

/// What is not listed has no invalid operation.
const INVALID: &[(&str, &[&str])] = &[
    ("api-tests-keycloak.jsap", WRONG),
    ("api-tests.jsap", WRONG),
    // A blank node cannot stand in a FILTER.
    (
        "explorer.jsap",
        &["update ___DASHBOARD_UPDATE_LITERAL_BNODE", "update ___DASHBOARD_UPDATE_LITERAL_BNODE_DEFAULT"],
    ),
    // This and updates.jsap get their prefixes from sepatest.jsap, which includes them.
    ("queries.jsap", &["query WRONG"]),
    ("sepatest.jsap", WRONG),
    ("updates.jsap", &["update WRONG"]),
];

#[test]
fn check_names_just_the_invalid_operations() {
    let Some(folder) = shared("data/jsap") else { return };
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|it| it == "jsap")).collect();
    assert_eq!(files.len(), 14);
    for file in files {
        let expected = INVALID.iter().find(|(name, _)| file.ends_with(name)).map_or(&[][..], |(_, ids)| ids);
        let finished = triplewire().args(["jsap", "check"]).arg(&file).finish("");
        let mut named: Vec<_> = finished.output.lines().map(|line| line.split(": ").nth(1).unwrap()).collect();
        assert!(named.pop().is_some_and(|last| last.ends_with("operations are valid")), "{}", finished.errors);
        assert_eq!(named, expected, "{}", finished.output);
        assert_eq!(finished.code, i32::from(!expected.is_empty()), "{}", file.display());
    }
}

#[test]
fn both_chat_applications_run() {
    for name in ["chat.jsap", "chat-string-graphs.jsap"] {
        let Some(file) = shared(&format!("data/jsap/{name}")) else { return };
        let broker = Broker::in_memory(&[]);
        let app = |verb, id, bindings: &[(&str, &str)]| {
            let mut command = command(&broker, &[verb, id]);
            command.arg("--jsap").arg(&file).args(bindings.iter().map(|(name, it)| format!("--bind={name}={it}")));
            command
        };
        let only = |id, bindings: &[_]| serde_json::from_str::<Value>(&app("query", id, bindings).prints()).unwrap();
        app("update", "REGISTER_USER", &[("userName", "kettle")]).prints();
        let user = only("USERS", &[])["user"]["value"].as_str().unwrap().to_owned();
        let (sender, receiver) = (("sender", user.as_str()), ("receiver", user.as_str()));

        let inbox = Watcher::start(&mut app("watch", "SENT", &[receiver]));
        inbox.expect("text", &[], &[]);
        app("update", "SEND", &[sender, receiver, ("text", "it's \"hot\"")]).prints();
        inbox.expect("text", &["it's \"hot\""], &[]);

        // In the second file this is WITH before INSERT DATA.
        app("update", "STORE_SENT", &[("text", "logged")]).prints();
        let logged = only("LOG_SENT", &[]);
        assert_eq!(logged["text"]["value"], "logged");
        assert_eq!(logged["dateSent"]["datatype"], "http://www.w3.org/2001/XMLSchema#dateTime");
        app("update", "DELETE_ALL", &[]).prints();
        inbox.expect("text", &[], &["it's \"hot\""]);
        assert!(!broker.ask("ASK { ?s ?p ?o }"));
    }
}

#[test]
fn a_surrogate_pair_is_one_character() {
    let broker = Broker::in_memory(&[]);
    command(&broker, &["update", r"WITH <urn:g> INSERT DATA { <urn:s> <urn:p> '''\uD83D\uDE00''' }"]).prints();
    assert_eq!(broker.select("SELECT ?o { GRAPH <urn:g> { ?s ?p ?o } }"), ["o=😀"]);
}
