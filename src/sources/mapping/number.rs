//! Numbers as JSON and spreadsheets write them. One that is valid as it stands keeps its digits.

use std::borrow::Cow;

use oxigraph::model::vocab::xsd;

use super::field::checked;
use crate::rdf::Term;
use crate::rdf::datatype::{XSD, is_digits};
use crate::{Error, Result};

const LARGEST_EXPONENT: u32 = 400;

/// What separates a number's fraction. The other of the two separates thousands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Point,
    Comma,
}

/// Decides for a number such as `1,234` or `1.234`, given the separator that it has.
pub(super) type Marks<'a> = dyn Fn(Mark) -> Option<Mark> + 'a;

impl Mark {
    fn sign(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn last_in(text: &str) -> Option<(usize, Self)> {
        text.rfind(['.', ','])
            .map(|place| (place, if text.as_bytes()[place] == b'.' { Self::Point } else { Self::Comma }))
    }

    /// The decimal mark of a text, if it can be read in only one way.
    pub(super) fn shown_by(text: &str) -> Option<Self> {
        let (place, last) = Self::last_in(text)?;
        let (before, after) = (text[..place].trim_start_matches(['+', '-']), &text[place + 1..]);
        let may_be_thousands =
            (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3 && is_digits(after);
        if before.contains(last.sign()) { Some(last.other()) } else { (!may_be_thousands).then_some(last) }
    }

    /// The text with a point and no groups, unless its groups are not of three digits.
    fn normalize(self, text: &str) -> Option<Cow<'_, str>> {
        let separators = [self.other().sign(), ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        if self == Self::Point && !text.contains(separators) {
            return Some(text.into());
        }
        let (whole, fraction) = text.split_once(self.sign()).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
        let mut groups = whole.split(separators);
        let mut plain = groups.next()?.to_owned();
        let first = plain.trim_start_matches(['+', '-']);
        let starts_groups = (1..=3).contains(&first.len()) && !first.starts_with('0');
        for group in groups {
            plain.push_str(Some(group).filter(|group| starts_groups && group.len() == 3)?);
        }
        plain.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
        Some(plain.into())
    }
}

pub(super) struct NumberFormat {
    datatype: String,
    is_integer: bool,
    takes_exponent: bool,
    mark: Option<Mark>,
}

impl NumberFormat {
    /// `None` unless the datatype is one of numbers.
    pub(super) fn new(datatype: &str, format: Option<&str>) -> Result<Option<Self>> {
        let name = datatype.strip_prefix(XSD).unwrap_or_default().to_ascii_lowercase();
        let is_integer = ["integer", "long", "int", "short", "byte"].iter().any(|ending| name.ends_with(ending));
        let takes_exponent = name == "double" || name == "float";
        let mark = match format {
            _ if !is_integer && !takes_exponent && name != "decimal" => return Ok(None),
            None => None,
            Some("decimal-point") => Some(Mark::Point),
            Some("decimal-comma") => Some(Mark::Comma),
            Some(_) => {
                return Err(Error::Invalid("a number's \"format\" is \"decimal-point\" or \"decimal-comma\"".into()));
            }
        };
        Ok(Some(Self { datatype: datatype.into(), is_integer, takes_exponent, mark }))
    }

    pub(super) fn leaves_mark_open(&self) -> bool {
        self.mark.is_none()
    }

    pub(super) fn term(&self, text: &str, is_json_number: bool, marks: &Marks<'_>) -> Result<Term, String> {
        let known = if is_json_number { Some(Mark::Point) } else { self.mark };
        let mark = match known.or_else(|| Mark::shown_by(text)) {
            Some(mark) => mark,
            None => {
                Mark::last_in(text).map_or(Some(Mark::Point), |(_, separator)| marks(separator)).ok_or_else(|| {
                    format!(
                        "\"{text:.200}\" may have a decimal mark or a separator of thousands; \
                     give the field the \"format\" \"decimal-point\" or \"decimal-comma\""
                    )
                })?
            }
        };
        let plain =
            mark.normalize(text).and_then(|it| if self.takes_exponent { Some(it) } else { without_exponent(it) });
        let plain = plain.as_deref().map(|plain| match plain.split_once('.') {
            Some((whole, fraction)) if self.is_integer && fraction.bytes().all(|digit| digit == b'0') => whole,
            _ => plain,
        });
        let unfit = || format!("\"{text:.200}\" is not a value of {}", self.datatype.replace(XSD, "xsd:"));
        plain.and_then(|plain| checked(plain, &self.datatype).ok()).ok_or_else(unfit)
    }
}

/// An integer, or a decimal if it has a fraction or an exponent.
pub(super) fn of_json(text: &str) -> Result<Term, String> {
    let datatype = if text.contains(['.', 'e', 'E']) { xsd::DECIMAL } else { xsd::INTEGER };
    let plain = without_exponent(text.into()).ok_or_else(|| format!("{text:.200} is too large or too small"))?;
    Ok(Term::typed(&plain, datatype.as_str()))
}

/// The same number, exactly, with its point moved in place of an exponent.
pub(super) fn without_exponent(text: Cow<'_, str>) -> Option<Cow<'_, str>> {
    let Some((mantissa, exponent)) = text.split_once(['e', 'E']) else { return Some(text) };
    let exponent = exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() <= LARGEST_EXPONENT)?;
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (digits, zeros) =
        (Some([whole, fraction].concat()).filter(|it| is_digits(it))?, exponent.unsigned_abs() as usize);
    let padded = format!("{0}{digits}{0}", "0".repeat(zeros + 1));
    let (whole, fraction) = padded.split_at((zeros + 1 + whole.len()).checked_add_signed(exponent as isize)?);
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let (sign, point) = (if mantissa.starts_with('-') { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    Some(format!("{sign}{whole:0>1}{point}{fraction}").into())
}
