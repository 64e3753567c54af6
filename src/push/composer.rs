//! From a notification to the messages that a reader gets for it: one, or one for each row.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};

use super::alertmanager::{self, ALERTS_A_MESSAGE};
use super::target::Each;
use super::template::{self, Row};
use crate::broker::{Alert, Delivery, by_spelling};
use crate::formats::channel::outbox::Outbox;
use crate::remote::mqtt::escape_level;
use crate::work::{self, Size};
use crate::{Result, json};

pub(super) struct Message {
    pub sequence: u64,
    pub epoch: String,
    /// Tells it from the other messages of that sequence, and is the same each time that it is made.
    pub part: String,
    /// For MQTT.
    pub topic: Option<String>,
    pub body: Bytes,
}

/// What a reader's messages are.
pub(super) enum Layout {
    /// Whole notifications, in the outbox's format. `clears` is whether even an empty first result has work to do.
    Notifications {
        clears: bool,
    },
    /// Without a template, a row is sent with all its values.
    Rows(Each, Option<Value>),
    Alertmanager(Alert),
}

pub(super) struct Composer {
    pub subscription: String,
    pub layout: Layout,
    /// The template of an MQTT topic.
    pub topic: Option<String>,
}

/// A notification whose messages are being made. Its rows are numbered, the removed ones first.
pub(super) struct Draft {
    delivery: Delivery,
    /// For a whole result, which comes in another order each time: the places of its rows, sorted.
    order: Option<Vec<usize>>,
    /// How many rows the messages so far have covered.
    pub rows_done: usize,
    is_done: bool,
}

impl Draft {
    fn row(&self, number: usize) -> Option<Row<'_>> {
        let change = &self.delivery.change;
        let number = self.order.as_ref().map_or(Some(number), |order| order.get(number).copied())?;
        let added = number.checked_sub(change.removed.len());
        let terms = added.map_or_else(|| change.removed.get(number), |number| change.added.get(number))?;
        Some(Row { variables: &change.variables, terms, is_added: added.is_some() })
    }

    fn message(&self, topic: Option<String>, body: Bytes) -> Message {
        let Delivery { sequence, epoch, reset, .. } = self.delivery;
        // The whole result at a sequence is no repeat of the change that has that sequence.
        let part = if self.rows_done == 0 { reset.to_string() } else { format!("{reset} {}", self.rows_done) };
        Message { sequence, epoch: epoch.map(String::from).unwrap_or_default(), part, topic, body }
    }
}

impl Composer {
    /// Whether the reader needs the whole result again from time to time.
    pub(super) fn repeats(&self) -> bool {
        matches!(self.layout, Layout::Alertmanager(_))
    }

    /// `rows_done` is how far an earlier draft of the same notification has come.
    pub(super) async fn draft(&self, delivery: Delivery, rows_done: usize) -> Result<Draft> {
        if let Layout::Notifications { .. } = self.layout {
            return Ok(Draft { delivery, order: None, rows_done: 0, is_done: false });
        }
        let (change, is_whole) = (Arc::clone(&delivery.change), delivery.reset);
        let sort = move || {
            let mut order: Vec<_> = (0..change.added.len()).collect();
            order.sort_unstable_by(|&left, &right| by_spelling(&change.added[left], &change.added[right]));
            Ok::<_, crate::Error>(order)
        };
        let order = if is_whole { Some(work::run(Size::items(16 * delivery.change.len()), sort).await?) } else { None };
        Ok(Draft { delivery, order, rows_done, is_done: false })
    }

    /// The draft's next message, if it has another.
    pub(super) async fn next(&self, draft: &mut Draft, outbox: &Outbox) -> Result<Option<Message>> {
        match &self.layout {
            Layout::Notifications { clears } => {
                let is_no_news = outbox.is_blank() && draft.delivery.change.len() == 0 && !clears;
                if std::mem::replace(&mut draft.is_done, true) || is_no_news {
                    return Ok(None);
                }
                let body = outbox.encode(draft.delivery.clone()).await?.body;
                Ok((!body.is_empty()).then(|| draft.message(self.topic.clone(), body)))
            }
            Layout::Rows(each, body) => {
                let first = if *each == Each::Added { draft.delivery.change.removed.len() } else { 0 };
                draft.rows_done = draft.rows_done.max(first) + 1;
                let row = draft.row(draft.rows_done - 1).filter(|row| !row.is_added || *each != Each::Removed);
                let Some(row) = row else { return Ok(None) };
                let room = &mut template::Room::default();
                let body =
                    body.as_ref().map_or_else(|| Ok(self.plain_body(row)), |it| template::fill_json(it, row, room))?;
                let topic =
                    self.topic.as_ref().map(|topic| template::fill(topic, row, escape_level, room)).transpose()?;
                Ok(Some(draft.message(topic, json::encode(&body)?)))
            }
            Layout::Alertmanager(alert) => {
                let rows = (draft.rows_done..).map_while(|number| draft.row(number)).take(ALERTS_A_MESSAGE);
                let encode = |row| alertmanager::encode(&self.subscription, alert, row, draft.delivery.time);
                let alerts: Vec<_> = rows.map(encode).collect();
                draft.rows_done += alerts.len();
                (!alerts.is_empty()).then(|| Ok(draft.message(self.topic.clone(), json::encode(&alerts)?))).transpose()
            }
        }
    }

    fn plain_body(&self, row: Row<'_>) -> Value {
        let values: Value = row.values().map(|(name, text)| (name, Value::from(&*text))).collect();
        json!({ "subscription": self.subscription, "change": row.change(), "row": values })
    }
}
