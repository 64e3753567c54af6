//! Triplewire, a SPARQL publish-subscribe broker. `docs/commands.md` lists the Cargo features.

#![cfg_attr(
    not(all(feature = "geosparql", feature = "grpc", feature = "models", feature = "nats")),
    allow(dead_code, unused_imports, reason = "what is built shares files with what is left out")
)]

pub mod client;
mod error;
pub mod jsap;
mod net;
pub mod rdf;
mod secret_names;

pub use self::error::{Error, Refusal, Result};

cfg_if::cfg_if! {
    if #[cfg(feature = "server")] {
        mod alarm;
        mod app;
        pub mod auth;
        pub mod broker;
        mod budget;
        mod capped;
        pub mod cli;
        mod console;
        mod duration;
        mod engine;
        mod flow;
        mod formats;
        mod journal;
        mod json;
        mod ldes;
        pub mod limits;
        mod memory;
        mod metrics;
        mod models;
        mod pem;
        mod push;
        mod rdfc;
        pub mod remote;
        mod schedule;
        mod rules;
        mod sepa;
        mod shapes;
        mod sources;
        pub mod sparql;
        mod store;
        mod time_slices;
        mod training;
        mod weights;
        mod words;
        mod work;
        mod workers;

        pub use self::engine::scalar::Zone;
        pub use self::sources::mirror::MirrorDefinition;
        pub use self::store::{GraphSet, Rights};
    } else {
        /// As much of SPARQL as a client needs.
        pub mod sparql {
            mod keyword;
            pub mod lexer;
            pub(crate) mod namespaces;
            mod request;
            pub(crate) mod template;
            mod token;

            pub use self::request::{Kind, Request};
        }
    }
}

/// The broker on the network: the SPARQL 1.1 Protocol, the Graph Store Protocol, and SEPA's WebSocket.
///
/// ```
/// use triplewire::broker::{Broker, Config};
/// use triplewire::http::{Options, Server};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::bind(Options { listen: vec!["127.0.0.1:0".parse()?], ..Options::default() })?;
/// println!("Listening on {}", server.addresses()[0]);
/// let broker = Broker::start(Config::default()).await?;
/// # let stop = async {};
/// server.serve(broker, stop).await?;
/// # Ok(()) }
/// ```
#[cfg(feature = "server")]
pub mod http {
    #[path = "mod.rs"]
    mod protocols;

    pub(crate) use self::protocols::*;
    pub use crate::app::{Options, Server};
}

/// What this crate's own tests need. It may change in any version.
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod internals {
    pub use crate::auth::token::now;
    pub use crate::engine::scalar::Value;
    pub use crate::engine::{
        Arguments, Budget, Check, Circuit, Compiled, Edit, Evaluation, Model, ModelUser, Models, Moment, Options,
        Placeholders, Plan, Predictor, Purpose, Remote, Reply, Router, Routes, Successor, Transition, Trigger, Work,
        compile_query,
    };
    pub use crate::flow::Halt;
    pub use crate::journal::check_backup;
    pub use crate::rdf::parse::parse_document;
    pub use crate::store::{Dataset, Snapshot};
}
