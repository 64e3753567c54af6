//! `tw:matches` and `tw:score`.
//!
//! A score weighs each word by how few triples of the searched patterns have it. Those are counted through the request's
//! own dataset, so a graph that the caller cannot read has no effect on it.

use std::rc::Rc;
use std::sync::Arc;

use super::context::{Context, Stages};
use super::plan::ExpressionId;
use super::row::{Operand, Row};
use super::scalar::{Outcome, Value, or_error};
use crate::flow::{Halt, count_up_to};
use crate::rdf::Term;
use crate::store::Scope;
use crate::words::{Language, Search};

/// Words that are in this many triples or more all weigh the least, so counting them is brief.
const COMMON: usize = 2048;
/// A score has eight decimal places, so that it lies in its id.
const GRAIN: f64 = 1e8;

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
        let ((text, language), (words, _)) = or_error!(text_of(&value).zip(words.string()));
        self.budget.steps(words.len() / 64)?;
        let search = or_error!(Search::parse(words).ok());
        self.budget.steps(search.steps(text.len()))?;
        let Some(corpora) = &call.scored_among else { return Ok(Some(Value::Boolean(search.matches(text, language)))) };
        // A view has no scores.
        let Stages::OnDemand(memo) = self.stages else { return Ok(None) };
        let known = memo.weights.borrow().get(&call.text).and_then(|known| known.get(words)).cloned();
        let weights = match known {
            Some(weights) => weights,
            None => {
                self.budget.hold(&[Some(Term::string(words))])?;
                let weights = self.weights(&search, corpora, row)?;
                memo.weights.borrow_mut().entry(call.text).or_default().insert(words.into(), Rc::clone(&weights));
                weights
            }
        };
        Ok(Some(Value::Double((search.score(text, language, &weights) * GRAIN).round() / GRAIN)))
    }

    /// A weight for each phrase that is wanted. They add up to 1.
    fn weights(&self, search: &Search, corpora: &[Corpus], row: &Row) -> Result<Rc<[f64]>, Halt> {
        let wanted = search.wanted();
        if wanted.len() == 1 {
            return Ok([1.0].into());
        }
        let rarity = |phrase| Ok(libm::log1p(COMMON as f64 / self.frequency(phrase, corpora, row)?.max(1) as f64));
        let rarities = wanted.iter().map(rarity).collect::<Result<Vec<_>, Halt>>()?;
        let sum: f64 = rarities.iter().sum();
        Ok(rarities.into_iter().map(|rarity| rarity / sum).collect())
    }

    fn frequency(&self, phrase: &Search, corpora: &[Corpus], row: &Row) -> Result<usize, Halt> {
        let (snapshot, dataset) = (&self.moment.snapshot, &self.plan.dataset);
        count_up_to(COMMON, |count| {
            for Corpus { predicate, is_in_named_graphs } in corpora {
                let scope = if *is_in_named_graphs { Scope::Named(None) } else { Scope::Default };
                let only = predicate.as_ref().and_then(|predicate| predicate.value(row));
                for predicate in only.map_or_else(|| snapshot.predicates().collect(), |only| vec![only.id()]) {
                    self.budget.step()?;
                    dataset.search(snapshot, (predicate, phrase), scope, self.budget, &mut |_| count())?;
                }
            }
            Ok(())
        })
    }
}
