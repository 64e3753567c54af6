//! `triplewire rdfc-bridge`: what an RDF-Connect orchestrator starts as a command runner.

use crate::{Error, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The running broker's --rdfc-listen address
    #[arg(long, value_name = "HOST:PORT")]
    broker: String,
    /// The orchestrator's address, which it appends to the command
    orchestrator: String,
    /// The runner's IRI, which it appends too
    runner: String,
}

pub(super) fn run(Arguments { broker, orchestrator, runner }: Arguments) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Error::Internal(format!("the bridge could not start: {error}")))?;
    runtime.block_on(crate::rdfc::pipeline::bridge(&broker, &orchestrator, &runner))
}
