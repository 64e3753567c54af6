//! `query`, `update`, `watch` and `subscription`, and the client that they use.

use std::process::Stdio;

use futures_util::TryStreamExt;
use serde_json::{Value, json};
use tempfile::TempDir;
use triplewire::client::{Answer, Client, ClientError};

use crate::commands_harness::{Run, Watcher, command, save};
use crate::harness::{Broker, serve, triplewire};
use crate::security::client;

const VALUES: &str = "SELECT ?o { ?s ?p ?o }";

#[test]
fn rows_are_printed_in_each_format() {
    let broker = Broker::in_memory(&[]);
    let query = r#"SELECT ?a ?b { VALUES (?a ?b) { (<urn:x> -1.50) ("日本"@ja UNDEF) ("=1+1" "a,\"b\"\n") ("-2" "\u001B[2J\u009B") } }"#;
    let print = |format| command(&broker, &["query", query, "--format", format]).prints();
    let table = [
        "a        b",
        "-------  ---------------",
        "<urn:x>  -1.50",
        "日本@ja",
        r#"=1+1     a,"b"\n"#,
        r"-2       \u001B[2J\u009B",
    ];
    assert_eq!(print("table").lines().collect::<Vec<_>>(), table);
    assert_eq!(print("csv"), "a,b\nurn:x,-1.50\n日本,\n'=1+1,\"a,\"\"b\"\"\n\"\n'-2,\u{1b}[2J\u{9b}\n");
    let lines = command(&broker, &["query", query]).prints();
    assert!(!lines.contains(['\u{1b}', '\u{9b}']), "{lines}");
    let rows: Value = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let reply = command(&broker, &["query", query, "--accept", "application/json"]).prints();
    assert_eq!(rows, serde_json::from_str::<Value>(&reply).unwrap()["results"]["bindings"]);
    assert_eq!(command(&broker, &["query", "-"]).finish("ASK {}").output, "{\"boolean\":true}\n");
}

#[test]
fn exit_codes_tell_failures_apart() {
    let broker = Broker::in_memory(&[]);
    let chat = concat!(env!("CARGO_MANIFEST_DIR"), "/jsap/chat.jsap");
    command(&broker, &["query", "SELECT {"]).fails(1, "line 1");
    command(&broker, &["watch", "SELECT {"]).fails(1, "line 1");
    command(&broker, &["query", "missing.rq"]).fails(2, "missing.rq");
    command(&broker, &["query", "ASK {}", "--bind", "a=1"]).fails(2, "need --jsap");
    command(&broker, &["query", "ASK {}", "--url", "localhost:8000"]).fails(2, "must be like");
    command(&broker, &["update", "--jsap", chat, "SAY"]).fails(2, "\"text\" needs a value");
    command(&broker, &["update", "--jsap", chat, "SHOUT"]).fails(2, "SAY, CLEAR");
    let dry_run = command(&broker, &["update", "--jsap", chat, "SAY", "--bind", "text=hi", "--dry-run"]).prints();
    assert!(dry_run.contains("\"hi\"") && !broker.ask("ASK { ?s ?p ?o }"), "{dry_run}");

    let mut unread = command(&broker, &["query", "ASK {}"]);
    let closed = std::io::pipe().unwrap().1;
    assert!(unread.stdout(closed).stderr(Stdio::inherit()).status().unwrap().success());
    let mut late = command(&broker, &["query", "ASK {}"]);
    drop(broker);
    late.fails(3, "cannot connect");
    assert!(triplewire().args(["completions", "bash"]).prints().contains("--bind"));
}

#[test]
fn commands_log_in_over_tls() {
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    let broker = Broker::on_disk(&data, &["--secure"]);
    let url = format!("https://{}", broker.addresses[0]);
    let writer = client("--data", &data, "add writer --scope read,write").unwrap();
    let writer = save(folder.path(), "writer.json", writer);
    client("--data", &data, "add reader --secret kept").unwrap();
    let secure = |arguments: &[&str]| {
        let mut command = triplewire();
        command.args(arguments).args(["--url", &url]).env("TRIPLEWIRE_CA_CERT", data.join("tls/cert.pem"));
        command
    };
    let insert = "INSERT DATA { <urn:s> <urn:p> 1 }";
    triplewire()
        .args(["query", "ASK {}", "--url", &url])
        .env("SSL_CERT_FILE", other_certificate(&folder))
        .fails(3, "--ca-cert");
    secure(&["query", "ASK {}"]).fails(4, "credentials");
    secure(&["query", "ASK {}", "--client-id", "reader", "--client-secret", "wrong"]).fails(4, "secret");
    secure(&["update", insert, "--client-id", "reader", "--client-secret", "kept"]).fails(4, "write");

    let profile = json!({ "oauth": { "enable": true, "client_id": "reader", "client_secret": "kept" } });
    let (profile, issuer) = (save(folder.path(), "a.jsap", profile.to_string()), format!("{url}/oauth/token"));
    let watcher = Watcher::start(&mut secure(&["watch", VALUES, "--jsap", &profile, "--token-url", &issuer]));
    watcher.expect("o", &[], &[]);
    secure(&["update", insert, "--credentials", &writer]).prints();
    watcher.expect("o", &["1"], &[]);

    // Its token ends, and its secret gets it another.
    client("--data", &data, "revoke reader").unwrap();
    let token = client("--data", &data, "token writer").unwrap();
    secure(&["update", "INSERT DATA { <urn:s> <urn:p> 2 }", "--token", &token]).prints();
    watcher.expect("o", &["2"], &[]);
    client("--data", &data, "remove reader").unwrap();
    assert_eq!(watcher.exit_code(), 4);
}

