//! The visit to one URL, and to those that it redirects to.

use std::sync::Arc;

use itertools::Itertools;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH};
use url::Url;

use super::Crawl;
use super::content::{self, Content, Kind};
use super::definition::normalised;
use super::frontier::{Role, host_of};
use super::host::{Request, Rules, refusal};
use super::page::{Findings, Outcome, Page};
use super::report::PATIENCE;
use crate::remote::redirection;
use crate::sources::status::shortened;
use crate::{Error, Result, work};

const MOST_REDIRECTS: usize = 10;

/// What one request has found.
enum Found {
    Content(Content),
    NotModified,
    Gone,
    /// A page that the crawl does not use, and why.
    Skipped(String),
    /// It redirects out of bounds, as the text says.
    Left(String),
    Redirect {
        target: Url,
        is_permanent: bool,
    },
}

/// Whether an error is the broker's, and ends the run, and not one page's.
pub(super) fn is_fatal(error: &Error) -> bool {
    matches!(error, Error::Stopping | Error::Unavailable(_) | Error::OutcomeUnknown(_) | Error::Storage(_))
}

impl Crawl {
    /// The rules of a URL's site.
    pub(super) async fn rules(&self, url: &Url) -> Result<Arc<Rules>> {
        self.host(host_of(url)).lock().await.rules(self, url).await
    }

    /// Returns the page at the URL, and after it those that it redirects to. What this run has visited is not fetched again.
    pub(super) async fn visit(self: &Arc<Self>, first: &Url, mut role: Role) -> Result<Vec<(Url, Page)>> {
        let (mut url, mut redirects) = (first.clone(), Vec::<(Url, Page, bool)>::new());
        let mut chain = loop {
            if let Some(chain) = self.recall(&url)? {
                break chain;
            }
            let old = self.pages.get(url.as_str())?.unwrap_or_default();
            let found = match self.fetch(&url, role, &old.findings).await {
                Ok(Found::Redirect { target, is_permanent }) => {
                    match self.check_redirect(&url, &target, role, &redirects) {
                        Ok(()) => {
                            // A site may send every address that it lacks to one of its pages.
                            if (role == Role::LikelySitemap
                                || role == Role::Sitemap && self.plan.start.contains(&target))
                                && self.plan.contains(&target)
                            {
                                role = Role::Linked;
                            }
                            redirects.push((std::mem::replace(&mut url, target), old, is_permanent));
                            continue;
                        }
                        // A page that has moved away for good is absent. So is a link to elsewhere that never was a page.
                        Err(Error::Forbidden(cause))
                            if role != Role::Start && (is_permanent || old.findings.is_empty()) =>
                        {
                            Ok(Found::Left(cause))
                        }
                        Err(error) => Err(error),
                    }
                }
                found => found,
            };
            let page = self.record(&url, role, old, found).await?;
            break vec![(url, page)];
        };
        for (url, old, is_permanent) in redirects.into_iter().rev() {
            let (Some((next, _)), Some((last, end))) = (chain.first(), chain.last()) else { break };
            let is_move = end.outcome != Outcome::Failed && (is_permanent || self.has_moved(&old, last, end));
            let page = if !is_move && !old.findings.is_empty() {
                self.failed(old, role, &Error::Remote(format!("it redirects to <{last}>, which does not replace it")))
            } else {
                Page { run: self.number, outcome: Outcome::Moved, findings: old.findings, ..Page::default() }
            };
            let page = self.note(&url, Page { redirect: Some(next.to_string()), ..page }).await?;
            chain.insert(0, (url, page));
        }
        Ok(chain)
    }

    /// Whether a temporary redirect from `old` to `end` is a move. Sites also send their visitors to a login, a notice or
    /// their home page, and those have data too. So `end` must have the same kind, or the redirect must last.
    fn has_moved(&self, old: &Page, last: &Url, end: &Page) -> bool {
        let (was, is) = (&old.findings, &end.findings);
        let is_alike = was.statements > 0 && was.predicates == is.predicates && !self.plan.start.contains(last);
        let could_replace = if was.statements > 0 { is.statements > 0 } else { !is.is_empty() };
        old.outcome == Outcome::Moved
            || end.outcome == Outcome::Read && could_replace && (is_alike || old.failures + 1 >= PATIENCE)
    }

    /// As [`Self::visit`], if this run has been at the URL.
    fn recall(&self, url: &Url) -> Result<Option<Vec<(Url, Page)>>> {
        let (mut chain, mut next) = (Vec::new(), Some(url.clone()));
        while let Some(url) = next.take().filter(|_| chain.len() <= MOST_REDIRECTS) {
            let page = self.put_off(url.as_str()).map_or_else(|| self.pages.get(url.as_str()), |it| Ok(Some(it)))?;
            if let Some(page) = page.filter(|page| page.run == self.number) {
                next = page.redirect.as_ref().and_then(|target| target.parse().ok());
                chain.push((url, page));
            }
        }
        Ok(Some(chain).filter(|chain| !chain.is_empty()))
    }

    fn check_redirect(&self, url: &Url, target: &Url, role: Role, earlier: &[(Url, Page, bool)]) -> Result<()> {
        let is_sitemap = matches!(role, Role::Sitemap | Role::LikelySitemap);
        if target == url || earlier.iter().any(|(url, ..)| url == target) {
            Err(Error::Invalid("it redirects in a loop".into()))
        } else if earlier.len() == MOST_REDIRECTS {
            Err(Error::Invalid(format!("it is the last of {MOST_REDIRECTS} redirects in a row, and redirects again")))
        } else if self.plan.contains(target) || is_sitemap && self.plan.contains_sitemap(target) {
            Ok(())
        } else {
            let host = self.config().outbound.check(target.as_str()).map_or(" and --allow-outbound", |()| "");
            Err(Error::Forbidden(format!("it redirects to <{target:.500}>, which is outside \"within\"{host}")))
        }
    }

