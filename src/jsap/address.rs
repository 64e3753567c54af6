//! Where a profile says that its broker is, and how to log in there.

use serde_json::{Value, json};
use url::Url;

use super::files::merge;
use super::{Kind, Profile, filled};
use crate::client::{Credentials, Endpoints};
use crate::{Error, Result};

impl Profile {
    /// The broker's addresses, with the overrides of one operation. What a fragment leaves out is SEPA's default.
    pub fn endpoints(&self, operation: Option<(Kind, &str)>) -> Result<Endpoints> {
        let entry = operation.map_or(&Value::Null, |(kind, id)| &self.document[kind.member()][id]);
        let block = |member: &str| {
            let mut block = json!({ "host": "localhost" });
            for level in [&self.document, entry] {
                merge(&mut block, json!({ "host": level["host"] }));
                merge(&mut block, Some(&level[member]).filter(|it| it.is_object()).cloned().unwrap_or_default());
            }
            block
        };
        let (http, socket) = (block("sparql11protocol"), block("sparql11seprotocol"));
        let scheme = filled(&http["protocol"]).unwrap_or("http");
        let http_url =
            |name: &str| url(scheme, &http["host"], &http["port"], filled(&http[name]["path"]).unwrap_or(name));
        let chosen = filled(&socket["protocol"]).unwrap_or(if scheme == "https" { "wss" } else { "ws" });
        let available = &socket["availableProtocols"][chosen];
        let (socket_scheme, path) = (filled(&available["scheme"]).unwrap_or(chosen), filled(&available["path"]));
        let query = http_url("query")?;
        Ok(Endpoints {
            update: http_url("update")?,
            subscribe: url(socket_scheme, &socket["host"], &available["port"], path.unwrap_or("subscribe"))?,
            ..Endpoints::beside(query)
        })
    }

    /// The client id and secret in the file, unless it turns OAuth off.
    pub fn credentials(&self) -> Option<Credentials> {
        let oauth = Some(&self.document["oauth"]).filter(|oauth| oauth["enable"] != false)?;
        let block = oauth.get("authentication").unwrap_or(oauth);
        let (id, secret) = (filled(&block["client_id"])?, filled(&block["client_secret"])?);
        Some(Credentials::Secret { id: id.into(), secret: secret.into() })
    }

    /// Where the file says that tokens come from, if it turns OAuth on.
    pub fn token_url(&self) -> Option<Url> {
        let oauth = Some(&self.document["oauth"]).filter(|oauth| oauth["enable"] == true)?;
        filled(&oauth["authentication"]["endpoint"]).or(filled(&oauth["tokenRequest"]))?.parse().ok()
    }
}

fn url(scheme: &str, host: &Value, port: &Value, path: &str) -> Result<Url> {
    let usual_port = match scheme {
        "http" => "8000",
        "https" => "8443",
        "ws" => "9000",
        "wss" => "9443",
        _ => return Err(Error::Invalid(format!("the profile's protocol \"{scheme}\" is not http, https, ws or wss"))),
    };
    let port = if port.is_number() { port.to_string() } else { filled(port).unwrap_or(usual_port).to_owned() };
    let host = host.as_str().unwrap_or_default();
    let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    let text = format!("{scheme}://{host}:{port}/{}", path.trim_start_matches('/'));
    Url::parse(&text).map_err(|error| Error::Invalid(format!("the profile's address {text} is not a URL: {error}")))
}
