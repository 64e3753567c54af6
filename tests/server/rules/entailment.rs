//! The W3C's tests of SPARQL's entailment regimes, for RDFS and for OWL 2 RL.

use std::path::Path;

use oxigraph::sparql::results::{
    QueryResultsFormat, QueryResultsParser, QueryResultsSerializer, SliceQueryResultsParserOutput,
};
use serde_json::{Value, json};

use super::{define, undefine};
use crate::harness::{Broker, Expect, rows, say, shared};

/// The tests whose answers differ, each with its ruleset and the reason.
const EXCEPTIONS: &[(&str, &str, &str)] = &[];

const BASE: &str = "http://example.org/";

fn load(broker: &Broker, file: &Path) {
    let text = format!("@base <{BASE}> . {}", std::fs::read_to_string(file).unwrap());
    broker.put("/store?default", "text/turtle", text).send().unwrap().error_for_status().unwrap();
}

/// The rows or the boolean, with every blank node alike.
fn answer(results: &Value) -> Vec<String> {
    let unlabelled = |row: String| regex::Regex::new(r"_:\S+").unwrap().replace_all(&row, "_:").into_owned();
    let in_order = |row: String| {
        let mut cells: Vec<_> = row.split(' ').collect();
        cells.sort_unstable();
        cells.join(" ")
    };
    let mut rows = results.get("boolean").map_or_else(|| rows(results), |boolean| vec![boolean.to_string()]);
    rows = rows.into_iter().map(unlabelled).map(in_order).collect();
    rows.sort();
    rows
}

fn expected(file: &Path) -> Value {
    let (text, writer) = (std::fs::read(file).unwrap(), QueryResultsSerializer::from_format(QueryResultsFormat::Json));
    match QueryResultsParser::from_format(QueryResultsFormat::Xml).for_slice(&text).unwrap() {
        SliceQueryResultsParserOutput::Boolean(boolean) => json!({ "boolean": boolean }),
        SliceQueryResultsParserOutput::Solutions(solutions) => {
            let mut json = writer.serialize_solutions_to_writer(Vec::new(), solutions.variables().to_vec()).unwrap();
            solutions.for_each(|solution| json.serialize(&solution.unwrap()).unwrap());
            serde_json::from_slice(&json.finish().unwrap()).unwrap()
        }
    }
}

#[test]
fn the_w3c_tests_of_rdfs_and_owl_rl_pass() {
    let Some(folder) = shared("data/w3c/sparql/sparql11/entailment") else { return };
    let (broker, mut failed) = (Broker::in_memory(&[]), Vec::new());
    for (ruleset, regime) in
        [("rdfs", "ent:RDFS"), ("owl-rl", "ent:OWL-RDF-Based ; sd:EntailmentProfile/rdf:rest*/rdf:first? pr:RL")]
    {
        load(&broker, &folder.join("manifest.ttl"));
        let tests = broker.select(&format!(
            "PREFIX mf: <http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#> PREFIX qt: <http://www.w3.org/2001/sw/DataAccess/tests/test-query#>
             PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> PREFIX ent: <http://www.w3.org/ns/entailment/>
             PREFIX pr: <http://www.w3.org/ns/owl-profile/> PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>
             SELECT DISTINCT ?test ?data ?query ?result {{ [] mf:entries/rdf:rest*/rdf:first ?test . ?test mf:result ?result ;
                 mf:action [ qt:data ?data ; qt:query ?query ; sd:entailmentRegime/rdf:rest*/rdf:first? {regime} ] }}"
        ));
        assert!(tests.len() > 20, "{tests:?}");
        define(&broker, "r", &json!({ "ruleset": ruleset })).expect(201);
        for test in &tests {
            let parts: Vec<_> =
                test.split(' ').map(|cell| cell.trim_end_matches('>').rsplit(['/', '#']).next().unwrap()).collect();
            load(&broker, &folder.join(parts[1]));
            let query = broker.query_request(&std::fs::read_to_string(folder.join(parts[2])).unwrap());
            let actual = answer(&query.header("accept", "application/json").expect(200).json());
            let expected = answer(&expected(&folder.join(parts[3])));
            if (actual == expected) == EXCEPTIONS.iter().any(|it| (it.0, it.1) == (parts[0], ruleset)) {
                failed.push(format!("{} under {ruleset}: {actual:?}, where the suite has {expected:?}", parts[0]));
            }
        }
        let excepted = EXCEPTIONS.iter().filter(|it| it.1 == ruleset).count();
        say(&format!("{ruleset}: {} entailment tests, {excepted} of them exceptions", tests.len()));
        undefine(&broker, "r");
    }
    assert!(failed.is_empty(), "these fail, or pass and are listed as exceptions:\n{}", failed.join("\n"));
}
