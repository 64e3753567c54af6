//! One subscription's notifications, in order, as the messages of a channel.

use std::collections::VecDeque;
use std::sync::Arc;

use super::bookmark::{Bookmark, Part, Place};
use super::format::{Encoder, Encoding, Message};
use crate::broker::{Broker, Delivery, Event, Feed, Inbox, Subscription};
use crate::{Error, Result};

/// A message stays here until its reader has acknowledged it.
pub(crate) struct Outbox {
    inbox: Inbox,
    waiting: VecDeque<Event>,
    encoder: Arc<Encoder>,
    /// Whether the reader has nothing yet, so that the whole result can pass for an ordinary change.
    is_blank: bool,
    bookmark: Option<Bookmark>,
    /// What the reader had of a notification when its place was last stored.
    part: Option<Part>,
}

pub(crate) enum News<M = Message> {
    Message(M),
    /// Nothing comes until the subscription runs again.
    Paused(Error),
}

impl Outbox {
    /// For an inbox that has only this subscription.
    pub(crate) fn new(inbox: Inbox, base: &str, subscription: Arc<Subscription>, encoding: Encoding) -> Result<Self> {
        let encoder = Arc::new(Encoder::new(encoding, subscription, base)?);
        Ok(Self { inbox, waiting: VecDeque::new(), encoder, is_blank: true, bookmark: None, part: None })
    }

    /// Joins any subscription's feed. With a `key`, it goes on from the place that is stored there.
    pub(crate) async fn of_feed(
        broker: &Broker,
        base: &str,
        subscription: Arc<Subscription>,
        encoding: Encoding,
        key: Option<String>,
    ) -> Result<Self> {
        let feed = broker.feed(&subscription).await?;
        let mut outbox = Self::new(broker.inbox(), base, Arc::clone(&subscription), encoding)?;
        let mut place = None;
        if let Some(key) = key {
            place = starting_place(broker, &feed, &key).await?;
            outbox.part = place.as_ref().and_then(|place| place.part);
            let nowhere =
                Place { epoch: feed.epoch(), sequence: 0, is_acknowledged: false, is_reader_gone: false, part: None };
            outbox.bookmark = Some(Bookmark::new(broker.clone(), key, place.clone().unwrap_or(nowhere)));
        }
        let (cursor, first) = match place {
            Some(Place { epoch, sequence, is_acknowledged: true, .. }) => {
                outbox.is_blank = false;
                (feed.cursor(Some(sequence), Some(epoch)), None)
            }
            // A blank reader gets the result as it was when it first asked, and then what has happened since.
            Some(Place { sequence, .. }) if let Some(first) = feed.result_at(sequence).await => {
                (feed.cursor(Some(sequence), None), Some(first))
            }
            _ => (feed.cursor(None, None), None),
        };
        let (member, join) = outbox.inbox.join(&subscription, cursor, subscription.id(), None)?;
        outbox.waiting.extend(first.map(|first| Event::of(&member, first)));
        outbox.inbox.start(join);
        Ok(outbox)
    }

    /// The first message that has not been acknowledged. Cancelling it loses nothing.
    pub(crate) async fn peek(&mut self) -> Result<News> {
        match self.peek_rows().await? {
            News::Message(delivery) => self.encode(delivery).await.map(News::Message),
            News::Paused(cause) => Ok(News::Paused(cause)),
        }
    }

    /// Whether the reader has had nothing yet.
    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank
    }

    pub(crate) fn encode(&self, delivery: Delivery) -> impl Future<Output = Result<Message>> + use<> {
        let (encoder, is_blank) = (Arc::clone(&self.encoder), self.is_blank);
        async move {
            if delivery.reset && !is_blank && !encoder.can_reset() {
                return Err(Error::Gone(format!(
                    "the reader's place is no longer in the feed, and this format cannot tell it to start again from \
                     the whole result at sequence {}",
                    delivery.sequence
                )));
            }
            encoder.encode(delivery).await
        }
    }

    /// As [`Self::peek`], before the notification is encoded.
    pub(crate) async fn peek_rows(&mut self) -> Result<News<Delivery>> {
        if self.waiting.is_empty() {
            let mut events = Vec::new();
            self.inbox.recv(&mut events).await;
            self.waiting = events.into();
        }
        match self.waiting[0].clone() {
            Event::Notification { sequence, epoch, reset, time, change, .. } => {
                Ok(News::Message(Delivery { sequence, epoch, reset, time, change }))
            }
            Event::Paused { error, .. } => {
                self.waiting.pop_front();
                Ok(News::Paused(error))
            }
            Event::Failed { error, .. } => Err(error),
        }
    }

    /// The first `rows` of the notification that was peeked at.
    fn part(&self, rows: usize) -> Option<Part> {
        let &Event::Notification { sequence, epoch: Some(epoch), reset, .. } = self.waiting.front()? else {
            return None;
        };
        Some(Part { epoch, sequence, is_reset: reset, rows })
    }

    /// How many rows of the notification that was peeked at the reader had before a restart.
    pub(crate) fn rows_acknowledged(&self) -> usize {
        self.part.filter(|&part| self.part(part.rows) == Some(part)).map_or(0, |part| part.rows)
    }

    /// For a reader that takes a notification in several messages.
    pub(crate) fn acknowledge_rows(&self, rows: usize) {
        self.bookmark.iter().for_each(|bookmark| bookmark.advance_within(self.part(rows)));
    }

    /// Moves past the message that [`Self::peek`] gave.
    pub(crate) fn acknowledge(&mut self) {
        self.is_blank = false;
        if let (Some(Event::Notification { epoch: Some(epoch), sequence, .. }), Some(bookmark)) =
            (self.waiting.pop_front(), &self.bookmark)
        {
            bookmark.advance(epoch, sequence);
        }
    }

    pub(crate) async fn close(self) {
        if let Some(bookmark) = self.bookmark {
            bookmark.close().await;
        }
    }
}

/// The place that is stored under the key. A new reader is given the feed's latest, which it has not acknowledged.
async fn starting_place(broker: &Broker, feed: &Feed, key: &str) -> Result<Option<Place>> {
    let is_owed = |place: &Place| feed.has_position(place.sequence, Some(place.epoch));
    let mut place = Place::read(broker, key)?.filter(|place| place.is_acknowledged || is_owed(place));
    if let (None, Some(sequence)) = (&place, feed.sequence()) {
        let epoch = feed.epochs().of_sequence(sequence);
        place = Some(Place { epoch, sequence, is_acknowledged: false, is_reader_gone: false, part: None });
        Place::store(broker, key, place.as_ref()).await?;
    }
    Ok(place)
}
