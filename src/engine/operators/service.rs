//! SERVICE: <https://www.w3.org/TR/sparql11-federated-query/>. A view that has one is polled, so nothing is pushed here.

use std::fmt::Write;
use std::rc::Rc;

use super::{BLOCKED, Operator, Signature};
use crate::Error;
use crate::engine::context::{Commit, Context, Stages};
use crate::engine::once::Memo;
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row};
use crate::engine::slots::{Slot, Slots};
use crate::engine::table::Table;
use crate::flow::{Flow, Halt};
use crate::rdf::{Kind, Term};

/// After this many requests that carry a row's bindings, one request for everything is likely to be cheaper.
const MOST_BOUND_REQUESTS: usize = 256;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Service {
    pub endpoint: Operand,
    /// A SELECT query for the pattern.
    pub query: String,
    pub variables: Vec<(String, Slot)>,
    pub silent: bool,
}

impl Service {
    fn query_for(&self, row: &Row) -> String {
        let sendable = |(name, slot): &(String, Slot)| {
            Some((name.clone(), row[*slot].clone()?)).filter(|(_, value)| value.kind() != Kind::Blank)
        };
        let (mut names, mut values) = (String::new(), String::new());
        for (name, value) in self.variables.iter().filter_map(sendable) {
            let _cannot_fail = (write!(names, " ?{name}"), write!(values, " {value}"));
        }
        if names.is_empty() {
            self.query.clone()
        } else {
            format!("{} VALUES ({names} ) {{ ({values} ) }}", self.query)
        }
    }

    fn request(&self, context: &Context<'_>, memo: &Memo<'_>, endpoint: &Term, query: &str) -> Result<Table, Halt> {
        let slots = self.variables.iter().map(|&(_, slot)| slot).collect();
        let mut table = Table::new(slots, Slots::default(), false);
        match memo.remote.select(endpoint.text(), query) {
            Ok(reply) => {
                let (names, rows) = &*reply;
                let column = |(name, _): &(String, Slot)| names.iter().position(|other| other == name);
                let columns: Vec<_> = self.variables.iter().map(column).collect();
                for row in rows {
                    context.budget.hold(row)?;
                    table.add(columns.iter().map(|&column| row.get(column?)?.clone()).collect(), 1);
                }
            }
            Err(Halt::Failed(error)) if self.silent && !matches!(*error, Error::Busy(_)) => {
                table.add(vec![None; self.variables.len()].into(), 1);
            }
            Err(halt) => return Err(halt),
        }
        table.settle();
        context.budget.steps(1024)?;
        Ok(table)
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

    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let Stages::OnDemand(memo) = context.stages else { return Ok(()) };
        let Some(endpoint) = self.endpoint.value(row).filter(|endpoint| endpoint.kind() == Kind::Iri).cloned() else {
            let unbound = Error::Invalid("the variable after SERVICE is not bound to an IRI".into());
            return if self.silent { emit(row) } else { Err(unbound.into()) };
        };
        let site = std::ptr::from_ref(node).addr();
        let requests = memo.replies.borrow().get(&site).map_or(0, |replies| replies.len());
        let key = (endpoint, if requests < MOST_BOUND_REQUESTS { self.query_for(row) } else { self.query.clone() });
        let known = memo.replies.borrow().get(&site).and_then(|replies| replies.get(&key).cloned());
        let table = match known {
            Some(table) => table,
            None => {
                let table = Rc::new(self.request(context, memo, &key.0, &key.1)?);
                memo.replies.borrow_mut().entry(site).or_default().insert(key, Rc::clone(&table));
                table
            }
        };
        table.fetch(context.side, context.budget, row, emit)
    }

    /// A request costs more than any local input, which may also narrow it.
    fn estimate(&self, _: &Context<'_>, row: &mut Row, _: usize) -> Result<usize, Halt> {
        Ok(if self.endpoint.value(row).is_some() { BLOCKED / 64 } else { BLOCKED })
    }

    fn push(&self, _: &Commit<'_>, _: &Node, _: &mut Changes) -> Flow {
        Ok(())
    }
}
