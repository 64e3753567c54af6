//! Cases that users of SEPA have reported it to get wrong.

use crate::harness::Broker;
use crate::subscriber::Subscriber;

fn broker() -> Broker {
    Broker::in_memory(&["--prefix", "=urn:", "--prefix", "xsd=http://www.w3.org/2001/XMLSchema#"])
}

#[test]
fn insert_data_into_the_default_graph_notifies() {
    let broker = broker();
    let mut subscriber = Subscriber::new(&broker, "SELECT * { ?s :says ?text }");
    broker.update("INSERT DATA { :ann :says 'hello' }");
    subscriber.expect(&["s=<urn:ann> text=hello"], &[]);
}

#[test]
fn filling_in_one_of_three_optionals_swaps_the_row_in_one_notification() {
    let broker = broker();
    broker.update("INSERT DATA { :ann a :Person ; :name 'Ann' }");
    let query = "SELECT ?name ?mail ?phone { ?p a :Person OPTIONAL { ?p :name ?name } OPTIONAL { ?p :mail ?mail } OPTIONAL { ?p :phone ?phone } }";
    let mut subscriber = Subscriber::new(&broker, query);
    broker.update("INSERT DATA { :ann :phone '123' }");
    subscriber.expect(&["name=Ann phone=123"], &["name=Ann"]);
}

#[test]
fn ask_reports_each_flip_and_nothing_else() {
    let broker = broker();
    let (yes, no) = ("boolean=true^^boolean", "boolean=false^^boolean");
    let mut subscriber = Subscriber::new(&broker, "ASK { ?door :is :open }");
    assert_eq!(subscriber.state(), [no]);
    for _ in 0..2 {
        broker.update("INSERT DATA { :front :is :open }");
        broker.update("INSERT DATA { :back :is :open }");
        broker.update("DELETE WHERE { ?door :is :open }");
        subscriber.expect(&[yes], &[no]);
        subscriber.expect(&[no], &[yes]);
    }
}

#[test]
fn a_value_behind_a_blank_node_can_be_replaced() {
    let broker = broker();
    broker.update("INSERT DATA { :sensor :result [ :value 'old' ] }");
    let mut subscriber =
        Subscriber::new(&broker, "SELECT ?node ?value { :sensor :result ?node . ?node :value ?value }");
    let before = subscriber.state().remove(0);
    broker.update("DELETE { ?node :value ?old } INSERT { ?node :value 'new' } WHERE { :sensor :result ?node . ?node :value ?old }");
    subscriber.expect(&[&before.replace("=old", "=new")], &[&before]);
}

#[test]
fn numbers_come_back_as_written_and_compare_as_numbers() {
    let broker = broker();
    let query = "SELECT ?n { :s :p ?n FILTER(?n = 1 || ?n = 1.5) }";
    let mut subscriber = Subscriber::new(&broker, query);
    broker.update("INSERT DATA { :s :p '01'^^xsd:int, 1.50, 2 }");
    let written = ["n=01^^int", "n=1.50^^decimal"];
    subscriber.expect(&written, &[]);
    assert_eq!(broker.select(query), written);
}

#[test]
fn duplicates_and_language_tags_count() {
    let broker = broker();
    broker.update("INSERT DATA { :a :label 'chat'@en }");
    let mut subscriber = Subscriber::new(&broker, "SELECT ?label { ?s :label ?label }");
    broker.update("INSERT DATA { :b :label 'chat'@en }");
    subscriber.expect(&["label=chat@en"], &[]);
    broker.update("DELETE DATA { :a :label 'chat'@en } ; INSERT DATA { :a :label 'chat'@fr }");
    subscriber.expect(&["label=chat@fr"], &["label=chat@en"]);
}
