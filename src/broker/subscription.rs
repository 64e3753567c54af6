//! One subscriber's interest in one query.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::inbox::Mailbox;
use super::{Caller, Config, Request};
use crate::Result;
use crate::engine::{Compiled, Holes, Options, Purpose, compile_query};
use crate::rdf::Term;

/// A subscription. It ends when it is cancelled, when its inbox is dropped, or when its view fails.
pub struct Subscription {
    pub(super) id: Arc<str>,
    pub(super) alias: Option<String>,
    pub(super) source: Source,
    pub(super) variables: Arc<[String]>,
    pub(super) polled_because: Option<&'static str>,
    pub(super) mailbox: Arc<Mailbox>,
    /// How many notifications it has had.
    pub(super) sent: AtomicU64,
    pub(super) ended: AtomicBool,
    pub(super) cost: Mutex<Arc<Cost>>,
}

/// All that it takes to plan a subscription's query again.
#[derive(Clone)]
pub(super) struct Source {
    pub request: Request,
    pub caller: Caller,
    pub config: Arc<Config>,
    /// The broker's secret, which with the text determines RAND, UUID and BNODE.
    pub secret: u128,
}

impl Source {
    pub(super) fn compile(&self, purpose: Purpose) -> Result<Compiled> {
        let hash =
            siphasher::sip128::SipHasher13::new_with_key(&self.secret.to_le_bytes()).hash(self.request.text.as_bytes());
        let seed = Term::blank(&format!("s{:x}", hash.as_u128()));
        let (query, dataset) = self.request.parse_query(&self.request.text, &self.caller, &self.config)?;
        compile_query(&query, &Options { purpose, dataset, seed: Some(seed), holes: &Holes::default() })
    }
}

/// What the views of one plan cost together.
#[derive(Default)]
pub(super) struct Cost {
    pub views: AtomicUsize,
    pub rows_held: AtomicUsize,
    pub nanos: AtomicU64,
}

impl Cost {
    pub(super) fn spend(&self, time: Duration) {
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }
}

/// How a subscription is kept current, and at what cost.
#[derive(Debug, Clone)]
pub struct Status {
    /// Why its query is evaluated again and again. `None` if it is kept current incrementally.
    pub reevaluated_because: Option<String>,
    /// The pause between those evaluations.
    pub poll_interval: Option<Duration>,
    /// Its operators, one a line.
    pub plan: String,
    /// The rows held for all the views that share its plan.
    pub rows_held: usize,
    /// The time spent on those views.
    pub time_spent: Duration,
    /// How many distinct views share its plan.
    pub views_sharing_plan: usize,
}

impl Subscription {
    /// A UUID.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the subscriber calls it.
    pub fn alias(&self) -> Option<&str> {
        self.alias.as_deref()
    }

    /// Who subscribed, with the rights that its rows are computed under.
    pub fn caller(&self) -> &Caller {
        &self.source.caller
    }

    /// The query.
    pub fn text(&self) -> &str {
        &self.source.request.text
    }

    /// The sequence number of its last notification.
    pub fn sequence(&self) -> Option<u64> {
        self.sent.load(Relaxed).checked_sub(1)
    }

    /// How it is kept current. This plans the query again, since a shared plan has neither its names nor its constants.
    pub fn status(&self) -> Status {
        let cost = Arc::clone(&self.cost.lock());
        Status {
            reevaluated_because: self.polled_because.map(Into::into),
            poll_interval: self.polled_because.map(|_| self.source.config.poll_interval),
            plan: self.source.compile(Purpose::View).map_or_else(|error| error.to_string(), |it| it.plan.explain()),
            rows_held: cost.rows_held.load(Relaxed),
            time_spent: Duration::from_nanos(cost.nanos.load(Relaxed)),
            views_sharing_plan: cost.views.load(Relaxed),
        }
    }

    /// Whether it has been cancelled, or its failure has been taken from its inbox.
    pub fn has_ended(&self) -> bool {
        self.ended.load(Relaxed)
    }
}
