//! Shapes as a kind of definition. Those that refuse or report are a trigger, and the latter have a named subscription too.

mod definition;
mod report;

use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use self::definition::{Mode, ReadShapes, ShapesDefinition, ShapesRecord};
use super::{Catalog, Kind, NamedSubscriptions, Owners, Registry, Revision};
use crate::broker::caller::Caller;
use crate::broker::commit::{MetadataStore, Replacement, Writer, has_triggers_under};
use crate::broker::feeds::Feeds;
use crate::broker::subscriptions::{REPORTS, SubscriptionDefinition, SubscriptionRecord};
use crate::engine::paused_because;
use crate::shapes::{Live, Paused, Shapes, StoredReport, report_graph};
use crate::store::Snapshot;
use crate::work::{self, Size};
use crate::{Error, Result, json};

/// The keys of their triggers begin with this, which sorts after that of the rules.
const TRIGGERS: &str = "shapes/";

pub(crate) struct NamedShapes;

impl NamedShapes {
    /// What the ids of their subscriptions begin with.
    pub(crate) const SUBSCRIPTIONS: &str = REPORTS;

    /// Whether there are shapes that take part in commits.
    pub(crate) fn are_in_force(metadata: &MetadataStore) -> bool {
        has_triggers_under(metadata, TRIGGERS)
    }

    pub(crate) fn stored(metadata: &MetadataStore, name: &str) -> Result<ShapesRecord> {
        let (key, missing) =
            (Self::key(name), || Error::NotFound(format!("there are no shapes named \"{name:.200}\"")));
        let entry = metadata.get(&key).ok_or_else(missing)?;
        work::run_in_place(Size::bytes(entry.len()), || json::decode(&key, &entry))
    }

    /// The record of shapes whose report the caller may read.
    pub(crate) fn reported(metadata: &MetadataStore, caller: &Caller, name: &str) -> Result<ShapesRecord> {
        let hidden = || Error::Forbidden("the shapes check graphs that this client may not read".into());
        Some(Self::stored(metadata, name)?).filter(|record| record.is_read_by(caller)).ok_or_else(hidden)
    }

    /// The shapes of this name, in any mode, for their owner or an admin. They come with their tag.
    pub(crate) async fn get(
        writer: &Writer,
        registry: &Registry,
        caller: &Caller,
        name: &str,
    ) -> Result<(Arc<Shapes>, String)> {
        let record = Self::stored(&writer.published.metadata, name)?;
        Self::check_owner(caller, &record)?;
        Ok((registry.shapes.get(&record.definition, &record.data, &writer.config).await?, record.tag))
    }

    pub(crate) fn check_owner(caller: &Caller, record: &ShapesRecord) -> Result<()> {
        if caller.oversees(&record.owner) {
            Ok(())
        } else {
            Err(Error::Forbidden("the shapes belong to another client".into()))
        }
    }
}

impl Kind for NamedShapes {
    const NOUN: &'static str = "shape";
    type Definition = ShapesDefinition;
    type Record = ShapesRecord;

    fn check_access(_: &Catalog, caller: &Caller, _: &str, record: Option<&ShapesRecord>) -> Result<()> {
        if caller.owner().is_none() && !caller.is_admin() {
            return Err(Error::Forbidden("shapes need an owner; log in first".into()));
        }
        record.map_or(Ok(()), |record| Self::check_owner(caller, record))
    }

    fn tag(record: &ShapesRecord) -> String {
        record.tag.clone()
    }

    fn definition(record: &ShapesRecord) -> &ShapesDefinition {
        &record.definition
    }

    fn owner(record: &ShapesRecord) -> Option<&str> {
        record.owner.owner().map(|owner| &**owner)
    }

