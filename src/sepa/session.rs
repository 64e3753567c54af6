//! One WebSocket connection, with its subscriptions and updates.
//!
//! Reading and writing go on side by side, so a client may send many requests before it reads. While it does not read,
//! nothing is taken from its inbox, where the broker merges the backlog, nor from the feeds that it has joined.

use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::http::StatusCode;
use futures_util::{FutureExt, Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::unconstrained;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error as SocketError, Message};
use tokio_util::sync::CancellationToken;

use super::commands::Subscriber;
use super::frames::{self, FRAGMENT, Frames, STALL};
use super::replies::{MOST_OWED, Owed, Replies, Reply, Window};
use super::request::{Command, Envelope};
use crate::Error;
use crate::alarm::{Alarm, when_woken};
use crate::auth::{ConnectionPermit, Gate};
use crate::broker::{Broker, Change, Event};
use crate::formats::metered::{self, Metered};
use crate::formats::{Failure, Heading, Operations, Roster, tail};
use crate::memory::{self, LITTLE};
use crate::work::{self, Size};

/// How often the inbox is read once the broker has stopped. A reader that is further behind in a feed resumes later.
const LAST_READS: usize = 64;

/// Room for the start of most notifications.
const HEAD: usize = 192;

/// How long a client has to take its last messages and close its side.
const PARTING_TIME: Duration = Duration::from_secs(2);

/// What a connection needs in order to serve subscriptions.
pub(crate) struct Session {
    pub(crate) broker: Broker,
    pub(crate) gate: Arc<Gate>,
    /// The credentials of the handshake, for messages that have none.
    pub(crate) authorization: Option<Vec<u8>>,
    pub(crate) from: IpAddr,
    pub(crate) permit: Arc<ConnectionPermit>,
    /// The base IRI of its queries.
    pub(crate) base: String,
    pub(crate) profiles: Arc<dyn Operations>,
    /// Whether the client came by the secure path, or has to log in.
    pub(crate) secure: bool,
    pub(crate) max_frame: usize,
    pub(crate) ping_interval: Duration,
    /// Cancelled once the broker has stopped, and so has queued its last notifications.
    pub(crate) closing: CancellationToken,
}

/// Why the reading half ended.
enum Ended {
    Closed,
    FrameTooLarge,
    NoRoom(Error),
}

/// What the writing half does besides sending notifications.
enum Chore<'a> {
    /// `None` once the reading half has ended.
    Reply(Option<Owed<'a>>),
    Ping,
    Close,
}

impl Session {
    /// Serves a connection whose handshake is done, until either side closes it.
    pub(crate) async fn run(self, connection: impl AsyncRead + AsyncWrite + Unpin) {
        let (config, unfinished) = (frames::config(self.max_frame), &AtomicUsize::new(0));
        let connection = Metered { connection, unfinished };
        let mut socket = WebSocketStream::from_raw_socket(connection, Role::Server, Some(config)).await;
        let (sink, stream) = (&mut socket).split();
        let stream = stream.inspect_ok(|message| metered::finish(unfinished, message));
        let subscriber = Subscriber::new(&self);
        let (window, ended) = (Window::new(), OnceLock::new());
        let (owed, replies) = Replies::new();
        let mut frames = Frames::new(sink, &subscriber.roster.inbox);
        let reading = async {
            _ = ended.set(self.read(stream, &subscriber, &window, &owed).await);
            drop(owed);
            // The writing half gets the time to send what it owes, and to say why the session ends.
            tokio::time::sleep(PARTING_TIME).await;
        };
        let written = tokio::select! {
            written = self.write(&mut frames, &subscriber, replies, &ended) => written,
            () = when_woken(reading) => Ok(()),
            never = when_woken(subscriber.roster.enforce()) => match never {},
        };
        drop(frames);
        drop(subscriber);
        if let Err(error) = written {
            tracing::debug!(%error, "a WebSocket connection broke");
        }
        _ = tokio::time::timeout(PARTING_TIME, part(socket)).await;
    }

