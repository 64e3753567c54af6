//! Expressions, where spargebra backtracks.
//!
//! It reads twice the operand of `!`, the arguments of REGEX, REPLACE, SUBSTR and GROUP_CONCAT, and
//! those of a custom function called without brackets around it. Nested, that takes exponential
//! time, so inside one such construct the others are rewritten to forms that are read once.

use std::mem::take;

use super::frame::{Announced, Context, Frame};
use super::{Fault, Keyword, Kind, Scanner, Step, Token};
use crate::sparql::aggregates::CustomAggregate;
use crate::sparql::lexer::Bracket;
use crate::sparql::stand_in::StandIn;

impl Scanner<'_> {
    pub(super) fn after_operand(&self) -> bool {
        let kind = self.previous.kind;
        kind.is_term() || matches!(kind, Kind::LanguageTag | Kind::Symbol(b')' | b'}') | Kind::Close(_))
    }

    pub(super) fn continues_operand(&self, token: Token) -> bool {
        match token.kind {
            Kind::DatatypeMark | Kind::LanguageTag => self.previous.kind == Kind::String,
            Kind::Symbol(b'(') => self.previous.kind.is_iri(),
            _ => false,
        }
    }

    /// Whether `token` is a number whose sign is the operator of a sum, as in `?a -1`.
    pub(super) fn is_signed_addend(&self, token: Token) -> bool {
        self.frame.context == Context::Expression
            && self.after_operand()
            && token.text(self.text).starts_with(['+', '-'])
    }

    pub(super) fn in_expression(&mut self, token: Token) -> Step {
        let is_infix = match token.kind {
            Kind::Symbol(b'!' | b'(' | b'{' | b'[') => false,
            Kind::Symbol(_) | Kind::Operator | Kind::Unknown => true,
            Kind::Keyword(word) => matches!(word, Keyword::As | Keyword::In | Keyword::Not),
            _ => self.is_signed_addend(token),
        };
        if self.after_operand() && !is_infix && !self.continues_operand(token) {
            let cause = match token.kind {
                Kind::Iri => "expected an operator, not an IRI; put a space after a `<` that compares",
                _ => "expected an operator, a comma or `)`",
            };
            return Err(Fault::new(token.start, cause));
        }
        match token.kind {
            Kind::Symbol(b'!') => self.negation(token)?,
            Kind::Open(Bracket::Reified) => {
                return Err(Fault::new(token.start, "a triple term in an expression is written `<<( … )>>`"));
            }
            Kind::Symbol(b',') => self.frame.commas += 1,
            Kind::Symbol(b';') => self.separator(token)?,
            Kind::Variable => self.variable_in_expression(token)?,
            Kind::Keyword(Keyword::As) => self.keep_group_alias(),
            _ => {}
        }
        if self.frame.in_aggregate {
            self.budget.check_scopes(self.select.aggregates, token)?;
        }
        Ok(())
    }

    /// A run of `!`, which means the same as one or two of them.
    fn negation(&mut self, first: Token) -> Step {
        let (mut end, mut odd) = (first.end, true);
        while self.peek() == Some(Kind::Symbol(b'!'))
            && let Some(token) = self.lexer.next_significant()
        {
            (end, odd) = (token.end, !odd);
        }
        // Only an operand closes the brackets opened below; without one they would pile up.
        if !self
            .peek()
            .is_some_and(|kind| kind.is_term() || matches!(kind, Kind::Symbol(b'(') | Kind::Open(_) | Kind::Keyword(_)))
        {
            return Err(Fault::new(end - 1, "expected a value, a call or `(` after this"));
        }
        if end == first.end && !self.frame.read_twice {
            self.frame.next_is_read_twice = true;
            return Ok(());
        }
        let count = if odd { 1 } else { 2 };
        let calls = (self.stand_in(StandIn::Not) + "(").repeat(count);
        self.operation.edits.replace(first.start..end, calls);
        self.frame.wrappers += count;
        Ok(())
    }

    pub(super) fn stand_in(&mut self, stand_in: StandIn) -> String {
        self.operation.has_stand_ins = true;
        stand_in.iri()
    }

    pub(super) fn close_wrappers(&mut self) {
        if self.frame.wrappers > 0 {
            self.operation.edits.insert(self.previous.end, ")".repeat(take(&mut self.frame.wrappers)));
        }
    }

    /// An IRI, which may begin a call. spargebra's custom aggregates take one argument, so ours go inside a SAMPLE.
    pub(super) fn custom_call(&mut self, name: Token) -> Step {
        let may_call = matches!(self.frame.context, Context::Clauses | Context::Expression)
            || self.frame.announced == Announced::Expression;
        if !may_call || self.peek() != Some(Kind::Symbol(b'(')) {
            return Ok(());
        }
        if !self.prologue.resolve(name).is_ok_and(|iri| CustomAggregate::named(iri.as_str()).is_some()) {
            self.bracket_bare_call(name);
            return Ok(());
        }
        self.aggregate(name)?;
        let mut ahead = self.lexer.clone();
        let distinct = ahead.next_significant().and(ahead.next_significant());
        let distinct = distinct.filter(|token| token.kind == Kind::Keyword(Keyword::Distinct));
        self.operation.edits.insert(name.start, if distinct.is_some() { " SAMPLE(DISTINCT " } else { " SAMPLE(" });
        if let Some(distinct) = distinct {
            self.operation.edits.replace(distinct.range(), " ");
        }
        self.operation.has_stand_ins = true;
        self.frame.next_is_custom_aggregate = true;
        Ok(())
    }

    /// Puts brackets around a custom call that is a whole constraint, if it could be read again.
    fn bracket_bare_call(&mut self, name: Token) {
        let is_bare = self.frame.context == Context::Clauses || self.frame.announced == Announced::Expression;
        if !is_bare || self.peek() != Some(Kind::Symbol(b'(')) {
            return;
        }
        if self.frame.read_twice {
            self.operation.edits.insert(name.start, "(");
            self.frame.wrappers += 1;
        } else {
            self.frame.next_is_read_twice = true;
        }
    }

    /// REGEX, REPLACE or SUBSTR, whose last argument is optional.
    pub(super) fn variadic_call(&mut self, name: Token, stand_in: StandIn) -> Step {
        if self.peek() != Some(Kind::Symbol(b'(')) {
            return Err(Fault::new(name.start, "expected `(` after this function"));
        }
        if self.frame.read_twice {
            self.bracket_bare_call(name);
            let iri = self.stand_in(stand_in);
            self.operation.edits.replace(name.range(), iri);
        } else {
            self.frame.next_is_read_twice = true;
        }
        Ok(())
    }

    pub(super) fn open_arguments(&mut self, token: Token, inner: &mut Frame) -> Step {
        inner.is_custom_aggregate = take(&mut self.frame.next_is_custom_aggregate);
        inner.in_aggregate |= inner.is_custom_aggregate;
        let Kind::Keyword(word) = self.previous.kind else {
            return Ok(());
        };
        inner.call = Some(word);
        if word.must_touch_bracket() {
            self.close_gap(token);
        }
        if word.is_aggregate() {
            self.aggregate(self.previous)?;
            inner.in_aggregate = true;
        }
        if word == Keyword::GroupConcat {
            inner.read_twice = true;
            if self.frame.read_twice {
                let argument = match self.lexer.clone().next_significant() {
                    Some(next) if next.kind == Kind::Keyword(Keyword::Distinct) => next.end,
                    _ => token.end,
                };
                let call = self.stand_in(StandIn::GroupConcat) + "(";
                self.operation.edits.replace(self.previous.range(), "SAMPLE");
                self.operation.edits.insert(argument, call);
            }
        }
        Ok(())
    }

    fn in_rewritten_group_concat(&self, outer: Option<&Frame>) -> bool {
        self.frame.call == Some(Keyword::GroupConcat) && outer.is_some_and(|outer| outer.read_twice)
    }

    fn separator(&mut self, semicolon: Token) -> Step {
        if !self.in_rewritten_group_concat(self.outer_frames.last()) {
            return Ok(());
        }
        let mut ahead = self.lexer.clone();
        let mut end = semicolon.end;
        for kind in [Kind::Keyword(Keyword::Separator), Kind::Symbol(b'='), Kind::String, Kind::Symbol(b')')] {
            match ahead.next_significant() {
                Some(token) if token.kind != kind => return Err(Fault::unexpected(token.start)),
                Some(token) if kind == Kind::Symbol(b'=') => end = token.end,
                _ => {}
            }
        }
        self.operation.edits.replace(semicolon.start..end, ",");
        Ok(())
    }

    pub(super) fn close_arguments(&mut self, token: Token, opener: Token, outer: &Frame) -> Step {
        if self.frame.is_custom_aggregate {
            self.operation.edits.insert(token.start, ")");
        }
        let (commas, expected) = match self.frame.call {
            Some(Keyword::Regex) => (1..=2, "REGEX takes 2 or 3 arguments"),
            Some(Keyword::Substr) => (1..=2, "SUBSTR takes 2 or 3 arguments"),
            Some(Keyword::Replace) => (2..=3, "REPLACE takes 3 or 4 arguments"),
            Some(Keyword::GroupConcat) => (0..=0, "GROUP_CONCAT takes 1 argument, then `; SEPARATOR = \"…\"`"),
            _ => return Ok(()),
        };
        if !commas.contains(&self.frame.commas) {
            return Err(Fault::new(opener.start, expected));
        }
        if !self.after_operand() {
            return Err(Fault::unexpected(token.start));
        }
        if self.in_rewritten_group_concat(Some(outer)) {
            self.operation.edits.insert(token.start, ")");
        }
        Ok(())
    }
}
