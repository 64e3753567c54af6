//! The runs of a source: fetching its URL, crawling, or running its update. One loop makes them all, so they never overlap.
//!
//! The time of the next run is stored in the commit of each run. So after any downtime one run is made up, and no
//! scheduled run is committed twice.

use std::sync::Arc;
use std::time::Instant;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use tokio::sync::{mpsc, oneshot};

use super::crawl;
use super::mapping::Document;
use super::status::{FAILED, READY, RUNNING, Run};
use super::task::Source;
use crate::broker::{Records, Target, Update, Write};
use crate::rdf::{Syntax, Term};
use crate::remote::{Fetched, RDF_TYPES};
use crate::schedule::{Schedule, now, sleep_until, timestamp};
use crate::{Error, Result, work};

const RECORD_TYPES: &str = "application/json, text/csv, application/x-ndjson, */*;q=0.1";

pub(super) type RunRequest = oneshot::Sender<Result<Run>>;

/// Sets the time of the first run, if the schedule is new. An interval begins with a fetch, but an update waits for one.
pub(super) fn plan(source: &Source) -> Option<Schedule> {
    let (definition, now) = (&source.stored.definition, now());
    let schedule = definition.timetable(&source.assignment.writer.config).inspect_err(|it| source.fail(FAILED, it));
    let (schedule, status) = (schedule.ok().flatten(), &mut *source.status.lock());
    let members = [definition.schedule.clone(), definition.timezone.clone()];
    if status.progress.schedule != members {
        status.progress.due = match &schedule {
            Some(Schedule::Every(_)) if definition.url.is_some() || definition.crawl.is_some() => Some(now),
            schedule => schedule.as_ref().and_then(|schedule| schedule.next(now, now)),
        };
        (status.progress.schedule, status.is_unstored) = (members, true);
    }
    schedule
}

pub(super) async fn serve(source: &Arc<Source>, schedule: Option<Schedule>, mut requests: mpsc::Receiver<RunRequest>) {
    loop {
        // What cannot be stored now is tried again with the next run.
        _ = source.store_progress().await;
        let (due, mut waiting) = (source.status.lock().progress.due.filter(|_| schedule.is_some()), Vec::new());
        let is_unfinished =
            source.stored.definition.crawl.is_some() && source.status.lock().progress.crawl.current.is_some();
        tokio::select! {
            biased;
            () = source.ending() => return,
            _ = requests.recv_many(&mut waiting, usize::MAX) => {}
            () = async {}, if is_unfinished => {}
            () = sleep_until(due) => {}
        }
        source.assignment.lease.clone().held().await;
        let (begun, clock) = (now(), Instant::now());
        let rejected = {
            let status = &mut *source.status.lock();
            if let (Some(schedule), Some(due)) = (&schedule, due.filter(|&due| due <= begun)) {
                (status.progress.due, status.is_unstored) = (schedule.next(due, begun), true);
            }
            status.state = RUNNING;
            status.progress.rejected
        };
        let mut run = Run { at: timestamp(begun), ..Run::default() };
        let outcome = match &source.stored.definition.crawl {
            Some(definition) => source.assignment.stopping.run_until_cancelled(crawl::run(source, definition)).await,
            None => Some(commit(source, &mut run).await.map_err(|error| conceal_parameters(source, error))),
        };
        let outcome = outcome.unwrap_or(Err(Error::Stopping));
        match &outcome {
            // The broker is stopping or has lost the lead, so the run is still owed.
            Err(Error::Stopping) => return,
            Err(error) => source.fail(FAILED, error),
            Ok(()) => source.status.lock().enter(READY, None),
        }
        {
            let may_know = source.owner().is_ok_and(|owner| owner.reads_what_it_writes());
            let mut status = source.status.lock();
            (run.seconds, run.rejected) = (clock.elapsed().as_secs_f64(), status.progress.rejected - rejected);
            run.error.clone_from(&status.error);
            if let Some(report) = status.crawling.take() {
                (run.added, run.removed, status.progress.crawl.current) =
                    (may_know.then_some(report.added), may_know.then_some(report.removed), None);
                run.crawl = Some(report);
            }
            status.finish(run.clone());
        }
        _ = source.store_progress().await;
        for reply in waiting {
            _ = reply.send(outcome.clone().map(|()| run.clone()));
        }
    }
}

