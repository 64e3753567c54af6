//! A request without the terms of its triple patterns.
//!
//! Devices send one update again and again with other values. Its fingerprint is parsed and planned once, with a
//! placeholder for each term, and a request then costs one pass over its tokens. Anything unusual takes the ordinary way.

use std::sync::LazyLock;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use oxigraph::model::Literal;
use oxigraph::model::vocab::xsd;
use oxiri::Iri;
use smallvec::SmallVec;

use super::ParseOptions;
use super::budget::Budget;
use super::lexer::{Bracket, Keyword, Kind, Lexer, Token};
use super::prologue::{Prologue, split_name};
use crate::limits::Limits;
use crate::rdf::Term;

/// The placeholders of a fingerprint, and one more for the seed of random values, fit the bits of a `u128`.
const MOST_PLACEHOLDERS: usize = 126;
const IRI_PLACEHOLDER: char = '\0';
const LITERAL_PLACEHOLDER: char = '\x01';

/// For each placeholder an IRI and a literal to mark it in SPARQL, which no request can spell because it cannot guess them.
static MARKERS: LazyLock<IndexSet<Term, RandomState>> = LazyLock::new(|| {
    let base = uuid::Uuid::new_v4().urn().to_string();
    let both = |placeholder: usize| {
        [Term::iri(&format!("{base}:{placeholder}")), Term::typed(&placeholder.to_string(), &base)]
    };
    (0..=MOST_PLACEHOLDERS).flat_map(both).collect()
});

/// The number of the placeholder that this term marks.
pub fn placeholder_of(term: &Term) -> Option<usize> {
    MARKERS.get_index_of(term).map(|place| place / 2)
}

/// The IRI that marks a placeholder, unless there are not that many.
pub(crate) fn marker(placeholder: usize) -> Option<&'static Term> {
    MARKERS.get_index(2 * placeholder)
}

/// A term's tokens: the first, and a literal's language tag or datatype.
type Placeholder = (Token, Option<Token>);

/// A request, split into its fingerprint and what fills the placeholders.
pub struct Fingerprint<'a> {
    text: &'a str,
    /// The text with one character for each placeholder. Requests that agree in this differ only in those terms.
    pub outline: String,
    placeholders: SmallVec<[Placeholder; 16]>,
}

/// The prefixes of all requests with one fingerprint, each with its IRI. Later ones outrank earlier ones.
pub struct Namespaces(Vec<(String, String)>);

impl<'a> Fingerprint<'a> {
    /// `None` for a text that has escapes, declarations after its start, or too many terms.
    pub fn new(text: &'a str) -> Option<Self> {
        if memchr::memchr3(b'\\', IRI_PLACEHOLDER as u8, LITERAL_PLACEHOLDER as u8, text.as_bytes()).is_some() {
            return None;
        }
        let mut fingerprint = Self { text, outline: String::with_capacity(text.len()), placeholders: SmallVec::new() };
        let mut lexer = Lexer::new(text);
        let (mut braces, mut parentheses, mut copied, mut begun) = (0_i32, 0_i32, 0, false);
        let (mut previous, mut next) = (Kind::Unknown, lexer.next_significant());
        while let Some(token) = next {
            next = lexer.next_significant();
            let is_described = previous == Kind::Keyword(Keyword::Describe) && token.kind.is_iri();
            match token.kind {
                Kind::Symbol(b'{') => braces += 1,
                Kind::Symbol(b'}') => braces -= 1,
                Kind::Symbol(b'(') | Kind::Open(Bracket::TripleTerm) => parentheses += 1,
                Kind::Symbol(b')') | Kind::Close(Bracket::TripleTerm) => parentheses -= 1,
                Kind::Keyword(Keyword::Prefix | Keyword::Base | Keyword::Version) if begun => return None,
                Kind::Keyword(Keyword::Prefix | Keyword::Base | Keyword::Version) => {}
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
                    fingerprint.outline.push_str(&text[copied..token.start]);
                    fingerprint.outline.push(if token.kind.is_iri() { IRI_PLACEHOLDER } else { LITERAL_PLACEHOLDER });
                    copied = annotation.unwrap_or(token).end;
                    fingerprint.placeholders.push((token, annotation));
                }
                Kind::Keyword(_) => begun = true,
                _ => {}
            }
            previous = token.kind;
        }
        fingerprint.outline.push_str(&text[copied..]);
        (fingerprint.placeholders.len() <= MOST_PLACEHOLDERS).then_some(fingerprint)
    }

    /// How many placeholders it has.
    pub fn placeholders(&self) -> usize {
        self.placeholders.len()
    }

    /// The marker of the seed of random values, whose placeholder comes after all others.
    pub fn seed(&self) -> Term {
        MARKERS[2 * self.placeholders()].clone()
    }

    /// SPARQL with the marker of each placeholder.
    pub fn with_placeholders(&self) -> String {
        let mut text = String::new();
        for (placeholder, piece) in self.outline.split_inclusive([IRI_PLACEHOLDER, LITERAL_PLACEHOLDER]).enumerate() {
            match piece.strip_suffix([IRI_PLACEHOLDER, LITERAL_PLACEHOLDER]) {
                Some(before) => {
                    text += &format!(
                        "{before} {} ",
                        MARKERS[2 * placeholder + usize::from(piece.ends_with(LITERAL_PLACEHOLDER))]
                    )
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

    /// The term for each placeholder. `None` if one is not plainly valid.
    pub fn terms(&self, namespaces: &Namespaces) -> Option<Vec<Term>> {
        let (mut terms, mut buffer) = (Vec::<Term>::with_capacity(self.placeholders() + 1), String::new());
        for &(token, annotation) in &self.placeholders {
            let text = token.text(self.text);
            let repeats = |&(earlier, _): &Placeholder| token.kind.is_iri() && earlier.text(self.text) == text;
            terms.push(match self.placeholders[..terms.len()].iter().position(repeats) {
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
