//! Opening and closing brackets, and deciding what each one holds.

use std::mem::{replace, take};

use super::frame::{Announced, Clause, Context, Frame, Triple};
use super::{Fault, Keyword, Kind, Scanner, Step, Token};
use crate::sparql::lexer::Bracket;

impl Scanner<'_> {
    pub(super) fn open(&mut self, token: Token) -> Step {
        let bracket = token.kind;
        self.budget.nest(self.outer_frames.len() + 1, token)?;
        self.counts.brackets += 1;
        let context = self.context_inside(bracket).ok_or_else(|| Fault::unexpected(token.start))?;
        let mut inner = Frame {
            opener: Some(token),
            context,
            read_twice: take(&mut self.frame.next_is_read_twice) || self.frame.read_twice,
            label_scope: self.frame.label_scope,
            named_annotations: self.frame.named_annotations,
            counts_at_opener: self.counts,
            triple: Triple {
                // In these the subject is implied.
                terms: usize::from(matches!(bracket, Kind::Symbol(b'[') | Kind::Open(Bracket::Annotation))),
                graph_bytes: self.frame.triple.graph_bytes,
                ..Triple::default()
            },
            ..Frame::default()
        };
        if let Context::Expression | Context::TripleCall = context {
            inner.clause = self.frame.clause;
            inner.in_aggregate = self.frame.in_aggregate;
        }
        if context == Context::Expression {
            self.open_arguments(token, &mut inner)?;
        } else if context == Context::TripleCall {
            self.operation.edits.replace(token.range(), " TRIPLE(");
        } else if bracket == Kind::Open(Bracket::Annotation) {
            self.open_annotation(token, &mut inner)?;
        } else if context == Context::Pattern && bracket == Kind::Symbol(b'{') {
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

    fn context_inside(&mut self, bracket: Kind) -> Option<Context> {
        Some(match (self.frame.context, self.frame.announced, bracket) {
            (_, Announced::Values, Kind::Symbol(b'(')) => Context::Header,
            (_, Announced::Values, Kind::Symbol(b'{')) => Context::Rows,
            (Context::Clauses | Context::Expression, _, Kind::Symbol(b'('))
            | (_, Announced::Expression, Kind::Symbol(b'(')) => Context::Expression,
            (Context::Clauses, _, Kind::Symbol(b'{')) => self.context_of_clause(),
            (Context::Expression, _, Kind::Symbol(b'{')) if self.follows(Keyword::Exists) => Context::Pattern,
            (Context::Expression | Context::TripleCall, _, Kind::Open(Bracket::TripleTerm)) => Context::TripleCall,
            (Context::Rows, _, Kind::Symbol(b'(') | Kind::Open(Bracket::TripleTerm)) => Context::Rows,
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

    pub(super) fn close(&mut self, token: Token) -> Step {
        let bracket = token.kind;
        let (Some(opener), Some(outer)) = (self.frame.opener, self.outer_frames.pop()) else {
            return Err(Fault::new(token.start, "no bracket is open here"));
        };
        let closer = match opener.kind {
            Kind::Symbol(b'{') => "}",
            Kind::Symbol(b'(') => ")",
            Kind::Open(Bracket::TripleTerm) => ")>>",
            Kind::Open(Bracket::Reified) => ">>",
            Kind::Open(Bracket::Annotation) => "|}",
            _ => "]",
        };
        if token.text(self.text) != closer {
            let cause = format!("the last `{}` is not closed; expected `{closer}`", opener.text(self.text));
            return Err(Fault::new(token.start, cause));
        }
        if self.previous == opener && self.text[opener.end..token.start].contains('#') {
            self.close_gap(token);
        }
        self.counts.brackets += 1;
        match self.frame.context {
            Context::Clauses => self.end_select(token.start)?,
            Context::Expression => self.close_arguments(token, opener, &outer)?,
            Context::Rows if bracket == Kind::Symbol(b')') && self.frame.triple.terms != self.header.len() => {
                let cause =
                    format!("each row of this VALUES block needs {} values; UNDEF leaves one out", self.header.len());
                return Err(Fault::new(opener.start, cause));
            }
            _ => {}
        }
        let inner = replace(&mut self.frame, outer);
        if bracket == Kind::Symbol(b'}') {
            self.end_triple();
        } else if inner.context == Context::Pattern && bracket == Kind::Symbol(b')') {
            self.add_path_group(&inner.triple);
        } else if let Kind::Close(bracket @ (Bracket::TripleTerm | Bracket::Reified)) = bracket {
            self.close_triple(token, bracket, &inner.triple)?;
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
