//! The lamp workload's data, query and update.

use std::io::Write;

use crate::Result;
use crate::options::Options;

pub const NAMESPACE: &str = "http://example.org/city/";
/// Lamps start with a `:dim` below this.
pub const LEVELS: usize = 1_000;

/// Lamps of four triples each, dealt out to the roads in turn.
#[derive(Clone, Copy)]
pub struct City {
    pub lamps: usize,
    pub roads: usize,
}

impl City {
    /// 10,000 lamps on 1,000 roads, at scale 1.
    pub fn standard(options: &Options) -> Self {
        Self::with_roads(options.scaled(1_000))
    }

    pub fn with_roads(roads: usize) -> Self {
        Self { lamps: roads * 10, roads }
    }

    pub fn road_of(self, lamp: usize) -> usize {
        lamp % self.roads
    }

    pub fn longest_road(self) -> usize {
        self.lamps.div_ceil(self.roads)
    }

    pub fn lamps_on(self, road: usize) -> impl Iterator<Item = usize> {
        (road..self.lamps).step_by(self.roads)
    }

    pub fn turtle(self) -> String {
        turtle(self.lamps, |lamp| {
            let (road, level) = (self.road_of(lamp), first_level(lamp));
            format!(":lamp{lamp} a :Lamp ; :label \"Lamp {lamp}\" ; :road :road{road} ; :dim {level} .")
        })
    }
}

pub fn first_level(lamp: usize) -> usize {
    fastrand::Rng::with_seed(lamp as u64).usize(..LEVELS)
}

/// Turtle or SPARQL, with the city's prefix declared.
pub fn prefixed(text: &str) -> String {
    format!("PREFIX : <{NAMESPACE}>\n{text}")
}

pub fn turtle(lines: usize, line: impl FnMut(usize) -> String) -> String {
    prefixed(&(0..lines).map(line).collect::<Vec<_>>().join("\n"))
}

/// The lamps of one road and their levels. `more` must leave the result as it is.
pub fn road_query(road: usize, more: &str) -> String {
    prefixed(&format!("SELECT ?l ?v WHERE {{ ?l :road :road{road} ; :dim ?v . {more}}}"))
}

/// Writes an update that replaces the lamp's `property` with `new`, which `bind` may compute from `?old`.
pub fn overwrite(out: &mut Vec<u8>, lamp: usize, property: &str, new: impl std::fmt::Display, bind: &str) -> Result {
    Ok(write!(
        out,
        "PREFIX : <{NAMESPACE}>\nDELETE {{ :lamp{lamp} :{property} ?old }} INSERT {{ :lamp{lamp} :{property} {new} }} \
         WHERE {{ :lamp{lamp} :{property} ?old {bind}}}"
    )?)
}

/// Writes an update that changes the first lamp's level whatever the order of arrival.
pub fn toggle(out: &mut Vec<u8>, low: usize, high: usize) -> Result {
    overwrite(out, 0, "dim", "?new", &format!("BIND(IF(?old = {high}, {low}, {high}) AS ?new) "))
}
