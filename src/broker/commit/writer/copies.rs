//! Commits that another writer has made, on their way to this one's store and views.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::WriterTask;
use super::compactor::Compactor;
use crate::broker::commit::batch::Commit;
use crate::engine::{Models, Moment};
use crate::journal::Position;
use crate::rdf::Quad;
use crate::store::{Snapshot, Store};
use crate::{Error, Result, work};

pub(crate) enum Copied {
    /// A commit as the log has it.
    Logged { position: Position, removed: Vec<Quad>, added: Vec<Quad> },
    /// Commits that were made in this process, and the snapshot after them.
    Own(Vec<Commit>, Snapshot),
}

/// A change of the models among copied commits. It is one step for the views with what rules made of it.
pub(crate) struct CopiedModels {
    pub models: Models,
    /// The number of the first commit that has them. If that is not among the commits, they follow the last.
    pub first_commit: u64,
}

/// Takes the models, if the commit with this number has them.
fn due(change: &mut Option<CopiedModels>, commit: u64) -> Option<Models> {
    change.take_if(|change| change.first_commit <= commit).map(|change| change.models)
}

impl WriterTask {
    /// Unless all of them fit the store, `done` is dropped.
    pub(super) fn copy(&mut self, commits: Vec<Copied>, mut models: Option<CopiedModels>, done: oneshot::Sender<()>) {
        let size = |commit: &Copied| match commit {
            Copied::Logged { removed, added, .. } => removed.len() + added.len(),
            Copied::Own(commits, _) => commits.iter().map(|commit| commit.delta.len()).sum(),
        };
        let size = work::Size::items(commits.iter().map(size).sum::<usize>());
        let copy = |commit| match commit {
            Copied::Logged { position, removed, added } => self.copy_logged(position, [removed, added], &mut models),
            Copied::Own(commits, snapshot) => {
                self.copy_own(commits, snapshot, &mut models);
                Ok(())
            }
        };
        match work::run_in_place(size, || commits.into_iter().try_for_each(copy)) {
            Ok(()) => {
                models.into_iter().for_each(|change| self.change_models(change.models));
                self.group.waiters.push(done);
            }
            Err(error) => tracing::error!(%error, "a commit of the log could not be applied"),
        }
    }

    fn copy_logged(
        &mut self,
        position: Position,
        [removed, added]: [Vec<Quad>; 2],
        models: &mut Option<CopiedModels>,
    ) -> Result<()> {
        let (mut snapshot, size) = (self.store.snapshot().clone(), removed.len() + added.len());
        let delta = snapshot.edit(removed, added);
        if delta.len() != size {
            return Err(Error::Storage(format!("commit {} was made on other data", position.number)));
        }
        self.compactor.get_or_insert_with(Compactor::default);
        self.room.force(snapshot.bytes(self.config.limits.oxigraph_memory));
        if size > 0 {
            self.commit(
                snapshot,
                Commit { time: position.time.max(self.position.time), delta: Arc::new(delta), encoded: None },
                due(models, position.number),
            );
        }
        self.position.number = position.number;
        Ok(())
    }

    /// Taking the snapshot over keeps the data in memory once. Those between the commits are made only for views.
    fn copy_own(&mut self, commits: Vec<Commit>, last: Snapshot, models: &mut Option<CopiedModels>) {
        let (mut old, count) = (self.moment(self.position.time), commits.len());
        for (place, commit) in (1..).zip(commits) {
            self.position = Position { number: self.position.number + 1, time: commit.time.max(self.position.time) };
            if let Some(models) = due(models, self.position.number) {
                self.models = models;
            }
            if !self.views.is_empty() {
                let mut new = Moment { snapshot: last.clone(), time: self.position.time, models: self.models.clone() };
                if place < count {
                    new.snapshot = old.snapshot.clone();
                    new.snapshot.apply(&commit.delta);
                }
                self.views.advance([&old, &new], &commit.delta, &mut self.turn, &mut self.group.notifications);
                old = new;
            }
            self.group.commits.push(commit);
        }
        (self.store, self.compactor, self.is_unpublished) = (Store::new(last, self.config.store_policy()), None, true);
        self.room.force(0);
    }
}
