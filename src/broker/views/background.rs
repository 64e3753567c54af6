//! A plan's way to the background and back.

use std::sync::Arc;

use super::Views;
use super::audience::Notifications;
use super::catch_up::CatchUp;
use super::history::{HistoryPin, changed_quads};
use super::lanes::Lane;
use super::shared_plan::{PlanId, State};
use super::turn::Turn;
use crate::Error;
use crate::broker::change::{Change, Notification};
use crate::engine::{Circuit, Moment, Work};
use crate::flow::Flow;
use crate::work::{CancelOnDrop, Size};

/// The views of a plan that fails are tried again in this many parts, until the one at fault stands alone.
const PARTS: usize = 16;

/// A plan that has done what it was sent to do, or has failed.
pub(crate) struct Returned(PlanId, Box<CatchUp>, Flow);

impl Views {
    /// Takes an inline plan's circuit, which is at this moment.
    pub(super) fn take_out(&mut self, id: PlanId, moment: &Moment) -> Option<CatchUp> {
        let shared = self.plans.get_mut(&id).filter(|shared| matches!(shared.state, State::Inline { .. }))?;
        let State::Inline { circuit, due } = std::mem::replace(&mut shared.state, State::Moving) else { return None };
        due.map(|due| self.schedule.remove(&(due, id)));
        self.inline.remove(&shared.plan);
        let departed = std::mem::take(&mut shared.departed);
        Some(CatchUp { departed, ..CatchUp::new(circuit, moment.clone(), Arc::clone(&shared.cost), shared.steps) })
    }

    pub(super) fn put_inline(&mut self, id: PlanId, circuit: Circuit) {
        let Some(shared) = self.plans.get_mut(&id) else { return };
        shared.state = State::Inline { circuit, due: None };
        shared.reschedule(id, &mut self.schedule);
        self.inline.insert(Arc::clone(&shared.plan), id);
    }

    /// Sends a plan to the background, to go through the events after the pin.
    pub(super) fn dispatch(&mut self, id: PlanId, catch_up: CatchUp, pin: HistoryPin) {
        let Some(shared) = self.plans.get_mut(&id) else { return self.history.release(pin) };
        let lane = match catch_up.newcomer {
            Some(_) => Lane::FirstResults,
            None if catch_up.steps <= self.config.inline_steps / super::CHEAP_SHARE => Lane::Cheap,
            None => Lane::Costly,
        };
        let (events, cancel) = (self.history.since(&pin), CancelOnDrop::default());
        let (flag, is_shared) = (cancel.flag(), shared.views.len() > 1);
        shared.state = State::Background { pin, time: catch_up.moment.time, _cancel: cancel };
        let (lanes, send_back) = (Arc::clone(&self.lanes), Arc::clone(&self.send_back));
        tokio::spawn(async move {
            if let Some((catch_up, flow)) = lanes.run(lane, catch_up, events, is_shared, flag).await {
                send_back(Returned(id, Box::new(catch_up), flow));
            }
        });
    }

    /// Sends out what a plan has computed in the background. It catches up with the rest here if that fits the turn.
    pub(crate) fn take_back(
        &mut self,
        Returned(id, mut catch_up, flow): Returned,
        turn: &mut Turn,
        out: &mut Notifications,
    ) {
        let Some(shared) = self.plans.get_mut(&id) else { return };
        let State::Background { pin, .. } = std::mem::replace(&mut shared.state, State::Moving) else { return };
        catch_up.departed = std::mem::take(&mut shared.departed);
        let may_push_inline = !shared.is_never_pushed_inline;
        let mut pin = self.report(id, &mut catch_up, pin, out);
        if let Err(halt) = flow {
            self.split_or_fail(id, &catch_up.moment, &pin, halt.into(), out);
            return self.history.release(pin);
        }
        let events = self.history.since(&pin);
        let steps_a_quad = catch_up.steps.max(super::STEPS_A_PLAN);
        let steps = changed_quads(&events, turn.allowance() / steps_a_quad) * steps_a_quad;
        // Plans come back in crowds, so those that are not cheap have no share in a turn that is spent.
        let fits = may_push_inline
            && steps <= turn.allowance()
            && (!turn.is_spent() || catch_up.steps <= self.config.inline_steps / super::CHEAP_SHARE);
        if (fits || events.is_empty()) && catch_up.tidying().is_brief() {
            let each = turn.allowance() / events.len().max(1) as u64;
            let flow = catch_up.run(&events, &|| self.config.brief_budget(Work::View, each));
            turn.charge(if flow.is_ok() { steps } else { turn.allowance() });
            pin = self.report(id, &mut catch_up, pin, out);
            if flow.is_ok() {
                self.history.release(pin);
                return self.rejoin(id, *catch_up);
            }
        }
        self.dispatch(id, *catch_up, pin);
    }

