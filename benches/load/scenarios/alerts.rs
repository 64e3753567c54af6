//! What timers cost: each update takes a lamp across a threshold, and so starts or cancels one.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Result;
use crate::city::{self, City, LEVELS};
use crate::options::Options;
use crate::peers;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::state_check::Followers;

/// Short enough that most timers run out during the run, so that they cost notifications too.
const TIMER: Duration = Duration::from_millis(200);

const WAYS: [&str; 2] = ["over HTTP", "on sockets"];

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    let city = City::with_roads(options.scaled(10_000));
    let bright = |road| format!("SELECT ?l {{ ?l :road :road{road} ; :dim ?v FILTER(?v >= {LEVELS}) }}");
    let queries: Vec<_> = (0..city.roads).map(|road| city::prefixed(&bright(road))).collect();
    let rate = async |kind: &str, settings: Value| -> Result<[f64; 2]> {
        let server = Server::broker(options, Storage::Disk)?;
        server.load(&city.turtle()).await?;
        let (mut is_bright, mut random) = (vec![false; city.lamps], fastrand::Rng::with_seed(1));
        let mut switch = |out: &mut Vec<u8>| {
            let lamp = random.usize(..city.lamps);
            is_bright[lamp] ^= true;
            city::overwrite(out, lamp, "dim", if is_bright[lamp] { LEVELS } else { 0 }, "")
        };
        let followers = Followers::named(options, &server, &queries, &settings).await?;
        let run = followers.measure(options, options.writers, Some(TIMER), &mut switch).await?;
        let over_http = report.rate(&format!("{} {kind}, synced, HTTP", city.roads), &run);
        let run = followers.measure_on_sockets(options, Some(TIMER), switch).await?;
        Ok([over_http, report.rate(&format!("{} {kind}, synced, sockets", city.roads), &run)])
    };
    let timer = format!("PT{}S", TIMER.as_secs_f64());
    let plain = rate("named subscriptions", json!({})).await?;
    let alerts = rate("alerts", json!({ "alert": { "key": ["l"], "for": timer, "keepFor": timer } })).await?;
    for (way, place) in WAYS.into_iter().zip(0..) {
        report.judge(
            &format!("alerts / named subscriptions, {way}"),
            alerts[place] / plain[place],
            Target::AtLeast(0.8),
        );
    }
    if !options.alone {
        let queries = options.scaled(100);
        let drasi = peers::drasi(queries, options.seconds)?;
        report.value(&format!("Drasi, {queries} queries, no timers, in memory"), drasi, "updates/s");
        for (way, rate) in WAYS.into_iter().zip(alerts) {
            report.judge(&format!("alerts / Drasi, {way}"), rate / drasi, Target::AtLeast(20.0));
        }
    }
    Ok(())
}
