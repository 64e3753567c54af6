//! REGEX and REPLACE: <https://www.w3.org/TR/xpath-functions-31/#string.match>.
//!
//! A search takes time linear in the text, unless the pattern has a back-reference.

mod backtrack;
mod linear;
mod replacement;
mod syntax;

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::RwLock;
use regex_automata::nfa::thompson::NFA;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};
use regex_syntax::hir::Hir;

use self::backtrack::Backtracker;
use self::linear::Linear;
use self::replacement::{Piece, pieces};
use self::syntax::Group;
use super::{Outcome, allow_string, or_error, past_limit};
use crate::engine::{Budget, Work};
use crate::flow::{Flow, Halt};
use crate::memory::{self, Class, Reservation};
use crate::{Error, Result};

const LONGEST_PATTERN: usize = 256 << 10;
const LARGEST_COMPILED: usize = 10 << 20;
/// The compiled sizes at which a pattern is tried.
const SIZES: [usize; 2] = [128 << 10, LARGEST_COMPILED];
/// A character of a pattern may stand for a class of Unicode.
const STEPS_A_CHARACTER: usize = 64;
/// Adding the other cases to a range visits each character in it.
const STEPS_A_WIDE_RANGE: usize = 40_000;
/// The bytes of an automaton that are built in the time of one step.
const BYTES_A_STEP: usize = 32;

/// Where a group starts or ends in the text, if it has matched.
type Offset = Option<NonMaxUsize>;

/// A pattern and its flags, compiled.
#[derive(Debug)]
pub(super) struct Pattern {
    source: Box<str>,
    flags: Box<str>,
    compiled: Result<Compiled, Fault>,
    /// Plans share a pattern, so it has room of its own.
    _room: Reservation,
}

#[derive(Debug)]
struct Compiled {
    matcher: Matcher,
    /// The number of the last capturing group.
    groups: usize,
    /// One of [`SIZES`].
    size: usize,
}

#[derive(Debug)]
enum Matcher {
    Linear(Linear),
    Backtracking(Backtracker),
}

/// Why a pattern cannot be used.
#[derive(Debug)]
enum Fault {
    Invalid(String),
    TooLarge,
}

#[derive(Default)]
struct Cache {
    patterns: HashTable<Arc<Pattern>>,
    hasher: RandomState,
    size: usize,
}

static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

impl Pattern {
    /// Compiles the pattern, unless it was used lately. `charge` is told the steps of each part of that beforehand.
    pub(super) fn get(source: &str, flags: &str, charge: impl Fn(usize) -> Flow) -> Result<Arc<Self>, Halt> {
        let cache = CACHE.read();
        let hash = cache.hasher.hash_one((source, flags));
        if let Some(known) = cache.patterns.find(hash, |known| known.key() == (source, flags)) {
            return Ok(Arc::clone(known));
        }
        drop(cache);

        let compiled = Compiled::new(source, flags, charge)?;
        let mut pattern = Self { source: source.into(), flags: flags.into(), compiled, _room: Reservation::default() };
        let bytes = pattern.bytes();
        // Where views have taken their share, a plan that lasts is refused anyway, and a request must still go on.
        pattern._room = Reservation::for_plan(bytes).or_else(|_| Reservation::taken(Class::Requests, bytes))?;
        let pattern = Arc::new(pattern);
        let Cache { patterns, hasher, size } = &mut *CACHE.write();
        if *size + bytes > memory::cache_limit() {
            patterns.clear();
            *size = 0;
        }
        *size += bytes;
        patterns.insert_unique(hash, Arc::clone(&pattern), |known| hasher.hash_one(known.key()));
        Ok(pattern)
    }

    /// About the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        const OVERHEAD: usize = 4096;
        let automata = self.compiled.as_ref().map_or(0, |compiled| match &compiled.matcher {
            Matcher::Linear(linear) => linear.bytes(),
            Matcher::Backtracking(backtracker) => backtracker.automaton.memory_usage(),
        });
        // The allocator rounds up the automata's many small parts.
        OVERHEAD + automata / 2 * 3 + self.source.len() + self.flags.len()
    }

    pub(super) fn key(&self) -> (&str, &str) {
        (&self.source, &self.flags)
    }

    /// Refuses a constant pattern that can never work, in REGEX or else in REPLACE.
    pub(super) fn check(&self, replaces: bool) -> Result<()> {
        let budget = Budget::new(Work::Query, Duration::from_millis(100), LARGEST_COMPILED);
        let cause = match &self.compiled {
            Err(Fault::TooLarge) => return Err(too_large().into()),
            Err(Fault::Invalid(cause)) => cause,
            // A search that is too costly to finish here is left to the request's own budget.
            Ok(_) if replaces && matches!(self.is_match("", &budget), Ok(Some(true))) => {
                "it matches the empty string, which REPLACE does not allow; try + in place of *"
            }
            Ok(_) => return Ok(()),
        };
        Err(Error::Invalid(format!(
            "the regular expression {:.100} cannot be used: {cause}",
            format!("{:?}", self.source)
        )))
    }

    /// An invalid pattern that comes from the data is an evaluation error.
    fn compiled(&self, budget: &Budget) -> Outcome<&Compiled> {
        match &self.compiled {
            Ok(compiled) => {
                // Compiling or running a large pattern is slow enough to deserve a look at the clock.
                budget.steps(if compiled.size > SIZES[0] { 32 } else { 0 })?;
                Ok(Some(compiled))
            }
            Err(Fault::Invalid(_)) => Ok(None),
            Err(Fault::TooLarge) => Err(too_large()),
        }
    }

    pub(super) fn is_match(&self, text: &str, budget: &Budget) -> Outcome<bool> {
        Ok(Some(match &or_error!(self.compiled(budget)?).matcher {
            Matcher::Linear(linear) => linear.search([text.len(), 0], budget, |regex, cache| {
                regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some()
            })?,
            Matcher::Backtracking(backtracker) => backtracker.find(text, 0, &mut [], budget)?,
        }))
    }

    /// `fn:replace`, for which a pattern that matches the empty string is an error.
    pub(super) fn replace(&self, text: &str, replacement: &str, budget: &Budget) -> Outcome<String> {
        let Compiled { matcher, groups, .. } = or_error!(self.compiled(budget)?);
        if self.is_match("", budget)? == Some(true) {
            return Ok(None);
        }
        let pieces = if self.flags.contains('q') {
            vec![Piece::Text(replacement)]
        } else {
            or_error!(pieces(replacement, *groups))
        };
        let mut spans = vec![None; if pieces.len() == 1 { 2 } else { 2 * (groups + 1) }];
        let mut replaced = String::new();
        let mut push = |part: &str| allow_string(replaced.len() + part.len()).map(|()| replaced.push_str(part));
        let (mut copied, mut from) = (0, 0);
        while from <= text.len() && matcher.find(text, from, &mut spans, budget)? {
            budget.steps(1 + pieces.len() / 16)?;
            let (start, end) = (or_error!(spans[0]).get(), or_error!(spans[1]).get());
            // Only an assertion such as `\b` matches nothing. It does not count directly after another match.
            if end > copied || from == 0 {
                push(&text[copied..start])?;
                for piece in &pieces {
                    push(match *piece {
                        Piece::Text(text) => text,
                        Piece::Group(number) => captured(text, &spans, number),
                    })?;
                }
            }
            (copied, from) = (end, end + usize::from(start == end));
        }
        push(&text[copied..])?;
        Ok(Some(replaced))
    }
}

