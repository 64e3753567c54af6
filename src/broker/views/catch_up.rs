//! The work of bringing a plan's views up to date, in a form that can leave the writer's thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::audience::Cost;
use super::history::{Events, net_delta};
use crate::broker::change::Rows;
use crate::engine::{Arguments, Budget, Changes, Circuit, Moment};
use crate::flow::{Flow, Halt};
use crate::memory::{Class, Reservation};
use crate::work::{Size, contain};

/// Pushing a changed quad takes more steps than this, so it is worth trying to build the views afresh within as many.
const STEPS_TO_JUMP: usize = 3;

/// How the views of a plan changed between two moments.
pub(super) struct Outcome {
    pub views: Vec<(Arguments, Rows)>,
    pub commits: u64,
    pub time: i64,
}

impl Outcome {
    pub(super) fn new(changes: Vec<(Arguments, Changes)>, commits: u64, time: i64) -> Self {
        Self {
            views: changes.into_iter().map(|(view, rows)| (view, rows.0.into_iter().collect())).collect(),
            commits,
            time,
        }
    }
}

pub(super) struct CatchUp {
    pub circuit: Circuit,
    /// The moment that the circuit's subscribers have been told of, or will be once `first` and `outcomes` are sent.
    pub moment: Moment,
    pub cost: Arc<Cost>,
    /// The steps that its last change took for each quad.
    pub steps: u64,
    /// Views to take out first.
    pub departed: Vec<Arguments>,
    /// A circuit at the same moment, to take in first.
    pub other: Option<Circuit>,
    /// A view to add, whose first result is still to be computed.
    pub newcomer: Option<Arguments>,
    /// With its time.
    pub first: Option<(Rows, i64)>,
    pub outcomes: Vec<Outcome>,
    /// How many events the outcomes cover.
    pub events_done: usize,
}

impl CatchUp {
    pub(super) fn new(circuit: Circuit, moment: Moment, cost: Arc<Cost>, steps: u64) -> Self {
        Self {
            circuit,
            moment,
            cost,
            steps,
            departed: Vec::new(),
            other: None,
            newcomer: None,
            first: None,
            outcomes: Vec::new(),
            events_done: 0,
        }
    }

    /// How much work [`Self::tidy`] is.
    pub(super) fn tidying(&self) -> Size {
        let departed = self.departed.iter().map(|view| 1 + self.circuit.rows_only_of(view));
        let is_new = |other: &&Circuit| other.views().any(|view| !self.circuit.has_view(view));
        let taken_in = self.other.as_ref().filter(is_new).map_or(0, |other| other.rows_held() + other.views().len());
        Size::items(departed.sum::<usize>() + taken_in)
    }

    /// Gives the circuit the views that the plan has now.
    pub(super) fn tidy(&mut self) {
        self.departed.drain(..).for_each(|view| self.circuit.remove(&view));
        if let Some(other) = self.other.take() {
            self.circuit.absorb(other);
        }
    }

    /// Goes through the events that follow its moment: one by one if they all kept their state, and otherwise as one.
    /// After an error, what it has done so far still holds.
    pub(super) fn run(&mut self, events: &Events, budget: &dyn Fn() -> Budget) -> Flow {
        let started = Instant::now();
        let flow = contain(|| {
            self.tidy();
            if !self.circuit.is_intact() {
                self.circuit.rebuild(&self.moment, &budget())?;
            }
            if let Some(view) = &self.newcomer {
                self.first = Some((first_result(&mut self.circuit, view, &self.moment, &budget())?, self.moment.time));
                self.newcomer = None;
            }
            if events.iter().any(|event| event.moment.is_none()) {
                return self.advance(events, budget);
            }
            events.iter().try_for_each(|event| self.advance(&Events::unit(event.clone()), budget))
        });
        self.cost.spend(started.elapsed());
        flow
    }

    fn advance(&mut self, events: &Events, budget: &dyn Fn() -> Budget) -> Flow {
        let Some(moment) = events.back().and_then(|event| event.moment.clone()) else { return Ok(()) };
        let (delta, sides, pushing) = (net_delta(events), [&self.moment, &moment], budget());
        let mut changes = None;
        if !Size::items(delta.len()).is_brief() {
            let jumping = budget().briefly((delta.len() * STEPS_TO_JUMP) as u64, Duration::MAX);
            changes = self.circuit.jump(sides, &jumping).ok();
        }
        let mut room = Reservation::of(Class::Views);
        room.cover(if changes.is_none() { delta.listing_bytes() } else { 0 })?;
        let changes = changes.map_or_else(|| self.circuit.push(sides, delta.changes(), &pushing), Ok)?;
        let commits = events.iter().filter(|event| !event.delta.is_empty()).count().max(1) as u64;
        self.outcomes.push(Outcome::new(changes, commits, moment.time));
        (self.moment, self.steps) = (moment, pushing.spent() / delta.len().max(1) as u64);
        self.events_done += events.len();
        Ok(())
    }
}

/// Adds a view to the circuit and returns its rows.
pub(super) fn first_result(
    circuit: &mut Circuit,
    view: &Arguments,
    moment: &Moment,
    budget: &Budget,
) -> Result<Rows, Halt> {
    circuit.add(view, moment, budget)?;
    circuit.rows(view, moment, budget).map(Rows::of_result)
}
