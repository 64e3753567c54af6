//! Inference the slow, plain way: Oxigraph runs each stratum's CONSTRUCT queries until they give nothing new.

use std::collections::BTreeSet;

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::GraphName;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;

use super::prefixed;

/// Each in N-Triples, without its dot.
pub type Triples = BTreeSet<String>;

/// Rules of OWL that the broker leaves to others. They add nothing to a closure, but may give a stated triple again.
pub const SHORTCUTS: [&str; 3] = [
    "CONSTRUCT { ?x owl:sameAs ?z } { ?x owl:sameAs ?y . ?y owl:sameAs ?z }",
    "CONSTRUCT { ?x a ?d } { ?c owl:equivalentClass|^owl:equivalentClass ?d . ?x a ?c }",
    "CONSTRUCT { ?s ?q ?o } { ?p owl:equivalentProperty|^owl:equivalentProperty ?q . ?s ?p ?o }",
];

/// Each rule comes with whether it is one of those.
pub struct Judge(Vec<Vec<(spargebra::Query, bool)>>);

pub fn parse(turtle: &str) -> Triples {
    let text = prefixed(turtle);
    RdfParser::from_format(RdfFormat::Turtle).for_slice(&text).map(|quad| quad.unwrap().to_string()).collect()
}

pub fn document<'a>(triples: impl IntoIterator<Item = &'a String>) -> String {
    triples.into_iter().map(|triple| format!("{triple} .\n")).collect()
}

impl Judge {
    pub fn new(strata: &[Vec<&str>]) -> Self {
        let parse = |rule: &&str| {
            (spargebra::SparqlParser::new().parse_query(&prefixed(rule)).unwrap(), SHORTCUTS.contains(rule))
        };
        Self(strata.iter().map(|rules| rules.iter().map(parse).collect()).collect())
    }

    /// The triples that rules give, be they stated or not. The graph `:stated` has the stated triples alone.
    pub fn given(&self, stated: &Triples) -> Triples {
        let store = Store::new().unwrap();
        let text = prefixed(&format!("{0} :stated {{ {0} }}", document(stated)));
        store.load_from_slice(RdfFormat::TriG, &text).unwrap();
        let (mut closure, mut given) = (stated.clone(), Triples::new());
        for rules in &self.0 {
            let mut before = None;
            while before.replace(closure.len()) != Some(closure.len()) {
                for (rule, is_shortcut) in rules {
                    let results = SparqlEvaluator::new().for_query(rule.clone()).on_store(&store).execute().unwrap();
                    let QueryResults::Graph(triples) = results else { panic!("{rule} is no CONSTRUCT") };
                    let triples: Vec<_> = triples.map(Result::unwrap).collect();
                    given.extend(
                        triples.iter().map(|it| it.to_string()).filter(|it| !(*is_shortcut && stated.contains(it))),
                    );
                    let new: Vec<_> = triples.into_iter().filter(|it| closure.insert(it.to_string())).collect();
                    store.extend(new.into_iter().map(|triple| triple.in_graph(GraphName::DefaultGraph))).unwrap();
                }
            }
        }
        given
    }
}
