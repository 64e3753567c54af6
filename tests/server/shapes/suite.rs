//! The W3C's tests of SHACL Core and SHACL-SPARQL, with no exception.

use std::fs;
use std::path::{Path, PathBuf};

use oxigraph::io::RdfFormat;
use oxigraph::model::{Graph, GraphNameRef, NamedNode, NamedOrBlankNodeRef, TermRef};
use triplewire::broker::{Caller, Config, Write};
use triplewire::rdf::Quad;
use url::Url;

use super::{Embedded, node, parse, results, sh};
use crate::commands_harness::Run;
use crate::harness::{Expect, shared, triplewire};

const MEMBERS: [&str; 8] = [
    "focusNode",
    "resultPath",
    "value",
    "resultSeverity",
    "sourceShape",
    "sourceConstraintComponent",
    "sourceConstraint",
    "resultMessage",
];

struct Test {
    name: String,
    shapes: PathBuf,
    data: PathBuf,
    /// `None` if the shapes must be refused. It has messages only where the test prescribes them.
    expected: Option<Vec<String>>,
    members: &'static [&'static str],
}

fn url(file: &Path) -> String {
    Url::from_file_path(file.canonicalize().unwrap()).unwrap().into()
}

fn read(file: &Path) -> Graph {
    parse(&fs::read_to_string(file).unwrap(), RdfFormat::Turtle, &url(file))
}

fn collect(manifest: &Path, tests: &mut Vec<Test>) {
    let mf =
        |name| NamedNode::new_unchecked(format!("http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#{name}"));
    let sht = |name| NamedNode::new_unchecked(format!("http://www.w3.org/ns/shacl-test#{name}"));
    let file = |iri: TermRef<'_>| Url::parse(iri.to_string().trim_matches(['<', '>'])).unwrap().to_file_path().unwrap();
    let graph = read(manifest);
    graph.triples_for_predicate(&mf("include")).for_each(|it| collect(&file(it.object), tests));
    for entry in graph.triples_for_predicate(&mf("action")) {
        let value =
            |of: NamedOrBlankNodeRef<'_>, predicate| graph.object_for_subject_predicate(of, &predicate).unwrap();
        let [shapes, data] = ["shapesGraph", "dataGraph"].map(|name| file(value(node(entry.object), sht(name))));
        let has_messages = graph.triples_for_predicate(&sh("resultMessage")).next().is_some();
        let members = &MEMBERS[..MEMBERS.len() - usize::from(!has_messages)];
        let expected = value(entry.subject, mf("result")).is_blank_node().then(|| results(&graph, members));
        tests.push(Test { name: entry.subject.to_string(), shapes, data, expected, members });
    }
}

fn tests() -> Vec<Test> {
    let mut tests = Vec::new();
    if let Some(manifest) = shared("data/shacl/manifest.ttl") {
        collect(&manifest, &mut tests);
        // No manifest includes this one.
        collect(&manifest.with_file_name("sparql/component/nodeValidator-001.ttl"), &mut tests);
        assert!(tests.len() >= 121, "only {} tests were found", tests.len());
    }
    tests
}

#[test]
fn the_command_gives_each_expected_report() {
    let mut failures = Vec::new();
    for Test { name, shapes, data, expected, members } in tests() {
        let mut command = triplewire();
        command.args(["validate", "--format", "nt"]).arg(&data);
        if shapes != data {
            command.arg("--shapes").arg(&shapes);
        }
        let done = command.finish("");
        let actual = (done.code != 2).then(|| results(&parse(&done.output, RdfFormat::NTriples, "urn:base"), members));
        if actual != expected {
            failures.push(format!("{name}: {}\n{actual:#?}\ninstead of {expected:#?}", done.errors));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// After each commit the live report must have the very triples of a validation from scratch.
#[test]
fn each_test_is_built_up_and_taken_apart_triple_by_triple() {
    let (broker, mut random) = (Embedded::start(Config::default()), fastrand::Rng::with_seed(1));
    let caller = Caller::trusted();
    let write = |write| broker.runtime.block_on(broker.handle.write(&caller, write)).unwrap();
    let of_results = |graph: &Graph| -> Graph { graph.iter().filter(|it| it.subject.is_blank_node()).collect() };
    for Test { name, shapes, data, expected, members } in tests() {
        let turtle = format!("BASE <{}>\n{}", url(&shapes), fs::read_to_string(&shapes).unwrap());
        let Some(expected) = expected else {
            broker.define("live", &turtle).expect_error(400, "SHACL-SPARQL forbids");
            continue;
        };
        for path in ["live?mode=report", "fresh?mode=none"] {
            let reply = broker.define(path, &turtle).send().unwrap();
            assert!(reply.status().is_success(), "{name}: {:?}", reply.text());
        }
        let mut quads: Vec<Quad> =
            read(&data).iter().map(|it| it.in_graph(GraphNameRef::DefaultGraph).into()).collect();
        quads.sort_by_cached_key(|quad| format!("{quad:?}"));
        for is_building in [true, false] {
            random.shuffle(&mut quads);
            for quad in &quads {
                write(if is_building { Write::Insert } else { Write::Delete }(vec![quad.clone()]));
                let [live, fresh] = ["live", "fresh"].map(|it| broker.report(it));
                assert_eq!(results(&live, &MEMBERS), results(&fresh, &MEMBERS), "{name}, {is_building}, {quad:?}");
                assert_eq!(of_results(&live), of_results(&fresh), "{name}");
            }
            assert!(!is_building || results(&broker.report("live"), members) == expected, "{name}");
        }
    }
}
