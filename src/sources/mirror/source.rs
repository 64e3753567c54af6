//! Fetching the pages of one stream.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use reqwest::StatusCode;
use reqwest::header::{ACCEPT, ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH};
use reqwest::header::{HeaderMap, HeaderValue};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::key::{Key, Sequence};
use super::message::Message;
use super::owner::Owner;
use super::page::{Document, Link, Outline, Page};
use super::stream::Stream;
use crate::Error;
use crate::broker::{Config, Writer};
use crate::capped::Capped;
use crate::formats::ldes::vocabulary::{PROFILE, tree};
use crate::rdf::{Messages, Quad, Reading, Term, announces_log, format_of, xml_charset};
use crate::remote::{Credentials, Fetched};

const TYPES: &str = "application/trig, application/n-quads;q=0.95, text/turtle;q=0.8, application/n-triples;q=0.7, \
                     application/ld+json;q=0.5";

/// About what a quad, or a link, costs to hold.
const BYTES_AN_ITEM: usize = 128;

/// Why a round ended early.
pub(super) struct Fault {
    pub error: Error,
    /// Whether it may pass without anyone mending anything.
    pub is_transient: bool,
    pub retry_after: Option<Duration>,
    /// Whether it is a 404.
    pub is_not_found: bool,
}

impl Fault {
    pub(super) fn at(url: &Url, cause: impl std::fmt::Display) -> Self {
        Error::Invalid(format!("<{url}> cannot be followed: {cause}")).into()
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self {
            is_transient: matches!(error, Error::Remote(_) | Error::Busy(_)),
            error,
            retry_after: None,
            is_not_found: false,
        }
    }
}

/// A page as it is now.
pub(super) enum Opened {
    Page(Page),
    Gone,
}

pub(super) enum Answer {
    Content(Document),
    Unchanged,
    Gone,
}

#[derive(Clone)]
pub(super) struct Source {
    pub writer: Writer,
    pub owner: Owner,
    pub root: Url,
    pub credentials: Credentials,
    pub zone: Option<String>,
    pub runtime: Handle,
    pub stop: CancellationToken,
}

impl Source {
    /// The root of a stream of LDES 2.0, as it is now.
    pub(super) fn root(&self) -> Result<(Arc<Stream>, Page), Fault> {
        self.root_in(self.fetch(&self.root, None)?, None)
    }

    /// `known` is the root as it was when all of its members had been read.
    pub(super) fn root_in(
        &self,
        answer: Answer,
        known: Option<&(Arc<Stream>, Outline)>,
    ) -> Result<(Arc<Stream>, Page), Fault> {
        let invalid = |cause| Fault::at(&self.root, cause);
        match (answer, known) {
            (Answer::Content(document), _) => {
                let first = document.messages.first().ok_or_else(|| invalid("it is empty".into()))?;
                let stream = Stream::described_in(first, self.zone.as_deref()).map_err(invalid)?;
                let from =
                    stream.has_implicit_order().then(|| Key { sequence: Some(Sequence::of(0)), ..Key::default() });
                let link = Link { url: self.root.clone(), from, until: None, is_immutable: false };
                let page = Page::new(document, &link, &stream).map_err(invalid)?;
                Ok((Arc::new(stream), page))
            }
            (Answer::Unchanged, Some((stream, outline))) => Ok((Arc::clone(stream), without_members(outline))),
            _ => Err(invalid("the stream is gone".into())),
        }
    }

    /// `known` is the page as it was when all of its members had been read.
    pub(super) fn open(&self, link: &Link, stream: &Stream, known: Option<&Outline>) -> Result<Opened, Fault> {
        if let Some(outline) = known.filter(|outline| outline.is_immutable) {
            return Ok(Opened::Page(without_members(outline)));
        }
        Ok(match (self.fetch(&link.url, known.and_then(|outline| outline.etag.as_deref()))?, known) {
            (Answer::Content(document), _) => {
                Opened::Page(Page::new(document, link, stream).map_err(|cause| Fault::at(&link.url, cause))?)
            }
            (Answer::Unchanged, Some(outline)) => {
                Opened::Page(without_members(&Outline { is_immutable: link.is_immutable, ..outline.clone() }))
            }
            _ => Opened::Gone,
        })
    }

