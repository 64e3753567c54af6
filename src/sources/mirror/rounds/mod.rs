//! The thread of one mirror: a round over the stream, a commit, a pause, and again.
//!
//! Invariant: the graph is what the members up to the stored progress make it, as both change in one commit. Where that
//! progress no longer leads on, the whole stream is read again and replaces the graph in one commit.

mod version_1;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;
use url::Url;

use super::batch::{Batch, Destination};
use super::key::{Key, Sequence};
use super::ledger::{self, Ledger};
use super::page::{Member, Outline};
use super::record::{Progress, Record, progress_key};
use super::source::{Answer, Fault, Source};
use super::status::Status;
use super::stream::Stream;
use super::tree::Tree;
use super::walk::{Step, Walk};
use crate::broker::MetadataEntry;
use crate::engine::{Budget, Work};
use crate::formats::ldes::vocabulary::tw;
use crate::remote::Backoff;
use crate::{Error, json};

/// Members with this many quads between them are committed without waiting for the end of the round.
const FULL_BATCH: usize = 25_000;
const USUAL_PAUSE: Duration = Duration::from_secs(30);
pub(super) const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(60));
/// How soon a paused mirror notices that it may go on.
const RIGHTS_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Rounds {
    name: String,
    record: Arc<Record>,
    source: Source,
    destination: Destination,
    status: Arc<Mutex<Status>>,
    /// As stored. `None` before the first commit.
    progress: Option<Progress>,
    must_start_again: bool,
    /// What the last whole round saw.
    root: Option<(Arc<Stream>, Outline)>,
    pages: HashMap<Url, Outline>,
    /// In place of those two for LDES 1.0, while all that it knows is committed.
    tree: Option<(Tree, Ledger)>,
}

/// Members that have been read but not committed, and the progress after them.
struct Round {
    batch: Batch,
    progress: Progress,
    is_replacing: bool,
    has_news: bool,
    /// Set if a commit has failed, so that the progress is ahead of the graph.
    is_broken: bool,
    /// The changes of the ledger.
    entries: Vec<MetadataEntry>,
}

impl Round {
    /// Whether what was read before a fault is worth a commit.
    fn may_commit_part(&self, source: &Source) -> bool {
        !self.is_replacing && !self.is_broken && !source.stop.is_cancelled()
    }
}

impl Rounds {
    pub(super) fn new(name: &str, record: Arc<Record>, source: Source, status: Arc<Mutex<Status>>) -> Self {
        let progress = record.progress(name, &source.writer);
        if let Some(progress) = &progress {
            status.lock().show(progress);
        }
        let (destination, (root, pages)) = (record.destination(), Default::default());
        Self {
            name: name.into(),
            record,
            source,
            destination,
            status,
            progress,
            must_start_again: false,
            root,
            pages,
            tree: None,
        }
    }

