//! The real binary, over real sockets.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod alerts;
mod apply;
mod brick;
mod cluster;
mod commands;
mod commands_harness;
mod commands_moving;
mod configuration;
mod console;
#[cfg(target_os = "linux")]
mod container;
mod documents;
mod durability;
mod embedded;
mod events;
mod geosparql;
mod graph_store;
mod guard;
mod harness;
mod harvest;
mod idempotency;
mod jsap;
mod jsap_real;
mod json_ld_contexts;
mod kept_secrets;
mod large_feeds;
mod ldes;
mod lifecycle;
mod limits;
mod listing;
mod loading;
#[cfg(target_os = "linux")]
mod memory;
mod messages;
mod mirrors;
mod models;
mod mosquitto;
mod named;
#[cfg(target_os = "linux")]
mod neighbours;
mod operations;
mod ordered;
mod outbound;
mod overload;
mod rdfc;
mod reported_cases;
mod republish;
mod resume;
mod rollback;
mod rules;
mod search;
mod security;
mod service;
mod shapes;
mod short_requests;
mod socket_updates;
mod sources;
mod sparql_protocol;
mod streaming;
mod subscriber;
mod triple_terms;
mod websocket;
