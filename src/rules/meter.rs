//! Which definition does how much of a commit's work, so that a guest is held to its share, and is blamed for a failure.

use std::cell::Cell;

use super::RuleSet;
use crate::budget::Budget;

struct Account<'a> {
    set: &'a RuleSet,
    is_guest: bool,
    steps: Cell<u64>,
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

    pub(super) fn new(budget: &'a Budget, sets: &'a [RuleSet], guests: &[bool], allowance: u64) -> Self {
        let accounts = sets.iter().zip(guests).map(|(set, &is_guest)| Account { set, is_guest, steps: 0.into() });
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
        if let Some(Account { is_guest, steps, .. }) = before.map(|it| &self.accounts[it]) {
            steps.update(|steps| steps + now - since);
            self.allowance.update(|left| if *is_guest { left.saturating_sub(now - since) } else { left });
        }
        self.budget.limit(next.filter(|&it| self.accounts[it].is_guest).map(|_| self.allowance.get()));
        before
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
            None => busiest(&|it| it.is_guest || self.allowance.get() > 0)?,
        };
        let feeds = |guest: &Account<'_>| {
            self.accounts.iter().any(|it| !it.is_guest && it.set.scope.reads(guest.set.scope.homes[0].id()))
        };
        Some(if at_fault.is_guest { at_fault } else { busiest(&|it| it.is_guest && feeds(it))? }.set)
    }
}
