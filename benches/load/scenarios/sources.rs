//! Records through a source: a CSV file beside the same triples as N-Triples, and MQTT beside a subscriber that does nothing.

use std::fmt::Write as _;
use std::io::Write;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bytes::BytesMut;
use fastrand::Rng;
use rmqtt_codec::types::{Publish, QoS};
use rmqtt_codec::v3::{Codec, Connect, Packet};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::codec::Encoder;

use crate::client::Http;
use crate::options::Options;
use crate::process::Process;
use crate::report::{Report, Target};
use crate::server::{SCRATCH, Server, Storage};
use crate::{Result, ensure};

const XSD: &str = "http://www.w3.org/2001/XMLSchema#";
const SENSORS: usize = 1000;
const ROUNDS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(120);

/// Updates that leave the same triples, if no two records have the same `id`.
const SHAPES: [(&str, &str); 3] = [
    ("append", "INSERT DATA { ?r <urn:by> ?s ; <urn:at> ?at ; <urn:value> ?value }"),
    (
        "replace",
        "DELETE WHERE { ?r <urn:value> ?old } ; INSERT DATA { ?r <urn:by> ?s ; <urn:at> ?at ; <urn:value> ?value }",
    ),
    (
        "look-up",
        "INSERT { ?r <urn:by> ?device ; <urn:at> ?at ; <urn:value> ?value } WHERE { ?device <urn:serial> ?sensor }",
    ),
];

fn source(update: &str) -> Value {
    let fields = json!({
        "r": { "iri": "urn:reading:{id}" }, "s": { "iri": "urn:sensor:{sensor}" }, "sensor": {},
        "at": { "datatype": "xsd:dateTime" }, "value": { "datatype": "xsd:decimal" },
    });
    json!({ "update": update, "fields": fields })
}

/// The id, sensor, time and value of each.
fn readings(count: usize) -> impl Iterator<Item = (usize, usize, String, String)> {
    let mut random = Rng::with_seed(16);
    (0..count).map(move |id| {
        let at = std::time::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + (id / SENSORS * 60) as u64);
        (id, id % SENSORS, humantime::format_rfc3339(at).to_string(), format!("{:.2}", random.f64() * 40.0))
    })
}

/// A broker on disk that knows the sensors.
async fn with_source(options: &Options, source: &Value) -> Result<(Server, Http)> {
    let server = Server::serve(options, Storage::Disk.folder()?, &["--allow-outbound", "127.0.0.1"])?;
    server.load(&(0..SENSORS).map(|it| format!("<urn:sensor:{it}> <urn:serial> '{it}' .")).collect::<String>()).await?;
    let mut http = Http::connect(&server.endpoint).await?;
    http.send("PUT", "/sources/readings", "application/json", "*/*", source.to_string().as_bytes()).await?;
    Ok((server, http))
}

async fn summary(http: &mut Http) -> Result<Vec<u8>> {
    let query = "SELECT (COUNT(*) AS ?n) (SUM(?v) AS ?sum) (MAX(?at) AS ?last) (COUNT(DISTINCT ?s) AS ?sensors) \
                 { ?r <urn:by> ?s ; <urn:at> ?at ; <urn:value> ?v }";
    Ok(http.query(query, "text/csv").await?.into())
}

fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

pub async fn csv(options: &Options, report: &mut Report) -> Result {
    let (count, mut csv, mut triples) = (options.scaled(300_000), String::from("id,sensor,at,value\n"), String::new());
    for (id, sensor, at, value) in readings(count) {
        writeln!(csv, "{id},{sensor},{at},{value}")?;
        writeln!(triples, "<urn:reading:{id}> <urn:by> <urn:sensor:{sensor}> .")?;
        writeln!(triples, "<urn:reading:{id}> <urn:at> \"{at}\"^^<{XSD}dateTime> .")?;
        writeln!(triples, "<urn:reading:{id}> <urn:value> \"{value}\"^^<{XSD}decimal> .")?;
    }
    let load = async |update: &str, path: &str, media_type: &str, body: &str| -> Result<(f64, Vec<u8>)> {
        let (mut times, mut held) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let ((_server, mut http), started) = (with_source(options, &source(update)).await?, Instant::now());
            http.post(path, media_type, "*/*", body.as_bytes()).await?;
            times.push(started.elapsed());
            held = summary(&mut http).await?;
        }
        Ok(((3 * count) as f64 / median(times), held))
    };
    let (plain, right) = load(SHAPES[0].1, "/store?default", "application/n-triples", &triples).await?;
    report.value("N-Triples", plain, "triples/s");
    for (shape, update) in SHAPES.into_iter().filter(|(shape, _)| options.has_case(shape)) {
        let (rate, held) = load(update, "/sources/readings/records", "text/csv", &csv).await?;
        ensure!(held == right, "{shape} has left other triples");
        report.value(&format!("CSV, {shape}"), rate, "triples/s");
        report.judge(&format!("CSV, {shape} / N-Triples"), rate / plain, Target::AtLeast(0.5));
    }
    Ok(())
}

