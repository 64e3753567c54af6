//! Linked Data Event Streams: <https://w3id.org/ldes/specification>, and the draft of its version 2.0.

pub mod vocabulary;
