//! The `push` member of a named subscription.

use std::collections::BTreeMap;
use std::ops::Not;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::composer::{Composer, Layout};
use super::webhook::{self, Secret};
use super::{alertmanager, template};
use crate::broker::{Alert, Broker, Caller, Form, SubscriptionDefinition};
use crate::formats::channel::format::{Encoding, Format};
use crate::remote::mqtt::{self, Login, Version, check_topic};
use crate::{Error, Result};

/// Its key in [`SubscriptionDefinition::extra`].
pub(crate) const MEMBER: &str = "push";

/// The members that are never shown back.
pub(crate) const SECRETS: &[&str] = &["push.headers", "push.secret", "push.password", "push.key"];

const LONGEST_HEADERS: usize = 16 << 10;
const LONGEST_BODY: usize = 64 << 10;
/// Well within what the JSON parser reads back from a stored definition.
const DEEPEST_BODY: usize = 32;
/// Each may stand for a long value.
const MOST_PLACEHOLDERS: usize = 100;

const ALERTMANAGER: &str = "alertmanager";

/// Those that say where a request goes and how it is framed.
const OWN_HEADERS: &[&str] = &["host", "content-length", "transfer-encoding", "connection", "upgrade", "te", "expect"];

/// There is no `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Target {
    url: String,
    format: FormatName,
    additions_only: bool,
    graph: Option<String>,
    headers: BTreeMap<String, Value>,
    /// Any JSON value is taken here, so that the parser's error cannot repeat it.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    each: Option<Each>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Value>,
    /// Whether a message that the reader rejects for good is passed over.
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) set_aside: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    username: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    password: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    #[serde(skip_serializing_if = "Not::not")]
    pub(super) retain: bool,
}

/// The rows that each get a message.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Each {
    Added,
    Removed,
    Both,
}

/// A format that channels have too, or else Alertmanager's.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
enum FormatName {
    Channel(Format),
    Alertmanager,
}

impl Default for FormatName {
    fn default() -> Self {
        Self::Channel(Format::Json)
    }
}

impl TryFrom<Value> for FormatName {
    type Error = String;

    fn try_from(name: Value) -> Result<Self, String> {
        if name == ALERTMANAGER {
            return Ok(Self::Alertmanager);
        }
        serde_json::from_value(name).map(Self::Channel).map_err(|error| format!("{error} or `{ALERTMANAGER}`"))
    }
}

impl From<FormatName> for Value {
    fn from(name: FormatName) -> Self {
        if let FormatName::Channel(format) = name { serde_json::json!(format) } else { ALERTMANAGER.into() }
    }
}

pub(super) enum Address {
    Http(Url),
    /// With the URL of its handshake.
    Socket(Url),
    /// With the template of the topic.
    Mqtt(mqtt::Server, String),
}

fn depth(value: &Value) -> usize {
    let inner = value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values()));
    inner.map(|inner| 1 + depth(inner)).max().unwrap_or(0)
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("in \"push\", {cause}"))
}

impl Target {
    /// What a user gave, a URL or an object, in the form that is stored.
    pub(crate) fn normalize(given: Value) -> Result<Value> {
        let target = match given {
            Value::String(url) => Self { url, ..Self::default() },
            // Another error could repeat a header that was given as a string.
            Value::Object(_) if given.get("headers").is_some_and(|headers| !headers.is_object()) => {
                return Err(invalid("\"headers\" must be an object"));
            }
            Value::Object(_) if given.get("password").is_some_and(|it| !it.is_string() && !it.is_null()) => {
                return Err(invalid("\"password\" must be a string"));
            }
            Value::Object(_) => serde_json::from_value(given).map_err(invalid)?,
            _ => return Err(Error::Invalid("\"push\" must be a URL or an object".into())),
        };
        _ = (target.address()?, target.headers()?, target.secret()?, target.encoding()?);
        if target.additions_only != (target.format == FormatName::Channel(Format::NTriples)) {
            return Err(invalid(
                "the format \"ntriples\" has no removals, so it and \"additionsOnly\":true go together",
            ));
        }
        target.check_templates()?;
        serde_json::to_value(target).map_err(invalid)
    }

