//! Operation objects from the short form that `routes.toml` explains.

use serde_json::{Value, json};

use super::{members, schema, text};

pub(super) fn expand(written: &Value, path: &str, source: &Value, has_auth: bool) -> Value {
    let mut operation = json!({
        "operationId": written["id"],
        "tags": [written.get("tag").map_or_else(|| path.split('/').nth(1).unwrap_or_default(), text)],
        "summary": written["summary"],
        "parameters": parameters(written, path, source),
    });
    if let Some(description) = written.get("description") {
        operation["description"] = description.clone();
    }
    if let Some(body) = written.get("body") {
        operation["requestBody"] = json!({ "required": true, "content": content(body, source) });
    }
    for (status, reply) in members(&written["replies"]) {
        let response = &mut operation["responses"][status];
        response["description"] = reply["description"].clone();
        if let Some(body) = reply.get("body") {
            response["content"] = content(body, source);
        }
        for header in names(&reply["headers"]) {
            response["headers"][header] = json!({ "schema": { "type": "string" } });
        }
    }
    operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Error" });
    if let Some(scopes) = written["scope"].as_str().filter(|_| has_auth) {
        let by_scope = scopes.split('|').map(|scope| json!({ "oauth": [scope] }));
        operation["security"] = by_scope.chain([json!({ "bearer": [] }), json!({ "basic": [] })]).collect();
    }
    operation
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    text(list).split_whitespace()
}

fn parameters(written: &Value, path: &str, source: &Value) -> Value {
    let in_path = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let all = (in_path.map(|name| ("path", name)))
        .chain(names(&written["query"]).map(|name| ("query", name)))
        .chain(names(&written["headers"]).map(|name| ("header", name)));
    all.map(|(place, name)| {
        let line = written["parameters"].get(name).unwrap_or(&source["parameters"][name]);
        let mut schema = schema::expand(line, &source["schemas"]);
        let description = schema.as_object_mut().and_then(|it| it.shift_remove("description"));
        json!({ "name": name, "in": place, "required": place == "path", "description": description, "schema": schema })
    })
    .collect()
}

fn content(written: &Value, source: &Value) -> Value {
    let written = if written.is_string() { &json!({ "application/json": written }) } else { written };
    let mut content = json!({});
    for (key, schema) in members(written) {
        for media_type in source["mediaTypes"][key].as_str().unwrap_or(key).split_whitespace() {
            content[media_type]["schema"] = schema::expand(schema, &source["schemas"]);
        }
    }
    content
}
