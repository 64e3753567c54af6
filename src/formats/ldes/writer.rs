//! Statements to bytes, in the four text syntaxes that RDF Messages has: <https://w3c-cg.github.io/rsp/spec/messages>.
//!
//! Only RDF 1.1 syntax is written, apart from a log's version line and delimiters, and the data's own terms.

use std::io::Write as _;

use super::terms::{Node, Terms, put};
use super::vocabulary::{DELIMITER, MESSAGES_VERSION, Name, rdf};

/// A text syntax of RDF.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Syntax {
    TriG,
    Turtle,
    NQuads,
    NTriples,
}

impl Syntax {
    fn is_terse(self) -> bool {
        matches!(self, Self::TriG | Self::Turtle)
    }
}

/// Writes one subject at a time, with a tree of blank nodes below it.
pub(crate) struct Writer {
    pub out: Vec<u8>,
    pub syntax: Syntax,
    terms: Terms,
    /// For the line-based syntaxes: the subject, the open blank nodes below it, and the graph's name.
    subject: Vec<u8>,
    open: Vec<u64>,
    graph: Vec<u8>,
    /// A plain document is one scope, so no label is used twice.
    blanks: u64,
    has_property: bool,
}

impl Writer {
    /// `base` is the broker's public URL.
    pub(crate) fn new(syntax: Syntax, base: &str) -> Self {
        Self {
            out: Vec::new(),
            syntax,
            terms: Terms::new(syntax.is_terse(), base),
            subject: Vec::new(),
            open: Vec::new(),
            graph: Vec::new(),
            blanks: 0,
            has_property: false,
        }
    }

    pub(crate) fn announce_messages(&mut self) {
        _ = writeln!(self.out, "VERSION \"{MESSAGES_VERSION}\"");
    }

    pub(crate) fn end_message(&mut self) {
        put(&mut self.out, &[DELIMITER, "\n"]);
    }

    pub(crate) fn prefixes(&mut self, prefixes: &[(&str, &str)]) {
        for (prefix, namespace) in prefixes.iter().filter(|_| self.syntax.is_terse()) {
            put(&mut self.out, &["PREFIX ", prefix, ": <", namespace, ">\n"]);
        }
    }

    /// At least one property must follow, and then [`Self::end`].
    pub(crate) fn subject(&mut self, subject: Node<'_>) -> &mut Self {
        self.subject.clear();
        self.terms.write(if self.syntax.is_terse() { &mut self.out } else { &mut self.subject }, subject);
        self.has_property = false;
        self
    }

    pub(crate) fn end(&mut self) {
        if self.syntax.is_terse() {
            self.out.extend_from_slice(b" .\n");
        }
    }

    pub(crate) fn class(&mut self, class: Name) -> &mut Self {
        self.property(rdf::TYPE, Node::Name(class))
    }

    pub(crate) fn property(&mut self, predicate: Name, object: Node<'_>) -> &mut Self {
        self.pair(Node::Name(predicate), object)
    }

    pub(crate) fn pair(&mut self, predicate: Node<'_>, object: Node<'_>) -> &mut Self {
        self.predicate(predicate);
        self.terms.write(&mut self.out, object);
        self.end_line();
        self
    }

    /// Makes a new blank node the object of `predicate`, and the subject until [`Self::close`].
    pub(crate) fn open(&mut self, predicate: Name) -> &mut Self {
        self.predicate(Node::Name(predicate));
        self.blanks += 1;
        if self.syntax.is_terse() {
            self.out.push(b'[');
        } else {
            write_label(&mut self.out, self.blanks);
        }
        self.end_line();
        self.open.push(self.blanks);
        self.has_property = false;
        self
    }

    pub(crate) fn close(&mut self) -> &mut Self {
        self.open.pop();
        self.has_property = true;
        if self.syntax.is_terse() {
            self.out.extend_from_slice(b" ]");
        }
        self
    }

    /// What `body` writes goes into the graph `name`, if the syntax has graphs.
    pub(crate) fn in_graph(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        match self.syntax {
            Syntax::TriG => put(&mut self.out, &["<", name, "> {\n"]),
            Syntax::NQuads => put(&mut self.graph, &[" <", name, ">"]),
            Syntax::Turtle | Syntax::NTriples => {}
        }
        body(self);
        self.graph.clear();
        if self.syntax == Syntax::TriG {
            self.out.extend_from_slice(b"}\n");
        }
    }

    fn predicate(&mut self, predicate: Node<'_>) {
        if self.syntax.is_terse() {
            self.out.extend_from_slice(match (std::mem::replace(&mut self.has_property, true), self.open.len()) {
                (false, _) => b" ",
                (true, 0) => b" ;\n  ",
                (true, 1) => b" ;\n    ",
                (true, _) => b" ; ",
            });
        } else {
            match self.open.last() {
                Some(&blank) => write_label(&mut self.out, blank),
                None => self.out.extend_from_slice(&self.subject),
            }
            self.out.push(b' ');
        }
        match predicate {
            Node::Name(rdf::TYPE) if self.syntax.is_terse() => self.out.push(b'a'),
            _ => self.terms.write(&mut self.out, predicate),
        }
        self.out.push(b' ');
    }

    fn end_line(&mut self) {
        if !self.syntax.is_terse() {
            self.out.extend_from_slice(&self.graph);
            self.out.extend_from_slice(b" .\n");
        }
    }
}

fn write_label(out: &mut Vec<u8>, number: u64) {
    put(out, &["_:b", itoa::Buffer::new().format(number)]);
}
