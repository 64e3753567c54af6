//! What a run of a crawl has done so far.

use serde::{Deserialize, Serialize};

use super::page::{Outcome, Page, Violation};

/// How many faults and violations the newest run lists, and how many an older one keeps.
const LISTED: usize = 100;
const KEPT: usize = 5;

/// A page that has failed in this many runs in a row is taken to be broken, and no longer holds removals back.
pub(super) const PATIENCE: u32 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::sources) struct Report {
    /// The URLs that were visited. Each is one of the five kinds below.
    pub(super) pages: usize,
    changed: usize,
    unchanged: usize,
    gone: usize,
    skipped: usize,
    pub(super) failed: usize,
    /// The URLs that are known, and not visited yet.
    pub(super) waiting: usize,
    /// The pages whose graphs were removed, since nothing leads to them any more.
    pub(super) absent: usize,
    left_out: usize,
    /// Why the run may have missed pages.
    pub(super) incomplete: Option<String>,
    faults: Vec<Fault>,
    violations: Vec<Located>,
    #[serde(skip)]
    pub added: usize,
    #[serde(skip)]
    pub removed: usize,
}

#[derive(Clone, Serialize, Deserialize)]
struct Fault {
    url: String,
    error: String,
}

#[derive(Clone, Serialize, Deserialize)]
struct Located {
    url: String,
    #[serde(flatten)]
    violation: Violation,
}

impl Report {
    pub(super) fn count(&mut self, url: &str, page: &Page) {
        self.pages += 1;
        (self.added, self.removed) = (self.added + page.added, self.removed + page.removed);
        *match page.outcome {
            Outcome::Read if page.added + page.removed > 0 => &mut self.changed,
            Outcome::Read => &mut self.unchanged,
            Outcome::Gone => &mut self.gone,
            Outcome::Skipped | Outcome::Moved => &mut self.skipped,
            Outcome::Failed => &mut self.failed,
        } += 1;
        if let Some(error) = &page.fault {
            self.add_fault(url, error.clone());
        }
        if page.may_hide_links && page.failures < PATIENCE {
            self.miss(|| format!("<{url}> failed, and may lead to other pages"));
        }
        if page.outcome == Outcome::Read {
            self.left_out += page.findings.left_out;
            let listed = page.findings.violations.iter().take(LISTED - self.violations.len());
            self.violations.extend(listed.map(|it| Located { url: url.into(), violation: it.clone() }));
        }
    }

    /// Counts a page whose change was put off, and so was counted as unchanged.
    pub(super) fn count_late(&mut self, page: &Page) {
        (self.added, self.removed) = (self.added + page.added, self.removed + page.removed);
        if page.outcome == Outcome::Read {
            (self.changed, self.unchanged) = (self.changed + 1, self.unchanged.saturating_sub(1));
        }
    }

    pub(super) fn add_fault(&mut self, url: &str, error: String) {
        if self.faults.len() < LISTED {
            self.faults.push(Fault { url: url.into(), error });
        }
    }

    pub(super) fn miss(&mut self, cause: impl FnOnce() -> String) {
        self.incomplete.get_or_insert_with(cause);
    }

    /// The first fault, if no page has been read.
    pub(super) fn total_failure(&self) -> Option<String> {
        self.faults
            .first()
            .filter(|_| self.changed + self.unchanged == 0)
            .map(|Fault { url, error }| format!("<{url}>: {error}"))
    }

    pub(in crate::sources) fn shorten(&mut self) {
        self.faults.truncate(KEPT);
        self.violations.truncate(KEPT);
    }
}
