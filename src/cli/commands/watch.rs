//! `triplewire watch`.
//!
//! Applying its lines in order always gives the query's result. After a reconnection, the new result is therefore printed
//! as its difference from the old one.

use std::io::Write;

use futures_util::TryStreamExt;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::connection::{Context, Settings};
use super::rows::{Choice, Format, Grid, to_json, write_json};
use super::say;
use super::screen::Screen;
use super::source::Source;
use super::stop::Outcome;
use crate::cli::values::count;
use crate::client::{Event, Notification, Row, Term, Topic};
use crate::jsap::Kind;

#[derive(clap::Args)]
#[group(id = "watch")]
pub(in crate::cli) struct Arguments {
    #[command(flatten)]
    source: Source,
    /// Follow a named subscription, in place of a query
    #[arg(long, conflicts_with_all = ["operation", "file", "bind", "bindings"])]
    name: Option<String>,
    #[command(flatten)]
    format: Choice,
    /// Exit after this many notifications, the first result among them
    #[arg(long, value_name = "N", value_parser = count)]
    count: Option<usize>,
    /// Exit when the connection is lost
    #[arg(long)]
    no_reconnect: bool,
    #[command(flatten)]
    settings: Settings,
}

type Values = Vec<Option<Term>>;

pub(super) fn run(arguments: Arguments, screen: &mut Screen) -> Outcome {
    let Arguments { source, name, format, count, no_reconnect, settings } = arguments;
    let (context, format) = (Context::new(settings)?, format.on(screen));
    let (topic, connection) = match name {
        Some(name) => (Topic::Named { name, after: None, epoch: None }, context.connect(None)?),
        None => source.open(Kind::Query, &context).map(|(request, connection)| (request.into(), connection))?,
    };
    let mut events = connection.runtime.block_on(connection.client.follow(topic))?;
    let (mut result, mut printed) = (Bag::default(), 0);
    // A named subscription may be given another query, with other columns.
    let mut shown: Option<(Vec<String>, Grid<'_>)> = None;
    while count != Some(printed) {
        let notification = match connection.runtime.block_on(events.try_next())? {
            Some(Event::Notified(notification)) => notification,
            Some(Event::Interrupted(error)) if no_reconnect => return Err(error.into()),
            Some(Event::Interrupted(error)) => {
                say(format_args!("{error}; reconnecting"));
                continue;
            }
            Some(Event::Reconnected) => {
                say("reconnected");
                continue;
            }
            None => break,
        };
        let (added, removed) = result.apply(&notification);
        if printed > 0 && added.is_empty() && removed.is_empty() {
            continue;
        }
        let Notification { sequence, variables, .. } = notification;
        if format == Format::Jsonl {
            let rows = |rows: &[Values]| rows.iter().map(|row| to_json(&variables, row)).collect::<Value>();
            write_json(screen, &json!({ "sequence": sequence, "added": rows(&added), "removed": rows(&removed) }))?;
        } else {
            let [change, plus, minus] =
                if format == Format::Csv { ["change", "added", "removed"] } else { ["", "+", "-"] };
            shown.take_if(|(columns, _)| *columns != variables);
            let (_, grid) = shown.get_or_insert_with(|| {
                let heading = [vec!["sequence".into(), change.into()], variables.clone()].concat();
                (variables, Grid::new(format, heading, &context.namespaces))
            });
            let rows = removed.iter().map(|row| (minus, row)).chain(added.iter().map(|row| (plus, row)));
            let line =
                |(mark, row): (&str, &Values)| [vec![sequence.to_string(), mark.into()], grid.cells(row)].concat();
            let lines: Vec<_> = rows.map(line).collect();
            grid.write(screen, &lines)?;
        }
        screen.flush()?;
        printed += 1;
    }
    Ok(())
}

/// The rows that have been printed and not taken back, each with how often.
#[derive(Default)]
struct Bag(IndexMap<Values, usize>);

impl Bag {
    /// Returns the rows to print as added, and those to print as removed.
    fn apply(&mut self, notification: &Notification) -> (Vec<Values>, Vec<Values>) {
        let values = |rows: &[Row]| rows.iter().map(|row| row.values().to_vec()).collect::<Vec<_>>();
        let (mut added, mut removed) = (values(&notification.added), values(&notification.removed));
        let mut old = if notification.reset { std::mem::take(self) } else { Self::default() };
        for row in &removed {
            self.take(row);
        }
        for row in &added {
            *self.0.entry(row.clone()).or_default() += 1;
        }
        added.retain(|row| !old.take(row));
        removed.extend(old.0.into_iter().flat_map(|(row, copies)| std::iter::repeat_n(row, copies)));
        (added, removed)
    }

    /// Whether there was a copy of the row to take.
    fn take(&mut self, row: &Values) -> bool {
        let Some(copies) = self.0.get_mut(row) else { return false };
        *copies -= 1;
        if *copies == 0 {
            self.0.swap_remove(row);
        }
        true
    }
}
