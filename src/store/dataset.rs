//! The RDF dataset that one request sees: <https://www.w3.org/TR/sparql11-query/#rdfDataset>.
//!
//! Rights apply first, then FROM or the union. Every read and every change reaches the engine through here. A graph
//! is read together with the hidden one that has its inferred triples.

use super::hidden::visible_graph;
use super::{GraphSet, Probe, QuadChange, Snapshot, Visit};
use crate::budget::Budget;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, QuadRef, Term};
use crate::words::Search;

/// In FROM, these name no graph. They keep only the triples that were stated, or only those that were inferred.
pub const STATED: &str = "https://w3id.org/triplewire#stated";
/// See [`STATED`].
pub const INFERRED: &str = "https://w3id.org/triplewire#inferred";

/// Subject, predicate and object; `None` matches any term.
type Triple<'a> = [Option<&'a Term>; 3];

/// Where in a dataset a pattern looks.
#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    /// The default graph.
    Default,
    /// One named graph, or each of them.
    Named(Option<&'a Term>),
}

/// Which of the store's graphs a request sees, and as what.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Dataset {
    /// The graphs whose merge is the default graph. It holds a triple once, however many of them have it.
    merged: GraphSet,
    named: GraphSet,
    sees_stated: bool,
    sees_inferred: bool,
    /// Set if a triple may have been stated since the rules last ran, and be there twice.
    may_overlap: bool,
    /// For rules: the name of a graph that has the stated triples of the default graph, and the dataset that reads those.
    stated: Option<Box<(Term, Self)>>,
}

impl Dataset {
    /// The dataset with these FROM and FROM NAMED graphs. Where a list is absent, the store's own layout holds.
    pub fn new(readable: &GraphSet, union: bool, from: Option<&[Term]>, from_named: Option<&[Term]>) -> Self {
        let mut graphs = from.map(<[Term]>::to_vec);
        let mut take =
            |iri: &str| graphs.as_mut().is_some_and(|it| it.extract_if(.., |it| it.text() == iri).count() > 0);
        let (stated, inferred) = (take(STATED), take(INFERRED));
        let is_only_origins = (stated || inferred) && graphs.as_ref().is_some_and(Vec::is_empty);
        let from_named = from_named.filter(|graphs| !(is_only_origins && graphs.is_empty()));
        let merged = match graphs.filter(|_| !is_only_origins) {
            Some(graphs) => readable.among(&graphs),
            None if union => readable.clone(),
            None => readable.among(std::slice::from_ref(Term::default_graph())),
        };
        let named = from_named.map_or_else(|| readable.clone(), |graphs| readable.among(graphs));
        let (sees_stated, sees_inferred) = (stated || !inferred, inferred || !stated);
        Self { merged, named, sees_stated, sees_inferred, may_overlap: false, stated: None }
    }

    /// The stated triples of these graphs, as their merge and as named graphs.
    pub fn of_stated(graphs: &GraphSet) -> Self {
        Self::new(graphs, true, None, None).only_stated()
    }

    /// The same graphs without their inferred triples.
    pub fn only_stated(self) -> Self {
        Self { sees_inferred: false, ..self }
    }

    /// For the WHERE of an update, which sees the operations before it.
    pub fn within_update(self) -> Self {
        Self { may_overlap: self.sees_stated && self.sees_inferred, ..self }
    }

    /// What rules read: the merge of `from` and some hidden graphs, each named graph of `from`, and the graph [`STATED`].
    /// Plans over it are for fetching only.
    pub fn of_rules(from: &GraphSet, hidden: impl IntoIterator<Item = Term>) -> Self {
        let stated = Some(Box::new((Term::iri(STATED), Self::of_stated(from))));
        Self { merged: from.with(hidden), stated, ..Self::new(from, true, None, None) }
    }

    /// Whether the set has a graph of the store, or the one whose inferred triples that holds.
    #[inline]
    fn sees(&self, set: &GraphSet, graph: &Term) -> bool {
        if set.contains(graph) {
            return self.sees_stated;
        }
        self.sees_inferred && visible_graph(graph).is_some_and(|visible| set.contains(&visible))
    }

    /// Whether the default graph draws on this graph of the store.
    #[inline]
    pub fn merges(&self, graph: &Term) -> bool {
        self.sees(&self.merged, graph)
    }

