//! The query engine: plans, operators and the values they compute with.

pub mod scalar;
