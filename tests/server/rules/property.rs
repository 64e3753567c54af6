//! After each of many random commits, the inferences are those of the judge, and a subscriber has the same.

mod scenarios;

use std::net::SocketAddr;

use fastrand::Rng;
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::json;
use triplewire::broker::Config;
use triplewire::http::{Options, Server};
use triplewire::limits::Limits;

use self::scenarios::Scenario;
use super::judge::{Judge, Triples, document, parse};
use super::prefixed;
use crate::harness::{Broker, Expect, PATIENCE, install_tls_provider};
use crate::subscriber::Subscriber;

const COMMITS: usize = 24;
/// With one triple to start from, it doubles a text until the memory of a request is used up.
const ENDLESS: &str = "CONSTRUCT { ?x :grows ?longer } WHERE { ?x :grows ?text BIND(CONCAT(?text, ?text) AS ?longer) }";
const REQUEST_MEMORY: usize = 4 << 20;

/// A broker that can be killed, or one in this process whose writer has so small a turn that most work leaves it.
enum Host {
    Process(Option<Broker>, tempfile::TempDir),
    Embedded(SocketAddr, #[expect(dead_code, reason = "it runs the server")] tokio::runtime::Runtime),
}

impl Host {
    fn embedded(inline_steps: u64) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let limits = Limits { request_memory: REQUEST_MEMORY, ..Limits::default() };
        let config = Config { inline_steps, compact_after: 64, limits, ..Config::default() };
        let address = runtime.block_on(async {
            let server =
                Server::bind(Options { listen: vec!["127.0.0.1:0".parse().unwrap()], ..Options::default() }).unwrap();
            let (address, broker) = (server.addresses()[0], triplewire::broker::Broker::start(config).await.unwrap());
            tokio::spawn(server.serve(broker, std::future::pending()));
            address
        });
        Self::Embedded(address, runtime)
    }

    fn restart(&mut self) {
        if let Self::Process(broker, folder) = self {
            drop(broker.take());
            *broker = Some(Broker::on_disk(folder.path(), &["--max-request-memory", &REQUEST_MEMORY.to_string()]));
        }
    }

    fn address(&self) -> String {
        match self {
            Self::Process(broker, _) => broker.as_ref().unwrap().addresses[0].clone(),
            Self::Embedded(address, _) => address.to_string(),
        }
    }
}

struct Trial<'a> {
    scenario: &'a Scenario,
    host: Host,
    client: Client,
    random: Rng,
    /// Whether the rules read the graph `:from` and infer into `:into`, in place of the default graph.
    is_apart: bool,
    /// In the graph that the rules read, and in `:into`.
    stated: [Triples; 2],
    inferred: Vec<String>,
}

