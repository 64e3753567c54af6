//! Loading the marketplace over HTTP, restarting with it, and the memory that it takes.

use std::time::{Duration, Instant};

use fastrand::Rng;
use oxigraph::io::RdfFormat;

use super::queries::{SCANS, SELECTIVE};
use crate::answer::{Answer, JSON};
use crate::client::Http;
use crate::contest::{Contender, Contest, Outcome};
use crate::market::{Documents, Market};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::Server;
use crate::{Result, ensure, peers};

pub async fn load(options: &Options, report: &mut Report) -> Result {
    let mut contest = Contest::default();
    for format in [RdfFormat::NQuads, RdfFormat::Turtle].into_iter().filter(|format| options.has_case(format.name())) {
        let documents = Market::new(options, 1.0).documents(format)?;
        for contender in Contender::all(options) {
            let (server, time) = contender.loaded(options, &documents).await?;
            let outcome = load_outcome(&server, &documents, time).await?;
            let answer = outcome.answer;
            contest.record(report, format.name(), contender, outcome, Target::TWICE);
            if contender == Contender::Broker && format == RdfFormat::NQuads {
                let (server, restart) = restarted(options, server).await?;
                ensure!(census(&server, documents.quads).await? == answer, "the data differs after a restart");
                report.value("broker: restart", restart.as_secs_f64() * 1e3, "ms");
                report.judge("time of the restart / of the load", restart.div_duration_f64(time), Target::AtMost(1.0));
            }
        }
    }
    contest.judge(report)
}

pub async fn load_outcome(server: &Server, documents: &Documents, time: Duration) -> Result<Outcome> {
    let (quads, bytes) = (documents.quads, documents.parts.iter().map(String::len).sum::<usize>());
    let peak = server.process.peak_bytes()? / 1e6;
    let detail = format!("{quads} quads in {:.0} MB; at most {peak:.0} MB resident", bytes as f64 / 1e6);
    Ok(Outcome { time, answer: census(server, quads).await?, detail })
}

/// Queries make the broker build indexes, so it is weighed both before and after them.
pub async fn memory(options: &Options, report: &mut Report) -> Result {
    let (market, rest) = (Market::new(options, 1.0), options.seconds / 2);
    let documents = market.documents(RdfFormat::NQuads)?;
    let bare = peers::bare_store(&documents)?.bytes_at_rest(rest).await?;
    report.value(&format!("a bare Oxigraph memory store, {} quads", documents.quads), bare / 1e6, "MB");
    let mut weigh = async |stage: &str, server: &Server| -> Result {
        let (size, peak) = (server.process.bytes_at_rest(rest).await?, server.process.peak_bytes()?);
        let unit = format!(
            "MB  ({:.0} bytes a quad; peak so far {:.0} MB, {:.2} of the bare store)",
            size / documents.quads as f64,
            peak / 1e6,
            peak / bare
        );
        report.value(&format!("broker at rest, {stage}"), size / 1e6, &unit);
        report.judge(&format!("{stage} / the bare store"), size / bare, Target::AtMost(1.5));
        Ok(())
    };
    let (server, _) = Contender::Broker.loaded(options, &documents).await?;
    weigh("after the load", &server).await?;
    let answer = census(&server, documents.quads).await?;
    let mut http = Http::connect(&server.endpoint).await?;
    for query in SELECTIVE.iter().chain(SCANS) {
        http.query(&market.fill(query.text, &mut Rng::with_seed(1)), query.accept).await?;
    }
    weigh("after every kind of query", &server).await?;
    let (server, _) = restarted(options, server).await?;
    weigh("after a restart", &server).await?;
    ensure!(census(&server, documents.quads).await? == answer, "the data differs after a restart");
    Ok(())
}

/// The broker alone, with the usual data and with ten times as much.
pub async fn growth(options: &Options, report: &mut Report) -> Result {
    let small = costs(options, report, Market::new(options, 1.0)).await?;
    let large = costs(options, report, Market::new(options, 10.0)).await?;
    for ((name, small, bound), (_, large, _)) in small.into_iter().zip(large) {
        report.judge(&format!("{name}: ten times the data / once"), large / small, Target::AtMost(bound));
    }
    Ok(())
}

/// Each cost has a name, and the factor by which it may grow. A selective query's job stays the same.
async fn costs(options: &Options, report: &Report, market: Market) -> Result<Vec<(&'static str, f64, f64)>> {
    let documents = market.documents(RdfFormat::NQuads)?;
    let (server, load) = Contender::Broker.loaded(options, &documents).await?;
    let quads = documents.quads;
    drop(documents);
    let mut costs = Vec::new();
    let mut note = |name: &'static str, value: f64, unit: &str, bound: f64| {
        report.value(&format!("{quads} quads: {name}"), value, unit);
        costs.push((name, value, bound));
    };
    note("load", load.as_secs_f64(), "s", 10.0);
    note("memory at rest", server.process.bytes_at_rest(options.seconds / 2).await? / 1e6, "MB", 10.0);
    note("peak memory", server.process.peak_bytes()? / 1e6, "MB", 10.0);
    let answer = census(&server, quads).await?;
    let (server, restart) = restarted(options, server).await?;
    note("restart", restart.as_secs_f64(), "s", 10.0);
    ensure!(census(&server, quads).await? == answer, "the data differs after a restart");
    for query in options.cases(SELECTIVE) {
        let outcome = query.throughput(options, &server, |text, random| market.fill(text, random)).await?;
        ensure!(outcome.answer.rows > 0, "{} found nothing", query.name);
        note(query.name, outcome.time.as_secs_f64() * 1e3, "ms", 2.0);
    }
    let mut http = Http::connect(&server.endpoint).await?;
    for query in options.cases(SCANS) {
        let timings = query.repeat(options, &mut http, &market.fill(query.text, &mut Rng::new())).await?;
        let unit = format!("ms  ({} bytes)", http.last_reply().len());
        note(query.name, timings.outcome(Answer::default()).time.as_secs_f64() * 1e3, &unit, 10.0);
    }
    Ok(costs)
}

/// Kills the broker, and times a new one on its folder up to the answer to a first query.
async fn restarted(options: &Options, server: Server) -> Result<(Server, Duration)> {
    let (folder, started) = (server.into_folder(), Instant::now());
    let server = Server::serve(options, folder, &[])?;
    Http::connect(&server.endpoint).await?.query("ASK { ?s ?p ?o }", JSON).await?;
    Ok((server, started.elapsed()))
}

/// The number of quads with each predicate in each graph. They must add up to `quads`.
async fn census(server: &Server, quads: usize) -> Result<Answer> {
    let query = "SELECT ?g ?p (COUNT(*) AS ?n) { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } } GROUP BY ?g ?p";
    let mut http = Http::connect(&server.endpoint).await?;
    let body = http.query(query, JSON).await?;
    let reply: serde_json::Value = serde_json::from_slice(body)?;
    let rows = reply["results"]["bindings"].as_array().into_iter().flatten();
    let held: Option<usize> = rows.map(|row| row["n"]["value"].as_str()?.parse::<usize>().ok()).sum();
    ensure!(held == Some(quads), "the store holds {held:?} of {quads} quads");
    Answer::of(body, JSON, false)
}
