//! One term as the leader: a private writer that starts from what the node has copied, and carries out all commands.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Node;
use super::command::{self, Forwarded, put_answer};
use super::log::{NatsLog, Own};
use super::nats::{Appender, Receiver, Term};
use super::outbox::Forwarder;
use crate::broker::clock::clock;
use crate::broker::commit::{Answer, InitialState, Job, Published, Reply, Series, Ticket, Writer};
use crate::broker::feeds::Feeds;
use crate::broker::leader::{Command, Decision, Leader, upkeep};
use crate::broker::subscriptions::Subscriptions;
use crate::journal::Position;
use crate::work::{self, Size};
use crate::{Error, Result};

/// The leader waits once it is this many batches ahead of its own node's copy.
const MOST_AHEAD: usize = 1024;

/// The node's hold on its term. Dropping it ends the term.
pub(super) struct Leadership {
    pub appender: Arc<Appender>,
    /// One for each batch that it has sent to the log.
    pub own: mpsc::Receiver<Own>,
    pub ended: CancellationToken,
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.ended.cancel();
    }
}

/// Begins a term from the state of `local`, which is that just after the claim.
pub(super) fn begin(
    (local, node): (&Subscriptions, &Arc<Node>),
    position: Position,
    (term, appender, forwarder): (Term, Appender, Forwarder),
) -> Result<Leadership> {
    let (appender, ended, (sender, own)) = (Arc::new(appender), CancellationToken::new(), mpsc::channel(MOST_AHEAD));
    let leadership = Leadership { appender: Arc::clone(&appender), own, ended: ended.clone() };
    let keeper = Arc::clone(&appender);
    // First, and in a task of its own: setting up may take longer than a lease.
    let keeping = AbortOnDropHandle::new(tokio::spawn(async move { keeper.keep_lease().await }));

    let copy = Arc::clone(&local.writer.published);
    let feeds = copy.feeds.all().into_iter().filter(|feed| feed.is_named).map(|feed| (feed.id, feed.successor()));
    let initial = InitialState {
        moment: copy.moment(),
        number: position.number,
        metadata: copy.metadata.all(),
        feeds: Feeds::new(copy.feeds.storage.clone(), feeds.collect()),
        compactions: Arc::clone(&copy.compactions),
    };
    let log = NatsLog {
        appender: Arc::clone(&appender),
        position,
        records: Default::default(),
        own: sender,
        ended: ended.clone(),
    };
    let start = || Writer::start(Arc::clone(&local.writer.config), initial, Some(Box::new(log)));
    let private = Subscriptions::new(work::run_in_place(Size::UNKNOWN, start)?, local.secret);

    let node = Arc::clone(node);
    tokio::spawn(async move {
        let (_at_any_end, writer) = (ended.clone().drop_guard(), &private.writer);
        let cause = tokio::select! {
            biased;
            () = ended.cancelled() => Some("its lease is over".into()),
            () = node.leaving.cancelled() => None,
            halt = keeping => Some(halt.map_or_else(|error| error.to_string(), |halt| halt.to_string())),
            error = writer.published.failed() => Some(error.to_string()),
            Err(error) = serve(&node, &private, &copy, (term, &appender, &forwarder)) => Some(error.to_string()),
        };
        // A later term of its own may have begun already.
        if let Some(leader) = node.leader.lock().take_if(|leader| Arc::ptr_eq(&leader.catalog.subscriptions, &private))
        {
            leader.catalog.supervisor.abort();
        }
        if let Some(cause) = cause {
            tracing::warn!(cause, "this node is no longer the leader");
            ended.cancel();
        }
        writer.stop().await;
    });
    Ok(leadership)
}

