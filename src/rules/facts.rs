//! The triples that a definition reads, and joins of atoms over them, in ids.
//!
//! Rules have the semantics of sets, so a triple that several graphs have may be visited several times.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use super::atom::{Argument, Atom, Link, Triple, UNBOUND, unify, values};
use super::scope::Scope;
use crate::budget::Budget;
use crate::flow::{Flow, Halt, stopped};
use crate::rdf::Id;
use crate::store::{Probe, Snapshot};
use crate::work::deeper;

/// An estimate looks at no more of the memtable's changes than this.
const CAP: usize = 16;
/// Guesses for what is too costly to count: the triples of one node, and the nodes behind each first edge of a path.
const TRIPLES_OF_A_NODE: usize = 16;
const NODES_BEHIND_AN_EDGE: usize = 8;
/// A pattern with a variable predicate reads data, whose rows take longer to rule out than an ontology's.
const DATA_PENALTY: usize = 8;
const MOST_REMEMBERED: usize = 1 << 20;

pub(super) type Emit<'a> = &'a mut dyn FnMut(&mut [Id]) -> Flow;

/// The address of a path's links, a node, whether the way leads on from it, and whether only stated triples count.
type Walk = (usize, Id, bool, bool);

/// Where paths lead in one snapshot. Many things share a class, and so a way up its hierarchy.
#[derive(Default)]
pub(super) struct Reached {
    nodes: RefCell<HashMap<Walk, Rc<[Id]>>>,
    count: Cell<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub snapshot: &'a Snapshot,
    pub scope: &'a Scope,
    pub only_stated: bool,
    pub budget: &'a Budget,
    pub reached: &'a Reached,
}

fn probe([subject, _, object]: Triple) -> Probe {
    Probe::new([subject, object, UNBOUND].map(|id| (id != UNBOUND).then_some(id)))
}

impl Link {
    /// The pattern of the edges that lead on from a node, or back from it, and the place of their other end.
    fn from(&self, node: Id, is_onward: bool) -> (Triple, usize) {
        let predicate = self.predicate.as_ref().map_or(UNBOUND, |it| it.id());
        if self.is_forward == is_onward { ([node, predicate, UNBOUND], 2) } else { ([UNBOUND, predicate, node], 0) }
    }
}

