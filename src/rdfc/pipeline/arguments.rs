//! A processor's arguments, as the orchestrator makes them from the shapes in `runner.ttl`.

use std::time::Duration;

use serde_json::Value;

use crate::{Error, Result};

/// As long as the stock SPARQL processor waits for its store.
const ACK_TIMEOUT: Duration = Duration::from_secs(600);

/// There is no `Debug`, since one of them is a token.
pub(super) struct Arguments(Value);

impl Arguments {
    /// What is not JSON has no class, and is refused for that.
    pub(super) fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0[name].as_str()
    }

    pub(super) fn channel(&self, name: &str) -> Option<&str> {
        self.0[name]["@id"].as_str()
    }

    /// An unset variable comes as an empty default.
    pub(super) fn token(&self) -> Option<Vec<u8>> {
        self.text("token").filter(|token| !token.is_empty()).map(Into::into)
    }

    /// Booleans come as strings.
    pub(super) fn flag(&self, name: &str) -> Result<bool> {
        match (self.text(name), &self.0[name]) {
            (Some("true" | "1"), _) | (_, Value::Bool(true)) => Ok(true),
            (Some("false" | "0"), _) | (_, Value::Bool(false) | Value::Null) => Ok(false),
            _ => Err(Error::Invalid(format!("tw:{name} must be true or false"))),
        }
    }

    pub(super) fn ack_timeout(&self) -> Result<Duration> {
        let Some(given) = self.0.get("ackTimeout") else { return Ok(ACK_TIMEOUT) };
        let seconds = given.as_u64().filter(|&seconds| seconds > 0);
        let invalid = || Error::Invalid("tw:ackTimeout must be a positive whole number of seconds".into());
        seconds.map(Duration::from_secs).ok_or_else(invalid)
    }
}
