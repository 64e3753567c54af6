//! Property paths: <https://www.w3.org/TR/sparql11-query/#PropertyPathPatterns>.

use spargebra::algebra::PropertyPathExpression as Path;

use super::Compiler;
use super::pattern::flatten;
use crate::Result;
use crate::engine::expression::Expression;
use crate::engine::operators::{Alias, Nodes, Union};
use crate::engine::plan::NodeId;
use crate::engine::row::Operand;
use crate::engine::scalar::Comparison;
use crate::engine::slots::{Slot, Slots};
use crate::engine::stages::{Closure, Stage, StageKind};

/// Subject and object.
type Ends = [Operand; 2];

/// Whether the path joins a constant to itself even if the graph does not have it.
fn matches_any_constant(path: &Path) -> bool {
    let mut pending = vec![path];
    while let Some(path) = pending.pop() {
        match path {
            Path::ZeroOrMore(_) | Path::ZeroOrOne(_) => return true,
            Path::Reverse(inner) | Path::OneOrMore(inner) => pending.push(inner),
            Path::Alternative(left, right) => pending.extend([&**left, right]),
            Path::NamedNode(_) | Path::Sequence(..) | Path::NegatedPropertySet(_) => {}
        }
    }
    false
}

impl<'q> Compiler<'q> {
    pub(super) fn path(&mut self, path: &'q Path, [subject, object]: Ends) -> Result<NodeId> {
        self.nested(|this| match path {
            Path::NamedNode(predicate) => Ok(this.scan([subject, Operand::Constant(predicate.into()), object])),
            Path::Reverse(inner) => this.path(inner, [object, subject]),
            Path::Sequence(..) => {
                let steps =
                    flatten(path, |it| if let Path::Sequence(left, right) = it { Some([left, right]) } else { None });
                let mut stops = vec![subject];
                stops.extend((1..steps.len()).map(|_| Operand::Slot(this.fresh_slot())));
                stops.push(object);
                let step = |(step, ends): (&'q Path, &[Operand])| this.path(step, [ends[0].clone(), ends[1].clone()]);
                let steps: Result<Vec<_>> = steps.into_iter().zip(stops.windows(2)).map(step).collect();
                Ok(this.join(steps?))
            }
            Path::Alternative(..) => {
                let ways =
                    flatten(
                        path,
                        |it| if let Path::Alternative(left, right) = it { Some([left, right]) } else { None },
                    );
                let ways: Result<_> =
                    ways.into_iter().map(|way| this.path(way, [subject.clone(), object.clone()])).collect();
                Ok(this.add(Union { inputs: ways? }))
            }
            Path::NegatedPropertySet(excluded) => {
                let predicate = Operand::Slot(this.fresh_slot());
                let scan = this.scan([subject, predicate.clone(), object]);
                let excluded = excluded.iter().map(|iri| Operand::Constant(iri.into()));
                let excluded = excluded.map(|iri| this.put(Expression::Operand(iri))).collect();
                let predicate = this.put(Expression::Operand(predicate));
                Ok(this.unless(scan, Expression::In(predicate, excluded)))
            }
            Path::OneOrMore(inner) if !matches_any_constant(inner) => this.repeated(inner, [subject, object]),
            Path::OneOrMore(inner) | Path::ZeroOrMore(inner) => {
                let longer = this.repeated(inner, [subject.clone(), object.clone()])?;
                Ok(this.or_zero_length(longer, [subject, object]))
            }
            Path::ZeroOrOne(inner) => {
                let mut once = this.path(inner, [subject.clone(), object.clone()])?;
                if !matches!(**inner, Path::NamedNode(_)) {
                    let ends: Slots = [&subject, &object].into_iter().filter_map(Operand::slot).collect();
                    let columns = (&ends - &this.plan.parameters).iter().chain(this.graph_variable()).collect();
                    once = this.read(this.stage(once, StageKind::Distinct, columns));
                }
                Ok(this.or_zero_length(once, [subject, object]))
            }
        })
    }

    fn unless(&mut self, input: NodeId, test: Expression) -> NodeId {
        let test = self.put(test);
        self.filter_by(input, Expression::Not(test))
    }

    /// The distinct pairs of `longer` and of the path of length zero, each once.
    fn or_zero_length(&mut self, longer: NodeId, ends: Ends) -> NodeId {
        let [subject, object] = ends.clone().map(|end| self.put(Expression::Operand(end)));
        let longer = self.unless(longer, Expression::Compare(Comparison::SameTerm, subject, object));
        let zero = match ends.each_ref().map(|end| self.variable_end(end)) {
            [Some(subject), Some(object)] => {
                let is_outer = |end: &Slot| self.graph_variable().is_some() && self.outer.contains(*end);
                let outer = [subject, object].into_iter().filter(is_outer).collect();
                self.add(Nodes { ends: [subject, object], graph: self.graph.clone(), outer })
            }
            [subject, object] => {
                let target = subject.or(object).unwrap_or_else(|| self.fresh_slot());
                let constants = ends.into_iter().filter(|end| end.slot() != Some(target));
                let aliases: Vec<_> = constants.map(|source| self.add(Alias { target, source })).collect();
                let zero = self.join(aliases);
                self.in_each_graph(zero)
            }
        };
        self.add(Union { inputs: vec![zero, longer] })
    }

    fn variable_end(&self, end: &Operand) -> Option<Slot> {
        end.slot().filter(|_| !self.plan.is_constant(end))
    }

    /// The distinct pairs that one or more steps join.
    fn repeated(&mut self, mut step: &'q Path, [subject, object]: Ends) -> Result<NodeId> {
        // The caller adds any path of length zero.
        while let Path::ZeroOrMore(inner) | Path::OneOrMore(inner) | Path::ZeroOrOne(inner) = step {
            step = inner;
        }
        // Between two variables a view would keep every pair, though only those from one node can join.
        let pin = |end: &Operand| self.pinned.iter().find(|&&(slot, _)| end.slot() == Some(slot)).cloned();
        if !self.plan.is_constant(&subject)
            && !self.plan.is_constant(&object)
            && let Some((slot, term)) = pin(&subject).or_else(|| pin(&object))
        {
            let constant = self.lift(term);
            let ends = [subject, object].map(|end| if end.slot() == Some(slot) { constant.clone() } else { end });
            let pairs = self.repeated(step, ends)?;
            return Ok(self.with_alias(pairs, slot, constant));
        }
        let [from, to] = [self.fresh_slot(), self.fresh_slot()];
        let from_the_object = self.plan.is_constant(&object) && !self.plan.is_constant(&subject);
        let (ends, edge) =
            if from_the_object { ([object, subject], [to, from]) } else { ([subject, object], [from, to]) };
        let edges = self.path(step, edge.map(Operand::Slot))?;
        Ok(self.closure(edges, [from, to], ends))
    }

    /// The distinct pairs that one or more of the `edges` join. A constant end must be the first.
    pub(super) fn closure(&mut self, edges: NodeId, [from, to]: [Slot; 2], [first, last]: Ends) -> NodeId {
        let source = self.plan.is_constant(&first).then(|| first.clone());
        let start = self.variable_end(&first).unwrap_or_else(|| self.fresh_slot());
        let own_end = self.variable_end(&last).filter(|&end| end != start);
        let end = own_end.unwrap_or_else(|| self.fresh_slot());
        let graph = self.graph_variable();
        let columns: Vec<_> = [start, end].into_iter().chain(graph).collect();
        let narrowing: Slots = columns.iter().copied().collect();
        let parameters = &self.plan[edges].parameters | &source.iter().filter_map(Operand::slot).collect();
        let pairs = self.read(Stage {
            input: edges,
            kind: StageKind::Closure(Closure { from, to, start, end, graph, source }),
            reads: [start, from, to].into_iter().chain(graph).collect(),
            certain: &narrowing | &parameters,
            parameters,
            columns,
            narrowing,
        });
        if own_end.is_some() { pairs } else { self.with_alias(pairs, end, last) }
    }
}
