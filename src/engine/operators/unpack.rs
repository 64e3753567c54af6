//! A pattern inside a triple term, such as `<<( ?lamp :level ?level )>>`.
//!
//! The input binds the whole term to a slot of its own. Where components are known first, the snapshot's index gives the
//! terms that have them, and the input is probed with each. So the operator has no state, and only its input pushes.

use super::{Operator, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row, bind, unify};
use crate::engine::slots::Slots;
use crate::engine::triple_term::TripleTerm;
use crate::flow::{Flow, Halt};
use crate::rdf::Term;

/// Counting goes on in rounds, each with this many times the cap of the last, until one of two ways is known to be shorter.
const CAP_GROWTH: usize = 16;

/// Invariant: each row of the input binds the term's slot.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Unpack {
    pub input: NodeId,
    pub term: TripleTerm,
}

impl Unpack {
    fn unpack(&self, row: &mut Row, emit: Emit<'_>) -> Flow {
        match row[self.term.slot].as_ref().and_then(Term::components) {
            Some(components) => unify(row, self.term.components.iter().zip(&components), emit),
            None => Ok(()),
        }
    }

    /// The terms that the input could be probed with. `None` if the row has the term already, or none of its components.
    fn candidates<'a>(&self, context: &Context<'a>, row: &Row) -> Option<impl Iterator<Item = Term> + use<'a>> {
        let known = self.term.components.each_ref().map(|operand| operand.value(row));
        let narrows = row[self.term.slot].is_none() && known != [None; 3];
        narrows.then(|| context.moment.snapshot.triple_terms(known))
    }

    /// Whether there are no more candidates than rows of the input.
    fn has_few_candidates(&self, context: &Context<'_>, row: &mut Row) -> Result<bool, Halt> {
        let mut cap = 2;
        while let Some(candidates) = self.candidates(context, row).map(|terms| terms.take(cap).count()) {
            context.budget.steps(candidates / 8)?;
            let rows = if candidates <= 1 { cap } else { context.estimate(self.input, row, cap)? };
            if candidates < cap || rows < cap {
                return Ok(candidates <= rows);
            }
            cap *= CAP_GROWTH;
        }
        Ok(false)
    }
}

impl Operator for Unpack {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let (input, components) = (&plan[self.input], self.term.component_slots().collect::<Slots>());
        let (certain, possible) = (&input.certain | &components, &input.possible | &components);
        Signature { certain, possible, computed: input.computed.clone(), ..Signature::default() }
    }

    fn describe(&self, plan: &Plan) -> String {
        format!(
            "triple term {} = <<( {} )>>",
            plan.show_slots([self.term.slot]),
            plan.show_all(self.term.components.iter())
        )
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        if !self.has_few_candidates(context, row)? {
            return context.fetch(self.input, row, &mut |row| self.unpack(row, emit));
        }
        self.candidates(context, row).into_iter().flatten().try_for_each(|term| {
            context.budget.step()?;
            bind(row, [(self.term.slot, &term)], |row| {
                self.unpack(row, &mut |row| context.fetch(self.input, row, emit))
            })
        })
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        let rows = context.estimate(self.input, row, cap)?;
        let Some(candidates) = self.candidates(context, row).filter(|_| rows > 1) else { return Ok(rows) };
        let mut found = 0;
        for term in candidates {
            let mut own = 0;
            bind(row, [(self.term.slot, &term)], |row| context.estimate(self.input, row, cap).map(|rows| own = rows))?;
            found = own.max(1).saturating_add(found);
            if found >= cap.min(rows) {
                return Ok(rows);
            }
        }
        Ok(found)
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        recheck::map_changes(commit, self.input, &|_, row, emit| self.unpack(row, emit), changes)
    }
}
