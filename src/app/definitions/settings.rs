//! A named subscription's query and settings, as its owner writes them and reads them back.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::auth::{owner_name, user_name};
use crate::broker::{Alert, Request, Retention, SubscriptionDefinition};
use crate::formats::graphs;
use crate::{Error, Result, duration, push};

const MEMBERS: &[&str] = &[
    "sparql",
    "default-graph-uri",
    "named-graph-uri",
    "retention",
    "retentionBytes",
    "pageSize",
    "public",
    "grant",
    "members",
    "class",
    "metadata",
    "alert",
    "minInterval",
    push::MEMBER,
];
const METADATA: &[&str] = &["title", "description", "license", "publisher"];

/// Metadata is repeated in every catalogue.
const LONGEST_METADATUM: usize = 16 << 10;

/// A JSON object with none but known members. One that is `null` counts as absent.
struct Object(Value);

impl Object {
    fn new(value: Value, what: &str, known: &[&str]) -> Result<Self> {
        let members = value.as_object().ok_or_else(|| Error::Invalid(format!("{what} must be a JSON object")))?;
        let unknown = members.keys().filter(|name| !known.contains(&name.as_str()));
        let unknown: Vec<_> = unknown.map(|name| format!("\"{name}\"")).collect();
        if unknown.is_empty() {
            return Ok(Self(value));
        }
        Err(Error::Invalid(format!("{what} cannot have {}; its members are {}", unknown.join(", "), known.join(", "))))
    }

    fn get<T: DeserializeOwned>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        serde::Deserialize::deserialize(&self.0[name])
            .map_err(|_| Error::Invalid(format!("\"{name}\" must be {expected}")))
    }

    fn text(&self, name: &str) -> Result<Option<String>> {
        self.get(name, "a string")
    }

    fn duration(&self, name: &str) -> Result<Option<Duration>> {
        duration::member(&self.0, name)
    }
}

pub(in crate::app) fn from_json(text: &str) -> Result<SubscriptionDefinition> {
    let value = serde_json::from_str(text).map_err(|error| Error::Invalid(format!("the body is not JSON: {error}")))?;
    let object = Object::new(value, "a subscription", MEMBERS)?;
    let missing = || Error::Invalid("a subscription needs its query, as \"sparql\"".into());
    let grant: Vec<String> = object.get("grant", "an array of client ids")?.unwrap_or_default();
    let mut extra = Map::new();
    if let Some(given) = object.get("metadata", "an object")? {
        extra.insert("metadata".into(), metadata(given)?);
    }
    if let Some(given) = object.get(push::MEMBER, "a URL or an object")? {
        extra.insert(push::MEMBER.into(), given);
    }
    Ok(SubscriptionDefinition {
        request: Request {
            text: object.text("sparql")?.ok_or_else(missing)?,
            base: None,
            default_graphs: graphs(&object.0, "default-graph-uri")?,
            named_graphs: graphs(&object.0, "named-graph-uri")?,
        },
        retention: Retention {
            age: object.duration("retention")?,
            bytes: object.get("retentionBytes", "a whole number of bytes")?,
        },
        page_size: object.get("pageSize", "a whole number")?.unwrap_or(SubscriptionDefinition::default().page_size),
        public: object.get("public", "true or false")?.unwrap_or(false),
        grant: grant.iter().map(|user| owner_name(user)).collect::<Result<_>>()?,
        entities: entities(&object)?,
        alert: object.get("alert", "an object")?.map(alert).transpose()?,
        min_interval: object.duration("minInterval")?,
        extra,
    })
}

/// What [`from_json`] takes for the same definition. Who else may read is told only to one who `manages` it.
pub(in crate::app) fn to_json(definition: &SubscriptionDefinition, manages: bool) -> Value {
    let SubscriptionDefinition { request, retention, page_size, public, grant, entities, alert, min_interval, extra } =
        definition;
    let mut settings = json!({
        "sparql": request.text,
        "default-graph-uri": iris(&request.default_graphs),
        "named-graph-uri": iris(&request.named_graphs),
        "retention": retention.age.and_then(duration::show),
        "retentionBytes": retention.bytes,
        "pageSize": page_size,
        "public": public,
        "members": if entities.is_some() { "entities" } else { "notifications" },
        "class": entities,
        "metadata": extra.get("metadata"),
    });
    if let Some(Alert { key, fire_after, clear_after, until }) = alert {
        let [fire_after, clear_after] = [*fire_after, *clear_after].map(duration::show);
        settings["alert"] = json!({ "key": key, "for": fire_after, "keepFor": clear_after, "until": until });
    }
    if let Some(interval) = *min_interval {
        settings["minInterval"] = duration::show(interval).into();
    }
    if manages {
        if let Some(target) = push::Target::shown(definition) {
            settings[push::MEMBER] = target;
        }
        settings["grant"] = grant.iter().map(|owner| user_name(owner)).collect();
    }
    settings
}

pub(in crate::app) fn iris(graphs: &[crate::rdf::Term]) -> Value {
    graphs.iter().map(|graph| Value::from(&*graph.text())).collect()
}

fn entities(object: &Object) -> Result<Option<String>> {
    let fault = match (object.text("members")?.as_deref(), object.text("class")?) {
        (None | Some("notifications"), None) => return Ok(None),
        (Some("entities"), Some(class)) => return Ok(Some(class)),
        (Some("entities"), None) => r#""members":"entities" needs the IRI of their "class""#,
        (None | Some("notifications"), Some(_)) => r#""class" needs "members":"entities""#,
        (Some(_), _) => r#""members" must be "notifications" or "entities""#,
    };
    Err(Error::Invalid(fault.into()))
}

/// In a fixed order, so that the same metadata has the same ETag however it was written.
fn metadata(given: Value) -> Result<Value> {
    let (object, mut kept) = (Object::new(given, "\"metadata\"", METADATA)?, Map::new());
    for &name in METADATA {
        let Some(text) = object.text(name)? else { continue };
        if text.len() > LONGEST_METADATUM {
            return Err(Error::TooLarge(format!("\"{name}\" is longer than {LONGEST_METADATUM} bytes")));
        }
        kept.insert(name.into(), text.into());
    }
    Ok(kept.into())
}

fn alert(given: Value) -> Result<Alert> {
    let object = Object::new(given, "\"alert\"", &["key", "for", "keepFor", "until"])?;
    let key: Option<Vec<String>> = match object.text("key") {
        Ok(one) => one.map(|one| vec![one]),
        Err(_) => object.get("key", "an array of the names of variables")?,
    };
    Ok(Alert {
        key: key.map(|names| names.iter().map(|name| name.trim_start_matches(['?', '$']).into()).collect()),
        fire_after: object.duration("for")?.unwrap_or_default(),
        clear_after: object.duration("keepFor")?.unwrap_or_default(),
        until: object.text("until")?,
    })
}
