//! Triples as RDF/XML. Oxigraph's writer makes malformed XML of a class or a predicate that does not end in a name.

use std::io::{self, Write};

use oxigraph::model::{NamedNodeRef, QuadRef, TermRef, vocab::xsd};
use quick_xml::escape::escape;

const RDF: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#";
const ITS: &str = "http://www.w3.org/2005/11/its";

/// The names that mean something else as an element: <https://www.w3.org/TR/rdf-syntax-grammar/#propertyElementURIs>.
const SYNTAX: [&str; 12] = [
    "RDF",
    "Description",
    "ID",
    "about",
    "parseType",
    "resource",
    "nodeID",
    "datatype",
    "li",
    "aboutEach",
    "aboutEachPrefix",
    "bagID",
];

pub(super) struct RdfXml<W> {
    out: W,
    /// The attribute that names the subject of the open description.
    subject: Option<String>,
}

impl<W: Write> RdfXml<W> {
    pub(super) fn start(mut out: W) -> io::Result<Self> {
        writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<rdf:RDF xmlns:rdf=\"{RDF}\">")?;
        Ok(Self { out, subject: None })
    }

    pub(super) fn triple(&mut self, quad: QuadRef<'_>) -> io::Result<()> {
        if !quad.graph_name.is_default_graph() {
            return Err(io::Error::other("RDF/XML has no named graphs; ask for TriG or N-Quads"));
        }
        let subject = Some(attribute(quad.subject.into(), "about"));
        if subject != self.subject {
            self.end_description()?;
            writeln!(self.out, "\t<rdf:Description{}>", subject.as_deref().unwrap_or_default())?;
            self.subject = subject;
        }
        self.property(quad.predicate, quad.object)
    }

    fn property(&mut self, predicate: NamedNodeRef<'_>, object: TermRef<'_>) -> io::Result<()> {
        let (namespace, name) = split(predicate.as_str()).ok_or_else(|| {
            io::Error::other(format!("the predicate {predicate} cannot be an element of RDF/XML; ask for Turtle"))
        })?;
        write!(self.out, "\t\t<{name} xmlns=\"{}\"{}", escape(namespace), attribute(object, "resource"))?;
        match object {
            TermRef::Triple(triple) => {
                writeln!(self.out, "><rdf:Description{}>", attribute(triple.subject.as_ref().into(), "about"))?;
                self.property(triple.predicate.as_ref(), triple.object.as_ref())?;
                writeln!(self.out, "\t\t</rdf:Description></{name}>")
            }
            TermRef::Literal(literal) => writeln!(self.out, ">{}</{name}>", escape(literal.value())),
            _ => writeln!(self.out, "/>"),
        }
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        self.end_description()?;
        writeln!(self.out, "</rdf:RDF>").map(|()| self.out)
    }

    fn end_description(&mut self) -> io::Result<()> {
        self.subject.take().map_or(Ok(()), |_| writeln!(self.out, "\t</rdf:Description>"))
    }
}

fn attribute(term: TermRef<'_>, for_iri: &str) -> String {
    match term {
        TermRef::NamedNode(iri) => format!(" rdf:{for_iri}=\"{}\"", escape(iri.as_str())),
        // A label may start with a digit, and a name in XML may not.
        TermRef::BlankNode(node) => format!(" rdf:nodeID=\"b{}\"", escape(node.as_str())),
        // Only an element that needs RDF 1.2 announces it, so that a document without one stays RDF 1.1.
        TermRef::Triple(_) => r#" rdf:version="1.2" rdf:parseType="Triple""#.into(),
        TermRef::Literal(literal) => match literal.language() {
            Some(language) if let Some(direction) = literal.direction() => format!(
                r#" xml:lang="{}" rdf:version="1.2" xmlns:its="{ITS}" its:version="2.0" its:dir="{direction}""#,
                escape(language)
            ),
            Some(language) => format!(" xml:lang=\"{}\"", escape(language)),
            None if literal.datatype() == xsd::STRING => String::new(),
            None => attribute(literal.datatype().into(), "datatype"),
        },
    }
}

/// A namespace, and the longest name that the IRI ends in: <https://www.w3.org/TR/xml/#NT-Name>.
fn split(iri: &str) -> Option<(&str, &str)> {
    let may_start = |c| {
        matches!(c, 'A'..='Z' | '_' | 'a'..='z' | 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='\u{2FF}' | '\u{370}'..='\u{37D}'
            | '\u{37F}'..='\u{1FFF}' | '\u{2070}'..='\u{218F}' | '\u{2C00}'..='\u{2FEF}' | '\u{3001}'..='\u{D7FF}'
            | '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}' | '\u{10000}'..='\u{EFFFF}' | '\u{200C}' | '\u{200D}')
    };
    let may_follow = |c| may_start(c) || matches!(c, '-' | '.' | '0'..='9' | '·' | '\u{300}'..='\u{36F}' | '‿' | '⁀');
    let before_name = iri.trim_end_matches(may_follow).len();
    let (namespace, name) = iri.split_at(before_name + iri[before_name..].find(may_start)?);
    let is_reserved = namespace == RDF && SYNTAX.contains(&name) || namespace == "http://www.w3.org/2000/xmlns/";
    (!is_reserved).then_some((namespace, name))
}
