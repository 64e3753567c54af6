//! The pairs joined by one or more edges, for the paths `+` and `*`: <https://www.w3.org/TR/sparql11-query/#defn_evalALP>.
//!
//! For each source, a view keeps a tree of the nodes that it reaches. Losing an edge that is not in the tree costs nothing.
//! Losing one that is cuts off its subtree, whose nodes then look for another way in. Counting paths would fail on cycles.

use foldhash::HashMap;

use super::held::{Holds, Parts};
use super::{Output, Stage};
use crate::engine::context::{Context, Side};
use crate::engine::row::{Changes, Emit, IndexMap, IndexSet, Operand, Row, bind, unify};
use crate::engine::slots::Slot;
use crate::engine::table::Table;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Term, Tuple};

/// The stage's input has the edges. Its columns are `start`, `end` and any `graph`.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::engine) struct Closure {
    pub from: Slot,
    pub to: Slot,
    pub start: Slot,
    pub end: Slot,
    pub graph: Option<Slot>,
    /// The constant or parameter that all paths start at. Without one, every node is a source.
    pub source: Option<Operand>,
}

/// From each node that a source reaches to the node that it was reached from.
type Tree = HashMap<Term, Term>;

/// One partition's trees, by source and graph.
pub(super) type Forest = Parts<(Term, Option<Term>), Tree>;

impl Holds for Tree {
    fn held(&self) -> usize {
        self.len()
    }
}

/// The edges of one graph, in one state, read in one direction.
struct Edges<'a> {
    stage: &'a Stage,
    context: &'a Context<'a>,
    ends: [Slot; 2],
}

