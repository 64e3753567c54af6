//! Trained models as functions: `tw:predict` and `tw:probability`.
//!
//! A plan holds only a model's name and who calls it. The model and its grants belong to the moment, so a plan that is
//! cached or kept current can outlive neither a version nor a right.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use smallvec::SmallVec;

use super::context::Context;
use super::plan::{ExpressionId, Plan};
use super::row::Row;
use super::scalar::{Outcome, Value, or_error};
use crate::rdf::Term;
use crate::{Error, Result};

/// A fitted model. Its answers depend on its arguments alone. A feature without a value is `None`.
pub trait Predictor: Send + Sync {
    /// The names of the variables that it was trained on, in order.
    fn features(&self) -> &[String];

    /// About what one answer costs.
    fn steps(&self) -> usize;

    /// `None` if the features are not of the kind that it was trained on.
    fn predict(&self, features: &[Option<Value<'_>>]) -> Option<Value<'static>>;

    /// Whether it knows how likely each label is.
    fn has_probabilities(&self) -> bool;

    /// As [`Self::predict`], and `None` too for a label that it has never seen.
    fn probability(&self, label: &Term, features: &[Option<Value<'_>>]) -> Option<f64>;
}

/// Who calls a model. The default may call none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ModelUser {
    /// The name under which it owns things.
    pub owner: Option<Arc<str>>,
    /// The name under which things are granted to it.
    pub grantee: Option<Arc<str>>,
    /// An admin that reads every graph may call every model, as it may take a backup of them.
    pub calls_all: bool,
}

/// One version of a model, and who may call it.
pub struct Model {
    /// What answers.
    pub predictor: Arc<dyn Predictor>,
    /// Equal only for predictors that give the same answers.
    pub digest: String,
    /// `None` if it was made while the broker had no security.
    pub owner: Option<Arc<str>>,
    /// The grantees.
    pub grant: HashSet<String>,
}

/// The models of one moment, by name. A clone is cheap.
#[derive(Clone, Default)]
pub struct Models(Option<Arc<HashMap<String, Model>>>);

impl FromIterator<(String, Model)> for Models {
    fn from_iter<I: IntoIterator<Item = (String, Model)>>(models: I) -> Self {
        Self(Some(HashMap::from_iter(models)).filter(|models| !models.is_empty()).map(Arc::new))
    }
}

impl Models {
    /// The model of that name, whoever may call it.
    pub fn get(&self, name: &str) -> Option<&Model> {
        self.0.as_ref()?.get(name)
    }

    /// Whether the two are clones of each other.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Whether some call that `old` allows is refused here for want of a right, or of the model.
    pub fn withdraw_from(&self, old: &Self) -> bool {
        let keeps = |(name, old): (&String, &Model)| {
            self.get(name).is_some_and(|new| new.owner == old.owner && new.grant.is_superset(&old.grant))
        };
        !self.is_same_as(old) && !old.0.iter().flat_map(|models| models.iter()).all(keeps)
    }

    /// The model that answers a call. Every answer comes this way.
    fn find(&self, Call { model: name, user, features, gives_probability }: &Call) -> Result<&Model> {
        let model = self.get(name).ok_or_else(|| Error::Invalid(format!("there is no model \"{name:.200}\"")))?;
        let may_call = user.calls_all
            || user.owner.is_some() && user.owner == model.owner
            || user.grantee.as_ref().is_some_and(|grantee| model.grant.contains(&**grantee));
        if !may_call {
            return Err(Error::Forbidden(format!("this client is not in the \"grant\" of the model \"{name}\"")));
        }
        if *gives_probability && !model.predictor.has_probabilities() {
            return Err(Error::Invalid(format!("the model \"{name}\" gives no probabilities; use tw:predict")));
        }
        let expected = model.predictor.features();
        if expected.len() != *features {
            let label = if *gives_probability { "a label, and then " } else { "" };
            return Err(Error::Invalid(format!(
                "the model \"{name}\" takes {label}{} features ({}), not {features}",
                expected.len(),
                expected.iter().map(|name| format!("?{name}")).join(", "),
            )));
        }
        Ok(model)
    }
}

/// One use of a model in a plan. Plans that differ in their user are never shared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Call {
    pub(super) model: String,
    pub(super) user: ModelUser,
    /// How many are passed.
    pub(super) features: usize,
    /// Whether it is `tw:probability`, which has a label before the features.
    pub(super) gives_probability: bool,
}

impl Plan {
    /// Fails unless each of its calls names a model that its user may call, with the right number of features.
    pub fn check_models(&self, models: &Models) -> Result<()> {
        self.calls.iter().try_for_each(|call| models.find(call).map(drop))
    }

    /// Whether one of its calls is answered by another version, or by none, in one of the two.
    pub fn predicts_otherwise(&self, old: &Models, new: &Models) -> bool {
        let digests = |call| [old, new].map(|models| models.find(call).ok().map(|model| &model.digest));
        !old.is_same_as(new) && self.calls.iter().map(digests).any(|[old, new]| old != new)
    }
}

impl Context<'_> {
    #[inline(never)]
    pub(super) fn predict(&self, call: usize, arguments: &[ExpressionId], row: &Row) -> Outcome<Value<'static>> {
        let call = &self.plan.calls[call];
        let predictor = &self.moment.models.find(call)?.predictor;
        self.budget.steps(predictor.steps())?;
        let (label, arguments) = arguments.split_at(call.gives_probability.into());
        let mut features = SmallVec::<[Option<Value<'_>>; 8]>::new();
        for &argument in arguments {
            features.push(self.value(argument, row)?);
        }
        Ok(match label.first() {
            None => predictor.predict(&features),
            Some(&label) => predictor.probability(&or_error!(self.term(label, row)?), &features).map(Value::Double),
        })
    }
}
