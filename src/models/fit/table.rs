//! The rows of a query: which of them can be used, in what order, and which are held out.

use std::hash::{Hash, Hasher};

use fastrand::Rng;
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;
use siphasher::sip::SipHasher13;

use super::{Labels, invalid};
use crate::budget::Budget;
use crate::engine::scalar::{Value, Zone};
use crate::flow::Halt;
use crate::models::definition::Layout;
use crate::models::input::{Terms, identity, number};
use crate::models::stages::{Algorithm, Task};
use crate::rdf::{Kind, Term, Xsd};

const MOST_CLASSES: usize = 256;
/// Integers with more distinct values than this are taken for quantities.
const MOST_INTEGER_CLASSES: usize = 20;

pub(super) struct Table<'a> {
    pub layout: &'a Layout,
    pub task: Task,
    /// Row after row, with a cell for each variable.
    cells: Vec<Option<Term>>,
    /// For each cell its number or its time, and otherwise NaN.
    numbers: Vec<f64>,
    /// For each variable.
    roles: Vec<Role>,
    /// In an order that follows from their content alone, and first of all from their time.
    usable: Vec<usize>,
    /// How many rows have a fault, by the first variable that has one.
    faults: IndexMap<(usize, Fault), usize>,
}

#[derive(Clone, Copy, Default)]
struct Role {
    is_category: bool,
    may_be_missing: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Fault {
    Unbound,
    NoNumber,
    TripleTerm,
}

impl<'a> Table<'a> {
    /// What a row takes here, in a list that grows by doubling, and in the orders of the rows.
    pub(super) fn bytes_for(row: &[Option<Term>]) -> usize {
        3 * size_of_val(row) + 48 + row.iter().flatten().map(Term::long_len).sum::<usize>()
    }

    pub(super) fn new(layout: &'a Layout, cells: Vec<Option<Term>>, zone: Zone, budget: &Budget) -> Result<Self, Halt> {
        let mut numbers = Vec::with_capacity(cells.len());
        for row in cells.chunks(layout.variables.len()) {
            budget.step()?;
            numbers.extend(row.iter().enumerate().map(|(variable, cell)| {
                let Some(value) = cell.as_ref().map(Value::of) else { return f64::NAN };
                let time = || value.micros(zone).filter(|_| Some(variable) == layout.time).map(|it| it as f64);
                number(&value).or_else(time).unwrap_or(f64::NAN)
            }));
        }
        let (task, roles) = (layout.estimator.kind.tasks[0], vec![Role::default(); layout.variables.len()]);
        let mut table = Self { layout, task, cells, numbers, roles, usable: Vec::new(), faults: IndexMap::new() };
        table.assign_roles();
        table.unify_spellings(budget)?;
        table.sift(budget)?;
        Ok(table)
    }

    fn len(&self) -> usize {
        self.cells.len() / self.roles.len()
    }

    pub(super) fn term(&self, row: usize, variable: usize) -> Option<&Term> {
        self.cells[row * self.roles.len() + variable].as_ref()
    }

    pub(super) fn number(&self, row: usize, variable: usize) -> Option<f64> {
        Some(self.numbers[row * self.roles.len() + variable]).filter(|it| !it.is_nan())
    }

    pub(super) fn is_category(&self, variable: usize) -> bool {
        self.roles[variable].is_category
    }

    /// A few stray words among numbers are faults of their rows, and make no categories.
    fn is_mostly_numbers(&self, variable: usize) -> bool {
        let bound = (0..self.len()).filter(|&row| self.term(row, variable).is_some());
        bound.map(|row| if self.number(row, variable).is_some() { 1 } else { -1 }).sum::<i64>() > 0
    }

