//! SHACL shapes: their modes, their reports, and every way in which they can refuse data.

mod commands;
mod generate;
mod judge;
mod modes;
mod property;
mod rights;
mod routes;
mod suite;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::vocab::rdf;
use oxigraph::model::{Graph, NamedNode, NamedOrBlankNodeRef, TermRef, Triple};
use reqwest::blocking::RequestBuilder;
use triplewire::broker::{Broker as Handle, Config};
use triplewire::http::{Options, Server};

use crate::harness::{Broker, Expect};

const SH: &str = "http://www.w3.org/ns/shacl#";
pub const PREFIXES: &str = "PREFIX : <urn:>\nPREFIX sh: <http://www.w3.org/ns/shacl#>
PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\nPREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>\n";

/// Whatever has a temperature has just one, and that is an integer.
pub const TEMPERATURES: &str =
    ":Sensor sh:targetSubjectsOf :temp ; sh:property [ sh:path :temp ; sh:datatype xsd:integer ; sh:maxCount 1 ] .";

/// `path` is a name, and perhaps parameters.
pub fn define(broker: &Broker, path: &str, turtle: &str) -> RequestBuilder {
    broker.put(&format!("/shapes/{path}"), "text/turtle", [PREFIXES, turtle].concat())
}

pub fn update(broker: &Broker, text: &str) -> RequestBuilder {
    broker.update_request(&[PREFIXES, text].concat())
}

/// The results of a report in short: focus node, value and component.
#[track_caller]
pub fn report(broker: &Broker, name: &str) -> Vec<String> {
    results(&fetch(broker.get(&format!("/shapes/{name}/report"))), &["focusNode", "value", "sourceConstraintComponent"])
}

#[track_caller]
fn fetch(request: RequestBuilder) -> Graph {
    parse(&request.header("accept", "application/n-triples").expect(200).body, RdfFormat::NTriples, "urn:base")
}

fn parse(text: &str, format: RdfFormat, base: &str) -> Graph {
    let parser = RdfParser::from_format(format).with_base_iri(base).unwrap();
    parser.for_slice(text).map(|quad| Triple::from(quad.unwrap())).collect()
}

fn sh(name: &str) -> NamedNode {
    NamedNode::new_unchecked([SH, name].concat())
}

fn node(term: TermRef<'_>) -> NamedOrBlankNodeRef<'_> {
    match term {
        TermRef::NamedNode(iri) => iri.into(),
        TermRef::BlankNode(blank) => blank.into(),
        _ => panic!("{term} is no node"),
    }
}

/// A line of these members for each result of the graph's report, sorted. It checks `sh:conforms` too.
#[track_caller]
fn results(graph: &Graph, members: &[&str]) -> Vec<String> {
    let report = graph.subject_for_predicate_object(rdf::TYPE, &sh("ValidationReport")).unwrap();
    let line = |result| {
        let values = |name: &&str| {
            let values = graph.objects_for_subject_predicate(node(result), &sh(name));
            let mut values: Vec<_> = values.map(|it| show(graph, it, *name == "resultPath")).collect();
            values.sort();
            if values.is_empty() { "-".into() } else { values.join(",") }
        };
        members.iter().map(values).collect::<Vec<_>>().join(" ")
    };
    let mut lines: Vec<_> = graph.objects_for_subject_predicate(report, &sh("result")).map(line).collect();
    lines.sort();
    let verdicts: Vec<_> =
        graph.objects_for_subject_predicate(report, &sh("conforms")).map(|it| show(graph, it, false)).collect();
    assert_eq!(verdicts, [lines.is_empty().to_string()]);
    lines
}

/// Blank nodes have no labels here. Those of a path are told by their triples.
fn show(graph: &Graph, term: TermRef<'_>, is_path: bool) -> String {
    match term {
        TermRef::BlankNode(blank) if is_path => {
            let triples = graph.triples_for_subject(blank);
            let mut parts: Vec<_> =
                triples.map(|it| format!("{} {}", it.predicate, show(graph, it.object, true))).collect();
            parts.sort();
            format!("[{}]", parts.join(";"))
        }
        TermRef::BlankNode(_) => "[]".into(),
        TermRef::NamedNode(iri) => match iri.as_str().strip_prefix(SH) {
            Some(name) => name.trim_end_matches("ConstraintComponent").into(),
            None => iri.as_str().strip_prefix("urn").map_or_else(|| iri.to_string(), Into::into),
        },
        TermRef::Literal(literal)
            if ["#integer", "#boolean"].iter().any(|it| literal.datatype().as_str().ends_with(it)) =>
        {
            literal.value().into()
        }
        _ => term.to_string(),
    }
}

/// A broker in this process, which takes blank nodes by their labels and any configuration.
struct Embedded {
    handle: Handle,
    url: String,
    client: reqwest::blocking::Client,
    runtime: tokio::runtime::Runtime,
}

impl Embedded {
    fn start(config: Config) -> Self {
        crate::harness::install_tls_provider();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let handle = runtime.block_on(Handle::start(config)).unwrap();
        let options = Options { listen: vec!["127.0.0.1:0".parse().unwrap()], ..Options::default() };
        let server = runtime.block_on(async { Server::bind(options) }).unwrap();
        let url = format!("http://{}", server.addresses()[0]);
        runtime.spawn(server.serve(handle.clone(), std::future::pending()));
        Self { handle, url, client: reqwest::blocking::Client::builder().no_proxy().build().unwrap(), runtime }
    }

    fn define(&self, path: &str, turtle: &str) -> RequestBuilder {
        self.client.put(format!("{}/shapes/{path}", self.url)).body(turtle.to_owned())
    }

    #[track_caller]
    fn report(&self, name: &str) -> Graph {
        fetch(self.client.get(format!("{}/shapes/{name}/report", self.url)))
    }
}

fn json_ld() -> RdfFormat {
    RdfFormat::from_extension("jsonld").unwrap()
}