    /// Moves the pin past what is sent out.
    fn report(&mut self, id: PlanId, catch_up: &mut CatchUp, pin: HistoryPin, out: &mut Notifications) -> HistoryPin {
        self.end_building(id);
        if let Some(shared) = self.plans.get_mut(&id) {
            if let Some(((rows, time), audience)) = catch_up.first.take().zip(shared.views.values().next()) {
                let whole = Change::new(audience.variables(), rows, 1, time);
                out.push((Arc::clone(audience), Notification::First(Arc::new(whole))));
            }
            catch_up.outcomes.drain(..).for_each(|outcome| shared.announce(outcome, out));
            shared.steps = catch_up.steps;
        }
        let reached = self.history.after(&pin, std::mem::take(&mut catch_up.events_done));
        self.history.release(pin);
        reached
    }

    fn split_or_fail(&mut self, id: PlanId, moment: &Moment, pin: &HistoryPin, error: Error, out: &mut Notifications) {
        let Some(shared) = self.plans.get(&id) else { return };
        let (plan, views) = (Arc::clone(&shared.plan), shared.views.keys().cloned().collect::<Vec<_>>());
        if let [view] = &views[..] {
            tracing::warn!(%error, "a view failed");
            out.extend(self.remove_view(id, view).map(|audience| (audience, Notification::Failed(error))));
        } else {
            for part in views.chunks(views.len().div_ceil(PARTS).max(1)) {
                let own = self.new_plan(&plan);
                part.iter().for_each(|view| self.move_view(view, id, own));
                let circuit = Circuit::unbuilt(Arc::clone(&plan), self.config.zone, part.iter());
                let cost = self.plans.get(&own).map(|it| Arc::clone(&it.cost)).unwrap_or_default();
                let pin = self.history.after(pin, 0);
                self.dispatch(own, CatchUp::new(circuit, moment.clone(), cost, self.config.inline_steps), pin);
            }
        }
        self.plans.remove(&id);
    }

    /// If another copy of the plan has come inline meanwhile, the two become one, and the larger state takes in the smaller.
    fn rejoin(&mut self, id: PlanId, mut own: CatchUp) {
        let resident = self.plans.get(&id).and_then(|shared| self.inline.get(&shared.plan)).copied();
        let Some((resident, mut other)) = resident.and_then(|it| Some((it, self.take_out(it, &own.moment)?))) else {
            return self.put_inline(id, own.circuit);
        };
        let views = |id| self.plans.get(&id).map_or(0, |shared| shared.views.len());
        let [few, many] = if views(id) <= views(resident) { [id, resident] } else { [resident, id] };
        let moving: Vec<_> = self.plans.get(&few).into_iter().flat_map(|it| it.views.keys().cloned()).collect();
        moving.iter().for_each(|view| self.move_view(view, few, many));
        self.plans.remove(&few);
        let size = |it: &CatchUp| it.circuit.rows_held() + it.circuit.views().len();
        if size(&own) < size(&other) {
            std::mem::swap(&mut own, &mut other);
        }
        own.other = Some(other.circuit);
        own.cost = self.plans.get(&many).map(|it| Arc::clone(&it.cost)).unwrap_or_default();
        self.settle(many, own);
    }

    /// Puts a plan that is current inline, by way of the background if its circuit needs much work first.
    fn settle(&mut self, id: PlanId, mut catch_up: CatchUp) {
        if catch_up.circuit.is_intact() && catch_up.tidying().is_brief() {
            catch_up.tidy();
            self.put_inline(id, catch_up.circuit);
        } else {
            let pin = self.history.pin();
            self.dispatch(id, catch_up, pin);
        }
    }

    /// Follows a change to a plan's views. Afterwards an inline plan has none that have departed.
    pub(super) fn tidy(&mut self, id: PlanId, now: &Moment) {
        let Some(shared) = self.plans.get_mut(&id) else { return };
        if shared.views.is_empty() {
            self.end_building(id);
            drop(self.take_out(id, now));
            if let Some(State::Background { pin, .. }) = self.plans.remove(&id).map(|shared| shared.state) {
                self.history.release(pin);
            }
        } else if let State::Inline { circuit, .. } = &mut shared.state {
            let rows = shared.departed.iter().map(|view| circuit.rows_only_of(view)).sum();
            if circuit.is_intact() && Size::items(rows).is_brief() {
                shared.departed.drain(..).for_each(|view| circuit.remove(&view));
                shared.reschedule(id, &mut self.schedule);
            } else if let Some(catch_up) = self.take_out(id, now) {
                self.settle(id, catch_up);
            }
        }
    }
}
