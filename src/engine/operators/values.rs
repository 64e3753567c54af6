//! Inline data: <https://www.w3.org/TR/sparql11-query/#inline-data>.

use super::{Operator, Signature};
use crate::engine::context::{Commit, Context, Side};
use crate::engine::plan::{Node, Plan};
use crate::engine::row::{Changes, Emit, Row};
use crate::engine::slots::{Slot, Slots};
use crate::engine::table::Table;
use crate::flow::{Flow, Halt};
use crate::rdf::{Term, Tuple};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Values {
    table: Box<Table>,
    certain: Slots,
}

impl Values {
    pub fn new(slots: Vec<Slot>, rows: Vec<Tuple>) -> Self {
        let always_bound = |&(column, _): &(usize, &Slot)| rows.iter().all(|row| row[column].is_some());
        let certain: Slots = slots.iter().enumerate().filter(always_bound).map(|(_, &slot)| slot).collect();
        let mut table = Box::new(Table::new(slots, certain.clone(), false));
        for row in rows {
            table.add(row, 1);
        }
        table.settle();
        Self { table, certain }
    }

    /// Each slot that every row binds, with its values.
    pub fn choices(&self) -> impl Iterator<Item = (Slot, impl Iterator<Item = &Term>)> {
        let columns = self.table.slots().iter().enumerate().filter(|&(_, &slot)| self.certain.contains(slot));
        columns.map(|(column, &slot)| (slot, self.table.column(column)))
    }
}

impl Operator for Values {
    fn signature(&self, _: &Plan) -> Signature {
        let possible = self.table.slots().iter().copied().collect();
        Signature { certain: self.certain.clone(), possible, ..Signature::default() }
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("values {} ({} rows)", plan.show_slots(self.table.slots().iter().copied()), self.table.len())
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        self.table.fetch(Side::New, context.budget, row, emit)
    }

    fn estimate(&self, _: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        self.table.estimate(row, cap)
    }

    fn push(&self, _: &Commit<'_>, _: &Node, _: &mut Changes) -> Flow {
        Ok(())
    }
}
