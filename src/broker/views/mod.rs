//! All views, kept current by the writer.
//!
//! The plans that a commit affects share what is left of the writer's turn, the cheapest first. Those that do not fit move
//! to the background, catch up from the history, and come back inline. So views never delay an update for long, however
//! many they are, and a costly plan does not delay a cheap one.

mod audience;
mod background;
mod catch_up;
mod history;
mod lanes;
mod registration;
mod shared_plan;
mod turn;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use self::audience::address;
pub(crate) use self::audience::{Audience, Cost, Notifications, Subscriber};
pub(crate) use self::background::Returned;
use self::catch_up::Outcome;
pub(crate) use self::history::{Events, History, HistoryPin, changed_quads, net_delta};
use self::lanes::Lanes;
use self::registration::{Building, Registrations};
pub(crate) use self::registration::{NewSubscribers, Registration};
use self::shared_plan::{PlanId, SharedPlan, State};
pub(crate) use self::turn::Turn;
use super::change::{Change, Notification};
use super::config::Config;
use crate::engine::{Arguments, Moment, Plan, Router, Work};
use crate::memory::{Class, Reservation};
use crate::store::Delta;
use crate::work::contain;

/// A larger commit is not routed quad by quad: every plan that reads one of its predicates moves to the background.
const MOST_ROUTED: usize = 10_000;
/// What it takes to visit a plan, however little that has to do.
const STEPS_A_PLAN: u64 = 16;
/// Even in a turn that is spent, a plan may take one part in this many of a whole one. All of those together get a turn.
const CHEAP_SHARE: u64 = 512;
/// However few their steps, the plans of one commit get no longer than this.
const LONGEST_COMMIT: Duration = Duration::from_millis(40);

pub(crate) struct Views {
    config: Arc<Config>,
    /// The way back to the writer from the background.
    send_back: Arc<dyn Fn(Returned) + Send + Sync>,
    plans: HashMap<PlanId, SharedPlan>,
    /// For each plan, the one of its copies that is inline, which new views join.
    inline: HashMap<Arc<Plan>, PlanId>,
    building: HashMap<Arc<Plan>, Building>,
    registrations: Registrations,
    /// By the address of a subscriber: its plan, its view, and its place in the audience.
    places: HashMap<usize, (PlanId, Arguments, usize)>,
    router: Router<PlanId>,
    router_room: Reservation,
    schedule: BTreeSet<(i64, PlanId)>,
    lanes: Arc<Lanes>,
    plans_made: u64,
    pub history: History,
}

