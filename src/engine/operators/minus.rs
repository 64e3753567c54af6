//! MINUS: <https://www.w3.org/TR/sparql11-query/#defn_algMinus>.

use super::{Operator, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row, without};
use crate::engine::slots::Slots;
use crate::flow::{Flow, Halt, stopped};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Minus {
    /// Left and right.
    pub inputs: [NodeId; 2],
    /// The right side's variables, of which two rows must share one. Parameters and the active graph do not count.
    pub variables: Slots,
}

impl Minus {
    fn excludes(&self, context: &Context<'_>, left: &mut Row) -> Result<bool, Halt> {
        let right = self.inputs[1];
        let bound: smallvec::SmallVec<[_; 8]> = self.variables.iter().filter(|&slot| left[slot].is_some()).collect();
        if bound.is_empty() {
            return Ok(false);
        }
        if bound.iter().any(|&slot| context.plan[right].certain.contains(slot) || context.is_fixed(slot)) {
            return context.any(right, left);
        }
        // Only with the left row's values out of the way does it show which variables a right row binds.
        without(left, bound.into_iter(), |row, values| {
            stopped(context.fetch(right, row, &mut |row| {
                let mut shared =
                    values.iter().filter_map(|(slot, value)| Some(row[*slot].as_ref()? == value)).peekable();
                if shared.peek().is_some() && shared.all(|equal| equal) { Err(Halt::Enough) } else { Ok(()) }
            }))
        })
    }

    fn test(&self, context: &Context<'_>, left: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&context.plan[self.inputs[1]].parameters, left, &mut |left| {
            if self.excludes(context, left)? { Ok(()) } else { emit(left) }
        })
    }
}

impl Operator for Minus {
    fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    fn signature(&self, plan: &Plan) -> Signature {
        Signature::examining(&plan[self.inputs[0]], &plan[self.inputs[1]].possible)
    }

    fn describe(&self, _: &Plan) -> String {
        "minus".into()
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.inputs[0], row, &mut |left| self.test(context, left, emit))
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        let [left, right] = self.inputs.map(|input| &commit.plan()[input]);
        let test: recheck::Map<'_> = &|context, row, emit| self.test(context, row, emit);
        recheck::map_changes(commit, self.inputs[0], test, changes)?;
        let mut keys = commit.push(self.inputs[1])?;
        keys.0.retain(|(key, _)| self.variables.iter().any(|slot| key[slot].is_some() && left.possible.contains(slot)));
        if !keys.0.is_empty() {
            // Where both sides always bind what they share, MINUS is NOT EXISTS.
            let shared = &right.mentioned & &left.possible;
            if shared.is_subset(&right.certain) && !right.sensitive.intersects(&shared) {
                let candidates = std::mem::take(&mut keys);
                recheck::keep_flips(commit, candidates, self.inputs[1], &shared, left, &mut keys)?;
            }
        }
        recheck::map_affected(commit, node, self.inputs[0], keys, test, changes)
    }
}