async fn commit(source: &Arc<Source>, run: &mut Run) -> Result<()> {
    let (url, writer) = (&source.stored.definition.url, &source.assignment.writer);
    source.owner()?;
    let content = match url {
        Some(url) => {
            let (fetched, source, graph) = (fetch(source, url).await?, Arc::clone(source), Term::iri(url));
            work::spawn(move || read(&source, &fetched, graph)).await?
        }
        None => Content::Records(Records { values: Vec::new(), count: 1 }),
    };
    let (owner, mut count) = (source.owner()?, 0);
    let may_know = owner.reads_what_it_writes();
    let update = match (content, source.mapping()?) {
        (Content::Records(records), Some(mapping)) => {
            count = if url.is_some() { records.count } else { 0 };
            mapping.update.prepare(records, &owner, &writer.config).await?
        }
        (Content::Graph(write), _) => Update::from_writes(owner, vec![write], Vec::new()),
        (Content::Records(_), None) => return Err(Error::Internal("the source has no update".into())),
    };
    let written = writer.submit(Update { metadata: source.unstored_progress()?, ..update })?.await?;
    (run.records, run.added, run.removed) =
        (count, may_know.then_some(written.added), may_know.then_some(written.removed));
    source.status.lock().accept(count);
    Ok(())
}

enum Content {
    Records(Records),
    Graph(Write),
}

async fn fetch(source: &Source, url: &str) -> Result<Fetched> {
    let (definition, config) = (&source.stored.definition, &source.assignment.writer.config);
    let accept = HeaderValue::from_static(if definition.update.is_some() { RECORD_TYPES } else { RDF_TYPES });
    let (address, credentials) = definition.request(url)?;
    let headers = HeaderMap::from_iter([(ACCEPT, accept)]);
    let fetched = config.outbound.get(&address, headers, &credentials, config.limits.body).await?;
    // Another success, such as 204 or 206, has no whole document, and must not pass for an empty one.
    match fetched.status {
        reqwest::StatusCode::OK => Ok(fetched),
        status => Err(Error::Remote(format!("<{url}> answered {status}"))),
    }
}

fn read(source: &Source, fetched: &Fetched, graph: Term) -> Result<Content> {
    let (config, media_type) = (&source.assignment.writer.config, fetched.header(CONTENT_TYPE).unwrap_or_default());
    let content = match source.mapping()? {
        Some(mapping) => {
            source.sift(mapping, Document { bytes: &fetched.body, media_type, topic: None }).map(Content::Records)
        }
        None => {
            // Relative IRIs must not carry the secret parameters into the data.
            let mut base = fetched.url.clone();
            if !source.stored.definition.parameters.is_empty() {
                base.set_query(None);
            }
            check_page(source, media_type, &base, &graph)?;
            let received = (&fetched.body[..], media_type, &base);
            let quads = config.outbound.read_rdf(received, &graph.text(), &graph, &config.limits);
            quads.map(|quads| Content::Graph(Write::Replace(Target::Graph(graph.clone()), quads)))
        }
    };
    content.map_err(|error| match error {
        Error::Invalid(cause) | Error::Syntax(cause) | Error::Remote(cause) => {
            Error::Remote(format!("the document at <{}> cannot be read: {cause}", &*graph.text()))
        }
        other => other,
    })
}

/// A server that is down, or wants a login, answers with a web page. That must not replace what was a file of RDF.
fn check_page(source: &Source, media_type: &str, url: &url::Url, graph: &Term) -> Result<()> {
    let (is_page, status) =
        (Syntax::of(media_type, url.path()).is_some_and(Syntax::is_page), &mut *source.status.lock());
    if is_page != status.progress.is_from_page {
        if is_page && source.assignment.writer.snapshot().has_graph(graph) {
            return Err(Error::Remote("it is now a web page; if that is right, drop its graph first".into()));
        }
        (status.progress.is_from_page, status.is_unstored) = (is_page, true);
    }
    Ok(())
}

/// The errors of a fetch name its address, or one that it was redirected to.
fn conceal_parameters(source: &Source, error: Error) -> Error {
    let conceal = |cause: String| {
        let values = source.stored.definition.parameters.values().filter(|value| !value.is_empty());
        values.fold(cause, |cause, value| {
            cause.replace(
                &format!("={}", url::form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>()),
                "=…",
            )
        })
    };
    match error {
        Error::Remote(cause) => Error::Remote(conceal(cause)),
        Error::Forbidden(cause) => Error::Forbidden(conceal(cause)),
        other => other,
    }
}