    pub(super) fn run(mut self) {
        let mut backoff = BACKOFF;
        while !self.source.stop.is_cancelled() {
            let members = |rounds: &Self| rounds.progress.as_ref().map(|progress| progress.members);
            let (before, outcome) = (members(&self), self.round());
            if outcome.is_ok() || members(&self) != before {
                backoff = BACKOFF;
            }
            let pause = match outcome {
                Ok(interval) => {
                    self.status.lock().caught_up(SystemTime::now());
                    self.record.definition.poll_interval().or(interval).unwrap_or(USUAL_PAUSE)
                }
                Err(Fault { error: Error::Stopping, .. }) => return,
                Err(_) if self.source.owner.check_rights().is_err() => RIGHTS_PAUSE,
                Err(Fault { error, is_transient, retry_after, .. }) => {
                    if self.status.lock().fail(&error, is_transient) {
                        tracing::warn!(mirror = self.name, %error, "a mirror cannot go on, and will try again");
                    }
                    backoff.after_failure(retry_after)
                }
            };
            let sleep = async { tokio::time::sleep(pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await };
            self.source.runtime.block_on(self.source.stop.run_until_cancelled(sleep));
        }
    }

    /// Reads all that is new, and returns the stream's polling interval.
    fn round(&mut self) -> Result<Option<Duration>, Fault> {
        let tag = self.root.as_ref().and_then(|(_, outline)| outline.etag.as_deref());
        let tag = tag.or_else(|| self.tree.as_ref()?.0.tag(&self.source.root));
        let answer = self.source.fetch(&self.source.root, tag)?;
        match &answer {
            Answer::Content(entry) if entry.is_of_version_1() => {
                (self.root, self.pages) = (None, HashMap::default());
                let is_as_defined = self.source.root == self.record.definition.root()?;
                let Some(other) = entry.other_view().filter(|other| is_as_defined && *other != self.source.root) else {
                    return self.round_of_version_1(answer);
                };
                (self.source.root, self.tree) = (other, None);
                self.round()
            }
            Answer::Unchanged if self.tree.is_some() => self.round_of_version_1(answer),
            _ => self.round_of_version_2(answer),
        }
    }

    fn round_of_version_2(&mut self, answer: Answer) -> Result<Option<Duration>, Fault> {
        self.tree = None;
        let (mut stream, mut root) = self.source.root_in(answer, self.root.as_ref())?;
        let is_replacing = self.must_replace(&stream, &root.outline)?;
        if is_replacing {
            self.status.lock().start_again();
            self.pages.clear();
            if self.root.take().is_some() {
                (stream, root) = self.source.root()?;
            }
        }
        let mut round = self.begin(&stream, is_replacing);
        if is_replacing {
            round.entries = ledger::removal(&self.name, &self.source.writer);
        }
        let (outline, known) = (root.outline.clone(), std::mem::take(&mut self.pages));
        let source = self.source.clone();
        let mut walk = Walk::new(&source, &stream, &known);
        let walked = walk.add(root, None).and_then(|()| self.read(&mut walk, &mut round, &stream));
        let opened = walk.opened;
        self.pages = known;
        if walked.is_ok() {
            let horizon = snapshot_end(&stream, &outline).max(round.progress.horizon);
            round.has_news |= std::mem::replace(&mut round.progress.horizon, horizon) != horizon;
        }
        if walked.is_ok() || round.may_commit_part(&self.source) {
            self.commit(&mut round)?;
        }
        walked?;
        (self.pages, self.must_start_again) = (opened, false);
        Ok(self.root.insert((stream, outline)).0.polling_interval)
    }

    fn must_replace(&self, stream: &Stream, root: &Outline) -> Result<bool, Fault> {
        let Some(progress) = &self.progress else {
            let has_data = self.source.writer.snapshot().has_graph(&self.destination.graph);
            return if has_data && !self.record.may_clear { Err(self.record.occupied().into()) } else { Ok(has_data) };
        };
        // A snapshot of entities may lack a deletion that came after the bookmark.
        let next = progress.bookmark.key().and_then(position).map(|position| position.saturating_add(1));
        let is_overtaken = next.is_some() && snapshot_end(stream, root) > next.max(progress.horizon);
        Ok(self.must_start_again || !stream.continues(&progress.edition, progress.sequence) || is_overtaken)
    }

    fn begin(&self, stream: &Stream, is_replacing: bool) -> Round {
        let progress = match self.progress.clone() {
            Some(progress) if !is_replacing => progress.in_edition(stream.edition()),
            earlier => Progress::at_start(self.record.id, stream.edition(), earlier.as_ref()),
        };
        let mut batch = Batch::default();
        batch.is_whole = is_replacing;
        Round { batch, progress, is_replacing, has_news: is_replacing, is_broken: false, entries: Vec::new() }
    }

    fn read(&mut self, walk: &mut Walk<'_>, round: &mut Round, stream: &Stream) -> Result<(), Fault> {
        let trimmed = || Error::Remote("the source trimmed its stream while it was being read".into()).into();
        while let Some(step) = walk.next(&round.progress.bookmark)? {
            match step {
                Step::Member(member) => self.take(&member, round, stream)?,
                // A broker has put a snapshot in its place, which the root will link to.
                Step::Gone if stream.origin.is_some() => return Err(trimmed()),
                Step::Gone => self.status.lock().pages_gone += 1,
                Step::Shrunk(from) if stream.origin.is_some() && stream.versions.is_some() => {
                    if snapshot_end(stream, &self.source.root()?.1.outline) > position(&from) {
                        return Err(trimmed());
                    }
                }
                Step::Shrunk(_) => {}
            }
            if round.batch.weight >= FULL_BATCH && !round.is_replacing {
                self.commit(round)?;
            }
            self.source.may_hold(round.batch.len())?;
        }
        Ok(())
    }

    fn take(&mut self, member: &Member, round: &mut Round, stream: &Stream) -> Result<(), Fault> {
        let Progress { bookmark, members, .. } = &mut round.progress;
        if bookmark.has_passed(&member.key, &member.iri.text()) {
            return Ok(());
        }
        if stream.origin.is_some() && stream.versions.is_none() && !member.message.is_a(&member.iri, tw::SNAPSHOT) {
            let next = bookmark.key().and_then(position).and_then(|last| last.checked_add(1));
            if next.is_none() || position(&member.key) != next {
                self.must_start_again = true;
                return Err(Error::Remote(format!("notifications are missing before {}", member.iri)).into());
            }
        }
        round.batch.add(member, stream, &self.destination).map_err(|cause| Fault::at(&self.source.root, cause))?;
        bookmark.pass(&member.key, &member.iri.text());
        *members += 1;
        round.progress.last_member = Some(member.iri.text().into());
        let sequence = member.message.value(&member.iri, tw::SEQUENCE).filter(|_| stream.origin.is_some());
        round.progress.sequence = sequence.and_then(|sequence| sequence.text().parse().ok());
        round.has_news = true;
        Ok(())
    }

    /// It is never cancelled, so whoever has stopped the mirror knows that no commit of its is still to come.
    fn commit(&mut self, round: &mut Round) -> Result<(), Fault> {
        if !std::mem::take(&mut round.has_news) && round.entries.is_empty() {
            return Ok(());
        }
        round.is_broken = true;
        let (writer, batch) = (&self.source.writer, std::mem::take(&mut round.batch));
        let budget = Budget::new(Work::Update, writer.config.limits.update_time, usize::MAX);
        let writes = batch.into_writes(&self.destination.graph, &writer.snapshot(), &budget).map_err(Error::from)?;
        round.entries.push((progress_key(&self.name), Some(json::encode(&round.progress)?)));
        self.source.owner.check_rights()?;
        let written = self.source.runtime.block_on(writer.write(writes, std::mem::take(&mut round.entries)));
        written.map_err(|error| error.with_data_if(self.source.owner.may_read_all()))?;
        round.is_broken = false;
        self.status.lock().show(self.progress.insert(round.progress.clone()));
        Ok(())
    }
}

fn position(key: &Key) -> Option<i64> {
    key.sequence.as_ref().and_then(Sequence::whole)
}

/// In a broker's stream of entities, the position after the trimmed members. Only their snapshot has no lower bound.
fn snapshot_end(stream: &Stream, root: &Outline) -> Option<i64> {
    let snapshot = root.links.iter().find(|link| link.from.is_none());
    position(snapshot.filter(|_| stream.origin.is_some() && stream.versions.is_some())?.until.as_ref()?)
}
