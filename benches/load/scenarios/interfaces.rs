//! The other ways to call the broker, each on small and on large input.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use oxigraph::io::RdfFormat;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Message;

use super::lamp_run;
use crate::answer::{Answer, JSON, N_TRIPLES};
use crate::city::{self, City, LEVELS, NAMESPACE, prefixed};
use crate::client::Http;
use crate::contest::{Contender, Contest, Outcome};
use crate::lamp_check::Watch;
use crate::market::Market;
use crate::options::Options;
use crate::readers::Timings;
use crate::report::{Report, Target};
use crate::server::{SCRATCH, Server, Storage};
use crate::{Result, ensure, state_check};

const TURTLE: &str = "text/turtle";
/// For another way to ask the broker for the same thing.
const NEARLY_AS_FAST: Target = Target::AtLeast(0.8);

/// One request at a time. Each PUT replaces every triple, and each POST makes a new graph.
pub async fn graph_store(options: &Options, report: &mut Report) -> Result {
    let large = Market::new(options, 0.1).documents(RdfFormat::Turtle)?.parts.concat();
    // The prefixes, a product and a person.
    let small: String = large.split_inclusive(" .\n").take(4).collect();
    let (time, mut contest) = (options.seconds / 5, Contest::default());
    for contender in Contender::all(options) {
        for (size, turtle) in [("small", &small), ("large", &large)].into_iter().filter(|(s, _)| options.has_case(s)) {
            let server = contender.start(options)?;
            let mut http = Http::connect(&server.endpoint).await?;
            let mut record = |method: &str, outcome| {
                contest.record(report, &format!("{method}, {size}"), contender, outcome, Target::TWICE);
            };
            let graph = |number: usize| format!("/store?graph=urn:graph:{number}");
            let content = async |http: &mut Http, number: usize| {
                Answer::of(http.get(&graph(number), N_TRIPLES).await?, N_TRIPLES, false)
            };
            let versions = [turtle.clone(), turtle.replace("/market/", "/bazaar/")];
            let put = async |http: &mut Http, version: usize| {
                http.send("PUT", &graph(0), TURTLE, "*/*", versions[version % 2].as_bytes()).await.map(drop)
            };

            put(&mut http, 1).await?;
            server.process.until_idle().await;
            let gets = Timings::of(time, async |_| http.get(&graph(0), TURTLE).await.map(drop)).await?;
            record("GET", gets.outcome(Answer::of(http.last_reply(), TURTLE, false)?));
            let puts = Timings::of(time, async |number| put(&mut http, number).await).await?;
            // Every server ends on the version that it did not start with.
            put(&mut http, 0).await?;
            record("PUT", puts.outcome(content(&mut http, 0).await?));
            server.process.until_idle().await;
            let post = async |n: usize| http.post(&graph(1 + n), TURTLE, "*/*", turtle.as_bytes()).await.map(drop);
            let posts = Timings::of(time, post).await?;
            record("POST", posts.outcome(content(&mut http, 1).await?));
        }
    }
    contest.judge(report)
}

/// From `subscribe` on an open socket to the first result, beside Oxigraph's answer to the same query.
pub async fn subscribe(options: &Options, report: &mut Report) -> Result {
    let (city, time) = (City::with_roads(options.scaled(10_000)), options.seconds / 5);
    let (turtle, mut contest) = (city.turtle(), Contest::default());
    for contender in Contender::all(options) {
        let server = contender.start(options)?;
        server.load(&turtle).await?;
        for (size, road) in [("small", ":road0"), ("large", "?r")].into_iter().filter(|(s, _)| options.has_case(s)) {
            // No two are the same query, so none shares a result that is there already.
            let query = |n: usize| prefixed(&format!("SELECT * {{ ?l :road {road} ; :dim ?v FILTER(?v >= -{n}) }}"));
            let outcome = if contender == Contender::Broker {
                first_results(&server, time, query).await?
            } else {
                let mut http = Http::connect(&server.endpoint).await?;
                let timings = Timings::of(time, async |n| http.query(&query(n), JSON).await.map(drop)).await?;
                timings.outcome(Answer::of(http.last_reply(), JSON, false)?)
            };
            contest.record(report, size, contender, outcome, Target::NO_SLOWER);
            server.process.until_idle().await;
        }
    }
    contest.judge(report)
}

