//! An update's cost must follow neither the updates before it nor the edges around it.

use super::lamp_run;
use crate::Result;
use crate::city::{City, prefixed, turtle};
use crate::lamp_check::{LampLoad, Watch};
use crate::options::Options;
use crate::report::{Report, Target};
use crate::server::{Server, Storage};
use crate::writers::{Length, Writers};

/// Two million synced overwrites of one watched value, in a store of a million quads.
pub async fn overwrites(options: &Options, report: &mut Report) -> Result {
    let city = City::with_roads(options.scaled(25_000));
    let tenth = options.scaled(if options.quick { 40_000 } else { 200_000 });
    let server = Server::broker(options, Storage::Disk)?;
    server.load(&city.turtle()).await?;
    let load = LampLoad::start(options, &server, city, vec![Watch::road(0, "")], [0]).await?;
    let mut writers = Writers::connect(&server, options.writers).await?;
    let (mut rates, mut sizes) = (Vec::new(), Vec::new());
    for part in 1..=10 {
        let run = load.run(&mut writers, Length::Updates(tenth)).await?;
        let megabytes = server.process.resident_bytes()? / 1e6;
        rates.push(report.rate(&format!("tenth {part}, {} quads, {megabytes:.0} MB resident", city.lamps * 4), &run));
        sizes.push(megabytes);
    }
    report.judge("rate, last tenth / first", rates[9] / rates[0], Target::AtLeast(0.8));
    report.judge("memory, after the last tenth / after the first", sizes[9] / sizes[0], Target::Under(1.1));
    Ok(())
}

/// Every row joins through the district, once forwards and once backwards. Both stores have the same size.
pub async fn hub(options: &Options, report: &mut Report) -> Result {
    let (city, edges) = (City::standard(options), options.scaled(100_000));
    let rate = async |label: &str, end: fn(usize) -> String| -> Result<f64> {
        let server = Server::broker(options, Storage::Memory)?;
        // Written before and after the other edges, so that neither order of search finds them first.
        server.load(&prefixed(":district :tariff 1 .")).await?;
        server.load(&turtle(edges, |n| format!("{0} :has :tree{n} . :house{n} :in {0} .", end(n)))).await?;
        server.load(&prefixed(":utility :supplies :district . :district :zone 2 .")).await?;
        server.load(&turtle(city.roads, |road| format!(":road{road} :district :district ."))).await?;
        let join = "?l :road ?r . ?r :district ?d . ?d :tariff ?t ; :zone ?z . ?u :supplies ?d ";
        let run = lamp_run(options, server, city, Watch::every_road(city, join), options.writers).await?;
        Ok(report.rate(label, &run))
    };
    let spread = rate("the edges on other nodes", |n| format!(":block{n}")).await?;
    let hub = rate(&format!("{edges} edges into the node, and as many out"), |_| ":district".into()).await?;
    report.judge("with the edges / without", hub / spread, Target::AtLeast(0.5));
    Ok(())
}
