//! `tw:matches` and `tw:score`, and the filters that become a search.

use itertools::Itertools;
use spargebra::algebra::{Expression as Algebra, Function as Builtin};

use super::expression::constant;
use super::{Compiler, Purpose};
use crate::engine::expression::{Expression, Formula};
use crate::engine::operators::{Keywords, Op};
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::row::Operand;
use crate::engine::scalar::Value;
use crate::engine::text::{Corpus, TextCall};
use crate::sparql::aggregates::TW;
use crate::words::Search;
use crate::{Error, Result};

/// `matches` or `score`, if the function is one of the two.
pub(super) fn text_function(function: &Builtin) -> Option<&str> {
    let Builtin::Custom(iri) = function else { return None };
    iri.as_str().strip_prefix(TW).filter(|name| ["matches", "score"].contains(name))
}

impl Compiler<'_> {
    /// `compiled` are the expressions of the arguments.
    pub(super) fn text_call(
        &mut self,
        name: &str,
        arguments: &[Algebra],
        compiled: &[ExpressionId],
    ) -> Result<Expression> {
        let (&[text, words], [written_text, written_words]) = (compiled, arguments) else {
            return Err(Error::Invalid(format!(
                "tw:{name} takes a text and the words to seek, as in tw:{name}(?title, \"park\")"
            )));
        };
        let search = constant(written_words);
        if search.is_none() && constant(written_text).is_some_and(|text| Value::of(&text).string().is_none()) {
            return Err(Error::Invalid(format!("the text of tw:{name} must be a string; STR makes one")));
        }
        if let Some(search) = search {
            let parsed = Value::of(&search).string().map(|(search, _)| Search::parse(search));
            if let Err(cause) = parsed.unwrap_or_else(|| Err("it is not a string".into())) {
                return Err(Error::Invalid(format!(
                    "tw:{name} cannot search for {:.100}: {cause}",
                    search.to_string()
                )));
            }
            let lifted = self.lift(search);
            self.replace_expression(words, Expression::Operand(lifted));
        }
        if name == "score" && self.purpose == Purpose::View {
            if !self.is_clock_fixed {
                let cause = "tw:score is for one-off queries, since each new text changes all scores; subscribe with tw:matches";
                return Err(Error::Invalid(cause.into()));
            }
            self.polled_because = Some("it uses tw:score");
        }
        Ok(Expression::Text(TextCall { text, words, scored_among: (name == "score").then(|| self.corpora(text)) }))
    }

    /// The patterns whose objects the text is made of.
    fn corpora(&self, text: ExpressionId) -> Vec<Corpus> {
        let read = self.formula_at(text).mentioned;
        let corpora = self.plan.nodes.iter().filter_map(|node| match &node.op {
            Op::Scan(scan) if scan.triple[2].slot().is_some_and(|slot| read.contains(slot)) => Some(Corpus {
                predicate: Some(scan.triple[1].clone()).filter(|it| self.plan.is_constant(it)),
                is_in_named_graphs: scan.graph.is_some(),
            }),
            _ => None,
        });
        corpora.unique().collect()
    }

    /// The texts and the words of a condition that holds where one of those texts has those words.
    pub(super) fn sought(&self, condition: &Formula) -> Option<(Vec<ExpressionId>, Operand)> {
        let root = std::slice::from_ref(&condition.root);
        let calls = if let Expression::Or(any) = &self.plan[condition.root] { any } else { root };
        let calls = calls.iter().map(|&call| match &self.plan[call] {
            &Expression::Text(TextCall { text, words, scored_among: None }) => match &self.plan[words] {
                Expression::Operand(words) if self.plan.is_constant(words) => Some((text, words)),
                _ => None,
            },
            _ => None,
        });
        let (texts, words): (Vec<_>, Vec<_>) = calls.collect::<Option<_>>()?;
        let words = words.into_iter().all_equal_value().ok()?;
        let is_of_the_row = |&text: &ExpressionId| self.formula_at(text).parameters.is_empty();
        (self.is_plain(condition) && texts.iter().all(is_of_the_row)).then(|| (texts, words.clone()))
    }

    /// The rows that pass the condition, if it is a search.
    pub(super) fn search(&mut self, input: NodeId, condition: &Formula) -> Option<NodeId> {
        let (texts, words) = self.sought(condition)?;
        let object = match (&self.plan[input].op, texts.as_slice()) {
            (Op::Scan(scan), &[text]) if self.plan[text] == Expression::Operand(scan.triple[2].clone()) => {
                scan.triple[2].slot()
            }
            _ => None,
        };
        Some(self.add(Keywords { input, condition: condition.clone(), texts, words, object }))
    }
}
