//! What a search asks of a text, and how well a text answers.

use std::borrow::Borrow;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::Language;
use super::word::{Word, split};

/// How many parsed searches each thread remembers.
const MOST_REMEMBERED: usize = 64;
/// BM25's usual k1 and b, and the length that stands for the average, in words.
const SATURATION: f64 = 1.2;
const LENGTH_EFFECT: f64 = 0.75;
const USUAL_LENGTH: f64 = 30.0;

/// A word that is sought.
#[derive(Clone)]
pub(super) struct Keyword {
    pub(super) written: Box<str>,
    pub(super) folded: Box<str>,
    /// A prefix is compared with words as they are written, and not with their stems.
    pub(super) is_prefix: bool,
}

pub(super) enum Clause {
    /// By its place in [`Search::phrases`].
    Phrase(usize),
    All(Vec<Clause>),
    Any(Vec<Clause>),
    Not(Box<Clause>),
}

/// A parsed search.
pub(crate) struct Search {
    /// Keywords that must follow each other. Most phrases are one keyword, and none is empty.
    pub(super) phrases: Vec<Vec<Keyword>>,
    pub(super) clause: Clause,
}

/// How often a text has each phrase, and how many words it has.
struct Tally {
    counts: SmallVec<[u32; 4]>,
    length: usize,
}

/// What a phrase adds to the score of a text of `length` words that has it `count` times.
pub(super) fn part_of_score(weight: f64, count: usize, length: usize) -> f64 {
    let half = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * length as f64 / USUAL_LENGTH);
    weight * count as f64 / (count as f64 + half)
}

impl Clause {
    fn holds(&self, counts: &[u32]) -> bool {
        match self {
            Self::Phrase(place) => counts[*place] > 0,
            Self::All(clauses) => clauses.iter().all(|clause| clause.holds(counts)),
            Self::Any(clauses) => clauses.iter().any(|clause| clause.holds(counts)),
            Self::Not(clause) => !clause.holds(counts),
        }
    }

    fn list_wanted(&self, is_wanted: bool, places: &mut SmallVec<[usize; 4]>) {
        match self {
            Self::Phrase(place) => places.extend(is_wanted.then_some(*place)),
            Self::All(clauses) | Self::Any(clauses) => clauses.iter().for_each(|it| it.list_wanted(is_wanted, places)),
            Self::Not(clause) => clause.list_wanted(!is_wanted, places),
        }
    }
}

impl Search {
    /// Parses a search, unless this thread has done so lately. The error says what is wrong with it.
    pub(crate) fn parse(text: &str) -> Result<Arc<Self>, String> {
        thread_local! {
            static KNOWN: RefCell<HashMap<Box<str>, Arc<Search>>> = RefCell::default();
        }
        KNOWN.with_borrow_mut(|known| {
            if let Some(search) = known.get(text) {
                return Ok(Arc::clone(search));
            }
            let search = Arc::new(super::parse::parse(text)?);
            if known.len() == MOST_REMEMBERED {
                known.clear();
            }
            known.insert(text.into(), Arc::clone(&search));
            Ok(search)
        })
    }

    pub(super) fn keywords(&self) -> impl Iterator<Item = &Keyword> {
        self.phrases.iter().flatten()
    }

    /// About what it takes to test a text of this many bytes, in the steps of a budget.
    pub(crate) fn steps(&self, bytes: usize) -> usize {
        let keywords = self.keywords().count();
        keywords + bytes / 16 * (1 + keywords / 16)
    }

    /// Whether the text is one that the search asks for.
    pub(crate) fn matches(&self, text: &str, language: Language) -> bool {
        self.clause.holds(&self.tally_text(text, language).counts)
    }

    /// As [`Self::matches`], for a text that has been taken apart.
    pub(super) fn matches_words(&self, words: &[Rc<Word>], language: Language) -> bool {
        self.clause.holds(&self.tally(&self.sought(language), words.iter().map(|word| Some(&**word))).counts)
    }

    /// A search for each phrase that counts in a text's favour.
    pub(crate) fn wanted(&self) -> Vec<Self> {
        let alone = |place: usize| Self { phrases: vec![self.phrases[place].clone()], clause: Clause::Phrase(0) };
        self.wanted_places().into_iter().map(alone).collect()
    }

    pub(super) fn wanted_places(&self) -> SmallVec<[usize; 4]> {
        let mut places = SmallVec::new();
        self.clause.list_wanted(true, &mut places);
        places
    }

    /// BM25, with a weight for each of [`Self::wanted`]. It is 0 for a text that does not match.
    pub(crate) fn score(&self, text: &str, language: Language, weights: &[f64]) -> f64 {
        let Tally { counts, length } = self.tally_text(text, language);
        if !self.clause.holds(&counts) {
            return 0.0;
        }
        let counts = self.wanted_places().into_iter().map(|place| counts[place] as usize);
        counts.zip(weights).fold(0.0, |sum, (count, &weight)| sum + part_of_score(weight, count, length))
    }

    fn sought(&self, language: Language) -> SmallVec<[Rc<Word>; 4]> {
        self.keywords().map(|keyword| Word::remembered(&keyword.written, language)).collect()
    }

    /// Most words begin with another letter than any keyword, and need no stemming.
    fn tally_text(&self, text: &str, language: Language) -> Tally {
        let sought = self.sought(language);
        let initials = sought.iter().fold(0, |all, word| all | word.initials);
        let words = split(text).map(|written| {
            let initial = written.as_bytes()[0].to_ascii_lowercase();
            let is_other = language.keeps_initial(initial) && initials >> initial & 1 == 0;
            (!is_other).then(|| Word::remembered(written, language))
        });
        self.tally(&sought, words)
    }

    /// `None` stands for a word that is no keyword.
    fn tally(&self, sought: &[Rc<Word>], words: impl Iterator<Item = Option<impl Borrow<Word>>>) -> Tally {
        let mut tally = Tally { counts: SmallVec::from_elem(0, self.phrases.len()), length: 0 };
        // For each phrase, bit n says that the last n + 1 words were its first ones.
        let mut seen = SmallVec::<[u64; 4]>::from_elem(0, self.phrases.len());
        for word in words {
            tally.length += 1;
            let Some(word) = word.as_ref().map(Borrow::borrow) else {
                seen.fill(0);
                continue;
            };
            let mut sought = sought.iter();
            for ((phrase, seen), count) in self.phrases.iter().zip(&mut seen).zip(&mut tally.counts) {
                let fits = phrase.iter().zip(&mut sought).map(|(keyword, form)| match keyword.is_prefix {
                    true => word.folded.starts_with(&*keyword.folded),
                    false => word.shares_stem_with(form),
                });
                *seen =
                    (*seen << 1 | 1) & fits.enumerate().fold(0, |bits, (place, fits)| bits | u64::from(fits) << place);
                *count += (*seen >> (phrase.len() - 1)) as u32;
            }
        }
        tally
    }
}
