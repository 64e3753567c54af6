//! The layouts of 2017 and early 2018, rewritten as the current one, so that nothing else has to know them.

use serde_json::{Map, Value, json};

use super::files::merge;
use crate::{Error, Result};

pub(super) fn current(document: Value) -> Result<Value> {
    let Value::Object(mut members) = document else {
        return Err(Error::Invalid("a profile must be a JSON object".into()));
    };
    let mut upgraded = match members.shift_remove("parameters") {
        Some(parameters) => from_parameters(&parameters),
        None => Value::Object(Map::new()),
    };
    let socket = members.get_mut("sparql11seprotocol").and_then(Value::as_object_mut);
    let security = socket.and_then(|socket| socket.shift_remove("security"));
    let (oauth, queries) = (security.or(members.shift_remove("authentication")), members.shift_remove("subscribes"));
    merge(&mut upgraded, json!({ "oauth": oauth, "queries": queries }));
    merge(&mut upgraded, members.into());
    Ok(upgraded)
}

fn from_parameters(parameters: &Value) -> Value {
    let (ports, paths) = (&parameters["ports"], &parameters["paths"]);
    json!({
        "host": parameters["host"],
        "oauth": parameters["security"],
        "sparql11protocol": {
            "port": ports["http"],
            "query": { "path": paths["query"] },
            "update": { "path": paths["update"] },
        },
        "sparql11seprotocol": { "availableProtocols": { "ws": { "port": ports["ws"], "path": paths["subscribe"] } } },
    })
}
