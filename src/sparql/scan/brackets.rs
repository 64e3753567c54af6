//! Opening and closing brackets, and deciding what each one holds.

use std::mem::{replace, take};

use super::frame::{Announced, Clause, Context, Frame, Triple};
use super::{Fault, Keyword, Kind, Scanner, Step, Token};

impl Scanner<'_> {
    pub(super) fn open(&mut self, token: Token, bracket: u8) -> Step {
        self.budget.nest(self.outer_frames.len() + 1, token)?;
        self.counts.brackets += 1;
        let context = self.context_inside(bracket).ok_or_else(|| Fault::unexpected(token.start))?;
        let mut inner = Frame {
            opener: Some(token),
            context,
            read_twice: take(&mut self.frame.next_is_read_twice) || self.frame.read_twice,
            label_scope: self.frame.label_scope,
            counts_at_opener: self.counts,
            triple: Triple {
                // In `[…]` the subject is implied.
                terms: usize::from(bracket == b'['),
                graph_bytes: self.frame.triple.graph_bytes,
                ..Triple::default()
            },
            ..Frame::default()
        };
        if context == Context::Expression {
            inner.clause = self.frame.clause;
            inner.in_aggregate = self.frame.in_aggregate;
            self.open_arguments(token, &mut inner)?;
        } else if context == Context::Pattern && bracket == b'{' {
            if (self.frame.context, self.frame.clause) == (Context::Clauses, Clause::Other) {
                self.select.pattern_start = Some(token.start);
            }
            inner.label_scope = self.new_label_scope();
            // EXISTS is the one group that does not end the basic graph pattern around it.
            if !self.follows(Keyword::Exists) {
                self.frame.label_scope = self.new_label_scope();
            }
        }
        if context != Context::Header {
            self.frame.announced = Announced::Nothing;
        }
        self.outer_frames.push(replace(&mut self.frame, inner));
        Ok(())
    }

    fn context_inside(&mut self, bracket: u8) -> Option<Context> {
        Some(match (self.frame.context, self.frame.announced, bracket) {
            (_, Announced::Values, b'(') => Context::Header,
            (_, Announced::Values, b'{') => Context::Rows,
            (Context::Clauses | Context::Expression, _, b'(') | (_, Announced::Expression, b'(') => Context::Expression,
            (Context::Clauses, _, b'{') => self.context_of_clause(),
            (Context::Expression, _, b'{') if self.follows(Keyword::Exists) => Context::Pattern,
            (Context::Rows, _, b'(') => Context::Rows,
            (context @ (Context::Pattern | Context::Template { .. }), ..) => context,
            _ => return None,
        })
    }

    fn context_of_clause(&mut self) -> Context {
        use Keyword::{Construct, Data, Delete, Insert, Where};
        if self.frame.clause == Clause::Projection {
            self.frame.clause = Clause::Other;
        }
        let (variables, blank_nodes) = match (self.before_previous.kind, self.previous.kind) {
            _ if self.first == Construct && self.counts.brackets == 1 => (true, true),
            (verb, Kind::Keyword(Data)) => (false, verb == Kind::Keyword(Insert)),
            (_, Kind::Keyword(Insert)) => (true, true),
            (_, Kind::Keyword(Delete)) | (Kind::Keyword(Delete), Kind::Keyword(Where)) => (true, false),
            _ => return Context::Pattern,
        };
        Context::Template { variables, blank_nodes }
    }

    pub(super) fn close(&mut self, token: Token, bracket: u8) -> Step {
        let (Some(opener), Some(outer)) = (self.frame.opener, self.outer_frames.pop()) else {
            return Err(Fault::new(token.start, "no bracket is open here"));
        };
        let closer = match opener.kind {
            Kind::Symbol(b'{') => b'}',
            Kind::Symbol(b'(') => b')',
            _ => b']',
        };
        if bracket != closer {
            let cause =
                format!("the last `{}` is not closed; expected `{}`", opener.text(self.text), char::from(closer));
            return Err(Fault::new(token.start, cause));
        }
        if self.previous == opener && self.text[opener.end..token.start].contains('#') {
            self.close_gap(token);
        }
        self.counts.brackets += 1;
        match self.frame.context {
            Context::Clauses => self.end_select(token.start)?,
            Context::Expression => self.close_arguments(token, opener, &outer)?,
            Context::Rows if bracket == b')' && self.frame.triple.terms != self.header.len() => {
                let cause =
                    format!("each row of this VALUES block needs {} values; UNDEF leaves one out", self.header.len());
                return Err(Fault::new(opener.start, cause));
            }
            _ => {}
        }
        let inner = replace(&mut self.frame, outer);
        if bracket == b'}' {
            self.end_triple();
        } else if inner.context == Context::Pattern && bracket == b')' {
            self.add_path_group(&inner.triple);
        }
        Ok(())
    }

    /// Removes space and comments before `token`, where spargebra allows none or only space.
    pub(super) fn close_gap(&mut self, token: Token) {
        if self.previous.end < token.start {
            self.operation.edits.replace(self.previous.end..token.start, "");
        }
    }
}
