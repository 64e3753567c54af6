//! A request without the terms of its triple patterns, and without the constants that it compares or calculates with.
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
/// A string in an expression. Unlike a number it equals only itself, so a FILTER on it can become a join.
const STRING_PLACEHOLDER: char = '\x02';
const PLACEHOLDERS: [char; 3] = [IRI_PLACEHOLDER, LITERAL_PLACEHOLDER, STRING_PLACEHOLDER];
/// One marker for each of those, and last one for a field of a record, which is an IRI that stands for any term.
const MARKERS_EACH: usize = PLACEHOLDERS.len() + 1;

/// For each placeholder a term of each kind to mark it in SPARQL, which no request can spell because it cannot guess them.
static MARKERS: LazyLock<IndexSet<Term, RandomState>> = LazyLock::new(|| {
    let base = uuid::Uuid::new_v4().urn().to_string();
    let kinds = |placeholder: usize| {
        let name = format!("{base}:{placeholder}");
        [
            Term::iri(&name),
            Term::typed(&placeholder.to_string(), &base),
            Term::string(&name),
            Term::iri(&format!("{name}:field")),
        ]
    };
    (0..=MOST_PLACEHOLDERS).flat_map(kinds).collect()
});

/// The number of the placeholder that this term marks.
pub fn placeholder_of(term: &Term) -> Option<usize> {
    MARKERS.get_index_of(term).map(|place| place / MARKERS_EACH)
}

/// The IRI that marks a placeholder for a field, unless there are not that many.
pub(crate) fn field_marker(placeholder: usize) -> Option<&'static Term> {
    MARKERS.get_index(MARKERS_EACH * placeholder + PLACEHOLDERS.len())
}

/// Whether this marks a field, so that a plan may assume nothing about the term in its place.
pub(crate) fn is_field_marker(term: &Term) -> bool {
    placeholder_of(term).and_then(field_marker) == Some(term)
}

/// A term's tokens: the first, and a literal's language tag or datatype.
type Placeholder = (Token, Option<Token>);

/// A request, split into its fingerprint and what fills the placeholders.
pub struct Fingerprint<'a> {
    text: &'a str,
    /// The text with one character for each placeholder. Requests that agree in this differ only in those terms.
    pub outline: String,
    placeholders: SmallVec<[Placeholder; 16]>,
    /// The placeholders that are in expressions, as bits.
    operands: u128,
    /// How many IRIs and prefixed names stay in the outline, the prologue's among them.
    names: usize,
}

fn is_comparison(token: Token, text: &str) -> bool {
    matches!(token.kind, Kind::Symbol(b'<' | b'=' | b'>'))
        || (token.kind == Kind::Operator && token.text(text).ends_with('='))
}

/// Whether a term between these tokens is an operand of a comparison or a calculation.
///
/// The arguments of functions stay in the text, since a plan checks and prepares some of those.
fn is_operand([before, previous]: [Token; 2], term: Token, next: Option<Token>, text: &str) -> bool {
    let ends_operand = |kind: Kind| kind.is_term() || matches!(kind, Kind::LanguageTag | Kind::Symbol(b')'));
    match previous.kind {
        _ if next.is_some_and(|next| next.kind == Kind::Symbol(b'(')) => false,
        _ if is_comparison(previous, text) => before.kind != Kind::Keyword(Keyword::Separator),
        Kind::Symbol(b'+' | b'-' | b'*' | b'/') => term.kind.is_literal() && ends_operand(before.kind),
        Kind::Symbol(b'(' | b',') | Kind::Operator => next.is_some_and(|next| is_comparison(next, text)),
        _ => false,
    }
}

/// What turns the tokens of all requests with one fingerprint into terms.
pub struct Names {
    /// Each prefix with its IRI. Later ones outrank earlier ones.
    prefixes: Vec<(String, String)>,
    /// For each placeholder, the IRI that the first request had there, as written and as a term. Predicates mostly recur.
    first: Vec<Option<(Box<str>, Term)>>,
    /// At least the length of any base or prefix.
    longest_stem: usize,
}

