//! When something runs: at the times of a cron expression in a zone, or at an interval.

use std::time::Duration;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use oxsdatatypes::DayTimeDuration;

use crate::{Error, Result};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_INTERVAL: Duration = Duration::from_secs(3660 * 86_400);
const LONGEST_EXPRESSION: usize = 256;
/// The system clock may jump, so a sleep towards a time of day is cut into pieces.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// Times are in milliseconds since 1970.
pub(crate) enum Schedule {
    Every(i64),
    Cron(Box<Cron>, TimeZone),
}

pub(crate) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(crate) fn timestamp(milliseconds: i64) -> String {
    format!("{:.3}", Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}

/// Without a time, it never resolves.
pub(crate) async fn sleep_until(due: Option<i64>) {
    let Some(due) = due else { return std::future::pending().await };
    while let Ok(left @ 1..) = u64::try_from(due - now()) {
        tokio::time::sleep(Duration::from_millis(left).min(LONGEST_SLEEP)).await;
    }
}

impl Schedule {
    pub(crate) fn new(text: &str, zone: TimeZone) -> Result<Self> {
        if text.starts_with('P') {
            let interval = text.parse::<DayTimeDuration>().ok().and_then(|it| Duration::try_from(it).ok());
            let interval =
                interval.filter(|it| (SHORTEST_INTERVAL..=LONGEST_INTERVAL).contains(it)).ok_or_else(|| {
                    let cause = "a duration is from PT0.1S to P3660D, such as PT5M; for months and years, use cron";
                    Error::Invalid(cause.into())
                })?;
            return Ok(Self::Every(interval.as_millis() as i64));
        }
        let invalid = |cause: String| {
            Error::Invalid(format!(
                "\"{text:.100}\" is neither a duration such as PT5M nor a cron expression such as \"30 2 * * *\": {cause}"
            ))
        };
        if text.len() > LONGEST_EXPRESSION || !text.is_ascii() {
            return Err(invalid(format!("that has up to {LONGEST_EXPRESSION} characters of ASCII")));
        }
        let schedule = Self::Cron(Box::new(text.parse::<Cron>().map_err(|error| invalid(error.to_string()))?), zone);
        let never = || Error::Invalid(format!("\"{text}\" names no time in the future"));
        schedule.next(now(), now()).map(|_| schedule).ok_or_else(never)
    }

    /// The first time after `now`. An interval counts from `due`, an earlier time of the schedule, so it does not drift.
    pub(crate) fn next(&self, due: i64, now: i64) -> Option<i64> {
        match self {
            Self::Every(interval) => Some(now + interval - (now - due).rem_euclid(*interval)),
            Self::Cron(cron, zone) => {
                let start = Timestamp::from_second(now.div_euclid(1000)).ok()?.to_zoned_datetime(zone.clone());
                Some(cron.find_next_occurrence(&start, false).ok()?.timestamp().as_millisecond())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(schedule: &str, from: &str) -> Vec<String> {
        let schedule = Schedule::new(schedule, TimeZone::get("Europe/Rome").unwrap()).unwrap();
        let start = from.parse::<Timestamp>().unwrap().as_millisecond();
        let all = std::iter::successors(Some(start), |&due| schedule.next(due, due + 7));
        all.skip(1).take(3).map(|due| Timestamp::from_millisecond(due).unwrap().to_string()).collect()
    }

    #[test]
    fn a_daily_run_happens_once_on_the_days_when_the_clocks_change() {
        let spring = ["2027-03-27T01:30:00Z", "2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"];
        assert_eq!(times("30 2 * * *", "2027-03-27T00:00:00Z"), spring);
        let autumn = ["2027-10-30T00:30:00Z", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"];
        assert_eq!(times("30 2 * * *", "2027-10-30T00:00:00Z"), autumn);
    }

    #[test]
    fn an_interval_does_not_drift_and_skips_what_was_missed() {
        assert_eq!(times("PT1H", "2027-01-01T00:10:00Z")[2], "2027-01-01T03:10:00Z");
        assert_eq!(Schedule::Every(100).next(1000, 1750), Some(1800));
    }

    #[test]
    fn what_would_never_run_is_refused() {
        for text in ["", "5m", "P1M", "PT0S", "-PT1S", "* * *", "61 * * * *", "0 0 30 2 *", "é * * * *"] {
            assert!(Schedule::new(text, TimeZone::UTC).is_err(), "{text}");
        }
    }
}
