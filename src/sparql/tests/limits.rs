//! Inputs that would overflow the stack or never finish if they went straight to spargebra.

use super::*;
use crate::Error;

/// `count` copies of `item`, each with its number for `#`.
fn chain(item: &str, count: usize) -> String {
    (0..count).map(|number| item.replace('#', &number.to_string())).collect()
}

pub(super) fn assert_too_large<T: std::fmt::Debug>(result: Result<Parsed<T>>, cause: &str) {
    match result.map(drop) {
        Err(Error::TooLarge(message)) => assert!(message.contains(cause), "{message}"),
        other => panic!("{other:?}"),
    }
}

#[test]
fn any_nesting_within_the_limit_ends() {
    let expressions = EXPRESSION_SHAPES.iter().map(|&shape| ("ASK { FILTER(@) }", shape, "?x"));
    let others = [
        ("ASK { ?s ?p @ }", "[ ?p @ ]", "1"),
        ("ASK { ?s ?p @ }", "[ ?p 1 ; ?q 2, @ ]", "1"),
        ("ASK { @ ?p 1 }", "( 1 @ )", "1"),
        ("CONSTRUCT { @ } {}", "[ ?p ( @ ) ]", "1"),
        ("ASK { ?s @ ?o }", "^(:p / @)*", ":p"),
        ("ASK { @ }", "{ @ }", "?s ?p 1"),
        ("ASK { @ }", "{} UNION { OPTIONAL { @ } }", "?s ?p 1"),
        ("ASK { @ }", "SELECT * { { @ } }", "?s ?p 1"),
        ("ASK { @ }", "SERVICE SILENT :s { GRAPH ?g { @ } }", "?s ?p 1"),
    ];
    on_small_stack(move || {
        for (whole, shape, core) in expressions.chain(others) {
            let text = |depth, core| nest(whole, 1, &nest(shape, depth, core));
            let deepest =
                (1..200).take_while(|&depth| !matches!(query(&text(depth, "~")), Err(Error::TooLarge(_)))).last();
            let depth = deepest.unwrap() - 1;
            assert!(depth >= 30, "{shape}");
            query(&text(depth, core)).unwrap_or_else(|error| panic!("{shape}: {error}"));
            // The scan lets this slip through, so it is spargebra that must give up quickly.
            assert!(matches!(query(&text(depth, "* /")), Err(Error::Syntax(_))), "{shape}");
            assert_too_large(query(&text(10_000, core)), "--max-nesting");
        }
    });
}

#[test]
fn the_nesting_limit_is_exact_and_settable() {
    on_small_stack(|| {
        let limits = Limits { nesting: 2000, ..Limits::default() };
        let parse = |depth| parse_query(&format!("ASK {{ FILTER{} }}", nest("(@)", depth, "1")), &options(), &limits);
        parse(1999).unwrap();
        assert_too_large(parse(2000), "line 1, column 2012, at `(`: brackets are nested more than 2000 deep");
    });
}

#[test]
fn brackets_cannot_hide_in_what_looks_like_an_iri() {
    on_small_stack(|| {
        let hidden = format!("(?a<{}&&?b>1)", nest("(@)", 100_000, "1"));
        for before in ["FILTER", "filter:f", "FILTER :f"] {
            assert!(query(&format!("ASK {{ ?s :p :o {before}{hidden} }}")).is_err());
        }
        assert!(query(&format!("ASK {{ {} }}", "<< ".repeat(100_000))).is_err());
    });
}

#[test]
fn edits_add_no_nesting_of_their_own() {
    on_small_stack(|| {
        for item in ["(!!) || ", "!! - ", "!!STR ", "REGEX(!, 1) || "] {
            assert!(query(&format!("ASK {{ FILTER(!({} 1)) }}", item.repeat(100_000))).is_err());
        }
    });
}

