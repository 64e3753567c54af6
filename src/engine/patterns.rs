//! Which quads a DELETE/INSERT may read and write, whatever the data.

use super::operators::Op;
use super::row::Operand;
use super::update::Modify;
use crate::rdf::Term;

/// What stands in one position of a pattern or a template.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// Always this term.
    Constant(Term),
    /// The argument of this placeholder.
    Argument(usize),
    /// What the data decides.
    Any,
}

impl Modify {
    /// The slots of placeholders come first, in their order.
    fn position(&self, operand: &Operand) -> Position {
        match operand {
            Operand::Constant(term) => Position::Constant(term.clone()),
            Operand::Slot(slot) if self.plan.parameters.contains(*slot) => Position::Argument(*slot),
            Operand::Slot(_) => Position::Any,
        }
    }

    /// A triple that matches none of these has no effect on its solutions.
    pub fn patterns(&self) -> impl Iterator<Item = [Position; 3]> {
        self.plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan(scan) => Some(scan.triple.each_ref().map(|operand| self.position(operand))),
            Op::Graphs(_) | Op::Nodes(_) => Some([const { Position::Any }; 3]),
            _ => None,
        })
    }

    /// Each with whether it inserts.
    pub fn templates(&self) -> impl Iterator<Item = ([Position; 4], bool)> {
        let sides = self.factors.iter().flat_map(|factor| factor.templates.iter().zip([false, true]));
        sides.flat_map(move |(templates, inserts)| {
            templates.iter().map(move |template| (template.each_ref().map(|operand| self.position(operand)), inserts))
        })
    }
}