async fn first_results(server: &Server, time: Duration, query: impl Fn(usize) -> String) -> Result<Outcome> {
    #[derive(Deserialize)]
    struct Envelope {
        notification: First,
    }
    #[derive(Deserialize)]
    struct First {
        #[serde(rename = "addedResults")]
        rows: Box<RawValue>,
    }
    let (mut socket, mut last) = (server.endpoint.websocket().await?, Message::text(""));
    let subscribe = async |number| {
        socket.send(Message::text(json!({ "subscribe": { "sparql": query(number) } }).to_string())).await?;
        loop {
            last = socket.next().await.ok_or("the server closed a WebSocket")??;
            if let Message::Text(text) = &last {
                ensure!(text.starts_with(r#"{"notification""#), "{text}");
                return Ok(());
            }
        }
    };
    let timings = Timings::of(time, subscribe).await?;
    let Envelope { notification } = serde_json::from_str(last.to_text()?)?;
    Ok(timings.outcome(Answer::of(notification.rows.get().as_bytes(), JSON, false)?))
}

/// Server-Sent Events beside WebSockets: the lamp workload, and one update that changes a row for every lamp.
pub async fn events(options: &Options, report: &mut Report) -> Result {
    let (city, options) = (City::standard(options), &Options { seconds: options.seconds / 2, ..options.clone() });
    let rates = async |name: &str, uses_events: bool| -> Result<[f64; 2]> {
        let broker = || -> Result<Server> {
            let mut server = Server::broker(options, Storage::Memory)?;
            server.endpoint.uses_events = uses_events;
            Ok(server)
        };
        let small = lamp_run(options, broker()?, city, Watch::every_road(city, ""), options.writers).await?;
        let server = broker()?;
        server.load(&city.turtle()).await?;
        let queries = [prefixed("SELECT ?l ?v { :lamp0 :dim ?v . ?l a :Lamp }")];
        let mut level = LEVELS;
        let next = |out: &mut Vec<u8>| {
            level += 1;
            city::overwrite(out, 0, "dim", level, "")
        };
        let large = state_check::in_step(options, &server, &queries, next).await?;
        Ok([
            report.rate(&format!("{name}: {} streams, a row changes", city.roads), &small),
            report.rate(&format!("{name}: one stream, {} rows change", city.lamps), &large),
        ])
    };
    let (sockets, events) = (rates("WebSocket", false).await?, rates("events", true).await?);
    report.judge("small: events / WebSocket", events[0] / sockets[0], NEARLY_AS_FAST);
    report.judge("large: events / WebSocket", events[1] / sockets[1], NEARLY_AS_FAST);
    Ok(())
}

/// A profile's operations by id, with one row of bindings and with many, beside the SPARQL that they stand for.
pub async fn jsap(options: &Options, report: &mut Report) -> Result {
    const SET: &str = "DELETE { ?lamp :dim ?old } INSERT { ?lamp :dim ?level } WHERE { ?lamp :dim ?old }";
    let (lamp, level) = (json!({ "type": "uri" }), json!({ "type": "literal", "datatype": "xsd:integer" }));
    let profile = json!({
        "namespaces": { "": NAMESPACE },
        "queries": { "GET": { "sparql": "SELECT ?label { ?lamp :label ?label }", "forcedBindings": { "lamp": lamp } } },
        "updates": { "SET": { "sparql": SET, "forcedBindings": { "lamp": lamp, "level": level } } },
    });
    let folder = tempfile::TempDir::new_in(SCRATCH)?;
    let file = folder.path().join("city.jsap");
    std::fs::write(&file, profile.to_string())?;
    let (city, time) = (City::standard(options), options.seconds / 8);
    let server = Server::serve(options, None, &["--jsap", &file.to_string_lossy()])?;
    server.load(&city.turtle()).await?;
    let mut http = Http::connect(&server.endpoint).await?;

    for (size, rows) in [("small", 1), ("large", city.roads.min(10_000))] {
        let lamps: Vec<_> = (0..rows).map(|lamp| format!("{NAMESPACE}lamp{lamp}")).collect();
        let iris = || lamps.iter().map(|lamp| format!("<{lamp}>"));
        let by_id = |bindings: Value| json!({ "bindings": bindings }).to_string();
        let mut judge = |kind: &str, [plain, by_id]: [Outcome; 2]| -> Result {
            plain.print(report, &format!("{size} {kind}, as SPARQL"));
            by_id.print(report, &format!("{size} {kind}, by id"));
            ensure!(plain.answer == by_id.answer && plain.answer.rows == rows, "the {size} {kind} has a wrong result");
            let ratio = plain.time.div_duration_f64(by_id.time);
            report.judge(&format!("{size} {kind}: speed by id / as SPARQL"), ratio, NEARLY_AS_FAST);
            Ok(())
        };

        let mut ask = async |path: &str, content_type: &str, body: String| -> Result<Outcome> {
            let send = async |_| http.post(path, content_type, JSON, body.as_bytes()).await.map(drop);
            let timings = Timings::of(time, send).await?;
            Ok(timings.outcome(Answer::of(http.last_reply(), JSON, false)?))
        };
        let values = iris().collect::<String>();
        let query = prefixed(&format!("SELECT ?label {{ VALUES ?lamp {{ {values} }} ?lamp :label ?label }}"));
        let plain = ask("/query", "application/sparql-query", query).await?;
        judge(
            "query",
            [plain, ask("/jsap/city/queries/GET", "application/json", by_id(json!({ "lamp": lamps }))).await?],
        )?;

        // The lamps go back and forth between `low` and the level above, which no other series uses.
        let mut set = async |path: &str, content_type: &str, low: usize, body: &dyn Fn(usize) -> String| {
            let bodies = [low, low + 1].map(body);
            let send = async |n: usize| http.post(path, content_type, "*/*", bodies[n % 2].as_bytes()).await.map(drop);
            let timings = Timings::of(time, send).await?;
            let changed = prefixed(&format!("SELECT ?l {{ ?l :dim ?v FILTER(?v >= {low}) }}"));
            Result::Ok(timings.outcome(Answer::of(http.query(&changed, JSON).await?, JSON, false)?))
        };
        let as_sparql = |level: usize| {
            let operations = iris().map(|lamp| SET.replace("?lamp", &lamp).replace("?level", &level.to_string()));
            prefixed(&operations.collect::<Vec<_>>().join(" ;\n"))
        };
        let (low, bindings) = (LEVELS + rows * 4, |level: usize| by_id(json!({ "lamp": lamps, "level": level })));
        let plain = set("/update", "application/sparql-update", low, &as_sparql).await?;
        judge("update", [plain, set("/jsap/city/updates/SET", "application/json", low + 2, &bindings).await?])?;
    }
    Ok(())
}
