//! The commands that every kind of definition has. A kind is one row of [`KINDS`].

pub(super) mod apply;
mod file;
mod run;
pub(super) mod shapes;
pub(super) mod subscription;

use std::io::Write;
use std::path::PathBuf;

use clap::{ArgMatches, Args, FromArgMatches};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::connection::{Connection, Context, Settings, read_text};
use super::rows::{Choice, Format, Grid, write_json};
use super::screen::Screen;
use super::stop::{Outcome, Stop};

#[derive(Clone, Copy, PartialEq)]
struct Kind {
    /// The name of its command. The plural is its route, and its section in a file.
    noun: &'static str,
    /// The members of a status that `list` shows. The first is the name.
    columns: &'static [&'static str],
    /// A member of a status that is null for what is listed but is no definition.
    mark: &'static str,
}

/// In the order in which `apply` defines them.
const KINDS: &[Kind] = &[
    Kind { noun: "subscription", columns: &["id", "state", "strategy", "sequence", "query"], mark: "settings" },
    *SHAPES,
    Kind { noun: "mirror", columns: &["name", "state", "graph", "stream", "error"], mark: "name" },
    Kind { noun: "source", columns: &["name", "state", "accepted", "rejected", "nextRun", "error"], mark: "name" },
    MODELS,
    Kind { noun: "rule", columns: &["name", "state", "ruleset", "inForce", "inferred", "error"], mark: "name" },
];
const MODELS: Kind =
    Kind { noun: "model", columns: &["name", "state", "version", "task", "trainedAt", "error"], mark: "name" };
const SUBSCRIPTIONS: &Kind = &KINDS[0];
const SHAPES: &Kind = &Kind { noun: "shape", columns: &["name", "state", "mode", "results", "error"], mark: "name" };

impl Kind {
    fn has_own_command(&self) -> bool {
        [SUBSCRIPTIONS, SHAPES].contains(&self)
    }

    fn plural(&self) -> String {
        format!("{}s", self.noun)
    }

    fn has_runs(&self) -> bool {
        self.noun == "source"
    }

    fn request(&self, connection: &Connection, method: Method, path: &[&str]) -> RequestBuilder {
        connection.client.request(method, &[&[self.plural().as_str()], path].concat())
    }
}

/// `triplewire KIND`, for each kind that needs no more.
pub(in crate::cli) struct Command(&'static Kind, Arguments);

#[derive(Args)]
struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    settings: Settings,
}

#[derive(clap::Subcommand)]
enum Action {
    #[command(flatten)]
    Common(Common),
    /// Make one, or set all its members anew
    #[command(visible_aliases = ["add", "create"])]
    Put {
        name: String,
        /// Its members as a JSON object, or - for standard input
        file: PathBuf,
    },
    /// Run one now, and print its report
    Run {
        name: String,
        /// Show no progress
        #[arg(long, short)]
        quiet: bool,
    },
    /// Train it again, and print its new scores
    Train { name: String },
}

#[derive(clap::Subcommand)]
enum Common {
    /// List those that this client may see
    List(Choice),
    /// Print one's settings and state
    #[command(visible_alias = "get")]
    Show { name: String },
    /// Delete one. A subscription's history goes with it
    #[command(visible_alias = "remove")]
    Delete { name: String },
}

impl clap::Subcommand for Command {
    fn augment_subcommands(parent: clap::Command) -> clap::Command {
        parent.subcommands(KINDS.iter().filter(|kind| !kind.has_own_command()).map(|kind| {
            let about = format!("List, make and delete {}", kind.plural());
            let command = Arguments::augment_args(clap::Command::new(kind.noun)).about(about).after_help(super::HELP);
            command
                .mut_subcommand("run", |run| run.hide(!kind.has_runs()))
                .mut_subcommand("train", |train| train.hide(*kind != MODELS))
        }))
    }

    fn augment_subcommands_for_update(parent: clap::Command) -> clap::Command {
        Self::augment_subcommands(parent)
    }

    fn has_subcommand(name: &str) -> bool {
        KINDS.iter().any(|kind| kind.noun == name && !kind.has_own_command())
    }
}

impl FromArgMatches for Command {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let kind = KINDS.iter().find(|kind| Some(kind.noun) == matches.subcommand_name());
        let given = kind.zip(matches.subcommand().map(|(_, matches)| matches));
        let (kind, matches) = given.ok_or_else(|| clap::Error::new(clap::error::ErrorKind::MissingSubcommand))?;
        Ok(Self(kind, Arguments::from_arg_matches(matches)?))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|command| *self = command)
    }
}

impl Command {
    pub(super) fn run(self, screen: &mut Screen) -> Outcome {
        let Self(kind, Arguments { action, settings }) = self;
        let context = Context::new(settings)?;
        let connection = context.connect(None)?;
        match action {
            Action::Common(action) => action.run(kind, &context, &connection, screen),
            Action::Run { name, quiet } if kind.has_runs() => run::run(kind, &name, quiet, &connection, screen),
            Action::Run { .. } => Err(Stop::usage(format_args!("{} have no runs", kind.plural()))),
            Action::Train { name } if *kind == MODELS => {
                show(&connection.json(kind.request(&connection, Method::POST, &[&name, "train"]))?, screen)
            }
            Action::Train { .. } => Err(Stop::usage("only a model can be trained")),
            Action::Put { name, file } => {
                let request = kind.request(&connection, Method::PUT, &[&name]).header(CONTENT_TYPE, "application/json");
                show(&connection.json(request.body(read_text(&file)?))?, screen)
            }
        }
    }
}

impl Common {
    fn run(self, kind: &Kind, context: &Context, connection: &Connection, screen: &mut Screen) -> Outcome {
        let request = |method, path: &[&str]| kind.request(connection, method, path);
        match self {
            Self::List(format) => {
                let all: Vec<Value> = connection.json(request(Method::GET, &[]))?;
                list(kind, &all, format.on(screen), context, screen)
            }
            Self::Show { name } => show(&connection.json(request(Method::GET, &[&name]))?, screen),
            Self::Delete { name } => connection.send(request(Method::DELETE, &[&name])).map(drop),
        }
    }
}

fn show(status: &Value, screen: &mut Screen) -> Outcome {
    Ok(if screen.is_terminal { writeln!(screen, "{status:#}") } else { write_json(screen, status) }?)
}

fn list(kind: &Kind, all: &[Value], format: Format, context: &Context, screen: &mut Screen) -> Outcome {
    if format == Format::Jsonl {
        return Ok(all.iter().try_for_each(|one| write_json(screen, one))?);
    }
    let mut grid = Grid::new(format, kind.columns.iter().map(|&it| it.into()).collect(), &context.namespaces);
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => grid.text(text),
        other => other.to_string(),
    };
    let lines: Vec<Vec<_>> = all.iter().map(|one| kind.columns.iter().map(|it| cell(&one[it])).collect()).collect();
    Ok(grid.write(screen, &lines)?)
}
