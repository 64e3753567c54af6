//! Graph patterns: <https://www.w3.org/TR/sparql11-query/#sparqlAlgebra>.

use spargebra::algebra::{self, GraphPattern};
use spargebra::term::{GroundTerm, NamedNodePattern, TriplePattern, Variable};

use super::{Compiler, Purpose};
use crate::engine::expression::Formula;
use crate::engine::operators::{Alias, Extend, Graphs, Join, Minus, Op, Optional, Scan, Service, Union, Values};
use crate::engine::parameters::MOST_PARAMETERS;
use crate::engine::plan::NodeId;
use crate::engine::row::{IndexSet, Operand};
use crate::engine::slots::{Slot, Slots};
use crate::rdf::{Term, Tuple};
use crate::sparql::{Written, certain_variables, write_group};
use crate::{Error, Result};

/// The leaves of a tree of one binary operator, from left to right.
pub(super) fn flatten<'a, T>(root: &'a T, split: impl Fn(&'a T) -> Option<[&'a T; 2]>) -> Vec<&'a T> {
    let (mut leaves, mut pending) = (Vec::new(), vec![root]);
    while let Some(item) = pending.pop() {
        match split(item) {
            Some([left, right]) => pending.extend([right, left]),
            None => leaves.push(item),
        }
    }
    leaves
}

impl<'q> Compiler<'q> {
    /// A node for the pattern, each of whose rows names the active graph if that is a variable.
    pub(super) fn pattern(&mut self, pattern: &'q GraphPattern) -> Result<NodeId> {
        let node = self.operand_of_join(pattern)?;
        Ok(self.in_each_graph(node))
    }

    pub(super) fn in_each_graph(&mut self, node: NodeId) -> NodeId {
        match self.graph_variable().filter(|&graph| !self.plan[node].certain.contains(graph)) {
            Some(graph) => {
                let graphs = self.add(Graphs { name: Operand::Slot(graph) });
                self.join([node, graphs])
            }
            None => node,
        }
    }

    fn operand_of_join(&mut self, pattern: &'q GraphPattern) -> Result<NodeId> {
        self.nested(|this| match pattern {
            GraphPattern::Bgp { patterns } => {
                let scans = patterns.iter().map(|triple| this.check_size().map(|()| this.triple(triple)));
                let scans: Result<Vec<_>> = scans.collect();
                Ok(this.join(scans?))
            }
            GraphPattern::Path { subject, path, object } => {
                let mut nested = Vec::new();
                let ends = [subject, object].map(|end| this.operand(end, &mut nested));
                this.path(path, ends).map(|node| this.unpacked(node, nested))
            }
            GraphPattern::Join { .. } => {
                let parts = flatten(pattern, |part| match part {
                    GraphPattern::Join { left, right } => Some([left, right]),
                    _ => None,
                });
                let pinned = this.pinned_by(&parts);
                let inputs = parts.into_iter().map(|part| {
                    if matches!(part, GraphPattern::Path { .. }) {
                        this.pinned.clone_from(&pinned);
                    }
                    let input = this.operand_of_join(part);
                    this.pinned.clear();
                    input
                });
                let inputs: Result<Vec<_>> = inputs.collect();
                Ok(this.join(inputs?))
            }
            GraphPattern::Union { .. } => {
                let parts = flatten(pattern, |part| match part {
                    GraphPattern::Union { left, right } => Some([left, right]),
                    _ => None,
                });
                let inputs: Result<Vec<_>> = parts.into_iter().map(|part| this.pattern(part)).collect();
                Ok(this.add(Union { inputs: inputs? }))
            }
            GraphPattern::LeftJoin { left, right, expression } => this.optional(left, right, expression.as_ref()),
            GraphPattern::Minus { left, right } => {
                let (left, right) = (this.pattern(left)?, this.pattern(right)?);
                let variables = &this.plan[right].possible - &this.graph_variable().into_iter().collect();
                let left = this.probed_by_changes(left, &variables);
                Ok(this.add(Minus { inputs: [left, right], variables }))
            }
            GraphPattern::Filter { .. } => {
                let (input, conjuncts) = this.unplaced(pattern)?;
                this.place(input, conjuncts)
            }
            GraphPattern::Extend { inner, variable, expression } => {
                let input = this.pattern(inner)?;
                let mut target = this.variable(variable);
                if this.plan[input].possible.contains(target) {
                    let key = this.fresh_slot();
                    this.unnamed.insert(key);
                    this.rebound.insert(std::mem::replace(&mut target, key), key);
                }
                this.extend(input, target, expression)
            }
            GraphPattern::Graph { name, inner } => this.graph(name, inner),
            GraphPattern::Values { variables, bindings } => this.values(variables, bindings),
            GraphPattern::Group { inner, variables, aggregates } => this.group(inner, variables, aggregates),
            GraphPattern::Service { name, inner, silent } => Ok(this.service(name, inner, *silent)),
            GraphPattern::Lateral { .. } => {
                Err(Error::Invalid("LATERAL is not SPARQL 1.2 and is not supported".into()))
            }
            GraphPattern::OrderBy { .. }
            | GraphPattern::Project { .. }
            | GraphPattern::Distinct { .. }
            | GraphPattern::Reduced { .. }
            | GraphPattern::Slice { .. } => Ok(this.select(pattern, false)?.node),
        })
    }

