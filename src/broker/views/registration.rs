//! Subscribers that come and go. They wait for a turn of their own, so a flood of them never stands before an update.
//!
//! A view that is too much for the writer is built in the background, once for all who ask for it meanwhile. Only a few
//! views of one plan are built at a time, since the rest often need little more than the state that those bring back.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use tokio::sync::oneshot;

use super::Views;
use super::audience::{Audience, Notifications, Subscriber};
use super::catch_up::{CatchUp, first_result};
use super::shared_plan::{PlanId, SharedPlan, State};
use super::turn::Turn;
use crate::broker::change::{Change, Notification};
use crate::engine::{Arguments, Circuit, Compiled, Moment, Plan, Work};
use crate::flow::Halt;
use crate::work::contain;

const MOST_BUILT_AT_ONCE: usize = 4;

pub(crate) enum Registration {
    Subscribe(NewSubscribers),
    Unsubscribe(Arc<dyn Subscriber>),
}

/// Subscribers of one view who have yet to get its first result.
pub(crate) struct NewSubscribers {
    plan: Arc<Plan>,
    view: Arguments,
    subscribers: Vec<Arc<dyn Subscriber>>,
    /// Dropped once the writer has had its first look at them.
    unseen: Option<oneshot::Sender<()>>,
}

impl NewSubscribers {
    pub(crate) fn new(subscriber: Arc<dyn Subscriber>, compiled: Compiled, unseen: oneshot::Sender<()>) -> Self {
        Self { plan: compiled.plan, view: compiled.arguments, subscribers: vec![subscriber], unseen: Some(unseen) }
    }
}

/// The views of one plan that are being built in the background, and those that wait for one of them to be done.
#[derive(Default)]
pub(super) struct Building {
    views: Vec<Arguments>,
    waiting: IndexMap<Arguments, Vec<Arc<dyn Subscriber>>>,
}

/// The registrations that wait. Their plans take turns, so a crowd for one plan does not hold up a subscriber of another.
#[derive(Default)]
pub(super) struct Registrations {
    /// No queue is empty. Those that unsubscribe have no plan.
    by_plan: foldhash::HashMap<Option<Arc<Plan>>, VecDeque<Registration>>,
    /// Each key of `by_plan`, once.
    order: VecDeque<Option<Arc<Plan>>>,
}

impl Registrations {
    pub(super) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    fn extend(&mut self, registrations: impl IntoIterator<Item = Registration>) {
        for registration in registrations {
            let plan =
                if let Registration::Subscribe(new) = &registration { Some(Arc::clone(&new.plan)) } else { None };
            let queue = self.by_plan.entry(plan.clone()).or_default();
            self.order.extend(queue.is_empty().then_some(plan));
            queue.push_back(registration);
        }
    }

    fn pop(&mut self) -> Option<Registration> {
        let Entry::Occupied(mut queue) = self.by_plan.entry(self.order.pop_front()?) else { return None };
        let next = queue.get_mut().pop_front();
        if queue.get().is_empty() {
            queue.remove();
        } else {
            self.order.push_back(queue.key().clone());
        }
        next
    }
}

impl Views {
    pub(crate) fn enqueue(&mut self, registrations: impl IntoIterator<Item = Registration>) {
        self.registrations.extend(registrations);
    }

    pub(crate) fn has_registrations(&self) -> bool {
        !self.registrations.is_empty()
    }

    /// Spends one turn on those that are queued.
    pub(crate) fn register(&mut self, now: &Moment, out: &mut Notifications) {
        let mut turn = Turn::new(self.config.inline_steps);
        // The newest plan goes second, so that it need not wait for a whole crowd of plans.
        let order = &mut self.registrations.order;
        if let Some(newest) = order.pop_back() {
            order.insert(order.len().min(1), newest);
        }
        for done in 1.. {
            let Some(registration) = self.registrations.pop() else { break };
            match registration {
                Registration::Subscribe(new_subscribers) => self.subscribe(new_subscribers, now, &mut turn, out),
                Registration::Unsubscribe(subscriber) => _ = self.detach(&subscriber, now),
            }
            turn.charge(super::STEPS_A_PLAN);
            if turn.is_spent() && done > 1 {
                break;
            }
        }
    }