    fn infer_task(&self, label: usize) -> Task {
        let numbers = || (0..self.len()).filter_map(|row| self.number(row, label).and(self.term(row, label)));
        let is_discrete = || {
            numbers().all(|term| matches!(term.kind(), Kind::Typed(Xsd::Integer | Xsd::Boolean)))
                && numbers().unique().nth(MOST_INTEGER_CLASSES).is_none()
        };
        match self.layout.estimator.choice("task") {
            Some("regression") => Task::Regression,
            None if self.is_mostly_numbers(label) && !is_discrete() => Task::Regression,
            _ => Task::Classification,
        }
    }

    fn assign_roles(&mut self) {
        let layout = self.layout;
        for &feature in &layout.features {
            let named = |algorithm| {
                let stages = layout.transformers.iter().filter(move |stage| stage.kind.algorithm == algorithm);
                stages.map(move |stage| stage.names(&layout.variables[feature]))
            };
            self.roles[feature] = Role {
                is_category: named(Algorithm::OneHotEncoder)
                    .any(|it| it.unwrap_or_else(|| !self.is_mostly_numbers(feature))),
                may_be_missing: named(Algorithm::Imputer).any(|it| it.unwrap_or(true)),
            };
        }
        if let Some(label) = layout.label {
            if layout.estimator.kind.tasks.len() > 1 {
                self.task = self.infer_task(label);
            }
            self.roles[label].is_category = self.task == Task::Classification;
        }
    }

    /// Gives equal values of a class or a category one of their terms: the usual spelling if it occurs, or else the least.
    fn unify_spellings(&mut self, budget: &Budget) -> Result<(), Halt> {
        let width = self.roles.len();
        for variable in (0..width).filter(|&variable| self.roles[variable].is_category) {
            let mut spellings = HashMap::default();
            for row in (0..self.len()).filter(|&row| self.number(row, variable).is_some()) {
                budget.step()?;
                let Some(term) = self.term(row, variable) else { continue };
                let usual = identity(&Value::of(term));
                let chosen = spellings.entry(usual.clone()).or_insert_with(|| term.clone());
                if chosen != term && *chosen != usual && (*term == usual || term.spelling() < chosen.spelling()) {
                    chosen.clone_from(term);
                }
            }
            for term in self.cells.iter_mut().skip(variable).step_by(width).flatten() {
                budget.step()?;
                let usual = identity(&Value::of(term));
                if let Some(chosen) = spellings.get(&usual) {
                    term.clone_from(chosen);
                }
            }
        }
        Ok(())
    }

    /// A hash of what the row says, which is the same in any process.
    fn fingerprint(&self, row: usize) -> Result<u64, (usize, Fault)> {
        let mut hasher = SipHasher13::new();
        for (variable, role) in self.roles.iter().enumerate() {
            match (self.term(row, variable), self.number(row, variable)) {
                (None, _) if role.may_be_missing => hasher.write_u64(u64::MAX),
                (None, _) => return Err((variable, Fault::Unbound)),
                (Some(term), _) if term.is_triple() => return Err((variable, Fault::TripleTerm)),
                (Some(term), _) if role.is_category => term.spelling().parts().hash(&mut hasher),
                (Some(_), Some(number)) => hasher.write_u64(number.to_bits()),
                (Some(_), None) => return Err((variable, Fault::NoNumber)),
            }
        }
        Ok(hasher.finish())
    }

    fn sift(&mut self, budget: &Budget) -> Result<(), Halt> {
        let mut keys = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            budget.step()?;
            match self.fingerprint(row) {
                Ok(hash) => keys.push((self.layout.time.and_then(|it| self.number(row, it)).unwrap_or(0.0), hash, row)),
                Err(fault) => *self.faults.entry(fault).or_insert(0) += 1,
            }
        }
        keys.sort_unstable_by(|one, other| one.0.total_cmp(&other.0).then(one.1.cmp(&other.1)));
        self.usable = keys.into_iter().map(|(.., row)| row).collect();
        self.faults.sort_unstable_keys();
        Ok(())
    }

