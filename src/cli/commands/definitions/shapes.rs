//! What `triplewire shapes` has beyond the commands of every kind.

use std::io;
use std::path::PathBuf;

use oxigraph::io::RdfFormat;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};

use super::{Common, SHAPES, show};
use crate::cli::commands::connection::{Context, Settings};
use crate::cli::commands::screen::Screen;
use crate::cli::commands::stop::{Outcome, Stop};
use crate::cli::rdf_file;

#[derive(clap::Args)]
#[group(id = "shapes")]
pub(in crate::cli) struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Common(Common),
    /// Put shapes in force, or replace those of this name
    #[command(visible_aliases = ["add", "create"])]
    Put {
        name: String,
        /// SHACL in any RDF syntax, or - for Turtle on standard input
        file: PathBuf,
        /// What they do with commits
        #[arg(long, value_parser = ["refuse", "report", "none"], default_value = "refuse")]
        mode: String,
        /// A graph to check, or "default" (repeatable)
        #[arg(long, value_name = "IRI")]
        graph: Vec<String>,
    },
    /// Print the current sh:ValidationReport
    Report {
        name: String,
        /// The syntax, such as ttl or jsonld
        #[arg(long, value_parser = rdf_file::format_named, default_value = "ttl")]
        format: RdfFormat,
    },
}

pub(in crate::cli::commands) fn run(Arguments { action, settings }: Arguments, screen: &mut Screen) -> Outcome {
    let context = Context::new(settings)?;
    let connection = context.connect(None)?;
    match action {
        Action::Common(action) => action.run(SHAPES, &context, &connection, screen),
        Action::Put { name, file, mode, graph } => {
            let (format, body) = match file == *"-" {
                true => (Ok(RdfFormat::Turtle), io::read_to_string(io::stdin()).map(String::into_bytes)),
                false => (rdf_file::format(&file.to_string_lossy()), std::fs::read(&file)),
            };
            let format = format.map_err(|error| Stop::file(&file, error))?;
            let mut request = SHAPES.request(&connection, Method::PUT, &[&name]).query(&[("mode", mode)]);
            for name in graph {
                let graph = context.graph(&name)?;
                request =
                    request.query(&[("graph", if graph.is_default_graph() { name } else { graph.text().into() })]);
            }
            let body = body.map_err(|error| Stop::file(&file, error))?;
            show(&connection.json(request.header(CONTENT_TYPE, format.media_type()).body(body))?, screen)
        }
        Action::Report { name, format } => {
            let request =
                SHAPES.request(&connection, Method::GET, &[&name, "report"]).header(ACCEPT, format.media_type());
            Ok(io::copy(&mut connection.send(request)?, screen).map(drop)?)
        }
    }
}
