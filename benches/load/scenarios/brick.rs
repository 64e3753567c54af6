//! Soda Hall, a real building in the Brick ontology, copied a hundredfold, with a reading for each zone's thermometer.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use fastrand::Rng;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Graph, NamedNode, Triple};

use crate::answer::{Answer, JSON};
use crate::client::Http;
use crate::contest::{Contender, Contest, Outcome};
use crate::market::Documents;
use crate::options::Options;
use crate::readers::{Query, query};
use crate::report::{Report, Target};
use crate::server::Server;
use crate::{Result, ensure, state_check};

pub const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data/brick/soda_brick.ttl");
const BRICK: &str = "https://brickschema.org/schema/Brick#";
const ORIGINAL: &str = "https://brickschema.org/schema/1.0.2/building_example#";
pub const READING: &str = "<http://example.org/reading>";
const FLOORS: usize = 7;

/// `b:` is one building.
static SELECTIVE: &[Query] = &[
    query("points", "SELECT ?point ?class { b:vav_C300 brick:hasPoint ?point . ?point a ?class }"),
    query("downstream", "SELECT ?part { b:ahu_A1 brick:feeds+ ?part }"),
    query(
        "floor",
        "SELECT ?room ?sensor ?t { ?room brick:isPartOf b:floor_4 . ?zone brick:hasPart ?room . \
         ?vav brick:feeds ?zone ; brick:hasPoint ?sensor . ?sensor ex:reading ?t }",
    ),
];

static SCANS: &[Query] = &[
    query("classes", "SELECT ?class (COUNT(*) AS ?n) { ?thing a ?class } GROUP BY ?class"),
    query(
        "setpoints",
        "SELECT ?vav ?sensor ?setpoint { ?vav a brick:VAV ; brick:hasPoint ?sensor, ?setpoint . \
         ?sensor a brick:Zone_Air_Temperature_Sensor . ?setpoint a brick:Zone_Air_Temperature_Setpoint }",
    ),
    query("supply", "SELECT ?ahu ?room { ?ahu a brick:AHU ; brick:feeds+/brick:hasPart ?room . ?room a brick:Room }"),
];

/// Each floor has these two: its rooms that are too warm, and its mean.
const WATCHES: [(&str, &str); 2] = [("?room ?t", "FILTER(?t > 26)"), ("(AVG(?t) AS ?mean)", "")];

pub struct Campus {
    buildings: usize,
    /// The thermometers' local names.
    sensors: Vec<String>,
    pub documents: Documents,
}

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    if !Path::new(FILE).exists() {
        println!("  Skipped: there is no {FILE}");
        return Ok(());
    }
    let (campus, mut contest) = (Campus::read(options.scaled(100))?, Contest::default());
    let fill = |text: &str, random: &mut Rng| in_building(random.usize(..campus.buildings), text);
    for contender in Contender::all(options) {
        let mut record = |case: &str, outcome, target| contest.record(report, case, contender, outcome, target);
        let (server, time) = contender.loaded(options, &campus.documents).await?;
        record("load", load_outcome(&server, &campus.documents, time).await?, Target::TWICE);
        for query in options.cases(SELECTIVE) {
            record(query.name, query.throughput(options, &server, fill).await?, Target::TWICE);
        }
        let mut http = Http::connect(&server.endpoint).await?;
        for query in options.cases(SCANS) {
            let timings = query.repeat(options, &mut http, &in_building(0, query.text)).await?;
            record(query.name, timings.outcome(query.answer(http.last_reply())?), Target::NO_SLOWER);
        }
        if options.has_case("updates") {
            let watches = if contender == Contender::Broker { campus.watches() } else { Vec::new() };
            record("updates", campus.updates(options, &server, &watches).await?, Target::TWICE);
        }
    }
    contest.judge(report)
}

