//! The meaning of SPARQL, for queries, updates and views alike. It does no I/O.

mod circuit;
mod compile;
mod context;
mod explain;
mod expression;
mod federation;
mod guests;
mod models;
mod once;
mod operators;
mod parameters;
mod part;
mod patterns;
mod plan;
mod rank;
mod router;
mod routes;
mod row;
pub mod scalar;
mod slots;
mod sorted;
mod stages;
mod table;
mod text;
mod trigger;
mod triple_term;
mod update;

pub use circuit::Circuit;
pub(crate) use compile::compile_ordered;
pub use compile::{Compiled, Form, Options, Placeholders, Purpose, compile_modify, compile_query, export};
pub use context::Moment;
pub use federation::{Remote, Reply, Solutions};
pub use guests::{Stated, paused_because};
pub use models::{Model, ModelUser, Models, Predictor};
pub use once::Evaluation;
pub use parameters::Arguments;
pub use patterns::Position;
pub use plan::Plan;
pub use router::{Router, Routes};
pub use row::Changes;
pub(crate) use sorted::{RowOrder, SortedRows};
pub use trigger::{Check, Edit, Successor, Transition, Trigger};
pub use update::{Modify, TemporaryView};

pub use crate::budget::{Budget, Work, row_bytes};