impl<'a> Fingerprint<'a> {
    /// `None` for a text that has escapes, declarations after its start, or too many terms.
    pub fn new(text: &'a str) -> Option<Self> {
        let [iri, literal, string] = PLACEHOLDERS.map(|placeholder| placeholder as u8);
        if memchr::memchr3(iri, literal, string, text.as_bytes()).or(memchr::memchr(b'\\', text.as_bytes())).is_some() {
            return None;
        }
        let outline = String::with_capacity(text.len());
        let mut fingerprint = Self { text, outline, placeholders: SmallVec::new(), operands: 0, names: 0 };
        let mut lexer = Lexer::new(text);
        let (mut braces, mut parentheses, mut copied, mut begun) = (0_i32, 0_i32, 0, false);
        let (mut earlier, mut next) = ([Token { kind: Kind::Unknown, start: 0, end: 0 }; 2], lexer.next_significant());
        while let Some(token) = next {
            next = lexer.next_significant();
            let previous = earlier[1].kind;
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
                | Kind::Double => {
                    let annotation = match next.filter(|_| token.kind == Kind::String).map(|next| next.kind) {
                        Some(Kind::LanguageTag) => next,
                        Some(Kind::DatatypeMark) => Some(lexer.next_significant().filter(|it| it.kind.is_iri())?),
                        _ => None,
                    };
                    if annotation.is_some() {
                        next = lexer.next_significant();
                    }
                    let is_in_pattern = (braces > 0 || is_described)
                        && parentheses == 0
                        && !matches!(previous, Kind::Keyword(Keyword::Limit | Keyword::Offset));
                    if is_in_pattern || (parentheses > 0 && is_operand(earlier, token, next, text)) {
                        fingerprint.outline.push_str(&text[copied..token.start]);
                        fingerprint.cut((token, annotation), !is_in_pattern)?;
                        copied = annotation.unwrap_or(token).end;
                    } else {
                        fingerprint.names += usize::from(annotation.unwrap_or(token).kind.is_iri());
                    }
                }
                Kind::Keyword(_) => begun = true,
                _ => {}
            }
            earlier = [earlier[1], token];
        }
        fingerprint.outline.push_str(&text[copied..]);
        Some(fingerprint)
    }

    /// Puts a placeholder for a term at the end of the outline, unless there are too many.
    fn cut(&mut self, (token, annotation): Placeholder, is_operand: bool) -> Option<()> {
        let is_string = token.kind == Kind::String && annotation.is_none_or(|it| it.kind == Kind::LanguageTag);
        self.outline.push(match token.kind {
            kind if kind.is_iri() => IRI_PLACEHOLDER,
            _ if is_operand && is_string => STRING_PLACEHOLDER,
            _ => LITERAL_PLACEHOLDER,
        });
        self.operands |= u128::from(is_operand) << self.placeholders.len();
        self.placeholders.push((token, annotation));
        (self.placeholders.len() <= MOST_PLACEHOLDERS).then_some(())
    }

    /// Of the terms for the placeholders, those that are in expressions.
    pub fn operands<'t>(&self, terms: &'t [Term]) -> impl Iterator<Item = &'t Term> {
        terms.iter().enumerate().filter(|(place, _)| self.operands >> place & 1 == 1).map(|(_, term)| term)
    }

    /// How many placeholders it has.
    pub fn placeholders(&self) -> usize {
        self.placeholders.len()
    }

    /// The marker of the seed of random values, whose placeholder comes after all others.
    pub fn seed(&self) -> Term {
        MARKERS[MARKERS_EACH * self.placeholders()].clone()
    }

    /// SPARQL with the marker of each placeholder.
    pub fn with_placeholders(&self) -> String {
        let mut text = String::new();
        for (placeholder, piece) in self.outline.split_inclusive(PLACEHOLDERS).enumerate() {
            text += piece.trim_end_matches(PLACEHOLDERS);
            if let Some(kind) = PLACEHOLDERS.iter().position(|&kind| piece.ends_with(kind)) {
                text += &format!(" {} ", MARKERS[MARKERS_EACH * placeholder + kind]);
            }
        }
        text
    }

    /// `None` if its prologue has a fault.
    pub fn names(&self, options: &ParseOptions, limits: &Limits) -> Option<Names> {
        let mut prologue = Prologue::new(self.text, options).ok()?;
        prologue.read(&mut Lexer::new(self.text), &mut Budget::new(limits)).ok()?;
        let base = prologue.base_length();
        let prefixes: Vec<_> = options.prefixes.iter().cloned().chain(prologue.declared()).collect();
        let longest_stem = prefixes.iter().map(|(_, iri)| iri.len()).fold(base, usize::max);
        let mut names = Names { prefixes, first: Vec::new(), longest_stem };
        let iri = |&(token, _): &Placeholder| {
            let term = token.kind.is_iri().then(|| self.term(token, None, &names, &mut String::new()))??;
            (term.long_len() == 0).then(|| (token.text(self.text).into(), term))
        };
        names.first = self.placeholders.iter().map(iri).collect();
        Some(names)
    }

    /// About the most memory that its texts take while it is kept: the outline, the names, and a plan's constants.
    pub fn text_bytes(&self, names: &Names) -> usize {
        const BYTES_A_NAME: usize = 64;
        let count = self.names + names.prefixes.len() + self.placeholders();
        2 * self.text.len() + count * (BYTES_A_NAME + names.longest_stem)
    }

    /// The term for each placeholder. `None` if one is not plainly valid.
    pub fn terms(&self, names: &Names) -> Option<Vec<Term>> {
        let (mut terms, mut buffer) = (Vec::<Term>::with_capacity(self.placeholders() + 1), String::new());
        for (&(token, annotation), first) in self.placeholders.iter().zip(&names.first) {
            let text = token.text(self.text);
            if let Some((_, term)) = first.as_ref().filter(|(written, _)| **written == *text) {
                terms.push(term.clone());
                continue;
            }
            let repeats = |&(earlier, _): &Placeholder| token.kind.is_iri() && earlier.text(self.text) == text;
            terms.push(match self.placeholders[..terms.len()].iter().position(repeats) {
                Some(earlier) => terms[earlier].clone(),
                None => self.term(token, annotation, names, &mut buffer)?,
            });
        }
        Some(terms)
    }

    fn term(&self, token: Token, annotation: Option<Token>, names: &Names, buffer: &mut String) -> Option<Term> {
        let text = token.text(self.text);
        Some(match token.kind {
            Kind::Iri | Kind::PrefixedName => Term::iri(self.iri(token, names, buffer)?),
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
                        Term::typed(value, self.iri(datatype, names, buffer).filter(|it| !it.ends_with("String"))?)
                    }
                }
            }
        })
    }

    fn iri<'b>(&'b self, token: Token, names: &Names, buffer: &'b mut String) -> Option<&'b str> {
        let text = token.text(self.text);
        let iri = if token.kind == Kind::Iri {
            // Resolving against a base would remove dot segments.
            text.get(1..text.len() - 1).filter(|iri| !iri.contains("/.") && !iri.contains(":."))?
        } else {
            let (prefix, local) = split_name(text);
            buffer.clear();
            buffer.extend([&names.prefixes.iter().rfind(|(known, _)| known == prefix)?.1, local]);
            buffer
        };
        Iri::parse(iri).ok().map(Iri::into_inner)
    }
}
