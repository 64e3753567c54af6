//! The real binary, over real sockets.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod brick;
mod configuration;
mod console;
mod durability;
mod events;
mod graph_store;
mod guard;
mod harness;
mod ldes;
mod lifecycle;
mod limits;
mod messages;
mod mirrors;
mod named;
mod outbound;
mod overload;
mod rdfc;
mod reported_cases;
mod republish;
mod resume;
mod security;
mod sparql_protocol;
mod streaming;
mod subscriber;
mod websocket;
