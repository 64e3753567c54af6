//! The languages that have a stemmer: <https://snowballstem.org/algorithms/>.

use std::borrow::Cow;

use snowball_stemmers_rs::{Algorithm, Stemmer};

/// In the order of their subtags.
const STEMMERS: [(&str, Algorithm); 36] = {
    use Algorithm::*;
    [
        ("ar", Arabic),
        ("ca", Catalan),
        ("cs", Czech),
        ("da", Danish),
        ("de", German),
        ("el", Greek),
        ("en", English),
        ("eo", Esperanto),
        ("es", Spanish),
        ("et", Estonian),
        ("eu", Basque),
        ("fa", Persian),
        ("fi", Finnish),
        ("fr", French),
        ("ga", Irish),
        ("hi", Hindi),
        ("hu", Hungarian),
        ("hy", Armenian),
        ("id", Indonesian),
        ("it", Italian),
        ("lt", Lithuanian),
        ("nb", Norwegian),
        ("ne", Nepali),
        ("nl", Dutch),
        ("nn", Norwegian),
        ("no", Norwegian),
        ("pl", Polish),
        ("pt", Portuguese),
        ("ro", Romanian),
        ("ru", Russian),
        ("sr", Serbian),
        ("sv", Swedish),
        ("ta", Tamil),
        ("tr", Turkish),
        ("uk", Ukrainian),
        ("yi", Yiddish),
    ]
};

/// Which stemmer a text gets, if any.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Language(Option<u8>);

impl Language {
    /// Only the first subtag counts. The tag must be in lower case.
    pub(crate) fn of(tag: Option<&str>) -> Self {
        let primary = tag.and_then(|tag| tag.split('-').next());
        let place = primary.and_then(|primary| STEMMERS.binary_search_by_key(&primary, |&(subtag, _)| subtag).ok());
        Self(place.map(|place| place as u8))
    }

    #[cfg(test)]
    pub(super) fn all() -> impl Iterator<Item = Self> {
        STEMMERS.iter().map(|(subtag, _)| Self::of(Some(subtag))).chain([Self(None)])
    }

    fn algorithm(self) -> Option<Algorithm> {
        self.0.map(|place| STEMMERS[usize::from(place)].1)
    }

    /// The stem of a word in lower case without its accents, and another if it may differ.
    ///
    /// Stemmers know some endings only by their accents. Dutch has two stemmers instead, and each misses common plurals:
    /// one `wegen`, and the other `huizen`.
    pub(super) fn stems<'a>(self, folded: &'a str, accented: &'a str) -> (Cow<'a, str>, Option<Cow<'a, str>>) {
        let stem = |algorithm, word| Stemmer::create(algorithm).stem(word);
        match self.algorithm() {
            None => (folded.into(), None),
            Some(Algorithm::Dutch) => (stem(Algorithm::Dutch, folded), Some(stem(Algorithm::DutchPorter, folded))),
            Some(algorithm) => (stem(algorithm, folded), (accented != folded).then(|| stem(algorithm, accented))),
        }
    }

    /// Whether a word that begins with this byte, in lower case, has a stem that begins with it too.
    pub(super) fn keeps_initial(self, initial: u8) -> bool {
        match self.algorithm() {
            Some(Algorithm::Indonesian | Algorithm::Irish) => false,
            // A participle loses its ge-.
            Some(Algorithm::Dutch) if initial == b'g' => false,
            _ => initial.is_ascii(),
        }
    }
}