    /// Fails if this many quads and links are too many to hold outside the store.
    pub(super) fn may_hold(&self, items: usize) -> Result<(), Fault> {
        let limit = self.writer.config.limits.request_memory;
        if items <= limit / BYTES_AN_ITEM {
            return Ok(());
        }
        Err(Error::OverBudget(format!("reading the stream needs more than {limit} bytes (--max-request-memory)"))
            .into())
    }

    pub(super) fn fetch(&self, url: &Url, etag: Option<&str>) -> Result<Answer, Fault> {
        self.owner.check_rights()?;
        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static(TYPES));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        headers.extend(etag.and_then(|etag| Some((IF_NONE_MATCH, etag.parse().ok()?))));
        let config = &self.writer.config;
        let fetching = config.outbound.get(url, headers, &self.credentials, config.limits.body);
        let fetched = self.runtime.block_on(self.stop.run_until_cancelled(fetching)).ok_or(Error::Stopping)??;
        match fetched.status {
            StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION => {
                parse(url, &fetched, config).map(Answer::Content).map_err(|cause| match cause {
                    // The host of a JSON-LD context may come back.
                    Error::Remote(_) => cause.into(),
                    _ => Fault::at(url, cause),
                })
            }
            StatusCode::NOT_MODIFIED if etag.is_some() => Ok(Answer::Unchanged),
            StatusCode::GONE => Ok(Answer::Gone),
            status => Err(Fault {
                is_transient: matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502 | 503 | 504),
                is_not_found: status == StatusCode::NOT_FOUND,
                retry_after: fetched.retry_after(),
                error: Error::Remote(format!("<{url}> answered {status}")),
            }),
        }
    }
}

fn without_members(outline: &Outline) -> Page {
    Page { outline: outline.clone(), members: Vec::new() }
}

fn parse(url: &Url, fetched: &Fetched, config: &Config) -> Result<Document, Error> {
    let media_type = fetched.header(CONTENT_TYPE).unwrap_or_default();
    let format = format_of(media_type, fetched.url.path())
        .ok_or_else(|| Error::Invalid(format!("its content type \"{media_type}\" is not an RDF format")))?;
    let input: Box<dyn Read> = match fetched.header(CONTENT_ENCODING) {
        Some(encoding) if encoding.eq_ignore_ascii_case("gzip") => {
            Box::new(Capped::new(MultiGzDecoder::new(fetched.body.as_slice()), config.limits.body))
        }
        _ => Box::new(fetched.body.as_slice()),
    };
    let (base, graph, is_log) = (Some(fetched.url.as_str()), Term::default_graph(), announces_log(media_type));
    let (charset, contexts) = (xml_charset(media_type), config.outbound.context_loader());
    let reading = Reading { base, is_log, charset, contexts: Some(&contexts), ..Reading::new(format, graph) };
    let mut reader = Messages::new(input, reading)?;
    let (mut pointers, pointing) = (Vec::new(), [tree::VIEW, tree::MEMBER, tree::RELATION].map(|it| Term::iri(it.iri)));
    let mut message = |quads: Vec<Quad>| {
        pointers.extend(quads.iter().filter(|quad| pointing.contains(&quad.0[1])).cloned());
        Message::new(quads)
    };
    let mut messages: Vec<_> = reader.by_ref().map(|quads| quads.map(&mut message)).collect::<Result<_, _>>()?;
    let mut directives = fetched.header(CACHE_CONTROL).unwrap_or_default().split(',');
    if !reader.is_log() {
        messages.retain(|whole| !whole.quads().is_empty());
    }
    Ok(Document {
        messages,
        names: [url, &fetched.url].map(|name| Term::iri(name.as_str())),
        etag: fetched.header(ETAG).map(Into::into),
        is_log: reader.is_log(),
        has_profile: media_type.contains(PROFILE),
        is_immutable: directives.any(|directive| directive.trim().eq_ignore_ascii_case("immutable")),
        pointers,
    })
}
