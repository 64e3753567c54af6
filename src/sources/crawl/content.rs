//! From an answer's body to the page's statements and links. This blocks, so it belongs off the reactor.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use foldhash::HashSet;
use indexmap::IndexSet;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use reqwest::header::{CONTENT_TYPE, DATE, ETAG, LAST_MODIFIED, LINK};
use url::Url;

use super::definition::{Plan, normalised};
use super::frontier::Role;
use super::host::{Answer, ROBOT};
use super::page::Findings;
use super::sitemap::{self, Root};
use super::{Crawl, digest, filter, uuids};
use crate::budget::Work;
use crate::capped::read_rest;
use crate::rdf::{Quad, Reading, Syntax, Term, WebPage, format_of, unpacked_name, xml_charset};
use crate::{Error, Result, json, memory};

const LONGEST_VALIDATOR: usize = 256;

/// The links of a page may take this many bytes, and so many more for each of its own.
const LINK_BYTES: [usize; 2] = [1 << 20, 4];

/// How to read a body.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Data(Syntax),
    /// A sitemap or RDF/XML, by its root element.
    Xml,
    /// A sitemap with a URL on each line.
    List,
}

impl Kind {
    /// Plain text, JSON and XML have types and endings in common with RDF, but on a site they are mostly something else.
    pub(super) fn of(answer: &Answer, url: &Url, role: Role) -> Option<Self> {
        let media_type = answer.header(CONTENT_TYPE).unwrap_or_default();
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let name = unpacked_name(url.path()).unwrap_or(url.path()).to_ascii_lowercase();
        let is_vague = matches!(&*essence, "text/plain" | "application/json" | "application/xml" | "text/xml");
        let is_unnamed = [".txt", ".json", ".xml"].iter().any(|it| name.ends_with(it));
        let syntax = Syntax::of(if is_vague { "" } else { media_type }, if is_unnamed { "" } else { &name });
        match (syntax, role) {
            (Some(_), Role::LikelySitemap) => None,
            (Some(syntax), Role::Sitemap) if syntax.is_page() => Some(Self::Xml),
            (Some(syntax), _) => Some(Self::Data(syntax)),
            _ if essence.ends_with("/xml") || name.ends_with(".xml") => Some(Self::Xml),
            (_, Role::Sitemap) => Some(if essence == "text/plain" { Self::List } else { Self::Xml }),
            _ => None,
        }
    }
}

pub(super) struct Content {
    pub findings: Findings,
    /// A page whose data cannot be read still has its links.
    pub quads: Result<Vec<Quad>>,
}

/// The links in bounds, each once. A page with more than a run can visit keeps just enough to show that.
struct Links<'a> {
    plan: &'a Plan,
    base: Url,
    found: [IndexSet<String>; 2],
    allowance: usize,
}

impl Links<'_> {
    fn add(&mut self, reference: &str, is_sitemap: bool) -> Result<()> {
        let too_many = || Error::TooLarge("its links, once resolved, are far longer than the page".into());
        let (found, before) = (&mut self.found[usize::from(is_sitemap)], self.allowance);
        if found.len() > self.plan.max_pages {
            return Ok(());
        }
        let Ok(url) = self.base.join(reference).map(normalised) else { return Ok(()) };
        self.allowance = before.checked_sub(url.as_str().len()).ok_or_else(too_many)?;
        if if is_sitemap { self.plan.contains_sitemap(&url) } else { self.plan.contains(&url) } {
            found.insert(url.into());
        }
        memory::claim_growth(self.allowance, before)
    }
}

