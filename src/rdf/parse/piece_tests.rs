//! A long document that is read in pieces gives what the parser alone gives.

use foldhash::HashMap;

use super::*;
use crate::rdf::Kind;

const BASE: &str = "http://base.example/a/b";
const TERSE: [&str; 14] = [
    "e:s e:p e:o , :a-1 , :2_b ; a e:T ; .",
    ":s :p 1, -2.50, +3e-2, 4.5E1, true, false, t:rue ; e:q 007 .",
    "<s> <http://e.example/p#q> <../o>, <http://e.example/./x>, <urn:x:y>, <#é> .",
    "_:a :p _:b-1, _:a .",
    r#":s :p "a", "", "\"\\\n\u00e9 .", "b"@EN-gb, "1"^^e:t, "x"^^<t>, "é" ."#,
    ":s :p \"y\"^^<http://www.w3.org/2001/XMLSchema#string> . # a comment .",
    ":s\n  # why .\n  :p :o\r\n.\r",
    ":s :p :o. :s :p 1. :s :p : .",
    ":s :p \"\"\"a .\n:not :a :triple .\n:nor :this :one .\n\"\"\" .",
    ":s :p [ :q ( 1 'b' ) ], :a.b, :c%20, :d:e, _:a .",
    "@prefix e: <http://e.example/> .",
    "PREFIX : <other/>\n:s :p :o .",
    "@base <http://elsewhere.example/> .",
    "VERSION \"1.2\"\n:s :p :o .",
];
const LINES: [&str; 6] = [
    "<http://e.example/s> <http://e.example/p#q> <urn:o> .",
    r#"_:a <urn:p> "\"\t\u20ac ."@de-AT ."#,
    "_:b <urn:p> \"1\"^^<http://www.w3.org/2001/XMLSchema#integer> . # c .",
    "<urn:s><urn:p>_:a.\r",
    "\t<urn:\\u00e9> <urn:p> \"\\U0001F980\" .",
    "<urn:s> <urn:p> \"g\" <urn:g> .",
];

/// Blank nodes are numbered as they first occur.
fn shown(outcome: Result<Vec<Quad>>) -> Result<Vec<String>> {
    let mut numbers = HashMap::default();
    let mut show = |term: Term| match (term.kind(), numbers.len()) {
        (Kind::Blank, next) => format!("_:{}", numbers.entry(term).or_insert(next)),
        _ => term.to_string(),
    };
    Ok(outcome?.into_iter().map(|quad| quad.0.map(&mut show).join(" ")).collect())
}

/// A log is never cut into pieces.
fn assert_same_in_pieces(text: &[u8], format: RdfFormat) -> bool {
    let reading = Reading { base: Some(BASE), ..Reading::new(format, Term::default_graph()) };
    let in_order = shown(Reading { is_log: true, ..reading }.document(text));
    assert!(shown(reading.document(text)) == in_order, "{:?} for {}", in_order.err(), String::from_utf8_lossy(text));
    in_order.is_ok()
}

#[test]
fn mutated_documents_give_the_same_quads_or_the_same_error() {
    let (mut random, mut valid) = (fastrand::Rng::with_seed(5), 0);
    for round in 0..150 {
        let (format, statements) =
            [(RdfFormat::Turtle, &TERSE[..]), (RdfFormat::NTriples, &LINES[..5]), (RdfFormat::NQuads, &LINES)]
                [round % 3];
        let is_turtle = format == RdfFormat::Turtle;
        let head = "PREFIX : <http://e.example/d#> PREFIX e: <urn:e:> PREFIX t: <urn:t:>\n";
        let mut text = if is_turtle { head.as_bytes().to_vec() } else { Vec::new() };
        while text.len() < 50_000 {
            let usual = if random.usize(..40) == 0 { statements.len() } else { [3, 8][usize::from(is_turtle)] };
            text.extend(statements[random.usize(..usual)].bytes().chain([b'\n']));
        }
        for _ in 0..random.usize(..3) {
            let (place, byte) = (random.usize(33_000..text.len()), random.choice(*b"\"'<>\\#.:@,;^_- \n1ea\xFF"));
            text.splice(place..place + random.usize(..2), byte.filter(|_| random.usize(..4) > 0));
        }
        valid += usize::from(assert_same_in_pieces(&text, format));
    }
    assert!((50..140).contains(&valid), "{valid}");
}

