//! The same work on the broker and on Oxigraph's server. The answers must be equal, and the faster Oxigraph counts.

use std::time::{Duration, Instant};

use indexmap::IndexMap;
use oxigraph::io::RdfFormat;

use crate::answer::Answer;
use crate::client::Http;
use crate::market::Documents;
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::writers::Run;
use crate::{Result, ensure, peers};

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    /// With a data folder.
    Broker,
    OxigraphOnDisk,
    OxigraphInMemory,
}

impl Contender {
    pub fn all(options: &Options) -> Vec<Self> {
        let count = if options.alone { 1 } else { 3 };
        [Self::Broker, Self::OxigraphOnDisk, Self::OxigraphInMemory][..count].to_vec()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Broker => "broker",
            Self::OxigraphOnDisk => "Oxigraph on disk",
            Self::OxigraphInMemory => "Oxigraph in memory",
        }
    }

    pub fn start(self, options: &Options) -> Result<Server> {
        match self {
            Self::Broker => Server::broker(options, Storage::Disk),
            Self::OxigraphOnDisk => peers::oxigraph(Storage::Disk),
            Self::OxigraphInMemory => peers::oxigraph(Storage::Memory),
        }
    }

    /// Starts the server, and returns it with the time until the last document was acknowledged.
    pub async fn loaded(self, options: &Options, documents: &Documents) -> Result<(Server, Duration)> {
        let server = self.start(options)?;
        // Oxigraph's bulk loader is not atomic, but is its fastest way to disk.
        let parameters = [
            (documents.format != RdfFormat::NQuads).then_some("default"),
            (self == Self::OxigraphOnDisk).then_some("no_transaction"),
        ];
        let path = format!("/store?{}", parameters.into_iter().flatten().collect::<Vec<_>>().join("&"));
        let (mut http, started) = (Http::connect(&server.endpoint).await?, Instant::now());
        for part in &documents.parts {
            http.post(&path, documents.format.media_type(), "*/*", part.as_bytes()).await?;
        }
        let time = started.elapsed();
        server.process.until_idle().await;
        Ok((server, time))
    }
}

pub struct Outcome {
    /// For each request.
    pub time: Duration,
    pub answer: Answer,
    /// Printed beside the time.
    pub detail: String,
}

impl Outcome {
    /// Of requests that were sent many at a time.
    pub fn of_run(run: &Run, requests: &str, answer: Answer) -> Self {
        let detail = format!("{:.0} {requests}/s{}", run.rate(), run.cpu_each(run.updates));
        Self { time: Duration::from_secs_f64(run.rate().recip()), answer, detail }
    }

    pub fn print(&self, report: &Report, label: &str) {
        let Self { time, answer, detail } = self;
        report.value(label, time.as_secs_f64() * 1e3, &format!("ms  ({} rows; {detail})", answer.rows));
    }
}

/// By case: its target, and the outcomes, the broker's first.
#[derive(Default)]
pub struct Contest(IndexMap<String, (Target, Vec<(Contender, Outcome)>)>);

impl Contest {
    pub fn record(&mut self, report: &Report, case: &str, contender: Contender, outcome: Outcome, target: Target) {
        outcome.print(report, &format!("{}: {case}", contender.name()));
        self.0.entry(case.into()).or_insert((target, Vec::new())).1.push((contender, outcome));
    }

    /// Judges the broker's speed, as a multiple of the faster peer's, in each case whose answers are equal.
    pub fn judge(self, report: &mut Report) -> Result {
        ensure!(!self.0.is_empty(), "no case has such a name");
        let mut wrong = Vec::new();
        for (case, (target, outcomes)) in &self.0 {
            let [(_, broker), peers @ ..] = &outcomes[..] else { continue };
            if let Some((peer, _)) = peers.iter().find(|(_, outcome)| outcome.answer != broker.answer) {
                wrong.push(format!("{case}: the answer differs from that of {}", peer.name()));
            } else if broker.answer.rows == 0 {
                wrong.push(format!("{case}: the answer is empty"));
            } else if let Some(fastest) = peers.iter().map(|(_, outcome)| outcome.time).min() {
                report.judge(&format!("{case}: speed / Oxigraph's"), fastest.div_duration_f64(broker.time), *target);
                for (peer, outcome) in peers.iter().filter(|(_, outcome)| outcome.time > fastest) {
                    report.value(
                        &format!("{case}: speed / {}", peer.name()),
                        outcome.time.div_duration_f64(broker.time),
                        "",
                    );
                }
            }
        }
        ensure!(wrong.is_empty(), "{}", wrong.join("; "));
        Ok(())
    }
}
