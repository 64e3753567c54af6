//! What text means, judged by spargebra alone on plainer text that it reads correctly.

use regex::Regex;

use super::*;

fn plain() -> SparqlParser {
    SparqlParser::new().with_prefix("", "x:").unwrap()
}

/// The tree, without the random names of generated variables and blank nodes.
fn shape(tree: &impl std::fmt::Debug) -> String {
    Regex::new("[0-9a-f]{24,}").unwrap().replace_all(&format!("{tree:?}"), "_").into_owned()
}

pub(super) fn assert_same_query(text: &str, plainer: &str) {
    let parsed = query(text).unwrap_or_else(|error| panic!("{text}: {error}"));
    assert_eq!(shape(&parsed), shape(&plain().parse_query(plainer).unwrap()), "{text}");
}

#[test]
fn stand_ins_leave_no_trace() {
    on_small_stack(|| {
        for outer in EXPRESSION_SHAPES {
            for inner in EXPRESSION_SHAPES {
                let text = format!("ASK {{ FILTER(!({})) }}", nest(outer, 1, &nest(inner, 1, "?x")));
                assert_same_query(&text, &text);
            }
        }
    });
}

#[test]
fn expressions_follow_the_grammar() {
    for (text, plainer) in [
        ("?a - ?b - ?c", "(?a - ?b) - ?c"),
        ("?a / ?b / ?c * ?d", "((?a / ?b) / ?c) * ?d"),
        ("?a - ?b + ?c", "(?a - ?b) + ?c"),
        ("1 -2 -3*4", "(1 - 2) - (3 * 4)"),
        ("STR(-01)", "STR('-01'^^<http://www.w3.org/2001/XMLSchema#integer>)"),
        ("1 - +1.50", "1 - '+1.50'^^<http://www.w3.org/2001/XMLSchema#decimal>"),
        ("TRUE || False", "true || false"),
        ("!!?a = !!!'b'@en", "!(!?a) = !'b'@en"),
        ("concat (BNODE ( #none\n), COALESCE\n(1))", "CONCAT(BNODE(), COALESCE(1))"),
        ("?a<graph:b", "?a < <g:b>"),
    ] {
        assert_same_query(&format!("ASK {{ FILTER({text}) }}"), &format!("ASK {{ FILTER({plainer}) }}"));
    }
}