impl Trial<'_> {
    fn request(&self, method: Method, path: &str, content_type: &str, body: String) -> RequestBuilder {
        let url = format!("http://{}{path}", self.host.address());
        self.client.request(method, url).header("content-type", content_type).body(body)
    }

    fn in_graph(&self, graph: usize, pattern: &str) -> String {
        if self.is_apart { format!("GRAPH {} {{ {pattern} }}", [":from", ":into"][graph]) } else { pattern.into() }
    }

    fn store(&self, graph: usize) -> &'static str {
        if self.is_apart { ["/store?graph=urn:from", "/store?graph=urn:into"][graph] } else { "/store?default" }
    }

    fn define(&self, number: usize) {
        let mut definition = self.scenario.definitions[number].clone();
        if self.is_apart {
            (definition["from"], definition["into"]) = (json!(["urn:from"]), json!("urn:into"));
        }
        self.request(Method::PUT, &format!("/rules/r{number}"), "application/json", definition.to_string()).expect(201);
    }

    /// An update that changes these triples of a graph, each to what it is not. The model has it done.
    fn toggle(&mut self, graph: usize, triples: &[String]) -> String {
        let (present, absent): (Vec<_>, Vec<_>) = triples.iter().partition(|it| self.stated[graph].contains(*it));
        let [deleted, inserted] = [&present, &absent].map(|it| self.in_graph(graph, &document(it.iter().copied())));
        self.stated[graph] = &self.stated[graph] ^ &triples.iter().cloned().collect();
        prefixed(&format!("DELETE DATA {{ {deleted} }} ; INSERT DATA {{ {inserted} }}"))
    }

    /// Some are new, some are stated and some are inferred.
    fn choose(&mut self, count: usize) -> Vec<String> {
        let mut chosen = Triples::new();
        for _ in 0..count {
            match self.random.usize(..10) {
                0..3 => chosen.extend(self.random.choice(&self.stated[0]).cloned()),
                3 => chosen.extend(self.random.choice(&self.inferred).cloned()),
                _ => chosen.extend(parse(&self.scenario.triples(&mut self.random))),
            }
        }
        chosen.into_iter().collect()
    }

    fn update(&self, text: String) -> RequestBuilder {
        self.request(Method::POST, "/update", "application/sparql-update", text)
    }

    fn step(&mut self) {
        let count = self.random.usize(1..5);
        let triples = self.choose(count);
        match self.random.usize(..16) {
            0 => {
                let (before, update) = (self.stated.clone(), self.toggle(0, &triples));
                let seed = self.in_graph(0, ":a :grows 'text'");
                self.update(format!("{update} ; INSERT DATA {{ {seed} }}")).expect_error(422, "--max-request-memory");
                self.stated = before;
            }
            1 => {
                self.toggle(0, &triples);
                let put = self.request(Method::PUT, self.store(0), "text/turtle", document(&self.stated[0]));
                assert!(put.send().unwrap().status().is_success());
            }
            2 => {
                let number = self.random.usize(..self.scenario.definitions.len());
                self.request(Method::DELETE, &format!("/rules/r{number}"), "text/plain", String::new()).expect(204);
                let update = self.toggle(0, &triples);
                std::thread::scope(|scope| {
                    scope.spawn(|| self.update(update).expect(200));
                    self.define(number);
                });
            }
            3..7 => {
                let updates: Vec<_> = self.choose(8).chunks(2).map(|triples| self.toggle(0, triples)).collect();
                let this = &*self;
                std::thread::scope(|scope| {
                    updates.into_iter().for_each(|it| _ = scope.spawn(move || this.update(it).expect(200)))
                });
            }
            choice => {
                let update = self.toggle(usize::from(self.is_apart && choice < 10), &triples);
                self.update(update).expect(200);
            }
        }
    }

    fn triples(&self, request: RequestBuilder) -> Triples {
        let reply = request.header("accept", "application/n-triples").send().unwrap();
        if reply.status() == 404 { Triples::new() } else { parse(&reply.text().unwrap()) }
    }

    /// Returns how many inferences have gone since the last check.
    fn check(&mut self, judge: &Judge, subscriber: &mut Subscriber, context: &str) -> usize {
        let inferred = judge.given(&self.stated[0]);
        let (shown, pattern) = (usize::from(self.is_apart), self.in_graph(1, "?s ?p ?o"));
        let query = |text: String| self.request(Method::POST, "/query", "application/sparql-query", prefixed(&text));
        let (actual, expected) =
            (self.triples(query(format!("CONSTRUCT {{ ?s ?p ?o }} {{ {pattern} }}"))), &inferred | &self.stated[shown]);
        let (missing, surplus) = (document(&(&expected - &actual)), document(&(&actual - &expected)));
        assert!(
            actual == expected,
            "{context}\nmissing:\n{missing}surplus:\n{surplus}stated:\n{}",
            document(&self.stated[0])
        );
        let rows = query(format!("SELECT * {{ {pattern} }}")).header("accept", "application/json").expect(200).rows();
        assert_eq!(rows.len(), expected.len(), "{context}: a triple appears twice");
        subscriber.reach(&rows);
        for graph in 0..=shown {
            let export = self.request(Method::GET, self.store(graph), "text/plain", String::new());
            assert_eq!(self.triples(export), self.stated[graph], "{context}");
        }
        let gone = self.inferred.iter().filter(|triple| !expected.contains(*triple)).count();
        self.inferred = inferred.into_iter().collect();
        gone
    }

    fn subscribe(&self) -> Subscriber {
        Subscriber::at(&self.host.address(), &prefixed(&format!("SELECT * {{ {} }}", self.in_graph(1, "?s ?p ?o"))))
    }
}

/// `TRIPLEWIRE_RULE_SEEDS` asks for more seeds.
fn run(scenario: &Scenario) {
    install_tls_provider();
    let seeds = std::env::var("TRIPLEWIRE_RULE_SEEDS").map_or(6, |seeds| seeds.parse().unwrap());
    let (judge, mut gone) = (Judge::new(&scenario.strata), 0);
    for seed in 0..seeds {
        let host = match seed % 3 {
            0 => Host::Process(None, tempfile::tempdir().unwrap()),
            1 => Host::embedded(40),
            _ => Host::embedded(600),
        };
        let (client, random) = (Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(), Rng::with_seed(seed));
        let mut trial = Trial {
            scenario,
            host,
            client,
            random,
            is_apart: seed % 2 == 1,
            stated: Default::default(),
            inferred: Vec::new(),
        };
        trial.host.restart();
        let first: Triples = trial.choose(10).into_iter().chain(parse(scenario.start)).collect();
        let update = trial.toggle(0, &Vec::from_iter(first));
        trial.update(update).expect(200);
        let mut subscriber = trial.subscribe();
        (0..scenario.definitions.len()).for_each(|number| trial.define(number));
        let graphs = if trial.is_apart { ["urn:from", "urn:into"] } else { ["default"; 2] };
        let endless = json!({ "rules": prefixed(ENDLESS), "from": graphs[0], "into": graphs[1] });
        trial.request(Method::PUT, "/rules/endless", "application/json", endless.to_string()).expect(201);
        for commit in 0..COMMITS {
            gone += trial.check(&judge, &mut subscriber, &format!("seed {seed}, commit {commit}"));
            trial.step();
            if commit % 8 == 7 {
                trial.host.restart();
                subscriber = trial.subscribe();
            }
        }
    }
    assert!(gone > 20, "only {gone} inferences were ever taken back");
}

#[test]
fn rdfs_stays_exact() {
    run(&scenarios::rdfs());
}

#[test]
fn owl_rl_stays_exact() {
    run(&scenarios::owl_rl());
}

#[test]
fn recursion_negation_and_aggregates_stay_exact() {
    run(&scenarios::queries());
}

#[test]
fn negation_over_an_ontology_stays_exact() {
    run(&scenarios::layered());
}

#[test]
fn shacl_rules_stay_exact() {
    run(&scenarios::shacl());
}
