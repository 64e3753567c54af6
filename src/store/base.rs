//! The base: an Oxigraph store that is filled once and then only read, with indexes of the predicates that are probed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use oxigraph::model::{self, LiteralRef, NamedNodeRef, NamedOrBlankNodeRef, TermRef};
use oxigraph::store::{StorageError, Store};

use super::Visit;
use super::index::{Edge, PredicateIndex};
use crate::flow::{Flow, Halt, count_up_to};
use crate::rdf::{Kind, Pattern, Quad, Term};
use crate::{Error, Result};

/// Oxigraph rewrites literals whose datatype it knows, such as `"01"^^xsd:int`. Behind this prefix it knows none.
const VERBATIM: &str = "urn:verbatim:";

/// A predicate with more quads is indexed on another thread, and Oxigraph answers for it meanwhile.
const INDEX_AT_ONCE: usize = 4096;

pub(super) struct Base {
    store: Store,
    predicates: HashMap<Term, Predicate>,
    len: usize,
    in_default_graph: usize,
}

#[derive(Default)]
struct Predicate {
    quads: usize,
    probed: AtomicBool,
    index: OnceLock<PredicateIndex>,
}

fn storage(error: StorageError) -> Error {
    Error::Internal(format!("Oxigraph failed: {error}"))
}

impl Base {
    pub(super) fn empty() -> Result<Self> {
        Ok(Self { store: Store::new().map_err(storage)?, predicates: HashMap::default(), len: 0, in_default_graph: 0 })
    }

    /// A base of the distinct quads that `source` visits, with the indexes that this one has needed.
    pub(super) fn successor(&self, source: impl FnOnce(Visit<'_>) -> Flow) -> Result<Self> {
        let mut next = Self::empty()?;
        let probed = self.predicates.iter().filter(|(_, predicate)| predicate.probed.load(Ordering::Relaxed));
        let mut edges: HashMap<&Term, Vec<Edge>> = probed.map(|(term, _)| (term, Vec::new())).collect();
        let mut transaction = next.store.start_transaction().map_err(storage)?;
        let mut datatype = String::new();
        source(&mut |terms @ [subject, predicate, object, graph]| {
            let quad = Quad::to_oxigraph(terms).ok_or_else(|| Error::Internal("a stored quad is not RDF".into()))?;
            transaction.insert(model::QuadRef { object: wrap(object, &mut datatype), ..quad });
            next.len += 1;
            next.in_default_graph += usize::from(graph.is_default_graph());
            next.predicates.entry(predicate.clone()).or_default().quads += 1;
            if let Some(edges) = edges.get_mut(predicate) {
                edges.push([subject, object, graph].map(Term::clone));
            }
            Ok(())
        })?;
        transaction.commit().map_err(storage)?;
        for (term, edges) in edges {
            if let Some(predicate) = next.predicates.get_mut(term) {
                (predicate.probed, predicate.index) = (true.into(), PredicateIndex::new(edges).into());
            }
        }
        Ok(next)
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn scan(self: &Arc<Self>, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let [subject, Some(term), object, graph] = pattern else { return self.scan_any_predicate(pattern, visit) };
        let Some(predicate) = self.predicates.get(term) else { return Ok(()) };
        let Some(index) = self.index(term, predicate) else {
            let copies = subject.is_some() && object.is_some() && graph.is_none();
            return if copies { self.scan_copies(pattern, visit) } else { self.scan_oxigraph(pattern, visit) };
        };
        for [found_subject, found_object, found_graph] in index.find(subject, object, graph).iter() {
            if graph.is_none_or(|graph| graph == found_graph) {
                visit([found_subject, term, found_object, found_graph])?;
            }
        }
        Ok(())
    }

    /// A scan of most of the base goes by predicate, so that those with an index need no decoding.
    fn scan_any_predicate(self: &Arc<Self>, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let [None, None, None, graph] = pattern else { return self.scan_oxigraph(pattern, visit) };
        if graph.is_some_and(|graph| !graph.is_default_graph() || self.in_default_graph < self.len / 2) {
            return self.scan_oxigraph(pattern, visit);
        }
        self.predicates.iter().try_for_each(|(term, predicate)| {
            let pattern = [None, Some(term), None, graph];
            if predicate.index.get().is_some() { self.scan(pattern, visit) } else { self.scan_oxigraph(pattern, visit) }
        })
    }

    /// About how many quads match. Where that takes counting, the count stops at `cap`.
    pub(super) fn estimate(self: &Arc<Self>, pattern: Pattern<'_>, cap: usize) -> Result<usize, Halt> {
        let [subject, term, object, graph] = pattern;
        let mut most = self.len;
        if let Some(term) = term {
            let Some(predicate) = self.predicates.get(term) else { return Ok(0) };
            if let Some(index) = self.index(term, predicate) {
                return Ok(index.find(subject, object, graph).len());
            }
            most = predicate.quads;
        }
        if subject.is_none() && object.is_none() && graph.is_none_or(Term::is_default_graph) {
            return Ok(most);
        }
        count_up_to(cap, |count| self.scan_oxigraph(pattern, &mut |_| count()))
    }

    fn index<'a>(self: &Arc<Self>, term: &Term, predicate: &'a Predicate) -> Option<&'a PredicateIndex> {
        if predicate.index.get().is_none() && !predicate.probed.swap(true, Ordering::Relaxed) {
            if predicate.quads <= INDEX_AT_ONCE {
                self.build_index(term);
            } else {
                let (base, term) = (Arc::clone(self), term.clone());
                if std::thread::Builder::new().name("index".into()).spawn(move || base.build_index(&term)).is_err() {
                    predicate.probed.store(false, Ordering::Relaxed);
                }
            }
        }
        predicate.index.get()
    }

