//! A FILTER with `tw:matches`, or with several that seek the same words and are joined by `||`.
//!
//! It keeps the rows that the plain filter would. Right above a scan it starts from the store's index of words. Where the
//! words are a parameter, a text finds the views that it matches, and no others are tried.

use smallvec::SmallVec;

use super::{BLOCKED, Op, Operator, Scan, Signature, recheck};
use crate::engine::context::{Commit, Context};
use crate::engine::expression::Formula;
use crate::engine::plan::{ExpressionId, Node, NodeId, Plan};
use crate::engine::row::{Changes, Emit, Operand, Row, bind, unify};
use crate::engine::slots::Slot;
use crate::engine::text::{search_in, text_of};
use crate::flow::{Flow, Halt};
use crate::rdf::{Id, Term};
use crate::store::{Probe, Scope};

/// Testing this many rows is as quick as a search.
const FEW_ROWS: usize = 8;
/// A join that has a choice has an index built only once its other inputs have this many rows too.
const WORTH_AN_INDEX: usize = 1024;
/// How many hits are read in the time that one row is tested.
const HITS_A_TEST: usize = 8;

#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Keywords {
    pub input: NodeId,
    pub condition: Formula,
    /// A row passes if one of these matches. They read only the row's variables.
    pub texts: Vec<ExpressionId>,
    /// A valid search, as a constant or a parameter.
    pub words: Operand,
    /// The one text, if the input is a scan that has it as its object.
    pub object: Option<Slot>,
}

/// A scan that a search by the index can stand for, and the predicates that it reads.
struct Open<'a> {
    scan: &'a Scan,
    predicates: SmallVec<[Id; 1]>,
}

impl Keywords {
    fn test(&self, context: &Context<'_>, row: &mut Row, emit: Emit<'_>) -> Flow {
        let Some((slot, parameters)) = self.words.slot().filter(|&slot| row[slot].is_none()).zip(context.parameters)
        else {
            return if context.holds(self.condition.root, row)? { emit(row) } else { Ok(()) };
        };
        let matched = {
            let values = self.texts.iter().map(|&text| context.value(text, row)).collect::<Result<Vec<_>, _>>()?;
            let texts: Vec<_> = values.iter().flatten().filter_map(text_of).collect();
            parameters.matched_by(row, slot, &texts, context.budget)?
        };
        matched.iter().try_for_each(|words| bind(row, [(slot, words)], &mut *emit))
    }

    /// `None` unless the input is a scan of many rows, of which neither end is known.
    fn open<'a>(&self, context: &Context<'a>, row: &Row, rows: usize) -> Result<Option<Open<'a>>, Halt> {
        let (Some(object), Op::Scan(scan)) = (self.object, &context.plan[self.input].op) else { return Ok(None) };
        let (predicate, Probe { subject, .. }) = scan.probe(context, row);
        if rows <= FEW_ROWS || subject.is_some() || row[object].is_some() || self.words.value(row).is_none() {
            return Ok(None);
        }
        let predicates: SmallVec<_> =
            predicate.map_or_else(|| context.moment.snapshot.predicates().collect(), |only| [only].into());
        context.budget.steps(predicates.len())?;
        Ok(Some(Open { scan, predicates }))
    }

    fn hits(&self, context: &Context<'_>, row: &Row, open: &Open<'_>, may_build: bool) -> Result<Option<usize>, Halt> {
        let Some(search) = self.words.value(row).and_then(search_in) else { return Ok(None) };
        let snapshot = &context.moment.snapshot;
        open.predicates.iter().map(|&it| snapshot.estimate_search(it, &search, may_build, context.budget)).sum()
    }
}

impl Operator for Keywords {
    fn inputs(&self) -> &[NodeId] {
        std::slice::from_ref(&self.input)
    }

    fn formula(&self) -> Option<&Formula> {
        Some(&self.condition)
    }

    fn signature(&self, plan: &Plan) -> Signature {
        Signature::examining(&plan[self.input], &self.condition.mentioned)
    }

    fn describe(&self, plan: &Plan) -> String {
        format!("keywords {}", plan.show_expression(self.condition.root))
    }

    fn fetch(&self, context: &Context<'_>, _: &Node, row: &mut Row, emit: Emit<'_>) -> Flow {
        let rows = if self.object.is_some() { context.estimate(self.input, row, FEW_ROWS + 1)? } else { 0 };
        // A scan of one graph may have fewer rows than the words have hits in all graphs.
        if let Some(open) = self.open(context, row, rows)?
            && (rows > WORTH_AN_INDEX || self.hits(context, row, &open, true)? <= Some(rows * HITS_A_TEST))
            && let Some(search) = self.words.value(row).and_then(search_in)
        {
            // The search outlives its borrow of the row.
            let graph = open.scan.graph.as_ref().map(|graph| graph.value(row).map(Term::lend));
            let scope = graph.as_ref().map_or(Scope::Default, |graph| Scope::Named(graph.as_ref()));
            let (dataset, snapshot) = (&context.plan.dataset, &context.moment.snapshot);
            return open.predicates.iter().try_for_each(|&predicate| {
                dataset.search(snapshot, (predicate, &search), scope, context.budget, &mut |quad| {
                    unify(row, open.scan.operands().zip(quad), &mut *emit)
                })
            });
        }
        context.fetch(self.input, row, &mut |row| self.test(context, row, emit))
    }

    fn estimate(&self, context: &Context<'_>, row: &mut Row, cap: usize) -> Result<usize, Halt> {
        let rows = context.estimate(self.input, row, cap)?;
        let open = self.open(context, row, rows)?;
        let hits = open.map(|open| self.hits(context, row, &open, cap > WORTH_AN_INDEX)).transpose()?.flatten();
        Ok(match hits {
            _ if rows == BLOCKED => rows,
            // If another input went first, each of its rows would be tested.
            Some(hits) => (hits.min(rows) / HITS_A_TEST).max(hits.min(rows).min(FEW_ROWS)),
            None => (rows / 4).max(rows.min(cap)),
        })
    }

    fn push(&self, commit: &Commit<'_>, _: &Node, changes: &mut Changes) -> Flow {
        recheck::map_changes(commit, self.input, &|context, row, emit| self.test(context, row, emit), changes)
    }
}