impl Views {
    pub(crate) fn new(config: Arc<Config>, send_back: impl Fn(Returned) + Send + Sync + 'static) -> Self {
        Self {
            lanes: Arc::new(Lanes::new(Arc::clone(&config))),
            config,
            send_back: Arc::new(send_back),
            plans: HashMap::default(),
            inline: HashMap::default(),
            building: HashMap::default(),
            registrations: Registrations::default(),
            places: HashMap::default(),
            router: Router::default(),
            router_room: Reservation::of(Class::Views),
            schedule: BTreeSet::new(),
            plans_made: 0,
            history: History::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.plans.is_empty()
    }

    /// Whether nothing is in the background, or waits for a turn.
    pub(crate) fn is_settled(&self) -> bool {
        self.history.is_unused() && self.registrations.is_empty()
    }

    /// When the clock next changes a view.
    pub(crate) fn due(&self) -> Option<i64> {
        self.schedule.first().map(|&(due, _)| due)
    }

    /// Takes the views from `old` to `new`, which differ by `delta`, in time, and perhaps in their models.
    pub(crate) fn advance(
        &mut self,
        [old, new]: [&Moment; 2],
        delta: &Arc<Delta>,
        turn: &mut Turn,
        out: &mut Notifications,
    ) {
        let (mut affected, mut leaving) = (Default::default(), Vec::new());
        if delta.len() <= MOST_ROUTED {
            let routed = self.router.route(delta.changes(), [&old.snapshot, &new.snapshot]);
            (affected, leaving) = (routed.listed, routed.unlisted);
        } else {
            let reads_it = |shared: &SharedPlan| shared.plan.may_read(&[], |it| delta.predicates().contains(it));
            let readers = self.plans.iter().filter(|(_, shared)| reads_it(shared));
            leaving.extend(readers.map(|(&id, _)| id));
            leaving.sort_unstable();
        }
        for (_, id) in self.schedule.iter().take_while(|&&(due, _)| due <= new.time) {
            if leaving.binary_search(id).is_err() {
                affected.entry(*id).or_default();
            }
        }
        if !old.models.is_same_as(&new.models) {
            let callers = self.plans.iter().filter(|(_, it)| it.plan.predicts_otherwise(&old.models, &new.models));
            for (id, _) in callers.filter(|(id, _)| leaving.binary_search(id).is_err()) {
                affected.entry(*id).or_default();
            }
        }
        let full = self.config.inline_steps;
        let (mut allowance, mut for_cheap, mut time) = (turn.allowance(), full, Duration::ZERO);
        if affected.len() > 1 {
            affected.sort_by_cached_key(|id, quads| self.plans.get(id).map(|it| it.steps * quads.len() as u64));
        }
        for (id, quads) in affected {
            let Some(shared) = self.plans.get_mut(&id) else { continue };
            let State::Inline { circuit, .. } = &mut shared.state else { continue };
            let steps = allowance.max(for_cheap.min(full / CHEAP_SHARE));
            // A push that is broken off may cost the circuit its state, so a hopeless one is not begun.
            let is_hopeless = shared.is_never_pushed_inline || shared.steps > steps;
            if is_hopeless || steps < STEPS_A_PLAN.min(full) || time > LONGEST_COMMIT {
                leaving.push(id);
                continue;
            }
            let (started, budget) = (Instant::now(), self.config.brief_budget(Work::View, steps));
            let pushed = contain(|| circuit.push([old, new], &quads, &budget));
            let (elapsed, spent) = (started.elapsed(), budget.spent().max(STEPS_A_PLAN));
            shared.cost.spend(elapsed);
            shared.steps = budget.spent() / quads.len().max(1) as u64;
            shared.is_never_pushed_inline = budget.has_met_indivisible_work() && !circuit.is_intact();
            turn.charge(spent);
            (allowance, for_cheap, time) =
                (allowance.saturating_sub(spent), for_cheap.saturating_sub(spent), time + elapsed);
            match pushed {
                Ok(changes) if changes.is_empty() => {}
                Ok(changes) => shared.announce(Outcome::new(changes, 1, new.time), out),
                Err(_) => leaving.push(id),
            }
            shared.reschedule(id, &mut self.schedule);
        }
        let leaving: Vec<_> =
            leaving.into_iter().filter_map(|id| Some((id, self.take_out(id, old)?, self.history.pin()))).collect();
        self.history.record(delta, new);
        for (id, catch_up, pin) in leaving {
            self.dispatch(id, catch_up, pin);
        }
    }

    /// Tells a subscriber up to what time it has had its view's changes. That is `now` unless the view is in the background.
    pub(crate) fn remind(&self, subscriber: Arc<dyn Subscriber>, now: i64, out: &mut Notifications) {
        let shared = self.places.get(&address(&subscriber)).and_then(|(id, ..)| self.plans.get(id));
        let time = if let Some(State::Background { time, .. }) = shared.map(|it| &it.state) { *time } else { now };
        let reminder = Change::reminder(Arc::clone(subscriber.variables()), time);
        out.push((Arc::new([subscriber].into_iter().collect()), Notification::Next(reminder.into())));
    }

    fn new_plan(&mut self, plan: &Arc<Plan>) -> PlanId {
        self.plans_made += 1;
        self.plans.insert(PlanId(self.plans_made), SharedPlan::new(Arc::clone(plan)));
        PlanId(self.plans_made)
    }

    fn attach(&mut self, id: PlanId, view: &Arguments, subscribers: &[Arc<dyn Subscriber>]) {
        let Some(shared) = self.plans.get_mut(&id) else { return };
        let audience = shared.views.entry(Arc::clone(view)).or_insert_with(|| {
            self.router.add(id, &shared.routes, view);
            Arc::default()
        });
        let audience = Arc::make_mut(audience);
        for subscriber in subscribers {
            subscriber.set_cost(&shared.cost);
            self.places.insert(address(subscriber), (id, Arc::clone(view), audience.push(Arc::clone(subscriber))));
        }
        shared.cost.views.store(shared.views.len(), Relaxed);
    }

    /// Takes a view from its plan, and returns its subscribers. The circuit still has it.
    fn remove_view(&mut self, id: PlanId, view: &Arguments) -> Option<Arc<Audience>> {
        let shared = self.plans.get_mut(&id)?;
        let audience = shared.views.remove(view)?;
        self.router.remove(id, &shared.routes, view);
        _ = self.router_room.resize(self.router.bytes());
        shared.cost.views.store(shared.views.len(), Relaxed);
        audience.members().iter().for_each(|member| _ = self.places.remove(&address(member)));
        Some(audience)
    }

    fn move_view(&mut self, view: &Arguments, from: PlanId, to: PlanId) {
        if let Some(audience) = self.remove_view(from, view) {
            self.attach(to, view, audience.members());
        }
    }

    fn detach(&mut self, subscriber: &Arc<dyn Subscriber>, now: &Moment) -> Option<()> {
        let (id, view, place) = self.places.remove(&address(subscriber))?;
        let audience = Arc::make_mut(self.plans.get_mut(&id)?.views.get_mut(&view)?);
        if let Some(moved) = audience.remove(place) {
            self.places.get_mut(&address(moved))?.2 = place;
        }
        if audience.members().is_empty() {
            self.remove_view(id, &view);
            self.plans.get_mut(&id)?.departed.push(view);
            self.tidy(id, now);
        }
        Some(())
    }
}
