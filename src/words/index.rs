//! An inverted index: for each word, the numbers of the texts that have it. It never changes.
//!
//! It keeps no positions. A text that has all words of a phrase is a doubtful hit, which its caller has to test.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Either;

use super::search::{Clause, Keyword};
use super::word::{Stem, Word, split};
use super::{Language, Search};

/// About what a distinct word takes beside its letters, in the index and while that is built.
const WORD_BYTES: usize = 64;
const BUILDING_WORD_BYTES: usize = 256;
/// A list that grows has room to spare, and is then copied.
const BUILDING_POSTING_BYTES: usize = 12;

#[derive(Default)]
pub(crate) struct Index {
    texts: usize,
    languages: Vec<Language>,
    /// The words without accents, in order. A word's place here is its number.
    folded: Vec<Box<str>>,
    /// Each stem with the number of a word that has it, in order.
    stems: Vec<(Stem, u32)>,
    /// Where each word's texts begin in `postings`, and last where they all end.
    starts: Vec<usize>,
    postings: Vec<u32>,
}

/// An index that is being built.
#[derive(Default)]
pub(crate) struct Indexer {
    texts: u32,
    /// From each way that a word has been written to its place in `words`.
    written: HashMap<Language, HashMap<Box<str>, u32>>,
    words: IndexSet<Word, RandomState>,
    postings: Vec<Vec<u32>>,
    bytes: usize,
}

impl Indexer {
    /// Adds the next text. Texts are numbered from 0. `afford` is told about how much memory it needs, as that grows.
    pub(crate) fn add<E>(
        &mut self,
        text: &str,
        language: Language,
        afford: &mut impl FnMut(usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let known = self.written.entry(language).or_default();
        for written in split(text) {
            let place = match known.get(written) {
                Some(&place) => place,
                None => {
                    self.bytes += BUILDING_WORD_BYTES + 2 * written.len();
                    afford(self.bytes)?;
                    let place = self.words.insert_full(Word::new(written, language)).0 as u32;
                    self.postings.resize_with(self.words.len(), Vec::new);
                    *known.entry(written.into()).or_insert(place)
                }
            };
            let texts = &mut self.postings[place as usize];
            if texts.last() != Some(&self.texts) {
                texts.push(self.texts);
                self.bytes += BUILDING_POSTING_BYTES;
            }
        }
        self.texts += 1;
        afford(self.bytes)
    }

    pub(crate) fn finish(self) -> Index {
        let postings = Vec::with_capacity(self.postings.iter().map(Vec::len).sum());
        let (texts, languages) = (self.texts as usize, self.written.into_keys().collect());
        let mut index = Index { texts, languages, postings, starts: vec![0], ..Index::default() };
        let mut words: Vec<_> = self.words.into_iter().zip(self.postings).collect();
        words.sort_unstable_by(|one, other| one.0.folded.cmp(&other.0.folded));
        for ((word, texts), number) in words.into_iter().zip(0..) {
            index.stems.extend(word.stems.map(|stem| (stem, number)));
            index.folded.push(word.folded);
            index.postings.extend(texts);
            index.starts.push(index.postings.len());
        }
        index.stems.sort_unstable();
        index.stems.dedup();
        index.stems.shrink_to_fit();
        index
    }
}

/// A bit for each text.
type Bits = Vec<u64>;

/// The texts that may match, and those of them that are not certain to.
struct Found {
    possible: Bits,
    /// `None` if all are certain.
    doubtful: Option<Bits>,
}

fn combine(mut bits: Bits, other: &[u64], operator: impl Fn(u64, u64) -> u64) -> Bits {
    bits.iter_mut().zip(other).for_each(|(own, &other)| *own = operator(*own, other));
    bits
}

impl Found {
    fn certain(&self) -> Bits {
        combine(self.possible.clone(), self.doubtful.as_deref().unwrap_or_default(), |own, doubtful| own & !doubtful)
    }

    fn with(self, other: &Self, operator: impl Fn(u64, u64) -> u64 + Copy) -> Self {
        let is_in_doubt = self.doubtful.is_some() || other.doubtful.is_some();
        let certain = is_in_doubt.then(|| combine(self.certain(), &other.certain(), operator));
        let possible = combine(self.possible, &other.possible, operator);
        Self { doubtful: certain.map(|it| combine(it, &possible, |certain, possible| possible & !certain)), possible }
    }

