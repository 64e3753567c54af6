//! RAND, UUID, STRUUID and BNODE: telling rows apart, so that each draws values of its own.

use super::Compiler;
use crate::engine::expression::{Expression, Formula, Random, RandomKind};
use crate::engine::operators::Op;
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::slots::Slots;
use crate::engine::stages::StageKind;
use crate::rdf::Term;

impl Compiler<'_> {
    /// A call whose rows are yet to be given, by [`Self::drawing_on`].
    pub(super) fn random(&mut self, kind: RandomKind, label: Option<ExpressionId>) -> Expression {
        self.random_calls += 1;
        let seed = self.seed.get_or_insert_with(Term::fresh_blank).clone();
        let site = [self.plan_number, if label.is_some() { 0 } else { self.random_calls }];
        let seed = self.lift(seed);
        self.plan.labels.0.retain(|&(slot, _)| Some(slot) != seed.slot());
        Expression::Random(Random { kind, seed, site, identity: Slots::default(), label })
    }

    /// The input, with any duplicates told apart, and the formula with its random values drawn for each of those rows.
    pub(super) fn drawing_on(&mut self, mut input: NodeId, formula: Formula) -> (NodeId, Formula) {
        if !formula.random {
            return (input, formula);
        }
        if !self.identities.contains_key(&input) {
            let mut identity = self.visible_in(&self.plan[input].possible);
            if self.may_repeat(input, &identity) && !self.plan[input].sensitive.intersects(&self.outer) {
                let number = self.fresh_slot();
                let mut stage = self.stage(input, StageKind::Numbered, identity.iter().chain([number]).collect());
                stage.certain.insert(number);
                identity.insert(number);
                input = self.read(stage);
            }
            self.identities.insert(input, identity);
        }
        (input, self.identified_by(formula, self.identities[&input].clone()))
    }

    /// Of these slots, those that the rest of the query can still refer to.
    pub(super) fn visible_in(&self, slots: &Slots) -> Slots {
        let named = self.scope.iter().filter(|((_, is_blank), _)| !is_blank).map(|(_, &slot)| slot);
        &named.chain(self.graph_variable()).chain(self.unnamed.iter()).collect::<Slots>() & slots
    }

    pub(super) fn identified_by(&mut self, formula: Formula, identity: Slots) -> Formula {
        let mut pending = vec![formula.root];
        while let Some(id) = pending.pop() {
            pending.extend(self.plan[id].operands());
            if let Expression::Random(random) = &mut self.plan.expressions[id.0] {
                random.identity = identity.clone();
            }
        }
        self.formula_at(formula.root)
    }

    /// False only if no two rows can agree on all of `visible`.
    fn may_repeat(&self, node: NodeId, visible: &Slots) -> bool {
        let mut pending = vec![node];
        while let Some(id) = pending.pop() {
            match &self.plan[id].op {
                Op::Union(_) | Op::Values(_) | Op::Service(_) => return true,
                // Two distinct rows, of which one leaves a variable unbound, can join to the same row.
                Op::Read(_) if self.plan[id].possible != self.plan[id].certain => return true,
                Op::Read(read) => match self.plan.stages[read.stage].kind {
                    StageKind::Keep | StageKind::Slice(_) | StageKind::Window(_) => return true,
                    StageKind::Distinct | StageKind::Numbered | StageKind::Group(_) | StageKind::Closure(_) => {}
                },
                op => pending.extend(op.operator().inputs()),
            }
        }
        !self.plan[node].possible.is_subset(visible)
    }
}