#[test]
fn long_chains_parse_and_drop() {
    on_small_stack(|| {
        for (whole, item, count) in [
            ("SELECT * { @ {} }", "{ ?s ?p # } UNION ", 100_000),
            ("SELECT ?s { @ }", "OPTIONAL { ?s ?p ?o# } ", 100_000),
            ("SELECT * { @ }", "OPTIONAL { ?s ?p ?o# } ", 10_000),
            ("ASK { @ }", "FILTER(#) ", 100_000),
            ("ASK { @ }", "BIND(1 AS ?v#) ", 5_000),
            ("ASK { FILTER(@ 1) }", "# || ", 100_000),
            ("ASK { FILTER(@ 1) }", "!!?a && ", 20_000),
            ("SELECT (SUM(1) @ AS ?n) {}", "+# ", 100_000),
            ("ASK { FILTER(@ 1) }", "!", 100_000),
            ("ASK { ?s @ a 1, 2 }", "a/", 100_000),
            ("ASK { ?s @ a 1 }", "a|", 100_000),
            ("ASK { ?s a* @ 1 }", "#, ", 100_000),
            ("ASK { ?s a (@) }", "# ", 100_000),
            ("ASK { VALUES (?a ?b) { @ } }", "(# UNDEF) ", 100_000),
            ("SELECT @ {}", "(SUM(#) AS ?v#) ", 2_000),
        ] {
            let text = nest(whole, 1, &chain(item, count));
            query(&text).unwrap_or_else(|error| panic!("{item}: {error}"));
        }
        assert!(query(&format!("ASK {{ FILTER({} * 1) }}", chain("# || ", 100_000))).is_err());
        assert_eq!(update(&chain("CLEAR GRAPH :g# ; ", 100_000)).unwrap().operations.len(), 100_000);
        update(&format!("DELETE WHERE {{ GRAPH :g {{ ?s ?p {} 1 }} }}", chain("#, ", 100_000))).unwrap();
    });
}

#[test]
fn a_deep_tree_can_be_cloned_compared_and_printed() {
    on_small_stack(|| {
        let parsed = query(&format!("ASK {{ FILTER(0{}) }}", "+1".repeat(100_000))).unwrap();
        assert!(parsed.with_stack(|tree| tree.clone() == *tree));
        assert_eq!(parsed.with_stack(Query::to_string).matches('+').count(), 100_000);
        assert_eq!(format!("{parsed:?}").matches("Add(").count(), 100_000);
    });
}

#[test]
fn what_would_cost_too_much_is_refused() {
    for (whole, item) in [
        ("SELECT ?s { @ }", "BIND(1 AS ?v#) "),
        ("SELECT ?s { @ }", "LATERAL { ?s ?p # } "),
        ("SELECT * { @ }", "?s ?p ?v# . "),
        ("SELECT @ {}", "?v# "),
        ("SELECT ?s {} GROUP BY ?s ORDER BY @", "SUM(#) "),
        ("DESCRIBE @", "?v# "),
    ] {
        assert_too_large(query(&nest(whole, 1, &chain(item, 30_000))), "about 10,000");
    }
    assert_too_large(query(&format!("ASK {{ {} }}", "{}".repeat(1_000_000))), "tokens");

    let (long, objects) = ("a".repeat(100_000), chain(":o, ", 20_000));
    for text in [
        format!("PREFIX : <x:{long}> INSERT DATA {{ <x:s> <x:p> {objects} 1 }}"),
        format!("INSERT DATA {{ :{long} :p {objects} 1 }}"),
        format!("INSERT DATA {{ GRAPH :{long} {{ :s :p ({}) }} }}", "[]".repeat(20_000)),
        format!("INSERT DATA {{ :s :{long} {objects} 1 }}"),
        format!("INSERT DATA {{ GRAPH :{long} {{ :s :p {objects} 1 }} }}"),
        format!("WITH :{long} INSERT {{ :s :p {objects} 1 }} WHERE {{}}"),
        format!("DELETE {{}} WHERE {{ :s ({} a) {objects} 1 }}", "a/".repeat(10_000)),
    ] {
        assert_too_large(update(&text), "memory limit");
    }
    update(&format!("INSERT DATA {{ :s :p '{long}', {objects} 1 }}")).unwrap();
}