impl Compiled {
    /// The outer error is one that may pass, such as a shortage of memory.
    fn new(source: &str, flags: &str, charge: impl Fn(usize) -> Flow) -> Result<Result<Self, Fault>, Halt> {
        if !are_flags(flags) {
            return Ok(Err(Fault::Invalid("its flags must be among s, m, i, x and q".into())));
        }
        if source.len() > LONGEST_PATTERN {
            return Ok(Err(Fault::TooLarge));
        }
        let may_ignore_case = flags.contains('i') || source.contains("(?");
        let wide_ranges = if may_ignore_case && !source.is_ascii() { source.matches('-').count() } else { 0 };
        charge(STEPS_A_CHARACTER * source.len() + STEPS_A_WIDE_RANGE * wide_ranges)?;
        let (tree, groups) = match syntax::parse(source, flags) {
            Ok(parsed) => parsed,
            Err(fault) => return Ok(Err(fault)),
        };
        let captures = groups.iter().filter(|group| matches!(group, Group::Capture(1..))).count();
        for size in SIZES {
            charge(size / BYTES_A_STEP)?;
            // There is an automaton for each direction.
            let mut room = Reservation::default();
            room.cover(if size > SIZES[0] { 2 * size } else { 0 })?;
            if let Some(matcher) = Matcher::new(&tree, &groups, size) {
                return Ok(Ok(Self { matcher, groups: captures, size }));
            }
        }
        Ok(Err(Fault::TooLarge))
    }
}

impl Matcher {
    /// `None` if it would be larger than `size`.
    fn new(tree: &Hir, groups: &[Group], size: usize) -> Option<Self> {
        if groups.iter().all(|group| matches!(group, Group::Capture(_))) {
            let config = meta::Config::new().nfa_size_limit(Some(size));
            return meta::Builder::new()
                .configure(config)
                .build_from_hir(tree)
                .ok()
                .and_then(|regex| Linear::new(regex, tree))
                .map(Self::Linear);
        }
        let automaton =
            NFA::compiler().configure(NFA::config().nfa_size_limit(Some(size))).build_from_hir(tree).ok()?;
        Some(Self::Backtracking(Backtracker { automaton, groups: groups.into() }))
    }

    fn find(&self, text: &str, from: usize, spans: &mut [Offset], budget: &Budget) -> Result<bool, Halt> {
        spans.fill(None);
        match self {
            Self::Linear(linear) => {
                let input = &Input::new(text).range(from..);
                linear.search([text.len() - from, spans.len()], budget, |regex, cache| {
                    regex.search_slots_with(cache, input, spans).is_some()
                })
            }
            Self::Backtracking(backtracker) => backtracker.find(text, from, spans, budget),
        }
    }
}

pub(super) fn are_flags(flags: &str) -> bool {
    flags.chars().all(|flag| "smixq".contains(flag))
}

/// Whether every `$` and backslash has a meaning, as it must without the flag `q`.
pub(super) fn is_replacement(replacement: &str) -> bool {
    pieces(replacement, 0).is_some()
}

fn too_large() -> Halt {
    past_limit(
        "a regular expression is past its limits of 256 KiB, 10 MiB compiled and 250 levels; split it into several",
    )
}

/// The text of a group, which is empty if the group has not matched or does not exist.
fn captured<'a>(text: &'a str, spans: &[Offset], number: usize) -> &'a str {
    match spans.get(2 * number..2 * number + 2) {
        Some(&[Some(start), Some(end)]) => text.get(start.get()..end.get()).unwrap_or_default(),
        _ => "",
    }
}

/// The group that the digits at the start of `text` name, and how many of them do.
///
/// Digits after the first belong to the number only while it is at most `last`.
fn group_number(text: &str, last: usize) -> (usize, usize) {
    let (mut number, mut digits) = (0, 0);
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        let longer = number * 10 + usize::from(digit - b'0');
        if digits > 0 && longer > last {
            break;
        }
        (number, digits) = (longer, digits + 1);
    }
    (number, digits)
}
