//! Learning from rows: what a model's definition says, how it is fitted, and the form in which it is stored and called.
//!
//! Only `fit` knows the library of algorithms. Predictions run on the stored form, so they stay the same whatever a later
//! version of that library does, and a build without it still gives them.

mod definition;
mod estimator;
#[cfg_attr(not(feature = "models"), path = "fit/left_out.rs")]
mod fit;
mod input;
mod packed;
mod pipeline;
mod stages;
mod tree;

pub(crate) use self::definition::ModelDefinition;
pub(crate) use self::fit::{Trainer, check_built_in};
pub(crate) use self::pipeline::Pipeline;
pub(crate) use self::stages::describe_stages;
