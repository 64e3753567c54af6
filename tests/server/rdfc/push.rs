//! Named subscriptions that go to a listening reader.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use ring::hmac;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{TRIPLES, brief, put, set, triple};
use crate::commands_harness::{Run, command, save};
use crate::harness::{Broker, Expect, PATIENCE, eventually, install_tls_provider, read_head, serve};
use crate::security::Site;

const VALUES: &str = "SELECT ?o { ?s <urn:p> ?o }";

/// A server whose every answer a test chooses.
pub struct Reader {
    pub address: String,
    connections: mpsc::Receiver<TcpStream>,
}

impl Reader {
    pub fn start() -> Self {
        let (listener, (sender, connections)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let address = listener.local_addr().unwrap().to_string();
        std::thread::spawn(move || listener.incoming().flatten().try_for_each(|connection| sender.send(connection)));
        Self { address, connections }
    }

    pub fn url(&self) -> String {
        format!("http://{}/hook", self.address)
    }

    fn accept(&self) -> TcpStream {
        let connection = self.connections.recv_timeout(PATIENCE).unwrap();
        connection.set_read_timeout(Some(PATIENCE)).unwrap();
        connection
    }

    pub fn answer(&self, status: &str) -> (String, String) {
        answer(self.accept(), status)
    }
}

/// Answers a request with a status and maybe more headers, and returns its head and body.
fn answer(mut connection: impl Read + Write, status: &str) -> (String, String) {
    let (head, mut body) = (read_head(&mut connection), String::new());
    let length = header(&head, "content-length").parse();
    (&mut connection).take(length.unwrap()).read_to_string(&mut body).unwrap();
    write!(connection, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
    (head, body)
}

pub fn header<'a>(head: &'a str, name: &str) -> &'a str {
    head.lines().filter_map(|line| line.split_once(": ")).find(|(found, _)| found.eq_ignore_ascii_case(name)).unwrap().1
}

fn status(broker: &Broker) -> Value {
    broker.get("/subscriptions/hook").expect(200).json()["push"].take()
}

#[test]
fn a_webhook_gets_everything_in_order_across_failures_and_restarts() {
    let (folder, reader) = (TempDir::new().unwrap(), Reader::start());
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let broker = start();
    set(&broker, "a");
    let push = json!({ "url": reader.url(), "headers": { "X-Key": "sesame" } });
    let reply = put(&broker, "hook", &json!({ "sparql": VALUES, "push": push })).expect(201);
    let (head, _) = reader.answer("503 -");
    for line in ["POST /hook ", "x-key: sesame", "content-type: application/json", "triplewire-sequence: 0"] {
        assert!(head.contains(line), "{head}");
    }
    ["b", "c"].iter().for_each(|value| set(&broker, value));
    eventually(|| status(&broker)["state"] == "retrying");
    assert_eq!(status(&broker)["lastError"], "the reader answered 503 Service Unavailable");
    for shown in [reply, broker.get("/subscriptions").expect(200), broker.get("/subscriptions/hook").expect(200)] {
        assert!(shown.body.contains(&reader.url()) && !shown.body.contains("sesame"), "{}", shown.body);
    }

    // Not even the first message has been taken, and the result has changed since.
    let unanswered = reader.accept();
    drop((broker, unanswered));
    let broker = start();
    let got = ["200 -", "500 -", "204 -", "200 -"].map(|answer| brief(&reader.answer(answer).1));
    assert_eq!(got, ["0 reset +o=a", "1 +o=b -o=a", "1 +o=b -o=a", "2 +o=c -o=b"]);
    eventually(|| status(&broker)["delivered"] == 2);
    assert_eq!(status(&broker)["state"], "running");

    // A change of target stores the cursor and keeps it.
    put(&broker, "hook", &json!({ "sparql": VALUES, "push": reader.url() })).expect(200);
    drop(broker);
    let broker = start();
    set(&broker, "d");
    let (head, body) = reader.answer("200 -");
    assert_eq!((brief(&body).as_str(), head.contains("sesame")), ("3 +o=d -o=c", false));

    assert_eq!(put(&broker, "hook", &json!({ "sparql": VALUES })).expect(200).json()["push"], Value::Null);
    set(&broker, "e");
    put(&broker, "hook", &json!({ "sparql": VALUES, "push": reader.url() })).expect(200);
    assert_eq!(brief(&reader.answer("200 -").1), "4 reset +o=e");
    broker.request(Method::DELETE, "/subscriptions/hook").expect(204);
}

