//! What every protocol asks before it lets a request through: who is it, may they, and have they room?

use std::net::IpAddr;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Auth, Denial, Identity, Quota, Scope};
use crate::Error;
use crate::broker::{Broker, Caller, Subscription};

/// Limits on what one client holds at once. A client is an identity, or else an address.
#[derive(Debug, Clone)]
pub struct ClientLimits {
    /// Open connections, WebSocket or not.
    pub connections: usize,
    /// Subscriptions, named or not, and joins and event streams.
    pub subscriptions: usize,
    /// Queries and uploads that take a thread of their own.
    pub long_requests: usize,
}

impl Default for ClientLimits {
    fn default() -> Self {
        Self { connections: 20_000, subscriptions: 200_000, long_requests: 128 }
    }
}

pub(crate) struct Gate {
    /// Without it, everyone may do anything.
    pub(crate) auth: Option<Auth>,
    pub(crate) connections: Arc<Quota>,
    pub(crate) subscriptions: Arc<Quota>,
    pub(crate) long_requests: Arc<Quota>,
    /// Changes whenever a subscription may have closed to some of its readers.
    pub(crate) sharing: watch::Sender<()>,
    trusted: Identity,
}

impl Gate {
    pub(crate) fn new(auth: Option<Auth>, limits: &ClientLimits) -> Self {
        Self {
            auth,
            connections: Quota::new(limits.connections, "connections (--max-connections)"),
            subscriptions: Quota::new(limits.subscriptions, "subscriptions (--max-subscriptions)"),
            long_requests: Quota::new(limits.long_requests, "long requests at once (--max-long-requests)"),
            sharing: watch::Sender::new(()),
            trusted: Identity::trusted(),
        }
    }

    pub(crate) async fn identify(&self, authorization: Option<&[u8]>, from: IpAddr) -> Result<Identity, Denial> {
        match &self.auth {
            Some(auth) => auth.identify(authorization, from).await,
            None => Ok(self.trusted.clone()),
        }
    }

    /// As [`Auth::confirm`].
    pub(crate) fn confirm(&self, identity: &Identity) -> Result<(), Error> {
        let Some(auth) = &self.auth else { return Ok(()) };
        auth.confirm(identity).map_err(|denial| Error::Unauthorized(denial.to_string()))
    }
}

/// Fails unless the caller has `scope` for at least one graph. Which graphs is for the broker to enforce.
pub(crate) fn require(caller: &Caller, scope: Scope) -> Result<(), Denial> {
    let has_it = match scope {
        Scope::Read => !caller.rights().read.is_empty(),
        Scope::Write => !caller.rights().write.is_empty(),
        Scope::Admin => caller.is_admin(),
        // Any client may be in the grant of a source.
        Scope::Records => require_credentials(caller).is_ok(),
    };
    if has_it { Ok(()) } else { require_credentials(caller).and(Err(Denial::Lacks(scope))) }
}

/// Fails for a caller who has only what is public.
pub(crate) fn require_credentials(caller: &Caller) -> Result<(), Denial> {
    if caller.owner().is_some() || caller.is_admin() { Ok(()) } else { Err(Denial::Missing) }
}

/// The subscription, if the caller may have its rows: as results, events or streams.
pub(crate) fn readable(broker: &Broker, caller: &Caller, id: &str) -> Result<Arc<Subscription>, Denial> {
    let found = broker.subscription(caller, id);
    if !found.as_ref().is_ok_and(|found| found.is_public()) {
        require_credentials(caller)?;
        require(caller, Scope::Read)?;
    }
    let found = found?;
    if found.is_shared_with(caller) || caller.reads_all_of(found.caller()) {
        return Ok(found);
    }
    Err(Error::Forbidden("the subscription's results may come from graphs that this client may not read".into()).into())
}
