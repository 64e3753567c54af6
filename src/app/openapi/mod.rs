//! `/openapi.json`: <https://spec.openapis.org/oas/v3.1.1>. It is made from the TOML files here, whose form `routes.toml`
//! explains. `conformance/test_openapi.py` holds it to the server.

mod operation;
mod schema;

use std::sync::OnceLock;

use serde_json::{Map, Value, json};

use super::App;
use crate::http::reply::{self, JSON, Outcome};
use crate::work::{self, Size};
use crate::{Error, Result};

/// Each kind of definition has the routes of `definition.toml`. Its own file has its schemas, and whatever else differs.
const KINDS: &[Kind] = &[
    Kind { path: "subscriptions", name: "Subscription", scope: "read", file: include_str!("kinds/subscriptions.toml") },
    Kind { path: "mirrors", name: "Mirror", scope: "write", file: include_str!("kinds/mirrors.toml") },
    Kind { path: "sources", name: "Source", scope: "write", file: include_str!("kinds/sources.toml") },
    Kind { path: "shapes", name: "Shapes", scope: "write", file: include_str!("kinds/shapes.toml") },
    Kind { path: "rules", name: "Rules", scope: "write", file: include_str!("kinds/rules.toml") },
    Kind { path: "models", name: "Model", scope: "read", file: include_str!("kinds/models.toml") },
];

struct Kind {
    path: &'static str,
    /// That of the schema of a PUT's body. The status has `Status` after it.
    name: &'static str,
    /// What its routes need.
    scope: &'static str,
    file: &'static str,
}

/// Only a broker that asks for credentials says that its operations need them.
pub(super) async fn send(app: &App) -> Outcome {
    static DOCUMENTS: [OnceLock<Result<String>>; 2] = [const { OnceLock::new() }; 2];
    let has_auth = app.gate.auth.is_some();
    let known = &DOCUMENTS[usize::from(has_auth)];
    let size = if known.get().is_some() { Size::items(1) } else { Size::UNKNOWN };
    let text = work::run(size, move || known.get_or_init(|| document(has_auth)).as_deref().map_err(Error::clone));
    Ok(reply::with_type(JSON, text.await?))
}

fn document(has_auth: bool) -> Result<String> {
    let source = source()?;
    let mut paths = json!({});
    for (line, written) in members(&source["operations"]) {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let (own, mut written) = (written.clone(), source["operations"][text(&written["like"])].clone());
        merge(&mut written, own);
        let operation = operation::expand(&written, path, &source, has_auth);
        if written["alsoUnderSecure"] == true {
            let mut twin = operation.clone();
            twin["operationId"] = format!("{}Secure", text(&written["id"])).into();
            twin["summary"] = format!("{}, at SEPA's secure path", text(&written["summary"])).into();
            paths[format!("/secure{path}")][method.to_lowercase()] = twin;
        }
        paths[path][method.to_lowercase()] = operation;
    }
    let schemas: Map<_, _> =
        members(&source["schemas"]).map(|(name, it)| (name.clone(), schema::expand(it, &source["schemas"]))).collect();
    let mut document = source["document"].clone();
    merge(&mut document, json!({ "info": { "version": env!("CARGO_PKG_VERSION") }, "paths": paths }));
    document["components"]["schemas"] = schemas.into();
    Ok(document.to_string())
}

/// All the files as one.
fn source() -> Result<Value> {
    let mut files = vec![include_str!("routes.toml").to_owned(), include_str!("schemas.toml").to_owned()];
    for Kind { path, name, scope, file } in KINDS {
        let common = include_str!("definition.toml");
        files.push(common.replace("PATH", path).replace("NAME", name).replace("SCOPE", scope));
        files.push((*file).to_owned());
    }
    let mut source = Value::Null;
    for file in files {
        let parsed = toml::from_str(&file).map_err(|error| Error::Internal(format!("the OpenAPI source: {error}")))?;
        merge(&mut source, parsed);
    }
    Ok(source)
}

/// Objects are merged member by member. Any other value replaces what was there.
fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            for (name, value) in from {
                merge(into.entry(name).or_insert(Value::Null), value);
            }
        }
        (into, from) => *into = from,
    }
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
