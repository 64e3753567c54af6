//! DELETE and INSERT with WHERE: <https://www.w3.org/TR/sparql11-update/#deleteInsert>.

use oxiri::Iri;
use spargebra::algebra::GraphPattern;
use spargebra::term::{GraphNamePattern, GroundQuadPattern, QuadPattern};

use super::terms::Made;
use super::{Compiler, Options, Purpose};
use crate::Result;
use crate::engine::operators::{Join, Op};
use crate::engine::plan::NodeId;
use crate::engine::row::{IndexMap, Operand};
use crate::engine::slots::Slot;
use crate::engine::update::{Factor, Modify, QuadTemplate};
use crate::rdf::Term;

/// Compiles one operation. `options` has the dataset, so USING is not looked at here.
pub fn compile_modify(
    delete: &[GroundQuadPattern],
    insert: &[QuadPattern],
    pattern: &GraphPattern,
    base: Option<&Iri<String>>,
    options: &Options<'_>,
) -> Result<Modify> {
    let (mut compiler, (delete, insert, made)) = Compiler::run(options, base, |compiler| {
        compiler.is_clock_fixed = true;
        compiler.plan.root = compiler.pattern(pattern)?;
        compiler.plan.columns = compiler.plan[compiler.plan.root].possible.iter().collect();
        let mut made = Made::default();
        let delete = delete.iter().map(|quad| {
            let [subject, object] = [&quad.subject, &quad.object].map(|term| compiler.deleted_term(term, &mut made));
            [subject, compiler.unlifted(&quad.predicate), object, compiler.template_graph(&quad.graph_name)]
        });
        let delete = delete.collect();
        let insert = insert.iter().map(|quad| {
            let [subject, object] =
                [&quad.subject, &quad.object].map(|term| compiler.template_term(term, &mut made, Compiler::constant));
            [subject, compiler.unlifted(&quad.predicate), object, compiler.template_graph(&quad.graph_name)]
        });
        Ok((delete, insert.collect(), made))
    })?;
    let (blank_nodes, triple_terms) = (made.blank_nodes.into_values().collect::<Vec<_>>(), made.triple_terms);
    let whole = Factor { node: compiler.plan.root, templates: [delete, insert] };
    let is_view = compiler.purpose == Purpose::View;
    if is_view {
        compiler.plan.find_live_slots();
    }
    let view = is_view.then(|| compiler.arguments.iter().map(|(term, _)| term.clone()).collect());
    let may_split = blank_nodes.is_empty() && triple_terms.is_empty() && !is_view;
    let factors = if may_split { compiler.factorise(whole) } else { vec![whole] };
    compiler.find_bounds(&factors.iter().map(|factor| factor.node).collect::<Vec<_>>());
    Ok(Modify { plan: compiler.plan.into(), factors, blank_nodes, triple_terms, view })
}

/// Sets of slots that belong together.
struct Classes(Vec<Slot>);

impl Classes {
    fn representative(&mut self, mut slot: Slot) -> Slot {
        while self.0[slot] != slot {
            self.0[slot] = self.0[self.0[slot]];
            slot = self.0[slot];
        }
        slot
    }

    /// Puts the slots in one class, and returns its representative.
    fn unite(&mut self, mut slots: impl Iterator<Item = Slot>) -> Option<Slot> {
        let first = self.representative(slots.next()?);
        for slot in slots {
            let other = self.representative(slot);
            self.0[other] = first;
        }
        Some(first)
    }
}

impl<'q> Compiler<'q> {
    /// Splits a join into the parts that neither a variable nor a template connects.
    fn factorise(&mut self, whole: Factor) -> Vec<Factor> {
        let (plan, root) = (&self.plan, &self.plan[whole.node]);
        let Op::Join(join) = &root.op else { return vec![whole] };
        let variables = |template: &QuadTemplate| {
            template
                .iter()
                .filter_map(Operand::slot)
                .filter(|&slot| root.possible.contains(slot))
                .collect::<Vec<_>>()
                .into_iter()
        };
        let mut classes = Classes((0..plan.width).collect());
        join.inputs.iter().for_each(|&input| _ = classes.unite(plan[input].possible.iter()));
        whole.templates.iter().flatten().for_each(|template| _ = classes.unite(variables(template)));
        // Inputs and templates without variables make a part of their own, under `None`.
        let mut parts = IndexMap::<_, (Vec<NodeId>, [Vec<QuadTemplate>; 2])>::default();
        for &input in &join.inputs {
            parts.entry(classes.unite(plan[input].possible.iter())).or_default().0.push(input);
        }
        if parts.len() < 2 {
            return vec![whole];
        }
        for (side, templates) in whole.templates.into_iter().enumerate() {
            templates
                .into_iter()
                .for_each(|it| parts.entry(classes.unite(variables(&it))).or_default().1[side].push(it));
        }
        parts.into_values().map(|(inputs, templates)| Factor { node: self.add(Join { inputs }), templates }).collect()
    }

    fn template_graph(&mut self, graph: &'q GraphNamePattern) -> Operand {
        match graph {
            GraphNamePattern::DefaultGraph => Operand::Constant(Term::default_graph().clone()),
            GraphNamePattern::NamedNode(iri) => self.constant(iri.into()),
            GraphNamePattern::Variable(variable) => Operand::Slot(self.variable(variable)),
        }
    }
}
