//! The data graph at one snapshot, in ids. The snapshot holds their terms.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::vocabulary::{SUBCLASS_OF, TYPE};
use crate::budget::Budget;
use crate::engine::Moment;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::{Id, Quad, Term};
use crate::store::{Dataset, GraphSet, Probe, Scope, Snapshot, Sorted};

/// From subject to object, or from the start of a path to its end. It is also the place of that start among two ends.
pub(crate) const FORWARD: usize = 0;
pub(super) const BACKWARD: usize = 1;

pub(super) struct Graph<'a> {
    snapshot: &'a Snapshot,
    dataset: &'a Dataset,
    /// The one graph of the store that has all the triples, if there is such.
    sole: Option<Id>,
    pub budget: &'a Budget,
    superclasses: RefCell<HashMap<Id, Rc<HashSet<Id>>>>,
}

/// A term that stays valid without the snapshot.
pub(super) fn held(id: Id) -> Term {
    Term::lent(id).clone()
}

/// A store that has these triples in one graph.
pub(super) fn snapshot_of(quads: &[Quad], graph: &Term) -> Snapshot {
    let mut snapshot = Snapshot::default();
    if quads.len() >= Snapshot::BULK && quads.iter().all(|quad| quad.graph() == graph) {
        snapshot.edit_in_bulk(&Sorted::default(), &Sorted::new(quads));
    } else {
        let moved = |Quad([subject, predicate, object, _]): &Quad| Quad::from([subject, predicate, object, graph]);
        snapshot.edit(Vec::new(), quads.iter().map(moved).collect());
    }
    snapshot
}

pub(super) fn at_this_time(snapshot: Snapshot) -> Moment {
    Moment { snapshot, time: jiff::Timestamp::now().as_microsecond(), models: Default::default() }
}

pub(super) fn default_graph() -> Dataset {
    Dataset::new(&GraphSet::all(), false, None, None)
}

impl<'a> Graph<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, dataset: &'a Dataset, budget: &'a Budget) -> Self {
        let sole = dataset.sole_graph(snapshot, None, Scope::Default);
        Self { snapshot, dataset, sole, budget, superclasses: RefCell::default() }
    }

    /// Visits each triple that matches, once.
    #[inline]
    pub(super) fn triples(&self, pattern: [Option<Id>; 3], visit: &mut impl FnMut([Id; 3]) -> Flow) -> Flow {
        let [subject, predicate, object] = pattern;
        let probe = Probe::new([subject, object, self.sole]);
        self.budget.step()?;
        let mut visit = |triple| self.budget.step().and_then(|()| visit(triple));
        match (predicate, self.sole) {
            (Some(predicate), Some(_)) => self
                .snapshot
                .each_edge(predicate, &probe, &mut |[subject, object, _]| visit([subject, predicate, object])),
            _ => self.dataset.scan_probe(self.snapshot, (predicate, probe), Scope::Default, self.budget, &mut |quad| {
                visit([quad[0].id(), quad[1].id(), quad[2].id()])
            }),
        }
    }

    /// Visits the nodes that one triple leads to.
    #[inline]
    pub(super) fn step(
        &self,
        from: Id,
        predicate: Option<Id>,
        direction: usize,
        visit: &mut impl FnMut(Id) -> Flow,
    ) -> Flow {
        let (pattern, end) =
            if direction == FORWARD { ([Some(from), predicate, None], 2) } else { ([None, predicate, Some(from)], 0) };
        self.triples(pattern, &mut |triple| visit(triple[end]))
    }

    pub(super) fn has(&self, pattern: [Option<Id>; 3]) -> Result<bool, Halt> {
        stopped(self.triples(pattern, &mut |_| Err(Halt::Enough)))
    }

    /// Whether plainly fewer than so many triples have the predicate.
    pub(super) fn has_fewer(&self, predicate: Id, than: usize) -> bool {
        self.snapshot.edges(predicate).estimate(&Probe::ALL, than) < than
    }

    /// The class and all above it, or all below it.
    pub(super) fn hierarchy(&self, class: Id, direction: usize) -> Result<HashSet<Id>, Halt> {
        let (mut found, mut pending) = (HashSet::from_iter([class]), vec![class]);
        while let Some(class) = pending.pop() {
            self.step(class, Some(SUBCLASS_OF.id()), direction, &mut |next| {
                pending.extend(found.insert(next).then_some(next));
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// The class is among them.
    pub(super) fn superclasses(&self, class: Id) -> Result<Rc<HashSet<Id>>, Halt> {
        const MOST_REMEMBERED: usize = 64;
        if let Some(known) = self.superclasses.borrow().get(&class) {
            return Ok(Rc::clone(known));
        }
        let found = Rc::new(self.hierarchy(class, FORWARD)?);
        // For a long chain of classes, all of these together would take quadratic memory.
        if found.len() <= MOST_REMEMBERED {
            self.superclasses.borrow_mut().insert(class, Rc::clone(&found));
        }
        Ok(found)
    }

    /// <https://www.w3.org/TR/shacl/#dfn-shacl-instance>
    pub(super) fn is_instance(&self, node: Id, class: Id) -> Result<bool, Halt> {
        stopped(self.step(node, Some(TYPE.id()), FORWARD, &mut |own| {
            if own == class || self.superclasses(own)?.contains(&class) { Err(Halt::Enough) } else { Ok(()) }
        }))
    }

    /// Visits a node once for each of its types that is the class or lies below it.
    pub(super) fn instances(&self, class: Id, visit: &mut impl FnMut(Id) -> Flow) -> Flow {
        self.hierarchy(class, BACKWARD)?
            .into_iter()
            .try_for_each(|own| self.step(own, Some(TYPE.id()), BACKWARD, visit))
    }
}
