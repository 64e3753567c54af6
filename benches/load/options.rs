//! The benchmark's command line.

use std::path::PathBuf;
use std::time::Duration;

use crate::peers::Peer;
use crate::readers::Query;
use crate::server::SCRATCH;

/// Measures the broker beside its peers. Exits with 1 if a check fails; a missed target is only printed.
#[derive(Clone, clap::Parser)]
#[command(bin_name = "cargo bench --")]
pub struct Options {
    /// Runs only the scenarios whose name contains one of these
    pub filters: Vec<String>,
    /// Within a scenario that has cases, such as queries, runs only those whose name contains this (repeatable)
    #[arg(long)]
    pub case: Vec<String>,
    /// Leaves the peers out of the scenarios that run Oxigraph's server, and with them ratios and comparisons of answers
    #[arg(long)]
    pub alone: bool,
    /// Prints the scenarios' names
    #[arg(long)]
    pub list: bool,
    /// A few seconds a scenario, at a tenth of the size
    #[arg(long)]
    pub quick: bool,
    /// Multiplies the numbers of quads, lamps, subscriptions and sockets
    #[arg(long, default_value_t = 1.0, default_value_if("quick", "true", "0.1"))]
    pub scale: f64,
    /// The length of each measurement
    #[arg(long, value_parser = seconds, default_value = "5", default_value_if("quick", "true", "0.5"))]
    pub seconds: Duration,
    /// Connections that send updates at once
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    pub writers: u16,
    /// Updates a second where their rate is fixed: beside queries, and in the soak
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub rate: u32,
    /// The most WebSockets that a scenario's subscriptions are spread over
    #[arg(long, default_value_t = 1_000, value_parser = clap::value_parser!(u16).range(1..))]
    pub sockets: u16,
    /// The length of the soak
    #[arg(long, value_parser = minutes, default_value = "20")]
    pub minutes: Duration,
    /// The file that keeps the latest of each ratio [default: one under target/tmp for each scale and profile]
    #[arg(long, value_name = "FILE")]
    pub ratios: Option<PathBuf>,
    /// Runs nothing, and draws the kept ratios of the selected scenarios into this SVG file
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// The broker's executable
    #[arg(long, env = "TRIPLEWIRE_BIN", default_value = env!("CARGO_BIN_EXE_triplewire"), hide_default_value = true)]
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
        matches(&self.filters, name)
    }

    pub fn has_case(&self, name: &str) -> bool {
        matches(&self.case, name)
    }

    pub fn cases<'a>(&self, queries: &'a [Query]) -> impl Iterator<Item = &'a Query> {
        queries.iter().filter(|query| self.has_case(query.name))
    }

    pub fn ratios_file(&self) -> PathBuf {
        let profile = if cfg!(debug_assertions) { "debug" } else { "release" };
        self.ratios.clone().unwrap_or_else(|| format!("{SCRATCH}/ratios-{profile}-{}.json", self.scale).into())
    }

    pub fn scaled(&self, full_size: usize) -> usize {
        ((full_size as f64 * self.scale).round() as usize).max(2)
    }
}

fn matches(filters: &[String], name: &str) -> bool {
    filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
}

fn minutes(text: &str) -> crate::Result<Duration> {
    Ok(seconds(text)?.saturating_mul(60))
}

fn seconds(text: &str) -> crate::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
