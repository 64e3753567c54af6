//! `triplewire update`.

use std::io::Write;

use super::connection::{Context, Settings};
use super::screen::Screen;
use super::source::Source;
use super::stop::Outcome;
use crate::cli::values::{count, time};
use crate::jsap::Kind;

#[derive(clap::Args)]
#[group(id = "update")]
pub(in crate::cli) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Run it again and again, with this pause between
    #[arg(long, value_name = "TIME", value_parser = time)]
    every: Option<humantime::Duration>,
    /// Run it this many times [default: 1; with --every, until stopped]
    #[arg(long, value_name = "N", value_parser = count)]
    count: Option<usize>,
    /// Print the SPARQL, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn run(Arguments { source, every, count, dry_run, settings }: Arguments, screen: &mut Screen) -> Outcome {
    let context = Context::new(settings)?;
    if dry_run {
        return Ok(writeln!(screen, "{}", source.request(Kind::Update, &context)?.0.text)?);
    }
    let (request, connection) = source.open(Kind::Update, &context)?;
    for turn in 0..count.unwrap_or(if every.is_some() { usize::MAX } else { 1 }) {
        if let Some(pause) = every.filter(|_| turn > 0) {
            std::thread::sleep(*pause);
        }
        connection.runtime.block_on(connection.client.update(request.clone()))?;
    }
    Ok(())
}