    /// The variables that a VALUES of one row, or a BIND, among the parts of a view's join sets to a constant.
    fn pinned_by(&mut self, parts: &[&'q GraphPattern]) -> Vec<(Slot, Term)> {
        let mut pinned = Vec::new();
        for part in parts.iter().filter(|_| self.purpose == Purpose::View) {
            match part {
                GraphPattern::Values { variables, bindings } if bindings.len() == 1 => {
                    let row = variables.iter().zip(&bindings[0]);
                    pinned.extend(row.filter_map(|(variable, value)| Some((variable, Term::from(value.as_ref()?)))));
                }
                GraphPattern::Extend { variable, expression, .. } => {
                    pinned.extend(super::expression::constant(expression).map(|value| (variable, value)));
                }
                _ => {}
            }
        }
        pinned.into_iter().take(MOST_PARAMETERS).map(|(variable, value)| (self.variable(variable), value)).collect()
    }

    fn triple(&mut self, triple: &'q TriplePattern) -> NodeId {
        let mut nested = Vec::new();
        let (subject, predicate) = (self.operand(&triple.subject, &mut nested), self.unlifted(&triple.predicate));
        let object = self.operand(&triple.object, &mut nested);
        let scan = self.scan([subject, predicate, object]);
        self.unpacked(scan, nested)
    }

    pub(super) fn scan(&mut self, triple: [Operand; 3]) -> NodeId {
        self.add(Scan { triple, graph: self.graph.clone(), bounds: Vec::new() })
    }

    pub(super) fn join(&mut self, parts: impl IntoIterator<Item = NodeId>) -> NodeId {
        let mut inputs = Vec::new();
        for part in parts {
            match &self.plan[part].op {
                // Copying a long list at every step of a long chain would take quadratic time.
                Op::Join(join) if join.inputs.len() <= 64 => inputs.extend_from_slice(&join.inputs),
                _ => inputs.push(part),
            }
        }
        if let [only] = inputs[..] {
            return only;
        }
        if inputs.iter().any(|&input| !self.plan[input].computed.is_empty()) {
            let (mut seen, mut shared) = (Slots::default(), Slots::default());
            for &input in inputs.iter().filter(|&&input| !matches!(self.plan[input].op, Op::Alias(_))) {
                shared |= &(&seen & &self.plan[input].possible);
                seen |= &self.plan[input].possible;
            }
            inputs.iter_mut().for_each(|input| *input = self.probed(*input, &shared));
        }
        self.add(Join { inputs })
    }

    /// The node, in a table if it will be probed on a value that it computes. Each probe would otherwise compute all rows.
    pub(super) fn probed(&mut self, id: NodeId, slots: &Slots) -> NodeId {
        let may_be_kept = || self.outer.is_empty() || self.is_self_contained(id, &self.outer);
        if !self.plan[id].computed.intersects(slots) || !may_be_kept() {
            return id;
        }
        self.kept(id)
    }

    /// As [`Self::probed`], where only a push probes.
    pub(super) fn probed_by_changes(&mut self, id: NodeId, slots: &Slots) -> NodeId {
        if self.purpose == Purpose::View { self.probed(id, slots) } else { id }
    }

    pub(super) fn with_alias(&mut self, input: NodeId, target: Slot, source: Operand) -> NodeId {
        let alias = self.add(Alias { target, source });
        self.join([input, alias])
    }

    fn optional(
        &mut self,
        left: &'q GraphPattern,
        right: &'q GraphPattern,
        condition: Option<&'q algebra::Expression>,
    ) -> Result<NodeId> {
        let (left, right) = (self.pattern(left)?, self.pattern(right)?);
        let ([left, right], condition) = match condition {
            Some(condition) => self.optional_condition(left, right, condition)?,
            None => ([left, right], None),
        };
        let right = self.probed(right, &self.plan[left].possible.clone());
        let left = self.probed_by_changes(left, &self.plan[right].possible.clone());
        Ok(self.add(Optional { inputs: [left, right], condition }))
    }

    pub(super) fn extend(&mut self, input: NodeId, target: Slot, value: &'q algebra::Expression) -> Result<NodeId> {
        self.check_size()?;
        let source = match value {
            algebra::Expression::Variable(variable) => {
                let slot = self.variable(variable);
                let plain = self.plan[input].certain.contains(slot) && !self.clock_variables.contains_key(&slot);
                plain.then_some(Operand::Slot(slot))
            }
            _ => super::expression::constant(value).map(|term| self.lift(term)),
        };
        if let Some(source) = source {
            let node = self.with_alias(input, target, source);
            return Ok(self.same_rows(input, node));
        }
        let value = self.formula(value, &[input])?;
        let (decorrelated, value) = self.decorrelate(input, value)?;
        let input = self.same_rows(input, decorrelated);
        Ok(self.extend_by(input, target, value))
    }

    pub(super) fn extend_by(&mut self, input: NodeId, target: Slot, value: Formula) -> NodeId {
        let (input, value) = self.drawing_on(input, value);
        let timed = self.is_timed(&value);
        let node = timed.then(|| self.bind_with_clock(input, target, &value)).flatten().unwrap_or_else(|| {
            let input = if value.patterns.is_empty() { input } else { self.probed_by_changes(input, &value.mentioned) };
            self.add(Extend { input, target, value })
        });
        self.same_rows(input, node)
    }

    fn same_rows(&mut self, input: NodeId, node: NodeId) -> NodeId {
        self.identities.extend(self.identities.get(&input).cloned().map(|identity| (node, identity)));
        node
    }

    fn graph(&mut self, name: &'q NamedNodePattern, inner: &'q GraphPattern) -> Result<NodeId> {
        // The inner pattern does not see the graph's variable as bound, so in general the graph has a slot of its own.
        let (active, variable) = match (self.unlifted(name), inner) {
            (Operand::Constant(iri), _) => (self.lift(iri), None),
            (constant, _) if self.plan.is_constant(&constant) => (constant, None),
            (variable, GraphPattern::Bgp { .. }) => (variable, None),
            (Operand::Slot(variable), _) => (Operand::Slot(self.fresh_slot()), Some(variable)),
        };
        let enclosing = self.graph.replace(active.clone());
        let node = self.pattern(inner);
        self.graph = enclosing;
        let node = node?;
        Ok(match variable {
            Some(variable) => self.with_alias(node, variable, active),
            None if !self.plan.is_constant(&active) || self.needs_quad_in(node, &active) => node,
            None => {
                let exists = self.add(Graphs { name: active });
                self.join([node, exists])
            }
        })
    }

    /// Whether the node plainly has no rows while the graph is empty.
    fn needs_quad_in(&self, node: NodeId, graph: &Operand) -> bool {
        let mut pending = vec![node];
        while let Some(id) = pending.pop() {
            match &self.plan[id].op {
                Op::Scan(scan) if scan.graph.as_ref() == Some(graph) => return true,
                Op::Join(join) => pending.extend(&join.inputs),
                Op::Union(_) => {}
                op => pending.extend(op.operator().inputs().first()),
            }
        }
        false
    }

    fn values(&mut self, variables: &'q [Variable], bindings: &[Vec<Option<GroundTerm>>]) -> Result<NodeId> {
        let slots: Vec<_> = variables.iter().map(|variable| self.variable(variable)).collect();
        if let [row] = bindings {
            let bound =
                slots.into_iter().zip(row).filter_map(|(target, value)| Some((target, Term::from(value.as_ref()?))));
            let aliases: Result<Vec<_>> = bound
                .map(|(target, value)| {
                    let source = self.lift(value);
                    self.check_size().map(|()| self.add(Alias { target, source }))
                })
                .collect();
            return Ok(self.join(aliases?));
        }
        let row = |row: &Vec<Option<GroundTerm>>| -> Tuple {
            row.iter().map(|value| value.as_ref().map(Term::from)).collect()
        };
        Ok(self.add(Values::new(slots, bindings.iter().map(row).collect())))
    }

    fn service(&mut self, name: &'q NamedNodePattern, inner: &'q GraphPattern, silent: bool) -> NodeId {
        self.polled_because = Some("it uses SERVICE, and the endpoint does not report changes");
        // spargebra walks the pattern by recursion.
        let (in_scope, certain, Written { text: pattern, needs_base }) = stacker::grow(256 << 20, || {
            let mut in_scope = IndexSet::default();
            inner.on_in_scope_variable(|variable| in_scope.extend([variable]));
            (in_scope, certain_variables(inner), write_group(inner))
        });
        let variables =
            in_scope.into_iter().map(|variable| (variable.as_str().into(), self.variable(variable))).collect();
        let certain = certain.into_iter().map(|variable| self.variable(variable)).collect();
        let endpoint = self.unlifted(name);
        let prologue = self.base.filter(|_| needs_base).map(|base| format!("BASE <{base}> ")).unwrap_or_default();
        let limit = if let GraphPattern::Slice { length, .. } = inner { *length } else { None };
        self.add(Service { endpoint, prologue, pattern, limit, variables, certain, silent })
    }
}
