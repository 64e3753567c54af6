//! The documents of a LOAD.

use std::io::Read;

use reqwest::header::ACCEPT;
use url::Url;

use super::{Outbound, failure, media_type};
use crate::limits::Limits;
use crate::rdf::{Quad, Reading, Syntax, Term, Unpacker, format_of, xml_charset};
use crate::{Error, Result};

pub(crate) const RDF_TYPES: &str = "application/n-triples, text/turtle, application/rdf+xml;q=0.8, application/ld+json;q=0.5, text/html;q=0.2, */*;q=0.1";

impl Outbound {
    /// Fetches the RDF file at `iri`. Its triples go to `graph`; it may name other graphs only if that is the default.
    pub(crate) fn load(&self, iri: &str, graph: &Term, limits: &Limits) -> Result<Vec<Quad>> {
        let response = self.send(iri, limits.update_time, |client, url| client.get(url).header(ACCEPT, RDF_TYPES))?;
        let (media_type, url) = (media_type(&response).to_owned(), response.url().clone());
        self.read_rdf((response, &media_type, &url), iri, graph, limits).map_err(|error| failure(iri, error))
    }

    /// Reads the answer to a request for `iri`, given its body, its media type and where it came from.
    pub(crate) fn read_rdf(
        &self,
        (body, media_type, url): (impl Read, &str, &Url),
        iri: &str,
        graph: &Term,
        limits: &Limits,
    ) -> Result<Vec<Quad>> {
        // A download is often redirected to an address that no longer has the file's name.
        let whole_format = format_of(media_type, url.path()).or_else(|| format_of("", iri));
        let whole_format = match Syntax::of(media_type, url.path()) {
            Some(page) if page.is_page() && format_of("", iri).is_none() => Some(page),
            _ => whole_format.map(Syntax::Rdf),
        };
        let (contexts, mut quads) = (self.context_loader(), Vec::new());
        let unpacked = Unpacker::new(limits.body).unpack(body, url.path(), &mut |input, member| {
            let (format, charset, subject) = match member {
                Some(name) => (Syntax::of("", name), None, format!("\"{name}\" in the archive")),
                None => (whole_format, xml_charset(media_type), format!("its content type \"{media_type}\"")),
            };
            let reading = Reading {
                base: Some(url.as_str()),
                allow_named_graphs: graph.is_default_graph(),
                charset,
                contexts: Some(&contexts),
                ..Reading::new(format.ok_or_else(|| Error::Remote(format!("{subject} is not an RDF format")))?, graph)
            };
            let about = |error| if member.is_some() { Error::Remote(format!("{subject}: {error}")) } else { error };
            let mut more = reading.document(input).map_err(about)?;
            // Servers answer with a page when they want a login, or have an error.
            if more.is_empty() && reading.format.is_page() {
                return Err(Error::Remote(format!("{subject} is that of a web page, and the page holds no data")));
            }
            quads.append(&mut more);
            Ok(())
        });
        unpacked.map(|()| quads)
    }
}
