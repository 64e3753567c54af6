//! LOAD and SERVICE, against mocks on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::harness::{Broker, Expect, read_head, serve};
use crate::subscriber::Subscriber;

/// A server that answers each request by its path, and keeps the requests.
pub struct Mock {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    fn start(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        Self::reading(move |path, _| answer(path))
    }

    /// `answer` is given the path and the whole request.
    pub fn reading(answer: impl Fn(&str, &str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        std::thread::spawn(move || {
            // A client that is killed may leave a connection on which it has said nothing.
            let speaks = |connection: &TcpStream| connection.peek(&mut [0]).is_ok_and(|count| count > 0);
            for mut connection in listener.incoming().flatten().filter(speaks) {
                let mut request = read_head(&mut connection);
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                (&connection).take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                let response = answer(request.split(' ').nth(1).unwrap(), &request);
                requests.lock().unwrap().push(request);
                _ = connection.write_all(response.as_bytes());
            }
        });
        mock
    }

    fn iri(&self, path: &str) -> String {
        format!("<http://{}{path}>", self.address)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn response(status: u16, header: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} -\r\nConnection: close\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub fn redirect(location: &str) -> String {
    response(302, &format!("Location: {location}"), "")
}

fn solutions(value: &str) -> String {
    let body = json!({ "head": { "vars": ["v"] }, "results": { "bindings": [{ "v": { "type": "literal", "value": value } }] } });
    response(200, "Content-Type: application/sparql-results+json", &body.to_string())
}

#[test]
fn nothing_is_reached_unless_allowed() {
    let other = Mock::start(|_| solutions("secret"));
    let elsewhere = format!("http://{}/", other.address);
    let context = json!({ "@context": elsewhere, "name": "x" }).to_string();
    let allowed = Mock::start(move |_| redirect(&elsewhere));
    let mut command = serve(&["--memory", "--listen", "127.0.0.1:0", "--allow-outbound", &allowed.address]);
    let broker = Broker::start(command.env("http_proxy", format!("http://{}", other.address)).env("no_proxy", ""), 1);

    for iri in [other.iri("/"), allowed.iri("/")] {
        broker.update_request(&format!("LOAD {iri}")).expect_error(403, "--allow-outbound");
        broker
            .query_request(&format!("SELECT * {{ SERVICE {iri} {{ ?s ?p ?v }} }}"))
            .expect_error(403, "--allow-outbound");
    }
    let file = tempfile::Builder::new().suffix(".nt").tempfile().unwrap();
    broker.update_request(&format!("LOAD <file://{}>", file.path().display())).expect_error(403, "--allow-outbound");
    broker.post("/store", "application/ld+json", context).expect_error(400, "context");
    assert_eq!((allowed.requests().len(), other.requests().len()), (2, 0));
}

#[test]
fn load_follows_redirects_and_fails_whole() {
    let mock = Mock::start(|path| match path {
        "/moved" => redirect("/data/doc.TTL"),
        "/data/doc.TTL" => response(200, "Content-Type: text/plain", "<#it> <urn:p> 1.50 ."),
        "/broken" => response(200, "Content-Type: text/turtle", "<urn:s> <urn:p> 1 .\n<urn:s> ."),
        "/page" => response(200, "Content-Type: text/html", "<p>"),
        "/large" => response(200, "Content-Type: text/turtle", &"<urn:s> <urn:p> 1 .".repeat(100)),
        "/loop" => redirect("/loop"),
        _ => response(404, "Content-Type: text/turtle", ""),
    });
    let broker = Broker::in_memory(&["--allow-outbound", "127.0.0.1", "--max-body", "1KiB"]);
    broker.update(&format!("LOAD {} INTO GRAPH <urn:g>", mock.iri("/moved")));
    for (path, cause) in [
        ("/broken", "line 2"),
        ("/page", "text/html"),
        ("/large", "--max-body"),
        ("/loop", "redirected"),
        ("/absent", "404"),
    ] {
        broker.update_request(&format!("CLEAR ALL ; LOAD {}", mock.iri(path))).expect_error(502, cause);
        broker.update(&format!("LOAD SILENT {} INTO GRAPH <urn:g>", mock.iri(path)));
    }
    let loaded = format!("s={} o=1.50^^decimal", mock.iri("/data/doc.TTL#it"));
    assert_eq!(broker.select("SELECT ?s ?o { GRAPH <urn:g> { ?s ?p ?o } }"), [loaded]);
}

#[test]
fn a_source_that_never_answers_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let broker = Broker::in_memory(&["--allow-outbound", "127.0.0.1", "--max-update-time", "200ms"]);
    broker.update_request(&format!("LOAD <http://{}/>", silent.local_addr().unwrap())).expect_error(502, "timed out");
}

#[test]
fn service_is_queried_and_polled() {
    let value = Arc::new(Mutex::new("first"));
    let current = Arc::clone(&value);
    let mock =
        Mock::start(move |path| if path == "/old" { redirect("/sparql") } else { solutions(&current.lock().unwrap()) });
    let broker = Broker::in_memory(&["--allow-outbound", &mock.address, "--poll-interval", "50ms"]);
    let query = format!("SELECT ?v {{ SERVICE {} {{ <urn:s> <urn:remote> ?v }} }}", mock.iri("/old"));
    assert_eq!(broker.select(&query), ["v=first"]);
    let redirected = &mock.requests()[1];
    assert!(redirected.starts_with("POST /sparql") && redirected.contains("urn%3Aremote"), "{redirected}");

    let mut subscriber = Subscriber::new(&broker, &query);
    *value.lock().unwrap() = "second";
    subscriber.expect(&["v=second"], &["v=first"]);
    let status = broker.get(&format!("/subscriptions/{}", subscriber.id())).expect(200).json();
    assert_eq!((&status["strategy"], &status["pollSeconds"]), (&json!("reevaluate"), &json!(0.05)));
    assert!(status["reason"].as_str().unwrap().contains("SERVICE"));
}
