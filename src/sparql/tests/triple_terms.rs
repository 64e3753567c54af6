//! The syntax of SPARQL 1.2.

use super::errors::assert_refused;
use super::limits::assert_too_large;
use super::meaning::assert_same_query;
use super::*;
use crate::Error;

#[test]
fn two_angles_before_an_iri_still_compare() {
    assert_same_query("ASK { FILTER(?a<<x:b>) }", "ASK { FILTER(?a < :b) }");
    assert_same_query("ASK { FILTER(<x:a>>?b&&?a<<x:b>) }", "ASK { FILTER(:a > ?b && ?a < :b) }");
    assert_same_query("ASK {<<?s?p?o~?r>>?q<<(?s?p<x:o>)>>}", "ASK { << ?s ?p ?o ~ ?r >> ?q <<( ?s ?p :o )>> }");
    assert_same_query("ASK {<<<x:s><x:p><x:o>~<x:r>>>}", "ASK { << :s :p :o ~ :r >> }");
}

#[test]
fn edits_keep_the_meaning_inside_the_new_brackets() {
    for text in [
        "ASK { _:a :p _:b ~ _:é {| :q <<( _:a :p _:b )>> |} . << _:a :p +1 ~ _:é >> :r 'a'@ar--rtl }",
        "ASK { FILTER(!<<( ?s a <<( :s ?p -01 )>> )>> = <<( :s :p 'a'^^:t )>> || !!?x) }",
        "SELECT (1 AS ?a) { VALUES (?t ?u) { (<<( :s :p <<( :s a +1 )>> )>> UNDEF) } }",
    ] {
        assert_same_query(&format!("VERSION '1.2' {text}"), &text.replace("!!?x", "!(!?x)"));
    }
    assert_same_query(
        "SELECT (COUNT(*) AS ?n) (<<( :s :p ?n )>> AS ?t) {}",
        "SELECT (COUNT(*) AS ?n) (TRIPLE(:s, :p, COALESCE(?n)) AS ?t) {}",
    );
}

#[test]
fn mistakes_are_named() {
    assert_refused(
        query,
        &[
            ("ASK { << ?s ?p ?o ¦} ", "expected `>>`"),
            ("ASK { ?s ?p ?o {| ?q 1 ¦} }", "expected `|}`"),
            ("ASK { BIND(¦<< ?s ?p ?o >> AS ?t) }", "is written `<<( … )>>`"),
            ("ASK { BIND(<<( ¦1 ?p ?o )>> AS ?t) }", "as the subject"),
            ("ASK { BIND(<<( ?s ?p ?o ¦+ 1 )>> AS ?t) }", "expected `)>>`"),
            ("VERSION ¦1.2 ASK {}", "in quotes"),
        ],
    );
    assert_refused(
        update,
        &[
            ("INSERT DATA { ¦<<( :s :p :o )>> :q 1 }", "cannot be a subject"),
            ("DELETE DATA { :s :p :o ¦{| :q 1 |} }", "without a name"),
            ("DELETE WHERE { << ?s ?p ?o ¦>> :q 1 }", "without a name"),
        ],
    );
}

#[test]
fn nesting_has_an_exact_limit() {
    on_small_stack(|| {
        for (whole, deepest) in [
            ("ASK { ?s ?p @ }", 32),
            ("ASK { ?s ?p @ ~ ?r }", 31),
            ("ASK { ?s ?p @ {| ?q 1 |} }", 31),
            ("ASK { << ?s ?p @ >> }", 31),
            ("ASK { VALUES ?t { @ } }", 32),
            ("ASK { FILTER(@) }", 32),
        ] {
            let text = |depth| nest(whole, 1, &nest("<<( :s :p @ )>>", depth, "1"));
            query(&text(deepest)).unwrap_or_else(|error| panic!("{whole}: {error}"));
            assert_too_large(query(&text(deepest + 1)), "more than 32 deep");
            assert_too_large(query(&text(100_000)), "--max-nesting");
        }
        assert_too_large(query(&nest("ASK { @ ?p 1 }", 1, &nest("<<( @ :p 1 )>>", 33, ":s"))), "more than 32 deep");
    });
}

#[test]
fn a_mistake_deep_in_annotations_is_found_quickly() {
    on_small_stack(|| {
        for (shape, deepest) in [("1 {| :q @ |}", 100), ("<< :s :p @ >>", 100), ("1 ~ :r {| :q @ |}", 4)] {
            let text = |depth, core| nest("ASK { ?s ?p @ }", 1, &nest(shape, depth, core));
            query(&text(deepest, "1")).unwrap();
            assert!(matches!(query(&text(deepest, "* /")), Err(Error::Syntax(_))), "{shape}");
        }
        assert_too_large(query(&nest("ASK { ?s ?p @ }", 1, &nest("1 ~ :r {| :q @ |}", 5, "1"))), "more than 4 deep");
    });
}

#[test]
fn what_a_reifier_repeats_counts_against_the_memory_limit() {
    let limits = Limits { request_memory: 10 << 20, ..Limits::default() };
    let long = "a".repeat(100_000);
    for (once, repeated) in [
        (format!(":s :p '{long}'"), " ~"),
        (format!("<<( :s :p '{long}' )>> :q 1"), ", 1"),
        (format!("<< :s :p 1 ~ :{long} >> :q 1"), ", 1"),
    ] {
        let text = format!("ASK {{ {once}{} }}", repeated.repeat(1000));
        assert_too_large(parse_query(&text, &options(), &limits), "memory limit");
    }
}
