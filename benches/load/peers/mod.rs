//! What the broker is measured against. The floor and the baseline are this executable, started again.

mod baseline;
mod floor;
mod oxigraph_server;
mod protocol;

use std::process::Command;

pub use oxigraph_server::start as oxigraph;

use crate::Result;
use crate::server::Server;

/// The baseline takes one update at a time, so more writers would only lengthen its queue.
pub const BASELINE_WRITERS: u16 = 2;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum Peer {
    Floor,
    Baseline,
}

impl Peer {
    pub fn start(self) -> Result<Server> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--peer").arg(format!("{self:?}").to_lowercase());
        Server::announcing(command, None)
    }
}

pub fn serve(peer: Peer) -> Result {
    let runtime = tokio::runtime::Runtime::new()?;
    match peer {
        Peer::Floor => runtime.block_on(protocol::serve(floor::Floor::default())),
        Peer::Baseline => runtime.block_on(protocol::serve(baseline::Baseline::new()?)),
    }
}
