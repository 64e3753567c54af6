//! The pure functions: <https://www.w3.org/TR/sparql11-query/#SparqlOps>.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use oxigraph::model::Literal;
use oxigraph::model::vocab::xsd;
use oxiri::Iri;
use spargebra::algebra::Function as Name;

use super::argument::{self, Parameter};
use super::arithmetic::{Rounding, absolute, in_range};
use super::pattern::{self, Pattern};
use super::strings::{self, compatible};
use super::xpath::{self, Definition};
use super::{Outcome, Value, Zone, cast, delegate, geo, or_error, rdf_12};
use crate::engine::Budget;
use crate::rdf::inline::{Inline, civil_time};
use crate::rdf::{Kind, Term, Xsd, split_direction};
use crate::work::{self, Size};
use crate::{Error, Result};

/// A function whose result depends only on its arguments. Two are equal when they mean the same.
#[derive(Debug, Clone)]
pub struct Function {
    name: Name,
    prepared: Prepared,
}

/// What was worked out once, at compile time.
#[derive(Debug, Clone)]
enum Prepared {
    Nothing,
    Base(Iri<String>),
    Pattern(Arc<Pattern>),
    Xpath(xpath::Body),
    Math(fn(f64) -> f64),
    CaseOfTags,
    CastToString,
    Cast(Xsd),
    Geo(geo::Call),
}

impl Function {
    /// Prepares a call. `constants` has an entry for each argument: the term, where it is a constant.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the function is unknown, is not pure, or has arguments with which it can never work.
    pub fn compile(function: &Name, constants: &[Option<&Term>], base: Option<&Iri<String>>) -> Result<Self> {
        if let Name::Custom(iri) = function
            && let Some(definition) = xpath::find(iri.as_str(), constants.len())?
        {
            let (prepared, parameters) = match definition {
                Definition::Alias(name) => return Self::compile(&name, constants, base),
                Definition::Own(body, parameters) => (Prepared::Xpath(body), parameters),
                Definition::Math(body) => (Prepared::Math(body), [].as_slice()),
            };
            argument::check(function, parameters, constants)?;
            return Ok(Self { name: function.clone(), prepared });
        }
        argument::check(function, Parameter::of(function), constants)?;
        let prepared = match function {
            Name::Now | Name::Rand | Name::Uuid | Name::StrUuid | Name::BNode => {
                return Err(Error::Invalid(format!("{function} does not depend on its arguments alone")));
            }
            Name::Iri => base.cloned().map_or(Prepared::Nothing, Prepared::Base),
            Name::Regex | Name::Replace => prepare_pattern(function, constants)?,
            Name::Custom(iri) => prepare_custom(iri.as_str(), constants)?,
            _ => Prepared::Nothing,
        };
        Ok(Self { name: function.clone(), prepared })
    }

    /// The function that prepares a value to be compared with a language tag, whatever its case.
    pub fn in_case_of_tags() -> Self {
        Self { name: Name::LCase, prepared: Prepared::CaseOfTags }
    }

    /// About the memory of its regular expression, which calls share, and which has reserved that itself.
    pub fn pattern_bytes(&self) -> usize {
        if let Prepared::Pattern(pattern) = &self.prepared { pattern.bytes() } else { 0 }
    }

    /// About the memory of what else it has prepared.
    pub fn bytes(&self) -> usize {
        /// Enough that a plan with a pattern needs room, and so is refused once patterns have taken the share of views.
        const BESIDE_A_PATTERN: usize = 4096;
        match &self.prepared {
            Prepared::Pattern(_) => BESIDE_A_PATTERN,
            Prepared::Base(base) => base.len(),
            Prepared::Geo(call) => call.bytes(),
            _ => 0,
        }
    }

    /// The keyword, or the IRI in angle brackets.
    pub fn name(&self) -> String {
        self.name.to_string()
    }

