//! XML Schema's datatypes: <https://www.w3.org/TR/xmlschema11-2/#built-in-datatypes>.

use std::ops::RangeInclusive;

use oxigraph::model::NamedNodeRef;
use oxigraph::model::vocab::xsd;

pub(crate) const NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema#";

/// `xsd:integer` and the types derived from it, each with its values.
pub(super) static INTEGER_TYPES: [(NamedNodeRef<'static>, RangeInclusive<i128>); 13] = [
    (xsd::INTEGER, i128::MIN..=i128::MAX),
    (xsd::INT, i32::MIN as i128..=i32::MAX as i128),
    (xsd::LONG, i64::MIN as i128..=i64::MAX as i128),
    (xsd::SHORT, i16::MIN as i128..=i16::MAX as i128),
    (xsd::BYTE, i8::MIN as i128..=i8::MAX as i128),
    (xsd::UNSIGNED_LONG, 0..=u64::MAX as i128),
    (xsd::UNSIGNED_INT, 0..=u32::MAX as i128),
    (xsd::UNSIGNED_SHORT, 0..=u16::MAX as i128),
    (xsd::UNSIGNED_BYTE, 0..=u8::MAX as i128),
    (xsd::POSITIVE_INTEGER, 1..=i128::MAX),
    (xsd::NEGATIVE_INTEGER, i128::MIN..=-1),
    (xsd::NON_POSITIVE_INTEGER, i128::MIN..=0),
    (xsd::NON_NEGATIVE_INTEGER, 0..=i128::MAX),
];

fn integer_type(datatype: &str) -> Option<usize> {
    INTEGER_TYPES.iter().position(|(iri, _)| *iri == datatype)
}

/// The datatype's place in [`INTEGER_TYPES`], if it has this value.
pub(crate) fn integer_type_with(datatype: &str, value: i128) -> Option<usize> {
    integer_type(datatype).filter(|&place| INTEGER_TYPES[place].1.contains(&value))
}

/// The value space of a datatype. Derived types count as their primitive, such as `xsd:int` as `Integer`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the variants are XML Schema's names")]
pub enum Xsd {
    Boolean,
    Integer,
    Decimal,
    Float,
    Double,
    DateTime,
    Date,
    Time,
    GYearMonth,
    GYear,
    GMonthDay,
    GDay,
    GMonth,
    Duration,
    YearMonthDuration,
    DayTimeDuration,
    /// A datatype without operators in SPARQL.
    Other,
}

impl Xsd {
    /// In the order of their declaration.
    pub(super) const ALL: [Self; 17] = {
        use Xsd::*;
        [
            Boolean,
            Integer,
            Decimal,
            Float,
            Double,
            DateTime,
            Date,
            Time,
            GYearMonth,
            GYear,
            GMonthDay,
            GDay,
            GMonth,
            Duration,
            YearMonthDuration,
            DayTimeDuration,
            Other,
        ]
    };

    pub(crate) fn of(datatype: &str) -> Self {
        match datatype.strip_prefix(NAMESPACE).unwrap_or_default() {
            "" => Self::Other,
            "integer" => Self::Integer,
            "boolean" => Self::Boolean,
            "decimal" => Self::Decimal,
            "float" => Self::Float,
            "double" => Self::Double,
            "dateTime" | "dateTimeStamp" => Self::DateTime,
            "date" => Self::Date,
            "time" => Self::Time,
            "gYearMonth" => Self::GYearMonth,
            "gYear" => Self::GYear,
            "gMonthDay" => Self::GMonthDay,
            "gDay" => Self::GDay,
            "gMonth" => Self::GMonth,
            "duration" => Self::Duration,
            "yearMonthDuration" => Self::YearMonthDuration,
            "dayTimeDuration" => Self::DayTimeDuration,
            _ if integer_type(datatype).is_some() => Self::Integer,
            _ => Self::Other,
        }
    }
}
