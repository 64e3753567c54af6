//! `/metrics`, for Prometheus.

use std::sync::Arc;

use super::App;
use crate::broker::{Caller, NamedSubscriptions};
use crate::http::Call;
use crate::http::reply::{self, Outcome};
use crate::metrics::{METRICS, Report};
use crate::sources::Sources;
use crate::sources::mirror::Mirrors;
use crate::training::TrainedModels;
use crate::{Error, memory, work};

const TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) async fn scrape(app: &Arc<App>, call: Call<'_>) -> Outcome {
    let (app, permit) = (Arc::clone(app), call.long_request()?);
    work::spawn(move || {
        let _until_done = permit;
        let mut report = METRICS.report();
        app.broker.measure(&mut report);
        measure_links(&app, &mut report);
        report.level("resident_memory_bytes", "Resident size of the process", memory::resident() as f64);
        if let Ok(files) = std::fs::read_dir("/dev/fd") {
            report.level("open_files", "Open files and sockets", files.count() as f64);
        }
        let text = report.encode().map_err(|error| Error::Internal(error.to_string()))?;
        Ok(reply::with_type(TEXT, text))
    })
    .await
}

/// Pushes, mirrors, sources and models, as their statuses have them. In a cluster only the leader has any.
fn measure_links(app: &App, report: &mut Report) {
    let (caller, mut backlog, mut failing_pushes) = (Caller::trusted(), 0, 0);
    for (name, push) in app.broker.tasks::<NamedSubscriptions>() {
        let (push, count) = (push.describe(&caller), |sequence: Option<u64>| sequence.map_or(0, |last| last + 1));
        let sequence = app.broker.subscription(&caller, &name).ok().and_then(|it| it.sequence());
        backlog += count(sequence).saturating_sub(count(push["delivered"].as_u64()));
        failing_pushes += u32::from(push["state"] != "running");
    }
    let mirrors = app.broker.tasks::<Mirrors>();
    let failing_mirrors = mirrors.iter().filter(|(_, mirror)| mirror.describe(&caller)["error"].is_string()).count();
    report.level("push_backlog", "Notifications that pushes have yet to deliver", backlog as f64);
    report.level("failing_pushes", "Pushes that are retrying or have stopped", failing_pushes.into());
    report.level("failing_mirrors", "Mirrors that are retrying, have failed or are paused", failing_mirrors as f64);
    let models = app.broker.tasks::<TrainedModels>();
    let failing_models = models.iter().filter(|(_, model)| model.describe(&caller)["error"].is_string()).count();
    report.level("failing_models", "Models whose last retraining failed", failing_models as f64);
    let sources = app.broker.tasks::<Sources>();
    let failing_sources = sources.iter().filter(|(_, source)| source.describe(&caller)["error"].is_string()).count();
    report.level("failing_sources", "Sources that are retrying, have failed or are paused", failing_sources as f64);
}
