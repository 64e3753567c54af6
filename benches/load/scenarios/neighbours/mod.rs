//! What one client's costly work does to another client, and to the broker's memory.

mod bad_client;
mod good_client;
mod named;
mod observations;
mod queries;
mod sockets;
mod updates;

use std::time::{Duration, Instant};

use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use self::good_client::{GoodClient, Inserts};
use self::observations::Observations;
use super::{Scenario, scenario};
use crate::Result;
use crate::client::Http;
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};

const MIB: usize = 1 << 20;
const USUAL_LIMIT: usize = 512 * MIB;
/// The longest that one step of a case may take.
const LONGEST_STEP: Duration = Duration::from_secs(60);
/// How long the good client goes on after a step, to meet the work that the step has left behind.
const AFTERMATH: Duration = Duration::from_millis(500);

pub fn all() -> Vec<Scenario> {
    vec![
        scenario("neighbours/count", sockets::count),
        scenario("neighbours/top-ten", sockets::top_ten),
        scenario("neighbours/having", sockets::having),
        scenario("neighbours/own-names", sockets::own_names),
        scenario("neighbours/many-plans", sockets::many_plans),
        scenario("neighbours/closing-socket", sockets::closing),
        scenario("neighbours/stalled-sockets", sockets::stalled),
        scenario("neighbours/grouped-insert", updates::grouped_insert),
        scenario("neighbours/costly-updates", updates::costly),
        scenario("neighbours/clear", async |o, r| updates::remove_all(o, r, "CLEAR DEFAULT").await),
        scenario("neighbours/delete-where", async |o, r| {
            updates::remove_all(o, r, "DELETE WHERE { ?o :by ?s ; :val ?v ; :at ?t }").await
        }),
        scenario("neighbours/drop-old", updates::drop_old),
        scenario("neighbours/upload", updates::upload),
        scenario("neighbours/large-named", named::large),
        scenario("neighbours/two-nodes", named::large_in_cluster),
        scenario("neighbours/growing-join", named::growing_join),
        scenario("neighbours/sorts", queries::sorts),
        scenario("neighbours/describe", queries::describe),
        scenario("neighbours/long-filters", queries::long_filters),
        scenario("neighbours/large-plans", queries::large_plans),
    ]
}

/// A synced broker with a limit on its memory.
struct Broker {
    server: Server,
    limit: usize,
    /// The cluster that it is in.
    nats_url: Option<String>,
}

impl Broker {
    fn empty(options: &Options, limit: usize) -> Result<Self> {
        Self::start(options, Storage::Disk.folder()?, limit, None)
    }

    /// A broker with the usual limit and the usual observations.
    async fn loaded(options: &Options) -> Result<(Self, Observations)> {
        let (broker, data) = (Self::empty(options, USUAL_LIMIT)?, Observations::usual(options));
        broker.server.load(&data.turtle(0)).await?;
        Ok((broker, data))
    }

    fn start(options: &Options, folder: Option<TempDir>, limit: usize, nats_url: Option<String>) -> Result<Self> {
        let bytes = limit.to_string();
        let mut arguments = vec!["--max-memory", &bytes];
        arguments.extend(nats_url.iter().flat_map(|url| ["--nats", url]));
        Ok(Self { server: Server::serve(options, folder, &arguments)?, limit, nats_url })
    }

    /// Kills the broker, and starts it on the same folder.
    fn restart(self, options: &Options, report: &Report) -> Result<Self> {
        let (folder, started) = (self.server.into_folder(), Instant::now());
        let broker = Self::start(options, folder, self.limit, self.nats_url)?;
        report.value("from a kill until it listens", started.elapsed().as_secs_f64(), "s");
        Ok(broker)
    }

    async fn http(&self) -> Result<Http> {
        Http::connect(&self.server.endpoint).await
    }

    async fn update(&self, sparql: &str) -> Result {
        self.http().await?.update(observations::prefixed(sparql).as_bytes()).await
    }

    /// The values of `?n` in the query's answer.
    async fn numbers(&self, sparql: &str) -> Result<Vec<usize>> {
        let mut http = self.http().await?;
        let answer = http.query(&observations::prefixed(sparql), crate::answer::JSON).await?;
        observations::numbers(&serde_json::from_slice(answer)?)
    }

    async fn metric(&self, name: &str) -> Result<f64> {
        let (mut http, start) = (self.http().await?, format!("triplewire_{name} "));
        let metrics = str::from_utf8(http.get("/metrics", "*/*").await?)?;
        Ok(metrics.lines().find_map(|line| line.strip_prefix(&start)).ok_or("a metric is missing")?.parse()?)
    }

    /// Runs a step of the bad client beside a good one, and judges how the good one and the broker's memory fared.
    async fn endure<T>(
        &self,
        report: &mut Report,
        step: &str,
        inserts: Inserts,
        bad_client: impl AsyncFnOnce(&Report) -> Result<T>,
    ) -> Result<T> {
        let good_client = GoodClient::start(&self.server.endpoint, inserts).await;
        let started = Instant::now();
        let outcome = timeout(LONGEST_STEP, bad_client(report)).await;
        report.value(&format!("{step}: the bad client took"), started.elapsed().as_secs_f64(), "s");
        sleep(AFTERMATH).await;
        let judged = good_client.stop().await.and_then(|waits| waits.judge(report, step));
        self.judge_peak(report, step)?;
        let outcome = outcome.map_err(|_| format!("{step} did not end within {LONGEST_STEP:?}"))??;
        judged.map(|()| outcome)
    }

    fn judge_peak(&self, report: &mut Report, step: &str) -> Result {
        let peak = self.server.process.peak_bytes()?;
        report.value(&format!("{step}: peak"), peak / MIB as f64, &format!("MiB of {}", self.limit / MIB));
        report.judge(&format!("{step}: peak / --max-memory"), peak / self.limit as f64, Target::Under(1.0));
        Ok(())
    }
}
