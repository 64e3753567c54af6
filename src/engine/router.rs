//! An index from a changed quad to the plans that it can affect. Other plans are never visited.
//!
//! Many plans may read one predicate, each for the things on its own road. So a route can have a guard: one probe for the
//! changed thing's road, made once for all of those plans, picks the few that care.

use std::cell::{Cell, LazyCell};
use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::plan::Plan;
use super::routes::{Probe, Route};
use super::row::{IndexMap, IndexSet, Operand};
use crate::flow::{Halt, stopped};
use crate::rdf::{Id, Term};
use crate::store::{QuadChange, Snapshot};

/// Up to this many plans behind one probe, visiting them is as cheap as the probe.
const NOT_WORTH_A_PROBE: usize = 2;
/// After so many visits to a plan, a guard or a probed quad, a commit's further quads are not listed for crowds of plans.
const MOST_VISITS: usize = 200_000;
/// A route with more plans or guards than this has a crowd.
const CROWD: usize = 8;
/// About what one plan on one route takes, in tables that are about to double.
const BYTES_AN_ENTRY: usize = 300;

/// The ways in which quads affect the views of one plan.
pub struct Routes {
    plan: Arc<Plan>,
    routes: Vec<Route>,
}

impl Routes {
    /// The routes of a plan.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { routes: plan.routes(), plan }
    }

    /// The most that one more view adds to [`Router::bytes`].
    pub fn bytes_a_view(&self) -> usize {
        self.routes.len() * BYTES_AN_ENTRY
    }
}

/// Each plan with the number of its views that are on a route.
struct Users<K>(SmallVec<[(K, usize); 1]>);

impl<K> Default for Users<K> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<K: Copy + Ord> Users<K> {
    /// Returns by how many its plans have grown.
    fn count(&mut self, plan: K, joins: bool) -> isize {
        let before = self.0.len();
        match self.0.binary_search_by_key(&plan, |&(other, _)| other) {
            Ok(place) if joins => self.0[place].1 += 1,
            Ok(place) if self.0[place].1 > 1 => self.0[place].1 -= 1,
            Ok(place) => drop(self.0.remove(place)),
            Err(place) if joins => self.0.insert(place, (plan, 1)),
            Err(_) => {}
        }
        self.0.len().cast_signed() - before.cast_signed()
    }
}

struct Guarded<K> {
    probe: Probe,
    all: Users<K>,
    by_value: HashMap<Term, Users<K>>,
}

struct Destinations<K> {
    always: Users<K>,
    guarded: Vec<Guarded<K>>,
}

/// The plans that a commit can affect. None is in both.
pub struct Routed<K> {
    /// Each with the changed quads that can affect it.
    pub listed: IndexMap<K, Vec<Arc<QuadChange>>>,
    /// In order, those for which listing the quads would take too long.
    pub unlisted: Vec<K>,
}

/// Routes quads to plans, which `K` names.
pub struct Router<K> {
    /// By the ids of a route's terms, with 0 for any term. The views on a route keep its terms alive.
    routes: HashMap<[Id; 4], Destinations<K>>,
    /// For each set of positions that a route may name, how many routes do.
    shapes: [usize; 16],
    /// How many plans all routes have, each counted once for each value of a guard.
    entries: usize,
}

impl<K> Default for Router<K> {
    fn default() -> Self {
        Self { routes: HashMap::default(), shapes: [0; 16], entries: 0 }
    }
}

impl<K: Copy + Ord + Hash> Router<K> {
    /// Puts one view on its routes.
    pub fn add(&mut self, plan: K, routes: &Routes, arguments: &[Term]) {
        self.count(plan, routes, arguments, true);
    }

    /// Undoes [`Self::add`].
    pub fn remove(&mut self, plan: K, routes: &Routes, arguments: &[Term]) {
        self.count(plan, routes, arguments, false);
        shrink(&mut self.routes);
    }

