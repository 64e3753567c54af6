use oxigraph::io::RdfFormat;

use crate::rdf::{Reading, Term};
use crate::{Error, Result};

const OPEN: &str = r#"<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:e:">"#;

fn document(prologue: &str, properties: &str) -> String {
    format!("{prologue}{OPEN}<rdf:Description rdf:about='urn:s'>{properties}</rdf:Description></rdf:RDF>")
}

fn read(document: impl AsRef<[u8]>, charset: Option<&str>) -> Result<Vec<Term>> {
    let usual = Reading::new(RdfFormat::RdfXml, Term::default_graph());
    let quads = Reading { base: Some("http://a.example/b/c"), charset, ..usual }.document(document.as_ref())?;
    Ok(quads.iter().map(|quad| quad.0[2].clone()).collect())
}

#[track_caller]
fn texts(document: impl AsRef<[u8]>) -> Vec<String> {
    read(document, None).unwrap().iter().map(|object| object.text().into()).collect()
}

#[track_caller]
fn assert_refused(document: impl AsRef<[u8]>, cause: &str) {
    let outcome = read(document, None);
    assert!(matches!(&outcome, Err(error) if error.to_string().contains(cause)), "{outcome:?}");
}

#[test]
fn entities_follow_the_rules_of_xml() {
    for (declarations, value) in [
        (r#"<!ENTITY x "urn:live"> <!-- <!ENTITY x "urn:old"> -->"#, "urn:live"),
        (r#"<!-- a > b, isn't it? <!ENTITY x "&x;"> --> <!ENTITY x 'urn:live'>"#, "urn:live"),
        (r#"<!ENTITY x "urn:first"> <!ENTITY x "urn:second">"#, "urn:first"),
        (r#"<!ENTITY % x "urn:parameter"> <!ENTITY x "urn:general">"#, "urn:general"),
        (r#"<!ENTITY x "&later;a?b=1&amp;c"> <!ENTITY later "urn:">"#, "urn:a?b=1&c"),
    ] {
        let properties = "<e:p rdf:resource='&x;'/><e:q>&x;</e:q>";
        assert_eq!(texts(document(&format!("<!DOCTYPE rdf:RDF [{declarations}]>"), properties)), [value; 2]);
    }
    assert_refused(document("<!DOCTYPE r [<!ENTITY x SYSTEM 'more.xml'>]>", "<e:p>&x;</e:p>"), "entity &x;");
    assert_refused(document("<!DOCTYPE r [<!ENTITY x '&x;'>]>", "<e:p>&x;</e:p>"), "loop");
}

#[test]
fn text_is_whole_and_attributes_are_normalized() {
    assert_eq!(texts(document("", "<e:p> <!-- c -->a<![CDATA[<b>]]> <?pi?>c</e:p>")), [" a<b> c"]);
    assert_eq!(texts(format!("\n {OPEN}<rdf:Description e:p='a\n\tb&#10;\"'/></rdf:RDF>")), ["a  b\n\""]);
}

#[test]
fn the_declared_encoding_is_used() {
    let declared = |name: &str, text: &str| {
        document(&format!("<?xml version='1.0' encoding='{name}'?>"), &format!("<e:p>{text}</e:p>"))
    };
    let narrow = |text: String| text.chars().map(|c| c as u8).collect::<Vec<_>>();
    assert_eq!(texts(narrow(declared("ISO-8859-1", "é\u{80}"))), ["é\u{80}"]);
    assert_eq!(texts(narrow(declared("windows-1252", "é\u{80}"))), ["é€"]);
    assert_eq!(texts(declared("US-ASCII", "&#233;")), ["é"]);
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = format!("\u{feff}{}", declared("UTF-16", "é😀"));
        assert_eq!(texts(wide.encode_utf16().flat_map(order).collect::<Vec<_>>()), ["é😀"]);
    }
    assert_eq!(read(declared("ISO-8859-1", "é"), Some("utf-8")).unwrap(), [Term::string("é")]);
    assert_refused(narrow(declared("UTF-8", "\né")), "line 2, column 1: the text is not in UTF-8");
    assert_refused(declared("EBCDIC", ""), "\"ebcdic\" is unknown");
}

#[test]
fn an_empty_language_ends_the_inherited_one_and_a_base_may_be_relative() {
    let node = "<rdf:Description xml:lang='en' xml:base='../d/'>\
        <e:p>a</e:p><e:p xml:lang=''>b</e:p><e:p xml:base='' rdf:resource='e'/></rdf:Description>";
    let expected = [Term::lang_string("a", "en"), Term::string("b"), Term::iri("http://a.example/d/e")];
    assert_eq!(read(format!("{OPEN}{node}</rdf:RDF>"), None).unwrap(), expected);
}

#[test]
fn an_xml_literal_is_canonical_and_never_dropped() {
    let markup = "a &amp; <b xmlns='urn:h' z='1' e:y='&lt;' xml:lang=''><i/><!--c--></b>";
    let canonical = r#"a &amp; <b xmlns="urn:h" xmlns:e="urn:e:" z="1" xml:lang="" e:y="&lt;"><i></i><!--c--></b>"#;
    for (kind, content, value) in [("Literal", markup, canonical), ("Other", "x", "x"), ("Literal", "", "")] {
        let objects = read(document("", &format!("<e:p rdf:parseType='{kind}'>{content}</e:p>")), None).unwrap();
        assert_eq!(objects, [Term::typed(value, "http://www.w3.org/1999/02/22-rdf-syntax-ns#XMLLiteral")]);
    }
}

#[test]
fn no_attribute_is_dropped() {
    assert!(texts(document("", "<e:p rdf:type='urn:T'/>")).contains(&"urn:T".into()));
    assert_refused(document("", "\n<e:p rdf:about='urn:o'/>"), "line 2, column 1: rdf:about belongs on a node");
    assert_refused(document("", "<e:p><e:T rdf:resource='urn:o'/></e:p>"), "rdf:resource belongs on a property");
    assert_refused(document("", "<e:p rdf:parseType='Resource' e:q='1'/>"), "e:q cannot stand beside");
}

#[test]
fn what_is_not_rdf_xml_is_named() {
    for (text, cause) in [
        (" \n", "the document is empty"),
        ("<?xml version='1.0'?><!-- nothing -->", "root"),
        ("# An ontology\n@prefix : <urn:x:> .", "seems to be Turtle: name it .ttl"),
        ("<http://a.example/s> <urn:p> 1 .", "seems to be Turtle"),
        ("{\"@id\":\"urn:s\"}", "seems to be JSON-LD"),
        ("Prefix(:=<urn:x:>)\nOntology()", "functional or Manchester"),
        ("<Ontology xmlns='http://www.w3.org/2002/07/owl#'><Declaration/></Ontology>", "this is OWL/XML"),
        ("<html xmlns='http://www.w3.org/1999/xhtml'><body/></html>", "web page"),
    ] {
        assert_refused(text, cause);
    }
    assert!(texts(format!("{OPEN}</rdf:RDF>")).is_empty());
}

#[test]
fn costly_documents_are_refused_before_they_are_read() {
    let many = |each: &dyn Fn(usize) -> String| (0..3000).map(each).collect::<String>();
    let long = format!("<!DOCTYPE r [<!-- <!ENTITY x \"' --><!ENTITY x '{}'><!ENTITY x ''>]>", "x".repeat(100_000));
    for text in [
        document(&long, &format!("<e:p>{}</e:p>", "&x;".repeat(10_000))),
        document("", &format!("<e:p{}/>", many(&|n| format!(" e:a{n}=''")))),
        document("", &many(&|n| format!("<e:p xmlns:n{n}='urn:n'/>"))),
        document(&format!("<!DOCTYPE r [{}]>", many(&|n| format!("<!ENTITY e{n} ''>"))), ""),
    ] {
        assert!(matches!(read(&text, None), Err(Error::TooLarge(_))), "{text:.200}");
    }
}
