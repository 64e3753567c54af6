//! Expressions.

use spargebra::algebra::{Expression as Algebra, Function as Builtin, GraphPattern};

use super::Compiler;
use super::constants::check_operands;
use super::models::calls_a_model;
use super::pattern::flatten;
use super::text::text_function;
use crate::engine::expression::{Expression, Formula, RandomKind};
use crate::engine::plan::{ExpressionId, NodeId};
use crate::engine::row::Operand;
use crate::engine::scalar::{APPLY, Arithmetic, Comparison, Function, IMPLICIT_TIMEZONE, Value, negate};
use crate::engine::slots::Slots;
use crate::rdf::Term;
use crate::sparql::fingerprint::{is_field_marker, placeholder_of};
use crate::{Error, Result};

/// The slots of the rows that an expression is evaluated on.
struct Visible {
    certain: Slots,
    possible: Slots,
}

/// The term that an expression is, if it is only that.
pub(super) fn constant(expression: &Algebra) -> Option<Term> {
    match expression {
        Algebra::NamedNode(iri) => Some(iri.into()).filter(|term| !is_field_marker(term)),
        Algebra::Literal(literal) => Some(literal.into()),
        Algebra::UnaryMinus(inner) => match &**inner {
            Algebra::Literal(literal) => Some(negate(&Value::owned(literal.into()))?.into_term()),
            _ => None,
        },
        _ => None,
    }
}

/// The two sides of a comparison, and which it is.
pub(super) fn comparison(expression: &Algebra) -> Option<(Comparison, &Algebra, &Algebra)> {
    Some(match expression {
        Algebra::Equal(left, right) => (Comparison::Equal, left, right),
        Algebra::SameTerm(left, right) => (Comparison::SameTerm, left, right),
        Algebra::Less(left, right) => (Comparison::Less, left, right),
        Algebra::LessOrEqual(left, right) => (Comparison::LessOrEqual, left, right),
        Algebra::Greater(left, right) => (Comparison::Greater, left, right),
        Algebra::GreaterOrEqual(left, right) => (Comparison::GreaterOrEqual, left, right),
        _ => return None,
    })
}

pub(super) fn conjuncts(expression: &Algebra) -> Vec<&Algebra> {
    flatten(expression, |part| if let Algebra::And(left, right) = part { Some([left, right]) } else { None })
}

/// Whether the expression gives a language tag, which means the same in any case.
fn is_tag(expression: &Algebra) -> bool {
    match expression {
        Algebra::FunctionCall(Builtin::Str, arguments) => arguments.first().is_some_and(is_tag),
        other => matches!(other, Algebra::FunctionCall(Builtin::Lang, _)),
    }
}

impl<'q> Compiler<'q> {
    /// An expression over the joined rows of `inputs`.
    pub(super) fn formula(&mut self, expression: &'q Algebra, inputs: &[NodeId]) -> Result<Formula> {
        let root = self.expression(expression, &self.visible(inputs))?;
        Ok(self.formula_at(root))
    }

    /// As [`Self::formula`], for whether all the conditions hold.
    pub(super) fn conjunction(&mut self, conditions: &[&'q Algebra], inputs: &[NodeId]) -> Result<Formula> {
        let all = self.all(conditions.iter().copied(), &self.visible(inputs))?;
        let root = self.put(Expression::And(all));
        Ok(self.formula_at(root))
    }

    fn visible(&self, inputs: &[NodeId]) -> Visible {
        let (certain, possible) = (self.outer_certain.clone(), self.outer.clone());
        let mut visible = Visible { certain, possible };
        for &input in inputs {
            visible.certain |= &self.plan[input].certain;
            visible.possible |= &self.plan[input].possible;
        }
        visible
    }

    pub(super) fn formula_at(&self, root: ExpressionId) -> Formula {
        let (mentioned, parameters) = Default::default();
        let mut formula =
            Formula { root, mentioned, parameters, patterns: Vec::new(), random: false, reads_clock: false };
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            pending.extend(self.plan[id].operands());
            match &self.plan[id] {
                Expression::Operand(Operand::Slot(slot)) | Expression::Bound(slot) => formula.mentioned.insert(*slot),
                Expression::Exists(pattern) => {
                    formula.mentioned |= &(&self.plan[*pattern].mentioned | &self.plan[*pattern].parameters);
                    formula.patterns.push(*pattern);
                }
                Expression::Random(random) => {
                    formula.mentioned |= &(&random.identity | &random.seed.slot().into_iter().collect());
                    formula.random = true;
                }
                Expression::Now => formula.reads_clock = !self.is_clock_fixed,
                _ => {}
            }
        }
        formula.parameters = &formula.mentioned & &self.plan.parameters;
        formula.mentioned = &formula.mentioned - &self.plan.parameters;
        formula
    }

    pub(super) fn put(&mut self, expression: Expression) -> ExpressionId {
        self.measure_expression(&expression);
        self.expression_bytes += expression.bytes();
        self.plan.expressions.push(expression);
        ExpressionId(self.plan.expressions.len() - 1)
    }

    fn all(&mut self, all: impl IntoIterator<Item = &'q Algebra>, visible: &Visible) -> Result<Vec<ExpressionId>> {
        all.into_iter().map(|expression| self.expression(expression, visible)).collect()
    }

    fn expression(&mut self, expression: &'q Algebra, visible: &Visible) -> Result<ExpressionId> {
        if let Algebra::Variable(variable) = expression {
            let slot = self.variable(variable);
            let defined = self.clock_expression(slot, &visible.certain, &visible.possible);
            return Ok(defined.unwrap_or_else(|| self.put(Expression::Operand(Operand::Slot(slot)))));
        }
        if let Algebra::NamedNode(iri) = expression
            && constant(expression).is_none()
            && let Some(slot) = self.placeholders.fill(&iri.into())
        {
            return Ok(self.argument(slot));
        }
        let compiled = self.nested(|this| this.operator(expression, visible))?;
        Ok(self.put(compiled))
    }