    fn subscribe(
        &mut self,
        mut new_subscribers: NewSubscribers,
        now: &Moment,
        turn: &mut Turn,
        out: &mut Notifications,
    ) {
        // The request to remove a subscriber may have come first.
        new_subscribers.subscribers.retain(|subscriber| !subscriber.is_gone());
        let NewSubscribers { plan, view, subscribers, unseen } = new_subscribers;
        let is_too_much = self.building.get(&plan).is_some_and(|Building { views, waiting }| {
            views.contains(&view)
                || waiting.contains_key(&view)
                || unseen.is_none() && views.len() == MOST_BUILT_AT_ONCE
        });
        if subscribers.is_empty() || !is_too_much && self.start_inline(&plan, &view, &subscribers, now, turn, out) {
            return;
        }
        let Building { views, waiting } = self.building.entry(Arc::clone(&plan)).or_default();
        if is_too_much || views.len() == MOST_BUILT_AT_ONCE {
            return waiting.entry(view).or_default().extend(subscribers);
        }
        views.push(Arc::clone(&view));
        let id = self.new_plan(&plan);
        self.attach(id, &view, &subscribers);
        let Some(shared) = self.plans.get_mut(&id) else { return };
        shared.newcomer = Some(Arc::clone(&view));
        let catch_up = CatchUp::new(Circuit::new(plan, self.config.zone), now.clone(), Arc::clone(&shared.cost), 0);
        let pin = self.history.pin();
        self.dispatch(id, CatchUp { newcomer: Some(view), ..catch_up }, pin);
    }

    /// Returns false if the first result is too much for the writer.
    fn start_inline(
        &mut self,
        plan: &Arc<Plan>,
        view: &Arguments,
        subscribers: &[Arc<dyn Subscriber>],
        now: &Moment,
        turn: &mut Turn,
        out: &mut Notifications,
    ) -> bool {
        let id = self.inline.get(plan).copied().unwrap_or_else(|| {
            let id = self.new_plan(plan);
            self.put_inline(id, Circuit::new(Arc::clone(plan), self.config.zone));
            id
        });
        let Some(SharedPlan { state: State::Inline { circuit, .. }, cost, views, routes, .. }) =
            self.plans.get_mut(&id)
        else {
            return false;
        };
        let (started, budget) = (Instant::now(), self.config.brief_budget(Work::View, self.config.inline_steps));
        let rows = contain(|| {
            self.router_room.resize(self.router.bytes() + routes.bytes_a_view())?;
            first_result(circuit, view, now, &budget)
        });
        cost.spend(started.elapsed());
        let is_too_much = matches!(rows, Err(Halt::Detach));
        turn.charge(if is_too_much { u64::MAX } else { budget.spent() });
        if rows.is_err() && !views.contains_key(view) {
            circuit.remove(view);
        }
        let audience: Arc<Audience> = Arc::new(subscribers.iter().cloned().collect());
        match rows {
            Ok(rows) => {
                let whole = Change::new(audience.variables(), rows, 1, now.time);
                out.push((audience, Notification::First(Arc::new(whole))));
                self.attach(id, view, subscribers);
            }
            Err(Halt::Detach) => {}
            Err(halt) => out.push((audience, Notification::Failed(halt.into()))),
        }
        self.tidy(id, now);
        !is_too_much
    }

    /// If the plan was building a view, those who have waited for that get another try.
    pub(super) fn end_building(&mut self, id: PlanId) -> Option<()> {
        let shared = self.plans.get_mut(&id)?;
        let (view, plan) = (shared.newcomer.take()?, &shared.plan);
        let Building { views, waiting } = self.building.get_mut(plan)?;
        views.retain(|other| *other != view);
        self.registrations.extend(waiting.drain(..).map(|(view, subscribers)| {
            Registration::Subscribe(NewSubscribers { plan: Arc::clone(plan), view, subscribers, unseen: None })
        }));
        views.is_empty().then(|| drop(self.building.remove(plan)))
    }
}
