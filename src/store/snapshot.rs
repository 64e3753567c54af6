//! The store at one commit.

use std::sync::{Arc, Weak};

use imbl::OrdMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::base::Base;
use super::compaction::Compaction;
use super::edges::Removals;
use super::hidden::visible_graph;
use super::memtable::Memtable;
use super::sorted::edge_of;
use super::triple_terms::TripleTerms;
use super::{Delta, Edge, Probe, QuadChange, Sorted, Visit};
use crate::budget::Budget;
use crate::flow::{Flow, Halt, count_up_to};
use crate::rdf::{Id, Pattern, Quad, QuadRef, Term};

/// A probe asks each run. With more than this, a bulk change merges the newest itself.
const MOST_RUNS: usize = 12;

/// About what a quad takes in the indexes, in the dictionary, and in Oxigraph.
const INDEX_BYTES: usize = 30;
const DICTIONARY_BYTES: usize = 16;
const OXIGRAPH_BYTES: usize = 375;
/// What a literal that is not inline adds, unless it is long.
const LITERAL_BYTES: usize = 64;

/// All quads at one moment. A clone is cheap, and no edit of one shows in another.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub(super) memtable: Memtable,
    pub(super) base: Arc<Base>,
    /// The compaction that is running on an earlier snapshot, and how this one differs from that.
    pub(super) compaction: Option<Arc<(Arc<Compaction>, Memtable)>>,
    /// The last compaction that a bulk change to it has made useless.
    pub(super) overtaken: Weak<Compaction>,
    /// Each graph that has quads, with their number, by its term's id.
    graphs: OrdMap<Id, (Term, usize)>,
    /// Each graph that has inferred triples, and the hidden graph that holds them.
    inferred: Option<Arc<[[Term; 2]]>>,
    /// Whatever adds a quad or removes one must count its object here, or patterns inside triple terms miss it.
    pub(super) triple_terms: TripleTerms,
    len: usize,
    /// About the bytes of all objects that are triple terms, or literals in the dictionary.
    text: usize,
}

