//! Work on a time series costs what it touches, however long the history is.

use std::fmt::Write as _;
use std::io::Write as _;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;

use crate::answer::JSON;
use crate::city::{prefixed, turtle};
use crate::client::Http;
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::state_check::Followers;
use crate::writers::{Length, Run, Writers};
use crate::{Result, ensure};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const SENSORS: usize = 100;
const NEW_READINGS: usize = 1_000;
/// The readings in a range.
const RANGE: usize = 100;

struct View {
    name: &'static str,
    /// `$T` stands for the time of the tenth reading.
    query: &'static str,
    /// How many of the new readings change its result.
    changes: usize,
    /// The values of `?v` once there are this many readings.
    expected: fn(usize) -> Range<usize>,
}

const VIEWS: &[View] = &[
    View {
        name: "before the latest",
        query: "SELECT ?v { { SELECT ?s (MAX(?x) AS ?before) { ?p :by ?s ; :at ?x FILTER(?x < ?t) \
                { SELECT ?s (MAX(?u) AS ?t) { ?o :by ?s ; :at ?u } GROUP BY ?s } } GROUP BY ?s } \
                ?q :by ?s ; :at ?before ; :val ?v }",
        changes: NEW_READINGS,
        expected: |all| all - 2 * SENSORS..all - SENSORS,
    },
    View {
        name: "latest, NOT EXISTS",
        query: "SELECT ?v { ?o :by ?s ; :val ?v ; :at ?t FILTER NOT EXISTS { ?p :by ?s ; :at ?u FILTER(?u > ?t) } }",
        changes: NEW_READINGS,
        expected: |all| all - SENSORS..all,
    },
    View {
        name: "latest, OPTIONAL",
        query: "SELECT ?v { ?o :by ?s ; :val ?v ; :at ?t OPTIONAL { ?p :by ?s ; :at ?u FILTER(?t < ?u) } FILTER(!BOUND(?p)) }",
        changes: NEW_READINGS,
        expected: |all| all - SENSORS..all,
    },
    View {
        name: "equality in OPTIONAL",
        query: "SELECT ?v { ?a :ref ?x OPTIONAL { ?o :val ?v FILTER(?x = ?v) } }",
        changes: NEW_READINGS,
        expected: |all| all - NEW_READINGS..all,
    },
    View {
        name: "filter before a join",
        query: "SELECT (COUNT(*) AS ?v) { ?o :at ?t FILTER(?t < $T) ?o :by ?s . ?p :by ?s }",
        changes: NEW_READINGS * 10 / SENSORS,
        expected: |all| all * 10 / SENSORS..all * 10 / SENSORS + 1,
    },
    View {
        name: "timeouts",
        query: "SELECT ?v { ?s :timeout ?d ; :number ?v FILTER NOT EXISTS { ?o :by ?s ; :at ?t FILTER(?t > NOW() - ?d) } }",
        changes: SENSORS,
        expected: |_| SENSORS..SENSORS + 1,
    },
];

/// One reading a second until an hour ago. Each has its number as its value.
#[derive(Clone, Copy)]
struct History {
    readings: usize,
    now: i64,
}

impl History {
    /// New readings are a day ahead, so that none of them times out while it is measured.
    fn time(self, reading: usize) -> Result<String> {
        let shift = if reading < self.readings { -3_600 } else { 86_400 };
        let time = Timestamp::from_second(self.now + shift + reading as i64 - self.readings as i64)?;
        Ok(format!("'{time}'^^<{XSD}dateTime>"))
    }

    fn reading(self, number: usize) -> Result<String> {
        Ok(format!(":o{number} :by :s{} ; :val {number} ; :at {} .", number % SENSORS, self.time(number)?))
    }

    /// One more sensor has no readings, and each new reading is referred to by a decimal of its value.
    async fn serve(self, options: &Options) -> Result<Server> {
        let sensor = |n: usize| format!(":s{n} :number {n} ; :timeout 'PT{}S'^^<{XSD}dayTimeDuration> .", 60 + n);
        let mut data = turtle(SENSORS + 1, sensor);
        (0..self.readings).try_for_each(|number| Result::Ok(writeln!(data, "{}", self.reading(number)?)?))?;
        (self.readings..self.readings + NEW_READINGS).try_for_each(|n| writeln!(data, ":a{n} :ref {n}.0 ."))?;
        let server = Server::broker(options, Storage::Memory)?;
        server.load(&data).await?;
        Ok(server)
    }

