//! `/sources`: their definitions, the records that are posted to them, and runs on demand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{DRY_RUN, Resource, address_grants, described, secrets, status_of, statuses, with_users};
use crate::app::App;
use crate::auth::{Scope, require, user_name};
use crate::broker::{Caller, Defined, Kind, Precondition, Records};
use crate::formats::Failure;
use crate::http::body::RequestBody;
use crate::http::media::{self, MediaType};
use crate::http::parameters::{Parameters, utf8};
use crate::http::reply::{self, JSON, Outcome, unsupported_media_type};
use crate::http::{Call, once};
use crate::metrics::METRICS;
use crate::rdf::{Quad, Term, format_of};
use crate::sources::{CONNECTING, Document, MOST_SOURCES, Mapping, SourceDefinition, Sources, StoredSource};
use crate::work::{self, Size};
use crate::{Error, Result, json};

const LONGEST_DEFINITION: usize = 256 << 10;
/// A dry run's reply has every triple.
const LONGEST_SAMPLE: usize = 1 << 20;

/// How long a PUT waits for the MQTT subscription, and how often it looks.
const CONNECTING_TIME: Duration = Duration::from_secs(5);
const CONNECTING_PAUSE: Duration = Duration::from_millis(10);

/// What follows `/sources/`.
#[derive(Clone, Copy)]
pub(in crate::app) enum Target<'a> {
    Definition(&'a str),
    Records { name: &'a str, is_dry_run: bool },
    Run(&'a str),
}

impl<'a> Target<'a> {
    pub(in crate::app) fn of(path: &'a str) -> Option<Self> {
        let (name, below) = path.split_at(path.find('/').unwrap_or(path.len()));
        match below {
            "" | DRY_RUN => Some(Self::Definition(path)),
            "/run" => Some(Self::Run(name)),
            _ => match below.strip_prefix("/records")? {
                rest @ ("" | DRY_RUN) => Some(Self::Records { name, is_dry_run: rest == DRY_RUN }),
                _ => None,
            },
        }
    }
}

pub(in crate::app) async fn handle(app: &Arc<App>, call: Call<'_>, target: Target<'_>, body: RequestBody) -> Outcome {
    let report = match target {
        Target::Definition(name) => return super::handle::<Sources>(app, call, name, body).await,
        Target::Records { name, is_dry_run } => post(app, call, name, is_dry_run, body).await?,
        Target::Run(name) => {
            Parameters::of_url(&call.head.uri)?.refuse_rest("a run takes none")?;
            app.broker.run::<Sources>(call.caller, name).await?
        }
    };
    Ok(reply::with_type(JSON, report.to_string()))
}

pub(in crate::app) async fn list(app: &App, call: Call<'_>) -> Outcome {
    let all = statuses::<Sources>(app, call).await?.map(|status| with_users(app, status));
    Ok(reply::with_type(JSON, all.collect::<Value>().to_string()))
}

impl Resource for Sources {
    const SECRETS: &[&str] = SourceDefinition::SECRETS;
    const DESTINATION: &[&str] = &["url", "crawl.start", "mqtt.url", "mqtt.ca"];

    fn members(definition: &SourceDefinition) -> Value {
        let mut members = json!(definition);
        members["grant"] = definition.grant.iter().map(|grant| user_name(grant)).collect();
        members
    }

    async fn read(app: &App, call: Call<'_>, name: &str, body: RequestBody) -> Result<SourceDefinition, Failure> {
        let text = utf8(body.at_most(LONGEST_DEFINITION).bytes(call).await?)?;
        let text = secrets::restore::<Self>(app, call, name, text).await?;
        let mut definition = SourceDefinition::from_json(text.trim_start_matches('\u{feff}'))?;
        address_grants(app, &mut definition.grant)?;
        Ok(definition)
    }

    async fn show(app: &Arc<App>, call: Call<'_>, name: &str) -> Outcome {
        let found = status_of::<Self>(app, call, name).await?;
        Ok(described(&with_users(app, found.status), Some(found.tag)))
    }

    /// It waits for the first attempt to subscribe, so that what is published after its answer arrives.
    async fn put(
        app: &Arc<App>,
        call: Call<'_>,
        name: &str,
        definition: SourceDefinition,
        precondition: Precondition,
    ) -> Result<Defined> {
        let (subscribes, begun) = (definition.mqtt.is_some(), Instant::now());
        let defined = app.broker.put::<Self>(call.caller, name, definition, precondition).await?;
        while subscribes
            && begun.elapsed() < CONNECTING_TIME
            && status_of::<Self>(app, call, name).await.is_ok_and(|it| it.status["state"] == CONNECTING)
        {
            tokio::time::sleep(CONNECTING_PAUSE).await;
        }
        Ok(defined)
    }
}

/// The sources that have been posted to on this node, ready for more.
#[derive(Default)]
pub(in crate::app) struct Intakes(Mutex<HashMap<String, Arc<Intake>>>);

struct Intake {
    /// The entry of the metadata store that it was made from.
    entry: Bytes,
    source: StoredSource,
    mapping: Result<Option<Mapping>>,
}

impl Intakes {
    fn get(&self, app: &App, name: &str) -> Result<Arc<Intake>> {
        let key = Sources::key(name);
        let entry = app.broker.metadata().get(&key).ok_or_else(|| Error::NotFound("there is no such source".into()))?;
        if let Some(known) = self.0.lock().get(name).filter(|known| known.entry == entry) {
            return Ok(Arc::clone(known));
        }
        let source: StoredSource = json::decode(&key, &entry)?;
        let intake = Arc::new(Intake { entry, mapping: Mapping::new(&source.definition, app.broker.config()), source });
        let mut all = self.0.lock();
        if all.len() > MOST_SOURCES {
            all.clear();
        }
        all.insert(name.into(), Arc::clone(&intake));
        Ok(intake)
    }
}

/// The source, its owner, and whether the caller manages it, if the caller may post to it.
fn admit(app: &App, call: Call<'_>, name: &str, is_dry_run: bool) -> Result<(Arc<Intake>, Caller, bool), Failure> {
    let (caller, intake) = (call.caller, app.intakes.get(app, name)?);
    let StoredSource { definition, owner, .. } = &intake.source;
    let is_granted = caller.grantee().is_some_and(|grantee| definition.grant.iter().any(|it| **it == **grantee));
    if !is_granted && !caller.oversees(owner) {
        return Err(Error::Forbidden("this client is not in the source's \"grant\"".into()).into());
    }
    call.identity.require_in_token(Scope::Records).or_else(|_| call.identity.require_in_token(Scope::Write))?;
    let current = StoredSource::acting_owner(app.broker.current(owner))?;
    let manages = caller.oversees(owner) && caller.reads_all_of(&current);
    if is_dry_run && !manages {
        return Err(
            Error::Forbidden("a dry run shows data, so it is for the source's owner and for admins".into()).into()
        );
    }
    Ok((intake, current, manages))
}

/// A definition that is only tried out. It runs with the caller's rights, as it would once the caller had stored it.
fn draft(app: &App, call: Call<'_>, definition: &str) -> Result<Option<Mapping>, Failure> {
    require(call.caller, Scope::Write)?;
    let (definition, config) = (SourceDefinition::from_json(definition)?, app.broker.config());
    let mapping = work::run_in_place(Size::UNKNOWN, || {
        let mapping = Mapping::new(&definition, config)?;
        mapping.as_ref().map_or(Ok(()), |it| it.check(call.caller, config)).map(|()| mapping)
    });
    Ok(mapping?)
}

async fn post(app: &App, call: Call<'_>, name: &str, is_dry_run: bool, body: RequestBody) -> Result<Value, Failure> {
    let (mut parameters, key) = (Parameters::of_url(&call.head.uri)?, once::key(&call.head.headers)?);
    let unsaved = if is_dry_run { parameters.take("definition")? } else { None };
    let draft = unsaved.map(|definition| draft(app, call, &definition)).transpose()?;
    if draft.is_none() {
        admit(app, call, name, is_dry_run)?;
    }
    let topic = parameters.take("topic")?;
    parameters.refuse_rest("the only one is ?topic=; for a dry run, post to /records/dry-run")?;
    let media_type = media::content_type(&call.head.headers);
    let essence = MediaType::parse(media_type).essence.to_ascii_lowercase();
    let is_rdf = essence != "text/plain" && !essence.contains("json") && format_of(&essence, "").is_some();
    if is_rdf || essence.starts_with("multipart/") {
        return Err(unsupported_media_type(format!("records are a body of JSON, NDJSON or CSV, not {essence:.100}")));
    }
    let bytes = body.at_most(if is_dry_run { LONGEST_SAMPLE } else { usize::MAX }).bytes(call).await?;
    let intake;
    let (mapping, owner, manages) = if let Some(mapping) = &draft {
        (mapping, call.caller.clone(), true)
    } else {
        // The source and the rights may have changed while the body arrived.
        let (admitted, owner, manages) = admit(app, call, name, is_dry_run)?;
        intake = admitted;
        (intake.mapping.as_ref().map_err(Error::clone)?, owner, manages)
    };
    let no_update = || Error::Invalid("this source has no \"update\", so it takes no records".into());
    let mapping = mapping.as_ref().ok_or_else(no_update)?;
    let document = Document { bytes: &bytes, media_type, topic: topic.as_deref() };
    let size = if is_dry_run { Size::UNKNOWN } else { mapping.size_of(document) };
    let _until_done = (!size.is_brief()).then(|| call.long_request()).transpose()?;
    let records = work::run_in_place(size, || mapping.read(document, &mut |_, error| Err(error)))?;
    drop(bytes);
    if is_dry_run {
        return Ok(dry_run(app, &owner, mapping, records).await?);
    }
    let (count, key) = (records.count, key.map(|key| (call.caller, key, name)));
    let written = app.broker.apply_records(&owner, Arc::clone(&mapping.update), records, key).await;
    let written = written.map_err(|error| error.with_data_if(manages))?;
    METRICS.source_records.inc_by(count as u64);
    // What a commit changed tells what was there before.
    Ok(match manages && owner.reads_what_it_writes() {
        true => json!({ "records": count, "added": written.added, "removed": written.removed }),
        false => json!({ "records": count }),
    })
}

/// The statements that would be added and removed, as sorted lines of N-Quads.
async fn dry_run(app: &App, owner: &Caller, mapping: &Mapping, records: Records) -> Result<Value> {
    let count = records.count;
    let delta = app.broker.try_records(owner, &mapping.update, records).await?;
    let lines = |added| {
        let changes =
            delta.changes().iter().filter(|it| it.added == added && owner.rights().read.contains(it.quad.graph()));
        let line = |quad: &Quad| Quad::to_oxigraph(&quad.terms().map(Term::spelling)).map(|quad| format!("{quad} ."));
        let mut lines: Vec<_> = changes.filter_map(|change| line(&change.quad)).collect();
        lines.sort_unstable();
        lines
    };
    Ok(work::run_in_place(
        Size::items(delta.len()),
        || json!({ "records": count, "added": lines(true), "removed": lines(false) }),
    ))
}