    fn negated(self) -> Self {
        Self { possible: self.certain().into_iter().map(|bits| !bits).collect(), doubtful: self.doubtful }
    }
}

impl Index {
    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(self.postings.as_slice()) + self.folded.iter().map(|word| WORD_BYTES + word.len()).sum::<usize>()
    }

    /// The lists of the texts that have a keyword. A text may be in several.
    fn lists(&self, keyword: &Keyword) -> impl Iterator<Item = &[u32]> {
        let ranges = if keyword.is_prefix {
            let first = self.folded.partition_point(|word| *word < keyword.folded);
            let words = self.folded[first..].partition_point(|word| word.starts_with(&*keyword.folded));
            Either::Left(std::iter::once(first..first + words))
        } else {
            let stems = self.languages.iter().flat_map(|&language| {
                let [first, second] = Word::remembered(&keyword.written, language).stems;
                std::iter::once(first).chain(Some(second).filter(|&it| it != first))
            });
            Either::Right(stems.flat_map(|stem| {
                let from = &self.stems[self.stems.partition_point(|it| it.0 < stem)..];
                from.iter().take_while(move |it| it.0 == stem).map(|it| it.1 as usize..it.1 as usize + 1)
            }))
        };
        ranges.map(|words| &self.postings[self.starts[words.start]..self.starts[words.end]])
    }

    fn frequency(&self, keyword: &Keyword) -> usize {
        self.lists(keyword).map(<[u32]>::len).sum()
    }

    /// At least the number of texts that match.
    pub(crate) fn estimate(&self, search: &Search) -> usize {
        self.bound(search, &search.clause).min(self.texts)
    }

    fn bound(&self, search: &Search, clause: &Clause) -> usize {
        match clause {
            Clause::Phrase(place) => search.phrases[*place].iter().map(|it| self.frequency(it)).min().unwrap_or(0),
            Clause::All(clauses) => clauses.iter().map(|it| self.bound(search, it)).min().unwrap_or(0),
            Clause::Any(clauses) => clauses.iter().map(|it| self.bound(search, it)).sum(),
            Clause::Not(_) => self.texts,
        }
    }

    /// About what [`Self::hits`] takes, in the steps of a budget.
    pub(crate) fn steps(&self, search: &Search) -> usize {
        search.keywords().map(|keyword| self.languages.len() + self.texts / 4096 + self.frequency(keyword) / 64).sum()
    }

    /// The numbers of the texts that may match, in order, each with whether it is certain to.
    pub(crate) fn hits(&self, search: &Search) -> impl Iterator<Item = (usize, bool)> + use<> {
        let (Found { possible, doubtful }, texts) = (self.find(search, &search.clause), self.texts);
        let numbers = possible.into_iter().enumerate().filter(|&(_, bits)| bits != 0).flat_map(|(place, bits)| {
            let rests = std::iter::successors(Some(bits), |bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
            rests.map(move |rest| place * 64 + rest.trailing_zeros() as usize)
        });
        let is_certain =
            move |number: usize| doubtful.as_ref().is_none_or(|it| it[number / 64] >> (number % 64) & 1 == 0);
        numbers.take_while(move |&number| number < texts).map(move |number| (number, is_certain(number)))
    }

    fn find(&self, search: &Search, clause: &Clause) -> Found {
        let found = match clause {
            Clause::Phrase(place) => {
                let phrase = &search.phrases[*place];
                let each = phrase.iter().map(|keyword| self.having(keyword));
                let possible = each.reduce(|all, one| combine(all, &one, |a, b| a & b));
                possible.map(|possible| Found { doubtful: (phrase.len() > 1).then(|| possible.clone()), possible })
            }
            Clause::All(all) => {
                all.iter().map(|it| self.find(search, it)).reduce(|all, one| all.with(&one, |a, b| a & b))
            }
            Clause::Any(any) => {
                any.iter().map(|it| self.find(search, it)).reduce(|any, one| any.with(&one, |a, b| a | b))
            }
            Clause::Not(clause) => Some(self.find(search, clause).negated()),
        };
        found.unwrap_or(Found { possible: Bits::new(), doubtful: None })
    }

    fn having(&self, keyword: &Keyword) -> Bits {
        let mut bits = vec![0; self.texts.div_ceil(64)];
        self.lists(keyword).flatten().for_each(|&text| bits[text as usize / 64] |= 1 << (text % 64));
        bits
    }
}
