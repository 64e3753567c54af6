use oxigraph::io::RdfFormat;
use oxigraph::model::dataset::CanonicalizationAlgorithm;
use oxigraph::model::{Dataset, QuadRef};

use super::*;
use crate::rdf::parse::parse_document;

const BASE: &str = "http://site.example/dir/page";

fn read_as(syntax: Syntax, page: &[u8], charset: Option<&str>) -> Result<Vec<Quad>> {
    Reading { base: Some(BASE), charset, ..Reading::new(syntax, Term::default_graph()) }.document(page)
}

fn read(page: &str) -> Result<Vec<Quad>> {
    read_as(Syntax::Html, page.as_bytes(), None)
}

fn canonical(quads: &[Quad]) -> Vec<String> {
    let spelled: Vec<_> = quads.iter().map(|quad| quad.terms().map(Term::spelling)).collect();
    let mut dataset: Dataset = spelled.iter().filter_map(Quad::to_oxigraph).map(QuadRef::into_owned).collect();
    dataset.canonicalize(CanonicalizationAlgorithm::Unstable);
    let mut lines: Vec<_> = dataset.iter().map(|quad| quad.to_string()).collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_has(found: Result<Vec<Quad>>, turtle: &str) {
    let prefixes = "PREFIX s: <http://schema.org/> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#>
        PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#>";
    let text = [prefixes, turtle].concat();
    let expected = parse_document(text.as_bytes(), RdfFormat::Turtle, Some(BASE), Term::default_graph(), false);
    assert_eq!(canonical(&found.unwrap()), canonical(&expected.unwrap()));
}

#[track_caller]
fn assert_refused(page: &str, cause: &str) {
    let outcome = read(page).map(|quads| quads.len());
    assert!(matches!(&outcome, Err(Error::TooLarge(it)) if it.contains(cause)), "{outcome:?}");
}

#[test]
fn rdfa_is_read_from_the_tree_that_a_browser_builds() {
    let page = "<ul about=#a><li property=schema:name>one<li property=schema:name>two &amp; a half</ul>
        <table about=#t><span property=schema:name>moved out</span><tr><td property=schema:text>cell</table>
        <b about=#b><p property=schema:text>x</b>y</p>
        <template><p property=schema:name>unseen</template>";
    let expected = "<#a> s:name 'one', 'two & a half' . <> s:name 'moved out' ; s:text 'xy' . <#t> s:text 'cell' .";
    assert_has(read(page), expected);
}

#[test]
fn sloppy_references_and_languages_are_mended_or_kept_apart() {
    let page = "<p about=' my file[1].pdf ' lang=nl_BE property=schema:name>a</p>
        <p about='http://[no' lang='no tag' property=schema:name>b</p>";
    assert_has(read(page), "<my%20file%5B1%5D.pdf> s:name 'a'@nl-be . [] s:name 'b' .");
    let without_base = |page: &str| Reading::new(Syntax::Html, Term::default_graph()).document(page.as_bytes());
    assert_has(without_base("<a href=x><i about=urn:s property=urn:p>1</i></a>"), "<urn:s> <urn:p> '1' .");
    assert!(without_base("<i about=x property=urn:p>").unwrap_err().to_string().contains("no base"));
}

#[test]
fn lists_belong_to_their_subject_and_markup_stays_markup() {
    let page = "<div rel=urn:r resource=#o><i property=urn:l inlist>1</i><i property=urn:l inlist>2</i></div>
        <p property=urn:h datatype=rdf:HTML>a<br><b title='\"'>&lt;</b></p>
        <p property=urn:x datatype=rdf:XMLLiteral>a<br></p>";
    let expected = r#"<> <urn:r> <#o> ; <urn:h> 'a<br><b title="&quot;">&lt;</b>'^^rdf:HTML ;
        <urn:x> 'a<br xmlns="http://www.w3.org/1999/xhtml"></br>'^^rdf:XMLLiteral . <#o> <urn:l> ('1' '2') ."#;
    assert_has(read(page), expected);
}

#[test]
fn microdata_has_vocabularies_values_and_references() {
    let page = "<div lang=en itemscope itemtype=http://schema.org/Event itemid=#e itemref='far loop'>
          <h1 itemprop='name urn:title'>Fair</h1> <time itemprop=startDate datetime=2027-05-01>May</time>
          <a itemprop=url href=/fair>here</a> <data itemprop=size value=12>a dozen</data>
          <p itemprop=location itemscope><meta itemprop=name content=Hall></p></div>
        <p id=far lang='' itemprop=text>far</p>
        <p id=loop itemprop=about itemscope itemid=#l itemref=loop></p>
        <p itemscope><i itemprop=bare>1</i></p>";
    let expected = "<#e> a s:Event ; s:name 'Fair'@en ; <urn:title> 'Fair'@en ; s:startDate '2027-05-01'^^xsd:date ;
        s:url </fair> ; s:size 12 ; s:location [ s:name 'Hall'@en ] ; s:text 'far' ; s:about <#l> . [] <#bare> '1' .";
    assert_has(read(page), expected);
}

#[test]
fn scripts_share_the_base_and_cannot_name_a_graph() {
    let script = |json: &str| format!("<script type='Application/LD+JSON; x=y'>{json}</script>");
    let named = script(r#"{"@id": "urn:other", "@graph": {"@id": "a", "urn:p": "<b>&amp;"}}"#);
    assert_has(read(&format!("<base href='/b/'>{}{named}", script(" "))), "</b/a> <urn:p> '<b>&amp;' .");
    let error = read(&[named, script("{oops")].concat()).unwrap_err().to_string();
    assert!(error.contains("script 2") && error.contains("line 1"), "{error}");
}

#[test]
fn the_encoding_is_that_of_the_mark_the_media_type_or_the_page() {
    let page = |head: &[u8], text: &[u8]| [head, b"<p property=urn:p>", text, b"</p>"].concat();
    let utf16 = "\u{feff}<p property=urn:p>\u{20ac}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (page, charset) in [
        (page(b"", "\u{20ac}".as_bytes()), None),
        (page(b"", b"\x80"), None),
        (page(b"<meta charset=iso-8859-15>", b"\xA4"), None),
        (page(b"<meta http-equiv=content-type content='text/html; charset=iso-8859-15'>", b"\xA4"), None),
        (page(b"<meta charset=utf-8>", b"\xA4"), Some("iso-8859-15")),
        (page(b"<meta charset=utf-8><title>\xFF</title>", "\u{20ac}".as_bytes()), None),
        (utf16, Some("utf-8")),
    ] {
        assert_has(read_as(Syntax::Html, &page, charset), "<> <urn:p> '\u{20ac}' .");
    }
    let error = read_as(Syntax::Html, &page(b"<meta charset=utf-8>", b"caf\xE9"), None).unwrap_err();
    assert!(error.to_string().contains("is not in UTF-8"), "{error}");
}

#[test]
fn in_xhtml_any_element_closes_itself() {
    let page = b"<html><head><script src='a'/></head><body><div about='#a'/><p property='urn:p'><![CDATA[<]]></p>";
    assert_has(read_as(Syntax::Xhtml, page, None), "<> <urn:p> '<' .");
}

#[test]
fn a_page_as_deep_as_allowed_needs_little_stack() {
    let page = format!("<p property=urn:h datatype=rdf:HTML>{}", "<span rel=urn:p typeof>".repeat(500));
    let reading = std::thread::Builder::new().stack_size(512 << 10).spawn(move || read(&page).unwrap().len());
    assert_eq!(reading.unwrap().join().unwrap(), 501);
}

#[test]
fn hostile_pages_meet_a_limit() {
    let numbered = |count: usize, item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<String>();
    for tag in ["<div>", "<template>", "<table><td>", "<svg>"] {
        assert_refused(&tag.repeat(100_000), "nested more than 512");
    }
    let attributes = numbered(200_000, &|it| format!(" a{it}"));
    for start in ["<p", "</p", "<!-- <a x=\" --><p", "<p x='>'"] {
        assert_refused(&[start, &attributes].concat(), "more than 1024 attributes");
    }
    assert_refused(&numbered(2000, &|it| format!("<body a{it}>")), "more than 1024 attributes");
    assert_refused(&numbered(70_000, &|it| format!("<br long-name-{it}>")), "different names");
    let open = numbered(400, &|it| format!("<b id={it}>"));
    assert_refused(&format!("<p>{open}{}", "<p>x".repeat(50_000)), "too costly");
    assert_refused(&format!("{open}{}", "<b></b>".repeat(50_000)), "too costly");
    assert_refused(&format!("{}{}", "<i property=urn:p>".repeat(400), "x".repeat(100_000)), "expands");
    let predicates = numbered(2000, &|it| format!(" urn:{it}"));
    assert_refused(&format!("<p rel='{predicates}'>{}", "<i typeof></i>".repeat(2000)), "expands");
    assert_refused(&"<script type=application/ld+json></script>".repeat(300), "256 scripts");
    let words = "a word ".repeat(20_000);
    assert_eq!(read(&format!("<meta property=urn:p content='{words}'>")).unwrap()[0].0[2].text(), &*words);
}

#[test]
fn random_markup_never_panics_or_yields_an_invalid_term() {
    let parts: Vec<_> = "<p |<a |<b |<table |<td |<svg |<select |<template |<body |<frameset |<time |>|>|>|/>|</b>|</p>|</a>|\
        </table>|</template>|about=[_:x] |about=é%|rel=a:b |rev=schema:c |property=rdfa:copy |property='x a:b' |inlist |\
        typeof=rdfa:Pattern |resource=#r |href='a b' |vocab=v |prefix='a: ^' |datatype=rdf:langString |lang=é |itemscope |\
        datatype=rdf:XMLLiteral |itemprop='é #' |itemref=i |id=i |itemtype=urn:t |text|\0|&"
        .split('|')
        .collect();
    let (mut random, mut statements) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..2000 {
        let page: String = (0..80).map(|_| parts[random.usize(..parts.len())]).collect();
        let quads = read(&format!("<html>{page}")).unwrap();
        let text: String = quads.iter().map(|Quad([s, p, o, _])| format!("{s} {p} {o} .\n")).collect();
        let again = parse_document(text.as_bytes(), RdfFormat::NTriples, None, Term::default_graph(), false);
        assert!(again.is_ok(), "{page}: {again:?}");
        statements += quads.len();
    }
    assert!(statements > 2000, "{statements}");
}
