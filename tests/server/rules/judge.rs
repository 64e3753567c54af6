//! Inference the slow, plain way: Oxigraph runs each stratum's CONSTRUCT queries until they give nothing new.

use std::collections::BTreeSet;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::GraphName;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;

use super::prefixed;

/// Each in N-Triples, without its dot.
pub type Triples = BTreeSet<String>;

pub struct Judge(Vec<Vec<spargebra::Query>>);

pub fn parse(turtle: &str) -> Triples {
    let text = prefixed(turtle);
    RdfParser::from_format(RdfFormat::Turtle).for_slice(&text).map(|quad| quad.unwrap().to_string()).collect()
}

pub fn document<'a>(triples: impl IntoIterator<Item = &'a String>) -> String {
    triples.into_iter().map(|triple| format!("{triple} .\n")).collect()
}

impl Judge {
    pub fn new(strata: &[Vec<&str>]) -> Self {
        let parse = |rule: &&str| spargebra::SparqlParser::new().parse_query(&prefixed(rule)).unwrap();
        Self(strata.iter().map(|rules| rules.iter().map(parse).collect()).collect())
    }

    /// The graph `:stated` has the stated triples alone.
    pub fn closure(&self, stated: &Triples) -> Triples {
        let store = Store::new().unwrap();
        let text = prefixed(&format!("{0} :stated {{ {0} }}", document(stated)));
        store.load_from_slice(RdfFormat::TriG, &text).unwrap();
        let mut closure = stated.clone();
        for rules in &self.0 {
            let mut before = None;
            while before.replace(closure.len()) != Some(closure.len()) {
                for rule in rules {
                    let results = SparqlEvaluator::new().for_query(rule.clone()).on_store(&store).execute().unwrap();
                    let QueryResults::Graph(triples) = results else { panic!("{rule} is no CONSTRUCT") };
                    let new: Vec<_> = triples.map(Result::unwrap).filter(|it| closure.insert(it.to_string())).collect();
                    store.extend(new.into_iter().map(|triple| triple.in_graph(GraphName::DefaultGraph))).unwrap();
                }
            }
        }
        closure
    }
}
