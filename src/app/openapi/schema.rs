//! JSON Schemas from the short form that `schemas.toml` explains.

use serde_json::{Value, json};

use super::{members, merge, text};

/// `all` has the schemas by name, as they are written.
pub(super) fn expand(written: &Value, all: &Value) -> Value {
    if let Some(line) = written.as_str() {
        let (name, description) = line.split_once(": ").map_or((line, None), |(name, rest)| (name, Some(rest)));
        let mut schema = of_type(name);
        if let Some(description) = description {
            schema["description"] = description.into();
        }
        return schema;
    }
    let mut schema = json!({});
    for (keyword, value) in members(written) {
        let part = match keyword.as_str() {
            "extends" => json!({ "properties": expand(&all[text(value)], all)["properties"] }),
            "properties" => {
                let each: Value = members(value).map(|(name, it)| (name, expand(it, all))).collect();
                json!({ "type": "object", "properties": each })
            }
            "anyOf" => {
                json!({ keyword: Value::from_iter(value.as_array().into_iter().flatten().map(|it| expand(it, all))) })
            }
            _ => json!({ keyword: value }),
        };
        merge(&mut schema, part);
    }
    schema
}

fn of_type(name: &str) -> Value {
    let between = |open, close| name.strip_prefix(open)?.strip_suffix(close);
    match name {
        _ if let Some(secret) = name.strip_suffix('!') => {
            json!({ "anyOf": [of_type(secret), of_type("Keep")], "writeOnly": true })
        }
        _ if let Some(other) = name.strip_suffix('?') => json!({ "anyOf": [of_type(other), { "type": "null" }] }),
        _ if let Some(item) = between('[', ']') => json!({ "type": "array", "items": of_type(item) }),
        _ if let Some(member) = between('{', '}') => {
            json!({ "type": "object", "additionalProperties": of_type(member) })
        }
        _ if name.contains('|') => json!({ "type": "string", "enum": name.split('|').collect::<Vec<_>>() }),
        _ if name.starts_with(char::is_uppercase) => json!({ "$ref": format!("#/components/schemas/{name}") }),
        "any" => json!({}),
        _ => json!({ "type": name }),
    }
}