/// `None` if it turns out to be of no use to a crawl.
pub(super) fn read(crawl: &Crawl, url: &Url, kind: Kind, mut answer: Answer) -> Result<Option<Content>> {
    let body = unpacked(answer.body.take().unwrap_or_default(), crawl.plan.max_page_bytes)?;
    let allowance = LINK_BYTES[0] + LINK_BYTES[1] * body.len();
    let mut links = Links { plan: &crawl.plan, base: url.clone(), found: Default::default(), allowance };
    for target in linked_data(&answer) {
        links.add(target, false)?;
    }
    let syntax = match kind {
        Kind::Data(syntax) => Some(syntax),
        Kind::List => String::from_utf8_lossy(&body).lines().try_for_each(|it| links.add(it, false)).map(|()| None)?,
        Kind::Xml => match sitemap::read(&body, &mut |location, is_sitemap| links.add(location, is_sitemap))? {
            Root::Sitemap => None,
            Root::Rdf => Some(RdfFormat::RdfXml.into()),
            Root::Other => return Ok(None),
        },
    };
    if syntax.is_some() && !crawl.plan.contains(url) {
        return Ok(None);
    }
    let (graph, contexts) = (Term::iri(url.as_str()), crawl.config().outbound.context_loader());
    let reading = |syntax| Reading {
        base: Some(url.as_str()),
        charset: answer.header(CONTENT_TYPE).and_then(xml_charset),
        contexts: Some(&contexts),
        ..Reading::new(syntax, &graph)
    };
    let mut quads = match syntax {
        None => Vec::new(),
        Some(_) if body.trim_ascii().is_empty() => return Err(Error::Remote("the page is empty".into())),
        Some(syntax) if !syntax.is_page() => reading(syntax).document(&*body)?,
        Some(syntax) => {
            let page = WebPage::parse(&body, reading(syntax))?;
            let found = page.links(ROBOT);
            let forbids = |word| forbids(&answer, &found.directives, word);
            links.base = found.base.and_then(|base| url.join(base).ok()).unwrap_or(links.base);
            if !forbids("nofollow") {
                found.targets.iter().filter(|it| !it.starts_with('#')).try_for_each(|it| links.add(it, false))?;
            }
            match if forbids("noindex") { Ok(Vec::new()) } else { page.statements(&crawl.plan.extract) } {
                Ok(quads) => quads,
                Err(error) => {
                    let [links, _] = links.found.map(Vec::from_iter);
                    return Ok(Some(Content {
                        findings: Findings { links, ..Findings::default() },
                        quads: Err(error),
                    }));
                }
            }
        }
    };
    // Whatever graphs a document names, it writes only to its own.
    let mut distinct = HashSet::default();
    memory::claim(2 * size_of_val(quads.as_slice()))?;
    quads.retain_mut(|quad| {
        quad.0[3] = graph.clone();
        distinct.insert([0, 1, 2].map(|place| quad.0[place].id()))
    });
    let [links, sitemaps] = links.found.map(Vec::from_iter);
    let (etag, last_modified) = validators(&answer);
    let mut findings =
        Findings { recipe: crawl.recipe.clone(), etag, last_modified, links, sitemaps, ..Findings::default() };
    if let Some(shapes) = crawl.shapes.as_ref().filter(|_| !quads.is_empty()) {
        filter::filter(&mut quads, shapes, &crawl.config().budget(Work::Update), &mut findings)?;
    }
    if let Some(predicate) = &crawl.plan.uuid {
        uuids::add(&mut quads, predicate, &graph)?;
    }
    (findings.statements, findings.digest) = (quads.len(), digest::of(&quads));
    let predicates = quads.iter().map(|quad| &quad.0[1]).unique().map(Term::to_string);
    findings.predicates = json::tag(0, &predicates.sorted().collect_vec());
    Ok(Some(Content { findings, quads: Ok(quads) }))
}

/// A file that is compressed may be compressed again for its transfer.
fn unpacked(mut body: Vec<u8>, limit: usize) -> Result<Vec<u8>> {
    for _ in 0..2 {
        if body.len() <= limit && body.starts_with(&[0x1F, 0x8B]) {
            let packed = std::mem::take(&mut body);
            read_rest(MultiGzDecoder::new(&*packed).take(limit as u64 + 1), &mut body)?;
        }
    }
    if body.len() > limit {
        return Err(Error::TooLarge(format!(
            "it is larger than {limit} bytes; \"maxPageBytes\" and --max-body set the limit"
        )));
    }
    Ok(body)
}

/// The targets of `Link` headers that have an RDF type.
fn linked_data(answer: &Answer) -> impl Iterator<Item = &str> {
    let lists = answer.headers.get_all(LINK).into_iter().filter_map(|value| value.to_str().ok());
    let links = lists.flat_map(|list| list.split('<')).filter_map(|link| link.split_once('>'));
    let is_data = |parameters: &str| {
        let media_type = crate::rdf::parse::parameter(parameters.trim_end_matches([',', ' ']), "type");
        media_type.is_some_and(|it| it != "application/json" && format_of(it, "").is_some())
    };
    links.filter(move |(_, parameters)| is_data(parameters)).map(|(target, _)| target)
}

/// Whether `X-Robots-Tag` or the page's `meta` elements have this word for us.
fn forbids(answer: &Answer, directives: &[&str], word: &str) -> bool {
    let headers = answer.headers.get_all("x-robots-tag").into_iter().filter_map(|value| value.to_str().ok());
    let is_directive = |name: &str| ["max-", "unavailable_"].iter().any(|it| name.to_ascii_lowercase().starts_with(it));
    let for_us = headers.filter_map(|list| match list.split_once(':') {
        Some((robot, rest)) if !robot.contains(',') && !is_directive(robot) => {
            robot.trim().eq_ignore_ascii_case(ROBOT).then_some(rest)
        }
        _ => Some(list),
    });
    let mut words = for_us.chain(directives.iter().copied()).flat_map(|list| list.split(','));
    words.any(|it| it.trim().eq_ignore_ascii_case(word) || it.trim().eq_ignore_ascii_case("none"))
}

/// A time of change is of no use if the page could change again within its second.
fn validators(answer: &Answer) -> (Option<String>, Option<String>) {
    let time = |name| httpdate::parse_http_date(answer.header(name)?).ok();
    let sent = time(DATE).unwrap_or_else(|| std::time::SystemTime::now() - std::time::Duration::from_secs(1));
    let changed = time(LAST_MODIFIED).filter(|&changed| changed < sent).and(answer.header(LAST_MODIFIED));
    (answer.header(ETAG).filter(|it| it.len() <= LONGEST_VALIDATOR).map(Into::into), changed.map(Into::into))
}