    fn build_index(&self, term: &Term) {
        let Some(predicate) = self.predicates.get(term) else { return };
        let mut edges = Vec::with_capacity(predicate.quads);
        let scanned = self.scan_oxigraph([None, Some(term), None, None], &mut |[subject, _, object, graph]| {
            edges.push([subject, object, graph].map(Term::clone));
            Ok(())
        });
        // After a failure, probes go on to Oxigraph and report it.
        if scanned.is_ok() {
            predicate.index.get_or_init(|| PredicateIndex::new(edges));
        }
    }

    /// The copies of one triple, in the order that the index will give them once it is built.
    fn scan_copies(&self, triple: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let mut copies = Vec::new();
        self.scan_oxigraph(triple, &mut |quad| {
            copies.push(Quad::from(quad));
            Ok(())
        })?;
        copies.sort_unstable_by_key(|quad| quad.graph().id());
        copies.iter().try_for_each(|quad| visit(quad.terms()))
    }

    fn scan_oxigraph(&self, pattern: Pattern<'_>, visit: Visit<'_>) -> Flow {
        let [subject, predicate, object, graph] = pattern;
        let subject: Option<NamedOrBlankNodeRef<'_>> = match subject.map(Term::as_oxigraph) {
            None => None,
            Some(TermRef::NamedNode(iri)) => Some(iri.into()),
            Some(TermRef::BlankNode(blank)) => Some(blank.into()),
            Some(TermRef::Literal(_)) => return Ok(()),
        };
        if self.len == 0 || graph.is_some_and(Term::is_literal) {
            return Ok(());
        }
        let mut datatype = String::new();
        let quads = self.store.quads_for_pattern(
            subject,
            predicate.map(|iri| NamedNodeRef::new_unchecked(iri.text())),
            object.map(|object| wrap(object, &mut datatype)),
            graph.and_then(Term::as_graph_name),
        );
        for quad in quads {
            let quad = quad.map_err(storage)?;
            let found = [quad.subject.as_ref().into(), quad.predicate.as_ref().into(), unwrap(quad.object.as_ref())];
            // What the pattern names needs no interning.
            let [subject, predicate, object] =
                [0, 1, 2].map(|at| pattern[at].cloned().unwrap_or_else(|| Term::from(found[at])));
            visit([&subject, &predicate, &object, &graph.cloned().unwrap_or_else(|| quad.graph_name.as_ref().into())])?;
        }
        Ok(())
    }
}

fn wrap<'a>(term: &'a Term, buffer: &'a mut String) -> TermRef<'a> {
    let (Kind::Typed(_), Some(datatype)) = (term.kind(), term.datatype()) else { return term.as_oxigraph() };
    buffer.clear();
    buffer.extend([VERBATIM, datatype]);
    LiteralRef::new_typed_literal(term.text(), NamedNodeRef::new_unchecked(buffer)).into()
}

fn unwrap(term: TermRef<'_>) -> TermRef<'_> {
    if let TermRef::Literal(literal) = term
        && let Some(datatype) = literal.datatype().as_str().strip_prefix(VERBATIM)
    {
        return LiteralRef::new_typed_literal(literal.value(), NamedNodeRef::new_unchecked(datatype)).into();
    }
    term
}
