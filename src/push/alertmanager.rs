//! Alerts as Prometheus's Alertmanager takes them at `/api/v2/alerts`: <https://prometheus.io/docs/alerting/latest/clients/>.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::template::Row;
use crate::broker::Alert;

/// Alertmanager forgets its alerts when it restarts, so a client has to repeat those that fire.
pub(super) const REPEAT_EVERY: Duration = Duration::from_secs(60);

/// How long Alertmanager keeps an alert that is not repeated. It outlasts a restart of the broker, but not a deletion.
const LIFETIME: Duration = Duration::from_secs(3600);

pub(super) const ALERTS_A_MESSAGE: usize = 256;

pub(super) fn is_label(name: &str) -> bool {
    !name.starts_with(|first: char| first.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

/// The key's variables are its labels, and the others its annotations. `time` is in microseconds since 1970.
pub(super) fn encode(subscription: &str, alert: &Alert, row: Row<'_>, time: i64) -> Value {
    let mut encoded = json!({ "labels": { "alertname": subscription }, "annotations": {} });
    for (name, text) in row.values() {
        encoded[if alert.identifies(name) { "labels" } else { "annotations" }][name] = Value::from(&*text);
    }
    let show = |time| Value::from(humantime::format_rfc3339_millis(time).to_string());
    let time = SystemTime::UNIX_EPOCH + Duration::from_micros(time.try_into().unwrap_or(0));
    if row.is_added {
        encoded["startsAt"] = show(time);
    }
    encoded["endsAt"] = show(if row.is_added { time.max(SystemTime::now()) + LIFETIME } else { time });
    encoded
}
