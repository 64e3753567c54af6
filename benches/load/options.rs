//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use crate::peers::Peer;

/// Measures the broker beside its peers. Exits with 1 if a check fails; a missed target is only printed.
#[derive(clap::Parser)]
#[command(bin_name = "cargo bench --")]
pub struct Options {
    /// Runs only the scenarios whose name contains one of these
    filters: Vec<String>,
    /// Prints the scenarios' names
    #[arg(long)]
    pub list: bool,
    /// A few seconds a scenario, at a tenth of the size
    #[arg(long)]
    pub quick: bool,
    /// Multiplies the numbers of lamps, subscriptions and edges
    #[arg(long, default_value_t = 1.0, default_value_if("quick", "true", "0.1"))]
    pub scale: f64,
    /// The length of each measurement
    #[arg(long, value_parser = seconds, default_value = "5", default_value_if("quick", "true", "0.5"))]
    pub seconds: Duration,
    /// Connections that send updates at once
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    pub writers: u16,
    /// The most WebSockets that a scenario's subscriptions are spread over
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u16).range(1..))]
    pub sockets: u16,
    /// The broker's executable
    #[arg(long, default_value = env!("CARGO_BIN_EXE_triplewire"), hide_default_value = true)]
    pub broker: PathBuf,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    pub bench: bool,
    /// Makes this process a peer
    #[arg(long, hide = true)]
    pub peer: Option<Peer>,
}

impl Options {
    pub fn selects(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    pub fn scaled(&self, full_size: usize) -> usize {
        ((full_size as f64 * self.scale).round() as usize).max(2)
    }
}

fn seconds(text: &str) -> crate::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
