//! Connectors that bring data in from elsewhere. A source says where records come from, and how they become commits.

mod crawl;
mod credentials;
mod definition;
mod mapping;
pub(crate) mod mirror;
mod runs;
mod status;
mod subscriber;
mod task;

use serde::{Deserialize, Serialize};

pub(crate) use self::definition::SourceDefinition;
pub(crate) use self::mapping::{Document, Mapping};
pub(crate) use self::status::CONNECTING;
use crate::broker::{Caller, Catalog, Kind, Revision};
use crate::work::{self, Size};
use crate::{Error, Result, json};

/// Each may have a connection.
pub(crate) const MOST_SOURCES: usize = 1024;

/// The kind of definition, and its task. A source is its owner's and the admins' to see, change, run and delete.
pub(crate) struct Sources;

/// What the metadata store keeps of a source, beside its progress.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSource {
    pub definition: SourceDefinition,
    /// Random and secret. It lasts until the source is deleted.
    id: u64,
    /// Who last defined it, with the rights of that time.
    pub owner: Caller,
}

impl StoredSource {
    /// The owner, given its rights of now, if it can still act for the source.
    pub(crate) fn acting_owner(current: Option<Caller>) -> Result<Caller> {
        let owner = current.filter(|owner| !owner.rights().write.is_empty());
        owner.ok_or_else(|| Error::Forbidden("the source's owner has been removed or may no longer write".into()))
    }
}

impl Kind for Sources {
    const NOUN: &'static str = "source";
    type Definition = SourceDefinition;
    type Record = StoredSource;

    fn check_access(_: &Catalog, caller: &Caller, _: &str, record: Option<&StoredSource>) -> Result<()> {
        if caller.oversees(record.map_or(caller, |record| &record.owner)) {
            return Ok(());
        }
        Err(Error::Forbidden("a source is only for its owner and for admins to manage".into()))
    }

    fn tag(record: &StoredSource) -> String {
        json::tag(record.id, &record.definition)
    }

    fn definition(record: &StoredSource) -> &SourceDefinition {
        &record.definition
    }

    fn owner(record: &StoredSource) -> Option<&str> {
        record.owner.owner().map(|owner| &**owner)
    }

    fn discards(_: &StoredSource, _: Option<&StoredSource>) -> Option<&'static str> {
        None
    }

    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<StoredSource> {
        let (Revision { caller, old, definition, .. }, writer) = (revision, catalog.writer());
        if old.is_none() && writer.published.metadata.keys_where(&Self::key(""), |_| true).len() >= MOST_SOURCES {
            return Err(Error::Full(format!("a broker keeps at most {MOST_SOURCES} sources")));
        }
        if catalog.registry.current(caller).is_some_and(|owner| !caller.reads_all_of(&owner)) {
            let cause = "a source runs with all of its client's rights, so a token with fewer cannot define one";
            return Err(Error::Forbidden(cause.into()));
        }
        work::run_in_place(Size::UNKNOWN, || definition.check(caller, &writer.config))?;
        let id = old.map_or_else(|| uuid::Uuid::new_v4().as_u64_pair().1, |old| old.id);
        Ok(StoredSource { definition, id, owner: caller.clone() })
    }
}
