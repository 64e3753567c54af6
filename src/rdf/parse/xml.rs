//! What must hold of an XML document before Oxigraph's RDF/XML parser sees it.

use std::collections::HashMap;
use std::io::{self, Read};

use quick_xml::events::Event;

use super::position::Position;
use super::{MAX_DEPTH, allowed_expansion, expands_too_far, nested_too_deeply};
use crate::{Error, Result};

/// The parser compares each attribute with all before it, and searches every namespace in scope for each name.
const MAX_ATTRIBUTES: usize = 2048;

/// XML reads CRLF and a lone CR as LF, which the parser does not: <https://www.w3.org/TR/xml/#sec-line-ends>.
pub(super) fn normalize_line_ends(document: &mut Vec<u8>) {
    let mut previous = 0;
    document.retain_mut(|byte| {
        let follows_return = std::mem::replace(&mut previous, *byte) == b'\r';
        if *byte == b'\r' {
            *byte = b'\n';
            return true;
        }
        !(follows_return && *byte == b'\n')
    });
}

/// Refuses a document that is cut short, nested too deeply, or whose entities expand too far.
pub(super) fn check(document: &[u8]) -> Result<()> {
    let invalid = |offset: u64, cause: &dyn std::fmt::Display| {
        let place = Position::default().after(document.get(..offset as usize).unwrap_or(document));
        Error::Syntax(format!("invalid RDF/XML at {place}: {cause}"))
    };
    let mut reader = quick_xml::Reader::from_reader(document);
    let mut entities = Entities::default();
    // For each open element, the attributes of it and of those around it.
    let mut open: Vec<usize> = Vec::new();
    loop {
        let event = reader.read_event().map_err(|error| invalid(reader.error_position(), &error))?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let attributes = open.last().unwrap_or(&0) + tag.attributes().with_checks(false).count();
                if attributes > MAX_ATTRIBUTES {
                    let cause = format!("an element and those around it have more than {MAX_ATTRIBUTES} attributes");
                    return Err(Error::TooLarge(cause));
                }
                open.extend(matches!(event, Event::Start(_)).then_some(attributes));
                entities.expand(tag);
            }
            Event::End(_) => _ = open.pop(),
            Event::Text(text) => _ = entities.expand(text),
            Event::DocType(declarations) => entities.declare(&String::from_utf8_lossy(declarations)),
            Event::Eof if !open.is_empty() => {
                return Err(invalid(reader.buffer_position(), &"an element is never closed"));
            }
            Event::Eof => return Ok(()),
            _ => {}
        }
        if open.len() > MAX_DEPTH {
            return Err(nested_too_deeply());
        }
        if entities.expanded > allowed_expansion(document.len()) {
            return Err(expands_too_far());
        }
    }
}

/// The lengths that entities would expand to, found without expanding them.
#[derive(Default)]
struct Entities {
    lengths: HashMap<Vec<u8>, usize>,
    expanded: usize,
}

impl Entities {
    fn declare(&mut self, doctype: &str) {
        for declaration in doctype.split("<!ENTITY").skip(1) {
            let declaration = declaration.trim_start().trim_start_matches('%').trim_start();
            if let Some((name, value)) = declaration.split_once(|character: char| character.is_ascii_whitespace()) {
                let length = self.expand(value.as_bytes()).saturating_add(value.len());
                self.lengths.insert(name.into(), length);
            }
        }
    }

    /// Counts, and returns, the bytes that the references in `text` stand for.
    fn expand(&mut self, text: &[u8]) -> usize {
        if self.lengths.is_empty() {
            return 0;
        }
        let names = text.split(|&byte| byte == b'&').skip(1).filter_map(|rest| rest.split(|&byte| byte == b';').next());
        let length = names.filter_map(|name| self.lengths.get(name).copied()).fold(0, usize::saturating_add);
        self.expanded = self.expanded.saturating_add(length);
        length
    }
}

/// Yields no more than a tag at a time, so that the place reached is that of the tag being parsed.
pub(super) struct TagByTag<'a>(pub(super) &'a [u8]);

impl Read for TagByTag<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fitting = &self.0[..self.0.len().min(buffer.len())];
        let count = memchr::memchr(b'>', fitting).map_or(fitting.len(), |end| end + 1);
        self.0.read(&mut buffer[..count])
    }
}
