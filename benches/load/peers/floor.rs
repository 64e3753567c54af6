//! The floor: each update becomes one WebSocket frame, with no SPARQL and no store. Where many sockets watch a road,
//! it is a bare broadcast of that frame.
//!
//! It picks the numbers out of the lamp workload's text, so that its frames pass the same check as the broker's.

use std::fmt::{self, Display};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::protocol::{Feed, Service};
use crate::Result;
use crate::city::NAMESPACE;

const VARIABLES: &str = r#""l","v""#;

#[derive(Default)]
pub struct Floor(Mutex<State>);

#[derive(Default)]
struct State {
    /// By number.
    lamps: Vec<Lamp>,
    /// By road.
    feeds: HashMap<usize, Feed>,
    /// By road: its first result.
    rows: HashMap<usize, Vec<String>>,
}

#[derive(Clone, Copy)]
struct Lamp {
    number: usize,
    road: usize,
    level: usize,
}

impl Service for Floor {
    fn load(&self, turtle: &str) -> Result {
        let lamps = turtle.lines().skip(1).enumerate().map(|(number, line)| {
            Ok(Lamp { number, road: number_after(line, " :road :road")?, level: number_after(line, ":dim ")? })
        });
        let state = &mut *self.0.lock();
        state.lamps = lamps.collect::<Result<_>>()?;
        state.lamps.iter().for_each(|lamp| state.rows.entry(lamp.road).or_default().push(lamp.to_string()));
        Ok(())
    }

    fn update(&self, sparql: &str) -> Result {
        let (_, insert) = sparql.split_once("INSERT").ok_or("not a lamp update")?;
        let (number, level) = (number_after(insert, ":lamp")?, number_after(insert, ":dim ")?);
        let State { lamps, feeds, .. } = &mut *self.0.lock();
        let lamp = lamps.get_mut(number).ok_or("no such lamp")?;
        let old = *lamp;
        lamp.level = level;
        feeds.get_mut(&lamp.road).ok_or("nobody watches this road")?.notify(VARIABLES, lamp, old)
    }

    fn query(&self, _: &str) -> Result<Vec<u8>> {
        Err("the floor has no store".into())
    }

    fn subscribe(&self, sparql: &str, mut feed: Feed) -> Result {
        let road = number_after(sparql, " :road :road")?;
        let State { feeds, rows, .. } = &mut *self.0.lock();
        let rows = rows.get(&road).ok_or("no such road")?.join(",");
        if let Some(first) = feeds.get_mut(&road) {
            return first.share_with(feed, VARIABLES, &rows);
        }
        feed.notify(VARIABLES, rows, "")?;
        feeds.insert(road, feed);
        Ok(())
    }
}

/// The lamp's row in a notification.
impl Display for Lamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { number, level, .. } = self;
        write!(
            formatter,
            "{{\"l\":{{\"type\":\"uri\",\"value\":\"{NAMESPACE}lamp{number}\"}},\"v\":{{\"type\":\"literal\",\
             \"value\":\"{level}\",\"datatype\":\"http://www.w3.org/2001/XMLSchema#integer\"}}}}"
        )
    }
}

fn number_after(text: &str, marker: &str) -> Result<usize> {
    let word = text.split_once(marker).and_then(|(_, rest)| rest.split(' ').next());
    Ok(word.ok_or("not the lamp workload")?.parse()?)
}
