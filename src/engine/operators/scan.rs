//! One triple pattern.

use super::{Op, Operator, Signature};
use crate::engine::context::{Commit, Context};
use crate::engine::part::{Part, Share};
use crate::engine::plan::{ExpressionId, Node, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row, unify};
use crate::engine::scalar::{Comparison, Interval};
use crate::engine::slots::Slots;
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Quad, Term};
use crate::store::{Probe, Scope};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Scan {
    pub triple: [Operand; 3],
    /// `None` is the default graph.
    pub graph: Option<Operand>,
    pub bounds: Vec<Bound>,
}

/// The condition `object comparison limit`, of a filter above the scan. A fetch may leave out the rows that fail it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::engine) struct Bound {
    pub comparison: Comparison,
    pub limit: ExpressionId,
    /// The slots that the limit reads.
    pub needs: Slots,
    /// Those of them that the filter sees only if an EXISTS has fixed them.
    pub outer: Slots,
}

impl Scan {
    pub fn operands(&self) -> impl Iterator<Item = &Operand> + Clone {
        self.triple.iter().chain(&self.graph)
    }

    /// The predicate if it is known, and what is asked of its quads. The graph is known if the scan looks in just one.
    #[inline]
    pub fn probe(&self, context: &Context<'_>, row: &Row) -> (Option<Id>, Probe) {
        let [subject, predicate, object] = self.triple.each_ref().map(|operand| operand.value(row).map(Term::id));
        let graph =
            context.plan.dataset.sole_graph(&context.moment.snapshot, predicate, scope(self.graph.as_ref(), row));
        let probe = Probe::new([subject, object, graph]);
        (predicate, self.part(context).map_or(probe, |part| probe.within(&(part.objects[0]..=part.objects[1]))))
    }

    #[inline]
    fn part(&self, context: &Context<'_>) -> Option<Part> {
        context
            .part
            .copied()
            .filter(|part| matches!(&context.plan[part.scan].op, Op::Scan(it) if std::ptr::eq(it, self)))
    }

    /// The subjects that it is limited to, which a probe does not say.
    #[inline]
    pub fn share(&self, context: &Context<'_>) -> Share {
        self.part(context).map_or(Share::ALL, |part| part.subjects)
    }

    /// Visits parts of the probe that have all of its edges within the bounds. A subject has too few to be worth a seek.
    #[inline]
    pub fn within_bounds(
        &self,
        context: &Context<'_>,
        row: &mut Row,
        probe: &Probe,
        mut visit: impl FnMut(&mut Row, &Probe) -> Flow,
    ) -> Flow {
        let may_seek = !self.bounds.is_empty() && probe.subject.is_none() && probe.object().is_none();
        match may_seek.then(|| self.interval(context, row)).flatten() {
            Some(interval) => interval.spans(context.zone).iter().try_for_each(|span| visit(row, &probe.within(span))),
            None => visit(row, probe),
        }
    }

    #[inline(never)]
    fn interval(&self, context: &Context<'_>, row: &Row) -> Option<Interval> {
        let is_known = |bound: &&Bound| {
            bound.needs.iter().all(|slot| row[slot].is_some()) && bound.outer.iter().all(|slot| context.is_fixed(slot))
        };
        // The filter meets the same failure, if it matters.
        let interval = |it: &Bound| Interval::of(it.comparison, &context.value(it.limit, row).ok()??, context.zone);
        self.bounds.iter().filter(is_known).filter_map(interval).reduce(Interval::and)
    }

    /// The slots that a fetch binds to the subject and the object, if it binds no other and they differ.
    #[inline]
    pub fn open_ends(&self, row: &Row) -> Option<[Option<usize>; 2]> {
        let open = |operand: &Operand| operand.slot().filter(|&slot| row[slot].is_none());
        let ends = [open(&self.triple[0]), open(&self.triple[2])];
        let has_others = open(&self.triple[1]).or(self.graph.as_ref().and_then(open)).is_some();
        (!has_others && (ends[0].is_none() || ends[0] != ends[1])).then_some(ends)
    }
}

pub(super) fn scope<'a>(graph: Option<&'a Operand>, row: &'a Row) -> Scope<'a> {
    graph.map_or(Scope::Default, |graph| Scope::Named(graph.value(row)))
}

impl Operator for Scan {
    fn signature(&self, _: &Plan) -> Signature {
        Signature::binding(self.operands().filter_map(Operand::slot).collect())
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("scan {}", plan.show_all(self.operands()))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let (snapshot, (predicate, probe)) = (&context.moment.snapshot, self.probe(context, row));
        let share = self.share(context);
        if let (Some(predicate), Some(_), Some(ends)) = (predicate, probe.graph, self.open_ends(row)) {
            let flow = self.within_bounds(context, row, &probe, |row, probe| {
                snapshot.each_edge(predicate, probe, &mut |[subject, object, _]| {
                    if !share.has(subject) {
                        return Ok(());
                    }
                    context.budget.step()?;
                    ends[0].inspect(|&slot| row[slot] = Some(Term::lent(subject)));
                    ends[1].inspect(|&slot| row[slot] = Some(Term::lent(object)));
                    emit(row)
                })
            });
            ends[0].inspect(|&slot| row[slot] = None);
            ends[1].inspect(|&slot| row[slot] = None);
            return flow;
        }
        // The scan outlives its borrow of the row.
        let graph = self.graph.as_ref().map(|graph| graph.value(row).map(Term::lend));
        let scope = graph.as_ref().map_or(Scope::Default, |graph| Scope::Named(graph.as_ref()));
        self.within_bounds(context, row, &probe, |row, probe| {
            context.plan.dataset.scan_probe(snapshot, (predicate, *probe), scope, context.budget, &mut |quad| {
                context.budget.step()?;
                if share.has(quad[0].id()) { unify(row, self.operands().zip(quad), &mut *emit) } else { Ok(()) }
            })
        })
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        let ((predicate, probe), mut rows) = (self.probe(context, row), 0);
        self.within_bounds(context, row, &probe, |_, probe| {
            context.moment.snapshot.estimate(predicate, probe, cap).map(|more| rows += more)
        })?;
        Ok(if probe.subject.is_none() { self.share(context).of(rows) } else { rows })
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        let dataset = &commit.plan().dataset;
        let [subject, predicate, object] = self.triple.each_ref().map(|operand| match operand {
            Operand::Constant(term) => Some(term),
            Operand::Slot(_) => None,
        });
        commit.budget().steps(commit.quads.len() / 16)?;
        for change in commit.quads {
            let mut quad = change.quad.terms();
            if !Quad::matches(quad, [subject, predicate, object, None])
                || !dataset.draws_on(change, self.graph.is_some())
            {
                continue;
            }
            commit.budget().step()?;
            let (old, new) = (&commit.old.moment.snapshot, &commit.new.moment.snapshot);
            let counts = match self.graph {
                Some(_) => dataset.changes_named(change, old, new),
                None => dataset.changes_default(change, old, new, commit.new.budget)?,
            };
            if counts {
                quad[3] = commit.graph_of(change);
                unify(&mut commit.plan().empty_row(), self.operands().zip(quad), |row| {
                    changes.add(commit.budget(), &*row, if change.added { 1 } else { -1 })
                })?;
            }
        }
        Ok(())
    }
}