    /// An operand that is matched against `other`. Tags are stored in lower case, so what meets one is lowered too.
    fn against(&mut self, other: &Algebra, operand: &'q Algebra, visible: &Visible) -> Result<ExpressionId> {
        let compiled = self.expression(operand, visible)?;
        let is_lowered = || {
            constant(operand)
                .is_some_and(|term| placeholder_of(&term).is_none() && !term.text().contains(char::is_uppercase))
        };
        if !is_tag(other) || is_tag(operand) || is_lowered() {
            return Ok(compiled);
        }
        Ok(self.put(Expression::Call(Function::in_case_of_tags(), vec![compiled])))
    }

    fn operator(&mut self, expression: &'q Algebra, visible: &Visible) -> Result<Expression> {
        check_operands(expression)?;
        if let Some((comparison, left, right)) = comparison(expression) {
            let (left, right) = (self.against(right, left, visible)?, self.against(left, right, visible)?);
            return Ok(Expression::Compare(comparison, left, right));
        }
        let mut one = |inner: &'q Algebra| self.expression(inner, visible);
        Ok(match expression {
            Algebra::Add(left, right) => Expression::Calculate(Arithmetic::Add, one(left)?, one(right)?),
            Algebra::Subtract(left, right) => Expression::Calculate(Arithmetic::Subtract, one(left)?, one(right)?),
            Algebra::Multiply(left, right) => Expression::Calculate(Arithmetic::Multiply, one(left)?, one(right)?),
            Algebra::Divide(left, right) => Expression::Calculate(Arithmetic::Divide, one(left)?, one(right)?),
            Algebra::UnaryPlus(inner) => Expression::Plus(one(inner)?),
            Algebra::UnaryMinus(inner) => Expression::Negate(one(inner)?),
            Algebra::Not(inner) => Expression::Not(one(inner)?),
            Algebra::If(condition, then, otherwise) => Expression::If([one(condition)?, one(then)?, one(otherwise)?]),
            Algebra::In(needle, all) => {
                let compiled = one(needle)?;
                Expression::In(compiled, all.iter().map(|it| self.against(needle, it, visible)).collect::<Result<_>>()?)
            }
            Algebra::Coalesce(all) => Expression::Coalesce(self.all(all, visible)?),
            Algebra::And(..) => Expression::And(self.all(conjuncts(expression), visible)?),
            Algebra::Or(..) => {
                let split =
                    |part: &'q Algebra| if let Algebra::Or(left, right) = part { Some([&**left, right]) } else { None };
                Expression::Or(self.all(flatten(expression, split), visible)?)
            }
            Algebra::Bound(variable) => {
                let slot = self.variable(variable);
                self.clock_expression(slot, &Slots::default(), &visible.possible);
                Expression::Bound(slot)
            }
            Algebra::Exists(pattern) => Expression::Exists(self.exists(pattern, visible)?),
            Algebra::FunctionCall(function, arguments) => self.call(function, arguments, visible)?,
            other => constant(other)
                .map_or(Expression::Coalesce(Vec::new()), |term| Expression::Operand(self.constant(term))),
        })
    }

    fn exists(&mut self, pattern: &'q GraphPattern, visible: &Visible) -> Result<NodeId> {
        let outer = std::mem::replace(&mut self.outer, visible.possible.clone());
        let outer_certain = std::mem::replace(&mut self.outer_certain, visible.certain.clone());
        let node = self.pattern(pattern);
        (self.outer, self.outer_certain) = (outer, outer_certain);
        node
    }

    fn call(&mut self, function: &Builtin, arguments: &'q [Algebra], visible: &Visible) -> Result<Expression> {
        let mut compiled = match (function, arguments) {
            (Builtin::Custom(name), [Algebra::NamedNode(applied), rest @ ..]) if name == APPLY => {
                return self.nested(|this| this.call(&Builtin::Custom(applied.clone()), rest, visible));
            }
            (Builtin::Custom(name), _) if name == APPLY => {
                return Err(Error::Invalid(
                    "the first argument of fn:apply must be a function's IRI, written out".into(),
                ));
            }
            (Builtin::StrStarts | Builtin::StrEnds | Builtin::Contains, [text, part]) => {
                vec![self.against(part, text, visible)?, self.against(text, part, visible)?]
            }
            _ => self.all(arguments, visible)?,
        };
        if matches!(function, Builtin::Custom(name) if name == IMPLICIT_TIMEZONE) {
            compiled.push(self.put(Expression::Now));
        }
        Ok(match function {
            Builtin::Custom(name) if calls_a_model(name.as_str()) => {
                self.model_call(name.as_str(), arguments, &compiled)?
            }
            _ if let Some(name) = text_function(function) => self.text_call(name, arguments, &compiled)?,
            Builtin::Now => Expression::Now,
            Builtin::Rand => self.random(RandomKind::Number, None),
            Builtin::Uuid => self.random(RandomKind::Uuid, None),
            Builtin::StrUuid => self.random(RandomKind::UuidString, None),
            Builtin::BNode => self.random(RandomKind::Blank, compiled.first().copied()),
            _ => {
                let constants: Vec<_> = arguments.iter().map(constant).collect();
                let constants: Vec<_> = constants.iter().map(Option::as_ref).collect();
                Expression::Call(Function::compile(function, &constants, self.base)?, compiled)
            }
        })
    }
}
