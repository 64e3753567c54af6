//! `triplewire load`. Everything is read and checked before anything is sent, and then becomes one commit.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream;
use oxigraph::io::RdfFormat;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Method};

use super::connection::{Connection, Context, Settings};
use super::progress::{Progress, Unit};
use super::rejects::Rejects;
use super::stop::{Outcome, Stop};
use super::{copy, say};
use crate::cli::rdf_file;
use crate::rdf::{Quad, Term, parse_document};

const QUADS_A_CHUNK: usize = 512;

#[derive(clap::Args)]
#[group(id = "load")]
pub(in crate::cli) struct Arguments {
    /// RDF files, which may end in .gz, or - for standard input
    #[arg(value_name = "FILE", required_unless_present = "from")]
    files: Vec<PathBuf>,
    /// A SPARQL query endpoint to copy every graph from; user:password@ in the URL logs in there
    #[arg(long, value_name = "URL", conflicts_with_all = ["files", "format", "base", "rejects"])]
    from: Option<url::Url>,
    /// With --from, leave out what is in a named graph from the default graph, for a store that merges them there
    #[arg(long, requires = "from")]
    union_source: bool,
    /// The graph for statements that name none
    #[arg(long, value_name = "IRI", default_value = "default")]
    graph: String,
    /// What relative IRIs resolve against [default: the file's own URL]
    #[arg(long, value_name = "IRI")]
    base: Option<String>,
    /// ttl, nt, trig, nq, jsonld, rdf or n3 [default: by the file's name]
    #[arg(long, value_parser = rdf_file::format_named)]
    format: Option<RdfFormat>,
    /// A new file for the invalid lines of N-Triples or N-Quads; the other lines are loaded
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Show no progress and no summary
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn run(arguments: Arguments) -> Outcome {
    let Arguments { files, from, union_source, graph, base, format, rejects, quiet, settings } = arguments;
    let context = Context::new(settings)?;
    let (graph, connection) = (context.graph(&graph)?, context.connect(None)?);
    // A wrong address or secret should not come to light only after a long read.
    upload(&connection, Vec::new(), true)?;
    let mut quads = from.map(|from| copy::read(from, union_source, &graph, quiet)).transpose()?.unwrap_or_default();
    let mut reader = Reader { graph, base, format, rejects: rejects.map(Rejects::new).transpose()?, quiet };
    for path in &files {
        quads.append(&mut reader.read(path).map_err(|stop| stop.about(path.display()))?);
    }
    reader.rejects.map_or(Ok(()), Rejects::save)?;
    let count = quads.len();
    upload(&connection, quads, quiet)?;
    if !quiet {
        say(format_args!("loaded {count} statement{}", if count == 1 { "" } else { "s" }));
    }
    Ok(())
}

struct Reader {
    graph: Term,
    base: Option<String>,
    format: Option<RdfFormat>,
    rejects: Option<Rejects>,
    quiet: bool,
}

impl Reader {
    fn read(&mut self, path: &Path) -> Outcome<Vec<Quad>> {
        let (input, size): (Box<dyn Read>, _) = if path == "-" {
            (Box::new(io::stdin()), None)
        } else {
            (Box::new(File::open(path).map_err(Stop::usage)?), path.metadata().ok().map(|file| file.len()))
        };
        let format = self.format.map_or_else(|| rdf_file::format(path), Ok);
        let format = format.map_err(|error| Stop::usage(format_args!("{error}; or give --format")))?;
        let progress = Progress::start(self.quiet, &format!("reading {}", path.display()), Unit::Bytes, size);
        let mut input = rdf_file::decompressed(path, progress.counting(input));
        if let Some(rejects) = &mut self.rejects {
            input = Box::new(io::Cursor::new(rejects.sift(input, format, path)?));
        }
        let base = self.base.clone().or_else(|| rdf_file::base(path));
        Ok(parse_document(input, format, base.as_deref(), &self.graph, true)?)
    }
}

fn upload(connection: &Connection, quads: Vec<Quad>, is_quiet: bool) -> Outcome {
    let progress = Progress::start(is_quiet, "sending", Unit::Statements, Some(quads.len() as u64));
    let sent = Arc::clone(&progress.done);
    let chunks = (0..quads.len()).step_by(QUADS_A_CHUNK).map(move |start| {
        let mut chunk = Vec::new();
        for quad in quads[start..].iter().take(QUADS_A_CHUNK) {
            writeln!(chunk, "{} .", Quad::to_oxigraph(quad.terms()).ok_or(io::ErrorKind::InvalidData)?)?;
            sent.fetch_add(1, Relaxed);
        }
        Ok::<_, io::Error>(chunk)
    });
    let request = connection.client.request(Method::POST, &["store"]).header(CONTENT_TYPE, "application/n-quads");
    connection.send(request.body(Body::wrap_stream(stream::iter(chunks)))).map(drop)
}
