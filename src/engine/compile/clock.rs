//! NOW() in a view: finding when its comparisons flip, or the reason why that cannot be known.

use super::filter::Conjunct;
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::Op;
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::row::Operand;
use crate::engine::scalar::{Arithmetic, Comparison, Value};
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::{Crossing, StageKind, Window};

pub(super) const AS_A_VALUE: &str = "it uses NOW() other than by comparing it, plus or minus a duration, with a value";
pub(super) const FROM_OUTSIDE: &str =
    "it compares NOW() with a value from outside, deep within an EXISTS or in a form that cannot be lifted out of one";
/// Each use of a variable repeats its expression, so chains of them must stay short.
const MOST_CLOCK_VARIABLES: usize = 8;

/// An expression that advances or recedes in step with the clock.
struct Motion {
    forwards: bool,
    offsets: Vec<ExpressionId>,
}

impl Compiler<'_> {
    /// Whether the formula's value may change while the plan runs, with no change of the data.
    pub(super) fn is_timed(&self, formula: &Formula) -> bool {
        formula.reads_clock && self.purpose == Purpose::View
    }

    /// For a condition between the sides of an OPTIONAL or an EXISTS that reads the clock, two sides that need none.
    ///
    /// The right one is joined with the distinct values that it needs of the left, so the condition has a window there.
    pub(super) fn over_outer_values(
        &mut self,
        [mut left, right]: [NodeId; 2],
        conjuncts: Vec<Conjunct>,
    ) -> Result<[NodeId; 2]> {
        let read = conjuncts.iter().fold(self.plan[right].possible.clone(), |read, it| &read | &it.formula.mentioned);
        let read = &read & &self.plan[left].possible;
        let mut columns: Vec<_> = read.iter().collect();
        // An unbound variable would be compatible with every value of it, so whether it is bound has to agree too.
        for slot in (&read - &self.plan[left].certain).iter() {
            self.check_size()?;
            let is_bound = self.fresh_slot();
            left = self.bind(left, is_bound, Expression::Bound(slot));
            columns.push(is_bound);
        }
        let values = self.read(self.stage(left, StageKind::Distinct, columns));
        let pairs = self.join([values, right]);
        Ok([left, self.place(pairs, conjuncts)?])
    }

    /// A stage that keeps the formula current as time passes. Otherwise notes why the view must be polled.
    pub(super) fn window(&mut self, input: NodeId, target: Option<Slot>, formula: &Formula) -> Option<NodeId> {
        let node = &self.plan[input];
        let examined = &(&formula.mentioned - &node.certain) | &target.into_iter().collect();
        let crossings = if !formula.patterns.is_empty() {
            Err("one condition has both NOW() and EXISTS")
        } else if (&examined | &node.sensitive).intersects(&self.outer) {
            self.unscheduled.insert(formula.root);
            return None;
        } else {
            self.crossings(formula.root).ok_or(AS_A_VALUE)
        };
        let columns = node.possible.iter().chain(target).collect();
        let crossings = crossings.map_err(|reason| self.polled_because = Some(reason)).ok()?;
        let mut stage =
            self.stage(input, StageKind::Window(Window { formula: formula.clone(), target, crossings }), columns);
        stage.parameters |= &formula.parameters;
        stage.certain |= &formula.parameters;
        Some(self.read(stage))
    }

    /// BIND of an expression with NOW(). A moving value is not computed here, but in the comparisons that use it.
    pub(super) fn bind_with_clock(&mut self, input: NodeId, target: Slot, value: &Formula) -> Option<NodeId> {
        let stands_in = self.motion(value.root).is_some()
            && value.patterns.is_empty()
            && value.mentioned.is_subset(&self.plan[input].certain)
            && self.clock_variables.len() < MOST_CLOCK_VARIABLES;
        if !stands_in {
            return self.window(input, Some(target), value);
        }
        self.clock_variables.insert(target, value.root);
        Some(self.with_alias(input, target, Operand::Constant(Value::Boolean(true).into_term())))
    }

    /// The expression that stands in for a variable, in a place that sees these slots.
    pub(super) fn clock_expression(&mut self, slot: Slot, certain: &Slots, possible: &Slots) -> Option<ExpressionId> {
        let expression = *self.clock_variables.get(&slot)?;
        if possible.contains(slot) && !certain.contains(slot) {
            self.polled_because = Some(AS_A_VALUE);
        }
        certain.contains(slot).then_some(expression)
    }

    /// Notes the reasons to poll that show only in the whole plan.
    pub(super) fn check_clock(&mut self) {
        if !self.unscheduled.is_empty() {
            self.polled_because = Some(FROM_OUTSIDE);
        }
        // A variable for a moving value holds only a mark that it is bound, so nothing but an expression may use it.
        for &slot in self.clock_variables.keys() {
            let plan = &self.plan;
            let uses = plan.nodes.iter().filter(|node| match &node.op {
                Op::Extend(extend) => extend.target == slot,
                Op::Template(template) => template.slots().contains(slot),
                Op::Read(read) => {
                    let stage = &plan.stages[read.stage];
                    !matches!(stage.kind, StageKind::Keep | StageKind::Window(_))
                        && (stage.reads.contains(slot) || stage.columns.contains(&slot))
                }
                op => op.operator().inputs().is_empty() && node.possible.contains(slot),
            });
            if uses.count() > 1 || plan.columns.contains(&slot) || plan.order.iter().any(|key| key.slot == slot) {
                self.polled_because = Some(AS_A_VALUE);
            }
        }
    }

    /// The comparisons through which alone the expression depends on the clock.
    fn crossings(&self, root: ExpressionId) -> Option<Vec<Crossing>> {
        let (mut crossings, mut pending) = (Vec::new(), vec![root]);
        while let Some(id) = pending.pop() {
            match self.plan[id] {
                Expression::Now => return None,
                Expression::Compare(comparison, left, right) if comparison != Comparison::SameTerm => {
                    let moving = [(left, right), (right, left)].into_iter().find_map(|(moving, still)| {
                        let Motion { forwards, offsets } = self.motion(moving).filter(|_| !self.reads_clock(still))?;
                        Some(Crossing { moving, forwards, still, offsets })
                    });
                    match moving {
                        Some(crossing) => crossings.push(crossing),
                        None => pending.extend([left, right]),
                    }
                }
                ref other => pending.extend(other.operands()),
            }
        }
        Some(crossings)
    }

    fn reads_clock(&self, id: ExpressionId) -> bool {
        self.formula_at(id).reads_clock
    }

    fn motion(&self, mut id: ExpressionId) -> Option<Motion> {
        const LONGEST_CHAIN: usize = 16;
        let mut motion = Motion { forwards: true, offsets: Vec::new() };
        for _ in 0..LONGEST_CHAIN {
            let (operator, left, right) = match self.plan[id] {
                Expression::Now => return Some(motion),
                Expression::Calculate(operator @ (Arithmetic::Add | Arithmetic::Subtract), left, right) => {
                    (operator, left, right)
                }
                _ => return None,
            };
            let (moving, still) = if self.reads_clock(left) { (left, right) } else { (right, left) };
            let fixed_length = matches!(&self.plan[still], Expression::Operand(Operand::Constant(term)) if !Value::of(term).has_months());
            // Months added to anything but NOW() itself would make it jump at instants that are not known.
            let may_jump = !fixed_length && self.plan[moving] != Expression::Now && !self.is_difference(moving);
            if self.reads_clock(still) || may_jump {
                return None;
            }
            motion.forwards ^= operator == Arithmetic::Subtract && moving == right;
            motion.offsets.extend((!fixed_length).then_some(still));
            id = moving;
        }
        None
    }

    /// Whether the expression subtracts something moving, which makes it a duration.
    fn is_difference(&self, id: ExpressionId) -> bool {
        matches!(self.plan[id], Expression::Calculate(Arithmetic::Subtract, _, right) if self.reads_clock(right))
    }
}
