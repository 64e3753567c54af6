//! The RDF dataset that one request sees: <https://www.w3.org/TR/sparql11-query/#rdfDataset>.
//!
//! Rights apply first, then FROM or the union. Every read and every change reaches the engine through here.

use super::{GraphSet, Probe, QuadChange, Snapshot, Visit};
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Term};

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
}

impl Dataset {
    /// The dataset with these FROM and FROM NAMED graphs. Where a list is absent, the store's own layout holds.
    pub fn new(readable: &GraphSet, union: bool, from: Option<&[Term]>, from_named: Option<&[Term]>) -> Self {
        let merged = match from {
            Some(graphs) => readable.among(graphs),
            None if union => readable.clone(),
            None => readable.among(std::slice::from_ref(Term::default_graph())),
        };
        Self { merged, named: from_named.map_or_else(|| readable.clone(), |graphs| readable.among(graphs)) }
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

    /// The one graph of the store that a pattern looks in, unless there may be more or none.
    #[inline]
    pub fn sole_graph(&self, scope: Scope<'_>) -> Option<Id> {
        match scope {
            Scope::Default => self.sole_default(),
            Scope::Named(graph) => graph.filter(|graph| self.names(graph)),
        }
        .map(Term::id)
    }

    /// Visits the matching triples of the default graph, or the matching quads of named graphs.
    pub fn scan(&self, snapshot: &Snapshot, triple: Triple<'_>, scope: Scope<'_>, visit: Visit<'_>) -> Flow {
        self.scan_probe(snapshot, triple[1].map(Term::id), Probe::of([triple[0], None, triple[2], None]), scope, visit)
    }

    /// As [`Self::scan`], where the objects may be a range. The scope replaces the probe's graph.
    pub fn scan_probe(
        &self,
        snapshot: &Snapshot,
        predicate: Option<Id>,
        probe: Probe,
        scope: Scope<'_>,
        visit: Visit<'_>,
    ) -> Flow {
        match (scope, self.sole_graph(scope)) {
            (_, graph @ Some(_)) => snapshot.scan_probe(predicate, &Probe { graph, ..probe }, visit),
            (Scope::Named(Some(_)), None) => Ok(()),
            (Scope::Named(None), None) => scan_graphs(snapshot, predicate, probe, &self.named, false, visit),
            (Scope::Default, None) => scan_graphs(snapshot, predicate, probe, &self.merged, true, &mut |quad| {
                let [subject, predicate, object, graph] = quad;
                let first = self.first_copy(snapshot, [subject, predicate, object].map(Some))?;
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
        snapshot.estimate(predicate, &Probe::new([subject, object, self.sole_graph(scope)]), cap)
    }

    /// Whether the change is to a graph that the default graph, or the named graphs, draw on.
    pub fn draws_on(&self, change: &QuadChange, named: bool) -> bool {
        if named { self.names(change.quad.graph()) } else { self.merged.contains(change.quad.graph()) }
    }

    /// Whether a change of the store is one of the default graph: a triple enters a merge with its first copy, and
    /// leaves with its last. Of several copies that come or go together, exactly one counts.
    pub fn changes_default(&self, change: &QuadChange, old: &Snapshot, new: &Snapshot) -> Result<bool, Halt> {
        if let Some(graph) = self.sole_default() {
            return Ok(graph == change.quad.graph());
        }
        let [subject, predicate, object, graph] = change.quad.terms();
        let triple = [subject, predicate, object].map(Some);
        let (with, without) = if change.added { (new, old) } else { (old, new) };
        Ok(self.first_copy(without, triple)?.is_none() && self.first_copy(with, triple)? == Some(graph.id()))
    }

    /// The id of the graph whose copy of the triple stands for all in the merge.
    fn first_copy(&self, snapshot: &Snapshot, [subject, predicate, object]: Triple<'_>) -> Result<Option<Id>, Halt> {
        let mut first = None;
        stopped(snapshot.scan([subject, predicate, object, None], &mut |[.., graph]| {
            first = self.merged.contains(graph).then(|| graph.id());
            if first.is_some() { Err(Halt::Enough) } else { Ok(()) }
        }))?;
        Ok(first)
    }
}

fn scan_graphs(
    snapshot: &Snapshot,
    predicate: Option<Id>,
    probe: Probe,
    set: &GraphSet,
    with_default: bool,
    visit: Visit<'_>,
) -> Flow {
    let wanted = |graph: &Term| (with_default || !graph.is_default_graph()) && set.contains(graph);
    let is_open = probe.subject.is_none() && probe.object().is_none();
    let mut scan = |graph: &Term| snapshot.scan_probe(predicate, &Probe { graph: Some(graph.id()), ..probe }, visit);
    match set.listed() {
        Some(graphs) if is_open => graphs.iter().filter(|graph| wanted(graph)).try_for_each(&mut scan),
        // No budget is charged for a quad that is passed over, so whole graphs must not be.
        None if is_open && predicate.is_none() => snapshot.graphs().filter(|graph| wanted(graph)).try_for_each(scan),
        _ => snapshot.scan_probe(predicate, &Probe { graph: None, ..probe }, &mut |quad| {
            if wanted(quad[3]) { visit(quad) } else { Ok(()) }
        }),
    }
}
