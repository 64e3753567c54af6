//! `triplewire export`.

use std::io;
use std::path::{Path, PathBuf};

use oxigraph::io::RdfFormat;
use reqwest::Method;
use reqwest::header::ACCEPT;

use super::connection::{Context, Settings};
use super::progress::{Progress, Unit};
use super::save::{Readers, save};
use super::screen::Screen;
use super::stop::{Outcome, Stop};
use crate::cli::rdf_file;
use crate::rdf::unpacked_name;

#[derive(clap::Args)]
#[group(id = "export")]
pub(in crate::cli) struct Arguments {
    /// One graph, or `default` [default: every graph]
    #[arg(long, value_name = "IRI")]
    graph: Option<String>,
    /// A file to write, which may end in .gz [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// nq, trig or jsonld; for one graph also ttl, nt, rdf or n3 [default: by the file's name, and else nq]
    #[arg(long, value_parser = rdf_file::format_named)]
    format: Option<RdfFormat>,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn run(Arguments { graph, output, format, quiet, settings }: Arguments, screen: &mut Screen) -> Outcome {
    let (context, output) = (Context::new(settings)?, output.filter(|path| path != "-"));
    let name = output.as_deref().map(Path::to_string_lossy);
    if name.as_deref().and_then(unpacked_name).is_some() && !output.as_deref().is_some_and(rdf_file::is_gzip) {
        return Err(Stop::usage("export compresses only to .gz; for another kind, pipe its output to that program"));
    }
    let format = format.or_else(|| rdf_file::format(name.as_ref()?).ok()).unwrap_or(RdfFormat::NQuads);
    if graph.is_none() && !format.supports_datasets() {
        let cause =
            format!("{} holds one graph; give --graph IRI or --graph default, or use nq or trig", format.name());
        return Err(Stop::usage(cause));
    }
    let connection = context.connect(None)?;
    let request = connection.client.request(Method::GET, &["store"]).header(ACCEPT, format.media_type());
    let mut data = connection.send(match graph.map(|graph| context.graph(&graph)).transpose()? {
        None => request,
        Some(graph) if graph.is_default_graph() => request.query(&[("default", "")]),
        Some(graph) => request.query(&[("graph", graph.text())]),
    })?;
    let written = match output {
        None => io::copy(&mut data, screen).map(drop).map_err(Stop::from),
        Some(path) => {
            let progress = Progress::start(quiet, "exporting", Unit::Bytes, None);
            save(progress.counting(data), &path, Readers::Usual, |_| Ok(()))
        }
    };
    // A reply that has begun can only be broken off, which carries no reason.
    written.map_err(|stop| match format {
        RdfFormat::RdfXml => stop.about("the export stopped; if RDF/XML cannot hold a term, the broker's log names it"),
        _ => stop,
    })
}
