//! The commits of a crawl: one for each page, with the difference in its graph and with its entry.
//!
//! A change that takes much of a graph away is put off until the end of the run, when the whole loss is known.

use url::Url;

use super::page::{Findings, Outcome, Page};
use super::visit::is_fatal;
use super::{Crawl, digest};
use crate::broker::{MetadataEntry, Target, Update, Write};
use crate::rdf::{Quad, Term};
use crate::work::{self, Size};
use crate::{Error, Result};

pub(super) struct Unread {
    pub url: String,
    pub statements: usize,
}

impl Crawl {
    /// Whether the page's graph is still what the crawl has put there.
    pub(super) async fn is_intact(&self, url: &Url, known: &Findings) -> Result<bool> {
        let (snapshot, graph) = (self.source.assignment.writer.snapshot(), Term::iri(url.as_str()));
        if known.statements == 0 || known.statements != snapshot.len_of(graph.id()) {
            return Ok(known.statements == 0);
        }
        let stored = work::run(Size::items(known.statements), move || digest::of_stored(&snapshot, &graph));
        Ok(stored.await? == known.digest)
    }

    /// The statements in the graphs that the crawl has written. It blocks.
    pub(super) fn total(&self) -> Result<usize> {
        self.pages
            .urls()
            .iter()
            .try_fold(0, |sum, url| Ok(sum + self.pages.get(url)?.map_or(0, |it| it.findings.statements)))
    }

    /// The page, if its change has been put off.
    pub(super) fn put_off(&self, url: &str) -> Option<Page> {
        self.late.lock().get(url).map(|(page, _)| page.clone())
    }

    /// Stores a visit that leaves the page's graph alone.
    pub(super) async fn note(&self, url: &Url, page: Page) -> Result<Page> {
        self.commit(url.as_str(), None, self.pages.entry(url.as_str(), Some(&page))?).await.map(|_| page)
    }

    pub(super) async fn publish(&self, url: &Url, old: &Page, page: Page, quads: Vec<Quad>) -> Result<Page> {
        let before = old.findings.statements;
        if before == 0 && quads.is_empty() {
            return self.note(url, page).await;
        }
        if self.is_too_few(quads.len(), before) {
            self.late.lock().insert(url.to_string(), (page.clone(), quads));
            return Ok(page);
        }
        self.replace(url.as_str(), page, quads).await
    }

    fn is_too_few(&self, after: usize, before: usize) -> bool {
        before.saturating_sub(after) as f64 > self.plan.max_removal * before as f64
    }

    /// What the commit changed is known only after it, so that is stored in one more.
    async fn replace(&self, url: &str, mut page: Page, quads: Vec<Quad>) -> Result<Page> {
        [page.added, page.removed] = self.commit(url, Some(quads), self.pages.entry(url, Some(&page))?).await?;
        if page.added + page.removed > 0 {
            self.commit(url, None, self.pages.entry(url, Some(&page))?).await?;
        }
        Ok(page)
    }

    /// Returns how many statements were added and removed.
    async fn commit(&self, url: &str, quads: Option<Vec<Quad>>, entry: MetadataEntry) -> Result<[usize; 2]> {
        let writes = quads.map(|quads| Write::Replace(Target::Graph(Term::iri(url)), quads)).into_iter().collect();
        let update = Update::from_writes(self.source.owner()?, writes, vec![entry]);
        self.source.assignment.writer.submit(update)?.await.map(|written| [written.added, written.removed])
    }

    /// The stored pages that this run has not come to, or whose data it has found no use for. It blocks.
    pub(super) fn unread(&self) -> Result<Vec<Unread>> {
        let mut unread = Vec::new();
        for url in self.pages.urls().into_iter().filter(|url| !self.late.lock().contains_key(url)) {
            let Some(Page { run, outcome, findings, .. }) = self.pages.get(&url)? else { continue };
            if run != self.number || findings.statements > 0 && matches!(outcome, Outcome::Skipped | Outcome::Moved) {
                unread.push(Unread { url, statements: findings.statements });
            }
        }
        Ok(unread)
    }

    /// Makes the changes that were put off, and removes the `absent` pages, unless too little of `before` would be left.
    pub(super) async fn finish(&self, absent: Vec<Unread>, [before, now]: [usize; 2]) -> Result<()> {
        let late = std::mem::take(&mut *self.late.lock());
        let mut lost: usize = absent.iter().map(|page| page.statements).sum();
        for (url, (_, quads)) in &late {
            lost += self.pages.get(url)?.map_or(0, |old| old.findings.statements.saturating_sub(quads.len()));
        }
        // What the run has added makes up for no loss, in this run or in those after it that find the same.
        let is_stopped = lost > 0 && self.is_too_few(now.min(before).saturating_sub(lost), before);
        self.change_progress(|progress| progress.stopped_at = is_stopped.then_some(before));
        if is_stopped {
            return Err(Error::Conflict(format!(
                "the run would remove most of the data, or more than \"maxRemoval\" allows: {lost} of {before} statements. It has \
                 stopped, and removed none of them. If the site is right, set \"maxRemoval\" to 1 for one run"
            )));
        }
        for (url, (page, quads)) in late {
            match self.replace(&url, page, quads).await {
                Ok(page) => self.report(|report| report.count_late(&page)),
                Err(error) => self.spare(&url, error)?,
            }
        }
        for Unread { url, statements } in absent {
            let has_data = statements > 0;
            match self.commit(&url, has_data.then(Vec::new), self.pages.entry(&url, None)?).await {
                Ok([_, removed]) => self.report(|report| {
                    (report.removed, report.absent) = (report.removed + removed, report.absent + usize::from(has_data));
                }),
                Err(error) => self.spare(&url, error)?,
            }
        }
        Ok(())
    }

    /// A graph whose change is refused stays as it is, and the next run tries again.
    fn spare(&self, url: &str, error: Error) -> Result<()> {
        if is_fatal(&error) {
            return Err(error);
        }
        self.report(|report| report.add_fault(url, error.to_string()));
        Ok(())
    }
}