/// A Mosquitto that drops no message, its port, and its folder.
fn mosquitto() -> Result<(Process, SocketAddr, TempDir)> {
    let (folder, address) = (TempDir::new_in(SCRATCH)?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    let config =
        format!("listener {} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nlog_dest none\n", address.port());
    std::fs::write(folder.path().join("conf"), config)?;
    let path = format!("{}:/usr/sbin", std::env::var("PATH")?);
    let process =
        Process::start(Command::new("mosquitto").env("PATH", path).arg("-c").arg(folder.path().join("conf")))?;
    let started = Instant::now();
    while TcpStream::connect(address).is_err() {
        ensure!(started.elapsed() < PATIENCE, "Mosquitto did not start");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok((process, address, folder))
}

/// What a publisher sends for the readings, at QoS 1.
fn packets(count: usize) -> Result<BytesMut> {
    let (mut codec, mut bytes) = (Codec::default(), BytesMut::new());
    codec.encode(Connect { clean_session: true, ..Connect::default() }.client_id("publisher").into(), &mut bytes)?;
    for (id, sensor, at, value) in readings(count) {
        let payload = format!(r#"{{"id":{id},"sensor":"{sensor}","at":"{at}","value":{value}}}"#).into();
        let (qos, topic, packet_id) =
            (QoS::AtLeastOnce, "readings".into(), Some(((id % 65_535 + 1) as u16).try_into()?));
        let message = Publish { dup: false, retain: false, qos, topic, packet_id, payload, properties: None };
        codec.encode(Packet::from(message), &mut bytes)?;
    }
    Ok(bytes)
}

/// Sends the packets as fast as Mosquitto takes them, and times how long it is until `has_arrived`.
async fn publish(
    address: SocketAddr,
    packets: &[u8],
    mut has_arrived: impl AsyncFnMut() -> Result<bool>,
) -> Result<Duration> {
    let (mut socket, packets, started) = (TcpStream::connect(address)?, packets.to_vec(), Instant::now());
    let mut acknowledgements = socket.try_clone()?;
    std::thread::spawn(move || socket.write_all(&packets));
    std::thread::spawn(move || {
        // Reading them in large pieces leaves the processor to the two sides.
        while std::io::Read::read(&mut acknowledgements, &mut [0; 1 << 16]).is_ok_and(|count| count > 0) {
            std::thread::sleep(Duration::from_millis(5));
        }
    });
    while !has_arrived().await? {
        ensure!(started.elapsed() < PATIENCE, "not every message has arrived");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(started.elapsed())
}

/// `mosquitto_sub` with the same session and window as the broker.
async fn idle_subscriber(packets: &[u8], count: usize) -> Result<Duration> {
    let (_mosquitto, address, _folder) = mosquitto()?;
    let subscriber = |more: &str| {
        let usual = "-h 127.0.0.1 -V 5 -q 1 -t readings -c -i idle -D connect receive-maximum 8192";
        let mut command = Command::new("mosquitto_sub");
        command.args(format!("{usual} -p {} {more}", address.port()).split(' ')).stdout(Stdio::null());
        command
    };
    ensure!(subscriber("-E").status()?.success(), "mosquitto_sub could not subscribe");
    let mut running = subscriber(&format!("-C {count} -W {}", PATIENCE.as_secs())).spawn()?;
    let time = publish(address, packets, async || Ok(running.try_wait()?.is_some())).await?;
    ensure!(running.wait()?.success(), "mosquitto_sub has failed");
    Ok(time)
}

pub async fn mqtt(options: &Options, report: &mut Report) -> Result {
    let (count, mut times) = (options.scaled(100_000), Vec::new());
    let packets = packets(count)?;
    for _ in 0..ROUNDS {
        times.push(idle_subscriber(&packets, count).await?);
    }
    let idle = count as f64 / median(times);
    report.value("a subscriber that does nothing", idle, "messages/s");
    let latest = ("latest", "DELETE WHERE { ?s <urn:value> ?old } ; INSERT DATA { ?s <urn:value> ?value }");
    for (shape, update) in [SHAPES[0], latest].into_iter().filter(|(shape, _)| options.has_case(shape)) {
        let (mut times, mut busy) = (Vec::new(), Duration::ZERO);
        for _ in 0..ROUNDS {
            let ((_mosquitto, address, _folder), mut source) = (mosquitto()?, source(update));
            source["mqtt"] = json!({ "url": format!("mqtt://{address}"), "topic": "readings" });
            let (server, mut http) = with_source(options, &source).await?;
            let before = server.process.cpu_times();
            times.push(
                publish(address, &packets, async || Ok(http.get_json("/sources/readings").await?["accepted"] == count))
                    .await?,
            );
            busy += server.process.cpu_since(before).unwrap_or_default()[0];
            let values = http.count_rows("SELECT ?s { ?s <urn:value> ?v }").await?;
            ensure!(
                values == if shape == latest.0 { SENSORS.min(count) } else { count },
                "the store has {values} values"
            );
        }
        let (rate, each) = (count as f64 / median(times), busy.as_secs_f64() * 1e6 / (ROUNDS * count) as f64);
        report.value(&format!("a source, {shape}"), rate, &format!("messages/s  ({each:.1} µs of the broker each)"));
        report.judge(&format!("a source, {shape} / that subscriber"), rate / idle, Target::AtLeast(0.8));
    }
    Ok(())
}
