//! A source that harvests sites: it crawls them, extracts each page's data, and publishes that as the page's graph.

mod content;
mod definition;
mod digest;
mod filter;
mod frontier;
mod host;
mod page;
mod publish;
mod report;
mod sitemap;
mod uuids;
mod visit;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use indexmap::IndexMap;
use parking_lot::Mutex;
use reqwest::header::HeaderValue;
use serde::{Deserialize, Serialize};
use url::Url;

pub(crate) use self::definition::CrawlDefinition;
use self::definition::{Plan, normalised};
use self::frontier::{Frontier, Role, Stop};
use self::host::{Host, ROBOT};
pub(super) use self::page::forget_pages;
use self::page::{Findings, Outcome, Page, Pages};
use self::publish::Unread;
pub(super) use self::report::Report;
use super::credentials::credentials;
use super::task::Source;
use crate::broker::{Config, NamedShapes};
use crate::metrics::METRICS;
use crate::rdf::Quad;
use crate::remote::Credentials;
use crate::schedule::now;
use crate::shapes::Shapes;
use crate::work::{self, Size};
use crate::{Error, Result, json};

const HOSTS_AT_ONCE: usize = 8;
const SITEMAPS_KEPT: usize = 32;

/// What a source keeps of its crawl beside the pages.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CrawlProgress {
    /// How many runs have begun.
    runs: u64,
    /// The run that has not ended. After a restart it carries on.
    pub current: Option<Begun>,
    /// How many statements there were before the last run, if that was stopped for what it would remove.
    stopped_at: Option<usize>,
    /// The sitemaps that each site's robots.txt last named.
    sitemaps: BTreeMap<String, Vec<String>>,
    /// The times until which hosts have asked to be left alone.
    pauses: BTreeMap<String, i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Begun {
    recipe: String,
    /// How many statements the crawl's graphs had.
    statements: usize,
}

/// One run.
struct Crawl {
    source: Arc<Source>,
    plan: Plan,
    shapes: Option<Arc<Shapes>>,
    number: u64,
    /// A tag of all that decides what is made of a page.
    recipe: String,
    user_agent: HeaderValue,
    credentials: Credentials,
    pages: Pages,
    hosts: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Host>>>>,
    /// The changes that are put off until the end.
    late: Mutex<IndexMap<String, (Page, Vec<Quad>)>>,
}

/// Makes a run, or the rest of one. Its report is in the source's status meanwhile.
pub(super) async fn run(source: &Arc<Source>, definition: &CrawlDefinition) -> Result<()> {
    source.status.lock().crawling = Some(Report::default());
    let mut crawl = Crawl::new(source, definition).await?;
    let unfinished = source.status.lock().progress.crawl.current.clone().filter(|it| it.recipe == crawl.recipe);
    crawl.number += u64::from(unfinished.is_none());
    let crawl = Arc::new(crawl);
    let before = match unfinished {
        Some(begun) => begun.statements,
        None => crawl.begin().await?,
    };
    let (unread, fault) = crawl.explore().await?;
    let total = crawl.in_background(Crawl::total).await?;
    crawl.finish(unread, [before, total]).await?;
    fault.map_or(Ok(()), |fault| Err(Error::Remote(format!("the crawl could read none of its starts: {fault}"))))
}

/// The shapes that filter the pages, and their tag.
async fn named_shapes(source: &Source) -> Result<Option<(Arc<Shapes>, String)>> {
    let Some(name) = &source.stored.definition.shapes else { return Ok(None) };
    let (writer, registry) = (&source.assignment.writer, &source.assignment.registry);
    match NamedShapes::get(writer, registry, &source.owner()?, name).await {
        // A 404 would say that the source is missing.
        Err(Error::NotFound(cause)) => Err(Error::Invalid(cause)),
        found => found.map(Some),
    }
}

impl Crawl {
    async fn new(source: &Arc<Source>, definition: &CrawlDefinition) -> Result<Self> {
        let (stored, writer) = (&source.stored, &source.assignment.writer);
        let plan = definition.plan(&writer.config)?;
        plan.check(&source.owner()?, &writer.config)?;
        let (shapes, shapes_tag) = named_shapes(source).await?.unzip();
        let contact = plan.contact.as_ref().map(|contact| format!(" (+{contact})")).unwrap_or_default();
        let user_agent = format!("{ROBOT}/{}{contact}", env!("CARGO_PKG_VERSION"));
        Ok(Self {
            source: Arc::clone(source),
            number: source.status.lock().progress.crawl.runs,
            recipe: json::tag(stored.id, &(definition, shapes_tag, env!("CARGO_PKG_VERSION"))),
            user_agent: user_agent.parse().map_err(|_| Error::Invalid("HTTP cannot carry the \"contact\"".into()))?,
            credentials: credentials(&plan.start[0], stored.definition.token.as_deref(), &stored.definition.headers)?,
            pages: Pages::new(writer, &source.assignment.name, stored.id),
            hosts: Mutex::default(),
            late: Mutex::default(),
            plan,
            shapes,
        })
    }

    /// Stores that this run has begun, and returns how many statements there are.
    async fn begin(self: &Arc<Self>) -> Result<usize> {
        let total = self.in_background(Self::total).await?;
        let statements = self.source.status.lock().progress.crawl.stopped_at.map_or(total, |it| it.min(total));
        self.change_progress(|progress| {
            (progress.runs, progress.current) = (self.number, Some(Begun { recipe: self.recipe.clone(), statements }));
            progress.pauses.retain(|_, until| *until > now());
        });
        self.source.store_progress().await.map(|()| statements)
    }

