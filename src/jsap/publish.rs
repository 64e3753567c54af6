//! A profile as a broker hands it out.
//!
//! It is built from a list of known members, so that nothing secret gets out under a name that nobody thought of.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Kind, Profile};
use crate::secret_names::{has_secret, is_secret_member, is_secret_parameter};
use crate::{Error, Result};

/// The member of a profile that names what may be published of `extended`.
const SHARED: &str = "publishExtended";

/// `extended` is free-form, and applications keep their passwords for other systems there, under any name.
pub(super) fn shared_extended(document: &Value) -> Result<Value> {
    let names = Option::<Vec<&str>>::deserialize(&document[SHARED])
        .map_err(|_| Error::Invalid(format!("\"{SHARED}\" must be an array of names of members of \"extended\"")))?;
    Ok(without_secrets(only(&document["extended"], &names.unwrap_or_default()).into()))
}

impl Profile {
    /// In the current layout, in one piece, pointed at `base`, which ends in a slash.
    pub fn published(&self, base: &Url, needs_login: bool) -> Value {
        let (port, path) = (base.port_or_known_default(), |name: &str| format!("{}{name}", base.path()));
        let route = |name| json!({ "path": path(name), "method": "POST", "format": "JSON" });
        let socket = if base.scheme() == "https" { "wss" } else { "ws" };
        let mut published = json!({
            "host": base.host_str(),
            "oauth": { "enable": needs_login },
            "sparql11protocol": { "protocol": base.scheme(), "port": port, "query": route("query"), "update": route("update") },
            "sparql11seprotocol": {
                "protocol": socket,
                "availableProtocols": { socket: { "scheme": socket, "port": port, "path": path("subscribe") } },
            },
            "namespaces": self.namespaces.iter().collect::<Value>(),
            "extended": self.shared,
        });
        if needs_login {
            published["oauth"]["register"] = format!("{base}oauth/register").into();
            published["oauth"]["tokenRequest"] = format!("{base}oauth/token").into();
        }
        for (name, value) in only(&self.document, &["graphs"]) {
            published[name] = without_secrets(value);
        }
        for member in Kind::ALL.map(Kind::member) {
            let entries = self.document[member].as_object().into_iter().flatten();
            let kept = |entry| only(entry, &["sparql", "forcedBindings", "graphs"]);
            published[member] = entries.map(|(id, entry)| (id.as_str(), kept(entry))).collect();
        }
        published
    }
}

fn only(object: &Value, names: &[&str]) -> Map<String, Value> {
    let present = names.iter().filter(|name| !object[**name].is_null());
    present.map(|name| ((*name).to_owned(), object[*name].clone())).collect()
}

/// A second guard, for what is published on purpose and has a password somewhere inside.
fn without_secrets(value: Value) -> Value {
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(name, _)| !is_secret_member(name))
            .map(|(name, it)| (name, without_secrets(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_secrets).collect(),
        Value::String(text) => match Url::parse(&text) {
            Ok(mut url) if has_secret(&url) => {
                let kept: Vec<_> =
                    url.query_pairs().into_owned().filter(|(name, _)| !is_secret_parameter(name)).collect();
                _ = (url.set_password(None), url.set_username(""));
                url.set_query(None);
                if !kept.is_empty() {
                    url.query_pairs_mut().extend_pairs(kept);
                }
                url.as_str().into()
            }
            _ => text.into(),
        },
        other => other,
    }
}
