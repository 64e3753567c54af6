//! Alerts beside a plain model, which counts seconds, over random histories with kills and downtime.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::clock::{Clock, record_uptime};
use super::{firing, status};
use crate::harness::{Broker, Expect, PATIENCE};
use crate::named::define;

const SENSORS: usize = 3;
const STEPS: usize = 200;

/// By sensor and probe. A sensor has two probes, so a key can have two rows.
type Readings = BTreeMap<(usize, usize), u32>;

#[derive(Debug, Default)]
struct Model {
    fire_after: u64,
    clear_after: u64,
    has_until: bool,
    min_interval: u64,
    /// For each sensor: whether it is in the query's result, and for how many seconds of uptime that has been so.
    presence: [(bool, u64); SENSORS],
    fired: [Option<String>; SENSORS],
    shown: BTreeSet<String>,
    sequence: u64,
    last_shown: u64,
}

impl Model {
    fn definition(&self) -> Value {
        let seconds = |seconds: u64| format!("PT{seconds}S");
        json!({
            "sparql": "SELECT ?s ?p ?v { ?p <urn:of> ?s ; <urn:value> ?v FILTER(?v > 60) }",
            "minInterval": (self.min_interval > 0).then(|| seconds(self.min_interval)),
            "alert": {
                "key": ["s"],
                "for": seconds(self.fire_after),
                "keepFor": seconds(self.clear_after),
                "until": self.has_until.then_some("SELECT ?s { ?p <urn:of> ?s ; <urn:value> ?v FILTER(?v < 30) }"),
            },
        })
    }

    /// `elapsed` is the uptime since the last call, and `now` the time of day.
    fn observe(&mut self, readings: &Readings, elapsed: u64, now: u64) {
        for sensor in 0..SENSORS {
            let own = || readings.iter().filter(|((of, _), _)| *of == sensor);
            let row = own().find(|(_, value)| **value > 60);
            let row = row.map(|((_, probe), value)| format!("s=<urn:s{sensor}> p=<urn:p{sensor}-{probe}> v={value}"));
            let (was_in, seconds) = self.presence[sensor];
            let seconds = if was_in == row.is_some() { seconds + elapsed } else { 0 };
            self.presence[sensor] = (row.is_some(), seconds);
            let may_clear = !self.has_until || own().any(|(_, value)| *value < 30);
            match (&self.fired[sensor], &row) {
                (None, Some(_)) if seconds >= self.fire_after => self.fired[sensor] = row,
                (Some(_), None) if seconds >= self.clear_after && may_clear => self.fired[sensor] = None,
                _ => {}
            }
        }
        let fired = self.fired.iter().flatten().cloned().collect();
        if fired != self.shown && now >= self.last_shown + self.min_interval {
            (self.shown, self.sequence, self.last_shown) = (fired, self.sequence + 1, now);
        }
    }

    /// The sequence shows a notification too many, even one that a later one has taken back.
    fn check(&self, broker: &Broker, name: &str, context: &str) {
        let started = Instant::now();
        let sequence = loop {
            match status(broker, name)["sequence"].as_u64().unwrap() {
                behind if behind < self.sequence && started.elapsed() < PATIENCE / 4 => {}
                sequence => break sequence,
            }
        };
        let expected = (self.sequence, self.shown.iter().cloned().collect());
        assert_eq!((sequence, firing(broker, name)), expected, "{context}: {self:?}");
    }
}

/// Returns how many notifications there were, and how many kills met a running timer.
fn run(seed: u64, clock: &mut Clock) -> [u64; 2] {
    let (mut random, folder, mut readings) = (fastrand::Rng::with_seed(seed), TempDir::new().unwrap(), Readings::new());
    let (mut broker, mut kills) = (clock.broker(folder.path()), 0);
    let mut models: Vec<_> = (0..4)
        .map(|index| Model {
            fire_after: random.u64(..5),
            clear_after: random.u64(..5),
            has_until: index % 2 == 1,
            min_interval: if index >= 2 { random.u64(2..8) } else { 0 },
            ..Model::default()
        })
        .collect();
    for (index, model) in models.iter().enumerate() {
        define(&broker, &format!("a{index}"), &model.definition()).expect(201);
    }
    for step in 0..STEPS {
        let mut elapsed = 0;
        match random.u32(..100) {
            0..45 => {
                elapsed = 1;
                clock.advance(1);
            }
            45..95 => {
                let mut changes = Vec::new();
                for _ in 0..random.usize(1..3) {
                    let (sensor, probe, value) = (random.usize(..SENSORS), random.usize(..2), random.u32(10..90));
                    let subject = format!("<urn:p{sensor}-{probe}>");
                    readings.insert((sensor, probe), value);
                    changes.push(format!("DELETE WHERE {{ {subject} <urn:value> ?v }}"));
                    changes.push(format!("INSERT DATA {{ {subject} <urn:of> <urn:s{sensor}> ; <urn:value> {value} }}"));
                }
                broker.update(&changes.join(";"));
            }
            _ => {
                kills += u64::from((0..4).any(|index| status(&broker, &format!("a{index}"))["alerts"]["waiting"] != 0));
                record_uptime(&broker);
                drop(broker);
                clock.advance([0, 1, 3, 1000][random.usize(..4)]);
                broker = clock.broker(folder.path());
            }
        }
        for (index, model) in models.iter_mut().enumerate() {
            model.observe(&readings, elapsed, clock.now);
            model.check(&broker, &format!("a{index}"), &format!("seed {seed}, step {step}"));
        }
    }
    [models.iter().map(|model| model.sequence).sum(), kills]
}

/// `ALERT_SEEDS` sets the number of histories.
#[test]
fn alerts_agree_with_a_plain_model() {
    let Some(mut clock) = Clock::new() else { return };
    let seeds = std::env::var("ALERT_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let [notifications, kills] = run(seed, &mut clock);
        assert!(notifications >= 12 && kills >= 1, "seed {seed} is too tame: {notifications}, {kills}");
    }
}
