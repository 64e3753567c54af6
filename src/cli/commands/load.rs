//! `triplewire load`. Everything is read and checked before anything is sent, and then becomes one commit.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::stream;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Body, Method};

use super::connection::{Connection, Context, Settings};
use super::progress::{Progress, Unit};
use super::rejects::Rejects;
use super::stop::{Outcome, Stop};
use super::{copy, say};
use crate::cli::rdf_file;
use crate::journal;
use crate::rdf::{ContextLoader, Quad, Reading, Syntax, Term, Unpacker};
use crate::remote::Outbound;

#[derive(clap::Args)]
#[group(id = "load")]
pub(in crate::cli) struct Arguments {
    /// RDF files or web pages, also as .gz, .bz2, .xz, .zst or .zip, or - for standard input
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
    /// ttl, nt, trig, nq, jsonld, rdf, n3 or html [default: by the file's name]
    #[arg(long, value_parser = rdf_file::syntax_named)]
    format: Option<Syntax>,
    /// A new file for the invalid statements of N-Triples, N-Quads, Turtle or TriG; the others are loaded
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// A local copy of a JSON-LD context (repeatable)
    #[arg(long, value_name = "URL=FILE", value_parser = rdf_file::context_copy)]
    jsonld_context: Vec<(url::Url, PathBuf)>,
    /// A host from which JSON-LD contexts may be fetched (repeatable)
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_outbound: Vec<String>,
    #[command(flatten)]
    records: super::records::Arguments,
    /// Show no progress and no summary
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    settings: Settings,
}

pub(super) fn run(arguments: Arguments) -> Outcome {
    let Arguments {
        files,
        from,
        union_source,
        graph,
        base,
        format,
        rejects,
        jsonld_context,
        allow_outbound,
        records,
        quiet,
        settings,
    } = arguments;
    let outbound = Outbound::new(&allow_outbound).and_then(|outbound| outbound.with_contexts(&jsonld_context));
    let contexts = outbound.map_err(Stop::usage)?.context_loader();
    let context = Context::new(settings)?;
    if records.source.is_some() {
        return records.post(&files, &context.connect(None)?, quiet);
    }
    let (graph, connection) = (context.graph(&graph)?, (!records.dry_run).then(|| context.connect(None)).transpose()?);
    // A wrong address or secret should not come to light only after a long read.
    connection.iter().try_for_each(|connection| upload(connection, &[], true))?;
    let mut quads = from.map(|from| copy::read(from, union_source, &graph, quiet)).transpose()?.unwrap_or_default();
    let mut reader = Reader { graph, base, format, contexts, rejects: rejects.map(Rejects::new).transpose()?, quiet };
    for path in &files {
        append(&mut quads, reader.read(path).map_err(|stop| stop.about(path.display()))?);
    }
    reader.rejects.map_or(Ok(()), Rejects::save)?;
    // The process ends next, and freeing each term would only hold that up.
    let (count, quads) = (quads.len(), &*quads.leak());
    connection.iter().try_for_each(|connection| upload(connection, quads, quiet))?;
    if !quiet {
        let verb = if records.dry_run { "would load" } else { "loaded" };
        say(format_args!("{verb} {count} statement{}", if count == 1 { "" } else { "s" }));
    }
    Ok(())
}

/// Most loads have one document, which then is not copied.
fn append(quads: &mut Vec<Quad>, mut more: Vec<Quad>) {
    if quads.is_empty() { *quads = more } else { quads.append(&mut more) }
}

struct Reader {
    graph: Term,
    base: Option<String>,
    format: Option<Syntax>,
    contexts: ContextLoader,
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
        let progress = Progress::start(self.quiet, &format!("reading {}", path.display()), Unit::Bytes, size);
        let (name, base) = (path.to_string_lossy(), self.base.clone().or_else(|| rdf_file::base(path)));
        let mut quads = Vec::new();
        Unpacker::new(usize::MAX).unpack(progress.counting(input), &name, &mut |input, member| {
            let read = self.document(input, &name, member, base.as_deref());
            read.map(|more| append(&mut quads, more)).map_err(|stop| member.into_iter().fold(stop, Stop::about))
        })?;
        Ok(quads)
    }

    /// Reads a file, or a `member` of an archive.
    fn document(
        &mut self,
        input: impl Read,
        file: &str,
        member: Option<&str>,
        base: Option<&str>,
    ) -> Outcome<Vec<Quad>> {
        let format = self.format.map_or_else(|| rdf_file::syntax(member.unwrap_or(file)), Ok);
        let format = format.map_err(|error| Stop::usage(format_args!("{error}; or give --format")))?;
        let reading = Reading { base, contexts: Some(&self.contexts), ..Reading::new(format, &self.graph) };
        match &mut self.rejects {
            Some(rejects) => rejects.sift(input, reading, &member.map_or(file.into(), |it| format!("{file}: {it}"))),
            None => Ok(reading.document(input)?),
        }
    }
}

fn upload(connection: &Connection, quads: &'static [Quad], is_quiet: bool) -> Outcome {
    let progress = Progress::start(is_quiet, "sending", Unit::Statements, Some(quads.len() as u64));
    let sent = Arc::clone(&progress.done);
    let chunks = journal::upload::write(quads.iter().inspect(move |_| _ = sent.fetch_add(1, Relaxed)));
    let request = connection.client.request(Method::POST, &["store"]).header(CONTENT_TYPE, journal::upload::MEDIA_TYPE);
    connection.send(request.body(Body::wrap_stream(stream::iter(chunks)))).map(drop)
}
