//! The reports of shapes, which are open to those who may read the graphs that the shapes check.

use std::sync::Arc;

use super::NamedShapes;
use crate::broker::caller::Caller;
use crate::broker::change::{Change, Rows};
use crate::broker::clock::clock;
use crate::broker::commit::MetadataStore;
use crate::broker::definitions::{Kind, Registry};
use crate::broker::query::Query;
use crate::engine::{Moment, Work};
use crate::rdf::Term;
use crate::shapes::{Validator, report_graph};
use crate::sparql::Request;
use crate::work::{self, CancelOnDrop};
use crate::{Error, Result};

impl NamedShapes {
    /// The query for the triples of the report in this graph.
    pub(super) fn request(graph: Term) -> Request {
        Request { default_graphs: vec![graph], .."CONSTRUCT WHERE { ?s ?p ?o }".into() }
    }

    /// The query that gives a report which is kept current.
    pub(crate) fn report_request(metadata: &MetadataStore, caller: &Caller, name: &str) -> Result<Request> {
        let cause = "these shapes keep no report, since they are paused, have the mode none or read NOW()";
        let graph = Self::reported(metadata, caller, name)?.report_graph(name);
        graph.map(Self::request).ok_or_else(|| Error::Conflict(cause.into()))
    }

    /// A report at the last durable commit, whose query `plan` makes. One that is not kept current is computed now.
    pub(crate) async fn report<Planning: Future<Output = Result<Query>>>(
        (metadata, registry): (&MetadataStore, &Registry),
        caller: &Caller,
        name: &str,
        plan: impl FnOnce(Request) -> Planning,
    ) -> Result<Query> {
        let record = Self::reported(metadata, caller, name)?;
        let report = report_graph(name, &record.data);
        let query = plan(Self::request(report.clone())).await?;
        let snapshot = &query.moment.snapshot;
        if snapshot.has_graph(&report) && Self::paused_because(snapshot, name, &record).is_none() {
            return Ok(query);
        }
        let shapes = registry.shapes.get(&record.definition, &record.data, &query.config).await?;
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
}
