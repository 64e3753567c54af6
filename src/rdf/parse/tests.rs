use super::*;

const RDF: &str = r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:">"#;

fn parse(extension: &str, text: &str) -> Result<Vec<Quad>> {
    parse_document(text.as_bytes(), RdfFormat::from_extension(extension).unwrap(), None, Term::default_graph(), true)
}

#[track_caller]
fn assert_too_large(extension: &str, text: &str) {
    let outcome = parse(extension, text).map(|quads| quads.len());
    assert!(matches!(outcome, Err(Error::TooLarge(_))), "{outcome:?}");
}

#[test]
fn a_byte_order_mark_is_skipped_and_literals_stay_as_written() {
    let quads = parse("ttl", "\u{feff}<urn:s> <urn:p> 1.50 .\r\n").unwrap();
    assert_eq!(quads[0].0[2].text(), "1.50");
}

#[test]
fn blank_nodes_are_fresh_for_each_document() {
    let [first, second] = [(); 2].map(|()| parse("nt", "_:a <urn:p> _:a .").unwrap().remove(0).0);
    assert_eq!(first[0], first[2]);
    assert_ne!(first[0], second[0]);
}

#[test]
fn every_syntax_error_has_a_place() {
    for (extension, text, place) in [
        ("ttl", "<urn:s> <urn:p> 1 .\n<urn:s> 2 3 .".to_owned(), "line 2, column 9"),
        ("rdf", format!("{RDF}\n<e:T rdf:about='no scheme'/>\n</rdf:RDF>"), "line 2, column 29"),
        ("rdf", format!("{RDF}\n<e:T rdf:about='urn:s'/>\n"), "line 3, column 1"),
        ("jsonld", "{\n \"@id\": oops}".to_owned(), "line 2, column 9"),
        ("jsonld", "{\"@context\":\n\"urn:elsewhere\"}".to_owned(), "line 2, column"),
    ] {
        let outcome = parse(extension, &text);
        assert!(matches!(&outcome, Err(Error::Syntax(message)) if message.contains(place)), "{text}: {outcome:?}");
    }
}

#[test]
fn deep_nesting_is_parsed_or_refused() {
    let nest =
        |open: &str, middle: &str, close: &str, depth| [&open.repeat(depth), middle, &close.repeat(depth)].concat();
    let turtle = format!("<urn:s> <urn:p> {} .", nest("[<urn:p> ", "1", "]", 50_000));
    assert_eq!(parse("ttl", &turtle).unwrap().len(), 50_001);
    assert_eq!(parse("jsonld", &nest("{\"urn:p\":", "1", "}", MAX_DEPTH)).unwrap().len(), MAX_DEPTH);
    assert_too_large("jsonld", &nest("{\"urn:p\":", "1", "}", 50_000));
    assert_too_large("rdf", &format!("{RDF}{}</rdf:RDF>", nest("<e:T><e:p>", "", "</e:p></e:T>", 50_000)));
}

#[test]
fn chains_of_json_ld_terms_are_parsed_or_refused() {
    let chain = |length: usize| {
        let links: String = (0..length).map(|link| format!(r#""t{link}":"t{}:/","#, link + 1)).collect();
        format!(r#"{{"@context":{{{links}"t{length}":"urn:x/"}},"t0":1}}"#)
    };
    assert_eq!(parse("jsonld", &chain(999)).unwrap().len(), 1);
    assert_too_large("jsonld", &chain(50_000));
}

#[test]
fn abbreviations_work_but_may_not_explode() {
    let levels: String =
        (1..12).map(|level| format!("<!ENTITY e{level} \"{}\">", format!("&e{};", level - 1).repeat(10))).collect();
    let xml = |more: &str| format!("<!DOCTYPE r [<!ENTITY e0 \"urn:s\">{more}]>{RDF}<e:T rdf:about='&e0;'/></rdf:RDF>");
    assert_eq!(parse("rdf", &xml("")).unwrap()[0].0[0], Term::iri("urn:s"));
    assert_too_large("rdf", &xml(&levels));
    let long = "x".repeat(100_000);
    assert_too_large("ttl", &format!("@prefix a: <urn:{long}> . a:s a:p {} 1 .", "1,".repeat(10_000)));
}

#[test]
fn xml_line_ends_are_all_the_same() {
    let text = format!("{RDF}<rdf:Description><e:p>a\r\nb\rc\nd&#13;</e:p></rdf:Description></rdf:RDF>");
    assert_eq!(parse("rdf", &text).unwrap()[0].0[2].text(), "a\nb\nc\nd\r");
}

#[test]
fn json_ld_that_costs_far_more_than_its_size_is_refused() {
    let terms =
        |definition: &str| (0..10_000).map(|term| format!(r#""t{term}":{definition}"#)).collect::<Vec<_>>().join(",");
    let nodes = |node: &str| format!(r#"{{"@context":{{{}}},"t0":[{}]}}"#, terms(r#""urn:t""#), [node; 5000].join(","));
    assert_eq!(parse("jsonld", &nodes(r#"{"t1":1}"#)).unwrap().len(), 10_000);
    assert_too_large("jsonld", &nodes(r#"{"@context":{},"t1":1}"#));
    assert_too_large("jsonld", &format!(r#"{{"@context":{{{}}}}}"#, terms(r#"{"@id":"urn:t","@context":{}}"#)));
    assert_too_large(
        "jsonld",
        &format!("{}[{}1]{}", r#"{"urn:p":"#.repeat(250), "1,".repeat(100_000), "}".repeat(250)),
    );
}

#[test]
fn a_long_document_keeps_its_order_its_blank_nodes_and_its_first_error() {
    let lines: String = (0..60_000).map(|number| format!("_:a <urn:p> \"{number}\" .\n")).collect();
    let quads = parse("nq", &lines).unwrap();
    assert!(quads.iter().map(|quad| quad.0[2].text().parse()).eq((0..60_000).map(Ok::<usize, _>)));
    assert!(quads.iter().all(|quad| quad.0[0] == quads[0].0[0]));

    let broken = parse("nq", &format!("{lines}oops")).map(drop);
    assert!(matches!(&broken, Err(Error::Syntax(message)) if message.contains("line 60001")), "{broken:?}");
    let twice = format!("{lines}<urn:s> <urn:p> <urn:o> <urn:g> .\noops");
    let refused = parse_document(twice.as_bytes(), RdfFormat::NQuads, None, Term::default_graph(), false).map(drop);
    assert!(matches!(&refused, Err(Error::Invalid(message)) if message.contains("<urn:g>")), "{refused:?}");
}
