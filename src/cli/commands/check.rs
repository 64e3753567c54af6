//! `triplewire jsap check`.

use std::io::Write;
use std::path::PathBuf;

use super::say;
use super::screen::{Screen, escaped};
use super::stop::{Outcome, Stop};
use crate::cli::values::prefix;
use crate::jsap::{Kind, Profile};

#[derive(clap::Subcommand)]
pub(in crate::cli) enum Action {
    /// Exit with 0 if every operation parses once filled; else with 1, naming each that does not
    Check {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        /// A prefix that the broker predeclares (repeatable)
        #[arg(long, value_name = "NAME=IRI", value_parser = prefix)]
        prefix: Vec<(String, String)>,
    },
}

pub(super) fn run(Action::Check { files, prefix }: Action, screen: &mut Screen) -> Outcome {
    let (mut lines, mut faulty) = (Vec::new(), 0);
    for path in &files {
        let Ok((profile, includer)) =
            Profile::read_in_context(path).inspect_err(|error| say(format_args!("error: {error}")))
        else {
            faulty += 1;
            continue;
        };
        let (path, faults) = (path.display(), profile.faults(&prefix));
        if let Some(includer) = includer {
            say(format_args!(
                "{path} has no namespaces, so it gets those of {}, which includes it",
                includer.display()
            ));
        }
        lines.extend(faults.iter().map(|(kind, id, error)| format!("{path}: {kind} {id}: {error}")));
        let all = profile.ids(Kind::Query).chain(profile.ids(Kind::Update)).count();
        lines.push(format!("{path}: {} of {all} operations are valid", all - faults.len()));
        faulty += usize::from(!faults.is_empty());
    }
    // The verdict stands even if nobody reads the reasons.
    let printed = lines.iter().try_for_each(|line| writeln!(screen, "{}", escaped(line)));
    if faulty > 0 {
        Err(Stop::failed(format_args!("{faulty} of {} profiles did not pass", files.len())))
    } else {
        Ok(printed?)
    }
}
