//! How a broker is set up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::engine::scalar::Zone;
use crate::engine::{Budget, Work};
use crate::limits::Limits;
use crate::remote::Outbound;
use crate::store::Policy;

/// However few its steps, work leaves a shared thread after this long.
const BRIEF_TIME: Duration = Duration::from_millis(25);

/// The settings of a [`Broker`](super::Broker). The default keeps everything in memory.
#[derive(Clone)]
pub struct Config {
    /// The data folder. Without one, nothing outlives the process.
    pub data: Option<PathBuf>,
    /// The cluster to be a node of. The data is then kept there, and the folder holds only what is this node's own.
    pub cluster: Option<super::cluster::ClusterSettings>,
    /// Whether the default graph is the merge of all graphs.
    pub union_default_graph: bool,
    /// The zone of timestamps that have none.
    pub zone: Zone,
    /// The pause between two evaluations of a view that cannot be kept current incrementally.
    pub poll_interval: Duration,
    /// Prefixes that requests need not declare.
    pub prefixes: Arc<[(String, String)]>,
    /// Bounds on the work of a request or a view.
    pub limits: Limits,
    /// The hosts that LOAD and SERVICE may reach.
    pub outbound: Outbound,
    /// The least number of changes in the memtable that starts a compaction.
    pub compact_after: usize,
    /// The budget of one of the writer's turns, in steps of about one probe. What needs more moves to the background.
    pub inline_steps: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data: None,
            cluster: None,
            union_default_graph: false,
            zone: Zone::default(),
            poll_interval: Duration::from_secs(2),
            prefixes: Arc::default(),
            limits: Limits::default(),
            outbound: Outbound::default(),
            compact_after: 32_768,
            inline_steps: 60_000,
        }
    }
}

impl Config {
    /// Whether commits are made durable.
    pub(crate) fn has_log(&self) -> bool {
        self.data.is_some() || self.cluster.is_some()
    }

    pub(crate) fn store_policy(&self) -> Policy {
        Policy { least: self.compact_after, oxigraph_memory: self.limits.oxigraph_memory }
    }

    /// The budget of work on a thread of its own.
    pub(crate) fn budget(&self, work: Work) -> Budget {
        let limits = &self.limits;
        match work {
            Work::Query => Budget::new(work, limits.query_time, limits.request_memory),
            Work::Update => Budget::new(work, limits.update_time, limits.request_memory),
            Work::View => Budget::new(work, limits.view_time, limits.view_memory),
        }
    }

    /// The budget of work on the writer or the reactor.
    pub(crate) fn brief_budget(&self, work: Work, steps: u64) -> Budget {
        self.budget(work).briefly(steps, BRIEF_TIME)
    }
}