impl Facts<'_> {
    #[inline]
    pub(super) fn each(&self, pattern: Triple, visit: &mut impl FnMut(Triple) -> Flow) -> Flow {
        let mut pass = |triple, graph| {
            self.budget.step()?;
            let is_read = if self.only_stated { self.scope.reads_stated(graph) } else { self.scope.reads(graph) };
            if is_read { visit(triple) } else { Ok(()) }
        };
        self.budget.step()?;
        match pattern[1] {
            UNBOUND => self.snapshot.scan_within(None, &probe(pattern), self.budget, &mut |[
                subject,
                predicate,
                object,
                graph,
            ]| {
                pass([subject.id(), predicate.id(), object.id()], graph.id())
            }),
            predicate => self.snapshot.each_edge(predicate, &probe(pattern), &mut |[subject, object, graph]| {
                pass([subject, predicate, object], graph)
            }),
        }
    }

    /// About how many triples match, at a cost that `cap` bounds. It is 0 only if none does.
    #[inline]
    pub(super) fn count(&self, pattern: Triple, cap: usize) -> usize {
        match pattern {
            [UNBOUND, UNBOUND, UNBOUND] => self.snapshot.len(),
            [_, UNBOUND, _] => TRIPLES_OF_A_NODE,
            [_, predicate, _] => self.snapshot.edges(predicate).estimate(&probe(pattern), cap),
        }
    }

    /// `None` if it needs more of its variables bound.
    fn estimate(&self, atom: &Atom, row: &[Id]) -> Option<usize> {
        Some(match atom {
            Atom::Triple(pattern) => match (self.count(values(pattern, row), CAP), &pattern[1]) {
                (rows @ 2.., Argument::Variable(predicate)) if row[*predicate] != UNBOUND => rows * DATA_PENALTY,
                (rows, _) => rows,
            },
            Atom::Table(pattern, table) => table.candidates(values(pattern, row)).len(),
            Atom::Differ(ends) => (!values(ends, row).contains(&UNBOUND)).then_some(0)?,
            Atom::Reach(ends, links) => match values(ends, row) {
                [UNBOUND, UNBOUND] => return None,
                [node, UNBOUND] | [UNBOUND, node] => {
                    let edges = |link: &Link| self.count(link.from(node, ends[0].value(row) == node).0, CAP);
                    1 + NODES_BEHIND_AN_EDGE * links.iter().map(edges).sum::<usize>()
                }
                _ => 2,
            },
        })
    }

    /// False if one of the atoms plainly has no match.
    pub(super) fn may_match(&self, atoms: &[Atom], row: &[Id]) -> bool {
        atoms.iter().all(|atom| matches!(atom, Atom::Differ(_)) || self.estimate(atom, row) != Some(0))
    }

    /// Emits the row, completed by each match of all atoms. Those that nothing binds enough of are left out.
    pub(super) fn join(&self, atoms: &[Atom], row: &mut [Id], emit: Emit<'_>) -> Flow {
        let mut pending: SmallVec<[_; 8]> = atoms.iter().collect();
        self.join_rest(&mut pending, row, emit)
    }

    pub(super) fn any(&self, atoms: &[Atom], row: &mut [Id]) -> Result<bool, Halt> {
        stopped(self.join(atoms, row, &mut |_| Err(Halt::Enough)))
    }

    /// The next atom is chosen for each row, by the counts of the indexes.
    fn join_rest(&self, pending: &mut [&Atom], row: &mut [Id], emit: Emit<'_>) -> Flow {
        let is_waiting = |atom: &Atom| matches!(atom, Atom::Differ(ends) if values(ends, row).contains(&UNBOUND));
        if !matches!(pending, [Atom::Triple(_), rest @ ..] if rest.iter().all(|atom| is_waiting(atom))) {
            let mut best = None;
            for (place, atom) in pending.iter().enumerate() {
                let Some(rows) = self.estimate(atom, row) else { continue };
                best = best.filter(|&(least, _)| least <= rows).or(Some((rows, place)));
                match (rows, atom) {
                    (0, Atom::Differ(_)) => break,
                    (0, _) => return self.budget.step(),
                    _ => {}
                }
            }
            let Some((_, place)) = best else { return emit(row) };
            self.budget.steps(pending.len())?;
            pending.swap(0, place);
        }
        let [atom, rest @ ..] = pending else { return emit(row) };
        let mut go_on = |row: &mut [Id]| match rest.len() {
            0 => emit(row),
            1..8 => self.join_rest(rest, row, emit),
            _ => deeper(|| self.join_rest(rest, row, emit)),
        };
        match *atom {
            Atom::Triple(pattern) => self.each(values(pattern, row), &mut |it| unify(pattern, it, row, &mut go_on)),
            Atom::Table(pattern, table) => table.candidates(values(pattern, row)).iter().try_for_each(|&found| {
                self.budget.step()?;
                unify(pattern, found, row, &mut go_on)
            }),
            Atom::Differ([first, second]) if first.value(row) == second.value(row) => Ok(()),
            Atom::Differ(_) => go_on(row),
            Atom::Reach(ends, links) => match values(ends, row) {
                [UNBOUND, last] => self
                    .reached(last, links, false)?
                    .iter()
                    .try_for_each(|&it| unify(ends, [it, last], row, &mut go_on)),
                [first, UNBOUND] => self
                    .reached(first, links, true)?
                    .iter()
                    .try_for_each(|&it| unify(ends, [first, it], row, &mut go_on)),
                [first, last] if self.reached(first, links, true)?.binary_search(&last).is_ok() => go_on(row),
                _ => Ok(()),
            },
        }
    }

    /// The nodes that the links lead to from one, or back from it, in order.
    fn reached(&self, start: Id, links: &Arc<[Link]>, is_onward: bool) -> Result<Rc<[Id]>, Halt> {
        let key = (Arc::as_ptr(links).addr(), start, is_onward, self.only_stated);
        if let Some(nodes) = self.reached.nodes.borrow().get(&key) {
            return self.budget.steps(1 + nodes.len() / 16).map(|()| Rc::clone(nodes));
        }
        let mut reached = HashMap::default();
        self.search(start, links, is_onward, &mut reached, &mut |_| Ok(()))?;
        let nodes: Rc<[Id]> = reached.into_keys().chain([start]).sorted_unstable().collect();
        self.reached.count.update(|count| count + nodes.len() + 8);
        if self.reached.count.get() < MOST_REMEMBERED {
            self.reached.nodes.borrow_mut().insert(key, Rc::clone(&nodes));
        }
        Ok(nodes)
    }

    /// Visits each node that the links lead to, nearest first. `reached` gets the node and edge that led to each.
    fn search(
        &self,
        start: Id,
        links: &[Link],
        is_onward: bool,
        reached: &mut HashMap<Id, (Id, Triple)>,
        visit: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let (mut queue, mut next) = (SmallVec::<[Id; 16]>::from_slice(&[start]), 0);
        while let Some(&node) = queue.get(next) {
            next += 1;
            visit(node)?;
            for (pattern, far) in links.iter().map(|link| link.from(node, is_onward)) {
                self.each(pattern, &mut |edge| {
                    if edge[far] != start && !reached.contains_key(&edge[far]) {
                        reached.insert(edge[far], (node, edge));
                        queue.push(edge[far]);
                    }
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// The edges of a shortest way from the first end to the last, if there is one.
    pub(super) fn path(&self, [first, last]: [Id; 2], links: &[Link]) -> Result<Option<Vec<Triple>>, Halt> {
        let (mut reached, is_last) =
            (HashMap::default(), &mut |node| if node == last { Err(Halt::Enough) } else { Ok(()) });
        let is_found = stopped(self.search(first, links, true, &mut reached, is_last))?;
        let way_back = std::iter::successors(reached.get(&last), |(node, _)| reached.get(node));
        Ok(is_found.then(|| way_back.map(|&(_, edge)| edge).collect::<Vec<_>>().into_iter().rev().collect()))
    }
}
