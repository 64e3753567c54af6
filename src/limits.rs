//! The bounds that keep one client from harming the others.

use std::sync::LazyLock;
use std::time::Duration;

const MIB: usize = 1 << 20;

static MEMORY: LazyLock<usize> = LazyLock::new(crate::memory::total);

/// Limits on the work that a request or a view may cause.
#[derive(Debug, Clone)]
pub struct Limits {
    /// Deepest nesting of brackets in SPARQL text.
    pub nesting: usize,
    /// Longest evaluation of a query, not counting time spent waiting for its reader.
    pub query_time: Duration,
    /// Longest evaluation of an update.
    pub update_time: Duration,
    /// Longest computation of a view's first result, or of one change to it.
    pub view_time: Duration,
    /// Bytes of rows that a query or an update may hold.
    pub request_memory: usize,
    /// Bytes of rows that a view may hold.
    pub view_memory: usize,
    /// Updates that may wait for the writer.
    pub queue: usize,
    /// Idempotency keys that are remembered.
    pub keys: usize,
    /// Bytes of notifications that may wait for one connection before they are merged.
    pub backlog: usize,
    /// Bytes in a request body, a LOAD source or a SERVICE reply.
    pub body: usize,
    /// Bytes of pages in all the feeds that are kept in memory only.
    pub history: usize,
    /// Bytes that Oxigraph may take. The quads past that are in the indexes alone.
    pub oxigraph_memory: usize,
    /// Bytes that the whole process may take.
    pub memory: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self::within(*MEMORY)
    }
}

impl Limits {
    /// The defaults for a process that may take `memory` bytes, so that no one request can take most of them.
    pub fn within(memory: usize) -> Self {
        Self {
            nesting: 128,
            query_time: Duration::from_secs(60),
            update_time: Duration::from_secs(30),
            view_time: Duration::from_secs(60),
            request_memory: (1024 * MIB).min(memory / 4),
            view_memory: (1024 * MIB).min(memory / 4),
            queue: 10_000,
            keys: 1_000_000.min(memory / 4096),
            backlog: 16 * MIB,
            body: (1024 * MIB).min(memory / 8),
            history: (256 * MIB).min(memory / 8),
            oxigraph_memory: memory / 4,
            memory,
        }
    }

    /// The size from which large work is refused. The rest of `memory` is for small work, and for what no estimate sees.
    pub fn working_memory(&self) -> usize {
        self.memory / 5 * 4
    }
}

/// Parsing more SPARQL than this keeps a thread busy, so it counts as a long request.
pub(crate) const LONG_TEXT: usize = 64 << 10;

/// The most bytes in an idempotency key.
pub(crate) const LONGEST_KEY: usize = 255;
