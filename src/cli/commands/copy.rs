//! The data of another SPARQL endpoint.
//!
//! One query reads it all, since a blank node's label holds only within one result. Many endpoints cut a result short
//! without a word, so its rows are checked against a count.

use std::sync::atomic::Ordering::Relaxed;

use oxigraph::sparql::results::ReaderQueryResultsParserOutput as Results;
use url::Url;

use super::connection::Connection;
use super::progress::{Progress, Unit};
use super::query::{parse, unreadable};
use super::stop::{Outcome, Stop};
use crate::client::{self, Answer, Endpoints, Options, ROWS_TYPE, Row};
use crate::rdf::{Quad, Term};

/// The source gets none of the credentials that are meant for the broker.
pub(super) fn read(endpoint: Url, is_union: bool, default_graph: &Term, is_quiet: bool) -> Outcome<Vec<Quad>> {
    let only_there = if is_union { "FILTER NOT EXISTS { GRAPH ?any { ?s ?p ?o } }" } else { "" };
    let pattern = format!("WHERE {{ {{ GRAPH ?g {{ ?s ?p ?o }} }} UNION {{ ?s ?p ?o {only_there} }} }}");
    let read = || {
        let source = Connection::new(Endpoints::beside(endpoint), Options::default())?;
        let expected = count(&source, &pattern)?;
        let progress = Progress::start(is_quiet, "copying", Unit::Statements, Some(expected));
        let query = format!("SELECT ?s ?p ?o ?g {pattern}");
        let Results::Solutions(rows) = parse(source.body(source.client.query_as(query.as_str().into(), ROWS_TYPE))?)?
        else {
            return Err(Stop::failed("it answered with a boolean instead of rows"));
        };
        let rows = rows.inspect(|_| _ = progress.done.fetch_add(1, Relaxed));
        let quads = rows.map(|row| quad(&row.map_err(unreadable)?, default_graph)).collect::<Outcome<Vec<_>>>()?;
        if quads.len() as u64 != expected {
            return Err(Stop::failed(format_args!(
                "it counts {expected} statements but sent {}, so nothing was loaded; raise its limit on rows and stop its \
                 writers, or load a dump of it",
                quads.len()
            )));
        }
        Ok(quads)
    };
    read().map_err(|stop| stop.about("the source"))
}

fn count(source: &Connection, pattern: &str) -> Outcome<u64> {
    let query = format!("SELECT (COUNT(*) AS ?n) {pattern}");
    if let Answer::Rows { rows, .. } = source.runtime.block_on(source.client.query(query.as_str()))?
        && let Some(client::Term::Literal(count)) = rows.first().and_then(|row| row.get("n"))
        && let Ok(count) = count.value().parse()
    {
        return Ok(count);
    }
    Err(Stop::failed("it did not say how many statements it has"))
}

fn quad(row: &Row, default_graph: &Term) -> Outcome<Quad> {
    let terms = ["s", "p", "o", "g"].map(|name| row.get(name).map(|term| Term::from(term.as_ref())));
    match &terms {
        [Some(s), Some(p), Some(o), graph] => Quad::checked([s, p, o, graph.as_ref().unwrap_or(default_graph)]),
        _ => None,
    }
    .ok_or_else(|| Stop::failed(format_args!("the row {row:?} is not an RDF statement")))
}
