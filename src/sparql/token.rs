//! What the lexer yields.

use std::ops::Range;

use super::keyword::Keyword;

/// A terminal of the grammar, by its place in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    /// Which terminal this is.
    pub kind: Kind,
    /// The offset of its first byte.
    pub start: usize,
    /// The offset after its last byte.
    pub end: usize,
}

impl Token {
    /// The bytes that the token covers.
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }

    /// The token as written in `source`, the text that it was read from.
    pub fn text(self, source: &str) -> &str {
        &source[self.range()]
    }
}

/// The kinds of terminal. `()` and `[]` are two tokens each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// `<…>`, wherever the longest match is an IRI: `?a<?b&&?c>?d` holds one.
    Iri,
    /// `prefix:local`, where either part may be empty.
    PrefixedName,
    /// `?name` or `$name`.
    Variable,
    /// `_:label`.
    BlankNode,
    /// A string in any of the four quotings. Its escapes are not checked.
    String,
    /// `@en-GB`, or with a base direction, `@ar--rtl`.
    LanguageTag,
    /// An integer. A sign that touches a number is part of it, also in `1-2`.
    Integer,
    /// A number with a point.
    Decimal,
    /// A number with an exponent.
    Double,
    /// A word of the language, `true`, `false` and `a` among them.
    Keyword(Keyword),
    /// From `#` up to the end of the line.
    Comment,
    /// One of `{ } ( ) [ ] . , ; * / + - ! ? ^ | = < > ~`, as its byte.
    Symbol(u8),
    /// `<<(`, `<<` or `{|`. In `?a<<b>` there is none, since that compares `?a` with an IRI.
    Open(Bracket),
    /// `)>>`, `>>` or `|}`.
    Close(Bracket),
    /// `^^`.
    DatatypeMark,
    /// `||`, `&&`, `!=`, `<=` or `>=`.
    Operator,
    /// A string that lacks its closing quote.
    UnclosedString,
    /// A word or character that SPARQL does not have.
    Unknown,
}

/// The brackets that SPARQL 1.2 adds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Bracket {
    /// `<<( )>>`.
    TripleTerm,
    /// `<< >>`.
    Reified,
    /// `{| |}`.
    Annotation,
}

impl Kind {
    /// Whether this is an IRI, in full or prefixed.
    pub fn is_iri(self) -> bool {
        matches!(self, Self::Iri | Self::PrefixedName)
    }

    /// Whether this is, or begins, a literal.
    pub fn is_literal(self) -> bool {
        matches!(
            self,
            Self::String | Self::Integer | Self::Decimal | Self::Double | Self::Keyword(Keyword::True | Keyword::False)
        )
    }

    /// Whether this is, or begins, a variable or an RDF term.
    pub fn is_term(self) -> bool {
        self.is_iri()
            || self.is_literal()
            || matches!(self, Self::Variable | Self::BlankNode | Self::Keyword(Keyword::A))
    }
}
