//! The prefixes of a profile or a source.

use indexmap::{IndexMap, IndexSet};
use oxiri::Iri;

use super::lexer::{Keyword, Kind, Lexer};
use crate::{Error, Result};

/// SEPA's Java client always declares these, and some profiles count on it.
const USUAL: [(&str, &str); 4] = [
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
];

/// Prefix names, without the colon, and their IRIs.
#[derive(Debug, Clone, Default)]
pub struct Namespaces(IndexMap<String, String>);

impl Namespaces {
    /// The usual prefixes, and these, which outrank them.
    pub(crate) fn with_usual(more: impl IntoIterator<Item = (String, String)>) -> Self {
        Self(USUAL.iter().map(|&(name, iri)| (name.to_owned(), iri.to_owned())).chain(more).collect())
    }

    /// These and the ones that `sparql` declares, if it declares any.
    pub(crate) fn extended_by(&self, sparql: &str) -> Option<Self> {
        let (mut lexer, mut extended) = (Lexer::new(sparql), None);
        while let Some(token) = lexer.next_significant() {
            if token.kind == Kind::Keyword(Keyword::Prefix)
                && let Some(name) = lexer.next_significant().and_then(|name| name.text(sparql).strip_suffix(':'))
                && let Some(iri) = lexer.next_significant().and_then(|iri| unbracketed(iri.text(sparql)))
            {
                extended.get_or_insert_with(|| self.clone()).0.insert(name.into(), iri.into());
            }
        }
        extended
    }

    /// Each name and its IRI.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, iri)| (name.as_str(), iri.as_str()))
    }

    /// The absolute IRI that `text` stands for: one in brackets, a name with a known prefix, or else the IRI itself.
    pub fn expand(&self, text: &str) -> Result<String> {
        let prefixed = || {
            let (prefix, local) = text.split_once(':').filter(|(_, local)| !local.starts_with("//"))?;
            Some([self.0.get(prefix)?.as_str(), local].concat())
        };
        let iri = unbracketed(text).map(str::to_owned).or_else(prefixed).unwrap_or_else(|| text.into());
        Iri::parse(iri).map(Iri::into_inner).map_err(|error| {
            Error::Invalid(format!("\"{text:.200}\" is neither an absolute IRI nor a prefixed name: {error}"))
        })
    }

    /// The declarations that `sparql` needs, without a line break, so that its lines keep their numbers.
    pub fn prologue(&self, sparql: &str) -> Result<String> {
        let own = Self::default().extended_by(sparql).unwrap_or_default();
        let names = Lexer::new(sparql).filter(|token| token.kind == Kind::PrefixedName);
        let prefixes: IndexSet<_> = names.filter_map(|name| name.text(sparql).split(':').next()).collect();
        let needed = prefixes.into_iter().filter(|prefix| !own.0.contains_key(*prefix));
        let declare = |(prefix, iri): (&String, &String)| match oxiri::IriRef::parse(iri.as_str()) {
            Ok(_) => Ok(format!("PREFIX {prefix}: <{iri}> ")),
            Err(error) => Err(Error::Invalid(format!("the namespace \"{prefix}\" is not an IRI: {error}"))),
        };
        needed.filter_map(|prefix| self.0.get_key_value(prefix)).map(declare).collect()
    }
}

fn unbracketed(text: &str) -> Option<&str> {
    text.strip_prefix('<')?.strip_suffix('>')
}
