//! Single tokens that are wrong, or that spargebra would read differently from the grammar.

use super::frame::Context;
use super::{Fault, Keyword, Kind, Scanner, Step, Token};
use crate::sparql::escapes;
use crate::sparql::prologue::split_name;
use crate::sparql::stand_in::StandIn;

/// spargebra takes these for keywords even at the start of a prefixed name.
const EAGER_KEYWORDS: [&str; 5] = ["default", "distinct", "filter", "graph", "silent"];

impl Scanner<'_> {
    pub(super) fn mend(&mut self, token: Token) -> Step {
        let mut length = token.end - token.start;
        match token.kind {
            Kind::Variable => {
                self.counts.variables += 1;
                self.last_variable = token;
            }
            Kind::Iri => {
                self.custom_call(token)?;
                escapes::mend(self.text, token, &mut self.operation.edits)?;
                length += self.prologue.base_length();
            }
            Kind::PrefixedName => {
                self.custom_call(token)?;
                length += self.prologue.namespace(token)?.len();
                if is_misread(token.text(self.text)) {
                    let iri = format!(" <{}>", self.prologue.resolve(token)?);
                    self.operation.edits.replace(token.range(), iri);
                }
            }
            Kind::String => escapes::mend(self.text, token, &mut self.operation.edits)?,
            Kind::BlankNode => self.label(token)?,
            Kind::Integer => self.number(token, "integer"),
            Kind::Decimal => self.number(token, "decimal"),
            Kind::Double => self.number(token, "double"),
            Kind::LanguageTag => {}
            Kind::Keyword(word) => self.keyword(token, word)?,
            Kind::Symbol(b'<') | Kind::Operator if !self.takes_operator() => {
                let cause = match &self.text[token.start..] {
                    rest if rest.starts_with('<') => {
                        "an IRI must end with `>`, and cannot hold spaces or any of <\"{}|^`"
                    }
                    _ => "",
                };
                return Err(Fault::new(token.start, cause));
            }
            Kind::UnclosedString => return Err(Fault::new(token.start, "this string is never closed")),
            Kind::Unknown if token.text(self.text).starts_with(char::is_alphabetic) => {
                return Err(Fault::new(token.start, "not a keyword, a variable or a prefixed name"));
            }
            Kind::Unknown => return Err(Fault::unexpected(token.start)),
            _ => return Ok(()),
        }
        self.hold_term(length, token)
    }

    fn takes_operator(&self) -> bool {
        self.frame.context == Context::Expression && self.after_operand()
    }

    /// spargebra splits the sign off a number in an expression or after a path, and joins a
    /// separate `+` to one in data. It cannot mistake a quoted literal.
    fn number(&mut self, token: Token, datatype: &str) {
        let text = token.text(self.text);
        let is_misread = match self.frame.context {
            Context::Expression | Context::TripleCall => text.starts_with(['+', '-']) && !self.is_signed_addend(token),
            _ => text.starts_with('+') || self.previous.kind == Kind::Symbol(b'+'),
        };
        if is_misread {
            let literal = format!(" \"{text}\"^^<http://www.w3.org/2001/XMLSchema#{datatype}>");
            self.operation.edits.replace(token.range(), literal);
        }
    }

    fn keyword(&mut self, token: Token, word: Keyword) -> Step {
        match word {
            Keyword::True | Keyword::False => {
                let lower_case = if word == Keyword::True { "true" } else { "false" };
                if token.text(self.text) != lower_case {
                    self.operation.edits.replace(token.range(), lower_case);
                }
            }
            Keyword::Regex => self.variadic_call(token, StandIn::Regex)?,
            Keyword::Replace => self.variadic_call(token, StandIn::Replace)?,
            Keyword::Substr => self.variadic_call(token, StandIn::Substr)?,
            Keyword::Values => self.begin_values(),
            Keyword::Base | Keyword::Prefix | Keyword::Version => {
                return Err(Fault::new(token.start, "declarations come before a query or an operation"));
            }
            _ => {}
        }
        Ok(())
    }
}

/// spargebra also ends a local name at its second dot, and knows no letters past U+FFFF.
fn is_misread(name: &str) -> bool {
    let (prefix, local) = split_name(name);
    let begins_with = |word: &&str| prefix.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    EAGER_KEYWORDS.iter().any(begins_with)
        || local.bytes().filter(|&byte| byte == b'.').count() > 1
        || (!name.is_ascii() && name.chars().any(|c| c > '\u{FFFF}'))
}