    /// About the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.entries * BYTES_AN_ENTRY
    }

    fn count(&mut self, plan: K, routes: &Routes, arguments: &[Term], joins: bool) {
        let row = routes.plan.row_with(arguments);
        for route in &routes.routes {
            let id = |term: &Option<Operand>| term.as_ref().and_then(|term| term.value(&row)).map_or(0, Term::id);
            let key = route.terms.each_ref().map(id);
            let shape: usize = (0..4).filter(|&position| key[position] != 0).map(|position| 1 << position).sum();
            let destinations = self.routes.entry(key).or_insert_with(|| {
                self.shapes[shape] += 1;
                Destinations { always: Users::default(), guarded: Vec::new() }
            });
            let growth = match route.guard.as_ref().and_then(|(probe, value)| Some((probe, value.value(&row)?))) {
                Some((probe, value)) => destinations.count_guarded(plan, probe, value, joins),
                None => destinations.always.count(plan, joins),
            };
            self.entries = self.entries.saturating_add_signed(growth);
            if destinations.always.0.is_empty() && destinations.guarded.is_empty() {
                self.routes.remove(&key);
                self.shapes[shape] -= 1;
            }
        }
    }

    /// The plans that a commit can affect.
    pub fn route(&self, quads: &[Arc<QuadChange>], sides: [&Snapshot; 2]) -> Routed<K> {
        let (mut routed, visits) = (IndexMap::<K, Vec<Arc<QuadChange>>>::default(), Cell::new(0));
        let changed = LazyCell::new(|| quads.iter().map(|change| &change.quad.0[1]).collect::<IndexSet<_>>());
        let (mut crowded_routes, mut unlisted) = (HashSet::default(), Vec::new());
        for change in quads {
            let mut send = |users: &Users<K>| {
                visits.update(|visits| visits + users.0.len());
                for &(plan, _) in &users.0 {
                    let quads = routed.entry(plan).or_default();
                    if !quads.last().is_some_and(|last| Arc::ptr_eq(last, change)) {
                        quads.push(Arc::clone(change));
                    }
                }
            };
            let mut ids = change.quad.terms().map(Term::id);
            ids[3] = sides[usize::from(change.added)].shown_as(change.quad.graph()).id();
            for shape in (0..16).filter(|&shape| self.shapes[shape] > 0) {
                let key = [0, 1, 2, 3].map(|position| if shape >> position & 1 == 1 { ids[position] } else { 0 });
                let Some(destinations) = self.routes.get(&key) else { continue };
                if visits.get() > MOST_VISITS && destinations.has_crowd() {
                    if crowded_routes.insert(key) {
                        unlisted.extend(destinations.users().flat_map(|users| &users.0).map(|&(plan, _)| plan));
                    }
                    continue;
                }
                send(&destinations.always);
                for guarded in &destinations.guarded {
                    // Both sides give a probe the same answer, unless its own predicate has changed.
                    let differ = guarded.all.0.len() > NOT_WORTH_A_PROBE
                        && guarded.probe.step.predicate().is_some_and(|it| changed.contains(it));
                    let probed = guarded.route(change, &sides[usize::from(!differ)..], &mut send);
                    visits.update(|visits| visits + 1 + probed);
                }
            }
        }
        unlisted.sort_unstable();
        unlisted.dedup();
        if !unlisted.is_empty() {
            routed.retain(|plan, _| unlisted.binary_search(plan).is_err());
        }
        Routed { listed: routed, unlisted }
    }
}

/// Or a table would stay as large as the largest crowd of views has made it.
fn shrink<K: Eq + Hash, V>(table: &mut HashMap<K, V>) {
    if table.len() < table.capacity() / 8 {
        table.shrink_to(2 * table.len());
    }
}

impl<K: Copy + Ord> Destinations<K> {
    fn users(&self) -> impl Iterator<Item = &Users<K>> {
        self.guarded.iter().map(|guarded| &guarded.all).chain([&self.always])
    }

    fn has_crowd(&self) -> bool {
        self.guarded.len() > CROWD || self.users().any(|users| users.0.len() > CROWD)
    }

    fn count_guarded(&mut self, plan: K, probe: &Probe, value: &Term, joins: bool) -> isize {
        let place = self.guarded.iter().position(|guarded| guarded.probe == *probe).unwrap_or_else(|| {
            self.guarded.push(Guarded { probe: probe.clone(), all: Users::default(), by_value: HashMap::default() });
            self.guarded.len() - 1
        });
        let guarded = &mut self.guarded[place];
        guarded.all.count(plan, joins);
        let users = guarded.by_value.entry(value.clone()).or_default();
        let growth = users.count(plan, joins);
        if users.0.is_empty() {
            guarded.by_value.remove(value);
            shrink(&mut guarded.by_value);
        }
        if guarded.by_value.is_empty() {
            self.guarded.swap_remove(place);
        }
        growth
    }
}

impl<K> Guarded<K> {
    /// Returns how many quads its probe has met.
    fn route(&self, change: &QuadChange, sides: &[&Snapshot], send: &mut impl FnMut(&Users<K>)) -> usize {
        let Probe { position, step } = &self.probe;
        let users = |reached: &Term| match step.component {
            Some(place) => self.by_value.get(&reached.components()?[place]),
            None => self.by_value.get(reached),
        };
        let Some((predicate, forwards)) = &step.edge else {
            users(&change.quad.0[*position]).into_iter().for_each(send);
            return 0;
        };
        let (near, far) = if *forwards { (0, 2) } else { (2, 0) };
        let mut pattern = [None, Some(predicate), None, None];
        pattern[near] = Some(&change.quad.0[*position]);
        // The probe gives up once it has cost as much as visiting every plan would.
        let mut patience = self.all.0.len();
        let mut probe = |snapshot: &Snapshot| {
            stopped(snapshot.scan(pattern, &mut |quad| {
                users(quad[far]).into_iter().for_each(&mut *send);
                patience = patience.saturating_sub(1);
                if patience == 0 { Err(Halt::Enough) } else { Ok(()) }
            }))
        };
        if self.all.0.len() <= NOT_WORTH_A_PROBE || sides.iter().any(|side| !matches!(probe(side), Ok(false))) {
            send(&self.all);
        }
        self.all.0.len() - patience
    }
}