#[test]
fn the_quick_reader_takes_simple_statements_and_never_disagrees_with_the_parser() {
    let prefixes = [("", "http://e.example/d#"), ("e", "urn:e:"), ("t", "urn:t:")];
    let cases = [(RdfFormat::Turtle, &TERSE[..8]), (RdfFormat::NQuads, &[LINES[0], LINES[1], LINES[2], LINES[5]])];
    for (format, statements) in cases {
        let is_turtle = format == RdfFormat::Turtle;
        let base = is_turtle.then(|| oxiri::Iri::parse(BASE.to_owned()).unwrap());
        let prologue =
            simple::Prologue { format, base, prefixes: prefixes.iter().map(|&(a, b)| (a.into(), b.into())).collect() };
        let head: String =
            prefixes.iter().filter(|_| is_turtle).map(|(name, iri)| format!("PREFIX {name}: <{iri}>\n")).collect();
        let (mut names, template) = (simple::Names::default(), Collector::new(Term::default_graph(), true));
        let mut check = |text: &[u8]| {
            let mut collector = template.fork();
            let taken = simple::read(text, &prologue, &mut names, &mut collector).unwrap();
            let document = [head.as_bytes(), &text[..taken]].concat();
            let parsed = parse_document(&document[..], format, Some(BASE), Term::default_graph(), true);
            assert_eq!(shown(Ok(collector.take())), shown(parsed), "{}", String::from_utf8_lossy(text));
            taken
        };
        for statement in statements {
            let text = format!("{statement}\n").into_bytes();
            assert_eq!(check(&text), text.len(), "{statement}");
            for (place, &byte) in
                (0..text.len()).flat_map(|at| b"\"<>\\#.:@,;^_-+ \n\r1eau/%".iter().map(move |it| (at, it)))
            {
                check(&[&text[..place], &[byte], &text[place..]].concat());
                check(&[&text[..place], &[byte], &text[place + 1..], b"\n"].concat());
            }
        }
    }
}

#[test]
fn a_log_that_is_announced_late_loses_nothing_that_was_read_ahead() {
    let lines = "<urn:s> <urn:p> <urn:o> .\n".repeat(3000);
    let text = format!("{lines}VERSION \"1.2-messages\"\n{lines}MESSAGE\n{lines}MESSAGE\n<urn:s> <urn:p> oops .\n");
    let messages = Messages::new(text.as_bytes(), Reading::new(RdfFormat::NTriples, Term::default_graph())).unwrap();
    let outcomes: Vec<_> = messages.map(|message| message.map(|quads| quads.len())).collect();
    assert_eq!(outcomes[..2], [Ok(6000), Ok(3000)]);
    assert!(
        matches!(&outcomes[2..], [Err(Error::Syntax(cause))] if cause.contains("line 9004, column 17")),
        "{outcomes:?}"
    );
}

#[test]
fn pieces_may_not_name_graphs_or_explode_where_a_document_may_not() {
    let text = "<urn:s> <urn:p> <urn:o> .\n".repeat(3000) + &"<urn:s> <urn:p> <urn:o> <urn:g> .\n".repeat(3000);
    let refused = parse_document(text.as_bytes(), RdfFormat::NQuads, None, Term::default_graph(), false).map(drop);
    assert!(matches!(&refused, Err(Error::Invalid(cause)) if cause.contains("<urn:g>")), "{refused:?}");
    let text =
        format!("@prefix : <urn:{}> .\n{}", "x".repeat(500), format!(":s :p {}1 .\n", "1,".repeat(500)).repeat(400));
    let refused = parse_document(text.as_bytes(), RdfFormat::Turtle, None, Term::default_graph(), true).map(drop);
    assert!(matches!(refused, Err(Error::TooLarge(_))), "{refused:?}");
}
