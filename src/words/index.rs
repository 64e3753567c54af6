//! An index of many texts, which never changes: for each word the texts that have it, and for each text its words.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::search::{Clause, Keyword};
use super::word::{Stem, Word, split};
use super::{Language, Search};

/// About what a distinct word takes beside its letters, in the index and while that is built.
const WORD_BYTES: usize = 64;
const BUILDING_WORD_BYTES: usize = 256;
/// What each word of a text takes meanwhile. A list that grows is copied.
const BUILDING_PLACE_BYTES: usize = 12;

/// Lists of numbers, one after the other.
#[derive(Default)]
struct Lists {
    ends: Vec<usize>,
    numbers: Vec<u32>,
}

impl Lists {
    /// Some consecutive lists, as one.
    fn get(&self, lists: Range<usize>) -> &[u32] {
        let start_of = |list: usize| list.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.numbers[start_of(lists.start)..start_of(lists.end)]
    }

    /// For each number below `count`, the lists that have it. One that has it twice is there twice.
    fn inverted(&self, count: usize) -> Self {
        let mut next = vec![0; count + 1];
        self.numbers.iter().for_each(|&number| next[number as usize + 1] += 1);
        (0..count).for_each(|number| next[number + 1] += next[number]);
        let mut numbers = vec![0; self.numbers.len()];
        for list in 0..self.ends.len() {
            for &number in self.get(list..list + 1) {
                numbers[next[number as usize]] = list as u32;
                next[number as usize] += 1;
            }
        }
        next.pop();
        Self { ends: next, numbers }
    }
}

#[derive(Default)]
pub(crate) struct Index {
    languages: Vec<Language>,
    /// The words without accents, in order. A word's place here is its number.
    folded: Vec<Box<str>>,
    /// Each stem with the number of a word that has it, in order.
    stems: Vec<(Stem, u32)>,
    texts: Lists,
    postings: Lists,
}

/// An index that is being built.
#[derive(Default)]
pub(crate) struct Indexer {
    /// From each way that a word has been written to its place in `words`.
    written: HashMap<Language, HashMap<Box<str>, u32>>,
    words: IndexSet<Word, RandomState>,
    texts: Lists,
    word_bytes: usize,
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
            let place = known.get(written).copied().unwrap_or_else(|| {
                self.word_bytes += BUILDING_WORD_BYTES + 2 * written.len();
                *known.entry(written.into()).or_insert(self.words.insert_full(Word::new(written, language)).0 as u32)
            });
            afford(self.word_bytes + self.texts.numbers.len() * BUILDING_PLACE_BYTES)?;
            self.texts.numbers.push(place);
        }
        self.texts.ends.push(self.texts.numbers.len());
        Ok(())
    }

    pub(crate) fn finish(self) -> Index {
        let mut index = Index { languages: self.written.into_keys().collect(), texts: self.texts, ..Index::default() };
        let mut words: Vec<_> = self.words.into_iter().enumerate().collect();
        words.sort_unstable_by(|one, other| one.1.folded.cmp(&other.1.folded));
        let mut numbers = vec![0; words.len()];
        for ((place, word), number) in words.into_iter().zip(0..) {
            numbers[place] = number;
            index.stems.extend(word.stems.into_iter().dedup().map(|stem| (stem, number)));
            index.folded.push(word.folded);
        }
        index.stems.sort_unstable();
        index.texts.numbers.iter_mut().for_each(|word| *word = numbers[*word as usize]);
        index.texts.numbers.shrink_to_fit();
        index.postings = index.texts.inverted(numbers.len());
        index
    }
}

/// A bit for each text.
type Bits = Vec<u64>;
/// The numbers of the words that a keyword stands for.
type Forms = SmallVec<[Range<usize>; 4]>;

fn combine(mut bits: Bits, other: &[u64], operator: impl Fn(u64, u64) -> u64) -> Bits {
    bits.iter_mut().zip(other).for_each(|(own, &other)| *own = operator(*own, other));
    bits
}

fn numbers_in(bits: Bits) -> impl Iterator<Item = usize> {
    bits.into_iter().enumerate().filter(|&(_, bits)| bits != 0).flat_map(|(place, bits)| {
        let rests = std::iter::successors(Some(bits), |bits| Some(bits & (bits - 1)).filter(|&rest| rest != 0));
        rests.map(move |rest| place * 64 + rest.trailing_zeros() as usize)
    })
}