    /// The named graphs that have triples.
    pub fn graphs<'a>(&'a self, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Term> {
        let is_listed = move |graph: &Term| self.sees_stated && snapshot.has_graph(graph);
        let inferred = snapshot.inferred_graphs().iter().map(|[visible, _]| visible);
        let stated = snapshot.graphs().filter(|_| self.sees_stated);
        stated.chain(inferred.filter(move |it| self.sees_inferred && !is_listed(it))).filter(|it| self.names(it))
    }

    /// Whether this is one of [`Self::graphs`].
    pub fn has_graph(&self, snapshot: &Snapshot, graph: &Term) -> bool {
        let has_inferred = || self.sees_inferred && snapshot.inferred_for(graph.id()).is_some();
        self.names(graph) && (self.sees_stated && snapshot.has_graph(graph) || has_inferred())
            || self.stated_as(graph).is_some()
    }

    #[inline]
    fn stated_as(&self, graph: &Term) -> Option<&Self> {
        self.stated.as_deref().filter(|(name, _)| name == graph).map(|(_, stated)| stated)
    }

    /// The store's graph that is the default graph, unless that is a merge.
    pub fn sole_default(&self) -> Option<&Term> {
        match self.merged.listed() {
            Some([graph]) => Some(graph),
            _ => None,
        }
    }

    /// Whether this is one of the dataset's named graphs, when it has quads.
    pub fn names(&self, graph: &Term) -> bool {
        !graph.is_default_graph() && self.named.contains(graph)
    }

    /// Whether a pattern that looks in `scope` finds every graph here that it could in `other`, whatever the data.
    pub fn covers(&self, other: &Self, scope: Scope<'_>) -> bool {
        match scope {
            Scope::Default => self.merged.covers(&other.merged),
            Scope::Named(Some(graph)) => self.names(graph) || !other.names(graph),
            Scope::Named(None) => self.named.covers_named(&other.named),
        }
    }

    /// The one graph that a pattern looks in, apart from its inferred triples, unless there may be more or none.
    #[inline]
    fn sole_visible(&self, scope: Scope<'_>) -> Option<Id> {
        match scope {
            Scope::Default => self.sole_default(),
            Scope::Named(graph) => graph.filter(|graph| self.names(graph) && self.stated_as(graph).is_none()),
        }
        .map(Term::id)
    }

    /// The one graph of the store that has all matches of a pattern with this predicate, if that is plain.
    #[inline]
    pub fn sole_graph(&self, snapshot: &Snapshot, predicate: Option<Id>, scope: Scope<'_>) -> Option<Id> {
        let graph = self.sole_visible(scope).filter(|_| self.sees_stated)?;
        let Some(inferred) = snapshot.inferred_for(graph).filter(|_| self.sees_inferred) else { return Some(graph) };
        let probe = Probe { graph: Some(inferred), ..Probe::ALL };
        (snapshot.edges(predicate?).estimate(&probe, 1) == 0).then_some(graph)
    }

    /// Visits the matching triples of the default graph, or the matching quads of named graphs. The budget is charged for
    /// what is passed over.
    pub fn scan(
        &self,
        snapshot: &Snapshot,
        triple: Triple<'_>,
        scope: Scope<'_>,
        budget: &Budget,
        visit: Visit<'_>,
    ) -> Flow {
        let probe = Probe::of([triple[0], None, triple[2], None]);
        self.scan_probe(snapshot, (triple[1].map(Term::id), probe), scope, budget, visit)
    }

