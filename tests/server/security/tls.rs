//! `--secure`, certificates, and what is left on disk and in the log.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use reqwest::blocking::Client;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{client, secret_in, subscribe, text};
use crate::harness::{Broker, Expect, eventually, install_tls_provider, refusal, serve, triplewire};

fn trusting(certificate: &Path) -> ClientConfig {
    install_tls_provider();
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(certificate).unwrap()).unwrap();
    let provider = Arc::clone(rustls::crypto::CryptoProvider::get_default().unwrap());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    builder.with_root_certificates(roots).with_no_client_auth()
}

fn https(certificate: &Path) -> Client {
    Client::builder().no_proxy().use_preconfigured_tls(trusting(certificate)).build().unwrap()
}

fn url(broker: &Broker, path: &str) -> String {
    format!("https://{}{path}", broker.addresses[0])
}

#[test]
fn secure_needs_no_set_up_survives_a_restart_and_logs_no_secret() {
    let folder = TempDir::new().unwrap();
    let (data, log) = (folder.path().join("data"), folder.path().join("log"));
    let mut command = serve(&["--secure", "--listen", "127.0.0.1:0", "--data"]);
    command.arg(&data).env("RUST_LOG", "trace").stderr(fs::File::create(&log).unwrap());
    let broker = Broker::start(&mut command, 1);
    let secret = secret_in(&client("--data", &data, "add app --scope read,write").unwrap());
    let (https, config) = (https(&data.join("tls/cert.pem")), trusting(&data.join("tls/cert.pem")));
    let ask_token = |name| https.post(url(&broker, "/oauth/token")).basic_auth(name, Some(&secret));
    let token = text(&ask_token("app").expect(201).json()["access_token"]);
    ask_token(&secret).expect(400);
    let update = |broker| https.post(url(broker, "/secure/update")).form(&[("update", "INSERT DATA { [] <urn:p> 1 }")]);
    update(&broker).expect(401);
    broker.get("/health").expect_error(400, "https://");

    let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
    let address = format!("wss://{}/secure/subscribe", broker.addresses[0]);
    let mut socket = tungstenite::client(address, StreamOwned::new(connection, broker.connect())).unwrap().0;
    socket.send(Message::text(subscribe("a", &token).to_string())).unwrap();
    assert!(socket.read().unwrap().to_text().unwrap().contains("\"sequence\":0"));
    update(&broker).bearer_auth(&token).expect(200);
    assert!(socket.read().unwrap().to_text().unwrap().contains("\"sequence\":1"));

    let live = https.get(url(&broker, "/query?query=ASK{}")).query(&[("access_token", &token)]);
    crate::events::EventSource::open(live).expect(0, true, &["boolean=true^^boolean"]);

    drop(broker);
    let restarted = Broker::start(&mut command, 1);
    let update = https.post(url(&restarted, "/update")).form(&[("update", "CLEAR ALL")]);
    update.bearer_auth(&token).expect(200);
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("a login failed") && !log.contains(&secret) && !log.contains(&token[token.len() - 20..]));
    #[cfg(unix)]
    for name in ["auth", "auth/clients.json", "auth/signing-key.pem", "tls", "tls/key.pem"] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(fs::metadata(data.join(name)).unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}

#[test]
fn certificate_files_are_reloaded_once_they_fit_together() {
    let folder = TempDir::new().unwrap();
    let [certificate, key] = ["cert.pem", "key.pem"].map(|name| folder.path().join(name));
    let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let command = || {
        let mut command = serve(&["--memory", "--listen", "127.0.0.1:0", "--tls-cert"]);
        command.arg(&certificate).arg("--tls-key").arg(&key);
        command
    };
    fs::write(&certificate, old.cert.pem()).unwrap();
    fs::write(&key, format!("\u{feff}{}", old.signing_key.serialize_pem().replace('\n', "\r\n"))).unwrap();
    let (broker, old_client) = (Broker::start(&mut command(), 1), https(&certificate));

    fs::write(&certificate, new.cert.pem()).unwrap();
    assert!(refusal(&mut command()).contains("the key is not that of the certificate"));
    std::thread::sleep(std::time::Duration::from_millis(700));
    old_client.get(url(&broker, "/health")).expect(200);
    let new_client = https(&certificate);
    assert!(new_client.get(url(&broker, "/health")).send().is_err());
    fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    eventually(|| new_client.get(url(&broker, "/health")).send().is_ok());
}

#[test]
fn the_health_command_accepts_a_generated_certificate() {
    let broker = Broker::in_memory(&["--secure", "--max-header-time", "2s"]);
    let is_healthy = |url: &str| triplewire().args(["health", "--url", url]).output().unwrap().status.success();
    assert!(is_healthy(&url(&broker, "")));
    assert!(!is_healthy(&url(&broker, "/elsewhere")));
    let variables = [("TRIPLEWIRE_SECURE", "true"), ("TRIPLEWIRE_LISTEN", &broker.addresses[0])];
    assert!(triplewire().arg("health").envs(variables).status().unwrap().success());
    assert_eq!(broker.connect().read(&mut [0]).unwrap(), 0, "a handshake that never starts is ended");
}

#[test]
fn behind_a_proxy_links_have_the_public_url() {
    let site = super::Site::new(&["--public-url", "https://example.org/plant", "--trusted-proxy", "127.0.0.0/8"]);
    let token = site.log_in("app");
    let (_socket, id) = site.subscribe(&token);
    let request =
        site.broker.get("/subscriptions").header("host", "example.org").header("origin", "https://example.org");
    let links = request.bearer_auth(token).expect(200).json()[0]["links"].take();
    assert_eq!(links["self"], format!("https://example.org/plant/subscriptions/{id}"));
}
