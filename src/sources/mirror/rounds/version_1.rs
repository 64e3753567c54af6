//! A round over a stream of LDES 1.0. The graph and the ledger change in the same commits.

use std::sync::Arc;
use std::time::Duration;

use super::{FULL_BATCH, Round, Rounds};
use crate::sources::mirror::ledger::Ledger;
use crate::sources::mirror::page::{Member, Outline};
use crate::sources::mirror::source::{Answer, Fault};
use crate::sources::mirror::stream::{Stream, VERSION_1};
use crate::sources::mirror::tree::{Traversal, Tree};

impl Rounds {
    pub(super) fn round_of_version_1(&mut self, entry: Answer) -> Result<Option<Duration>, Fault> {
        let (tree, ledger) = self.tree.take().unzip();
        let (mut tree, mut traversal) = Tree::enter(&self.source, entry, tree)?;
        let view = Arc::clone(&tree.view);
        // To start again would lose the members that the publisher has dropped, and the description may come back.
        let is_redefined = |edition: &str| edition.starts_with(VERSION_1) && edition != view.stream.edition();
        if self.progress.as_ref().is_some_and(|progress| progress.members > 0 && is_redefined(&progress.edition)) {
            let cause = "its ldes:versionOfPath, or the paths that order its versions, are not what they were; \
                         to start again, delete the mirror and define it with \"replace\":true";
            return Err(Fault::at(&self.source.root, cause));
        }
        let is_replacing = self.must_replace(&view.stream, &Outline::default())?;
        let is_new = is_replacing || self.progress.is_none();
        if is_replacing {
            self.status.lock().start_again();
            tree.forget_tags();
        }
        let open = || Ledger::open(&self.name, &self.source.writer, self.destination.labels, is_new);
        let (mut ledger, mut round) =
            (ledger.filter(|_| !is_new).unwrap_or_else(open), self.begin(&view.stream, is_replacing));
        let read = self.read_pages(&mut tree, &mut traversal, &mut ledger, &mut round);
        if read.is_ok() {
            tree.prune(&traversal, &mut ledger);
        }
        if read.is_ok() || round.may_commit_part(&self.source) {
            round.entries = ledger.take_changes();
            self.commit(&mut round)?;
            (self.tree, self.must_start_again) = (Some((tree, ledger)), false);
        }
        read.map(|()| view.stream.polling_interval)
    }

    fn read_pages(
        &mut self,
        tree: &mut Tree,
        traversal: &mut Traversal,
        ledger: &mut Ledger,
        round: &mut Round,
    ) -> Result<(), Fault> {
        while let Some(news) = tree.next(traversal, &self.source, ledger)? {
            self.status.lock().pages_gone += u64::from(news.is_gone);
            ledger.make_room(news.members.len())?;
            news.members
                .iter()
                .try_for_each(|member| self.take_in_any_order(member, &tree.view.stream, ledger, round))?;
            tree.finish(news, ledger)?;
            self.status.lock().members_missing = tree.missing.len();
            if round.batch.weight >= FULL_BATCH && !round.is_replacing {
                round.entries = ledger.take_changes();
                self.commit(round)?;
            }
            self.source.may_hold(round.batch.len() + tree.missing.len())?;
        }
        Ok(())
    }

    /// Of two versions with one key, the one that is met later stands.
    fn take_in_any_order(
        &self,
        member: &Member,
        stream: &Stream,
        ledger: &mut Ledger,
        round: &mut Round,
    ) -> Result<(), Fault> {
        let invalid = |cause| Fault::at(&self.source.root, cause);
        let entity = stream.entity_of(&member.iri, &member.message).map_err(invalid)?;
        let latest = entity.map(|entity| ledger.version(entity)).transpose()?.flatten();
        if latest.is_none_or(|latest| latest <= member.key) {
            round.batch.add(member, stream, &self.destination).map_err(invalid)?;
            entity.map(|entity| ledger.set_version(entity, &member.key)).transpose()?;
        }
        ledger.add_member(&member.iri);
        round.progress.members += 1;
        round.progress.last_member = Some(member.iri.text().into());
        Ok(())
    }
}
