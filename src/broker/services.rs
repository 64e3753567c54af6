//! The engine's way to SERVICE endpoints.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::Config;
use crate::Result;
use crate::engine::{Remote, Reply};
use crate::flow::Halt;

/// The outcome of each request so far, by endpoint and query.
pub(super) type Replies = RefCell<HashMap<(String, String), Result<Reply>>>;

pub(super) struct Services<'a> {
    pub config: &'a Config,
    pub replies: &'a Replies,
    /// False on a thread that others wait on. A new request then sends the work elsewhere.
    pub may_wait: bool,
}

impl Remote for Services<'_> {
    fn select(&self, endpoint: &str, query: &str) -> Result<Reply, Halt> {
        self.config.outbound.check(endpoint)?;
        let key = (endpoint.to_owned(), query.to_owned());
        if let Some(known) = self.replies.borrow().get(&key) {
            return Ok(known.clone()?);
        }
        if !self.may_wait {
            return Err(Halt::Detach);
        }
        let reply = self.config.outbound.select(endpoint, query, &self.config.limits).map(Arc::new);
        self.replies.borrow_mut().insert(key, reply.clone());
        Ok(reply?)
    }
}
