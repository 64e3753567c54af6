//! What is remembered of each URL. It is an entry of the metadata store, written in the commit of the page's graph.
//!
//! It has the page's links, so a page that is unchanged or fails still leads on. It has what the last visit did, so a run
//! that was killed walks through the entries that it has written, and so regains its place and its counts.

use serde::{Deserialize, Serialize};

use crate::broker::{MetadataEntry, Writer};
use crate::{Error, Result, json};

const PREFIX: &str = "crawled-page/";

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Outcome {
    /// It was loaded, or the server said that it is as it was.
    Read,
    /// 404 or 410.
    Gone,
    /// The crawl may not or cannot use it.
    #[default]
    Skipped,
    /// It leads to [`Page::redirect`].
    Moved,
    Failed,
}

/// What a visit has found in a page. It stays until another visit can read the page.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Findings {
    /// The [`super::Crawl::recipe`] by which it was read.
    pub recipe: String,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    /// Those in bounds.
    pub links: Vec<String>,
    pub sitemaps: Vec<String>,
    /// How many the crawl has put in its graph. With none, the graph is not the crawl's to clear.
    pub statements: usize,
    /// The [`super::digest`] of those.
    pub digest: u64,
    /// A tag of the set of their predicates.
    pub predicates: String,
    pub left_out: usize,
    /// The first few.
    pub violations: Vec<Violation>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Violation {
    pub subject: String,
    pub predicate: Option<String>,
    pub reason: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Page {
    /// The number of the run that last visited it. The members down to `findings` are about that visit.
    pub run: u64,
    pub outcome: Outcome,
    pub redirect: Option<String>,
    pub fault: Option<String>,
    /// How many runs in a row it has failed in.
    pub failures: u32,
    /// Whether a fault may hide links that are not known.
    pub may_hide_links: bool,
    pub added: usize,
    pub removed: usize,
    pub findings: Findings,
}

/// The pages of one source.
pub(super) struct Pages {
    writer: Writer,
    prefix: String,
}

impl Pages {
    pub(super) fn new(writer: &Writer, name: &str, id: u64) -> Self {
        Self { writer: writer.clone(), prefix: format!("{PREFIX}{name}/{id:x}/") }
    }

    pub(super) fn get(&self, url: &str) -> Result<Option<Page>> {
        let Some(packed) = self.writer.published.metadata.get(&[&self.prefix, url].concat()) else { return Ok(None) };
        let text = zstd::decode_all(&*packed).map_err(|error| Error::Storage(format!("a crawled page: {error}")))?;
        json::decode("a crawled page", &text).map(Some)
    }

    pub(super) fn urls(&self) -> Vec<String> {
        let keys = self.writer.published.metadata.keys_where(&self.prefix, |_| true);
        keys.into_iter().map(|mut key| key.split_off(self.prefix.len())).collect()
    }

    /// The links of a page mostly repeat one prefix, so the entry is compressed.
    pub(super) fn entry(&self, url: &str, page: Option<&Page>) -> Result<MetadataEntry> {
        let pack = |page| {
            let packed = zstd::bulk::compress(&json::encode(page)?, 1);
            packed.map(|it| bytes::Bytes::copy_from_slice(&it)).map_err(|error| Error::Internal(error.to_string()))
        };
        Ok(([&self.prefix, url].concat(), page.map(pack).transpose()?))
    }
}

/// Forgets the pages under a source's name, but for those of the source with the id `kept`. Their graphs stay.
pub(in crate::sources) async fn forget_pages(writer: &Writer, name: &str, kept: Option<u64>) -> Result<()> {
    let kept = kept.map(|id| Pages::new(writer, name, id).prefix);
    let is_stale = |key: &str| kept.as_ref().is_none_or(|kept| !key.starts_with(kept));
    for keys in writer.published.metadata.keys_where(&format!("{PREFIX}{name}/"), is_stale).chunks(1024) {
        writer.write(Vec::new(), keys.iter().map(|key| (key.clone(), None)).collect()).await?;
    }
    Ok(())
}
