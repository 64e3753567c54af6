//! From a data folder to a running broker.

use std::path::Path;
use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::{Semaphore, mpsc};

use super::ledger::{Ledger, RecoveredLedger};
use super::named::SECRET_NOTE;
use super::prepared::Prepared;
use super::release::{Outlet, Public};
use super::writer::{Postbox, Writer};
use super::{Broker, Config, Shared, threads, upkeep};
use crate::engine::Moment;
use crate::journal::{Archive, Journal, Position, Recovered};
use crate::store::Snapshot;
use crate::{Error, Result};

struct Recovery {
    disk: Option<(Journal, Archive)>,
    position: Position,
    snapshot: Snapshot,
    ledger: RecoveredLedger,
}

fn recover(folder: Option<&Path>) -> Result<Recovery> {
    let (mut snapshot, mut ledger) = (Snapshot::default(), RecoveredLedger::default());
    let Some(folder) = folder else {
        return Ok(Recovery { disk: None, position: Position::default(), snapshot, ledger });
    };
    let (mut quads, mut well_formed) = (foldhash::HashSet::default(), true);
    let (journal, position) = Journal::open(folder, &mut |recovered| match recovered {
        Recovered::Quad(quad, true) => _ = quads.insert(quad),
        Recovered::Quad(quad, false) => _ = quads.remove(&quad),
        Recovered::Item(item) => well_formed &= ledger.replay(&item).is_some(),
    })?;
    if !well_formed {
        return Err(Error::Storage(format!("the journal in {} has a malformed feed or note", folder.display())));
    }
    snapshot.edit(Vec::new(), quads.into_iter().collect())?;
    Ok(Recovery { disk: Some((journal, Archive::open(folder)?)), position, snapshot, ledger })
}

impl Broker {
    /// Recovers the data folder, if there is one, and starts the writer on the current tokio runtime.
    pub async fn start(config: Config) -> Result<Self> {
        let folder = config.data.clone();
        let Recovery { disk, position, snapshot, ledger: RecoveredLedger { notes, feeds } } =
            threads::run(folder.is_none(), move || recover(folder.as_deref())).await?;
        let (journal, archive) = disk.unzip();
        let secret = notes.get(SECRET_NOTE).and_then(|bytes| Some(u128::from_le_bytes(bytes[..].try_into().ok()?)));
        let ledger = Ledger { notes: notes.into(), feeds: Default::default(), archive: archive.map(Arc::new) };
        let public = Arc::new(Public::new(Moment { snapshot: snapshot.clone(), time: position.time }, ledger));

        let (config, folds) = (Arc::new(config), Arc::default());
        let (jobs, queue) = mpsc::unbounded_channel();
        let writer =
            Writer::new(Arc::clone(&config), Postbox(jobs.downgrade()), snapshot, position, Arc::clone(&folds));
        let running = tokio::spawn(writer.run(queue, Outlet::new(Arc::clone(&public), journal)?));
        let watched = Arc::clone(&public);
        tokio::spawn(async move {
            if running.await.is_err_and(|error| error.is_panic()) {
                watched.failure.send_replace(Some(Error::Internal("the writer panicked".into())));
            }
            watched.ledger.all_feeds().iter().for_each(|feed| feed.end(Error::Stopping));
        });

        let broker = Self(Arc::new(Shared {
            queue: Semaphore::new(config.limits.queue.min(Semaphore::MAX_PERMITS)),
            config,
            jobs,
            public,
            subscriptions: DashMap::new(),
            naming: Default::default(),
            queries: Prepared::new(),
            updates: Prepared::new(),
            folds,
            secret: secret.unwrap_or_else(|| uuid::Uuid::new_v4().as_u128()),
            is_new: position.number == 0,
        }));
        broker.resume_named(feeds).await?;
        upkeep::start(&broker);
        Ok(broker)
    }
}