impl Index {
    fn len(&self) -> usize {
        self.texts.ends.len()
    }

    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        let words: usize = self.folded.iter().map(|word| WORD_BYTES + word.len()).sum();
        words + size_of_val(self.texts.ends.as_slice()) + 2 * size_of_val(self.texts.numbers.as_slice())
    }

    fn forms(&self, keyword: &Keyword) -> Forms {
        if keyword.is_prefix {
            let first = self.folded.partition_point(|word| *word < keyword.folded);
            let words = self.folded[first..].partition_point(|word| word.starts_with(&*keyword.folded));
            return std::iter::once(first..first + words).collect();
        }
        let stems = self.languages.iter().flat_map(|&language| Word::remembered(&keyword.written, language).stems);
        let words = stems.dedup().flat_map(|stem| {
            let from = &self.stems[self.stems.partition_point(|it| it.0 < stem)..];
            from.iter().take_while(move |it| it.0 == stem).map(|it| it.1 as usize)
        });
        words.sorted_unstable().dedup().map(|word| word..word + 1).collect()
    }

    fn frequency(&self, forms: &Forms) -> usize {
        forms.iter().map(|words| self.postings.get(words.clone()).len()).sum()
    }

    /// At least the number of texts that match.
    pub(crate) fn estimate(&self, search: &Search) -> usize {
        self.bound(search, &search.clause).min(self.len())
    }

    fn bound(&self, search: &Search, clause: &Clause) -> usize {
        match clause {
            Clause::Phrase(place) => {
                search.phrases[*place].iter().map(|it| self.frequency(&self.forms(it))).min().unwrap_or(0)
            }
            Clause::All(clauses) => clauses.iter().map(|it| self.bound(search, it)).min().unwrap_or(0),
            Clause::Any(clauses) => clauses.iter().map(|it| self.bound(search, it)).sum(),
            Clause::Not(_) => self.len(),
        }
    }

    /// The numbers of the texts that match, in order. `spend` is told of the work before it is done, in the steps of a budget.
    pub(crate) fn hits<E>(
        &self,
        search: &Search,
        spend: &dyn Fn(usize) -> Result<(), E>,
    ) -> Result<impl Iterator<Item = usize> + use<E>, E> {
        let mut all = vec![u64::MAX; self.len() / 64];
        all.push((1 << (self.len() % 64)) - 1);
        self.find(search, &search.clause, all, spend).map(numbers_in)
    }

    /// Those of the texts `among` for which the clause holds.
    fn find<E>(
        &self,
        search: &Search,
        clause: &Clause,
        among: Bits,
        spend: &dyn Fn(usize) -> Result<(), E>,
    ) -> Result<Bits, E> {
        let find = |among, clause| self.find(search, clause, among, spend);
        match clause {
            Clause::Phrase(place) => self.having(&search.phrases[*place], among, spend),
            Clause::All(all) => {
                // Single words go first, since they leave fewer texts to be read for a phrase.
                let is_word =
                    |clause: &Clause| matches!(clause, &Clause::Phrase(place) if search.phrases[place].len() == 1);
                all.iter().sorted_by_key(|clause| !is_word(clause)).try_fold(among, find)
            }
            Clause::Any(any) => any.iter().try_fold(vec![0; among.len()], |found, clause| {
                Ok(combine(found, &find(among.clone(), clause)?, |one, other| one | other))
            }),
            Clause::Not(clause) => Ok(combine(find(among.clone(), clause)?, &among, |found, all| all & !found)),
        }
    }

    fn having<E>(
        &self,
        phrase: &[Keyword],
        mut among: Bits,
        spend: &dyn Fn(usize) -> Result<(), E>,
    ) -> Result<Bits, E> {
        let keywords: Vec<_> = phrase.iter().map(|keyword| self.forms(keyword)).collect();
        for forms in &keywords {
            spend(self.languages.len() + among.len() / 64 + self.frequency(forms) / 64)?;
            let mut bits = vec![0; among.len()];
            for words in forms {
                self.postings.get(words.clone()).iter().for_each(|&text| bits[text as usize / 64] |= 1 << (text % 64));
            }
            among = combine(bits, &among, |one, other| one & other);
        }
        if keywords.len() > 1 {
            let fits = |(forms, &word): (&Forms, &u32)| forms.iter().any(|words| words.contains(&(word as usize)));
            for text in numbers_in(among.clone()) {
                let words = self.texts.get(text..text + 1);
                spend(1 + words.len() * keywords.len() / 128)?;
                if !words.windows(keywords.len()).any(|words| keywords.iter().zip(words).all(fits)) {
                    among[text / 64] &= !(1 << (text % 64));
                }
            }
        }
        Ok(among)
    }
}
