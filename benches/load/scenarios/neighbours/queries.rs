//! Bad clients with queries that are costly to plan or to answer.

use std::time::Instant;

use super::bad_client::{Sockets, at_once};
use super::good_client::Inserts::Notes;
use super::observations::{numbers, prefixed};
use super::{Broker, USUAL_LIMIT};
use crate::answer::{JSON, N_TRIPLES};
use crate::client::Http;
use crate::options::Options;
use crate::report::Report;
use crate::{Result, ensure};

/// The OFFSET leaves the whole sort to do, and only its last row to read.
pub async fn sorts(options: &Options, report: &mut Report) -> Result {
    let (broker, data) = Broker::loaded(options).await?;
    let last = data.count - 1;
    let query = prefixed(&format!("SELECT * {{ ?o :by ?s ; :val ?n ; :at ?t }} ORDER BY ?t ?s OFFSET {last}"));
    let sort = async |http: &mut Http, _| {
        let values = numbers(&serde_json::from_slice(http.query(&query, JSON).await?)?)?;
        ensure!(values == [last], "a sort ends with {values:?}, and not {last}");
        Ok(())
    };
    let send = async |report: &Report| at_once(&broker, report, "sorts", (100, options.seconds * 2), sort).await;
    broker.endure(report, "sorting", Notes, send).await.map(drop)
}

pub async fn describe(options: &Options, report: &mut Report) -> Result {
    let broker = Broker::empty(options, USUAL_LIMIT)?;
    let iris: String = (0..options.scaled(20_000)).map(|number| format!(":o{number} ")).collect();
    let send = async |report: &Report| {
        let forms =
            [("VALUES", format!("DESCRIBE ?o {{ VALUES ?o {{ {iris} }} }}")), ("IRIs", format!("DESCRIBE {iris}"))];
        for (form, query) in forms {
            let started = Instant::now();
            let is_empty = broker.http().await?.query(&prefixed(&query), N_TRIPLES).await?.is_empty();
            ensure!(is_empty, "an empty store has a description");
            Sockets::subscribe(&broker, 1, |_| query.clone()).await?.expect(report, "first results", &[]).await?;
            report.value(&format!("a query and a subscription with {form}"), started.elapsed().as_secs_f64(), "s");
        }
        Ok(())
    };
    broker.endure(report, "describing", Notes, send).await
}

pub async fn long_filters(options: &Options, report: &mut Report) -> Result {
    let broker = Broker::empty(options, USUAL_LIMIT)?;
    let filters = [
        ("sum", format!("?n{} > 0", " + 1".repeat(options.scaled(500_000)))),
        ("conjunction", format!("?n > 0{}", " && ?n > 0".repeat(options.scaled(100_000)))),
    ];
    for (step, filter) in filters {
        let query = prefixed(&format!("SELECT ?n {{ VALUES ?n {{ 1 }} FILTER({filter}) }}"));
        let ask = async |http: &mut Http, _| {
            let values = numbers(&serde_json::from_slice(http.query(&query, JSON).await?)?)?;
            ensure!(values == [1], "the {step} lets {values:?} through");
            Ok(())
        };
        let send = async |report: &Report| at_once(&broker, report, step, (1, options.seconds * 2), ask).await;
        broker.endure(report, step, Notes, send).await?;
    }
    Ok(())
}

/// Short queries that differ, and whose plans are many times their size.
pub async fn large_plans(options: &Options, report: &mut Report) -> Result {
    let broker = Broker::empty(options, USUAL_LIMIT)?;
    let patterns: [(_, fn(_) -> _); 2] = [
        ("paths", |number: usize| format!("?s{number} ({}) ?o", ["a/a*"; 300].join("|"))),
        ("regular expressions", |number| format!("?s :name ?o FILTER REGEX(?o, '[^a]{{5000}}{number}')")),
    ];
    for (step, pattern) in patterns {
        const CONNECTIONS: usize = 8;
        let started = Instant::now();
        let ask = async |http: &mut Http, first| {
            for number in (first..).step_by(CONNECTIONS).take_while(|_| started.elapsed() < options.seconds) {
                let query = prefixed(&format!("SELECT * {{ GRAPH :absent {{ {} }} }}", pattern(number)));
                ensure!(http.count_rows(&query).await? == 0, "a graph that is not there has rows");
            }
            Ok(())
        };
        let send =
            async |report: &Report| at_once(&broker, report, step, (CONNECTIONS, options.seconds * 2), ask).await;
        broker.endure(report, step, Notes, send).await?;
    }
    Ok(())
}
