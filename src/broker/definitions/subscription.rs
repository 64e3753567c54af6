//! Named subscriptions as a kind of definition. Each is a record, a feed, and a view that fills the feed.

use super::{Catalog, Kind, Owners, Revision};
use crate::broker::caller::Caller;
use crate::broker::commit::{Entries, MetadataEntry};
use crate::broker::feeds::Feeds;
use crate::broker::subscriptions::{Subscription, SubscriptionDefinition, SubscriptionRecord, deleted};
use crate::engine::Form;
use crate::{Error, Result};

/// Random values must be the same after a restart, so the broker's secret is stored with the first subscription.
const SECRET: &str = "secret";

pub(crate) fn stored_secret(metadata: &Entries) -> Option<u128> {
    metadata.get(SECRET)?[..].try_into().ok().map(u128::from_le_bytes)
}

pub(crate) struct NamedSubscriptions;

impl Kind for NamedSubscriptions {
    const NOUN: &'static str = "subscription";
    type Definition = SubscriptionDefinition;
    type Record = SubscriptionRecord;

    fn check_access(catalog: &Catalog, caller: &Caller, name: &str, record: Option<&Self::Record>) -> Result<()> {
        if caller.owner().is_none() && !caller.is_admin() {
            return Err(Error::Forbidden("a named subscription needs an owner; log in first".into()));
        }
        match (record, catalog.subscriptions.get(name)) {
            (Some(record), _) if !caller.oversees(&record.owner) => Err(Subscription::foreign()),
            (None, Some(unnamed)) if !unnamed.is_managed_by(caller) => Err(Subscription::foreign()),
            (None, Some(_)) => Err(Error::Invalid("this subscription has no name; it ends with its connection".into())),
            _ => Ok(()),
        }
    }

    fn tag(record: &Self::Record) -> String {
        record.tag()
    }

    fn definition(record: &Self::Record) -> &Self::Definition {
        &record.definition
    }

    fn owner(record: &Self::Record) -> Option<&str> {
        record.owner.owner().map(|owner| &**owner)
    }

    fn discards(old: &Self::Record, new: Option<&Self::Record>) -> Option<&'static str> {
        new.is_none_or(|new| new.feed != old.feed).then_some("its feed")
    }

    /// Another query needs a confirmation, and arrives as one ordinary notification.
    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<Self::Record> {
        let Revision { caller, name, old, definition, is_confirmed, is_dry_run } = revision;
        definition.check(name)?;
        let mut kept_feed = None;
        if let Some(old) = old {
            // What a feed holds was computed with its owner's rights, and only those who have them may pass it on.
            if caller.owner() != old.owner.owner() && !caller.reads_all_of(&old.owner) {
                return Err(Error::Forbidden("the subscription reads graphs that this client may not".into()));
            }
            let is_same_query = old.definition.request.asks_the_same_as(&definition.request);
            // Opening a query to more readers must not show them the rows of an earlier one.
            let would_expose = definition.is_open_to_more_than(&old.definition) && (old.requeried || !is_same_query);
            kept_feed = (old.definition.entities == definition.entities && !would_expose).then_some(old.feed);
            if is_same_query && kept_feed.is_some() {
                let definition = SubscriptionDefinition { request: old.definition.request.clone(), ..definition };
                if definition.alert != old.definition.alert {
                    catalog.subscriptions.form_of(&old.owner, &definition, is_dry_run).await?;
                }
                return Ok(SubscriptionRecord { definition, ..old.clone() });
            }
            if !is_confirmed {
                let change = if is_same_query { "this change starts a new feed" } else { "the name has another query" };
                return Err(Error::Conflict(format!("{change}; to replace it, send its ETag in If-Match")));
            }
        }
        let form = catalog.subscriptions.form_of(caller, &definition, is_dry_run).await?;
        if definition.entities.is_some() && form != Form::Graph {
            return Err(Error::Invalid("members can be entities only for a CONSTRUCT or DESCRIBE query".into()));
        }
        let (feed, requeried) = (kept_feed.unwrap_or_else(Feeds::new_id), kept_feed.is_some());
        Ok(SubscriptionRecord { feed, owner: caller.clone(), suspended: false, requeried, definition })
    }

    fn extra_entries(catalog: &Catalog, _: &str, _: Option<&Self::Record>) -> Vec<MetadataEntry> {
        vec![(SECRET.into(), Some(catalog.subscriptions.secret.to_le_bytes().to_vec().into()))]
    }

    /// One that has paused is tried again.
    async fn enforce(Catalog { subscriptions, .. }: &Catalog, name: &str, record: Option<Self::Record>) -> Result<()> {
        let existing = subscriptions.get(name);
        let Some(record) = record else {
            subscriptions.end(existing, &deleted());
            return Ok(());
        };
        let has_paused = existing.is_some_and(|it| it.paused_because().is_some());
        match subscriptions.install(name, record, has_paused).await {
            Some((subscription, compiled)) => subscriptions.start_view(&subscription, compiled).await,
            None => Ok(()),
        }
    }

    /// Its feed has the first result, or has paused.
    async fn ready(catalog: &Catalog, name: &str) {
        if let Some(feed) = catalog.subscriptions.get(name).and_then(|it| it.own_feed().cloned()) {
            feed.started().await;
        }
    }

    /// Rows that the new rights hide are removed by an ordinary notification. Without any right to read, it pauses.
    fn reauthorized(record: Self::Record, owners: &Owners) -> Option<Self::Record> {
        match owners(&record.owner).filter(|owner| !owner.rights().read.is_empty()) {
            Some(owner) if !record.suspended && owner.reads_as(&record.owner) => None,
            Some(owner) => Some(SubscriptionRecord { owner, suspended: false, ..record }),
            None => (!record.suspended).then_some(SubscriptionRecord { suspended: true, ..record }),
        }
    }
}
