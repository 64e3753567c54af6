//! Credentials, rights and TLS.

mod login;
mod oidc;
mod rights;
mod routes;
mod sharing;
mod sockets;
mod succession;
mod tls;

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Method;
use reqwest::blocking::RequestBuilder;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Broker, Expect, assert_error, triplewire};
use crate::subscriber::Socket;

/// A broker that asks for credentials, and its data folder.
pub struct Site {
    pub broker: Broker,
    folder: TempDir,
}

impl Site {
    pub fn new(arguments: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        Self { broker: Broker::on_disk(folder.path(), &[&["--auth"], arguments].concat()), folder }
    }

    /// Kills the broker, and starts another on its folder.
    pub fn restarted(self, arguments: &[&str]) -> Self {
        let Self { broker, folder } = self;
        drop(broker);
        Self { broker: Broker::on_disk(folder.path(), &[&["--auth"], arguments].concat()), folder }
    }

    /// Runs `triplewire client` with these words, and returns what it prints.
    #[track_caller]
    pub fn client(&self, words: &str) -> String {
        client("--data", self.folder.path(), words).unwrap()
    }

    /// Adds a client, and returns its secret.
    #[track_caller]
    pub fn add(&self, words: &str) -> String {
        secret_in(&self.client(&format!("add {words}")))
    }

    /// Adds a client, and returns a token for it.
    #[track_caller]
    pub fn log_in(&self, words: &str) -> String {
        let secret = self.add(words);
        self.token(words.split(' ').next().unwrap(), &secret)
    }

    #[track_caller]
    pub fn token(&self, name: &str, secret: &str) -> String {
        text(&self.token_request(name, secret).expect(201).json()["access_token"])
    }

    pub fn token_request(&self, name: &str, secret: &str) -> RequestBuilder {
        self.broker.request(Method::POST, "/oauth/token").basic_auth(name, Some(secret))
    }

    pub fn ask(&self, token: &str) -> RequestBuilder {
        self.broker.query_request("ASK {}").bearer_auth(token)
    }

    pub fn update(&self, token: &str, text: &str) -> RequestBuilder {
        self.broker.update_request(text).bearer_auth(token)
    }

    /// Subscribes to every quad, and returns the subscription's id.
    #[track_caller]
    pub fn subscribe(&self, token: &str) -> (Socket, String) {
        let mut socket = Socket::open(&self.broker);
        let first = socket.exchange(&subscribe("all", token));
        assert_eq!(first["notification"]["sequence"], 0, "{first}");
        (socket, text(&first["notification"]["spuid"]).rsplit('/').next().unwrap().to_owned())
    }
}

/// What `triplewire client` prints if it succeeds, and its complaint if it fails.
pub fn client(flag: &str, path: &Path, words: &str) -> Result<String, String> {
    let output = triplewire().arg("client").args(words.split(' ')).arg(flag).arg(path).output().unwrap();
    let said = |bytes| String::from_utf8(bytes).unwrap().trim_end().to_owned();
    if output.status.success() { Ok(said(output.stdout)) } else { Err(said(output.stderr)) }
}

pub fn secret_in(credentials: &str) -> String {
    text(&serde_json::from_str::<Value>(credentials).unwrap()["client_secret"])
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

pub const EVERY_QUAD: &str = "SELECT ?g ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }";

pub fn subscribe(alias: &str, token: &str) -> Value {
    json!({ "subscribe": { "sparql": EVERY_QUAD, "alias": alias, "authorization": format!("Bearer {token}") } })
}

/// Checks for the message that makes SEPA's clients get a new token and subscribe again.
#[track_caller]
pub fn assert_ended(message: &Value, alias: &str, cause: &str) {
    assert_error(message, 401, cause);
    assert_eq!((&message["error"], &message["alias"]), (&json!("invalid_grant"), &json!(alias)));
}

/// Makes tokens without the library that checks them.
pub struct Signer(EcdsaKeyPair);

impl Signer {
    pub fn new() -> Self {
        Self::of(&rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
    }

    pub fn of(key: &rcgen::KeyPair) -> Self {
        let random = SystemRandom::new();
        Self(EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, key.serialized_der(), &random).unwrap())
    }

    pub fn jwk(&self, id: &str) -> Value {
        let (x, y) = self.0.public_key().as_ref()[1..].split_at(32);
        json!({ "kty": "EC", "crv": "P-256", "kid": id, "x": URL_SAFE_NO_PAD.encode(x), "y": URL_SAFE_NO_PAD.encode(y) })
    }

    pub fn sign(&self, header: &Value, claims: &Value) -> String {
        signed(header, claims, |message| self.0.sign(&SystemRandom::new(), message).unwrap().as_ref().to_vec())
    }
}

pub fn signed(header: &Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let message = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{message}.{}", URL_SAFE_NO_PAD.encode(sign(message.as_bytes())))
}

/// A token's header and claims.
pub fn parts(token: &str) -> [Value; 2] {
    let mut parts = token.split('.').map(|part| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(part).unwrap()));
    [(); 2].map(|()| parts.next().unwrap().unwrap())
}

pub fn with(object: &Value, member: &str, value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object[member] = value.into();
    object
}
