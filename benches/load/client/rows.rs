//! Result rows in the form that notifications give them, whatever the form of the query.

use std::collections::{BTreeMap, BTreeSet};

use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::vocab::xsd;
use oxigraph::model::{Literal, Term};
use serde::{Deserialize, Serialize};

use super::Http;
use crate::Result;
use crate::answer::{JSON, N_TRIPLES};

pub const TRIPLE_VARIABLES: [&str; 3] = ["subject", "predicate", "object"];

pub type Row = BTreeMap<String, JsonTerm>;

/// A term of SPARQL's JSON results. Subscribed data has no language tags.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JsonTerm {
    r#type: String,
    value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    datatype: Option<String>,
}

impl From<&Term> for JsonTerm {
    fn from(term: &Term) -> Self {
        let (kind, value, datatype) = match term {
            Term::NamedNode(iri) => ("uri", iri.as_str(), None),
            Term::BlankNode(blank) => ("bnode", blank.as_str(), None),
            Term::Literal(literal) => ("literal", literal.value(), Some(literal.datatype())),
            Term::Triple(_) => unreachable!("no workload has triple terms"),
        };
        let datatype = datatype.filter(|&datatype| datatype != xsd::STRING).map(|datatype| datatype.as_str().into());
        Self { r#type: kind.into(), value: value.into(), datatype }
    }
}

pub fn boolean_term(value: bool) -> Term {
    Literal::from(value).into()
}

#[derive(Deserialize)]
pub(super) struct Results<R> {
    pub(super) results: Bindings<R>,
}

#[derive(Deserialize)]
pub(super) struct Bindings<R> {
    pub(super) bindings: Vec<R>,
}

#[derive(Deserialize)]
struct Answer {
    boolean: bool,
}

/// Runs the query once, and returns its rows in order.
pub async fn fresh_rows(http: &mut Http, query: &str) -> Result<Vec<Row>> {
    use spargebra::Query::{Ask, Construct, Describe, Select};
    let form = spargebra::SparqlParser::new().parse_query(query)?;
    let is_graph = matches!(form, Construct { .. } | Describe { .. });
    let accept = if is_graph { N_TRIPLES } else { JSON };
    let body = http.query(query, accept).await?;
    let mut rows = match form {
        Select { .. } => serde_json::from_slice::<Results<Row>>(body)?.results.bindings,
        Ask { .. } => {
            let answer = boolean_term(serde_json::from_slice::<Answer>(body)?.boolean);
            vec![[("boolean".into(), JsonTerm::from(&answer))].into()]
        }
        Construct { .. } | Describe { .. } => triple_rows(body)?.into_iter().collect(),
    };
    rows.sort_unstable();
    Ok(rows)
}

fn triple_rows(document: &[u8]) -> Result<BTreeSet<Row>> {
    let rows = RdfParser::from_format(RdfFormat::NTriples).for_slice(document).map(|quad| {
        let quad = quad?;
        let terms = [quad.subject.into(), quad.predicate.into(), quad.object];
        Ok(TRIPLE_VARIABLES.into_iter().map(String::from).zip(terms.iter().map(JsonTerm::from)).collect())
    });
    rows.collect()
}