    fn reasons(&self) -> impl Iterator<Item = (String, usize)> {
        self.faults.iter().map(|(&(variable, fault), &rows)| {
            let fault = match fault {
                Fault::Unbound => "is unbound",
                Fault::NoNumber if Some(variable) == self.layout.time => "is not a time or a number",
                Fault::NoNumber => "is not a finite number",
                Fault::TripleTerm => "is a triple term",
            };
            (format!("?{} {fault}", self.layout.variables[variable]), rows)
        })
    }

    /// The rows to train on, and those to hold out: the latest, or without a time any but the last of a class.
    pub(super) fn split(&self, holdout: f64, random: &mut Rng) -> Result<[Vec<usize>; 2], Halt> {
        let (mut rows, usable) = (self.usable.clone(), self.usable.len());
        if usable < 2 {
            let reasons = self.reasons().map(|(reason, rows)| format!("; in {rows}, {reason}")).join("");
            let remedy = ". An imputer fills in what is unbound, a one-hot-encoder takes other terms than numbers, and \
                          xsd:double(?x) reads a number from a string";
            let remedy = if reasons.is_empty() { "" } else { remedy };
            let cause = format!("training needs 2 rows or more, and can use {usable} of the query's {}", self.len());
            return Err(invalid(format!("{cause}{reasons}{remedy}")));
        }
        let wanted = ((usable as f64 * holdout).round() as usize).max((holdout > 0.0).into()).min(usable - 2);
        if self.layout.time.is_some() {
            let latest = rows.split_off(usable - wanted);
            return Ok([rows, latest]);
        }
        random.shuffle(&mut rows);
        let label = self.layout.label.filter(|&label| self.is_category(label));
        let class = |row: &usize| label.and_then(|label| self.term(*row, label));
        let (mut left, mut held_out) = (rows.iter().map(class).counts(), Vec::with_capacity(wanted));
        rows.retain(|row| {
            let Some(left) = left.get_mut(&class(row)).filter(|left| **left > 1 && held_out.len() < wanted) else {
                return true;
            };
            *left -= 1;
            held_out.push(*row);
            false
        });
        Ok([rows, held_out])
    }

    /// Those that the rows have, in the order of their text. There are none unless the task is classification.
    pub(super) fn classes(&self, rows: &[usize]) -> Result<Terms, Halt> {
        let Some(label) = self.layout.label.filter(|&label| self.is_category(label)) else {
            return Ok(Terms::default());
        };
        let classes = rows.iter().filter_map(|&row| self.term(row, label)).unique().take(MOST_CLASSES + 1);
        let classes: Terms = classes.sorted_by_cached_key(|class| class.spelling()).cloned().collect();
        let fault = match classes.len() {
            0 | 1 => "has the same value in every training row, so there is nothing to tell apart".into(),
            2..=MOST_CLASSES => return Ok(classes),
            _ => format!("has more than {MOST_CLASSES} classes; for a quantity, use regression"),
        };
        Err(invalid(format!("the label ?{} {fault}", self.layout.variables[label])))
    }

    pub(super) fn labels(&self, rows: &[usize], classes: &Terms) -> Labels {
        let class = |term: &Term| classes.place(&Value::of(term)).unwrap_or(classes.len()) as u32;
        match self.layout.label {
            None => Labels::None,
            Some(label) if self.is_category(label) => Labels::Classes(
                rows.iter().filter_map(|&row| self.term(row, label)).map(class).collect(),
                classes.len(),
            ),
            Some(label) => Labels::Numbers(rows.iter().filter_map(|&row| self.number(row, label)).collect()),
        }
    }

    /// What became of the rows, for the report.
    pub(super) fn count(&self, trained: usize, held_out: usize) -> serde_json::Value {
        let reasons: serde_json::Map<_, _> = self.reasons().map(|(reason, rows)| (reason, rows.into())).collect();
        json!({ "trained": trained, "heldOut": held_out, "unusable": self.len() - self.usable.len(), "reasons": reasons })
    }
}