impl Edges<'_> {
    fn each(&self, row: &mut Row, node: &Term, visit: &mut dyn FnMut(&Term) -> Flow) -> Flow {
        bind(row, [(self.ends[0], node)], |row| {
            self.context.fetch(self.stage.input, row, &mut |row| row[self.ends[1]].as_ref().map_or(Ok(()), &mut *visit))
        })
    }

    /// Adds to the tree all that can be reached from `frontier`, and lists it in `found`.
    fn grow(&self, row: &mut Row, tree: &mut Tree, mut frontier: Vec<Term>, found: &mut Vec<Term>) -> Flow {
        while let Some(node) = frontier.pop() {
            self.each(row, &node, &mut |next| {
                if !tree.contains_key(next) {
                    self.context.budget.hold(&[])?;
                    tree.insert(next.clone(), node.clone());
                    frontier.push(next.clone());
                    found.push(next.clone());
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Closure {
    fn edges<'a>(&self, stage: &'a Stage, context: &'a Context<'a>, forwards: bool) -> Edges<'a> {
        Edges { stage, context, ends: if forwards { [self.from, self.to] } else { [self.to, self.from] } }
    }

    /// Emits the edges that leave a source, with `start` bound to it.
    pub(super) fn first_edges(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let source = self.source.as_ref().and_then(|source| source.value(seed)).cloned();
        bind(seed, source.iter().map(|source| (self.from, source)), |seed| {
            context.fetch(stage.input, seed, &mut |row| self.as_first_edge(row, emit))
        })
    }

    fn as_first_edge(&self, row: &mut Row, emit: Emit<'_>) -> Flow {
        let Some(from) = row[self.from].clone() else { return Ok(()) };
        unify(row, self.source.iter().zip([&from]), |row| bind(row, [(self.start, &from)], emit))
    }

    /// Each changed edge once for every source whose tree it starts in, with `start` bound to that source.
    pub(super) fn with_sources(&self, context: &Context<'_>, pairs: &Table, edges: Changes) -> Result<Changes, Halt> {
        let mut changes = Changes::default();
        for (mut row, weight) in edges.0 {
            let emit = &mut |row: &mut Row| changes.add(context.budget, &*row, weight);
            self.as_first_edge(&mut row, emit)?;
            let from = row[self.from].clone();
            bind(&mut row, from.iter().map(|from| (self.end, from)), |row| {
                pairs.fetch(Side::Old, context.budget, row, emit)
            })?;
        }
        Ok(changes)
    }

    /// `base` binds the partition's parameters.
    pub(super) fn apply(
        &self,
        stage: &Stage,
        forest: &mut Forest,
        sides: [&Context<'_>; 2],
        mut base: Tuple,
        rows: Changes,
        output: Output<'_>,
    ) -> Flow {
        let mut by_tree = IndexMap::<_, Vec<_>>::default();
        for (row, weight) in rows.0 {
            if let [Some(source), Some(from), Some(to)] = [self.start, self.from, self.to].map(|slot| row[slot].clone())
            {
                let graph = self.graph.and_then(|graph| row[graph].clone());
                by_tree.entry((source, graph)).or_default().push((from, to, weight));
            }
        }
        for (key, edges) in by_tree {
            let (source, graph) = &key;
            self.graph.into_iter().for_each(|slot| base[slot].clone_from(graph));
            let [lost, found] = forest.edit(&key, Tree::default, |tree| {
                Repair { closure: self, stage, sides, row: &mut base, source, tree }.run(&edges)
            })?;
            for (node, weight) in lost.into_iter().map(|node| (node, -1)).chain(found.into_iter().map(|node| (node, 1)))
            {
                output([source.clone(), node].into_iter().chain(graph.clone()).map(Some).collect(), weight);
            }
        }
        Ok(())
    }

    /// Leaves in `seed` the one end to search from: of two, that with fewer edges.
    pub(in crate::engine) fn choose_end(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row) -> Flow {
        const CAP: usize = 64;
        let source = self.source.as_ref().and_then(|source| source.value(seed)).cloned();
        let (Some(start), Some(end)) = (source.or_else(|| seed[self.start].clone()), seed[self.end].clone()) else {
            return Ok(());
        };
        let mut edges = |slot: Slot, node: Term| {
            seed[slot] = Some(node);
            let edges = context.estimate(stage.input, seed, CAP);
            seed[slot] = None;
            edges
        };
        let forwards = edges(self.from, start)? <= edges(self.to, end)?;
        seed[if forwards { self.end } else { self.start }] = None;
        Ok(())
    }

    /// Where a search from `seed` begins, if that is known, and whether it runs forwards.
    fn origin(&self, seed: &Row) -> (Option<Term>, bool) {
        let start = self.source.as_ref().and_then(|source| source.value(seed)).or(seed[self.start].as_ref());
        (seed[self.end].as_ref().or(start).cloned(), seed[self.end].is_none())
    }

    pub(in crate::engine) fn estimate(
        &self,
        stage: &Stage,
        context: &Context<'_>,
        seed: &mut Row,
        cap: usize,
    ) -> Result<usize, Halt> {
        const LIKELY_DEPTH: usize = 4;
        let (origin, forwards) = self.origin(seed);
        seed[if forwards { self.from } else { self.to }] = origin;
        Ok(context.estimate(stage.input, seed, cap)?.saturating_mul(LIKELY_DEPTH))
    }

    pub(super) fn run(&self, stage: &Stage, context: &Context<'_>, seed: &mut Row, emit: Emit<'_>) -> Flow {
        let (origin, forwards) = self.origin(seed);
        let edges = self.edges(stage, context, forwards);
        let mut origins = IndexSet::default();
        let mut row = context.plan.parameters_of(seed);
        self.graph.into_iter().for_each(|graph| row[graph].clone_from(&seed[graph]));
        bind(&mut row, origin.iter().map(|origin| (edges.ends[0], origin)), |row| {
            context.fetch(stage.input, row, &mut |row| {
                let graph = self.graph.and_then(|graph| row[graph].clone());
                origins.extend(row[edges.ends[0]].clone().map(|origin| (origin, graph)));
                Ok(())
            })
        })?;
        for (origin, graph) in origins {
            self.graph.into_iter().for_each(|slot| row[slot].clone_from(&graph));
            let mut found = Vec::new();
            edges.grow(&mut row, &mut Tree::default(), vec![origin.clone()], &mut found)?;
            for node in &found {
                context.budget.release(&[]);
                let (start, end) = if forwards { (&origin, node) } else { (node, &origin) };
                let pair = [(self.start, start), (self.end, end)].into_iter().chain(self.graph.zip(graph.as_ref()));
                unify(seed, self.source.iter().zip([start]), |seed| bind(seed, pair, &mut *emit))?;
            }
        }
        Ok(())
    }
}

/// Brings one tree from the old state to the new.
struct Repair<'a> {
    closure: &'a Closure,
    stage: &'a Stage,
    sides: [&'a Context<'a>; 2],
    row: &'a mut Row,
    source: &'a Term,
    tree: &'a mut Tree,
}

impl Repair<'_> {
    /// Returns the nodes that were taken out, and those that were put in. A node may be among both.
    fn run(&mut self, edges: &[(Term, Term, i64)]) -> Result<[Vec<Term>; 2], Halt> {
        let lost = self.cut(edges)?;
        let found = self.mend(&lost, edges)?;
        Ok([lost, found])
    }

    /// Takes out the subtrees below edges that are gone, and returns their nodes.
    fn cut(&mut self, edges: &[(Term, Term, i64)]) -> Result<Vec<Term>, Halt> {
        let [old, new] = self.sides;
        let mut lost = Vec::new();
        for (from, to, _) in edges.iter().filter(|&&(.., weight)| weight < 0) {
            if self.tree.get(to) != Some(from) {
                continue;
            }
            let ends = [(self.closure.from, from), (self.closure.to, to)];
            if !stopped(bind(self.row, ends, |row| new.fetch(self.stage.input, row, &mut |_| Err(Halt::Enough))))? {
                self.tree.remove(to);
                lost.push(to.clone());
            }
        }
        let mut visited = 0;
        while let Some(node) = lost.get(visited).cloned() {
            visited += 1;
            // The source's own edges need no path to the source.
            if node != *self.source {
                self.closure.edges(self.stage, old, true).each(self.row, &node, &mut |next| {
                    if self.tree.get(next) == Some(&node) {
                        self.tree.remove(next);
                        lost.push(next.clone());
                    }
                    Ok(())
                })?;
            }
        }
        Ok(lost)
    }

    /// Adds what new edges reach and what of `lost` can be reached another way, and returns those nodes.
    fn mend(&mut self, lost: &[Term], edges: &[(Term, Term, i64)]) -> Result<Vec<Term>, Halt> {
        let [forwards, backwards] =
            [true, false].map(|forwards| self.closure.edges(self.stage, self.sides[1], forwards));
        let mut found = Vec::new();
        for (from, to, _) in edges.iter().filter(|&&(.., weight)| weight > 0) {
            if self.holds(from) {
                self.attach(&forwards, from.clone(), to, &mut found)?;
            }
        }
        // A lost node may have far more edges in than the tree has nodes. Then it is cheaper to search from the tree.
        let mut patience = 8 + 4 * (self.tree.len() + lost.len());
        for node in lost {
            if self.tree.contains_key(node) {
                continue;
            }
            let (mut parent, source, tree) = (None, self.source, &*self.tree);
            stopped(backwards.each(self.row, node, &mut |previous| {
                parent = (previous == source || tree.contains_key(previous)).then(|| previous.clone());
                patience = patience.saturating_sub(1);
                if parent.is_some() || patience == 0 { Err(Halt::Enough) } else { Ok(()) }
            }))?;
            if patience == 0 {
                let frontier = self.tree.keys().chain([self.source]).cloned().collect();
                forwards.grow(self.row, self.tree, frontier, &mut found)?;
                break;
            }
            parent.map_or(Ok(()), |parent| self.attach(&forwards, parent, node, &mut found))?;
        }
        Ok(found)
    }

    fn holds(&self, node: &Term) -> bool {
        node == self.source || self.tree.contains_key(node)
    }

    fn attach(&mut self, edges: &Edges<'_>, parent: Term, node: &Term, found: &mut Vec<Term>) -> Flow {
        if self.tree.contains_key(node) {
            return Ok(());
        }
        self.tree.insert(node.clone(), parent);
        found.push(node.clone());
        edges.grow(self.row, self.tree, vec![node.clone()], found)
    }
}
