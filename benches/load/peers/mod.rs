//! What the broker is measured against. All but Oxigraph's server and Drasi are this executable, started again.

mod baseline;
mod drasi;
mod floor;
mod oxigraph_server;
mod protocol;
mod pypi;
mod routing;

use std::process::Command;

pub use drasi::rate as drasi;
pub use oxigraph_server::start as oxigraph;
use tokio::runtime::Runtime;

use crate::Result;
use crate::server::Server;

/// The baseline takes one update at a time, so more writers would only lengthen its queue.
pub const BASELINE_WRITERS: u16 = 2;

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Peer {
    Floor,
    FloorByMatch,
    FloorByRouter,
    Baseline,
}

impl Peer {
    pub fn start(self) -> Result<Server> {
        Server::announcing(self.command()?, None)
    }

    fn command(self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--peer").arg(format!("{self:?}"));
        Ok(command)
    }
}

pub fn serve(peer: Peer) -> Result {
    match peer {
        Peer::Floor => Runtime::new()?.block_on(protocol::serve(floor::Floor::default())),
        Peer::FloorByMatch => Runtime::new()?.block_on(routing::serve(false)),
        Peer::FloorByRouter => Runtime::new()?.block_on(routing::serve(true)),
        Peer::Baseline => Runtime::new()?.block_on(protocol::serve(baseline::Baseline::new()?)),
    }
}
