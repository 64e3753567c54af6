//! The views of one plan, and who listens to each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;

use super::audience::{Audience, Cost, Notifications};
use super::catch_up::Outcome;
use super::history::HistoryPin;
use crate::broker::change::{Change, Notification};
use crate::engine::{Arguments, Circuit, Plan, Routes};
use crate::work::CancelOnDrop;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PlanId(pub u64);

pub(super) struct SharedPlan {
    pub plan: Arc<Plan>,
    pub routes: Routes,
    /// No audience is empty.
    pub views: HashMap<Arguments, Arc<Audience>>,
    /// Views that have lost their audience, and are still in the circuit.
    pub departed: Vec<Arguments>,
    /// The view whose first result it was made to compute, until that is known.
    pub newcomer: Option<Arguments>,
    pub cost: Arc<Cost>,
    /// The steps that its last change took for each quad.
    pub steps: u64,
    /// Set once a push has lost its state to work that the writer may not begin. Its steps do not foretell that.
    pub is_never_pushed_inline: bool,
    pub state: State,
}

#[expect(clippy::large_enum_variant, reason = "nearly all plans are inline")]
pub(super) enum State {
    /// Current with the last commit, and scheduled for `due`.
    Inline { circuit: Circuit, due: Option<i64> },
    /// Its circuit is on another thread, and has seen everything before the pin, which is up to `time`.
    Background { pin: HistoryPin, time: i64, _cancel: CancelOnDrop },
    /// Only within one call of the writer.
    Moving,
}

impl SharedPlan {
    pub(super) fn new(plan: Arc<Plan>) -> Self {
        Self {
            routes: Routes::new(Arc::clone(&plan)),
            plan,
            views: HashMap::default(),
            departed: Vec::new(),
            newcomer: None,
            cost: Arc::default(),
            steps: 0,
            is_never_pushed_inline: false,
            state: State::Moving,
        }
    }

    pub(super) fn announce(&self, Outcome { views, commits, time }: Outcome, out: &mut Notifications) {
        for (view, rows) in views {
            let Some(audience) = self.views.get(&view) else { continue };
            let change = Change::new(audience.variables(), rows, commits, time);
            out.push((Arc::clone(audience), Notification::Next(Arc::new(change))));
        }
    }

    /// Brings the schedule, and what the status shows, up to date with the circuit.
    pub(super) fn reschedule(&mut self, id: PlanId, schedule: &mut BTreeSet<(i64, PlanId)>) {
        let State::Inline { circuit, due } = &mut self.state else { return };
        self.cost.rows_held.store(circuit.rows_held(), Relaxed);
        if *due != circuit.due() {
            std::mem::replace(due, circuit.due()).map(|before| schedule.remove(&(before, id)));
            schedule.extend(due.map(|due| (due, id)));
        }
    }
}
