//! Word search among one predicate's quads.
//!
//! The columns of a run never change, so the first search gives them an inverted index, which goes when they do. The
//! memtable's literals are tested one by one, until that has cost as much as an index of them does. No index is ever
//! updated, so writers pay nothing.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use arrayvec::ArrayVec;
use foldhash::HashMap;
use itertools::Itertools;
use parking_lot::Mutex;

use super::columns::{BY_OBJECT, Columns};
use super::directory::narrow;
use super::edges::Removals;
use super::snapshot::lend;
use super::{Edge, Probe, Snapshot, Visit};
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
/// About what it takes to index a short literal: the steps of a budget, and the memory beside that of its words.
const INDEXING_STEPS: usize = 64;
const INDEXING_BYTES: usize = 32;
/// Hits lie far apart in memory. Reading this many at once lets the processor wait for them together.
const CHUNK: usize = 64;

/// The index of some literals' texts, and what each of its numbers stands for.
struct Indexed<T: Send + 'static> {
    index: Index,
    texts: Vec<T>,
    room: Reservation,
}

/// The index of one predicate's columns, once it has been needed.
#[derive(Default)]
pub(super) struct ColumnWords {
    /// A text stands for its places in the order by object.
    built: OnceLock<Box<Indexed<Range<u32>>>>,
    /// Whoever builds holds this. It has the bytes at which an earlier attempt was refused.
    building: Mutex<usize>,
}

/// For each predicate, an index of the literals that some memtable on one base has had.
#[derive(Default)]
pub(super) struct RecentWords(Mutex<HashMap<Id, Arc<Recent>>>);

#[derive(Default)]
struct Recent {
    /// Its literals are in the order of their ids, and it holds them.
    indexed: Option<Indexed<Term>>,
    /// How many literals searches have tested because it lacks them.
    tested: AtomicUsize,
}

impl<T: Send + 'static> Drop for Indexed<T> {
    fn drop(&mut self) {
        use std::mem::take;
        work::free(Size::items(self.texts.len()), (take(&mut self.index), take(&mut self.texts), take(&mut self.room)));
    }
}

impl<T: Send + 'static> Indexed<T> {
    /// Fails if memory is short. `needed` is then how much it had asked for, which it asks for at once the next time.
    fn new(literals: impl Iterator<Item = (Id, T)>, needed: &mut usize) -> Result<Self> {
        let (mut indexer, mut texts, mut room) = (Indexer::default(), Vec::new(), Reservation::of(Class::Store));
        room.cover(*needed)?;
        for (literal, text) in literals {
            let spelling = Term::lent(literal).spelling();
            indexer.add(spelling.text(), Language::of(spelling.language()), &mut |bytes| {
                *needed = (bytes + texts.len() * INDEXING_BYTES).max(*needed);
                room.hold(*needed)
            })?;
            texts.push(text);
        }
        let (index, mut kept) = (indexer.finish(), Reservation::of(Class::Store));
        kept.force(index.bytes() + size_of_val(texts.as_slice()));
        Ok(Self { index, texts, room: kept })
    }

    fn hits(&self, search: &Search, budget: &Budget) -> Result<impl Iterator<Item = &T> + use<'_, T>, Halt> {
        Ok(self.index.hits(search, &|steps| budget.steps(steps))?.map(|number| &self.texts[number]))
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

fn test(literal: Id, search: &Search, budget: &Budget) -> Result<bool, Halt> {
    let spelling = Term::lent(literal).spelling();
    budget.steps(search.steps(spelling.text().len()))?;
    Ok(search.matches(spelling.text(), Language::of(spelling.language())))
}

impl Columns {
    /// The places of the objects that are strings.
    fn strings(&self) -> Range<usize> {
        let objects = &self.orders[BY_OBJECT].objects;
        narrow(objects, 0..objects.len(), STRINGS)
    }

    /// Each of those once, with its places.
    fn literals(&self) -> impl Iterator<Item = (Id, Range<u32>)> {
        let (strings, objects) = (self.strings(), &self.orders[BY_OBJECT].objects);
        objects[strings.clone()].chunk_by(Id::eq).scan(strings.start as u32, |end, same| {
            Some((same[0], std::mem::replace(end, *end + same.len() as u32)..*end))
        })
    }

    fn lacks_index(&self) -> bool {
        self.words.built.get().is_none() && self.strings().len() > FEW_LITERALS
    }

    /// `None` where the strings are few, or memory is short.
    fn indexed(&self, budget: &Budget) -> Result<Option<&Indexed<Range<u32>>>, Halt> {
        let ColumnWords { built, building } = &self.words;
        if self.lacks_index() {
            build(&self.orders[BY_OBJECT].objects[self.strings()], budget, || {
                let mut needed =
                    if budget.is_brief() { building.try_lock().ok_or(Halt::Detach)? } else { building.lock() };
                if built.get().is_none()
                    && let Ok(indexed) = Indexed::new(self.literals(), &mut needed)
                {
                    built.get_or_init(|| indexed.into());
                }
                Ok(())
            })?;
        }
        Ok(built.get().map(|indexed| &**indexed))
    }

