//! The command line.

mod layers;
mod serve;
mod settings;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::settings::Settings;

/// A SPARQL publish-subscribe broker with exact, incremental notifications
#[derive(Parser)]
#[command(name = "triplewire", version)]
enum Command {
    /// Run the broker
    #[command(after_help = layers::HELP)]
    Serve(Settings),
}

/// Runs the command that the process was started with. Exits with 2 for a wrong setting and 1 for any other failure.
pub fn main() -> ExitCode {
    let matches = Command::command().get_matches();
    let outcome = match matches.subcommand() {
        Some(("serve", flags)) => match layers::resolve(flags) {
            Ok(settings) => serve::run(settings).map_err(|error| (error, ExitCode::FAILURE)),
            Err(error) => Err((error, ExitCode::from(2))),
        },
        _ => Ok(()),
    };
    outcome.map_or_else(
        |(error, code)| {
            eprintln!("error: {error}");
            code
        },
        |()| ExitCode::SUCCESS,
    )
}
