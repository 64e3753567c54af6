//! Triplewire, a SPARQL publish-subscribe broker.

pub mod broker;
mod capped;
pub mod engine;
pub mod error;
pub mod flow;
pub mod journal;
pub mod limits;
pub mod rdf;
pub mod remote;
pub mod sparql;
pub mod store;

pub use error::{Error, Result};
