//! What is particular to one kind of definition, and the life cycle that all share.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::name::check_name;
use super::{Action, Catalog, Defined, Description, DryRun, Owners, Precondition};
use crate::broker::caller::Caller;
use crate::broker::commit::{Cause, MetadataEntry, Replacement};
use crate::store::Snapshot;
use crate::work::{self, Size};
use crate::{Error, Result, json};

/// A PUT, for [`Kind::revise`].
pub(crate) struct Revision<'a, K: Kind> {
    pub caller: &'a Caller,
    pub name: &'a str,
    pub old: Option<&'a K::Record>,
    pub definition: K::Definition,
    /// Whether the request names what it replaces, with If-Match.
    pub is_confirmed: bool,
    /// A dry run does not ask that the models which it calls exist, since one file may define both.
    pub is_dry_run: bool,
}

/// A kind of definition.
pub(crate) trait Kind: Send + Sync + Sized + 'static {
    /// What messages call one. It also begins the keys of their records.
    const NOUN: &'static str;
    /// What a user gives.
    type Definition: Serialize + DeserializeOwned + Send;
    /// What is stored: the definition, its owner, and what the broker has settled for it.
    type Record: Serialize + DeserializeOwned + PartialEq + Send + Sync;

    fn key(name: &str) -> String {
        format!("{}/{name}", Self::NOUN)
    }

    /// Fails unless the caller may see, change and delete what has this name, if anything does.
    fn check_access(catalog: &Catalog, caller: &Caller, name: &str, record: Option<&Self::Record>) -> Result<()>;

    /// A text that changes whenever the definition does.
    fn tag(record: &Self::Record) -> String;

    fn definition(record: &Self::Record) -> &Self::Definition;

    fn owner(record: &Self::Record) -> Option<&str>;

    /// What is lost for good when the record is replaced by another, or by none.
    fn discards(old: &Self::Record, new: Option<&Self::Record>) -> Option<&'static str>;

    /// Checks a PUT, and gives the record that follows from it. It changes nothing.
    fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> impl Future<Output = Result<Self::Record>> + Send;

    /// Further entries that change with a record, or with its removal.
    fn extra_entries(_catalog: &Catalog, _name: &str, _record: Option<&Self::Record>) -> Vec<MetadataEntry> {
        Vec::new()
    }

    /// The change to the triggers that is committed with a record, or with its removal.
    fn trigger(
        _catalog: &Catalog,
        _name: &str,
        _record: Option<&Self::Record>,
    ) -> impl Future<Output = Result<Option<Replacement>>> + Send {
        async { Ok(None) }
    }

    /// As much of its status as the caller may know. It is `null` while a task has yet to start.
    fn status(catalog: &Catalog, caller: &Caller, name: &str, _record: &Self::Record) -> Value {
        catalog.supervisor.status(&Self::key(name)).map(|status| status.describe(caller)).unwrap_or_default()
    }

    /// The [`Self::status`] of each, for a kind that can share work among them.
    fn statuses(catalog: &Catalog, caller: &Caller, records: &[(String, Self::Record)]) -> Vec<Value> {
        records.iter().map(|(name, record)| Self::status(catalog, caller, name, record)).collect()
    }

    /// Why its trigger is paused. A PUT then starts it again, even with the same definition.
    fn paused_because(_snapshot: &Snapshot, _name: &str, _record: &Self::Record) -> Option<String> {
        None
    }

    /// Puts a durable record in force, or its absence.
    fn enforce(
        _catalog: &Catalog,
        _name: &str,
        _record: Option<Self::Record>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Resolves once a PUT may be answered. Other definitions can change meanwhile.
    fn ready(_catalog: &Catalog, _name: &str) -> impl Future<Output = ()> + Send {
        async {}
    }

    /// What takes a record's place if its trigger cannot come into force with its owner's new rights.
    fn paused(_record: &Self::Record, _cause: &Error) -> Option<Self::Record> {
        None
    }

    /// The record with its owner's rights of now, if it keeps those and they have changed.
    fn reauthorized(_record: Self::Record, _owners: &Owners) -> Option<Self::Record> {
        None
    }
}

