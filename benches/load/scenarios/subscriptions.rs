//! An update's cost must not follow the subscriptions that it leaves alone. Each update here notifies one.

use super::lamp_run;
use crate::city::{self, City, LEVELS, NAMESPACE};
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::{Result, state_check};

/// The bits of a shape's number choose among these, so no two shapes have the same algebra, whatever their constants.
/// None changes the result of a road's query.
const CLAUSES: [&str; 10] = [
    "?l a :Lamp . ",
    "?l :label ?label . ",
    "OPTIONAL { ?l :note ?note } ",
    "FILTER(?v >= 0) ",
    "BIND(?v * 2 AS ?watts) ",
    "FILTER NOT EXISTS { ?l :fault ?fault } ",
    "MINUS { ?l :retired ?date } ",
    "{ ?l a :Lamp } UNION { ?l :replaces ?other } ",
    "FILTER EXISTS { ?l :label ?any } ",
    "?l :road ?road FILTER(isIRI(?road)) ",
];

fn clauses(shape: usize) -> String {
    CLAUSES.iter().enumerate().filter(|(bit, _)| shape >> bit & 1 == 1).map(|(_, clause)| *clause).collect()
}

/// Both runs have the same data and updates: a lamp on each road, of which every hundredth changes.
pub async fn one_shape(options: &Options, report: &mut Report) -> Result {
    let few = options.scaled(1_000);
    let city = City { lamps: few * 100, roads: few * 100 };
    let measure = async |step: usize| -> Result<(f64, f64)> {
        let server = Server::broker(options, Storage::Memory)?;
        server.load(&city.turtle()).await?;
        // The roads that change come first, so that they are spread over the sockets alike in both runs.
        let mut roads: Vec<usize> = (0..city.roads).step_by(step).collect();
        roads.sort_by_key(|road| road % 100);
        let watches = roads.iter().map(|&road| Watch::road(road, "")).collect();
        let load = LampLoad::start(options, &server, city, watches, (0..city.lamps).step_by(100)).await?;
        let run = load.measure(options, options.writers).await?;
        let size = server.process.resident_bytes()?;
        Ok((report.rate(&format!("{} subscriptions, {:.0} MB resident", roads.len(), size / 1e6), &run), size))
    };
    let (few_rate, few_size) = measure(100).await?;
    let (many_rate, many_size) = measure(1).await?;
    report.judge("rate, many / few", many_rate / few_rate, Target::AtLeast(0.7));
    let kilobytes = (many_size - few_size) / (city.roads - few) as f64 / 1e3;
    if kilobytes > 0.0 {
        report.judge("KB for each further subscription", kilobytes, Target::Under(10.0));
    } else {
        report.value("KB for each further subscription", kilobytes, "not judged: lost in the noise at this scale");
    }
    Ok(())
}

/// A tenth of the subscriptions watch the roads. The others' shapes each have a vocabulary of their own.
pub async fn unrelated_shapes(options: &Options, report: &mut Report) -> Result {
    let (city, shapes) = (City::standard(options), options.scaled(1_000));
    let mut watches = Watch::every_road(city, "");
    watches.extend((0..city.roads * 9).map(|index| {
        let shape = 1 + index % (shapes - 1);
        let query = city::road_query(index, &clauses(shape)).replace(NAMESPACE, &format!("{NAMESPACE}{shape}/"));
        Watch { query, road: None, named: None }
    }));
    compare_with_none(options, report, city, watches, shapes).await
}

/// Every shape reads the predicate that changes, and each subscription watches a road of its own.
pub async fn related_shapes(options: &Options, report: &mut Report) -> Result {
    let shapes = options.scaled(1_000);
    let city = City { lamps: shapes * 10, roads: shapes * 10 };
    let watches = (0..city.roads).map(|road| Watch::road(road, &clauses(road % shapes))).collect();
    compare_with_none(options, report, city, watches, shapes).await
}

async fn compare_with_none(
    options: &Options,
    report: &mut Report,
    city: City,
    watches: Vec<Watch>,
    shapes: usize,
) -> Result {
    let run = async |watches| {
        lamp_run(options, Server::broker(options, Storage::Memory)?, city, watches, options.writers).await
    };
    let label = format!("{} subscriptions of {} shapes", watches.len(), shapes.min(1 << CLAUSES.len()));
    let none = report.rate("no subscriptions", &run(Vec::new()).await?);
    let many = report.rate(&label, &run(watches).await?);
    report.judge("with them / with none", many / none, Target::AtLeast(0.5));
    // With none, no notification is sent. This run sends as many, so it shows what the shapes themselves cost.
    let one_shape = report.rate("a subscription for each road, of one shape", &run(Watch::every_road(city, "")).await?);
    report.value("with them / with one shape", many / one_shape, "");
    Ok(())
}

/// Alerts that differ only in their threshold, and a level that goes back and forth across one of them.
/// `percent_below` of them stay exceeded all along, and must not cost anything either.
pub async fn thresholds(options: &Options, report: &mut Report, projection: &str, percent_below: usize) -> Result {
    let (city, alerts) = (City::with_roads(options.scaled(100)), options.scaled(10_000));
    let crossed = LEVELS + alerts * percent_below / 100;
    let rate = async |thresholds: std::ops::Range<usize>| -> Result<f64> {
        let server = Server::broker(options, Storage::Memory)?;
        server.load(&city.turtle()).await?;
        let alert = |level| city::prefixed(&format!("SELECT {projection} {{ ?l :dim ?v FILTER(?v > {level}) }}"));
        let queries: Vec<String> = thresholds.map(alert).collect();
        let toggle = |out: &mut Vec<u8>| city::toggle(out, crossed, crossed + 1);
        let run = state_check::measure(options, &server, options.writers, &queries, None, toggle).await?;
        Ok(report.rate(&format!("{} alerts, one notified", queries.len()), &run))
    };
    let one = rate(crossed..crossed + 1).await?;
    let all = rate(LEVELS..LEVELS + alerts).await?;
    report.judge("all alerts / only that one", all / one, Target::AtLeast(0.5));
    Ok(())
}
