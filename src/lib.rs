//! Triplewire, a SPARQL publish-subscribe broker.

pub mod error;
pub mod limits;
pub mod rdf;
pub mod sparql;

pub use error::{Error, Result};
