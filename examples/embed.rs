//! A broker inside another program, which writes to it directly while a client follows over the network.
//!
//! Run it with `cargo run --example embed`.

use std::error::Error;

use futures_util::TryStreamExt;
use tokio::sync::oneshot;
use triplewire::broker::{Broker, Caller, Config};
use triplewire::client::Client;
use triplewire::http::{Options, Server};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    // The default keeps nothing on disk; `Config::data` names a folder.
    let broker = Broker::start(Config::default()).await?;
    let server = Server::bind(Options { listen: vec!["127.0.0.1:0".parse()?], ..Options::default() })?;
    let client = Client::new(&format!("http://{}", server.addresses()[0]))?;
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = tokio::spawn(server.serve(broker.clone(), async { _ = stopped.await }));

    let mut oven = client.subscribe("SELECT ?degrees { <urn:oven> <urn:temp> ?degrees }").await?;
    // The first notification is the result so far.
    oven.try_next().await?;
    for degrees in [20, 120, 180] {
        let update = format!(
            "DELETE WHERE {{ <urn:oven> <urn:temp> ?old }} ; INSERT DATA {{ <urn:oven> <urn:temp> {degrees} }}"
        );
        broker.update(&Caller::trusted(), update.as_str().into()).await?;
        let change = oven.try_next().await?.ok_or("the subscription has ended")?;
        for (sign, rows) in [("-", &change.removed), ("+", &change.added)] {
            for row in rows {
                println!("{} {sign} {}", change.sequence, row["degrees"]);
            }
        }
    }

    drop((oven, stop));
    Ok(serving.await??)
}
