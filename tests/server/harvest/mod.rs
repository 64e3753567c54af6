//! Crawls of sites that the tests serve on loopback.

mod bounds;
mod council;
mod hostile;
pub mod life;
mod manners;
mod publishing;
pub mod site;

use serde_json::{Value, json};

use self::site::Site;
use crate::harness::{Broker, Expect};
use crate::mirrors::LOOPBACK;
use crate::sources::{define, run};

/// A source that crawls the site without pauses, with the members of `more` in its `crawl`.
pub fn source(site: &Site, more: Value) -> Value {
    let mut crawl = json!({ "start": [site.url("/")], "delay": "PT0S" });
    crawl.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    json!({ "crawl": crawl })
}

/// A broker with that source, named `web`.
fn crawler(site: &Site, more: Value) -> Broker {
    let broker = Broker::in_memory(&LOOPBACK);
    define(&broker, "web", &source(site, more)).expect(201);
    broker
}

/// Makes a run, and gives the report of its crawl.
#[track_caller]
fn crawl(broker: &Broker) -> Value {
    run(broker, "web").expect(200).json()["crawl"].take()
}

/// The paths of the graphs that have data.
#[track_caller]
pub fn harvested(broker: &Broker, site: &Site) -> Vec<String> {
    let rows = broker.select("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }");
    let mut paths: Vec<_> = rows.iter().map(|row| row[3..row.len() - 1].replace(&site.url(""), "")).collect();
    paths.sort();
    paths
}

#[track_caller]
fn assert_fault(report: &Value, path: &str, cause: &str) {
    let is_it = |fault: &Value| {
        fault["url"].as_str().unwrap().ends_with(path) && fault["error"].as_str().unwrap().contains(cause)
    };
    assert!(report["faults"].as_array().unwrap().iter().any(is_it), "{path}, {cause}: {report:#}");
}
