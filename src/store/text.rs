//! Word search among one predicate's literals.
//!
//! The columns of a run never change, so the first search gives them an inverted index, which goes when they do. The
//! memtable's literals are tested one by one, until that has cost as much as an index of them does. No index is ever
//! updated, so writers pay nothing. An index may name literals that are gone or hidden: its caller asks for their quads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use foldhash::HashMap;
use itertools::{Either, Itertools};
use parking_lot::Mutex;

use super::columns::{BY_OBJECT, Columns};
use super::directory::narrow;
use super::{Probe, Snapshot};
use crate::Result;
use crate::budget::Budget;
use crate::flow::{Flow, Halt};
use crate::memory::{Class, Reservation};
use crate::rdf::id::STRINGS;
use crate::rdf::{Id, Term};
use crate::words::{Index, Indexer, Language, Search};
use crate::work::{self, Size};

/// Testing this many literals is as quick as asking an index.
const FEW_LITERALS: usize = 16;
/// About what it takes to index a short literal: the steps of a budget, and the least memory.
const INDEXING_STEPS: usize = 64;
const INDEXING_BYTES: usize = 32;

/// Literals in the order of their ids, and the index of their texts.
struct Indexed {
    literals: Vec<Term>,
    index: Index,
    room: Reservation,
}

/// The index of one predicate's columns, once it has been needed.
#[derive(Default)]
pub(super) struct ColumnWords {
    built: OnceLock<Box<Indexed>>,
    /// Whoever builds holds this. It has the bytes at which an earlier attempt was refused.
    building: Mutex<usize>,
}

/// For each predicate, an index of the literals that some memtable on one base has had.
#[derive(Default)]
pub(super) struct RecentWords(Mutex<HashMap<Id, Arc<Recent>>>);

#[derive(Default)]
struct Recent {
    indexed: Option<Indexed>,
    /// How many literals searches have tested because it lacks them.
    tested: AtomicUsize,
}

impl Drop for Indexed {
    fn drop(&mut self) {
        use std::mem::take;
        work::free(
            Size::items(self.literals.len()),
            (take(&mut self.literals), take(&mut self.index), take(&mut self.room)),
        );
    }
}

impl Indexed {
    /// Fails if memory is short. `needed` is then how much it had asked for, which it asks for at once the next time.
    fn new(literals: &[Id], needed: &mut usize) -> Result<Self> {
        let (mut indexer, mut room) = (Indexer::default(), Reservation::of(Class::Store));
        room.cover(*needed)?;
        let mut afford = |bytes: usize| {
            *needed = (bytes + literals.len() * INDEXING_BYTES).max(*needed);
            room.hold(*needed)
        };
        let literals: Vec<_> = afford(0).map(|()| literals.iter().map(|&id| Term::lent(id).clone()).collect())?;
        for spelling in literals.iter().map(Term::spelling) {
            indexer.add(spelling.text(), Language::of(spelling.language()), &mut afford)?;
        }
        let (index, mut kept) = (indexer.finish(), Reservation::of(Class::Store));
        kept.force(index.bytes() + size_of_val(literals.as_slice()));
        Ok(Self { literals, index, room: kept })
    }

    fn hits(&self, search: &Search, budget: &Budget) -> Result<impl Iterator<Item = (Id, bool)> + use<'_>, Halt> {
        budget.steps(self.index.steps(search))?;
        Ok(self.index.hits(search).map(|(number, is_certain)| (self.literals[number].id(), is_certain)))
    }
}

/// Builds an index, unless that is too much for a thread that others wait on. Later searches profit, so the time is not
/// this one's.
fn build<T>(literals: &[Id], budget: &Budget, work: impl FnOnce() -> Result<T, Halt>) -> Result<T, Halt> {
    if budget.is_brief() {
        budget.steps(literals.len() * INDEXING_STEPS)?;
        budget.steps(literals.iter().map(|&id| Term::lent(id).long_len()).sum::<usize>() / 4)?;
    }
    let (began, built) = (Instant::now(), work());
    budget.excuse(began.elapsed());
    built
}

impl Columns {
    /// The objects that are strings, in order and with repeats.
    fn strings(&self) -> &[Id] {
        let objects = &self.orders[BY_OBJECT].objects;
        &objects[narrow(objects, 0..objects.len(), STRINGS)]
    }

