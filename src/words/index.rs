//! An index of many texts, which never changes: for each word, the texts that have it and where.

use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use itertools::Itertools;
use smallvec::SmallVec;

use super::search::{Clause, Keyword, part_of_score};
use super::word::{Stem, Word, split};
use super::{Language, Search};

/// About what a distinct word takes beside its letters, in the index and while that is built.
const WORD_BYTES: usize = 64;
const BUILDING_WORD_BYTES: usize = 256;
/// What each word of a text takes meanwhile. A list that grows is copied.
const BUILDING_PLACE_BYTES: usize = 12;

#[derive(Default)]
pub(crate) struct Index {
    languages: Vec<Language>,
    /// The words without accents, in order. A word's place here is its number.
    folded: Vec<Box<str>>,
    /// Each stem with the number of a word that has it, in order.
    stems: Vec<(Stem, u32)>,
    /// Where each word's postings begin, and last where they all end.
    starts: Vec<usize>,
    /// The postings: each occurrence of a word as a text's number and a position in it, in order.
    texts: Vec<u32>,
    positions: Vec<u32>,
    /// How many words each text has.
    lengths: Vec<u32>,
}

/// An index that is being built.
#[derive(Default)]
pub(crate) struct Indexer {
    /// From each way that a word has been written to its place in `words`.
    written: HashMap<Language, HashMap<Box<str>, u32>>,
    words: IndexSet<Word, RandomState>,
    /// The words of all texts, one text after the other.
    occurrences: Vec<u32>,
    lengths: Vec<u32>,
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
        let (known, before) = (self.written.entry(language).or_default(), self.occurrences.len());
        for written in split(text) {
            let place = known.get(written).copied().unwrap_or_else(|| {
                self.word_bytes += BUILDING_WORD_BYTES + 2 * written.len();
                *known.entry(written.into()).or_insert(self.words.insert_full(Word::new(written, language)).0 as u32)
            });
            afford(self.word_bytes + self.occurrences.len() * BUILDING_PLACE_BYTES)?;
            self.occurrences.push(place);
        }
        self.lengths.push((self.occurrences.len() - before) as u32);
        Ok(())
    }

    pub(crate) fn finish(self) -> Index {
        let mut index = Index { languages: self.written.into_keys().collect(), starts: vec![0], ..Index::default() };
        // For each word, first how often it occurs, and then where its next posting goes.
        let mut next = vec![0; self.words.len()];
        self.occurrences.iter().for_each(|&word| next[word as usize] += 1);
        let words =
            self.words.into_iter().enumerate().sorted_unstable_by(|one, other| one.1.folded.cmp(&other.1.folded));
        for ((place, word), number) in words.zip(0..) {
            let start = index.starts[number as usize];
            index.starts.push(start + std::mem::replace(&mut next[place], start));
            index.stems.extend(word.stems.into_iter().dedup().map(|stem| (stem, number)));
            index.folded.push(word.folded);
        }
        index.stems.sort_unstable();
        [index.texts, index.positions] = [(); 2].map(|()| vec![0; self.occurrences.len()]);
        let places =
            self.lengths.iter().zip(0..).flat_map(|(&length, text)| (0..length).map(move |position| (text, position)));
        for (word, place) in self.occurrences.into_iter().zip(places) {
            let posting = &mut next[word as usize];
            (index.texts[*posting], index.positions[*posting]) = place;
            *posting += 1;
        }
        Index { lengths: self.lengths, ..index }
    }
}

/// A bit for each text.
type Bits = Vec<u64>;
/// The postings of the words that a keyword stands for.
type Forms = SmallVec<[Range<usize>; 4]>;
/// Is told of work before it is done, in the steps of a budget.
type Spend<'a, E> = &'a dyn Fn(usize) -> Result<(), E>;

