//! Terms, CURIEs and IRIs, by the prefixes and the vocabulary that are in scope: <https://www.w3.org/TR/rdfa-core/#s_curies>.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::RDFA;
use super::attributes::Attributes;
use crate::Result;
use crate::rdf::parse::blank_nodes::BlankNodes;
use crate::rdf::parse::html::output::Output;
use crate::rdf::{Kind, Term};

pub(super) type Terms = SmallVec<[Term; 2]>;

/// What a page need not declare: <https://www.w3.org/2011/rdfa-context/rdfa-1.1>. A line is a prefix with its colon,
/// or a term, and then its IRI.
const INITIAL_CONTEXT: &str = include_str!("initial-context.txt");

fn initial(name: &str, is_prefix: bool) -> Option<&'static str> {
    static ENTRIES: std::sync::LazyLock<HashMap<(&str, bool), &str>> = std::sync::LazyLock::new(|| {
        let entries = INITIAL_CONTEXT.lines().filter_map(|line| line.split_once(' '));
        entries.map(|(name, iri)| ((name.trim_end_matches(':'), name.ends_with(':')), iri)).collect()
    });
    ENTRIES.get(&(name, is_prefix)).copied()
}

#[derive(Default)]
pub(super) struct Names<'a> {
    prefixes: HashMap<Cow<'a, str>, &'a str>,
    vocabulary: Option<Rc<str>>,
    /// What the words of the page have stood for since the mappings last changed.
    known: HashMap<&'a str, Option<Term>>,
    blank_nodes: BlankNodes,
}

/// The mappings that an element has replaced.
#[derive(Default)]
pub(super) struct Scope<'a> {
    prefixes: Vec<(Cow<'a, str>, Option<&'a str>)>,
    vocabulary: Option<Option<Rc<str>>>,
}

fn lower_case(name: &str) -> Cow<'_, str> {
    if name.chars().any(char::is_uppercase) { name.to_lowercase().into() } else { name.into() }
}

/// An NCName, in which a term may also have slashes.
fn is_term(word: &str) -> bool {
    word.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && word.chars().all(|it| !it.is_ascii() || it.is_ascii_alphanumeric() || "_-./".contains(it))
}

impl<'a> Names<'a> {
    /// Steps 2 and 3.
    pub(super) fn enter(&mut self, given: &Attributes<'a>, output: &mut Output<'_>) -> Result<Scope<'a>> {
        let mut scope = Scope::default();
        if let Some(reference) = given.vocab {
            let term = (!reference.trim_ascii().is_empty()).then(|| output.resource(reference)).transpose()?;
            let term = term.filter(|it| it.kind() == Kind::Iri);
            if let (Some(term), Some(_)) = (&term, output.base()) {
                let page = output.resource("")?;
                output.add(&page, &Term::iri(&[RDFA, "usesVocabulary"].concat()), term)?;
            }
            let vocabulary = term.map(|it| Rc::from(&*it.text()));
            if vocabulary != self.vocabulary {
                scope.vocabulary = Some(std::mem::replace(&mut self.vocabulary, vocabulary));
            }
        }
        if given.prefix.is_some() || !given.namespaces.is_empty() {
            let mut words = given.prefix.unwrap_or_default().split_ascii_whitespace();
            let listed = std::iter::from_fn(|| words.find_map(|word| word.strip_suffix(':')).zip(words.next()));
            for (prefix, iri) in given.namespaces.iter().copied().chain(listed).filter(|(it, _)| is_term(it)) {
                output.spend(4 * size_of::<(Cow<'_, str>, &str)>())?;
                let earlier = self.prefixes.insert(lower_case(prefix), iri);
                scope.prefixes.extend((earlier != Some(iri)).then(|| (lower_case(prefix), earlier)));
            }
        }
        self.forget_if_changed(&scope);
        Ok(scope)
    }

    pub(super) fn leave(&mut self, scope: Scope<'a>) {
        self.forget_if_changed(&scope);
        if let Some(vocabulary) = scope.vocabulary {
            self.vocabulary = vocabulary;
        }
        for (prefix, earlier) in scope.prefixes.into_iter().rev() {
            match earlier {
                Some(iri) => self.prefixes.insert(prefix, iri),
                None => self.prefixes.remove(&prefix),
            };
        }
    }

    fn forget_if_changed(&mut self, scope: &Scope<'_>) {
        if scope.vocabulary.is_some() || !scope.prefixes.is_empty() {
            self.known = HashMap::default();
        }
    }

    /// The IRI or blank node of a CURIE whose prefix is known.
    fn curie(&self, curie: &str, output: &mut Output<'_>) -> Result<Option<Term>> {
        let Some((prefix, rest)) = curie.split_once(':').filter(|(_, rest)| !rest.starts_with("//")) else {
            return Ok(None);
        };
        if prefix == "_" {
            return Ok(Some(self.blank_nodes.node(rest)));
        }
        let prefix = lower_case(prefix);
        let namespace = self.prefixes.get(&*prefix).copied().or_else(|| initial(&prefix, true));
        namespace.map(|namespace| output.resource(&[namespace, rest].concat())).transpose()
    }

    /// The value of `about` or `resource`. A safe CURIE that means nothing counts as no value.
    pub(super) fn resource(&self, value: Option<&str>, output: &mut Output<'_>) -> Result<Option<Term>> {
        let Some(value) = value.map(str::trim_ascii) else { return Ok(None) };
        match value.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            Some(safe) => self.curie(safe, output),
            None => self.curie(value, output)?.map_or_else(|| output.resource(value), Ok).map(Some),
        }
    }

    fn word(&mut self, word: &'a str, output: &mut Output<'_>) -> Result<Option<Term>> {
        if let Some(known) = self.known.get(word) {
            return output.spend(word.len()).map(|()| known.clone());
        }
        let term = match &self.vocabulary {
            _ if word.contains(':') => {
                self.curie(word, output)?.map_or_else(|| output.absolute(word), |it| Ok(Some(it)))?
            }
            Some(vocabulary) if is_term(word) => output.absolute(&[vocabulary, word].concat())?,
            Some(_) => None,
            None => initial(&lower_case(word), false).map(Term::iri),
        };
        output.spend(2 * size_of::<(&str, Term)>())?;
        self.known.insert(word, term.clone());
        Ok(term)
    }

    /// The value of `typeof`.
    pub(super) fn classes(&mut self, list: Option<&'a str>, output: &mut Output<'_>) -> Result<Terms> {
        let words = list.unwrap_or_default().split_ascii_whitespace();
        words.filter_map(|word| self.word(word, output).transpose()).collect()
    }

    /// The IRIs in a list. Words that stand for none are ignored.
    pub(super) fn predicates(
        &mut self,
        list: Option<&'a str>,
        without_terms: bool,
        output: &mut Output<'_>,
    ) -> Result<Terms> {
        let mut iris = Terms::new();
        for word in list.unwrap_or_default().split_ascii_whitespace().filter(|it| !without_terms || it.contains(':')) {
            iris.extend(self.word(word, output)?.filter(|term| term.kind() != Kind::Blank));
        }
        Ok(iris)
    }
}
