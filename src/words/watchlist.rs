//! Many standing searches, and the way from a text to those that it matches.
//!
//! Each search is filed under its anchors: keywords of which a matching text must have one. A text then costs a lookup
//! for each of its words, and a test for each search that those lead to.

use std::hash::BuildHasher;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::search::{Clause, Keyword};
use super::word::{Word, split};
use super::{Language, Search};
use crate::flow::Flow;
use crate::memory::{Class, Reservation};

/// A prefix is filed under this many of its bytes at most.
const LONGEST_PREFIX: usize = 12;
/// About what it takes to file an anchor for one more language, in the steps of a budget, and in memory.
const FILING_STEPS: usize = 16;
const FILED_BYTES: usize = 256;

/// From a stem, or the hash of a prefix, to the names of searches.
type Filed = HashMap<u64, HashSet<u64>>;

/// Searches, each with a number as its name.
pub(crate) struct Watchlist {
    searches: HashMap<u64, (Arc<Search>, Vec<Keyword>)>,
    /// Those that a text may match with none of their keywords, as it may `NOT draft`.
    unanchored: HashSet<u64>,
    /// How many searches each anchor has.
    crowds: HashMap<Box<str>, usize>,
    /// How many anchors are prefixes of each length.
    prefixes: [usize; LONGEST_PREFIX + 1],
    /// Stems depend on the language, so searches are filed anew for each that a text has had.
    filed: HashMap<Language, Filed>,
    /// How many anchors all searches have.
    anchors: usize,
    room: Reservation,
}

impl Default for Watchlist {
    fn default() -> Self {
        let (searches, unanchored, crowds, prefixes, filed) = Default::default();
        Self { searches, unanchored, crowds, prefixes, filed, anchors: 0, room: Reservation::of(Class::Views) }
    }
}

fn prefix_key(prefix: &[u8]) -> u64 {
    FixedState::default().hash_one(prefix)
}

fn prefix_length(anchor: &Keyword) -> usize {
    anchor.folded.len().min(LONGEST_PREFIX)
}

fn keys(anchors: &[Keyword], language: Language) -> impl Iterator<Item = u64> {
    anchors.iter().flat_map(move |anchor| match anchor.is_prefix {
        true => [prefix_key(&anchor.folded.as_bytes()[..prefix_length(anchor)]); 2],
        false => Word::new(&anchor.written, language).stems,
    })
}

fn file(filed: &mut Filed, name: u64, anchors: &[Keyword], language: Language) {
    keys(anchors, language).for_each(|key| _ = filed.entry(key).or_default().insert(name));
}

impl Watchlist {
    /// The name must be new.
    pub(crate) fn insert(&mut self, name: u64, search: Arc<Search>) {
        let anchors: Vec<_> = self.anchors(&search, &search.clause).into_iter().flatten().cloned().collect();
        self.unanchored.extend(anchors.is_empty().then_some(name));
        for anchor in &anchors {
            *self.crowds.entry(anchor.folded.clone()).or_default() += 1;
            self.prefixes[prefix_length(anchor)] += usize::from(anchor.is_prefix);
        }
        self.filed.iter_mut().for_each(|(&language, filed)| file(filed, name, &anchors, language));
        self.anchors += anchors.len();
        self.room.force(self.bytes(self.filed.len()));
        self.searches.insert(name, (search, anchors));
    }

    /// Its memory once it has filed so many languages. The searches themselves take about as much as one.
    fn bytes(&self, languages: usize) -> usize {
        self.anchors * (1 + languages) * FILED_BYTES
    }

    pub(crate) fn remove(&mut self, name: u64) {
        let Some((_, anchors)) = self.searches.remove(&name) else { return };
        self.unanchored.remove(&name);
        self.anchors -= anchors.len();
        self.room.force(self.bytes(self.filed.len()));
        for anchor in &anchors {
            match self.crowds.get_mut(&anchor.folded) {
                Some(crowd) if *crowd > 1 => *crowd -= 1,
                _ => _ = self.crowds.remove(&anchor.folded),
            }
            self.prefixes[prefix_length(anchor)] -= usize::from(anchor.is_prefix);
        }
        for (&language, filed) in &mut self.filed {
            for key in keys(&anchors, language) {
                if filed.get_mut(&key).is_some_and(|names| names.remove(&name) && names.is_empty()) {
                    filed.remove(&key);
                }
            }
        }
    }

    /// Where there is a choice, it takes those that the fewest other searches have, and then the longest.
    fn anchors<'a>(&self, search: &'a Search, clause: &Clause) -> Option<Vec<&'a Keyword>> {
        let cost = |anchors: &Vec<&Keyword>| {
            let crowd: usize = anchors.iter().map(|it| 1 + self.crowds.get(&it.folded).unwrap_or(&0)).sum();
            (crowd, std::cmp::Reverse(anchors.iter().map(|it| it.folded.len()).min()))
        };
        match clause {
            Clause::Phrase(place) => search.phrases[*place].iter().map(|keyword| vec![keyword]).min_by_key(cost),
            Clause::All(clauses) => clauses.iter().filter_map(|it| self.anchors(search, it)).min_by_key(cost),
            Clause::Any(clauses) => {
                clauses.iter().map(|it| self.anchors(search, it)).collect::<Option<Vec<_>>>().map(|all| all.concat())
            }
            Clause::Not(_) => None,
        }
    }

    /// Adds the names of the searches that the text matches, of those that are wanted. `spend` is told of the work
    /// before it is done, in the steps of a budget.
    pub(crate) fn find(
        &mut self,
        (text, language): (&str, Language),
        is_wanted: impl Fn(u64) -> bool,
        spend: impl Fn(usize) -> Flow,
        found: &mut Vec<u64>,
    ) -> Flow {
        let unfiled = if self.filed.contains_key(&language) { 0 } else { self.anchors };
        spend(unfiled * FILING_STEPS + text.len() / 8 + self.unanchored.len() / 4)?;
        if unfiled > 0 {
            self.room.hold(self.bytes(self.filed.len() + 1))?;
        }
        let filed = self.filed.entry(language).or_insert_with(|| {
            let mut filed = Filed::default();
            self.searches.iter().for_each(|(&name, (_, anchors))| file(&mut filed, name, anchors, language));
            filed
        });
        let words: Vec<Rc<Word>> = split(text).map(|written| Word::remembered(written, language)).collect();
        let mut keys = Vec::new();
        for word in &words {
            let lengths = (0..=word.folded.len().min(LONGEST_PREFIX)).filter(|&length| self.prefixes[length] > 0);
            let prefixes = lengths.map(|length| prefix_key(&word.folded.as_bytes()[..length]));
            keys.extend(word.stems.into_iter().chain(prefixes).filter(|key| filed.contains_key(key)));
        }
        keys.sort_unstable();
        keys.dedup();
        let mut names: Vec<u64> = keys.iter().flat_map(|key| &filed[key]).chain(&self.unanchored).copied().collect();
        spend(names.len() / 4)?;
        names.sort_unstable();
        names.dedup();
        for name in names.into_iter().filter(|&name| is_wanted(name)) {
            let search = &self.searches[&name].0;
            spend(search.steps(text.len() / 4))?;
            found.extend(search.matches_words(&words, language).then_some(name));
        }
        Ok(())
    }
}
