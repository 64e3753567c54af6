//! What the scan knows about one open bracket.

use crate::sparql::lexer::{Keyword, Token};

/// Which part of the grammar a bracket holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Context {
    /// The outermost level of an operation or a subquery.
    #[default]
    Clauses,
    /// A group graph pattern, or a path, list, `[…]`, triple or annotation in one.
    Pattern,
    /// Triples to build or delete.
    Template {
        variables: bool,
        blank_nodes: bool,
    },
    /// The variables of a VALUES block.
    Header,
    /// The rows of a VALUES block.
    Rows,
    Expression,
    /// A triple term in an expression.
    TripleCall,
}

/// The clause of a query that a token belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Clause {
    #[default]
    Other,
    Projection,
    GroupBy,
    /// HAVING or ORDER BY.
    AfterGrouping,
}

/// What a keyword has said about the brackets that follow it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Announced {
    #[default]
    Nothing,
    /// By FILTER or BIND.
    Expression,
    Values,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Frame {
    /// `None` outside all brackets.
    pub opener: Option<Token>,
    pub context: Context,
    pub clause: Clause,
    pub announced: Announced,
    /// The keyword that these are the arguments of.
    pub call: Option<Keyword>,
    pub commas: usize,
    /// Whether spargebra may read this twice. Whatever would double that again gets a stand-in.
    pub read_twice: bool,
    pub next_is_read_twice: bool,
    /// Brackets that edits have opened, to be closed where the current operand ends.
    pub wrappers: usize,
    pub in_aggregate: bool,
    /// How many of the annotations around this follow a reifier.
    pub named_annotations: usize,
    /// Whether these are the arguments of an aggregate that is called by IRI, or the next brackets will be.
    pub is_custom_aggregate: bool,
    pub next_is_custom_aggregate: bool,
    /// The basic graph pattern that blank node labels here belong to.
    pub label_scope: usize,
    pub counts_at_opener: Counts,
    pub triple: Triple,
}

/// Running totals for an operation.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counts {
    /// Tokens outside DATA blocks and VALUES rows.
    pub tokens: usize,
    /// Those of them that are not in expressions.
    pub pattern_tokens: usize,
    pub variables: usize,
    pub brackets: usize,
}

/// Progress through a triple, and the sizes of the parts that `;` and `,` repeat.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Triple {
    pub terms: usize,
    pub graph_bytes: usize,
    pub subject_bytes: usize,
    pub verb_bytes: usize,
    pub last_term_bytes: usize,
    /// Whether a `,` has been seen, so that the verb is complete.
    pub in_object_list: bool,
    /// Set from a `~` up to its annotation or the next object.
    pub reifier_bytes: Option<usize>,
    /// How deep the triple terms are that have been read since the last `.`, `;` or `,`.
    pub depth: usize,
}
