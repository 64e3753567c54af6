//! Each conjunct of a FILTER goes as near the data as its variables allow.

use super::filter::Conjunct;
use super::topology::MOST_EXAMINED;
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::operators::{Extend, Filter, Minus, Op, Optional, Threshold, Union};
use crate::engine::plan::NodeId;
use crate::engine::slots::Slots;

/// Each branch of a UNION with no more than this gets a copy of a filter.
const MOST_BRANCHES: usize = 16;

impl Compiler<'_> {
    /// The node's rows that pass all the conjuncts.
    pub(super) fn place(&mut self, id: NodeId, conjuncts: Vec<Conjunct>) -> Result<NodeId> {
        if conjuncts.is_empty() {
            return Ok(id);
        }
        let (id, below) = self.lower(id, conjuncts)?;
        let id = self.join_by_values(id, &below);
        let mut id = self.without_matches(id, &below);
        let mut here = Vec::new();
        for conjunct in below {
            match self.tested_part(id, &conjunct.formula) {
                Some([part, mut rest]) => {
                    let part = self.rejoin(part);
                    rest.insert(0, self.nested(|this| this.place(part, vec![conjunct]))?);
                    id = self.join(rest);
                }
                None => here.push(conjunct),
            }
        }
        // Cheap tests first. Thresholds last, so that nothing above them reads their values.
        here.sort_by_key(|it| (it.threshold.is_some(), !it.formula.patterns.is_empty(), it.formula.reads_clock));
        self.pair_bounds(&mut here);
        id = self.screen(id, &here)?;
        // A search goes before them all, since only right above its scan can it use an index.
        here.retain(|it| self.search(id, &it.formula).map(|searched| id = searched).is_none());
        for Conjunct { formula, threshold } in here {
            let (input, condition) = self.decorrelate(id, formula)?;
            let (input, condition) = self.drawing_on(input, condition);
            let window = self.is_timed(&condition).then(|| self.window(input, None, &condition)).flatten();
            id = window.unwrap_or_else(|| {
                let probed = if condition.patterns.is_empty() { Slots::default() } else { condition.mentioned.clone() };
                let input = self.probed_by_changes(input, &probed);
                self.add(Filter { input, condition, threshold })
            });
        }
        Ok(id)
    }

    /// The node with copies of the thresholds that stand above it next to the data.
    fn screen(&mut self, id: NodeId, above: &[Conjunct]) -> Result<NodeId> {
        // A stage between the two would have a partition for each threshold.
        if !above.iter().all(|it| self.is_plain(&it.formula) && !it.is_screen()) {
            return Ok(id);
        }
        let screens = above.iter().filter_map(|Conjunct { formula, threshold }| {
            let threshold = Threshold { is_screen: true, other_end: None, ..threshold.clone()? };
            Some(Conjunct { formula: formula.clone(), threshold: Some(threshold) })
        });
        Ok(self.lower(id, screens.collect())?.0)
    }

    /// Places in the node's inputs the conjuncts that they can take. Returns the new node, and the other conjuncts.
    fn lower(&mut self, id: NodeId, conjuncts: Vec<Conjunct>) -> Result<(NodeId, Vec<Conjunct>)> {
        let (mut below, mut here) = (Vec::<Vec<Conjunct>>::new(), Vec::new());
        for conjunct in conjuncts {
            let takers = self.takers(id, &conjunct);
            if takers.is_empty() {
                here.push(conjunct);
                continue;
            }
            below.resize(below.len().max(takers.end), Vec::new());
            below[takers].iter_mut().for_each(|conjuncts| conjuncts.push(conjunct.clone()));
        }
        Ok((if below.is_empty() { id } else { self.nested(|this| this.place_below(id, below))? }, here))
    }

    /// The places of the inputs that can test the conjunct in the node's stead.
    fn takers(&self, id: NodeId, conjunct: &Conjunct) -> std::ops::Range<usize> {
        let (node, formula) = (&self.plan[id], &conjunct.formula);
        let (inputs, needed) = (node.operator().inputs(), &formula.mentioned & &node.possible);
        if !formula.patterns.is_empty() || formula.random || needed.is_empty() {
            return 0..0;
        }
        // A threshold is tried as late as can be, once other constants have ruled out most views.
        let is_search = self.sought(formula).is_some();
        let waits =
            self.purpose == Purpose::View && !formula.parameters.is_empty() && !conjunct.is_screen() && !is_search;
        let takes = |place: usize| {
            let input = &self.plan[inputs[place]];
            let uncertain = &needed - &input.certain;
            let is_bound_later = || match &node.op {
                Op::Extend(extend) => uncertain.contains(extend.target),
                _ if inputs.len() > MOST_EXAMINED => true,
                _ => (0..inputs.len())
                    .any(|other| other != place && self.plan[inputs[other]].possible.intersects(&uncertain)),
            };
            !matches!(input.op, Op::Alias(_))
                && needed.is_subset(&input.possible)
                && (uncertain.is_empty() || !is_bound_later())
        };
        let taker = match node.op {
            Op::Union(_) if !waits && !self.is_timed(formula) && inputs.len() <= MOST_BRANCHES => {
                return 0..inputs.len();
            }
            Op::Join(_) if !waits => (0..inputs.len()).find(|&place| takes(place)),
            // The other operators would bind a screen's parameter to each of its values.
            _ if conjunct.is_screen() => None,
            // It passes another filter only to get further, which keeps them in the order that they were given.
            Op::Filter(_) if !waits && matches!(self.plan[inputs[0]].op, Op::Join(_) | Op::Optional(_)) => Some(0),
            Op::Filter(_) if is_search => takes(0).then_some(0),
            Op::Optional(_) | Op::Minus(_) | Op::Extend(_) => takes(0).then_some(0),
            _ => None,
        };
        taker.map_or(0..0, |place| place..place + 1)
    }

    /// Tells the first threshold of a later one that bounds the same variable from the other side.
    fn pair_bounds(&self, conjuncts: &mut [Conjunct]) {
        let mut thresholds = conjuncts.iter_mut().filter_map(|conjunct| conjunct.threshold.as_mut());
        let Some(first) = thresholds.next() else { return };
        let opposes = |other: &&mut Threshold| {
            self.plan[other.value] == self.plan[first.value]
                && first.is_lower_bound().is_some_and(|lower| other.is_lower_bound() == Some(!lower))
        };
        first.other_end = thresholds.find(opposes).map(|other| other.parameter);
    }

    /// A copy of the node whose first inputs are filtered.
    fn place_below(&mut self, id: NodeId, below: Vec<Vec<Conjunct>>) -> Result<NodeId> {
        let mut inputs = self.plan[id].operator().inputs().to_vec();
        for (input, conjuncts) in inputs.iter_mut().zip(below) {
            *input = self.place(*input, conjuncts)?;
        }
        let op: Op = match (&self.plan[id].op, inputs.as_slice()) {
            (Op::Optional(optional), &[left, right]) => {
                Optional { inputs: [left, right], condition: optional.condition.clone() }.into()
            }
            (Op::Minus(minus), &[left, right]) => {
                Minus { inputs: [left, right], variables: minus.variables.clone() }.into()
            }
            (Op::Extend(extend), &[input]) => {
                Extend { input, target: extend.target, value: extend.value.clone() }.into()
            }
            (Op::Filter(filter), &[input]) => {
                Filter { input, condition: filter.condition.clone(), threshold: filter.threshold.clone() }.into()
            }
            (Op::Union(_), _) => Union { inputs }.into(),
            _ => return Ok(self.join(inputs)),
        };
        Ok(self.add(op))
    }
}
