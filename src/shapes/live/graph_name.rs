//! The names of the hidden graphs that hold reports.
//!
//! Such a name lists the graphs that its shapes check. So the name alone says who may read the report, on any node and at
//! any time, even after the shapes have been replaced by others.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::rdf::Term;
use crate::store::{GraphSet, hidden_graph, is_hidden};

const REPORT: &str = "report:";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b':').remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// `data` is a list of graphs, or all of them.
pub(crate) fn report_graph(name: &str, data: &GraphSet) -> Term {
    let parameter = |graph: &Term| format!("graph={}", utf8_percent_encode(&graph.text(), ESCAPED));
    hidden_graph(&match data.listed() {
        Some([only]) if only.is_default_graph() => format!("{REPORT}{name}"),
        Some(graphs) => format!("{REPORT}{name}?{}", graphs.iter().map(parameter).sorted().join("&")),
        None => format!("{REPORT}{name}?all"),
    })
}

/// If the graph is a report's, the graphs that it takes to read it.
pub(crate) fn reported_graphs(graph: &Term) -> Option<GraphSet> {
    let (iri, start) = (is_hidden(graph).then(|| graph.text())?, hidden_graph(REPORT).text());
    let named = |parameter: &str| {
        let iri = percent_decode_str(parameter.strip_prefix("graph=")?).decode_utf8().ok()?;
        Some(if iri.is_empty() { Term::default_graph().clone() } else { Term::iri(&iri) })
    };
    Some(match iri.strip_prefix(start.as_str())?.split_once('?').map_or("graph=", |(_, parameters)| parameters) {
        "all" => GraphSet::all(),
        parameters => GraphSet::new(parameters.split('&').map(named).collect::<Option<Vec<_>>>()?, []),
    })
}

/// For the name of a report on the default graph, the name that it has if that graph is the union of all.
pub(crate) fn on_all_graphs(graph: &Term) -> Option<Term> {
    let iri = reported_graphs(graph).map(|_| graph.text()).filter(|iri| !iri.contains('?'))?;
    Some(Term::iri(&format!("{iri}?all")))
}