    async fn read<'a>(
        &self,
        mut stream: impl Stream<Item = Result<Message, SocketError>> + Unpin,
        subscriber: &Subscriber<'_>,
        window: &'a Window,
        owed: &mpsc::UnboundedSender<Owed<'a>>,
    ) -> Ended {
        let mut may_be_updating = false;
        loop {
            let message = match stream.next().await {
                Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => message.into_data(),
                Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_))) => continue,
                Some(Err(SocketError::Capacity(_))) => return Ended::FrameTooLarge,
                Some(Err(SocketError::Io(error))) => return error.downcast().map_or(Ended::Closed, Ended::NoRoom),
                Some(Ok(Message::Close(_)) | Err(_)) | None => return Ended::Closed,
            };
            // Boxed, so that an idle socket does not hold the room for it.
            let serving = Box::pin(async {
                let bytes = message.len();
                let Envelope { alias, authorization, command } =
                    work::run_in_place(Size::bytes(bytes), || Envelope::parse(&message));
                drop(message);
                // A first result shows the socket's earlier updates.
                let is_update = matches!(command, Ok(Command::Update(..)));
                let is_reading = matches!(command, Ok(Command::Subscribe(..) | Command::Join(..)));
                if may_be_updating && (is_reading || is_update && self.broker.is_queue_half_full()) {
                    window.drained().await;
                    may_be_updating = false;
                }
                may_be_updating |= is_update;
                let _places = window.enter(bytes).await;
                let reply = async { subscriber.carry_out(command?, &alias, authorization).await };
                Owed { reply: reply.await.unwrap_or_else(Reply::Failed), alias, _places }
            });
            let next = serving.await;
            if !matches!(next.reply, Reply::None) && owed.send(next).is_err() {
                return Ended::Closed;
            }
        }
    }

    async fn write(
        &self,
        frames: &mut Frames<'_, impl Sink<Message, Error = SocketError> + Unpin>,
        subscriber: &Subscriber<'_>,
        mut replies: Replies<'_>,
        ended: &OnceLock<Ended>,
    ) -> Result<(), SocketError> {
        let mut pings = tokio::time::interval_at(Instant::now() + self.ping_interval, self.ping_interval);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut closing = pin!(self.closing.cancelled());
        let mut next_chore = |task: &mut Context<'_>, replies: &mut _| match () {
            () if closing.as_mut().poll(task).is_ready() => Poll::Ready(Chore::Close),
            () if pings.poll_tick(task).is_ready() => Poll::Ready(Chore::Ping),
            () => Replies::poll_next(replies, task).map(Chore::Reply),
        };
        let (mut events, mut alarm, roster) = (Vec::new(), Alarm::default(), &subscriber.roster);
        loop {
            tokio::select! {
                () = subscriber.recv(&mut events) => self.deliver(frames, roster, &mut events).await?,
                chore = poll_fn(|task| alarm.poll(task, |task| next_chore(task, &mut replies))) => match chore {
                    Chore::Reply(Some(owed)) => self.reply(frames, roster, Some(owed), &mut replies).await?,
                    Chore::Reply(None) => return self.explain(frames, ended.get()).await,
                    Chore::Ping => frames.ping().await?,
                    Chore::Close => break,
                },
            }
            frames.flush().await?;
        }
        for _ in 0..LAST_READS {
            roster.inbox.try_recv(&mut events);
            roster.screen(&mut events);
            self.deliver(frames, roster, &mut events).await?;
        }
        self.reply(frames, roster, None, &mut replies).await?;
        frames.close(CloseCode::Away, "the broker is stopping").await
    }

    /// Queues `first` and all further replies that are ready, so that they leave together.
    async fn reply<'a>(
        &self,
        frames: &mut Frames<'_, impl Sink<Message, Error = SocketError> + Unpin>,
        roster: &Roster,
        first: Option<Owed<'a>>,
        replies: &mut Replies<'a>,
    ) -> Result<(), SocketError> {
        let ready = std::iter::from_fn(|| unconstrained(poll_fn(|task| replies.poll_next(task))).now_or_never()?);
        for Owed { reply, alias, .. } in first.into_iter().chain(ready.take(MOST_OWED as usize)) {
            match reply {
                Reply::Text(text) => frames.text(text).await?,
                Reply::Failed(failure) => frames.text(self.report(failure, alias.as_deref())).await?,
                Reply::Joined(confirmation, join) => {
                    if let Some(text) = confirmation {
                        frames.text(text).await?;
                    }
                    roster.inbox.start(join);
                }
                Reply::None | Reply::Committing(..) => {}
            }
        }
        Ok(())
    }

    async fn explain(
        &self,
        frames: &mut Frames<'_, impl Sink<Message, Error = SocketError> + Unpin>,
        ended: Option<&Ended>,
    ) -> Result<(), SocketError> {
        let (error, code, reason) = match ended.unwrap_or(&Ended::Closed) {
            Ended::Closed => return Ok(()),
            Ended::NoRoom(error) => (error.clone(), CloseCode::Again, "the broker is short of memory"),
            Ended::FrameTooLarge => {
                let cause = format!("the message is larger than {} bytes; --max-frame sets the limit", self.max_frame);
                (Error::TooLarge(cause), CloseCode::Size, "the message is larger than --max-frame")
            }
        };
        frames.text(self.report(error.into(), None)).await?;
        frames.close(code, reason).await
    }

    async fn deliver(
        &self,
        frames: &mut Frames<'_, impl Sink<Message, Error = SocketError> + Unpin>,
        roster: &Roster,
        events: &mut Vec<Event>,
    ) -> Result<(), SocketError> {
        frames.sends_large |=
            events.iter().any(|event| matches!(event, Event::Notification { change, .. } if change.bytes > LITTLE));
        for event in events.drain(..) {
            match event {
                Event::Notification { subscription, sequence, epoch, reset, change, .. } => {
                    // SEPA's first notification has no mark, so only those of a feed do.
                    let heading = Heading { epoch, ..Heading::of(&subscription) };
                    notify(frames, heading, sequence, reset && epoch.is_some(), change).await?;
                }
                Event::Paused { subscription, error } => {
                    frames.text(Heading::of(&subscription).paused(&error.into()).to_string()).await?;
                }
                Event::Failed { subscription, error } => {
                    let Some(cause) = roster.close(&subscription, error) else { continue };
                    frames.text(Heading::of(&subscription).failed(&self.adapted(cause)).to_string()).await?;
                }
            }
        }
        Ok(())
    }

    fn report(&self, failure: Failure, alias: Option<&str>) -> String {
        self.adapted(failure).to_value(alias).to_string()
    }

    /// The secure JavaScript client takes a 400 for an expired token, and tries again without end.
    fn adapted(&self, mut failure: Failure) -> Failure {
        if self.secure && failure.status == StatusCode::BAD_REQUEST {
            failure.status = StatusCode::UNPROCESSABLE_ENTITY;
        }
        failure
    }
}

