//! The members of a source, as its owner writes them and reads them back.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::crawl::CrawlDefinition;
use super::credentials::credentials;
use super::mapping::Mapping;
use crate::broker::{Caller, Config};
use crate::rdf::Term;
use crate::remote::{Credentials, mqtt};
use crate::schedule::Schedule;
use crate::{Error, Result, Zone, secret_names};

const MOST_TOPICS: usize = 64;

/// The body of `PUT /sources/NAME`. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SourceDefinition {
    pub update: Option<String>,
    pub fields: BTreeMap<String, FieldDefinition>,
    pub records: Option<String>,
    /// The names of the columns of CSV that has no header.
    pub columns: Option<Vec<String>>,
    /// Users as they are written, and once it is stored, grantees.
    pub grant: Vec<String>,
    pub mqtt: Option<MqttDefinition>,
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crawl: Option<CrawlDefinition>,
    /// The name of those that filter what is crawled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shapes: Option<String>,
    pub token: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// Added to the query of `url`, and never shown.
    pub parameters: BTreeMap<String, String>,
    pub schedule: Option<String>,
    /// That of the schedule, and of the fields that name none.
    pub timezone: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FieldDefinition {
    pub from: Option<String>,
    pub iri: Option<String>,
    pub datatype: Option<String>,
    pub language: Option<String>,
    pub format: Option<String>,
    pub timezone: Option<String>,
    pub optional: Option<bool>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct MqttDefinition {
    url: String,
    topic: Option<Strings>,
    pub client_id: Option<String>,
    username: Option<String>,
    password: Option<String>,
    ca: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    version: Option<mqtt::Version>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string or an array of strings")]
pub(super) enum Strings {
    One(String),
    Many(Vec<String>),
}

impl Strings {
    pub(super) fn all(member: &Option<Self>) -> &[String] {
        match member {
            None => &[],
            Some(Self::One(one)) => std::slice::from_ref(one),
            Some(Self::Many(all)) => all,
        }
    }
}

/// Says which member an error is about.
pub(super) fn about(member: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Invalid(cause) => Error::Invalid(format!("in \"{member}\", {cause}")),
        Error::Syntax(cause) => Error::Syntax(format!("in \"{member}\", {cause}")),
        other => other,
    }
}

/// Each member is tried alone, since the parser's error would not name it, and would repeat a secret.
fn read<T: DeserializeOwned>(object: &Value, path: &str) -> Result<T> {
    let what = if path.is_empty() { "a source".into() } else { format!("\"{path}\"") };
    let members = object.as_object().ok_or_else(|| Error::Invalid(format!("{what} must be a JSON object")))?;
    let members: serde_json::Map<_, _> = members.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
    for (name, value) in &members {
        let Err(error) = T::deserialize(json!({ name: value })) else { continue };
        let error = error.to_string();
        let expected = error.rsplit_once("expected ").map_or("", |(_, expected)| expected).replace('`', "\"");
        return Err(Error::Invalid(match error.starts_with("unknown field") {
            true => format!("{what} cannot have \"{name:.100}\"; a member is {expected}"),
            false => format!("\"{}\" is not valid: expected {expected}", format!("{path}.{name}").trim_matches('.')),
        }));
    }
    T::deserialize(Value::Object(members)).map_err(|_| Error::Invalid(format!("{what} is not valid")))
}

fn without_empty_members(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, value| !value.is_null());
        members.values_mut().for_each(without_empty_members);
    }
}

impl SourceDefinition {
    /// The members whose values are never shown.
    pub(crate) const SECRETS: &[&str] = &["token", "headers", "parameters", "mqtt.password", "mqtt.key"];

    pub(crate) fn from_json(text: &str) -> Result<Self> {
        let object: Value =
            serde_json::from_str(text).map_err(|error| Error::Invalid(format!("the body is not JSON: {error}")))?;
        for (name, field) in object["fields"].as_object().into_iter().flatten() {
            read::<FieldDefinition>(field, &format!("fields.{name:.100}"))?;
        }
        if !object["mqtt"].is_null() {
            read::<MqttDefinition>(&object["mqtt"], "mqtt")?;
        }
        if !object["crawl"].is_null() {
            read::<CrawlDefinition>(&object["crawl"], "crawl")?;
        }
        read(&object, "")
    }

    /// Its members but the secrets, and the names of those that it has.
    pub(super) fn shown(&self) -> Value {
        let mut members = json!(self);
        let withheld = secret_names::present(&members, Self::SECRETS);
        for path in Self::SECRETS {
            members.pointer_mut(&secret_names::pointer(path)).map(Value::take);
        }
        without_empty_members(&mut members);
        members["hasCredentials"] = (!withheld.is_empty()).into();
        members["withheld"] = withheld.into();
        members
    }