    async fn in_background<T: Send + 'static>(self: &Arc<Self>, job: fn(&Self) -> Result<T>) -> Result<T> {
        let crawl = Arc::clone(self);
        work::spawn(move || job(&crawl)).await
    }

    /// Visits all pages, and returns those that are to be forgotten. If the starts have led to none, it also says why.
    async fn explore(self: &Arc<Self>) -> Result<(Vec<Unread>, Option<String>)> {
        let (mut frontier, mut counted) = (Frontier::new(&self.plan), HashSet::default());
        self.plan.start.iter().try_for_each(|url| frontier.add(url.as_str(), Role::Start, 0))?;
        self.walk(&mut frontier, &mut counted).await?;
        let fault = self.report(|report| report.total_failure());
        let mut unread = self.in_background(Self::unread).await?;
        let (is_complete, has_failures) = self.report(|report| {
            report.incomplete = frontier.limit_met().or(report.incomplete.take()).or_else(|| fault.clone());
            (report.incomplete.is_none(), report.failed > 0)
        });
        if !is_complete {
            // Their absence proves nothing now, so the server is asked about them.
            let mut former = unread.iter().filter(|page| page.statements > 0).take(self.plan.max_pages);
            former.try_for_each(|page| frontier.add(&page.url, Role::Former, 0))?;
            self.walk(&mut frontier, &mut counted).await?;
            // The URLs of a trap must not pile up.
            unread.retain(|page| page.statements == 0 && !has_failures && !counted.contains(&page.url));
        }
        Ok((unread, fault))
    }

    /// Visits all that the frontier leads to, nearest first.
    async fn walk(self: &Arc<Self>, frontier: &mut Frontier<'_>, counted: &mut HashSet<String>) -> Result<()> {
        let (mut visits, mut sites) = (FuturesUnordered::new(), HashSet::default());
        loop {
            while visits.len() < HOSTS_AT_ONCE
                && let Some(stop) = frontier.take()
            {
                let is_new_site =
                    self.plan.reads_sitemaps && stop.role != Role::Former && sites.insert(stop.url.origin());
                visits.push(async move {
                    let chain = self.visit(&stop.url, stop.role).await;
                    (chain, if is_new_site { self.sitemaps(&stop.url).await } else { Vec::new() }, stop)
                });
            }
            self.report(|report| report.waiting = frontier.waiting + visits.len());
            let Some((chain, sitemaps, Stop { url, depth, role })) = visits.next().await else { return Ok(()) };
            frontier.release(&url);
            sitemaps.iter().try_for_each(|(url, role)| frontier.add(url.as_str(), *role, depth))?;
            for (url, page) in chain?.into_iter().filter(|(url, _)| counted.insert(url.to_string())) {
                let leads_on = matches!(page.outcome, Outcome::Read | Outcome::Failed);
                if leads_on || role != Role::LikelySitemap {
                    self.count(&url, &page);
                }
                if leads_on && role != Role::Former {
                    let Findings { links, sitemaps, .. } = &page.findings;
                    work::run_in_place(Size::items(links.len() + sitemaps.len()), || {
                        links.iter().try_for_each(|link| frontier.add(link, Role::Linked, depth + 1))?;
                        sitemaps.iter().try_for_each(|sitemap| frontier.add(sitemap, Role::Sitemap, depth + 1))
                    })?;
                }
            }
            tokio::task::yield_now().await;
        }
    }

    /// Those that a site's robots.txt names, or else those that it last named and the one at the usual place.
    async fn sitemaps(&self, site: &Url) -> Vec<(Url, Role)> {
        let Ok(rules) = self.rules(site).await else {
            self.report(|report| report.miss(|| format!("the robots.txt of <{site}> cannot be read")));
            return Vec::new();
        };
        let resolve = |reference: &str, role| Some((normalised(site.join(reference).ok()?), role));
        let origin = site.origin().ascii_serialization();
        if rules.sitemaps().is_empty() {
            let former = self.source.status.lock().progress.crawl.sitemaps.get(&origin).cloned().unwrap_or_default();
            let likely = former.iter().map(String::as_str).chain(["/sitemap.xml"]);
            return likely.filter_map(|it| resolve(it, Role::LikelySitemap)).collect();
        }
        let named: Vec<_> = rules.sitemaps().iter().filter_map(|it| resolve(it, Role::Sitemap)).collect();
        let usable = named.iter().filter(|(url, _)| self.plan.contains_sitemap(url));
        let kept = usable.take(SITEMAPS_KEPT).map(|(url, _)| url.to_string()).collect();
        self.change_progress(|progress| _ = progress.sitemaps.insert(origin, kept));
        named
    }

    fn count(&self, url: &Url, page: &Page) {
        METRICS.source_pages.inc();
        METRICS.source_page_failures.inc_by((page.outcome == Outcome::Failed).into());
        self.report(|report| report.count(url.as_str(), page));
    }

    fn config(&self) -> &Config {
        &self.source.assignment.writer.config
    }

    fn host(&self, name: &str) -> Arc<tokio::sync::Mutex<Host>> {
        Arc::clone(self.hosts.lock().entry(name.into()).or_default())
    }

    fn report<T>(&self, change: impl FnOnce(&mut Report) -> T) -> T {
        change(self.source.status.lock().crawling.get_or_insert_default())
    }

    fn change_progress(&self, change: impl FnOnce(&mut CrawlProgress)) {
        let mut status = self.source.status.lock();
        change(&mut status.progress.crawl);
        status.is_unstored = true;
    }

    fn pause(&self, host: &str, until: i64) {
        self.change_progress(|progress| _ = progress.pauses.insert(host.into(), until));
    }

    fn paused_until(&self, host: &str) -> i64 {
        self.source.status.lock().progress.crawl.pauses.get(host).copied().unwrap_or(0)
    }
}
