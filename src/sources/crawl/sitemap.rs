//! Sitemaps and their indexes: <https://www.sitemaps.org/protocol.html>.

use quick_xml::events::Event;

use crate::{Error, Result};

/// What an XML document is.
#[derive(Clone, Copy)]
pub(super) enum Root {
    Sitemap,
    Rdf,
    Other,
}

/// Gives `add` each location of a sitemap, and whether that is another sitemap. Entities of a DTD are not expanded.
pub(super) fn read(document: &[u8], add: &mut dyn FnMut(&str, bool) -> Result<()>) -> Result<Root> {
    const MAX_DEPTH: usize = 32;
    let invalid = |cause: &dyn std::fmt::Display| Error::Syntax(format!("the sitemap is not valid XML: {cause}"));
    let mut reader = quick_xml::Reader::from_reader(document);
    let (mut depth, mut is_index, mut location) = (0, false, None::<String>);
    loop {
        match reader.read_event().map_err(|error| invalid(&error))? {
            Event::Start(tag) if depth == 0 => match tag.local_name().as_ref() {
                name @ (b"urlset" | b"sitemapindex") => (depth, is_index) = (1, name == b"sitemapindex"),
                b"RDF" => return Ok(Root::Rdf),
                _ => return Ok(Root::Other),
            },
            Event::Empty(tag) if depth == 0 => {
                return Ok(if tag.local_name().as_ref() == b"urlset" { Root::Sitemap } else { Root::Other });
            }
            Event::Start(_) if depth == MAX_DEPTH => return Err(invalid(&"it is nested too deeply")),
            // The locations of images and videos lie deeper.
            Event::Start(tag) => {
                depth += 1;
                location = (depth == 3 && tag.local_name().as_ref() == b"loc").then(String::new);
            }
            Event::Text(text) if let Some(location) = &mut location => {
                // An ampersand is often left as it is.
                location.push_str(&text.unescape().unwrap_or_else(|_| String::from_utf8_lossy(&text)));
            }
            Event::CData(text) if let Some(location) = &mut location => {
                location.push_str(&String::from_utf8_lossy(&text))
            }
            Event::End(_) if depth == 1 => return Ok(Root::Sitemap),
            Event::End(_) => {
                depth -= 1;
                location.take().map_or(Ok(()), |location| add(location.trim(), is_index))?;
            }
            Event::Eof if depth == 0 => return Ok(Root::Other),
            Event::Eof => return Err(invalid(&"it breaks off")),
            _ => {}
        }
    }
}
