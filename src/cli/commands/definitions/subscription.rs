//! What `triplewire subscription` has beyond the commands of every kind.

use std::path::PathBuf;

use reqwest::header::{ACCEPT, IF_MATCH};
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::{Common, SUBSCRIPTIONS, show};
use crate::cli::commands::connection::{Connection, Context, Settings, read_text};
use crate::cli::commands::query;
use crate::cli::commands::rows::Choice;
use crate::cli::commands::screen::Screen;
use crate::cli::commands::source::Source;
use crate::cli::commands::stop::{Outcome, Stop};
use crate::client::{ClientError, ROWS_TYPE, Topic};
use crate::jsap::Kind;

#[derive(clap::Args)]
#[group(id = "subscription")]
pub(in crate::cli) struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Common(Common),
    /// Print one's current result
    Results {
        id: String,
        #[command(flatten)]
        format: Choice,
    },
    /// Make a named subscription, or set its settings anew
    #[command(visible_aliases = ["add", "create"])]
    Put(Box<Definition>),
}

#[derive(clap::Args)]
struct Definition {
    name: String,
    #[command(flatten)]
    source: Source,
    /// How long its notifications are kept, such as P7D or PT12H
    #[arg(long, value_name = "DURATION")]
    retention: Option<String>,
    /// Notifications on a page of its stream
    #[arg(long, value_name = "N")]
    page_size: Option<u64>,
    /// Let anyone read it
    #[arg(long)]
    public: bool,
    /// Another client that may read it (repeatable)
    #[arg(long, value_name = "CLIENT")]
    grant: Vec<String>,
    /// Make its rows alerts, which these variables identify
    #[arg(long, value_name = "VARIABLES", value_delimiter = ',')]
    alert_key: Vec<String>,
    /// How long a key must stay in the result before it fires, such as PT5M
    #[arg(long, value_name = "DURATION")]
    alert_for: Option<String>,
    /// How long a key must stay out of the result before it clears
    #[arg(long, value_name = "DURATION")]
    alert_keep_for: Option<String>,
    /// A SELECT of the keys that may clear
    #[arg(long, value_name = "QUERY")]
    alert_until: Option<String>,
    /// At most one notification in this time, as the net change
    #[arg(long, value_name = "DURATION")]
    min_interval: Option<String>,
    /// Push a message for each row that is added, removed, or both
    #[arg(long, value_name = "CHANGE", value_parser = ["added", "removed", "both"], requires = "push")]
    push_each: Option<String>,
    /// The JSON of such a message, with {{variable}} and {{change}} in its strings
    #[arg(long, value_name = "JSON", value_parser = |text: &str| text.parse::<Value>(), requires = "push")]
    push_body: Option<Value>,
    /// Send its notifications to this http, https, ws, wss, mqtt or mqtts URL
    #[arg(long, value_name = "URL")]
    push: Option<String>,
    /// End the push that it has, and forget how far that has got
    #[arg(long, conflicts_with = "push")]
    no_push: bool,
    /// A JSON object with further settings, such as metadata
    #[arg(long = "settings", value_name = "FILE")]
    more: Option<PathBuf>,
    /// Replace the other query that the name has
    #[arg(long)]
    replace: bool,
}

pub(in crate::cli::commands) fn run(Arguments { action, settings }: Arguments, screen: &mut Screen) -> Outcome {
    let context = Context::new(settings)?;
    let connection = context.connect(None)?;
    let request = |method, path: &[&str]| SUBSCRIPTIONS.request(&connection, method, path);
    match action {
        Action::Common(action) => action.run(SUBSCRIPTIONS, &context, &connection, screen),
        Action::Results { id, format } => {
            let reply = connection.send(request(Method::GET, &[&id, "results"]).header(ACCEPT, ROWS_TYPE))?;
            query::print(reply, format.on(screen), &context.namespaces, screen)
        }
        Action::Put(definition) => {
            let put = || request(Method::PUT, &[&definition.name]);
            let body = definition.to_json(&context)?;
            if !body.contains_key("push") {
                refuse_if_pushed(&connection, request(Method::GET, &[&definition.name]))?;
            }
            let status = match connection.json(put().json(&body)) {
                Err(ClientError::Refused { status: 409, .. }) if definition.replace => {
                    connection.json(put().json(&body).header(IF_MATCH, "*"))
                }
                Err(ClientError::Refused { status: 409, description, .. }) if description.contains("If-Match") => {
                    return Err(Stop::failed(description.replace("send its ETag in If-Match", "add --replace")));
                }
                status => status,
            };
            show(&status?, screen)
        }
    }
}

impl Definition {
    fn to_json(&self, context: &Context) -> Outcome<Map<String, Value>> {
        let mut members: Map<String, Value> = match &self.more {
            Some(path) => serde_json::from_str(&read_text(path)?).map_err(|error| Stop::file(path, error))?,
            None => Map::new(),
        };
        let query = Topic::Query(self.source.request(Kind::Query, context)?.0).to_json();
        let flags = json!({
            "retention": self.retention,
            "pageSize": self.page_size,
            "public": self.public.then_some(true),
            "grant": Some(&self.grant).filter(|clients| !clients.is_empty()),
            "minInterval": self.min_interval,
        });
        members.extend(given(&query).chain(given(&flags)));
        let key = Some(&self.alert_key).filter(|key| !key.is_empty());
        let alert =
            json!({ "key": key, "for": self.alert_for, "keepFor": self.alert_keep_for, "until": self.alert_until });
        let push = json!({ "url": self.push, "each": self.push_each, "body": self.push_body });
        for (name, flags) in [("alert", alert), ("push", push)] {
            if given(&flags).next().is_some() {
                let in_file = members.get(name).into_iter().flat_map(given);
                members.insert(name.into(), in_file.chain(given(&flags)).collect());
            }
        }
        if self.no_push {
            members.insert("push".into(), Value::Null);
        }
        Ok(members)
    }
}

/// The members of an object that are not `null`.
fn given(object: &Value) -> impl Iterator<Item = (String, Value)> {
    let members = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(|(name, value)| (name.clone(), value.clone()))
}

/// A push that is left out would end and lose its cursor. It cannot be carried over, as its headers are never shown.
fn refuse_if_pushed(connection: &Connection, status: RequestBuilder) -> Outcome {
    let status: Value = match connection.json(status) {
        // The name is free, or the PUT will say why it is not this client's.
        Err(ClientError::Refused { status: 400 | 403 | 404, .. }) => return Ok(()),
        status => status?,
    };
    if status["settings"]["push"].is_null() {
        return Ok(());
    }
    Err(Stop::failed(
        "the subscription has a push; give it again with --push or in --settings, or end it with --no-push",
    ))
}