#[test]
fn a_redirect_is_no_delivery() {
    let [first, login, forbidden] = [(); 3].map(|()| Reader::start());
    let broker = Broker::in_memory(&["--allow-outbound", &first.address, "--allow-outbound", &login.address]);
    set(&broker, "a");
    put(&broker, "hook", &json!({ "sparql": VALUES, "push": forbidden.url() })).expect_error(403, "--allow-outbound");
    let push = json!({ "url": first.url(), "format": "ntriples", "additionsOnly": true });
    put(&broker, "hook", &json!({ "sparql": TRIPLES, "push": push })).expect(201);
    for code in ["301", "302", "303", "307", "308"] {
        assert_eq!(first.answer(&format!("{code} -\r\nlocation: {}", login.url())).1, triple("a"));
        let names_both = |error: &str| error.contains(&format!("answered {code}")) && error.contains(&login.url());
        eventually(|| status(&broker)["lastError"].as_str().is_some_and(names_both));
    }
    assert_eq!(status(&broker)["delivered"], Value::Null);
    assert!(login.connections.try_recv().is_err() && forbidden.connections.try_recv().is_err());
}

#[test]
fn a_busy_reader_is_left_alone_as_it_asks_and_a_gone_one_until_the_next_put() {
    let (folder, reader) = (TempDir::new().unwrap(), Reader::start());
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let (broker, definition) = (start(), json!({ "sparql": VALUES, "push": reader.url() }));
    set(&broker, "z");
    put(&broker, "hook", &definition).expect(201);
    let (first, started) = (reader.accept(), Instant::now());
    answer(first, "429 -\r\nretry-after: 2");
    reader.answer("410 -");
    assert!(started.elapsed() >= Duration::from_secs(2));
    eventually(|| status(&broker)["state"] == "stopped");
    set(&broker, "a");
    drop(broker);
    let broker = start();
    eventually(|| status(&broker)["state"] == "stopped");
    assert!(status(&broker)["lastError"].as_str().unwrap().contains("410 Gone"));
    assert!(reader.connections.try_recv().is_err());
    put(&broker, "hook", &definition).expect(200);
    assert_eq!([(); 2].map(|()| brief(&reader.answer("200 -").1)), ["0 reset +o=z", "1 +o=a -o=z"]);
}

#[cfg(unix)]
#[test]
fn a_clean_stop_lets_the_request_in_flight_finish_and_begins_no_other() {
    let (folder, reader) = (TempDir::new().unwrap(), Reader::start());
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let broker = start();
    set(&broker, "z");
    put(&broker, "hook", &json!({ "sparql": VALUES, "push": reader.url() })).expect(201);
    set(&broker, "a");
    let in_flight = reader.accept();
    broker.signal("TERM");
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(brief(&answer(in_flight, "200 -").1), "0 reset +o=z");
    assert!(broker.wait().success() && reader.connections.try_recv().is_err());
    let _broker = start();
    assert_eq!(brief(&reader.answer("200 -").1), "1 +o=a -o=z");
}

