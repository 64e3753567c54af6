//! The baseline: SEPA's algorithm on Oxigraph's memory store. After each update, every subscription is evaluated
//! again and compared with its last result. Queries are parsed once, and only rows that changed are encoded.

use std::io::Write;

use foldhash::HashMap;
use oxigraph::io::RdfFormat;
use oxigraph::model::Term;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;
use parking_lot::Mutex;
use serde_json::json;
use spargebra::{Query, SparqlParser};
use tokio::task::block_in_place;

use super::protocol::{Feed, Service};
use crate::Result;
use crate::client::{JsonTerm, Row, TRIPLE_VARIABLES, boolean_term};

pub struct Baseline {
    store: Store,
    subscriptions: Mutex<Vec<Subscription>>,
}

struct Subscription {
    query: Query,
    last: Option<Table>,
    feed: Feed,
}

#[derive(Default)]
struct Table {
    variables: Vec<String>,
    counts: HashMap<Vec<Option<Term>>, usize>,
}

impl Baseline {
    pub fn new() -> Result<Self> {
        Ok(Self { store: Store::new()?, subscriptions: Mutex::default() })
    }

    fn evaluate(&self, query: &Query) -> Result<Table> {
        let mut table = Table::default();
        match SparqlEvaluator::new().for_query(query.clone()).on_store(&self.store).execute()? {
            QueryResults::Solutions(solutions) => {
                table.variables = solutions.variables().iter().map(|variable| variable.as_str().into()).collect();
                for solution in solutions {
                    *table.counts.entry(solution?.values().to_vec()).or_default() += 1;
                }
            }
            QueryResults::Boolean(answer) => {
                table.variables = vec!["boolean".into()];
                table.counts.insert(vec![Some(boolean_term(answer))], 1);
            }
            QueryResults::Graph(triples) => {
                table.variables = TRIPLE_VARIABLES.map(String::from).into();
                for triple in triples {
                    let triple = triple?;
                    let terms = [triple.subject.into(), triple.predicate.into(), triple.object];
                    table.counts.insert(terms.map(Some).into(), 1);
                }
            }
        }
        Ok(table)
    }

    fn refresh(&self, subscription: &mut Subscription) -> Result {
        let new = self.evaluate(&subscription.query)?;
        let is_first = subscription.last.is_none();
        let old = subscription.last.take().unwrap_or_default();
        let (added, removed) = (new.rows_not_in(&old), old.rows_not_in(&new));
        if is_first || !added.is_empty() || !removed.is_empty() {
            subscription.feed.notify(&json_items(&new.variables)?, json_items(&added)?, json_items(&removed)?)?;
        }
        subscription.last = Some(new);
        Ok(())
    }

    fn change_and_refresh(&self, change: impl FnOnce() -> Result) -> Result {
        block_in_place(|| {
            let mut subscriptions = self.subscriptions.lock();
            change()?;
            subscriptions.iter_mut().try_for_each(|subscription| self.refresh(subscription))
        })
    }
}

impl Service for Baseline {
    fn load(&self, turtle: &str) -> Result {
        self.change_and_refresh(|| Ok(self.store.load_from_slice(RdfFormat::Turtle, turtle)?))
    }

    fn update(&self, sparql: &str) -> Result {
        let update = SparqlEvaluator::new().parse_update(sparql)?;
        self.change_and_refresh(|| Ok(update.on_store(&self.store).execute()?))
    }

    fn query(&self, sparql: &str) -> Result<Vec<u8>> {
        // This algorithm has no clock, so the rows of a time window only leave when it is made to look again.
        if sparql.contains("NOW()") {
            self.change_and_refresh(|| Ok(()))?;
        }
        let query = SparqlParser::new().parse_query(sparql)?;
        let table = self.evaluate(&query)?;
        let mut body = Vec::new();
        match query {
            Query::Select { .. } => {
                let (variables, rows) = (&table.variables, table.rows_not_in(&Table::default()));
                write!(body, "{}", json!({ "head": { "vars": variables }, "results": { "bindings": rows } }))?;
            }
            Query::Ask { .. } => {
                let answer = table.counts.contains_key(&vec![Some(boolean_term(true))]);
                write!(body, "{}", json!({ "head": {}, "boolean": answer }))?;
            }
            Query::Construct { .. } | Query::Describe { .. } => {
                for triple in table.counts.keys() {
                    triple.iter().flatten().try_for_each(|term| write!(body, "{term} "))?;
                    writeln!(body, ".")?;
                }
            }
        }
        Ok(body)
    }

    fn subscribe(&self, sparql: &str, feed: Feed) -> Result {
        let mut subscription = Subscription { query: SparqlParser::new().parse_query(sparql)?, last: None, feed };
        block_in_place(|| {
            let mut subscriptions = self.subscriptions.lock();
            self.refresh(&mut subscription)?;
            subscriptions.push(subscription);
            Ok(())
        })
    }
}

impl Table {
    fn rows_not_in(&self, other: &Self) -> Vec<Row> {
        let surplus = self.counts.iter().flat_map(|(terms, count)| {
            std::iter::repeat_n(terms, count.saturating_sub(other.counts.get(terms).copied().unwrap_or(0)))
        });
        let binding = |(name, term): (&String, &Option<Term>)| Some((name.clone(), JsonTerm::from(term.as_ref()?)));
        surplus.map(|terms| self.variables.iter().zip(terms).filter_map(binding).collect()).collect()
    }
}

fn json_items(items: &[impl serde::Serialize]) -> Result<String> {
    Ok(items.iter().map(serde_json::to_string).collect::<serde_json::Result<Vec<_>>>()?.join(","))
}
