//! `triplewire load --source`. Each file is posted as it is, and is one commit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::connection::Connection;
use super::say;
use super::stop::{Outcome, Stop};
use crate::capped::read_error;
use crate::rdf::{Unpacker, unpacked_name};

#[derive(clap::Args)]
#[group(id = "records")]
pub(super) struct Arguments {
    /// Post the files, which are JSON, NDJSON or CSV, to this source
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "graph", "base", "format", "rejects"])]
    pub source: Option<String>,
    /// With --source, the value of ?topic
    #[arg(long, requires = "source")]
    topic: Option<String>,
    /// Only read and check the files, without a broker; with --source, print the statements that would change
    #[arg(long)]
    pub dry_run: bool,
}

impl Arguments {
    pub(super) fn post(&self, files: &[PathBuf], connection: &Connection, is_quiet: bool) -> Outcome {
        for (done, path) in files.iter().enumerate() {
            self.post_file(path, connection, is_quiet).map_err(|stop| match stop.about(path.display()) {
                stop if done > 0 && !self.dry_run => stop.summed_up(format!("the {done} before it are loaded")),
                stop => stop,
            })?;
        }
        Ok(())
    }

    fn post_file(&self, path: &Path, connection: &Connection, is_quiet: bool) -> Outcome {
        let input: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(Stop::usage)?) };
        let (file, source) = (path.to_string_lossy(), self.source.as_deref().unwrap_or_default());
        Unpacker::new(usize::MAX).unpack(input, &file, &mut |input, member| {
            let (name, mut body) = (member.unwrap_or(&file), Vec::new());
            input.read_to_end(&mut body).map_err(read_error)?;
            let route = ["sources", source, "records", "dry-run"];
            let request = connection.client.request(Method::POST, &route[..3 + usize::from(self.dry_run)]);
            let request = request.query(&[("topic", &self.topic)]).header(CONTENT_TYPE, media_type(name));
            let report: Value = connection.json(request.body(body))?;
            for (sign, member) in [('-', "removed"), ('+', "added")] {
                for line in report[member].as_array().into_iter().flatten().filter_map(Value::as_str) {
                    writeln!(io::stdout(), "{sign} {line}")?;
                }
            }
            if !is_quiet {
                let (count, verb) = (&report["records"], if self.dry_run { "would load" } else { "loaded" });
                say(format_args!("{verb} {count} record{} from {name}", if count == 1 { "" } else { "s" }));
            }
            Ok(())
        })
    }
}

/// For any other name, the broker goes by the content.
fn media_type(name: &str) -> &'static str {
    let extension = unpacked_name(name).unwrap_or(name).rsplit('.').next().unwrap_or_default();
    match extension.to_ascii_lowercase().as_str() {
        "csv" | "tsv" => "text/csv",
        "json" | "ndjson" | "jsonl" => "application/json",
        _ => "text/plain",
    }
}