/// Passes on a quad whose terms a snapshot holds.
#[inline]
pub(super) fn lend(
    visit: &mut (impl FnMut(QuadRef<'_>) -> Flow + ?Sized),
    predicate: Id,
    [subject, object, graph]: Edge,
) -> Flow {
    visit([subject, predicate, object, graph].map(Term::lent).each_ref())
}

impl Snapshot {
    /// A change of fewer quads goes through the memtable.
    pub const BULK: usize = 8192;
    /// So do fewer removals than this while a compaction runs, since marking a quad as removed makes that useless.
    pub const BULK_REMOVAL: usize = 65_536;

    /// The number of quads.
    pub fn len(&self) -> usize {
        self.len
    }

    /// About the memory that the quads take, if Oxigraph may take `oxigraph_memory`.
    pub fn bytes(&self, oxigraph_memory: usize) -> usize {
        self.len * (INDEX_BYTES + DICTIONARY_BYTES) + self.text + self.bytes_in_oxigraph().min(oxigraph_memory)
    }

    /// About the most that a compaction adds to that.
    pub fn compaction_bytes(&self) -> usize {
        self.len * INDEX_BYTES
    }

    fn bytes_in_oxigraph(&self) -> usize {
        self.len * OXIGRAPH_BYTES + self.text
    }

    /// How many of the quads Oxigraph can hold in this many bytes.
    pub(super) fn fit_in_oxigraph(&self, bytes: usize) -> usize {
        self.len.min(bytes / self.bytes_in_oxigraph().checked_div(self.len).unwrap_or(OXIGRAPH_BYTES))
    }

    /// How many of the quads Oxigraph held at the last compaction.
    pub fn in_oxigraph(&self) -> usize {
        let [live, all] = self.base.in_oxigraph();
        live.min(all)
    }

    /// About their size in a checkpoint.
    pub fn encoded_bytes(&self) -> usize {
        const QUAD_BYTES: usize = 12;
        self.len * QUAD_BYTES + self.text
    }

    /// Whether there are no quads.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The graphs that have quads, the default one among them.
    pub fn graphs(&self) -> impl ExactSizeIterator<Item = &Term> {
        self.graphs.values().map(|(graph, _)| graph)
    }

    /// Each graph that has inferred triples, and the hidden graph that holds them.
    #[inline]
    pub fn inferred_graphs(&self) -> &[[Term; 2]] {
        self.inferred.as_deref().unwrap_or_default()
    }

    /// The hidden graph with the inferred triples of this one, if it has any.
    #[inline]
    pub(super) fn inferred_for(&self, graph: Id) -> Option<Id> {
        self.inferred_graphs().iter().find(|[visible, _]| visible.id() == graph).map(|[_, hidden]| hidden.id())
    }

    /// The graph in which a client sees the quads that it has in this one.
    #[inline]
    pub fn shown_as<'a>(&'a self, graph: &'a Term) -> &'a Term {
        self.inferred_graphs().iter().find(|[_, hidden]| hidden == graph).map_or(graph, |[visible, _]| visible)
    }

    /// At least the predicates that have quads, each once.
    pub fn predicates(&self) -> impl Iterator<Item = Id> {
        self.base.runs.iter().flat_map(|run| run.predicates()).chain(self.memtable.predicates()).unique()
    }

    /// Whether the graph has quads.
    pub fn has_graph(&self, graph: &Term) -> bool {
        self.graphs.contains_key(&graph.id())
    }

    /// Visits each quad that matches, once. The copies of one triple always come in the same order.
    pub fn scan(&self, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        self.scan_probe(pattern[1].map(Term::id), &Probe::of(pattern), visit)
    }

    /// As [`Self::scan`], where the objects may be a range.
    pub fn scan_probe(&self, predicate: Option<Id>, probe: &Probe, visit: Visit<'_>) -> Flow {
        if let Some(predicate) = predicate {
            return self.each_edge(predicate, probe, &mut |edge| lend(visit, predicate, edge));
        }
        let removals = Removals::of(&self.memtable, None, probe, &mut |predicate, edge| lend(visit, predicate, edge))?;
        let visit =
            &mut |predicate, edge| if removals.has(predicate, edge) { Ok(()) } else { lend(visit, predicate, edge) };
        self.base.runs.iter().try_for_each(|run| run.each(probe, visit))
    }

    /// As [`Self::scan_probe`]. With no predicate, the budget is charged for asking those that may have matches.
    #[inline]
    pub fn scan_within(&self, predicate: Option<Id>, probe: &Probe, budget: &Budget, visit: Visit<'_>) -> Flow {
        const PREDICATES_A_STEP: usize = 8;
        if predicate.is_none() {
            budget.steps(
                self.base.runs.iter().map(|run| run.predicates_to_ask(probe)).sum::<usize>() / PREDICATES_A_STEP,
            )?;
        }
        self.scan_probe(predicate, probe, visit)
    }

    /// About how many quads match, at a cost that `cap` bounds. An answer below `cap` is not too low.
    pub fn estimate(&self, predicate: Option<Id>, probe: &Probe, cap: usize) -> Result<usize, Halt> {
        match (predicate, probe) {
            (Some(predicate), _) => Ok(self.edges(predicate).estimate(probe, cap)),
            (None, Probe { subject: None, objects: Probe::ANY_OBJECT, graph }) => {
                Ok(graph.map_or(self.len, |graph| self.len_of(graph)))
            }
            (None, _) => count_up_to(cap, |count| self.scan_probe(None, probe, &mut |_| count())),
        }
    }

    /// The number of quads in a graph.
    pub fn len_of(&self, graph: Id) -> usize {
        self.graphs.get(&graph).map_or(0, |(_, quads)| *quads)
    }

    /// Whether it has the quad.
    pub fn contains(&self, quad: QuadRef<'_>) -> bool {
        let (predicate, edge) = edge_of(quad);
        self.has(predicate, edge)
    }

    fn has(&self, predicate: Id, edge @ [subject, object, graph]: Edge) -> bool {
        let is_stored = || self.base.runs.iter().any(|run| run.contains(predicate, edge));
        self.memtable.overrides([subject, predicate, object, graph]).unwrap_or_else(is_stored)
    }

    /// Removes some quads, then inserts others, and returns what that really changed.
    pub fn edit(&mut self, remove: Vec<Quad>, insert: Vec<Quad>) -> Delta {
        if remove.len() + insert.len() >= Self::BULK {
            let [remove, insert] = [remove, insert].map(|quads| Sorted::new(&quads));
            return self.edit_in_bulk(&remove, &insert);
        }
        let removals = remove.into_iter().map(|quad| QuadChange { quad, added: false });
        let insertions = insert.into_iter().map(|quad| QuadChange { quad, added: true });
        let mut wanted: SmallVec<[_; 4]> = removals.chain(insertions).collect();
        wanted.sort_unstable_by_key(|change| (change.ids(), !change.added));
        wanted.dedup_by(|later, first| later.quad == first.quad);
        let changes = wanted.into_iter().filter(|change| self.contains(change.quad.terms()) != change.added);
        let delta = changes.map(Arc::new).collect();
        self.apply(&delta);
        delta
    }

    /// As [`Self::edit`], for many quads.
    pub fn edit_in_bulk(&mut self, remove: &Sorted, insert: &Sorted) -> Delta {
        let removed =
            remove.filtered(|predicate, edge| self.has(predicate, edge) && !insert.0.contains(predicate, edge));
        let added = if self.is_empty() {
            insert.clone()
        } else {
            insert.filtered(|predicate, edge| !self.has(predicate, edge))
        };
        self.apply_sorted(removed, added)
    }

    /// Removes quads that it has, and adds quads that it lacks.
    pub fn apply_sorted(&mut self, removed: Sorted, added: Sorted) -> Delta {
        let delta = Delta::in_bulk(removed, added);
        self.apply(&delta);
        delta
    }

    /// Whether adding this many quads as a run is quicker than filing them, if many probes are to follow.
    pub fn is_worth_a_run(&self, quads: usize) -> bool {
        quads >= 128 + self.memtable.len() / 16
    }

    /// Adds quads that it lacks as a run, however few they are.
    pub fn add_run(&mut self, added: Sorted) -> Delta {
        let delta = Delta::of_sides([Sorted::default(), added]);
        self.apply_in_bulk(&delta, false);
        self.count(&delta);
        delta
    }

    /// Makes the changes, each of which must really be one here.
    pub fn apply(&mut self, delta: &Delta) {
        if delta.len() < Self::BULK {
            self.file(delta.changes());
        } else {
            let is_worth_a_compaction = delta.len() - delta.added() >= Self::BULK_REMOVAL.min(self.len / 4);
            self.apply_in_bulk(delta, self.compaction.is_none() || is_worth_a_compaction);
        }
        self.count(delta);
    }

    fn file(&mut self, changes: &[Arc<QuadChange>]) {
        self.memtable.apply(changes);
        if let Some(compaction) = &mut self.compaction {
            Arc::make_mut(compaction).1.apply(changes);
        }
    }

    /// Changes the base directly, but for what undoes a change in a memtable. Additions become a run.
    pub(super) fn apply_in_bulk(&mut self, delta: &Delta, with_removals: bool) {
        if let Some(compaction) = self.compaction.take_if(|_| with_removals && delta.added() < delta.len()) {
            self.overtaken = Arc::downgrade(&compaction.0);
        }
        let ([mut removed, mut added], mut others) = delta.parts();
        let mut leave_to_memtable =
            |quad: QuadRef<'_>, added| others.push(Arc::new(QuadChange { quad: quad.into(), added }));
        if !with_removals {
            std::mem::take(&mut removed).for_each(|quad| leave_to_memtable(quad, false));
        }
        let since_compaction = self.compaction.iter().flat_map(|it| it.1.changes());
        for terms in self.memtable.changes().chain(since_compaction).map(|(ids, _)| ids.map(Term::lent)) {
            let quad = terms.each_ref();
            let was_added = added.remove(quad);
            if was_added || removed.remove(quad) {
                leave_to_memtable(quad, was_added);
            }
        }
        let mut base = self.base.changed(&removed, added);
        if base.runs.len() > MOST_RUNS {
            base = base.merged(self.compaction.as_ref().map_or(0, |it| it.0.runs), &|| Ok(())).unwrap_or(base);
        }
        self.base = Arc::new(base);
        self.file(&others);
    }

    /// Whether the two lie on one base, with no compaction or bulk change between them.
    pub fn shares_base_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.base, &other.base)
    }

    pub(super) fn count(&mut self, delta: &Delta) {
        delta.each_object(|object, quads| {
            let is_in_dictionary = object.is_literal() && object.inline().is_none();
            let text = object.long_len() + if is_in_dictionary { LITERAL_BYTES } else { 0 };
            self.text = self.text.saturating_add_signed(text.cast_signed() * quads);
            if object.is_triple() {
                self.triple_terms.count(object, quads);
            }
        });
        let (mut graph, mut growth) = (Term::default_graph().clone(), 0);
        delta.each_graph(|next, quads| {
            if *next != graph {
                self.grow(&std::mem::replace(&mut graph, next.clone()), std::mem::take(&mut growth));
            }
            growth += quads;
        });
        self.grow(&graph, growth);
    }

    fn grow(&mut self, graph: &Term, growth: isize) {
        if growth != 0 {
            self.len = self.len.saturating_add_signed(growth);
            let quads = self.len_of(graph.id()).saturating_add_signed(growth);
            let before = match quads {
                0 => self.graphs.remove(&graph.id()),
                quads => self.graphs.insert(graph.id(), (graph.clone(), quads)),
            };
            if (before.is_none() || quads == 0)
                && let Some(visible) = visible_graph(graph)
            {
                let others = self.inferred_graphs().iter().filter(|[_, hidden]| hidden != graph).cloned();
                let all: Arc<[_]> = others.chain((quads > 0).then(|| [visible, graph.clone()])).collect();
                self.inferred = (!all.is_empty()).then_some(all);
            }
        }
    }
}
