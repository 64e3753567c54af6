//! A request without the terms of its triple patterns.
//!
//! Devices send one update again and again with other values. Its skeleton is parsed and planned once, with a placeholder in
//! each hole, and a request then costs one pass over its tokens. Whatever is unusual takes the ordinary way instead.

use std::sync::LazyLock;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use oxigraph::model::Literal;
use oxigraph::model::vocab::xsd;
use oxiri::Iri;
use smallvec::SmallVec;

use super::ParseOptions;
use super::budget::Budget;
use super::lexer::{Keyword, Kind, Lexer, Token};
use super::prologue::{Prologue, split_name};
use crate::limits::Limits;
use crate::rdf::Term;

/// The holes of a skeleton, and one more for the seed of random values, fit the bits of a `u128`.
const MOST_HOLES: usize = 126;
const IRI_HOLE: char = '\0';
const LITERAL_HOLE: char = '\x01';

/// For each hole an IRI and a literal, which no request can spell because it cannot guess them.
static PLACEHOLDERS: LazyLock<IndexSet<Term, RandomState>> = LazyLock::new(|| {
    let base = uuid::Uuid::new_v4().urn().to_string();
    let both = |hole: usize| [Term::iri(&format!("{base}:{hole}")), Term::typed(&hole.to_string(), &base)];
    (0..=MOST_HOLES).flat_map(both).collect()
});

/// The number of the hole that this term stands in.
pub fn hole_of(term: &Term) -> Option<usize> {
    PLACEHOLDERS.get_index_of(term).map(|place| place / 2)
}

/// A term's tokens: the first, and a literal's language tag or datatype.
type Hole = (Token, Option<Token>);

/// A request, split into its skeleton and what fills the holes.
pub struct Skeleton<'a> {
    text: &'a str,
    /// The text with one character for each hole. Requests that agree in this differ only in those terms.
    pub outline: String,
    holes: SmallVec<[Hole; 16]>,
}

/// The prefixes of all requests with one skeleton, each with its IRI. Later ones outrank earlier ones.
pub struct Namespaces(Vec<(String, String)>);

impl<'a> Skeleton<'a> {
    /// `None` for a text that has escapes, declarations after its start, or too many terms.
    pub fn new(text: &'a str) -> Option<Self> {
        if memchr::memchr3(b'\\', IRI_HOLE as u8, LITERAL_HOLE as u8, text.as_bytes()).is_some() {
            return None;
        }
        let mut skeleton = Self { text, outline: String::with_capacity(text.len()), holes: SmallVec::new() };
        let mut lexer = Lexer::new(text);
        let (mut braces, mut parentheses, mut copied, mut begun) = (0_i32, 0_i32, 0, false);
        let (mut previous, mut next) = (Kind::Unknown, lexer.next_significant());
        while let Some(token) = next {
            next = lexer.next_significant();
            let is_described = previous == Kind::Keyword(Keyword::Describe) && token.kind.is_iri();
            match token.kind {
                Kind::Symbol(b'{') => braces += 1,
                Kind::Symbol(b'}') => braces -= 1,
                Kind::Symbol(b'(') => parentheses += 1,
                Kind::Symbol(b')') => parentheses -= 1,
                Kind::Keyword(Keyword::Prefix | Keyword::Base) if begun => return None,
                Kind::Keyword(Keyword::Prefix | Keyword::Base) => {}
                Kind::Keyword(Keyword::True | Keyword::False)
                | Kind::Iri
                | Kind::PrefixedName
                | Kind::String
                | Kind::Integer
                | Kind::Decimal
                | Kind::Double
                    if (braces > 0 || is_described)
                        && parentheses == 0
                        && !matches!(previous, Kind::Keyword(Keyword::Limit | Keyword::Offset)) =>
                {
                    let annotation = match next.filter(|_| token.kind == Kind::String).map(|next| next.kind) {
                        Some(Kind::LanguageTag) => next,
                        Some(Kind::DatatypeMark) => Some(lexer.next_significant().filter(|it| it.kind.is_iri())?),
                        _ => None,
                    };
                    if annotation.is_some() {
                        next = lexer.next_significant();
                    }
                    skeleton.outline.push_str(&text[copied..token.start]);
                    skeleton.outline.push(if token.kind.is_iri() { IRI_HOLE } else { LITERAL_HOLE });
                    copied = annotation.unwrap_or(token).end;
                    skeleton.holes.push((token, annotation));
                }
                Kind::Keyword(_) => begun = true,
                _ => {}
            }
            previous = token.kind;
        }
        skeleton.outline.push_str(&text[copied..]);
        (skeleton.holes.len() <= MOST_HOLES).then_some(skeleton)
    }