#[test]
fn each_message_is_signed_and_has_an_id_that_only_its_repeats_share() {
    let (folder, reader, key) = (TempDir::new().unwrap(), Reader::start(), [7; 32]);
    let start = || Broker::on_disk(folder.path(), &["--allow-outbound", &reader.address]);
    let secret = BASE64_STANDARD.encode(key);
    let definition = json!({ "sparql": VALUES, "push": { "url": reader.url(), "secret": format!("whsec_{secret}") } });
    let verified_id = |status| {
        let (head, body) = reader.answer(status);
        let [id, time, signature] = ["id", "timestamp", "signature"].map(|it| header(&head, &format!("webhook-{it}")));
        let expected = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), format!("{id}.{time}.{body}").as_bytes());
        assert_eq!(signature, format!("v1,{}", BASE64_STANDARD.encode(expected)));
        assert!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().abs_diff(time.parse().unwrap()) < 60);
        id.to_owned()
    };
    let broker = start();
    set(&broker, "z");
    let reply = put(&broker, "hook", &definition).expect(201);
    for shown in [reply, broker.get("/subscriptions").expect(200), broker.get("/subscriptions/hook").expect(200)] {
        assert!(!shown.body.contains(&secret), "{}", shown.body);
    }
    let first = verified_id("503 -\r\nretry-after: 600");
    drop(broker);
    let broker = start();
    assert_eq!(verified_id("200 -"), first);
    set(&broker, "a");
    let change = verified_id("200 -");
    put(&broker, "hook", &json!({ "sparql": VALUES })).expect(200);
    put(&broker, "hook", &definition).expect(200);
    let whole_result = verified_id("200 -");
    put(&broker, "other.hook", &definition).expect(201);
    let ids = std::collections::HashSet::from([first, change, whole_result, verified_id("200 -")]);
    assert!(ids.len() == 4 && ids.iter().all(|id| !id.contains('.')), "{ids:?}");
}

#[test]
fn a_websocket_reader_gets_again_what_it_has_not_confirmed() {
    let reader = Reader::start();
    let broker = Broker::in_memory(&["--allow-outbound", &reader.address]);
    set(&broker, "z");
    put(&broker, "hook", &json!({ "sparql": VALUES, "push": format!("ws://{}/", reader.address) })).expect(201);
    set(&broker, "a");
    let next = |socket: &mut tungstenite::WebSocket<TcpStream>| loop {
        if let Message::Text(text) = socket.read().unwrap() {
            return brief(&text);
        }
    };
    let mut socket = tungstenite::accept(reader.accept()).unwrap();
    assert_eq!([next(&mut socket), next(&mut socket)], ["0 reset +o=z", "1 +o=a -o=z"]);
    drop(socket);
    let mut socket = tungstenite::accept(reader.accept()).unwrap();
    assert_eq!(next(&mut socket), "1 +o=a -o=z");
    assert!(socket.read().unwrap().is_ping());
    socket.flush().unwrap();
    eventually(|| status(&broker)["delivered"] == 1);
    // The first generation's reader drops a client that does not answer.
    socket.send(Message::Ping("there?".into())).unwrap();
    assert_eq!(socket.read().unwrap(), Message::Pong("there?".into()));
}

/// Only on Linux does `SSL_CERT_FILE` say whom the broker trusts.
#[cfg(target_os = "linux")]
#[test]
fn https_and_wss_readers_get_messages_only_with_a_trusted_certificate() {
    install_tls_provider();
    let [(certificate, trusted), (_, unknown)] = [(); 2].map(|()| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        let provider = Arc::clone(rustls::crypto::CryptoProvider::get_default().unwrap());
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = builder.with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key);
        let mut config = config.unwrap();
        // As most servers do. A WebSocket cannot be opened over the first.
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        (made.cert.pem(), Arc::new(config))
    });
    let folder = TempDir::new().unwrap();
    for scheme in ["https", "wss"] {
        let reader = Reader::start();
        let mut command = serve(&["--memory", "--listen", "127.0.0.1:0", "--allow-outbound", &reader.address]);
        let broker = Broker::start(command.env("SSL_CERT_FILE", save(folder.path(), "ca.pem", &certificate)), 1);
        let accept = |config| StreamOwned::new(ServerConnection::new(Arc::clone(config)).unwrap(), reader.accept());
        set(&broker, "a");
        put(&broker, "hook", &json!({ "sparql": VALUES, "push": reader.url().replace("http", scheme) })).expect(201);
        assert!(accept(&unknown).read(&mut [0]).is_err());
        eventually(|| status(&broker)["lastError"].as_str().is_some_and(|cause| cause.contains("certificate")));
        let mut connection = accept(&trusted);
        let message = if scheme == "https" {
            answer(&mut connection, "200 -").1
        } else {
            let mut socket = tungstenite::accept(&mut connection).unwrap();
            let message = socket.read().unwrap().to_string();
            assert!(socket.read().unwrap().is_ping());
            socket.flush().unwrap();
            message
        };
        assert_eq!(brief(&message), "0 reset +o=a");
        eventually(|| status(&broker)["delivered"] == 0);
    }
}

