//! The join of any number of inputs.
//!
//! The order is chosen row by row, from counts in the indexes: the input with the fewest matches goes next. So there are no
//! statistics to go stale while a view lives, and a node with many edges is checked rather than walked.
//!
//! A change to one input joins with the new rows of the inputs before it and the old rows of those after it. Summed over
//! the inputs, that is exactly the new join minus the old.

use smallvec::SmallVec;

use super::{BLOCKED, Op, Operator, Signature, batch, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Row};
use crate::engine::slots::{Slot, Slots};
use crate::flow::{Flow, Halt};

/// Counting goes on in rounds with these caps, so it never costs much more than fetching the smallest input.
const CAPS: [usize; 3] = [8, 256, 16_384];
/// With this many inputs that share a variable with the row, no more are counted.
const ENOUGH_CANDIDATES: usize = 12;
/// An input that shares no variable with the row multiplies it, so it has to be this much smaller to go first.
const CROSS_PENALTY: usize = 8;
/// From this many rows of the next input on, the rest are joined in batches.
const WORTH_A_BATCH: usize = 24;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Join {
    pub inputs: Vec<NodeId>,
}

/// An input that is still to be joined, and the side of the commit to read it on.
pub(super) type Pending<'a> = (NodeId, &'a Context<'a>);

enum Next {
    /// Its place, and about how many rows it has.
    Input(usize, usize),
    Parameter(Slot),
}

/// Emits `row` joined with all of `pending`, which it reorders.
pub(super) fn join(pending: &mut [Pending<'_>], row: &mut Row, emit: Emit<'_>) -> Flow {
    let Some(&(_, context)) = pending.first() else { return emit(row) };
    match (choose(pending, row)?, context.parameters) {
        (Next::Parameter(slot), Some(parameters)) => {
            parameters.each(row, slot, None, &mut |row| join(pending, row, emit))
        }
        (Next::Parameter(_), None) => Ok(()),
        (Next::Input(place, rows), _) => {
            pending.swap(0, place);
            if rows >= WORTH_A_BATCH
                && let Some(flow) = batch::join(pending, rows, row, emit)
            {
                return flow;
            }
            match pending {
                [] => emit(row),
                [(input, context)] => context.fetch(*input, row, emit),
                [(input, context), rest @ ..] => context.fetch(*input, row, &mut |row| join(rest, row, emit)),
            }
        }
    }
}

fn choose(pending: &[Pending<'_>], row: &mut Row) -> Result<Next, Halt> {
    let (first, context) = pending[0];
    let plan = context.plan;
    let unbound = |id: NodeId| plan[id].parameters.iter().find(|&slot| row[slot].is_none());
    if pending.len() == 1 && (context.parameters.is_none() || unbound(first).is_none()) {
        return Ok(Next::Input(0, 1));
    }
    context.budget.steps(pending.len() / 8)?;
    let mut connected = SmallVec::<[usize; 8]>::new();
    let mut apart = SmallVec::<[usize; 8]>::new();
    let mut best = (BLOCKED, Next::Input(0, 1));
    for (place, &(id, _)) in pending.iter().enumerate() {
        let node = &plan[id];
        let is_bound = |slot: Slot| row[slot].is_some();
        let open_parameter = unbound(id);
        if matches!(node.op, Op::Scan(_)) && open_parameter.is_none() && node.certain.iter().all(is_bound) {
            return Ok(Next::Input(place, 1));
        }
        if let Some((slot, parameters)) = open_parameter.zip(context.parameters) {
            match parameters.count(row, slot) {
                0 | 1 => return Ok(Next::Parameter(slot)),
                values if values < best.0 => best = (values, Next::Parameter(slot)),
                _ => {}
            }
        }
        if node.possible.iter().any(is_bound) {
            connected.push(place)
        } else {
            apart.push(place)
        }
        if connected.len() == ENOUGH_CANDIDATES {
            break;
        }
    }
    let penalty = if connected.is_empty() { 1 } else { CROSS_PENALTY };
    let candidates = connected.iter().map(|&place| (place, 1)).chain(apart.iter().map(|&place| (place, penalty)));
    for cap in CAPS {
        let last_round = cap == CAPS[CAPS.len() - 1];
        for (place, penalty) in candidates.clone() {
            let (id, context) = pending[place];
            let rows = context.estimate(id, row, cap)?;
            if rows <= 1 {
                return Ok(Next::Input(place, rows));
            }
            if (rows < cap || last_round) && rows != BLOCKED {
                let cost = rows.saturating_mul(penalty).min(BLOCKED - 1);
                if cost < best.0 {
                    best = (cost, Next::Input(place, rows));
                }
            }
        }
        if best.0 <= cap {
            break;
        }
        context.budget.steps(cap / 8)?;
    }
    Ok(best.1)
}

impl Operator for Join {
    fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let mut signature = Signature::default();
        let mut matched = Slots::default();
        for input in self.inputs.iter().map(|&input| &plan[input]) {
            signature.certain |= &input.certain;
            signature.possible |= &input.possible;
            signature.computed |= &input.computed;
            matched |= &(&input.certain - &input.computed);
        }
        signature.computed = &signature.computed - &matched;
        signature
    }

    fn describe(&self, _: &Plan) -> String {
        if self.inputs.is_empty() { "one empty row" } else { "join" }.into()
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        join(&mut self.inputs.iter().map(|&input| (input, context)).collect::<SmallVec<[_; 8]>>(), row, emit)
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        // Inputs that give one row for any row, such as a constant, say nothing about the size of the rest.
        let sized = self.inputs.iter().filter(|&&input| match &context.plan[input].op {
            Op::Alias(alias) => self.inputs.len() == 1 || row[alias.target].is_none(),
            _ => true,
        });
        let sized: SmallVec<[NodeId; 8]> = sized.copied().collect();
        let mut least = if sized.is_empty() { 1 } else { BLOCKED };
        for input in sized {
            least = least.min(context.estimate(input, row, cap)?);
            if least <= 1 {
                break;
            }
        }
        Ok(least)
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        for (changed, &input) in self.inputs.iter().enumerate() {
            let rows = commit.push(input)?.0;
            if rows.is_empty() {
                continue;
            }
            let earlier = self.inputs[..changed].iter().map(|&other| (other, &commit.new));
            let later = self.inputs[changed + 1..].iter().map(|&other| (other, &commit.old));
            let mut others: SmallVec<[_; 8]> = earlier.chain(later).collect();
            // Where several inputs match the same new quad, those read in the old state end the search soonest.
            if rows[0].1 > 0 {
                others.reverse();
            }
            for (mut row, weight) in rows {
                join(&mut others, &mut row, &mut |row| changes.add(commit.budget(), &*row, weight))?;
            }
        }
        Ok(())
    }

    fn touched(&self, commit: &Commit<'_>, _: &Node, outer: &Slots, keys: &mut Changes) -> Flow {
        for &input in &self.inputs {
            let mut own = Changes::default();
            commit.touched(input, outer, &mut own)?;
            if !own.0.is_empty() {
                let others: Vec<_> = self.inputs.iter().copied().filter(|&other| other != input).collect();
                recheck::carry(commit, own, &commit.plan()[input].certain, &others, outer, keys)?;
            }
        }
        Ok(())
    }
}