async fn notify(
    frames: &mut Frames<'_, impl Sink<Message, Error = SocketError> + Unpin>,
    heading: Heading<'_>,
    sequence: u64,
    reset: bool,
    change: Arc<Change>,
) -> Result<(), SocketError> {
    let encode = || tail(&change, heading.epoch.is_some() && !reset);
    let mut encoded = encode().await;
    if encoded.is_err() && memory::is_overdrawn() {
        // By then the sockets that have stalled are closed.
        Box::pin(tokio::time::sleep(STALL * 5 / 4)).await;
        encoded = encode().await;
    }
    // Skipping a notification would corrupt the client's state, so this failure ends the connection.
    let tail = match encoded {
        Ok(tail) => tail,
        Err(error) => {
            frames.text(heading.failed(&error.clone().into()).to_string()).await?;
            frames.close(CloseCode::Again, "a notification could not be sent").await?;
            return Err(std::io::Error::other(error).into());
        }
    };
    let mut head = Vec::with_capacity(HEAD + tail.len().min(FRAGMENT));
    heading.write(&mut head, sequence, reset, &change);
    // A client that stalls now keeps only the text.
    drop(change);
    frames.joined(head, tail).await
}

/// Sends what is left, such as the answer to a close frame, and reads to the end: closing a connection with unread
/// input resets it, and the client could lose our last messages.
async fn part(mut socket: WebSocketStream<Metered<'_, impl AsyncRead + AsyncWrite + Unpin>>) -> std::io::Result<u64> {
    _ = socket.flush().await;
    let connection = &mut socket.get_mut().connection;
    connection.shutdown().await?;
    tokio::io::copy(connection, &mut tokio::io::sink()).await
}
