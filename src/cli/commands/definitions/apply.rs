//! `triplewire apply`. The broker first tries every step as a dry run. Each is then made on the condition that its
//! definition is still the one that the dry run saw.

use std::io::{self, Write};
use std::path::PathBuf;

use reqwest::Method;
use reqwest::header::{IF_MATCH, IF_NONE_MATCH};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::file::{self, Section};
use super::{Kind, MODELS};
use crate::broker::check_name;
use crate::cli::commands::connection::{Connection, Context, Settings};
use crate::cli::commands::screen::{Screen, escaped};
use crate::cli::commands::stop::{Outcome, Stop};
use crate::client::ClientError;

#[derive(clap::Args)]
#[group(id = "apply")]
pub(in crate::cli) struct Arguments {
    /// JSON or TOML with a section for each kind, or - for standard input
    file: PathBuf,
    /// Show the difference, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Delete this client's definitions that the file lacks, of the kinds that it has a section for
    #[arg(long)]
    prune: bool,
    /// Also make changes that discard a feed or a graph's content, or that touch another client's definition
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    settings: Settings,
}

struct Step<'a> {
    kind: &'a Kind,
    name: String,
    /// `None` for a deletion.
    members: Option<&'a Map<String, Value>>,
    effect: Effect,
}

/// The broker's answer to a dry run.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Effect {
    action: String,
    etag: Option<String>,
    differences: Vec<Value>,
    discards: Option<String>,
    owned_by_another: bool,
}

pub(in crate::cli::commands) fn run(arguments: Arguments, screen: &mut Screen) -> Outcome {
    let Arguments { file, dry_run, prune, force, settings } = arguments;
    let (sections, connection) = (file::read(&file)?, Context::new(settings)?.connect(None)?);
    let unchanged = |stop: Stop| stop.about(file.display()).summed_up("nothing was changed");
    let mut steps = puts(&sections, &connection).map_err(unchanged)?;
    let defined = steps.len();
    steps.retain(|step| step.effect.action != "none");
    let matching = defined - steps.len();
    let models: Vec<_> = steps.iter().filter(|step| *step.kind == MODELS).map(|step| step.name.clone()).collect();
    steps.sort_by_cached_key(|step| *step.kind != MODELS && models.iter().any(|model| step.quotes(model)));
    let kept = add_deletions(&mut steps, &sections, prune, &connection).map_err(unchanged)?;

    let held = steps.iter().filter(|step| step.needs_force() && !force).count();
    let (mut made, mut outcome) = (0, Ok(()));
    if held > 0 && !dry_run {
        outcome = Err(Stop::failed(format_args!("nothing was changed, since {held} of the changes need --force")));
    }
    // A closed output must neither stop the changes halfway nor hide that one has failed.
    let mut printed = Ok(());
    for step in &steps {
        let (action, count) = (&step.effect.action, steps.len());
        let verb = if dry_run {
            format!("would {action}")
        } else if outcome.is_err() {
            format!("did not {action}")
        } else if let Err(error) = step.make(&connection) {
            let is_in_doubt = matches!(error, ClientError::Connection(_) | ClientError::Refused { status: 500.., .. });
            let summary = format!("{made} of {count} changes were made; applying the file again makes the rest");
            outcome = Err(Stop::from(error).about(place(step.kind, &step.name)).summed_up(summary));
            if is_in_doubt { format!("may have {action}d") } else { format!("failed to {action}") }
        } else {
            made += 1;
            format!("{action}d")
        };
        printed = printed.and_then(|()| step.print(&verb, force, screen));
    }
    outcome?;
    printed?;
    kept.iter().try_for_each(|line| writeln!(screen, "{}", escaped(line)))?;
    Ok(match steps.len() {
        0 => writeln!(screen, "nothing to change; {matching} unchanged"),
        count => writeln!(screen, "{count} {}, {matching} unchanged", if dry_run { "to apply" } else { "applied" }),
    }?)
}

/// Where the file has a definition.
fn place(kind: &Kind, name: &str) -> String {
    format!("{}.{name}", kind.plural())
}

