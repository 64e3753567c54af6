//! OPTIONAL: <https://www.w3.org/TR/sparql11-query/#defn_algLeftJoin>.
//!
//! A changed right row joins with the old left rows. Only for those can the short row, without a match, come or go.

use super::recheck;
use super::{Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, IndexMap, Row, bind, bindings};
use crate::flow::{Flow, Halt, stopped};

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Optional {
    /// Left and right.
    pub inputs: [NodeId; 2],
    pub condition: Option<Formula>,
}

impl Optional {
    fn check(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        match &self.condition {
            Some(condition) if !context.holds(condition.root, row)? => Ok(()),
            _ => emit(row),
        }
    }

    fn matches(&self, context: &Context<'_>, left: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.inputs[1], left, &mut |row| self.check(context, row, emit))
    }

    fn extend(&self, context: &Context<'_>, node: &Node, left: &mut Row, emit: Emit<'_>) -> Flow {
        context.with_parameters(&node.parameters, left, &mut |left| {
            let mut matched = false;
            self.matches(context, left, &mut |row| {
                matched = true;
                emit(row)
            })?;
            if matched { Ok(()) } else { emit(left) }
        })
    }

    fn push_right(&self, commit: &Commit<'_>, node: &Node, right: Changes, changes: &mut Changes) -> Flow {
        // With each left row, whether a match that it lost or gained shows that it has one before, and after.
        let mut affected = IndexMap::<_, (i64, [bool; 2])>::default();
        for (right, weight) in right.0 {
            for (mut left, copies) in recheck::old_rows(commit, node, self.inputs[0], &right)? {
                let mut is_match = false;
                bind(&mut left, bindings(&right), |row| {
                    self.check(&commit.new, row, &mut |row| {
                        is_match = true;
                        changes.add(commit.budget(), &*row, weight * copies)
                    })
                })?;
                affected.entry(left).or_insert((copies, [false; 2])).1[usize::from(weight > 0)] |= is_match;
            }
        }
        for (mut left, (copies, [had, has])) in affected {
            let mut matched = |side| stopped(self.matches(side, &mut left, &mut |_| Err(Halt::Enough)));
            let unmatched_by = i64::from(had || matched(&commit.old)?) - i64::from(has || matched(&commit.new)?);
            if unmatched_by != 0 {
                changes.add(commit.budget(), left, unmatched_by * copies)?;
            }
        }
        Ok(())
    }
}

impl Operator for Optional {
    fn inputs(&self) -> &[NodeId] {
        &self.inputs
    }

    fn formula(&self) -> Option<&Formula> {
        self.condition.as_ref()
    }

    fn signature(&self, plan: &Plan) -> Signature {
        let [left, right] = self.inputs.map(|input| &plan[input]);
        let examined = self.condition.as_ref().map_or(right.possible.clone(), |test| &right.possible | &test.mentioned);
        let mut signature = Signature::examining(left, &examined);
        signature.possible |= &right.possible;
        signature
    }

    fn describe(&self, plan: &Plan) -> String {
        let condition = self.condition.as_ref().map(|test| format!(" if {}", plan.show_expression(test.root)));
        format!("optional{}", condition.unwrap_or_default())
    }

    fn fetch(&self, context: &Context<'_>, node: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        context.fetch(self.inputs[0], row, &mut |left| self.extend(context, node, left, emit))
    }

    fn push(&self, commit: &Commit<'_>, node: &Node, changes: &mut Changes) -> Flow {
        let [left, right] = self.inputs;
        let extend: recheck::Map<'_> = &|context, row, emit| self.extend(context, node, row, emit);
        recheck::map_changes(commit, left, extend, changes)?;
        let mut keys = commit.push(right)?;
        let Some(condition) = self.condition.as_ref().filter(|condition| !condition.patterns.is_empty()) else {
            return self.push_right(commit, node, keys, changes);
        };
        // With an EXISTS in the condition, a pair of unchanged rows may start or cease to match.
        let (plan, mut tested) = (commit.plan(), Changes::default());
        for &pattern in &condition.patterns {
            commit.touched(pattern, &node.possible, &mut tested)?;
        }
        recheck::carry(commit, tested, &plan[right].certain, &[right], &plan[left].possible, &mut keys)?;
        recheck::map_affected(commit, node, left, keys, extend, changes)
    }
}