    /// Visits the places of the literals that match, some at a time.
    fn search(&self, search: &Search, budget: &Budget, mut visit: impl FnMut(&[Range<u32>]) -> Flow) -> Flow {
        let Some(indexed) = self.indexed(budget)? else {
            let mut literals = self.literals();
            return literals.try_for_each(
                |(literal, places)| if test(literal, search, budget)? { visit(&[places]) } else { Ok(()) },
            );
        };
        let mut hits = indexed.hits(search, budget)?;
        loop {
            let chunk: ArrayVec<_, CHUNK> = hits.by_ref().take(CHUNK).collect();
            if chunk.is_empty() {
                return Ok(());
            }
            visit(&chunk.into_iter().cloned().collect::<ArrayVec<_, CHUNK>>())?;
        }
    }
}

impl Snapshot {
    /// Visits the predicate's quads whose object matches, in one graph or in all.
    pub(super) fn search(
        &self,
        predicate: Id,
        graph: Option<Id>,
        search: &Search,
        budget: &Budget,
        visit: Visit<'_>,
    ) -> Flow {
        let (edges, probe) = (self.edges(predicate), Probe { subject: None, objects: STRINGS, graph: None });
        let mut found =
            |edge: Edge| if graph.is_none_or(|graph| graph == edge[2]) { lend(visit, predicate, edge) } else { Ok(()) };
        let (mut added, mut removals) = (Vec::new(), Removals::default());
        if let Some(memtable) = edges.memtable {
            removals = Removals::of(memtable, Some(predicate), &probe, &mut |_, edge| {
                added.push(edge);
                Ok(())
            })?;
            budget.steps(added.len() / 8)?;
            let matching = self.search_recent(predicate, added.iter().map(|edge| edge[1]), search, budget)?;
            added.into_iter().filter(|edge| matching.binary_search(&edge[1]).is_ok()).try_for_each(&mut found)?;
        }
        edges.indexes.iter().try_for_each(|index| {
            index.columns.search(search, budget, |chunk| {
                let firsts: ArrayVec<_, CHUNK> =
                    chunk.iter().map(|it| index.columns.edge(BY_OBJECT, it.start as usize)).collect();
                budget.steps(chunk.len().div_ceil(4))?;
                for (places, first) in chunk.iter().zip(firsts) {
                    for place in index.remaining(BY_OBJECT, places.start as usize..places.end as usize) {
                        let edge = match place == places.start as usize {
                            true => first,
                            false => budget.step().map(|()| index.columns.edge(BY_OBJECT, place))?,
                        };
                        if !removals.has(predicate, edge) {
                            found(edge)?;
                        }
                    }
                }
                Ok(())
            })
        })
    }

    /// Adds the scores of those literals of the runs that match and have an index. They may be of any graph.
    pub(crate) fn add_scores(
        &self,
        predicate: Id,
        (search, weights): (&Search, &[f64]),
        budget: &Budget,
        scores: &mut HashMap<Id, f64>,
    ) -> Flow {
        for columns in self.edges(predicate).indexes.iter().map(|index| &index.columns) {
            let Some(indexed) = columns.words.built.get() else { continue };
            let scored = indexed.index.scores(search, weights, &|steps| budget.steps(steps))?;
            let literal = |number: usize| columns.orders[BY_OBJECT].objects[indexed.texts[number].start as usize];
            budget.steps(scored.len() / 2)?;
            scores.extend(scored.into_iter().map(|(number, score)| (literal(number), score)).collect_vec());
        }
        Ok(())
    }

    /// In order, at least those of the memtable's literals that match, and none that does not.
    fn search_recent(
        &self,
        predicate: Id,
        literals: impl Iterator<Item = Id>,
        search: &Search,
        budget: &Budget,
    ) -> Result<Vec<Id>, Halt> {
        let (mut literals, mut hits) = (literals.sorted_unstable().dedup().collect_vec(), Vec::new());
        if literals.len() > FEW_LITERALS {
            let all = &self.base.recent_words.0;
            let mut recent = Arc::clone(all.lock().entry(predicate).or_default());
            let held = literals.iter().map(|&id| (id, Term::lent(id).clone()));
            if recent.tested.load(Relaxed) >= literals.len()
                && let Some(indexed) = build(&literals, budget, || Ok(Indexed::new(held, &mut 0).ok()))?
            {
                recent = Arc::new(Recent { indexed: Some(indexed), tested: 0.into() });
                all.lock().insert(predicate, Arc::clone(&recent));
            }
            if let Some(indexed) = &recent.indexed {
                hits.extend(indexed.hits(search, budget)?.map(Term::id));
                let sides = literals.into_iter().merge_join_by(indexed.texts.iter().map(Term::id), Id::cmp);
                literals = sides.filter_map(|it| it.just_left()).collect();
            }
            recent.tested.fetch_add(literals.len(), Relaxed);
        }
        for literal in literals {
            hits.extend(test(literal, search, budget)?.then_some(literal));
        }
        hits.sort_unstable();
        Ok(hits)
    }

    /// About how many literals of the runs match. `None` if that needs an index that may not be built.
    pub(crate) fn estimate_search(
        &self,
        predicate: Id,
        search: &Search,
        may_build: bool,
        budget: &Budget,
    ) -> Result<Option<usize>, Halt> {
        let mut literals = 0;
        for columns in self.edges(predicate).indexes.iter().map(|index| &index.columns) {
            if !may_build && columns.lacks_index() {
                return Ok(None);
            }
            budget.steps(search.steps(0))?;
            literals +=
                columns.indexed(budget)?.map_or_else(|| columns.strings().len(), |it| it.index.estimate(search));
        }
        Ok(Some(literals))
    }
}
