//! Mirrors: graphs that follow event streams, of LDES 1.0 or of the draft of 2.0.

mod batch;
mod definition;
mod key;
mod ledger;
mod message;
mod owner;
mod page;
mod record;
mod rounds;
mod source;
mod status;
mod stream;
mod task;
mod tree;
mod walk;

pub use self::definition::MirrorDefinition;
use self::record::Record;
use crate::broker::{Caller, Catalog, Kind, Revision};
use crate::{Error, Result, json};

/// Each has a thread.
const MOST_MIRRORS: usize = 256;

/// The kind of definition, and its task. Whoever may write a mirror's graph may see, change and delete the mirror.
pub(crate) struct Mirrors;

impl Kind for Mirrors {
    const NOUN: &'static str = "mirror";
    type Definition = MirrorDefinition;
    type Record = Record;

    fn check_access(_: &Catalog, caller: &Caller, _: &str, record: Option<&Record>) -> Result<()> {
        record.filter(|_| !caller.is_admin()).map_or(Ok(()), |record| record.definition.check_writer(caller))
    }

    fn tag(record: &Record) -> String {
        json::tag(record.id as u64, &record.definition)
    }

    fn definition(record: &Record) -> &MirrorDefinition {
        &record.definition
    }

    fn owner(record: &Record) -> Option<&str> {
        record.owner.as_deref()
    }

    fn discards(old: &Record, new: Option<&Record>) -> Option<&'static str> {
        new.filter(|new| new.id != old.id && new.definition.graph == old.definition.graph)
            .map(|_| "its graph's content")
    }

    /// For the same stream and graph a mirror keeps its place.
    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<Record> {
        let (Revision { caller, name, old, definition, .. }, writer) = (revision, catalog.writer());
        definition.check()?;
        definition.check_writer(caller)?;
        writer.config.outbound.check(&definition.stream)?;
        let all = catalog.records::<Self>()?;
        if all.iter().any(|(other, record)| other != name && record.definition.graph == definition.graph) {
            return Err(Error::Conflict(format!("another mirror writes to the graph <{}>", definition.graph)));
        }
        if old.is_none() && all.len() >= MOST_MIRRORS {
            return Err(Error::Full(format!("a broker keeps at most {MOST_MIRRORS} mirrors")));
        }
        let here = old.filter(|old| old.definition.graph == definition.graph);
        let owns_graph = here.is_some_and(|old| old.may_clear || old.progress(name, writer).is_some());
        let same = here.filter(|old| old.definition.root() == definition.root());
        let id = same.map_or_else(|| uuid::Uuid::new_v4().as_u128(), |old| old.id);
        let owner = caller.owner().map(ToString::to_string);
        let record = Record { id, owner, may_clear: definition.replace || owns_graph, definition };
        // Before any look at the graph, so that the answer says nothing about it.
        if !record.may_clear && !record.definition.is_read_by(caller) {
            let cause =
                "this client may not read the graph, so it must add \"replace\":true, which removes any data there";
            return Err(Error::Forbidden(cause.into()));
        }
        if here.is_none() && !record.may_clear && writer.snapshot().has_graph(&record.definition.target()) {
            return Err(record.occupied());
        }
        Ok(record)
    }
}
