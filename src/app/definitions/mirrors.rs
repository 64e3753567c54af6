//! `/mirrors`: the streams that this broker follows.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Resource, described, secrets, status_of, statuses};
use crate::app::App;
use crate::broker::Description;
use crate::formats::Failure;
use crate::http::Call;
use crate::http::body::RequestBody;
use crate::http::parameters::utf8;
use crate::http::reply::{self, JSON, Outcome};
use crate::sources::mirror::{MirrorDefinition, Mirrors};

const LONGEST_DEFINITION: usize = 64 << 10;

pub(in crate::app) async fn list(app: &App, call: Call<'_>) -> Outcome {
    Ok(reply::with_type(JSON, statuses::<Mirrors>(app, call).await?.collect::<Value>().to_string()))
}

impl Resource for Mirrors {
    const SECRETS: &[&str] = MirrorDefinition::SECRETS;
    const DESTINATION: &[&str] = &["stream"];

    fn members(definition: &MirrorDefinition) -> Value {
        json!(definition)
    }

    async fn read(app: &App, call: Call<'_>, name: &str, body: RequestBody) -> Result<MirrorDefinition, Failure> {
        let text = utf8(body.at_most(LONGEST_DEFINITION).bytes(call).await?)?;
        let text = secrets::restore::<Self>(app, call, name, text).await?;
        let text = text.trim_start_matches('\u{feff}');
        // Each member is tried alone, since the parser's error would not name it, and would repeat a secret.
        for (name, value) in serde_json::from_str::<Map<_, _>>(text).unwrap_or_default() {
            let mut alone = Self::members(&MirrorDefinition::default());
            alone[&name] = value;
            let Err(error) = serde_json::from_value::<MirrorDefinition>(alone) else { continue };
            return Err(Failure::invalid(if Self::SECRETS.contains(&name.as_str()) {
                "\"token\" must be a string, and \"headers\" an object of strings".into()
            } else {
                format!("in \"{name}\", {error}")
            }));
        }
        serde_json::from_str(text)
            .map_err(|error| Failure::invalid(format!("a mirror is {{\"stream\":URL,\"graph\":IRI}}: {error}")))
    }

    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        let Description { tag, status, .. } = status_of::<Self>(app, call, name).await?;
        Ok(described(&status, Some(tag)))
    }
}