    /// What the owner is shown, which is all but its [`SECRETS`].
    pub(crate) fn shown(definition: &SubscriptionDefinition) -> Option<Value> {
        let mut shown = definition.extra.get(MEMBER)?.clone();
        shown
            .as_object_mut()?
            .retain(|name, _| !SECRETS.iter().any(|secret| secret.strip_prefix("push.") == Some(name)));
        Some(shown)
    }

    /// Fails if the definition has a target that may not be reached, or whose format does not suit its query.
    pub(crate) async fn check(broker: &Broker, caller: &Caller, definition: &SubscriptionDefinition) -> Result<()> {
        let Some(target) = Self::of(definition) else { return Ok(()) };
        match target.address()? {
            Address::Http(url) | Address::Socket(url) => drop(broker.config().outbound.check(url.as_str())?),
            Address::Mqtt(server, _) => broker.config().outbound.check_mqtt(&server)?,
        }
        let (encoding, Composer { layout, topic, .. }) =
            (target.encoding()?, target.composer("", definition.alert.as_ref())?);
        if matches!(layout, Layout::Notifications { .. }) && !encoding.format.needs_triples() {
            return Ok(());
        }
        let query = broker.plan(caller, definition.request.clone()).await?;
        encoding.check(query.form() == Form::Graph)?;
        let is_selected = |name: &str| query.variables().iter().any(|variable| variable == name);
        for name in target.placeholders(topic.as_deref()) {
            match (name == template::CHANGE, is_selected(name)) {
                (true, true) => {
                    return Err(invalid("{{change}} is \"added\" or \"removed\"; give ?change another name"));
                }
                (false, false) => {
                    let known = query.variables().join(", ");
                    return Err(invalid(format_args!(
                        "{{{{{name:.200}}}}} is no variable of the query; it has {known}"
                    )));
                }
                _ => {}
            }
        }
        match query.variables().iter().find(|name| !alertmanager::is_label(name)) {
            Some(name) if target.format == FormatName::Alertmanager => Err(invalid(format_args!(
                "?{name} cannot name a label of Alertmanager; use ASCII letters, digits and _, and no digit first"
            ))),
            _ => Ok(()),
        }
    }

    fn has_rows(&self) -> bool {
        self.each.is_some() || self.body.is_some()
    }

    fn topic(&self) -> Result<Option<String>> {
        Ok(if let Address::Mqtt(_, topic) = self.address()? { Some(topic) } else { None })
    }

    fn placeholders<'a>(&'a self, topic: Option<&'a str>) -> Vec<&'a str> {
        self.body.iter().flat_map(template::names_in_json).chain(topic.into_iter().flat_map(template::names)).collect()
    }

    fn check_templates(&self) -> Result<()> {
        if self.body.as_ref().is_some_and(|body| body.to_string().len() > LONGEST_BODY || depth(body) > DEEPEST_BODY) {
            return Err(Error::TooLarge(format!(
                "the body of a push may have {LONGEST_BODY} bytes and {DEEPEST_BODY} levels"
            )));
        }
        match self.placeholders(self.topic()?.as_deref()).len() {
            _ if self.has_rows() && self.format != FormatName::default() => {
                Err(invalid("\"each\" and \"body\" make JSON messages of their own, so leave out \"format\""))
            }
            1.. if !self.has_rows() => {
                Err(invalid("a topic can have values only with \"each\", which gives it one row"))
            }
            ..=MOST_PLACEHOLDERS => Ok(()),
            _ => Err(Error::TooLarge(format!("a push may have {MOST_PLACEHOLDERS} placeholders"))),
        }
    }

    pub(super) fn composer(&self, subscription: &str, alert: Option<&Alert>) -> Result<Composer> {
        let no_alert = || invalid("the format \"alertmanager\" needs an \"alert\", whose key gives the labels");
        let layout = match self.format {
            FormatName::Alertmanager => Layout::Alertmanager(alert.ok_or_else(no_alert)?.clone()),
            _ if self.has_rows() => Layout::Rows(self.each.unwrap_or(Each::Added), self.body.clone()),
            FormatName::Channel(_) => Layout::Notifications { clears: self.graph.is_some() },
        };
        Ok(Composer { subscription: subscription.into(), layout, topic: self.topic()? })
    }