async fn serve(
    node: &Node,
    private: &Arc<Subscriptions>,
    copy: &Published,
    (term, appender, forwarder): (Term, &Appender, &Forwarder),
) -> Result<Infallible> {
    let (mut receiver, mut early) = (Receiver::open(Arc::clone(&node.nats), term).await?, Vec::new());
    // Each commit gets its own notification only once the views run. Until then commands are taken in, and wait.
    let collect = async {
        while let Some(message) = receiver.next().await {
            early.push(message);
        }
    };
    let leader = &tokio::select! {
        leader = Leader::start(Arc::clone(private), Arc::clone(&node.registry), appender.lease()) => leader?,
        () = collect => return Err(Error::Stopping),
    };
    *node.leader.lock() = Some(Arc::clone(leader));
    tracing::info!("this node is the leader");

    let from_others = async {
        let deciding = &mut Deciding::default();
        early.into_iter().for_each(|(from, bytes)| read(leader, deciding, from, &bytes));
        while let Some((from, bytes)) = receiver.next().await {
            read(leader, deciding, from, &bytes);
        }
    };
    let from_here = async {
        let deciding = &mut Deciding::default();
        loop {
            for forwarded in node.outbox.take(forwarder).await {
                carry_out(leader, deciding, node.id, Forwarded::clone(&forwarded));
            }
        }
    };
    let supervising = async {
        if let Err(error) = leader.supervise().await {
            tracing::error!(%error, "not every definition could be taken up on this node");
        }
        std::future::pending().await
    };
    tokio::select! {
        () = from_others => Err(Error::Stopping),
        never = from_here => never,
        never = supervising => never,
        never = mark_trims(&private.writer, copy) => Ok(never),
    }
}

/// For a series, the task of its last command that could not be queued for the writer at once.
type Deciding = foldhash::HashMap<Series, JoinHandle<()>>;

fn read(leader: &Arc<Leader>, deciding: &mut Deciding, from: u64, bytes: &[u8]) {
    let Some(commands) = work::run_in_place(Size::bytes(bytes.len()), || command::decode(bytes)) else {
        return tracing::error!(error = %super::malformed("a command"), "a node's commands are lost");
    };
    for forwarded in commands {
        match forwarded {
            Ok(forwarded) => carry_out(leader, deciding, from, forwarded),
            Err(number) => {
                let error =
                    Error::Invalid("the request cannot be passed to the leader; is it nested too deeply?".into());
                _ = leader.catalog.writer().send(answer([from, number], &Err(error)));
            }
        }
    }
}

fn answer(ticket: Ticket, answer: &Result<Answer>) -> Job {
    let mut bytes = Vec::new();
    put_answer(&mut bytes, ticket, answer);
    Job::Answer(bytes)
}

/// What needs no wait is queued for the writer before this returns, so such commands keep their order. Those of a series
/// also wait for each other.
fn carry_out(
    leader: &Arc<Leader>,
    deciding: &mut Deciding,
    node: u64,
    Forwarded { number, caller, command }: Forwarded,
) {
    let (leader, ticket) = (Arc::clone(leader), [node, number]);
    let series = if let Command::Update(.., series) = command { series } else { None };
    let earlier = series.and_then(|series| deciding.remove(&series));
    let mut work = async move {
        if let Some(earlier) = earlier {
            _ = earlier.await;
        }
        _ = leader.catalog.writer().send(match leader.decide(caller, command).await {
            Ok(Decision::Commit(update)) => Job::Update(update, Reply::Logged(ticket)),
            Ok(Decision::Answer(decided)) => answer(ticket, &Ok(decided)),
            // The term has ended, and the next leader is asked.
            Err(Error::Stopping) => return,
            Err(error) => answer(ticket, &Err(error)),
        });
    }
    .boxed();
    if (&mut work).now_or_never().is_none() {
        deciding.retain(|_, task| !task.is_finished());
        deciding.extend(series.zip(Some(tokio::spawn(work))));
    }
}

/// Says where feeds are trimmed. Only the copies have pages.
async fn mark_trims(writer: &Writer, copy: &Published) -> Infallible {
    loop {
        tokio::time::sleep(upkeep::TRIM_EVERY).await;
        let copies = copy.feeds.all().into_iter();
        let marks = copies
            .filter_map(|copy| Some(writer.published.feeds.get(copy.id)?.trim_mark(&copy, clock(0))?.entry(copy.id)));
        let marks: Vec<_> = marks.collect();
        if !marks.is_empty() {
            _ = writer.write(Vec::new(), marks).await;
        }
    }
}
