//! Pushes to a real Alertmanager, which tells a webhook in its turn.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{HOT, set, status};
use crate::commands_harness::save;
use crate::harness::{Broker, Expect, Process, eventually, free_port, installed};
use crate::named::define;
use crate::rdfc::push::Reader;

#[cfg(unix)]
#[test]
fn alertmanager_shows_an_alert_firing_and_resolving() {
    let Some(program) = installed("prometheus-alertmanager") else { return };
    let (folder, pager, address) = (TempDir::new().unwrap(), Reader::start(), format!("127.0.0.1:{}", free_port()));
    let config = json!({
        "route": { "receiver": "pager", "group_wait": "10ms", "group_interval": "100ms" },
        "receivers": [{ "name": "pager", "webhook_configs": [{ "url": pager.url() }] }],
    });
    let config = save(folder.path(), "config.yml", config.to_string());
    let alertmanager = || {
        let mut command = Command::new(&program);
        command.args(["--config.file", &config, "--web.listen-address", &address, "--cluster.listen-address="]);
        let process = Process(command.arg("--storage.path").arg(folder.path()).stderr(Stdio::null()).spawn().unwrap());
        eventually(|| TcpStream::connect(&address).is_ok());
        process
    };
    let page = || {
        let alert = serde_json::from_str::<Value>(&pager.answer("200 -").1).unwrap()["alerts"][0].take();
        assert_eq!(alert["labels"], json!({ "alertname": "hot", "s": "urn:oven" }));
        assert_eq!(alert["annotations"], json!({ "v": "31" }));
        alert["status"].clone()
    };
    let (first, start) =
        (alertmanager(), || Broker::on_disk(&folder.path().join("data"), &["--allow-outbound", &address]));
    let (broker, push) =
        (start(), json!({ "url": format!("http://{address}/api/v2/alerts"), "format": "alertmanager" }));
    define(&broker, "hot", &json!({ "sparql": HOT, "alert": { "key": ["s"], "for": "PT0.1S" }, "push": push }))
        .expect(201);
    set(&broker, "oven", 31);
    assert_eq!(page(), "firing");
    eventually(|| status(&broker, "hot")["push"]["delivered"] == 1);

    // Alertmanager forgets its alerts, and the broker repeats them: every minute, and when it starts.
    broker.signal("TERM");
    assert!(broker.wait().success());
    drop(first);
    let (_second, broker) = (alertmanager(), start());
    assert_eq!(page(), "firing");
    set(&broker, "oven", 20);
    assert_eq!(page(), "resolved");
}
