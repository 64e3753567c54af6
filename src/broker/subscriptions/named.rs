//! What a named subscription is, as its owner gives it and as it is stored.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::subscription::Sink;
use super::{Alert, Subscription, Subscriptions, plan};
use crate::broker::caller::Caller;
use crate::broker::config::Config;
use crate::broker::feeds::{Retention, Settings};
use crate::engine::{Compiled, Form};
use crate::sparql::Request;
use crate::{Error, Result};

/// The name of the subscription to a report is this and that of its shapes. No client can give such a name.
pub(crate) const REPORTS: &str = "shapes:";

const LARGEST_PAGE: usize = 100_000;

/// A named subscription's query and settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubscriptionDefinition {
    /// The query.
    pub request: Request,
    /// How much of its feed is kept.
    pub retention: Retention,
    /// The most members on a page.
    pub page_size: usize,
    /// Whether anyone may read it.
    pub public: bool,
    /// Who else may read it, by the names of [`Caller::grantee`].
    pub grant: Vec<String>,
    /// With the IRI of a class, the feed also has a version of each changed entity of that class.
    pub entities: Option<String>,
    /// With it, its rows are those of the alerts that fire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alert: Option<Alert>,
    /// With it, the feed has at most one notification in this time, which is the net change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_interval: Option<Duration>,
    /// Its `push` and `metadata`, as in the body of a PUT.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// What is stored of a named subscription.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SubscriptionRecord {
    pub feed: u64,
    /// With the rights that its view has.
    pub owner: Caller,
    /// Whether its owner has been removed.
    pub suspended: bool,
    /// Whether its feed may hold rows of an earlier query.
    pub requeried: bool,
    pub definition: SubscriptionDefinition,
}

impl Default for SubscriptionDefinition {
    fn default() -> Self {
        let (request, retention) = (Request::default(), Retention::default());
        Self {
            request,
            retention,
            page_size: 100,
            public: false,
            grant: Vec::new(),
            entities: None,
            alert: None,
            min_interval: None,
            extra: serde_json::Map::new(),
        }
    }
}

impl SubscriptionDefinition {
    pub(crate) fn is_open_to_more_than(&self, other: &Self) -> bool {
        !other.public && (self.public || self.grant.iter().any(|name| !other.grant.contains(name)))
    }

    pub(crate) fn settings(&self, config: &Config) -> Settings {
        Settings {
            page_size: self.page_size,
            retention: self.retention,
            class: self.entities.clone(),
            view_memory: config.limits.view_memory,
            rule: None,
        }
    }

    pub(crate) fn check(&self, name: &str) -> Result<()> {
        let fault = if name.len() == uuid::fmt::Hyphenated::LENGTH && uuid::Uuid::try_parse(name).is_ok() {
            "a name may not be a UUID, since subscriptions without a name go by those".into()
        } else if !(1..=LARGEST_PAGE).contains(&self.page_size) {
            format!("pageSize must be from 1 to {LARGEST_PAGE}")
        } else if let Some(Err(error)) = self.entities.as_deref().map(oxiri::Iri::parse) {
            format!("the class of the entities is not an absolute IRI: {error}")
        } else {
            return Ok(());
        };
        Err(Error::Invalid(fault))
    }
}

pub(crate) fn deleted() -> Error {
    Error::NotFound("the subscription has been deleted".into())
}

pub(crate) fn suspended() -> Error {
    Error::Forbidden("the subscription's owner has been removed or may no longer read".into())
}

impl SubscriptionRecord {
    /// A text that changes whenever its definition does.
    pub(crate) fn tag(&self) -> String {
        crate::json::tag(self.feed, &self.definition)
    }

    fn has_the_view_of(&self, other: &Self) -> bool {
        (self.feed, self.suspended, &self.owner, &self.definition.request)
            == (other.feed, other.suspended, &other.owner, &other.definition.request)
            && (&self.definition.alert, self.definition.min_interval)
                == (&other.definition.alert, other.definition.min_interval)
    }
}

impl Subscriptions {
    /// Makes the name stand for the record. Unless that changes only settings, or with `renews`, it gets a new subscription
    /// in place of any that it had. That is returned with its query, unless it cannot run; its view is left to the caller.
    pub(crate) async fn install(
        &self,
        name: &str,
        record: SubscriptionRecord,
        renews: bool,
    ) -> Option<(Arc<Subscription>, Compiled)> {
        let feed = self.writer.published.feeds.named(record.feed);
        feed.configure(record.definition.settings(&self.writer.config));
        if let Some(same) =
            self.get(name).filter(|it| !renews && it.record().is_some_and(|old| old.has_the_view_of(&record)))
        {
            *same.record.lock() = Some(Arc::new(record));
            return None;
        }
        let source = self.named_source(&record.owner, &record.definition);
        let mut compiled = plan(source.clone()).await.map(|(compiled, _)| compiled);
        let rule = compiled.as_ref().ok().and_then(|compiled| self.rule(name, &record, compiled));
        let sink = Sink::Feed(feed.new_author(compiled.as_ref().is_ok_and(|it| it.form == Form::Graph), rule));
        let subscription = Subscription::new(name.into(), None, source, compiled.as_ref().ok(), sink);
        if record.suspended {
            compiled = Err(suspended());
        }
        *subscription.record.lock() = Some(Arc::new(record));
        match self.by_id.insert(name.into(), Arc::clone(&subscription)) {
            Some(old) if old.is_same_as(&subscription) => self.stop_views(vec![old]),
            old => self.end(old, &Error::NotFound("the subscription has been replaced by one with a new feed".into())),
        }
        compiled.map_err(|cause| feed.pause(cause)).ok().map(|compiled| (subscription, compiled))
    }
}