    fn discards(old: &ShapesRecord, new: Option<&ShapesRecord>) -> Option<&'static str> {
        let keeps_feed = new.is_some_and(|new| new.definition.mode == Mode::Report && new.data == old.data);
        (old.definition.mode == Mode::Report && !keeps_feed).then_some("the feed of its report")
    }

    async fn revise(catalog: &Catalog, revision: Revision<'_, Self>) -> Result<ShapesRecord> {
        let Revision { caller, old, mut definition, .. } = revision;
        let (config, mode) = (&catalog.writer().config, definition.mode);
        let data = definition.data(config);
        ShapesRecord::check_rights(&data, mode, caller)?;
        // The base follows the broker's own address, which makes no other shapes of the same text.
        if let Some(old) = old.filter(|old| old.definition.turtle == definition.turtle) {
            definition.base.clone_from(&old.definition.base);
            if old.definition == definition && old.data == data && !old.suspended && old.owner.owner() == caller.owner()
            {
                return Ok(old.clone());
            }
        }
        let shapes = catalog.registry.shapes.get(&definition, &data, config).await?;
        if shapes.targeted() == 0 {
            return Err(Error::Invalid(
                "no shape has a target, such as sh:targetClass, so nothing would be checked".into(),
            ));
        }
        if mode == Mode::Report && shapes.reads_clock() {
            let cause = "a query in the shapes reads NOW(), so their report could change without a commit";
            return Err(Error::Invalid(format!("{cause}; use mode=refuse, or subscribe to that query")));
        }
        Ok(ShapesRecord {
            owner: caller.clone(),
            suspended: false,
            is_live: mode != Mode::None && !shapes.reads_clock(),
            warnings: shapes.warnings.clone(),
            targeted: shapes.targeted(),
            tag: work::run_in_place(Size::bytes(definition.turtle.len()), || json::tag(0, &(&definition, &data))),
            data,
            definition,
        })
    }

    async fn trigger(catalog: &Catalog, name: &str, record: Option<&ShapesRecord>) -> Result<Option<Replacement>> {
        let (writer, key) = (catalog.writer(), [TRIGGERS, name].concat());
        let Some(record) = record.filter(|it| it.definition.mode != Mode::None) else {
            return Ok(has_triggers_under(&writer.published.metadata, &key).then(|| Replacement::new(key, None)));
        };
        if record.suspended {
            let paused = Paused { graph: report_graph(name, &record.data), guard: None };
            return Ok(Some(Replacement::new(key, Some(Arc::new(paused)))));
        }
        // Only after a restart with other limits or features can this fail, and nobody would know for which shapes.
        let unusable = |error| Error::Invalid(format!("the stored shapes \"{name}\" cannot be used: {error}"));
        let live = Live {
            name: name.into(),
            owner: record.owner.owner().cloned(),
            shapes: catalog
                .registry
                .shapes
                .get(&record.definition, &record.data, &writer.config)
                .await
                .map_err(unusable)?,
            data: record.data.clone(),
            writable: record.owner.rights().write.clone(),
            graph: record.report_graph(name),
            refuses: record.definition.mode == Mode::Refuse,
        };
        Ok(Some(Replacement::new(key, Some(Arc::new(live)))))
    }

    /// It makes the subscription match the record, which also mends what a crash between the two has left.
    async fn enforce(catalog: &Catalog, name: &str, record: Option<ShapesRecord>) -> Result<()> {
        let id = [Self::SUBSCRIPTIONS, name].concat();
        let old = catalog.record::<NamedSubscriptions>(&id)?;
        let new = record.filter(|record| record.definition.mode == Mode::Report && !record.suspended).map(|record| {
            let request = Self::request(report_graph(name, &record.data));
            let kept = old.as_ref().filter(|old| old.definition.request == request);
            let owner = catalog.registry.current(&record.owner).unwrap_or(record.owner);
            let definition = SubscriptionDefinition { request, ..SubscriptionDefinition::default() };
            let feed = kept.map_or_else(Feeds::new_id, |old| old.feed);
            SubscriptionRecord { feed, owner, suspended: false, requeried: false, definition }
        });
        if new == old {
            return Ok(());
        }
        let entry = (NamedSubscriptions::key(&id), new.as_ref().map(json::encode).transpose()?);
        catalog.writer().write(Vec::new(), vec![entry]).await?;
        NamedSubscriptions::enforce(catalog, &id, new).await
    }

    async fn ready(catalog: &Catalog, name: &str) {
        NamedSubscriptions::ready(catalog, &[Self::SUBSCRIPTIONS, name].concat()).await;
    }

    fn paused_because(snapshot: &Snapshot, name: &str, record: &ShapesRecord) -> Option<String> {
        let cause = "the owner has been removed, or may no longer read and write the graphs, so nothing is checked";
        if record.suspended { Some(cause.into()) } else { paused_because(snapshot, &report_graph(name, &record.data)) }
    }

    fn status(catalog: &Catalog, caller: &Caller, name: &str, record: &ShapesRecord) -> Value {
        let (definition, snapshot) = (&record.definition, &catalog.writer().snapshot());
        let paused = Self::paused_because(snapshot, name, record);
        let graph = record.report_graph(name).filter(|_| paused.is_none());
        let count = |graph| work::run_in_place(Size::UNKNOWN, || StoredReport { snapshot, graph }.count_results());
        let results = graph.as_ref().filter(|_| record.is_read_by(caller)).map(count);
        json!({
            "name": name,
            "mode": definition.mode,
            "graph": definition.graph_names(),
            "state": if paused.is_some() { "paused" } else { "running" },
            "error": paused,
            "warnings": record.warnings,
            "targetedShapes": record.targeted,
            "conforms": results.map(|results| results == 0),
            "results": results,
            "reportGraph": graph.map(|graph| graph.text()),
        })
    }

    fn reauthorized(record: ShapesRecord, owners: &Owners) -> Option<ShapesRecord> {
        let mode = record.definition.mode;
        let owner = owners(&record.owner).filter(|owner| ShapesRecord::check_rights(&record.data, mode, owner).is_ok());
        let suspended = owner.is_none();
        // The graphs that the owner may write decide which commits the shapes may refuse.
        let owner = owner.filter(|owner| owner.rights().write != record.owner.rights().write);
        (record.suspended != suspended || owner.is_some()).then(|| ShapesRecord {
            suspended,
            owner: owner.unwrap_or(record.owner),
            ..record
        })
    }
}
