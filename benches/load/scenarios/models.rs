//! What a prediction costs a subscription: a logistic regression in place of the FILTER that it has learned.

use serde_json::json;

use crate::Result;
use crate::city::{self, City, LEVELS};
use crate::client::Http;
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::state_check::Followers;

/// The two kinds take turns, so that a change in the machine's speed meets both.
const ROUNDS: usize = 2;

pub async fn compare(options: &Options, report: &mut Report) -> Result {
    let (city, half) = (City::standard(options), LEVELS / 2);
    let rate = async |kind: &str, condition: &str, roads: &[String]| -> Result<f64> {
        let server = Server::broker(options, Storage::Memory)?;
        server.load(&city.turtle()).await?;
        let rows = city::prefixed(&format!("SELECT ?v (?v >= {half} AS ?bright) {{ ?l :dim ?v }}"));
        let stages = json!([{ "type": "standard-scaler" }, { "type": "logistic-regression" }]);
        let model = json!({ "sparql": rows, "label": "bright", "stages": stages }).to_string();
        let mut http = Http::connect(&server.endpoint).await?;
        http.send("PUT", "/models/bright", "application/json", "*/*", model.as_bytes()).await?;

        let query = |road| city::prefixed(&format!("SELECT ?l {{ ?l :road {road} ; :dim ?v FILTER({condition}) }}"));
        let followers = Followers::start(options, &server, &Vec::from_iter(roads.iter().map(query))).await?;
        let mut random = fastrand::Rng::with_seed(1);
        let next =
            |out: &mut Vec<u8>| city::overwrite(out, random.usize(..city.lamps), "dim", random.usize(..LEVELS), "");
        let run = followers.measure_on_sockets(options, None, next).await?;
        Ok(report.rate(&format!("{} with {kind}, in memory, sockets", roads.len()), &run))
    };
    let mut ratios = Vec::new();
    for roads in [vec!["?road".into()], Vec::from_iter((0..city.roads).map(|road| format!(":road{road}")))] {
        let (mut filtered, mut predicted) = (0.0, 0.0);
        for _ in 0..ROUNDS {
            filtered += rate("a FILTER", &format!("?v >= {half}"), &roads).await?;
            predicted += rate("a model", "<https://w3id.org/triplewire#predict>('bright', ?v)", &roads).await?;
        }
        ratios.push((roads.len(), predicted / filtered));
    }
    for (subscriptions, ratio) in ratios {
        report.judge(&format!("model / FILTER, {subscriptions} subscribed"), ratio, Target::AtLeast(0.8));
    }
    Ok(())
}