    async fn fetch(self: &Arc<Self>, url: &Url, role: Role, known: &Findings) -> Result<Found> {
        let (rules, address) = (self.rules(url).await?, url.clone());
        if !work::spawn(move || Ok::<_, Error>(rules.allows(&address))).await? {
            return Ok(Found::Skipped("robots.txt disallows it".into()));
        }
        // An answer of 304 is right only while the graph is what this recipe made of the page.
        let is_intact = known.recipe == self.recipe && self.is_intact(url, known).await?;
        let validators = [(IF_NONE_MATCH, &known.etag), (IF_MODIFIED_SINCE, &known.last_modified)];
        let validators = validators.into_iter().filter(|_| is_intact);
        let headers: HeaderMap = validators.filter_map(|(name, it)| Some((name, it.as_ref()?.parse().ok()?))).collect();
        let is_conditional = !headers.is_empty();
        let wants = &|answer: &_| Kind::of(answer, url, role).is_some();
        let request = Request { url, headers, limit: self.plan.max_page_bytes, wants };
        let answer = self.host(host_of(url)).lock().await.get(self, request).await?;
        if let Some(target) = redirection(url, answer.status, &answer.headers).map(normalised) {
            let is_permanent = matches!(answer.status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT);
            return Ok(Found::Redirect { target, is_permanent });
        }
        let media_type = answer.header(CONTENT_TYPE).unwrap_or_default();
        let unusable = format!("it is no web page, RDF document or sitemap, but \"{media_type:.100}\"");
        let content = match (answer.status, Kind::of(&answer, url, role)) {
            (StatusCode::NOT_MODIFIED, _) if is_conditional => return Ok(Found::NotModified),
            (StatusCode::NOT_FOUND | StatusCode::GONE, _) => return Ok(Found::Gone),
            (StatusCode::OK, Some(kind)) => {
                let (crawl, url) = (Arc::clone(self), url.clone());
                work::spawn(move || content::read(&crawl, &url, kind, answer)).await?
            }
            (StatusCode::OK, None) => None,
            (status, _) => return Err(refusal(status)),
        };
        match content {
            Some(content) => Ok(Found::Content(content)),
            None if known.is_empty() => Ok(Found::Skipped(unusable)),
            None => Err(Error::Remote(unusable)),
        }
    }

    /// Commits what was found, or that nothing was.
    async fn record(&self, url: &Url, role: Role, old: Page, found: Result<Found>) -> Result<Page> {
        let visited = |outcome, findings| Page { run: self.number, outcome, findings, ..Page::default() };
        let skipped = |fault| Page { fault, ..visited(Outcome::Skipped, old.findings.clone()) };
        let is_asked_for = matches!(role, Role::Start | Role::Sitemap);
        let recorded = match found {
            // Its data stays as it was, and it leads both where it did and where it does now.
            Ok(Found::Content(Content { findings, quads: Err(error) })) => {
                let mut page = self.failed(old.clone(), role, &error);
                let links =
                    findings.links.into_iter().chain(page.findings.links).unique().take(self.plan.max_pages + 1);
                page.findings = Findings { links: links.collect(), etag: None, last_modified: None, ..page.findings };
                self.note(url, page).await
            }
            Ok(Found::Content(Content { findings, quads: Ok(quads) })) => {
                self.publish(url, &old, visited(Outcome::Read, findings), quads).await
            }
            Ok(Found::NotModified) => self.note(url, visited(Outcome::Read, old.findings.clone())).await,
            Ok(Found::Gone) => {
                let fault = is_asked_for.then(|| "the server does not have it".into());
                self.publish(url, &old, Page { fault, ..visited(Outcome::Gone, Findings::default()) }, Vec::new()).await
            }
            Ok(Found::Skipped(cause)) => self.note(url, skipped(is_asked_for.then_some(cause))).await,
            Ok(Found::Left(cause)) => self.note(url, skipped(Some(cause))).await,
            Ok(Found::Redirect { .. }) => Err(Error::Internal("a redirect was not followed".into())),
            Err(error) => Err(error),
        };
        match recorded {
            Err(error) if !is_fatal(&error) => self.note(url, self.failed(old, role, &error)).await,
            recorded => recorded,
        }
    }

    /// A page that fails keeps its data and its links.
    fn failed(&self, old: Page, role: Role, error: &Error) -> Page {
        let (run, is_known) = (self.number, !old.findings.is_empty());
        if role == Role::LikelySitemap && !is_known {
            return Page { run, ..Page::default() };
        }
        let is_lasting = matches!(error, Error::Invalid(_) | Error::Forbidden(_));
        Page {
            run,
            outcome: Outcome::Failed,
            fault: Some(shortened(&error.to_string())),
            failures: old.failures.saturating_add(1),
            may_hide_links: is_known || !is_lasting || matches!(role, Role::Start | Role::Sitemap),
            findings: old.findings,
            ..Page::default()
        }
    }
}

impl Findings {
    fn is_empty(&self) -> bool {
        self.statements == 0 && self.links.is_empty() && self.sitemaps.is_empty()
    }
}
