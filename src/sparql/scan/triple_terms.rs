//! The syntax that SPARQL 1.2 adds: triple terms, reified triples, reifiers and annotations.

use super::frame::{Context, Frame, Triple};
use super::{Fault, Keyword, Kind, Scanner, Step, Token};
use crate::rdf::{DEEPEST_TRIPLE_TERM, triple_term_too_deep};
use crate::sparql::lexer::Bracket;

/// spargebra reads an annotation twice if it follows a reifier and has an error, so each level doubles the time.
const MOST_NAMED_ANNOTATIONS: usize = 4;
/// The bytes that the algebra spends on an `rdf:reifies` triple, besides the terms that it repeats.
const REIFIES_BYTES: usize = 256;

impl Scanner<'_> {
    /// `~`, or a `{|` that has none before it. Either stands for a triple that repeats the one just read.
    pub(super) fn reify(&mut self, token: Token) -> Step {
        let triple = &mut self.frame.triple;
        triple.reifier_bytes = Some(0);
        let repeated = triple.subject_bytes + triple.verb_bytes + triple.last_term_bytes + triple.graph_bytes;
        self.budget.hold(REIFIES_BYTES + repeated, token)?;
        let is_named = token.kind == Kind::Symbol(b'~') && self.peek().is_some_and(Kind::is_term);
        if !is_named {
            self.require_blank_reifier(token)?;
        }
        check_depth(self.frame.triple.depth + 1, token)
    }

    fn require_blank_reifier(&self, token: Token) -> Step {
        match self.frame.context {
            Context::Template { blank_nodes: false, .. } => Err(Fault::new(
                token.start,
                "a reifier without a name cannot be deleted; write `~` and an IRI or a variable",
            )),
            _ => Ok(()),
        }
    }

    /// Prepares the frame of an annotation, whose subject is the reifier.
    pub(super) fn open_annotation(&mut self, token: Token, inner: &mut Frame) -> Step {
        match self.frame.triple.reifier_bytes {
            Some(bytes) => (inner.triple.subject_bytes, inner.named_annotations) = (bytes, inner.named_annotations + 1),
            None => self.reify(token)?,
        }
        self.frame.triple.reifier_bytes = None;
        if inner.named_annotations > MOST_NAMED_ANNOTATIONS {
            let cause = format!("annotations that follow a `~` are nested more than {MOST_NAMED_ANNOTATIONS} deep");
            return Err(Fault::past_limit(token.start, cause));
        }
        Ok(())
    }

    /// Counts a triple term or a reified triple, which has just closed, as one term.
    pub(super) fn close_triple(&mut self, token: Token, bracket: Bracket, inner: &Triple) -> Step {
        check_depth(inner.depth + 1, token)?;
        let triple = &mut self.frame.triple;
        let bytes = match bracket {
            Bracket::TripleTerm => {
                triple.depth = triple.depth.max(inner.depth + 1);
                inner.subject_bytes + inner.verb_bytes + inner.last_term_bytes
            }
            _ => inner.reifier_bytes.unwrap_or(0),
        };
        *(if triple.terms == 1 { &mut triple.subject_bytes } else { &mut triple.last_term_bytes }) += bytes;
        if bracket == Bracket::Reified && inner.reifier_bytes.is_none() {
            self.budget.hold(REIFIES_BYTES, token)?;
            self.require_blank_reifier(token)?;
        }
        Ok(())
    }

    /// `<<( … )>>` in an expression. It is rewritten as a call of TRIPLE, whose arguments may then be edited like any others.
    pub(super) fn in_triple_call(&mut self, token: Token) -> Step {
        let (kind, place) = (token.kind, self.frame.triple.terms);
        let is_node = kind.is_iri() || kind == Kind::Variable;
        let (fits, expected) = match place {
            _ if matches!(kind, Kind::DatatypeMark | Kind::LanguageTag) && self.previous.kind == Kind::String => {
                return Ok(());
            }
            _ if self.previous.kind == Kind::DatatypeMark && kind.is_iri() => return Ok(()),
            0 => (is_node, "expected an IRI or a variable as the subject"),
            1 => (is_node || kind == Kind::Keyword(Keyword::A), "expected an IRI or a variable as the predicate"),
            2 => (
                is_node || kind.is_literal() || kind == Kind::Open(Bracket::TripleTerm),
                "expected an IRI, a variable, a literal or a triple term as the object",
            ),
            _ => (kind == Kind::Close(Bracket::TripleTerm), "expected `)>>`"),
        };
        if !fits {
            return Err(Fault::new(token.start, expected));
        }
        self.frame.triple.terms += 1;
        if let 1 | 2 = place {
            self.operation.edits.insert(token.start, ",");
        }
        match kind {
            Kind::Variable => self.variable_in_expression(token)?,
            Kind::Keyword(Keyword::A) => {
                self.operation.edits.replace(token.range(), oxigraph::model::vocab::rdf::TYPE.to_string());
            }
            Kind::Close(_) => self.operation.edits.replace(token.range(), ")"),
            _ => {}
        }
        Ok(())
    }
}

fn check_depth(depth: usize, at: Token) -> Step {
    if depth <= DEEPEST_TRIPLE_TERM {
        Ok(())
    } else {
        Err(Fault::past_limit(at.start, triple_term_too_deep().to_string()))
    }
}
