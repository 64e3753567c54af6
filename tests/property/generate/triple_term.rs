//! What RDF 1.2 and SPARQL 1.2 add. It is written only in the cases whose special literals are these terms.

use super::pattern::declare;
use super::writer::{NODE_VARIABLES, PREDICATES, Scope, VALUE_VARIABLES, Word, Writer};

/// They stand wherever a literal may.
pub const TRIPLE_TERMS: &[Word] = &[
    "<<( :a :p :b )>>",
    "<<( :b :p :a )>>",
    "<<( :a :v 2 )>>",
    "<<( :a :v <<( :a :p :b )>> )>>",
    "\"x\"@en--ltr",
    "\"x\"@en--rtl",
];
/// Some of these are equal in value.
pub const ODD_TRIPLE_TERMS: &[Word] =
    &["<<( :a :v 2 )>>", "<<( :a :v 02 )>>", "<<( :a :v 2.0 )>>", "<<( :b :v <<( :a :v 02 )>> )>>", "02"];

impl Writer {
    pub fn has_triple_terms(&self) -> bool {
        [TRIPLE_TERMS, ODD_TRIPLE_TERMS].contains(&self.special_literals)
    }

    /// A statement of data or of a template, made of the terms of a plain one.
    pub fn quoting(&mut self, [subject, predicate, object]: [Word; 3], blanks: bool) -> String {
        let triple = format!("{subject} {predicate} {object}");
        let reifier = if blanks && self.chance(25) { self.pick(&["_:k", "_:l"]) } else { self.node() };
        let (link, verb) = (self.pick(&[":p", ":q"]), self.pick(PREDICATES));
        match self.roll(6) {
            0 => format!("{triple} ~ {reifier} ."),
            1 | 2 => format!("{triple} ~ {reifier} {{| {verb} {} |}} .", self.object(verb)),
            3 => format!("<< {triple} ~ {reifier} >> {verb} {} .", self.object(verb)),
            4 => format!("{} {link} <<( {reifier} {verb} <<( {triple} )>> )>> .", self.node()),
            _ => format!("{reifier} {link} <<( {triple} )>> ."),
        }
    }

    /// A pattern around the terms of a plain one.
    pub fn quoting_pattern(&mut self, triple: &str, near: &[Word], scope: &mut Scope) -> String {
        let (link, verb) = (self.pick(&[":p", ":q"]), self.pick(PREDICATES));
        let near = [near, scope].concat();
        let mut other = |writer: &mut Self, usual| match writer.roll(10) {
            0 => writer.node(),
            1 => "[]",
            _ => declare(writer.variable_among(usual, &near, 30), scope),
        };
        let values = if verb == ":v" { VALUE_VARIABLES } else { NODE_VARIABLES };
        let node = other(self, NODE_VARIABLES);
        match self.roll(12) {
            0 | 1 => format!("{triple} ~ {node} ."),
            2 => format!("{triple} ~ {node} {{| {verb} {} |}} .", other(self, values)),
            3..6 => format!("<< {triple} ~ {node} >> ."),
            6 | 7 => format!("<< {triple} ~ {node} >> {verb} {} .", other(self, values)),
            8 => format!("{node} {link} <<( {} {verb} <<( {triple} )>> )>> .", other(self, NODE_VARIABLES)),
            9 => format!("{node} {} <<( {triple} )>> .", self.pick(&["( :p | :v ) +", "! :p", ":p / :v", ":q *"])),
            _ => format!("{node} {} <<( {triple} )>> .", self.pick(&[link, ":v"])),
        }
    }

    pub fn triple_function(&mut self, scope: &[Word]) -> String {
        let variable = self.variable(scope);
        match self.roll(4) {
            0 => format!("<<( {variable} {} {} )>>", self.pick(PREDICATES), self.variable(scope)),
            1 => format!("{} ( {variable} )", self.pick(&["isTRIPLE", "hasLANG", "hasLANGDIR", "LANGDIR"])),
            _ => format!("{} ( {variable} )", self.pick(&["SUBJECT", "PREDICATE", "OBJECT"])),
        }
    }
}
