//! Patterns, templates and rows: what may appear in each, and how large they are in full.

use super::frame::{Announced, Context, Triple};
use super::{Fault, Keyword, Kind, Scanner, Step, Token};
use crate::sparql::lexer::Bracket;
use crate::sparql::stand_in::{StandIn, reifier_iri};

/// The bytes that the algebra spends on a term besides its text.
const TERM_OVERHEAD: usize = 64;
/// The rest of the two triples that an item of a list stands for.
const LIST_ITEM_OVERHEAD: usize = 6 * TERM_OVERHEAD;

impl Scanner<'_> {
    pub(super) fn in_triples(&mut self, token: Token) -> Step {
        let in_pattern = self.frame.context == Context::Pattern;
        match token.kind {
            Kind::Variable if self.frame.announced == Announced::Values => self.in_header(token)?,
            Kind::Variable => match self.frame.context {
                Context::Template { variables: false, .. } => {
                    return Err(Fault::new(token.start, "INSERT DATA and DELETE DATA cannot hold variables"));
                }
                _ => self.begin_term(token)?,
            },
            Kind::BlankNode | Kind::Symbol(b'[') => {
                if matches!(self.frame.context, Context::Template { blank_nodes: false, .. }) {
                    return Err(Fault::new(
                        token.start,
                        "blank nodes cannot be deleted by name; match them with a variable",
                    ));
                }
                self.begin_term(token)?;
            }
            Kind::Keyword(Keyword::Select) if in_pattern && self.previous.kind == Kind::Symbol(b'{') => {
                self.begin_select(Keyword::Select);
            }
            Kind::Keyword(word @ (Keyword::Filter | Keyword::Bind | Keyword::Lateral)) if in_pattern => {
                if word != Keyword::Lateral {
                    self.frame.announced = Announced::Expression;
                }
                if word != Keyword::Filter {
                    let earlier = self.counts.pattern_tokens - self.frame.counts_at_opener.pattern_tokens;
                    self.budget.check_scopes(earlier, token)?;
                }
                self.end_triple();
            }
            Kind::Symbol(b'.') | Kind::Keyword(Keyword::Graph) => self.end_triple(),
            Kind::Symbol(b';') => {
                let triple = &mut self.frame.triple;
                (triple.terms, triple.verb_bytes, triple.last_term_bytes) = (1, 0, 0);
                (triple.in_object_list, triple.reifier_bytes, triple.depth) = (false, None, 0);
                self.budget.hold(triple.subject_bytes, token)?;
            }
            Kind::Symbol(b',') => {
                let triple = &mut self.frame.triple;
                (triple.terms, triple.in_object_list, triple.reifier_bytes, triple.depth) = (2, true, None, 0);
                self.budget.hold(triple.subject_bytes + triple.verb_bytes, token)?;
            }
            Kind::Keyword(Keyword::Filter | Keyword::Bind | Keyword::Optional | Keyword::Values) if !in_pattern => {
                return Err(Fault::new(
                    token.start,
                    "this belongs in a full WHERE clause, not among plain triples or rows",
                ));
            }
            // spargebra would join this to a number after it.
            Kind::Symbol(b'-') => return Err(Fault::unexpected(token.start)),
            Kind::Symbol(b'~') => self.reify(token)?,
            Kind::Open(Bracket::TripleTerm | Bracket::Reified) => self.begin_term(token)?,
            Kind::Symbol(b'(') | Kind::Keyword(Keyword::Undef) => self.begin_term(token)?,
            kind if kind.is_term() && self.previous.kind != Kind::DatatypeMark => self.begin_term(token)?,
            _ => {}
        }
        Ok(())
    }

    fn begin_term(&mut self, token: Token) -> Step {
        if self.previous.kind == Kind::Symbol(b'~') {
            return Ok(());
        }
        let in_list = self.frame.opener.is_some_and(|opener| opener.kind == Kind::Symbol(b'('));
        let triple = &mut self.frame.triple;
        triple.terms += 1;
        if !triple.in_object_list {
            triple.verb_bytes += triple.last_term_bytes;
        }
        triple.last_term_bytes = 0;
        match self.frame.context {
            Context::Rows => {}
            _ if in_list => self.budget.hold(LIST_ITEM_OVERHEAD + 2 * triple.graph_bytes, token)?,
            // spargebra lets a template's triples run on without a dot.
            Context::Template { .. } if triple.terms > 3 => {
                return Err(Fault::new(token.start, "expected `.`, `;` or `,` before this"));
            }
            Context::Template { variables: false, .. } if triple.terms == 1 && token.kind.is_literal() => {
                return Err(Fault::new(token.start, "a literal cannot be a subject"));
            }
            Context::Template { variables: false, .. }
                if triple.terms == 1 && token.kind == Kind::Open(Bracket::TripleTerm) =>
            {
                return Err(Fault::new(
                    token.start,
                    "a triple term cannot be a subject; `<< … >>` gives a reifier, which can",
                ));
            }
            _ => {}
        }
        match token.kind {
            Kind::Symbol(_) | Kind::Open(_) => self.hold_term(0, token),
            _ => Ok(()),
        }
    }

    pub(super) fn end_triple(&mut self) {
        self.frame.triple = Triple { graph_bytes: self.frame.triple.graph_bytes, ..Triple::default() };
    }

    /// Counts a bracketed path, which has just closed, as one term.
    pub(super) fn add_path_group(&mut self, inner: &Triple) {
        self.frame.triple.last_term_bytes = inner.subject_bytes + inner.verb_bytes + inner.last_term_bytes;
    }

    /// Charges for a term that is `length` bytes long in full.
    pub(super) fn hold_term(&mut self, length: usize, token: Token) -> Step {
        let names_graph = self.follows(Keyword::Graph) || self.follows(Keyword::With);
        let triple = &mut self.frame.triple;
        let bytes = length + TERM_OVERHEAD;
        if names_graph && self.frame.context != Context::Pattern {
            triple.graph_bytes = length;
        } else if let Some(reifier_bytes) = &mut triple.reifier_bytes {
            *reifier_bytes += bytes;
        } else if triple.terms == 1 {
            triple.subject_bytes += bytes;
        } else {
            triple.last_term_bytes += bytes;
        }
        let graph_bytes = if triple.terms > 1 { triple.graph_bytes } else { 0 };
        self.budget.hold(bytes + graph_bytes, token)
    }

    /// A label belongs to one basic graph pattern, or one INSERT DATA.
    ///
    /// spargebra's own check also fires across a FILTER EXISTS and on anything that it reads twice.
    pub(super) fn label(&mut self, token: Token) -> Step {
        let in_data = match self.frame.context {
            Context::Pattern => false,
            Context::Template { variables: false, .. } => true,
            Context::Template { .. } => return Ok(()),
            _ => return Err(Fault::new(token.start, "a blank node cannot be used here")),
        };
        let label = &self.text[token.start + "_:".len()..token.end];
        let scope = self.labels.entry((label, in_data)).or_insert(self.frame.label_scope);
        if *scope != self.frame.label_scope && (in_data || *scope >= self.first_label_scope) {
            let place = if in_data { "operation" } else { "group; use a variable" };
            return Err(Fault::new(token.start, format!("this blank node label is already used in another {place}")));
        }
        *scope = self.frame.label_scope;
        if !in_data {
            let literal = format!(" \"{label}\"^^{}", self.stand_in(StandIn::BlankNode));
            let is_reifier = self.previous.kind == Kind::Symbol(b'~');
            self.operation.edits.replace(token.range(), if is_reifier { reifier_iri(label) } else { literal });
        }
        Ok(())
    }
}