impl Campus {
    pub fn read(buildings: usize) -> Result<Self> {
        let original = std::fs::read_to_string(FILE)?;
        let triples = RdfParser::from_format(RdfFormat::Turtle).for_slice(&original);
        let graph = triples.map(|quad| Ok(Triple::from(quad?))).collect::<Result<Graph>>()?;
        let class = NamedNode::new(format!("{BRICK}Zone_Air_Temperature_Sensor"))?;
        let mut sensors: Vec<_> = graph
            .subjects_for_predicate_object(oxigraph::model::vocab::rdf::TYPE, &class)
            .map(|sensor| sensor.to_string().trim_matches(['<', '>']).replace(ORIGINAL, ""))
            .collect();
        sensors.sort_unstable();
        ensure!(!sensors.is_empty(), "{FILE} has no thermometers");
        let mut turtle = String::new();
        for namespace in (0..buildings).map(namespace) {
            turtle += &original.replace(ORIGINAL, &namespace);
            sensors.iter().try_for_each(|sensor| writeln!(turtle, "<{namespace}{sensor}> {READING} 20e0 ."))?;
        }
        let quads = (graph.len() + sensors.len()) * buildings;
        Ok(Self { buildings, sensors, documents: Documents { format: RdfFormat::Turtle, parts: vec![turtle], quads } })
    }

    fn watches(&self) -> Vec<String> {
        let floors = (0..self.buildings).flat_map(|building| (1..=FLOORS).map(move |floor| (building, floor)));
        let watches = floors.flat_map(|(building, floor)| {
            WATCHES.map(|(projection, filter)| {
                let query = format!(
                    "SELECT {projection} {{ ?room brick:isPartOf b:floor_{floor} . ?zone brick:hasPart ?room . \
                     ?vav brick:feeds ?zone ; brick:hasPoint ?sensor . ?sensor ex:reading ?t {filter} }}"
                );
                in_building(building, &query)
            })
        });
        watches.collect()
    }

    /// Any number gives a thermometer.
    pub fn sensor(&self, number: usize) -> String {
        format!(
            "<{}{}>",
            namespace(number % self.buildings),
            self.sensors[number / self.buildings % self.sensors.len()]
        )
    }

    /// The update for a new reading, which is always more than the 20 degrees that a thermometer starts with.
    pub fn report(&self, sensor: usize, random: &mut Rng, out: &mut Vec<u8>) {
        let (fact, new) = (format!("{} {READING}", self.sensor(sensor)), random.u16(2_100..2_700));
        out.extend(format!("DELETE {{ {fact} ?old }} INSERT {{ {fact} {new}e-2 }} WHERE {{ {fact} ?old }}").bytes());
    }

    /// The thermometers report in turn.
    async fn updates(&self, options: &Options, server: &Server, watches: &[String]) -> Result<Outcome> {
        let (mut sent, mut random) = (0, Rng::with_seed(1));
        let next = |out: &mut Vec<u8>| {
            self.report(sent, &mut random, out);
            sent += 1;
            Ok(())
        };
        let run = state_check::measure(options, server, options.writers, watches, None, next).await?;
        let mut http = Http::connect(&server.endpoint).await?;
        let warmer = http.count_rows(&format!("SELECT DISTINCT ?s {{ ?s {READING} ?t FILTER(?t > 20) }}")).await?;
        ensure!(warmer == sent.min(self.buildings * self.sensors.len()), "{warmer} readings show {sent} updates");
        let all = http.query(&format!("SELECT DISTINCT ?s {{ ?s {READING} ?t }}"), JSON).await?;
        let mut outcome = Outcome::of_run(&run, "updates", Answer::of(all, JSON, false)?);
        write!(outcome.detail, "; {} subscriptions, {} notifications", watches.len(), run.notifications)?;
        Ok(outcome)
    }
}

fn namespace(building: usize) -> String {
    format!("http://example.org/building{building}#")
}

fn in_building(building: usize, query: &str) -> String {
    format!("PREFIX brick: <{BRICK}> PREFIX ex: <http://example.org/> PREFIX b: <{}>\n{query}", namespace(building))
}

async fn load_outcome(server: &Server, documents: &Documents, time: Duration) -> Result<Outcome> {
    let (quads, bytes) = (documents.quads, documents.parts.iter().map(String::len).sum::<usize>());
    let peak = server.process.peak_bytes()? / 1e6;
    let detail = format!("{quads} quads in {:.0} MB; at most {peak:.0} MB resident", bytes as f64 / 1e6);
    Ok(Outcome { time, answer: census(server, quads).await?, detail })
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
