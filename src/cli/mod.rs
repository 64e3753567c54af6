//! The command line.

mod bridge;
mod client;
mod cluster;
mod commands;
mod health;
mod layers;
mod logs;
mod rdf_file;
mod security;
mod serve;
mod settings;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use self::logs::LogFormat;
use self::settings::Settings;

/// A SPARQL publish-subscribe broker with exact, incremental notifications
#[derive(Parser)]
#[command(name = "triplewire", version)]
enum Command {
    /// Run the broker
    #[command(after_help = layers::HELP)]
    Serve(Box<Settings>),
    #[command(flatten)]
    Other(Box<commands::Command>),
    /// Manage who may use a broker, also while it runs
    Client(client::Arguments),
    /// Exit with 0 if a broker is ready, and with 1 if not
    Health(health::Arguments),
    /// Join an RDF-Connect orchestrator to a running broker, as its command runner
    RdfcBridge(bridge::Arguments),
}

/// Runs the command that the process was started with. Exits with 2 for a wrong setting and 1 for any other failure.
pub fn main() -> ExitCode {
    let matches = Command::command().try_get_matches().unwrap_or_else(|error| exit_for(&error));
    let mut format = LogFormat::Text;
    let failure = |error| (error, ExitCode::FAILURE);
    let outcome = match Command::from_arg_matches(&matches).unwrap_or_else(|error| exit_for(&error)) {
        Command::Serve(_) => match layers::resolve(matches.subcommand_matches("serve")) {
            Ok(settings) => {
                format = settings.log_format;
                serve::run(settings).map_err(failure)
            }
            Err(error) => {
                format = LogFormat::of_failed_start();
                Err((error, ExitCode::from(2)))
            }
        },
        Command::Other(command) => return commands::run(*command),
        Command::Client(arguments) => client::run(arguments).map_err(failure),
        Command::RdfcBridge(arguments) => bridge::run(arguments).map_err(failure),
        Command::Health(arguments) => health::run(arguments).map_err(failure),
    };
    outcome.map_or_else(
        |(error, code)| {
            format.report(error);
            code
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Ends the process after a wrong flag, or a request for help.
fn exit_for(error: &clap::Error) -> ! {
    let is_serving = std::env::args_os().nth(1).is_some_and(|command| command == "serve");
    if is_serving && error.use_stderr() && LogFormat::of_failed_start() == LogFormat::Json {
        LogFormat::Json.report(error.to_string().trim_start_matches("error: ").trim_end());
        std::process::exit(error.exit_code());
    }
    error.exit()
}