/// Stands in for the system's certificates, which a test machine may lack.
fn other_certificate(folder: &TempDir) -> String {
    save(folder.path(), "other.pem", rcgen::generate_simple_self_signed(["other".into()]).unwrap().cert.pem())
}

#[test]
fn watch_reconnects_and_prints_only_what_changed_meanwhile() {
    let folder = TempDir::new().unwrap();
    let broker = Broker::on_disk(folder.path(), &[]);
    broker.update("INSERT DATA { <urn:a> <urn:p> 'kept', 'twice', 'gone' . <urn:b> <urn:p> 'twice' }");
    command(&broker, &["subscription", "put", "all", VALUES]).prints();
    let watchers =
        [&["watch", VALUES][..], &["watch", "--name", "all"]].map(|it| Watcher::start(&mut command(&broker, it)));
    let once = Watcher::start(&mut command(&broker, &["watch", VALUES, "--no-reconnect"]));
    for watcher in watchers.iter().chain([&once]) {
        watcher.expect("o", &["gone", "kept", "twice", "twice"], &[]);
    }
    let address = broker.addresses[0].clone();
    drop(broker);
    assert_eq!(once.exit_code(), 3);
    Broker::on_disk(folder.path(), &[])
        .update("DELETE DATA { <urn:a> <urn:p> 'gone', 'twice' } ; INSERT DATA { <urn:a> <urn:p> 'new' }");
    let broker = Broker::start(serve(&["--listen", &address, "--data"]).arg(folder.path()), 1);
    for watcher in &watchers {
        watcher.expect("o", &["new"], &["gone", "twice"]);
    }
    let csv = command(&broker, &["watch", "SELECT ?o { <urn:b> ?p ?o }", "--count", "1", "--format", "csv"]).prints();
    assert_eq!(csv, "sequence,change,o\n0,added,twice\n");
}

#[test]
fn named_subscriptions_are_managed() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { <urn:s> <urn:p> 1 }");
    let run = |arguments: &[&str]| command(&broker, &[&["subscription"], arguments].concat());
    run(&["put", "hot", "ASK {}", "--retention", "P7D", "--public"]).prints();
    let shown: Value = serde_json::from_str(&run(&["show", "hot"]).prints()).unwrap();
    assert_eq!((&shown["settings"]["retention"], &shown["settings"]["public"]), (&json!("P7D"), &json!(true)));
    run(&["put", "hot", VALUES]).fails(1, "--replace");
    run(&["put", "hot", VALUES, "--replace"]).prints();
    assert_eq!(run(&["results", "hot", "--format", "csv"]).prints(), "o\n1\n");
    assert!(run(&["list", "--format", "csv"]).prints().ends_with(&format!("\nhot,running,incremental,1,{VALUES}\n")));
    run(&["delete", "hot"]).prints();
    assert_eq!(run(&["list"]).prints(), "");
    run(&["show", "hot"]).fails(1, "no such subscription");
}

#[tokio::test]
async fn the_library_client_gives_typed_results() {
    let broker = Broker::in_memory(&[]);
    let client = Client::new(&broker.url("/sparql")).unwrap();
    let mut values = client.subscribe(VALUES).await.unwrap();
    assert!(values.try_next().await.unwrap().is_some_and(|first| first.reset && first.added.is_empty()));
    client.update("INSERT DATA { <urn:s> <urn:p> 'ja'@de }").await.unwrap();
    let change = values.try_next().await.unwrap().unwrap();
    assert_eq!((change.sequence, change.reset, change.added[0]["o"].to_string()), (1, false, "\"ja\"@de".into()));
    assert_eq!(client.query(VALUES).await.unwrap(), Answer::Rows { variables: vec!["o".into()], rows: change.added });
    assert_eq!(client.query("ASK { ?s ?p 1 }").await.unwrap(), Answer::Boolean(false));
    let refusal = client.update("INSERT {").await.unwrap_err();
    assert!(matches!(refusal, ClientError::Refused { status: 400, code, .. } if code == "syntax_error"));
}
