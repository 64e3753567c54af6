//! Which rules depend on which, by whether a head and a pattern can match one triple.

use std::sync::Arc;

use super::atom::{Pattern, overlap};
use super::rule::{Rule, show};
use crate::Error;
use crate::budget::Budget;
use crate::flow::Halt;
use crate::rdf::Id;

/// The patterns of the triples that come of a rule, each with the hidden graph that gets them.
pub(super) type Gives = Vec<(Id, Pattern)>;

pub(super) fn unstratified(cycle: &str) -> Halt {
    Error::Invalid(format!("the rules cannot be stratified: {cycle}")).into()
}

/// The place of a rule that another depends on, and that of the pattern among the other's dependencies.
#[derive(Clone, Copy)]
struct Edge {
    rule: usize,
    pattern: usize,
    only_adds: bool,
}

pub(super) struct Dependencies<'a> {
    rules: &'a [&'a Arc<Rule>],
    edges: Vec<Vec<Edge>>,
    budget: &'a Budget,
}

impl<'a> Dependencies<'a> {
    pub(super) fn new(rules: &'a [&'a Arc<Rule>], budget: &'a Budget) -> Result<Self, Halt> {
        let heads = |rule: &&Arc<Rule>| rule.head.iter().map(|head| (rule.scope.homes[0].id(), head.clone())).collect();
        Self::given(rules, &rules.iter().map(heads).collect::<Vec<_>>(), budget)
    }

    pub(super) fn given(rules: &'a [&'a Arc<Rule>], gives: &[Gives], budget: &'a Budget) -> Result<Self, Halt> {
        let mut edges = vec![Vec::new(); rules.len()];
        if rules.iter().all(|rule| rule.is_monotone()) {
            return Ok(Self { rules, edges, budget });
        }
        for (rule, edges) in rules.iter().zip(&mut edges) {
            for (place, gives) in gives.iter().enumerate() {
                budget.steps(1 + rule.uses.len() * gives.len() / 16)?;
                let is_given = |it| gives.iter().any(|(home, head)| overlap(head, it) && rule.scope.reads(*home));
                let met = rule.dependencies().enumerate().filter(|(_, (it, _))| is_given(*it));
                let worst = met.min_by_key(|(_, (_, only_adds))| *only_adds);
                edges.extend(worst.map(|(pattern, (_, only_adds))| Edge { rule: place, pattern, only_adds }));
            }
        }
        Ok(Self { rules, edges, budget })
    }

    /// For each rule that the starts lead to, the rule and the edge before it.
    fn search(&self, from: usize, starts: impl Iterator<Item = Edge>) -> Result<Vec<Option<(usize, Edge)>>, Halt> {
        let mut reached = vec![None; self.rules.len()];
        let mut queue: std::collections::VecDeque<_> = starts.map(|edge| (from, edge)).collect();
        while let Some((before, edge)) = queue.pop_front() {
            if reached[edge.rule].is_none() {
                reached[edge.rule] = Some((before, edge));
                self.budget.steps(1 + self.edges[edge.rule].len() / 16)?;
                queue.extend(self.edges[edge.rule].iter().map(|&next| (edge.rule, next)));
            }
        }
        Ok(reached)
    }

    /// In words, a cycle by which a rule negates or aggregates what follows from itself.
    pub(super) fn cycle(&self, rule: usize) -> Result<Option<String>, Halt> {
        let reached = self.search(rule, self.edges[rule].iter().copied().filter(|edge| !edge.only_adds))?;
        let way_back = std::iter::successors(reached[rule], |&(before, _)| reached[before].filter(|_| before != rule));
        if way_back.clone().any(|(reader, _)| self.rules[reader].scope.owner != self.rules[rule].scope.owner) {
            return Ok(Some(
                "their cycle runs through the rules of another client, which only that one may see".into(),
            ));
        }
        let step = |(reader, edge): (usize, Edge)| {
            let (reader, verb) = (self.rules[reader], if edge.only_adds { "reads" } else { "negates or aggregates" });
            let pattern = reader.dependencies().nth(edge.pattern).map(|(pattern, _)| show(pattern)).unwrap_or_default();
            format!("{} {verb} {{ {pattern} }}, which {} infers", reader.title(), self.rules[edge.rule].title())
        };
        let mut steps: Vec<_> = way_back.map(step).collect();
        steps.reverse();
        Ok((!steps.is_empty()).then(|| steps.join("; ")))
    }

    /// How many rules that are not monotone it depends on, besides itself. So that is more than for any that it negates.
    pub(super) fn stratum(&self, rule: usize) -> Result<usize, Halt> {
        let reached = self.search(rule, self.edges[rule].iter().copied())?;
        Ok((0..reached.len())
            .filter(|&it| it != rule && reached[it].is_some() && !self.rules[it].is_monotone())
            .count())
    }
}