#[test]
fn queries_follow_the_grammar() {
    for (text, plainer) in [
        ("\u{FEFF}# note\r\nask\r\n{ }\r\n", "ASK {}"),
        ("ASK { :a.b.c :😀 :d\\.e. }", "ASK { <x:a.b.c> <x:😀> <x:d.e> }"),
        ("ASK { ?s :p +1 }", "ASK { ?s :p '+1'^^<http://www.w3.org/2001/XMLSchema#integer> }"),
        ("ASK { ?s :p+ 1 }", "ASK { ?s (:p+) 1 }"),
        (r"ASK { <x:\uD83D\uDE00> :p '\ud83d\ude00\\uD83D\u0027' }", r#"ASK { <x:😀> :p "😀\\uD83D'" }"#),
        (r"\u0041SK { ?\u0078 :caf\u00E9 1 }", "ASK { ?x :café 1 }"),
        ("ASK { _:a :p _:b . _:b :q* _:a }", "ASK { _:a :p _:b . _:b :q* _:a }"),
        ("ASK { _:a :p 1 FILTER EXISTS {} _:a :q 2 }", "ASK { _:a :p 1 . _:a :q 2 FILTER EXISTS {} }"),
        ("ASK { FILTER(!EXISTS { _:a :p 1 }) }", "ASK { FILTER NOT EXISTS { _:a :p 1 } }"),
        ("SELECT ?a ?b $a {}", "SELECT ?a ?b {}"),
        (
            "SELECT DISTINCT * { ?z ?b $m BIND(1 AS ?a) } LIMIT 1",
            "SELECT DISTINCT ?z ?b ?m ?a { ?z ?b ?m BIND(1 AS ?a) } LIMIT 1",
        ),
        ("SELECT ?y {} GROUP BY ((?x) AS ?y)", "SELECT ?y {} GROUP BY (COALESCE(?x) AS ?y)"),
        ("SELECT ?x ?y {} GROUP BY (?x) (?x + 1 AS ?y)", "SELECT ?x ?y {} GROUP BY ?x (?x + 1 AS ?y)"),
        ("SELECT (COUNT(*) AS ?n) (?n + 1 AS ?m) {}", "SELECT (COUNT(*) AS ?n) (COALESCE(?n) + 1 AS ?m) {}"),
        ("SELECT (COUNT(distinct:a) AS ?n) {}", "SELECT (COUNT(<d:a>) AS ?n) {}"),
        (
            "ASK {} HAVING(COUNT(*) > 1) # end",
            "ASK { SELECT (1 AS ?aaaaaaaaaaaaaaaaaaaaaaaa) {} HAVING(COUNT(*) > 1) }",
        ),
        (
            "CONSTRUCT { ?s :p ?v } WHERE { ?s ?p ?o } GROUP BY ?s :f(?p) LIMIT 1 VALUES ?v { 1 }",
            "CONSTRUCT { ?s :p ?v } { SELECT ?s ?v (1 AS ?aaaaaaaaaaaaaaaaaaaaaaaa) { ?s ?p ?o } GROUP BY ?s :f(?p) LIMIT 1 VALUES ?v { 1 } }",
        ),
        ("PREFIX : <y:> ASK { :a :b :c }", "ASK { <y:a> <y:b> <y:c> }"),
    ] {
        assert_same_query(text, plainer);
    }
}

#[test]
fn only_an_optional_s_own_filter_is_its_condition() {
    let has_condition = |text| {
        let Query::Ask { pattern: GraphPattern::Project { inner, .. }, .. } = &*query(text).unwrap() else {
            panic!("{text} has no projection");
        };
        matches!(**inner, GraphPattern::LeftJoin { expression: Some(_), .. })
    };
    assert!(has_condition("ASK { ?s :p ?a OPTIONAL { ?s :q ?b FILTER(?a) } }"));
    assert!(!has_condition("ASK { ?s :p ?a OPTIONAL { { ?s :q ?b FILTER(?a) } } }"));
}

#[test]
fn updates_mean_what_their_authors_intend() {
    for (text, plainer) in [
        ("", ""),
        ("CLEAR ALL ; # done", "CLEAR ALL"),
        ("CLEAR GRAPH :a ; PREFIX : <y:> CLEAR GRAPH :a ; PREFIX z: <z:>", "CLEAR GRAPH <x:a> ; CLEAR GRAPH <y:a>"),
        (
            "COPY graph:a TO graph:b",
            "DROP SILENT GRAPH <g:b> ; INSERT { GRAPH <g:b> { ?s ?p ?o } } WHERE { GRAPH <g:a> { ?s ?p ?o } }",
        ),
        ("MOVE :a TO :a", ""),
        (
            "WITH :g INSERT DATA { :a :b 1 GRAPH :h { :a :b 2 } } ; INSERT DATA { :a :b 3 }",
            "INSERT DATA { GRAPH :g { :a :b 1 } GRAPH :h { :a :b 2 } } ; INSERT DATA { :a :b 3 }",
        ),
        ("with :g delete data { :a :b 1 }", "DELETE DATA { GRAPH :g { :a :b 1 } }"),
        ("WITH :g DELETE WHERE { ?s :b 1 }", "WITH :g DELETE { ?s :b 1 } WHERE { ?s :b 1 }"),
        (
            "INSERT { _:a :p 1 } WHERE { _:a :q 1 } ; DELETE {} WHERE { _:a :q 1 }",
            "INSERT { _:a :p 1 } WHERE { _:a :q 1 } ; DELETE {} WHERE { _:a :q 1 }",
        ),
    ] {
        let parsed = update(text).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(*parsed, plain().parse_update(plainer).unwrap(), "{text}");
    }
}

#[test]
fn datasets_tell_no_named_graphs_from_all() {
    let sizes =
        |dataset: &spargebra::algebra::QueryDataset| (dataset.default.len(), dataset.named.as_ref().map(Vec::len));
    let using = |text| match &update(text).unwrap().operations[0] {
        GraphUpdateOperation::DeleteInsert { using, .. } => using.as_ref().map(sizes),
        other => panic!("{other}"),
    };
    assert_eq!(using("WITH :g DELETE {} WHERE {}"), Some((1, None)));
    assert_eq!(using("DELETE {} USING :g WHERE {}"), Some((1, Some(0))));
    assert_eq!(using("WITH :g DELETE {} USING NAMED :h WHERE {}"), Some((0, Some(1))));
    assert_eq!(query("ASK FROM :g {}").unwrap().dataset().map(sizes), Some((1, Some(0))));
    assert_eq!(query("ASK FROM NAMED :g {}").unwrap().dataset().map(sizes), Some((0, Some(1))));
}

#[test]
fn the_base_comes_from_the_options_until_one_is_declared() {
    let options = ParseOptions { base: Some("http://a/b/".into()), ..options() };
    let text = "PREFIX p: <p#> CLEAR GRAPH <g> ; BASE <../c/> CLEAR GRAPH <g> ; CLEAR GRAPH p:g";
    let parsed = parse_update(text, &options, &Limits::default()).unwrap();
    let plainer = "BASE <http://a/c/> CLEAR GRAPH </b/g> ; CLEAR GRAPH <g> ; CLEAR GRAPH </b/p#g>";
    assert_eq!(*parsed, plain().parse_update(plainer).unwrap());
}
