//! SERVICE: <https://www.w3.org/TR/sparql11-federated-query/>. A view that has one is polled, so nothing is pushed here.

use std::fmt::Write;

use super::{BLOCKED, Operator, Signature};
use crate::Error;
use crate::engine::context::{Commit, Context, Stages};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt};
use crate::rdf::{Kind, Term, Tuple, split_direction};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Service {
    pub endpoint: Operand,
    /// A BASE declaration, or nothing.
    pub prologue: String,
    /// The pattern as text, with its braces.
    pub pattern: String,
    /// The most rows that the pattern can have, if it is a subquery with a LIMIT.
    pub limit: Option<usize>,
    pub variables: Vec<(String, Slot)>,
    /// The variables that each row of the pattern binds.
    pub certain: Slots,
    pub silent: bool,
}

impl Service {
    /// The name of a variable that the pattern does not use.
    pub(in crate::engine) fn spare_variable(&self) -> String {
        let mut name = String::from("row");
        while self.pattern.contains(&format!("?{name} ")) {
            name.push('_');
        }
        name
    }

    /// The values of `row` that narrow a request: those of certain variables, or else one other. A blank node means
    /// nothing to another store, a filter would not find NaN, and the terms of RDF 1.2 are syntax errors to most stores.
    fn bindings(&self, row: &Row) -> Tuple {
        let is_sendable = |term: &&Term| match term.kind() {
            Kind::Blank | Kind::Triple => false,
            Kind::LangString => term.language().is_some_and(|language| split_direction(&language).1.is_none()),
            _ => term.text() != "NaN",
        };
        let sendable = |slot: Slot| row[slot].as_ref().filter(is_sendable);
        let mut bound = self.variables.iter().map(|&(_, slot)| slot).filter(|&slot| sendable(slot).is_some());
        let other = if bound.clone().any(|slot| self.certain.contains(slot)) { None } else { bound.next() };
        let is_sent = |slot: Slot| self.certain.contains(slot) || Some(slot) == other;
        self.variables.iter().map(|&(_, slot)| sendable(slot).filter(|_| is_sent(slot)).cloned()).collect()
    }

    /// A query for the pattern's rows that are compatible with any of `bindings`, which all bind the same variables.
    /// If it joins the pattern with several, the spare variable gives the place of each.
    pub(in crate::engine) fn query_for(&self, bindings: &[Tuple]) -> String {
        let (prologue, pattern, is_numbered) = (&self.prologue, &self.pattern, bindings.len() > 1);
        let bound = self.variables.iter().zip(&bindings[0]).filter(|(_, value)| value.is_some());
        let Some(((first, slot), _)) = bound.clone().next() else {
            return format!("{prologue}SELECT * WHERE {pattern}");
        };
        // In a join with VALUES, Virtuoso would lose the rows that leave the variable unbound.
        if !self.certain.contains(*slot) {
            let values: Vec<_> = bindings.iter().flatten().flatten().map(ToString::to_string).collect();
            let values = values.join(", ");
            return format!(
                "{prologue}SELECT * WHERE {{ {pattern}FILTER (!BOUND(?{first}) || ?{first} IN ({values})) }}"
            );
        }
        let names = bound.map(|((name, _), _)| name.clone()).chain(is_numbered.then(|| self.spare_variable()));
        let names: String = names.flat_map(|name| ["?".into(), name, " ".into()]).collect();
        let mut rows = String::new();
        for (place, values) in bindings.iter().enumerate() {
            let values = values.iter().flatten().map(ToString::to_string).chain(is_numbered.then(|| place.to_string()));
            let _cannot_fail = write!(rows, "({}) ", values.collect::<Vec<_>>().join(" "));
        }
        format!("{prologue}SELECT * WHERE {{ VALUES ({names}) {{ {rows}}} {pattern}}}")
    }
}

impl Operator for Service {
    fn signature(&self, _: &Plan) -> Signature {
        let possible = self.variables.iter().map(|&(_, slot)| slot).chain(self.endpoint.slot()).collect();
        Signature { possible, ..Signature::default() }
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("service {}", plan.show(&self.endpoint))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let Stages::OnDemand(memo) = context.stages else { return Ok(()) };
        let Some(endpoint) = self.endpoint.value(row).filter(|endpoint| endpoint.kind() == Kind::Iri).cloned() else {
            let unbound = Error::Invalid("the variable after SERVICE is not bound to an IRI".into());
            return if self.silent { emit(row) } else { Err(unbound.into()) };
        };
        match memo.federation.answer(self, endpoint, self.bindings(row), context.budget)? {
            Some(Ok(table)) => table.fetch(context.side, context.budget, row, emit),
            Some(Err(error)) if self.silent && !matches!(error, Error::Busy(_)) => emit(row),
            Some(Err(error)) => Err(error.into()),
            None => Ok(()),
        }
    }

    /// A request costs more than any local input, which may also narrow it.
    fn estimate(&self, _: &Context<'_>, row: &mut Row, _: usize) -> Result<usize, Halt> {
        Ok(if self.endpoint.value(row).is_some() { BLOCKED / 64 } else { BLOCKED })
    }

    fn push(&self, _: &Commit<'_>, _: &Node, _: &mut Changes) -> Flow {
        Ok(())
    }
}
