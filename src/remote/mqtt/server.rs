//! Where an MQTT broker is and how to log in, as a definition gives them.

use std::fmt;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::sign::SingleCertAndKey;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use crate::net::tls_provider;
use crate::{Error, Result, pem};

/// The most bytes of a string in a packet.
const LONGEST_STRING: usize = u16::MAX as usize;

/// A version of the protocol.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Version {
    #[serde(rename = "3.1.1")]
    V3,
    #[serde(rename = "5")]
    V5,
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::V3 { "3.1.1" } else { "5" })
    }
}

/// The members of a definition that say how to connect. There is no `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Login {
    pub username: Option<String>,
    pub password: Option<String>,
    /// In PEM, the authorities to trust in place of the system's.
    pub ca: Option<String>,
    /// In PEM, the client's certificate.
    pub certificate: Option<String>,
    /// In PEM, the key of that certificate.
    pub key: Option<String>,
    pub version: Option<Version>,
}

/// An MQTT broker, and a login that is known to be well-formed. It is shown as a URL without a path.
#[derive(Clone)]
pub(crate) struct Server {
    /// As `--allow-outbound` spells it.
    pub(super) host: Host,
    pub(super) port: u16,
    pub(super) is_tls: bool,
    pub(super) login: Login,
}

impl Server {
    /// Takes `mqtt://HOST[:PORT]` or `mqtts://HOST[:PORT]`. What follows those is the caller's to read.
    pub(crate) fn new(url: &str, login: Login) -> Result<Self> {
        let invalid = |cause: &str| Error::Invalid(cause.into());
        let malformed = || invalid("\"url\" must be like mqtt://HOST:1883 or mqtts://HOST:8883");
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "mqtt" | "mqtts")).ok_or_else(malformed)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("credentials belong in \"username\" and \"password\", since the URL is shown back"));
        }
        // The URL parser leaves the host of a scheme that it does not know as it was written.
        let host = url.host_str().and_then(|host| Host::parse(host).ok()).ok_or_else(malformed)?;
        let is_tls = url.scheme() == "mqtts";
        if !is_tls && [&login.ca, &login.certificate, &login.key].iter().any(|it| it.is_some()) {
            return Err(invalid("\"ca\", \"certificate\" and \"key\" are for TLS, which needs an mqtts:// URL"));
        }
        if login.password.is_some() && login.username.is_none() {
            return Err(invalid("\"password\" needs a \"username\""));
        }
        if [&login.username, &login.password].into_iter().flatten().any(|text| text.len() > LONGEST_STRING) {
            return Err(invalid("\"username\" and \"password\" may have 65535 bytes each"));
        }
        let server = Self { host, port: url.port().unwrap_or(if is_tls { 8883 } else { 1883 }), is_tls, login };
        _ = (server.authorities()?, server.identity()?);
        Ok(server)
    }

    fn authorities(&self) -> Result<Option<rustls::RootCertStore>> {
        let invalid = || Error::Invalid("\"ca\" must be the text of one or more certificates in PEM".into());
        self.login.ca.as_ref().map(|ca| pem::parse_authorities(ca.as_bytes()).ok_or_else(invalid)).transpose()
    }

    fn identity(&self) -> Result<Option<SingleCertAndKey>> {
        let pair = match (&self.login.certificate, &self.login.key) {
            (None, None) => return Ok(None),
            (Some(certificate), Some(key)) => pem::parse_pair(certificate.as_bytes(), key.as_bytes(), &tls_provider()),
            _ => Err("one of them is missing".into()),
        };
        let invalid = |cause| Error::Invalid(format!("\"certificate\" and \"key\" cannot be used for TLS: {cause}"));
        pair.map(|pair| Some(pair.into())).map_err(invalid)
    }

    pub(super) fn tls(&self) -> Result<ClientConfig> {
        let builder = pem::client_trusting(self.authorities()?)?;
        Ok(match self.identity()? {
            Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
            None => builder.with_no_client_auth(),
        })
    }

    pub(super) fn failure(&self, cause: impl fmt::Display) -> Error {
        Error::Remote(format!("the connection to <{self}> failed: {cause}"))
    }
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}:{}", if self.is_tls { "mqtts" } else { "mqtt" }, self.host, self.port)
    }
}

/// Brokers end a connection that sends a control character or a noncharacter in a topic.
fn is_forbidden(character: char) -> bool {
    character.is_control() || matches!(character, '\u{fdd0}'..='\u{fdef}') || u32::from(character) & 0xfffe == 0xfffe
}

/// Any text as part of one level of a topic. What would mean something there, or may not be there, is percent-encoded.
pub(crate) fn escape_level(text: String) -> String {
    let mut level = String::with_capacity(text.len());
    for character in text.chars() {
        if is_forbidden(character) || matches!(character, '/' | '+' | '#' | '$' | '%') {
            level.extend(character.encode_utf8(&mut [0; 4]).bytes().map(percent_encoding::percent_encode_byte));
        } else {
            level.push(character);
        }
    }
    level
}

fn check_text(topic: &str) -> Result<()> {
    if topic.is_empty() || topic.len() > LONGEST_STRING || topic.chars().any(is_forbidden) {
        return Err(Error::Invalid("an MQTT topic must have 1 to 65535 bytes, and no control character".into()));
    }
    Ok(())
}

/// Fails unless a message can be published to this topic.
pub(crate) fn check_topic(topic: &str) -> Result<()> {
    if topic.contains(['+', '#']) {
        return Err(Error::Invalid("a message cannot be published to an MQTT topic that has + or #".into()));
    }
    check_text(topic)
}

/// Fails unless this can be subscribed to.
pub(crate) fn check_filter(filter: &str) -> Result<()> {
    check_text(filter)?;
    let before_rest = if filter == "#" { "" } else { filter.strip_suffix("/#").unwrap_or(filter) };
    if before_rest.split('/').any(|level| level != "+" && level.contains(['+', '#'])) {
        return Err(Error::Invalid(format!(
            "in the topic \"{filter}\", + must be a whole level, and # the whole last level, as in site/+/up or site/#"
        )));
    }
    Ok(())
}

/// Whether some topic matches both filters.
pub(crate) fn overlap(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.split('/'), other.split('/'));
    loop {
        match (one.next(), other.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(left), Some(right)) if left == right || left == "+" || right == "+" => {}
            _ => return false,
        }
    }
}
