//! Stopping, failing, and running inside another program.

use std::time::Duration;

use serde_json::json;
use tokio_tungstenite::tungstenite::Message;
use triplewire::broker::{Caller, Config, Request};
use triplewire::http::{Options, Server};

use crate::harness::rows;
use crate::subscriber::Socket;

#[test]
fn an_embedded_server_notifies_pings_and_stops() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let listen = vec!["127.0.0.1:0".parse().unwrap()];
    let server =
        Server::bind(Options { listen, ping_interval: Duration::from_millis(200), ..Options::default() }).unwrap();
    let address = server.addresses()[0].to_string();
    let broker = runtime.block_on(triplewire::broker::Broker::start(Config::default())).unwrap();
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let serving = runtime.spawn(server.serve(broker.clone(), async { _ = stopped.await }));

    let mut socket = Socket::open_at(&address, "/subscribe");
    socket.exchange(&json!({ "subscribe": { "sparql": "SELECT ?o { ?s ?p ?o }" } }));
    let update = Request { text: "INSERT DATA { <urn:s> <urn:p> 'inside' }".into(), ..Request::default() };
    runtime.block_on(broker.update(&Caller::trusted(), update)).unwrap();
    assert_eq!(rows(&socket.receive()["notification"]["addedResults"]), ["o=inside"]);
    assert!(matches!(socket.0.read().unwrap(), Message::Ping(_)));

    drop((socket, stop));
    runtime.block_on(serving).unwrap().unwrap();
}

#[cfg(unix)]
mod signals {
    use std::io::Write;

    use crate::harness::{Broker, eventually, read_head};
    use crate::subscriber::Subscriber;

    #[test]
    fn a_stop_answers_updates_in_flight_and_sends_their_notifications() {
        for signal in ["TERM", "INT"] {
            let folder = tempfile::tempdir().unwrap();
            let broker = Broker::on_disk(folder.path(), &[]);
            let mut subscriber = Subscriber::new(&broker, "SELECT ?o { ?s ?p ?o }");
            let _idle = broker.connect();
            let update = "INSERT DATA { <urn:s> <urn:p> 'last' }";
            let mut in_flight = broker.connect();
            let head = "POST /update HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/sparql-update\r\nExpect: 100-continue";
            write!(in_flight, "{head}\r\nContent-Length: {}\r\n\r\n", update.len()).unwrap();
            assert!(read_head(&mut in_flight).starts_with("HTTP/1.1 100"));

            broker.signal(signal);
            eventually(|| broker.get("/health").send().is_err());
            in_flight.write_all(update.as_bytes()).unwrap();
            assert!(read_head(&mut in_flight).starts_with("HTTP/1.1 200"));
            subscriber.expect(&["o=last"], &[]);
            assert_eq!(subscriber.socket.close_code(), 1001);
            drop(subscriber);
            assert!(broker.wait().success());
            assert!(Broker::on_disk(folder.path(), &[]).ask("ASK { ?s ?p 'last' }"));
        }
    }
}
