//! Expressions: <https://www.w3.org/TR/sparql11-query/#expressions>.

use std::hash::Hasher;

use siphasher::sip128::{Hasher128, SipHasher13};
use smallvec::SmallVec;

use super::context::Context;
use super::plan::{ExpressionId, NodeId};
use super::row::{Operand, Row};
use super::scalar::{self, Arithmetic, Comparison, Function, Outcome, Value, or_error};
use super::slots::{Slot, Slots};
use super::text::TextCall;
use crate::flow::{Flow, Halt};
use crate::memory::Reservation;
use crate::rdf::{Kind, Spelling, Term};

/// Text of this many bytes costs a step to pass to a function.
const BYTES_A_STEP: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Expression {
    Operand(Operand),
    Bound(Slot),
    Or(Vec<ExpressionId>),
    And(Vec<ExpressionId>),
    Not(ExpressionId),
    Compare(Comparison, ExpressionId, ExpressionId),
    In(ExpressionId, Vec<ExpressionId>),
    Calculate(Arithmetic, ExpressionId, ExpressionId),
    Negate(ExpressionId),
    Plus(ExpressionId),
    If([ExpressionId; 3]),
    Coalesce(Vec<ExpressionId>),
    Call(Function, Vec<ExpressionId>),
    /// A place in the plan's calls of models, and the arguments after the name.
    Predict(usize, Vec<ExpressionId>),
    Text(TextCall),
    Exists(NodeId),
    Now,
    Random(Random),
}

/// RAND, UUID, STRUUID or BNODE: a keyed hash of the row. So the value stays with its row, and no state holds it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Random {
    pub(super) kind: RandomKind,
    /// A secret of the view or of the one evaluation.
    pub(super) seed: Operand,
    /// Tells calls in one request apart, by plan and by place.
    pub(super) site: [usize; 2],
    /// The slots that tell the input's rows apart, even duplicates.
    pub(super) identity: Slots,
    pub(super) label: Option<ExpressionId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum RandomKind {
    Number,
    Uuid,
    UuidString,
    Blank,
}

/// A whole expression, with what it depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Formula {
    pub(super) root: ExpressionId,
    /// The variables that it reads, inside EXISTS too.
    pub(super) mentioned: Slots,
    pub(super) parameters: Slots,
    /// The patterns of its EXISTS.
    pub(super) patterns: Vec<NodeId>,
    pub(super) random: bool,
    pub(super) reads_clock: bool,
}

impl Expression {
    /// About its memory, without that of its operands.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Call(function, _) => function.bytes(),
                Self::Operand(Operand::Constant(term)) => term.long_len(),
                _ => 0,
            }
    }

    pub(super) fn operands(&self) -> SmallVec<[ExpressionId; 3]> {
        match self {
            Self::Operand(_) | Self::Bound(_) | Self::Exists(_) | Self::Now => SmallVec::new(),
            Self::Or(all) | Self::And(all) | Self::Coalesce(all) | Self::Call(_, all) | Self::Predict(_, all) => {
                all.as_slice().into()
            }
            Self::Not(one) | Self::Negate(one) | Self::Plus(one) => [*one].as_slice().into(),
            Self::Compare(_, left, right) | Self::Calculate(_, left, right) => [*left, *right].as_slice().into(),
            Self::In(first, rest) => std::iter::once(first).chain(rest).copied().collect(),
            Self::Text(call) => [call.text, call.words].as_slice().into(),
            Self::If(three) => (*three).into(),
            Self::Random(random) => random.label.into_iter().collect(),
        }
    }
}

impl<'a> Context<'a> {
    /// Whether a FILTER with this condition keeps the row.
    pub(super) fn holds(&self, id: ExpressionId, row: &Row) -> Result<bool, Halt> {
        Ok(self.truth(id, row)? == Some(true))
    }

    pub(super) fn term(&self, id: ExpressionId, row: &Row) -> Outcome<Term> {
        Ok(self.value(id, row)?.map(Value::into_term))
    }

