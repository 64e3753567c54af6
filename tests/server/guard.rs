//! What a web page can and cannot do to a broker on the same machine.

use std::io::Write;

use reqwest::Method;

use crate::harness::{Broker, Expect, read_head, refusal, serve};

fn handshake_status(broker: &Broker, origin: &str) -> String {
    let mut connection = broker.connect();
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    write!(
        connection,
        "GET /subscribe HTTP/1.1\r\nHost: {}\r\nOrigin: {origin}\r\n{upgrade}\r\n\r\n",
        broker.addresses[0]
    )
    .unwrap();
    read_head(&mut connection).split(' ').nth(1).unwrap().to_owned()
}

#[test]
fn a_foreign_origin_or_host_is_refused_by_name() {
    let broker = Broker::in_memory(&[]);
    let insert = || broker.request(Method::POST, "/update").form(&[("update", "INSERT DATA { <urn:s> <urn:p> 1 }")]);
    for origin in ["https://site.example", "null", "http://localhost:1", "http://localhost.site.example"] {
        let refused = insert().header("origin", origin).expect_error(403, "--allow-origin");
        assert_eq!(refused.header("access-control-allow-origin"), "");
        broker.request(Method::OPTIONS, "/update").header("origin", origin).expect_error(403, "--allow-origin");
        assert_eq!(handshake_status(&broker, origin), "403");
    }
    for host in ["site.example", "127.0.0.1.site.example:8000"] {
        insert().header("host", host).header("origin", format!("http://{host}")).expect_error(403, "--allow-host");
    }
    let cross_site =
        |mode| broker.get("/query?query=ASK{}").header("sec-fetch-site", "cross-site").header("sec-fetch-mode", mode);
    cross_site("no-cors").expect_error(403, "--allow-origin");
    cross_site("navigate").expect(200);
    assert!(!broker.ask("ASK { ?s ?p ?o }"));
}

#[test]
fn the_brokers_own_addresses_are_not_foreign() {
    let broker = Broker::start(&mut serve(&["--memory", "--listen", "127.0.0.1:0", "--listen", "localhost:0"]), 2);
    let [first, second] = [0, 1].map(|index| &broker.addresses[index]);
    for origin in
        [format!("http://{first}"), first.clone(), format!("http://{}", second.replace("127.0.0.1", "localhost"))]
    {
        assert_eq!(handshake_status(&broker, &origin), "101", "{origin}");
    }
    for host in ["LOCALHOST:1234", "[::1]:8000", "127.0.0.1"] {
        broker.get("/health").header("host", host).expect(200);
    }
}

#[test]
fn allowed_origins_get_cors_and_allowed_hosts_get_in() {
    let origin = "https://app.example";
    let flags = [
        "--allow-origin",
        "https://App.example:443/",
        "--allow-host",
        "broker.example",
        "--public-url",
        "https://data.example",
    ];
    let broker = Broker::in_memory(&flags);
    let preflight = broker.request(Method::OPTIONS, "/store").header("origin", origin);
    let preflight = preflight
        .header("access-control-request-method", "PUT")
        .header("access-control-request-headers", "content-type")
        .expect(204);
    assert_eq!(preflight.header("access-control-allow-headers"), "content-type");
    assert!(preflight.header("access-control-allow-methods").contains("PUT"));
    let error = broker.query_request("nonsense").header("origin", origin).expect(400);
    for reply in [preflight, error] {
        assert_eq!((reply.header("access-control-allow-origin"), reply.header("vary")), (origin, "origin"));
    }
    assert_eq!(handshake_status(&broker, origin), "101");
    assert_eq!(handshake_status(&broker, "http://app.example"), "403");
    for host in ["broker.example:8000", "data.example"] {
        broker.get("/health").header("host", host).expect(200);
    }
}

#[test]
fn listening_beyond_loopback_must_be_asked_for() {
    assert!(refusal(&mut serve(&["--memory", "--listen", "0.0.0.0:0"])).contains("--no-auth"));
}
