//! The engine's way to SERVICE endpoints.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::config::Config;
use crate::Result;
use crate::engine::{Budget, Remote, Reply, Solutions};
use crate::flow::Halt;
use crate::rdf::{Quad, Term, Tuple};
use crate::store::{Snapshot, relabel};

/// An endpoint and a query.
type Request = (String, String);

/// The outcome of each request so far.
pub(super) type Replies = RefCell<HashMap<Request, Result<Reply>>>;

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

/// The replies to one poll that had blank nodes.
pub(super) type BlankReplies = Vec<(Request, Reply)>;

/// The requests of one poll. Each reply's blank nodes are named after those of its counterpart in the last poll, so that
/// new labels alone are no change. Any one-to-one renaming is right, so each earlier reply lends its names only once.
pub(super) struct PolledServices<'a> {
    config: &'a Config,
    budget: &'a Budget,
    earlier: RefCell<BlankReplies>,
    current: RefCell<BlankReplies>,
}

impl<'a> PolledServices<'a> {
    pub(super) fn new(config: &'a Config, budget: &'a Budget, earlier: BlankReplies) -> Self {
        Self { config, budget, earlier: earlier.into(), current: RefCell::default() }
    }

    pub(super) fn into_replies(self) -> BlankReplies {
        self.current.into_inner()
    }

    /// The reply to the same request, or else, since bindings may have changed, one with the same columns.
    fn take_counterpart(&self, request: &Request, reply: &Solutions) -> Option<Reply> {
        let mut earlier = self.earlier.borrow_mut();
        let is_similar = |((endpoint, _), old): &(Request, Reply)| {
            *endpoint == request.0 && old.variables.iter().all(|name| reply.variables.contains(name))
        };
        let same = earlier.iter().position(|(old, _)| old == request);
        same.or_else(|| earlier.iter().position(is_similar)).map(|place| earlier.remove(place).1)
    }
}

impl Remote for PolledServices<'_> {
    fn select(&self, endpoint: &str, query: &str) -> Result<Reply, Halt> {
        let Config { outbound, limits, poll_interval, .. } = self.config;
        let mut reply = outbound.poll(endpoint, query, limits, *poll_interval)?;
        if !reply.rows.iter().any(has_blank_node) {
            return Ok(Arc::new(reply));
        }
        let request = (endpoint.to_owned(), query.to_owned());
        if let Some(earlier) = self.take_counterpart(&request, &reply) {
            let mut quads = as_quads(&reply);
            relabel(&mut quads, &as_quads(&earlier), &Snapshot::default(), self.budget)?;
            let values =
                reply.rows.iter_mut().filter(|row| has_blank_node(row)).flat_map(|row| row.iter_mut().flatten());
            for (value, Quad([_, _, renamed, _])) in values.zip(quads) {
                *value = renamed;
            }
        }
        let reply = Arc::new(reply);
        self.current.borrow_mut().push((request, Arc::clone(&reply)));
        Ok(reply)
    }
}

fn has_blank_node(row: &Tuple) -> bool {
    row.iter().flatten().any(Term::has_blank_node)
}

/// A quad for each value in the rows that have blank nodes, in order: the row, the variable and the value.
fn as_quads(reply: &Solutions) -> Vec<Quad> {
    let variables: Vec<_> = reply.variables.iter().map(|name| Term::iri(name)).collect();
    let mut quads = Vec::new();
    for row in reply.rows.iter().filter(|row| has_blank_node(row)) {
        let node = Term::fresh_blank();
        quads.extend(variables.iter().zip(row).filter_map(|(variable, value)| {
            Some(Quad([node.clone(), variable.clone(), value.clone()?, Term::default_graph().clone()]))
        }));
    }
    quads
}
