//! Functions on strings: <https://www.w3.org/TR/sparql11-query/#func-strings>.

use super::arithmetic::Rounding;
use super::{Outcome, Value, allow_string, or_error};

/// The texts of two compatible arguments, and the first one's language tag.
pub(super) fn compatible<'a>(left: &'a Value<'_>, right: &'a Value<'_>) -> Option<(&'a str, &'a str, Option<&'a str>)> {
    let ((text, language), (part, part_language)) = (left.string()?, right.string()?);
    (part_language.is_none() || part_language == language).then_some((text, part, language))
}

/// STRBEFORE or STRAFTER. Without a match the result has no language tag.
pub(super) fn beside(left: &Value<'_>, right: &Value<'_>, before: bool) -> Option<Value<'static>> {
    let (text, part, language) = compatible(left, right)?;
    Some(match text.split_once(part) {
        Some((head, tail)) => Value::tagged(if before { head } else { tail }, language),
        None => Value::String(String::new()),
    })
}

pub(super) fn concat(arguments: &[Value<'_>]) -> Outcome<Value<'static>> {
    let mut language = arguments.first().and_then(Value::language);
    let mut length = 0_usize;
    for argument in arguments {
        let (text, tag) = or_error!(argument.string());
        language = language.filter(|_| tag == language);
        length = length.saturating_add(text.len());
    }
    allow_string(length)?;
    let mut joined = String::with_capacity(length);
    joined.extend(arguments.iter().map(Value::text));
    Ok(Some(Value::tagged(joined, language)))
}

/// Positions count characters from 1 and are rounded, as in `fn:substring`.
pub(super) fn substring(source: &Value<'_>, start: &Value<'_>, length: Option<&Value<'_>>) -> Option<Value<'static>> {
    let rounded = |value: &Value<'_>| Some(Rounding::Nearest.on_double(value.number()?.to_double()));
    let (text, language) = source.string()?;
    let start = rounded(start)?;
    let end = match length {
        Some(length) => start + rounded(length)?,
        None => f64::INFINITY,
    };
    let first = start.max(1.0);
    // These casts saturate, and turn NaN into 0.
    let (skipped, taken) = ((first - 1.0) as usize, if start.is_nan() { 0 } else { (end - first) as usize });
    let rest = &text[bytes_in(text, skipped)..];
    Some(Value::tagged(&rest[..bytes_in(rest, taken)], language))
}

/// The length of the first so many characters.
fn bytes_in(text: &str, characters: usize) -> usize {
    text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
}

/// Basic filtering: <https://www.rfc-editor.org/rfc/rfc4647#section-3.3.1>.
pub(super) fn language_matches(tag: &str, range: &str) -> bool {
    if range == "*" {
        return !tag.is_empty();
    }
    tag.split_at_checked(range.len())
        .is_some_and(|(head, rest)| head.eq_ignore_ascii_case(range) && (rest.is_empty() || rest.starts_with('-')))
}

/// UCASE or LCASE.
pub(super) fn recase(value: &Value<'_>, change: fn(&str) -> String) -> Option<Value<'static>> {
    let (text, language) = value.string()?;
    Some(Value::tagged(change(text), language))
}

/// A string in the case that language tags are stored in. Any other value stays as it is.
pub(super) fn in_case_of_tags(value: &Value<'_>) -> Value<'static> {
    match value.simple() {
        Some(text) => Value::String(text.to_ascii_lowercase()),
        None => Value::owned(value.clone().into_term()),
    }
}
