//! Bounds on what a page costs html5ever, which has none of its own.

use crate::rdf::parse::framing::MAX_TOKEN;
use crate::{Error, Result};

/// Browsers stop nesting at this depth.
pub(super) const MAX_DEPTH: usize = 512;

/// Each attribute of a tag is compared with all before it.
pub(super) const MAX_ATTRIBUTES: usize = 1024;

/// Long names of elements and attributes go into a table of a fixed size, which the whole process shares.
pub(super) const MAX_NAMES: usize = 65_536;

pub(super) fn too_deep() -> Error {
    Error::TooLarge(format!("the page is nested more than {MAX_DEPTH} elements deep"))
}

pub(super) fn too_many_attributes() -> Error {
    Error::TooLarge(format!("an element of the page has more than {MAX_ATTRIBUTES} attributes"))
}

pub(super) fn too_many_names() -> Error {
    Error::TooLarge(format!("the page has more than {MAX_NAMES} different names of elements and attributes"))
}

/// `parts` are nodes and attributes. Only copies can make them more than the bytes that were `read`.
pub(super) fn check_tree(parts: usize, steps: usize, read: usize) -> Result<()> {
    if parts > read + (64 << 10) || steps > 64 * read + (16 << 20) {
        return Err(Error::TooLarge("the page leaves so many elements open that it is too costly to parse".into()));
    }
    Ok(())
}

/// Where in a tag the tokenizer may be: <https://html.spec.whatwg.org/multipage/parsing.html#tag-name-state>.
#[derive(Clone, Copy)]
enum Place {
    TagName,
    BeforeName,
    Name,
    AfterName,
    BeforeValue,
    DoubleQuoted,
    SingleQuoted,
    Unquoted,
}

/// Counts the attributes of a tag that the tokenizer has not finished, and so has not shown to anyone.
///
/// Where the tag began is not known, so every `<` may have begun it. The count is then never too low.
#[derive(Default)]
pub(super) struct LongToken {
    /// For each [`Place`], the most attributes of any tag that would be there now.
    counts: [Option<(Place, usize)>; 8],
    follows_bracket: bool,
    length: usize,
}

impl LongToken {
    pub(super) fn extend(&mut self, text: &str) -> Result<()> {
        self.length += text.len();
        if self.length > MAX_TOKEN {
            return Err(Error::TooLarge(format!("one tag or comment of the page is longer than {MAX_TOKEN} bytes")));
        }
        for byte in text.bytes() {
            let begun = (self.follows_bracket && byte.is_ascii_alphabetic()).then_some((Place::TagName, 0));
            self.follows_bracket = byte == b'<' || self.follows_bracket && byte == b'/';
            let going_on = std::mem::take(&mut self.counts).into_iter().flatten().filter_map(|it| step(it, byte));
            for (place, count) in going_on.chain(begun) {
                if count > MAX_ATTRIBUTES {
                    return Err(too_many_attributes());
                }
                let most = &mut self.counts[place as usize];
                *most = Some((place, most.map_or(count, |(_, other)| other.max(count))));
            }
        }
        Ok(())
    }
}

/// `None` once the tag has ended.
fn step((place, count): (Place, usize), byte: u8) -> Option<(Place, usize)> {
    use Place::{AfterName, BeforeName, BeforeValue, DoubleQuoted, Name, SingleQuoted, TagName, Unquoted};
    let is_space = byte.is_ascii_whitespace();
    let next = match (place, byte) {
        (DoubleQuoted, b'"') | (SingleQuoted, b'\'') => BeforeName,
        (DoubleQuoted | SingleQuoted, _) => place,
        (_, b'>') => return None,
        (TagName | BeforeName | Name | AfterName, b'/') => BeforeName,
        (TagName | BeforeName | Unquoted, _) if is_space => BeforeName,
        (Name | AfterName, _) if is_space => AfterName,
        (BeforeValue, _) if is_space => BeforeValue,
        (Name | AfterName, b'=') => BeforeValue,
        (BeforeName | AfterName, _) => return Some((Name, count + 1)),
        (BeforeValue, b'"') => DoubleQuoted,
        (BeforeValue, b'\'') => SingleQuoted,
        (BeforeValue, _) => Unquoted,
        (TagName | Name | Unquoted, _) => place,
    };
    Some((next, count))
}
