//! A WebSocket client that keeps a subscription's result as an application would, and checks every step.

use std::collections::BTreeMap;
use std::net::TcpStream;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

use crate::harness::{Broker, connect, rows};

pub struct Socket(pub WebSocket<TcpStream>);

impl Socket {
    pub fn open(broker: &Broker) -> Self {
        Self::open_at(&broker.addresses[0], "/subscribe")
    }

    pub fn open_at(address: &str, path: &str) -> Self {
        Self(tungstenite::client(format!("ws://{address}{path}"), connect(address)).unwrap().0)
    }

    pub fn send(&mut self, message: &Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        loop {
            match self.0.read().unwrap() {
                Message::Text(text) => return serde_json::from_str(&text).unwrap(),
                Message::Ping(_) => {}
                other => panic!("expected text, got {other:?}"),
            }
        }
    }

    #[track_caller]
    pub fn exchange(&mut self, message: &Value) -> Value {
        self.send(message);
        self.receive()
    }

    #[track_caller]
    pub fn close_code(&mut self) -> u16 {
        match self.0.read().unwrap() {
            Message::Close(Some(frame)) => frame.code.into(),
            other => panic!("expected a close frame, got {other:?}"),
        }
    }
}

/// One subscription on a socket of its own.
pub struct Subscriber {
    pub socket: Socket,
    pub spuid: String,
    /// Notifications so far, which is also the next sequence number.
    pub received: u64,
    /// Commits that the notifications after the first stand for.
    pub commits: u64,
    counts: BTreeMap<String, usize>,
}

#[derive(Debug)]
pub struct Change {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Subscriber {
    #[track_caller]
    pub fn new(broker: &Broker, sparql: &str) -> Self {
        Self::at(&broker.addresses[0], sparql)
    }

    #[track_caller]
    pub fn at(address: &str, sparql: &str) -> Self {
        let mut socket = Socket::open_at(address, "/subscribe");
        let first = socket.exchange(&json!({ "subscribe": { "sparql": sparql } }));
        let spuid = first["notification"]["spuid"].as_str().unwrap_or_else(|| panic!("{first}")).to_owned();
        let mut subscriber = Self { socket, spuid, received: 0, commits: 0, counts: BTreeMap::new() };
        subscriber.apply(&first);
        subscriber.commits = 0;
        subscriber
    }

    pub fn id(&self) -> &str {
        self.spuid.rsplit('/').next().unwrap()
    }

    /// The result, sorted, as the notifications so far give it.
    pub fn state(&self) -> Vec<String> {
        self.counts.iter().flat_map(|(row, count)| std::iter::repeat_n(row.clone(), *count)).collect()
    }

    #[track_caller]
    pub fn next(&mut self) -> Change {
        let message = self.socket.receive();
        self.apply(&message)
    }

    #[track_caller]
    pub fn expect(&mut self, added: &[&str], removed: &[&str]) {
        let change = self.next();
        assert!(change.added == added && change.removed == removed, "{change:?}");
    }

    /// Reads until the state is `wanted`.
    #[track_caller]
    pub fn reach(&mut self, wanted: &[String]) {
        while self.state() != wanted {
            self.next();
        }
    }

    #[track_caller]
    fn apply(&mut self, message: &Value) -> Change {
        let notification = &message["notification"];
        assert_eq!(notification["spuid"], self.spuid.as_str(), "{message}");
        assert_eq!(notification["sequence"], self.received);
        let change =
            Change { added: rows(&notification["addedResults"]), removed: rows(&notification["removedResults"]) };
        assert!(self.received == 0 || change.added != change.removed, "a notification without a change");
        for row in &change.removed {
            let count = self.counts.get_mut(row).unwrap_or_else(|| panic!("{row} was removed, but never added"));
            *count -= 1;
            if *count == 0 {
                self.counts.remove(row);
            }
        }
        for row in &change.added {
            *self.counts.entry(row.clone()).or_default() += 1;
        }
        self.received += 1;
        self.commits += notification["merged"].as_u64().unwrap_or(1);
        change
    }
}
