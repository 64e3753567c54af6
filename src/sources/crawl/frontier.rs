//! The URLs that wait for a visit: a queue for each host, so that a slow host holds up no other.

use std::collections::VecDeque;

use foldhash::HashSet;
use indexmap::IndexMap;
use url::Url;

use super::definition::Plan;
use crate::Result;
use crate::memory::Reservation;

/// How the crawl has come to a URL.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Start,
    Linked,
    /// An earlier run has harvested it, and this one has found no way to it.
    Former,
    Sitemap,
    /// `/sitemap.xml`, which the site has not said that it has.
    LikelySitemap,
}

pub(super) struct Stop {
    pub url: Url,
    pub role: Role,
    /// How many links lie between a start and it.
    pub depth: usize,
}

pub(super) struct Frontier<'a> {
    plan: &'a Plan,
    /// Each with whether one of its URLs is being visited.
    hosts: IndexMap<String, (VecDeque<Stop>, bool)>,
    seen: HashSet<Box<str>>,
    /// Those that are too deep, unless a shorter way leads to them.
    too_deep: HashSet<Box<str>>,
    /// How many count towards `maxPages`.
    admitted: usize,
    is_full: bool,
    pub waiting: usize,
    bytes: usize,
    room: Reservation,
}

pub(super) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

impl<'a> Frontier<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            hosts: IndexMap::new(),
            seen: HashSet::default(),
            too_deep: HashSet::default(),
            admitted: 0,
            is_full: false,
            waiting: 0,
            bytes: 0,
            room: Reservation::default(),
        }
    }

    pub(super) fn add(&mut self, url: &str, role: Role, depth: usize) -> Result<()> {
        if self.seen.contains(url) {
            return Ok(());
        }
        // The bounds may have changed since the link was stored.
        let is_in_bounds = |url: &Url| match role {
            Role::Start | Role::Linked | Role::Former => self.plan.contains(url),
            Role::Sitemap | Role::LikelySitemap => self.plan.contains_sitemap(url),
        };
        let Some(parsed) = Url::parse(url).ok().filter(is_in_bounds) else { return Ok(()) };
        let is_counted = !matches!(role, Role::LikelySitemap | Role::Former);
        if depth > self.plan.max_depth {
            if self.too_deep.len() <= self.plan.max_pages && self.too_deep.insert(url.into()) {
                self.bytes += url.len() + 32;
            }
        } else if self.admitted >= self.plan.max_pages && is_counted {
            self.is_full = true;
        } else {
            self.admitted += usize::from(is_counted);
            self.seen.insert(url.into());
            self.hosts.entry(host_of(&parsed).into()).or_default().0.push_back(Stop { url: parsed, role, depth });
            (self.waiting, self.bytes) = (self.waiting + 1, self.bytes + 2 * (url.len() + size_of::<Stop>()));
        }
        self.room.hold(self.bytes)
    }

    /// The next URL of a host that is idle. The host is busy until [`Self::release`].
    pub(super) fn take(&mut self) -> Option<Stop> {
        let (queue, is_busy) = self.hosts.values_mut().find(|(queue, is_busy)| !is_busy && !queue.is_empty())?;
        (*is_busy, self.waiting) = (true, self.waiting - 1);
        queue.pop_front()
    }

    pub(super) fn release(&mut self, url: &Url) {
        if let Some((_, is_busy)) = self.hosts.get_mut(host_of(url)) {
            *is_busy = false;
        }
    }

    /// The limit that has kept URLs out.
    pub(super) fn limit_met(&self) -> Option<String> {
        if self.is_full {
            return Some(format!("there are more than {} pages, which is \"maxPages\"", self.plan.max_pages));
        }
        let deep = self.too_deep.iter().filter(|url| !self.seen.contains(*url)).min()?;
        Some(format!("<{deep}> is more than {} links from a start, which is \"maxDepth\"", self.plan.max_depth))
    }
}