    async fn follow(self, options: &Options, view: &View) -> Result<Run> {
        let (server, query) = (self.serve(options).await?, prefixed(&view.query.replace("$T", &self.time(10)?)));
        let followers = Followers::start(options, &server, std::slice::from_ref(&query)).await?;
        let mut numbers = self.readings..;
        let next = |out: &mut Vec<u8>| {
            let reading = self.reading(numbers.next().unwrap_or_default())?;
            Ok(write!(out, "{}", prefixed(&format!("INSERT DATA {{ {reading} }}")))?)
        };
        let mut run = Writers::connect(&server, 1).await?.run(Length::Updates(NEW_READINGS), next).await?;
        followers.account_for(view.changes, &mut run).await?;
        let expected = (view.expected)(self.readings + NEW_READINGS);
        expect(&mut Http::connect(&server.endpoint).await?, &query, expected).await?;
        Ok(run)
    }

    /// Range queries, and then purges of what is older than the first reading.
    async fn search(self, options: &Options) -> Result<[Run; 2]> {
        let server = self.serve(options).await?;
        let mut writers = Writers::connect(&server, 1).await?;
        let query = async |http: &mut Http, _: &mut Vec<u8>, number: usize| {
            let first = number * 997 % (self.readings - RANGE);
            let (from, to) = (self.time(first)?, self.time(first + RANGE)?);
            let query = format!("SELECT ?v {{ ?o :val ?v ; :at ?t FILTER(?t >= {from} && ?t < {to}) }}");
            expect(http, &prefixed(&query), first..first + RANGE).await
        };
        let queries = writers.run_with(Length::Time(options.seconds), query).await?;
        let purge =
            prefixed(&format!("DELETE {{ ?o ?p ?x }} WHERE {{ ?o :at ?t ; ?p ?x FILTER(?t < {}) }}", self.time(0)?));
        let purges = writers.run(Length::Time(options.seconds), |out| Ok(out.write_all(purge.as_bytes())?)).await?;
        let count = prefixed("SELECT (COUNT(*) AS ?v) { ?o :at ?t }");
        expect(&mut Http::connect(&server.endpoint).await?, &count, self.readings..self.readings + 1).await?;
        Ok([queries, purges])
    }
}

/// The query must give each of these integers once as `?v`.
async fn expect(http: &mut Http, query: &str, expected: Range<usize>) -> Result {
    let answer: Value = serde_json::from_slice(http.query(query, JSON).await?)?;
    let rows = answer["results"]["bindings"].as_array().ok_or("the answer has no rows")?;
    let mut found: Vec<Option<usize>> = rows.iter().map(|row| row["v"]["value"].as_str()?.parse().ok()).collect();
    found.sort_unstable();
    ensure!(found.iter().copied().eq(expected.clone().map(Some)), "{query} gave {found:?}, and not {expected:?}");
    Ok(())
}

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    let (now, readings) = (Timestamp::now().as_second(), options.scaled(100) * SENSORS);
    let [short, long] = [readings, readings * 10].map(|readings| History { readings, now });
    let mut judge = |name: &str, runs: [&Run; 2]| {
        for (history, run) in [short, long].iter().zip(runs) {
            report.value(&format!("{name}, {} readings", history.readings), 1e6 / run.rate(), "µs each");
        }
        report.judge(&format!("{name}, ten times / once"), runs[0].rate() / runs[1].rate(), Target::Under(2.0));
    };
    for view in VIEWS.iter().filter(|view| options.has_case(view.name)) {
        judge(view.name, [&short.follow(options, view).await?, &long.follow(options, view).await?]);
    }
    if options.has_case("range query, purge of nothing") {
        let (short, long) = (short.search(options).await?, long.search(options).await?);
        judge("range query", [&short[0], &long[0]]);
        judge("purge of nothing", [&short[1], &long[1]]);
    }
    Ok(())
}