    /// `None` where the strings are few, or memory is short.
    fn indexed(&self, budget: &Budget) -> Result<Option<&Indexed>, Halt> {
        let ColumnWords { built, building } = &self.words;
        if built.get().is_none() && self.strings().len() > FEW_LITERALS {
            build(self.strings(), budget, || {
                let mut needed =
                    if budget.is_brief() { building.try_lock().ok_or(Halt::Detach)? } else { building.lock() };
                if built.get().is_none()
                    && let Ok(indexed) =
                        Indexed::new(&self.strings().iter().copied().dedup().collect_vec(), &mut needed)
                {
                    built.get_or_init(|| indexed.into());
                }
                Ok(())
            })?;
        }
        Ok(built.get().map(|indexed| &**indexed))
    }
}

impl Snapshot {
    /// Visits, once each, at least those string objects of the predicate that match, and no literal that does not.
    pub(crate) fn search(
        &self,
        predicate: Id,
        search: &Search,
        budget: &Budget,
        visit: &mut dyn FnMut(Id) -> Flow,
    ) -> Flow {
        let edges = self.edges(predicate);
        let recent =
            if edges.memtable.is_some() { self.search_memtable(predicate, search, budget)? } else { Vec::new() };
        let mut sources = vec![Either::Left(recent.into_iter())];
        for columns in edges.indexes.iter().map(|index| &index.columns) {
            sources.push(Either::Right(match columns.indexed(budget)? {
                Some(indexed) => Either::Left(indexed.hits(search, budget)?),
                None => Either::Right(columns.strings().iter().map(|&id| (id, false))),
            }));
        }
        for (literal, is_certain) in sources.into_iter().kmerge().dedup_by(|one, other| one.0 == other.0) {
            if !is_certain {
                let spelling = Term::lent(literal).spelling();
                budget.steps(search.steps(spelling.text().len()))?;
                if !search.matches(spelling.text(), Language::of(spelling.language())) {
                    continue;
                }
            }
            visit(literal)?;
        }
        Ok(())
    }

    /// The memtable's literals that may match, in order, each with whether it is certain to.
    fn search_memtable(&self, predicate: Id, search: &Search, budget: &Budget) -> Result<Vec<(Id, bool)>, Halt> {
        let mut literals = Vec::new();
        self.memtable.scan(Some(predicate), &Probe { objects: STRINGS, ..Probe::ALL }, &mut |(_, edge), change| {
            literals.extend(change.added.then_some(edge[1]));
            Ok(())
        })?;
        budget.steps(literals.len() / 8)?;
        literals.sort_unstable();
        literals.dedup();
        if literals.len() <= FEW_LITERALS {
            return Ok(literals.into_iter().map(|id| (id, false)).collect());
        }
        let all = &self.base.recent_words.0;
        let mut recent = Arc::clone(all.lock().entry(predicate).or_default());
        if recent.tested.load(Relaxed) >= literals.len()
            && let Some(indexed) = build(&literals, budget, || Ok(Indexed::new(&literals, &mut 0).ok()))?
        {
            recent = Arc::new(Recent { indexed: Some(indexed), tested: 0.into() });
            all.lock().insert(predicate, Arc::clone(&recent));
        }
        let indexed = recent.indexed.iter().flat_map(|indexed| &indexed.literals).map(Term::id);
        let mut hits: Vec<_> = recent.indexed.iter().map(|it| it.hits(search, budget)).flatten_ok().try_collect()?;
        // What only the index holds might be freed before it is visited.
        hits.retain(|(id, _)| literals.binary_search(id).is_ok());
        let others = literals.into_iter().merge_join_by(indexed, Id::cmp).filter_map(|it| it.just_left());
        let known = hits.len();
        hits.extend(others.map(|id| (id, false)));
        recent.tested.fetch_add(hits.len() - known, Relaxed);
        hits.sort();
        Ok(hits)
    }

    /// About how many literals [`Self::search`] finds in the runs. `None` if that needs an index that may not be built.
    pub(crate) fn estimate_search(
        &self,
        predicate: Id,
        search: &Search,
        may_build: bool,
        budget: &Budget,
    ) -> Result<Option<usize>, Halt> {
        let mut literals = 0;
        for columns in self.edges(predicate).indexes.iter().map(|index| &index.columns) {
            if !may_build && columns.words.built.get().is_none() && columns.strings().len() > FEW_LITERALS {
                return Ok(None);
            }
            budget.steps(search.steps(0))?;
            literals += columns.indexed(budget)?.map_or(columns.strings().len(), |it| it.index.estimate(search));
        }
        Ok(Some(literals))
    }
}
