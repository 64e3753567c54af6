//! In each case `¦` marks the place that the message must give.

use super::*;
use crate::Error;

pub(super) fn assert_refused<T: std::fmt::Debug>(parse: fn(&str) -> Result<Parsed<T>>, cases: &[(&str, &str)]) {
    for (marked, cause) in cases {
        let (before, _) = marked.split_once('¦').unwrap();
        let lines: Vec<_> = before.trim_start_matches('\u{FEFF}').split('\n').collect();
        let place = format!("line {}, column {}", lines.len(), lines.last().unwrap().chars().count() + 1);
        match parse(&marked.replace('¦', "")) {
            Err(Error::Syntax(message)) => {
                let rest = message.strip_prefix(&place).unwrap_or_default();
                assert!(rest.starts_with([',', ':']) && rest.contains(cause), "{marked}\n{message}");
            }
            other => panic!("{marked} gave {other:?}"),
        }
    }
}

#[test]
fn queries_name_place_and_cause() {
    assert_refused(
        query,
        &[
            ("¦", "expected SELECT"),
            ("¦INSERT DATA {}", "this is an update"),
            ("\u{FEFF}ASK { ?é ¦ex:p ?o }", "`ex:p`: undeclared prefix"),
            ("ASK {\r\n?s ¦<p> ?o }", "relative IRI"),
            ("PREFIX a: ¦<p> BASE <x:/> ASK {}", "relative IRI"),
            ("PREFIX ¦a <x:> ASK {}", "ends in a colon"),
            ("ASK { ?s ¦<x:%zz> ?o }", "not a valid IRI"),
            ("ASK { ?s ¦<x:a b> ?o }", "cannot hold spaces"),
            ("ASK { ?s ?p ¦'open }\n}", "string is never closed"),
            (r"ASK { ?s ?p ¦'\d' }", "bad escape"),
            (r"ASK { ?s ?p ¦'\uD83D' }", "bad escape"),
            ("ASK { ?s ?p 'a'¦@toolongsubtag }", "language tag"),
            ("ASK ¦{ ?s ?p ?o", "never closed"),
            ("ASK { FILTER(?a ¦}", "expected `)`"),
            ("ASK {} ¦}", "no bracket is open"),
            ("SELECT * ¦WERE {}", "not a keyword"),
            ("SELECT ?a¦", "unexpected end of text"),
            ("ASK { ?s ?p ?o ¦?t ?q ?r } ORDER BY ?a ?b ?c", "unexpected `?t`"),
            ("ASK { ?s ?p ¦} ORDER BY ?a ?b ?c", "unexpected `}`"),
            ("ASK { FILTER(1 + ¦) } ORDER BY ?a ?b ?c", "unexpected `)`"),
            ("ASK { FILTER(STR(?a¦, 1)) }", "unexpected `,`"),
            ("ASK { _:a \\u003Ap TRUE FILTER(!REGEX(-1, CONCAT (2 * ¦* 3))) }", "unexpected `*`"),
            ("ASK { FILTER(?a¦<?b&&?c>?d) }", "put a space"),
            ("ASK { FILTER(!SUBSTR¦(?a)) }", "2 or 3 arguments"),
            ("ASK { ?s ?p ¦- 1 }", "unexpected `-`"),
            ("ASK { _:a ?p 1 { ¦_:a ?p 2 } }", "another group"),
            ("ASK { VALUES (?a ?b) { (1 2) ¦(3) } }", "needs 2 values"),
            ("ASK { ?s ?p ?o BIND(1 AS ¦?o) } ORDER BY ?s", "already in use"),
            ("SELECT (1 AS ¦?o) { ?s ?p ?o }", "already in use"),
            ("SELECT ?s ¦?p { ?s ?p ?o } GROUP BY ?s", "`?p`: this variable is not in GROUP BY"),
            ("ASK { { SELECT (¦?p + COUNT(?o) AS ?n) { ?s ?p ?o } } ?a ?b ?c }", "not in GROUP BY"),
            ("SELECT ¦* {} GROUP BY ?s", "names its columns"),
            ("SELECT ?s { FILTER(¦COUNT(*) > 1) }", "aggregate belongs"),
            ("SELECT (SUM(¦COUNT(*)) AS ?n) {}", "cannot hold another"),
        ],
    );
}

#[test]
fn updates_name_place_and_cause() {
    assert_refused(
        update,
        &[
            ("PREFIX a: <x:> ¦SELECT * {}", "this is a query"),
            ("CLEAR ALL ;¦;", "expected an update operation"),
            ("CLEAR ALL ;\nCLEAR ¦; CLEAR ALL", "unexpected `;`"),
            ("INSERT DATA {} ¦DELETE DATA {}", "expected `;`"),
            ("INSERT DATA { :a :b ¦?c }", "cannot hold variables"),
            ("INSERT DATA { :a :b :c ¦:d :e :f }", "expected `.`"),
            ("INSERT DATA { ¦'a' :b :c }", "cannot be a subject"),
            ("WITH :g INSERT DATA { :a :b ¦. }", "unexpected `.`"),
            ("DELETE WHERE { ¦[] :b :c }", "blank nodes"),
            ("INSERT DATA { _:a :b :c } ; INSERT DATA { ¦_:a :b :c }", "another operation"),
        ],
    );
}
