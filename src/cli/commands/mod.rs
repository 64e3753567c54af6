//! The commands that are clients of a running broker, and those that need no broker at all.

mod backup;
mod check;
mod connection;
mod copy;
mod definitions;
mod export;
mod load;
mod progress;
mod query;
mod records;
mod rejects;
mod rows;
mod save;
mod screen;
mod source;
mod stop;
mod update;
mod validate;
mod watch;
mod why;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::CommandFactory;

use self::definitions::{apply, shapes, subscription};
use self::screen::Screen;
use self::stop::Outcome;

const HELP: &str = "Exit codes: 0 done; 1 the broker refused, or the input is invalid; 2 wrong arguments, id or bindings; \
    3 no connection; 4 no credentials or no right.";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Ask a query, and print its result
    #[command(after_help = HELP)]
    Query(query::Arguments),
    /// Run an update
    #[command(after_help = HELP)]
    Update(update::Arguments),
    /// Print a query's result, and then every change to it
    #[command(after_help = HELP)]
    Watch(watch::Arguments),
    /// Print one derivation of a triple that rules have inferred
    #[command(after_help = HELP)]
    Why(why::Arguments),
    /// Add RDF files, or the data of another SPARQL endpoint, as one commit
    #[command(after_help = HELP)]
    Load(load::Arguments),
    /// Write out the data as RDF
    #[command(after_help = HELP)]
    Export(export::Arguments),
    /// Save all that a running broker keeps
    #[command(after_help = HELP)]
    Backup(backup::Arguments),
    /// Make a data folder from a backup
    Restore(backup::Restore),
    /// List, make and delete subscriptions
    #[command(after_help = HELP)]
    Subscription(subscription::Arguments),
    /// List, put and delete SHACL shapes, and print their reports
    #[command(after_help = HELP, alias = "shape")]
    Shapes(shapes::Arguments),
    /// Check RDF files against SHACL shapes, with no broker
    #[command(after_help = validate::HELP)]
    Validate(validate::Arguments),
    #[command(flatten)]
    Definitions(definitions::Command),
    /// Make the broker match a file of named subscriptions, mirrors and sources
    #[command(after_help = HELP)]
    Apply(apply::Arguments),
    /// Work with application profiles
    #[command(subcommand)]
    Jsap(check::Action),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub(super) fn run(command: Command) -> ExitCode {
    let mut screen = Screen::new();
    let outcome = carry_out(command, &mut screen);
    let flushed = screen.flush();
    outcome.and_then(|()| Ok(flushed?)).map_or_else(stop::Stop::report, |()| ExitCode::SUCCESS)
}

fn carry_out(command: Command, screen: &mut Screen) -> Outcome {
    match command {
        Command::Query(arguments) => query::run(arguments, screen),
        Command::Update(arguments) => update::run(arguments, screen),
        Command::Watch(arguments) => watch::run(arguments, screen),
        Command::Why(arguments) => why::run(arguments, screen),
        Command::Load(arguments) => load::run(arguments),
        Command::Export(arguments) => export::run(arguments, screen),
        Command::Backup(arguments) => backup::run(arguments, screen),
        Command::Restore(arguments) => backup::restore(arguments),
        Command::Subscription(arguments) => subscription::run(arguments, screen),
        Command::Shapes(arguments) => shapes::run(arguments, screen),
        Command::Validate(arguments) => validate::run(arguments, screen),
        Command::Definitions(command) => command.run(screen),
        Command::Apply(arguments) => apply::run(arguments, screen),
        Command::Jsap(action) => check::run(action, screen),
        Command::Completions { shell } => {
            // The generator panics if its output fails, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut super::Command::command(), "triplewire", &mut script);
            Ok(screen.write_all(&script)?)
        }
    }
}

/// A line for the user, beside the output. It may quote data, or another server.
fn say(message: impl std::fmt::Display) {
    _ = writeln!(io::stderr(), "{}", screen::escaped(&message.to_string()));
}