    /// Fails unless it could work for this owner.
    pub(super) fn check(&self, owner: &Caller, config: &Config) -> Result<()> {
        if let Some(crawl) = &self.crawl {
            return self.check_crawl(crawl, owner, config);
        }
        let mapping = Mapping::new(self, config)?;
        let has_fields = mapping.as_ref().is_some_and(Mapping::has_fields);
        let has_credentials = self.token.is_some() || !self.headers.is_empty() || !self.parameters.is_empty();
        let reads_records = !self.fields.is_empty() || self.records.is_some() || self.columns.is_some();
        let fault = match (&mapping, &self.url, &self.mqtt) {
            (None, None, _) => "a source needs an \"update\", a \"crawl\", or the \"url\" of an RDF document",
            _ if self.shapes.is_some() => {
                "\"shapes\" filter a \"crawl\"; with \"maxDepth\": 0, that fetches only its start"
            }
            (_, Some(_), Some(_)) => "a source has either \"mqtt\" or \"url\"",
            (_, _, Some(_)) if self.schedule.is_some() => {
                "a source with \"mqtt\" runs all the time, and has no \"schedule\""
            }
            (_, None, _) if has_credentials => "\"token\", \"headers\" and \"parameters\" are for a \"url\"",
            (None, ..) if reads_records || !self.grant.is_empty() => {
                "\"fields\", \"records\", \"columns\" and \"grant\" need an \"update\""
            }
            (Some(_), Some(_), _) if !has_fields => {
                "the \"update\" uses no field of the document at \"url\"; an RDF document needs no update"
            }
            (_, None, _) if has_fields && self.schedule.is_some() => {
                let fields = mapping.map(|it| it.field_names()).unwrap_or_default();
                return Err(Error::Invalid(format!(
                    "a \"schedule\" without a \"url\" has no records, so nothing gives a value to {fields}"
                )));
            }
            _ => "",
        };
        if !fault.is_empty() {
            return Err(Error::Invalid(fault.into()));
        }
        _ = (self.zone()?, self.timetable(config)?);
        if let Some(mqtt) = &self.mqtt {
            config.outbound.check_mqtt(&mqtt.check().map_err(about("mqtt"))?)?;
        }
        if let Some(url) = &self.url {
            self.request(url)?;
            config.outbound.check(url)?;
            if mapping.is_none() && !owner.rights().write.contains(&Term::iri(url)) {
                return Err(Error::Forbidden(format!("this client may not write to the graph <{url}>")));
            }
        }
        mapping.map_or(Ok(()), |mapping| mapping.check(owner, config))
    }

    fn check_crawl(&self, crawl: &CrawlDefinition, owner: &Caller, config: &Config) -> Result<()> {
        let Self { shapes, token, headers, schedule, timezone, .. } = self.clone();
        if *self != (Self { crawl: Some(crawl.clone()), shapes, token, headers, schedule, timezone, ..Self::default() })
        {
            let others = "\"shapes\", \"schedule\", \"timezone\", \"token\" and \"headers\"";
            return Err(Error::Invalid(format!("a source with \"crawl\" has no other members than {others}")));
        }
        let plan = crawl.plan(config).map_err(about("crawl"))?;
        _ = (self.timetable(config)?, credentials(&plan.start[0], self.token.as_deref(), &self.headers)?);
        plan.check(owner, config)
    }

    pub(super) fn zone(&self) -> Result<Option<TimeZone>> {
        self.timezone.as_deref().map(time_zone).transpose()
    }

    pub(super) fn timetable(&self, config: &Config) -> Result<Option<Schedule>> {
        let zone = self.zone()?.unwrap_or_else(|| config.zone.time_zone());
        self.schedule.as_ref().map(|text| Schedule::new(text, zone).map_err(about("schedule"))).transpose()
    }

    /// What to fetch for its `url`, with the secrets.
    pub(super) fn request(&self, url: &str) -> Result<(Url, Credentials)> {
        let malformed = |cause: String| Error::Invalid(format!("\"url\" is no URL: {cause}"));
        let mut address = Url::parse(url).map_err(|error| malformed(error.to_string()))?;
        if secret_names::has_secret(&address) {
            let cause = "\"url\" is shown back, so give credentials in \"token\", \"headers\" or \"parameters\"";
            return Err(Error::Invalid(cause.into()));
        }
        if self.update.is_none() {
            oxiri::Iri::parse(url).map_err(|error| malformed(error.to_string()))?;
        }
        if !self.parameters.is_empty() {
            address.query_pairs_mut().extend_pairs(&self.parameters);
        }
        credentials(&address, self.token.as_deref(), &self.headers).map(|credentials| (address, credentials))
    }
}

pub(super) fn time_zone(name: &str) -> Result<TimeZone> {
    name.parse().map(Zone::time_zone).map_err(about("timezone"))
}

impl MqttDefinition {
    pub(super) fn server(&self) -> Result<mqtt::Server> {
        let Self { url, username, password, ca, certificate, key, version, .. } = self.clone();
        mqtt::Server::new(&url, mqtt::Login { username, password, ca, certificate, key, version })
    }

    pub(super) fn filters(&self) -> &[String] {
        Strings::all(&self.topic)
    }

    fn check(&self) -> Result<mqtt::Server> {
        let server = self.server()?;
        let has_more = |url: Url| url.path().len() > 1 || url.query().is_some() || url.fragment().is_some();
        let is_unfit = |id: &String| id.is_empty() || id.len() > 128 || id.contains(char::is_control);
        let fault = if Url::parse(&self.url).is_ok_and(has_more) {
            "\"url\" ends with the port; the topic goes in \"topic\"".into()
        } else if !(1..=MOST_TOPICS).contains(&self.filters().len()) {
            format!("\"topic\" must be a filter such as \"site/+/up\", or an array of up to {MOST_TOPICS}")
        } else if let Some((one, other)) = self.filters().iter().tuple_combinations().find(|(a, b)| mqtt::overlap(a, b))
        {
            format!("the topics \"{one}\" and \"{other}\" overlap, so a message could come twice; leave one out")
        } else if self.client_id.as_ref().is_some_and(is_unfit) {
            "\"clientId\" must have 1 to 128 bytes, and no control character".into()
        } else {
            return self.filters().iter().try_for_each(|filter| mqtt::check_filter(filter)).map(|()| server);
        };
        Err(Error::Invalid(fault))
    }
}