    #[inline]
    fn truth(&self, id: ExpressionId, row: &Row) -> Outcome<bool> {
        if let &Expression::Compare(comparison, left, right) = &self.plan[id]
            && let (Expression::Operand(left), Expression::Operand(right)) = (&self.plan[left], &self.plan[right])
            && let (Some(left), Some(right)) = (left.value(row), right.value(row))
            && let Some(truth) = scalar::compare_ids(comparison, left, right, self.zone)
        {
            return Ok(Some(truth));
        }
        Ok(self.value(id, row)?.and_then(|value| value.effective_boolean()))
    }

    #[inline]
    pub(super) fn value<'r>(&self, id: ExpressionId, row: &'r Row) -> Outcome<Value<'r>>
    where
        'a: 'r,
    {
        match &self.plan[id] {
            Expression::Operand(operand) => {
                let term = or_error!(operand.value(row));
                self.charge_reading(term).map(|()| Some(Value::of(term)))
            }
            Expression::Call(function, arguments) => self.call(function, arguments, row),
            other => self.operate(other, row),
        }
    }

    /// A number or a time that is not inline is parsed for each use, however long it is.
    #[inline]
    fn charge_reading(&self, term: &Term) -> Flow {
        if term.entry().is_some() && matches!(term.kind(), Kind::Typed(_)) {
            self.budget.steps(term.long_len() / BYTES_A_STEP)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn operate<'r>(&self, expression: &'a Expression, row: &'r Row) -> Outcome<Value<'r>>
    where
        'a: 'r,
    {
        let zone = self.zone;
        Ok(match expression {
            Expression::Operand(operand) => operand.value(row).map(Value::of),
            Expression::Bound(slot) => Some(Value::Boolean(row[*slot].is_some())),
            Expression::Or(all) => self.connect(true, all, |id| self.truth(id, row))?,
            Expression::And(all) => self.connect(false, all, |id| self.truth(id, row))?,
            Expression::Not(inner) => self.truth(*inner, row)?.map(|truth| Value::Boolean(!truth)),
            Expression::Compare(comparison, left, right) => {
                let (left, right) = (or_error!(self.value(*left, row)?), or_error!(self.value(*right, row)?));
                scalar::compare(*comparison, &left, &right, zone).map(Value::Boolean)
            }
            Expression::In(needle, all) => {
                let needle = self.value(*needle, row)?;
                self.connect(true, all, |id| {
                    needle.iter().filter_map(Value::as_term).try_for_each(|term| self.charge_reading(term))?;
                    let candidate = or_error!(self.value(id, row)?);
                    Ok(needle.as_ref().and_then(|needle| scalar::compare(Comparison::Equal, needle, &candidate, zone)))
                })?
            }
            Expression::Calculate(operator, left, right) => {
                self.budget.step()?;
                let (left, right) = (or_error!(self.value(*left, row)?), or_error!(self.value(*right, row)?));
                scalar::calculate(*operator, &left, &right, zone)?
            }
            Expression::Negate(inner) => scalar::negate(&or_error!(self.value(*inner, row)?)),
            Expression::Plus(inner) => scalar::unary_plus(&or_error!(self.value(*inner, row)?)),
            Expression::If([condition, then, otherwise]) => {
                self.value(if or_error!(self.truth(*condition, row)?) { *then } else { *otherwise }, row)?
            }
            Expression::Coalesce(all) => all.iter().find_map(|&id| self.value(id, row).transpose()).transpose()?,
            Expression::Call(function, arguments) => self.call(function, arguments, row)?,
            Expression::Predict(call, arguments) => self.predict(*call, arguments, row)?,
            Expression::Text(call) => self.text_call(call, row)?,
            Expression::Exists(pattern) => Some(Value::Boolean(self.exists(*pattern, row)?)),
            Expression::Now => Some(Value::instant(self.moment.time)),
            Expression::Random(random) => self.random(random, row)?.map(Value::owned),
        })
    }

    /// `||` seeks true and `&&` seeks false. Finding it outweighs an error in another operand.
    fn connect(
        &self,
        sought: bool,
        operands: &[ExpressionId],
        truth: impl Fn(ExpressionId) -> Outcome<bool>,
    ) -> Outcome<Value<'static>> {
        self.budget.steps(operands.len() / 4)?;
        let mut otherwise = Some(!sought);
        for &operand in operands {
            match truth(operand)? {
                Some(found) if found == sought => return Ok(Some(Value::Boolean(sought))),
                Some(_) => {}
                None => otherwise = None,
            }
        }
        Ok(otherwise.map(Value::Boolean))
    }

    #[inline(never)]
    fn call(&self, function: &Function, arguments: &[ExpressionId], row: &Row) -> Outcome<Value<'static>> {
        match *arguments {
            [only] => self.apply(function, &[or_error!(self.value(only, row)?)]),
            [first, second] => {
                self.apply(function, &[or_error!(self.value(first, row)?), or_error!(self.value(second, row)?)])
            }
            _ => {
                let mut values = SmallVec::<[Value<'_>; 4]>::new();
                for &argument in arguments {
                    let value = or_error!(self.value(argument, row)?);
                    self.budget.steps(text_len(&value) / BYTES_A_STEP)?;
                    values.push(value);
                }
                self.apply(function, &values)
            }
        }
    }

    #[inline]
    fn apply(&self, function: &Function, values: &[Value<'_>]) -> Outcome<Value<'static>> {
        let length = values.iter().map(text_len).sum::<usize>();
        self.budget.steps(values.len() + length / BYTES_A_STEP)?;
        // A long result is built, and then copied into a term.
        let mut room = (length > BYTES_A_STEP).then(Reservation::default);
        room.iter_mut().try_for_each(|room| room.cover(2 * length.min(scalar::longest_string())))?;
        let result = function.call(values, self.zone, self.budget);
        if let Ok(Some(value)) = &result
            && let length @ BYTES_A_STEP.. = text_len(value)
        {
            room.get_or_insert_default().cover(2 * length)?;
            self.budget.steps(length / BYTES_A_STEP)?;
        }
        result
    }

    #[inline(never)]
    fn random(&self, random: &Random, row: &Row) -> Outcome<Term> {
        let label = match random.label {
            Some(label) => Some(or_error!(self.term(label, row)?)),
            None => None,
        };
        if label.as_ref().is_some_and(|label| label.kind() != Kind::String) {
            return Ok(None);
        }
        let mut hasher = SipHasher13::new();
        random.site.iter().for_each(|&number| hasher.write_u64(number as u64));
        let identity = random.identity.iter().map(|slot| row[slot].as_ref());
        for term in [random.seed.value(row), label.as_ref()].into_iter().chain(identity) {
            let spelling = term.map(Term::spelling);
            let (sort, text, annotation) = spelling.as_ref().map_or((u8::MAX, "", ""), Spelling::parts);
            // No text has the byte 0xFF.
            [&[sort], text.as_bytes(), &[0xFF], annotation.as_bytes(), &[0xFF]]
                .into_iter()
                .for_each(|part| hasher.write(part));
        }
        let bits = hasher.finish128().as_u128();
        let uuid = || uuid::Builder::from_random_bytes(bits.to_le_bytes()).into_uuid();
        Ok(Some(match random.kind {
            RandomKind::Number => {
                let fraction = (bits >> (128 - f64::MANTISSA_DIGITS)) as f64 / (1_u64 << f64::MANTISSA_DIGITS) as f64;
                Value::Double(fraction).into_term()
            }
            RandomKind::Uuid => Term::iri(&uuid().urn().to_string()),
            RandomKind::UuidString => Term::string(&uuid().to_string()),
            RandomKind::Blank => Term::blank(&format!("b{bits:032x}")),
        }))
    }
}

fn text_len(value: &Value<'_>) -> usize {
    match value {
        Value::Term(_) => value.as_term().map_or(0, Term::long_len),
        Value::String(text) => text.len(),
        _ => 0,
    }
}
