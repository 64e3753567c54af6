//! The words of a text, and the forms by which they are compared.

use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::sync::LazyLock;

use hashbrown::HashTable;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};
use itertools::Either;
use unicode_segmentation::UnicodeSegmentation;

use super::Language;

/// A run of letters with more bytes than this is no word of any language, and is neither stemmed nor remembered.
const LONGEST_STEMMED: usize = 128;
/// How many words each thread remembers.
const MOST_REMEMBERED: usize = 8192;

/// A stem and its language, as a hash with a secret key.
pub(super) type Stem = u64;

/// Runs of letters and digits. Scripts without spaces are parted by <https://www.unicode.org/reports/tr29/>, and katakana
/// into its characters, so that a phrase finds any stretch of them.
pub(super) fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(parts_words).filter(|piece| !piece.is_empty()).flat_map(|piece| {
        // Unicode's rules would take the last character off CO₂.
        if piece.is_ascii() || piece.contains(|letter| category(letter) == GeneralCategory::OtherNumber) {
            return Either::Left(std::iter::once(piece));
        }
        Either::Right(piece.unicode_words().flat_map(|word| match word.chars().next() {
            Some('\u{30a0}'..='\u{30ff}' | '\u{31f0}'..='\u{31ff}' | '\u{ff66}'..='\u{ff9f}') => {
                Either::Left(word.graphemes(true))
            }
            _ => Either::Right(std::iter::once(word)),
        }))
    })
}

fn category(letter: char) -> GeneralCategory {
    CodePointMapData::<GeneralCategory>::new().get(letter)
}

/// Accents and soft hyphens belong to their word.
fn parts_words(letter: char) -> bool {
    let belongs = |category| GeneralCategoryGroup::Mark.contains(category) || category == GeneralCategory::Format;
    !letter.is_alphanumeric() && (letter.is_ascii() || !belongs(category(letter)))
}

/// A word in one language.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Word {
    /// In lower case, and without accents.
    pub(super) folded: Box<str>,
    /// Two words match if they share one of these. Mostly both are the same.
    pub(super) stems: [Stem; 2],
    /// A bit for each ASCII character that `folded` or a stem begins with.
    pub(super) initials: u128,
}

impl Word {
    pub(super) fn new(written: &str, language: Language) -> Self {
        static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let lower = lower_case(written);
        let folded = without_accents(&lower);
        let initial = folded.bytes().next();
        let mut initials = initial_bit(&folded);
        let mut hash = |stem: &str| {
            let stem = without_accents(stem);
            // A search passes over words by their initial, so no stemmer may surprise it.
            let has_lost_initial =
                initial.is_some_and(|it| language.keeps_initial(it) && stem.bytes().next() != initial);
            let stem = if stem.is_empty() || has_lost_initial { &folded } else { &stem };
            initials |= initial_bit(stem);
            KEY.hash_one((language, stem))
        };
        let (first, second) = if lower.len().max(folded.len()) <= LONGEST_STEMMED {
            language.stems(&folded, &lower)
        } else {
            (folded.as_str().into(), None)
        };
        let first = hash(&first);
        let stems = [first, second.map_or(first, |second| hash(&second))];
        Self { folded: folded.into(), stems, initials }
    }

    /// As [`Self::new`], unless this thread has met the word lately.
    pub(super) fn remembered(written: &str, language: Language) -> Rc<Self> {
        type Known = HashTable<(Language, Box<str>, Rc<Word>)>;
        thread_local! {
            static KNOWN: (RefCell<Known>, foldhash::fast::RandomState) = Default::default();
        }
        if written.len() > LONGEST_STEMMED {
            return Rc::new(Self::new(written, language));
        }
        KNOWN.with(|(known, hasher)| {
            let (mut known, hash) = (known.borrow_mut(), hasher.hash_one((language, written)));
            if let Some((.., word)) = known.find(hash, |it| it.0 == language && *it.1 == *written) {
                return Rc::clone(word);
            }
            if known.len() == MOST_REMEMBERED {
                known.clear();
            }
            let word = Rc::new(Self::new(written, language));
            known.insert_unique(hash, (language, written.into(), Rc::clone(&word)), |it| {
                hasher.hash_one((it.0, &*it.1))
            });
            word
        })
    }

    pub(super) fn shares_stem_with(&self, other: &Self) -> bool {
        self.stems.iter().any(|stem| other.stems.contains(stem))
    }
}

fn initial_bit(text: &str) -> u128 {
    text.bytes().next().filter(u8::is_ascii).map_or(0, |initial| 1 << initial)
}

fn lower_case(word: &str) -> String {
    if word.is_ascii() {
        word.to_ascii_lowercase()
    } else {
        ComposingNormalizer::new_nfkc().normalize(word).to_lowercase()
    }
}

/// The word in lower case and without accents, which is the same in every language.
pub(super) fn fold(written: &str) -> String {
    without_accents(&lower_case(written))
}

/// Marks that tell letters apart, such as Indic vowels and the voicing of kana, are no accents.
fn without_accents(lower: &str) -> String {
    if lower.is_ascii() {
        return lower.into();
    }
    let (mut plain, invisible) =
        (String::with_capacity(lower.len()), CodePointSetData::new::<DefaultIgnorableCodePoint>());
    for letter in DecomposingNormalizer::new_nfd().normalize_iter(lower.chars()) {
        match letter {
            // Combining diacritics, Hebrew points, and Arabic vowel signs and lengthening.
            '\u{300}'..='\u{36f}' | '\u{1ab0}'..='\u{1aff}' | '\u{1dc0}'..='\u{1dff}' => {}
            '\u{591}'..='\u{5c7}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' => {}
            _ if invisible.contains(letter) => {}
            // Unicode does not take these apart.
            'ß' => plain.push_str("ss"),
            'æ' => plain.push_str("ae"),
            'œ' => plain.push_str("oe"),
            'ø' => plain.push('o'),
            'đ' => plain.push('d'),
            'ħ' => plain.push('h'),
            'ı' => plain.push('i'),
            'ł' => plain.push('l'),
            'ς' => plain.push('σ'),
            other => plain.push(other),
        }
    }
    ComposingNormalizer::new_nfc().normalize(&plain).into_owned()
}
