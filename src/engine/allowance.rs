//! How much time the guests of one owner may take from the commits of others.
//!
//! A share of each commit would let them hold up every commit by that much. So what they take beyond a little is a debt of
//! their owner, which time pays off, and which no PUT or DELETE ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::budget::{Budget, STEP};

/// Guests get one part in this many of an update's time, and of the time that passes.
const SHARE: u32 = 10;
const NANOSECONDS_TO_PAY_A_STEP: u64 = STEP.as_nanos() as u64 * SHARE as u64;
/// These steps are free in each commit, and these for each quad that it changes.
const STEPS_A_COMMIT: u64 = 100_000;
const STEPS_A_QUAD: u64 = 1000;
/// A failure leaves a debt of at least this many whole shares, so that an owner who repeats it has none in between.
const SHARES_A_FAILURE: u64 = 2;

/// The client that a trigger belongs to.
pub type Owner = Option<Arc<str>>;

/// When each owner will have paid off its debt.
#[derive(Default)]
pub struct Debts(Mutex<HashMap<Owner, Instant>>);

impl Debts {
    /// In steps.
    fn of(&self, owner: &Owner) -> u64 {
        let to_pay = self.0.lock().get(owner).map(|paid| paid.saturating_duration_since(Instant::now()));
        (to_pay.unwrap_or_default().as_nanos() / u128::from(NANOSECONDS_TO_PAY_A_STEP)) as u64
    }

    fn add(&self, owner: &Owner, steps: u64) {
        let (mut all, now) = (self.0.lock(), Instant::now());
        all.retain(|_, paid| *paid > now);
        let paid = all.entry(owner.clone()).or_insert(now);
        let more = Duration::from_nanos(steps.saturating_mul(NANOSECONDS_TO_PAY_A_STEP));
        *paid = paid.checked_add(more).unwrap_or(*paid);
    }
}

/// The steps that guests may take in one commit.
pub struct Allowance<'a> {
    debts: &'a Debts,
    free: u64,
}

impl<'a> Allowance<'a> {
    pub(super) fn new(debts: &'a Debts, quads: usize) -> Self {
        Self { debts, free: STEPS_A_COMMIT + quads as u64 * STEPS_A_QUAD }
    }

    /// For all guests together.
    pub fn of_all(&self, budget: &Budget) -> u64 {
        budget.share(SHARE).saturating_add(self.free)
    }

    /// For those of one owner.
    pub fn of(&self, owner: &Owner, budget: &Budget) -> u64 {
        budget.share(SHARE).saturating_sub(self.debts.of(owner)).saturating_add(self.free)
    }

    /// Takes note that an owner's guests have taken these steps.
    pub fn charge(&self, owner: &Owner, steps: u64) {
        if steps > self.free {
            self.debts.add(owner, steps - self.free);
        }
    }

    /// Takes note that one of them has failed. In brief work that has held up nobody.
    pub(super) fn charge_failure(&self, owner: &Owner, budget: &Budget) {
        if !budget.is_brief() {
            let least = budget.share(SHARE).saturating_mul(SHARES_A_FAILURE);
            self.debts.add(owner, least.saturating_sub(self.debts.of(owner)));
        }
    }
}
