//! What a client may send on a socket. Unknown members are ignored, since clients add their own, except in an update.

use std::time::Duration;

use serde_json::Value;

use crate::broker::{Request, SubscribeOptions};
use crate::formats::notification::{FEED_HAS_NO_ORDER, ORDERED_IS_BOOLEAN};
use crate::formats::{Position, graphs};
use crate::limits::LONGEST_KEY;
use crate::{Error, Result, duration, json};

const KEY: &str = "idempotency-key";

/// What a subscribe or an update asks for.
pub(super) enum Source {
    Sparql(Request),
    /// The body of a message that names an operation of a profile.
    Profile(Value),
}

pub(super) enum Command {
    /// The alias is in the envelope.
    Subscribe(Source, SubscribeOptions),
    /// With the least time between two notifications.
    Join(Joining, Option<Duration>),
    /// With its idempotency key.
    Update(Source, Option<String>),
    Unsubscribe {
        spuid: String,
    },
    /// Renews the socket's credentials with those of the envelope.
    Authorize,
}

/// A request to follow a named subscription.
pub(super) struct Joining {
    pub(super) name: String,
    pub(super) position: Position,
    /// Whether to reply at once, as no notification may be due.
    pub(super) confirm: bool,
}

/// One message. Its alias is known even when the rest is wrong, so that the error can carry it.
pub(super) struct Envelope {
    pub(super) alias: Option<String>,
    pub(super) authorization: Option<String>,
    pub(super) command: Result<Command>,
}

impl Envelope {
    pub(super) fn parse(message: &[u8]) -> Self {
        let _room = match json::room_for(message, json::BYTES_A_VALUE) {
            Ok(room) => room,
            Err(error) => return Self::refused(error),
        };
        let message: Value = match serde_json::from_slice(message) {
            Ok(message) => message,
            Err(error) => return Self::invalid(format!("the message is not JSON: {error}")),
        };
        let (body, command) = match (message.get("subscribe"), message.get("unsubscribe")) {
            (Some(body), None) => (body, subscribe(body)),
            (None, Some(body)) => (body, text(body, "spuid").map(|spuid| Command::Unsubscribe { spuid })),
            (None, None) if let Some(body) = message.get("update") => (body, update(body)),
            (None, None) if message["authorize"].is_string() => (&message, Ok(Command::Authorize)),
            _ => {
                return Self::invalid(
                    r#"a message must have one of "subscribe", "unsubscribe", "update" and "authorize""#.into(),
                );
            }
        };
        let alias = match &body["alias"] {
            Value::Null => None,
            Value::String(alias) => Some(alias.clone()),
            other => Some(other.to_string()),
        };
        // The Python client puts its token beside "subscribe", and not inside.
        let places = [&body["authorize"], &body["authorization"], &message["authorization"]];
        let authorization = places.into_iter().find_map(|place| place.as_str().filter(|text| !text.is_empty()));
        Self { alias, authorization: authorization.map(str::to_owned), command }
    }

    fn invalid(description: String) -> Self {
        Self::refused(Error::Invalid(description))
    }

    fn refused(error: Error) -> Self {
        Self { alias: None, authorization: None, command: Err(error) }
    }
}

fn subscribe(body: &Value) -> Result<Command> {
    let min_interval = duration::member(body, "minInterval")?;
    let ordered = match body["ordered"] {
        Value::Null => false,
        Value::Bool(ordered) => ordered,
        _ => return Err(Error::Invalid(ORDERED_IS_BOOLEAN.into())),
    };
    let options = SubscribeOptions { alias: None, min_interval, ordered };
    if names_profile(body) {
        return Ok(Command::Subscribe(Source::Profile(body.clone()), options));
    }
    if body["sparql"].is_null() && !body["name"].is_null() {
        if ordered {
            return Err(Error::Invalid(FEED_HAS_NO_ORDER.into()));
        }
        return Ok(Command::Join(join(body)?, min_interval));
    }
    if !body["after"].is_null() {
        return Err(Error::Invalid(r#""after" resumes a named subscription; send its "name", and no "sparql""#.into()));
    }
    Ok(Command::Subscribe(sparql(body, ["default-graph-uri", "named-graph-uri"])?, options))
}

/// A misspelt member would quietly pick other graphs, write a profile's defaults, or let a repeat commit twice.
fn update(body: &Value) -> Result<Command> {
    const DATASET: [&str; 2] = ["using-graph-uri", "using-named-graph-uri"];
    let [first, second, third] =
        if names_profile(body) { ["jsap", "id", "bindings"] } else { ["sparql", DATASET[0], DATASET[1]] };
    let known = [first, second, third, "alias", "authorization", KEY];
    let mut names = body.as_object().into_iter().flat_map(|members| members.keys());
    if let Some(other) = names.find(|name| !known.contains(&name.as_str())) {
        let known = known.join(", ");
        return Err(Error::Invalid(format!("an update cannot have \"{other:.200}\"; its members are {known}")));
    }
    let key = match &body[KEY] {
        Value::Null => None,
        Value::String(key) if (1..=LONGEST_KEY).contains(&key.len()) => Some(key.clone()),
        _ => return Err(Error::Invalid(format!("\"{KEY}\" must be a string of 1 to {LONGEST_KEY} bytes"))),
    };
    Ok(Command::Update(if names_profile(body) { Source::Profile(body.clone()) } else { sparql(body, DATASET)? }, key))
}

fn names_profile(body: &Value) -> bool {
    body["sparql"].is_null() && !body["jsap"].is_null()
}

fn sparql(body: &Value, [default, named]: [&str; 2]) -> Result<Source> {
    Ok(Source::Sparql(Request {
        text: text(body, "sparql")?,
        default_graphs: graphs(body, default)?,
        named_graphs: graphs(body, named)?,
        base: None,
    }))
}

fn join(body: &Value) -> Result<Joining> {
    let is_given = |member: &str| !body[member].is_null();
    let no_sequence = || Error::Invalid("\"after\" must be a sequence number, 0 or more".into());
    let position = Position {
        after: is_given("after").then(|| body["after"].as_u64().ok_or_else(no_sequence)).transpose()?,
        epoch: is_given("epoch").then(|| text(body, "epoch")).transpose()?.map(Into::into),
    };
    Ok(Joining { name: text(body, "name")?, position, confirm: body["confirm"] == true })
}

fn text(body: &Value, member: &str) -> Result<String> {
    let missing = || Error::Invalid(format!("the request needs a \"{member}\" member that is a string"));
    body[member].as_str().map(str::to_owned).ok_or_else(missing)
}