fn puts<'a>(sections: &'a [Section], connection: &Connection) -> Outcome<Vec<Step<'a>>> {
    let all = sections.iter().flat_map(|(kind, definitions)| definitions.iter().map(move |it| (*kind, it)));
    all.map(|(kind, (name, members))| {
        Step::plan(kind, name, Some(members), connection).map_err(|error| Stop::from(error).about(place(kind, name)))
    })
    .collect()
}

/// They come last, so that nothing is deleted if another step fails. Returns a line for each definition that stays though
/// the file lacks it.
fn add_deletions<'a>(
    steps: &mut Vec<Step<'a>>,
    sections: &'a [Section],
    prune: bool,
    connection: &Connection,
) -> Outcome<Vec<String>> {
    let mut kept = Vec::new();
    for (kind, definitions) in sections.iter().rev() {
        let listed: Vec<Value> = connection.json(kind.request(connection, Method::GET, &[]))?;
        let names = listed.iter().filter(|it| !it[kind.mark].is_null()).filter_map(|it| it[kind.columns[0]].as_str());
        // The subscription to a report has a name that no file can have. It goes with its shapes.
        for name in names.filter(|name| check_name(name).is_ok() && !definitions.contains_key(*name)) {
            let mut keep = |why| kept.push(format!("kept {} {name}, which the file lacks: {why}", kind.noun));
            match Step::plan(kind, name, None, connection) {
                Ok(Step { effect: Effect { owned_by_another: true, .. }, .. })
                | Err(ClientError::Refused { status: 403, .. }) => keep("it is another client's"),
                Ok(step) if prune => steps.push(step),
                Ok(_) => keep("--prune deletes it"),
                Err(ClientError::Refused { status: 404, .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(kept)
}

impl<'a> Step<'a> {
    fn plan(
        kind: &'a Kind,
        name: &str,
        members: Option<&'a Map<String, Value>>,
        connection: &Connection,
    ) -> Result<Self, ClientError> {
        let effect = connection.json(request(kind, &[name, "dry-run"], members, connection))?;
        Ok(Self { kind, name: name.into(), members, effect })
    }

    /// Whether one of its texts has the name as a SPARQL string. What may call a model has to come after it.
    fn quotes(&self, name: &str) -> bool {
        let members = serde_json::to_string(&self.members).unwrap_or_default();
        members.contains(&format!("\\\"{name}\\\"")) || members.contains(&format!("'{name}'"))
    }

    fn needs_force(&self) -> bool {
        self.members.is_some() && (self.effect.discards.is_some() || self.effect.owned_by_another)
    }

    fn make(&self, connection: &Connection) -> Result<(), ClientError> {
        let (header, tag) = self.effect.etag.as_deref().map_or((IF_NONE_MATCH, "*"), |tag| (IF_MATCH, tag));
        let request = request(self.kind, &[&self.name], self.members, connection).header(header, tag);
        connection.runtime.block_on(connection.client.send(request)).map(drop)
    }

    fn print(&self, verb: &str, force: bool, screen: &mut Screen) -> io::Result<()> {
        let Effect { differences, discards, owned_by_another, .. } = &self.effect;
        let differences = differences.iter().map(|it| match it["member"].as_str().unwrap_or_default() {
            member if it["secret"] == true => format!("{member}: differs, and is secret"),
            member => format!("{member}: {} -> {}", it["from"], it["to"]),
        });
        let notes = [
            discards.as_ref().map(|what| format!("this discards {what}")),
            owned_by_another.then(|| "it is another client's".into()),
            (self.needs_force() && !force).then(|| "this needs --force".into()),
        ];
        writeln!(screen, "{verb} {} {}", self.kind.noun, escaped(&self.name))?;
        differences.chain(notes.into_iter().flatten()).try_for_each(|line| writeln!(screen, "  {}", escaped(&line)))?;
        screen.flush()
    }
}

/// A PUT of the members, or without them a DELETE.
fn request(
    kind: &Kind,
    path: &[&str],
    members: Option<&Map<String, Value>>,
    connection: &Connection,
) -> reqwest::RequestBuilder {
    match members {
        Some(members) => kind.request(connection, Method::PUT, path).json(members),
        None => kind.request(connection, Method::DELETE, path),
    }
}