    /// Applies the function. Work that is more than linear in the arguments is charged to the budget.
    pub fn call(&self, arguments: &[Value<'_>], zone: Zone, budget: &Budget) -> Outcome<Value<'static>> {
        if let Prepared::Geo(function) = &self.prepared {
            return function.evaluate(arguments, budget);
        }
        let round = |rounding: Rounding, value: &Value<'_>| in_range(rounding.apply(or_error!(value.number())));
        match (&self.name, &self.prepared, arguments) {
            (_, Prepared::Xpath(body), _) => body(arguments, zone),
            (Name::Concat, ..) => strings::concat(arguments),
            (Name::Regex, _, [source, pattern, flags @ ..]) => {
                let (text, _) = or_error!(source.string());
                Ok(self
                    .with_pattern(pattern, flags.first(), budget, |it| it.is_match(text, budget))?
                    .map(Value::Boolean))
            }
            (Name::Replace, _, [source, pattern, replacement, flags @ ..]) => {
                let ((text, language), replacement) = or_error!(source.string().zip(replacement.simple()));
                let replaced =
                    self.with_pattern(pattern, flags.first(), budget, |it| it.replace(text, replacement, budget))?;
                Ok(replaced.map(|replaced| Value::tagged(replaced, language)))
            }
            (Name::Triple, _, [subject, predicate, object]) => rdf_12::triple([subject, predicate, object]),
            (Name::EncodeForUri, _, [_]) => delegate::encode_for_uri(arguments),
            (Name::Floor, _, [value]) => round(Rounding::Down, value),
            (Name::Ceil, _, [value]) => round(Rounding::Up, value),
            (Name::Round, _, [value]) => round(Rounding::Nearest, value),
            _ => Ok(self.apply(arguments)),
        }
    }

    /// The functions that no limit can stop.
    fn apply(&self, arguments: &[Value<'_>]) -> Option<Value<'static>> {
        match (&self.name, &self.prepared, arguments) {
            (_, Prepared::Math(body), [value]) => Some(Value::Double(body(value.number()?.to_double()))),
            (_, Prepared::CaseOfTags, [value]) => Some(strings::in_case_of_tags(value)),
            (_, Prepared::CastToString, [value]) => cast::to_string(value),
            (Name::Custom(iri), Prepared::Cast(kind), [value]) => cast::to_primitive(value, *kind, iri.as_str()),
            (Name::StrLangDir, _, [text, language, direction]) => rdf_12::directed(text, language, direction),
            (Name::SubStr, _, [source, start, length @ ..]) => strings::substring(source, start, length.first()),
            (Name::Md5 | Name::Sha1 | Name::Sha256 | Name::Sha384 | Name::Sha512 | Name::Custom(_), _, [_])
            | (Name::Adjust, _, [_, _]) => delegate::evaluate(&self.name, arguments),
            (.., [value]) => self.unary(value),
            (.., [left, right]) => self.binary(left, right),
            _ => None,
        }
    }

    fn unary(&self, value: &Value<'_>) -> Option<Value<'static>> {
        Some(match self.name {
            Name::Str if value.is(Kind::Blank) || value.is(Kind::Triple) => return None,
            Name::Str => match value.as_term() {
                Some(term) if term.kind() == Kind::String => Value::owned(term.clone()),
                _ => Value::String(value.text().into_owned()),
            },
            Name::Lang => value
                .datatype()
                .map(|_| Value::String(split_direction(value.language().unwrap_or_default()).0.into()))?,
            Name::Datatype => Value::owned(Term::iri(value.datatype()?)),
            Name::Iri => Value::owned(self.iri(value)?),
            Name::IsIri => Value::Boolean(value.is(Kind::Iri)),
            Name::IsBlank => Value::Boolean(value.is(Kind::Blank)),
            Name::IsLiteral => Value::Boolean(value.datatype().is_some()),
            Name::IsNumeric => Value::Boolean(value.number().is_some()),
            Name::StrLen => Value::Integer(value.string()?.0.chars().count() as i128),
            Name::UCase => strings::recase(value, str::to_uppercase)?,
            Name::LCase => strings::recase(value, str::to_lowercase)?,
            Name::Abs => absolute(value)?,
            _ => self.date_part(value).or_else(|| rdf_12::unary(&self.name, value))?,
        })
    }

    fn binary(&self, left: &Value<'_>, right: &Value<'_>) -> Option<Value<'static>> {
        match self.name {
            Name::Contains => compatible(left, right).map(|(text, part, _)| Value::Boolean(text.contains(part))),
            Name::StrStarts => compatible(left, right).map(|(text, part, _)| Value::Boolean(text.starts_with(part))),
            Name::StrEnds => compatible(left, right).map(|(text, part, _)| Value::Boolean(text.ends_with(part))),
            Name::StrBefore => strings::beside(left, right, true),
            Name::StrAfter => strings::beside(left, right, false),
            Name::LangMatches => Some(Value::Boolean(strings::language_matches(left.simple()?, right.simple()?))),
            Name::StrLang => {
                let checked = Literal::new_language_tagged_literal("", right.simple()?).ok()?;
                Some(Value::tagged(left.simple()?, checked.language()))
            }
            Name::StrDt if argument::is_datatype(right) => {
                Some(Value::owned(Term::typed(left.simple()?, &right.text())))
            }
            _ => None,
        }
    }

    fn date_part(&self, value: &Value<'_>) -> Option<Value<'static>> {
        use Xsd::{Date, DateTime, GDay, GMonth, GMonthDay, GYear, GYearMonth, Time};
        // The library's own parts take several divisions in 128 bits each.
        if let Some(Inline::DateTime(micros, zone)) = value.as_term().and_then(Term::inline) {
            let at = civil_time(micros, zone);
            match self.name {
                Name::Year => return Some(Value::Integer(at.year().into())),
                Name::Month => return Some(Value::Integer(at.month().into())),
                Name::Day => return Some(Value::Integer(at.day().into())),
                Name::Hours => return Some(Value::Integer(at.hour().into())),
                Name::Minutes => return Some(Value::Integer(at.minute().into())),
                _ => {}
            }
        }
        let moment = value.moment()?;
        let at = moment.at;
        Some(match (&self.name, moment.kind) {
            (Name::Year, DateTime | Date | GYearMonth | GYear) => Value::Integer(at.year().into()),
            (Name::Month, DateTime | Date | GYearMonth | GMonthDay | GMonth) => Value::Integer(at.month().into()),
            (Name::Day, DateTime | Date | GMonthDay | GDay) => Value::Integer(at.day().into()),
            (Name::Hours, DateTime | Time) => Value::Integer(at.hour().into()),
            (Name::Minutes, DateTime | Time) => Value::Integer(at.minute().into()),
            (Name::Seconds, DateTime | Time) => Value::Decimal(at.second()),
            (Name::Timezone, _) => Value::DayTimeDuration(at.timezone()?),
            (Name::Tz, _) => Value::String(at.timezone_offset().map(|zone| zone.to_string()).unwrap_or_default()),
            _ => return None,
        })
    }

    fn iri(&self, value: &Value<'_>) -> Option<Term> {
        if value.is(Kind::Iri) {
            return value.as_term().cloned();
        }
        let text = value.simple()?;
        match &self.prepared {
            Prepared::Base(base) => Some(Term::iri(base.resolve(text).ok()?.as_str())),
            _ => Iri::parse(text).is_ok().then(|| Term::iri(text)),
        }
    }

    fn with_pattern<T>(
        &self,
        source: &Value<'_>,
        flags: Option<&Value<'_>>,
        budget: &Budget,
        apply: impl FnOnce(&Pattern) -> Outcome<T>,
    ) -> Outcome<T> {
        match &self.prepared {
            Prepared::Pattern(pattern) => apply(pattern),
            _ => {
                let (source, flags) = or_error!(source.simple().zip(flags.map_or(Some(""), Value::simple)));
                apply(&*Pattern::get(source, flags, |steps| budget.steps(steps))?)
            }
        }
    }

    /// Whatever else is prepared follows from the name.
    fn identity(&self) -> (&Name, Option<(&str, &str)>) {
        let detail = match &self.prepared {
            Prepared::Base(base) => Some((base.as_str(), "")),
            Prepared::Pattern(pattern) => Some(pattern.key()),
            Prepared::CaseOfTags => Some(("", "")),
            _ => None,
        };
        (&self.name, detail)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Compiles the pattern of REGEX or REPLACE if it is a constant, and refuses constants that can never work.
fn prepare_pattern(function: &Name, constants: &[Option<&Term>]) -> Result<Prepared> {
    let replaces = *function == Name::Replace;
    let constant = |at: usize| constants.get(at).copied().flatten();
    let flags_at = if replaces { 3 } else { 2 };
    let Some(flags) = constants.get(flags_at).map_or(Some("".into()), |flags| flags.map(Term::text)) else {
        return Ok(Prepared::Nothing);
    };
    if let Some(replacement) = constant(2).filter(|_| replaces && !flags.contains('q'))
        && !pattern::is_replacement(&replacement.text())
    {
        let needed = r"a replacement with a digit after each $, and \$ or \\ for those characters themselves";
        return Err(argument::refusal(function, 2, replacement, needed));
    }
    let Some(source) = constant(1) else { return Ok(Prepared::Nothing) };
    let pattern = Pattern::get(&source.text(), &flags, |steps| Ok(work::announce(Size::steps(steps))?))?;
    pattern.check(replaces)?;
    Ok(Prepared::Pattern(pattern))
}

fn prepare_custom(iri: &str, constants: &[Option<&Term>]) -> Result<Prepared> {
    let arguments = constants.len();
    let unknown = || Error::Invalid(format!("the function <{iri}> is not supported"));
    let cast = match Term::typed("", iri).kind() {
        Kind::Typed(Xsd::Other) => {
            return geo::Call::compile(iri.strip_prefix(geo::NAMESPACE).ok_or_else(unknown)?, constants)
                .map(Prepared::Geo);
        }
        _ if iri == xsd::DATE_TIME_STAMP.as_str() => return Err(unknown()),
        Kind::Typed(kind @ (Xsd::Boolean | Xsd::Integer | Xsd::Decimal | Xsd::Float | Xsd::Double)) => {
            Prepared::Cast(kind)
        }
        Kind::String => Prepared::CastToString,
        _ => Prepared::Nothing,
    };
    if arguments != 1 {
        return Err(Error::Invalid(format!("the cast <{iri}> takes one argument, not {arguments}")));
    }
    Ok(cast)
}