    /// How many holes it has.
    pub fn holes(&self) -> usize {
        self.holes.len()
    }

    /// The placeholder for the seed of random values, whose hole comes after all others.
    pub fn seed(&self) -> Term {
        PLACEHOLDERS[2 * self.holes()].clone()
    }

    /// SPARQL with a placeholder in each hole.
    pub fn with_placeholders(&self) -> String {
        let mut text = String::new();
        for (hole, piece) in self.outline.split_inclusive([IRI_HOLE, LITERAL_HOLE]).enumerate() {
            match piece.strip_suffix([IRI_HOLE, LITERAL_HOLE]) {
                Some(before) => {
                    text +=
                        &format!("{before} {} ", PLACEHOLDERS[2 * hole + usize::from(piece.ends_with(LITERAL_HOLE))])
                }
                None => text += piece,
            }
        }
        text
    }

    /// The prefixes that the request may use.
    pub fn namespaces(&self, options: &ParseOptions, limits: &Limits) -> Option<Namespaces> {
        let mut prologue = Prologue::new(self.text, options).ok()?;
        prologue.read(&mut Lexer::new(self.text), &mut Budget::new(limits)).ok()?;
        Some(Namespaces(options.prefixes.iter().cloned().chain(prologue.declared()).collect()))
    }

    /// The term in each hole. `None` if one is not plainly valid.
    pub fn terms(&self, namespaces: &Namespaces) -> Option<Vec<Term>> {
        let (mut terms, mut buffer) = (Vec::<Term>::with_capacity(self.holes() + 1), String::new());
        for &(token, annotation) in &self.holes {
            let text = token.text(self.text);
            let repeats = |&(earlier, _): &Hole| token.kind.is_iri() && earlier.text(self.text) == text;
            terms.push(match self.holes[..terms.len()].iter().position(repeats) {
                Some(earlier) => terms[earlier].clone(),
                None => self.term(token, annotation, namespaces, &mut buffer)?,
            });
        }
        Some(terms)
    }

    fn term(
        &self,
        token: Token,
        annotation: Option<Token>,
        namespaces: &Namespaces,
        buffer: &mut String,
    ) -> Option<Term> {
        let text = token.text(self.text);
        Some(match token.kind {
            Kind::Iri | Kind::PrefixedName => Term::iri(self.iri(token, namespaces, buffer)?),
            Kind::Integer => Term::typed(text, xsd::INTEGER.as_str()),
            Kind::Decimal => Term::typed(text, xsd::DECIMAL.as_str()),
            Kind::Double => Term::typed(text, xsd::DOUBLE.as_str()),
            Kind::Keyword(Keyword::True) => Term::typed("true", xsd::BOOLEAN.as_str()),
            Kind::Keyword(Keyword::False) => Term::typed("false", xsd::BOOLEAN.as_str()),
            _ => {
                let quotes =
                    if text.len() >= 6 && (text.starts_with("'''") || text.starts_with("\"\"\"")) { 3 } else { 1 };
                let value = text.get(quotes..text.len() - quotes)?;
                match annotation {
                    None => Term::string(value),
                    Some(tag) if tag.kind == Kind::LanguageTag => {
                        (&Literal::new_language_tagged_literal(value, &tag.text(self.text)[1..]).ok()?).into()
                    }
                    // A language string without a tag is for the parser to judge.
                    Some(datatype) => {
                        Term::typed(value, self.iri(datatype, namespaces, buffer).filter(|it| !it.ends_with("String"))?)
                    }
                }
            }
        })
    }

    fn iri<'b>(&'b self, token: Token, namespaces: &Namespaces, buffer: &'b mut String) -> Option<&'b str> {
        let text = token.text(self.text);
        let iri = if token.kind == Kind::Iri {
            // Resolving against a base would remove dot segments.
            text.get(1..text.len() - 1).filter(|iri| !iri.contains("/.") && !iri.contains(":."))?
        } else {
            let (prefix, local) = split_name(text);
            buffer.clear();
            buffer.extend([&namespaces.0.iter().rfind(|(known, _)| known == prefix)?.1, local]);
            buffer
        };
        Iri::parse(iri).ok().map(Iri::into_inner)
    }
}