    pub(super) fn of(definition: &SubscriptionDefinition) -> Option<Self> {
        Self::deserialize(definition.extra.get(MEMBER)?).ok()
    }

    pub(super) fn encoding(&self) -> Result<Encoding> {
        let format = if let FormatName::Channel(format) = self.format { format } else { Format::Json };
        Encoding::new(format, self.graph.as_deref()).map_err(invalid)
    }

    pub(super) fn address(&self) -> Result<Address> {
        let is_known = |url: &Url| matches!(url.scheme(), "http" | "https" | "ws" | "wss" | "mqtt" | "mqtts");
        let unknown = || invalid("\"url\" must be an http, https, ws, wss, mqtt or mqtts URL");
        let mut url = Url::parse(&self.url).ok().filter(is_known).ok_or_else(unknown)?;
        let Self { username, password, ca, certificate, key, version, .. } = self.clone();
        let login = Login { username, password, ca, certificate, key, version };
        if url.scheme().starts_with("mqtt") {
            return self.mqtt_address(&url, login);
        }
        if login != Login::default() || self.retain {
            return Err(invalid(
                "\"username\", \"password\", \"ca\", \"certificate\", \"key\", \"version\" and \"retain\" are for MQTT; \
                 give other readers a credential in \"headers\"",
            ));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(invalid("credentials belong in \"headers\", since the URL is shown back"));
        }
        if !url.scheme().starts_with("ws") {
            return Ok(Address::Http(url));
        }
        _ = url.set_scheme(&url.scheme().replace("ws", "http"));
        Ok(Address::Socket(url))
    }

    fn mqtt_address(&self, url: &Url, login: Login) -> Result<Address> {
        if !self.headers.is_empty() {
            return Err(invalid("MQTT has no \"headers\"; log in with \"username\" and \"password\""));
        }
        let topic =
            percent_encoding::percent_decode_str(url.path().strip_prefix('/').unwrap_or_default()).decode_utf8();
        let topic = topic.ok().filter(|topic| !topic.is_empty() && url.query().is_none() && url.fragment().is_none());
        let topic = topic.ok_or_else(|| invalid("\"url\" must be like mqtt://HOST:PORT/TOPIC, with no ? or #"))?;
        check_topic(&topic).map_err(invalid)?;
        Ok(Address::Mqtt(mqtt::Server::new(&self.url, login).map_err(invalid)?, topic.into()))
    }

    pub(super) fn secret(&self) -> Result<Option<Secret>> {
        let Some(secret) = &self.secret else { return Ok(None) };
        if !matches!(self.address()?, Address::Http(_)) {
            return Err(invalid(
                "\"secret\" signs HTTP requests; give a WebSocket reader a credential in \"headers\", and an MQTT broker a \"password\"",
            ));
        }
        secret.as_str().and_then(Secret::parse).map(Some).ok_or_else(|| {
            invalid("\"secret\" must be whsec_ and 24 to 64 random bytes in base64, as from `openssl rand -base64 32`")
        })
    }

    pub(super) fn headers(&self) -> Result<HeaderMap> {
        let (mut headers, mut size) = (HeaderMap::new(), 0);
        for (name, value) in &self.headers {
            size += name.len() + value.as_str().map_or(0, str::len);
            if size > LONGEST_HEADERS {
                return Err(Error::TooLarge(format!("the headers of a push may have {LONGEST_HEADERS} bytes")));
            }
            let name = HeaderName::try_from(name).map_err(|_| invalid("a header's name is not valid"))?;
            if OWN_HEADERS.contains(&name.as_str())
                || [webhook::ID, webhook::TIMESTAMP, webhook::SIGNATURE].contains(&name.as_str())
                || name.as_str().starts_with("sec-websocket-")
            {
                return Err(invalid(format_args!("the header {name} is the broker's to set")));
            }
            let value = value.as_str().and_then(|value| HeaderValue::try_from(value).ok());
            let mut value =
                value.ok_or_else(|| invalid(format_args!("the header {name} must be a string of one line")))?;
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(headers)
    }
}