    /// As [`Self::scan`], where the objects may be a range. The scope replaces the probe's graph.
    pub fn scan_probe(
        &self,
        snapshot: &Snapshot,
        (predicate, probe): (Option<Id>, Probe),
        scope: Scope<'_>,
        budget: &Budget,
        visit: Visit<'_>,
    ) -> Flow {
        match (scope, self.sole_visible(scope)) {
            (_, Some(graph)) => {
                if self.sees_stated {
                    snapshot.scan_within(predicate, &Probe { graph: Some(graph), ..probe }, budget, visit)?;
                }
                let inferred = snapshot.inferred_for(graph).filter(|_| self.sees_inferred);
                inferred.map_or(Ok(()), |inferred| {
                    let probe = Probe { graph: Some(inferred), ..probe };
                    let graph = &Term::lent(graph);
                    snapshot.scan_within(predicate, &probe, budget, &mut |[subject, predicate, object, _]| {
                        let quad = [subject, predicate, object, graph];
                        if self.may_overlap && snapshot.contains(quad) { Ok(()) } else { visit(quad) }
                    })
                })
            }
            (Scope::Named(Some(graph)), None) => self.stated_as(graph).map_or(Ok(()), |stated| {
                stated.scan_probe(snapshot, (predicate, probe), Scope::Default, budget, &mut in_graph(graph, visit))
            }),
            (Scope::Named(None), None) => self.scan_graphs(snapshot, (predicate, probe), false, budget, &mut |quad| {
                if self.is_stated_too(snapshot, quad) {
                    Ok(())
                } else {
                    in_graph(snapshot.shown_as(quad[3]), visit)(quad)
                }
            }),
            (Scope::Default, None) => self.scan_graphs(snapshot, (predicate, probe), true, budget, &mut |quad| {
                let [subject, predicate, object, graph] = quad;
                let first = self.first_copy(snapshot, [subject, predicate, object].map(Some), budget)?;
                if first == Some(graph.id()) { visit(quad) } else { budget.step() }
            }),
        }
    }

    /// As [`Self::scan`], for the predicate's quads whose object matches a search.
    pub(crate) fn search(
        &self,
        snapshot: &Snapshot,
        (predicate, search): (Id, &Search),
        scope: Scope<'_>,
        budget: &Budget,
        visit: Visit<'_>,
    ) -> Flow {
        let search_in = |graph, visit: Visit<'_>| snapshot.search(predicate, graph, search, budget, visit);
        match (scope, self.sole_graph(snapshot, Some(predicate), scope)) {
            (_, graph @ Some(_)) => search_in(graph, visit),
            (Scope::Named(Some(graph)), None) if let Some(stated) = self.stated_as(graph) => {
                stated.search(snapshot, (predicate, search), Scope::Default, budget, &mut in_graph(graph, visit))
            }
            (Scope::Named(wanted), None) => search_in(None, &mut |quad| {
                let graph = snapshot.shown_as(quad[3]);
                let is_seen = self.is_named(quad[3]) && wanted.is_none_or(|wanted| wanted == graph);
                if is_seen && !self.is_stated_too(snapshot, quad) { in_graph(graph, visit)(quad) } else { Ok(()) }
            }),
            (Scope::Default, None) => search_in(None, &mut |quad @ [subject, predicate, object, graph]| {
                let first = self.first_copy(snapshot, [subject, predicate, object].map(Some), budget)?;
                if first == Some(graph.id()) { visit(quad) } else { Ok(()) }
            }),
        }
    }

    /// About how many results [`Self::scan`] has, at a cost that `cap` bounds.
    pub fn estimate(
        &self,
        snapshot: &Snapshot,
        triple: Triple<'_>,
        scope: Scope<'_>,
        cap: usize,
    ) -> Result<usize, Halt> {
        let [subject, predicate, object] = triple.map(|term| term.map(Term::id));
        snapshot.estimate(predicate, &Probe::new([subject, object, self.sole_graph(snapshot, predicate, scope)]), cap)
    }

    /// Whether the change is to a graph that the default graph, or the named graphs, draw on.
    pub fn draws_on(&self, change: &QuadChange, named: bool) -> bool {
        let graph = change.quad.graph();
        if named { self.is_named(graph) } else { self.merges(graph) }
    }

    /// Whether a named graph draws on this graph of the store.
    fn is_named(&self, graph: &Term) -> bool {
        match self.names(graph) {
            true => self.sees_stated,
            false => self.sees_inferred && visible_graph(graph).is_some_and(|visible| self.names(&visible)),
        }
    }