/// A [`Kind`] without its types.
pub(crate) trait AnyKind: Send + Sync {
    fn noun(&self) -> &'static str;
    fn perform<'a>(&self, catalog: &'a Catalog, caller: Caller, action: Action) -> BoxFuture<'a, Result<Value>>;
    fn resume<'a>(&self, catalog: &'a Catalog) -> BoxFuture<'a, Result<()>>;
    fn reauthorize<'a>(&self, catalog: &'a Catalog, owners: &'a Owners) -> BoxFuture<'a, Result<()>>;
}

impl<K: Kind> AnyKind for K {
    fn noun(&self) -> &'static str {
        K::NOUN
    }

    fn perform<'a>(&self, catalog: &'a Catalog, caller: Caller, action: Action) -> BoxFuture<'a, Result<Value>> {
        async move {
            match action {
                Action::Put(name, definition, precondition) => {
                    Ok(json!(put::<K>(catalog, &caller, &name, typed::<K>(definition)?, &precondition).await?))
                }
                Action::DryRun(name, definition, precondition) => {
                    dry_run::<K>(catalog, &caller, &name, definition.map(typed::<K>).transpose()?, &precondition).await
                }
                Action::Delete(name, precondition) => {
                    delete::<K>(catalog, &caller, &name, &precondition).await.map(Value::from)
                }
                Action::Run(name) => {
                    catalog.supervisor.started().await;
                    managed::<K>(catalog, &caller, &name, &Precondition::None)?.ok_or_else(not_found::<K>)?;
                    catalog.supervisor.status(&K::key(&name)).ok_or_else(not_found::<K>)?.run().await
                }
                Action::Describe(name) => {
                    catalog.supervisor.started().await;
                    let size = if name.is_some() { Size::items(1) } else { Size::UNKNOWN };
                    work::run_in_place(size, || describe::<K>(catalog, &caller, name))
                }
            }
        }
        .boxed()
    }

    fn resume<'a>(&self, catalog: &'a Catalog) -> BoxFuture<'a, Result<()>> {
        async move {
            for (name, record) in catalog.records::<K>()? {
                if let Some(replacement) = replacement::<K>(catalog, &name, Some(&record), Cause::Resumption).await? {
                    catalog.writer().replace(Some(replacement), Vec::new()).await?;
                }
                K::enforce(catalog, &name, Some(record)).await?;
            }
            Ok(())
        }
        .boxed()
    }

    fn reauthorize<'a>(&self, catalog: &'a Catalog, owners: &'a Owners) -> BoxFuture<'a, Result<()>> {
        async move {
            let mut outcome = Ok(());
            for (name, record) in catalog.records::<K>()? {
                // Lost rights count at once, even if they cannot be stored.
                if let Some(mut record) = K::reauthorized(record, owners) {
                    let mut stored = store::<K>(catalog, &name, &record, Cause::Rights).await;
                    if let Some(paused) = stored.as_ref().err().and_then(|cause| K::paused(&record, cause)) {
                        record = paused;
                        stored = store::<K>(catalog, &name, &record, Cause::Rights).await;
                    }
                    outcome = outcome.and(stored);
                    outcome = outcome.and(K::enforce(catalog, &name, Some(record)).await);
                }
            }
            outcome
        }
        .boxed()
    }
}

fn typed<K: Kind>(definition: Value) -> Result<K::Definition> {
    serde_json::from_value(definition).map_err(|error| Error::Internal(error.to_string()))
}

fn not_found<K: Kind>() -> Error {
    Error::NotFound(format!("there is no such {}", K::NOUN))
}

/// The record of a name that the caller may manage, and of which the precondition holds.
fn managed<K: Kind>(
    catalog: &Catalog,
    caller: &Caller,
    name: &str,
    precondition: &Precondition,
) -> Result<Option<K::Record>> {
    let record = catalog.record::<K>(name)?;
    K::check_access(catalog, caller, name, record.as_ref())?;
    precondition.check(K::NOUN, record.as_ref().map(K::tag)).map(|()| record)
}

fn is_paused<K: Kind>(catalog: &Catalog, name: &str, record: &K::Record) -> bool {
    K::paused_because(&catalog.writer().snapshot(), name, record).is_some()
}

async fn replacement<K: Kind>(
    catalog: &Catalog,
    name: &str,
    record: Option<&K::Record>,
    cause: Cause,
) -> Result<Option<Replacement>> {
    Ok(K::trigger(catalog, name, record).await?.map(|replacement| replacement.because_of(cause)))
}

