//! What an expression evaluates to, and how operators see it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::marker::PhantomData;

use oxigraph::model::vocab::xsd;
use oxsdatatypes::{Date, DateTime, DayTimeDuration, Decimal, Duration, Time, YearMonthDuration};

use super::Zone;
use super::number::{self, Number};
use super::time::{Moment, Span};
use crate::rdf::inline::{Inline, UNITS_IN_ONE};
use crate::rdf::{Kind, Spelling, Term, Xsd, language_datatype};

/// A term as stored, which keeps its lexical form and datatype, or a computed value that has not been interned.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the computed variants are XML Schema's names")]
pub enum Value<'a> {
    Term(Stored<'a>),
    Boolean(bool),
    Integer(i128),
    Decimal(Decimal),
    Float(f32),
    Double(f64),
    String(String),
    /// A text and its language tag, in lower case, with any base direction.
    LangString(String, Box<str>),
    DateTime(DateTime),
    Date(Date),
    Time(Time),
    Duration(Duration),
    YearMonthDuration(YearMonthDuration),
    DayTimeDuration(DayTimeDuration),
}

/// A term, whose text is read when it is first needed.
#[derive(Debug, Clone)]
pub struct Stored<'a> {
    term: Term,
    spelling: OnceCell<Spelling>,
    /// The term may be lent for this long.
    lender: PhantomData<&'a Term>,
}

impl Stored<'_> {
    fn spelling(&self) -> &Spelling {
        self.spelling.get_or_init(|| self.term.spelling())
    }

    #[inline]
    fn operand(&self) -> Operand<'_> {
        self.term.inline().map_or_else(|| self.read_operand(), Operand::inline)
    }

    fn read_operand(&self) -> Operand<'_> {
        match self.term.kind() {
            Kind::DefaultGraph | Kind::Blank | Kind::Iri => Operand::Node,
            Kind::String | Kind::LangString => Operand::Text(self.spelling().text(), self.spelling().language()),
            Kind::Triple => Operand::Triple(&self.term),
            Kind::Typed(Xsd::Other) => Operand::Opaque,
            Kind::Typed(kind) => {
                Operand::parse(kind, self.spelling().text(), self.spelling().annotation()).unwrap_or(Operand::Opaque)
            }
        }
    }
}

