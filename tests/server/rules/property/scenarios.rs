//! Definitions, the same rules in strata for the judge, and the triples that commits are made of.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::rules::judge::SHORTCUTS;
use crate::rules::of_queries;

pub struct Scenario {
    pub definitions: Vec<Value>,
    pub strata: Vec<Vec<&'static str>>,
    /// Turtle that is stated at first.
    pub start: &'static str,
    /// Turtle in which each `%x` is one of a few nodes, `%C` a class, `%p` a property, `%l` a list's cell and `%n` a number.
    forms: &'static [&'static str],
}

impl Scenario {
    pub fn triples(&self, random: &mut Rng) -> String {
        let mut parts = random.choice(self.forms).unwrap().split('%');
        let first = parts.next().unwrap().to_owned();
        let fill = |part: &str| match part.split_at(1) {
            ("n", rest) => format!("{}{rest}", random.usize(..4)),
            (sort, rest) => format!(":{sort}{}{rest}", random.usize(..if sort == "x" { 5 } else { 3 })),
        };
        first + &parts.map(fill).collect::<String>() + " ."
    }
}

fn ruleset(text: &'static str) -> Vec<&'static str> {
    text.lines().filter(|line| line.starts_with("CONSTRUCT")).collect()
}

const RDFS: &str = include_str!("../../../../src/rules/sets/rdfs.rq");

pub fn rdfs() -> Scenario {
    Scenario {
        definitions: vec![json!({ "ruleset": "rdfs" })],
        strata: vec![ruleset(RDFS)],
        start: "",
        forms: &[
            "%x a %C",
            "%x %p %x",
            "%x %p %n",
            "%C rdfs:subClassOf %C",
            "%C rdfs:subClassOf %C",
            "%p rdfs:subPropertyOf %p",
            "%p rdfs:domain %C",
            "%p rdfs:range %C",
            ":p2 rdfs:subPropertyOf rdfs:subClassOf",
            "%C :p2 %C",
        ],
    }
}

/// The rules that the broker makes from lists, as the specification has them.
const MORE_OF_OWL: [&str; 8] = [
    "CONSTRUCT { ?x a ?c } { GRAPH :stated { ?c owl:intersectionOf (?d ?e) } ?x a ?d, ?e }",
    "CONSTRUCT { ?x a ?d, ?e } { GRAPH :stated { ?c owl:intersectionOf (?d ?e) } ?x a ?c }",
    "CONSTRUCT { ?c rdfs:subClassOf ?d, ?e } { GRAPH :stated { ?c owl:intersectionOf (?d ?e) } }",
    "CONSTRUCT { ?d rdfs:subClassOf ?c . ?e rdfs:subClassOf ?c } { GRAPH :stated { ?c owl:unionOf (?d ?e) } }",
    "CONSTRUCT { ?x a ?c . ?y a ?c } { GRAPH :stated { ?c owl:oneOf (?x ?y) } }",
    "CONSTRUCT { ?x ?p ?z } { GRAPH :stated { ?p owl:propertyChainAxiom (?q ?r) } ?x ?q ?y . ?y ?r ?z }",
    "CONSTRUCT { ?x owl:sameAs ?y } { GRAPH :stated { ?c owl:hasKey (?p ?q) } ?x a ?c ; ?p ?a ; ?q ?b . ?y a ?c ; ?p ?a ; ?q ?b FILTER(?x != ?y) }",
    "CONSTRUCT { ?y owl:sameAs ?z } { ?c owl:maxCardinality 1 ; owl:onProperty ?p . ?u a ?c ; ?p ?y, ?z FILTER(?y != ?z) }",
];

pub fn owl_rl() -> Scenario {
    Scenario {
        definitions: vec![json!({ "ruleset": "owl-rl" })],
        strata: vec![
            [ruleset(include_str!("../../../../src/rules/sets/owl-rl.rq")), SHORTCUTS.into(), MORE_OF_OWL.into()]
                .concat(),
        ],
        start: ":classes rdf:first :C0 ; rdf:rest :c . :c rdf:first :C1 ; rdf:rest () .
            :properties rdf:first :p0 ; rdf:rest :p . :p rdf:first :p1 ; rdf:rest () .
            :nodes rdf:first :x0 ; rdf:rest :n . :n rdf:first :x1 ; rdf:rest () .",
        forms: &[
            "%x a %C",
            "%x a %C",
            "%x %p %x",
            "%x %p %x",
            "%x %p %x",
            "%x owl:sameAs %x",
            "%C rdfs:subClassOf %C",
            "%C owl:equivalentClass %C",
            "%p rdfs:subPropertyOf %p",
            "%p owl:inverseOf %p",
            "%p rdfs:domain %C",
            "%C a owl:Class",
            "%p a owl:TransitiveProperty",
            "%p a owl:SymmetricProperty",
            "%p a owl:FunctionalProperty",
            "%p a owl:InverseFunctionalProperty",
            "%C owl:onProperty %p ; owl:someValuesFrom %C",
            "%C owl:onProperty %p ; owl:allValuesFrom %C",
            "%C owl:onProperty %p ; owl:hasValue %x",
            "%C owl:onProperty %p ; owl:maxCardinality 1",
            ":C2 owl:intersectionOf :classes",
            ":C2 owl:unionOf :classes",
            "%C owl:oneOf :nodes",
            "%p owl:propertyChainAxiom :properties",
            "%C owl:hasKey :properties",
        ],
    }
}

pub fn queries() -> Scenario {
    let strata = vec![
        vec![
            "CONSTRUCT { ?a :reaches ?b } { ?a :link ?b }",
            "CONSTRUCT { ?a :reaches ?c } { ?a :reaches ?b . ?b :reaches ?c }",
            "CONSTRUCT { ?a :near ?b } { ?a (:link|^:link)/:link? ?b FILTER(?a != ?b) }",
            "CONSTRUCT { ?a :upstream ?b } { ?a a :Node ; :link+ ?b . ?b :link* :x0 }",
            "CONSTRUCT { ?a :even ?b } { ?a (:link/:link)+ ?b }",
            "CONSTRUCT { ?a :twice ?double } { { ?a :value ?v } UNION { ?a :link/:value ?v } BIND(2 * ?v AS ?double) }",
            "CONSTRUCT { ?a a :Lit } { ?a a :Node FILTER(?a = :x1 || EXISTS { ?b :link ?a ; a :Lit }) }",
        ],
        vec![
            "CONSTRUCT { ?a a :Acyclic } { ?a a :Node FILTER NOT EXISTS { ?a :reaches ?a } }",
            "CONSTRUCT { ?a :free ?b } { ?a :link ?b MINUS { ?b a :Lit } }",
            "CONSTRUCT { ?a :free ?c } { ?a :free ?b . ?b :link ?c FILTER NOT EXISTS { ?c :value 3 } }",
            "CONSTRUCT { ?a :total ?sum ; :most ?max } { SELECT ?a (SUM(?v) AS ?sum) (MAX(?v) AS ?max) { ?a :reaches ?b . ?b :value ?v } GROUP BY ?a }",
            "CONSTRUCT { ?a :shown ?shown } { ?a a :Node OPTIONAL { ?a :twice ?v FILTER(?v > 1) } BIND(COALESCE(?v, -1) AS ?shown) }",
            "CONSTRUCT { ?a a :Safe } { ?a a :Node FILTER NOT EXISTS { ?a :link ?b FILTER NOT EXISTS { ?b :value [] } } }",
        ],
        vec![
            "CONSTRUCT { :all :acyclic ?count } { SELECT (COUNT(*) AS ?count) { ?a a :Acyclic } }",
            "CONSTRUCT { ?a a :Top } { SELECT ?a { ?a :total ?sum } ORDER BY DESC(?sum) ?a LIMIT 2 }",
            "CONSTRUCT { ?a :stuck ?b } { ?a :reaches ?b FILTER NOT EXISTS { ?a :free+ ?b } }",
        ],
    ];
    Scenario {
        definitions: vec![of_queries(&[&strata[2][..], &strata[0]].concat()), of_queries(&strata[1])],
        strata,
        start: "",
        forms: &["%x :link %x", "%x :link %x", "%x a :Node", "%x :value %n"],
    }
}

/// Each negation reads what RDFS makes of the one before, which only the ontology shows.
pub fn layered() -> Scenario {
    let [idle, spare] = [
        "CONSTRUCT { ?x a :Idle } { ?x a :C0 FILTER NOT EXISTS { ?x :p0 [] } }",
        "CONSTRUCT { ?x :needs :work } { ?x a :C1 FILTER NOT EXISTS { ?x a :Resting } }",
    ];
    Scenario {
        definitions: vec![of_queries(&[spare, idle]), json!({ "ruleset": "rdfs" })],
        strata: vec![ruleset(RDFS), [vec![idle], ruleset(RDFS)].concat(), [vec![spare], ruleset(RDFS)].concat()],
        start: ":Idle rdfs:subClassOf :Resting . :needs rdfs:domain :Busy .",
        forms: &[
            "%x a %C",
            "%x a %C",
            "%x %p %x",
            "%C rdfs:subClassOf %C",
            "%p rdfs:subPropertyOf %p",
            "%p rdfs:range %C",
            ":Idle rdfs:subClassOf :Resting",
        ],
    }
}

/// Commits also take the rules apart, and put them together again.
pub fn shacl() -> Scenario {
    const TAG: &str = "CONSTRUCT { ?x ?p ?o } { GRAPH :stated { ?shape sh:rule ?rule ; sh:targetClass ?class . \
        ?rule sh:subject sh:this ; sh:predicate ?p ; sh:object ?o FILTER(?rule IN (:l0, :l1, :l2)) } ?x a/rdfs:subClassOf* ?class }";
    const BACK: &str = "CONSTRUCT { ?y :p1 ?x } { GRAPH :stated { :S sh:rule :back ; sh:targetSubjectsOf ?p . :back sh:construct [] } ?x ?p [] ; :p0 ?y }";
    const FALLBACK: &str = "CONSTRUCT { ?x :p2 :none } { GRAPH :stated { :T sh:rule :fallback ; sh:targetNode ?x . :fallback sh:construct [] } \
        FILTER NOT EXISTS { GRAPH :stated { ?x :p2 [] } } }";
    Scenario {
        definitions: vec![json!({ "ruleset": "shacl" })],
        strata: vec![vec![TAG, BACK, FALLBACK]],
        start: ":l0 sh:subject sh:this ; sh:predicate :tag ; sh:object :red . :l1 sh:subject sh:this ; sh:predicate rdf:type ; sh:object :C1 .
            :l2 sh:subject sh:this ; sh:predicate :p0 ; sh:object :x0 . :U sh:rule :l0, :l1 . :V sh:rule :l2 .
            :S sh:rule :back . :back sh:construct 'CONSTRUCT { ?y <urn:p1> $this } WHERE { $this <urn:p0> ?y }' . :T sh:rule :fallback .
            :fallback sh:construct 'CONSTRUCT { $this <urn:p2> <urn:none> } WHERE { FILTER NOT EXISTS { $this <urn:p2> ?any } }' .",
        forms: &[
            "%x a %C", "%x a %C", "%x %p %x", "%x %p %x", "%C rdfs:subClassOf %C", ":U sh:targetClass %C", ":V sh:targetClass %C",
            ":V sh:rule %l", ":S sh:targetSubjectsOf %p", ":T sh:targetNode %x",
        ],
    }
}
