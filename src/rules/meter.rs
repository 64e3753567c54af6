//! Which definition does how much of a commit's work, so that a guest is held to its share, and is blamed for a failure.

use std::cell::Cell;

use itertools::Itertools;

use super::RuleSet;
use crate::budget::Budget;
use crate::engine::{Allowance, Owner};

struct Account<'a> {
    set: &'a RuleSet,
    /// For a guest, the steps that all guests of its owner may take.
    most: Option<u64>,
    steps: Cell<u64>,
}

impl Account<'_> {
    fn is_guest(&self) -> bool {
        self.most.is_some()
    }
}

pub(crate) struct Meter<'a> {
    pub budget: &'a Budget,
    /// Without guests there are none.
    accounts: Vec<Account<'a>>,
    /// The steps that are left for all guests together.
    allowance: Cell<u64>,
    /// The account that is being charged, and the steps of the budget when that began.
    current: Cell<(Option<usize>, u64)>,
    accused: Cell<Option<usize>>,
}

/// Until it is dropped, work is charged to one definition.
pub(super) struct Charge<'a>(Option<(&'a Meter<'a>, Option<usize>)>);

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        if let Some((meter, before)) = self.0 {
            meter.switch_to(before);
        }
    }
}

impl<'a> Meter<'a> {
    /// For work without guests.
    pub(crate) fn idle(budget: &'a Budget) -> Self {
        Self::new(budget, &[], &[], 0)
    }

    pub(super) fn new(budget: &'a Budget, sets: &'a [RuleSet], guests: &[Option<u64>], allowance: u64) -> Self {
        let accounts = sets.iter().zip(guests).map(|(set, &most)| Account { set, most, steps: 0.into() });
        let (current, accused) = Default::default();
        Self { budget, accounts: accounts.collect(), allowance: allowance.into(), current, accused }
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.accounts.iter().position(|it| it.set.name == name)
    }

    #[inline]
    pub(super) fn charge(&self, name: &str) -> Charge<'_> {
        Charge(self.find(name).map(|account| (self, self.switch_to(Some(account)))))
    }

    /// Returns the account that was being charged.
    fn switch_to(&self, next: Option<usize>) -> Option<usize> {
        let now = self.budget.spent();
        let (before, since) = self.current.replace((next, now));
        if let Some(account) = before.map(|it| &self.accounts[it]) {
            account.steps.update(|steps| steps + now - since);
            self.allowance.update(|left| if account.is_guest() { left.saturating_sub(now - since) } else { left });
        }
        self.budget.limit(next.and_then(|it| self.left_for(&self.accounts[it])));
        before
    }

    fn taken_by_guests_of(&self, owner: &Owner) -> u64 {
        self.accounts.iter().filter(|it| it.is_guest() && it.set.scope.owner == *owner).map(|it| it.steps.get()).sum()
    }

    /// `None` unless it is a guest.
    fn left_for(&self, account: &Account<'_>) -> Option<u64> {
        let of_owner = account.most?.saturating_sub(self.taken_by_guests_of(&account.set.scope.owner));
        Some(of_owner.min(self.allowance.get()))
    }

    /// Charges the owners for what their guests have taken.
    pub(super) fn settle(&self, allowance: &Allowance<'_>) {
        for owner in self.accounts.iter().filter(|it| it.is_guest()).map(|it| &it.set.scope.owner).unique() {
            allowance.charge(owner, self.taken_by_guests_of(owner));
        }
    }

    /// For a failure whose cause is known, and need not be the definition that has worked most.
    pub(super) fn accuse(&self, name: &str) {
        self.accused.set(self.find(name));
    }

    /// The guest without which the work might not have failed: the one that is at fault itself, or else one whose
    /// inferences the others read.
    pub(super) fn culprit(&self) -> Option<&'a RuleSet> {
        let busiest = |is_among: &dyn Fn(&Account<'_>) -> bool| {
            self.accounts.iter().filter(|it| it.steps.get() > 0 && is_among(it)).max_by_key(|it| it.steps.get())
        };
        let at_fault = match self.accused.get() {
            Some(accused) => &self.accounts[accused],
            None => busiest(&|it| self.left_for(it) == Some(0)).or_else(|| busiest(&|_| true))?,
        };
        let feeds = |guest: &Account<'_>| {
            self.accounts.iter().any(|it| !it.is_guest() && it.set.scope.reads(guest.set.scope.homes[0].id()))
        };
        Some(if at_fault.is_guest() { at_fault } else { busiest(&|it| it.is_guest() && feeds(it))? }.set)
    }
}