/// A value sorted into the value spaces that operators know.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    /// An IRI or a blank node.
    Node,
    Triple(&'a Term),
    /// A text, with its language tag if it has one.
    Text(&'a str, Option<&'a str>),
    Boolean(bool),
    Number(Number<'a>),
    Moment(Moment),
    Span(Span),
    /// A literal whose value is unknown: it is ill-typed, or its datatype has no operators.
    Opaque,
}

impl<'a> Operand<'a> {
    #[inline]
    fn inline(value: Inline) -> Self {
        match value {
            Inline::Boolean(value) => Self::Boolean(value),
            Inline::Integer(value) => Self::Number(Number::Integer(value.into())),
            Inline::Decimal(units) => {
                Self::Number(Number::Decimal(i128::from(units) * (number::ONE / i128::from(UNITS_IN_ONE))))
            }
            Inline::Float(value) => Self::Number(Number::Float(value)),
            Inline::Double(value) => Self::Number(Number::Double(value)),
            Inline::DateTime(micros, zone) => Self::Moment(Moment::from_micros(Xsd::DateTime, micros, zone)),
            Inline::Date(micros) => Self::Moment(Moment::from_micros(Xsd::Date, micros, None)),
        }
    }

    /// Reads a lexical form of `datatype`, whose value space is `kind`.
    pub(super) fn parse(kind: Xsd, text: &'a str, datatype: &str) -> Option<Self> {
        match kind {
            Xsd::Other => None,
            Xsd::Boolean => match text {
                "true" | "1" => Some(Self::Boolean(true)),
                "false" | "0" => Some(Self::Boolean(false)),
                _ => None,
            },
            Xsd::Integer => Number::parse_integer(text).filter(|number| number.fits(datatype)).map(Self::Number),
            Xsd::Decimal => Number::parse_decimal(text).map(Self::Number),
            Xsd::Float => number::parse_floating(text).map(Number::Float).map(Self::Number),
            Xsd::Double => number::parse_floating(text).map(Number::Double).map(Self::Number),
            Xsd::Duration | Xsd::YearMonthDuration | Xsd::DayTimeDuration => Span::parse(kind, text).map(Self::Span),
            _ => Moment::parse(kind, text)
                .filter(|moment| moment.at.timezone_offset().is_some() || datatype != xsd::DATE_TIME_STAMP.as_str())
                .map(Self::Moment),
        }
    }
}

impl Value<'_> {
    /// A term that a row or the plan holds.
    #[inline]
    pub fn of(term: &Term) -> Value<'_> {
        Value::Term(Stored { term: term.lend(), spelling: OnceCell::new(), lender: PhantomData })
    }

    /// A term that nothing else need hold.
    pub fn owned(term: Term) -> Value<'static> {
        Value::Term(Stored { term, spelling: OnceCell::new(), lender: PhantomData })
    }

    /// An `xsd:dateTime` in UTC, from microseconds since 1970.
    pub fn instant(micros: i64) -> Value<'static> {
        Value::DateTime(Moment::from_micros(Xsd::DateTime, micros, Some(0)).at)
    }

    /// This value as a term. A computed one is interned.
    pub fn into_term(self) -> Term {
        match self {
            Self::Term(stored) => stored.term.clone(),
            Self::Boolean(value) => Term::boolean(value),
            Self::Integer(value) => Term::integer(value),
            Self::Double(value) if let Some(term) = Term::inline_double(value) => term,
            Self::DateTime(at) if let Some(term) = (Moment { kind: Xsd::DateTime, at }).to_inline() => term,
            Self::LangString(text, language) => Term::lang_string(&text, &language),
            computed => Term::typed(&computed.text(), computed.datatype().unwrap_or_default()),
        }
    }

    /// The effective boolean value: <https://www.w3.org/TR/sparql11-query/#ebv>.
    #[inline]
    pub fn effective_boolean(&self) -> Option<bool> {
        if let Self::Boolean(value) = self {
            return Some(*value);
        }
        match self.operand() {
            Operand::Boolean(value) => Some(value),
            Operand::Text(text, _) => Some(!text.is_empty()),
            Operand::Number(number) => Some(number.is_true()),
            _ => match self.as_term()?.kind() {
                Kind::Typed(Xsd::Boolean | Xsd::Integer | Xsd::Decimal | Xsd::Float | Xsd::Double) => Some(false),
                _ => None,
            },
        }
    }

    /// A number of any type as the nearest double, or a boolean as 0 or 1.
    #[inline]
    pub fn quantity(&self) -> Option<f64> {
        match self.operand() {
            Operand::Number(number) => Some(number.to_double()),
            Operand::Boolean(value) => Some(value.into()),
            _ => None,
        }
    }

    /// Microseconds since 1970 to the start of a dateTime, date, month or year, or the length of a duration without months.
    ///
    /// Rounded down, and saturating.
    pub fn micros(&self, zone: Zone) -> Option<i64> {
        match self.operand() {
            Operand::Moment(moment) if moment.family() == Xsd::DateTime => Some(moment.micros(zone)),
            Operand::Span(span) => span.micros(),
            _ => None,
        }
    }

    /// Whether this is a duration with months, which has no fixed length.
    pub fn has_months(&self) -> bool {
        matches!(self.operand(), Operand::Span(span) if span.micros().is_none())
    }

    /// Whether this is a literal of a type with operators, whose text is not one of that type's.
    pub fn is_ill_typed(&self) -> bool {
        matches!(self.operand(), Operand::Opaque) && !self.is(Kind::Typed(Xsd::Other))
    }

    /// The term, unless the value is computed.
    #[inline]
    pub fn as_term(&self) -> Option<&Term> {
        if let Self::Term(stored) = self { Some(&stored.term) } else { None }
    }

    /// A text with or without a language tag.
    pub(super) fn tagged(text: impl Into<String>, language: Option<&str>) -> Value<'static> {
        match language {
            Some(language) => Value::LangString(text.into(), language.into()),
            None => Value::String(text.into()),
        }
    }

    #[inline]
    pub(super) fn operand(&self) -> Operand<'_> {
        match self {
            Self::Term(stored) => stored.operand(),
            Self::Boolean(value) => Operand::Boolean(*value),
            Self::Integer(value) => Operand::Number(Number::Integer(*value)),
            Self::Decimal(value) => Operand::Number(Number::Decimal(number::units(*value))),
            Self::Float(value) => Operand::Number(Number::Float(*value)),
            Self::Double(value) => Operand::Number(Number::Double(*value)),
            Self::String(text) => Operand::Text(text, None),
            Self::LangString(text, language) => Operand::Text(text, Some(language)),
            Self::DateTime(at) => Operand::Moment(Moment { kind: Xsd::DateTime, at: *at }),
            Self::Date(date) => Operand::Moment(Moment::new(Xsd::Date, date.to_be_bytes())),
            Self::Time(time) => Operand::Moment(Moment::new(Xsd::Time, time.to_be_bytes())),
            Self::Duration(length) => Operand::Span(Span::new(Xsd::Duration, *length)),
            Self::YearMonthDuration(length) => Operand::Span(Span::new(Xsd::YearMonthDuration, (*length).into())),
            Self::DayTimeDuration(length) => Operand::Span(Span::new(Xsd::DayTimeDuration, (*length).into())),
        }
    }

    pub(super) fn number(&self) -> Option<Number<'_>> {
        if let Operand::Number(number) = self.operand() { Some(number) } else { None }
    }

    pub(super) fn moment(&self) -> Option<Moment> {
        if let Operand::Moment(moment) = self.operand() { Some(moment) } else { None }
    }

    /// The text and language tag of a string literal.
    pub(in crate::engine) fn string(&self) -> Option<(&str, Option<&str>)> {
        if let Operand::Text(text, language) = self.operand() { Some((text, language)) } else { None }
    }

    /// The text of a string literal without a language tag.
    pub(super) fn simple(&self) -> Option<&str> {
        if let (text, None) = self.string()? { Some(text) } else { None }
    }

    pub(super) fn is(&self, kind: Kind) -> bool {
        self.as_term().is_some_and(|term| term.kind() == kind)
    }

    /// The IRI, the blank node's label, or the lexical form.
    pub(super) fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Term(stored) => stored.spelling().text().into(),
            Self::String(text) | Self::LangString(text, _) => text.into(),
            Self::Boolean(value) => if *value { "true" } else { "false" }.into(),
            Self::Integer(value) => itoa::Buffer::new().format(*value).to_owned().into(),
            Self::Decimal(value) => value.to_string().into(),
            Self::Float(value) => number::format_floating(*value, number::PLAIN_IN_RESULTS).into(),
            Self::Double(value) => number::format_floating(*value, number::PLAIN_IN_RESULTS).into(),
            Self::DateTime(value) => value.to_string().into(),
            Self::Date(value) => value.to_string().into(),
            Self::Time(value) => value.to_string().into(),
            Self::Duration(value) => value.to_string().into(),
            Self::YearMonthDuration(value) => value.to_string().into(),
            Self::DayTimeDuration(value) => value.to_string().into(),
        }
    }

    /// A literal's datatype IRI.
    pub(super) fn datatype(&self) -> Option<&str> {
        let datatype = match self {
            Self::Term(stored) => return stored.spelling().datatype(),
            Self::Boolean(_) => xsd::BOOLEAN,
            Self::Integer(_) => xsd::INTEGER,
            Self::Decimal(_) => xsd::DECIMAL,
            Self::Float(_) => xsd::FLOAT,
            Self::Double(_) => xsd::DOUBLE,
            Self::String(_) => xsd::STRING,
            Self::LangString(_, language) => language_datatype(language),
            Self::DateTime(_) => xsd::DATE_TIME,
            Self::Date(_) => xsd::DATE,
            Self::Time(_) => xsd::TIME,
            Self::Duration(_) => xsd::DURATION,
            Self::YearMonthDuration(_) => xsd::YEAR_MONTH_DURATION,
            Self::DayTimeDuration(_) => xsd::DAY_TIME_DURATION,
        };
        Some(datatype.as_str())
    }

    /// A literal's language tag, with any base direction.
    pub(super) fn language(&self) -> Option<&str> {
        match self {
            Self::Term(stored) if stored.term.kind() == Kind::LangString => stored.spelling().language(),
            Self::LangString(_, language) => Some(language),
            _ => None,
        }
    }
}