#[test]
fn the_command_ends_a_push_only_when_told_to() {
    let (folder, reader) = (TempDir::new().unwrap(), Reader::start());
    let (broker, url) = (Broker::in_memory(&["--allow-outbound", &reader.address]), reader.url());
    let put = |flags: &[&str]| command(&broker, &[&["subscription", "put", "hook", VALUES], flags].concat());
    set(&broker, "z");
    put(&["--push", &url]).prints();
    assert_eq!(brief(&reader.answer("200 -").1), "0 reset +o=z");
    put(&["--retention", "P7D"]).fails(1, "--no-push");
    eventually(|| status(&broker)["delivered"] == 0);
    let settings = save(folder.path(), "settings.json", r#"{ "push": { "headers": { "X-Key": "sesame" } } }"#);
    put(&["--retention", "P7D", "--push", &url, "--settings", &settings]).prints();
    set(&broker, "a");
    let (head, body) = reader.answer("200 -");
    assert_eq!((brief(&body).as_str(), head.contains("x-key: sesame")), ("1 +o=a -o=z", true));
    put(&["--no-push"]).prints();
    assert_eq!(status(&broker), Value::Null);
    put(&[]).prints();
}

#[test]
fn a_wrong_target_is_refused_and_only_the_owner_sees_one() {
    let reader = Reader::start();
    let (site, url) = (Site::new(&["--allow-outbound", &reader.address]), reader.url());
    let [owner, friend] = ["owner", "friend"].map(|name| site.log_in(&format!("{name} --scope read")));
    let request = |push| put(&site.broker, "hook", &json!({ "sparql": VALUES, "grant": ["friend"], "push": push }));
    for (push, cause) in [
        (json!(7), "a URL or an object"),
        (json!("hook"), "http, https, ws, wss, mqtt or mqtts"),
        (json!(url.replace("//", "//me:sesame@")), "belong in \"headers\""),
        (json!({ "url": url, "fromat": "sds" }), "unknown field `fromat`"),
        (json!({ "url": url, "format": "update" }), "need a CONSTRUCT"),
        (json!({ "url": url, "format": "ntriples" }), "additionsOnly"),
        (json!({ "url": url, "headers": "X-Key: sesame" }), "must be an object"),
        (json!({ "url": url, "headers": { "X-Key": "sesame\r\nX: y" } }), "one line"),
        (json!({ "url": url, "secret": "sesame" }), "24 to 64 random bytes"),
        (json!({ "url": url, "secret": ["sesame"] }), "24 to 64 random bytes"),
        (json!({ "url": url.replace("http", "ws"), "secret": "sesame" }), "signs HTTP requests"),
        (json!({ "url": url, "headers": { "Webhook-Id": "sesame" } }), "the broker's to set"),
        (json!({ "url": url, "headers": { "Host": "sesame" } }), "the broker's to set"),
    ] {
        assert!(!request(push).bearer_auth(&owner).expect_error(400, cause).body.contains("sesame"));
    }
    assert!(request(json!(url)).bearer_auth(&owner).expect(201).body.contains(&url));
    assert!(!site.broker.get("/subscriptions/hook").bearer_auth(&friend).expect(200).body.contains(&reader.address));
}

#[test]
fn a_push_waits_while_its_owner_may_not_read() {
    let reader = Reader::start();
    let site = Site::new(&["--allow-outbound", &reader.address]);
    let [admin, owner] = ["root --scope admin", "owner --scope read"].map(|words| site.log_in(words));
    let shown = || site.broker.get("/subscriptions/hook").bearer_auth(&admin).expect(200).json();
    let definition = json!({ "sparql": "SELECT ('z' AS ?o) {}", "push": reader.url() });
    put(&site.broker, "hook", &definition).bearer_auth(&owner).expect(201);
    let unanswered = reader.accept();
    site.client("set owner --scope write");
    eventually(|| shown()["state"] == "paused");
    drop(unanswered);
    eventually(|| shown()["push"]["lastError"].as_str().is_some_and(|cause| cause.contains("may no longer read")));
    assert!(reader.connections.try_recv().is_err());
    site.client("set owner --scope read");
    assert_eq!(brief(&reader.answer("200 -").1), "0 reset +o=z");
}
