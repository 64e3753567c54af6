//! `tw:matches` and `tw:score`.
//!
//! A score weighs each word by how few triples of the searched patterns have it. Those are counted through the request's
//! own dataset, so a graph that the caller cannot read has no effect on it.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::context::{Context, Stages};
use super::plan::ExpressionId;
use super::row::{Operand, Row};
use super::scalar::{Outcome, Value, or_error};
use crate::flow::{Flow, Halt, count_up_to};
use crate::memory::Reservation;
use crate::rdf::{Id, Term};
use crate::store::Scope;
use crate::words::{Language, Search};

/// Words that are in this many triples or more all weigh the least, so counting them is brief.
const COMMON: usize = 2048;
/// A score has eight decimal places, so that it lies in its id.
const GRAIN: f64 = 1e8;
/// An index scores this many hits in the time that reading one text takes. A score that is kept takes about these bytes.
const HITS_A_TEXT: usize = 32;
const SCORE_BYTES: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct TextCall {
    pub(super) text: ExpressionId,
    pub(super) words: ExpressionId,
    /// For `tw:score`, the patterns that have the text as their object.
    pub(super) scored_among: Option<Vec<Corpus>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Corpus {
    /// `None` for a variable.
    pub(super) predicate: Option<Operand>,
    pub(super) is_in_named_graphs: bool,
}

/// The scores of one search in one evaluation.
///
/// Texts are read one by one, until that has cost as much as the index takes for all hits. Both give the same score.
pub(super) struct Ranking {
    search: Arc<Search>,
    weights: Vec<f64>,
    texts_read: usize,
    by_literal: Option<(HashMap<Id, f64>, Reservation)>,
}

pub(super) fn text_of<'a>(value: &'a Value<'_>) -> Option<(&'a str, Language)> {
    value.string().map(|(text, tag)| (text, Language::of(tag)))
}

/// The search that a term spells, if it is a valid one.
pub(super) fn search_in(words: &Term) -> Option<Arc<Search>> {
    Search::parse(Value::of(words).string()?.0).ok()
}

impl Context<'_> {
    pub(super) fn text_call(&self, call: &TextCall, row: &Row) -> Outcome<Value<'static>> {
        let (value, words) = (or_error!(self.value(call.text, row)?), or_error!(self.value(call.words, row)?));
        if let Some(corpora) = &call.scored_among {
            let score = self.score((call.text, words.into_term()), &value, corpora, row)?;
            return Ok(score.map(|score| Value::Double((score * GRAIN).round() / GRAIN)));
        }
        let ((text, language), (words, _)) = or_error!(text_of(&value).zip(words.string()));
        self.budget.steps(words.len() / 64)?;
        let search = or_error!(Search::parse(words).ok());
        self.budget.steps(search.steps(text.len()))?;
        Ok(Some(Value::Boolean(search.matches(text, language))))
    }

    fn score(&self, key: (ExpressionId, Term), value: &Value<'_>, corpora: &[Corpus], row: &Row) -> Outcome<f64> {
        // A view has no scores.
        let Stages::OnDemand(memo) = self.stages else { return Ok(None) };
        let mut rankings = memo.rankings.borrow_mut();
        let ranking = match rankings.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let search = or_error!(search_in(&new.key().1));
                // A keyword takes about as much as a row does.
                (0..=search.steps(0)).try_for_each(|_| self.budget.hold(&[]))?;
                let weights = self.weights(&search, corpora, row)?;
                new.insert(Ranking { search, weights, texts_read: 0, by_literal: None })
            }
        };
        if let Some(score) = ranking.by_literal.as_ref().and_then(|(scores, _)| scores.get(&value.as_term()?.id())) {
            return Ok(Some(*score));
        }
        let (text, language) = or_error!(text_of(value));
        ranking.texts_read += 1;
        if ranking.texts_read >= HITS_A_TEXT && ranking.texts_read.is_power_of_two() && ranking.by_literal.is_none() {
            self.score_all_hits(ranking, corpora, row)?;
        }
        self.budget.steps(ranking.search.steps(text.len()))?;
        Ok(Some(ranking.search.score(text, language, &ranking.weights)))
    }

    /// Does nothing unless that pays, and there is room.
    fn score_all_hits(&self, ranking: &mut Ranking, corpora: &[Corpus], row: &Row) -> Flow {
        let (snapshot, search) = (&self.moment.snapshot, &*ranking.search);
        let predicates: Vec<_> = corpora.iter().flat_map(|corpus| self.predicates(corpus, row)).unique().collect();
        let hits = predicates.iter().map(|&predicate| snapshot.estimate_search(predicate, search, false, self.budget));
        let (hits, mut room) = (hits.sum::<Result<Option<usize>, Halt>>()?, Reservation::default());
        if hits.is_some_and(|hits| hits <= ranking.texts_read * HITS_A_TEXT && room.hold(hits * SCORE_BYTES).is_ok()) {
            let mut scores = HashMap::default();
            predicates
                .iter()
                .try_for_each(|&it| snapshot.add_scores(it, (search, &ranking.weights), self.budget, &mut scores))?;
            ranking.by_literal = Some((scores, room));
        }
        Ok(())
    }

    fn predicates(&self, corpus: &Corpus, row: &Row) -> Vec<Id> {
        let only = corpus.predicate.as_ref().and_then(|predicate| predicate.value(row));
        only.map_or_else(|| self.moment.snapshot.predicates().collect(), |only| vec![only.id()])
    }

    /// A weight for each phrase that is wanted. They add up to 1.
    fn weights(&self, search: &Search, corpora: &[Corpus], row: &Row) -> Result<Vec<f64>, Halt> {
        let wanted = search.wanted();
        if wanted.len() == 1 {
            return Ok(vec![1.0]);
        }
        let rarity = |phrase| Ok(libm::log1p(COMMON as f64 / self.frequency(phrase, corpora, row)?.max(1) as f64));
        let rarities = wanted.iter().map(rarity).collect::<Result<Vec<_>, Halt>>()?;
        let sum: f64 = rarities.iter().sum();
        Ok(rarities.into_iter().map(|rarity| rarity / sum).collect())
    }

    fn frequency(&self, phrase: &Search, corpora: &[Corpus], row: &Row) -> Result<usize, Halt> {
        let (snapshot, dataset) = (&self.moment.snapshot, &self.plan.dataset);
        count_up_to(COMMON, |count| {
            for corpus in corpora {
                let scope = if corpus.is_in_named_graphs { Scope::Named(None) } else { Scope::Default };
                for predicate in self.predicates(corpus, row) {
                    self.budget.step()?;
                    dataset.search(snapshot, (predicate, phrase), scope, self.budget, &mut |_| count())?;
                }
            }
            Ok(())
        })
    }
}