    /// Whether a change of the store is one of the default graph: a triple enters a merge with its first copy, and
    /// leaves with its last. Of several copies that come or go together, exactly one counts.
    pub fn changes_default(
        &self,
        change: &QuadChange,
        old: &Snapshot,
        new: &Snapshot,
        budget: &Budget,
    ) -> Result<bool, Halt> {
        let has_inferred = || [old, new].iter().any(|side| !side.inferred_graphs().is_empty());
        if self.sole_default().is_some() && !(self.may_overlap && has_inferred()) {
            return Ok(self.merges(change.quad.graph()));
        }
        let [subject, predicate, object, graph] = change.quad.terms();
        let triple = [subject, predicate, object].map(Some);
        let (with, without) = if change.added { (new, old) } else { (old, new) };
        Ok(self.first_copy(without, triple, budget)?.is_none()
            && self.first_copy(with, triple, budget)? == Some(graph.id()))
    }

    /// As [`Self::changes_default`], for a named graph. Its stated copy of a triple stands for an inferred one.
    pub fn changes_named(&self, change: &QuadChange, old: &Snapshot, new: &Snapshot) -> bool {
        if !self.may_overlap {
            return true;
        }
        let (with, without) = if change.added { (new, old) } else { (old, new) };
        let quad @ [subject, predicate, object, graph] = change.quad.terms();
        let (shown, has_in) =
            (with.shown_as(graph), |graph: &Term| without.contains([subject, predicate, object, graph]));
        let has_inferred = without.inferred_for(shown.id()).is_some_and(|inferred| has_in(&Term::lent(inferred)));
        !(has_in(shown) || has_inferred || self.is_stated_too(with, quad))
    }

    /// Whether this is an inferred quad whose triple has been stated since the rules last ran.
    #[inline]
    fn is_stated_too(&self, snapshot: &Snapshot, [subject, predicate, object, graph]: QuadRef<'_>) -> bool {
        self.may_overlap && {
            let shown = snapshot.shown_as(graph);
            shown != graph && snapshot.contains([subject, predicate, object, shown])
        }
    }

    /// The id of the graph whose copy of the triple stands for all in the merge.
    fn first_copy(
        &self,
        snapshot: &Snapshot,
        [subject, predicate, object]: Triple<'_>,
        budget: &Budget,
    ) -> Result<Option<Id>, Halt> {
        let mut first = None;
        stopped(snapshot.scan([subject, predicate, object, None], &mut |[.., graph]| {
            first = self.merges(graph).then(|| graph.id());
            if first.is_some() { Err(Halt::Enough) } else { budget.step() }
        }))?;
        Ok(first)
    }

    /// Visits the quads of the graphs that are merged, or else of the named ones.
    fn scan_graphs(
        &self,
        snapshot: &Snapshot,
        (predicate, probe): (Option<Id>, Probe),
        are_merged: bool,
        budget: &Budget,
        visit: Visit<'_>,
    ) -> Flow {
        let wanted = |graph: &&Term| if are_merged { self.merges(graph) } else { self.is_named(graph) };
        let is_open = probe.subject.is_none() && probe.object().is_none();
        let scan = |graph: &Term| {
            budget.step()?;
            let probe = &Probe { graph: Some(graph.id()), ..probe };
            if wanted(&graph) { snapshot.scan_within(predicate, probe, budget, visit) } else { Ok(()) }
        };
        match if are_merged { &self.merged } else { &self.named }.listed() {
            Some(graphs) if is_open => {
                let inferred = snapshot.inferred_graphs().iter().map(|[_, hidden]| hidden);
                graphs.iter().chain(inferred.filter(|it| !graphs.contains(it))).try_for_each(scan)
            }
            None if is_open && predicate.is_none() => snapshot.graphs().try_for_each(scan),
            _ => {
                // Judging a graph reads its name, so the verdicts on the last few are kept.
                let mut judged = [(0, false); 61];
                snapshot.scan_within(predicate, &Probe { graph: None, ..probe }, budget, &mut |quad @ [.., graph]| {
                    let verdict = &mut judged[graph.id() as usize % judged.len()];
                    if verdict.0 != graph.id() {
                        *verdict = (graph.id(), wanted(&graph));
                    }
                    if verdict.1 { visit(quad) } else { budget.step() }
                })
            }
        }
    }
}

/// Passes quads on as those of another graph.
fn in_graph<'a>(graph: &'a Term, visit: Visit<'a>) -> impl FnMut(QuadRef<'_>) -> Flow + 'a {
    move |[subject, predicate, object, _]| visit([subject, predicate, object, graph])
}
