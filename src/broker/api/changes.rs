//! Changes, which the leader carries out.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use crate::broker::commit::{self, Answer, IdempotencyKey, Pending};
use crate::broker::leader::Command;
use crate::broker::{
    Broker, Caller, Committing, MetadataEntry, MetadataStore, RecordUpdate, Records, Request, Series, Write, Written,
};
use crate::store::Delta;
use crate::work::{self, Size};
use crate::{Error, Result, json};

impl Broker {
    /// Runs a SPARQL update as one commit, and resolves once that is durable.
    pub async fn update(&self, caller: &Caller, request: Request) -> Result<Written> {
        self.update_once(caller, request, None).await
    }

    /// As [`Self::update`]. If the caller has succeeded with this key before, it is only told again what that did.
    pub async fn update_once(&self, caller: &Caller, request: Request, key: Option<&[u8]>) -> Result<Written> {
        self.submit_update(caller, request, key, None).await?.await
    }

    /// As [`Self::update_once`], but resolves once the update has its place in line, behind those of its series so far.
    pub(crate) async fn submit_update(
        &self,
        caller: &Caller,
        request: Request,
        key: Option<&[u8]>,
        series: Option<Series>,
    ) -> Result<Committing> {
        let key = key.map(|key| IdempotencyKey::of_update(caller, key, &request));
        let Some(answer) = key.and_then(|key| key.answer(self.metadata())) else {
            return self.submit(caller, Command::Update(request, key, series)).await.map(Committing);
        };
        let (reply, pending) = tokio::sync::oneshot::channel();
        _ = reply.send(answer.map(Answer::Written));
        Ok(Committing(pending))
    }

    /// Whether half of the queue is taken. A series should then have one update in it, and leave the rest to others.
    pub(crate) fn is_queue_half_full(&self) -> bool {
        self.writer().waiting_updates() >= self.config().limits.queue / 2
    }

    /// Commits a change given as quads, and resolves once that is durable.
    pub async fn write(&self, caller: &Caller, write: Write) -> Result<Written> {
        self.write_once(caller, write, None).await
    }

    /// As [`Self::write`], with a key as for [`Self::update_once`].
    pub async fn write_once(&self, caller: &Caller, write: Write, key: Option<&[u8]>) -> Result<Written> {
        let size = Size::items(write.size());
        let key = key.map(|key| work::run_in_place(size, || IdempotencyKey::of_write(caller, key, &write)));
        self.commit(caller, Command::Write(vec![write], Vec::new(), key)).await
    }

    /// Runs the update for each record, as one commit with the rights of `owner`. A key is that of the client who posts
    /// to the source of that name.
    pub(crate) async fn apply_records(
        &self,
        owner: &Caller,
        update: Arc<RecordUpdate>,
        records: Records,
        key: Option<(&Caller, &[u8], &str)>,
    ) -> Result<Written> {
        let digest = |(poster, key, source)| IdempotencyKey::of_records(poster, key, source, &records.values);
        let key = key.map(|key| work::run_in_place(Size::items(records.values.len()), || digest(key)));
        match key.and_then(|key| key.answer(self.metadata())) {
            Some(answer) => answer,
            None => self.commit(owner, Command::Records(update, records, key)).await,
        }
    }

    /// What [`Self::apply_records`] would change now.
    pub(crate) async fn try_records(
        &self,
        owner: &Caller,
        update: &Arc<RecordUpdate>,
        records: Records,
    ) -> Result<Delta> {
        self.writer().try_out(update.prepare(records, owner, &self.writer().config).await?).await
    }

    /// Makes one commit of the changes and the entries. With neither, it resolves once this broker shows all that any has.
    pub(crate) async fn write_all(
        &self,
        caller: &Caller,
        writes: Vec<Write>,
        entries: Vec<MetadataEntry>,
    ) -> Result<()> {
        self.commit(caller, Command::Write(writes, entries, None)).await.map(drop)
    }

    /// Whether the caller may insert these quads, and the writer does that at once, before any update queued later.
    pub(crate) fn inserts_in_turn(&self, caller: &Caller, quads: &[crate::rdf::Quad]) -> bool {
        (quads.len() * Size::STEPS_AN_ITEM) as u64 <= self.config().inline_steps
            && !commit::has_triggers(self.metadata())
            && quads.iter().all(|quad| caller.rights().write.contains(quad.graph()))
    }

    pub(crate) fn metadata(&self) -> &MetadataStore {
        &self.writer().published.metadata
    }

    /// Changes an entry if it is still `old`, and says whether it was. Every change to that entry must come this way.
    pub(crate) async fn swap_metadata(&self, key: String, old: Option<Bytes>, new: Option<Bytes>) -> Result<bool> {
        self.ask(&Caller::trusted(), Command::Swap((key, new), old)).await
    }

    async fn submit(&self, caller: &Caller, command: Command) -> Result<Pending> {
        self.0.topology.submit(self.writer(), caller.clone(), command).await
    }

    async fn commit(&self, caller: &Caller, command: Command) -> Result<Written> {
        Committing(self.submit(caller, command).await?).await
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, caller: &Caller, command: Command) -> Result<T> {
        match self.submit(caller, command).await?.await.unwrap_or(Err(Error::Stopping))? {
            Answer::Json(json) => json::decode("the leader's answer", &json),
            Answer::Written(_) => Err(Error::Internal("the leader has answered another question".into())),
        }
    }
}
