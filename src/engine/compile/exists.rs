//! An EXISTS whose FILTER reads the outer row, as a join of the two.
//!
//! As written, each outer row scans the pattern, and each change of the pattern rechecks the outer rows. With the
//! conditions lifted out of it, the pattern no longer depends on the outer row and can be kept in a table.

use super::filter::Conjunct;
use super::topology::MOST_EXAMINED;
use super::{Compiler, Purpose};
use crate::Result;
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::Op;
use crate::engine::plan::NodeId;
use crate::engine::slots::Slots;

impl Compiler<'_> {
    /// The input and the formula, changed so that each EXISTS is a probe of a table where that helps.
    pub(super) fn decorrelate(&mut self, mut input: NodeId, formula: Formula) -> Result<(NodeId, Formula)> {
        if formula.patterns.is_empty() || formula.patterns.len() > MOST_EXAMINED || !self.outer.is_empty() {
            return Ok((input, formula));
        }
        let mut pending = vec![formula.root];
        while let Some(id) = pending.pop() {
            pending.extend(self.plan[id].operands());
            if let Expression::Exists(pattern) = self.plan[id]
                && let Some((extended, test)) = self.as_probe(input, pattern)?
            {
                input = extended;
                self.replace_expression(id, test);
            }
        }
        Ok((input, self.formula_at(formula.root)))
    }

    /// The input with what the test needs bound in its rows, and a test that stands for EXISTS.
    fn as_probe(&mut self, left: NodeId, pattern: NodeId) -> Result<Option<(NodeId, Expression)>> {
        let Some((right, conjuncts)) = self.detach(left, pattern) else {
            let may_pay = self.purpose != Purpose::View && self.is_own_star(pattern, &self.plan[left].possible);
            return Ok(may_pay.then(|| (left, Expression::Exists(self.kept_whole(pattern)))));
        };
        let (between, own) = self.between_and_own([left, right], conjuncts);
        let is_timed = between.iter().any(|it| self.is_timed(&it.formula));
        let inequality = self.inequality_among([left, right], &between, None);
        if !is_timed && inequality.is_none() && self.link_by_values([left, right], &between)[1] == right {
            return Ok(None);
        }
        for conjunct in own.iter().chain(&between) {
            self.unscheduled.remove(&conjunct.formula.root);
        }
        let sides = [left, self.place(right, own)?];
        if is_timed {
            let [left, right] = self.over_outer_values(sides, between)?;
            return Ok(Some((left, Expression::Exists(right))));
        }
        let sides @ [left, right] = self.link_by_values(sides, &between);
        if let Some(inequality) = inequality {
            let mark = self.fresh_slot();
            return Ok(Some((self.nearest(sides, &between, inequality, Some(mark)), Expression::Bound(mark))));
        }
        let right = self.probed(right, &self.plan[left].possible.clone());
        let condition = self.all_of(&between);
        Ok(Some((left, Expression::Exists(self.filter_with(right, condition)))))
    }

    /// Whether the pattern joins properties of one subject that the outer row does not bind, as `?o :by ?s ; :at ?t` does for `?s`.
    ///
    /// Each outer row may walk many such subjects in vain, while a table of them all has about as many rows as the rarest property.
    fn is_own_star(&self, pattern: NodeId, outer: &Slots) -> bool {
        let scans = self.scans_in(&[pattern]);
        let Some(subject) = scans.first().and_then(|scan| scan.triple[0].slot()) else { return false };
        let is_property = |&input: &NodeId| match &self.plan[input].op {
            Op::Filter(filter) => self.is_plain(&filter.condition) && matches!(self.plan[filter.input].op, Op::Scan(_)),
            op => matches!(op, Op::Scan(_)),
        };
        self.join_inputs(pattern).is_some_and(|inputs| inputs.iter().all(is_property))
            && scans.iter().all(|scan| scan.triple[0].slot() == Some(subject))
            && !outer.contains(subject)
            && self.is_self_contained(pattern, outer)
    }

    /// The pattern without the filters that depend on a row of `outer`, and their conditions, if nothing else in it does.
    fn detach(&mut self, outer: NodeId, pattern: NodeId) -> Option<(NodeId, Vec<Conjunct>)> {
        let (outer, whole) = (&self.plan[outer], &self.plan[pattern]);
        let (mut inputs, mut conjuncts, mut pending) = (Vec::new(), Vec::new(), vec![pattern]);
        while let Some(id) = pending.pop() {
            let node = &self.plan[id];
            match &node.op {
                _ if !node.sensitive.intersects(&outer.possible) => inputs.push(id),
                Op::Join(join) => pending.extend(join.inputs.iter().rev()),
                // Higher up, the condition must see no variable that it does not see here.
                Op::Filter(filter)
                    if !filter.condition.random && (&node.hidden & &whole.possible).is_subset(&outer.certain) =>
                {
                    let conjunct = Conjunct { formula: filter.condition.clone(), threshold: filter.threshold.clone() };
                    conjuncts.extend((!conjunct.is_screen()).then_some(conjunct));
                    pending.push(filter.input);
                }
                _ => return None,
            }
        }
        if conjuncts.is_empty() || conjuncts.len() + inputs.len() > MOST_EXAMINED {
            return None;
        }
        conjuncts.reverse();
        let (outer, rest) = (outer.possible.clone(), self.rejoin(inputs));
        self.is_self_contained(rest, &outer).then_some((rest, conjuncts))
    }

    /// The inputs of a join that a condition with EXISTS needs, and the others, where it pays to test those few alone.
    ///
    /// It does if the rows that are tested may have to be kept in a table, or if they are those of a product.
    pub(super) fn tested_part(&self, id: NodeId, formula: &Formula) -> Option<[Vec<NodeId>; 2]> {
        let is_candidate = !formula.patterns.is_empty() && !formula.random && self.outer.is_empty();
        let (inputs, join) = (self.join_inputs(id).filter(|_| is_candidate)?, &self.plan[id]);
        let compared = formula.patterns.iter().fold(Slots::default(), |all, &it| &all | &self.plan[it].sensitive);
        let compared = &compared & &join.possible;
        let needed = &(&formula.mentioned & &join.possible) | &(&formula.parameters & &join.parameters);
        // A value that is compared, such as a time, is more particular to a row than one that is shared, such as a sensor.
        let first = compared.iter().min_by_key(|&slot| self.binding(&inputs, slot).count());
        let start =
            self.binding(&inputs, first.or(needed.iter().next())?).min_by_key(|&place| self.arity(inputs[place]))?;
        let mut ways = self.ways(&inputs, &self.plan[inputs[start]].possible);
        ways.iter_mut().flatten().filter(|(distance, _)| *distance == 0).for_each(|way| way.1 = start);
        let (mut is_taken, mut is_product) = (vec![false; inputs.len()], false);
        is_taken[start] = true;
        for slot in needed.iter() {
            let cost = |&place: &usize| {
                (!is_taken[place], ways[place].map_or(usize::MAX, |(distance, _)| distance), self.arity(inputs[place]))
            };
            let mut place = self.binding(&inputs, slot).min_by_key(cost)?;
            is_product |= ways[place].is_none() && !join.parameters.contains(slot);
            while !std::mem::replace(&mut is_taken[place], true) {
                place = ways[place].map_or(place, |(_, previous)| previous);
            }
        }
        let parts = [true, false].map(|taken| {
            inputs.iter().zip(&is_taken).filter(|(_, is)| **is == taken).map(|(&input, _)| input).collect::<Vec<_>>()
        });
        let pays = (is_product || first.is_some()) && !parts[1].is_empty();
        (pays && self.stand_alone(&parts[0])).then_some(parts)
    }

    /// The places of the inputs that bind a variable in each row, or that use a parameter.
    fn binding(&self, inputs: &[NodeId], slot: usize) -> impl Iterator<Item = usize> {
        (0..inputs.len()).filter(move |&place| {
            let node = &self.plan[inputs[place]];
            node.parameters.contains(slot) || (node.certain.contains(slot) && !matches!(node.op, Op::Alias(_)))
        })
    }

    fn arity(&self, id: NodeId) -> usize {
        self.plan[id].possible.iter().count()
    }
}
