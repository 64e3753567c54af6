//! The member `crawl` of a source, and the plan that follows from it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::broker::{Caller, Config};
use crate::rdf::{Markup, Term, as_iri};
use crate::sources::definition::Strings;
use crate::store::GraphSet;
use crate::{Error, Result, duration};

const MOST_PAGES: usize = 1_000_000;
const MOST_PREFIXES: usize = 1024;
const LONGEST_URL: usize = 2048;
/// A relative link that the server answers at any depth makes paths such as `/a/b/a/b/a/b/a/b`.
const MOST_REPEATS: usize = 3;

/// The predicate that Flanders' harvester and its consumers use.
const MU_UUID: &str = "http://mu.semte.ch/vocabularies/core/uuid";

/// The endings of files that hold no data and lead nowhere, and so are not asked for.
const MEDIA: [&str; 30] = [
    "avi", "css", "csv", "doc", "docx", "eot", "exe", "gif", "ico", "ics", "jpeg", "jpg", "js", "mov", "mp3", "mp4",
    "ods", "odt", "pdf", "png", "ppt", "pptx", "svg", "tiff", "webm", "webp", "woff2", "xls", "xlsx", "zip",
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct CrawlDefinition {
    start: Option<Strings>,
    within: Option<Strings>,
    exclude: Option<Strings>,
    sitemaps: Option<bool>,
    max_pages: Option<usize>,
    max_depth: Option<usize>,
    max_page_bytes: Option<usize>,
    max_removal: Option<f64>,
    delay: Option<String>,
    contact: Option<String>,
    extract: Option<Vec<Markup>>,
    uuid: Option<UuidChoice>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected true, false or the IRI of a predicate")]
enum UuidChoice {
    Usual(bool),
    Predicate(String),
}

/// A definition that has been checked, with its defaults.
pub(in crate::sources) struct Plan {
    pub start: Vec<Url>,
    pub(super) within: Vec<Url>,
    exclude: Vec<Url>,
    pub(super) reads_sitemaps: bool,
    pub(super) max_pages: usize,
    pub(super) max_depth: usize,
    pub(super) max_page_bytes: usize,
    pub(super) max_removal: f64,
    pub(super) delay: Duration,
    pub(super) contact: Option<String>,
    pub(super) extract: Vec<Markup>,
    pub(super) uuid: Option<Term>,
}

fn urls(member: &str, given: &Option<Strings>) -> Result<Vec<Url>> {
    let parse = |text: &String| {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        match url.map(normalised) {
            Some(url) if crate::secret_names::has_secret(&url) => {
                Err(format!("\"{member}\" is shown back, so give credentials in \"token\" or \"headers\""))
            }
            Some(url) if url.as_str().len() <= LONGEST_URL => Ok(url),
            _ => Err(format!("\"{member}\" has \"{text:.200}\", which is no HTTP URL of up to {LONGEST_URL} bytes")),
        }
    };
    match Strings::all(given) {
        all if all.len() > MOST_PREFIXES => Err(format!("\"{member}\" has more than {MOST_PREFIXES} URLs")),
        all => all.iter().map(parse).collect(),
    }
    .map_err(Error::Invalid)
}

/// The form in which a URL is compared, fetched, and taken as the name of a graph.
pub(super) fn normalised(mut url: Url) -> Url {
    url.set_fragment(None);
    Url::parse(&as_iri(url.as_str())).unwrap_or(url)
}

impl CrawlDefinition {
    pub(in crate::sources) fn plan(&self, config: &Config) -> Result<Plan> {
        let (start, mut within) = (urls("start", &self.start)?, urls("within", &self.within)?);
        if self.within.is_none() {
            within = start.iter().filter_map(|url| url.join("/").ok()).collect();
        }
        let uuid = match &self.uuid {
            None | Some(UuidChoice::Usual(false)) => None,
            Some(UuidChoice::Usual(true)) => Some(MU_UUID),
            Some(UuidChoice::Predicate(iri)) => Some(iri.as_str()),
        };
        let plan = Plan {
            start,
            within,
            exclude: urls("exclude", &self.exclude)?,
            reads_sitemaps: self.sitemaps.unwrap_or(true),
            max_pages: self.max_pages.unwrap_or(10_000),
            max_depth: self.max_depth.unwrap_or(100),
            max_page_bytes: self.max_page_bytes.unwrap_or(16 << 20).min(config.limits.body),
            max_removal: self.max_removal.unwrap_or(0.5),
            delay: duration::parse("delay", self.delay.as_deref().unwrap_or("PT0.1S"))?,
            contact: self.contact.clone(),
            extract: self.extract.clone().unwrap_or_else(|| Markup::ALL.into()),
            uuid: uuid.map(Term::iri),
        };
        let is_unfit = |contact: &String| {
            !(1..=200).contains(&contact.len())
                || contact.contains(|it| !(' '..='~').contains(&it) || "()\\".contains(it))
        };
        let fault = if plan.start.is_empty() {
            "\"start\" must be a URL, or an array of them".into()
        } else if !(1..=MOST_PAGES).contains(&plan.max_pages) {
            format!("\"maxPages\" must be from 1 to {MOST_PAGES}")
        } else if plan.max_page_bytes == 0 {
            "\"maxPageBytes\" must be at least 1".into()
        } else if !(0.0..=1.0).contains(&plan.max_removal) {
            "\"maxRemoval\" must be a share from 0 to 1".into()
        } else if plan.contact.as_ref().is_some_and(is_unfit) {
            "\"contact\" must be an address of up to 200 characters of ASCII, without brackets".into()
        } else if uuid.is_some_and(|iri| oxiri::Iri::parse(iri).is_err()) {
            "\"uuid\" must be true, false or the IRI of a predicate".into()
        } else {
            return Ok(plan);
        };
        Err(Error::Invalid(fault))
    }
}

impl Plan {
    /// Fails unless the broker may fetch all that is in bounds, and the owner may write its graphs.
    pub(in crate::sources) fn check(&self, owner: &Caller, config: &Config) -> Result<()> {
        let writable = &owner.rights().write;
        self.start.iter().chain(&self.within).try_for_each(|url| config.outbound.check(url.as_str()))?;
        self.start.iter().try_for_each(|url| owner.may_write(&Term::iri(url.as_str())))?;
        match self.within.iter().find(|prefix| !writable.covers(&GraphSet::new([], [prefix.to_string()]))) {
            Some(prefix) => {
                Err(Error::Forbidden(format!("this client may not write to all graphs that begin with <{prefix}>")))
            }
            None => Ok(()),
        }
    }

    /// Whether a page may be harvested.
    pub(super) fn contains(&self, url: &Url) -> bool {
        let has_prefix = |prefixes: &[Url]| prefixes.iter().any(|prefix| url.as_str().starts_with(prefix.as_str()));
        self.start.contains(url) || has_prefix(&self.within) && !has_prefix(&self.exclude) && is_sane(url)
    }

    /// A sitemap may lie anywhere on the sites of the crawl.
    pub(super) fn contains_sitemap(&self, url: &Url) -> bool {
        let is_on_site =
            |site: &Url| url.as_str().starts_with(&site[..url::Position::BeforePath]) && site.origin() == url.origin();
        self.start.iter().chain(&self.within).any(is_on_site) && is_sane(url)
    }
}

fn is_sane(url: &Url) -> bool {
    let segments: Vec<_> = url.path().split('/').collect();
    let is_repeated = |segment: &&str| {
        segment.parse::<u64>().is_err() && segments.iter().filter(|it| *it == segment).count() > MOST_REPEATS
    };
    let is_media =
        url.path().rsplit_once('.').is_some_and(|(_, it)| MEDIA.iter().any(|media| it.eq_ignore_ascii_case(media)));
    url.as_str().len() <= LONGEST_URL && !is_media && !segments.iter().any(is_repeated)
}
