//! Drasi's continuous queries, inside a Python process.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::pypi;
use crate::{Result, ensure};

const VERSION: &str = "0.3.0";

/// The updates a second that it keeps up with, when each changes the result of one of this many queries.
pub fn rate(queries: usize, time: Duration) -> Result<f64> {
    let mut python = Command::new(pypi::install("drasi-lib", VERSION)?.join("python"));
    python.args(["-c", include_str!("drasi_lamps.py"), &queries.to_string(), &time.as_secs_f64().to_string()]);
    let output = python.env("RUST_LOG", "error").stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "Drasi failed");
    Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().parse()?)
}
