//! A store, a clock and some views, driven by hand.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use oxigraph::io::RdfFormat;
use triplewire::internals::{
    Arguments, Budget, Circuit, Compiled, Dataset, Evaluation, Halt, Moment, Options, Placeholders, Plan, Purpose,
    Remote, Reply, Router, Routes, Snapshot, Work, compile_query, parse_document,
};
use triplewire::limits::Limits;
use triplewire::rdf::{Quad, Term, Tuple};
use triplewire::sparql::{ParseOptions, parse_query};
use triplewire::{GraphSet, Zone};

const PREFIXES: &str =
    "PREFIX : <urn:> PREFIX tw: <https://w3id.org/triplewire#> PREFIX xsd: <http://www.w3.org/2001/XMLSchema#> ";

pub type Bag = HashMap<Tuple, i64>;

pub fn compile(query: &str, purpose: Purpose) -> Compiled {
    try_compile(query, purpose).unwrap()
}

pub fn try_compile(query: &str, purpose: Purpose) -> triplewire::Result<Compiled> {
    let query = parse_query(&format!("{PREFIXES}{query}"), &ParseOptions::default(), &Limits::default())?;
    let dataset = Dataset::new(&GraphSet::all(), false, None, None);
    let placeholders = &Placeholders::default();
    compile_query(&query, &Options { purpose, dataset, user: Default::default(), seed: None, placeholders })
}

pub fn quads(turtle: &str) -> Vec<Quad> {
    parse_document(format!("{PREFIXES}{turtle}").as_bytes(), RdfFormat::TriG, None, Term::default_graph(), true)
        .unwrap()
}

fn unlimited() -> Budget {
    Budget::new(Work::View, Duration::MAX, usize::MAX)
}

struct Offline;

impl Remote for Offline {
    fn select(&self, endpoint: &str, _: &str) -> Result<Reply, Halt> {
        panic!("a request to {endpoint}")
    }
}

pub struct Bench {
    pub moment: Moment,
    pub zone: Zone,
    plans: HashMap<Arc<Plan>, usize>,
    circuits: Vec<(Circuit, Routes)>,
    router: Router<usize>,
    results: HashMap<(usize, Arguments), Bag>,
}

/// What one commit cost and caused.
#[derive(Debug, PartialEq)]
pub struct Effect {
    pub steps: u64,
    pub views_changed: usize,
}

impl Bench {
    pub fn new(turtle: &str, time: i64) -> Self {
        let mut snapshot = Snapshot::default();
        snapshot.edit(Vec::new(), quads(turtle));
        let (zone, plans, circuits, router, results) = Default::default();
        Self { moment: Moment { snapshot, time, ..Moment::default() }, zone, plans, circuits, router, results }
    }

    pub fn subscribe(&mut self, query: &str) -> (usize, Arguments) {
        let Compiled { plan, arguments, polled_because, .. } = compile(query, Purpose::View);
        assert_eq!(polled_because, None, "{query}");
        let place = *self.plans.entry(Arc::clone(&plan)).or_insert_with(|| {
            self.circuits.push((Circuit::new(Arc::clone(&plan), self.zone), Routes::new(plan)));
            self.circuits.len() - 1
        });
        let (circuit, routes) = &mut self.circuits[place];
        circuit.add(&arguments, &self.moment, &unlimited()).unwrap();
        self.router.add(place, routes, &arguments);
        let mut bag = Bag::new();
        for row in circuit.rows(&arguments, &self.moment, &unlimited()).unwrap() {
            *bag.entry(row).or_default() += 1;
        }
        self.results.insert((place, Arc::clone(&arguments)), bag);
        (place, arguments)
    }

    pub fn steps_to_subscribe(&self, query: &str) -> u64 {
        let (Compiled { plan, arguments, .. }, budget) = (compile(query, Purpose::View), unlimited());
        Circuit::new(plan, self.zone).add(&arguments, &self.moment, &budget).unwrap();
        budget.spent()
    }

    pub fn plans(&self) -> usize {
        self.plans.len()
    }

    pub fn rows_held(&self) -> usize {
        self.circuits.iter().map(|(circuit, _)| circuit.rows_held()).sum()
    }

    pub fn due(&self) -> Option<i64> {
        self.circuits.iter().filter_map(|(circuit, _)| circuit.due()).min()
    }

    /// Visits only the plans that the router names and those that are due, as the broker does.
    pub fn commit(&mut self, remove: &str, insert: &str, time: i64) -> Effect {
        let mut next = Moment { time, ..self.moment.clone() };
        let delta = next.snapshot.edit(quads(remove), quads(insert));
        let mut routed = self.router.route(delta.changes(), [&self.moment.snapshot, &next.snapshot]).listed;
        for (place, (circuit, _)) in self.circuits.iter().enumerate() {
            if circuit.due().is_some_and(|due| due <= time) {
                routed.entry(place).or_default();
            }
        }
        let (budget, mut views_changed) = (unlimited(), 0);
        for (place, quads) in routed {
            for (view, changes) in self.circuits[place].0.push([&self.moment, &next], &quads, &budget).unwrap() {
                views_changed += 1;
                let bag = self.results.get_mut(&(place, view)).unwrap();
                changes.0.into_iter().for_each(|(row, weight)| *bag.entry(row).or_default() += weight);
                bag.retain(|_, copies| *copies != 0);
            }
        }
        self.moment = next;
        Effect { steps: budget.spent(), views_changed }
    }

    pub fn state(&self, view: &(usize, Arguments)) -> &Bag {
        &self.results[view]
    }

    /// The result of a one-off evaluation, and the steps that it took.
    pub fn query(&self, query: &str) -> (Bag, u64) {
        let (compiled, budget, mut bag) = (compile(query, Purpose::Poll), unlimited(), Bag::new());
        let evaluation = Evaluation { moment: &self.moment, zone: self.zone, budget: &budget, remote: &Offline };
        let counted = evaluation.run(&compiled.plan, &compiled.arguments, &mut |row| {
            *bag.entry(row.into()).or_default() += 1;
            Ok(())
        });
        counted.unwrap();
        (bag, budget.spent())
    }
}
