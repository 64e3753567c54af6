//! The `alert` of a named subscription, and the timing that follows from a definition.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spargebra::Query;
use spargebra::term::Variable;

use super::subscription::Source;
use super::{SubscriptionRecord, Subscriptions};
use crate::broker::timing::{AlertRule, Rule};
use crate::engine::Compiled;
use crate::sparql::Request;
use crate::sparql::lexer::Lexer;
use crate::sparql::{Parsed, marked_union, parse_query, selected};
use crate::{Error, Result, duration};

/// How far a query is taken to look back if it reads the clock but spells out no duration.
const USUAL_WINDOW: Duration = Duration::from_secs(300);

/// Makes a named subscription's rows those of the alerts that fire: one for each key, the row with which it fired.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alert {
    /// The variables that identify an alert. Without it, all that the query selects.
    pub key: Option<Vec<String>>,
    /// How long a key must stay in the query's result before it fires.
    pub fire_after: Duration,
    /// How long it must stay out of that before it clears.
    pub clear_after: Duration,
    /// A SELECT of the key's variables. With it, an alert clears only while its key is in that result.
    pub until: Option<String>,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("in \"alert\", {cause}"))
}

impl Alert {
    /// Whether the variable is part of the key.
    pub(crate) fn identifies(&self, variable: &str) -> bool {
        self.key.as_ref().is_none_or(|key| key.iter().any(|name| name == variable))
    }

    /// The query whose view the alerts follow. With `until`, that has the rows of both queries.
    pub(super) fn view_of(
        &self,
        query: Parsed<Query>,
        Source { request, config, .. }: &Source,
    ) -> Result<Parsed<Query>> {
        let has = |variables: &[Variable], name: &str| variables.iter().any(|variable| variable.as_str() == name);
        let variables = selected(&query).ok_or_else(|| Error::Invalid("\"alert\" needs a SELECT query".into()))?;
        if let Some(name) = self.key.iter().flatten().find(|name| !has(variables, name)) {
            return Err(invalid(format_args!("\"key\" has \"{name:.200}\", which the query does not select")));
        }
        let Some(until) = &self.until else { return Ok(query) };
        let until =
            parse_query(until, &request.parse_options(config), &config.limits).map_err(|error| match error {
                Error::Syntax(cause) => Error::Syntax(format!("in \"until\" of \"alert\": {cause}")),
                error => error,
            })?;
        let in_until = selected(&until).ok_or_else(|| invalid("\"until\" must be a SELECT query"))?;
        let key: Vec<_> = variables.iter().filter(|variable| self.identifies(variable.as_str())).cloned().collect();
        if let Some(variable) = key.iter().find(|variable| !has(in_until, variable.as_str())) {
            return Err(invalid(format_args!("\"until\" must select {variable}, since that is part of \"key\"")));
        }
        if until.dataset().is_some_and(|dataset| Some(dataset) != query.dataset()) {
            return Err(invalid("\"until\" reads the same graphs as the query, so leave out its FROM"));
        }
        Ok(marked_union(query, until, key))
    }
}

fn micros(length: Duration) -> i64 {
    length.as_micros().min(1 << 60) as i64
}

/// How far the query looks back, if it reads the clock: the longest duration that it spells out.
fn window(compiled: &Compiled) -> Option<Duration> {
    let constants = compiled.plan.constants_beside_clock()?.chain(compiled.arguments.iter());
    let lengths = constants.filter_map(|term| duration::parse("", term.text().trim_start_matches('-')).ok());
    Some(lengths.max().unwrap_or(USUAL_WINDOW))
}

impl SubscriptionRecord {
    /// See [`Rule::basis`].
    fn basis(&self) -> String {
        // The order of a set of graphs differs from process to process.
        let mut readable = json!(self.owner.rights().read);
        let lists = readable.as_object_mut().into_iter().flat_map(|members| members.values_mut());
        lists.filter_map(Value::as_array_mut).for_each(|list| list.sort_by_cached_key(Value::to_string));
        let key = self.definition.alert.as_ref().map(|alert| [&alert.key]);
        // Spaces and comments make no other query.
        let (request, mut lexer) = (&self.definition.request, Lexer::new(&self.definition.request.text));
        let tokens = std::iter::from_fn(|| lexer.next_significant()).map(|token| &request.text[token.start..token.end]);
        let request = Request { text: tokens.collect::<Vec<_>>().join(" "), ..request.clone() };
        crate::json::tag(self.feed, &(request, key, readable))
    }
}

impl Subscriptions {
    /// `None` for a subscription whose feed simply shows its view.
    pub(super) fn rule(&self, name: &str, record: &SubscriptionRecord, compiled: &Compiled) -> Option<Arc<Rule>> {
        let (alert, min_interval) = (record.definition.alert.as_ref(), record.definition.min_interval);
        if alert.is_none() && min_interval.is_none() {
            return None;
        }
        let until = alert.and_then(|alert| alert.until.as_ref()).map(|_| compiled.variables.len() - 1);
        let variables = until.map_or_else(|| Arc::clone(&compiled.variables), |last| compiled.variables[..last].into());
        let alert = alert.map(|alert| AlertRule {
            key: (0..variables.len()).filter(|&column| alert.identifies(&variables[column])).collect(),
            fire_after: micros(alert.fire_after),
            clear_after: micros(alert.clear_after),
            until,
            window: window(compiled).map(|window| (micros(window), Arc::clone(&self.schedule.uptime.watchers))),
        });
        Some(Arc::new(Rule {
            feed: record.feed,
            name: name.into(),
            variables,
            alert,
            min_interval: min_interval.map_or(0, micros),
            basis: record.basis(),
            schedule: Arc::clone(&self.schedule),
        }))
    }
}
