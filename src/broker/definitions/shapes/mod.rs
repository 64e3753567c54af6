//! Shapes as a kind of definition. Those that refuse or report are a trigger, and the latter have a named subscription too.

mod definition;

use std::sync::Arc;

use serde_json::{Value, json};

pub(crate) use self::definition::{Mode, ReadShapes, ShapesDefinition, ShapesRecord};
use super::{Catalog, Kind, NamedSubscriptions, Owners, Registry, Revision};
use crate::broker::caller::Caller;
use crate::broker::change::{Change, Rows};
use crate::broker::clock::clock;
use crate::broker::commit::{MetadataStore, Replacement, Writer, has_triggers_under};
use crate::broker::feeds::Feeds;
use crate::broker::query::Query;
use crate::broker::subscriptions::{REPORTS, SubscriptionDefinition, SubscriptionRecord};
use crate::engine::{Moment, Work};
use crate::rdf::Term;
use crate::shapes::{Live, Paused, Shapes, StoredReport, Validator, report_graph};
use crate::sparql::Request;
use crate::work::{self, CancelOnDrop, Size};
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

    /// The query for the triples of the report in this graph.
    pub(crate) fn request(graph: Term) -> Request {
        Request { default_graphs: vec![graph], .."CONSTRUCT WHERE { ?s ?p ?o }".into() }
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

    /// Gives a query for triples those of a validation of its snapshot, as the report of this name.
    pub(crate) async fn validate(shapes: Arc<Shapes>, report: Term, query: Query) -> Result<Query> {
        let cancel = CancelOnDrop::default();
        let budget = query.config.budget(Work::Query).cancelled_by(cancel.flag());
        work::spawn(move || {
            let now = Moment { time: clock(query.moment.time), ..query.moment.clone() };
            let triples = shapes.report(&report, &Validator::new(&shapes, &now, &budget).results()?, &budget)?;
            let rows = Rows::of_result(triples.into_iter().map(|triple| triple.map(Some).into()).collect());
            let whole = Change::new(Arc::clone(&query.compiled.variables), rows, 1, now.time);
            Ok(Query { known: Some(whole.into()), ..query })
        })
        .await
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
            return Ok(Some(Replacement::new(key, Some(Arc::new(Paused(report_graph(name, &record.data)))))));
        }
        // Only after a restart with other limits or features can this fail, and nobody would know for which shapes.
        let unusable = |error| Error::Invalid(format!("the stored shapes \"{name}\" cannot be used: {error}"));
        let live = Live {
            name: name.into(),
            shapes: catalog
                .registry
                .shapes
                .get(&record.definition, &record.data, &writer.config)
                .await
                .map_err(unusable)?,
            data: record.data.clone(),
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

    fn status(catalog: &Catalog, caller: &Caller, name: &str, record: &ShapesRecord) -> Value {
        let (definition, graph) = (&record.definition, record.report_graph(name));
        let count = |graph: &Term| {
            work::run_in_place(Size::UNKNOWN, || {
                StoredReport { snapshot: &catalog.writer().snapshot(), graph }.count_results()
            })
        };
        let results = graph.as_ref().filter(|_| record.is_read_by(caller)).map(count);
        let cause = "the owner has been removed, or may no longer read and write the graphs, so nothing is checked";
        json!({
            "name": name,
            "mode": definition.mode,
            "graph": definition.graph_names(),
            "state": if record.suspended { "paused" } else { "running" },
            "error": record.suspended.then_some(cause),
            "owner": record.owner.owner(),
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
        (record.suspended != owner.is_none()).then(|| ShapesRecord { suspended: owner.is_none(), ..record })
    }
}
