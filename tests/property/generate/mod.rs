//! Random cases over a vocabulary so small that results are often non-empty and often change.
//!
//! Every token is written with spaces around it, which is all that the shrinker knows of SPARQL.

mod comparison;
mod expression;
mod pattern;
mod query;
mod text;
mod triple_term;
mod update;
mod writer;

use fastrand::Rng;

use self::triple_term::{ODD_TRIPLE_TERMS, TRIPLE_TERMS};
pub use self::writer::{BOUNDARY_LITERALS, CALENDAR_LITERALS, ODD_LITERALS, RECASED_TAGS};
use self::writer::{Word, Writer};
use crate::access::Access;
use crate::case::{Action, Case, Step, abbreviate};
use crate::judge::Model;

const MOST_SUBSCRIPTIONS: usize = 12;

/// Added to the number of a subscription, for another with the same text.
const TWINS: usize = 100;

/// How many shapes are tried for one whose result depends on the data at hand.
const AUDITIONS: usize = 5;

/// Exact names and prefixes, with and without the default graph. `:g*` also covers `:gi`, and `:g` does not.
const GRAPH_SETS: &[&str] = &[
    "",
    "DEFAULT",
    "DEFAULT,:g",
    "DEFAULT,:g*",
    "DEFAULT,:h,:gi",
    "DEFAULT,:*",
    "DEFAULT,*",
    ":g",
    ":g,:h",
    ":g*",
    "*",
];

pub fn case(seed: u64) -> Case {
    let mut random = Rng::with_seed(seed);
    let callers: Vec<_> = (0..[0, 0, 2, 3][random.usize(..4)]).map(|_| restricted(&mut random)).collect();
    let case = Case {
        union_default_graph: random.u8(..if callers.is_empty() { 5 } else { 3 }) == 0,
        compact_after: random.bool().then(|| random.usize(1..8)),
        inline_steps: (random.u8(..3) == 0).then(|| [0, 5, 50][random.usize(..3)]),
        steps: Vec::new(),
    };
    let model = Model::new(case.union_default_graph);
    let special_literals = match random.usize(..19) {
        0 | 1 => ODD_LITERALS,
        2 => CALENDAR_LITERALS,
        3..6 => BOUNDARY_LITERALS[random.usize(..BOUNDARY_LITERALS.len())],
        6 | 7 => own_literals(seed),
        8..11 => TRIPLE_TERMS,
        11 => ODD_TRIPLE_TERMS,
        12..15 => text::TEXTS,
        _ => &[],
    };
    Author { random, special_literals, callers, case, model }.write()
}

/// Literals that no other case holds, so that their ids are freed as soon as this one drops them.
fn own_literals(seed: u64) -> &'static [Word] {
    let forms = ["\"a{}\"", "\"b{}\"", "\"c{}\"@en", "\"d{}\"^^:type", "\"e{}\"", "\"f{}\""];
    Vec::from(forms.map(|form| &*form.replace("{}", &seed.to_string()).leak())).leak()
}

fn restricted(random: &mut Rng) -> Access {
    let [read, other] = [(); 2].map(|()| GRAPH_SETS[random.usize(..GRAPH_SETS.len())]);
    Access::new(read, [read, read, other, "DEFAULT,*"][random.usize(..4)])
}

struct Author {
    random: Rng,
    special_literals: &'static [Word],
    /// Those beside the one with full rights.
    callers: Vec<Access>,
    case: Case,
    /// The store after the steps so far.
    model: Model,
}

impl Author {
    fn write(mut self) -> Case {
        let first_data = self.writer().first_data();
        let sample = self.model.after(&first_data).unwrap_or_else(|_| self.model.clone());
        if self.random.u8(..12) > 0 {
            self.push(first_data);
        }
        // Few shapes make subscriptions share a plan; many make plans share predicates.
        let shapes: Vec<_> = (0..[1, 2, 3, 8][self.random.usize(..4)]).map(|_| self.lively_shape(&sample)).collect();
        let mut live: Vec<usize> = Vec::new();
        let opening = self.random.usize(2..6);
        for index in 0..opening + self.random.usize(12..24) {
            let step = match if index < opening { 0 } else { self.random.u8(..100) } {
                0..18 if live.len() < MOST_SUBSCRIPTIONS => {
                    live.push(index);
                    Step::new(Action::Subscribe(index), &self.query(&shapes))
                }
                18..26 if !live.is_empty() => {
                    Step::new(Action::Unsubscribe(live.swap_remove(self.random.usize(..live.len()))), "")
                }
                26..42 => self.deletion(),
                _ => self.writer().change(),
            };
            let step = Step { access: self.caller(), ..step };
            // The same query again at once, most often under other rights.
            if matches!(step.action, Action::Subscribe(_)) && !self.callers.is_empty() && self.random.bool() {
                live.push(TWINS + index);
                let twin = Step { action: Action::Subscribe(TWINS + index), access: self.caller(), ..step.clone() };
                self.push(twin);
            }
            self.push(step);
        }
        self.case
    }

    fn caller(&mut self) -> Access {
        self.callers.get(self.random.usize(..=self.callers.len())).cloned().unwrap_or_else(Access::full)
    }

    fn push(&mut self, step: Step) {
        if let Ok(next) = self.model.after(&step) {
            self.model = next;
            let hurried = self.case.inline_steps.is_some() && self.random.u8(..3) > 0;
            self.case.steps.push(Step { hurried, ..step });
        }
    }

    fn writer(&mut self) -> Writer {
        let shape = self.random.u64(..);
        self.writer_of(shape)
    }

    fn writer_of(&mut self, shape: u64) -> Writer {
        Writer::new(shape, self.random.u64(..), self.special_literals)
    }

    /// Prefers a shape whose result on `sample` changes when some of it is deleted.
    fn lively_shape(&mut self, sample: &Model) -> u64 {
        let mut half = sample.clone();
        half.quads.retain(|_| self.random.bool());
        for _ in 1..AUDITIONS {
            let shape = self.random.u64(..);
            let query = Step::new(Action::Subscribe(0), &self.writer_of(shape).query()).query().unwrap();
            if matches!((sample.answer(&query), half.answer(&query)), (Ok(all), Ok(some)) if all != some) {
                return shape;
            }
        }
        self.random.u64(..)
    }

    /// One of `shapes` with new constants, or a query that was subscribed to before.
    fn query(&mut self, shapes: &[u64]) -> String {
        let earlier = self.random.choice(&self.case.steps).filter(|step| matches!(step.action, Action::Subscribe(_)));
        match earlier {
            Some(equal) if self.random.u8(..4) == 0 => equal.text.clone(),
            _ => {
                let shape = shapes[self.random.usize(..shapes.len())];
                self.writer_of(shape).query()
            }
        }
    }

    /// Deletes a few quads that are there.
    fn deletion(&mut self) -> Step {
        let count = self.random.usize(1..4);
        let ground = self.model.quads.iter().filter(|quad| !quad.to_string().contains("_:"));
        let mut data = String::new();
        for quad in self.random.choose_multiple(ground, count) {
            let triple = format!("{} {} {} . ", quad.subject, quad.predicate, quad.object);
            data += &if quad.graph_name.is_default_graph() {
                triple
            } else {
                format!("GRAPH {} {{ {triple}}} ", quad.graph_name)
            };
        }
        Step::new(Action::Update, &format!("DELETE DATA {{ {} }}", abbreviate(&data)))
    }
}