fn frequency(forms: &Forms) -> usize {
    forms.iter().map(Range::len).sum()
}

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
        self.lengths.len()
    }

    /// About the memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        let words: usize = self.folded.iter().map(|word| WORD_BYTES + word.len()).sum();
        words + size_of_val(self.lengths.as_slice()) + 2 * size_of_val(self.texts.as_slice())
    }

    fn forms(&self, keyword: &Keyword) -> Forms {
        if keyword.is_prefix {
            let first = self.folded.partition_point(|word| *word < keyword.folded);
            let words = self.folded[first..].partition_point(|word| word.starts_with(&*keyword.folded));
            return std::iter::once(self.starts[first]..self.starts[first + words]).collect();
        }
        let stems = self.languages.iter().flat_map(|&language| Word::remembered(&keyword.written, language).stems);
        let words = stems.dedup().flat_map(|stem| {
            let from = &self.stems[self.stems.partition_point(|it| it.0 < stem)..];
            from.iter().take_while(move |it| it.0 == stem).map(|it| it.1 as usize)
        });
        words.sorted_unstable().dedup().map(|word| self.starts[word]..self.starts[word + 1]).collect()
    }

    /// At least the number of texts that match.
    pub(crate) fn estimate(&self, search: &Search) -> usize {
        self.bound(search, &search.clause).min(self.len())
    }

    fn bound(&self, search: &Search, clause: &Clause) -> usize {
        match clause {
            Clause::Phrase(place) => {
                search.phrases[*place].iter().map(|it| frequency(&self.forms(it))).min().unwrap_or(0)
            }
            Clause::All(clauses) => clauses.iter().map(|it| self.bound(search, it)).min().unwrap_or(0),
            Clause::Any(clauses) => clauses.iter().map(|it| self.bound(search, it)).sum(),
            Clause::Not(_) => self.len(),
        }
    }

    /// The numbers of the texts that match, in order.
    pub(crate) fn hits<E>(
        &self,
        search: &Search,
        spend: Spend<'_, E>,
    ) -> Result<impl Iterator<Item = usize> + use<E>, E> {
        self.matching(search, spend).map(numbers_in)
    }

    /// As [`Self::hits`], each with what [`Search::score`] gives it.
    pub(crate) fn scores<E>(
        &self,
        search: &Search,
        weights: &[f64],
        spend: Spend<'_, E>,
    ) -> Result<Vec<(usize, f64)>, E> {
        let matching = self.matching(search, spend)?;
        let mut scores: Vec<_> = numbers_in(matching.clone()).map(|text| (text, 0.0)).collect();
        for (place, &weight) in search.wanted_places().into_iter().zip(weights) {
            let keywords: Vec<_> = search.phrases[place].iter().map(|keyword| self.forms(keyword)).collect();
            let mut rest = scores.iter_mut();
            for same in self.occurrences(&keywords, &matching, spend)?.chunk_by(|one, next| one.0 == next.0) {
                if let Some((text, score)) = rest.find(|(text, _)| *text == same[0].0 as usize) {
                    *score += part_of_score(weight, same.len(), self.lengths[*text] as usize);
                }
            }
        }
        Ok(scores)
    }

    fn matching<E>(&self, search: &Search, spend: Spend<'_, E>) -> Result<Bits, E> {
        let mut all = vec![u64::MAX; self.len() / 64 + 1];
        all[self.len() / 64] = (1 << (self.len() % 64)) - 1;
        self.find(search, &search.clause, all, spend)
    }

    /// Those of the texts `among` for which the clause holds.
    fn find<E>(&self, search: &Search, clause: &Clause, among: Bits, spend: Spend<'_, E>) -> Result<Bits, E> {
        let find = |among, clause| self.find(search, clause, among, spend);
        match clause {
            Clause::Phrase(place) => self.having(&search.phrases[*place], among, spend),
            Clause::All(all) => {
                // Single words go first, since they leave fewer positions to compare for a phrase.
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

    fn having<E>(&self, phrase: &[Keyword], mut among: Bits, spend: Spend<'_, E>) -> Result<Bits, E> {
        let keywords: Vec<_> = phrase.iter().map(|keyword| self.forms(keyword)).collect();
        for forms in &keywords {
            spend(self.languages.len() + among.len() / 128 + frequency(forms) / 64)?;
            let texts = forms.iter().flat_map(|postings| &self.texts[postings.clone()]);
            among = combine(self.bits_of(texts.copied()), &among, |one, other| one & other);
        }
        if keywords.len() == 1 {
            return Ok(among);
        }
        Ok(self.bits_of(self.occurrences(&keywords, &among, spend)?.into_iter().map(|(text, _)| text)))
    }

    fn bits_of(&self, texts: impl Iterator<Item = u32>) -> Bits {
        let mut bits = vec![0; self.len() / 64 + 1];
        texts.for_each(|text| bits[text as usize / 64] |= 1 << (text % 64));
        bits
    }

    /// Where a phrase begins in the texts `among`, as a text and a position, in order.
    fn occurrences<E>(&self, keywords: &[Forms], among: &Bits, spend: Spend<'_, E>) -> Result<Vec<(u32, u32)>, E> {
        let mut found = Vec::new();
        for (forms, offset) in keywords.iter().zip(0..) {
            spend(frequency(forms) / 32)?;
            let is_among =
                |&posting: &usize| among[self.texts[posting] as usize / 64] >> (self.texts[posting] % 64) & 1 == 1;
            let start = |posting: usize| Some((self.texts[posting], self.positions[posting].checked_sub(offset)?));
            let mut starts = Vec::new();
            forms.iter().for_each(|postings| starts.extend(postings.clone().filter(is_among).filter_map(start)));
            starts.sort();
            if offset > 0 {
                let mut earlier = found.iter().peekable();
                starts.retain(|start| {
                    while earlier.next_if(|&other| other < start).is_some() {}
                    earlier.peek() == Some(&start)
                });
            }
            found = starts;
        }
        Ok(found)
    }
}