async fn store<K: Kind>(catalog: &Catalog, name: &str, record: &K::Record, cause: Cause) -> Result<()> {
    let replacement = replacement::<K>(catalog, name, Some(record), cause).await?;
    let entries =
        [(K::key(name), Some(json::encode(record)?))].into_iter().chain(K::extra_entries(catalog, name, Some(record)));
    catalog.writer().replace(replacement, entries.collect()).await
}

async fn put<K: Kind>(
    catalog: &Catalog,
    caller: &Caller,
    name: &str,
    definition: K::Definition,
    precondition: &Precondition,
) -> Result<Defined> {
    check_name(name)?;
    let alone = catalog.changing.lock().await;
    let old = managed::<K>(catalog, caller, name, precondition)?;
    let is_confirmed = matches!(precondition, Precondition::IfMatch(_));
    let record =
        K::revise(catalog, Revision { caller, name, old: old.as_ref(), definition, is_confirmed, is_dry_run: false })
            .await?;
    let defined = match old {
        None => Defined::Created,
        Some(old) if old == record && !is_paused::<K>(catalog, name, &old) => Defined::Unchanged,
        Some(_) => Defined::Changed,
    };
    if defined != Defined::Unchanged {
        store::<K>(catalog, name, &record, Cause::Request).await?;
    }
    K::enforce(catalog, name, Some(record)).await?;
    // Without a wait the lock is kept, so that the old task has ended before another definition can take its graph.
    if K::ready(catalog, name).now_or_never().is_none() {
        drop(alone);
        K::ready(catalog, name).await;
    }
    catalog.supervisor.review(K::NOUN, name).await.map(|()| defined)
}

async fn delete<K: Kind>(catalog: &Catalog, caller: &Caller, name: &str, precondition: &Precondition) -> Result<()> {
    let _alone = catalog.changing.lock().await;
    managed::<K>(catalog, caller, name, precondition)?.ok_or_else(not_found::<K>)?;
    let entries = [(K::key(name), None)].into_iter().chain(K::extra_entries(catalog, name, None)).collect();
    catalog.writer().replace(K::trigger(catalog, name, None).await?, entries).await?;
    K::enforce(catalog, name, None).await?;
    catalog.supervisor.review(K::NOUN, name).await
}

/// It takes no lock, since the tag that it gives lets the real request find out whether it still holds.
async fn dry_run<K: Kind>(
    catalog: &Catalog,
    caller: &Caller,
    name: &str,
    definition: Option<K::Definition>,
    precondition: &Precondition,
) -> Result<Value> {
    check_name(name)?;
    let old = managed::<K>(catalog, caller, name, precondition)?;
    let old = old.as_ref();
    let new = match definition {
        Some(definition) => Some(
            K::revise(catalog, Revision { caller, name, old, definition, is_confirmed: true, is_dry_run: true })
                .await?,
        ),
        None => old.map(|_| None).ok_or_else(not_found::<K>)?,
    };
    let (new, tag) = (new.as_ref(), old.map(K::tag));
    Ok(json!(DryRun {
        is_unchanged: tag == new.map(K::tag) && !old.is_some_and(|old| is_paused::<K>(catalog, name, old)),
        is_foreign: old.is_some_and(|old| K::owner(old) != caller.owner().map(|owner| &**owner)),
        discards: old.and_then(|old| K::discards(old, new)).map(String::from),
        definitions: old.map(K::definition).zip(new.map(K::definition)),
        tag,
    }))
}

fn describe<K: Kind>(catalog: &Catalog, caller: &Caller, name: Option<String>) -> Result<Value> {
    let mut records = match name {
        Some(name) => {
            let record = managed::<K>(catalog, caller, &name, &Precondition::None)?;
            vec![(name, record.ok_or_else(not_found::<K>)?)]
        }
        None => catalog.records::<K>()?,
    };
    records.retain(|(name, record)| K::check_access(catalog, caller, name, Some(record)).is_ok());
    let statuses = K::statuses(catalog, caller, &records);
    let describe = |((name, record), status)| {
        (name, json!(Description { tag: K::tag(&record), owner: K::owner(&record).map(Into::into), status }))
    };
    Ok(records.into_iter().zip(statuses).map(describe).collect())
}
