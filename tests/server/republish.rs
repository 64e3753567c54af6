//! Putting a document again, as a harvester does every night.

use crate::harness::{Broker, Expect};
use crate::subscriber::Subscriber;

const GRAPH: &str = "/store?graph=urn:catalogue";

fn catalogue(size: impl Fn(usize) -> usize) -> String {
    let dataset = |n| {
        format!(
            ":d{n} :contact [ :name 'Desk' ] ; :keywords ('a' 'b') ;
               :file [ :format :csv ; :size {} ; :check [ :by :md5 ] ], [ :format :zip ] .\n",
            size(n)
        )
    };
    format!("PREFIX : <urn:x:>\n{}", (0..1000).map(dataset).collect::<String>())
}

#[test]
fn subscribers_get_only_what_changed_also_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    Broker::on_disk(folder.path(), &[]).put(GRAPH, "text/turtle", catalogue(|n| n)).expect(201);
    let broker = Broker::on_disk(folder.path(), &[]);
    let mut all = Subscriber::new(&broker, "SELECT ?s ?p ?o { GRAPH <urn:catalogue> { ?s ?p ?o } }");
    assert_eq!(all.state().len(), 14_000);

    broker.put(GRAPH, "text/turtle", catalogue(|n| n)).expect(204);
    let exported = broker.get(GRAPH).header("accept", "application/n-triples").expect(200).body;
    broker.put(GRAPH, "application/n-triples", exported).expect(204);
    broker.put(GRAPH, "text/turtle", catalogue(|n| if n == 500 { 7 } else { n })).expect(204);

    let change = all.next();
    let node = change.removed[0].split(' ').next().unwrap();
    assert_eq!(change.removed, [format!("{node} p=<urn:x:size> o=500^^integer")]);
    assert_eq!(change.added, [format!("{node} p=<urn:x:size> o=7^^integer")]);
}

#[test]
fn a_document_is_not_tied_to_another_graph() {
    let broker = Broker::in_memory(&[]);
    broker.update("INSERT DATA { GRAPH <urn:catalogue> { _:a <urn:p> 1 } GRAPH <urn:other> { _:a <urn:secret> 2 } }");
    broker.put(GRAPH, "text/turtle", "[] <urn:p> 1 .").expect(204);
    assert!(broker.ask("ASK { GRAPH <urn:catalogue> { ?a <urn:p> 1 } GRAPH <urn:other> { ?b <urn:secret> 2 } }"));
    assert!(!broker.ask("ASK { GRAPH <urn:catalogue> { ?a <urn:p> 1 } GRAPH <urn:other> { ?a <urn:secret> 2 } }"));
}

#[test]
fn a_whole_dataset_keeps_its_blank_graph_names() {
    let broker = Broker::in_memory(&[]);
    let dataset = |value| format!("_:g {{ _:a <urn:p> {value} }} <urn:h> {{ _:a <urn:in> _:g }}");
    broker.put("/store", "application/trig", dataset(1)).expect(204);
    let mut all = Subscriber::new(&broker, "SELECT ?g ?s ?o { GRAPH ?g { ?s ?p ?o } }");
    broker.put("/store", "application/trig", dataset(1)).expect(204);
    broker.put("/store", "application/trig", dataset(2)).expect(204);
    let change = all.next();
    assert_eq!(change.added, [change.removed[0].replace("o=1^", "o=2^")]);
    assert_eq!(change.removed.len(), 1);
}
