//! Runs a check over seeded cases, and shrinks and prints those that fail.

use std::env;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::case::{Case, abbreviate};
use crate::generate;
use crate::shrink::shrink;

const MOST_FAILURES: usize = 20;
const MOST_SHOWN_A_PROMISE: usize = 3;

/// A shorter run, such as the replay of one seed, says nothing about the generator.
const FEWEST_FOR_SHARES: u64 = 100;

/// A broken promise. Shrinking keeps the promise the same.
pub struct Failure {
    promise: &'static str,
    detail: String,
}

pub type Verdict<T = ()> = Result<T, Failure>;

impl Failure {
    pub fn of<D: Display>(promise: &'static str) -> impl FnOnce(D) -> Self {
        move |detail| Self { promise, detail: detail.to_string() }
    }

    pub fn at(self, place: impl Display) -> Self {
        Self { detail: format!("{place}\n{}", self.detail), ..self }
    }

    /// As comments for a case file.
    pub fn report(&self) -> String {
        let text = abbreviate(&format!("Broken: {}.\n{}", self.promise, self.detail));
        text.lines().map(|line| format!("# {line}\n")).collect()
    }
}

pub fn ensure<D: Display>(holds: bool, promise: &'static str, detail: impl FnOnce() -> D) -> Verdict {
    if holds { Ok(()) } else { Err(Failure::of(promise)(detail())) }
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Returns what `check` counted in the generated cases. Panics if any fails.
pub fn run<Tally: Default>(default_cases: u64, check: impl Fn(&Case, &mut Tally) -> Verdict) -> Tally {
    let check = |case: &Case, tally: &mut Tally| {
        catch_unwind(AssertUnwindSafe(|| check(case, tally))).unwrap_or_else(|_| ensure(false, "nothing panics", || ""))
    };
    let first = setting("TRIPLEWIRE_SEED", 0);
    let mut tally = Tally::default();
    let mut failed = Vec::new();
    for seed in first..first + setting("TRIPLEWIRE_CASES", default_cases) {
        let case = generate::case(seed);
        for step in &case.steps {
            assert_eq!(step.check_syntax(), Ok(()), "seed {seed}: {step}");
        }
        let Err(mut failure) = check(&case, &mut tally) else { continue };
        failed.push((seed, failure.promise));
        if failed.len() == MOST_FAILURES {
            break;
        }
        if failed.iter().filter(|(_, promise)| *promise == failure.promise).count() > MOST_SHOWN_A_PROMISE {
            continue;
        }
        let shrunk = shrink(case, |smaller| match check(smaller, &mut Tally::default()) {
            Err(again) if again.promise == failure.promise => {
                failure = again;
                true
            }
            _ => false,
        });
        println!("# Seed {seed}\n{}{shrunk}", failure.report());
    }
    assert!(failed.is_empty(), "seeds {failed:?} failed; save the cases above under tests/property/regressions");
    tally
}

/// Fails unless `part` is at least `percent` of `whole`, so that a weak generator cannot pass for a sound engine.
pub fn assert_share(what: &str, part: usize, whole: usize, percent: usize) {
    println!("{what}: {part} of {whole}");
    let replaying = setting("TRIPLEWIRE_CASES", FEWEST_FOR_SHARES) < FEWEST_FOR_SHARES;
    assert!(replaying || (whole > 0 && part * 100 >= whole * percent), "{what}: under {percent}%");
}
