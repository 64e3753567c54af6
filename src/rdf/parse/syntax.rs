//! What can be read: the RDF formats, which can also be written, and web pages.

use oxigraph::io::RdfFormat;

use super::format_of;
use crate::rdf::unpacked_name;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Rdf(RdfFormat),
    Html,
    Xhtml,
}

impl From<RdfFormat> for Syntax {
    fn from(format: RdfFormat) -> Self {
        Self::Rdf(format)
    }
}

impl Syntax {
    /// As [`format_of`]. What is named as an RDF file is one even if it is labelled as a page, so that an error page
    /// in its place does not pass for data.
    pub fn of(media_type: &str, file_name: &str) -> Option<Self> {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let name = unpacked_name(file_name).unwrap_or(file_name).to_ascii_lowercase();
        let page = match (essence.as_str(), name.rsplit_once('.').map(|(_, extension)| extension)) {
            ("application/xhtml+xml", _) => Some(Self::Xhtml),
            ("text/html", _) | (_, Some("html" | "htm")) => Some(Self::Html),
            (_, Some("xhtml")) => Some(Self::Xhtml),
            _ => None,
        };
        let label =
            if page.is_some() && matches!(&*essence, "application/xhtml+xml" | "text/plain") { "" } else { media_type };
        format_of(label, file_name).map(Self::Rdf).or(page)
    }

    pub fn name(self) -> &'static str {
        if let Self::Rdf(format) = self { format.name() } else { "HTML" }
    }

    pub fn is_page(self) -> bool {
        !matches!(self, Self::Rdf(_))
    }

    pub fn supports_datasets(self) -> bool {
        matches!(self, Self::Rdf(format) if format.supports_datasets())
    }

    /// Whether it may be in another encoding than UTF-8.
    pub fn has_charset(self) -> bool {
        self.is_page() || self == Self::Rdf(RdfFormat::RdfXml)
    }
}
